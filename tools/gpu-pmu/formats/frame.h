/* SPDX-License-Identifier: GPL-2.0 */
/* What top shows, wherever it is shown. */
#ifndef FRAME_H
#define FRAME_H

#include "pmus/monitor.h"

enum style {
	STYLE_PLAIN,
	STYLE_TITLE,
	STYLE_LOAD,
	STYLE_TRAFFIC,
	STYLE_CAVEAT,
	STYLE_LOSS,
	NR_STYLES
};

struct canvas {
	int columns;
	void (*put)(enum style style, const char *text);
};

void frame_remember(struct monitor *monitor);
void frame_draw(const struct canvas *canvas, const struct monitor *monitor);

#endif
