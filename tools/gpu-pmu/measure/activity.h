/* SPDX-License-Identifier: GPL-2.0 */
/* What goes with an interval's counts: whose work they were, and the sensors. */
#ifndef ACTIVITY_H
#define ACTIVITY_H

#include "base/ticker.h"
#include "measure/tasks.h"

/* The caller chooses in @monitor what is counted. */
struct activity {
	struct monitor monitor;
	struct tasks tasks;
	struct ticker ticker;
	uint64_t updated_at;
};

void activity_start(struct activity *activity, uint64_t interval_ns);
enum wakeup activity_wait(struct activity *activity, int terminal);
bool activity_next(struct activity *activity);
void activity_update(struct activity *activity);
void update_sensors(const struct monitor *monitor, uint64_t interval_ns);

#endif
