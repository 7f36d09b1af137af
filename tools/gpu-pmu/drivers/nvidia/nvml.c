// SPDX-License-Identifier: GPL-2.0
/* NVIDIA's management library, which comes with its driver and is loaded at run time. */

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "drivers/nvidia/nvml.h"

#define LIBRARY			"libnvidia-ml.so.1"
/* NVIDIA's GPU Operator runs the driver in a container, whose root the loader does not search. */
#define OPERATOR_ROOT		"/run/nvidia/driver"
#define FUNCTION(member, name)	{ offsetof(struct nvml_functions, member), name }

static const struct function {
	size_t offset;
	const char *name;
} functions[] = {
	FUNCTION(error_text,		"nvmlErrorString"),
	FUNCTION(init,			"nvmlInit_v2"),
	FUNCTION(shutdown,		"nvmlShutdown"),
	FUNCTION(driver_version,	"nvmlSystemGetDriverVersion"),
	FUNCTION(find_device,		"nvmlDeviceGetHandleByPciBusId_v2"),
	FUNCTION(name,			"nvmlDeviceGetName"),
	FUNCTION(uuid,			"nvmlDeviceGetUUID"),
	FUNCTION(clock,			"nvmlDeviceGetClockInfo"),
	FUNCTION(max_clock,		"nvmlDeviceGetMaxClockInfo"),
	FUNCTION(temperature,		"nvmlDeviceGetTemperature"),
	FUNCTION(power,			"nvmlDeviceGetPowerUsage"),
	FUNCTION(energy,		"nvmlDeviceGetTotalEnergyConsumption"),
	FUNCTION(fields,		"nvmlDeviceGetFieldValues"),
	FUNCTION(memory,		"nvmlDeviceGetMemoryInfo"),
	FUNCTION(memory_v2,		"nvmlDeviceGetMemoryInfo_v2"),
	FUNCTION(bus_width,		"nvmlDeviceGetMemoryBusWidth"),
	FUNCTION(utilization,		"nvmlDeviceGetUtilizationRates"),
	FUNCTION(encoder_use,		"nvmlDeviceGetEncoderUtilization"),
	FUNCTION(decoder_use,		"nvmlDeviceGetDecoderUtilization"),
	FUNCTION(samples,		"nvmlDeviceGetSamples"),
	FUNCTION(compute_processes,	"nvmlDeviceGetComputeRunningProcesses_v3"),
	FUNCTION(graphics_processes,	"nvmlDeviceGetGraphicsRunningProcesses_v3"),
	FUNCTION(process_loads,		"nvmlDeviceGetProcessUtilization"),
	FUNCTION(events_create,		"nvmlEventSetCreate"),
	FUNCTION(events_register,	"nvmlDeviceRegisterEvents"),
	FUNCTION(events_wait,		"nvmlEventSetWait_v2"),
	FUNCTION(events_free,		"nvmlEventSetFree"),
	FUNCTION(mig_mode,		"nvmlDeviceGetMigMode"),
	FUNCTION(mig_slots,		"nvmlDeviceGetMaxMigDeviceCount"),
	FUNCTION(mig_device,		"nvmlDeviceGetMigDeviceHandleByIndex"),
	FUNCTION(mig_instance,		"nvmlDeviceGetGpuInstanceId"),
	FUNCTION(gpm_support,		"nvmlGpmQueryDeviceSupport"),
	FUNCTION(gpm_allocate,		"nvmlGpmSampleAlloc"),
	FUNCTION(gpm_free,		"nvmlGpmSampleFree"),
	FUNCTION(gpm_sample,		"nvmlGpmSampleGet"),
	FUNCTION(gpm_mig_sample,	"nvmlGpmMigSampleGet"),
	FUNCTION(gpm_metrics,		"nvmlGpmMetricsGet"),
	{}
};

static int missing_function(void)
{
	return NVML_ERROR_FUNCTION_NOT_FOUND;
}

/* Returns NULL for NVML_SUCCESS. */
char *nvml_failure(const struct nvml *nvml, int status, const char *action)
{
	if (status == NVML_SUCCESS)
		return NULL;
	if (status == NVML_ERROR_LIB_RM_VERSION_MISMATCH)
		return format_text("%s does not match the loaded driver; reload that, or reboot",
				   LIBRARY);
	if (status == NVML_ERROR_FUNCTION_NOT_FOUND)
		return format_text("%s is too old to %s", LIBRARY, action);
	return format_text("NVML cannot %s: %s", action, nvml->call.error_text(status));
}

/* Up to release 610, most drivers wake every GPU here; see DCGM's DcgmHostEngineHandler.cpp. */
static char *find_device(struct nvml *nvml, const char *pci_address)
{
	char *failure = nvml_failure(nvml, nvml->call.init(), "start");
	int status;

	if (failure)
		return failure;
	status = nvml->call.find_device(pci_address, &nvml->device);
	/* NVML lists the GPUs when its first user in the process starts it. */
	if (status == NVML_ERROR_NOT_FOUND)
		failure = format_text("NVML does not list the GPU; %s",
				      "it sees no new one while another NVIDIA GPU is watched");
	else
		failure = nvml_failure(nvml, status, "open the GPU");
	if (failure)
		nvml->call.shutdown();
	return failure;
}

