// SPDX-License-Identifier: GPL-2.0
/*
 * The jobs that are outstanding on each GPU, and the busy time that they make.
 *
 * Each job has a record, found by its key. With a bare count of jobs, an end that was
 * reported twice or never would leave the GPU idle or busy for ever. The records are
 * allocated beforehand, since a tracepoint's hook cannot allocate on PREEMPT_RT.
 */

#include <linux/jhash.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "jobs.h"

static unsigned int job_timeout_ms;
module_param(job_timeout_ms, uint, 0644);
MODULE_PARM_DESC(job_timeout_ms, "Stop counting a job that is outstanding this long (default 0: never)");

/**
 * struct job - a job that is queued or running
 * @link: in its hash bucket, or in its GPU's free list
 * @key: what stands for it, or NULL while the record is free
 * @jobs: its GPU
 * @started: when it was handed to the driver
 * @groups: the groups that it keeps busy; none while it is queued, or once it has timed out
 * @doubtful: the groups that are in doubt until it ends
 * @queued: it has not been handed to the driver, and takes from its submitter's quota
 * @reported: the job as gpu_pmu_task sees it
 */
struct job {
	struct hlist_node link;
	const void *key;
	struct sched_jobs *jobs;
	u64 started;
	u8 groups;
	u8 doubtful;
	bool queued;
	struct gpu_pmu_job reported;
};

/*
 * gpu_pmu_job_lock protects these two, and every GPU's jobs. It is also taken inside a fence's
 * lock, and inside the lock of a partition's totals.
 */
struct hlist_head sched_buckets[1 << SCHED_BUCKET_BITS];
static u64 latest_time;

/* Times must not fall, but may have been read before the lock, or from a clock being adjusted. */
static u64 advance_time(u64 now)
{
	latest_time = max(now, latest_time);
	return latest_time;
}

static inline struct job *find_job(const void *key)
{
	struct job *job;

	hlist_for_each_entry(job, sched_bucket_of(key), link) {
		if (job->key == key)
			break;
	}
	return job;
}

/* The caller has made sure that there is room. */
static inline struct job *take_record(struct sched_jobs *jobs, const void *key)
{
	struct job *job = hlist_entry(jobs->free.first, struct job, link);

	__hlist_del(&job->link);
	hlist_add_head(&job->link, sched_bucket_of(key));
	job->key = key;
	return job;
}

static inline void free_record(struct job *job, u64 now)
{
	gpu_pmu_job_end(&job->jobs->reported, &job->reported, now);
	job->key = NULL;
	__hlist_del(&job->link);
	hlist_add_head(&job->link, &job->jobs->free);
}

static inline void leave_queue(struct job *job)
{
	gpu_pmu_quota_return(&job->jobs->queue, job->reported.user);
	job->queued = false;
}

/* The partition learns of doubts from its next snapshot, but gpu_pmu_task must be told. */
static void report_doubt(struct sched_jobs *jobs, u8 new_groups)
{
	jobs->doubt.recent |= new_groups;
	WRITE_ONCE(jobs->idle, false);
	gpu_pmu_jobs_doubt(&jobs->reported, jobs->doubtful);
}

static noinline void begin_doubt(struct sched_jobs *jobs, u8 groups)
{
	unsigned int group;

	gpu_pmu_for_each_event(group, groups)
		jobs->nr_doubts[group]++;
	jobs->doubtful |= groups;
	report_doubt(jobs, groups);
}

static noinline void end_doubt(struct sched_jobs *jobs, u8 groups)
{
	unsigned int group;

	gpu_pmu_for_each_event(group, groups) {
		if (!--jobs->nr_doubts[group])
			jobs->doubtful &= ~BIT(group);
	}
	report_doubt(jobs, 0);
}

/*
 * Jobs that found no record are summed up, not counted. A count would take the end of any other
 * unknown job for one of theirs, and end the doubt too soon.
 */
static u64 checksum(const void *key)
{
	return BIT_ULL(32) + jhash(&key, sizeof(key), 0);
}

