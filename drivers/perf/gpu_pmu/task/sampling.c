// SPDX-License-Identifier: GPL-2.0
/*
 * Samples that describe the task that submitted a job, and weigh as much as the job's time.
 *
 * That time is known only later, when the task may be gone. So the task is described as it
 * submits, and the sample is written afterwards, through the handler that perf has given the
 * event. perf keeps the fields that are marked as filled in, and takes no others from the
 * current task as long as the sample has only SUPPORTED_FIELDS.
 */

#include <linux/cgroup.h>
#include <linux/delay.h>
#include <linux/rcuwait.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>

#include "core/core.h"
#include "task.h"

#define SUPPORTED_FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |  \
			  PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_CPU |	  \
			  PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |	  \
			  PERF_SAMPLE_CGROUP | gpu_pmu_replayable_regs())

/* perf does not throttle these samples. An event's time cannot outrun the clock, so these do. */
#define MIN_FIXED_PERIOD_NS	(100 * NSEC_PER_USEC)
#define MIN_PART_OF_JOB_NS	NSEC_PER_MSEC

/* The samples that one interrupt writes, before it leaves the rest to a work item. */
#define SAMPLES_PER_CALL	8

/* The frames, and the mark that says that they are the user's. */
#define MAX_CHAIN		(PERF_MAX_STACK_DEPTH + 1)

struct workqueue_struct *task_workqueue;

/**
 * struct task_sampler - the state of a sampling event
 * @account: its account, until @release is queued
 * @event: the account's event
 * @cpu: the CPU on which it was opened
 * @user_ns: the user namespace of whoever opened it
 * @unwinder: a disabled event whose handler walks the user's stack, or NULL
 * @due: the samples to write
 * @carry: with a fixed period, the time since the last sample
 * @writing: one of the next three is on its way to write them, and no other will start
 * @written: where a close waits for @writing to end
 * @kick: sends @call
 * @call: writes them in an interrupt of the buffer's CPU,
 *	 since perf stops reading soon after its command's
 *	last job, and a work item could come too late
 * @write: writes those that @call does not
 * @known_losses: the event's lost samples as of the last write; belongs to the writer
 * @release: frees all this
 * @rcu: delays that. irq_work_sync() can miss one CPU's run of @kick if another's overlaps it.
 */
struct task_sampler {
	struct task_account *account;
	struct perf_event *event;
	int cpu;
	struct user_namespace *user_ns;
	struct perf_event *unwinder;
	struct list_head due;
	u64 carry;
	bool writing;
	struct rcuwait written;
	struct irq_work kick;
	call_single_data_t call;
	struct work_struct write;
	s64 known_losses;
	struct work_struct release;
	struct rcu_head rcu;
};

/**
 * struct task_sample - a claim of a sampling event. Only the first four members change.
 * @claim: the claim
 * @due_node: in the sampler's list until it has been written, and otherwise empty
 * @mark: the group's share up to which it has been settled
 * @unwritten: nanoseconds, or with a fixed period the number of samples
 * @pid: the submitter's process, in the event's namespace
 * @tid: its thread
 * @time: when it submitted, so that perf looks addresses up in the mappings of that moment
 * @cgroup: its cgroup's ID
 * @raw: its user and name
 * @regs: its user registers, or zeros for a kernel thread
 * @chain: a &struct perf_callchain_entry, if the event has PERF_SAMPLE_CALLCHAIN
 */
struct task_sample {
	struct task_claim claim;
	struct list_head due_node;
	u64 mark;
	u64 unwritten;
	u32 pid;
	u32 tid;
	u64 time;
	u64 cgroup;
	struct gpu_task_sample raw;
	struct pt_regs regs;
	u64 chain[];
};

static struct task_sample *to_sample(struct task_claim *claim)
{
	return container_of(claim, struct task_sample, claim);
}

static bool has_chain(const struct perf_event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
}

/* Without a period of its own, a sample stands for the event's sample_period. */
static bool has_fixed_period(const struct perf_event *event)
{
	return !(event->attr.sample_type & PERF_SAMPLE_PERIOD);
}

