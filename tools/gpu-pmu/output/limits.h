/* SPDX-License-Identifier: GPL-2.0 */
/* Budgets for the numbers in a record of stat, and that record's list of doubtful numbers. */
#ifndef LIMITS_H
#define LIMITS_H

#include "output/jsonutil.h"

/* @complaint is NULL while the limit holds. */
struct limit {
	char *field;
	double most;
	char *complaint;
};

struct limits {
	struct limit *each;
	size_t count;
	bool broken;
};

static inline bool get_element(struct json_object *array, size_t index,
			       struct json_object **element)
{
	if (!array || index >= json_object_array_length(array))
		return false;
	*element = json_object_array_get_idx(array, index);
	return true;
}

/* @element may be NULL, which is JSON's null. So may @array. */
#define for_each_element(element, array) \
	for (size_t __i = 0; get_element(array, __i, &(element)); __i++)

struct json_object *list_member(struct json_object *record, const char *key);
bool list_has(struct json_object *list, const char *word);
bool is_doubtful_field(struct json_object *record, const char *key);
void doubt_members(struct json_object *record, int first, bool doubtful);

bool limits_add(struct limits *limits, const char *text);
const char *limits_unknown_field(const struct limits *limits, struct json_object *record);
void limits_judge(struct limits *limits, struct json_object *record);
void limits_explain(const struct limits *limits);

#endif
