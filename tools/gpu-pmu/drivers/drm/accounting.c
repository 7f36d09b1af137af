// SPDX-License-Identifier: GPL-2.0
/* What the engine times in each driver's DRM fdinfo mean. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/drm/accounting.h"

/* Its rings of other kinds are many, and some are far deeper. */
#define AMDGPU_GFX_RINGS	2
#define AMDGPU_RING_DEPTH	2

/**
 * struct accounting - how a driver counts
 * @driver: its name
 * @depth: the most jobs whose time runs at once on one engine, or 0 if no limit is known
 * @at_job_end: a job's time shows only once the job has left the GPU
 * @profiling: the bit of the device's "profiling" file without which it counts no time
 */
struct accounting {
	const char *driver;
	unsigned int depth;
	bool at_job_end;
	unsigned int profiling;
};

static const struct accounting drivers[] = {
	/* Each of four rings has one job started, which may be preempted. */
	{ .driver = "adreno",	.depth = 4,	.at_job_end = true },
	/* From when a job is put on a ring, behind others. */
	{ .driver = "amdgpu" },
	{ .driver = "amdxdna" },
	{ .driver = "i915",	.depth = 1 },
	/* From when a job is put in a slot, which holds the next beside the running one. */
	{ .driver = "panfrost",	.depth = 2,	.at_job_end = true,	.profiling = 1 },
	/* One sum for all queues, which run side by side. Bit 0 gives only cycles. */
	{ .driver = "panthor",			.at_job_end = true,	.profiling = 2 },
	{ .driver = "v3d",	.depth = 1 },
	/* From the context's saved image, which a running job has not updated yet. */
	{ .driver = "xe",	.depth = 1,	.at_job_end = true },
	{}
};

static const struct accounting *find_accounting(const struct gpu *gpu)
{
	const struct accounting *accounting = drivers;

	while (accounting->driver && strcmp(accounting->driver, gpu->driver))
		accounting++;
	return accounting;
}

static unsigned int read_setting(const char *directory, const char *name, unsigned int otherwise)
{
	char *text = read_text(directory, name);
	unsigned int value = text ? strtoul(text, NULL, 10) : otherwise;

	free(text);
	return value;
}

/* Whether it is known to, in some version of Linux. */
bool driver_has_engine_times(const struct gpu *gpu)
{
	return find_accounting(gpu)->driver;
}

bool driver_counts_at_job_end(const struct gpu *gpu)
{
	return find_accounting(gpu)->at_job_end;
}

/* Returns how many times over a class of engines can count one moment, which may be infinite. */
double jobs_counted_at_once(const struct gpu *gpu, const struct engine *engine)
{
	double depth = find_accounting(gpu)->depth;

	if (!strcmp(gpu->driver, "amdgpu") && !strcmp(engine->name, "gfx"))
		depth = AMDGPU_GFX_RINGS * read_setting("/sys/module/amdgpu/parameters",
							"sched_hw_submission", AMDGPU_RING_DEPTH);
	return depth ? depth * (engine->capacity ?: 1) : INFINITY;
}

/* Returns what to write to the device's "profiling" to get engine times, or 0 for nothing. */
unsigned int profiling_to_set(const struct gpu *gpu)
{
	unsigned int bit = find_accounting(gpu)->profiling;
	unsigned int value = read_setting(gpu->path, "profiling", bit);

	return bit & ~value ? value | bit : 0;
}
