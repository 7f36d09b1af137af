// SPDX-License-Identifier: GPL-2.0
/* Passes a partition's readings from a vendor's code to the kernel, or to another sink. */

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "measure/feed.h"

#define RETRY_NS	NSEC_PER_SEC

/* Logs a GPU's @failure, if there is one and it differs from *@last, which it replaces. */
void log_failure(const struct sink *sink, const char *path, char **last, char *failure)
{
	bool is_new = failure && (!*last || strcmp(failure, *last));

	if (is_new && sink->log)
		sink->log(basename(path), failure);
	else if (is_new)
		notice("%s: %s", basename(path), failure);
	set_text(last, failure);
}

static void note_failure(struct feed *feed, char *failure)
{
	log_failure(feed->sink, feed->partition.path, &feed->last_failure, failure);
}

static char *describe_to_kernel(struct feed *feed)
{
	const struct gpu_pmu_feed_description *description = &feed->partition.description;

	feed->requests = open(GPU_PMU_FEED_PATH, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (feed->requests < 0)
		return errno_failure("open " GPU_PMU_FEED_PATH);
	if (write(feed->requests, description, sizeof(*description)) >= 0)
		return NULL;
	if (errno == EEXIST)
		return format_text("partition %u has another feeder, or an unshared source",
				   description->partition);
	return errno_failure("register it with " GPU_PMU_FEED_PATH);
}

static char *write_to_kernel(struct feed *feed, const struct gpu_pmu_feed_reading *reading)
{
	/* After ENODEV, poll() reports the GPU's end. */
	if (write(feed->requests, reading, sizeof(*reading)) < 0 && errno != ENODEV)
		return errno_failure("write a reading");
	return NULL;
}

static void close_device(struct feed *feed)
{
	if (feed->requests >= 0)
		close(feed->requests);
}

const struct sink kernel_sink = { describe_to_kernel, write_to_kernel, close_device, NULL };

/* The caller has set the feeder, sink and partition. A failure is logged, and tried again. */
void feed_open(struct feed *feed)
{
	feed->requests = -1;
	note_failure(feed, feed->sink->open(feed));
	feed->is_open = !feed->last_failure;
	feed->needed = feed->is_open && feed->requests < 0;
	feed->due = feed->needed ? 0 : NEVER;
	if (feed->needed)
		feed->partition.wanted = described_events(&feed->partition.description);
	if (feed->is_open)
		return;

	if (feed->sink->close)
		feed->sink->close(feed);
	feed->requests = -1;
	feed->due = monotonic_ns() + RETRY_NS;
}

static void start_vendor(struct feed *feed)
{
	struct fed_partition *partition = &feed->partition;
	char *failure;

	feed->started_at = monotonic_ns();
	partition->state = must(calloc(1, feed->feeder->state_size));
	failure = feed->feeder->start(partition);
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
		feed->feeder->stop(partition);
	free(partition->state);
	partition->state = NULL;
}

static void read_vendor(struct feed *feed, struct gpu_pmu_feed_reading *reading)
{
	struct fed_partition *partition = &feed->partition;
	char *failure;

	reading->counting = described_events(&partition->description);
	failure = feed->feeder->read(partition, reading);
	if (failure) {
		note_failure(feed, failure);
		stop_vendor(feed);
	}
}

static void send_reading(struct feed *feed, const struct gpu_pmu_feed_reading *reading)
{
	char *failure = feed->sink->take(feed, reading);

	if (failure)
		note_failure(feed, failure);
}

static void send_or_hold(struct feed *feed, const struct gpu_pmu_feed_reading *reading)
{
	uint64_t send_at = MIN(reading->time_ns + feed->partition.lag_ns, feed->due);

	if (!feed->partition.state || !events_with_counts(reading) || send_at <= monotonic_ns()) {
		send_reading(feed, reading);
		return;
	}
	feed->held = *reading;
	feed->read_due = feed->due;
	feed->due = send_at;
}

static void send_held(struct feed *feed)
{
	send_reading(feed, &feed->held);
	feed->held.type = 0;
	feed->due = feed->read_due;
}

/* Sends a reading. One that counts nothing still tells the kernel that we are alive. */
void feed_tick(struct feed *feed)
{
	struct gpu_pmu_feed_reading reading = { .type = GPU_PMU_FEED_READING };
	struct fed_partition *partition = &feed->partition;
	uint64_t now;

	if (!feed->is_open) {
		feed_open(feed);
		return;
	}
	if (feed->held.type) {
		send_held(feed);
		return;
	}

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
	send_or_hold(feed, &reading);
}

/* Call it when there is a request. Returns false if the GPU is gone. */
bool feed_take_request(struct feed *feed)
{
	struct gpu_pmu_feed_request request;
	bool watched, was_needed = feed->needed;
	uint64_t added;

	if (read(feed->requests, &request, sizeof(request)) < 0)
		return errno == EAGAIN;

	added = request.events & ~feed->partition.wanted;
	feed->partition.wanted = request.events;
	watched = request.type != GPU_PMU_FEED_STOP;
	feed->needed = watched && (request.events || !feed->feeder->only_if_wanted);
	if (!feed->needed) {
		stop_vendor(feed);
		note_failure(feed, NULL);
		feed->held.type = 0;
	}
	/* A held reading has no count of a new event, so whoever opens that must go on waiting. */
	if (added) {
		feed->held.flags |= GPU_PMU_FEED_STARTING;
		feed->read_due = 0;
	}

	if (!watched)
		feed->due = NEVER;
	else if (request.type == GPU_PMU_FEED_START || feed->needed != was_needed || added)
		feed->due = 0;
	return true;
}

/* Stop reading the driver first, since an unbind may be waiting for its device to be closed. */
void feed_close(struct feed *feed)
{
	stop_vendor(feed);
	if (feed->held.type)
		send_held(feed);
	if (feed->is_open && feed->sink->close)
		feed->sink->close(feed);
	free(feed->last_failure);
}
