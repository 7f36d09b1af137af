// SPDX-License-Identifier: GPL-2.0
/* The processes that hold an NVIDIA GPU, with their memory and NVML's estimate of their loads. */

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "drivers/nvidia/gpm.h"
#include "drivers/nvidia/state.h"

/* Room beyond what NVML last wanted, which spares a call that only counts. */
#define SPARE_RECORDS		128
#define MAX_RECORDS		BIT(20)
#define ATTEMPTS		3
#define USEC_PER_SEC		1000000
/* Early releases of driver 535 add 8 bytes to each record, under the same function names. */
#define WIDE_RECORD_SIZE	(sizeof(struct nvml_process) + 8)
/* The kernel's PID_MAX_LIMIT. */
#define HIGHEST_PID		BIT(22)

typedef int list_function(struct nvml_device *device, unsigned int *count,
			  struct nvml_process *processes);

/* Swaps @old for zeroed room for the *@count records that NVML wants, and raises *@count. */
static void *make_room(struct nvidia_state *state, void *old, unsigned int *count, size_t size)
{
	state->most_records = MIN(MAX(state->most_records, *count), MAX_RECORDS);
	*count = state->most_records + SPARE_RECORDS;
	free(old);
	return must(calloc(*count, size));
}

static struct nvml_process record_at(const void *records, size_t size, unsigned int index)
{
	struct nvml_process record;

	memcpy(&record, (const char *)records + index * size, sizeof(record));
	return record;
}

static bool is_plausible(struct nvml_process record)
{
	return record.pid && record.pid <= HIGHEST_PID &&
	       (record.gpu_instance < MAX_MIG_INSTANCES || record.gpu_instance == UINT_MAX);
}

static bool all_are_plausible(const void *records, size_t size, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		if (!is_plausible(record_at(records, size, i)))
			return false;
	}
	return true;
}

/* If wide records are read as narrow ones, the second one's PID comes from a number of bytes. */
static size_t find_record_size(const void *records, unsigned int count)
{
	if (!all_are_plausible(records, sizeof(struct nvml_process), count) &&
	    all_are_plausible(records, WIDE_RECORD_SIZE, count))
		return WIDE_RECORD_SIZE;
	return sizeof(struct nvml_process);
}

/* Adds the processes of one of NVML's lists, each with @load. Returns NVML's status. */
static int add_holders(struct processes *processes, struct nvidia_state *state, list_function *list,
		       struct nvml_device *device, double load)
{
	int status = NVML_ERROR_INSUFFICIENT_SIZE;
	unsigned int count = 0;
	void *records = NULL;
	size_t size;

	for (int i = 0; i < ATTEMPTS && status == NVML_ERROR_INSUFFICIENT_SIZE; i++) {
		records = make_room(state, records, &count, WIDE_RECORD_SIZE);
		/* What lies behind narrow records must not pass for the end of a wide one. */
		memset(records, 0xaa, count * WIDE_RECORD_SIZE);
		status = list(device, &count, records);
	}
	if (status)
		count = 0;

	size = find_record_size(records, count);
	for (unsigned int i = 0; i < count; i++) {
		struct nvml_process record = record_at(records, size, i);

		if (is_plausible(record))
			processes_add_host(processes, record.pid,
					   record.bytes == ULLONG_MAX ? NAN : (double)record.bytes,
					   load);
		else
			processes->doubtful = true;
	}
	free(records);
	return status;
}

/* A GPU without a display engine may have no list for graphics. */
static void list_holders(struct processes *processes, struct nvidia_state *state,
			 struct nvml_device *device, double load)
{
	const struct nvml_functions *call = &state->nvml.call;
	int compute = add_holders(processes, state, call->compute_processes, device, load);
	int graphics = add_holders(processes, state, call->graphics_processes, device, load);

	processes->has_memory |= !compute;
	processes->doubtful |= compute || (graphics && graphics != NVML_ERROR_NOT_SUPPORTED);
}

/* Engines work side by side, so a process's load is that of the busiest that @part counts. */
static double load_on(const struct partition *part, const struct nvml_process_load *record)
{
	unsigned int percent = record->render;

	if (main_load(part) == EVENT_ANY)
		percent = MAX(percent, MAX(record->encoder, record->decoder));
	/* Some drivers give nonsense for a process that is ending. */
	return percent > 100 ? NAN : (double)percent;
}

/* NVML's time stamps can be on either of two clocks, so ask for loads since its own last one. */
static void list_loads(struct partition *part, struct nvidia_state *state)
{
	const struct nvml *nvml = &state->nvml;
	int status = NVML_ERROR_INSUFFICIENT_SIZE;
	struct nvml_process_load *records = NULL;
	unsigned int count = 0;

	for (int i = 0; i < ATTEMPTS && status == NVML_ERROR_INSUFFICIENT_SIZE; i++) {
		records = make_room(state, records, &count, sizeof(*records));
		status = nvml->call.process_loads(nvml->device, records, &count,
						  state->newest_load_us);
	}

	part->processes.doubtful |= status && status != NVML_ERROR_NOT_FOUND;
	/* A stamp from before the wall clock was set back would hide all later loads. */
	if (state->newest_load_us > clock_ns(CLOCK_REALTIME) / 1000 + USEC_PER_SEC)
		state->newest_load_us = 0;
	for (unsigned int i = 0; !status && i < count; i++) {
		state->newest_load_us = MAX(state->newest_load_us, records[i].time_us);
		if (records[i].pid)
			processes_add_host(&part->processes, records[i].pid, NAN,
					   load_on(part, &records[i]));
	}
	free(records);
}

/* NVML names the processes of a MIG instance, but not their loads. */
static void list_instances(struct gpu *gpu, struct nvidia_state *state, const struct mig *mig)
{
	for (size_t i = 0; i < mig->nr_devices; i++) {
		struct partition *part = gpu_partition(gpu, mig->devices[i].instance);

		/* Without GPM, an instance has no partition of its own. */
		if (!part && !gpm_is_supported(&state->nvml))
			part = gpu->whole;
		if (part)
			list_holders(&part->processes, state, mig->devices[i].handle, NAN);
	}
}

/* Returns whether the processes could be asked for. */
static bool ask(struct gpu *gpu, struct nvidia_state *state)
{
	struct partition *part = gpu_partition(gpu, 0);
	char *failure = nvml_open(&state->nvml, gpu->name);
	struct mig mig;

	failure = failure ?: nvml_find_instances(&state->nvml, &mig);
	if (failure) {
		free(failure);
		return false;
	}

	state->split = mig.enabled;
	if (mig.enabled) {
		list_instances(gpu, state, &mig);
	} else if (part) {
		list_holders(&part->processes, state, state->nvml.device, 0);
		list_loads(part, state);
	}
	return true;
}

void nvidia_list_processes(struct gpu *gpu, void *argument, bool may_ask)
{
	struct nvidia_state *state = argument;
	bool answered = may_ask && ask(gpu, state);

	for (struct partition *part = gpu->first; part; part = part->next) {
		if (part->gpu != gpu)
			continue;
		part->processes.origin = "nvml";
		part->processes.estimated = !state->split;
		part->processes.doubtful |= (may_ask || gpu->worked) && !answered;
	}
}
