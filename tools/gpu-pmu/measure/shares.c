// SPDX-License-Identifier: GPL-2.0
/* Divides a partition's busy time among processes, where no count of each one's time exists. */

#include <math.h>
#include <stdlib.h>

#include "drivers/driver.h"
#include "measure/shares.h"

/*
 * A driver forgets a process as it exits. If the loads that are left explain only a small part of
 * the busy time, the rest was not theirs.
 */
#define MAX_SCALE	4

/**
 * struct shares - what is carried from one interval to the next, as busy time arrives late
 * @loaded: the processes of the driver's last answer that had any load
 * @load: the sum of their loads
 * @load_before: that sum in the answer before
 * @answered_at: the end of the interval of that answer
 * @late_ns: how much of their time may still be on its way
 * @ahead_ns: how far the processes' own counts are ahead of the partition's
 */
struct shares {
	struct processes loaded;
	double load;
	double load_before;
	uint64_t answered_at;
	double late_ns;
	double ahead_ns;
};

/* Keeps the loads that the driver has just given. If all are 0, keeps the old and returns false. */
static bool take_loads(struct shares *shares, const struct partition *part)
{
	const struct processes *processes = &part->processes;
	double load = 0;

	for (size_t i = 0; i < processes->nr_growing; i++) {
		const struct process *process = processes->growing[i];

		if (process->load > 0)
			processes_add_like(&shares->loaded, process, 0)->load = process->load;
		load += process->load;
	}
	if (!load)
		return false;
	processes_end_interval(&shares->loaded, 1);
	shares->load_before = shares->load;
	shares->load = load;
	shares->answered_at = part->last.end;
	shares->late_ns = part->source.delay_ns;
	return true;
}

static void estimate_times(struct shares *shares, struct partition *part, double busy_ns)
{
	double elapsed_ns = part->last.end - part->last.begin;

	if (!take_loads(shares, part)) {
		if (part->last.begin > shares->answered_at + part->source.delay_ns)
			return;
		busy_ns = fmin(busy_ns, shares->late_ns);
		shares->late_ns -= busy_ns;
	}
	busy_ns = fmin(busy_ns,
		       MAX_SCALE * fmax(shares->load, shares->load_before) / 100 * elapsed_ns);
	for (size_t i = 0; busy_ns && i < shares->loaded.count; i++) {
		const struct process *process = shares->loaded.list[i];

		processes_add_like(&part->processes, process,
				   floor(busy_ns * (process->load / shares->load)));
	}
}

/* A feeder counts work that passes no scheduler, and so has no job and no time in fdinfo. */
static bool has_unplaced_work(const struct partition *part)
{
	if (part->tasks.recording)
		return task_pmu_misses_more(part);
	return part->processes.origin && driver_feeding(&part->source);
}

/*
 * Call it before each processes_end_interval(). It turns loads into times, and gives whatever no
 * process is charged with to &processes.unknown_ns, so that all add up to the partition's time.
 */
void divide_busy_time(struct partition *part)
{
	struct processes *processes = &part->processes;
	enum event event = main_load(part);
	struct shares *shares;
	double rest_ns;

	processes->unknown_ns = NAN;
	if (!processes->estimated && !has_unplaced_work(part))
		return;
	if (event != EVENT_ANY && event != EVENT_RENDER) {
		for (size_t i = 0; processes->estimated && i < processes->nr_growing; i++)
			processes->growing[i]->ns = NAN;
		return;
	}

	if (!part->shares)
		part->shares = must(calloc(1, sizeof(*part->shares)));
	shares = part->shares;
	if (processes->estimated) {
		estimate_times(shares, part, part->last.count[event]);
		processes->doubtful |= part->last.count[EVENT_LOST] &&
				       (part->last.doubtful & EVENT_BIT(event));
	}

	rest_ns = part->last.count[event] - shares->ahead_ns;
	for (size_t i = 0; i < processes->nr_growing; i++)
		rest_ns -= fmax(processes->growing[i]->ns, 0);
	processes->unknown_ns = fmax(rest_ns, 0);
	/* Engines work side by side, so an excess beyond the delay will never be made up. */
	shares->ahead_ns = fmin(fmax(-rest_ns, 0), part->source.delay_ns);
}
