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

/* A @text of NULL is JSON's null. */
static inline void add_string(struct json_object *object, const char *key, const char *text)
{
	add_member(object, key, text ? must(json_object_new_string(text)) : NULL);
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

/* The text lasts as long as @object. */
static inline const char *json_text(struct json_object *object)
{
	int flags = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;

	return must((char *)json_object_to_json_string_ext(object, flags));
}

/* Also frees @object. */
static inline void print_json(FILE *file, struct json_object *object)
{
	fputs(json_text(object), file);
	json_object_put(object);
}

#endif
