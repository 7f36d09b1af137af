// SPDX-License-Identifier: GPL-2.0
/* Busy time from the buffer in which NVIDIA's driver keeps a percentage for each period. */

#include <stdlib.h>
#include <sys/param.h>

#include "base/ticker.h"
#include "drivers/nvidia/buffer.h"

#define NSEC_PER_USEC		1000
#define SHORTEST_PERIOD_US	(1000000 / 6)
#define LONGEST_PERIOD_US	1100000
/* Two samples that are this close in time are one. */
#define SAME_TIME_US		1000
/* Room for samples that arrive between counting and fetching them. */
#define SPARE_SAMPLES		8
/* How much later than a period after the last one a sample may come. */
#define SLACK_NS		(100 * NSEC_PER_MSEC)

static int compare_times(const void *first, const void *second)
{
	const struct nvml_sample *a = first, *b = second;

	return (a->time_us > b->time_us) - (a->time_us < b->time_us);
}

/* Gives the samples oldest first, which NVML does not promise. The caller always frees them. */
static char *fetch(const struct nvml *nvml, uint64_t since_us, struct nvml_sample **samples,
		   unsigned int *count)
{
	int type, status;

	*count = 0;
	status = nvml->call.samples(nvml->device, NVML_GPU_UTILIZATION_SAMPLES, since_us, &type,
				    count, NULL);
	*count += SPARE_SAMPLES;
	*samples = must(calloc(*count, sizeof(**samples)));
	status = status ?: nvml->call.samples(nvml->device, NVML_GPU_UTILIZATION_SAMPLES, since_us,
					      &type, count, *samples);
	if (!status && *count && type != NVML_VALUE_TYPE_UNSIGNED_INT)
		status = NVML_ERROR_NOT_SUPPORTED;
	if (status)
		*count = 0;
	qsort(*samples, *count, sizeof(**samples), compare_times);
	if (status == NVML_ERROR_NOT_FOUND)
		return NULL;
	return nvml_failure(nvml, status, "give utilization samples");
}

/* Checks that there is a buffer, unless @nvml is closed. */
char *buffer_describe(const struct nvml *nvml, struct gpu_pmu_feed_description *description)
{
	struct nvml_sample *samples = NULL;
	unsigned int count;
	char *failure = nvml->library ? fetch(nvml, 0, &samples, &count) : NULL;

	free(samples);
	description->method = GPU_PMU_FEED_SAMPLED;
	description->delay_ns = BUFFER_DELAY_NS;
	description->counters[GPU_PMU_RENDER_BUSY] = BUSY_NS_COUNTER;
	return failure;
}

/* The driver rounds down, so the middle of a percent is nearest to the truth. */
static uint64_t busy_ns(uint64_t period_us, unsigned int percent)
{
	double share = (percent && percent < 100 ? percent + 0.5 : percent) / 100;

	return period_us * NSEC_PER_USEC * share;
}

static void add_sample(struct buffer *buffer, const struct nvml_sample *sample, bool counts,
		       struct gpu_pmu_feed_reading *reading)
{
	uint64_t distance_us = sample->time_us - buffer->newest_us;
	bool may_be_period = buffer->newest_us && distance_us <= LONGEST_PERIOD_US;
	/* The driver takes no samples of a GPU that sleeps, so a sudden long distance is a hole. */
	bool short_hole = may_be_period && buffer->period_us &&
			  distance_us >= MAX(buffer->period_us, SHORTEST_PERIOD_US) * 3 / 2;
	/* Two in a row could also mean that the period has grown. */
	bool doubtful = short_hole && buffer->after_short_hole && sample->percent;

	if (may_be_period && !short_hole)
		buffer->period_us = distance_us;
	buffer->after_short_hole = short_hole;
	buffer->newest_us = sample->time_us;

	if (!counts || !sample->percent)
		return;
	if (doubtful || sample->percent > 100 || !buffer->period_us)
		reading->flags |= GPU_PMU_FEED_LOST;
	if (sample->percent <= 100)
		reading->counts[GPU_PMU_RENDER_BUSY] +=
			busy_ns(buffer->period_us ?: SHORTEST_PERIOD_US, sample->percent);
}

