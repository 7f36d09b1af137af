// SPDX-License-Identifier: GPL-2.0
/*
 * The part of a timeline that is about the CPUs, and each process's time, jobs and frames. Any
 * process may use a GPU later on, so the CPU time of all is kept, and tracks are made at the end.
 */

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "measure/frames.h"
#include "measure/job_log.h"
#include "measure/process_log.h"
#include "measure/tasks.h"
#include "measure/time_grid.h"
#include "system/births.h"
#include "system/cpus.h"

/* The kernel reports on a running job every 4 ms. */
#define LAST_REPORTS_US		10000

/*
 * What has been recorded of one process, which is known by @pid and the time @born. @name is NULL
 * for one that gets no tracks. @pid_is_taken is set if an earlier one with tracks had the same
 * @pid. @number is its place in &process_log.named when it got its name.
 */
struct account {
	uint32_t pid;
	uint64_t born;
	bool pid_is_taken;
	char *name;
	size_t number;
	uint64_t gpu_ns;
	struct amounts cpu;
	struct gpu_account {
		const struct recording *recording;
		struct amounts time;
	} *gpus;
	size_t nr_gpus;
	uint64_t *frames;
	size_t nr_frames;
};

/* A sample with a copy of its job. */
struct waiting_sample {
	struct task_sample sample;
	struct job_report report;
};

/**
 * struct process_log - what has been recorded
 * @cpus: the recording of CPU time
 * @tasks: the recording of GPU time
 * @samples: those of @tasks that wait for @cpus to tell of new processes
 * @nr_samples: how many there are
 * @jobs: the jobs from the samples that no longer wait
 * @frames: the recording of frames
 * @new_frames: those that wait as @samples do
 * @nr_new_frames: how many there are
 * @frame_doubts: see &timeline.frame_doubts
 * @own_pid: our process
 * @command_pid: that of the user's command, or 0
 * @grid: the intervals
 * @end: when the last ended, or NEVER while there are more
 * @checked: the interval that began with the last process_log_check()
 * @busy_ns: the CPUs' time in the current interval, summed
 * @load: the same for each interval, as the mean of the CPUs
 * @gaps: where CPU time is missing, in order
 * @nr_gaps: how many there are
 * @tree: every &struct account
 * @named: those that have a name
 * @nr_named: how many there are
 */
struct process_log {
	struct cpus cpus;
	struct tasks tasks;
	struct waiting_sample *samples;
	size_t nr_samples;
	struct job_log jobs;
	struct frames frames;
	struct frame *new_frames;
	size_t nr_new_frames;
	struct track frame_doubts;
	uint32_t own_pid;
	uint32_t command_pid;
	struct time_grid grid;
	uint64_t end;
	size_t checked;
	uint64_t busy_ns;
	struct amounts load;
	struct stretch *gaps;
	size_t nr_gaps;
	void *tree;
	struct account **named;
	size_t nr_named;
};

/* Merges @gap with the earlier gaps that it touches. */
static void add_gap(struct process_log *log, struct stretch gap)
{
	while (log->nr_gaps && log->gaps[log->nr_gaps - 1].end >= gap.first) {
		struct stretch earlier = log->gaps[--log->nr_gaps];

		gap = (struct stretch){ MIN(gap.first, earlier.first), MAX(gap.end, earlier.end) };
	}
	log->gaps = append(log->gaps, &log->nr_gaps, sizeof(gap));
	log->gaps[log->nr_gaps - 1] = gap;
}

static int compare_accounts(const void *a, const void *b)
{
	const struct account *left = a, *right = b;

	if (left->pid != right->pid)
		return compare_numbers(left->pid, right->pid);
	return compare_numbers(left->born, right->born);
}

/* Returns the account of the process that had @pid at @time, which is added if need be. */
static struct account *find_account(struct process_log *log, uint32_t pid, uint64_t time)
{
	struct account key = { .pid = pid, .born = birth_before(pid, time) };

	return tree_find_or_add(&log->tree, &key, sizeof(key), compare_accounts);
}

static void name_account(struct process_log *log, struct account *account, const char *name)
{
	if (!account->name) {
		account->number = log->nr_named;
		log->named = append(log->named, &log->nr_named, sizeof(account));
		log->named[log->nr_named - 1] = account;
	}
	free(account->name);
	account->name = must(strdup(name));
}

/* Our own time is left out: it would put a new figure into each interval of an idle machine. */
static void take_cpu_time(void *context, uint32_t pid, uint64_t since, uint64_t ns)
{
	struct process_log *log = context;

	if (!pid || pid == log->own_pid || !log->grid.nr_times)
		return;
	log->busy_ns += ns;
	amounts_add(&find_account(log, pid, since)->cpu, current_interval(&log->grid), ns);
}

