// SPDX-License-Identifier: GPL-2.0
/*
 * The jobs that are outstanding on each GPU, and the busy time that they make.
 *
 * Each job has a record, found by its key. With a bare count of jobs, an end that was
 * reported twice or never would leave the GPU idle or busy for ever. The records are
 * allocated beforehand, since a tracepoint's hook cannot allocate on PREEMPT_RT.
 */

#include <linux/hash.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "jobs.h"

#define JOBS_PER_GPU	4096
#define BUCKET_BITS	13

static unsigned int job_timeout_ms;
module_param(job_timeout_ms, uint, 0644);
MODULE_PARM_DESC(job_timeout_ms, "Stop counting a job that is outstanding this long (default 0: never)");

/**
 * struct job - an outstanding job
 * @link: in its hash bucket, or in its GPU's free list
 * @age: in its GPU's list of jobs that count, until it times out
 * @key: what stands for it, or NULL while the record is free
 * @jobs: its GPU
 * @started: when it was handed to the driver
 * @groups: the groups that it keeps busy
 * @doubtful: it is one of &sched_jobs.nr_doubtful
 */
struct job {
	struct hlist_node link;
	struct list_head age;
	const void *key;
	struct sched_jobs *jobs;
	u64 started;
	u8 groups;
	bool doubtful;
};

/*
 * Protects the buckets, latest_time, and every GPU's jobs. Any context but NMI,
 * through gpu_pmu_lock(), also inside a fence's lock and the lock of a partition's totals.
 */
static DEFINE_RAW_SPINLOCK(job_lock);
/* Shared by all GPUs, since a fence that signals does not say which GPU it is from. */
static struct hlist_head buckets[1 << BUCKET_BITS];
static u64 latest_time;

/* Times must not fall, but may have been read before the lock, or from a clock being adjusted. */
static u64 advance_time(u64 now)
{
	latest_time = max(now, latest_time);
	return latest_time;
}

static struct hlist_head *bucket_of(const void *key)
{
	return &buckets[hash_ptr(key, BUCKET_BITS)];
}

static struct job *find_job(const void *key)
{
	struct job *job;

	hlist_for_each_entry(job, bucket_of(key), link) {
		if (job->key == key)
			return job;
	}
	return NULL;
}

/* A job that is begun again, as after a reset, is the same job. @doubtful flags all its time. */
void sched_job_begin(struct sched_jobs *jobs, const void *key, u8 groups, bool doubtful)
{
	unsigned long flags = gpu_pmu_lock(&job_lock);
	struct job *job = hlist_entry_safe(jobs->free.first, struct job, link);

	if (!job) {
		jobs->nr_unrecorded++;
	} else if (!find_job(key)) {
		hlist_del(&job->link);
		hlist_add_head(&job->link, bucket_of(key));
		list_add_tail(&job->age, &jobs->counting);
		job->key = key;
		job->started = advance_time(ktime_get_mono_fast_ns());
		job->groups = groups;
		job->doubtful = doubtful;
		jobs->nr_doubtful += doubtful;
		busy_union_begin(&jobs->busy, groups, job->started);
	}
	gpu_pmu_unlock(&job_lock, flags);
}

static void stop_counting(struct job *job, u64 now)
{
	busy_union_end(&job->jobs->busy, job->groups, now);
	job->groups = 0;
	list_del_init(&job->age);
}

static void end_job(struct job *job)
{
	struct sched_jobs *jobs = job->jobs;

	stop_counting(job, advance_time(ktime_get_mono_fast_ns()));
	/* No snapshot may have fallen into its time. */
	jobs->lost |= job->doubtful;
	jobs->nr_doubtful -= job->doubtful;
	job->key = NULL;
	hlist_del(&job->link);
	hlist_add_head(&job->link, &jobs->free);
}

/* Takes no lock, so that the many fences that are no job cost next to nothing. */
bool sched_job_may_exist(const void *key)
{
	return !hlist_empty(bucket_of(key));
}

/* With @doubtful, the work may really have ended at another time. */
enum sched_job_end sched_job_end(const void *key, bool doubtful)
{
	unsigned long flags = gpu_pmu_lock(&job_lock);
	enum sched_job_end result = SCHED_NO_JOB;
	struct job *job = find_job(key);

	if (job) {
		result = job->groups || job->doubtful ? SCHED_JOB_ENDED : SCHED_MARKER_ENDED;
		job->jobs->lost |= doubtful;
		end_job(job);
	}
	gpu_pmu_unlock(&job_lock, flags);
	return result;
}

/* A job has ended that had no record: it found none free, or began before the GPU was attached. */
void sched_job_end_unrecorded(struct sched_jobs *jobs)
{
	unsigned long flags = gpu_pmu_lock(&job_lock);

	if (jobs->nr_unrecorded)
		jobs->nr_unrecorded--;
	jobs->lost = true;
	gpu_pmu_unlock(&job_lock, flags);
}

/* A job that times out keeps its record, so that the doubt lasts until it really ends. */
static void time_out_jobs(struct sched_jobs *jobs, u64 now, u64 timeout_ns)
{
	struct job *job, *next;

	list_for_each_entry_safe(job, next, &jobs->counting, age) {
		if (now - job->started < timeout_ns)
			break;
		/* A marker is about to be replaced by the job that it stands for. */
		if (!job->groups)
			continue;
		stop_counting(job, now);
		jobs->nr_doubtful += !job->doubtful;
		job->doubtful = true;
	}
}

/* @priv is the GPU's &struct sched_jobs. */
int sched_jobs_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	unsigned int group, timeout_ms = READ_ONCE(job_timeout_ms);
	struct sched_jobs *jobs = priv;
	u64 now;

	__gpu_pmu_lock(&job_lock);
	now = advance_time(snapshot->now);
	if (timeout_ms)
		time_out_jobs(jobs, now, (u64)timeout_ms * NSEC_PER_MSEC);

	gpu_pmu_for_each_event(group, snapshot->wanted)
		snapshot->value[group] = busy_union_read(&jobs->busy, group, now);
	snapshot->blind = jobs->nr_doubtful || jobs->nr_unrecorded;
	snapshot->lost = jobs->lost;
	jobs->lost = false;
	__gpu_pmu_unlock(&job_lock);
	return 0;
}

/* @jobs must be zeroed. */
int sched_jobs_init(struct sched_jobs *jobs)
{
	jobs->records = kvcalloc(JOBS_PER_GPU, sizeof(*jobs->records), GFP_KERNEL);
	if (!jobs->records)
		return -ENOMEM;

	INIT_LIST_HEAD(&jobs->counting);
	for (int i = 0; i < JOBS_PER_GPU; i++) {
		jobs->records[i].jobs = jobs;
		hlist_add_head(&jobs->records[i].link, &jobs->free);
	}
	return 0;
}

/* Ends the jobs that are left. None may begin any more, but snapshots still work. */
void sched_jobs_destroy(struct sched_jobs *jobs)
{
	for (int i = 0; i < JOBS_PER_GPU; i++) {
		unsigned long flags = gpu_pmu_lock(&job_lock);

		if (jobs->records[i].key)
			end_job(&jobs->records[i]);
		gpu_pmu_unlock(&job_lock, flags);
	}
	kvfree(jobs->records);
}
