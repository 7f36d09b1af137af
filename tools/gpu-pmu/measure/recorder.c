// SPDX-License-Identifier: GPL-2.0
/* Having perf record each job's stack and cost, on every gpu_task PMU. */

#include <linux/gpu_pmu_task.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "measure/recorder.h"
#include "system/perf.h"

/* A job that is still running at the end lacks at most this much of its time so far. */
#define COST_PERIOD_NS	10000000

#define STACK_EVENT	"%s/task-jobs,period=1,call-graph=dwarf,stack-size=%u/"
#define COST_EVENT	"%s/task-busy,per_job,period=%d/"

bool can_record(const struct partition *part)
{
	char *events = format_text(PMU_DIRECTORY "/%s/events", part->task_pmu ?: "");
	bool offered = part->task_pmu && file_exists(events, "task-jobs");

	free(events);
	return offered;
}

/* One partition's gpu_task PMU can cover a whole GPU. */
bool can_record_gpu(const struct monitor *monitor, const struct gpu *gpu)
{
	struct partition *part;

	for_each_partition(part, monitor) {
		if (part->gpu == gpu && can_record(part))
			return true;
	}
	return false;
}

static void check_gpus(struct monitor *monitor, const char *which)
{
	struct partition *part;

	monitor_scan(monitor);
	for_each_partition(part, monitor) {
		if (can_record(part))
			return;
	}
	die("no GPU%s has the gpu_task PMU that record needs; 'gpu-pmu doctor' says why", which);
}

/* Does not return unless there is a GPU to record, and one for each name that the user gave. */
void recorder_find_gpus(struct monitor *monitor)
{
	for (size_t i = 0; i < monitor->nr_devices; i++) {
		char *which = format_text(" with the name, number or device '%s'",
					  monitor->devices[i]);

		check_gpus(&(struct monitor){ .devices = &monitor->devices[i], .nr_devices = 1 },
			   which);
		free(which);
	}
	check_gpus(monitor, "");
}

static void watch_for_doubts(struct recorder *recorder, const struct partition *part)
{
	struct pids threads = threads_of(&recorder->pids);
	int error;

	recorder->times = append(recorder->times, &recorder->nr_times, sizeof(*recorder->times));
	error = own_gpu_time_open(&recorder->times[recorder->nr_times - 1], part,
				  recorder->pids.count ? &threads : NULL, false);
	if (is_refusal(error))
		die("no permission to record: %s", permission_advice());
	if (error)
		die("cannot record on %s: %s", part->task_pmu, strerror(error));
	free(threads.each);
}

/* perf would blame kernel.perf_event_paranoid for this refusal. */
static void check_may_sample(int type)
{
	int fd = open_event((struct perf_event_attr) {
		.type = type,
		.config = GPU_TASK_BUSY,
		.sample_period = COST_PERIOD_NS,
		.disabled = true,
		.exclude_kernel = true,
	}, 0, sched_getcpu(), -1);

	if (fd < 0 && is_refusal(errno))
		die("no permission to sample GPU time: run as root, or load gpu_pmu_task with %s",
		    "unprivileged_sampling=1");
	close(fd);
}

/* Returns once perf records into the file @output. */
void recorder_start(struct recorder *recorder, const struct monitor *monitor, int output)
{
	char *events = must(strdup(""));
	struct partition *part;

	for (size_t i = 0; i < recorder->pids.count; i++) {
		if (kill(recorder->pids.each[i], 0) && errno == ESRCH)
			die("there is no process %d", recorder->pids.each[i]);
	}
	for_each_partition(part, monitor) {
		if (!can_record(part))
			continue;
		watch_for_doubts(recorder, part);
		check_may_sample(task_pmu_type(part));
		set_text(&events, format_text("%s," STACK_EVENT "," COST_EVENT, events,
					      part->task_pmu, recorder->stack_size, part->task_pmu,
					      COST_PERIOD_NS));
	}
	perf_record_start(&recorder->perf, events + strlen(","), &recorder->pids, output);
	free(events);
}

/* Returns once the file is complete, and false if the kernel has had a doubt. */
bool recorder_stop(struct recorder *recorder)
{
	bool sure = true;

	perf_record_stop(&recorder->perf);
	for (size_t i = 0; i < recorder->nr_times; i++) {
		bool doubtful;

		own_time_read(&recorder->times[i], &doubtful);
		own_time_close(&recorder->times[i]);
		sure &= !doubtful;
	}
	free(recorder->times);
	return sure;
}
