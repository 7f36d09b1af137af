// SPDX-License-Identifier: GPL-2.0
/* Puts the kernel's samples together into jobs, and those onto their rings. */

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "measure/job_log.h"

/* A ring is named for the first of these that it counts towards. Compute is part of render. */
static const struct {
	enum gpu_task_event group;
	const char *name;
} engines[] = {
	{ GPU_TASK_COMPUTE_BUSY, "compute" },
	{ GPU_TASK_RENDER_BUSY, "render" },
	{ GPU_TASK_COPY_BUSY, "copy" },
	{ GPU_TASK_MEDIA_BUSY, "media" },
	{ GPU_TASK_BUSY, "other" },
};

#define NR_ENGINES	(sizeof(engines) / sizeof(*engines))

struct ring_key {
	struct recording *recording;
	uint32_t number;
	struct job_ring *ring;
};

/* The job is @ring->jobs[@index]. */
struct running_job {
	uint64_t id;
	struct job_ring *ring;
	size_t index;
};

static int compare_rings(const void *a, const void *b)
{
	const struct ring_key *left = a, *right = b;

	if (left->recording != right->recording)
		return compare_numbers((uintptr_t)left->recording, (uintptr_t)right->recording);
	return compare_numbers(left->number, right->number);
}

static int compare_ids(const void *a, const void *b)
{
	const struct running_job *left = a, *right = b;

	return compare_numbers(left->id, right->id);
}

static size_t engine_of(uint32_t groups)
{
	size_t engine = 0;

	while (engine < NR_ENGINES - 1 && !(groups & 1U << engines[engine].group))
		engine++;
	return engine;
}

static struct job_ring *find_ring(struct job_log *log, struct recording *recording,
				  const struct gpu_task_job *job)
{
	struct ring_key key = { .recording = recording, .number = job->ring }, *found;

	if (!job->started)
		return &recording->never_ran;
	found = tree_find_or_add(&log->rings, &key, sizeof(key), compare_rings);
	if (found->ring)
		return found->ring;

	found->ring = must(calloc(1, sizeof(*found->ring)));
	found->ring->groups = job->groups;
	recording->rings = append(recording->rings, &recording->nr_rings, sizeof(found->ring));
	recording->rings[recording->nr_rings - 1] = found->ring;
	return found->ring;
}

static struct job *find_job(struct job_log *log, struct recording *recording,
			    const struct gpu_task_job *job)
{
	struct running_job key = { .id = job->id };
	struct running_job **found = tfind(&key, &log->running, compare_ids);
	struct running_job *running = found ? *found : NULL;

	if (running) {
		key = *running;
	} else {
		key.ring = find_ring(log, recording, job);
		key.index = key.ring->nr_jobs;
		key.ring->jobs = append(key.ring->jobs, &key.ring->nr_jobs, sizeof(struct job));
	}

	if (running && job->ended) {
		tdelete(running, &log->running, compare_ids);
		free(running);
	} else if (!running && !job->ended) {
		tree_find_or_add(&log->running, &key, sizeof(key), compare_ids);
	}
	return &key.ring->jobs[key.index];
}

/* Returns the time in which the report's GPU time was spent. */
struct time_span job_log_add(struct job_log *log, struct recording *recording, size_t process,
			     const struct job_report *report)
{
	const struct gpu_task_job *told = &report->job;
	struct job *job = find_job(log, recording, told);
	struct time_span span = { MAX(job->ended, told->started), told->ended ?: report->time };

	job->submitted = told->submitted;
	job->started = told->started ?: span.end;
	job->ended = MAX(span.end, job->started);
	job->unfinished = !told->ended;
	job->gpu_ns += report->ns;
	job->process = process;
	return span;
}

static int by_start(const void *a, const void *b)
{
	const struct job *left = a, *right = b;

	return compare_numbers(left->started, right->started) ?:
	       compare_numbers(left->ended, right->ended);
}

static void finish_ring(struct job_ring *ring, const size_t *places)
{
	if (ring->nr_jobs)
		qsort(ring->jobs, ring->nr_jobs, sizeof(*ring->jobs), by_start);
	for (size_t i = 0; i < ring->nr_jobs; i++) {
		struct job *job = &ring->jobs[i];

		job->process = places[job->process];
		/* Its last sample was lost, or it was stopped and ran again after later jobs. */
		if (i + 1 < ring->nr_jobs && job->ended > job[1].started) {
			job->ended = job[1].started;
			job->unfinished = true;
		}
		ring->gpu_ns += job->gpu_ns;
	}
}

static int busiest_ring_first(const void *a, const void *b)
{
	const struct job_ring *left = *(void * const *)a, *right = *(void * const *)b;

	return compare_numbers(right->gpu_ns, left->gpu_ns);
}

static void finish_recording(struct recording *recording, const size_t *places)
{
	unsigned int counts[NR_ENGINES] = {};

	finish_ring(&recording->never_ran, places);
	if (!recording->nr_rings)
		return;
	for (size_t i = 0; i < recording->nr_rings; i++)
		finish_ring(recording->rings[i], places);
	qsort(recording->rings, recording->nr_rings, sizeof(*recording->rings), busiest_ring_first);
	for (size_t i = 0; i < recording->nr_rings; i++) {
		struct job_ring *ring = recording->rings[i];
		size_t engine = engine_of(ring->groups);

		ring->name = format_text("%s ring %u", engines[engine].name, ++counts[engine]);
	}
}

/* A job that was added with process N belongs to @timeline->processes[@places[N]]. */
void job_log_finish(struct job_log *log, struct timeline *timeline, const size_t *places)
{
	for (struct recording *each = timeline->first; each; each = each->next)
		finish_recording(each, places);
	tdestroy(log->rings, free);
	tdestroy(log->running, free);
}
