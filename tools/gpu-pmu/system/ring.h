/* SPDX-License-Identifier: GPL-2.0 */
/* The buffer in which perf leaves a CPU's records. */
#ifndef RING_H
#define RING_H

#include <linux/perf_event.h>

#include "base/util.h"

/* Half of what perf lets a user lock for each CPU. */
#define RING_BYTES	(256 * 1024)

/**
 * struct ring - a buffer, and the event that owns it
 * @fd: the event
 * @page: the buffer's control page, or NULL while it is closed
 * @head: where the records end that ring_look() found
 */
struct ring {
	int fd;
	struct perf_event_mmap_page *page;
	uint64_t head;
};

int ring_open(struct ring *ring, struct perf_event_attr attr, int cpu, int epoll);
void ring_close(struct ring *ring);
uint64_t ring_look(struct ring *ring);
const void *ring_next(const struct ring *ring, uint64_t *at);
void ring_release(struct ring *ring, uint64_t at);

#endif
