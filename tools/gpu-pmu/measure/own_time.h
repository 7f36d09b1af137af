/* SPDX-License-Identifier: GPL-2.0 */
/* The GPU or CPU time of some threads, and of all that they start. */
#ifndef OWN_TIME_H
#define OWN_TIME_H

#include "model/partition.h"
#include "system/perf.h"
#include "system/threads.h"

/**
 * struct own_time - one event for each thread. It is all zeros if nothing is counted.
 * @fds: the events
 * @nr_fds: how many there are
 * @from_exec: they count from the threads' next exec on, and not at once
 * @start: their sum at own_time_restart()
 */
struct own_time {
	int *fds;
	size_t nr_fds;
	bool from_exec;
	struct timed_count start;
};

/*
 * These return 0 or an errno. A partition without a gpu_task PMU is no error. If @threads is NULL,
 * they count all of the machine's.
 */
int own_gpu_time_open(struct own_time *own, const struct partition *part,
		      const struct pids *threads, bool from_exec);
int own_cpu_time_open(struct own_time *own, const struct pids *threads, bool from_exec);

void own_time_restart(struct own_time *own);
double own_time_read(const struct own_time *own, bool *doubtful);
void own_time_close(struct own_time *own);

#endif
