// SPDX-License-Identifier: GPL-2.0

#define EARLY_GPU_ID(...) __VA_ARGS__
#define GPU_ID(...)
#define ANY_GPU_ID(...) __VA_ARGS__
#include "release.h"

MODULE_DESCRIPTION("A made-up PowerVR driver with the usual arguments in another order");
MODULE_LICENSE("GPL");
