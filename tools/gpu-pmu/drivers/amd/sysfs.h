/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What amdgpu says in sysfs: its firmware's load, and ROCm's queues and memory. KFD is the part
 * of amdgpu that serves ROCm.
 */
#ifndef SYSFS_H
#define SYSFS_H

#include "base/util.h"

#define AMDGPU_LOAD	"gpu_busy_percent"
#define KFD_DIRECTORY	"/sys/class/kfd/kfd"
#define ALL_PARTITIONS	-1

/* The GPU, or one of its compute partitions. @id is its gpu_id in KFD. */
struct rocm_node {
	unsigned long id;
	unsigned int partition;
};

/**
 * struct rocm - ROCm's use of one GPU; all zero to begin with
 * @generation: the version of the topology that @nodes come from, plus 1
 * @nodes: the GPU's nodes
 * @nr_nodes: their number
 * @queue: the directory of the queue that was last found, or NULL
 */
struct rocm {
	unsigned long generation;
	struct rocm_node *nodes;
	size_t nr_nodes;
	char *queue;
};

/* What a process has on a GPU or partition. Its @pid is the host's. */
struct rocm_use {
	unsigned int pid;
	uint64_t bytes;
	bool has_queue;
};

char *amdgpu_read_load(const char *path, unsigned int *percent);
bool amdgpu_memory_is_busy(const char *path);
size_t rocm_count_queues(void);
unsigned int rocm_count_compute_queues(struct rocm *rocm, const char *path, int partition);
bool rocm_uses(struct rocm *rocm, const char *path);
bool rocm_has_node(struct rocm *rocm, const char *path, int partition);
size_t rocm_find_processes(const struct rocm *rocm, int partition, struct rocm_use **uses);
void rocm_free(struct rocm *rocm);

#endif
