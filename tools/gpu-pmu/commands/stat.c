// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu stat: totals over a command's run, running processes, or a length of time. */

#include <stdlib.h>
#include <string.h>

#include "base/replacement.h"
#include "base/ticker.h"
#include "commands/command.h"
#include "measure/results.h"
#include "measure/trial.h"
#include "output/frame_figures.h"
#include "output/limits.h"
#include "output/mean.h"
#include "output/summary.h"

static struct {
	struct monitor monitor;
	struct plan plan;
	struct limits limits;
	uint64_t count;
	char *output;
	bool json;
} options = { .monitor.quiet = true, .monitor.own_time_will_do = true };

/* As with perf, a delay may be 0. */
static void take_delay(const struct setting *setting, char *value)
{
	char *end;

	if (strtod(value, &end) || end == value || *end)
		take_seconds(setting, value);
}

static void take_limits(const struct setting *setting, char *value)
{
	for (char *word; (word = strsep(&value, ","));) {
		if (!limits_add(setting->target, word))
			bad_usage("--limit takes FIELD=VALUE, as in memory_bytes=40M, not '%s'",
				  word);
	}
}

/* A limit that names no field is refused before anything runs. */
static void check_fields(struct monitor *monitor)
{
	struct run nothing = { .pacing = no_frames };
	struct json_object *record;
	const char *unknown;

	results_begin(&nothing, monitor);
	record = describe_run(&options.plan, &nothing, NULL);
	unknown = limits_unknown_field(&options.limits, record);
	if (unknown)
		bad_usage("--limit: 'stat --json' has no number '%s' on this machine", unknown);
	json_object_put(record);
	free(nothing.results);
}

static bool may_repeat(const struct run *last)
{
	if (last->status || ticker_stop_signal())
		return false;
	return !options.plan.pids.count || first_living_process(&options.plan) >= 0;
}

/* Returns a record for each run, and with --repeat their summary. The limits hold for the last. */
static struct json_object *describe_runs(const struct run *runs, size_t count)
{
	struct json_object *records = must(json_object_new_array());

	for (size_t i = 0; i < count; i++)
		add_element(records, describe_run(&options.plan, &runs[i], options.monitor.note));
	if (options.count)
		add_element(records, mean_of_runs(records));
	limits_judge(&options.limits,
		     json_object_array_get_idx(records, json_object_array_length(records) - 1));
	return records;
}

static void report(FILE *file, const struct run *runs, size_t count)
{
	struct json_object *records = describe_runs(runs, count);
	size_t length = json_object_array_length(records);

	if (!options.json) {
		write_summary(file, &options.plan, runs, count);
		write_frame_figures(file, json_object_array_get_idx(records, length - 1),
				    &runs[count - 1]);
	}
	for (size_t i = 0; options.json && i < length; i++) {
		print_json(file, json_object_get(json_object_array_get_idx(records, i)));
		fputc('\n', file);
	}
	json_object_put(records);
}

/* Most commands draw no frames, so only a limit on them shows that they were expected. */
static void explain_missing_frames(const struct run *run)
{
	const char *unseen = frames_unseen(&options.plan);
	bool expected = false;

	for (size_t i = 0; i < options.limits.count; i++)
		expected |= !!strstr(options.limits.each[i].field, "frame");
	if (expected && isnan(run->pacing.count))
		notice("no frames were seen: %s",
		       unseen ?: "no process called a swap function of EGL, GLX or Vulkan");
}

static void run_stat(char **words)
{
	struct monitor *monitor = &options.monitor;
	struct destination where = { "standard error", stderr, 0 };
	struct plan *plan = &options.plan;
	struct child child = {};
	struct run *runs = NULL;
	size_t count = 0;
	bool quiet;
	FILE *file;

	plan->command = words;
	if (!words && !plan->pids.count && !plan->duration_ns)
		bad_usage("stat needs a command to run, --pid or --duration");
	plan_find_processes(plan);
	if (options.output)
		where = find_destination(options.output);
	else
		check_stream(where.stream, where.path);
	/* JSON has the note, the status and the limits as members, and its stream gets no text. */
	quiet = options.json && where.stream == stderr;
	monitor_start(monitor);
	plan_watch_frames(plan);
	if (options.limits.count)
		check_fields(monitor);
	if (monitor->note && !quiet)
		notice("%s", monitor->note);

	wait_for_earlier_counts(monitor);
	do {
		runs = append(runs, &count, sizeof(*runs));
		measure_run(&runs[count - 1], plan, monitor, &child);
	} while (count < options.count && may_repeat(&runs[count - 1]));

	file = destination_open(&where);
	report(file, runs, count);
	destination_close(&where, file);

	if (!quiet) {
		explain_missing_frames(&runs[count - 1]);
		limits_explain(&options.limits);
		child_pass_on_failure(&child);
	}
	if (child.status || options.limits.broken)
		exit(child_status(&child) ?: 1);
}

static const struct setting settings[] = {
	{ "pid", 'p', "PID,...", "measure these running processes", take_pids,
	  .target = &options.plan.pids },
	{ "delay", 0, "SECONDS", "leave out this much at the start", take_delay,
	  .target = &options.plan.delay_ns },
	{ "duration", 'd', "SECONDS", "measure this long, and then end COMMAND", take_seconds,
	  .target = &options.plan.duration_ns },
	{ "limit", 0, "FIELD=VALUE", "fail if a field of --json is above, absent or doubtful",
	  take_limits, .target = &options.limits },
	{ "repeat", 'r', "N", "run it N times, and give means", take_count, &options.count,
	  1, 1e9 },
	{ "json", 0, NULL, "print a record for each run", take_flag, .target = &options.json },
	{ "output", 'o', "FILE", "write there (default: standard error)", take_text,
	  .target = &options.output },
	DEVICE_SETTING(options.monitor),
	EVENTS_SETTING(options.monitor),
	{}
};

const struct command stat_command = {
	.name = "stat",
	.arguments = "-- COMMAND...",
	.help = "load, traffic, and COMMAND's own time and frames",
	.settings = settings,
	.run = run_stat,
};