static noinline void begin_unrecorded(struct sched_jobs *jobs, const void *key, u8 groups)
{
	jobs->unrecorded_sum += checksum(key);
	begin_doubt(jobs, groups & ~jobs->unrecorded_groups);
	jobs->unrecorded_groups |= groups;
}

static void forget_unrecorded(struct sched_jobs *jobs)
{
	end_doubt(jobs, jobs->unrecorded_groups);
	jobs->unrecorded_groups = 0;
	jobs->unrecorded_sum = 0;
}

/*
 * The current task submits a job, and no other job may have @key. Anyone can queue jobs without
 * end, so those have room of their own, and one that finds none still counts for the partition.
 */
void sched_job_queue(struct sched_jobs *jobs, const void *key)
{
	u8 user = gpu_pmu_quota_user(current_cred());
	unsigned long flags;

	local_irq_save(flags);
	gpu_pmu_job_announce(&jobs->reported);
	__gpu_pmu_lock(&gpu_pmu_job_lock);
	if (gpu_pmu_quota_take(&jobs->queue, user)) {
		struct job *job = take_record(jobs, key);

		job->groups = 0;
		job->queued = true;
		gpu_pmu_job_submit(&jobs->reported, &job->reported, user);
	} else {
		gpu_pmu_job_overrun(&jobs->reported, user);
	}
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
}

/* Returns false if there is no room. */
static __always_inline bool begin_job(struct sched_jobs *jobs, const void *key, unsigned long ring,
				      u8 groups, u8 doubtful)
{
	struct job *job = find_job(key);

	WRITE_ONCE(jobs->idle, false);
	if (job) {
		if (!job->queued)
			return true;
		leave_queue(job);
	}

	if (jobs->nr_recorded == jobs->max_running) {
		if (job)
			free_record(job, latest_time);
		return false;
	}

	if (!job) {
		job = take_record(jobs, key);
		gpu_pmu_job_add_untracked(&jobs->reported, &job->reported);
	}
	job->groups = groups;
	job->doubtful = doubtful;
	jobs->nr_recorded++;
	job->started = advance_time(ktime_get_mono_fast_ns());
	busy_union_begin(&jobs->busy, groups, job->started);
	if (groups)
		gpu_pmu_job_start(&jobs->reported, &job->reported, ring, groups, job->started);
	if (doubtful)
		begin_doubt(jobs, doubtful);
	return true;
}

/*
 * Does nothing if the job is running already. The jobs of one @ring execute in turn. The groups
 * in @doubtful are in doubt until this one ends.
 */
void sched_job_begin(struct sched_jobs *jobs, const void *key, unsigned long ring, u8 groups,
		     u8 doubtful)
{
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);

	if (!begin_job(jobs, key, ring, groups, doubtful))
		begin_unrecorded(jobs, key, groups | doubtful);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
}

/* Lets sched_job_end() recognize @marker, which will tell when the job with @key begins. */
void sched_job_mark(struct sched_jobs *jobs, const void *marker, const void *key)
{
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);

	if (!begin_job(jobs, marker, 0, 0, 0))
		begin_unrecorded(jobs, key, ALL_GROUPS);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
}

static inline enum sched_job_end end_job(struct job *job, bool mistimed)
{
	u64 now = advance_time(ktime_get_mono_fast_ns());
	struct sched_jobs *jobs = job->jobs;

	free_record(job, now);
	if (job->queued) {
		leave_queue(job);
		return SCHED_NO_JOB;
	}

	busy_union_end(&jobs->busy, job->groups, now);
	jobs->nr_recorded--;
	if (mistimed)
		report_doubt(jobs, job->groups);
	if (job->doubtful)
		end_doubt(jobs, job->doubtful);
	return job->groups || job->doubtful ? SCHED_JOB_ENDED : SCHED_MARKER_ENDED;
}

/* Also drops a job that never began. With @mistimed, the work may have ended at another time. */
enum sched_job_end sched_job_end(const void *key, bool mistimed)
{
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	struct job *job = find_job(key);
	enum sched_job_end result = job ? end_job(job, mistimed) : SCHED_NO_JOB;

	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
	return result;
}

