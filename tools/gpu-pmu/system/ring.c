// SPDX-License-Identifier: GPL-2.0
/* The buffer in which perf leaves a CPU's records. */

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "system/perf.h"
#include "system/ring.h"

/*
 * @epoll becomes readable each time that a quarter of the ring has filled.
 * Returns 0 or an errno, which is ENODEV if the CPU is offline.
 */
int ring_open(struct ring *ring, struct perf_event_attr attr, int cpu, int epoll)
{
	struct epoll_event readable = { .events = EPOLLIN };
	int fd, error;
	void *page;

	attr.watermark = true;
	attr.wakeup_watermark = RING_BYTES / 4;
	fd = open_event(attr, -1, cpu, -1);
	if (fd < 0)
		return errno;
	page = mmap(NULL, getpagesize() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED) {
		/* EPERM is for the limit on locked memory, and no want of privilege. */
		error = errno == EPERM ? ENOMEM : errno;
		close(fd);
		return error;
	}
	if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &readable))
		die("cannot wait for samples: %s", strerror(errno));
	*ring = (struct ring){ .fd = fd, .page = page };
	return 0;
}

void ring_close(struct ring *ring)
{
	if (ring->page) {
		munmap(ring->page, getpagesize() + RING_BYTES);
		close(ring->fd);
	}
	*ring = (struct ring){};
}

/* Notes which records there are now, and returns the position of the first. */
uint64_t ring_look(struct ring *ring)
{
	ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	return ring->page->data_tail;
}

/* Moves *@at past a record, and returns a copy that lasts until the next call, or NULL. */
const void *ring_next(const struct ring *ring, uint64_t *at)
{
	const char *data = (char *)ring->page + ring->page->data_offset;
	static uint64_t copy[(UINT16_MAX + 1) / sizeof(uint64_t)];
	size_t offset = *at % RING_BYTES, before_end;
	struct perf_event_header header;

	if (*at == ring->head)
		return NULL;
	/* Records are multiples of 8 bytes long, so a header never wraps around. */
	memcpy(&header, data + offset, sizeof(header));
	before_end = MIN(header.size, RING_BYTES - offset);
	memcpy(mempcpy(copy, data + offset, before_end), data, header.size - before_end);
	*at += header.size;
	return copy;
}

/* Gives perf back the room of the records before @at. */
void ring_release(struct ring *ring, uint64_t at)
{
	__atomic_store_n(&ring->page->data_tail, at, __ATOMIC_RELEASE);
}
