// SPDX-License-Identifier: GPL-2.0

#define EARLY_GPU_ID(...)
#define GPU_ID(...) __VA_ARGS__
#define ANY_GPU_ID(...) __VA_ARGS__
#include "release.h"

MODULE_DESCRIPTION("A stand-in for a PowerVR driver whose tracepoints have a GPU id");
MODULE_LICENSE("GPL");
