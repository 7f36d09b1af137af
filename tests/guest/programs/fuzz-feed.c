// SPDX-License-Identifier: GPL-2.0
/*
 * Writes good, bad and random records to the feed device from each CPU, while another
 * thread opens and closes events. Fails if an answer breaks the protocol.
 *
 * usage: fuzz-feed SEED SECONDS DEVICE DEVICE
 *
 * Both are platform devices. Partition 0 is left to whoever else feeds it.
 */

#include <fcntl.h>
#include <glob.h>
#include <linux/gpu_pmu.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fuzzing.h"

#define FEEDERS_PER_THREAD	4

enum { DESCRIPTIONS, READINGS, REFUSALS, STARTS, EVENTS, NR_TALLIES };

static const char * const tally_names[] = {
	"descriptions", "readings", "refusals", "starts", "events",
};

static const unsigned int events[] = {
	GPU_PMU_RENDER_BUSY, GPU_PMU_COPY_BUSY, GPU_PMU_MEMORY_READ, GPU_PMU_MEMORY,
	GPU_PMU_INTERRUPTS,
};

/* What the kernel should know of a feeder. @events is empty until it is described. */
struct feeder {
	int fd;
	__u64 events;
	bool started;
};

static atomic_ulong tallies[NR_TALLIES];
static char **devices;

/* Small numbers are as likely as large ones. */
static __u64 any_number(void)
{
	return ((__u64)jrand48(random_state) << 32 ^ jrand48(random_state)) >> below(64);
}

/* A slow guest goes on past the deadline, until everything has happened once. */
static bool goes_on(void)
{
	for (int i = 0; i < NR_TALLIES; i++) {
		if (!tallies[i])
			return true;
	}
	return now_ns() < deadline;
}

/* Sometimes changes a few bytes, mostly near the start. Returns whether it did. */
static bool damage(void *record, size_t size)
{
	if (below(3))
		return false;
	for (int i = below(3); i >= 0; i--)
		((unsigned char *)record)[below(1 + below(size))] = any_number();
	return true;
}

/* Returns whether the record was taken. Only one that is @suspect may be called bad. */
static bool put(struct feeder *feeder, const void *record, size_t size, bool suspect)
{
	ssize_t result = write(feeder->fd, record, size);

	if (result == (ssize_t)size)
		return true;
	if (result >= 0 || !(errno == ENODEV || errno == EEXIST || errno == ENOSPC ||
			     (errno == EINVAL && suspect)))
		err(1, "writing %zu bytes gave %zd", size, result);
	tallies[REFUSALS]++;
	return false;
}

static void describe(struct feeder *feeder)
{
	struct gpu_pmu_feed_description record = {
		.type = GPU_PMU_FEED_DESCRIPTION, .flags = below(4), .method = below(3),
		.delay_ns = GPU_PMU_FEED_MIN_DELAY_NS << below(10), .bus = "platform",
		.name = { 'a' + below(4) },
	};
	bool suspect;

	record.partition = record.flags & GPU_PMU_FEED_WHOLE_DEVICE ? 0 : 1 + below(2);
	snprintf(record.device, sizeof(record.device), "%s", devices[below(2)]);
	for (int i = below(8); i >= 0; i--) {
		record.counters[events[below(LENGTH(events))]] = (struct gpu_pmu_feed_counter) {
			any_number() | 1, any_number() | 1,
			any_number() % GPU_PMU_FEED_MAX_RATE + 1,
		};
	}
	suspect = damage(&record, sizeof(record)) || feeder->events;
	if (!record.partition)
		record.flags |= GPU_PMU_FEED_WHOLE_DEVICE;

	if (!put(feeder, &record, sizeof(record), suspect))
		return;
	if (feeder->events)
		errx(1, "a second description was taken");
	for (int event = 0; event < GPU_PMU_FEED_NR_EVENTS; event++)
		feeder->events |= (__u64)!!record.counters[event].mul << event;
	tallies[DESCRIPTIONS]++;
}

static void send_reading(struct feeder *feeder)
{
	struct gpu_pmu_feed_reading record = {
		.type = GPU_PMU_FEED_READING, .flags = below(2) ? 0 : below(32),
		.counting = feeder->events & (below(4) ? ~0ULL : any_number()),
		.time_ns = below(2) ? 0 : any_number(),
	};
	bool bad;

	for (int event = 0; event < GPU_PMU_FEED_NR_EVENTS; event++)
		record.counts[event] = feeder->events >> event & 1 ? any_number() : 0;
	damage(&record, sizeof(record));

	bad = !feeder->events || record.type != GPU_PMU_FEED_READING || record.flags >= 32 ||
	      (record.counting & ~feeder->events);
	for (int event = 0; event < GPU_PMU_FEED_NR_EVENTS; event++)
		bad |= record.counts[event] && !(feeder->events >> event & 1);
	if (!put(feeder, &record, sizeof(record), bad || record.time_ns > now_ns()))
		return;
	if (bad || record.time_ns > now_ns())
		errx(1, "a bad reading was taken");
	tallies[READINGS]++;
}

