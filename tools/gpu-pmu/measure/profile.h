/* SPDX-License-Identifier: GPL-2.0 */
/* Joining the stack at each job's submission to the GPU time that the job then took. */
#ifndef PROFILE_H
#define PROFILE_H

#include "model/stacks.h"
#include "system/perf_data.h"

struct job_total {
	uint64_t jobs;
	uint64_t ns;
};

/**
 * struct profile - the jobs in a recording of task-jobs and of task-busy with per_job
 * @data: the recording
 * @jobs: a search tree of the jobs, by their IDs
 * @first: a list of them, in the order of the recording
 * @last: its end
 * @helpers: a search tree of the IDs of the threads in which Mesa submits for others
 * @all: their total
 * @stackless: that of those whose submission is not in the recording
 * @unfinished: that of those whose end is not
 * @indirect: that of those which @helpers submitted
 * @lost_records: how many records found no room
 * @doubtful: GPU time may be missing or wrong. The caller can set it too.
 */
struct profile {
	struct perf_data data;
	void *jobs;
	struct profiled_job *first;
	struct profiled_job *last;
	void *helpers;
	struct job_total all;
	struct job_total stackless;
	struct job_total unfinished;
	struct job_total indirect;
	uint64_t lost_records;
	bool doubtful;
};

void profile_read(struct profile *profile, int recording);
void profile_write(FILE *file, struct profile *profile, bool per_job);
void profile_write_for_unwinding(FILE *file, const struct profile *profile);
struct stack profile_unwind(struct profile *profile, int file);

#endif
