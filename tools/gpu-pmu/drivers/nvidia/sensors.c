// SPDX-License-Identifier: GPL-2.0
/* What NVML tells of a GPU's sensors, errors and names, since hwmon does not. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/nvidia/state.h"

/* For a caller that comes each second, the costly sensors are read every 2 or every 5 s. */
#define OFTEN_NS		(1500 * NSEC_PER_MSEC)
#define SELDOM_NS		(4500 * NSEC_PER_MSEC)
/* A GPU in trouble can report errors as fast as we take them. */
#define MAX_XIDS_AT_ONCE	1000
#define NR_ERRORS		6

static const unsigned int error_fields[NR_ERRORS] = {
	NVML_FI_DEV_ECC_SBE_VOL_TOTAL, NVML_FI_DEV_ECC_DBE_VOL_TOTAL, NVML_FI_DEV_REMAPPED_COR,
	NVML_FI_DEV_REMAPPED_UNC, NVML_FI_DEV_REMAPPED_FAILURE, NVML_FI_DEV_PCIE_REPLAY_COUNTER,
};

static const enum sensor error_sensors[NR_ERRORS] = {
	SENSOR_ECC_CORRECTED, SENSOR_ECC_UNCORRECTED, SENSOR_REMAPPED_CORRECTED,
	SENSOR_REMAPPED_UNCORRECTED, SENSOR_REMAP_FAILED, SENSOR_PCIE_REPLAYS,
};

/* Returns whether what was read at *@read_at is too old, and if so notes that it is read now. */
static bool is_stale(uint64_t *read_at, uint64_t fresh_ns)
{
	uint64_t now = monotonic_ns();

	if (*read_at && now - *read_at < fresh_ns)
		return false;
	*read_at = now;
	return true;
}

static void read_gauges(double *sensors, const struct nvml *nvml)
{
	unsigned int value;

	if (!nvml->call.clock(nvml->device, NVML_CLOCK_GRAPHICS, &value))
		sensors[SENSOR_HERTZ] = value * 1e6;
	if (!nvml->call.clock(nvml->device, NVML_CLOCK_MEM, &value))
		sensors[SENSOR_MEMORY_HERTZ] = value * 1e6;
	if (!nvml->call.temperature(nvml->device, NVML_TEMPERATURE_GPU, &value))
		sensors[SENSOR_CELSIUS] = value;
	if (!nvml->call.power(nvml->device, &value))
		sensors[SENSOR_WATTS] = value / 1e3;
}

/* Without GPM, nothing else tells of the memory's and the video engines' work. */
static void read_utilization(double *sensors, const struct nvml *nvml)
{
	struct nvml_utilization utilization;
	unsigned int percent, period_us;

	/* A GB10 has no memory of its own, and gives 0 whatever it does. */
	if (!isnan(sensors[SENSOR_BYTES_TOTAL]) &&
	    !nvml->call.utilization(nvml->device, &utilization))
		sensors[SENSOR_MEMORY_USE] = utilization.memory / 100.0;
	if (!nvml->call.encoder_use(nvml->device, &percent, &period_us))
		sensors[SENSOR_ENCODER_USE] = percent / 100.0;
	if (!nvml->call.decoder_use(nvml->device, &percent, &period_us))
		sensors[SENSOR_DECODER_USE] = percent / 100.0;
}

/* In bytes. @used is without @reserved, which is the driver's own. */
struct memory {
	double used;
	double reserved;
	double total;
};

static struct memory read_memory(const struct nvml *nvml, struct nvml_device *device)
{
	struct nvml_memory_v2 memory = { .version = NVML_MEMORY_V2 };
	int status = nvml->call.memory_v2(device, &memory);
	struct nvml_memory old;

	if (!status)
		return (struct memory){ memory.used, memory.reserved, memory.total };
	/* In a library that has both calls, the old one counts the reserved part as used. */
	if (status == NVML_ERROR_FUNCTION_NOT_FOUND && !nvml->call.memory(device, &old))
		return (struct memory){ old.used, NAN, old.total };
	return (struct memory){ NAN, NAN, NAN };
}

