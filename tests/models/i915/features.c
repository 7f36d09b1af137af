// SPDX-License-Identifier: GPL-2.0
/* Feature tests, never linked. See compat.h for what each one decides. */

#ifdef TEST_HRTIMER_SETUP
#include <linux/hrtimer.h>
void *feature = hrtimer_setup;
#endif

#ifdef TEST_EVENT_REVOKED
#include <linux/perf_event.h>
int feature = PERF_EVENT_STATE_REVOKED;
#endif
