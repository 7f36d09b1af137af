// SPDX-License-Identifier: GPL-2.0
/*
 * Counts straight from the drivers, where perf cannot be used. The feeders' threads run in our
 * own process, and this file plays the kernel's side of the feed device for them.
 */

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "measure/backlog.h"
#include "measure/feeders.h"
#include "measure/monitor.h"

#define STATUS_EVENTS	(EVENT_BIT(GPU_PMU_SUSPENDED_TIME) | EVENT_BIT(GPU_PMU_RESETS) | \
			 EVENT_BIT(GPU_PMU_LOST_SAMPLES))
#define FIRST_READING_NS	NSEC_PER_SEC

/**
 * struct channel - a partition, as one thread has described it
 * @next: the next in order of description
 * @description: that description
 * @path: the GPU's directory in sysfs
 * @requests: a pipe that starts and stops the thread's counting
 * @gone: the thread has withdrawn the description
 * @started: the monitor counts on it, and @backlog is in use
 * @backlog: its readings
 * @gpu: its GPU, once a scan has seen it
 * @name: what it is called if it has no PMU
 * @noted: the scan under way has passed it to the monitor
 * @read_at: the monotonic clock at the monitor's last read
 * @slept_ns: how long the system had slept by then
 */
struct channel {
	struct channel *next;
	struct gpu_pmu_feed_description description;
	char *path;
	int requests[2];
	bool gone;
	bool started;
	struct backlog backlog;
	struct gpu *gpu;
	char *name;
	bool noted;
	uint64_t read_at;
	uint64_t slept_ns;
};

/*
 * Protects the three variables below, and each channel up to its @backlog. The main thread and the
 * GPUs' threads take it, never during a call to a driver. The rest of a channel belongs to the main
 * thread, which alone frees one.
 */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct channel *channels;
static char *last_failure;
static bool logging;
static pthread_cond_t reading_came = PTHREAD_COND_INITIALIZER;

static char *add_channel(struct feed *feed)
{
	struct channel *channel = must(calloc(1, sizeof(*channel))), **link = &channels;

	if (pipe2(channel->requests, O_CLOEXEC | O_NONBLOCK)) {
		free(channel);
		return errno_failure("make a pipe");
	}
	channel->description = feed->partition.description;
	channel->path = must(strdup(feed->partition.path));
	feed->channel = channel;
	feed->requests = channel->requests[0];
	feed->partition.only_source = true;

	pthread_mutex_lock(&lock);
	while (*link)
		link = &(*link)->next;
	*link = channel;
	pthread_mutex_unlock(&lock);
	return NULL;
}

static char *take_reading(struct feed *feed, const struct gpu_pmu_feed_reading *reading)
{
	pthread_mutex_lock(&lock);
	if (feed->channel->started)
		backlog_add(&feed->channel->backlog, reading, monotonic_ns());
	pthread_cond_broadcast(&reading_came);
	pthread_mutex_unlock(&lock);
	return NULL;
}

static void withdraw_channel(struct feed *feed)
{
	pthread_mutex_lock(&lock);
	if (feed->channel)
		feed->channel->gone = true;
	pthread_mutex_unlock(&lock);
}

static void keep_failure(const char *device, const char *failure)
{
	bool log;

	pthread_mutex_lock(&lock);
	set_text(&last_failure, format_text("%s: %s", device, failure));
	log = logging;
	pthread_mutex_unlock(&lock);
	if (log)
		notice("%s: %s", device, failure);
}

static const struct sink sink = { add_channel, take_reading, withdraw_channel, keep_failure };
static struct feeders feeders = { .sink = &sink };

/* The caller holds the lock. */
static struct channel *find_channel(const struct partition *part)
{
	for (struct channel *channel = channels; channel; channel = channel->next) {
		if (!channel->gone && channel->gpu == part->gpu &&
		    channel->description.partition == part->number)
			return channel;
	}
	return NULL;
}

