/* SPDX-License-Identifier: GPL-2.0 */
/* The modules and the tool include this, and it is not installed. */
#ifndef GPU_PMU_ALONE_H
#define GPU_PMU_ALONE_H

/*
 * The drivers whose tracepoints do not say which GPU they are about. A GPU of theirs gets a PMU
 * only while it is the driver's only one.
 */
#define GPU_PMU_ALONE_DRIVERS	{ "adreno", "pvrsrvkm", "vc4_v3d", "virtio_gpu", NULL }

#endif