/* Returns false if NVML does not tell. */
static bool add_throttled_time(struct nvidia_state *state)
{
	struct total_value limits = total_read(&state->nvml, TOTAL_THROTTLED);
	uint64_t now = monotonic_ns(), ns = now - state->limits_at;
	bool sure;

	if (isnan(limits.parts[0]))
		return false;
	state->throttled_ns += total_rise(state->limits, limits, ns, &sure);
	if (!sure && state->limits_at)
		state->throttled_doubt_ns += ns;
	state->limits = limits;
	state->limits_at = now;
	return true;
}

static bool is_counted(const struct gpu *gpu, enum gpu_pmu_event number)
{
	return stands_for_gpu(gpu)->counting & EVENT_BIT(event_of_number(number));
}

/* The sensors for energy and throttled time are read only while their events are not counted. */
static void renew_often(const struct gpu *gpu, struct nvidia_state *state)
{
	static const unsigned int memory_field = NVML_FI_DEV_MEMORY_TEMP;
	double joules = NAN, celsius;

	if (!is_counted(gpu, GPU_PMU_ENERGY))
		joules = total_read(&state->nvml, TOTAL_ENERGY).parts[0] / 1e6;
	nvml_read_fields(&state->nvml, &memory_field, 1, &celsius);

	/* A GPU that lacks one of these may give 0 for it, and no error. */
	state->kept[SENSOR_JOULES] = joules ?: NAN;
	state->kept[SENSOR_MEMORY_CELSIUS] = celsius ?: NAN;
}

static void renew_seldom(const struct gpu *gpu, struct nvidia_state *state)
{
	double errors[NR_ERRORS];

	nvml_read_fields(&state->nvml, error_fields, NR_ERRORS, errors);
	for (int i = 0; i < NR_ERRORS; i++)
		state->kept[error_sensors[i]] = errors[i];
	if (!is_counted(gpu, GPU_PMU_THROTTLED_TIME) && add_throttled_time(state)) {
		state->kept[SENSOR_THROTTLED_SECONDS] = state->throttled_ns / 1e9;
		state->kept[SENSOR_THROTTLED_DOUBTFUL_SECONDS] = state->throttled_doubt_ns / 1e9;
	} else {
		state->kept[SENSOR_THROTTLED_SECONDS] = NAN;
		state->kept[SENSOR_THROTTLED_DOUBTFUL_SECONDS] = NAN;
	}
}

static void read_costly_sensors(struct gpu *gpu, struct nvidia_state *state)
{
	if (!state->often_at) {
		for (int sensor = 0; sensor < NR_SENSORS; sensor++)
			state->kept[sensor] = NAN;
	}
	if (is_stale(&state->often_at, OFTEN_NS))
		renew_often(gpu, state);
	if (is_stale(&state->seldom_at, SELDOM_NS))
		renew_seldom(gpu, state);
	for (int sensor = 0; sensor < NR_SENSORS; sensor++) {
		if (!isnan(state->kept[sensor]))
			gpu->sensors[sensor] = state->kept[sensor];
	}
}

static void stop_xids(struct xids *xids, const struct nvml *nvml)
{
	if (xids->set)
		nvml->call.events_free(xids->set);
	xids->set = NULL;
}

static void start_xids(struct xids *xids, const struct nvml *nvml)
{
	xids->tried = true;
	if (nvml->call.events_create(&xids->set))
		xids->set = NULL;
	else if (nvml->call.events_register(nvml->device, NVML_EVENT_TYPE_XID, xids->set))
		stop_xids(xids, nvml);
}

/* Returns false if there may be errors that we do not hear of. */
static bool take_xids(struct xids *xids, const struct nvml *nvml)
{
	struct nvml_event event;
	int status = NVML_SUCCESS;

	if (!xids->set)
		return false;
	for (int i = 0; !status && i < MAX_XIDS_AT_ONCE; i++) {
		status = nvml->call.events_wait(xids->set, &event, 0);
		if (!status) {
			xids->count++;
			xids->last = event.data;
		}
	}
	return !status || status == NVML_ERROR_TIMEOUT;
}

