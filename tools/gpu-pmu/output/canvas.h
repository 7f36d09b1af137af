/* SPDX-License-Identifier: GPL-2.0 */
/* Styled text, for a terminal or a file. */
#ifndef CANVAS_H
#define CANVAS_H

#include "base/util.h"

enum style {
	STYLE_PLAIN,
	STYLE_TITLE,
	STYLE_LOAD,
	STYLE_TRAFFIC,
	STYLE_CAVEAT,
	STYLE_LOSS,
	NR_STYLES
};

/* @is_past_view, if set, says that nobody will see this row or any later one. */
struct canvas {
	int columns;
	void (*put)(enum style style, const char *text);
	bool (*is_past_view)(void);
};

#define put_format(canvas, style, ...)	put_and_free(canvas, style, format_text(__VA_ARGS__))

bool canvas_is_utf8(void);
void put_and_free(const struct canvas *canvas, enum style style, char *text);
int put_cut(const struct canvas *canvas, enum style style, const char *name, int width);
void put_column(const struct canvas *canvas, enum style style, const char *text, int width);

#endif
