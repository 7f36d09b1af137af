/* SPDX-License-Identifier: GPL-2.0 */
/* What the table of drivers has for amdgpu and ROCm. */
#ifndef AMD_H
#define AMD_H

#include "drivers/driver.h"

extern const struct feeder amdgpu_feeder;
extern const struct vendor amdgpu_vendor;

unsigned int amdgpu_depth_of(const char *engine);

#endif