static void read_xids(double *sensors, struct xids *xids, const struct nvml *nvml)
{
	if (nvml->library && !xids->tried)
		start_xids(xids, nvml);
	/* The last error of a GPU that has fallen off the bus is the one that matters most. */
	if (take_xids(xids, nvml) || xids->count)
		sensors[SENSOR_XID_ERRORS] = xids->count;
	if (xids->count)
		sensors[SENSOR_LAST_XID] = xids->last;
}

/* Returns NULL if NVML does not tell. */
static char *read_name(int (*call)(struct nvml_device *, char *, unsigned int),
		       struct nvml_device *device)
{
	char text[NVML_DEVICE_NAME_V2_BUFFER_SIZE + 1] = "";

	return call(device, text, sizeof(text) - 1) ? NULL : must(strdup(text));
}

static char *read_driver_version(const struct nvml *nvml)
{
	char text[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE + 1] = "";

	return nvml->call.driver_version(text, sizeof(text) - 1) ? NULL : must(strdup(text));
}

/* The name of a MIG device ends in "MIG 3g.40gb", or for a part of one in "MIG 1c.3g.40gb". */
static char *read_profile(const struct nvml *nvml, struct nvml_device *device)
{
	char *name = read_name(nvml->call.name, device);
	char *profile = name ? strstr(name, "MIG ") : NULL;

	if (profile) {
		char *part = strstr(profile, "c.");

		profile = must(strdup(part ? part + strlen("c.") : profile + strlen("MIG ")));
	}
	free(name);
	return profile;
}

static void read_instances(struct gpu *gpu, const struct nvml *nvml, const struct mig *mig)
{
	for (size_t i = 0; i < mig->nr_devices; i++) {
		struct nvml_device *device = mig->devices[i].handle;
		struct partition *part = gpu_partition(gpu, mig->devices[i].instance);
		struct memory memory;

		if (!part)
			continue;
		memory = read_memory(nvml, device);
		part->bytes_used = memory.used;
		part->bytes_total = memory.total;
		set_text(&part->profile, read_profile(nvml, device));
		/* A UUID is that of a compute instance, so it cannot stand for several. */
		set_text(&part->uuid, NULL);
		if (!(mig->divided & BIT(part->number)))
			part->uuid = read_name(nvml->call.uuid, device);
	}
}

void nvidia_let_go(void *argument)
{
	struct nvidia_state *state = argument;

	take_xids(&state->xids, &state->nvml);
	stop_xids(&state->xids, &state->nvml);
	nvml_close(&state->nvml);
	state->xids.tried = false;
	state->named = false;
	state->often_at = 0;
	state->seldom_at = 0;
}

void nvidia_read_sensors(struct gpu *gpu, void *argument)
{
	struct nvidia_state *state = argument;
	const struct nvml *nvml = &state->nvml;
	struct memory memory;
	struct mig mig;
	char *failure;

	free(nvml_open(&state->nvml, gpu->name));
	read_xids(gpu->sensors, &state->xids, nvml);
	if (!nvml->library)
		return;

	/* A handle does not outlast its GPU's unbind, so the next call connects anew. */
	failure = nvml_find_instances(nvml, &mig);
	if (failure) {
		free(failure);
		nvidia_let_go(state);
		return;
	}

	if (!state->named) {
		set_text(&gpu->vendor_model, read_name(nvml->call.name, nvml->device));
		set_text(&gpu->uuid, read_name(nvml->call.uuid, nvml->device));
		set_text(&gpu->driver_version, read_driver_version(nvml));
		state->named = true;
	}
	read_gauges(gpu->sensors, nvml);
	memory = read_memory(nvml, nvml->device);
	gpu->sensors[SENSOR_BYTES_USED] = memory.used;
	gpu->sensors[SENSOR_BYTES_RESERVED] = memory.reserved;
	gpu->sensors[SENSOR_BYTES_TOTAL] = memory.total;
	read_utilization(gpu->sensors, nvml);
	read_costly_sensors(gpu, state);
	read_instances(gpu, nvml, &mig);
}
