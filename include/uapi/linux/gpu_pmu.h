/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* The numbers of gpu_pmu's events, which never change. */
#ifndef _UAPI_LINUX_GPU_PMU_H
#define _UAPI_LINUX_GPU_PMU_H

/* For bits 0 to 7 of perf_event_attr.config. Busy events count ns, bus events bytes. */
enum gpu_pmu_event {
	GPU_PMU_NO_EVENT		= 0x00,
	GPU_PMU_RENDER_BUSY		= 0x01,
	GPU_PMU_COPY_BUSY		= 0x02,
	GPU_PMU_MEDIA_BUSY		= 0x03,
	GPU_PMU_ANY_BUSY		= 0x04,
	GPU_PMU_GEOMETRY_BUSY		= 0x05,
	GPU_PMU_FRAGMENT_BUSY		= 0x06,
	GPU_PMU_COMPUTE_BUSY		= 0x07,
	GPU_PMU_TEXTURE_READ		= 0x10,
	GPU_PMU_LOAD_STORE_READ		= 0x11,
	GPU_PMU_LOAD_STORE_WRITE	= 0x12,
	GPU_PMU_TILE_WRITE		= 0x13,
	GPU_PMU_MEMORY_READ		= 0x14,
	GPU_PMU_MEMORY_WRITE		= 0x15,
	GPU_PMU_MEMORY			= 0x16,
	GPU_PMU_INTERRUPTS		= 0x20,
	/* The core counts these three for every source. */
	GPU_PMU_SUSPENDED_TIME		= 0x21,
	GPU_PMU_RESETS			= 0x22,
	GPU_PMU_LOST_SAMPLES		= 0x23,
};

#endif /* _UAPI_LINUX_GPU_PMU_H */
