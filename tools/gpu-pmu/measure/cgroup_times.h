/* SPDX-License-Identifier: GPL-2.0 */
/* Each cgroup's GPU time and memory on each partition, within bounded memory of our own. */
#ifndef CGROUP_TIMES_H
#define CGROUP_TIMES_H

#include "measure/monitor.h"
#include "system/cgroups.h"

/**
 * struct cgroup_time - one cgroup's own time on one partition, without its descendants'
 * @next: the partition's next
 * @path: the cgroup
 * @container: what the path says of it
 * @ns: the time
 * @bytes: the GPU memory that its processes hold
 * @untimed: while times were kept, nothing could tell the time of one of them
 * @idle: how many calls of cgroup_times_age() have passed since it last rose
 */
struct cgroup_time {
	struct cgroup_time *next;
	char *path;
	struct container container;
	uint64_t ns;
	uint64_t bytes;
	bool untimed;
	unsigned int idle;
};

/**
 * struct partition_times - the cgroups of one partition
 * @error: the errno that was last reported, or 0
 * @first: its cgroups
 * @tree: the same, by path
 * @other: the cgroups for which there was no room
 * @unknown: those whose path could not be found, and the time that no process is charged with
 * @divided: their times add up to the partition's
 * @memory_doubtful: some memory may be missing
 * @losses: how many updates have found that time may be missing
 */
struct partition_times {
	int error;
	struct cgroup_time *first;
	void *tree;
	struct cgroup_time other;
	struct cgroup_time unknown;
	bool divided;
	bool memory_doubtful;
	uint64_t losses;
};

/* The caller sets @room, which is how many more struct cgroup_time there may be. */
struct cgroup_times {
	size_t room;
};

static inline bool has_cgroup_times(const struct partition *part)
{
	return part->cgroups && (part->tasks.recording || part->cgroups->divided);
}

void cgroup_times_prepare(const struct monitor *monitor);
void cgroup_times_add(struct cgroup_times *times, const struct partition *part, const char *path,
		      uint64_t ns);
void cgroup_times_update(struct cgroup_times *times, const struct partition *part, bool asked);
void cgroup_times_age(struct cgroup_times *times, const struct monitor *monitor);

#endif
