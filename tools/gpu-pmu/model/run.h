/* SPDX-License-Identifier: GPL-2.0 */
/* What stat has measured. */
#ifndef RUN_H
#define RUN_H

#include "model/pacing.h"
#include "model/partition.h"
#include "system/threads.h"

/**
 * struct result - one partition over one run
 * @part: the partition
 * @measured_ns: how long it was counted, which includes the wait for late counts
 * @count: each event's count
 * @counted_ns: the time that each count covers
 * @earlier_rate: for a late source, the most counts a nanosecond that are of earlier work
 * @missed: the events that were not counted all the way
 * @doubtful: those whose counts may be wrong for another reason
 * @no_slot: those that had to wait for a counter slot
 * @unfed: its GPU needs a feeder for some of its counts, and had none at some time
 * @own_ns: the GPU time of the command or processes, or NAN
 * @own_doubtful: that may be wrong
 * @processes: each one's time, if the driver's loads give estimates. @own_ns is then one too.
 */
struct result {
	const struct partition *part;
	uint64_t measured_ns;
	uint64_t count[MAX_EVENTS];
	uint64_t counted_ns[MAX_EVENTS];
	double earlier_rate[MAX_EVENTS];
	uint64_t missed;
	uint64_t doubtful;
	uint64_t no_slot;
	bool unfed;
	double own_ns;
	bool own_doubtful;
	struct processes processes;
};

/**
 * struct run - one measurement
 * @subject: while it is under way, the command or the processes that it is about
 * @elapsed_ns: its length
 * @cpu_ns: the CPU time of the command or processes, or NAN
 * @cpu_doubtful: that may be wrong
 * @user_ns: the part of it in user mode, which is known only for the whole life of a command
 * @system_ns: likewise for the kernel
 * @status: the command's, as a shell gives it. It is 0 for one that we have ended.
 * @pacing: the frames of the command or processes
 * @results: they follow the monitor's list, as long as that then was
 * @nr_results: how many there are
 */
struct run {
	struct pids subject;
	uint64_t elapsed_ns;
	double cpu_ns;
	bool cpu_doubtful;
	double user_ns;
	double system_ns;
	int status;
	struct pacing pacing;
	struct result *results;
	size_t nr_results;
};

static inline struct result *result_at(const struct run *run, size_t index)
{
	return index < run->nr_results ? &run->results[index] : NULL;
}

#define for_each_result(result, run) \
	for (size_t __i = 0; ((result) = result_at(run, __i)); __i++)

#endif
