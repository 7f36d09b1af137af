// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu stat */

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "command.h"
#include "commands/commands.h"
#include "formats/summary.h"
#include "pmus/tasks.h"
#include "replacement.h"
#include "ticker.h"

/* Gives each partition a result. One that appears during the run has missed its start. */
static void add_results(struct run *run, const struct monitor *monitor, uint64_t missed)
{
	const struct partition *part = monitor->first;

	for (size_t i = 0; part; i++, part = part->next) {
		if (i < run->nr_results)
			continue;
		run->results = append(run->results, &run->nr_results, sizeof(*run->results));
		run->results[i] = (struct result){ .part = part, .missed = missed, .own_ns = NAN };
	}
}

static void add_interval(struct result *result)
{
	const struct interval *last = &result->part->last;
	enum event event;

	result->measured_ns += last->end - last->begin;
	result->missed |= ~last->counted;
	result->no_slot |= result->part->no_slot;
	for_each_event(event, last->counted) {
		result->count[event] += last->count[event];
		result->counted_ns[event] += last->end - last->begin;
	}
	/* An interval that was left out has this count alone. */
	if (!last->counted)
		result->count[EVENT_LOST] += last->count[EVENT_LOST];
}

static void add_intervals(struct run *run, const struct monitor *monitor)
{
	add_results(run, monitor, UINT64_MAX);
	for (size_t i = 0; i < run->nr_results; i++)
		add_interval(&run->results[i]);
}

/* Returns one for each of the run's results. */
static struct task_counter *count_own_time(const struct run *run, pid_t pid)
{
	struct task_counter *counters = must(calloc(run->nr_results, sizeof(*counters)));

	for (size_t i = 0; i < run->nr_results; i++) {
		const struct partition *part = run->results[i].part;
		int error = 0;

		counters[i] = (struct task_counter){ -1, -1 };
		if (part->group.size)
			error = task_counter_open(&counters[i], &part->pmu, pid);
		if (error)
			notice("cannot count the command's own time on %s: %s", part->pmu.name,
			       strerror(error));
	}
	return counters;
}

/* Each tick looks for GPUs that have come or gone. A request to stop goes to the command. */
static void follow_command(struct run *run, struct monitor *monitor, struct ticker *ticker,
			   struct child *child)
{
	while (!command_has_exited(child)) {
		enum wakeup wakeup = ticker_wait(ticker, -1);

		if (wakeup == WAKE_STOP) {
			kill(child->pid, ticker_stop_signal());
			break;
		}
		if (wakeup == WAKE_TICK) {
			monitor_update(monitor);
			add_intervals(run, monitor);
		}
	}
	command_wait(child);
}

/* Only the partitions whose counts come late go on counting. A signal cuts the wait short. */
static void wait_for_late_counts(struct run *run, struct monitor *monitor)
{
	uint64_t delay_ns = 0;
	struct partition *part;
	struct timespec delay;
	bool cut_short;

	for_each_partition(part, monitor)
		delay_ns = MAX(delay_ns, part->group.size ? part->pmu.delay_ns : 0);
	if (!delay_ns)
		return;

	delay = (struct timespec){ delay_ns / NSEC_PER_SEC, delay_ns % NSEC_PER_SEC };
	cut_short = nanosleep(&delay, NULL);
	monitor_read(monitor);
	for (struct result *result = run->results; result < run->results + run->nr_results;
	     result++) {
		if (!result->part->pmu.delay_ns)
			continue;
		add_interval(result);
		result->missed |= cut_short ? UINT64_MAX : 0;
	}
}

static uint64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * NSEC_PER_SEC + time.tv_usec * 1000ULL;
}

static void measure(struct run *run, struct monitor *monitor, struct child *child,
		    uint64_t interval_ns)
{
	struct task_counter *counters;
	struct ticker ticker;
	size_t nr_counters;
	uint64_t began;

	monitor_update(monitor);
	add_results(run, monitor, 0);
	nr_counters = run->nr_results;
	counters = count_own_time(run, child->pid);
	ticker_start(&ticker, interval_ns);

	monitor_read(monitor);
	began = monotonic_ns();
	command_start(child);
	follow_command(run, monitor, &ticker, child);
	run->elapsed_ns = monotonic_ns() - began;
	monitor_read(monitor);
	add_intervals(run, monitor);

	for (size_t i = 0; i < nr_counters; i++)
		run->results[i].own_ns = task_counter_read(&counters[i], &run->results[i].own_lost);
	wait_for_late_counts(run, monitor);
	for (size_t i = 0; i < nr_counters; i++)
		task_counter_close(&counters[i]);
	free(counters);

	run->user_ns = timeval_ns(child->usage.ru_utime);
	run->system_ns = timeval_ns(child->usage.ru_stime);
	run->status = command_status(child);
}

void run_stat(const struct options *options)
{
	struct monitor monitor = {
		.wanted = options->events,
		.devices = options->devices,
		.quiet = true,
	};
	struct destination where = { "standard error", stderr, 0 };
	struct run *runs = NULL;
	struct child child;
	size_t count = 0;
	FILE *file;

	if (options->output)
		where = find_destination(options->output);
	monitor_start(&monitor);
	do {
		runs = append(runs, &count, sizeof(*runs));
		command_prepare(&child, options->command, STDOUT_FILENO);
		measure(&runs[count - 1], &monitor, &child, options->interval_ns);
	} while (count < options->count && !child.status && !ticker_stop_signal());

	file = destination_open(&where);
	for (size_t i = 0; options->format == FORMAT_JSON && i < count; i++)
		write_run_as_json(file, options->command, &runs[i]);
	if (options->format != FORMAT_JSON)
		write_summary(file, options->command, runs, count);
	destination_close(&where, file);

	/* Not in JSON's stream, which has the status already. */
	if (child.status && options->format == FORMAT_JSON && file == stderr)
		exit(command_status(&child));
	command_pass_on_failure(&child);
}