static void send_noise(struct feeder *feeder)
{
	static const size_t sizes[] = {
		sizeof(struct gpu_pmu_feed_description), sizeof(struct gpu_pmu_feed_reading),
	};
	__u64 noise[256];

	for (size_t i = 0; i < LENGTH(noise); i++)
		noise[i] = any_number();
	noise[0] = 1 + below(2);
	if (put(feeder, noise, below(2) ? sizes[below(2)] : below(sizeof(noise)), true))
		errx(1, "noise was taken");
	if (syscall(SYS_write, feeder->fd, NULL, sizes[below(2)]) >= 0 || errno != EFAULT)
		errx(1, "a null pointer did not give EFAULT");
}

static void take_request(struct feeder *feeder)
{
	struct pollfd poller = { .fd = feeder->fd, .events = POLLIN };
	struct gpu_pmu_feed_request request;
	bool starts;

	poll(&poller, 1, 0);
	if (read(feeder->fd, &request, sizeof(request)) < 0) {
		if (errno != EAGAIN && errno != ENODEV)
			err(1, "cannot read a request");
		return;
	}

	starts = request.type == GPU_PMU_FEED_START;
	if (request.type < GPU_PMU_FEED_START || request.type > GPU_PMU_FEED_STOP ||
	    starts == feeder->started || request.reserved || (request.events & ~feeder->events))
		errx(1, "request %u for %#llx came out of turn", request.type, request.events);
	feeder->started = request.type != GPU_PMU_FEED_STOP;
	tallies[STARTS] += starts;
}

static void reopen(struct feeder *feeder)
{
	if (feeder->fd)
		close(feeder->fd);
	*feeder = (struct feeder) { .fd = open(GPU_PMU_FEED_PATH, O_RDWR | O_NONBLOCK) };
	if (feeder->fd < 0)
		err(1, GPU_PMU_FEED_PATH);
}

static void *feed(void *cpu)
{
	struct feeder feeders[FEEDERS_PER_THREAD] = {};

	seed_thread((long)cpu);
	while (goes_on()) {
		struct feeder *feeder = &feeders[below(FEEDERS_PER_THREAD)];
		unsigned int choice = below(100);

		if (!feeder->fd || choice < 2)
			reopen(feeder);
		else if (choice < (feeder->events ? 4 : 50))
			describe(feeder);
		else if (choice < 50)
			take_request(feeder);
		else if (choice < 95)
			send_reading(feeder);
		else
			send_noise(feeder);
	}
	return NULL;
}

/* Opens a random event of a random PMU, which may well lack it or have no source. */
static int open_event(unsigned int *type, int leader)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr), .config = events[below(LENGTH(events))],
		.sample_period = below(4) ? 0 : 1000,
	};
	glob_t found;

	if (leader < 0 && !glob("/sys/bus/event_source/devices/gpu_pmu_*/type", 0, NULL, &found)) {
		FILE *file = fopen(found.gl_pathv[below(found.gl_pathc)], "r");

		if (!file || fscanf(file, "%u", type) != 1)
			err(1, "cannot read a PMU's type");
		fclose(file);
		globfree(&found);
	}
	attr.type = *type;
	return syscall(SYS_perf_event_open, &attr, -1, 0, leader, 0);
}

static void open_and_close_events(void)
{
	int fds[8] = {};

	seed_thread(NR_THREADS);
	while (goes_on()) {
		int *pair = &fds[2 * below(LENGTH(fds) / 2)];
		unsigned int type = PERF_TYPE_MAX;
		__u64 count;

		for (int i = 0; i < 2; i++) {
			if (pair[i] > 0 &&
			    (read(pair[i], &count, sizeof(count)) < 0 || close(pair[i])))
				err(1, "cannot read and close an event");
		}
		pair[0] = open_event(&type, -1);
		pair[1] = pair[0] < 0 ? -1 : open_event(&type, pair[0]);
		tallies[EVENTS] += (pair[0] >= 0) + (pair[1] >= 0);
	}
}

int main(int argc, char **argv)
{
	pthread_t threads[NR_THREADS];

	if (argc != 5)
		errx(2, "usage: fuzz-feed SEED SECONDS DEVICE DEVICE");
	seed = parse_number(argv[1]);
	deadline = now_ns() + parse_number(argv[2]) * 1000000000;
	devices = &argv[3];

	start_on_each_cpu(threads, feed);
	open_and_close_events();
	join_all(threads);
	for (int i = 0; i < NR_TALLIES; i++)
		printf("%lu %s\n", tallies[i], tally_names[i]);
	return 0;
}
