// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu top, on a terminal, as one frame of text, or as records. */

#include <unistd.h>

#include "base/replacement.h"
#include "commands/command.h"
#include "measure/activity.h"
#include "output/frame.h"
#include "output/records.h"
#include "output/screen.h"

#define TEXT_COLUMNS	80

static struct {
	struct activity activity;
	struct frame_rates rates;
	uint64_t interval_ns;
	uint64_t count;
	bool frame, json, csv;
} options = { .interval_ns = NSEC_PER_SEC };

static void put_text(enum style style, const char *text)
{
	(void)style;
	fputs(text, stdout);
}

static void print_frame(struct activity *activity)
{
	uint64_t left = options.count ?: 1;

	while (left--) {
		if (!activity_next(activity))
			left = 0;
		activity_update(activity);
		frame_remember(&activity->monitor);
	}
	frame_draw(&(struct canvas){ TEXT_COLUMNS, put_text, NULL }, &activity->monitor, false);
}

/* Call it after activity_start(), since curses takes over the signals that have no handler. */
static void show_live(struct activity *activity)
{
	int keyboard = isatty(STDIN_FILENO) ? STDIN_FILENO : -1;
	uint64_t intervals = 0;

	screen_enter();
	screen_paint(&activity->monitor);
	while (!options.count || intervals < options.count) {
		enum wakeup wakeup = activity_wait(activity, keyboard);
		int keys = wakeup != WAKE_STOP && keyboard >= 0 ? screen_read_keys() : 0;

		if (wakeup == WAKE_STOP || keys < 0)
			break;
		if (wakeup == WAKE_TICK) {
			activity_update(activity);
			frame_remember(&activity->monitor);
			intervals++;
		}
		if (wakeup == WAKE_TICK || keys)
			screen_paint(&activity->monitor);
	}
	screen_leave();
}

static void print_records(struct activity *activity)
{
	struct monitor *monitor = &activity->monitor;
	uint64_t left = options.count ?: UINT64_MAX;

	if (options.csv) {
		monitor->wanted = monitor_events(monitor);
		print_csv_header(monitor);
	}
	flush_output(stdout, "standard output");

	while (left-- && activity_next(activity)) {
		double time;

		activity_update(activity);
		time = (double)activity->updated_at / NSEC_PER_SEC;
		if (options.csv)
			print_csv_rows(monitor, time);
		else
			print_json_record(monitor, IN_TOP, time);
		flush_output(stdout, "standard output");
	}
}

static void run_top(char **words)
{
	struct activity *activity = &options.activity;

	(void)words;
	if (options.frame + options.json + options.csv > 1)
		bad_usage("--frame, --json and --csv exclude each other");
	check_stream(stdout, "standard output");
	activity->monitor.quiet = !options.json && !options.csv;
	activity->tasks.with_births = true;
	activity->rates = &options.rates;
	activity_start(activity, options.interval_ns);
	if (options.json || options.csv)
		print_records(activity);
	else if (options.frame)
		print_frame(activity);
	else if (isatty(STDOUT_FILENO))
		show_live(activity);
	else
		die("standard output is not a terminal; use --frame, --json or --csv");
}

static const struct setting settings[] = {
	INTERVAL_SETTING(options.interval_ns),
	COUNT_SETTING(options.count),
	{ "frame", 0, NULL, "print the last frame as text (default: 1 interval)", take_flag,
	  .target = &options.frame },
	{ "json", 0, NULL, "print a line of JSON for each interval", take_flag,
	  .target = &options.json },
	{ "csv", 0, NULL, "print rows of CSV for each interval", take_flag,
	  .target = &options.csv },
	DEVICE_SETTING(options.activity.monitor),
	EVENTS_SETTING(options.activity.monitor),
	{}
};

const struct command top_command = {
	.name = "top",
	.help = "live load, traffic and processes; q quits",
	.settings = settings,
	.run = run_top,
};
