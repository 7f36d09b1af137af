/* SPDX-License-Identifier: GPL-2.0 */
/* What top shows, wherever it is shown. */
#ifndef FRAME_H
#define FRAME_H

#include "measure/monitor.h"
#include "output/canvas.h"

/* These have a mark in a partition's heading, and no row. */
#define IN_HEADING	(EVENT_BIT(EVENT_RESETS) | EVENT_BIT(EVENT_LOST))

const char *figure_prefix(const struct partition *part, enum event event);
void frame_draw_heading(const struct canvas *canvas, const struct partition *part);

/* The monitor must be that of a &struct activity. */
void frame_remember(struct monitor *monitor);
bool frame_fits(const struct monitor *monitor, int rows);
void frame_draw(const struct canvas *canvas, const struct monitor *monitor, bool brief);

#endif
