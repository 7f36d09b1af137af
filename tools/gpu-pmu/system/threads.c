// SPDX-License-Identifier: GPL-2.0
/* The threads of running processes. */

#include <stdlib.h>
#include <string.h>

#include "system/threads.h"

static bool pids_have(const struct pids *pids, pid_t pid)
{
	for (size_t i = 0; i < pids->count; i++) {
		if (pids->each[i] == pid)
			return true;
	}
	return false;
}

/* One that is there already is not added again. */
void pids_add(struct pids *pids, pid_t pid)
{
	if (pids_have(pids, pid))
		return;
	pids->each = append(pids->each, &pids->count, sizeof(pid));
	pids->each[pids->count - 1] = pid;
}

/* The caller frees &pids.each. */
struct pids threads_of(const struct pids *processes)
{
	struct pids threads = {};

	for (size_t i = 0; i < processes->count; i++) {
		glob_t paths;

		find_paths(&paths, "/proc/%d/task/*", processes->each[i]);
		for (size_t j = 0; j < paths.gl_pathc; j++)
			pids_add(&threads, atoi(basename(paths.gl_pathv[j])));
		globfree(&paths);
	}
	return threads;
}

bool has_new_threads(const struct pids *processes, const struct pids *threads)
{
	struct pids now = threads_of(processes);
	bool found = false;

	for (size_t i = 0; i < now.count; i++)
		found |= !pids_have(threads, now.each[i]);
	free(now.each);
	return found;
}
