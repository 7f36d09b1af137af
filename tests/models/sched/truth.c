// SPDX-License-Identifier: GPL-2.0
/* Unions of intervals, by engine group. */

#include <linux/bits.h>
#include <linux/bug.h>
#include <linux/ktime.h>

#include "truth.h"

const char *const engine_names[NR_ENGINES] = {
	[ENGINE_RENDER] = "render",
	[ENGINE_COMPUTE] = "compute",
	[ENGINE_COPY] = "copy",
	[ENGINE_MEDIA] = "media",
	[ENGINE_OTHER] = "other",
	[ENGINE_NONE] = "none",
};

const char *const group_names[NR_GROUPS] = {
	[GROUP_RENDER] = "render",
	[GROUP_COMPUTE] = "compute",
	[GROUP_COPY] = "copy",
	[GROUP_MEDIA] = "media",
	[GROUP_ANY] = "any",
};

static const u8 groups_of[NR_ENGINES] = {
	[ENGINE_RENDER] = BIT(GROUP_ANY) | BIT(GROUP_RENDER),
	[ENGINE_COMPUTE] = BIT(GROUP_ANY) | BIT(GROUP_RENDER) | BIT(GROUP_COMPUTE),
	[ENGINE_COPY] = BIT(GROUP_ANY) | BIT(GROUP_COPY),
	[ENGINE_MEDIA] = BIT(GROUP_ANY) | BIT(GROUP_MEDIA),
	[ENGINE_OTHER] = BIT(GROUP_ANY),
};

void stopwatch_begin(struct stopwatch *watch)
{
	if (!watch->open++)
		watch->since = ktime_get_ns();
}

void stopwatch_end(struct stopwatch *watch)
{
	WARN_ON(!watch->open);
	if (!--watch->open)
		watch->total += ktime_get_ns() - watch->since;
}

u64 stopwatch_read(const struct stopwatch *watch)
{
	return watch->total + (watch->open ? ktime_get_ns() - watch->since : 0);
}

void groups_begin(struct stopwatch groups[NR_GROUPS], enum engine engine)
{
	for (int group = 0; group < NR_GROUPS; group++) {
		if (groups_of[engine] & BIT(group))
			stopwatch_begin(&groups[group]);
	}
}

void groups_end(struct stopwatch groups[NR_GROUPS], enum engine engine)
{
	for (int group = 0; group < NR_GROUPS; group++) {
		if (groups_of[engine] & BIT(group))
			stopwatch_end(&groups[group]);
	}
}
