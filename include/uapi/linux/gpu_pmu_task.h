/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* The events of the gpu_task PMUs, whose numbers never change, and their raw samples. */
#ifndef _UAPI_LINUX_GPU_PMU_TASK_H
#define _UAPI_LINUX_GPU_PMU_TASK_H

#include <linux/types.h>

/* For bits 0 to 7 of perf_event_attr.config. Each has the number of its namesake in gpu_pmu.h. */
enum gpu_task_event {
	GPU_TASK_RENDER_BUSY	= 0x01,
	GPU_TASK_COPY_BUSY	= 0x02,
	GPU_TASK_MEDIA_BUSY	= 0x03,
	GPU_TASK_BUSY		= 0x04,
	GPU_TASK_COMPUTE_BUSY	= 0x07,
	GPU_TASK_LOST_SAMPLES	= 0x23,
};

/**
 * struct gpu_task_sample - what PERF_SAMPLE_RAW holds: the submitter, who may have exited since
 * @uid: its real user ID, in the user namespace of whoever opened the event
 * @comm: the name of its process, ended by a NUL. The process chooses the other bytes.
 */
struct gpu_task_sample {
	__u32 uid;
	char comm[16];
};

#endif /* _UAPI_LINUX_GPU_PMU_TASK_H */
