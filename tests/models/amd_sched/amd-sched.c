// SPDX-License-Identifier: GPL-2.0

#include <linux/module.h>

#define SCHEDULER_EXPORT EXPORT_SYMBOL_GPL
#include "scheduler.c"

MODULE_DESCRIPTION("A stand-in for the scheduler module of AMD's packaged driver");
MODULE_LICENSE("GPL");
