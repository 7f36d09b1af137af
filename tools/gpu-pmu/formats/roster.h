/* SPDX-License-Identifier: GPL-2.0 */
/* top's table of processes. */
#ifndef ROSTER_H
#define ROSTER_H

#include "formats/canvas.h"
#include "pmus/monitor.h"

bool roster_is_shown(const struct monitor *monitor);
void roster_draw(const struct canvas *canvas, const struct monitor *monitor);

#endif
