// SPDX-License-Identifier: GPL-2.0

#include "driver.c"

#define SCHEDULER_EXPORT(...)
#include "scheduler.c"

MODULE_DESCRIPTION("A made-up amdgpu that carries a scheduler of its own inside itself");
MODULE_LICENSE("GPL");
