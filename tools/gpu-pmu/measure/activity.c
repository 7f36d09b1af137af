// SPDX-License-Identifier: GPL-2.0
/* For top and export: each interval's counts, with the processes and the sensors. */

#include <stdlib.h>
#include <string.h>

#include "drivers/driver.h"
#include "measure/activity.h"
#include "measure/shares.h"
#include "system/births.h"
#include "system/cgroups.h"

/* A process can change its name, user and cgroup. Its latest job says what they are. */
static void take_sample(void *context, const struct task_sample *sample)
{
	uint64_t born = birth_before(sample->pid, sample->time);
	struct process *process = processes_add(&sample->part->processes, sample->pid, born,
						sample->name, sample->ns);
	const char *cgroup = cgroup_of_sample(sample->cgroup, sample->pid);
	struct activity *activity = context;

	if (activity->cgroups)
		cgroup_times_add(activity->cgroups, sample->part, cgroup, sample->ns);
	if (sample->time <= process->named_at)
		return;
	process->named_at = sample->time;
	process->uid = sample->uid;
	memcpy(process->comm, sample->name, sizeof(process->comm));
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

/* Resets the origin and the flags of the partition's processes, before its driver is asked. */
static void begin_list(struct partition *part)
{
	struct processes *processes = &part->processes;

	processes->origin = part->tasks.recording ? FROM_TASK_PMU : NULL;
	processes->doubtful = part->tasks.lost;
	processes->hidden = false;
	processes->estimated = false;
	processes->has_memory = false;
}

static void ask(struct gpu *gpu, uint64_t interval_ns, unsigned int questions)
{
	driver_ask(gpu, interval_ns, questions);
	gpu->asked_at = monotonic_ns();
	gpu->worked = false;
	gpu->half_watched = false;
	gpu->recorded = false;
}

static void end_interval(struct partition *part, uint64_t elapsed_ns)
{
	struct processes *processes = &part->processes;
	uint64_t now = monotonic_ns();

	for (size_t i = 0; i < processes->nr_growing; i++) {
		struct process *process = processes->growing[i];

		if (!process->pid || process->named_at || now < process->cgroup_until)
			continue;
		set_text(&process->cgroup, cgroup_of_process(process->pid));
		process->cgroup_until = now + SLEEPER_KEPT_NS;
	}
	divide_busy_time(part);
	/* An estimate is a part of the partition's own interval. */
	if (processes->estimated && part->last.counted)
		elapsed_ns = part->last.end - part->last.begin;
	processes_end_interval(processes, elapsed_ns);
}

/* Notes which GPUs have worked. One without a partition is not asked, so close its driver here. */
static void prepare_to_ask(const struct monitor *monitor)
{
	monitor_identify(monitor);
	for (struct partition *part = monitor->first; part; part = part->next) {
		if (part->present)
			note_work(part);
		else if (!part->gpu->first)
			driver_let_go(part->gpu);
	}
}

/* For a caller that records no samples. It asks only the GPUs that @choose picks. */
void list_processes_of(const struct monitor *monitor, bool (*choose)(const struct gpu *gpu),
		       uint64_t interval_ns)
{
	struct partition *part;

	prepare_to_ask(monitor);
	for (part = monitor->first; part; part = part->next)
		begin_list(part);
	for (part = monitor->first; part; part = part->next) {
		if (part == part->gpu->first && choose(part->gpu))
			ask(part->gpu, interval_ns, ASK_PROCESSES);
		end_interval(part, interval_ns);
	}
}

static bool is_due(const struct activity *activity, const struct gpu *gpu)
{
	if (gpu->sensors_put_off && !activity->not_shown)
		return true;
	return gpu->asked_at + activity->fresh_ns <= activity->updated_at || !gpu->asked_at;
}

static void update_details(struct activity *activity)
{
	unsigned int questions = ASK_SENSORS | (activity->not_shown ? ASK_SPARINGLY : 0) |
				 (activity->without_processes ? 0 : ASK_PROCESSES);
	struct monitor *monitor = &activity->monitor;
	uint64_t began = activity->updated_at;

	activity->updated_at = monotonic_ns();
	if (activity->cgroups)
		cgroup_times_prepare(monitor);
	if (!activity->without_processes)
		tasks_update(&activity->tasks, monitor);
	prepare_to_ask(monitor);
	for (struct partition *part = monitor->first; part; part = part->next) {
		if (is_due(activity, part->gpu))
			begin_list(part);
	}

	for (struct partition *part = monitor->first; part; part = part->next) {
		uint64_t elapsed_ns = activity->updated_at - began, before = part->gpu->asked_at;
		struct gpu *gpu = part->gpu;

		if (part == gpu->first && is_due(activity, gpu)) {
			bool recorded = gpu->recorded;

			ask(gpu, activity->interval_ns, questions);
			/* The search for processes takes a while, and not always equally long. */
			if (!recorded)
				elapsed_ns = gpu->asked_at - before;
		}
		end_interval(part, elapsed_ns);
		if (activity->cgroups)
			cgroup_times_update(activity->cgroups, part,
					    gpu->asked_at >= activity->updated_at);
	}
	if (activity->rates)
		frame_rates_update(activity->rates, monitor);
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
	activity->tasks.context = activity;
	activity->interval_ns = interval_ns;
	monitor_start(&activity->monitor);
	update_details(activity);
	ticker_start(&activity->ticker, interval_ns);
	if (!activity->without_processes)
		ticker_watch(&activity->ticker, activity->tasks.fd);
	if (activity->rates)
		ticker_watch(&activity->ticker, activity->rates->frames.fd);
}

/* Like ticker_wait(), but it also wakes early to keep the samples from overflowing. */
enum wakeup activity_wait(struct activity *activity, int terminal)
{
	enum wakeup wakeup = ticker_wait(&activity->ticker, terminal);

	if (wakeup == WAKE_EARLY)
		tasks_drain(&activity->tasks);
	if (wakeup == WAKE_EARLY && activity->rates)
		frames_drain(&activity->rates->frames);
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
