// SPDX-License-Identifier: GPL-2.0
/* What amdgpu tells beyond DRM: ROCm's processes, and its firmware's load. */

#include <math.h>
#include <string.h>

#include "drivers/amd/amd.h"
#include "drivers/amd/sysfs.h"
#include "drivers/drm/drm.h"

#define GFX_RINGS	2
#define RING_DEPTH	2

/* Its rings of other kinds are many, and some are far deeper. */
unsigned int amdgpu_depth_of(const char *engine)
{
	if (strcmp(engine, "gfx"))
		return 0;
	return GFX_RINGS *
	       read_number("/sys/module/amdgpu/parameters", "sched_hw_submission", RING_DEPTH);
}

static void add_rocm_process(void *processes, unsigned int pid)
{
	processes_add_live(processes, pid, NAN);
}

/* Nothing tells the shares of the processes that have a ROCm queue. */
static void list_processes(struct gpu *gpu, void *rocm, bool awake)
{
	struct processes *processes = &gpu->first->processes;

	drm_list_processes(gpu, awake);
	if (!is_fed_source(gpu, gpu->first->source.name))
		return;
	processes->origin = processes->origin ?: "kfd";
	if (gpu->worked)
		rocm_find_processes(rocm, gpu->path, add_rocm_process, processes);
}

static char *read_load(struct gpu *gpu, void *rocm, unsigned int *percent)
{
	(void)rocm;
	return amdgpu_read_load(gpu->path, percent);
}

static void let_go(void *rocm)
{
	rocm_free(rocm);
}

const struct vendor amdgpu_vendor = {
	.state_size = sizeof(struct rocm),
	.list_processes = list_processes,
	.let_go = let_go,
	.load_origin = "firmware",
	.read_load = read_load,
};
