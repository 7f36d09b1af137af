// SPDX-License-Identifier: GPL-2.0
/* Estimates of the processes' time over a whole run, on GPUs whose driver gives only loads. */

#include <math.h>

#include "drivers/driver.h"
#include "measure/activity.h"
#include "measure/estimate.h"
#include "system/proc.h"

/* A driver forgets a process as it exits, so it is asked about as often as it has news. */
#define ASK_NS		(NSEC_PER_SEC / 4)
/*
 * Time that no process is charged with may be that of the measured command. Up to this fraction of
 * the command's own time, it does not make that time doubtful.
 */
#define NEGLIGIBLE	0.05

static bool gives_loads(const struct gpu *gpu)
{
	return vendor_of(gpu)->gives_loads;
}

/* Returns how long a run's intervals may be. */
uint64_t estimate_interval(const struct monitor *monitor)
{
	struct partition *part;

	for_each_partition(part, monitor) {
		if (gives_loads(part->gpu))
			return ASK_NS;
	}
	return NSEC_PER_SEC;
}

/* Call it just before a run, so that the first loads are of the run. */
void estimate_begin(const struct monitor *monitor)
{
	if (estimate_interval(monitor) == ASK_NS)
		list_processes_of(monitor, gives_loads, ASK_NS);
}

/* An orphan has a new parent, and so is known only if it was met before it lost the old one. */
static bool descends_from(pid_t pid, const struct pids *ancestors)
{
	for (; pid && ancestors->count; pid = read_process_state(pid).parent) {
		if (pids_have(ancestors, pid))
			return true;
	}
	return false;
}

/* The loads of the last @after_ns are of work that was done after the run. */
static void add_processes(struct processes *sums, const struct processes *latest,
			  const struct pids *subject, double after_ns)
{
	sums->estimated = true;
	sums->origin = latest->origin;
	sums->doubtful |= latest->doubtful;
	sums->unknown_ns += latest->unknown_ns;
	for (size_t i = 0; i < latest->count; i++) {
		const struct process *process = latest->list[i];
		double ns = fmax(process->ns - process->load / 100 * after_ns, 0);
		struct process *sum = processes_add_like(sums, process, ns);

		sum->bytes = fmax(sum->bytes, process->bytes);
		sum->in_subject = sum->in_subject || descends_from(process->pid, subject);
	}
}

/* Asks the drivers, and divides the busy time of the monitor's latest interval. */
void estimate_add(struct run *run, const struct monitor *monitor, bool after_run)
{
	struct result *result;

	estimate_begin(monitor);
	for_each_result(result, run) {
		const struct processes *latest = &result->part->processes;
		const struct interval *last = &result->part->last;

		if (latest->estimated && !isnan(latest->unknown_ns))
			add_processes(&result->processes, latest, &run->subject,
				      after_run ? last->end - last->begin : 0);
	}
}

static void estimate_own_time(struct result *result)
{
	const struct processes *processes = &result->processes;
	double unplaced_ns = processes->unknown_ns;
	enum event event = main_load(result->part);

	result->own_ns = 0;
	for (size_t i = 0; i < processes->count; i++) {
		const struct process *process = processes->list[i];

		if (process->in_subject)
			result->own_ns += process->ns;
		else if (!process->pid || process->uid == NO_UID)
			unplaced_ns += process->ns;
	}
	result->own_doubtful = processes->doubtful || event == NO_EVENT ||
			       ((result->missed | result->doubtful) & EVENT_BIT(event)) ||
			       unplaced_ns > NEGLIGIBLE * result->own_ns;
	/* The driver can overlook a process, whose time has then gone to the others. */
	if (!result->own_doubtful && !result->own_ns)
		result->own_doubtful = result->count[event];
}

/* Ends the run's lists of processes, and adds up the time of the measured ones. */
void estimate_end(struct run *run)
{
	struct result *result;

	for_each_result(result, run) {
		processes_end_interval(&result->processes, run->elapsed_ns);
		if (result->processes.estimated && run->subject.count)
			estimate_own_time(result);
	}
}