static void keep_sample(void *context, const struct task_sample *sample)
{
	struct process_log *log = context;

	if (sample->job->submitted > log->end)
		return;
	/* perf's note of a full buffer comes with a sample that says nothing. */
	if (!sample->ns && !sample->job->ended)
		return;
	log->samples = append(log->samples, &log->nr_samples, sizeof(*log->samples));
	log->samples[log->nr_samples - 1] = (struct waiting_sample){
		*sample, { *sample->job, sample->written, sample->ns }
	};
}

static void keep_frame(void *context, const struct frame *frame)
{
	struct process_log *log = context;

	log->new_frames = append(log->new_frames, &log->nr_new_frames, sizeof(*frame));
	log->new_frames[log->nr_new_frames - 1] = *frame;
}

static struct amounts *time_on(struct account *account, const struct recording *recording)
{
	size_t i = 0;

	while (i < account->nr_gpus && account->gpus[i].recording != recording)
		i++;
	if (i == account->nr_gpus)
		account->gpus = append(account->gpus, &account->nr_gpus, sizeof(*account->gpus));
	account->gpus[i].recording = recording;
	return &account->gpus[i].time;
}

static void take_gpu_time(struct process_log *log, const struct task_sample *sample,
			  const struct job_report *report)
{
	struct recording *recording = sample->part->recording;
	struct account *account;
	struct time_span span;

	if (!recording)
		return;
	account = find_account(log, sample->pid, sample->time);
	name_account(log, account, sample->pid ? sample->name : "others");
	span = job_log_add(&log->jobs, recording, account->number, report);
	amounts_spread(time_on(account, recording), &log->grid, span.begin, span.end, sample->ns);
	account->gpu_ns += sample->ns;
	/* The process may draw with libraries of its own, as in a container. */
	frames_follow(&log->frames, sample->pid);
}

static void take_frame(struct process_log *log, const struct frame *frame)
{
	uint64_t time = frame->time;
	struct account *account;

	if (time < log->grid.times[0] || time > log->end)
		return;
	account = find_account(log, frame->pid, time);
	/* Without a gpu_task PMU, no sample will name it. */
	if (!account->nr_frames && !account->nr_gpus) {
		char *path = format_text("%u/comm", frame->pid), *name = read_text("/proc", path);

		if (name || !account->name)
			name_account(log, account, name ?: "exited");
		free(name);
		free(path);
	}
	/* Two threads' frames may come through the layer's pipe out of order. */
	if (account->nr_frames)
		time = MAX(time, account->frames[account->nr_frames - 1]);
	account->frames = append(account->frames, &account->nr_frames, sizeof(time));
	account->frames[account->nr_frames - 1] = time;
}

/* Returns the time up to which it has taken everything. */
static uint64_t drain(struct process_log *log)
{
	size_t interval = current_interval(&log->grid);
	uint64_t now;

	tasks_drain(&log->tasks);
	frames_drain(&log->frames);
	now = monotonic_ns();
	if (!cpus_drain(&log->cpus, now) && log->end == NEVER)
		add_gap(log, (struct stretch){ interval, interval + 1 });

	for (size_t i = 0; i < log->nr_new_frames; i++)
		take_frame(log, &log->new_frames[i]);
	log->nr_new_frames = 0;
	for (size_t i = 0; i < log->nr_samples; i++)
		take_gpu_time(log, &log->samples[i].sample, &log->samples[i].report);
	log->nr_samples = 0;
	return now;
}

/* Call it when the ticker wakes early, so that no buffer runs over. */
void process_log_drain(struct process_log *log)
{
	drain(log);
}

static void begin_interval(struct process_log *log, uint64_t now)
{
	grid_begin_interval(&log->grid, now);
	log->busy_ns = 0;
}

void process_log_end_interval(struct process_log *log)
{
	uint64_t now = drain(log);

	amounts_add(&log->load, current_interval(&log->grid),
		    log->busy_ns / MAX(log->cpus.nr_online, 1));
	begin_interval(log, now);
}

/* Ends an interval, and follows CPUs and GPUs. It takes too long to call for each interval. */
void process_log_check(struct process_log *log, const struct monitor *monitor)
{
	size_t first = log->checked;
	uint64_t begin = log->grid.times[first], end;

	tasks_update(&log->tasks, monitor);
	frames_check(&log->frames);
	process_log_end_interval(log);
	log->checked = current_interval(&log->grid);
	if (!cpus_check(&log->cpus))
		add_gap(log, (struct stretch){ first, log->checked + 1 });

	end = log->grid.times[log->checked];
	track_add(&log->frame_doubts, begin, end, log->frames.doubtful_until > begin);
	for (struct partition *part = monitor->first; part; part = part->next) {
		struct task_state state = part->tasks;
		struct recording *recording = part->recording;

		if (recording && (state.recording || state.lost))
			track_add(&recording->process_losses, begin, end, state.lost);
	}
}

/* Call it before child_prepare(), so that the command's environment has the Vulkan layer. */
struct process_log *process_log_prepare(bool with_command)
{
	struct process_log *log = must(calloc(1, sizeof(*log)));

