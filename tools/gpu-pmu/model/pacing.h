/* SPDX-License-Identifier: GPL-2.0 */
/* The rate and the times of a run's frames, and what held them back. */
#ifndef PACING_H
#define PACING_H

#include "base/util.h"

/**
 * struct frame_log - the frames of a run; all zero to begin with
 * @count: how many there were
 * @spans: the first and the last frame of each process, in the order of the first
 * @nr_spans: how many there are
 * @gaps_ns: the time from each frame to the next of the same process
 * @nr_gaps: how many there are
 */
struct frame_log {
	uint64_t count;
	struct frame_span {
		uint32_t pid;
		uint64_t first, last;
	} *spans;
	size_t nr_spans;
	uint64_t *gaps_ns;
	size_t nr_gaps;
};

/**
 * struct pacing - what a run's frames come to. A figure that cannot be given is NAN.
 * @count: the frames
 * @processes: how many made them
 * @drawing_ns: how long some process was between its first frame and its last
 * @per_second: the rate in that time
 * @median_ns: the median of the times between a process's frames
 * @p99_ns: their 99th percentile
 * @cpu_share: the share of the time in which the busiest thread ran or waited for a CPU
 * @doubtful: frames may be missing or counted twice, or the last one never ended
 */
struct pacing {
	double count;
	double processes;
	uint64_t drawing_ns;
	double per_second;
	double median_ns;
	double p99_ns;
	double cpu_share;
	bool doubtful;
};

/* @waited_for is "gpu", "cpu" or "neither", or NULL if that is not known. */
struct holdup {
	const char *waited_for;
	bool doubtful;
};

extern const struct pacing no_frames;

void frame_log_add(struct frame_log *log, uint32_t pid, uint64_t time);
struct pacing frame_log_close(struct frame_log *log, uint64_t cut_off_at);
struct holdup judge_pacing(const struct pacing *pacing, uint64_t elapsed_ns, double gpu_ns,
			   bool gpu_doubtful);

#endif
