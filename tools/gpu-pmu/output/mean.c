// SPDX-License-Identifier: GPL-2.0
/* Means and deviations over the runs of stat. The summary has the members of a run's record. */

#include <string.h>

#include "output/limits.h"
#include "output/mean.h"

/* Welford's method, which keeps the deviation of large and close values. */
void tally_add(struct tally *tally, double value)
{
	double step = value - tally->mean;

	tally->mean += step / ++tally->count;
	tally->squares += step * (value - tally->mean);
}

/* Returns NAN for fewer than two values. */
double tally_deviation(const struct tally *tally)
{
	return tally->count > 1 ? sqrt(tally->squares / (tally->count - 1)) : NAN;
}

/* Returns an array with each run's member @key, or element @index if that is NULL, or null. */
static struct json_object *column_of(struct json_object *runs, const char *key, size_t index)
{
	struct json_object *column = must(json_object_new_array()), *run;

	for_each_element(run, runs) {
		struct json_object *value = NULL;

		if (run && key)
			value = json_object_object_get(run, key);
		else if (run)
			value = json_object_array_get_idx(run, index);
		add_element(column, json_object_get(value));
	}
	return column;
}

static struct json_object *last_value(struct json_object *column)
{
	struct json_object *value, *last = NULL;

	for_each_element(value, column)
		last = value ?: last;
	return last;
}

static bool any_is_true(struct json_object *column)
{
	struct json_object *value;

	for_each_element(value, column) {
		if (json_object_get_boolean(value))
			return true;
	}
	return false;
}

static void add_words(struct json_object *summary, const char *key, struct json_object *column)
{
	struct json_object *list = list_member(summary, key), *words, *word;

	for_each_element(words, column) {
		for_each_element(word, words) {
			if (!list_has(list, json_object_get_string(word)))
				add_element(list, json_object_get(word));
		}
	}
}

/* A mean over only some of the runs is doubtful. */
static void add_mean(struct json_object *summary, const char *key, struct json_object *column,
		     struct json_object *deviations)
{
	int first = json_object_object_length(summary);
	struct json_object *value;
	struct tally tally = {};

	for_each_element(value, column) {
		if (value)
			tally_add(&tally, json_object_get_double(value));
	}
	if (tally.squares)
		add_number(summary, key, 9, tally.mean);
	else
		add_member(summary, key, json_object_get(last_value(column)));
	add_number(deviations, key, 9, tally_deviation(&tally));
	doubt_members(summary, first, tally.count < json_object_array_length(column));
}

/* The summary has the last run's word, which is doubtful unless all runs agree. */
static void add_word(struct json_object *summary, const char *key, struct json_object *column)
{
	struct json_object *last = last_value(column), *value;
	int first = json_object_object_length(summary);

	add_member(summary, key, json_object_get(last));
	for_each_element(value, column)
		doubt_members(summary, first, !json_object_equal(value, last));
}

static struct json_object *mean_of_objects(struct json_object *objects);

static void add_means(struct json_object *summary, const char *key, struct json_object *column)
{
	struct json_object *list = list_member(summary, key);

	for (size_t i = 0; i < json_object_array_length(last_value(column)); i++) {
		struct json_object *objects = column_of(column, NULL, i);

		add_element(list, mean_of_objects(objects));
		json_object_put(objects);
	}
}

static void add_column(struct json_object *summary, const char *key, struct json_object *column,
		       struct json_object *deviations)
{
	struct json_object *last = last_value(column);
	enum json_type type = json_object_get_type(last);

	/* Words of a command may repeat, and only the last run can have failed. */
	if (!strcmp(key, "command") || !strcmp(key, "pids") || !strcmp(key, "status"))
		type = json_type_null;
	/* Each run has other processes. */
	if (!strcmp(key, "processes") || !strcmp(key, "cgroups")) {
		add_member(summary, key, NULL);
		return;
	}

	if (type == json_type_double)
		add_mean(summary, key, column, deviations);
	else if (type == json_type_boolean)
		add_bool(summary, key, any_is_true(column));
	else if (type == json_type_string)
		add_word(summary, key, column);
	else if (type == json_type_object)
		add_member(summary, key, mean_of_objects(column));
	else if (type != json_type_array)
		add_member(summary, key, json_object_get(last));
	else if (json_object_is_type(json_object_array_get_idx(last, 0), json_type_object))
		add_means(summary, key, column);
	else
		add_words(summary, key, column);
}

static struct json_object *mean_of_objects(struct json_object *objects)
{
	struct json_object *summary = must(json_object_new_object());
	struct json_object *deviations = must(json_object_new_object());
	struct json_object *last = last_value(objects);
	struct json_object_iter member;

	json_object_object_foreachC(last, member) {
		struct json_object *column = column_of(objects, member.key, 0);

		add_column(summary, member.key, column, deviations);
		json_object_put(column);
	}
	add_member(summary, "deviations", deviations);
	return summary;
}

/* @records is an array of at least one. */
struct json_object *mean_of_runs(struct json_object *records)
{
	struct json_object *summary = mean_of_objects(records);

	add_number(summary, "runs", 0, json_object_array_length(records));
	return summary;
}
