/* SPDX-License-Identifier: GPL-2.0 */
/* NVIDIA's management library, which comes with its driver and is loaded at run time. */
#ifndef NVML_H
#define NVML_H

#include "base/util.h"
#include "drivers/nvidia/nvml_abi.h"

#define MAX_MIG_INSTANCES	64

/**
 * struct nvml - a connection to one GPU, which keeps the driver from being unloaded
 * @library: NULL while it is closed
 * @device: the GPU
 * @call: one that an old library lacks returns NVML_ERROR_FUNCTION_NOT_FOUND
 */
struct nvml {
	void *library;
	struct nvml_device *device;
	struct nvml_functions call;
};

/**
 * struct mig - how a GPU is split
 * @enabled: it is in MIG mode, though it may have no instance
 * @instances: a bit for the number of each GPU instance that can run work
 * @divided: those among them that have several compute instances
 */
struct mig {
	bool enabled;
	uint64_t instances;
	uint64_t divided;
};

/* All of these wake the GPU. A failure is an allocated sentence, and success is NULL. */
char *nvml_open(struct nvml *nvml, const char *pci_address);
void nvml_close(struct nvml *nvml);
char *nvml_failure(const struct nvml *nvml, int status, const char *action);
char *nvml_find_instances(const struct nvml *nvml, struct mig *mig,
			  void (*visit)(void *context, struct nvml_device *device,
					unsigned int instance), void *context);

#endif
