// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu timeline. It records to memory, so that no write delays a sample. */

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/replacement.h"
#include "commands/command.h"
#include "measure/process_log.h"
#include "output/drawings.h"

/* A look through sysfs costs far more than a sample. */
#define SCAN_INTERVAL_NS	(NSEC_PER_SEC / 2)
/* In less time, one tick of a hardware counter would be a visible part of the load. */
#define SHORTEST_INTERVAL_US	250

static struct {
	struct monitor monitor;
	uint64_t interval_ns;
	uint64_t duration_ns;
	char *output;
	bool svg;
} options = { .interval_ns = NSEC_PER_SEC / 100 };

static char *describe_limits(const struct partition *part)
{
	char *text;
	size_t size;
	FILE *file = must(open_memstream(&text, &size));

	if (source_misses_work(part))
		fprintf(file, " [unseen: %s]", part->source.unseen);
	if (task_pmu_misses_more(part))
		fprintf(file, " [unseen in processes: %s]", part->task_unseen);
	if (part->source.delay_ns)
		fprintf(file, " [up to %g s late]", (double)part->source.delay_ns / NSEC_PER_SEC);
	fclose(file);
	return must(text);
}

static char *make_title(const struct partition *part)
{
	const char *caveat = source_caveat(part);

	/* A caveat is about busy time, which only the GPU's partitions have. */
	if (is_whole_gpu(part))
		return format_text("%s %s the whole GPU (%s)", part->name, part->gpu->name,
				   part->source.name);
	return format_text("%s %s partition %u (%s%s%s)", part->name, part->gpu->name,
			   part->number, part->source.name, caveat ? ", " : "", caveat ?: "");
}

static struct recording *find_recording(struct timeline *timeline, const struct partition *part)
{
	struct recording **link = &timeline->first;
	char *title = make_title(part), *limits = describe_limits(part);

	while (*link && (strcmp((*link)->title, title) || strcmp((*link)->limits, limits)))
		link = &(*link)->next;
	if (*link) {
		free(title);
		free(limits);
	} else {
		*link = must(calloc(1, sizeof(**link)));
		(*link)->title = title;
		(*link)->limits = limits;
		(*link)->pmu = must(strdup(part->name));
	}
	return *link;
}

/* Call it after the interval is recorded, which belongs to the source that was there before. */
static void assign_recordings(struct timeline *timeline, struct monitor *monitor)
{
	struct partition *part;

	for_each_partition(part, monitor)
		part->recording = part->counting ? find_recording(timeline, part) : NULL;
}

/*
 * We know only that the kernel took a count at some point within our read. For a count of
 * time, the count itself says more: at least that much has passed since the one before.
 * Taking the earliest point that fits both keeps the read's jitter out of a full load, and
 * of a GPU that sleeps. A source that counts more than fits still shows above 100 %.
 */
static void record_event(struct track *track, const struct interval *last, enum event event)
{
	uint64_t begin = MAX(track_end(track), last->begin), end = last->end;

	if (events[event].unit == UNIT_PERCENT)
		end = MAX(end, begin + MIN(last->count[event], last->latest - begin));
	track_add(track, begin, end, event_figure(event, last->count[event], end - begin));
}

/* A late source that is read on demand can give the time of several intervals in one. */
static bool is_overfull(const struct interval *last, enum event event)
{
	return events[event].unit == UNIT_PERCENT &&
	       last->count[event] > 1.01 * (last->latest - last->begin);
}

/* A track falls to 0 while its event is not counted, and that is no figure either. */
static void record_doubts(struct recording *recording, const struct interval *last)
{
	uint64_t doubtful = last->doubtful | ~last->counted;
	enum event event;

	for_each_event(event, ALL_EVENTS) {
		if (recording->tracks[event].length)
			track_add(&recording->doubts[event], last->begin, last->end,
				  (doubtful & EVENT_BIT(event)) || is_overfull(last, event));
	}
}

static void record_interval(struct timeline *timeline, const struct monitor *monitor)
{
	struct partition *part;
	enum event event;

	for_each_partition(part, monitor) {
		const struct interval *last = &part->last;
		struct recording *recording = part->recording;

		if (!last->counted)
			continue;
		for_each_event(event, last->counted)
			record_event(&recording->tracks[event], last, event);
		record_doubts(recording, last);
		recording->no_slot |= part->no_slot;
		timeline->begin = MIN(timeline->begin, last->begin);
		timeline->end = MAX(timeline->end, last->end);
	}
}

