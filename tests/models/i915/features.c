// SPDX-License-Identifier: GPL-2.0
/* Feature tests, never linked. */

#ifdef TEST_EVENT_REVOKED
#include <linux/perf_event.h>
int feature = PERF_EVENT_STATE_REVOKED;
#endif
