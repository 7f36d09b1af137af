// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu top --json and --csv, which have the same fields. */

#include <math.h>
#include <string.h>

#include "commands/commands.h"
#include "formats/jsonutil.h"
#include "ticker.h"

static void add_figure(struct json_object *record, const struct interval *interval,
		       enum event event)
{
	static const char * const suffixes[] = {
		[UNIT_PERCENT] = "_percent",
		[UNIT_BYTE_RATE] = "_bytes_per_second",
		[UNIT_RATE] = "_per_second",
		[UNIT_COUNT] = "",
	};
	enum unit unit = events[event].unit;
	char *key = format_text("%s%s", events[event].label, suffixes[unit]);
	double figure = interval_figure(interval, event);

	for (char *dash = key; (dash = strchr(dash, '-'));)
		*dash = '_';
	if (isnan(figure))
		add_member(record, key, NULL);
	else
		add_number(record, key, unit == UNIT_COUNT ? 0 : 6, figure);
	free(key);
}

/* Returns NULL, which is JSON's null, if the modules do not say. */
static struct json_object *list_unseen(const struct pmu *pmu)
{
	struct json_object *kinds;
	const char *kind;
	int length;

	if (!pmu->unseen)
		return NULL;
	kinds = must(json_object_new_array());
	for (kind = pmu->unseen; (length = next_word(&kind)); kind += length)
		add_element(kinds, must(json_object_new_string_len(kind, length)));
	return kinds;
}

/* Of the events without a fixed place, it has fields for those in @wanted, at the end. */
static struct json_object *describe(const struct partition *part, uint64_t wanted)
{
	struct json_object *record = must(json_object_new_object());
	struct json_object *no_slot = must(json_object_new_array());
	const struct interval *last = &part->last;
	enum event event;

	add_string(record, "pmu", part->pmu.name);
	add_string(record, "device", part->pmu.device);
	add_number(record, "partition", 0, strtoul(part->pmu.partition, NULL, 10));
	add_string(record, "source", part->pmu.source);
	add_string(record, "method", part->pmu.method);
	add_string(record, "state", part->pmu.state);
	add_number(record, "seconds", 9, (double)(last->end - last->begin) / NSEC_PER_SEC);
	for_each_event(event, FIXED_EVENTS)
		add_figure(record, last, event);
	for_each_event(event, part->no_slot)
		add_element(no_slot, must(json_object_new_string(events[event].name)));
	add_member(record, "no_slot", no_slot);
	add_member(record, "unseen", list_unseen(&part->pmu));
	for_each_event(event, wanted & ~FIXED_EVENTS)
		add_figure(record, last, event);
	return record;
}

static void print_json_record(const struct monitor *monitor, double time)
{
	struct json_object *record = must(json_object_new_object());
	struct json_object *partitions = must(json_object_new_array());
	struct partition *part;

	for_each_partition(part, monitor)
		add_element(partitions, describe(part, monitor_events(monitor)));
	add_number(record, "time", 6, time);
	add_member(record, "partitions", partitions);
	print_json(stdout, record);
	putchar('\n');
}

static void print_csv_field(struct json_object *value)
{
	const char *text;

	putchar(',');
	if (json_object_is_type(value, json_type_array)) {
		for (size_t i = 0; i < json_object_array_length(value); i++)
			printf("%s%s", i ? " " : "",
			       json_object_get_string(json_object_array_get_idx(value, i)));
		return;
	}

	text = json_object_get_string(value) ?: "";
	if (!strpbrk(text, "\",")) {
		fputs(text, stdout);
		return;
	}
	putchar('"');
	for (; *text; text++) {
		if (*text == '"')
			putchar('"');
		putchar(*text);
	}
	putchar('"');
}

static void print_csv_header(const struct monitor *monitor)
{
	struct json_object *record = describe(monitor->first, monitor_events(monitor));
	struct json_object_iter field;

	fputs("time", stdout);
	json_object_object_foreachC(record, field)
		printf(",%s", field.key);
	putchar('\n');
	json_object_put(record);
}

static void print_csv_rows(const struct monitor *monitor, double time)
{
	struct partition *part;

	for_each_partition(part, monitor) {
		struct json_object *record = describe(part, monitor_events(monitor));
		struct json_object_iter field;

		printf("%.6f", time);
		json_object_object_foreachC(record, field)
			print_csv_field(field.val);
		putchar('\n');
		json_object_put(record);
	}
}

void run_records(const struct options *options)
{
	struct monitor monitor = { .wanted = options->events };
	struct ticker ticker;

	monitor_start(&monitor);
	ticker_start(&ticker, options->interval_ns);
	if (options->format == FORMAT_CSV) {
		/* An event that turns up after the header could not be given a column. */
		monitor.wanted = monitor_events(&monitor);
		print_csv_header(&monitor);
	}
	flush_output(stdout, "standard output");

	for (uint64_t i = 0; (!options->count || i < options->count) && ticker_next(&ticker); i++) {
		double time;

		monitor_update(&monitor);
		time = (double)monotonic_ns() / NSEC_PER_SEC;
		if (options->format == FORMAT_CSV)
			print_csv_rows(&monitor, time);
		else
			print_json_record(&monitor, time);
		flush_output(stdout, "standard output");
	}
}
