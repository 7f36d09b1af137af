/* SPDX-License-Identifier: GPL-2.0 */
/*
 * GPU time for each task and cgroup.
 *
 * An event that a user opens has an account, which the events inherited from it share. perf adds
 * an event on a CPU while a task that it follows runs there. When that task submits a job, the
 * account puts a claim on the job, and is credited with the job's time when that comes, which
 * may be after the task has exited.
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
#include <uapi/linux/gpu_pmu_task.h>

#include "core/jobs.h"

#define TASK_NR_GROUPS		(GPU_TASK_COMPUTE_BUSY + 1)
/* Shares of time carry this many bits below the nanosecond, so that dividing loses next to none. */
#define TASK_SHARE_SHIFT	16

/* Limits for users without CAP_PERFMON. They bound the time that a job or a tick can take. */
#define TASK_MAX_USER_EVENTS	4096
#define TASK_MAX_THREAD_EVENTS	64

/* The events that perf has added on one CPU. Only that CPU uses this, with interrupts off. */
struct task_cpu {
	struct hlist_head events;
	unsigned int nr_unprivileged;
};

/**
 * struct task_gpu - a partition's gpu_task PMU. It stays until the module unloads.
 * @pmu: what perf knows
 * @name: the PMU's name
 * @part: the partition
 * @node: in the list of all PMUs; the core serializes changes
 * @cpus: the added events
 * @jobs: the source's jobs, or NULL while there is no source
 * @nr_accounts: the open accounts. The members below are kept up only while there are any.
 * @rings: the oldest running job of each ring, called its head, which gets all the ring's time
 * @nr_rings: for each group, the rings that have a job running
 * @share: for each group, the time that a ring would have got if it had always been busy
 * @shared_until: up to when that has been worked out, on the source's clock
 * @nr_strays: the heads that are strays; see &struct gpu_pmu_job
 * @nr_early: the claims of task-lost-samples on heads
 * @earning: the accounts of busy time that have had a claim on a head since the last tick
 * @flags: the accounts of task-lost-samples
 * @losses: rises when any task's time may have been missed
 * @stray_losses: rises when only that of tasks with &task_account.overrun may
 * @news: @flags have not been settled since a loss
 * @flagging: there is @news, or was at the last tick
 * @started: a job has started since the last tick
 * @ticking: @tick is pending, or @kick is
 * @kick: makes @tick run at once
 * @tick: settles accounts, since perf calls no PMU to read a task that sleeps
 */
struct task_gpu {
	struct pmu pmu;
	char name[GPU_PMU_NAME_SIZE];
	struct gpu_pmu_partition *part;
	struct list_head node;
	struct task_cpu __percpu *cpus;
	struct gpu_pmu_jobs *jobs;
	unsigned int nr_accounts;

	DECLARE_HASHTABLE(rings, 8);
	unsigned int nr_rings[TASK_NR_GROUPS];
	u64 share[TASK_NR_GROUPS];
	u64 shared_until;
	unsigned int nr_strays;
	unsigned int nr_early;

	struct list_head earning;
	struct list_head flags;
	u64 losses;
	u64 stray_losses;
	bool news;
	bool flagging;
	bool started;
	bool ticking;
	struct irq_work kick;
	struct hrtimer tick;
};

/**
 * struct task_account - what an event that a user opened has earned
 * @event: that event
 * @gpu: its PMU
 * @pool: where its claims come from
 * @pool_node: in the pool's list, under the mutex in pool.c
 * @sampler: its sampling state, or NULL
 * @group: the group whose jobs it counts
 * @is_flag: it is task-lost-samples, and claims only the jobs that came before it was opened
 * @privileged: it was opened with CAP_PERFMON
 * @on: it was enabled when last seen; perf's add sets this without the lock
 * @closed: its event is being freed
 * @overrun: a task that it follows may have submitted a stray
 * @node: in its PMU's list of flags, or in that of earning accounts, or in none
 * @claims: its claims; for a flag or a sampler, those on heads come first
 * @nr_running: the number of its claims on heads
 * @mark: its group's share, or for a flag the losses, when it was last settled
 * @fraction: what it has earned beyond whole nanoseconds
 */
struct task_account {
	struct perf_event *event;
	struct task_gpu *gpu;
	struct task_pool *pool;
	struct list_head pool_node;
	struct task_sampler *sampler;
	u8 group;
	bool is_flag;
	bool privileged;
	bool on;
	bool closed;
	bool overrun;
	struct list_head node;
	struct list_head claims;
	unsigned int nr_running;
	u64 mark;
	u32 fraction;
};

/* An account's interest in a job. For a sampling event, a sample follows it in memory. */
struct task_claim {
	struct hlist_node job_node;	/* in the job's claims, or in the pool's free ones */
	struct list_head account_node;
	struct task_account *account;
	pid_t submitter;
	u8 user;			/* whose quota it takes from */
	bool running;
};

static inline struct task_gpu *to_task_gpu(struct pmu *pmu)
{
	return container_of(pmu, struct task_gpu, pmu);
}

/* pool.c */
int task_pool_join(struct task_account *account, size_t claim_size, unsigned int nr_claims);
void task_pool_leave(struct task_account *account);
struct task_claim *task_pool_take(struct task_pool *pool, u8 user);
void task_pool_return(struct task_pool *pool, struct task_claim *claim);

/* account.c */
bool task_account_is_on(struct task_account *account);
void task_account_settle(struct task_account *account);
void task_account_flag_overrun(struct task_account *account);
struct task_claim *task_claim_add(struct task_account *account, struct gpu_pmu_job *job);
void task_claim_start(struct task_claim *claim);
void task_claim_stop(struct task_claim *claim);
void task_claim_end(struct task_claim *claim);
void task_claim_free(struct task_claim *claim);

/* rings.c */
void task_report_loss(struct task_gpu *gpu);
void task_catch_up(struct task_gpu *gpu);
void task_set_source(struct task_gpu *gpu, struct gpu_pmu_jobs *jobs);
int task_account_open(struct task_account *account);
void task_account_close(struct task_account *account);

/* tick.c */
void task_tick_setup(struct task_gpu *gpu);
void task_tick_start(struct task_gpu *gpu);
void task_tick_tell_flags(struct task_gpu *gpu);
void task_tick_cancel(struct task_gpu *gpu);

/* sampling.c */
extern struct workqueue_struct *task_workqueue;
const char *task_sampling_check(struct perf_event *event);
int task_sampling_check_period(struct perf_event *event, u64 period);
int task_sampler_create(struct task_account *account);
void task_sampler_stop(struct task_sampler *sampler);
void task_sampler_destroy(struct task_sampler *sampler);
size_t task_sample_size(const struct perf_event *event);
void task_sample_capture(struct task_claim *claim);
void task_sample_start(struct task_claim *claim);
void task_sample_settle(struct task_claim *claim);
bool task_sample_finish(struct task_claim *claim);

/* pmu.c */
int task_pmu_register(struct task_gpu *gpu);

/* sysfs.c */
extern const struct attribute_group *task_attr_groups[];
u64 task_events_of(u8 groups);
int task_sysfs_list(struct task_gpu *gpu, u64 events);
void task_sysfs_unlist(struct task_gpu *gpu);

#endif