/* A job has ended that had no record: it found none free, or began before the GPU was attached. */
void sched_job_end_unrecorded(struct sched_jobs *jobs, const void *key, u8 groups)
{
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);

	if (jobs->unrecorded_groups) {
		jobs->unrecorded_sum -= checksum(key);
		if (!jobs->unrecorded_sum)
			forget_unrecorded(jobs);
	}
	report_doubt(jobs, groups);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
}

/* The GPU has suspended. Unless a job is waking it again, that shows that it has none left. */
void sched_jobs_forget_unrecorded(struct sched_jobs *jobs)
{
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);

	if (jobs->unrecorded_groups && !jobs->nr_recorded)
		forget_unrecorded(jobs);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
}

/* A job that times out keeps its record, so that the doubt lasts until it really ends. */
static void time_out_jobs(struct sched_jobs *jobs, u64 now, u64 timeout_ns)
{
	jobs->oldest = now;
	for (struct job *job = jobs->records; job < jobs->records + jobs->nr_records; job++) {
		if (!job->key || !job->groups)
			continue;
		if (now - job->started < timeout_ns) {
			jobs->oldest = min(jobs->oldest, job->started);
			continue;
		}
		busy_union_end(&jobs->busy, job->groups, now);
		gpu_pmu_job_stop(&jobs->reported, &job->reported, now);
		begin_doubt(jobs, job->groups & ~job->doubtful);
		job->doubtful |= job->groups;
		job->groups = 0;
	}
}

/* Returns the time to count up to, given that it is about @now. */
static inline u64 catch_up(struct sched_jobs *jobs, u64 now)
{
	u64 timeout_ns = (u64)READ_ONCE(job_timeout_ms) * NSEC_PER_MSEC;

	now = advance_time(now);
	if (timeout_ns && jobs->nr_recorded && now - jobs->oldest >= timeout_ns)
		time_out_jobs(jobs, now, timeout_ns);
	return now;
}

static u64 job_clock(struct gpu_pmu_jobs *reported)
{
	return catch_up(container_of(reported, struct sched_jobs, reported),
			ktime_get_mono_fast_ns());
}

/* @priv is the GPU's &struct sched_jobs. */
int sched_jobs_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	struct sched_jobs *jobs = priv;
	unsigned int group;
	u64 now;

	__gpu_pmu_lock(&gpu_pmu_job_lock);
	now = catch_up(jobs, snapshot->now);
	gpu_pmu_for_each_event(group, snapshot->wanted)
		snapshot->value[group] = busy_union_read(&jobs->busy, group, now);
	if (unlikely(jobs->doubtful | jobs->doubt.recent | jobs->doubt.reported))
		busy_doubt_report(&jobs->doubt, jobs->doubtful, snapshot);
	else
		WRITE_ONCE(jobs->idle, !jobs->nr_recorded);
	__gpu_pmu_unlock(&gpu_pmu_job_lock);
	return 0;
}

/* @jobs must be zeroed. */
int sched_jobs_init(struct sched_jobs *jobs, unsigned int max_running, unsigned int max_queued)
{
	jobs->max_running = max_running;
	jobs->queue.free = max_queued;
	jobs->nr_records = max_running + max_queued;
	jobs->reported.clock = job_clock;
	gpu_pmu_jobs_init(&jobs->reported);

	jobs->records = kvcalloc(jobs->nr_records, sizeof(*jobs->records), GFP_KERNEL);
	if (!jobs->records)
		return -ENOMEM;

	for (unsigned int i = 0; i < jobs->nr_records; i++) {
		jobs->records[i].jobs = jobs;
		hlist_add_head(&jobs->records[i].link, &jobs->free);
	}
	return 0;
}

/* Ends the jobs that are left. None may begin any more, but snapshots still work. */
void sched_jobs_destroy(struct sched_jobs *jobs)
{
	for (unsigned int i = 0; i < jobs->nr_records; i++) {
		unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);

		if (jobs->records[i].key)
			end_job(&jobs->records[i], false);
		gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
	}
	kvfree(jobs->records);
}
