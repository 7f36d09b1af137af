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

void pids_add(struct pids *pids, pid_t pid);
struct pids threads_of(const struct pids *processes);
bool has_new_threads(const struct pids *processes, const struct pids *threads);

#endif
