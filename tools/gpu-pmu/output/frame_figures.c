// SPDX-License-Identifier: GPL-2.0
/*
 * What stat prints of a run's frames. A figure for each frame is made from a member of the run's
 * record, and shares its doubt. The text is made from the record too, or from that of the means.
 */

#include <string.h>

#include "output/frame_figures.h"
#include "output/limits.h"

#define PER_FRAME	"_per_frame"
#define WAITED_FOR	"frames_waited_for"

static double number_of(struct json_object *record, const char *key)
{
	struct json_object *value = json_object_object_get(record, key);

	return value ? json_object_get_double(value) : NAN;
}

/* Such as memory_read_bytes, with @suffix after it. Returns NULL unless the event is of work. */
static char *key_of(enum event event, const char *suffix)
{
	char *key;

	if (events[event].unit == UNIT_COUNT || event == EVENT_SUSPENDED)
		return NULL;
	key = format_text("%s%s%s", events[event].label, units[events[event].unit].amount_suffix,
			  suffix);
	replace_letter(key, '-', '_');
	return key;
}

static void add_per_frame(struct json_object *record, const char *key, const struct pacing *pacing)
{
	int first = json_object_object_length(record);
	double amount = number_of(record, key);
	char *own_key;

	if (!json_object_object_get_ex(record, key, NULL))
		return;
	own_key = format_text("%s" PER_FRAME, key);
	add_number(record, own_key, 9, amount / pacing->count);
	doubt_members(record, first,
		      is_doubtful_field(record, key) || (pacing->doubtful && !isnan(amount)));
	free(own_key);
}

static void add_to_partition(struct json_object *record, const struct pacing *pacing)
{
	enum event event;

	add_per_frame(record, "command_seconds", pacing);
	for_each_event(event, ALL_EVENTS) {
		char *key = key_of(event, "");

		if (key)
			add_per_frame(record, key, pacing);
		free(key);
	}
}

/* Returns the time of the partition's busiest engine. Any engine's doubt sets *@doubtful. */
static double busiest_engine_ns(const struct result *result, bool *doubtful)
{
	double most = NAN;
	enum event event;

	for_each_event(event, ALL_EVENTS) {
		if (!is_engine_event(event) || !result->counted_ns[event])
			continue;
		most = fmax(most, result->count[event]);
		*doubtful |= ((result->missed | result->doubtful) & EVENT_BIT(event)) != 0;
	}
	return most;
}

/*
 * Frames also wait for other programs' work, but only on a partition that they use. Where that
 * is not known, neither a busy partition among several nor an uncounted one proves anything.
 */
static struct holdup judge_run(const struct run *run)
{
	bool doubtful = false, guessed = false, uncounted = false;
	const struct result *result;
	struct holdup holdup;
	double gpu_ns = NAN;
	int candidates = 0;

	for_each_result(result, run) {
		bool unused = result->own_ns == 0 && !result->own_doubtful;
		double ns = unused ? 0 : busiest_engine_ns(result, &doubtful);

		if (is_whole_gpu(result->part))
			continue;
		candidates++;
		uncounted |= !unused && !result->counted_ns[EVENT_ANY] &&
			     !result->counted_ns[EVENT_RENDER];
		if (!isnan(ns) && !(ns <= gpu_ns)) {
			gpu_ns = ns;
			guessed = !(result->own_ns > 0);
		}
	}
	holdup = judge_pacing(&run->pacing, run->elapsed_ns, gpu_ns, doubtful);
	if (holdup.waited_for)
		holdup.doubtful |= strcmp(holdup.waited_for, "gpu") ? uncounted :
								      guessed && candidates > 1;
	return holdup;
}

