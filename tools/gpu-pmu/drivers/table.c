// SPDX-License-Identifier: GPL-2.0
/* The table of drivers. A vendor is a folder beside this file, and a row here. */

#include <assert.h>
#include <gpu_pmu/alone.h>
#include <math.h>
#include <string.h>

#include "drivers/amd/amd.h"
#include "drivers/drm/fdinfo.h"
#include "drivers/intel/intel.h"
#include "drivers/mali/mali.h"
#include "drivers/nvidia/nvidia.h"

const struct driver drivers[] = {
	/* Each of four rings has one job started, which may be preempted. */
	{ "adreno",	 .node_owner = "msm* mdp4",
			 .fdinfo = { true, .depth = 4, .at_job_end = true } },
	/* Time runs from when a job is put on a ring, behind others. */
	{ "amdgpu",	 .fdinfo = { true, .depth_of = amdgpu_depth_of },
			 .feeder = &amdgpu_feeder, .vendor = &amdgpu_vendor },
	{ "amdxdna",	 .fdinfo = { true } },
	{ "etnaviv-gpu", .node_owner = "etnaviv" },
	{ "i915",	 .fdinfo = { true, .depth = 1 }, .vendor = &i915_vendor },
	{ "mali",	 .feeder = &kbase_feeder },
	{ "nvidia",	 .feeder = &nvidia_feeder, .vendor = &nvidia_vendor },
	/* Time runs from when a job is put in a slot, which holds it beside the running one. */
	{ "panfrost",	 .fdinfo = { true, .depth = 2, .at_job_end = true, .profiling = 1 },
			 .feeder = &panfrost_feeder },
	/* One sum for all queues, which run side by side. Bit 0 gives only cycles. */
	{ "panthor",	 .fdinfo = { true, .at_job_end = true, .profiling = 2 } },
	{ "pvrsrvkm",	 .noted_source = "powervr",
			 .note = "counts only while pvrsrvkm's EnableFTraceGPU is on" },
	{ "rocket",	 .node_owner = "rknn" },
	{ "v3d",	 .fdinfo = { true, .depth = 1 } },
	{ "vc4_v3d",	 .node_owner = "vc4-drm" },
	{ "virtio_gpu",	 .node_owner = "virtio-*" },
	/* Time comes from the context's saved image, which a running job has not updated yet. */
	{ "xe",		 .fdinfo = { true, .depth = 1, .at_job_end = true, .wakes = true },
			 .feeder = &battlemage_feeder },
	{}
};

static_assert(sizeof(drivers) <= MAX_DRIVERS * sizeof(*drivers), "raise MAX_DRIVERS");

/* Returns the empty last row if @name is NULL or not listed. */
const struct driver *driver_named(const char *name)
{
	const struct driver *driver = drivers;

	while (driver->name && strcmp(driver->name, name ?: ""))
		driver++;
	return driver;
}

/* Whether this driver's GPU gets a PMU only while the driver has no other GPU. */
bool driver_must_be_alone(const char *name)
{
	static const char * const alone[] = GPU_PMU_ALONE_DRIVERS;

	for (const char * const *driver = alone; *driver; driver++) {
		if (!strcmp(*driver, name))
			return true;
	}
	return false;
}

const struct vendor *vendor_of(const struct gpu *gpu)
{
	static const struct vendor none;

	return driver_named(gpu->driver)->vendor ?: &none;
}

/* Whether @source is the name under which the GPU's feeder counts. */
bool is_fed_source(const struct gpu *gpu, const char *source)
{
	const struct feeder *feeder = driver_named(gpu->driver)->feeder;

	return feeder && !strcmp(source, feeder->name);
}

/* Returns the &driver.note for @source, or NULL. */
const char *source_note(const struct source *source)
{
	const struct driver *driver = drivers;

	while (driver->name && strcmp(driver->noted_source ?: "", source->name))
		driver++;
	return driver->note;
}

/* Returns how many jobs can gain fdinfo time at once on a class of engines, or INFINITY. */
double jobs_counted_at_once(const struct gpu *gpu, const struct engine *engine)
{
	const struct accounting *fdinfo = &driver_named(gpu->driver)->fdinfo;
	double depth = fdinfo->depth_of ? fdinfo->depth_of(engine->name) : fdinfo->depth;

	return depth ? depth * (engine->capacity ?: 1) : INFINITY;
}

/* Returns what to write to the device's "profiling" to get engine times, or 0 for nothing. */
unsigned int profiling_to_set(const struct gpu *gpu)
{
	unsigned int bit = driver_named(gpu->driver)->fdinfo.profiling;
	unsigned int value = read_number(gpu->path, "profiling", bit);

	return bit & ~value ? value | bit : 0;
}
