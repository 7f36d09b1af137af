/* SPDX-License-Identifier: GPL-2.0 */
/* Every process's GPU time, as samples from the gpu_task PMUs. */
#ifndef TASKS_H
#define TASKS_H

#include "measure/monitor.h"

/**
 * struct task_sample - a job's GPU time, or a few milliseconds of a long job's
 * @part: the partition that ran it
 * @time: when it was submitted, in nanoseconds of the monotonic clock
 * @ns: the GPU time
 * @cgroup: the submitter's cgroup, for cgroup_path(), or 0 with &tasks.per_job
 * @job: with &tasks.per_job, the job, until &tasks.take returns
 * @written: with &tasks.per_job, when the kernel wrote the sample
 * @pid: its process, or 0 if that is outside our PID namespace
 * @uid: its real user
 * @name: its process's name as the process chose it; see printable()
 */
struct task_sample {
	struct partition *part;
	uint64_t time;
	uint64_t ns;
	uint64_t cgroup;
	const struct gpu_task_job *job;
	uint64_t written;
	uint32_t pid;
	uint32_t uid;
	char name[16];
};

/**
 * struct tasks - the recording of all partitions. The caller sets the first four members.
 * @take: is given each sample, in no particular order
 * @context: is passed to @take
 * @with_births: birth_before() is to know of a sample's process when @take is called
 * @per_job: every job is to give samples, which say when it ran
 * @fd: after the first tasks_update(), is readable when tasks_drain() is due
 * @nr_cpus: how many CPUs there can be, or 0 before the first tasks_update()
 * @rings: a buffer for each
 * @offline_softirqs: for offline_cpu_has_run()
 * @streams: the events of each partition
 */
struct tasks {
	void (*take)(void *context, const struct task_sample *sample);
	void *context;
	bool with_births;
	bool per_job;
	int fd;
	int nr_cpus;
	struct ring *rings;
	uint64_t offline_softirqs;
	struct stream *streams;
};

void tasks_update(struct tasks *tasks, const struct monitor *monitor);
void tasks_drain(struct tasks *tasks);

#endif
