/* SPDX-License-Identifier: GPL-2.0 */
/* What differs between kernels. */
#ifndef MODEL_I915_COMPAT_H
#define MODEL_I915_COMPAT_H

#include <linux/perf_event.h>

#include "features.h"
#include "model_hrtimer.h"

/*
 * From Linux 6.16, unregistering a PMU takes its events away from their owners.
 * By then i915 has also left cpumask and CPU hotplug to the perf core, by giving
 * its PMU a scope. compat_set_scope() returns whether it did that.
 */
#ifdef HAVE_EVENT_REVOKED
#define PERF_REVOKES_EVENTS true

static inline bool compat_set_scope(struct pmu *pmu)
{
	pmu->scope = PERF_PMU_SCOPE_SYS_WIDE;
	return true;
}
#else
#define PERF_REVOKES_EVENTS false

static inline bool compat_set_scope(struct pmu *pmu)
{
	return false;
}
#endif

#endif