/* A library for another architecture does not load, and is passed over. */
static void *load_first(const char *pattern)
{
	void *library = NULL;
	glob_t paths;

	find_paths(&paths, "%s/%s", pattern, LIBRARY);
	for (size_t i = 0; i < paths.gl_pathc && !library; i++)
		library = dlopen(paths.gl_pathv[i], RTLD_NOW);
	globfree(&paths);
	return library;
}

static char *load_library(void **library)
{
	char *failure;

	*library = dlopen(LIBRARY, RTLD_NOW);
	if (*library)
		return NULL;
	failure = format_text("cannot load NVML, which comes with the driver: %s", dlerror());
	*library = load_first(OPERATOR_ROOT "/usr/lib*") ?: load_first(OPERATOR_ROOT "/usr/lib/*");
	if (*library)
		set_text(&failure, NULL);
	return failure;
}

/*
 * Connects, unless @nvml is already open. Both dlopen() and NVML count their users, so this needs
 * no lock. The last close unloads the library, so an upgraded driver gets its matching library.
 */
char *nvml_open(struct nvml *nvml, const char *pci_address)
{
	void *library;
	char *failure;

	if (nvml->library)
		return NULL;
	failure = load_library(&library);
	if (failure)
		return failure;

	for (const struct function *function = functions; function->name; function++) {
		void *address = dlsym(library, function->name) ?: (void *)missing_function;

		memcpy((char *)&nvml->call + function->offset, &address, sizeof(address));
	}
	failure = find_device(nvml, pci_address);
	if (failure)
		dlclose(library);
	else
		nvml->library = library;
	return failure;
}

void nvml_close(struct nvml *nvml)
{
	if (!nvml->library)
		return;
	nvml->call.shutdown();
	dlclose(nvml->library);
	nvml->library = NULL;
}

static double field_value(const struct nvml_field *field)
{
	switch (field->type) {
	case NVML_VALUE_TYPE_UNSIGNED_INT:
		return field->as_unsigned;
	case NVML_VALUE_TYPE_UNSIGNED_LONG:
		return field->as_unsigned_long;
	case NVML_VALUE_TYPE_UNSIGNED_LONG_LONG:
		return field->as_unsigned_long_long;
	case NVML_VALUE_TYPE_SIGNED_LONG_LONG:
		return field->as_long_long;
	case NVML_VALUE_TYPE_SIGNED_INT:
		return field->as_int;
	default:
		return NAN;
	}
}

/* Gives NAN for each field that the GPU does not tell. NVLink's are sums over all links. */
void nvml_read_fields(const struct nvml *nvml, const unsigned int *ids, int count, double *values)
{
	struct nvml_field *fields = must(calloc(count, sizeof(*fields)));
	int status;

	for (int i = 0; i < count; i++) {
		fields[i].id = ids[i];
		if (ids[i] == NVML_FI_DEV_NVLINK_THROUGHPUT_RAW_TX ||
		    ids[i] == NVML_FI_DEV_NVLINK_THROUGHPUT_RAW_RX)
			fields[i].scope = UINT_MAX;
	}
	status = nvml->call.fields(nvml->device, count, fields);
	for (int i = 0; i < count; i++)
		values[i] = status || fields[i].status ? NAN : field_value(&fields[i]);
	free(fields);
}

char *nvml_find_instances(const struct nvml *nvml, struct mig *mig)
{
	unsigned int mode, pending, slots = 0, instance;
	int status = nvml->call.mig_mode(nvml->device, &mode, &pending);
	struct nvml_device *device;

	*mig = (struct mig){ .enabled = !status && mode == NVML_DEVICE_MIG_ENABLE };
	if (status == NVML_ERROR_NOT_SUPPORTED || status == NVML_ERROR_FUNCTION_NOT_FOUND)
		return NULL;
	if (mig->enabled)
		status = nvml->call.mig_slots(nvml->device, &slots);

	for (unsigned int slot = 0; !status && slot < MIN(slots, MAX_MIG_INSTANCES); slot++) {
		status = nvml->call.mig_device(nvml->device, slot, &device) ?:
			 nvml->call.mig_instance(device, &instance);
		if (status == NVML_ERROR_NOT_FOUND) {
			status = NVML_SUCCESS;
		} else if (!status && instance >= MAX_MIG_INSTANCES) {
			return format_text("a MIG instance's number is above %d",
					   MAX_MIG_INSTANCES - 1);
		} else if (!status) {
			mig->divided |= mig->instances & BIT(instance);
			mig->instances |= BIT(instance);
			mig->devices[mig->nr_devices].handle = device;
			mig->devices[mig->nr_devices++].instance = instance;
		}
	}
	return nvml_failure(nvml, status, "list MIG instances");
}
