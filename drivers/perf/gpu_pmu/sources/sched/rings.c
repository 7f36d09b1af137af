// SPDX-License-Identifier: GPL-2.0
/* Which engine groups each driver's rings keep busy. */

#include <linux/jhash.h>
#include <linux/string.h>

#include "sched.h"

#define RING(prefix, groups)	{ prefix, sizeof(prefix) - 1, groups }
#define RINGS(...)	.rings = (const struct sched_ring[]) { __VA_ARGS__, {} }
#define JOBS_BY(...)	.data = &(const struct sched_driver) { __VA_ARGS__ }
#define JOBS(...)	JOBS_BY(&sched_by_scheduler, __VA_ARGS__)

/* An empty prefix matches every ring, for drivers whose names tell nothing. */

GPU_PMU_DRIVER(amdgpu, "default", "amdgpu",
	       JOBS(RINGS(RING("gfx", WORK_RENDER), RING("comp_", WORK_COMPUTE),
			  RING("sdma", WORK_COPY), RING("page", WORK_COPY),
			  RING("uvd", WORK_MEDIA), RING("vce", WORK_MEDIA),
			  RING("vcn_", WORK_MEDIA), RING("jpeg_dec", WORK_MEDIA),
			  RING("vpe", WORK_MEDIA)),
		    .unseen = "rocm-queues user-mode-queues direct-ring-submissions"));

GPU_PMU_DRIVER(xe, "default", "xe",
	       JOBS(RINGS(RING("rcs", WORK_RENDER), RING("ccs", WORK_COMPUTE),
			  RING("bcs", WORK_COPY), RING("vcs", WORK_MEDIA), RING("vecs", WORK_MEDIA),
			  RING("gsccs", 0)),
		    .unseen = "long-running-jobs security-engine"));

GPU_PMU_DRIVER(panfrost, "default", "panfrost",
	       JOBS(RINGS(RING("pan_js", WORK_RENDER), RING("fragment", WORK_RENDER),
			  RING("vertex-tiler", WORK_RENDER), RING("compute-only", WORK_RENDER))));

GPU_PMU_DRIVER(panthor, "default", "panthor",
	       JOBS(RINGS(RING("panthor-queue", WORK_RENDER), RING("panthor-vm-bind", 0))));

GPU_PMU_DRIVER(lima, "default", "lima",
	       JOBS(RINGS(RING("gp", WORK_RENDER), RING("pp", WORK_RENDER))));

GPU_PMU_DRIVER(v3d, "default", "v3d",
	       JOBS(RINGS(RING("v3d_bin", WORK_RENDER), RING("v3d_render", WORK_RENDER),
			  RING("v3d_tfu", WORK_COPY), RING("v3d_csd", WORK_COMPUTE),
			  RING("v3d_cache_clean", 0), RING("v3d_cpu", 0))));

/* msm's schedulers name the DRM device's parent, which is usually the display's. */
static const char * const msm_displays[] = { "msm", "msm_dpu", "msm_mdp", "mdp4", NULL };

GPU_PMU_DRIVER(msm, "default", "adreno",
	       JOBS(RINGS(RING("ring", WORK_RENDER), RING("msm-vm-bind", 0)),
		    .front_drivers = msm_displays));

GPU_PMU_DRIVER(etnaviv, "default", "etnaviv-gpu", JOBS(RINGS(RING("", WORK_RENDER))));

GPU_PMU_DRIVER(nouveau, "default", "nouveau",
	       JOBS(RINGS(RING("nouveau_sched", WORK_RENDER)), .unseen = "pushbuf-submissions"));

/* A fragment job goes out with its geometry job, so those two cannot be told apart. */
GPU_PMU_DRIVER(powervr, "default", "powervr",
	       JOBS(RINGS(RING("geometry", WORK_RENDER), RING("fragment", WORK_RENDER),
			  RING("compute", WORK_COMPUTE), RING("transfer", WORK_COPY)),
		    .by_timeline = true));

/* NPUs. rocket and ethosu name a scheduler after its device. */
GPU_PMU_DRIVER(amdxdna, "default", "amdxdna",
	       JOBS(RINGS(RING("amdxdna_js", WORK_NEURAL)), .unseen = "user-mode-queues"));
GPU_PMU_DRIVER(rocket, "default", "rocket", JOBS(RINGS(RING("", WORK_NEURAL))));
GPU_PMU_DRIVER(ethosu, "default", "ethosu", JOBS(RINGS(RING("", WORK_NEURAL))));

/* These two have no scheduler, and their tracepoints do not say which GPU they are about. */
GPU_PMU_DRIVER(virtio, "default", "virtio_gpu",
	       JOBS_BY(&sched_by_virtio, RINGS(RING("", WORK_RENDER)),
		       .unseen = "unfenced-commands"));

GPU_PMU_DRIVER(vc4, "default", "vc4_v3d",
	       JOBS_BY(&sched_by_vc4, RINGS(RING("", WORK_GEOMETRY | WORK_FRAGMENT))));

const struct gpu_pmu_match * const sched_matches[] = {
	&amdgpu, &xe, &panfrost, &panthor, &lima, &v3d, &msm, &etnaviv, &nouveau, &powervr,
	&amdxdna, &rocket, &ethosu, &virtio, &vc4, NULL
};

u8 sched_groups_of_ring(const struct sched_driver *driver, const char *name)
{
	for (const struct sched_ring *ring = driver->rings; ring->prefix; ring++) {
		if (!strncmp(name, ring->prefix, ring->length))
			return ring->groups;
	}
	return WORK_UNKNOWN;
}

u8 sched_groups_of_driver(const struct sched_driver *driver)
{
	u8 groups = 0;

	for (const struct sched_ring *ring = driver->rings; ring->prefix; ring++)
		groups |= ring->groups;
	return groups;
}

/* Logs each name once. Some drivers number their rings without end, so only the first few. */
void sched_report_unknown_ring(struct sched_gpu *gpu, const char *name)
{
	u32 hash = jhash(name, strlen(name), 0) ?: 1;

	for (int i = 0; i < SCHED_MAX_UNKNOWN_RINGS; i++) {
		u32 logged = READ_ONCE(gpu->unknown_rings[i]) ?:
			     cmpxchg(&gpu->unknown_rings[i], 0, hash);

		if (!logged)
			dev_notice(gpu->watched->dev, KBUILD_MODNAME
				   ": unknown ring \"%*pE\": its jobs count under any-engine-group-busy alone, and mark the other events\n",
				   (int)strlen(name), name);
		if (!logged || logged == hash)
			return;
	}
}
