// SPDX-License-Identifier: GPL-2.0

#define EARLY_GPU_ID(...)
#define GPU_ID(...)
#define ANY_GPU_ID(...)
#include "release.h"

MODULE_DESCRIPTION("A stand-in for a PowerVR driver whose tracepoints have no GPU id");
MODULE_LICENSE("GPL");
