// SPDX-License-Identifier: GPL-2.0
/*
 * The part of a timeline that is about the CPUs and about each process. Any process may
 * use a GPU later on, so the CPU time of all is kept, and tracks are made at the end.
 */

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "measure/tasks.h"
#include "measure/workload.h"
#include "system/births.h"
#include "system/cpus.h"

/* The kernel's PROC_PID_INIT_INO. */
#define FIRST_PID_NAMESPACE	0xeffffffc

/* Nanoseconds in each interval that had any, in order. */
struct amounts {
	struct amount {
		size_t interval;
		uint64_t ns;
	} *each;
	size_t length;
};

/* The intervals from @first up to, but without, @end. */
struct gap {
	size_t first;
	size_t end;
};

/*
 * A process is known by @pid and the time @born. @name is NULL for one that gets no tracks.
 * @pid_is_taken if an earlier one with tracks had the same @pid.
 */
struct account {
	uint32_t pid;
	uint64_t born;
	bool pid_is_taken;
	char *name;
	uint64_t gpu_ns;
	struct amounts cpu;
	struct gpu_account {
		const struct recording *recording;
		struct amounts time;
	} *gpus;
	size_t nr_gpus;
};

/**
 * struct workload - what has been recorded
 * @cpus: the source of CPU time
 * @tasks: the source of GPU time
 * @samples: those of @tasks that wait for @cpus to tell of new processes
 * @nr_samples: how many there are
 * @own_pid: our process
 * @command_pid: that of the user's command, or 0
 * @times: interval i lasts from times[i] to times[i + 1], and the last is still going on
 * @nr_times: how many there are
 * @checked: the interval that began with the last workload_check()
 * @busy_ns: the CPUs' time in the current interval, summed
 * @load: the same for each interval, as the mean of the CPUs
 * @gaps: where CPU time is missing, in order
 * @nr_gaps: how many there are
 * @tree: every &struct account
 * @named: those that have a name
 * @nr_named: how many there are
 */
struct workload {
	struct cpus cpus;
	struct tasks tasks;
	struct task_sample *samples;
	size_t nr_samples;
	uint32_t own_pid;
	uint32_t command_pid;
	uint64_t *times;
	size_t nr_times;
	size_t checked;
	uint64_t busy_ns;
	struct amounts load;
	struct gap *gaps;
	size_t nr_gaps;
	void *tree;
	struct account **named;
	size_t nr_named;
};

static size_t current_interval(const struct workload *workload)
{
	return workload->nr_times - 1;
}

static uint64_t length_of(const struct workload *workload, size_t interval)
{
	return workload->times[interval + 1] - workload->times[interval];
}

static void add_amount(struct amounts *amounts, size_t interval, uint64_t ns)
{
	if (!ns)
		return;
	if (!amounts->length || amounts->each[amounts->length - 1].interval != interval)
		amounts->each = append(amounts->each, &amounts->length, sizeof(*amounts->each));
	amounts->each[amounts->length - 1].interval = interval;
	amounts->each[amounts->length - 1].ns += ns;
}

/* It takes in the earlier gaps that it touches. */
static void add_gap(struct workload *workload, struct gap gap)
{
	while (workload->nr_gaps && workload->gaps[workload->nr_gaps - 1].end >= gap.first) {
		struct gap earlier = workload->gaps[--workload->nr_gaps];

		gap = (struct gap){ MIN(gap.first, earlier.first), MAX(gap.end, earlier.end) };
	}
	workload->gaps = append(workload->gaps, &workload->nr_gaps, sizeof(gap));
	workload->gaps[workload->nr_gaps - 1] = gap;
}

static int compare_accounts(const void *a, const void *b)
{
	const struct account *left = a, *right = b;

	if (left->pid != right->pid)
		return left->pid < right->pid ? -1 : 1;
	return (left->born > right->born) - (left->born < right->born);
}

/* That of the process which had @pid at @time. */
static struct account *find_account(struct workload *workload, uint32_t pid, uint64_t time)
{
	struct account key = { .pid = pid, .born = birth_before(pid, time) };
	struct account **found = must(tsearch(&key, &workload->tree, compare_accounts));

	if (*found == &key)
		*found = memcpy(must(malloc(sizeof(key))), &key, sizeof(key));
	return *found;
}

static void name_account(struct workload *workload, struct account *account, const char *name)
{
	if (!account->name) {
		workload->named = append(workload->named, &workload->nr_named, sizeof(account));
		workload->named[workload->nr_named - 1] = account;
	}
	free(account->name);
	account->name = must(strdup(name));
}

