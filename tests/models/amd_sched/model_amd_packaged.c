// SPDX-License-Identifier: GPL-2.0

#include "driver.c"

MODULE_DESCRIPTION("A stand-in for AMD's packaged driver, which depends on amd-sched");
MODULE_LICENSE("GPL");
