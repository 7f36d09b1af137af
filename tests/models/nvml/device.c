// SPDX-License-Identifier: GPL-2.0
/* What a GPU or a MIG instance is, and its sensors. */

#include <stdio.h>

#include "library.h"

enum { GRAPHICS_CLOCK, SM_CLOCK, MEMORY_CLOCK };

struct pci_info {
	char short_id[16];
	unsigned int domain, bus, device, device_id, subsystem_id;
	char id[32];
};

struct memory {
	unsigned long long total, free, used;
};

struct memory_v2 {
	unsigned int version;
	unsigned long long total, reserved, free, used;
};

struct temperature {
	unsigned int version, sensor;
	int celsius;
};

struct attributes {
	unsigned int processors, copy_engines, decoders, encoders, jpegs, flow_engines;
	unsigned int slices, compute_slices;
	unsigned long long memory_mib;
};

#define NOT_AVAILABLE			(~0ULL)
#define STRUCT_VERSION(pointer, number)	(sizeof(*(pointer)) | (number) << 24)

/* A trait of 0 is one that the GPU cannot tell. */
static int give_known(unsigned int *result, unsigned int value)
{
	return value ? give(result, value) : NOT_SUPPORTED;
}

API int nvmlDeviceGetName(uintptr_t handle, char *name, unsigned int size)
{
	struct answer a;
	char text[128];
	int status = ASK(handle, 0, &a);

	if (status || !a.is_instance)
		return status ?: give_text(name, size, a.query.state.name);
	snprintf(text, sizeof(text), "%s MIG %ug.%llugb", a.query.state.name, a.unit->slices,
		 a.traits->memory_bytes / 8 * a.unit->memory_eighths >> 30);
	return give_text(name, size, text);
}

API int nvmlDeviceGetUUID(uintptr_t handle, char *uuid, unsigned int size)
{
	struct answer a;
	char text[64];
	int status = ASK(handle, 0, &a);

	if (status)
		return status;
	snprintf(text, sizeof(text), "%s-%08x-0000-4000-8000-%012x", a.is_instance ? "MIG" : "GPU",
		 a.query.gpu, a.unit->serial);
	return give_text(uuid, size, text);
}

API int nvmlDeviceGetPciInfo_v3(uintptr_t handle, struct pci_info *pci)
{
	struct answer a;
	int status = ASK(handle, 0, &a);

	if (status)
		return status;
	*pci = (struct pci_info) {
		.domain = GPU_DOMAIN, .bus = GPU_BUS, .device = a.query.gpu,
		.device_id = GPU_DEVICE_ID << 16 | GPU_VENDOR_ID,
	};
	/* Unlike sysfs, these are in upper case. */
	sprintf(pci->short_id, "%04X:%02X:%02hhX.0", GPU_DOMAIN, GPU_BUS, (uint8_t)pci->device);
	sprintf(pci->id, "%08X:%02X:%02X.0", GPU_DOMAIN, GPU_BUS, pci->device);
	return SUCCESS;
}

API int nvmlDeviceGetMinorNumber(uintptr_t handle, unsigned int *minor)
{
	struct answer a;

	return ASK(handle, WHOLE_GPU, &a) ?: give(minor, a.query.gpu);
}

API int nvmlDeviceGetArchitecture(uintptr_t handle, unsigned int *architecture)
{
	struct answer a;

	return ASK(handle, 0, &a) ?: give(architecture, a.traits->architecture);
}

API int nvmlDeviceGetMemoryBusWidth(uintptr_t handle, unsigned int *bits)
{
	struct answer a;

	return ASK(handle, TOUCHES | WHOLE_GPU, &a) ?: give_known(bits, a.traits->bus_bits);
}

API int nvmlDeviceGetClockInfo(uintptr_t handle, int clock, unsigned int *mhz)
{
	struct answer a;

	return ASK(handle, TOUCHES | WHOLE_GPU, &a) ?:
	       give_known(mhz, clock == MEMORY_CLOCK ? a.traits->memory_mhz : a.query.state.mhz);
}

API int nvmlDeviceGetMaxClockInfo(uintptr_t handle, int clock, unsigned int *mhz)
{
	struct answer a;

	return ASK(handle, TOUCHES | WHOLE_GPU, &a) ?:
	       give_known(mhz, clock == MEMORY_CLOCK ? a.traits->max_memory_mhz : a.traits->mhz);
}

API int nvmlDeviceGetTemperature(uintptr_t handle, int sensor, unsigned int *celsius)
{
	struct answer a;

	return ASK(handle, TOUCHES | WHOLE_GPU, &a) ?:
	       sensor ? INVALID_ARGUMENT : give_known(celsius, a.traits->celsius);
}

API int nvmlDeviceGetTemperatureV(uintptr_t handle, struct temperature *temperature)
{
	if (temperature->version != STRUCT_VERSION(temperature, 1))
		return ARGUMENT_VERSION_MISMATCH;
	return nvmlDeviceGetTemperature(handle, temperature->sensor,
					(unsigned int *)&temperature->celsius);
}

