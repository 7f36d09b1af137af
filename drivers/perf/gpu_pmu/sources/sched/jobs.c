// SPDX-License-Identifier: GPL-2.0
/*
 * The jobs that are outstanding on each GPU, and the busy time that they make.
 *
 * Each job has a record, found by its key. With a bare count of jobs, an end that was
 * reported twice or never would leave the GPU idle or busy for ever. The records are
 * allocated beforehand, since a tracepoint's hook cannot allocate on PREEMPT_RT.
 */

#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "jobs.h"

#define JOBS_PER_GPU	4096

static unsigned int job_timeout_ms;
module_param(job_timeout_ms, uint, 0644);
MODULE_PARM_DESC(job_timeout_ms, "Stop counting a job that is outstanding this long (default 0: never)");

/**
 * struct job - an outstanding job
 * @link: in its hash bucket, or in its GPU's free list
 * @key: what stands for it, or NULL while the record is free
 * @jobs: its GPU
 * @started: when it was handed to the driver
 * @groups: the groups that it keeps busy; none once it has timed out
 * @doubtful: it is one of &sched_jobs.nr_doubtful
 */
struct job {
	struct hlist_node link;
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
struct hlist_head sched_buckets[1 << SCHED_BUCKET_BITS];
static u64 latest_time;

/* Times must not fall, but may have been read before the lock, or from a clock being adjusted. */
static u64 advance_time(u64 now)
{
	latest_time = max(now, latest_time);
	return latest_time;
}

/* No outstanding job may have @key. With @doubtful, all of its time is flagged. */
void sched_job_begin(struct sched_jobs *jobs, const void *key, u8 groups, bool doubtful)
{
	unsigned long flags = gpu_pmu_lock(&job_lock);
	struct job *job = hlist_entry_safe(jobs->free.first, struct job, link);

	WRITE_ONCE(jobs->idle, false);
	if (job) {
		__hlist_del(&job->link);
		hlist_add_head(&job->link, sched_bucket_of(key));
		job->key = key;
		job->groups = groups;
		job->doubtful = doubtful;
		jobs->nr_recorded++;
		jobs->nr_doubtful += doubtful;
		job->started = advance_time(ktime_get_mono_fast_ns());
		busy_union_begin(&jobs->busy, groups, job->started);
	} else {
		jobs->nr_unrecorded++;
	}
	gpu_pmu_unlock(&job_lock, flags);
}

static inline enum sched_job_end end_job(struct job *job, bool doubtful)
{
	struct sched_jobs *jobs = job->jobs;

	busy_union_end(&jobs->busy, job->groups, advance_time(ktime_get_mono_fast_ns()));
	/* A doubtful job may have begun and ended between two snapshots. */
	if (doubtful || job->doubtful)
		jobs->lost = true;
	jobs->nr_doubtful -= job->doubtful;
	jobs->nr_recorded--;
	job->key = NULL;
	__hlist_del(&job->link);
	hlist_add_head(&job->link, &jobs->free);
	return job->groups || job->doubtful ? SCHED_JOB_ENDED : SCHED_MARKER_ENDED;
}

/* With @doubtful, the work may really have ended at another time. */
enum sched_job_end sched_job_end(const void *key, bool doubtful)
{
	unsigned long flags = gpu_pmu_lock(&job_lock);
	enum sched_job_end result = SCHED_NO_JOB;
	struct job *job;

	hlist_for_each_entry(job, sched_bucket_of(key), link) {
		if (job->key == key) {
			result = end_job(job, doubtful);
			break;
		}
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
	WRITE_ONCE(jobs->idle, false);
	gpu_pmu_unlock(&job_lock, flags);
}

/* A job that times out keeps its record, so that the doubt lasts until it really ends. */
static void time_out_jobs(struct sched_jobs *jobs, u64 now, u64 timeout_ns)
{
	jobs->oldest = now;
	for (struct job *job = jobs->records; job < jobs->records + JOBS_PER_GPU; job++) {
		if (!job->key || !job->groups)
			continue;
		if (now - job->started < timeout_ns) {
			jobs->oldest = min(jobs->oldest, job->started);
			continue;
		}
		busy_union_end(&jobs->busy, job->groups, now);
		job->groups = 0;
		jobs->nr_doubtful += !job->doubtful;
		job->doubtful = true;
	}
}

/* @priv is the GPU's &struct sched_jobs. */
int sched_jobs_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	u64 timeout_ns = (u64)READ_ONCE(job_timeout_ms) * NSEC_PER_MSEC;
	struct sched_jobs *jobs = priv;
	unsigned int group;
	u64 now;

	__gpu_pmu_lock(&job_lock);
	now = advance_time(snapshot->now);
	if (timeout_ns && jobs->nr_recorded && now - jobs->oldest >= timeout_ns)
		time_out_jobs(jobs, now, timeout_ns);

	gpu_pmu_for_each_event(group, snapshot->wanted)
		snapshot->value[group] = busy_union_read(&jobs->busy, group, now);
	snapshot->blind = jobs->nr_doubtful || jobs->nr_unrecorded;
	snapshot->lost = jobs->lost;
	jobs->lost = false;
	WRITE_ONCE(jobs->idle, !jobs->nr_recorded && !jobs->nr_unrecorded);
	__gpu_pmu_unlock(&job_lock);
	return 0;
}

/* @jobs must be zeroed. */
int sched_jobs_init(struct sched_jobs *jobs)
{
	jobs->records = kvcalloc(JOBS_PER_GPU, sizeof(*jobs->records), GFP_KERNEL);
	if (!jobs->records)
		return -ENOMEM;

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
			end_job(&jobs->records[i], false);
		gpu_pmu_unlock(&job_lock, flags);
	}
	kvfree(jobs->records);
}
