/* SPDX-License-Identifier: GPL-2.0 */
/* What amdgpu says in sysfs: its firmware's load, and which GPUs have ROCm's queues. */
#ifndef SYSFS_H
#define SYSFS_H

#include "base/util.h"

#define AMDGPU_LOAD	"gpu_busy_percent"
#define KFD_DIRECTORY	"/sys/class/kfd/kfd"

/**
 * struct rocm - ROCm's use of one GPU; all zero to begin with
 * @generation: the version of the topology that @ids come from, plus 1
 * @ids: what ROCm calls the GPU, or each of its compute partitions
 * @nr_ids: their number
 * @queue: the directory of the queue that was last found, or NULL
 */
struct rocm {
	unsigned long generation;
	unsigned long *ids;
	size_t nr_ids;
	char *queue;
};

char *amdgpu_read_load(const char *path, unsigned int *percent);
bool amdgpu_memory_is_busy(const char *path);
bool amdgpu_drives_display(const char *path);
size_t rocm_count_queues(void);
bool rocm_uses(struct rocm *rocm, const char *path);
void rocm_find_processes(struct rocm *rocm, const char *path,
			 void (*visit)(void *context, unsigned int pid), void *context);
void rocm_free(struct rocm *rocm);

#endif
