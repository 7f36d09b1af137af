/* SPDX-License-Identifier: GPL-2.0 */
/*
 * GPU time for each task and cgroup.
 *
 * An event that a user opens has an account, which the events inherited from it share. perf adds
 * an event on a CPU while a task that it follows runs there. When that task submits a job, the job
 * is charged to the account, which gets the job's time when that comes, even if the task is gone.
 *
 * A ring is a queue whose jobs execute in turn, and its head is its oldest running job. A group is
 * a set of engines with a busy event, such as render. To settle an account is to add the time that
 * its jobs have earned to its event's count. A loss is time that may have been missed. It makes a
 * count doubtful, which perf shows since we take time off the event's time_running.
 *
 * The files are declared at the end of this one, from the bottom up: each calls only earlier ones.
 *
 * gpu_pmu_job_lock protects everything here that changes, unless a comment says otherwise. No timer
 * may be started and no work queued under it, so both go through an irq_work.
 */
#ifndef GPU_PMU_TASK_H
#define GPU_PMU_TASK_H

#include <linux/hashtable.h>
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/perf_event.h>
#include <linux/siphash.h>
#include <uapi/linux/gpu_pmu_task.h>

#include "compat/task.h"
#include "core/jobs.h"
#include "perf/perf.h"

#define TASK_NR_GROUPS		(GPU_TASK_COMPUTE_BUSY + 1)
/* Shares of time carry this many bits below the nanosecond, so that dividing loses next to none. */
#define TASK_SHARE_SHIFT	16

/* Limits for users without CAP_PERFMON. They bound the time that a job or a tick can take. */
#define TASK_MAX_USER_EVENTS	4096
#define TASK_MAX_THREAD_EVENTS	64

/**
 * struct task_cpu - the events that may have to count a job that is submitted on one CPU
 * @events: the events that perf has added, but for task-jobs
 * @job_counters: the task-jobs events that it has added
 * @nr_unprivileged: how many of all those were opened without CAP_PERFMON
 * @announced_job: the number of a job between task_announce_job() and its submission, or 0
 * @accounts: those that were opened for the whole CPU, or for a cgroup on it
 * @was_offline: the CPU was offline when one of the PMU's accounts for another CPU was opened
 *
 * Only that CPU uses the first four members, with interrupts off and no lock.
 */
struct task_cpu {
	struct hlist_head events;
	struct list_head job_counters;
	unsigned int nr_unprivileged;
	u64 announced_job;
	struct hlist_head accounts;
	bool was_offline;
};

/**
 * enum task_loss - whose time may have been missed
 * @TASK_LOSS_ANYONE: that of any task
 * @TASK_LOSS_UNTRACKED: that of a task whose job the source had no room to track
 * @TASK_LOSS_POOL_FULL: that of an account whose pool had no room for a charge
 * @TASK_LOSS_NEW_CPU: that of a CPU that had no event, since it was offline
 * @TASK_LOSS_CROWDED: that of a disabled event on a thread with too many events to search
 * @TASK_NR_LOSSES: the number of kinds
 */
enum task_loss {
	TASK_LOSS_ANYONE,
	TASK_LOSS_UNTRACKED,
	TASK_LOSS_POOL_FULL,
	TASK_LOSS_NEW_CPU,
	TASK_LOSS_CROWDED,
	TASK_NR_LOSSES
};

/**
 * enum task_role - what a job's time means to an account to which it is charged
 * @TASK_COUNTED: it is credited
 * @TASK_DOUBTED: the account's count is doubtful meanwhile, or it counts losses and rises
 * @TASK_IGNORED: nothing, since the job has turned out to be another cgroup's
 * @TASK_NR_ROLES: the number of roles
 */
enum task_role { TASK_COUNTED, TASK_DOUBTED, TASK_IGNORED, TASK_NR_ROLES };

/**
 * struct task_gpu - a partition's gpu_task PMU. It stays until the module unloads.
 * @pmu: what perf knows
 * @name: the PMU's name
 * @listing: its events in sysfs
 * @part: the partition
 * @node: in the list of all PMUs; the core serializes changes
 * @cpus: the added events
 * @ring_key: hides the source's names for its rings, which can be addresses
 * @walk_lock: serializes walks over the source's jobs, which drop gpu_pmu_job_lock at times. A
 *	change of @jobs or @nr_accounts needs both locks. Process context, also under perf's context
 *	mutex.
 * @jobs: the source's jobs, or NULL while there is no source
 * @groups: the groups of the last source
 * @nr_accounts: the open accounts. The members below are kept up only while there are any.
 * @nr_announced: the accounts that need task_announce_job()
 * @new_job: the number of the job that is being submitted, if there are such accounts, or 0
 * @changing_rings: a walk is filling or emptying @rings, and will come to each job that starts
 * @rings: the head of each ring, which gets all the ring's time
 * @nr_rings: for each group, the rings that have a job running
 * @share: for each group, the time that a ring would have got if it had always been busy
 * @shared_until: up to when @share has been worked out, on the source's clock
 * @nr_untracked: the heads that are untracked; see &struct gpu_pmu_job
 * @nr_lost: for each &enum task_loss, the heads that have it in &gpu_pmu_job.losses
 * @now: the monotonic clock, kept from stepping back
 * @detached_at: when the last source left
 * @blind_ns: how long the PMU had no source before @detached_at
 * @accounts: all open accounts
 * @active: those that have had a charge on a head since the last tick
 * @opening: those for a task that have not yet been seen in that task's context
 * @on_threads: the others for a task
 * @losses: each rises when time of that &enum task_loss may have been missed
 * @all_losses: their sum
 * @new_losses: @accounts have not been settled since a loss
 * @reporting: there are @new_losses, or were at the last tick
 * @started: a job has started since the last tick
 * @ticking: @tick is pending, or @kick is
 * @kick: makes @tick run at once
 * @tick: settles accounts, since perf calls no PMU to read a task that sleeps
 */
