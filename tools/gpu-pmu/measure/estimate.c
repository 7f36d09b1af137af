// SPDX-License-Identifier: GPL-2.0
/* Estimates of the processes' time over a whole run, on partitions that have no gpu_task PMU. */

#include <math.h>
#include <stdlib.h>

#include "drivers/driver.h"
#include "measure/activity.h"
#include "measure/estimate.h"
#include "system/proc.h"

static bool may_give_estimates(const struct gpu *gpu)
{
	return vendor_of(gpu)->gives_loads;
}

/* Call it after each monitor_update() or monitor_read(). It fills in &partition.processes. */
void estimate_update(const struct monitor *monitor)
{
	list_processes_of(monitor, may_give_estimates, ESTIMATE_INTERVAL_NS);
}

/* An orphan has a new parent, and so is known only if it was met before it lost the old one. */
static bool descends_from(pid_t pid, pid_t ancestor)
{
	while (pid > 1 && pid != ancestor)
		pid = read_process_state(pid).parent;
	return pid == ancestor;
}

/* Adds the latest interval. processes_end_interval() then turns the sums into a list. */
void estimate_add(struct estimate *estimate, const struct partition *part, pid_t command)
{
	const struct processes *latest = &part->processes;
	struct processes *sums = &estimate->processes;

	if (!latest->estimated)
		return;
	sums->estimated = true;
	sums->origin = latest->origin;
	sums->doubtful |= latest->doubtful;
	sums->unknown_ns += fmax(latest->unknown_ns, 0);
	for (size_t i = 0; i < latest->count; i++) {
		const struct process *process = latest->list[i];
		double ns = fmax(process->ns, 0);
		struct process *sum = processes_add_like(sums, process, ns);

		sum->bytes = fmax(sum->bytes, process->bytes);
		sum->in_command = sum->in_command || descends_from(process->pid, command);
		if (sum->in_command)
			estimate->command_ns += ns;
		/* Nothing tells whether a process without a PID is the command's. */
		sums->doubtful |= ns && !process->pid;
	}
}