static void send_request(const struct channel *channel, uint32_t type)
{
	struct gpu_pmu_feed_request request = { .type = type, .events = channel->backlog.events };

	if (write(channel->requests[1], &request, sizeof(request)) < 0)
		die("cannot reach the thread that reads %s: %s", channel->gpu->name,
		    strerror(errno));
}

/* Returns, by the kernel's numbers, the feeder's events that are in our @set. */
static uint64_t fed_events(const struct channel *channel, uint64_t set)
{
	unsigned int number;
	uint64_t numbers = 0;

	for_each_event(number, described_events(&channel->description)) {
		if (set & EVENT_BIT(event_of_number(number)))
			numbers |= EVENT_BIT(number);
	}
	return numbers;
}

/*
 * Turns a set of the kernel's event numbers into one of indices in events[]. It goes by name, as a
 * scan of sysfs does, so that the output has the same order with or without a PMU.
 */
static uint64_t our_events(uint64_t numbers)
{
	uint64_t set = 0;

	while (numbers) {
		unsigned int number, first = __builtin_ctzll(numbers);

		for_each_event(number, numbers) {
			if (strcmp(event_name(number), event_name(first)) < 0)
				first = number;
		}
		set |= EVENT_BIT(event_of_number(first));
		numbers &= ~EVENT_BIT(first);
	}
	return set;
}

static uint64_t time_slept(void)
{
	uint64_t boot_ns = clock_ns(CLOCK_BOOTTIME);

	return boot_ns - monotonic_ns();
}

static bool read_channel(struct partition *part, struct interval *interval)
{
	struct channel *channel = part->channel;
	uint64_t slept_ns = time_slept(), now;
	struct harvest harvest;
	unsigned int number;
	bool gone;

	pthread_mutex_lock(&lock);
	/* A GPU's counters may not outlast system sleep, and no feeder is told of one. */
	if ((int64_t)(slept_ns - channel->slept_ns) > (int64_t)NSEC_PER_SEC / 10)
		backlog_lose(&channel->backlog, channel->backlog.events);
	now = monotonic_ns();
	harvest = backlog_take(&channel->backlog, channel->read_at, now);
	gone = channel->gone;
	pthread_mutex_unlock(&lock);
	if (gone)
		return false;

	*interval = (struct interval) {
		.begin = channel->read_at,
		.end = now,
		.latest = now,
		.counted = part->counting,
		.doubtful = our_events(harvest.doubtful) & part->counting,
	};
	for_each_event(number, channel->backlog.events | STATUS_EVENTS) {
		enum event event = event_of_number(number);

		if (part->counting & EVENT_BIT(event))
			interval->count[event] = harvest.count[number];
	}
	/* A doubt about an event that nobody wants is no loss. */
	if (!interval->doubtful && !interval->count[EVENT_RESETS])
		interval->count[EVENT_LOST] = 0;
	channel->read_at = now;
	channel->slept_ns = slept_ns;
	return true;
}

static bool has_begun(const struct backlog *backlog)
{
	return backlog->nr_readings && !(backlog->flags & GPU_PMU_FEED_STARTING);
}

/* Like an open of a perf event, it waits a while for the reading that marks the start. */
static int open_channel(const struct monitor *monitor, struct partition *part)
{
	struct timespec deadline = to_timespec(monotonic_ns() + FIRST_READING_NS);
	struct channel *channel;

	if (part->counting)
		return 0;

	pthread_mutex_lock(&lock);
	channel = find_channel(part);
	if (channel) {
		part->counting = (monitor_events_on(monitor, part) & part->source.offered) |
				 EVENT_BIT(EVENT_LOST);
		backlog_start(&channel->backlog, &channel->description,
			      fed_events(channel, part->counting), monotonic_ns());
		channel->started = true;
		send_request(channel, GPU_PMU_FEED_START);
		while (!has_begun(&channel->backlog) &&
		       !pthread_cond_clockwait(&reading_came, &lock, CLOCK_MONOTONIC, &deadline))
			;
		channel->read_at = monotonic_ns();
		channel->slept_ns = time_slept();
		/* What came before the start is dropped. */
		backlog_take(&channel->backlog, channel->read_at, channel->read_at);
		part->channel = channel;
	}
	pthread_mutex_unlock(&lock);
	return channel ? 0 : ENODEV;
}