/* @record describes @run, with its partitions. */
void add_frame_figures(struct json_object *record, const struct run *run, const char *unseen)
{
	struct json_object *partitions = json_object_object_get(record, "partitions"), *part;
	const struct pacing *pacing = &run->pacing;
	int first = json_object_object_length(record);
	struct holdup holdup = judge_run(run);

	add_number(record, "frames", 0, pacing->count);
	add_number(record, "frame_processes", 0, pacing->processes);
	add_number(record, "frames_per_second", 6, pacing->per_second);
	add_number(record, "frame_median_seconds", 9, pacing->median_ns / NSEC_PER_SEC);
	add_number(record, "frame_p99_seconds", 9, pacing->p99_ns / NSEC_PER_SEC);
	doubt_members(record, first, pacing->doubtful);
	add_per_frame(record, "cpu_seconds", pacing);

	first = json_object_object_length(record);
	add_string(record, WAITED_FOR, holdup.waited_for);
	doubt_members(record, first, holdup.doubtful);
	add_string(record, "frames_unseen", unseen);
	for_each_element(part, partitions)
		add_to_partition(part, pacing);
}

/* The line has the member @key, times @scale, unless that is absent. */
static void write_figure(FILE *file, struct json_object *record, const char *key,
			 const char *label, double scale, int decimals, const char *unit)
{
	double deviation = number_of(json_object_object_get(record, "deviations"), key);
	bool doubtful = is_doubtful_field(record, key);
	double value = number_of(record, key);

	if (isnan(value))
		return;
	fprintf(file, "  %-18s %15.*f%s%s%s", label, decimals, value * scale, *unit ? " " : "",
		unit, doubtful ? "!" : "");
	if (!isnan(deviation) && value)
		fprintf(file, "%*s+- %.1f %%", 18 - (int)strlen(unit) - !!*unit - doubtful, "",
			100 * deviation / value);
	fputc('\n', file);
}

static void write_time(FILE *file, struct json_object *record, const char *key, const char *label)
{
	write_figure(file, record, key, label, 1000, 3, "ms");
}

static void write_partition(FILE *file, struct json_object *record, const struct partition *part,
			    const char *own_label)
{
	enum event event;

	fprintf(file, "\neach frame on %s\n", part->name);
	write_time(file, record, "command_seconds" PER_FRAME,
		   part->processes.estimated ? "own, estimated" : own_label);
	for_each_event(event, ALL_EVENTS) {
		enum unit unit = events[event].unit;
		char *key = key_of(event, PER_FRAME);

		if (key && unit == UNIT_PERCENT)
			write_time(file, record, key, events[event].label);
		else if (key)
			write_figure(file, record, key, events[event].label, 1,
				     unit == UNIT_BYTE_RATE ? 0 : 3, units[unit].amount_symbol);
		free(key);
	}
}

/* @record is that of the @last run, or of the means. Without frames, nothing is written. */
void write_frame_figures(FILE *file, struct json_object *record, const struct run *last)
{
	struct json_object *partitions = json_object_object_get(record, "partitions");
	struct json_object *waited_for = json_object_object_get(record, WAITED_FOR);
	struct json_object *unseen = json_object_object_get(record, "frames_unseen");
	bool of_pids = json_object_array_length(json_object_object_get(record, "pids"));
	const char *own_label = of_pids ? "these processes" : "this command";

	if (isnan(number_of(record, "frames")))
		return;
	fputs("\nframes\n", file);
	write_figure(file, record, "frames", "count", 1, 0, "");
	if (number_of(record, "frame_processes") > 1)
		write_figure(file, record, "frame_processes", "from processes", 1, 0, "");
	write_figure(file, record, "frames_per_second", "rate", 1, 2, "/s");
	write_time(file, record, "frame_median_seconds", "median time");
	write_time(file, record, "frame_p99_seconds", "99th percentile");
	write_time(file, record, "cpu_seconds" PER_FRAME, "CPU, each frame");
	if (waited_for)
		fprintf(file, "  %-18s %15s%s\n", "waited for", json_object_get_string(waited_for),
			is_doubtful_field(record, WAITED_FOR) ? "!" : "");
	if (unseen)
		print_printable(file, "  (%s)\n", json_object_get_string(unseen));

	for (size_t i = 0; i < last->nr_results; i++)
		write_partition(file, json_object_array_get_idx(partitions, i),
				last->results[i].part, own_label);
}
