// SPDX-License-Identifier: GPL-2.0
/* Feature tests, never linked. See model_hrtimer.h for what this one decides. */

#ifdef TEST_HRTIMER_SETUP
#include <linux/hrtimer.h>
void *feature = hrtimer_setup;
#endif
