// SPDX-License-Identifier: GPL-2.0
/* Measures one run: of a command, of running processes, or of the whole machine. */

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/ticker.h"
#include "measure/estimate.h"
#include "measure/own_time.h"
#include "measure/results.h"
#include "measure/trial.h"

#define ATTACH_ATTEMPTS	5

/**
 * struct trial - a run that is under way
 * @run: what it has measured
 * @plan: what it is to measure
 * @monitor: counts everyone's work
 * @child: the plan's command, if it has one
 * @ticker: at each tick, the monitor looks for GPUs that have come or gone
 * @gpu_times: the measured processes' time on each partition that was there at the start
 * @nr_gpu_times: how many there are
 * @cpu_time: their CPU time, unless the command's whole life is measured
 * @may_miss_threads: threads began while events were being attached to the others
 */
struct trial {
	struct run *run;
	const struct plan *plan;
	struct monitor *monitor;
	struct child *child;
	struct ticker ticker;
	struct own_time *gpu_times;
	size_t nr_gpu_times;
	struct own_time cpu_time;
	bool may_miss_threads;
};

/* Does not return unless each of the plan's PIDs is that of a process. */
void plan_find_processes(struct plan *plan)
{
	plan->exits = must(calloc(plan->pids.count + 1, sizeof(*plan->exits)));
	for (size_t i = 0; i < plan->pids.count; i++) {
		plan->exits[i] = open_pidfd(plan->pids.each[i]);
		if (plan->exits[i] >= 0)
			continue;
		if (errno == EINVAL || errno == ENOENT)
			die("%d is a thread, and not a process", plan->pids.each[i]);
		die("cannot watch process %d: %s", plan->pids.each[i], strerror(errno));
	}
}

void plan_watch_frames(struct plan *plan)
{
	if (!plan->command && !plan->pids.count)
		return;
	plan->tally = must(malloc(sizeof(*plan->tally)));
	frame_tally_start(plan->tally, !plan->pids.count);
}

/* Returns NULL, or a clause that says which frames cannot be seen. */
const char *frames_unseen(const struct plan *plan)
{
	return plan->tally ? plan->tally->frames.unseen : "frames need a command or --pid";
}

/* Returns one of &plan.exits, or -1. */
int first_living_process(const struct plan *plan)
{
	for (size_t i = 0; i < plan->pids.count; i++) {
		if (!pidfd_exits_by(plan->exits[i], 0))
			return plan->exits[i];
	}
	return -1;
}

static bool begins_amid_work(const struct plan *plan)
{
	return !plan->command || plan->pids.count || plan->delay_ns;
}

static bool is_whole_life(const struct plan *plan)
{
	return !begins_amid_work(plan) && !plan->duration_ns;
}

static void open_own_times(struct trial *trial, const struct pids *threads, bool complain)
{
	bool from_exec = !trial->plan->pids.count;

	for (size_t i = 0; i < trial->nr_gpu_times; i++) {
		const struct partition *part = trial->run->results[i].part;
		int error = 0;

		if (part->counting || part->error == EACCES)
			error = own_gpu_time_open(&trial->gpu_times[i], part, threads, from_exec);
		/* Without permission, the monitor's note has said so. */
		if (error && complain && !(error == EACCES && trial->monitor->denied && from_exec))
			notice("cannot count the %s own time on %s: %s",
			       from_exec ? "command's" : "processes'", part->name, strerror(error));
	}
	if (!is_whole_life(trial->plan))
		own_cpu_time_open(&trial->cpu_time, threads, from_exec);
}

static void close_own_times(struct trial *trial)
{
	for (size_t i = 0; i < trial->nr_gpu_times; i++)
		own_time_close(&trial->gpu_times[i]);
	own_time_close(&trial->cpu_time);
}

/* A thread that begins meanwhile may or may not inherit the events, so all start over. */
static void attach_to_processes(struct trial *trial)
{
	for (int attempt = 0; attempt < ATTACH_ATTEMPTS; attempt++) {
		struct pids threads = threads_of(&trial->plan->pids);

		close_own_times(trial);
		open_own_times(trial, &threads, !attempt);
		trial->may_miss_threads = has_new_threads(&trial->plan->pids, &threads);
		free(threads.each);
		if (!trial->may_miss_threads)
			return;
	}
}

static void attach(struct trial *trial)
{
	const struct plan *plan = trial->plan;

	trial->nr_gpu_times = trial->run->nr_results;
	trial->gpu_times = must(calloc(trial->nr_gpu_times + 1, sizeof(*trial->gpu_times)));
	if (plan->pids.count) {
		for (size_t i = 0; i < plan->pids.count; i++)
			frames_follow(&plan->tally->frames, plan->pids.each[i]);
		attach_to_processes(trial);
	} else if (plan->command) {
		frames_follow(&plan->tally->frames, trial->child->pid);
		open_own_times(trial, &(struct pids){ &trial->child->pid, 1 }, true);
	}
}

/* Whether the command or the processes have ended. A request to stop goes to the command. */
static bool is_over(struct trial *trial)
{
	const struct plan *plan = trial->plan;

	if (plan->pids.count) {
		trial->ticker.watched[0] = first_living_process(plan);
		if (trial->ticker.watched[0] < 0)
			return true;
	}
	return plan->command ? child_has_exited(trial->child) : ticker_stop_signal();
}

