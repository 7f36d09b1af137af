/* SPDX-License-Identifier: GPL-2.0 */
/* For top and export: each interval's counts, with the processes and the sensors. */
#ifndef ACTIVITY_H
#define ACTIVITY_H

#include "base/ticker.h"
#include "measure/cgroup_times.h"
#include "measure/frame_rates.h"
#include "measure/tasks.h"

/**
 * struct activity - the caller sets the members up to @fresh_ns
 * @monitor: says what is counted
 * @tasks: the samples of the gpu_task PMUs. The caller may set &tasks.with_births.
 * @cgroups: if set, sums up the processes' figures by cgroup
 * @rates: if set, gives the processes their frames a second
 * @without_processes: only the sensors are wanted
 * @not_shown: the next update will not be shown, so its sensors can wait
 * @fresh_ns: how long a driver's answers are reused. In less time, a busy GPU can look idle.
 * @ticker: ends the intervals
 * @interval_ns: their length, unless an update comes between two ticks
 * @updated_at: the monotonic clock at the last update
 */
struct activity {
	struct monitor monitor;
	struct tasks tasks;
	struct cgroup_times *cgroups;
	struct frame_rates *rates;
	bool without_processes;
	bool not_shown;
	uint64_t fresh_ns;
	struct ticker ticker;
	uint64_t interval_ns;
	uint64_t updated_at;
};

void activity_start(struct activity *activity, uint64_t interval_ns);
enum wakeup activity_wait(struct activity *activity, int terminal);
bool activity_next(struct activity *activity);
void activity_update(struct activity *activity);
void list_processes_of(const struct monitor *monitor, bool (*choose)(const struct gpu *gpu),
		       uint64_t interval_ns);

#endif