size_t task_sample_size(const struct perf_event *event)
{
	return sizeof(struct task_sample) + (has_chain(event) ? (1 + MAX_CHAIN) * sizeof(u64) : 0);
}

/* perf exports no stack walker, but an event's handler walks the stack even with no buffer. */
static void capture_chain(struct task_sample *sample, struct perf_event *unwinder)
{
	struct perf_sample_data data;

	perf_sample_data_init(&data, 0, 0);
	data.callchain = NULL;
	unwinder->overflow_handler(unwinder, &data, task_pt_regs(current));
	if (!data.callchain)
		return;
	/* The chain is in this CPU's scratch space, which is ours while interrupts stay off. */
	sample->chain[0] = min_t(u64, data.callchain->nr, MAX_CHAIN);
	memcpy(&sample->chain[1], data.callchain->ip, sample->chain[0] * sizeof(u64));
}

/* Describes the current task, which is submitting the claim's job. */
void task_sample_capture(struct task_claim *claim)
{
	bool is_user = current->mm && !(current->flags & (PF_KTHREAD | PF_IO_WORKER));
	struct task_sampler *sampler = claim->account->sampler;
	struct task_sample *sample = to_sample(claim);
	struct perf_event *event = sampler->event;

	INIT_LIST_HEAD(&sample->due_node);
	sample->unwritten = 0;
	sample->pid = task_tgid_nr_ns(current, event->ns);
	sample->tid = task_pid_nr_ns(current, event->ns);
	sample->time = event->clock();
	sample->raw.uid = from_kuid_munged(sampler->user_ns, current_uid());

	rcu_read_lock();
	strscpy_pad(sample->raw.comm, current->group_leader->comm, sizeof(sample->raw.comm));
#ifdef CONFIG_CGROUP_PERF
	sample->cgroup = cgroup_id(perf_cgroup_from_task(current, NULL)->css.cgroup);
#endif
	rcu_read_unlock();

	if (is_user)
		sample->regs = *task_pt_regs(current);
	else
		memset(&sample->regs, 0, sizeof(sample->regs));

	if (has_chain(event))
		sample->chain[0] = 0;
	if (is_user && sampler->unwinder)
		capture_chain(sample, sampler->unwinder);
}

void task_sample_start(struct task_claim *claim)
{
	to_sample(claim)->mark = claim->account->gpu->share[claim->account->group];
}

static void make_due(struct task_sampler *sampler, struct task_sample *sample)
{
	if (list_empty(&sample->due_node))
		list_add_tail(&sample->due_node, &sampler->due);
	if (!sampler->writing)
		irq_work_queue(&sampler->kick);
	WRITE_ONCE(sampler->writing, true);
}

/* Adds a running claim's time to its sample, which is written once that has enough. */
void task_sample_settle(struct task_claim *claim)
{
	struct task_account *account = claim->account;
	struct task_sampler *sampler = account->sampler;
	struct task_sample *sample = to_sample(claim);
	u64 ns = (account->gpu->share[account->group] - sample->mark) >> TASK_SHARE_SHIFT;
	u64 period = READ_ONCE(account->event->attr.sample_period), enough = 1;

	sample->mark += ns << TASK_SHARE_SHIFT;
	if (!task_account_is_on(account))
		return;

	if (has_fixed_period(account->event)) {
		sample->unwritten += div64_u64_rem(sampler->carry + ns, period, &sampler->carry);
	} else {
		sample->unwritten += ns;
		enough = max_t(u64, period, MIN_PART_OF_JOB_NS);
	}
	if (sample->unwritten >= enough)
		make_due(sampler, sample);
}

/* The claim's job is over. Returns whether its sample has yet to be written. */
bool task_sample_finish(struct task_claim *claim)
{
	struct task_sample *sample = to_sample(claim);

	if (sample->unwritten && !claim->account->closed)
		make_due(claim->account->sampler, sample);
	return !list_empty(&sample->due_node);
}

