// SPDX-License-Identifier: GPL-2.0
/* When processes began, which tells apart those that have had the same PID. */

#include <linux/perf_event.h>
#include <search.h>
#include <stdlib.h>

#include "system/births.h"

struct fork_record {
	struct perf_event_header header;
	uint32_t pid, parent_pid;
	uint32_t tid, parent_tid;
	uint64_t time;
};

/* @times is in no order, as each CPU reports its own. */
struct births {
	uint32_t pid;
	uint64_t *times;
	size_t count;
};

static void *tree;

static int compare_pids(const void *a, const void *b)
{
	const struct births *left = a, *right = b;

	return compare_numbers(left->pid, right->pid);
}

/* Takes a PERF_RECORD_FORK. It does no harm to pass the same record twice. */
void births_note(const void *fork_record)
{
	const struct fork_record *record = fork_record;
	struct births key = { .pid = record->pid }, *births;

	/* A process outside our PID namespace has 0, and a thread is no new process. */
	if (!record->pid || record->tid != record->pid)
		return;
	births = tree_find_or_add(&tree, &key, sizeof(key), compare_pids);
	births->times = append(births->times, &births->count, sizeof(*births->times));
	births->times[births->count - 1] = record->time;
}

/* Returns when the process that had @pid at @time began, or 0 if that was not noted. */
uint64_t birth_before(uint32_t pid, uint64_t time)
{
	struct births **node = tfind(&(struct births){ .pid = pid }, &tree, compare_pids);
	uint64_t latest = 0;

	for (size_t i = 0; node && i < (*node)->count; i++) {
		uint64_t born = (*node)->times[i];

		if (born <= time && born > latest)
			latest = born;
	}
	return latest;
}

static void free_births(void *births)
{
	free(((struct births *)births)->times);
	free(births);
}

void births_forget(void)
{
	tdestroy(tree, free_births);
	tree = NULL;
}
