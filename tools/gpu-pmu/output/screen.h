/* SPDX-License-Identifier: GPL-2.0 */
/* top's frame on a terminal. */
#ifndef SCREEN_H
#define SCREEN_H

#include "measure/monitor.h"

void screen_enter(void);
void screen_paint(const struct monitor *monitor);
int screen_read_keys(void);
void screen_leave(void);

#endif
