/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps a thread for each GPU whose counters only a program can read. */
#ifndef FEEDERS_H
#define FEEDERS_H

#include "drivers/driver.h"
#include "measure/feed.h"

/* The caller sets @sink, and in @requested, by row, the drivers that are read only on request. */
struct feeders {
	const struct sink *sink;
	bool requested[MAX_DRIVERS];
	struct thread *threads;
	size_t nr_threads;
};

void feeders_find(struct feeders *feeders);
void feeders_look_again(struct feeders *feeders, const char *path);
void feeders_follow_bindings(struct feeders *feeders);
bool feeders_wait(const struct feeders *feeders);
void feeders_stop(const struct feeders *feeders);

#endif