/* Counts the samples that are new. */
static char *add_samples(struct buffer *buffer, const struct nvml *nvml, uint64_t suspended_at,
			 struct gpu_pmu_feed_reading *reading)
{
	uint64_t known_us = buffer->newest_us, now, awake_us;
	bool first = !buffer->read_at, has_idle = false, complete;
	struct nvml_sample *samples;
	unsigned int count;
	char *failure;

	/* Ask for the last known sample too. If it is still there, none was overwritten. */
	failure = fetch(nvml, known_us > SAME_TIME_US ? known_us - SAME_TIME_US : 0, &samples,
			&count);
	/* A fetch can be held up for long, and the buffer goes on filling meanwhile. */
	now = monotonic_ns();
	awake_us = suspended_at ? (now - suspended_at) / NSEC_PER_USEC : 0;
	complete = first || now - MAX(buffer->read_at, suspended_at) <= BUFFER_DELAY_NS;
	for (unsigned int i = 0; i < count; i++) {
		/* A first reading skips old samples, but for those since a wake-up. */
		bool counts = !first || samples[i].time_us + awake_us > samples[count - 1].time_us;

		if (samples[i].time_us > buffer->newest_us + SAME_TIME_US)
			add_sample(buffer, &samples[i], counts, reading);
		else if (known_us && buffer->newest_us == known_us)
			complete = true;
		has_idle |= !samples[i].percent;
	}
	free(samples);

	/* Unless the driver samples an idle GPU, what we counted may precede the suspend. */
	if (!complete || (first && reading->counts[GPU_PMU_RENDER_BUSY] && !has_idle))
		reading->flags |= GPU_PMU_FEED_LOST;
	return failure;
}

static uint64_t period_ns(const struct buffer *buffer)
{
	return (buffer->period_us ?: LONGEST_PERIOD_US) * NSEC_PER_USEC;
}

/* Returns the monotonic time of the newest sample, which is @advance_us after the one before. */
static uint64_t date_newest(const struct buffer *buffer, uint64_t advance_us, uint64_t now)
{
	uint64_t age_ns = clock_ns(CLOCK_REALTIME) - buffer->newest_us * NSEC_PER_USEC;

	/* Most drivers stamp a sample with the wall clock. */
	if (age_ns <= period_ns(buffer))
		return earlier_by(now, age_ns);
	/* Any other sample was taken since the last look. */
	return MAX(buffer->read_at, MIN(buffer->counted_until + advance_us * NSEC_PER_USEC, now));
}

/* @suspended_at is when the GPU was last seen suspended, or 0. */
char *buffer_read(struct buffer *buffer, const struct nvml *nvml, uint64_t suspended_at,
		  struct gpu_pmu_feed_reading *reading)
{
	uint64_t began = monotonic_ns(), known_us = buffer->newest_us, now;
	uint64_t due = MAX(buffer->news_at, suspended_at) + period_ns(buffer) + SLACK_NS;
	struct nvml_utilization utilization = {};
	bool overdue = !known_us || began > due;
	int status = NVML_SUCCESS;
	char *failure;

	/* Ask first, so that a working buffer is sure to hold any load that this shows. */
	if (overdue)
		status = nvml->call.utilization(nvml->device, &utilization);
	failure = add_samples(buffer, nvml, suspended_at, reading);

	now = monotonic_ns();
	if (buffer->newest_us != known_us) {
		buffer->counted_until = date_newest(buffer, buffer->newest_us - known_us, now);
		buffer->news_at = now;
	} else if (overdue) {
		/* Missing samples are normal on an idle GPU. On a busy one, we are blind. */
		if (utilization.gpu)
			reading->flags |= GPU_PMU_FEED_BLIND;
		buffer->counted_until = earlier_by(now, period_ns(buffer));
		failure = failure ?: nvml_failure(nvml, status, "give the utilization");
	}
	buffer->counted_until = MAX(buffer->counted_until, suspended_at);
	buffer->read_at = began;
	return failure;
}
