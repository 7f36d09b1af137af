// SPDX-License-Identifier: GPL-2.0
/*
 * Each cgroup's GPU time on each partition, summed up within bounded memory. Cgroups are
 * told apart by path, so that a service which is restarted keeps its total.
 */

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

/* Returns NULL if there is no room for it. */
static struct cgroup_time *find_time(struct cgroup_times *times, struct partition_times *own,
				     const char *path)
{
	struct cgroup_time *time, key = { .path = (char *)path };
	struct cgroup_time **found = tfind(&key, &own->tree, compare_paths);

	if (found)
		return *found;
	if (!times->room || strlen(path) > MAX_PATH)
		return NULL;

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

static void take_sample(void *times, const struct task_sample *sample)
{
	struct partition_times *own = sample->part->cgroups;
	const char *path = cgroup_path(sample->cgroup);
	struct cgroup_time *time = path ? find_time(times, own, path) : NULL;

	if (time) {
		time->ns += sample->ns;
		time->idle = 0;
	} else if (path) {
		own->other_ns += sample->ns;
	} else {
		own->unknown_ns += sample->ns;
	}
}

/* Call it after monitor_start() and after each monitor_update(). */
void cgroup_times_update(struct cgroup_times *times, const struct monitor *monitor)
{
	times->tasks.take = take_sample;
	times->tasks.context = times;
	tasks_update(&times->tasks, monitor);

	for (struct partition *part = monitor->first; part; part = part->next) {
		if (!part->cgroups)
			part->cgroups = must(calloc(1, sizeof(*part->cgroups)));
		if (part->tasks.error && part->tasks.error != part->cgroups->error)
			notice("cannot record the cgroups on %s: %s", part->name,
			       strerror(part->tasks.error));
		part->cgroups->error = part->tasks.error;
		part->cgroups->losses += part->tasks.lost;
	}
}

/* Forgets the cgroups that have had no GPU time during MAX_IDLE calls. */
void cgroup_times_age(struct cgroup_times *times, const struct monitor *monitor)
{
	for (struct partition *part = monitor->first; part; part = part->next) {
		struct partition_times *own = part->cgroups;
		struct cgroup_time **link = &own->first, *time;

		while ((time = *link)) {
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
