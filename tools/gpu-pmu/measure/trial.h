/* SPDX-License-Identifier: GPL-2.0 */
/* Measures one run: of a command, of running processes, or of the whole machine. */
#ifndef TRIAL_H
#define TRIAL_H

#include "base/child.h"
#include "measure/frame_tally.h"
#include "measure/monitor.h"
#include "model/run.h"
#include "system/threads.h"

/**
 * struct plan - what to measure. Whichever of @command, @pids and @duration_ns ends first ends it.
 * @command: the words of a command to run, or NULL
 * @pids: the processes whose own time is wanted in place of the command's
 * @exits: a descriptor for each of those, which is readable once it has ended
 * @delay_ns: the time to leave out at the start
 * @duration_ns: the longest time to measure, or 0
 * @tally: gathers the frames of @command or @pids. It is NULL if there is neither.
 */
struct plan {
	char **command;
	struct pids pids;
	int *exits;
	uint64_t delay_ns;
	uint64_t duration_ns;
	struct frame_tally *tally;
};

void plan_find_processes(struct plan *plan);
void plan_watch_frames(struct plan *plan);
const char *frames_unseen(const struct plan *plan);
int first_living_process(const struct plan *plan);
void measure_run(struct run *run, const struct plan *plan, struct monitor *monitor,
		 struct child *child);

#endif