static void close_channel(struct partition *part)
{
	if (!part->channel)
		return;
	send_request(part->channel, GPU_PMU_FEED_STOP);
	pthread_mutex_lock(&lock);
	part->channel->started = false;
	backlog_free(&part->channel->backlog);
	pthread_mutex_unlock(&lock);
	part->channel = NULL;
	part->counting = 0;
}

static const struct reader direct_reader = { open_channel, read_channel, close_channel };

/* If a thread reads the partition @found, makes that its source. */
void direct_take_over(struct partition *found)
{
	const struct gpu_pmu_feed_description *description;
	struct channel *channel;

	pthread_mutex_lock(&lock);
	channel = find_channel(found);
	pthread_mutex_unlock(&lock);
	if (!channel)
		return;

	description = &channel->description;
	source_free(&found->source);
	found->source = (struct source) {
		.name = printable(description->name),
		.method = printable(method_name(description)),
		.state = printable(gpu_is_suspended(channel->path) ? "suspended" : "active"),
		.unseen = printable(description->unseen),
		.delay_ns = backlog_delay(description),
		.offered = our_events(described_events(description) | STATUS_EVENTS),
		.direct = true,
	};
	found->reader = &direct_reader;
	channel->noted = true;
}

static void free_channel(struct channel *channel)
{
	close(channel->requests[0]);
	close(channel->requests[1]);
	free(channel->path);
	free(channel->name);
	free(channel);
}

/* Call it before each scan. It follows GPUs that come and go. */
void direct_prepare_scan(const struct monitor *monitor)
{
	struct channel **link = &channels, *channel;

	feeders_follow_bindings(&feeders);
	pthread_mutex_lock(&lock);
	logging = monitor->started && !monitor->quiet;
	while ((channel = *link)) {
		channel->gpu = gpu_named(channel->description.device);
		channel->noted = false;
		if (channel->gone && !channel->started) {
			*link = channel->next;
			free_channel(channel);
		} else {
			link = &channel->next;
		}
	}
	pthread_mutex_unlock(&lock);
}

static struct channel *next_to_note(void)
{
	struct channel *channel;

	pthread_mutex_lock(&lock);
	for (channel = channels; channel; channel = channel->next) {
		if (channel->gpu && !channel->gone && !channel->noted)
			break;
	}
	pthread_mutex_unlock(&lock);
	return channel;
}

/* Notes the partitions that have no PMU. They are numbered after those that have. */
void direct_scan(struct monitor *monitor)
{
	struct channel *channel;

	while ((channel = next_to_note())) {
		struct partition found = {
			.gpu = channel->gpu,
			.number = channel->description.partition,
		};

		channel->noted = true;
		direct_take_over(&found);
		if (!found.source.direct)
			continue;
		if (!channel->name)
			channel->name = format_text("direct_%u", monitor->next_number++);
		found.name = must(strdup(channel->name));
		monitor_note(monitor, &found);
	}
}

/* A vendor's library must not be torn down under a thread that is using it. */
static void stop_threads(void)
{
	feeders_stop(&feeders);
}

/* Returns once the GPUs are described: with the last failure, which the caller frees, or NULL. */
char *direct_start(void)
{
	char *failure;

	atexit(stop_threads);
	feeders_find(&feeders);
	feeders_wait(&feeders);

	pthread_mutex_lock(&lock);
	failure = last_failure;
	last_failure = NULL;
	pthread_mutex_unlock(&lock);
	return failure;
}
