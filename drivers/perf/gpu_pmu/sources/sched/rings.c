// SPDX-License-Identifier: GPL-2.0
/* Which engine groups each driver's rings keep busy. */

#include "sched.h"

#define RINGS(...)	.rings = (const struct sched_ring[]) { __VA_ARGS__, {} }
#define JOBS(...)	.data = &(const struct sched_driver) { __VA_ARGS__ }

GPU_PMU_DRIVER(amdgpu, "default", "amdgpu",
	       JOBS(RINGS({ "gfx", WORK_RENDER }, { "comp_", WORK_COMPUTE },
			  { "sdma", WORK_COPY }, { "page", WORK_COPY },
			  { "uvd", WORK_MEDIA }, { "vce", WORK_MEDIA }, { "vcn_", WORK_MEDIA },
			  { "jpeg_dec", WORK_MEDIA }, { "vpe", WORK_MEDIA })));

GPU_PMU_DRIVER(xe, "default", "xe",
	       JOBS(RINGS({ "rcs", WORK_RENDER }, { "ccs", WORK_COMPUTE }, { "bcs", WORK_COPY },
			  { "vcs", WORK_MEDIA }, { "vecs", WORK_MEDIA }, { "gsccs", 0 })));

GPU_PMU_DRIVER(panfrost, "default", "panfrost",
	       JOBS(RINGS({ "pan_js", WORK_RENDER }, { "fragment", WORK_RENDER },
			  { "vertex-tiler", WORK_RENDER }, { "compute-only", WORK_RENDER })));

GPU_PMU_DRIVER(panthor, "default", "panthor",
	       JOBS(RINGS({ "panthor-queue", WORK_RENDER }, { "panthor-vm-bind", 0 })));

GPU_PMU_DRIVER(lima, "default", "lima", JOBS(RINGS({ "gp", WORK_RENDER }, { "pp", WORK_RENDER })));

GPU_PMU_DRIVER(v3d, "default", "v3d",
	       JOBS(RINGS({ "v3d_bin", WORK_RENDER }, { "v3d_render", WORK_RENDER },
			  { "v3d_tfu", WORK_COPY }, { "v3d_csd", WORK_COMPUTE },
			  { "v3d_cache_clean", 0 }, { "v3d_cpu", 0 })));

/* msm's schedulers name the DRM device's parent, which is usually the display's. */
static const char * const msm_displays[] = { "msm", "msm_dpu", "msm_mdp", "mdp4", NULL };

GPU_PMU_DRIVER(msm, "default", "adreno", .alone = true,
	       JOBS(RINGS({ "ring", WORK_RENDER }, { "msm-vm-bind", 0 }),
		    .front_drivers = msm_displays));

GPU_PMU_DRIVER(etnaviv, "default", "etnaviv-gpu", JOBS(RINGS({ "", WORK_RENDER })));

GPU_PMU_DRIVER(nouveau, "default", "nouveau", JOBS(RINGS({ "nouveau_sched", WORK_RENDER })));

/* A fragment job goes out with its geometry job, so those two cannot be told apart. */
GPU_PMU_DRIVER(powervr, "default", "powervr",
	       JOBS(RINGS({ "geometry", WORK_RENDER }, { "fragment", WORK_RENDER },
			  { "compute", WORK_COMPUTE }, { "transfer", WORK_COPY }),
		    .by_timeline = true));

/* A fence has no link to its device. */
GPU_PMU_DRIVER(virtio, "default", "virtio_gpu", .alone = true,
	       JOBS(RINGS({ "", WORK_RENDER }), .by_emit = true));

const struct gpu_pmu_match * const sched_matches[] = {
	&amdgpu, &xe, &panfrost, &panthor, &lima, &v3d, &msm, &etnaviv, &nouveau, &powervr, &virtio,
	NULL
};

/* Unlike str_has_prefix(), this leaves at the first difference: it runs for every job. */
static bool starts_with(const char *name, const char *prefix)
{
	while (*prefix) {
		if (*name++ != *prefix++)
			return false;
	}
	return true;
}

u8 sched_groups_of_ring(const struct sched_driver *driver, const char *name)
{
	for (const struct sched_ring *ring = driver->rings; name && ring->prefix; ring++) {
		if (starts_with(name, ring->prefix))
			return ring->groups;
	}
	return WORK_UNKNOWN;
}

u8 sched_groups_of_driver(const struct sched_driver *driver)
{
	u8 groups = WORK_RENDER;

	for (const struct sched_ring *ring = driver->rings; ring->prefix; ring++)
		groups |= ring->groups;
	return groups;
}
