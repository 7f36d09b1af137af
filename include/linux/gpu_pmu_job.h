/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The API through which a source reports each job, so that gpu_pmu_task can charge GPU time
 * to the task that submitted it. A source works the same whether or not that module is loaded.
 */
#ifndef _LINUX_GPU_PMU_JOB_H
#define _LINUX_GPU_PMU_JOB_H

#include <linux/cred.h>
#include <linux/gpu_pmu.h>
#include <linux/hash.h>
#include <linux/list.h>
#include <linux/sched.h>
#include <linux/user_namespace.h>

#define GPU_PMU_USER_BITS	8

/*
 * Protects every &struct gpu_pmu_jobs and &struct gpu_pmu_job, and a source may keep its own
 * records of jobs under it. Any context but NMI, through gpu_pmu_lock().
 */
extern raw_spinlock_t gpu_pmu_job_lock;

/* A job, from its submission to its end. The source provides the memory, and sets no member. */
struct gpu_pmu_job {
	struct list_head node;		/* in &gpu_pmu_jobs.outstanding */
	unsigned long ring;
	pid_t submitter;		/* the thread's global ID, or 0 if that is unknown */
	pid_t process;			/* that thread's process */
	int cpu;			/* on which it was submitted */
	u8 user;			/* the submitter's gpu_pmu_quota_user(); may be read */
	u8 groups;			/* 0 unless it is running */
	bool untracked;			/* its submission was missed, so no task gets its time */
	/* These belong to gpu_pmu_task. */
	bool on_ring;
	u8 losses;
	struct hlist_head charges;	/* one for each perf event that gets the job's time */
	struct hlist_node ring_node;
	struct list_head same_ring;
};

/* Private: how gpu_pmu_task hears of the calls below. The first argument is its own. */
struct gpu_pmu_job_ops {
	void (*submit)(void *subscriber, struct gpu_pmu_job *job);	/* NULL for an overrun */
	void (*start)(void *subscriber, struct gpu_pmu_job *job, u64 now);
	void (*stop)(void *subscriber, struct gpu_pmu_job *job, u64 now);
	void (*end)(struct gpu_pmu_job *job);				/* only if it has charges */
	void (*doubt)(void *subscriber);
};

/**
 * struct gpu_pmu_jobs - the jobs of one partition
 * @clock: report whatever is overdue, and return the time that the calls below would be given
 *	now. It is called under gpu_pmu_job_lock, every few milliseconds while jobs are running
 *	and task events are open. The rules of &gpu_pmu_ops.snapshot apply.
 * @groups: BIT() of each busy event that a job can count towards
 * @unseen: see &struct gpu_pmu_desc
 *
 * Times are in nanoseconds, on a clock of the source's choice that never falls.
 */
struct gpu_pmu_jobs {
	u64 (*clock)(struct gpu_pmu_jobs *jobs);
	u8 groups;
	const char *unseen;
	/* private: */
	struct list_head outstanding;	/* those that are running are in the order of their start */
	bool blind;
	DECLARE_BITMAP(overrun, 1 << GPU_PMU_USER_BITS);  /* users with a job that found no room */
	const struct gpu_pmu_job_ops *watcher;		  /* set while task events are open */
	void (*announce)(void *subscriber);		  /* see gpu_pmu_job_announce() */
	void *subscriber;
	struct gpu_pmu_partition *part;
	struct list_head node;
};

void gpu_pmu_jobs_init(struct gpu_pmu_jobs *jobs);
int gpu_pmu_jobs_attach(struct gpu_pmu_jobs *jobs, struct gpu_pmu_source *source);
void gpu_pmu_jobs_detach(struct gpu_pmu_jobs *jobs);

/**
 * struct gpu_pmu_quota - shares out room for jobs, of which anyone can queue any number
 * @free: the places that are left; start it at 65,535 or less
 * @held: the places that each gpu_pmu_quota_user() has
 */
struct gpu_pmu_quota {
	unsigned int free;
	u16 held[1 << GPU_PMU_USER_BITS];
};

/* Whoever makes a user namespace answers for all the IDs in it, and so gains no further quota. */
static inline kuid_t gpu_pmu_answerable_uid(const struct cred *cred)
{
	kuid_t uid = cred->uid;

	for (const struct user_namespace *ns = cred->user_ns; ns->parent; ns = ns->parent)
		uid = ns->owner;
	return uid;
}

/* A hash of the user, as an index into a quota. Users with the same hash share their room. */
static inline u8 gpu_pmu_quota_user(const struct cred *cred)
{
	return hash_32(__kuid_val(gpu_pmu_answerable_uid(cred)), GPU_PMU_USER_BITS);
}

