/* SPDX-License-Identifier: GPL-2.0 */
/* What differs between kernels. */
#ifndef MODEL_VC4_COMPAT_H
#define MODEL_VC4_COMPAT_H

#include <linux/hrtimer.h>

#include "features.h"

#ifndef HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

/* What a platform driver's remove() returns. */
#ifdef HAVE_VOID_REMOVE
#define REMOVE_RESULT void
#else
#define REMOVE_RESULT int
#endif

#endif
