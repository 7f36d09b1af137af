// SPDX-License-Identifier: GPL-2.0
/*
 * Samples of GPU time. A job's time is known only when its submitter may be gone, so the task is
 * described as it submits, and writer.c writes that description whenever the job has earned it.
 */

#include <linux/cgroup.h>
#include <linux/random.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>

#include "sampler.h"

#define SUPPORTED_FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |  \
			  PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_CPU |	  \
			  PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |	  \
			  PERF_SAMPLE_CGROUP | PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC |	  \
			  gpu_pmu_replayable_regs())
#define PER_JOB_FIELDS	(PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW)

/*
 * perf does not throttle our samples. But an event's GPU time cannot outrun the clock, so a least
 * weight for each sample bounds their rate.
 */
#define MIN_EQUAL_WEIGHT_NS	(100 * NSEC_PER_USEC)
#define MIN_PART_OF_JOB_NS	NSEC_PER_MSEC

/* The jobs that have been given a number on this CPU, on any GPU. */
static DEFINE_PER_CPU(u64, nr_numbered);

/* Interrupts must be off. */
u64 task_new_job_id(void)
{
	return __this_cpu_inc_return(nr_numbered) * nr_cpu_ids + smp_processor_id();
}

static struct task_sample *to_sample(struct task_charge *charge)
{
	return container_of(charge, struct task_sample, charge);
}

static bool has_chain(const struct perf_event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
}

size_t task_sample_size(const struct perf_event *event)
{
	return sizeof(struct task_sample) + (has_chain(event) ? TASK_CHAIN_WORDS * sizeof(u64) : 0);
}

/*
 * Walks the current task's stack, once for each job. perf exports no stack walker, but an event's
 * handler walks the stack even if it has no buffer.
 */
void task_sampler_unwind(struct task_sampler *sampler, u64 job_id)
{
	struct perf_event *unwinder = sampler->unwinder;
	struct perf_sample_data data;

	if (!unwinder || sampler->unwound_job == job_id)
		return;

	sampler->unwound_job = job_id;
	sampler->chain[0] = 0;
	if (!task_is_in_user_process())
		return;

	perf_sample_data_init(&data, 0, 0);
	data.callchain = NULL;
	unwinder->overflow_handler(unwinder, &data, task_pt_regs(current));
	if (!data.callchain)
		return;
	/* The chain is in this CPU's scratch space, which is ours while interrupts stay off. */
	sampler->chain[0] = min_t(u64, data.callchain->nr, TASK_CHAIN_WORDS - 1);
	memcpy(&sampler->chain[1], data.callchain->ip, sampler->chain[0] * sizeof(u64));
}

static void describe_task(struct task_sample *sample, struct task_struct *task)
{
	struct task_sampler *sampler = sample->charge.account->sampler;
	struct gpu_task_sample submitter;

	sample->pid = task_tgid_nr_ns(task, sampler->event->ns);
	sample->tid = task_pid_nr_ns(task, sampler->event->ns);
	rcu_read_lock();
	submitter.uid = from_kuid_munged(sampler->user_ns, task_uid(task));
	strscpy_pad(submitter.comm, task->group_leader->comm, sizeof(submitter.comm));
#ifdef CONFIG_CGROUP_PERF
	sample->cgroup = cgroup_id(perf_cgroup_from_task(task, NULL)->css.cgroup);
#endif
	rcu_read_unlock();
	sample->raw = (struct gpu_task_job) { .submitter = submitter };
}

/* Starts a sample with no stack, of a job that is being submitted or was earlier. */
void task_sample_describe(struct task_charge *charge, struct task_struct *submitter)
{
	struct task_sample *sample = to_sample(charge);
	struct perf_event *event = charge->account->event;
	u64 job_id = charge->account->gpu->new_job;

	INIT_LIST_HEAD(&sample->due_node);
	sample->unwritten = 0;
	sample->stopped_at = 0;
	sample->last_is_due = false;
	describe_task(sample, submitter);
	if (job_id) {
		sample->raw.id = job_id;
		sample->raw.submitted = event->clock();
	} else {
		sample->raw.id = task_new_job_id();
	}
	memset(&sample->regs, 0, sizeof(sample->regs));
	if (has_chain(event))
		sample->chain[0] = 0;
}

