// SPDX-License-Identifier: GPL-2.0
/* One partition's readings, on their way from its vendor to the kernel or to standard output. */

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/ticker.h"
#include "measure/feed.h"
#include "output/readings.h"

#define RETRY_NS	NSEC_PER_SEC

/* Logs a GPU's @failure, if there is one and it differs from *@last, which it replaces. */
void log_failure(const char *path, char **last, char *failure)
{
	if (failure && (!*last || strcmp(failure, *last)))
		notice("%s: %s", basename(path), failure);
	free(*last);
	*last = failure;
}

static void note_failure(struct feed *feed, char *failure)
{
	log_failure(feed->partition.path, &feed->last_failure, failure);
}

static char *describe_to_kernel(struct feed *feed)
{
	const struct gpu_pmu_feed_description *description = &feed->partition.description;

	feed->device = open(GPU_PMU_FEED_PATH, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (feed->device < 0)
		return errno_failure("open " GPU_PMU_FEED_PATH);
	if (write(feed->device, description, sizeof(*description)) >= 0)
		return NULL;
	if (errno == EEXIST)
		return format_text("partition %u has another feeder, or an unshared source",
				   description->partition);
	return errno_failure("register it with " GPU_PMU_FEED_PATH);
}

/* The caller has set the vendor and the partition. Returns false after logging a failure. */
bool feed_open(struct feed *feed, bool print)
{
	feed->device = -1;
	feed->needed = print;
	feed->due = print ? 0 : NEVER;
	if (print)
		print_description(&feed->partition.description);
	else
		note_failure(feed, describe_to_kernel(feed));
	return !feed->last_failure;
}

static void start_vendor(struct feed *feed)
{
	struct fed_partition *partition = &feed->partition;
	char *failure;

	feed->started_at = monotonic_ns();
	partition->state = must(calloc(1, feed->vendor->state_size));
	failure = feed->vendor->start(partition);
	if (failure) {
		note_failure(feed, failure);
		free(partition->state);
		partition->state = NULL;
	}
}

static void stop_vendor(struct feed *feed)
{
	struct fed_partition *partition = &feed->partition;

	if (partition->state)
		feed->vendor->stop(partition);
	free(partition->state);
	partition->state = NULL;
}

static void read_vendor(struct feed *feed, struct gpu_pmu_feed_reading *reading)
{
	struct fed_partition *partition = &feed->partition;
	char *failure;

	for (int event = 0; event < GPU_PMU_FEED_NR_EVENTS; event++) {
		if (partition->description.counters[event].mul)
			reading->counting |= 1ULL << event;
	}

	failure = feed->vendor->read(partition, reading);
	if (failure) {
		note_failure(feed, failure);
		stop_vendor(feed);
	}
}

static void send_reading(struct feed *feed, const struct gpu_pmu_feed_reading *reading)
{
	/* After ENODEV, poll() reports the GPU's end. */
	if (feed->device < 0)
		print_reading(&feed->partition.description, reading);
	else if (write(feed->device, reading, sizeof(*reading)) < 0 && errno != ENODEV)
		note_failure(feed, errno_failure("write a reading"));
}

/* Sends a reading. One that counts nothing still tells the kernel that we are alive. */
void feed_tick(struct feed *feed)
{
	struct gpu_pmu_feed_reading reading = { .type = GPU_PMU_FEED_READING };
	struct fed_partition *partition = &feed->partition;
	uint64_t now;

	if (!partition->state)
		partition->period_ns = partition->description.delay_ns / 2;
	if (feed->needed && !partition->state)
		start_vendor(feed);

	now = monotonic_ns();
	reading.time_ns = now;
	if (partition->state)
		read_vendor(feed, &reading);
	feed->due = now + partition->period_ns;

	if (feed->needed && !partition->state) {
		reading.flags |= GPU_PMU_FEED_BLIND;
		feed->due = feed->started_at + RETRY_NS;
	}
	/* A driver's figures can be older than the last reading of a GPU that was suspended. */
	reading.time_ns = MAX(reading.time_ns, feed->counted_until);
	feed->counted_until = reading.time_ns;
	send_reading(feed, &reading);
}

/* Call it when the device has input. Returns false if the GPU is gone. */
bool feed_take_request(struct feed *feed)
{
	struct gpu_pmu_feed_request request;
	bool watched, was_needed = feed->needed;

	if (read(feed->device, &request, sizeof(request)) < 0)
		return errno == EAGAIN;

	watched = request.type != GPU_PMU_FEED_STOP;
	feed->needed = watched && (request.events || !feed->vendor->only_if_wanted);
	if (!feed->needed) {
		stop_vendor(feed);
		note_failure(feed, NULL);
	}

	if (!watched)
		feed->due = NEVER;
	else if (request.type == GPU_PMU_FEED_START || feed->needed != was_needed)
		feed->due = 0;
	return true;
}

/* The driver is let go first, since an unbind may be waiting for the device to be closed. */
void feed_close(struct feed *feed)
{
	stop_vendor(feed);
	if (feed->device >= 0)
		close(feed->device);
	free(feed->last_failure);
}
