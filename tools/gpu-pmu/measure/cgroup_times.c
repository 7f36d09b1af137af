// SPDX-License-Identifier: GPL-2.0
/*
 * Each cgroup's GPU time and memory on each partition, within bounded memory of our own. Cgroups
 * are told apart by path, so that a service which is restarted keeps its total.
 */

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "measure/cgroup_times.h"

#define MAX_PATH	1024
#define MAX_IDLE	600

static int compare_paths(const void *a, const void *b)
{
	const struct cgroup_time *left = a, *right = b;

	return strcmp(left->path, right->path);
}

/* @path may be NULL. */
static struct cgroup_time *find_time(struct cgroup_times *times, struct partition_times *own,
				     const char *path)
{
	struct cgroup_time *time, key = { .path = (char *)path };
	struct cgroup_time **found;

	if (!path)
		return &own->unknown;
	found = tfind(&key, &own->tree, compare_paths);
	if (found)
		return *found;
	if (!times->room || strlen(path) > MAX_PATH)
		return &own->other;

	time = must(malloc(sizeof(*time)));
	*time = (struct cgroup_time) {
		.next = own->first,
		.path = must(strdup(path)),
		.container = cgroup_container(path),
	};
	must(tsearch(time, &own->tree, compare_paths));
	own->first = time;
	times->room--;
	return time;
}

/* Call it after each scan, before anything is added. */
void cgroup_times_prepare(const struct monitor *monitor)
{
	for (struct partition *part = monitor->first; part; part = part->next) {
		if (part->cgroups)
			continue;
		part->cgroups = must(calloc(1, sizeof(*part->cgroups)));
		/* A path begins with a slash, so these can be no cgroup's. */
		part->cgroups->other.path = "other";
		part->cgroups->unknown.path = "unknown";
	}
}

void cgroup_times_add(struct cgroup_times *times, const struct partition *part, const char *path,
		      uint64_t ns)
{
	struct cgroup_time *time = find_time(times, part->cgroups, path);

	time->ns += ns;
	time->idle = 0;
}

static void sum_memory(struct cgroup_times *times, const struct partition *part)
{
	const struct processes *processes = &part->processes;
	struct partition_times *own = part->cgroups;

	for (struct cgroup_time *time = own->first; time; time = time->next)
		time->bytes = 0;
	own->other.bytes = 0;
	own->unknown.bytes = 0;
	own->memory_doubtful = processes->hidden || (processes->doubtful && !part->tasks.recording);

	for (size_t i = 0; i < processes->count; i++) {
		const struct process *process = processes->list[i];
		struct cgroup_time *time;

		/* A process that has exited holds nothing. */
		own->memory_doubtful |= isnan(process->bytes) && !process->exited &&
					!process->named_at && !(process->ns > 0);
		if (!(process->bytes > 0) && !isnan(process->ns))
			continue;
		time = find_time(times, own, process->cgroup);
		time->bytes += fmax(process->bytes, 0);
		/* Estimates lack a time only in an interval that was left out. */
		time->untimed |= isnan(process->ns) && !processes->estimated &&
				 has_cgroup_times(part);
	}
}

/* Adds the interval that has just ended. Memory stays as it was, unless the driver was @asked. */
void cgroup_times_update(struct cgroup_times *times, const struct partition *part, bool asked)
{
	const struct processes *processes = &part->processes;
	struct partition_times *own = part->cgroups;
	bool divided = !isnan(processes->unknown_ns);

	if (part->tasks.error && part->tasks.error != own->error)
		notice("cannot record the cgroups on %s: %s", part->name,
		       strerror(part->tasks.error));
	own->error = part->tasks.error;
	own->losses += part->tasks.lost || (divided && processes->doubtful);
	/* An interval that was left out ends no series. */
	if (part->last.counted || !part->counting)
		own->divided = divided;
	if (asked || !part->present)
		sum_memory(times, part);
	if (!divided)
		return;

	own->unknown.ns += processes->unknown_ns;
	/* Samples were added one by one, as a process can move to another cgroup. */
	for (size_t i = 0; i < processes->count && !part->tasks.recording; i++) {
		const struct process *process = processes->list[i];

		if (process->ns > 0)
			cgroup_times_add(times, part, process->cgroup, process->ns);
	}
}

/* Forgets the cgroups that have had no GPU time and no memory during MAX_IDLE calls. */
void cgroup_times_age(struct cgroup_times *times, const struct monitor *monitor)
{
	for (struct partition *part = monitor->first; part; part = part->next) {
		struct partition_times *own = part->cgroups;
		struct cgroup_time **link = &own->first, *time;

		while ((time = *link)) {
			if (time->bytes)
				time->idle = 0;
			if (time->idle++ < MAX_IDLE) {
				link = &time->next;
				continue;
			}
			*link = time->next;
			tdelete(time, &own->tree, compare_paths);
			free(time->path);
			free(time);
			times->room++;
		}
	}
}
