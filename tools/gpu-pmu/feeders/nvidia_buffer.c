// SPDX-License-Identifier: GPL-2.0
/* Busy time from the buffer in which NVIDIA's driver keeps a percentage for each period. */

#include <stdlib.h>
#include <sys/param.h>

#include "feeders/nvidia_buffer.h"
#include "ticker.h"

#define NSEC_PER_USEC		1000
#define SHORTEST_PERIOD_US	(1000000 / 6)
#define LONGEST_PERIOD_US	1100000
/* Two samples that are this close in time are one. */
#define SAME_TIME_US		1000
/* Room for samples that arrive between counting and fetching them. */
#define SPARE_SAMPLES		8

/* The caller frees *@samples, also after a failure. */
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

	if (counts && (doubtful || sample->percent > 100))
		reading->flags |= GPU_PMU_FEED_LOST;
	if (counts && sample->percent <= 100)
		reading->counts[GPU_PMU_RENDER_BUSY] += (buffer->period_us ?: SHORTEST_PERIOD_US) *
							NSEC_PER_USEC * sample->percent / 100;
}

/* Some drivers take no samples of an idle GPU. Of a busy one they must. */
static char *check_silence(struct buffer *buffer, const struct nvml *nvml, uint64_t now,
			   struct gpu_pmu_feed_reading *reading)
{
	struct nvml_utilization utilization = {};
	int status = nvml->call.utilization(nvml->device, &utilization);

	if (!utilization.gpu)
		buffer->alive_at = now;
	else if (!buffer->newest_us)
		reading->flags |= GPU_PMU_FEED_BLIND;
	if (now - buffer->alive_at > BUFFER_DELAY_NS)
		return format_text("NVML gives no new utilization samples");
	return nvml_failure(nvml, status, "give the utilization");
}

/* @suspended_at is when the GPU was last seen suspended, or 0. */
char *buffer_read(struct buffer *buffer, const struct nvml *nvml, uint64_t suspended_at,
		  struct gpu_pmu_feed_reading *reading)
{
	uint64_t now = monotonic_ns(), known_us = buffer->newest_us;
	uint64_t awake_us = suspended_at ? (now - suspended_at) / NSEC_PER_USEC : 0;
	bool first = !buffer->read_at, paused = now - buffer->read_at > BUFFER_DELAY_NS;
	bool complete = first || !paused || suspended_at > buffer->read_at;
	struct nvml_sample *samples;
	bool has_idle = false;
	unsigned int count;
	char *failure;

	/* Ask for the last known sample too. If it is still there, none was overwritten. */
	failure = fetch(nvml, known_us > SAME_TIME_US ? known_us - SAME_TIME_US : 0, &samples,
			&count);
	for (unsigned int i = 0; i < count; i++) {
		/* At first the buffer holds the past, but for what followed a wake-up. */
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
	buffer->read_at = now;
	if (first || paused || buffer->newest_us != known_us)
		buffer->alive_at = now;
	if (!failure && buffer->newest_us == known_us)
		failure = check_silence(buffer, nvml, now, reading);
	return failure;
}

/* Returns the monotonic time up to which all work is counted. A period shows only as it ends. */
uint64_t buffer_counted_until(const struct buffer *buffer)
{
	uint64_t period_ns = buffer->period_us * NSEC_PER_USEC;

	return earlier_by(buffer->read_at, MIN(period_ns ?: NSEC_PER_SEC, NSEC_PER_SEC));
}
