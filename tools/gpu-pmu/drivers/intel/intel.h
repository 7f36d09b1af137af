/* SPDX-License-Identifier: GPL-2.0 */
/* What the table of drivers has for Intel's drivers. */
#ifndef INTEL_H
#define INTEL_H

#include "drivers/driver.h"

extern const struct feeder battlemage_feeder;
extern const struct vendor i915_vendor;

#endif
