/* SPDX-License-Identifier: GPL-2.0 */
/* Estimates of the processes' time over a whole run, on partitions that have no gpu_task PMU. */
#ifndef ESTIMATE_H
#define ESTIMATE_H

#include <sys/types.h>

#include "measure/monitor.h"

/* A driver forgets a process as it exits, so estimate_update() is due about this often. */
#define ESTIMATE_INTERVAL_NS	(NSEC_PER_SEC / 4)

/**
 * struct estimate - one partition's run; all zero to begin with
 * @processes: each process's time and most memory, and the time that nobody is charged with.
 *	Unless it is &processes.estimated, the driver has given no estimates.
 * @command_ns: the time of the command and its descendants
 */
struct estimate {
	struct processes processes;
	double command_ns;
};

void estimate_update(const struct monitor *monitor);
void estimate_add(struct estimate *estimate, const struct partition *part, pid_t command);

#endif
