// SPDX-License-Identifier: GPL-2.0
/*
 * Job slots. The hardware runs a job for exactly its length, and then the next one on its
 * slot, however late the interrupt is. Only the driver's part, with the tracepoint, is late.
 */

#include <linux/math64.h>
#include <linux/pm_runtime.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "model.h"
#include "model_hrtimer.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

#define JOBS_ON_A_SLOT	2

enum slot_event { START = 1, STOP, SOFT_STOP };

/* Each holds a reference that keeps the GPU resumed. */
struct job {
	struct list_head link;
	bool on_slot;
	u64 ns, ran_ns;
	u64 beats[NR_BUSES];
	u32 tgid, pid;
	u8 id;
};

static struct job *first_job(const struct gpu *gpu, unsigned int slot)
{
	const struct list_head *jobs = &gpu->jobs[slot];

	return list_empty(jobs) ? NULL : list_first_entry(jobs, struct job, link);
}

static bool is_occupied(const struct gpu *gpu, unsigned int slot)
{
	const struct job *job;

	if (slot == ANY_SLOT)
		return is_occupied(gpu, 0) || is_occupied(gpu, 1) || is_occupied(gpu, 2);
	job = first_job(gpu, slot);
	return job && job->on_slot;
}

static void mark_time(struct traced_time *time, bool running, u64 before, u64 after)
{
	if (running && !time->running) {
		time->earliest_start = before;
		time->latest_start = after;
	} else if (!running && time->running) {
		time->least_ns += before - time->latest_start;
		time->most_ns += after - time->earliest_start;
	}
	time->running = running;
}

struct traced_time jobs_traced_time(const struct gpu *gpu, unsigned int slot)
{
	struct traced_time time = gpu->truth.traced[slot];
	u64 now = ktime_get_raw_ns();

	mark_time(&time, false, now, now);
	return time;
}

/* Call it once the slot has changed. Only a start says whose job it is. */
static void announce(struct gpu *gpu, unsigned int slot, enum slot_event event,
		     const struct job *job)
{
	u64 before = ktime_get_raw_ns(), after;

	if (!is_csf(gpu))
		trace_mali_job_slots_event(gpu->number, event << 24 | slot << 16,
					   job ? job->tgid : 0, job ? job->pid : 0,
					   job ? job->id : 0);
	after = ktime_get_raw_ns();
	mark_time(&gpu->truth.traced[slot], is_occupied(gpu, slot), before, after);
	mark_time(&gpu->truth.traced[ANY_SLOT], is_occupied(gpu, ANY_SLOT), before, after);
}

static struct job *running_job(const struct gpu *gpu, unsigned int slot)
{
	struct job *job;

	list_for_each_entry(job, &gpu->jobs[slot], link)
		if (!job->on_slot || job->ran_ns < job->ns)
			return job->on_slot ? job : NULL;
	return NULL;
}

/* Returns how long it is until a job ends, or U64_MAX. */
static u64 time_to_next_end(const struct gpu *gpu)
{
	u64 ns = U64_MAX;

	for (int slot = 0; slot < NR_SLOTS; slot++) {
		const struct job *job = running_job(gpu, slot);

		if (job)
			ns = min(ns, job->ns - job->ran_ns);
	}
	return ns;
}

static void add_busy_time(struct gpu *gpu, unsigned int slot, u64 ns)
{
	gpu->truth.busy_ns[slot] += ns;
	gpu->truth.busy_millicycles[slot] += ns * gpu->traits.mhz;
}

static void run_job(struct gpu *gpu, struct job *job, u64 ns)
{
	for (int bus = 0; bus < NR_BUSES; bus++)
		gpu->truth.beats[bus] +=
			mul_u64_u64_div_u64(job->beats[bus], job->ran_ns + ns, job->ns) -
			mul_u64_u64_div_u64(job->beats[bus], job->ran_ns, job->ns);
	job->ran_ns += ns;
}

static void run_hardware(struct gpu *gpu, u64 until)
{
	if (gpu->powered)
		gpu->truth.clock_millicycles += (until - gpu->now) * gpu->traits.mhz;

	while (gpu->now < until && time_to_next_end(gpu) != U64_MAX) {
		u64 ns = min(until - gpu->now, time_to_next_end(gpu));

		for (int slot = 0; slot < NR_SLOTS; slot++) {
			struct job *job = running_job(gpu, slot);

			if (job) {
				run_job(gpu, job, ns);
				add_busy_time(gpu, slot, ns);
			}
		}
		add_busy_time(gpu, ANY_SLOT, ns);
		gpu->now += ns;
	}
	gpu->now = until;
}

static void evict(struct gpu *gpu, unsigned int slot)
{
	struct job *job;

	list_for_each_entry(job, &gpu->jobs[slot], link)
		job->on_slot = false;
}

