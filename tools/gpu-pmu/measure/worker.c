// SPDX-License-Identifier: GPL-2.0
/* The thread that feeds one GPU's partitions. */

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "measure/turn.h"
#include "measure/worker.h"

#define MAX_FEEDS	(GPU_PMU_FEED_MAX_PARTITION + 1)

struct worker {
	const struct driver *driver;
	char *path;
	const struct sink *sink;
	int socket;
	/* Until the first description has been registered. */
	struct turn *turn;
	struct feed *feeds;
	size_t nr_feeds;
	uint64_t describe_at;
	char *last_failure;
};

bool is_bound(const struct driver *driver, const char *path)
{
	char *directory = resolve_link(path, "driver");
	bool bound = directory && !strcmp(basename(directory), driver->name);

	free(directory);
	return bound;
}

static void name_partition(const struct worker *worker, struct fed_partition *partition)
{
	struct gpu_pmu_feed_description *description = &partition->description;
	char *bus = resolve_link(worker->path, "subsystem");

	partition->path = worker->path;
	description->type = GPU_PMU_FEED_DESCRIPTION;
	snprintf(description->bus, sizeof(description->bus), "%s", bus ? basename(bus) : "");
	snprintf(description->device, sizeof(description->device), "%s", basename(worker->path));
	snprintf(description->name, sizeof(description->name), "%s", worker->driver->feeder->name);
	free(bus);
}

static void add_feed(struct worker *worker, const struct fed_partition *partition)
{
	struct feed feed = { worker->driver->feeder, worker->sink, .partition = *partition };

	if (worker->nr_feeds == MAX_FEEDS) {
		notice("%s: it has more than %d partitions", basename(worker->path), MAX_FEEDS);
		return;
	}
	feed_open(&feed);
	worker->feeds = append(worker->feeds, &worker->nr_feeds, sizeof(feed));
	worker->feeds[worker->nr_feeds - 1] = feed;
}

/* The last feed moves to @index. */
static void remove_feed(struct worker *worker, size_t index)
{
	feed_close(&worker->feeds[index]);
	worker->feeds[index] = worker->feeds[--worker->nr_feeds];
}

/* Takes the equal of @known out of @found, and returns whether there was one. */
static bool take_equal(struct fed_partitions *found, const struct fed_partition *known)
{
	for (size_t i = 0; i < found->count; i++) {
		struct fed_partition *other = &found->list[i];

		if (other->identity == known->identity &&
		    !memcmp(&other->description, &known->description, sizeof(known->description))) {
			memmove(other, other + 1, (--found->count - i) * sizeof(*other));
			return true;
		}
	}
	return false;
}

static void describe_gpu(struct worker *worker)
{
	struct fed_partitions found = {};
	char *failure = NULL;

	if (is_bound(worker->driver, worker->path))
		failure = worker->driver->feeder->describe(worker->path, &found);
	worker->describe_at = found.again_ns ? monotonic_ns() + found.again_ns : NEVER;
	log_failure(worker->sink, worker->path, &worker->last_failure, failure);
	if (!failure) {
		if (worker->turn)
			turn_wait(worker->turn);
		for (size_t i = 0; i < found.count; i++)
			name_partition(worker, &found.list[i]);
		for (size_t i = worker->nr_feeds; i--;) {
			if (!take_equal(&found, &worker->feeds[i].partition))
				remove_feed(worker, i);
		}
		for (size_t i = 0; i < found.count; i++)
			add_feed(worker, &found.list[i]);
	}
	free(found.list);
}

/* Sleeps until a reading is due or there is input. The socket follows the feeds in @inputs. */
static void wait_for_work(const struct worker *worker, struct pollfd *inputs)
{
	uint64_t due = worker->describe_at;

	for (size_t i = 0; i < worker->nr_feeds; i++) {
		inputs[i] = (struct pollfd){ .fd = worker->feeds[i].requests, .events = POLLIN };
		if (worker->feeds[i].due < due)
			due = worker->feeds[i].due;
	}
	inputs[worker->nr_feeds] = (struct pollfd){ .fd = worker->socket, .events = POLLIN };
	poll_until(inputs, worker->nr_feeds + 1, due);
}

/* Returns false once the thread is to end. */
static bool work(struct worker *worker)
{
	struct pollfd inputs[MAX_FEEDS + 1];
	bool outdated, go_on = true;
	char byte;

	wait_for_work(worker, inputs);
	outdated = inputs[worker->nr_feeds].revents;
	if (outdated)
		go_on = read(worker->socket, &byte, 1) == 1;

	for (size_t i = worker->nr_feeds; i--;) {
		struct feed *feed = &worker->feeds[i];

		if (inputs[i].revents && !feed_take_request(feed)) {
			remove_feed(worker, i);
			continue;
		}
		/* At the end, a last reading hands over what has been counted. */
		if (go_on ? feed->due <= monotonic_ns() : !!feed->partition.state)
			feed_tick(feed);
		outdated |= feed->partition.outdated;
		feed->partition.outdated = false;
	}

	if (go_on && (outdated || worker->describe_at <= monotonic_ns()))
		describe_gpu(worker);
	return go_on;
}

static void *run_worker(void *argument)
{
	struct worker *worker = argument;
	bool feeding;

	describe_gpu(worker);
	turn_end(worker->turn);
	worker->turn = NULL;
	feeding = worker->nr_feeds;
	send(worker->socket, &feeding, sizeof(feeding), MSG_NOSIGNAL);
	while (work(worker))
		;

	while (worker->nr_feeds)
		remove_feed(worker, 0);
	close(worker->socket);
	free(worker->feeds);
	free(worker->last_failure);
	free(worker->path);
	free(worker);
	return NULL;
}

int worker_start(const struct driver *driver, const char *path, const struct sink *sink)
{
	struct worker *worker = must(malloc(sizeof(*worker)));
	sigset_t all, usual;
	pthread_t thread;
	int ends[2], error;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		die("cannot make a socket: %s", strerror(errno));
	*worker = (struct worker) {
		.driver = driver,
		.path = must(strdup(path)),
		.sink = sink,
		.socket = ends[1],
		.turn = turn_take(),
	};

	/* Signals are for the main thread, which may be asleep until one comes. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	error = pthread_create(&thread, NULL, run_worker, worker);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	if (error)
		die("cannot start a thread: %s", strerror(error));
	pthread_detach(thread);
	return ends[0];
}
