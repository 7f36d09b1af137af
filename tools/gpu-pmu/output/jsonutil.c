// SPDX-License-Identifier: GPL-2.0
/* JSON as text that is safe for a terminal. */

#include <string.h>

#include "output/jsonutil.h"

/* JSON writes a character beyond 16 bits as UTF-16 does. */
static char *escape(char *end, uint32_t code)
{
	if (code <= 0xffff)
		return end + sprintf(end, "\\u%04x", code);
	code -= 0x10000;
	return end + sprintf(end, "\\u%04x\\u%04x", 0xd800 + (code >> 10), 0xdc00 + (code & 0x3ff));
}

/* json-c escapes only the characters below a space. The caller frees the text. */
char *json_text(struct json_object *object)
{
	int flags = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
	const char *rest = must((char *)json_object_to_json_string_ext(object, flags));
	char *text = must(malloc(strlen("\\u007f") * strlen(rest) + 1)), *end = text;

	while (*rest) {
		struct character next;

		if (*rest >= ' ' && *rest <= '~') {
			*end++ = *rest++;
			continue;
		}
		next = first_character(rest);
		if (!next.length)
			next = (struct character){ .code = 0xfffd, .length = 1 };
		end = next.visible ? mempcpy(end, rest, next.length) : escape(end, next.code);
		rest += next.length;
	}
	*end = '\0';
	return text;
}

/* Also frees @object. */
void print_json(FILE *file, struct json_object *object)
{
	char *text = json_text(object);

	fputs(text, file);
	free(text);
	json_object_put(object);
}