static void free_job(struct gpu *gpu, struct job *job)
{
	kfree(job);
	gpu->truth.jobs--;
	pm_runtime_mark_last_busy(&gpu->pdev->dev);
	pm_runtime_put_autosuspend(&gpu->pdev->dev);
}

/* A job that fails takes the next one off the slot, with no event for that. */
void jobs_end_first(struct gpu *gpu, unsigned int slot, bool evict_next)
{
	struct job *job = first_job(gpu, slot);

	if (!is_occupied(gpu, slot))
		return;

	list_del(&job->link);
	if (evict_next)
		evict(gpu, slot);
	announce(gpu, slot, STOP, NULL);
	free_job(gpu, job);
}

/* Both jobs leave the slot, with one event, and start again when the lock is dropped. */
void jobs_soft_stop(struct gpu *gpu, unsigned int slot)
{
	if (!is_occupied(gpu, slot))
		return;

	evict(gpu, slot);
	announce(gpu, slot, SOFT_STOP, NULL);
}

void jobs_cancel(struct gpu *gpu, unsigned int slot)
{
	while (is_occupied(gpu, slot))
		jobs_end_first(gpu, slot, false);
}

static void free_jobs(struct gpu *gpu, unsigned int slot)
{
	struct job *job;

	while ((job = first_job(gpu, slot))) {
		list_del(&job->link);
		free_job(gpu, job);
	}
}

void jobs_drop(struct gpu *gpu, unsigned int slot)
{
	jobs_soft_stop(gpu, slot);
	free_jobs(gpu, slot);
}

/* As when their process dies: only the running job's end is traced, and it looks like any other. */
void jobs_kill(struct gpu *gpu, unsigned int slot)
{
	jobs_end_first(gpu, slot, true);
	free_jobs(gpu, slot);
}

static void fill_slot(struct gpu *gpu, unsigned int slot)
{
	unsigned int position = 0;
	struct job *job;

	list_for_each_entry(job, &gpu->jobs[slot], link) {
		if (position++ == JOBS_ON_A_SLOT)
			break;
		if (!job->on_slot) {
			job->on_slot = true;
			announce(gpu, slot, START, job);
		}
	}
}

/* Takes the lock, and brings the GPU up to the present. */
unsigned long gpu_lock(struct gpu *gpu)
{
	unsigned long flags;
	struct job *job;

	spin_lock_irqsave(&gpu->lock, flags);
	run_hardware(gpu, ktime_get_raw_ns());
	for (int slot = 0; slot < NR_SLOTS; slot++)
		while ((job = first_job(gpu, slot)) && job->ran_ns == job->ns)
			jobs_end_first(gpu, slot, false);
	return flags;
}

/* Starts the jobs that can start, and drops the lock. */
void gpu_unlock(struct gpu *gpu, unsigned long flags)
{
	for (int slot = 0; gpu->powered && slot < NR_SLOTS; slot++)
		fill_slot(gpu, slot);
	if (is_occupied(gpu, ANY_SLOT))
		hrtimer_start(&gpu->job_timer, time_to_next_end(gpu), HRTIMER_MODE_REL);
	spin_unlock_irqrestore(&gpu->lock, flags);
}

static enum hrtimer_restart job_interrupt(struct hrtimer *timer)
{
	struct gpu *gpu = container_of(timer, struct gpu, job_timer);

	gpu_unlock(gpu, gpu_lock(gpu));
	return HRTIMER_NORESTART;
}

int jobs_add(struct gpu *gpu, unsigned int slot, u64 ns, const u64 *beats)
{
	struct job *job = kzalloc(sizeof(*job), GFP_KERNEL);
	unsigned long flags;
	int err;

	if (!job)
		return -ENOMEM;

	*job = (struct job) { .ns = ns, .tgid = current->tgid, .pid = current->pid };
	memcpy(job->beats, beats, sizeof(job->beats));

	/* The device's lock keeps an unbind from missing this job. */
	device_lock(&gpu->pdev->dev);
	err = gpu->bound ? pm_runtime_resume_and_get(&gpu->pdev->dev) : -ENODEV;
	if (err) {
		kfree(job);
	} else {
		flags = gpu_lock(gpu);
		job->id = gpu->next_job_id++;
		list_add_tail(&job->link, &gpu->jobs[slot]);
		gpu->truth.jobs++;
		gpu_unlock(gpu, flags);
	}
	device_unlock(&gpu->pdev->dev);
	return err;
}

void jobs_init(struct gpu *gpu)
{
	for (int slot = 0; slot < NR_SLOTS; slot++)
		INIT_LIST_HEAD(&gpu->jobs[slot]);
	hrtimer_setup(&gpu->job_timer, job_interrupt, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
}