/* Starts the sample of a job that the current task is submitting. */
void task_sample_capture(struct task_charge *charge)
{
	struct task_sampler *sampler = charge->account->sampler;
	struct task_sample *sample = to_sample(charge);

	task_sample_describe(charge, current);
	if (task_is_in_user_process())
		sample->regs = *task_pt_regs(current);
	if (!sampler->unwinder)
		return;

	/* task_announce_job() has done this, unless perf dropped the event with its CPU. */
	task_sampler_unwind(sampler, sample->raw.id);
	memcpy(sample->chain, sampler->chain, (1 + sampler->chain[0]) * sizeof(u64));
}

void task_sample_start(struct task_charge *charge, const struct gpu_pmu_job *job)
{
	struct task_account *account = charge->account;
	struct task_sample *sample = to_sample(charge);

	sample->last_share = account->gpu->share[account->group];
	if (!task_is_per_job(account->event) || sample->raw.started)
		return;

	sample->raw.started = account->event->clock();
	sample->raw.ring = siphash_2u64(job->ring, job->groups, &account->gpu->ring_key) | 1;
	sample->raw.groups = job->groups;
}

static void choose_point(struct task_sampler *sampler, u64 period)
{
	sampler->point = mul_u64_u32_shr(period, prandom_u32_state(&sampler->random), 32);
}

/*
 * Returns how many samples fall in the next @ns of GPU time. Each period has one, at a random
 * point. At a fixed point, a load that repeats with the period would have them all in one job.
 */
static u64 count_samples(struct task_sampler *sampler, u64 ns, u64 period)
{
	bool point_is_ahead = sampler->position <= sampler->point;
	u64 periods = div64_u64_rem(sampler->position + ns, period, &sampler->position);
	u64 samples;

	if (!periods)
		return point_is_ahead && sampler->point < sampler->position;

	/* The rest of the old period, whole ones, and the start of a new one. */
	samples = point_is_ahead + periods - 1;
	choose_point(sampler, period);
	return samples + (sampler->point < sampler->position);
}

static bool is_sampled(struct task_charge *charge)
{
	return charge->role == TASK_COUNTED && task_account_is_on(charge->account);
}

/* Adds a running charge's time to its sample, which is written once that has enough. */
void task_sample_settle(struct task_charge *charge)
{
	struct task_account *account = charge->account;
	struct task_sampler *sampler = account->sampler;
	struct task_sample *sample = to_sample(charge);
	u64 ns = (account->gpu->share[account->group] - sample->last_share) >> TASK_SHARE_SHIFT;
	u64 period = READ_ONCE(account->event->attr.sample_period), enough = 1;

	sample->last_share += ns << TASK_SHARE_SHIFT;
	if (!is_sampled(charge))
		return;

	if (sampler->equal_weights) {
		sample->unwritten += count_samples(sampler, ns, period);
	} else {
		sample->unwritten += ns;
		enough = max_t(u64, period, MIN_PART_OF_JOB_NS);
	}
	if (sample->unwritten >= enough)
		task_writer_queue(&sampler->writer, sample);
}

void task_sample_stop(struct task_charge *charge)
{
	struct perf_event *event = charge->account->event;

	task_sample_settle(charge);
	if (task_is_per_job(event))
		to_sample(charge)->stopped_at = event->clock();
}

/* The charge's job is over. Returns whether its sample has yet to be written. */
bool task_sample_finish(struct task_charge *charge)
{
	struct task_account *account = charge->account;
	struct task_sample *sample = to_sample(charge);

	if (task_is_per_job(account->event) && is_sampled(charge)) {
		/* The next job on its ring has started by now, and the two must not overlap. */
		sample->raw.ended = sample->stopped_at ?: account->event->clock();
		sample->last_is_due = true;
	}
	if ((sample->unwritten || sample->last_is_due) && !account->closed)
		task_writer_queue(&account->sampler->writer, sample);
	return !list_empty(&sample->due_node);
}

