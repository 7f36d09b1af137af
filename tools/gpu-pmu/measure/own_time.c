// SPDX-License-Identifier: GPL-2.0
/* The GPU or CPU time of some threads, and of all that they start. */

#include <errno.h>
#include <linux/gpu_pmu_task.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "measure/monitor.h"
#include "measure/own_time.h"

static int open_events(struct own_time *own, int type, int config, const struct pids *threads,
		       bool from_exec)
{
	struct perf_event_attr attr = {
		.type = type,
		.config = config,
		.read_format = BOTH_TIMES,
		.disabled = from_exec,
		.enable_on_exec = from_exec,
		.inherit = true,
		/* A plain user must say so. It leaves out no time from either event. */
		.exclude_kernel = true,
	};
	int count = threads ? (int)threads->count : sysconf(_SC_NPROCESSORS_CONF);
	/* A thread may have exited, and a CPU may be offline. */
	int harmless = threads ? ESRCH : ENODEV;

	own->from_exec = from_exec;
	for (int i = 0; i < count; i++) {
		int fd = threads ? open_event(attr, threads->each[i], -1, -1) :
				   open_event(attr, -1, i, -1);
		int error = errno;

		if (fd >= 0) {
			own->fds = append(own->fds, &own->nr_fds, sizeof(fd));
			own->fds[own->nr_fds - 1] = fd;
		} else if (error != harmless) {
			own_time_close(own);
			return error;
		}
	}
	return 0;
}

int own_gpu_time_open(struct own_time *own, const struct partition *part,
		      const struct pids *threads, bool from_exec)
{
	int type = task_pmu_type(part);

	return type < 0 ? 0 : open_events(own, type, GPU_TASK_BUSY, threads, from_exec);
}

int own_cpu_time_open(struct own_time *own, const struct pids *threads, bool from_exec)
{
	return open_events(own, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, threads, from_exec);
}

/* Returns false if there is no sum. */
static bool read_sum(const struct own_time *own, struct timed_count *sum)
{
	*sum = (struct timed_count){};
	for (size_t i = 0; i < own->nr_fds; i++) {
		struct timed_count one;

		if (read(own->fds[i], &one, sizeof(one)) <= 0)
			return false;
		sum->count += one.count;
		sum->enabled_ns += one.enabled_ns;
		sum->running_ns += one.running_ns;
	}
	return own->nr_fds;
}

/* Leaves out all that has been counted so far. */
void own_time_restart(struct own_time *own)
{
	read_sum(own, &own->start);
}

/*
 * Returns the nanoseconds, or NAN. At the exec of a program that gains privilege, perf
 * detaches the events: they have then never run, or their times are marked.
 */
double own_time_read(const struct own_time *own, bool *doubtful)
{
	struct timed_count sum;

	*doubtful = false;
	if (!read_sum(own, &sum))
		return NAN;

	if (own->from_exec && !sum.running_ns && !sum.count) {
		*doubtful = true;
		return NAN;
	}
	*doubtful = sum.running_ns - own->start.running_ns < sum.enabled_ns - own->start.enabled_ns;
	return sum.count - own->start.count;
}

void own_time_close(struct own_time *own)
{
	for (size_t i = 0; i < own->nr_fds; i++)
		close(own->fds[i]);
	free(own->fds);
	*own = (struct own_time){};
}
