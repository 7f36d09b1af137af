/* SPDX-License-Identifier: GPL-2.0 */
/* The jobs that are outstanding on each GPU, and the busy time that they make. */
#ifndef GPU_PMU_SCHED_JOBS_H
#define GPU_PMU_SCHED_JOBS_H

#include <linux/gpu_pmu_job.h>

#include "sources/busy_union.h"

/**
 * struct sched_jobs - one GPU's jobs. gpu_pmu_job_lock protects all of it.
 * @records: its own room for jobs, so that no other GPU can use it up
 * @nr_records: its length
 * @free: the records that are not in use
 * @max_running: how many of them running jobs may take
 * @queue: shares out the others among the users whose jobs have not started
 * @reported: the jobs as gpu_pmu_task sees them
 * @oldest: no job that still counts began before this
 * @busy: their time
 * @nr_recorded: the running jobs that have a record
 * @nr_doubts: for each group, how many reasons there are to doubt it now
 * @doubtful: the groups that have any
 * @doubt: what has been in doubt since the last snapshot
 * @unrecorded_sum: the sum of a hash of each job that found no free record and has not ended
 * @unrecorded_groups: those jobs' groups. Together they add 1 to each group's @nr_doubts.
 * @idle: see &struct gpu_pmu_desc; the core reads it without the lock
 */
struct sched_jobs {
	struct job *records;
	unsigned int nr_records;
	struct hlist_head free;
	unsigned int max_running;
	struct gpu_pmu_quota queue;
	struct gpu_pmu_jobs reported;
	u64 oldest;
	struct busy_union busy;
	unsigned int nr_recorded;
	unsigned int nr_doubts[NR_GROUPS];
	u8 doubtful;
	struct busy_doubt doubt;
	u64 unrecorded_sum;
	u8 unrecorded_groups;
	bool idle;
};

/**
 * enum sched_job_end - what sched_job_end() found
 * @SCHED_NO_JOB: no running job has that key
 * @SCHED_JOB_ENDED: a job that was begun with groups, or with a doubt
 * @SCHED_MARKER_ENDED: a marker from sched_job_mark()
 */
enum sched_job_end {
	SCHED_NO_JOB,
	SCHED_JOB_ENDED,
	SCHED_MARKER_ENDED,
};

int sched_jobs_init(struct sched_jobs *jobs, unsigned int max_running, unsigned int max_queued);
void sched_jobs_destroy(struct sched_jobs *jobs);
int sched_jobs_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot);

/* A key is an address that stands for a job while that is outstanding. It is only compared. */
void sched_job_queue(struct sched_jobs *jobs, const void *key);
void sched_job_begin(struct sched_jobs *jobs, const void *key, unsigned long ring, u8 groups,
		     u8 doubtful);
void sched_job_mark(struct sched_jobs *jobs, const void *marker, const void *key);
enum sched_job_end sched_job_end(const void *key, bool mistimed);
void sched_job_end_unrecorded(struct sched_jobs *jobs, const void *key, u8 groups);
void sched_jobs_forget_unrecorded(struct sched_jobs *jobs);

/* All GPUs share the hash table, since a fence that signals does not name its GPU. */
#define SCHED_BUCKET_BITS	13
extern struct hlist_head sched_buckets[1 << SCHED_BUCKET_BITS];

static inline struct hlist_head *sched_bucket_of(const void *key)
{
	return &sched_buckets[hash_ptr(key, SCHED_BUCKET_BITS)];
}

/* Takes no lock, so that the many fences that are no job cost next to nothing. */
static inline bool sched_job_may_exist(const void *key)
{
	return !hlist_empty(sched_bucket_of(key));
}

#endif
