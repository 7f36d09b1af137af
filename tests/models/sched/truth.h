/* SPDX-License-Identifier: GPL-2.0 */
/* How long a GPU was busy, by its own account. The caller serialises all of this. */
#ifndef MODEL_SCHED_TRUTH_H
#define MODEL_SCHED_TRUTH_H

#include <linux/types.h>

enum engine {
	ENGINE_RENDER,
	ENGINE_COMPUTE,
	ENGINE_COPY,
	ENGINE_MEDIA,
	/* GPU work of no known kind. */
	ENGINE_OTHER,
	/* Jobs that are not GPU work. */
	ENGINE_NONE,
	NR_ENGINES,
};

enum group {
	GROUP_RENDER,
	GROUP_COMPUTE,
	GROUP_COPY,
	GROUP_MEDIA,
	GROUP_ANY,
	NR_GROUPS,
};

extern const char *const engine_names[NR_ENGINES];
extern const char *const group_names[NR_GROUPS];

/* The length of a union of intervals. */
struct stopwatch {
	unsigned int open;
	u64 since;
	u64 total;
};

void stopwatch_begin(struct stopwatch *watch);
void stopwatch_end(struct stopwatch *watch);
u64 stopwatch_read(const struct stopwatch *watch);

void groups_begin(struct stopwatch groups[NR_GROUPS], enum engine engine);
void groups_end(struct stopwatch groups[NR_GROUPS], enum engine engine);

#endif
