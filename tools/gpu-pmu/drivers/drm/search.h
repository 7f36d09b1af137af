/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the processes that have a DRM node open. Only the main thread may use this. */
#ifndef SEARCH_H
#define SEARCH_H

#include "drivers/drm/fdinfo.h"

/**
 * struct findings - what the search knows
 * @descriptors: those that were open on any DRM node. Some may have been closed since.
 * @count: their number
 * @denied: it was not allowed to look into some process
 * @steps: how often search_step() has run
 */
struct findings {
	struct descriptor *descriptors;
	size_t count;
	bool denied;
	uint64_t steps;
};

extern struct findings findings;

void search_all(void);
void search_step(void);
void search_suspect(pid_t pid);

#endif