/* Waits no longer than until @end, and takes in frames. Returns whether a tick has come. */
static bool wait_for_tick(struct trial *trial, uint64_t end)
{
	struct frame_tally *tally = trial->plan->tally;
	bool tick;

	trial->ticker.alarm = tally ? MIN(end, monotonic_ns() + FRAME_TALLY_INTERVAL_NS) : end;
	tick = ticker_wait(&trial->ticker, -1) == WAKE_TICK;
	if (tally && monotonic_ns() < end && !is_over(trial)) {
		if (tick)
			frames_check(&tally->frames);
		frame_tally_update(tally);
	}
	return tick;
}

static void leave_out_start(struct trial *trial)
{
	uint64_t end = monotonic_ns() + trial->plan->delay_ns;

	while (monotonic_ns() < end) {
		if (!is_over(trial)) {
			wait_for_tick(trial, end);
			continue;
		}
		if (trial->plan->command && child_has_exited(trial->child)) {
			child_wait(trial->child);
			child_pass_on_failure(trial->child);
		} else if (trial->plan->command) {
			child_end(trial->child);
		}
		die("nothing was measured, as the run ended before its --delay was over");
	}
}

/* Returns when the run began. */
static uint64_t begin(struct trial *trial)
{
	const struct plan *plan = trial->plan;
	uint64_t began;

	ticker_start(&trial->ticker, estimate_interval(trial->monitor));
	trial->ticker.endless = plan->command;
	ticker_watch(&trial->ticker, -1);
	if (plan->tally)
		ticker_watch(&trial->ticker, plan->tally->frames.fd);
	if (plan->command && begins_amid_work(plan))
		child_start(trial->child);
	if (plan->delay_ns)
		leave_out_start(trial);
	if (plan->tally)
		frames_check(&plan->tally->frames);

	estimate_begin(trial->monitor);
	monitor_read(trial->monitor);
	began = monotonic_ns();
	if (plan->tally)
		plan->tally->begin = began;
	if (!begins_amid_work(plan)) {
		child_start(trial->child);
		return began;
	}
	for (size_t i = 0; i < trial->nr_gpu_times; i++)
		own_time_restart(&trial->gpu_times[i]);
	own_time_restart(&trial->cpu_time);
	return began;
}

/*
 * A late source delivers earlier work for as long as its delay. So if the GPU may have been at
 * work, the first interval is that long, and its counts are the most that can be of earlier work.
 */
static void follow(struct trial *trial, uint64_t began)
{
	uint64_t end = trial->plan->duration_ns ? began + trial->plan->duration_ns : NEVER;
	uint64_t first_ns = begins_amid_work(trial->plan) ? longest_delay(trial->monitor) : 0;

	trial->ticker.deadline = began + (first_ns ?: trial->ticker.interval_ns);
	while (!is_over(trial) && monotonic_ns() < end) {
		if (!wait_for_tick(trial, end))
			continue;
		monitor_update(trial->monitor);
		if (first_ns)
			results_note_earlier_work(trial->run);
		first_ns = 0;
		results_add(trial->run, trial->monitor);
	}

	trial->run->elapsed_ns = monotonic_ns() - began;
	monitor_read(trial->monitor);
	if (first_ns)
		results_note_earlier_work(trial->run);
}

/* The processes' GPU time is also doubtful if it lacks a kind of work that other rows have. */
static void read_own_times(struct trial *trial)
{
	struct run *run = trial->run;

	for (size_t i = 0; i < trial->nr_gpu_times; i++) {
		struct result *result = &run->results[i];

		result->own_ns = own_time_read(&trial->gpu_times[i], &result->own_doubtful);
		result->own_doubtful |= task_pmu_misses_more(result->part) ||
					trial->may_miss_threads;
	}
	run->cpu_ns = own_time_read(&trial->cpu_time, &run->cpu_doubtful);
	run->cpu_doubtful |= trial->may_miss_threads;
}

static double timeval_ns(struct timeval time)
{
	return time.tv_sec * NSEC_PER_SEC + time.tv_usec * 1000ULL;
}

/* A command that outlasts the run is ended, as under perf stat --timeout, and has not failed. */
static void end_command(struct trial *trial)
{
	struct child *child = trial->child;
	struct run *run = trial->run;

	if (child_has_exited(child)) {
		child_wait(child);
	} else {
		child_end(child);
		child->status = 0;
	}
	run->status = child_status(child);
	if (!is_whole_life(trial->plan))
		return;
	run->user_ns = timeval_ns(child->usage.ru_utime);
	run->system_ns = timeval_ns(child->usage.ru_stime);
	run->cpu_ns = run->user_ns + run->system_ns;
}

static bool subject_goes_on(const struct trial *trial)
{
	if (trial->plan->pids.count)
		return first_living_process(trial->plan) >= 0;
	return !child_has_exited(trial->child);
}

/* Fills in @run and, if the plan has a command, @child. */
void measure_run(struct run *run, const struct plan *plan, struct monitor *monitor,
		 struct child *child)
{
	struct trial trial = { .run = run, .plan = plan, .monitor = monitor, .child = child };
	uint64_t began;

	*run = (struct run){ .user_ns = NAN, .system_ns = NAN, .pacing = no_frames };
	if (plan->command)
		child_prepare(child, plan->command, STDOUT_FILENO);
	run->subject = plan->pids;
	if (plan->command && !plan->pids.count)
		run->subject = (struct pids){ &child->pid, 1 };
	results_begin(run, monitor);
	attach(&trial);

	began = begin(&trial);
	follow(&trial, began);
	read_own_times(&trial);
	results_add(run, monitor);
	if (plan->tally)
		run->pacing = frame_tally_finish(plan->tally, began + run->elapsed_ns,
						 subject_goes_on(&trial));
	results_end(run, monitor);
	estimate_end(run);

	close_own_times(&trial);
	free(trial.gpu_times);
	if (plan->command)
		end_command(&trial);
}
