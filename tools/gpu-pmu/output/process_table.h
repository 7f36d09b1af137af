/* SPDX-License-Identifier: GPL-2.0 */
/* top's table of processes. */
#ifndef PROCESS_TABLE_H
#define PROCESS_TABLE_H

#include "measure/monitor.h"
#include "output/canvas.h"

bool process_table_is_shown(const struct monitor *monitor);
void process_table_draw(const struct canvas *canvas, const struct monitor *monitor);

#endif