struct task_gpu {
	struct pmu pmu;
	char name[GPU_PMU_NAME_SIZE];
	struct gpu_pmu_listing listing;
	struct gpu_pmu_partition *part;
	struct list_head node;
	struct task_cpu __percpu *cpus;
	siphash_key_t ring_key;
	struct mutex walk_lock;	/* outside gpu_pmu_job_lock */
	struct gpu_pmu_jobs *jobs;
	u8 groups;
	unsigned int nr_accounts;

	unsigned int nr_announced;
	u64 new_job;
	bool changing_rings;
	DECLARE_HASHTABLE(rings, 8);
	unsigned int nr_rings[TASK_NR_GROUPS];
	u64 share[TASK_NR_GROUPS];
	u64 shared_until;
	unsigned int nr_untracked;
	unsigned int nr_lost[TASK_NR_LOSSES];

	u64 now;
	u64 detached_at;
	u64 blind_ns;
	struct list_head accounts;
	struct list_head active;
	struct hlist_head opening;
	struct hlist_head on_threads;
	u64 losses[TASK_NR_LOSSES];
	u64 all_losses;
	bool new_losses;
	bool reporting;
	bool started;
	bool ticking;
	struct irq_work kick;
	struct hrtimer tick;
};

/**
 * struct task_account - what an event that a user opened has earned
 * @event: that event
 * @gpu: its PMU
 * @pool: where its charges come from
 * @pool_node: in the pool's list, under the mutex in pool.c
 * @sampler: the state of its samples of GPU time, or NULL
 * @group: the group whose jobs it counts
 * @counts_losses: it is task-lost-samples, and is charged only the jobs that samples miss
 * @counts_jobs: it is task-jobs, and is charged nothing. Each of its events has its own count.
 * @privileged: it was opened with CAP_PERFMON
 * @on: it was enabled when last seen; perf's add sets this without the lock
 * @cgroup_checked: the charges that it got before its cgroup was known have been checked against it
 * @opening: it is in &task_gpu.opening
 * @closed: its event is being freed
 * @escaped: perf has dropped a task's event at a set-ID exec; read without the lock
 * @doubted: a doubt has arisen since a reader was last known to look; read without the lock
 * @was_blind: the PMU has had no source at some time while it was on
 * @opened_at: when it was opened
 * @node: in its PMU's list of all accounts
 * @active_node: in &task_gpu.active, or empty
 * @follower_node: in &task_cpu.accounts, &task_gpu.opening or &task_gpu.on_threads
 * @charges: its charges; for a sampler, those on heads come first
 * @nr_running: the number of its charges on heads, for each role
 * @last_share: its group's &task_gpu.share when it was last settled
 * @fraction: what it has earned beyond whole nanoseconds
 * @loss_kinds: BIT() of each &enum task_loss that can be its own
 * @losses: the sum of its PMU's losses of those kinds when it was last settled
 * @all_losses: its PMU's losses of all kinds at that time
 * @marked_at: up to when its doubts show in its event's times
 * @blind_seen: how much of the time until then its PMU was without a source
 */
struct task_account {
	struct perf_event *event;
	struct task_gpu *gpu;
	struct task_pool *pool;
	struct list_head pool_node;
	struct task_sampler *sampler;
	u8 group;
	bool counts_losses;
	bool counts_jobs;
	bool privileged;
	bool on;
	bool cgroup_checked;
	bool opening;
	bool closed;
	bool escaped;
	bool doubted;
	bool was_blind;
	u64 opened_at;
	struct list_head node;
	struct list_head active_node;
	struct hlist_node follower_node;
	struct list_head charges;
	unsigned int nr_running[TASK_NR_ROLES];
	u64 last_share;
	u32 fraction;
	u8 loss_kinds;
	u64 losses;
	u64 all_losses;
	u64 marked_at;
	u64 blind_seen;
};

/* Links a job to an account that pays for it. With a sampler, it begins a &struct task_sample. */
struct task_charge {
	struct hlist_node job_node;	/* in the job's charges, or in the pool's free ones */
	struct list_head account_node;
	struct task_account *account;
	pid_t submitter;
	u8 user;			/* whose quota it takes from */
	u8 role;			/* an enum task_role */
	bool running;
	bool before_cgroup;		/* it was made before the event's cgroup was known */
};