/* A user gets up to three quarters of what the others leave, so some room remains for the next. */
static inline bool gpu_pmu_quota_take(struct gpu_pmu_quota *quota, u8 user)
{
	if (quota->held[user] >= 3 * quota->free)
		return false;
	quota->held[user]++;
	quota->free--;
	return true;
}

static inline void gpu_pmu_quota_return(struct gpu_pmu_quota *quota, u8 user)
{
	quota->held[user]--;
	quota->free++;
}

/**
 * gpu_pmu_job_announce() - let perf sample the current task, which is about to submit a job
 * @jobs: its partition's jobs
 *
 * Call it before taking gpu_pmu_job_lock, and keep interrupts off from here until
 * gpu_pmu_job_submit() or gpu_pmu_job_overrun(). Without it, those two walk and copy the user's
 * stack under that lock, and every GPU's jobs wait meanwhile.
 */
static inline void gpu_pmu_job_announce(struct gpu_pmu_jobs *jobs)
{
	/* Pairs with the release that sets it, after the subscriber. */
	void (*announce)(void *subscriber) = smp_load_acquire(&jobs->announce);

	if (announce)
		announce(jobs->subscriber);
}

/*
 * Hold gpu_pmu_job_lock for the rest, which may be called whether or not @jobs is attached. Jobs
 * are listed even while no task event is open, so that the first one knows what is outstanding.
 */

/* Takes the place of gpu_pmu_job_submit() for a job whose submitter is unknown. */
static inline void gpu_pmu_job_add_untracked(struct gpu_pmu_jobs *jobs, struct gpu_pmu_job *job)
{
	list_add_tail(&job->node, &jobs->outstanding);
	job->submitter = 0;
	job->groups = 0;
	job->untracked = true;
	job->on_ring = false;
	job->losses = 0;
	INIT_HLIST_HEAD(&job->charges);
}

/* The current task, whose gpu_pmu_quota_user() is @user, submits @job, which need not be zeroed. */
static inline void gpu_pmu_job_submit(struct gpu_pmu_jobs *jobs, struct gpu_pmu_job *job, u8 user)
{
	gpu_pmu_job_add_untracked(jobs, job);
	job->submitter = current->pid;
	job->process = current->tgid;
	job->cpu = smp_processor_id();
	job->user = user;
	job->untracked = false;
	if (jobs->watcher)
		jobs->watcher->submit(jobs->subscriber, job);
}

/* The current task submits a job that the source has no room for yet. It will start untracked. */
static inline void gpu_pmu_job_overrun(struct gpu_pmu_jobs *jobs, u8 user)
{
	__set_bit(user, jobs->overrun);
	if (jobs->watcher)
		jobs->watcher->submit(jobs->subscriber, NULL);
}

/**
 * gpu_pmu_job_start() - report that a job is with the hardware
 * @jobs: its partition's jobs
 * @job: the job, which is not running
 * @ring: any value that stands for a queue whose jobs execute one after another
 * @groups: BIT() of each busy event that it counts towards, GPU_PMU_ANY_BUSY among them
 * @now: the time
 */
static inline void gpu_pmu_job_start(struct gpu_pmu_jobs *jobs, struct gpu_pmu_job *job,
				     unsigned long ring, u8 groups, u64 now)
{
	if (!list_is_last(&job->node, &jobs->outstanding))
		list_move_tail(&job->node, &jobs->outstanding);
	job->ring = ring;
	job->groups = groups;
	if (jobs->watcher)
		jobs->watcher->start(jobs->subscriber, job, now);
}

/* If @job is running, it stops. It may be started again. */
static inline void gpu_pmu_job_stop(struct gpu_pmu_jobs *jobs, struct gpu_pmu_job *job, u64 now)
{
	if (jobs->watcher && job->groups)
		jobs->watcher->stop(jobs->subscriber, job, now);
	job->groups = 0;
}

/* @job is over, whether or not it ever started, and its memory may be reused. */
static inline void gpu_pmu_job_end(struct gpu_pmu_jobs *jobs, struct gpu_pmu_job *job, u64 now)
{
	gpu_pmu_job_stop(jobs, job, now);
	if (!hlist_empty(&job->charges))
		jobs->watcher->end(job);
	list_del(&job->node);
}

/* Marks every reader's figures as doubtful. With @blind, that lasts until a call without. */
static inline void gpu_pmu_jobs_doubt(struct gpu_pmu_jobs *jobs, bool blind)
{
	jobs->blind = blind;
	if (jobs->watcher)
		jobs->watcher->doubt(jobs->subscriber);
}

#endif /* _LINUX_GPU_PMU_JOB_H */
