/* SPDX-License-Identifier: GPL-2.0 */
/* The threads of running processes. */
#ifndef THREADS_H
#define THREADS_H

#include <sys/types.h>

#include "base/util.h"

struct pids {
	pid_t *each;
	size_t count;
};

/* How long each thread of a process has run or waited for a CPU; all zero to begin with. */
struct thread_times {
	struct pids threads;
	uint64_t *ns;
};

bool pids_have(const struct pids *pids, pid_t pid);
void pids_add(struct pids *pids, pid_t pid);
struct pids threads_of(const struct pids *processes);
bool has_new_threads(const struct pids *processes, const struct pids *threads);
double thread_times_update(struct thread_times *times, pid_t pid);
void thread_times_free(struct thread_times *times);

#endif
