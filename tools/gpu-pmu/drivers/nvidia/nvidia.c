// SPDX-License-Identifier: GPL-2.0
/* What top learns from NVML and from ROCm's files, since hwmon and DRM do not tell it. */

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/time.h>

#include "measure/activity.h"

/* Opening NVML is slow, and a short interval can fall between two of the feeder's readings. */
#define LINGER_NS	NSEC_PER_SEC
/* Room for processes that start between counting and fetching them. */
#define SPARE		16

static void read_sensors(const struct nvml *nvml, double *values)
{
	struct nvml_memory memory;
	unsigned int value;

	if (!nvml->call.clock(nvml->device, NVML_CLOCK_GRAPHICS, &value))
		values[SENSOR_HERTZ] = value * 1e6;
	if (!nvml->call.temperature(nvml->device, NVML_TEMPERATURE_GPU, &value))
		values[SENSOR_CELSIUS] = value;
	if (!nvml->call.power(nvml->device, &value))
		values[SENSOR_WATTS] = value / 1e3;
	if (!nvml->call.memory(nvml->device, &memory)) {
		values[SENSOR_BYTES_USED] = memory.used;
		values[SENSOR_BYTES_TOTAL] = memory.total;
	}
}

/* Engines work side by side, so a process's share is that of its busiest. */
static void list_loads(struct device *device)
{
	uint64_t elapsed_ns = monotonic_ns() - device->updated_at, since_us;
	struct details *details = details_of(device->first);
	const struct nvml *nvml = &device->vendor.nvml;
	struct nvml_process_load *loads;
	unsigned int count = 0;
	struct timeval now;
	int status;

	gettimeofday(&now, NULL);
	since_us = now.tv_sec * 1000000ULL + now.tv_usec - elapsed_ns / 1000;
	nvml->call.process_loads(nvml->device, NULL, &count, since_us);
	count += SPARE;
	loads = must(calloc(count, sizeof(*loads)));
	status = nvml->call.process_loads(nvml->device, loads, &count, since_us);

	details->doubtful |= status != NVML_SUCCESS;
	for (unsigned int i = 0; !status && i < count; i++) {
		unsigned int video = MAX(loads[i].encoder, loads[i].decoder);
		unsigned int percent = MAX(loads[i].render, video);

		/* Some drivers give nonsense for a process that is ending. */
		if (percent)
			processes_add_live(&details->processes, loads[i].pid,
					   percent > 100 ? NAN : percent / 100.0 * elapsed_ns);
	}
	free(loads);
}

static bool is_on(const struct partition *part, const struct device *device)
{
	return part->present && !strcmp(part->pmu.device, device->first->pmu.device);
}

/* NVML names the processes of a MIG instance, but not their shares. */
static void list_instance(void *context, struct nvml_device *mig, unsigned int instance)
{
	struct device *device = context;
	const struct nvml *nvml = &device->vendor.nvml;
	struct partition *part = device->first;
	struct nvml_process *processes;
	unsigned int count = 0;
	int status;

	while (part && !(is_on(part, device) && strtoul(part->pmu.partition, NULL, 10) == instance))
		part = part->next;
	if (!part)
		return;

	nvml->call.processes(mig, &count, NULL);
	count += SPARE;
	processes = must(calloc(count, sizeof(*processes)));
	status = nvml->call.processes(mig, &count, processes);
	details_of(part)->doubtful |= status != NVML_SUCCESS;
	for (unsigned int i = 0; !status && i < count; i++)
		processes_add_live(&details_of(part)->processes, processes[i].pid, NAN);
	free(processes);
}

/* Returns whether the processes could be asked for. */
static bool ask_working_gpu(struct device *device)
{
	struct vendor_details *vendor = &device->vendor;
	char name[NVML_DEVICE_NAME_V2_BUFFER_SIZE + 1] = "";
	struct nvml *nvml = &vendor->nvml;
	struct mig mig = {};
	char *failure = nvml_open(nvml, device->first->pmu.device) ?:
			nvml_find_instances(nvml, &mig, list_instance, device);

	vendor->worked_at = monotonic_ns();
	if (failure) {
		free(failure);
		return false;
	}
	if (!vendor->name && !nvml->call.name(nvml->device, name, sizeof(name) - 1))
		vendor->name = printable(name);
	read_sensors(nvml, device->sensors.value);
	if (!mig.enabled)
		list_loads(device);
	return true;
}

/* Fills in sensors, model and processes. Returns false if the GPU is not NVML's. */
bool ask_nvml(struct device *device, bool attached, bool awake)
{
	struct vendor_details *vendor = &device->vendor;
	bool answered = false;

	if (!attached || strcmp(device->first->pmu.source, NVML_SOURCE)) {
		/* An unbind waits for this. */
		nvml_close(&vendor->nvml);
		return false;
	}

	sensors_forget(&device->sensors);
	if (awake && device->worked)
		answered = ask_working_gpu(device);
	else if (awake && monotonic_ns() - vendor->worked_at > LINGER_NS)
		nvml_close(&vendor->nvml);

	vendor->model = *device->model;
	vendor->model.name = vendor->name ?: vendor->model.name;
	device->model = &vendor->model;
	for (struct partition *part = device->first; part; part = part->next) {
		if (is_on(part, device)) {
			details_of(part)->origin = FROM_NVML;
			details_of(part)->doubtful |= device->worked && !answered;
		}
	}
	return true;
}

static void add_rocm_process(void *details, unsigned int pid)
{
	processes_add_live(&((struct details *)details)->processes, pid, NAN);
}

/* Adds the processes that have a ROCm queue, whose shares nothing tells. It touches no GPU. */
void ask_kfd(struct device *device)
{
	struct details *details = details_of(device->first);

	if (!device->model->path || strcmp(device->first->pmu.source, AMDGPU_SOURCE))
		return;
	details->origin = details->origin ?: FROM_KFD;
	if (device->worked)
		rocm_find_processes(&device->vendor.rocm, device->model->path, add_rocm_process,
				    details);
}
