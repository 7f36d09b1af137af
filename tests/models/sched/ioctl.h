/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The render node of model_sched, for the model and for programs in the guest.
 * Rings are numbered in the order in which the GPU was given them.
 */
#ifndef MODEL_SCHED_IOCTL_H
#define MODEL_SCHED_IOCTL_H

#include <linux/ioctl.h>
#include <linux/types.h>

/**
 * enum model_job_kind - what becomes of a job once the scheduler runs it
 * @MODEL_JOB_TIMED: it takes its length, whatever else is running, and then
 *	interrupts. On an in-order GPU it first waits for the timed jobs before it.
 *	At length 0 its fence is signalled before run_job() returns.
 * @MODEL_JOB_HELD: it runs until it is released
 * @MODEL_JOB_NO_FENCE: run_job() returns NULL
 * @MODEL_JOB_ERROR: run_job() returns an error
 */
enum model_job_kind {
	MODEL_JOB_TIMED,
	MODEL_JOB_HELD,
	MODEL_JOB_NO_FENCE,
	MODEL_JOB_ERROR,
};

enum model_wait {
	MODEL_WAIT_NONE,
	MODEL_WAIT_STARTED,
	MODEL_WAIT_FINISHED,
};

/**
 * struct model_submit - queue jobs
 * @ring: where
 * @kind: an &enum model_job_kind
 * @count: how many, at least 1
 * @wait: an &enum model_wait, which applies to the last of them
 * @length_ns: of each timed job
 *
 * Closing the file kills the jobs that have not started. The others go on.
 */
struct model_submit {
	__u32 ring;
	__u32 kind;
	__u32 count;
	__u32 wait;
	__u64 length_ns;
};

#define MODEL_ALL	0xffffffffU

/**
 * struct model_release - finish held jobs of any client, oldest first
 * @ring: on this ring, or MODEL_ALL
 * @count: at most this many, or MODEL_ALL
 */
struct model_release {
	__u32 ring;
	__u32 count;
};

/**
 * enum model_fault_kind - the ways in which drivers cut jobs short
 * @MODEL_FAULT_TIMEOUT: the timeout handler stops the scheduler and starts it
 *	again, which cancels its jobs
 * @MODEL_FAULT_RESUBMIT: it runs the jobs again in between, and they go on
 * @MODEL_FAULT_EMERGENCY_STOP: the driver signals the jobs' finished fences itself
 * @MODEL_FAULT_ABANDON: the driver frees the jobs unsignalled. The last one's
 *	fence lives until its client closes.
 * @MODEL_FAULT_STOP: the scheduler stops, and hears of no job's end
 * @MODEL_FAULT_RESTART: a stopped scheduler starts again, which cancels its jobs
 */
enum model_fault_kind {
	MODEL_FAULT_TIMEOUT,
	MODEL_FAULT_RESUBMIT,
	MODEL_FAULT_EMERGENCY_STOP,
	MODEL_FAULT_ABANDON,
	MODEL_FAULT_STOP,
	MODEL_FAULT_RESTART,
};

/**
 * struct model_fault - upset a scheduler that this client has submitted to
 * @ring: its ring
 * @kind: an &enum model_fault_kind
 */
struct model_fault {
	__u32 ring;
	__u32 kind;
};

/* DRM leaves the numbers from 0x40 to drivers. */
#define DRM_IOCTL_MODEL_SUBMIT	_IOW('d', 0x40, struct model_submit)
#define DRM_IOCTL_MODEL_RELEASE	_IOW('d', 0x41, struct model_release)
#define DRM_IOCTL_MODEL_FAULT	_IOW('d', 0x42, struct model_fault)
/* A kernel worker submits the jobs, as one does for a real driver's moves and clears. */
#define DRM_IOCTL_MODEL_DELEGATE _IOW('d', 0x43, struct model_submit)

#endif
