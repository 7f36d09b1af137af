/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* The events of the gpu_task PMUs, whose numbers never change, and their raw samples. */
#ifndef _UAPI_LINUX_GPU_PMU_TASK_H
#define _UAPI_LINUX_GPU_PMU_TASK_H

#include <linux/types.h>

/* For bits 0 to 7 of perf_event_attr.config. One with a namesake in gpu_pmu.h has its number. */
enum gpu_task_event {
	GPU_TASK_RENDER_BUSY	= 0x01,
	GPU_TASK_COPY_BUSY	= 0x02,
	GPU_TASK_MEDIA_BUSY	= 0x03,
	GPU_TASK_BUSY		= 0x04,
	GPU_TASK_COMPUTE_BUSY	= 0x07,
	GPU_TASK_LOST_SAMPLES	= 0x23,
	GPU_TASK_JOBS		= 0x30,
};

/* In the config of a busy event, per_job: every job gives samples, with a &struct gpu_task_job. */
#define GPU_TASK_PER_JOB	0x100

/**
 * struct gpu_task_sample - what PERF_SAMPLE_RAW holds: the submitter, who may have exited since
 * @uid: its real user ID, in the user namespace of whoever opened the event
 * @comm: the name of its process, ended by a NUL. The process chooses the other bytes.
 */
struct gpu_task_sample {
	__u32 uid;
	char comm[16];
};

/**
 * struct gpu_task_job - what PERF_SAMPLE_RAW holds with GPU_TASK_PER_JOB. Times are on the event's
 * clock. Raw data follow a 32-bit size, so the 64-bit members are aligned in the ring buffer.
 * @submitter: as without GPU_TASK_PER_JOB
 * @id: a number above 0 that no other job on any GPU has
 * @submitted: when the job was submitted, or 0 if that was before the event was opened
 * @started: when the event first saw it as the oldest job on its ring, or 0 if never
 * @ended: when it ended, in its last sample. It is 0 in earlier ones.
 * @ring: a number that the jobs of one ring share, or 0 if @started is
 * @groups: 1 << N for each busy event N that it counts towards, or 0 if @started is
 */
struct gpu_task_job {
	struct gpu_task_sample submitter;
	__u64 id;
	__u64 submitted;
	__u64 started;
	__u64 ended;
	__u32 ring;
	__u32 groups;
} __attribute__((packed));

/**
 * struct gpu_task_submission - what PERF_SAMPLE_RAW holds for GPU_TASK_JOBS
 * @reserved: perf's own header, and padding
 * @id: the job's &gpu_task_job.id
 */
struct gpu_task_submission {
	__u32 reserved[3];
	__u64 id;
} __attribute__((packed));

#endif /* _UAPI_LINUX_GPU_PMU_TASK_H */
