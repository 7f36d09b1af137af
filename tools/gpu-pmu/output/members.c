// SPDX-License-Identifier: GPL-2.0
/* The members that the JSON of list, stat and top has in common. */

#include <string.h>

#include "output/members.h"

struct json_object *describe_pmu(const struct pmu *pmu)
{
	struct json_object *record = must(json_object_new_object());

	add_string(record, "pmu", pmu->name);
	add_string(record, "device", pmu->device);
	add_number(record, "partition", 0, strtoul(pmu->partition, NULL, 10));
	add_string(record, "source", pmu->source);
	add_string(record, "method", pmu->method);
	add_string(record, "state", pmu->state);
	return record;
}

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

void add_model(struct json_object *record, const struct model *model)
{
	add_string(record, "driver", model->driver);
	add_string(record, "model", model->name);
}

static void add_for_event(struct json_object *record, enum event event, const char *suffix,
			  int decimals, double number)
{
	char *key = format_text("%s%s", events[event].label, suffix);

	for (char *dash = key; (dash = strchr(dash, '-'));)
		*dash = '_';
	add_number(record, key, decimals, number);
	free(key);
}

/* Such as render_group_percent. */
void add_figure(struct json_object *record, enum event event, double figure)
{
	static const char * const suffixes[] = {
		[UNIT_PERCENT] = "_percent",
		[UNIT_BYTE_RATE] = "_bytes_per_second",
		[UNIT_RATE] = "_per_second",
		[UNIT_COUNT] = "",
	};
	enum unit unit = events[event].unit;

	add_for_event(record, event, suffixes[unit], unit == UNIT_COUNT ? 0 : 6, figure);
}

/* Such as render_group_seconds. Where the figure is a plain count, this is the same member. */
void add_amount(struct json_object *record, enum event event, double count)
{
	enum unit unit = events[event].unit;

	if (unit == UNIT_PERCENT)
		add_for_event(record, event, "_seconds", 9, count / NSEC_PER_SEC);
	else
		add_for_event(record, event, unit == UNIT_BYTE_RATE ? "_bytes" : "", 0, count);
}