API int nvmlDeviceGetPowerUsage(uintptr_t handle, unsigned int *milliwatts)
{
	struct answer a;

	return ASK(handle, TOUCHES | WHOLE_GPU, &a) ?:
	       give_known(milliwatts, a.query.state.milliwatts);
}

static unsigned long long memory_size(const struct answer *a)
{
	return a->traits->memory_bytes / 8 * a->unit->memory_eighths;
}

/* An instance uses what its processes do. */
static unsigned long long memory_used(const struct answer *a)
{
	unsigned long long bytes = 0;

	if (!a->is_instance)
		return a->traits->used_bytes;

	for (int i = 0; i < MAX_PROCESSES; i++) {
		const struct process *process = &a->query.state.processes[i];

		if (process->instance == a->unit->id && process->bytes != NOT_AVAILABLE)
			bytes += process->bytes;
	}
	return bytes;
}

static int get_memory(const char *name, uintptr_t handle, struct memory_v2 *memory)
{
	struct answer a;
	int status = ask(name, handle, TOUCHES | MIG_MONITOR, &a);

	if (status || !a.traits->memory_bytes)
		return status ?: NOT_SUPPORTED;

	memory->total = memory_size(&a);
	memory->reserved = a.is_instance ? 0 : a.traits->reserved_bytes;
	memory->used = memory_used(&a);
	memory->free = memory->total - memory->reserved - memory->used;
	return SUCCESS;
}

API int nvmlDeviceGetMemoryInfo(uintptr_t handle, struct memory *result)
{
	struct memory_v2 memory;
	int status = get_memory(__func__, handle, &memory);

	if (status)
		return status;
	*result = (struct memory) { memory.total, memory.free, memory.used + memory.reserved };
	return SUCCESS;
}

API int nvmlDeviceGetMemoryInfo_v2(uintptr_t handle, struct memory_v2 *memory)
{
	if (memory->version != STRUCT_VERSION(memory, 2))
		return ARGUMENT_VERSION_MISMATCH;
	return get_memory(__func__, handle, memory);
}

/* Of the architectures, 7 is Ampere, the first with MIG. */
API int nvmlDeviceGetMigMode(uintptr_t handle, unsigned int *current, unsigned int *pending)
{
	struct answer a;
	int status = ASK(handle, TOUCHES | WHOLE_GPU, &a);

	if (status || a.traits->architecture < 7)
		return status ?: NOT_SUPPORTED;
	return give(current, a.traits->mig) ?: give(pending, a.traits->mig);
}

API int nvmlDeviceGetMaxMigDeviceCount(uintptr_t handle, unsigned int *count)
{
	struct answer a;

	return ASK(handle, TOUCHES | WHOLE_GPU, &a) ?:
	       give(count, a.traits->architecture < 7 ? 0 : NR_UNITS - 1);
}

API int nvmlDeviceGetMigDeviceHandleByIndex(uintptr_t handle, unsigned int index, uintptr_t *result)
{
	struct answer a;
	int status = ASK(handle, TOUCHES | WHOLE_GPU, &a);

	if (status || !a.traits->mig)
		return status ?: NOT_SUPPORTED;
	if (index >= NR_UNITS - 1)
		return INVALID_ARGUMENT;
	if (!a.unit[index + 1].serial)
		return NOT_FOUND;
	*result = make_handle(a.query.gpu, a.unit[index + 1].serial);
	return SUCCESS;
}

API int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(uintptr_t handle, uintptr_t *result)
{
	struct answer a;
	int status = ASK(handle, 0, &a);

	if (status || !a.is_instance)
		return status ?: INVALID_ARGUMENT;
	*result = make_handle(a.query.gpu, 1);
	return SUCCESS;
}

API int nvmlDeviceIsMigDeviceHandle(uintptr_t handle, unsigned int *result)
{
	struct answer a;

	return ASK(handle, 0, &a) ?: give(result, a.is_instance);
}

API int nvmlDeviceGetGpuInstanceId(uintptr_t handle, unsigned int *id)
{
	struct answer a;

	return ASK(handle, 0, &a) ?: a.is_instance ? give(id, a.unit->id) : NOT_SUPPORTED;
}

API int nvmlDeviceGetComputeInstanceId(uintptr_t handle, unsigned int *id)
{
	struct answer a;

	return ASK(handle, 0, &a) ?: a.is_instance ? give(id, 0) : NOT_SUPPORTED;
}

API int nvmlDeviceGetAttributes_v2(uintptr_t handle, struct attributes *attributes)
{
	struct answer a;
	int status = ASK(handle, TOUCHES, &a);

	if (status || !a.is_instance)
		return status ?: NOT_SUPPORTED;
	*attributes = (struct attributes) {
		.processors = 16 * a.unit->slices, .copy_engines = a.unit->slices,
		.decoders = a.unit->decoders, .jpegs = a.unit->decoders, .slices = a.unit->slices,
		.compute_slices = a.unit->slices, .memory_mib = memory_size(&a) >> 20,
	};
	return SUCCESS;
}
