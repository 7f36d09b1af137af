// SPDX-License-Identifier: GPL-2.0
#include "drivers/devfreq/governor_userspace.c"
