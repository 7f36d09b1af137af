/* SPDX-License-Identifier: GPL-2.0 */
/* What stat prints. */
#ifndef SUMMARY_H
#define SUMMARY_H

#include "measure/monitor.h"

/**
 * struct result - one partition over one run
 * @part: the partition
 * @measured_ns: how long it was counted, which includes the wait for late counts
 * @count: each event's count
 * @counted_ns: the time that each count covers
 * @missed: the events that were not counted all the way
 * @doubtful: those whose counts may be wrong for another reason
 * @no_slot: those that had to wait for a counter slot
 * @unfed: its GPU needs a feeder for some of its counts, and had none at some time
 * @own_ns: the command's own GPU time, or NAN
 * @own_doubtful: that may be wrong
 */
struct result {
	const struct partition *part;
	uint64_t measured_ns;
	uint64_t count[MAX_EVENTS];
	uint64_t counted_ns[MAX_EVENTS];
	uint64_t missed;
	uint64_t doubtful;
	uint64_t no_slot;
	bool unfed;
	double own_ns;
	bool own_doubtful;
};

/* One run of the command. @results follows the monitor's list, as long as that then was. */
struct run {
	uint64_t elapsed_ns;
	uint64_t user_ns;
	uint64_t system_ns;
	int status;
	struct result *results;
	size_t nr_results;
};

void write_summary(FILE *file, char * const *command, const struct run *runs, size_t count);
void write_run_as_json(FILE *file, char * const *command, const struct run *run, const char *note);

#endif
