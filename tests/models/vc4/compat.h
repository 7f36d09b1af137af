/* SPDX-License-Identifier: GPL-2.0 */
/* What differs between kernels. */
#ifndef MODEL_VC4_COMPAT_H
#define MODEL_VC4_COMPAT_H

#include "features.h"
#include "model_hrtimer.h"

/* What a platform driver's remove() returns. */
#ifdef HAVE_VOID_REMOVE
#define REMOVE_RESULT void
#else
#define REMOVE_RESULT int
#endif

#endif
