/* SPDX-License-Identifier: GPL-2.0 */
/* What top learns from NVML and from ROCm's files, since hwmon and DRM do not tell it. */
#ifndef NVIDIA_H
#define NVIDIA_H

#include "drivers/amd/sysfs.h"
#include "drivers/nvidia/nvml.h"
#include "model/gpu.h"

#define FROM_NVML	"nvml"
#define FROM_KFD	"kfd"

/**
 * struct vendor_details - one GPU's; all zero to begin with
 * @nvml: open only while the GPU works
 * @worked_at: the monotonic clock when it last did
 * @name: NVML's name for it, in printable UTF-8, once it has been asked
 * @model: the GPU's model, with that name
 * @rocm: finds ROCm's queues
 */
struct vendor_details {
	struct nvml nvml;
	uint64_t worked_at;
	char *name;
	struct model model;
	struct rocm rocm;
};

struct device;

bool ask_nvml(struct device *device, bool attached, bool awake);
void ask_kfd(struct device *device);

#endif