static void output(struct task_sampler *sampler, struct task_sample *sample, u64 period)
{
	struct perf_raw_record raw = {
		.frag = { .data = &sample->raw, .size = sizeof(sample->raw) },
	};
	struct perf_sample_data data;

	perf_sample_data_init(&data, 0, period);
	data.tid_entry.pid = sample->pid;
	data.tid_entry.tid = sample->tid;
	data.time = sample->time;
	data.cpu_entry.cpu = sampler->cpu;
	data.cpu_entry.reserved = 0;
	data.callchain = (struct perf_callchain_entry *)sample->chain;
	data.raw = &raw;
	data.cgroup = sample->cgroup;
	gpu_pmu_replay_sample(sampler->event, &data, &sample->regs);
}

/*
 * Only one CPU may write to a buffer. While that is offline, the gpu_pmu events that share it take
 * their samples on their new owner, so these go there too, under gpu_pmu_away_lock. Returns -1
 * while no CPU may write.
 */
static int writing_cpu(const struct task_sampler *sampler)
{
	if (gpu_pmu_cpu_is_arriving(sampler->cpu))
		return -1;
	if (cpu_online(sampler->cpu))
		return sampler->cpu;
	return READ_ONCE(sampler->account->gpu->part->perf.cpu);
}

static void write_sample(struct task_sampler *sampler, struct task_sample *sample, u64 period)
{
	struct perf_event *event = sampler->event;
	s64 losses = atomic64_read(&event->lost_samples);

	/*
	 * perf reports a full buffer along with the next sample that fits, and then stamps both
	 * with the current task. Let that happen to a sample that weighs nothing.
	 */
	if (losses != sampler->known_losses && !has_fixed_period(event))
		output(sampler, sample, 0);
	sampler->known_losses = losses;
	output(sampler, sample, period);
}

/*
 * Returns false when this CPU has no more to write, and @sampler may then be freed at any time. A
 * sample stays due while it is written, so that the end of its job does not free it.
 */
static bool write_one(struct task_sampler *sampler)
{
	struct task_sample *sample;
	u64 amount;

	__gpu_pmu_lock(&gpu_pmu_job_lock);
	sample = list_first_entry_or_null(&sampler->due, struct task_sample, due_node);
	if (!sample || sampler->account->closed) {
		WRITE_ONCE(sampler->writing, false);
		__gpu_pmu_unlock(&gpu_pmu_job_lock);
		/* RCU keeps the sampler while interrupts are off. */
		rcuwait_wake_up(&sampler->written);
		return false;
	}
	if (smp_processor_id() != writing_cpu(sampler)) {
		irq_work_queue(&sampler->kick);
		__gpu_pmu_unlock(&gpu_pmu_job_lock);
		return false;
	}
	amount = has_fixed_period(sampler->event) ? 1 : sample->unwritten;
	sample->unwritten -= amount;
	__gpu_pmu_unlock(&gpu_pmu_job_lock);

	write_sample(sampler, sample, amount);

	__gpu_pmu_lock(&gpu_pmu_job_lock);
	if (!sample->unwritten) {
		list_del_init(&sample->due_node);
		if (hlist_unhashed(&sample->claim.job_node))
			task_claim_free(&sample->claim);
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
	struct task_sampler *sampler = container_of(work, struct task_sampler, write);

	if (writing_cpu(sampler) < 0)
		fsleep(USEC_PER_MSEC);
	while (write_next(sampler))
		cond_resched();
}

static void write_call(void *data)
{
	struct task_sampler *sampler = data;

	/* If this has interrupted a virtual machine, perf would mark the samples as its guest's. */
	for (int i = 0; i < SAMPLES_PER_CALL && !(current->flags & PF_VCPU); i++) {
		if (!write_next(sampler))
			return;
	}
	queue_work_on(smp_processor_id(), task_workqueue, &sampler->write);
}

static void kick(struct irq_work *work)
{
	struct task_sampler *sampler = container_of(work, struct task_sampler, kick);
	int cpu = writing_cpu(sampler);

	if (cpu < 0 || smp_call_function_single_async(cpu, &sampler->call))
		queue_work(task_workqueue, &sampler->write);
}

static void release_work(struct work_struct *work)
{
	struct task_sampler *sampler = container_of(work, struct task_sampler, release);

	if (sampler->unwinder)
		perf_event_release_kernel(sampler->unwinder);
	put_user_ns(sampler->user_ns);
	kfree_rcu(sampler, rcu);
}

/* It leaves defer_callchain clear, or the walk would be put off until the return to user space. */
static long create_unwinder(void *data)
{
	struct task_sampler *sampler = data;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.size = sizeof(attr),
		.disabled = 1,
		.sample_type = PERF_SAMPLE_CALLCHAIN,
		.exclude_callchain_kernel = 1,
		.sample_max_stack = min_t(u16, sampler->event->attr.sample_max_stack,
					  PERF_MAX_STACK_DEPTH),
	};
	struct perf_event *unwinder;

	unwinder = perf_event_create_kernel_counter(&attr, sampler->cpu, NULL, NULL, NULL);
	if (!IS_ERR(unwinder))
		sampler->unwinder = unwinder;
	return PTR_ERR_OR_ZERO(unwinder);
}

