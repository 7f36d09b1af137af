// SPDX-License-Identifier: GPL-2.0
/* The driver's buffer of whole percents, and the processes. */

#include <stddef.h>

#include "library.h"

enum { GPU_SAMPLES = 1, MEMORY_SAMPLES, ENCODER_SAMPLES, DECODER_SAMPLES };

#define UNSIGNED_INT	1
#define NO_INSTANCE	0xffffffff

struct buffered_sample {
	unsigned long long time_us;
	/* The rest of a union, which a reader must leave alone. */
	unsigned int percent, junk;
};

struct rates {
	unsigned int gpu, memory;
};

struct process_info {
	unsigned int pid;
	unsigned long long bytes;
	unsigned int instance, compute_instance;
};

struct process_sample {
	unsigned int pid;
	unsigned long long time_us;
	unsigned int percent, memory, encoder, decoder;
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

		if (period->end_us > since_us && found < *count)
			samples[found++] = (struct buffered_sample) {
				period->end_us, period->percent[engines[type - GPU_SAMPLES]], ~0U,
			};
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

static int list_processes(const char *name, uintptr_t handle, bool graphics, unsigned int *count,
			  struct process_info *infos)
{
	unsigned int found = 0, room = *count;
	struct answer a;
	int status = ask(name, handle, TOUCHES, &a);

	if (status || (room && !infos))
		return status ?: INVALID_ARGUMENT;

	for (int i = 0; i < MAX_PROCESSES; i++) {
		const struct process *process = &a.query.state.processes[i];

		if (!process->pid || process->graphics != graphics ||
		    (a.is_instance && process->instance != a.unit->id))
			continue;
		if (found++ < room)
			infos[found - 1] = (struct process_info) {
				process->pid, process->bytes, process->instance,
				process->instance == NO_INSTANCE ? NO_INSTANCE : 0,
			};
	}
	*count = found;
	return found > room ? INSUFFICIENT_SIZE : SUCCESS;
}

API int nvmlDeviceGetComputeRunningProcesses_v3(uintptr_t handle, unsigned int *count,
						struct process_info *infos)
{
	return list_processes(__func__, handle, false, count, infos);
}

API int nvmlDeviceGetGraphicsRunningProcesses_v3(uintptr_t handle, unsigned int *count,
						 struct process_info *infos)
{
	return list_processes(__func__, handle, true, count, infos);
}

/* An idle process is left out. */
API int nvmlDeviceGetProcessUtilization(uintptr_t handle, struct process_sample *samples,
					unsigned int *count, unsigned long long since_us)
{
	unsigned int found = 0, room = samples ? *count : 0;
	struct answer a;
	int status = ASK(handle, TOUCHES | NO_MIG_MODE, &a);

	if (status)
		return status;

	for (int i = 0; last_period(&a)->end_us > since_us && i < MAX_PROCESSES; i++) {
		const struct process *process = &a.query.state.processes[i];

		if (process->pid && process->percent && found++ < room)
			samples[found - 1] = (struct process_sample) {
				.pid = process->pid, .time_us = last_period(&a)->end_us,
				.percent = process->percent,
			};
	}
	*count = found;
	if (!found)
		return NOT_FOUND;
	return found > room ? INSUFFICIENT_SIZE : SUCCESS;
}
