// SPDX-License-Identifier: GPL-2.0
/* The threads of running processes. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "system/threads.h"

bool pids_have(const struct pids *pids, pid_t pid)
{
	for (size_t i = 0; i < pids->count; i++) {
		if (pids->each[i] == pid)
			return true;
	}
	return false;
}

/* A PID that is in the list already is not added again. */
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

/* Returns how long a thread has run or waited for a CPU, or 0 if the kernel does not say. */
static uint64_t runnable_time(pid_t pid, pid_t tid)
{
	char *directory = format_text("/proc/%d/task/%d", pid, tid);
	char *text = read_text(directory, "schedstat");
	unsigned long long ran_ns, waited_ns;
	bool known = text && sscanf(text, "%llu %llu", &ran_ns, &waited_ns) == 2;

	free(text);
	free(directory);
	return known ? ran_ns + waited_ns : 0;
}

/* Returns the most that a thread has added since the last call, or NAN if none was in both. */
double thread_times_update(struct thread_times *times, pid_t pid)
{
	struct thread_times now = { .threads = threads_of(&(struct pids){ &pid, 1 }) };
	double most = NAN;

	now.ns = must(calloc(now.threads.count + 1, sizeof(*now.ns)));
	for (size_t i = 0; i < now.threads.count; i++) {
		now.ns[i] = runnable_time(pid, now.threads.each[i]);
		for (size_t old = 0; now.ns[i] && old < times->threads.count; old++) {
			if (times->threads.each[old] == now.threads.each[i])
				most = fmax(most, (double)now.ns[i] - times->ns[old]);
		}
	}
	thread_times_free(times);
	*times = now;
	return most;
}

void thread_times_free(struct thread_times *times)
{
	free(times->threads.each);
	free(times->ns);
}