static inline struct task_gpu *to_task_gpu(struct pmu *pmu)
{
	return container_of(pmu, struct task_gpu, pmu);
}

/* ktime_get() would wait for ever if a read interrupted an update of the time. */
static inline u64 task_clock(struct task_gpu *gpu)
{
	gpu->now = max(gpu->now, ktime_get_mono_fast_ns());
	return gpu->now;
}

/*
 * perf tells no PMU when it disables the event of a task that sleeps, so look at its state.
 * When the task exits or the CPU goes offline, perf takes the event out of its context. It then
 * stays as it was, so that the jobs in flight and those of the task's children go on counting.
 */
static inline bool task_account_is_on(struct task_account *account)
{
	struct perf_event *event = account->event;

	if (gpu_pmu_is_in_context(event)) {
		bool on = !gpu_pmu_is_disabled(event);

		/* perf turns a departing CPU's events off just before it takes them out. */
		if (on || event->hw.target || cpu_active(event->cpu))
			WRITE_ONCE(account->on, on);
	}
	return READ_ONCE(account->on) && !account->closed;
}

static inline bool task_job_is_head(const struct gpu_pmu_job *job)
{
	return job->on_ring && !hlist_unhashed(&job->ring_node);
}

/* Does every job give this event a last sample, with a &struct gpu_task_job? */
static inline bool task_is_per_job(const struct perf_event *event)
{
	return event->attr.config & GPU_TASK_PER_JOB;
}

static inline bool task_is_in_user_process(void)
{
	return current->mm && !(current->flags & (PF_KTHREAD | PF_IO_WORKER));
}

/* pool.c: memory for charges */
int task_pool_join(struct task_account *account, size_t charge_size, unsigned int nr_charges);
void task_pool_leave(struct task_account *account);
bool task_pools_have_one_owner(const struct task_pool *a, const struct task_pool *b);
struct task_charge *task_charge_alloc(struct task_account *account, struct gpu_pmu_job *job,
				      enum task_role role);
void task_charge_free(struct task_charge *charge);

/* marks.c: doubts in an event's times */
void task_marks_start(struct task_account *account);
void task_marks_doubt(struct task_account *account);
void task_marks_credit(struct task_account *account);
u64 task_marks_settle(struct task_account *account, u64 span_ns, bool is_last);

/* account.c: an event's count */
struct task_struct *task_find_thread(pid_t id);
void task_account_credit(struct task_account *account, u64 amount);
void task_account_doubt(struct task_account *account);
void task_account_settle(struct task_account *account);
void task_account_share_losses(struct task_account *account, enum task_loss kind);

/* writer.c: writing samples of GPU time; see also sampler.h */
extern struct workqueue_struct *task_workqueue;
void task_writer_stop(struct task_sampler *sampler);

/* sampling.c: what those samples hold and weigh */
u64 task_new_job_id(void);
const char *task_sampling_check(struct perf_event *event);
int task_sampling_check_period(struct perf_event *event, u64 period);
int task_sampler_create(struct task_account *account);
void task_sampler_destroy(struct task_sampler *sampler);
void task_sampler_unwind(struct task_sampler *sampler, u64 job_id);
size_t task_sample_size(const struct perf_event *event);
void task_sample_capture(struct task_charge *charge);
void task_sample_describe(struct task_charge *charge, struct task_struct *submitter);
void task_sample_start(struct task_charge *charge, const struct gpu_pmu_job *job);
void task_sample_settle(struct task_charge *charge);
void task_sample_stop(struct task_charge *charge);
bool task_sample_finish(struct task_charge *charge);

/* submissions.c: task-jobs, and what else is done before a submission takes the lock */
void task_job_counter_add(struct task_cpu *cpu, struct perf_event *event);
void task_job_counter_del(struct perf_event *event);
void task_announce_job(void *subscriber);

/* charge.c: a charge, as its job starts, stops and ends */
void task_charge_start(struct task_charge *charge, const struct gpu_pmu_job *job);
void task_charge_stop(struct task_charge *charge);
void task_charge_end(struct task_charge *charge);

/* rings.c: sharing out time, and losses */
void task_report_loss(struct task_gpu *gpu, enum task_loss kind);
void task_catch_up(struct task_gpu *gpu);
void task_ring_enter(struct task_gpu *gpu, struct gpu_pmu_job *job, u64 now);
void task_ring_leave(void *subscriber, struct gpu_pmu_job *job, u64 now);

/* followers.c: which accounts a job is charged to */
void task_follow_new_job(void *subscriber, struct gpu_pmu_job *job);
void task_follow_from_now(struct task_account *account);
void task_follow_earlier_job(struct task_account *account, struct gpu_pmu_job *job);

/* tick.c: the timer */
void task_tick_setup(struct task_gpu *gpu);
void task_tick_cancel(struct task_gpu *gpu);

/* source.c: following the source while accounts are open */
void task_set_source(struct task_gpu *gpu, struct gpu_pmu_jobs *jobs);
int task_account_open(struct task_account *account);
void task_account_close(struct task_account *account);

/* pmu.c: perf's callbacks */
int task_pmu_register(struct task_gpu *gpu);

#endif
