// SPDX-License-Identifier: GPL-2.0
/* Budgets for the numbers in a record of stat, and that record's list of doubtful numbers. */

#include <string.h>

#include "output/limits.h"

#define DOUBTFUL_FIELDS	"doubtful_fields"

/* Returns the array @key, which is added if need be. */
struct json_object *list_member(struct json_object *record, const char *key)
{
	if (!json_object_object_get(record, key))
		add_member(record, key, must(json_object_new_array()));
	return json_object_object_get(record, key);
}

bool list_has(struct json_object *list, const char *word)
{
	struct json_object *element;

	for_each_element(element, list) {
		if (!strcmp(json_object_get_string(element), word))
			return true;
	}
	return false;
}

bool is_doubtful_field(struct json_object *record, const char *key)
{
	return list_has(json_object_object_get(record, DOUBTFUL_FIELDS), key);
}

/* If @doubtful, lists the members that were added since @record had the length @first. */
void doubt_members(struct json_object *record, int first, bool doubtful)
{
	struct json_object *list = list_member(record, DOUBTFUL_FIELDS);
	struct json_object_iter member;

	json_object_object_foreachC(record, member) {
		if (first-- <= 0 && doubtful && member.val != list && !list_has(list, member.key))
			add_element(list, must(json_object_new_string(member.key)));
	}
}

/* Returns what a number's suffix stands for, or NAN. */
static double factor_of(const char *suffix)
{
	static const struct {
		const char *patterns;
		double factor;
	} suffixes[] = {
		{ "B s % W J", 1 }, { "ms", 0.001 }, { "us", 0.000001 },
		{ "[kK] [kK]B", 1e3 }, { "M MB", 1e6 }, { "G GB", 1e9 }, { "T TB", 1e12 },
		{ "KiB", 0x1p10 }, { "MiB", 0x1p20 }, { "GiB", 0x1p30 }, { "TiB", 0x1p40 },
		{}
	};

	if (!*suffix)
		return 1;
	for (size_t i = 0; suffixes[i].patterns; i++) {
		if (matches_any(suffixes[i].patterns, suffix))
			return suffixes[i].factor;
	}
	return NAN;
}

/* Takes FIELD=VALUE, and returns false for anything else. */
bool limits_add(struct limits *limits, const char *text)
{
	const char *equals = strchr(text, '=');
	struct limit limit = {};
	char *suffix;

	if (!equals || equals == text)
		return false;
	limit.most = strtod(equals + 1, &suffix);
	limit.most *= factor_of(suffix);
	if (suffix == equals + 1 || !isfinite(limit.most) || limit.most < 0)
		return false;

	limit.field = must(strndup(text, equals - text));
	replace_letter(limit.field, '-', '_');
	limits->each = append(limits->each, &limits->count, sizeof(limit));
	limits->each[limits->count - 1] = limit;
	return true;
}

static bool may_be_number(struct json_object *object, const char *field)
{
	struct json_object *value;

	return json_object_object_get_ex(object, field, &value) &&
	       (!value || json_object_is_type(value, json_type_double));
}

/* Returns an array of the objects that have @field: the record itself, or else its partitions. */
static struct json_object *holders_of(struct json_object *record, const char *field)
{
	struct json_object *partitions = json_object_object_get(record, "partitions"), *part;
	struct json_object *holders = must(json_object_new_array());

	if (may_be_number(record, field)) {
		add_element(holders, json_object_get(record));
		return holders;
	}
	for_each_element(part, partitions) {
		if (may_be_number(part, field))
			add_element(holders, json_object_get(part));
	}
	return holders;
}

/* Returns NULL if @record has a place for each limit's field. */
const char *limits_unknown_field(const struct limits *limits, struct json_object *record)
{
	for (size_t i = 0; i < limits->count; i++) {
		struct json_object *holders = holders_of(record, limits->each[i].field);
		size_t count = json_object_array_length(holders);

		json_object_put(holders);
		if (!count)
			return limits->each[i].field;
	}
	return NULL;
}

static char *place_of(struct json_object *holder)
{
	const char *device = json_object_get_string(json_object_object_get(holder, "device"));

	if (!device)
		return must(strdup(""));
	return format_text(" on %s, partition %d,", device,
			   json_object_get_int(json_object_object_get(holder, "partition")));
}

/* Returns NULL if the number is within the limit, or if this GPU never gives it. */
static char *judge_number(const struct limit *limit, struct json_object *holder)
{
	struct json_object *value = json_object_object_get(holder, limit->field);
	bool doubtful = is_doubtful_field(holder, limit->field);
	char *place = place_of(holder), *complaint = NULL;

	if (value && json_object_get_double(value) > limit->most)
		complaint = format_text("%s%s is %s, above its limit of %.15g", limit->field, place,
					json_object_get_string(value), limit->most);
	else if (doubtful)
		complaint = format_text("%s%s is %s, and so breaks its limit", limit->field, place,
					value ? "doubtful" : "absent");
	free(place);
	return complaint;
}

static char *judge_limit(const struct limit *limit, struct json_object *record)
{
	struct json_object *holders = holders_of(record, limit->field), *holder;
	char *complaint = NULL;
	bool found = false;

	for_each_element(holder, holders) {
		found |= !!json_object_object_get(holder, limit->field);
		if (!complaint)
			complaint = judge_number(limit, holder);
	}
	json_object_put(holders);
	if (found || complaint)
		return complaint;
	return format_text("%s is absent, and so breaks its limit", limit->field);
}

/* If there are limits, @record gets a list of those that it breaks. */
void limits_judge(struct limits *limits, struct json_object *record)
{
	for (struct limit *limit = limits->each; limit < limits->each + limits->count; limit++) {
		struct json_object *broken = list_member(record, "broken_limits"), *entry;

		limit->complaint = judge_limit(limit, record);
		if (!limit->complaint)
			continue;
		limits->broken = true;
		entry = must(json_object_new_object());
		add_member(entry, "field", must(json_object_new_string(limit->field)));
		add_member(entry, "reason", must(json_object_new_string(limit->complaint)));
		add_element(broken, entry);
	}
}

void limits_explain(const struct limits *limits)
{
	for (size_t i = 0; i < limits->count; i++) {
		if (limits->each[i].complaint)
			notice("%s", limits->each[i].complaint);
	}
}
