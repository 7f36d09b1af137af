/* SPDX-License-Identifier: GPL-2.0 */
/* What the table of drivers has for NVIDIA's own driver. */
#ifndef NVIDIA_H
#define NVIDIA_H

#include "drivers/driver.h"

extern const struct feeder nvidia_feeder;
extern const struct vendor nvidia_vendor;

/* Returns how long the GPU must be left alone to suspend, or 0 if it cannot. Wakes no GPU. */
uint64_t find_rest_length(const char *path);

#endif
