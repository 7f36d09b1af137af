/* SPDX-License-Identifier: GPL-2.0 */
/* Works out how much of a reader's time its counts do not cover. */
#ifndef GPU_PMU_COVERAGE_H
#define GPU_PMU_COVERAGE_H

#include "totals/state.h"

/*
 * How much of a reader's time the totals of its events cover. A reader is a perf event, or a group
 * of them. The totals' lock protects this.
 */
struct gpu_pmu_coverage {
	u64 nr_troubles;	/* while it equals the totals' own, nothing has gone wrong */
	unsigned int nr_running;	/* how many of the reader's events are counting */
	u64 events;		/* those that have begun since nr_running was 0 */
	u64 began_at;
	u64 counted_from;	/* the start of the first late push that the reader gets */
	u64 settled_at;		/* the totals' timed_at when seen was last copied */
	u64 lent_ns;		/* left out while awaiting late counts; given back at a stop */
	bool leading_in;	/* no late counts have been released to the reader yet */
	bool doubted;		/* the reader's count may be wrong since its last read */
	struct gpu_pmu_trouble seen[GPU_PMU_NR_TOTALS];	/* the totals' troubles at that read */
};

/* Refresh the totals before these. */
void gpu_pmu_coverage_begin(struct gpu_pmu_coverage *coverage, struct gpu_pmu_totals *totals,
			    unsigned int event);
s64 gpu_pmu_coverage_settle(struct gpu_pmu_coverage *coverage, struct gpu_pmu_totals *totals,
			    u64 span_ns, bool stopping);

/* What a doubt of unknown size leaves out of @ns: enough to show, and too little to scale by. */
static inline u64 gpu_pmu_thousandth(u64 ns)
{
	return DIV_ROUND_UP_ULL(ns, 1000);
}

#endif
