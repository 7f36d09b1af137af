// SPDX-License-Identifier: GPL-2.0
/*
 * Writes samples of GPU time, through the handler that perf has given the event. perf keeps the
 * fields that are marked as filled in, and takes no others from the current task as long as the
 * sample has only those that task_sampling_check() allows.
 */

#include <linux/delay.h>

#include "core/core.h"
#include "sampler.h"

/* One interrupt writes this many, a tick's worth at the top rate. A work item writes the rest. */
#define SAMPLES_PER_CALL	48

struct workqueue_struct *task_workqueue;

/*
 * Only one CPU may write to a ring buffer. While that CPU is offline, the gpu_pmu events that share
 * the buffer sample on the CPU that now owns their PMU. So write there too, under
 * gpu_pmu_away_lock. Returns -1 while no CPU may write.
 */
static int writing_cpu(const struct task_sampler *sampler)
{
	if (gpu_pmu_cpu_is_arriving(sampler->cpu))
		return -1;
	if (cpu_online(sampler->cpu))
		return sampler->cpu;
	return READ_ONCE(sampler->account->gpu->part->perf.cpu);
}

static void output(struct task_sampler *sampler, struct task_sample *sample,
		   struct gpu_task_job *job, u64 period)
{
	struct perf_raw_record raw = { .frag = { .data = job, .size = sizeof(job->submitter) } };
	struct perf_sample_data data;

	perf_sample_data_init(&data, 0, period);
	/* perf looks addresses up in the mappings that the task had at the sample's time. */
	data.time = job->submitted;
	if (task_is_per_job(sampler->event)) {
		data.time = sampler->event->clock();
		raw.frag.size = sizeof(*job);
	}
	data.tid_entry.pid = sample->pid;
	data.tid_entry.tid = sample->tid;
	data.cpu_entry.cpu = sampler->cpu;
	data.cpu_entry.reserved = 0;
	data.callchain = (struct perf_callchain_entry *)sample->chain;
	data.raw = &raw;
	data.cgroup = sample->cgroup;
	gpu_pmu_replay_sample(sampler->event, &data, &sample->regs);
}

static void write_sample(struct task_sampler *sampler, struct task_sample *sample,
			 struct gpu_task_job *job, u64 period)
{
	struct perf_event *event = sampler->event;
	s64 losses = atomic64_read(&event->lost_samples);

	/*
	 * perf reports a full buffer along with the next sample that fits, and then stamps both
	 * with the current task. Let that happen to a sample that weighs nothing and ends no job.
	 */
	if (losses != sampler->writer.known_losses &&
	    (event->attr.sample_type & PERF_SAMPLE_PERIOD)) {
		struct gpu_task_job unfinished = *job;

		unfinished.ended = 0;
		output(sampler, sample, &unfinished, 0);
	}
	sampler->writer.known_losses = losses;
	output(sampler, sample, job, period);
}

/* Takes what one record will stand for out of @sample, and returns that in nanoseconds. */
static u64 take_weight(struct task_sampler *sampler, struct task_sample *sample)
{
	u64 ns = sample->unwritten;

	if (sampler->equal_weights) {
		sample->unwritten--;
		return READ_ONCE(sampler->event->attr.sample_period);
	}
	sample->unwritten = 0;
	sample->last_is_due = false;
	return ns;
}

/*
 * Returns false when this CPU has no more to write, and @sampler may then be freed at any time. A
 * sample stays due while it is written, so that the end of its job does not free it.
 */
static bool write_one(struct task_sampler *sampler)
{
	struct task_writer *writer = &sampler->writer;
	struct task_sample *sample;
	struct gpu_task_job job;
	u64 period;

	__gpu_pmu_lock(&gpu_pmu_job_lock);
	sample = list_first_entry_or_null(&writer->due, struct task_sample, due_node);
	if (!sample || sampler->account->closed) {
		WRITE_ONCE(writer->writing, false);
		__gpu_pmu_unlock(&gpu_pmu_job_lock);
		/* RCU keeps the sampler while interrupts are off. */
		rcuwait_wake_up(&writer->written);
		return false;
	}
	if (smp_processor_id() != writing_cpu(sampler)) {
		irq_work_queue(&writer->kick);
		__gpu_pmu_unlock(&gpu_pmu_job_lock);
		return false;
	}
	period = take_weight(sampler, sample);
	job = sample->raw;
	__gpu_pmu_unlock(&gpu_pmu_job_lock);

	write_sample(sampler, sample, &job, period);

	__gpu_pmu_lock(&gpu_pmu_job_lock);
	if (!sample->unwritten && !sample->last_is_due) {
		list_del_init(&sample->due_node);
		if (hlist_unhashed(&sample->charge.job_node))
			task_charge_free(&sample->charge);
	}
	__gpu_pmu_unlock(&gpu_pmu_job_lock);
	return true;
}

static bool write_next(struct task_sampler *sampler)
{
	unsigned long flags;
	bool more;

	local_irq_save(flags);
	if (cpu_active(sampler->cpu)) {
		more = write_one(sampler);
	} else {
		raw_spin_lock(&gpu_pmu_away_lock);
		more = write_one(sampler);
		raw_spin_unlock(&gpu_pmu_away_lock);
	}
	local_irq_restore(flags);
	return more;
}

static void write_work(struct work_struct *work)
{
	struct task_sampler *sampler = container_of(work, struct task_sampler, writer.work);

	if (writing_cpu(sampler) < 0)
		fsleep(USEC_PER_MSEC);
	while (write_next(sampler))
		cond_resched();
}

static void write_call(void *data)
{
	struct task_sampler *sampler = container_of(data, struct task_sampler, writer);

	/* If this has interrupted a virtual machine, perf would mark the samples as its guest's. */
	for (int i = 0; i < SAMPLES_PER_CALL && !(current->flags & PF_VCPU); i++) {
		if (!write_next(sampler))
			return;
	}
	queue_work_on(smp_processor_id(), task_workqueue, &sampler->writer.work);
}

static void kick(struct irq_work *work)
{
	struct task_sampler *sampler = container_of(work, struct task_sampler, writer.kick);
	int cpu = writing_cpu(sampler);

	if (cpu < 0 || smp_call_function_single_async(cpu, &sampler->writer.call))
		queue_work(task_workqueue, &sampler->writer.work);
}

/* @sample has something to write. */
void task_writer_queue(struct task_writer *writer, struct task_sample *sample)
{
	lockdep_assert_held(&gpu_pmu_job_lock);
	if (list_empty(&sample->due_node))
		list_add_tail(&sample->due_node, &writer->due);
	if (!writer->writing)
		irq_work_queue(&writer->kick);
	WRITE_ONCE(writer->writing, true);
}

void task_writer_setup(struct task_writer *writer)
{
	INIT_LIST_HEAD(&writer->due);
	rcuwait_init(&writer->written);
	writer->kick = IRQ_WORK_INIT_HARD(kick);
	INIT_CSD(&writer->call, write_call, writer);
	INIT_WORK(&writer->work, write_work);
}

/* The account has been marked as closed. No sample is written once this returns. */
void task_writer_stop(struct task_sampler *sampler)
{
	struct task_writer *writer = &sampler->writer;

	/* The kick, the call and the work item each hand over to another, or clear @writing. */
	rcuwait_wait_event(&writer->written, !READ_ONCE(writer->writing), TASK_UNINTERRUPTIBLE);
	irq_work_sync(&writer->kick);
	flush_work(&writer->work);
	/* A sample may have asked for a wake-up after perf waited for the last of those. */
	gpu_pmu_sync_wakeup(sampler->event);
}
