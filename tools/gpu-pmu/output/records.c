// SPDX-License-Identifier: GPL-2.0
/* The records of list, stat and top, as JSON or CSV. */

#include <string.h>

#include "output/records.h"
#include "system/cgroups.h"

struct json_object *list_events(uint64_t set)
{
	struct json_object *names = must(json_object_new_array());
	enum event event;

	for_each_event(event, set)
		add_element(names, must(json_object_new_string(events[event].name)));
	return names;
}

/* Returns NULL, which is JSON's null, if @text is. */
struct json_object *list_words(const char *text)
{
	struct json_object *words;

	if (!text)
		return NULL;
	words = must(json_object_new_array());
	for (int length; (length = next_word(&text)); text += length)
		add_element(words, must(json_object_new_string_len(text, length)));
	return words;
}

static void add_for_event(struct json_object *record, enum event event, const char *suffix,
			  int decimals, double number)
{
	char *key = format_text("%s%s", events[event].label, suffix);

	replace_letter(key, '-', '_');
	add_number(record, key, decimals, number);
	free(key);
}

/* Such as render_group_percent. */
void add_figure(struct json_object *record, enum event event, double figure)
{
	enum unit unit = events[event].unit;

	add_for_event(record, event, units[unit].figure_suffix, unit == UNIT_COUNT ? 0 : 6, figure);
}

/* Such as render_group_seconds. Where the figure is a plain count, this is the same member. */
void add_amount(struct json_object *record, enum event event, double count)
{
	const struct unit_info *unit = &units[events[event].unit];

	add_for_event(record, event, unit->amount_suffix, unit->amount_decimals,
		      count / unit->counts_per_amount);
}

static struct json_object *describe_process(const struct process *process, bool estimated)
{
	struct json_object *record = must(json_object_new_object());
	struct container container = cgroup_container(process->cgroup);
	bool known = process->uid != NO_UID;

	add_number(record, "pid", 0, process->pid ? (double)process->pid : NAN);
	add_string(record, "name", known ? process->comm : NULL);
	add_number(record, "uid", 0, known ? (double)process->uid : NAN);
	add_string(record, "user", known ? user_name(process->uid) : NULL);
	add_string(record, "cgroup", process->cgroup);
	add_string(record, "container", *container.id ? container.id : NULL);
	add_string(record, "pod", *container.pod ? container.pod : NULL);
	add_number(record, "gpu_seconds", 9, process->ns / NSEC_PER_SEC);
	add_number(record, "percent", 6, process->percent);
	add_bool(record, "exited", process->exited);
	add_bool(record, "estimated", estimated);
	add_number(record, "memory_bytes", 0, process->bytes);
	add_number(record, "frames_per_second", 6, process->frame_rate ?: NAN);
	add_bool(record, "frames_doubtful", process->frames_doubtful);
	return record;
}

/* Returns NULL if nothing can name the partition's processes. */
struct json_object *list_processes(const struct processes *processes)
{
	struct json_object *list;

	if (!processes->origin && !processes->count)
		return NULL;
	list = must(json_object_new_array());
	for (size_t i = 0; i < processes->count; i++)
		add_element(list, describe_process(processes->list[i], processes->estimated));
	return list;
}

/* If the whole GPU has a record of its own, only that has the readings. */
static double reading(const struct partition *part, enum sensor sensor)
{
	if (part->gpu->whole && part != part->gpu->whole)
		return NAN;
	return part->gpu->sensors[sensor];
}

static void add_field(struct json_object *record, const struct field *field,
		      const struct partition *part, uint64_t wanted)
{
	enum event event;

	switch (field->type) {
	case FIELD_READING:
		add_number(record, field->key, field->decimals, reading(part, field->sensor));
		break;
	case FIELD_NUMBER:
		add_number(record, field->key, field->decimals, field->number(part));
		break;
	case FIELD_FLAG:
		add_bool(record, field->key, field->number(part));
		break;
	case FIELD_TEXT:
		add_string(record, field->key, field->text(part));
		break;
	case FIELD_WORDS:
		add_member(record, field->key, list_words(field->text(part)));
		break;
	case FIELD_EVENTS:
		add_member(record, field->key, list_events(field->events(part)));
		break;
	case FIELD_FIXED_FIGURES:
	case FIELD_OTHER_FIGURES:
		wanted = field->type == FIELD_FIXED_FIGURES ? FIXED_EVENTS : wanted & ~FIXED_EVENTS;
		for_each_event(event, wanted)
			add_figure(record, event, interval_figure(&part->last, event));
		break;
	case FIELD_PROCESSES:
		add_member(record, field->key, list_processes(&part->processes));
		break;
	}
}

/* @kind is IN_LIST, IN_STAT or IN_TOP. Of the events without a fixed place, it has @wanted. */
struct json_object *describe_partition(const struct partition *part, unsigned int kind,
				       uint64_t wanted)
{
	struct json_object *record = must(json_object_new_object());

	for (const struct field *field = fields; field->records; field++) {
		if (field->records & kind)
			add_field(record, field, part, wanted);
	}
	return record;
}

/* @time is left out if it is NAN. */
void print_json_record(const struct monitor *monitor, unsigned int kind, double time)
{
	struct json_object *record = must(json_object_new_object());
	struct json_object *partitions = must(json_object_new_array());
	struct partition *part;

	for_each_partition(part, monitor)
		add_element(partitions, describe_partition(part, kind, monitor_events(monitor)));
	if (!isnan(time))
		add_number(record, "time", 6, time);
	add_member(record, "partitions", partitions);
	print_json(stdout, record);
	putchar('\n');
}

static void print_csv_text(const char *text)
{
	if (!strpbrk(text, "\",\r\n")) {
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

/* Words are set apart by spaces. The processes stay JSON, so that no name can be a formula. */
static void print_csv_field(const char *key, struct json_object *value)
{
	putchar(',');
	if (value && !strcmp(key, "processes")) {
		char *text = json_text(value);

		print_csv_text(text);
		free(text);
	} else if (json_object_is_type(value, json_type_array)) {
		for (size_t i = 0; i < json_object_array_length(value); i++)
			printf("%s%s", i ? " " : "",
			       json_object_get_string(json_object_array_get_idx(value, i)));
	} else {
		print_csv_text(json_object_get_string(value) ?: "");
	}
}

/* The monitor must name its events, since one that turns up later could have no column. */
void print_csv_header(const struct monitor *monitor)
{
	struct json_object *record = describe_partition(monitor->first, IN_TOP, monitor->wanted);
	struct json_object_iter field;

	fputs("time", stdout);
	json_object_object_foreachC(record, field)
		printf(",%s", field.key);
	putchar('\n');
	json_object_put(record);
}

void print_csv_rows(const struct monitor *monitor, double time)
{
	struct partition *part;

	for_each_partition(part, monitor) {
		struct json_object *record = describe_partition(part, IN_TOP, monitor->wanted);
		struct json_object_iter field;

		printf("%.6f", time);
		json_object_object_foreachC(record, field)
			print_csv_field(field.key, field.val);
		putchar('\n');
		json_object_put(record);
	}
}