/* Our own time is left out: it would put a new figure into each interval of an idle machine. */
static void take_cpu_time(void *context, uint32_t pid, uint64_t since, uint64_t ns)
{
	struct workload *workload = context;

	if (!pid || pid == workload->own_pid || !workload->nr_times)
		return;
	workload->busy_ns += ns;
	add_amount(&find_account(workload, pid, since)->cpu, current_interval(workload), ns);
}

static void keep_sample(void *context, const struct task_sample *sample)
{
	struct workload *workload = context;

	workload->samples = append(workload->samples, &workload->nr_samples, sizeof(*sample));
	workload->samples[workload->nr_samples - 1] = *sample;
}

static void take_gpu_time(struct workload *workload, const struct task_sample *sample)
{
	const struct recording *recording = sample->part->recording;
	struct account *account;
	size_t i = 0;

	if (!recording)
		return;
	account = find_account(workload, sample->pid, sample->time);
	name_account(workload, account, sample->pid ? sample->name : "others");
	while (i < account->nr_gpus && account->gpus[i].recording != recording)
		i++;
	if (i == account->nr_gpus)
		account->gpus = append(account->gpus, &account->nr_gpus, sizeof(*account->gpus));
	account->gpus[i].recording = recording;
	add_amount(&account->gpus[i].time, current_interval(workload), sample->ns);
	account->gpu_ns += sample->ns;
}

/* Returns the time up to which it has taken everything. */
static uint64_t drain(struct workload *workload)
{
	size_t interval = current_interval(workload);
	uint64_t now;

	tasks_drain(&workload->tasks);
	now = monotonic_ns();
	if (!cpus_drain(&workload->cpus, now))
		add_gap(workload, (struct gap){ interval, interval + 1 });
	for (size_t i = 0; i < workload->nr_samples; i++)
		take_gpu_time(workload, &workload->samples[i]);
	workload->nr_samples = 0;
	return now;
}

/* Call it when the ticker wakes early, so that no buffer runs over. */
void workload_drain(struct workload *workload)
{
	drain(workload);
}

static void begin_interval(struct workload *workload, uint64_t now)
{
	workload->times = append(workload->times, &workload->nr_times, sizeof(now));
	workload->times[current_interval(workload)] = now;
	workload->busy_ns = 0;
}

void workload_end_interval(struct workload *workload)
{
	uint64_t now = drain(workload);

	add_amount(&workload->load, current_interval(workload),
		   workload->busy_ns / MAX(workload->cpus.nr_online, 1));
	begin_interval(workload, now);
}

/* Ends an interval, and follows CPUs and GPUs. It takes too long to call for each interval. */
void workload_check(struct workload *workload, const struct monitor *monitor)
{
	size_t first = workload->checked;

	tasks_update(&workload->tasks, monitor);
	workload_end_interval(workload);
	workload->checked = current_interval(workload);
	if (!cpus_check(&workload->cpus))
		add_gap(workload, (struct gap){ first, workload->checked + 1 });

	for (struct partition *part = monitor->first; part; part = part->next) {
		struct task_state state = part->tasks;
		struct recording *recording = part->recording;

		if (recording && (state.recording || state.lost))
			track_add(&recording->process_losses, workload->times[first],
				  workload->times[workload->checked], state.lost);
	}
}

/* @child may be NULL. */
struct workload *workload_start(const struct monitor *monitor, const struct child *child)
{
	struct workload *workload = must(calloc(1, sizeof(*workload)));
	struct partition *part;
	uint64_t now;
	int error;

	workload->own_pid = getpid();
	workload->tasks = (struct tasks){ .take = keep_sample, .context = workload };
	workload->cpus = (struct cpus){ .take = take_cpu_time, .context = workload };
	if (child) {
		workload->command_pid = child->pid;
		name_account(workload, find_account(workload, child->pid, 0),
			     basename(child->name));
	}

	error = cpus_start(&workload->cpus);
	if (error)
		notice("cannot record the CPUs: %s", strerror(error));
	tasks_update(&workload->tasks, monitor);
	for_each_partition(part, monitor) {
		error = part->tasks.error;
		if (error)
			notice("cannot record the processes on %s: %s", part->name,
			       strerror(error));
	}

	now = monotonic_ns();
	cpus_drain(&workload->cpus, now);
	begin_interval(workload, now);
	return workload;
}

void workload_watch(const struct workload *workload, struct ticker *ticker)
{
	ticker_watch(ticker, workload->cpus.fd);
	ticker_watch(ticker, workload->tasks.fd);
}

/*
 * The kernel reports a job's time after the fact: at its end, or every 10 ms. What does
 * not fit into the interval of the report was therefore spent in those before it.
 */
static struct amounts date_back(const struct workload *workload, const struct amounts *reported)
{
	struct amounts backwards = {}, spent = {};
	uint64_t left = 0;

