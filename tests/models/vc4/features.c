// SPDX-License-Identifier: GPL-2.0
/* Feature tests, never linked. See compat.h for what each one decides. */

#ifdef TEST_HRTIMER_SETUP
#include <linux/hrtimer.h>
void *feature = hrtimer_setup;
#endif

#ifdef TEST_VOID_REMOVE
#include <linux/platform_device.h>
struct platform_driver feature = { .remove = (void (*)(struct platform_device *))1 };
#endif
