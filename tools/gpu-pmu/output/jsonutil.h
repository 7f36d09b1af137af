/* SPDX-License-Identifier: GPL-2.0 */
/* Shorthands for building JSON. */
#ifndef JSONUTIL_H
#define JSONUTIL_H

#include <json.h>
#include <math.h>
#include <stdlib.h>

#include "base/util.h"

/* A @value of NULL is JSON's null. */
static inline void add_member(struct json_object *object, const char *key,
			      struct json_object *value)
{
	if (json_object_object_add(object, key, value))
		must(NULL);
}

static inline void add_element(struct json_object *array, struct json_object *value)
{
	if (json_object_array_add(array, value))
		must(NULL);
}

static inline struct json_object *new_name(const char *name)
{
	char *spelled = record_can_hold(name) ? NULL : printable(name);
	struct json_object *value = must(json_object_new_string(spelled ?: name));

	free(spelled);
	return value;
}

/* A @text of NULL is JSON's null. */
static inline void add_string(struct json_object *object, const char *key, const char *text)
{
	add_member(object, key, text ? new_name(text) : NULL);
}

static inline void add_bool(struct json_object *object, const char *key, bool value)
{
	add_member(object, key, must(json_object_new_boolean(value)));
}

/* json-c would print seventeen digits, most of them noise. NAN is JSON's null. */
static inline void add_number(struct json_object *object, const char *key, int decimals,
			      double number)
{
	char *text = format_text("%.*f", decimals, number);

	add_member(object, key,
		   isnan(number) ? NULL : must(json_object_new_double_s(number, text)));
	free(text);
}

char *json_text(struct json_object *object);
void print_json(FILE *file, struct json_object *object);

#endif
