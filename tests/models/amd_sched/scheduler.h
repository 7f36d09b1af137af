/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A scheduler that is not the kernel's. AMD's packaged driver brings a copy of
 * the DRM scheduler from another version of Linux, whose tracepoints have the
 * usual names and fields while its structures have other layouts. Here each
 * structure starts with more zeros than the kernel's own has bytes, so a hook
 * that takes one for the kernel's finds NULL in place of every pointer.
 */
#ifndef MODEL_AMD_SCHEDULER_H
#define MODEL_AMD_SCHEDULER_H

#include <linux/device.h>
#include <linux/dma-fence.h>
#include <linux/list.h>
#include <linux/sizes.h>

struct foreign_entity {
	u8 zeros[SZ_1K];
	struct device *dev;
	const char *ring;
	u64 context;
	u64 seqno;
	/* The jobs that have started and not finished. */
	struct list_head jobs;
};

struct foreign_fence {
	u8 zeros[SZ_1K];
	struct dma_fence *finished;
};

struct foreign_job {
	u8 zeros[SZ_1K];
	struct foreign_fence fence;
	struct list_head link;
};

/* The caller serialises these for each entity. */
int amddrm_sched_start_job(struct foreign_entity *entity);
void amddrm_sched_finish_jobs(struct foreign_entity *entity);

#endif
