/* SPDX-License-Identifier: GPL-2.0 */
/* One screenful of top, for a terminal or for --frame. A program's frames are another matter. */
#ifndef FRAME_H
#define FRAME_H

#include "measure/monitor.h"
#include "output/canvas.h"

/* These events show as a note in a partition's heading, and have no row. */
#define IN_HEADING	(EVENT_BIT(EVENT_RESETS) | EVENT_BIT(EVENT_LOST))

const char *figure_prefix(const struct partition *part, enum event event);
void frame_draw_heading(const struct canvas *canvas, const struct partition *part);

/* The monitor must be that of a &struct activity. */
void frame_remember(struct monitor *monitor);
bool frame_fits(const struct monitor *monitor, int rows);
void frame_draw(const struct canvas *canvas, const struct monitor *monitor, bool brief);

#endif
