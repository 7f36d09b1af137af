/* SPDX-License-Identifier: GPL-2.0 */
/* Gathers the frames of stat's runs, and how busy the threads were that made them. */
#ifndef FRAME_TALLY_H
#define FRAME_TALLY_H

#include "measure/frames.h"
#include "model/pacing.h"
#include "system/threads.h"

/* The kernel updates a thread's time at each scheduler tick, which is a small part of this. */
#define FRAME_TALLY_INTERVAL_NS	(100 * NSEC_PER_MSEC)

/**
 * struct frame_tally - the frames of the run that is under way
 * @frames: their recording, in which the caller follows the run's processes
 * @begin: those before this time are left out
 * @end: and those after this one
 * @log: the others
 * @looks: the last look at each process's threads, in the order of &frame_log.spans
 * @nr_looks: how many there are
 * @looked_ns: the time between looks, summed over the processes
 * @busiest_ns: the busiest thread's part of that
 */
struct frame_tally {
	struct frames frames;
	uint64_t begin;
	uint64_t end;
	struct frame_log log;
	struct thread_look {
		uint64_t time;
		struct thread_times times;
	} *looks;
	size_t nr_looks;
	double looked_ns;
	double busiest_ns;
};

void frame_tally_start(struct frame_tally *tally, bool for_commands);
void frame_tally_update(struct frame_tally *tally);
struct pacing frame_tally_finish(struct frame_tally *tally, uint64_t end, bool cut_off);

#endif