/* The event must have passed task_sampling_check(). */
int task_sampler_create(struct task_account *account)
{
	struct task_sampler *sampler = kzalloc(sizeof(*sampler), GFP_KERNEL_ACCOUNT);
	struct perf_event *event = account->event;

	if (!sampler)
		return -ENOMEM;

	/* As for cpu-clock, a frequency is a period in nanoseconds, which perf need not adjust. */
	if (event->attr.freq) {
		event->attr.sample_period = div64_u64(NSEC_PER_SEC, event->attr.sample_freq) ?: 1;
		event->attr.freq = 0;
	}
	gpu_pmu_prepare_replay(event);

	account->sampler = sampler;
	sampler->account = account;
	sampler->event = event;
	sampler->cpu = event->cpu;
	sampler->user_ns = get_user_ns(current_user_ns());
	INIT_LIST_HEAD(&sampler->due);
	rcuwait_init(&sampler->written);
	sampler->kick = IRQ_WORK_INIT_HARD(kick);
	INIT_CSD(&sampler->call, write_call, sampler);
	INIT_WORK(&sampler->write, write_work);
	INIT_WORK(&sampler->release, release_work);

	if (!has_chain(event) || event->attr.exclude_callchain_user)
		return 0;
	/* The unwinder is bound to no task, which takes a privilege that a worker has. */
	return work_on_cpu(WORK_CPU_UNBOUND, create_unwinder, sampler);
}

/* The account has been marked as closed. No sample is written once this returns. */
void task_sampler_stop(struct task_sampler *sampler)
{
	/* Each of the three hands over to the next, or is the last and clears the flag. */
	rcuwait_wait_event(&sampler->written, !READ_ONCE(sampler->writing), TASK_UNINTERRUPTIBLE);
	irq_work_sync(&sampler->kick);
	flush_work(&sampler->write);
	/* A sample may have asked for a wake-up after perf waited for the last of those. */
	gpu_pmu_sync_wakeup(sampler->event);
}

/* Releasing the unwinder takes a context's mutex, and perf may free an event under another. */
void task_sampler_destroy(struct task_sampler *sampler)
{
	queue_work(task_workqueue, &sampler->release);
}

int task_sampling_check_period(struct perf_event *event, u64 period)
{
	return has_fixed_period(event) && period < MIN_FIXED_PERIOD_NS ? -EINVAL : 0;
}

/* Returns NULL, or why @event cannot be sampled. */
const char *task_sampling_check(struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->config == GPU_TASK_LOST_SAMPLES)
		return "task-lost-samples can only be counted";
	if (event->cpu < 0)
		return "samples are written late, and so need a buffer for each CPU";
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		return "the user's stack is gone when a job ends; use frame pointers, not DWARF";
	if (attr->sample_type & ~SUPPORTED_FIELDS)
		return "a field of the sample cannot be kept until the job ends";
	if (attr->sigtrap)
		return "samples raise no signal";
	if (attr->freq && has_fixed_period(event))
		return "samples at a frequency mean nothing without PERF_SAMPLE_PERIOD";
	if (task_sampling_check_period(event, attr->sample_period))
		return "a fixed period must be at least 100000 ns";
	return NULL;
}
