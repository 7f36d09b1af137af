/* SPDX-License-Identifier: GPL-2.0 */
/* NVIDIA's management library, which comes with its driver and is loaded at run time. */
#ifndef NVML_H
#define NVML_H

#include "base/util.h"
#include "drivers/nvidia/nvml_abi.h"

#define MAX_MIG_INSTANCES	64
/* The driver brings its counters up to date this often. */
#define REFRESH_NS		(100 * NSEC_PER_MSEC)
/* A read that is later than this has probably caught one more of the driver's refreshes. */
#define MAX_LATENESS_NS		(REFRESH_NS / 2)
/* In bytes a second. It is ten times what all NVLinks of a B200 carry in one direction. */
#define MAX_LINK_RATE		9000000000000ULL

#define BIT(number)		(1ULL << (number))
#define UNIT_COUNTER(max_rate)	((struct gpu_pmu_feed_counter){ 1, 1, (max_rate) })

/**
 * struct nvml - a connection to one GPU, which keeps the driver from being unloaded
 * @library: dlopen()'s handle, or NULL while the connection is closed
 * @device: the GPU
 * @call: NVML's functions. Any that the library lacks returns NVML_ERROR_FUNCTION_NOT_FOUND
 */
struct nvml {
	void *library;
	struct nvml_device *device;
	struct nvml_functions call;
};

/**
 * struct mig - how a GPU is split by NVIDIA's Multi-Instance GPU
 * @enabled: it is in MIG mode, though it may have no instance
 * @instances: a bit for the number of each GPU instance that can run work
 * @divided: those among them that have several compute instances
 * @devices: each compute instance, with the number of its GPU instance
 * @nr_devices: the length of @devices
 */
struct mig {
	bool enabled;
	uint64_t instances;
	uint64_t divided;
	struct {
		struct nvml_device *handle;
		unsigned int instance;
	} devices[MAX_MIG_INSTANCES];
	size_t nr_devices;
};

/* All of these wake the GPU. A failure is an allocated sentence, and success is NULL. */
char *nvml_open(struct nvml *nvml, const char *pci_address);
void nvml_close(struct nvml *nvml);
char *nvml_failure(const struct nvml *nvml, int status, const char *action);
void nvml_read_fields(const struct nvml *nvml, const unsigned int *ids, int count, double *values);
char *nvml_find_instances(const struct nvml *nvml, struct mig *mig);

#endif
