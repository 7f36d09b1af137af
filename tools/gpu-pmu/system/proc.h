/* SPDX-License-Identifier: GPL-2.0 */
/* Small facts about other processes. */
#ifndef PROC_H
#define PROC_H

#include <sys/types.h>

#include "base/util.h"

/* A process that is gone is @exiting, and has 0 for a @parent. */
struct process_state {
	pid_t parent;
	bool exiting;
};

struct process_state read_process_state(pid_t pid);

#endif
