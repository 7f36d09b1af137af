// SPDX-License-Identifier: GPL-2.0
/* Styled text, for a terminal or a file. */

#include <langinfo.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "output/canvas.h"

bool canvas_is_utf8(void)
{
	return !strcmp(nl_langinfo(CODESET), "UTF-8");
}

void put_and_free(const struct canvas *canvas, enum style style, char *text)
{
	canvas->put(style, text);
	free(text);
}

/*
 * Puts at most @width columns of printable(@name), and returns how many. A + ends text that was
 * cut, and a ? stands for each byte that the terminal's character set lacks.
 */
int put_cut(const struct canvas *canvas, enum style style, const char *name, int width)
{
	char *spelled = printable(name), *text = spelled;
	char *shown = must(malloc(strlen(text) + 1)), *end = shown, *cut = shown;
	int used = 0, used_at_cut = 0;

	while (*text && used <= width) {
		mbstate_t state = {};
		wchar_t character;
		int length = mbrtowc(&character, text, MB_CUR_MAX, &state);
		int columns = length > 0 ? wcwidth(character) : -1;

		if (used < width) {
			cut = end;
			used_at_cut = used;
		}
		end = columns < 0 ? mempcpy(end, "?", 1) : mempcpy(end, text, length);
		text += columns < 0 ? 1 : length;
		used += abs(columns);
	}
	if (used > width) {
		end = mempcpy(cut, "+", width > 0);
		used = used_at_cut + (width > 0);
	}
	*end = '\0';
	put_and_free(canvas, style, shown);
	free(spelled);
	return used;
}

/* Puts exactly @width columns, and a space. */
void put_column(const struct canvas *canvas, enum style style, const char *text, int width)
{
	int used = put_cut(canvas, style, text, width);

	put_format(canvas, STYLE_PLAIN, "%*s", width - used + 1, "");
}
