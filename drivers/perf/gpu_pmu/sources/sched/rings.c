// SPDX-License-Identifier: GPL-2.0
/* Which engine groups each driver's rings keep busy. */

#include "sched.h"

#define RINGS(...)	.rings = (const struct sched_ring[]) { __VA_ARGS__, {} }
#define DRIVER(...)	.data = &(const struct sched_driver) { __VA_ARGS__ }

/* An empty prefix matches every ring, for drivers whose names tell nothing. */
const struct gpu_pmu_match sched_matches[] = {
	{ "amdgpu", DRIVER(RINGS({ "gfx", WORK_RENDER }, { "comp_", WORK_COMPUTE },
				 { "sdma", WORK_COPY }, { "page", WORK_COPY },
				 { "uvd", WORK_MEDIA }, { "vce", WORK_MEDIA },
				 { "vcn_", WORK_MEDIA }, { "jpeg_dec", WORK_MEDIA },
				 { "vpe", WORK_MEDIA })) },
	{ "xe", DRIVER(RINGS({ "rcs", WORK_RENDER }, { "ccs", WORK_COMPUTE },
			     { "bcs", WORK_COPY }, { "vcs", WORK_MEDIA }, { "vecs", WORK_MEDIA },
			     { "gsccs", 0 })) },
	{ "panfrost", DRIVER(RINGS({ "pan_js", WORK_RENDER }, { "fragment", WORK_RENDER },
				   { "vertex-tiler", WORK_RENDER },
				   { "compute-only", WORK_RENDER })) },
	{ "panthor", DRIVER(RINGS({ "panthor-queue", WORK_RENDER }, { "panthor-vm-bind", 0 })) },
	{ "lima", DRIVER(RINGS({ "gp", WORK_RENDER }, { "pp", WORK_RENDER })) },
	{ "v3d", DRIVER(RINGS({ "v3d_bin", WORK_RENDER }, { "v3d_render", WORK_RENDER },
			      { "v3d_tfu", WORK_COPY }, { "v3d_csd", WORK_COMPUTE },
			      { "v3d_cache_clean", 0 }, { "v3d_cpu", 0 })) },
	/* msm. Its schedulers name the DRM device's parent, usually the display's. */
	{ "adreno", .alone = true,
	  DRIVER(RINGS({ "ring", WORK_RENDER }, { "msm-vm-bind", 0 }),
		 .front_drivers = (const char * const[]) {
			"msm", "msm_dpu", "msm_mdp", "mdp4", NULL
		 }) },
	{ "etnaviv-gpu", DRIVER(RINGS({ "", WORK_RENDER })) },
	{ "nouveau", DRIVER(RINGS({ "nouveau_sched", WORK_RENDER })) },
	/* A fragment job goes out with its geometry job, so those two cannot be told apart. */
	{ "powervr", DRIVER(RINGS({ "geometry", WORK_RENDER }, { "fragment", WORK_RENDER },
				  { "compute", WORK_COMPUTE }, { "transfer", WORK_COPY }),
			    .by_timeline = true) },
	/* A fence has no link to its device. */
	{ "virtio_gpu", .alone = true, DRIVER(RINGS({ "", WORK_RENDER }), .by_emit = true) },
	{}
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
