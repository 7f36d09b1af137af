/* SPDX-License-Identifier: GPL-2.0 */
/* Shorthands for building JSON. */
#ifndef JSONUTIL_H
#define JSONUTIL_H

#include <json.h>
#include <stdlib.h>

#include "util.h"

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

static inline void add_string(struct json_object *object, const char *key, const char *text)
{
	add_member(object, key, must(json_object_new_string(text)));
}

/* json-c would print seventeen digits, most of them noise. */
static inline void add_number(struct json_object *object, const char *key, int decimals,
			      double number)
{
	char *text = format_text("%.*f", decimals, number);

	add_member(object, key, must(json_object_new_double_s(number, text)));
	free(text);
}

/* Also frees @object. */
static inline void print_json(FILE *file, struct json_object *object)
{
	int flags = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;

	fputs(must((char *)json_object_to_json_string_ext(object, flags)), file);
	json_object_put(object);
}

#endif