	for (size_t i = reported->length; i--;) {
		size_t interval = reported->each[i].interval;
		size_t earliest = i ? reported->each[i - 1].interval + 1 : 0;

		left += reported->each[i].ns;
		do {
			uint64_t ns = interval ? MIN(left, length_of(workload, interval)) : left;

			add_amount(&backwards, interval, ns);
			left -= ns;
		} while (left && interval-- > earliest);
	}

	for (size_t i = backwards.length; i--;)
		add_amount(&spent, backwards.each[i].interval, backwards.each[i].ns);
	free(backwards.each);
	return spent;
}

/* Covers the intervals from @first to before @end. *@next is the first amount not yet passed. */
static void add_stretch(const struct workload *workload, struct track *track,
			const struct amounts *amounts, size_t *next, size_t first, size_t end)
{
	const uint64_t *times = workload->times;

	for (; *next < amounts->length && amounts->each[*next].interval < end; ++*next) {
		struct amount amount = amounts->each[*next];

		if (amount.interval < first)
			continue;
		if (amount.interval > first)
			track_add(track, times[first], times[amount.interval], 0);
		first = amount.interval + 1;
		track_add(track, times[amount.interval], times[first],
			  100.0 * amount.ns / length_of(workload, amount.interval));
	}
	if (first < end)
		track_add(track, times[first], times[end], 0);
}

static struct track cpu_track(const struct workload *workload, const struct amounts *amounts)
{
	size_t next = 0, first = 0;
	struct track track = {};

	for (size_t i = 0; i < workload->nr_gaps; first = workload->gaps[i++].end)
		add_stretch(workload, &track, amounts, &next, first, workload->gaps[i].first);
	add_stretch(workload, &track, amounts, &next, first, current_interval(workload));
	return track;
}

static struct track gpu_track(const struct workload *workload, const struct amounts *reported)
{
	struct amounts spent = date_back(workload, reported);
	struct track track = {};
	size_t next = 0;

	add_stretch(workload, &track, &spent, &next, 0, current_interval(workload));
	free(spent.each);
	return track;
}

static struct process_tracks make_process(const struct workload *workload,
					  const struct account *account)
{
	struct process_tracks process = {
		.pid = account->pid,
		.pid_is_taken = account->pid_is_taken,
		.name = printable(account->name),
		.gpus = must(calloc(account->nr_gpus + 1, sizeof(*process.gpus))),
		.nr_gpus = account->nr_gpus,
	};

	if (account->pid)
		process.cpu = cpu_track(workload, &account->cpu);
	for (size_t i = 0; i < account->nr_gpus; i++) {
		process.gpus[i].recording = account->gpus[i].recording;
		process.gpus[i].track = gpu_track(workload, &account->gpus[i].time);
	}
	return process;
}

static int busiest_first(const void *a, const void *b)
{
	const struct account *left = *(void * const *)a, *right = *(void * const *)b;

	return (left->gpu_ns < right->gpu_ns) - (left->gpu_ns > right->gpu_ns) ?:
	       compare_accounts(left, right);
}

static int by_pid_and_birth(const void *a, const void *b)
{
	return compare_accounts(*(void * const *)a, *(void * const *)b);
}

/* The command stays first. No process that had its PID before it can be among the others. */
static void order_named(struct workload *workload)
{
	size_t first = !!workload->command_pid, count = workload->nr_named - first;
	struct account **others;

	if (!count)
		return;
	others = workload->named + first;
	qsort(others, count, sizeof(*others), by_pid_and_birth);
	for (size_t i = 0; i < count; i++)
		others[i]->pid_is_taken = (first && others[i]->pid == workload->command_pid) ||
					  (i && others[i]->pid == others[i - 1]->pid);
	qsort(others, count, sizeof(*others), busiest_first);
}

/* From within a PID namespace, a process outside it looks the same as an idle CPU. */
static bool sees_all_processes(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) || namespace.st_ino == FIRST_PID_NAMESPACE;
}

/* Call it right after workload_check(). */
void workload_finish(struct workload *workload, struct timeline *timeline)
{
	/* Even if every interval of the GPUs had to be left out, a plot needs a time axis. */
	if (!timeline->end) {
		timeline->begin = workload->times[0];
		timeline->end = workload->times[current_interval(workload)];
	}
	if (sees_all_processes())
		timeline->cpu = cpu_track(workload, &workload->load);
	else
		notice("the load of all CPUs cannot be seen from within a PID namespace");

	order_named(workload);
	timeline->nr_processes = workload->nr_named;
	timeline->processes = must(calloc(workload->nr_named + 1, sizeof(*timeline->processes)));
	for (size_t i = 0; i < workload->nr_named; i++)
		timeline->processes[i] = make_process(workload, workload->named[i]);
}
