/* SPDX-License-Identifier: GPL-2.0 */
/* Samples of GPU time, as sampling.c fills them in and writer.c writes them. */
#ifndef GPU_PMU_TASK_SAMPLER_H
#define GPU_PMU_TASK_SAMPLER_H

#include <linux/prandom.h>
#include <linux/rcuwait.h>

#include "task.h"

/* A &struct perf_callchain_entry: a count, the mark of user frames, and the frames. */
#define TASK_CHAIN_WORDS	(2 + PERF_MAX_STACK_DEPTH)

/**
 * struct task_writer - takes a sampler's samples to the CPU that may write them
 * @due: the samples to write
 * @writing: one of @kick, @call and @work is pending or running, and no other will be started
 * @written: where a close waits for @writing to end
 * @kick: sends @call
 * @call: writes them in an interrupt of the buffer's CPU, since perf stops reading soon after its
 *	command's last job, and a work item could come too late
 * @work: writes those that @call does not
 * @known_losses: the event's lost samples as of the last write; belongs to whichever writes
 */
struct task_writer {
	struct list_head due;
	bool writing;
	struct rcuwait written;
	struct irq_work kick;
	call_single_data_t call;
	struct work_struct work;
	s64 known_losses;
};

/**
 * struct task_sampler - the state of an event that samples GPU time
 * @writer: takes its samples to the ring buffer
 * @account: its account, until @release is queued
 * @event: the account's event
 * @cpu: the CPU on which it was opened
 * @user_ns: the user namespace of whoever opened it
 * @equal_weights: each sample stands for the event's sample_period, and not for its job's time
 * @position: with @equal_weights, the GPU time so far in the current period
 * @point: the position at which that period has its sample
 * @random: where the points come from, since get_random_u32() takes a lock that can sleep
 * @unwinder: a disabled event whose handler walks the user's stack, or NULL
 * @unwound_job: the job whose submitter's stack is in @chain
 * @chain: that stack. Only @cpu uses these two, with interrupts off and no lock.
 * @release: frees all this
 * @rcu: delays the free, as irq_work_sync() can miss a run of the writer's kick if two CPUs overlap
 */
struct task_sampler {
	struct task_writer writer;
	struct task_account *account;
	struct perf_event *event;
	int cpu;
	struct user_namespace *user_ns;
	bool equal_weights;
	u64 position;
	u64 point;
	struct rnd_state random;
	struct perf_event *unwinder;
	u64 unwound_job;
	u64 chain[TASK_CHAIN_WORDS];
	struct work_struct release;
	struct rcu_head rcu;
};

/**
 * struct task_sample - a job's charge to a sampling event. The members after @raw never change.
 * @charge: the charge
 * @due_node: in the writer's list until it has been written, and otherwise empty
 * @last_share: the group's &task_gpu.share up to which it has been settled
 * @unwritten: what is still to write: nanoseconds, or with equal weights the number of samples
 * @stopped_at: for a per_job event, when the job last stopped, or 0
 * @last_is_due: for such an event, the job has ended, and no sample has said so
 * @raw: the raw data. An event without per_job gives only the submitter.
 * @pid: the submitter's process, in the event's namespace
 * @tid: its thread
 * @cgroup: its cgroup's ID
 * @regs: its user registers, or zeros
 * @chain: a &struct perf_callchain_entry, if the event has PERF_SAMPLE_CALLCHAIN
 */
struct task_sample {
	struct task_charge charge;
	struct list_head due_node;
	u64 last_share;
	u64 unwritten;
	u64 stopped_at;
	bool last_is_due;
	struct gpu_task_job raw __aligned(sizeof(u32));
	u32 pid;
	u32 tid;
	u64 cgroup;
	struct pt_regs regs;
	u64 chain[];
};

void task_writer_setup(struct task_writer *writer);
void task_writer_queue(struct task_writer *writer, struct task_sample *sample);

#endif
