// SPDX-License-Identifier: GPL-2.0
/* The driver's buffer of whole percents. */

#include <stddef.h>

#include "library.h"

enum { GPU_SAMPLES = 1, MEMORY_SAMPLES, ENCODER_SAMPLES, DECODER_SAMPLES };

struct buffered_sample {
	unsigned long long time_us;
	/* The rest of a union, which a reader must leave alone. */
	unsigned int percent, junk;
};

struct rates {
	unsigned int gpu, memory;
};

/* Before the first period has ended, this is one of zeros. */
static const struct period *last_period(const struct answer *a)
{
	return &a->query.state.periods[(a->query.state.nr_periods - 1) % MAX_PERIODS];
}

/* Returns the period that the driver hands over at @place, of those in its buffer. */
static const struct period *buffered_period(const struct answer *a, __u64 place)
{
	__u64 end = a->query.state.nr_periods, size = a->traits->periods;
	__u64 oldest = end > size ? end - size : 0;

	/* The ring has period n in slot n % size. */
	if (a->traits->ring_order)
		place = (place + size - oldest % size) % size;
	return &a->query.state.periods[(oldest + place) % MAX_PERIODS];
}

API int nvmlDeviceGetSamples(uintptr_t handle, int type, unsigned long long since_us,
			     int *value_type, unsigned int *count, struct buffered_sample *samples)
{
	static const int engines[] = { GRAPHICS, DRAM, ENCODER, DECODER };
	unsigned int found = 0;
	struct answer a;
	int status = ASK(handle, TOUCHES | NO_MIG_MODE, &a);

	if (status || type < GPU_SAMPLES || type > DECODER_SAMPLES || !a.traits->periods)
		return status ?: NOT_SUPPORTED;
	if (!count || (samples && !*count))
		return INVALID_ARGUMENT;

	*value_type = UNSIGNED_INT;
	if (!samples) {
		*count = a.traits->periods;
		return SUCCESS;
	}

	for (__u64 i = 0; i < a.traits->periods && i < a.query.state.nr_periods; i++) {
		const struct period *period = buffered_period(&a, i);
		unsigned int percent = period->percent[engines[type - GPU_SAMPLES]];

		if (!percent && !a.traits->idle_samples)
			continue;
		if (period->end_us > since_us && found < *count)
			samples[found++] = (struct buffered_sample) { period->end_us, percent, ~0 };
	}
	*count = found;
	return found ? SUCCESS : NOT_FOUND;
}

API int nvmlDeviceGetUtilizationRates(uintptr_t handle, struct rates *rates)
{
	struct answer a;
	int status = ASK(handle, TOUCHES | NO_MIG_MODE, &a);

	if (status)
		return status;
	rates->gpu = last_period(&a)->percent[GRAPHICS];
	rates->memory = last_period(&a)->percent[DRAM];
	return SUCCESS;
}

/* The average of the engines of one kind. */
static int get_video_use(const char *name, uintptr_t handle, enum engine first,
			 unsigned int *percent, unsigned int *period_us)
{
	unsigned int count, sum = 0;
	struct answer a;
	int status = ask(name, handle, TOUCHES | NO_MIG_MODE, &a);

	if (status)
		return status;

	count = first == ENCODER ? a.traits->encoders : a.traits->decoders;
	for (unsigned int i = 0; i < count; i++)
		sum += last_period(&a)->percent[first + i];
	return give(percent, count ? sum / count : 0) ?:
	       give(period_us, a.traits->period_ms * 1000);
}

API int nvmlDeviceGetEncoderUtilization(uintptr_t handle, unsigned int *percent,
					unsigned int *period_us)
{
	return get_video_use(__func__, handle, ENCODER, percent, period_us);
}

API int nvmlDeviceGetDecoderUtilization(uintptr_t handle, unsigned int *percent,
					unsigned int *period_us)
{
	return get_video_use(__func__, handle, DECODER, percent, period_us);
}