	log->own_pid = getpid();
	log->end = NEVER;
	log->tasks = (struct tasks){ .take = keep_sample, .context = log, .per_job = true };
	log->frames = (struct frames){ .take = keep_frame, .context = log, .of_everyone = true };
	log->cpus = (struct cpus){ .take = take_cpu_time, .context = log };
	frames_start(&log->frames);
	if (with_command)
		frames_prepare_commands(&log->frames);
	return log;
}

/* @child may be NULL. */
void process_log_start(struct process_log *log, const struct monitor *monitor,
		       const struct child *child)
{
	struct partition *part;
	uint64_t now;
	int error;

	if (child) {
		log->command_pid = child->pid;
		name_account(log, find_account(log, child->pid, 0), basename(child->name));
		frames_follow(&log->frames, child->pid);
	}

	error = cpus_start(&log->cpus);
	if (error)
		notice("cannot record the CPUs: %s", strerror(error));
	tasks_update(&log->tasks, monitor);
	for_each_partition(part, monitor) {
		error = part->tasks.error;
		if (error)
			notice("cannot record the processes on %s: %s", part->name,
			       strerror(error));
	}

	now = monotonic_ns();
	cpus_drain(&log->cpus, now);
	begin_interval(log, now);
}

void process_log_watch(const struct process_log *log, struct ticker *ticker)
{
	ticker_watch(ticker, log->cpus.fd);
	ticker_watch(ticker, log->tasks.fd);
	ticker_watch(ticker, log->frames.fd);
}

static struct track cpu_track(const struct process_log *log, const struct amounts *amounts)
{
	return amounts_track(amounts, &log->grid, log->gaps, log->nr_gaps);
}

static struct process_tracks make_process(const struct process_log *log, struct account *account)
{
	struct process_tracks process = {
		.pid = account->pid,
		.pid_is_taken = account->pid_is_taken,
		.name = account->name,
		.gpus = must(calloc(account->nr_gpus + 1, sizeof(*process.gpus))),
		.nr_gpus = account->nr_gpus,
		.frames = account->frames,
		.nr_frames = account->nr_frames,
	};

	if (account->pid)
		process.cpu = cpu_track(log, &account->cpu);
	for (size_t i = 0; i < account->nr_gpus; i++) {
		process.gpus[i].recording = account->gpus[i].recording;
		amounts_level(&account->gpus[i].time, &log->grid);
		process.gpus[i].track = amounts_track(&account->gpus[i].time, &log->grid, NULL, 0);
	}
	return process;
}

static int busiest_first(const void *a, const void *b)
{
	const struct account *left = *(void * const *)a, *right = *(void * const *)b;

	return compare_numbers(right->gpu_ns, left->gpu_ns) ?: compare_accounts(left, right);
}

static int by_pid_and_birth(const void *a, const void *b)
{
	return compare_accounts(*(void * const *)a, *(void * const *)b);
}

/* The command stays first. No process that had its PID before it can be among the others. */
static void order_named(struct process_log *log)
{
	size_t first = !!log->command_pid, count = log->nr_named - first;
	struct account **others;

	if (!count)
		return;
	others = log->named + first;
	qsort(others, count, sizeof(*others), by_pid_and_birth);
	for (size_t i = 0; i < count; i++)
		others[i]->pid_is_taken = (first && others[i]->pid == log->command_pid) ||
					  (i && others[i]->pid == others[i - 1]->pid);
	qsort(others, count, sizeof(*others), busiest_first);
}

static void make_processes(struct process_log *log, struct timeline *timeline)
{
	size_t *places = must(calloc(log->nr_named + 1, sizeof(*places)));

	order_named(log);
	timeline->nr_processes = log->nr_named;
	timeline->processes = must(calloc(log->nr_named + 1, sizeof(*timeline->processes)));
	for (size_t i = 0; i < log->nr_named; i++) {
		timeline->processes[i] = make_process(log, log->named[i]);
		places[log->named[i]->number] = i;
	}
	job_log_finish(&log->jobs, timeline, places);
	free(places);
}

/* Call it right after process_log_check(). */
void process_log_finish(struct process_log *log, struct timeline *timeline)
{
	log->end = log->grid.times[current_interval(&log->grid)];
	/* A job that has only just started would be missing, and its ring would look idle. */
	usleep(LAST_REPORTS_US);
	drain(log);

	/* Even if every interval of the GPUs had to be left out, a plot needs a time axis. */
	if (!timeline->end) {
		timeline->begin = log->grid.times[0];
		timeline->end = log->end;
	}
	/* From within a PID namespace, a process outside it looks the same as an idle CPU. */
	if (pids_are_the_hosts())
		timeline->cpu = cpu_track(log, &log->load);
	else
		notice("the load of all CPUs cannot be seen from within a PID namespace");
	timeline->frame_doubts = log->frame_doubts;
	timeline->frames_unseen = log->frames.unseen;
	make_processes(log, timeline);
}
