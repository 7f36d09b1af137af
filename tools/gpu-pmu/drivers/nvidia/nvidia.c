// SPDX-License-Identifier: GPL-2.0
/* What NVML tells of sensors and processes, since hwmon and DRM do not. */

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "drivers/nvidia/nvidia.h"
#include "drivers/nvidia/nvml.h"

/* Room for processes that start between counting and fetching them. */
#define SPARE		16

static void read_sensors(struct gpu *gpu, void *state)
{
	struct nvml *nvml = state;
	struct nvml_memory memory;
	unsigned int value;

	free(nvml_open(nvml, gpu->name));
	if (!nvml->library)
		return;
	if (!nvml->call.clock(nvml->device, NVML_CLOCK_GRAPHICS, &value))
		gpu->sensors[SENSOR_HERTZ] = value * 1e6;
	if (!nvml->call.temperature(nvml->device, NVML_TEMPERATURE_GPU, &value))
		gpu->sensors[SENSOR_CELSIUS] = value;
	if (!nvml->call.power(nvml->device, &value))
		gpu->sensors[SENSOR_WATTS] = value / 1e3;
	if (!nvml->call.memory(nvml->device, &memory)) {
		gpu->sensors[SENSOR_BYTES_USED] = memory.used;
		gpu->sensors[SENSOR_BYTES_TOTAL] = memory.total;
	}
}

/* Engines work side by side, so a process's share is that of its busiest. */
static void list_loads(struct gpu *gpu, const struct nvml *nvml)
{
	uint64_t elapsed_ns = monotonic_ns() - gpu->asked_at;
	uint64_t since_us = (clock_ns(CLOCK_REALTIME) - elapsed_ns) / 1000;
	struct processes *processes = &gpu->first->processes;
	struct nvml_process_load *loads;
	unsigned int count = 0;
	int status;

	nvml->call.process_loads(nvml->device, NULL, &count, since_us);
	count += SPARE;
	loads = must(calloc(count, sizeof(*loads)));
	status = nvml->call.process_loads(nvml->device, loads, &count, since_us);

	processes->doubtful |= status != NVML_SUCCESS;
	for (unsigned int i = 0; !status && i < count; i++) {
		unsigned int video = MAX(loads[i].encoder, loads[i].decoder);
		unsigned int percent = MAX(loads[i].render, video);

		/* Some drivers give nonsense for a process that is ending. */
		if (percent)
			processes_add_live(processes, loads[i].pid,
					   percent > 100 ? NAN : percent / 100.0 * elapsed_ns);
	}
	free(loads);
}

struct listing {
	struct gpu *gpu;
	const struct nvml *nvml;
};

/* NVML names the processes of a MIG instance, but not their shares. */
static void list_instance(void *context, struct nvml_device *mig, unsigned int instance)
{
	const struct listing *listing = context;
	struct partition *part = listing->gpu->first;
	struct nvml_process *processes;
	unsigned int count = 0;
	int status;

	while (part && !(counts_for(part, listing->gpu) && part->number == instance))
		part = part->next;
	if (!part)
		return;

	listing->nvml->call.processes(mig, &count, NULL);
	count += SPARE;
	processes = must(calloc(count, sizeof(*processes)));
	status = listing->nvml->call.processes(mig, &count, processes);
	part->processes.doubtful |= status != NVML_SUCCESS;
	for (unsigned int i = 0; !status && i < count; i++)
		processes_add_live(&part->processes, processes[i].pid, NAN);
	free(processes);
}

/* Returns whether the processes could be asked for. */
static bool ask_working_gpu(struct gpu *gpu, const struct nvml *nvml)
{
	char name[NVML_DEVICE_NAME_V2_BUFFER_SIZE + 1] = "";
	struct listing listing = { gpu, nvml };
	struct mig mig;
	char *failure = nvml_find_instances(nvml, &mig, list_instance, &listing);

	if (failure) {
		free(failure);
		return false;
	}
	if (!gpu->vendor_model && !nvml->call.name(nvml->device, name, sizeof(name) - 1))
		gpu->vendor_model = printable(name);
	if (!mig.enabled)
		list_loads(gpu, nvml);
	return true;
}

static void list_processes(struct gpu *gpu, void *state, bool awake)
{
	const struct nvml *nvml = state;
	bool answered = awake && gpu->worked && nvml->library && ask_working_gpu(gpu, nvml);

	for (struct partition *part = gpu->first; part; part = part->next) {
		if (part->gpu == gpu) {
			part->processes.origin = "nvml";
			part->processes.doubtful |= gpu->worked && !answered;
		}
	}
}

static char *read_load(struct gpu *gpu, void *state, unsigned int *percent)
{
	struct nvml_utilization utilization = {};
	struct nvml *nvml = state;
	char *failure = nvml_open(nvml, gpu->name);
	int status;

	if (failure)
		return failure;
	status = nvml->call.utilization(nvml->device, &utilization);
	*percent = utilization.gpu;
	if (status == NVML_ERROR_NOT_SUPPORTED)
		return format_text("NVML gives no utilization to compare with, as under MIG");
	return nvml_failure(nvml, status, "give the utilization");
}

static void let_go(void *state)
{
	nvml_close(state);
}

const struct vendor nvidia_vendor = {
	.state_size = sizeof(struct nvml),
	.read_sensors = read_sensors,
	.list_processes = list_processes,
	.let_go = let_go,
	.load_origin = "NVML",
	.read_load = read_load,
};
