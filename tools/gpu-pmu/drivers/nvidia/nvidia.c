// SPDX-License-Identifier: GPL-2.0
/* What NVIDIA's own driver tells beside its counters. */

#include "drivers/nvidia/nvidia.h"
#include "drivers/nvidia/state.h"

static bool stays_awake(const struct gpu *gpu, void *state)
{
	(void)state;
	return !find_rest_length(gpu->path);
}

static char *read_load(struct gpu *gpu, void *state, unsigned int *percent)
{
	struct nvml *nvml = &((struct nvidia_state *)state)->nvml;
	struct nvml_utilization utilization = {};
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

const struct vendor nvidia_vendor = {
	.state_size = sizeof(struct nvidia_state),
	.sensed_events = BIT(GPU_PMU_ENERGY) | BIT(GPU_PMU_THROTTLED_TIME),
	.gives_loads = true,
	.stays_awake = stays_awake,
	.read_sensors = nvidia_read_sensors,
	.list_processes = nvidia_list_processes,
	.let_go = nvidia_let_go,
	.load_origin = "NVML",
	.read_load = read_load,
};
