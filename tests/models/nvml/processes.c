// SPDX-License-Identifier: GPL-2.0
/* The lists of processes, and the driver's estimate of their use. */

#include <stddef.h>
#include <string.h>

#include "library.h"

/* Each version's record is a prefix of this. Early 535 releases wrote all of it in version 3. */
struct process_info {
	unsigned int pid;
	unsigned long long bytes;
	unsigned int instance, compute_instance;
	unsigned long long protected_bytes;
};

struct process_sample {
	unsigned int pid;
	unsigned long long time_us;
	unsigned int percent, memory, encoder, decoder;
};

static size_t record_size(int version, const struct traits *traits)
{
	if (version == 1)
		return offsetof(struct process_info, instance);
	if (version == 3 && traits->wide_records)
		return sizeof(struct process_info);
	return offsetof(struct process_info, protected_bytes);
}

static int list_processes(const char *name, uintptr_t handle, enum process_list list, int version,
			  unsigned int *count, char *records)
{
	unsigned int found = 0, room = *count;
	struct answer a;
	int status = ask(name, handle, TOUCHES | MIG_MONITOR, &a);

	if (status || (room && !records))
		return status ?: INVALID_ARGUMENT;

	for (int i = 0; i < MAX_PROCESSES; i++) {
		const struct process *process = &a.query.state.processes[i];
		struct process_info info = {
			.pid = process->pid, .bytes = process->bytes, .instance = process->instance,
			.compute_instance = process->instance == NO_INSTANCE ? NO_INSTANCE : 0,
		};
		size_t size = record_size(version, a.traits);

		if (!(process->lists & 1 << list))
			continue;
		if (a.is_instance && process->instance != a.unit->id)
			continue;
		if (found < room)
			memcpy(records + found * size, &info, size);
		found++;
	}
	*count = found;
	return found > room ? INSUFFICIENT_SIZE : SUCCESS;
}

#define DEFINE_LIST(name, list, version)					\
API int nvmlDeviceGet##name(uintptr_t handle, unsigned int *count, void *records)	\
{										\
	return list_processes(__func__, handle, list, version, count, records);	\
}

DEFINE_LIST(ComputeRunningProcesses, COMPUTE_LIST, 1)
DEFINE_LIST(ComputeRunningProcesses_v2, COMPUTE_LIST, 2)
DEFINE_LIST(ComputeRunningProcesses_v3, COMPUTE_LIST, 3)
DEFINE_LIST(GraphicsRunningProcesses, GRAPHICS_LIST, 1)
DEFINE_LIST(GraphicsRunningProcesses_v2, GRAPHICS_LIST, 2)
DEFINE_LIST(GraphicsRunningProcesses_v3, GRAPHICS_LIST, 3)
DEFINE_LIST(MPSComputeRunningProcesses, MPS_LIST, 1)
DEFINE_LIST(MPSComputeRunningProcesses_v2, MPS_LIST, 2)
DEFINE_LIST(MPSComputeRunningProcesses_v3, MPS_LIST, 3)

/* An idle process is left out, and so is one that has exited. */
API int nvmlDeviceGetProcessUtilization(uintptr_t handle, struct process_sample *samples,
					unsigned int *count, unsigned long long since_us)
{
	unsigned int found = 0, room = samples ? *count : 0;
	struct usage_query query = { .since_us = since_us };
	struct answer a;
	int status = ASK(handle, TOUCHES | NO_MIG_MODE, &a);

	if (status)
		return status;
	query.gpu = a.query.gpu;
	status = ask_more(NVIDIA_USAGE, &query);
	if (status)
		return status;

	for (int i = 0; i < MAX_PROCESSES; i++) {
		const __u8 *percent = query.processes[i].percent;

		if (!percent[RENDERING] && !percent[ENCODING] && !percent[DECODING])
			continue;
		if (found < room)
			samples[found] = (struct process_sample) {
				.pid = query.processes[i].pid, .time_us = query.end_us,
				.percent = percent[RENDERING], .encoder = percent[ENCODING],
				.decoder = percent[DECODING],
			};
		found++;
	}
	*count = found;
	if (!found)
		return NOT_FOUND;
	return found > room ? INSUFFICIENT_SIZE : SUCCESS;
}
