/* SPDX-License-Identifier: GPL-2.0 */
/* hrtimer_setup() on every kernel, for a model whose feature tests look for it. */
#ifndef MODEL_HRTIMER_H
#define MODEL_HRTIMER_H

#include <linux/hrtimer.h>

#include "features.h"

#ifndef HAVE_HRTIMER_SETUP
#define hrtimer_setup(timer, callback, clock, mode) ({	\
	struct hrtimer *__timer = (timer);		\
							\
	hrtimer_init(__timer, clock, mode);		\
	__timer->function = (callback);			\
})
#endif

#endif
