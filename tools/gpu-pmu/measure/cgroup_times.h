/* SPDX-License-Identifier: GPL-2.0 */
/* Each cgroup's GPU time on each partition, summed up within bounded memory. */
#ifndef CGROUP_TIMES_H
#define CGROUP_TIMES_H

#include "measure/tasks.h"
#include "system/cgroups.h"

/**
 * struct cgroup_time - one cgroup's own time on one partition, without its descendants'
 * @next: the partition's next
 * @path: the cgroup, in printable text
 * @container: what the path says of it
 * @ns: the time
 * @idle: how many calls of cgroup_times_age() have passed since it last rose
 */
struct cgroup_time {
	struct cgroup_time *next;
	char *path;
	struct container container;
	uint64_t ns;
	unsigned int idle;
};

/**
 * struct partition_times - the cgroups of one partition
 * @error: the errno that was last reported, or 0
 * @first: its cgroups
 * @tree: the same, by path
 * @other_ns: the time of cgroups for which there was no room
 * @unknown_ns: the time of cgroups whose path could not be found
 * @losses: how many updates have found that time may be missing
 */
struct partition_times {
	int error;
	struct cgroup_time *first;
	void *tree;
	uint64_t other_ns;
	uint64_t unknown_ns;
	uint64_t losses;
};

/* The caller sets @room, which is how many more struct cgroup_time there may be. */
struct cgroup_times {
	size_t room;
	struct tasks tasks;
};

void cgroup_times_update(struct cgroup_times *times, const struct monitor *monitor);
void cgroup_times_age(struct cgroup_times *times, const struct monitor *monitor);

#endif
