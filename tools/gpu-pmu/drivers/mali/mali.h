/* SPDX-License-Identifier: GPL-2.0 */
/* What the table of drivers has for Mali's drivers. */
#ifndef MALI_H
#define MALI_H

#include "drivers/driver.h"

extern const struct feeder kbase_feeder, panfrost_feeder;

#endif
