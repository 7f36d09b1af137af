/* SPDX-License-Identifier: GPL-2.0 */
/* Having perf record each job's stack and cost, on every gpu_task PMU. */
#ifndef RECORDER_H
#define RECORDER_H

#include "measure/monitor.h"
#include "measure/own_time.h"
#include "system/perf_program.h"

/**
 * struct recorder - a recording that is under way. The caller sets the first two members.
 * @pids: the processes to record with their descendants, or none for all
 * @stack_size: how many bytes to keep of each stack
 * @perf: perf record
 * @times: a counting event on each PMU. The kernel can mark a count as doubtful, but no sample.
 * @nr_times: how many there are
 */
struct recorder {
	struct pids pids;
	unsigned int stack_size;
	struct perf_program perf;
	struct own_time *times;
	size_t nr_times;
};

bool can_record(const struct partition *part);
bool can_record_gpu(const struct monitor *monitor, const struct gpu *gpu);
void recorder_find_gpus(struct monitor *monitor);
void recorder_start(struct recorder *recorder, const struct monitor *monitor, int output);
bool recorder_stop(struct recorder *recorder);

#endif
