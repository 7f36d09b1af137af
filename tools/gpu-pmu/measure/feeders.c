// SPDX-License-Identifier: GPL-2.0
/* Keeps a thread for each GPU whose counters only a program can read. */

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "measure/feeders.h"
#include "measure/worker.h"

/* How long we wait for threads, any of which may be stuck in a driver. */
#define PATIENCE_NS	(5 * NSEC_PER_SEC)

/*
 * A thread sleeps on after its GPU has gone. If the GPU got a second thread on its return, the two
 * could race for its PMU. @socket leads to the thread. @bound is what the last
 * feeders_follow_bindings() saw.
 */
struct thread {
	const struct driver *driver;
	char *path;
	int socket;
	bool bound;
};

static void add_thread(struct feeders *feeders, const struct driver *driver, const char *path)
{
	for (size_t i = 0; i < feeders->nr_threads; i++) {
		if (feeders->threads[i].driver == driver && !strcmp(feeders->threads[i].path, path))
			return;
	}

	feeders->threads = append(feeders->threads, &feeders->nr_threads, sizeof(struct thread));
	feeders->threads[feeders->nr_threads - 1] = (struct thread) {
		.driver = driver,
		.path = must(strdup(path)),
		.socket = worker_start(driver, path, feeders->sink),
		.bound = true,
	};
}

/* Addresses are hexadecimal, which a sort by versions would put out of order. */
static int compare_addresses(const void *first, const void *second)
{
	const char *a = basename(*(char * const *)first), *b = basename(*(char * const *)second);

	return (int)strlen(a) - (int)strlen(b) ?: strcmp(a, b);
}

void feeders_find(struct feeders *feeders)
{
	for (const struct driver *driver = drivers; driver->name; driver++) {
		glob_t links;

		if (!driver->feeder ||
		    (driver->feeder->help && !feeders->requested[driver - drivers]))
			continue;
		find_paths(&links, "/sys/bus/*/drivers/%s/*", driver->name);
		if (links.gl_pathc)
			qsort(links.gl_pathv, links.gl_pathc, sizeof(char *), compare_addresses);
		for (size_t i = 0; i < links.gl_pathc; i++) {
			char *path = realpath(links.gl_pathv[i], NULL);

			/* A driver's directory holds other things than devices. */
			if (path && is_bound(driver, path))
				add_thread(feeders, driver, path);
			free(path);
		}
		globfree(&links);
	}
}

/* Has the GPU at @path described again, or all of them for NULL, and looks for new ones. */
void feeders_look_again(struct feeders *feeders, const char *path)
{
	for (size_t i = 0; i < feeders->nr_threads; i++) {
		if (!path || !strcmp(path, feeders->threads[i].path))
			send(feeders->threads[i].socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	}
	feeders_find(feeders);
}

/* For a caller that polls, and hears of no uevents. */
void feeders_follow_bindings(struct feeders *feeders)
{
	for (size_t i = 0; i < feeders->nr_threads; i++) {
		struct thread *thread = &feeders->threads[i];
		bool bound = is_bound(thread->driver, thread->path);

		if (bound != thread->bound)
			send(thread->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
		thread->bound = bound;
	}
	feeders_find(feeders);
}

/* Returns 1 for a byte from the thread, 0 if it has ended, and -1 at the deadline. */
static int hear_from(const struct thread *thread, bool *byte, uint64_t deadline)
{
	struct pollfd input = { .fd = thread->socket, .events = POLLIN };

	return poll_until(&input, 1, deadline) ? read(thread->socket, byte, 1) == 1 : -1;
}

/* Waits for the GPUs to be described. Returns whether any is fed, or may yet be. */
bool feeders_wait(const struct feeders *feeders)
{
	uint64_t deadline = monotonic_ns() + PATIENCE_NS;
	bool any = false;

	for (size_t i = 0; i < feeders->nr_threads; i++) {
		bool feeding = true;

		hear_from(&feeders->threads[i], &feeding, deadline);
		any |= feeding;
	}
	return any;
}

void feeders_stop(const struct feeders *feeders)
{
	uint64_t deadline = monotonic_ns() + PATIENCE_NS;
	bool byte, stuck = false;
	int heard;

	for (size_t i = 0; i < feeders->nr_threads; i++)
		shutdown(feeders->threads[i].socket, SHUT_WR);
	for (size_t i = 0; i < feeders->nr_threads; i++) {
		do {
			heard = hear_from(&feeders->threads[i], &byte, deadline);
		} while (heard > 0);
		if (heard < 0)
			notice("%s: its thread is stuck", basename(feeders->threads[i].path));
		stuck |= heard < 0;
	}
	/* Not exit(), since a thread may be stuck in a write, with standard output locked. */
	if (stuck)
		_exit(1);
}