/* Returns false if the interval that is now due is the last. */
static bool wait_for_interval(struct ticker *ticker, struct process_log *log,
			      const struct child *child, uint64_t stop_at)
{
	for (;;) {
		enum wakeup wakeup;

		ticker->deadline = MIN(ticker->deadline, stop_at);
		wakeup = ticker_wait(ticker, -1);
		if (wakeup == WAKE_STOP || (child && child_has_exited(child)) ||
		    monotonic_ns() >= stop_at)
			return false;
		if (wakeup == WAKE_TICK)
			return true;
		process_log_drain(log);
	}
}

/* @child is NULL if there is no command. */
static void record(struct timeline *timeline, struct monitor *monitor, struct process_log *log,
		   struct child *child)
{
	uint64_t scanned_at, stop_at;
	struct ticker ticker;
	bool more = true;

	assign_recordings(timeline, monitor);
	process_log_start(log, monitor, child);
	/* Starting took a while. Drop the interval so far, so that all tracks begin together. */
	monitor_read(monitor);
	ticker_start(&ticker, options.interval_ns);
	process_log_watch(log, &ticker);
	scanned_at = monotonic_ns();
	stop_at = options.duration_ns ? scanned_at + options.duration_ns : UINT64_MAX;
	if (child)
		child_start(child);

	while (more) {
		bool scan;

		more = wait_for_interval(&ticker, log, child, stop_at);
		if (monotonic_ns() - timeline->end < SHORTEST_INTERVAL_US * 1000)
			usleep(SHORTEST_INTERVAL_US);

		scan = more && monotonic_ns() - scanned_at >= SCAN_INTERVAL_NS;
		if (scan)
			monitor_update(monitor);
		else
			monitor_read(monitor);
		record_interval(timeline, monitor);
		if (scan || !more)
			process_log_check(log, monitor);
		else
			process_log_end_interval(log);
		if (scan) {
			assign_recordings(timeline, monitor);
			scanned_at = monotonic_ns();
		}
	}

	process_log_finish(log, timeline);
}

static void run_timeline(char **words)
{
	bool svg = options.svg || has_extension(options.output, ".svg");
	const char *path = options.output ?: svg ? "gpu-timeline.svg" : "gpu-timeline.json";
	struct timeline timeline = { .begin = UINT64_MAX };
	struct destination where;
	struct process_log *log;
	struct child child;
	FILE *file;

	if (words && options.duration_ns)
		bad_usage("give either --duration or a command");
	where = find_destination(path);
	log = process_log_prepare(words);
	if (words)
		child_prepare(&child, words,
			      where.stream == stdout ? STDERR_FILENO : STDOUT_FILENO);
	monitor_start(&options.monitor);
	record(&timeline, &options.monitor, log, words ? &child : NULL);

	file = destination_open(&where);
	if (svg)
		write_svg(file, &timeline);
	else
		write_trace(file, &timeline);
	destination_close(&where, file);

	if (words) {
		child_wait(&child);
		child_pass_on_failure(&child);
	}
	if (!options.output)
		notice("wrote %s", path);
}

static void take_rate(const struct setting *setting, char *value)
{
	options.interval_ns = NSEC_PER_SEC / parse_number(setting, value, 1, 1000, false);
}

static const struct setting settings[] = {
	{ "output", 'o', "FILE", "default gpu-timeline.json or .svg; - is stdout", take_text,
	  .target = &options.output },
	{ "rate", 'r', "HZ", "samples a second, 1 to 1000 (default 100)", .take = take_rate },
	{ "duration", 'd', "SECONDS", "stop after this long, in place of a COMMAND", take_seconds,
	  .target = &options.duration_ns },
	{ "svg", 0, NULL, "draw a plot instead, as does -o NAME.svg", take_flag,
	  .target = &options.svg },
	DEVICE_SETTING(options.monitor),
	EVENTS_SETTING(options.monitor),
	{}
};

const struct command timeline_command = {
	.name = "timeline",
	.arguments = "[-- COMMAND...]",
	.help = "a trace for Perfetto, until COMMAND ends or Ctrl-C",
	.settings = settings,
	.run = run_timeline,
};