static void release_work(struct work_struct *work)
{
	struct task_sampler *sampler = container_of(work, struct task_sampler, release);

	if (sampler->unwinder)
		perf_event_release_kernel(sampler->unwinder);
	put_user_ns(sampler->user_ns);
	kfree_rcu(sampler, rcu);
}

/* Leave defer_callchain clear, or the walk would be put off until the return to user space. */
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

/* Only a fixed period together with PERF_SAMPLE_PERIOD, or per_job, asks for each job's time. */
static bool asks_for_equal_weights(const struct perf_event *event)
{
	if (task_is_per_job(event))
		return false;
	return event->attr.freq || !(event->attr.sample_type & PERF_SAMPLE_PERIOD);
}

/* The event must have passed task_sampling_check(). */
int task_sampler_create(struct task_account *account)
{
	struct task_sampler *sampler = kzalloc(sizeof(*sampler), GFP_KERNEL_ACCOUNT);
	struct perf_event *event = account->event;

	if (!sampler)
		return -ENOMEM;

	account->sampler = sampler;
	sampler->account = account;
	sampler->event = event;
	sampler->cpu = event->cpu;
	sampler->user_ns = get_user_ns(current_user_ns());
	sampler->equal_weights = asks_for_equal_weights(event);
	task_writer_setup(&sampler->writer);
	INIT_WORK(&sampler->release, release_work);

	/* As for cpu-clock, a frequency is a period in nanoseconds, which perf need not adjust. */
	if (event->attr.freq) {
		u64 period = div64_u64(NSEC_PER_SEC, event->attr.sample_freq);

		event->attr.sample_period = max_t(u64, period, MIN_EQUAL_WEIGHT_NS);
		event->attr.freq = 0;
	}
	prandom_seed_state(&sampler->random, get_random_u64());
	choose_point(sampler, event->attr.sample_period);
	gpu_pmu_choose_clock(event);
	gpu_pmu_prepare_replay(event);

	if (!has_chain(event) || event->attr.exclude_callchain_user)
		return 0;
	/* The unwinder is bound to no task, which takes a privilege that a worker has. */
	return work_on_cpu(WORK_CPU_UNBOUND, create_unwinder, sampler);
}

/* Releasing the unwinder takes a context's mutex, and perf may free an event under another. */
void task_sampler_destroy(struct task_sampler *sampler)
{
	queue_work(task_workqueue, &sampler->release);
}

int task_sampling_check_period(struct perf_event *event, u64 period)
{
	struct task_account *account = event->pmu_private;

	if (account->sampler && account->sampler->equal_weights && period < MIN_EQUAL_WEIGHT_NS)
		return -EINVAL;
	return 0;
}

/* perf can print only an errno, and then sends the user to look for "perf" in the kernel's log. */
static void suggest_task_jobs(void)
{
	static struct ratelimit_state limit =
		RATELIMIT_STATE_INIT_FLAGS(limit, 5 * HZ, 1, RATELIMIT_MSG_ON_RELEASE);

	if (__ratelimit(&limit))
		pr_notice(KBUILD_MODNAME ": perf cannot take DWARF stacks of GPU time. Use 'gpu-pmu record', or count submissions with gpu_task/task-jobs/.\n");
}

/* Returns NULL, or why @event cannot sample GPU time. */
const char *task_sampling_check(struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->sample_type & PERF_SAMPLE_STACK_USER) {
		suggest_task_jobs();
		return "the user's stack is gone when a job ends; use frame pointers, not DWARF";
	}
	if (event->cpu < 0)
		return "samples are written late, and so need a buffer for each CPU";
	if (attr->sample_type & ~SUPPORTED_FIELDS)
		return "a field of the sample cannot be kept until the job ends";
	if (attr->sigtrap)
		return "samples raise no signal";
	if (task_is_per_job(event) && (attr->sample_type & PER_JOB_FIELDS) != PER_JOB_FIELDS)
		return "per_job needs the period and the raw data: -P and -R";
	if (asks_for_equal_weights(event) && !attr->freq &&
	    attr->sample_period < MIN_EQUAL_WEIGHT_NS)
		return "a fixed period must be at least 100000 ns";
	return NULL;
}
