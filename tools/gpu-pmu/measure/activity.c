// SPDX-License-Identifier: GPL-2.0
/* What goes with an interval's counts: whose work they were, and the sensors. */

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "drivers/driver.h"
#include "measure/activity.h"
#include "system/births.h"
#include "system/cgroups.h"

/* A process can change its name, user and cgroup. Its latest job says what they are. */
static void take_sample(void *context, const struct task_sample *sample)
{
	uint64_t born = birth_before(sample->pid, sample->time);
	struct process *process = processes_add(&sample->part->processes, sample->pid, born,
						sample->name, sample->ns);
	const char *cgroup;

	(void)context;
	if (sample->time <= process->named_at)
		return;
	process->named_at = sample->time;
	process->uid = sample->uid;
	memcpy(process->comm, sample->name, sizeof(process->comm));
	cgroup = cgroup_path(sample->cgroup);
	set_text(&process->cgroup, cgroup ? must(strdup(cgroup)) : NULL);
}

static void note_work(const struct partition *part)
{
	enum event event;

	for_each_event(event, part->source.offered) {
		if (!is_engine_event(event))
			continue;
		part->gpu->worked |= part->last.count[event] != 0;
		part->gpu->half_watched |= !(part->last.counted & EVENT_BIT(event));
	}
	part->gpu->recorded |= part->tasks.recording;
}

/* Returns the time since the GPU was last asked. */
static uint64_t ask(struct gpu *gpu, uint64_t interval_ns, bool with_processes)
{
	uint64_t before = gpu->asked_at;

	driver_ask(gpu, interval_ns, with_processes);
	gpu->asked_at = monotonic_ns();
	gpu->worked = false;
	gpu->half_watched = false;
	gpu->recorded = false;
	return gpu->asked_at - before;
}

/* A GPU that has no partition any more is not asked, and so must be let go here. */
static void survey(const struct monitor *monitor)
{
	monitor_identify(monitor);
	for (struct partition *part = monitor->first; part; part = part->next) {
		if (part->present)
			note_work(part);
		else if (!part->gpu->first)
			driver_let_go(part->gpu);
	}
}

/*
 * For a caller that wants no processes. Call it after each monitor_update(), of which there is
 * one at least every @interval_ns. In a much shorter time a busy GPU may do no work, so the
 * readings stay for that long.
 */
void update_sensors(const struct monitor *monitor, uint64_t interval_ns)
{
	uint64_t fresh_ns = MIN(interval_ns, NSEC_PER_SEC) / 2;
	struct partition *part;

	survey(monitor);
	for_each_partition(part, monitor) {
		if (part == part->gpu->first && monotonic_ns() - part->gpu->asked_at >= fresh_ns)
			ask(part->gpu, interval_ns, false);
	}
}

static void update_details(struct activity *activity)
{
	struct monitor *monitor = &activity->monitor;
	uint64_t began = activity->updated_at;
	struct partition *part;

	activity->updated_at = monotonic_ns();
	tasks_update(&activity->tasks, monitor);
	survey(monitor);
	for_each_partition(part, monitor) {
		part->processes.origin = part->tasks.recording ? FROM_TASK_PMU : NULL;
		part->processes.doubtful = part->tasks.lost;
		part->processes.hidden = false;
		part->processes.estimated = false;
		part->processes.has_memory = false;
	}

	for (part = monitor->first; part; part = part->next) {
		uint64_t elapsed_ns = activity->updated_at - began;

		if (part == part->gpu->first) {
			bool recorded = part->gpu->recorded;
			uint64_t asked_ns = ask(part->gpu, activity->ticker.interval_ns, true);

			/* A scan of /proc takes long, and not always equally long. */
			if (!recorded)
				elapsed_ns = asked_ns;
		}
		processes_end_interval(&part->processes, elapsed_ns);
	}
	births_forget();
}

/* Ends an interval. */
void activity_update(struct activity *activity)
{
	monitor_update(&activity->monitor);
	update_details(activity);
}

/* Begins the first interval. Does not return unless something counts. */
void activity_start(struct activity *activity, uint64_t interval_ns)
{
	activity->tasks.take = take_sample;
	activity->tasks.with_births = true;
	monitor_start(&activity->monitor);
	update_details(activity);
	ticker_start(&activity->ticker, interval_ns);
	ticker_watch(&activity->ticker, activity->tasks.fd);
}

/* Like ticker_wait(), but it also wakes early to keep the samples from overflowing. */
enum wakeup activity_wait(struct activity *activity, int terminal)
{
	enum wakeup wakeup = ticker_wait(&activity->ticker, terminal);

	if (wakeup == WAKE_EARLY)
		tasks_drain(&activity->tasks);
	return wakeup;
}

/* Waits for the next tick, and returns false if told to stop. */
bool activity_next(struct activity *activity)
{
	enum wakeup wakeup;

	do {
		wakeup = activity_wait(activity, -1);
	} while (wakeup == WAKE_EARLY);
	return wakeup == WAKE_TICK;
}
