// SPDX-License-Identifier: GPL-2.0
/* What amdgpu says in sysfs: its firmware's load, and which GPUs have ROCm's queues. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "machine/amdgpu.h"

#define PCI_FUNCTION_BITS	7UL

/* Returns why it failed, or NULL. It wakes the GPU at @path, or restarts its idle timer. */
char *amdgpu_read_load(const char *path, unsigned int *percent)
{
	char *text, *end, *failure = NULL;
	unsigned long number;

	errno = ENODATA;
	text = read_text(path, AMDGPU_LOAD);
	if (!text)
		return format_text("cannot read " AMDGPU_LOAD ": %s", strerror(errno));

	number = strtoul(text, &end, 10);
	if (end == text || *end || number > 100)
		failure = format_text(AMDGPU_LOAD " holds no percentage");
	*percent = number;
	free(text);
	return failure;
}

/* Returns the number that follows @key in a file, or 0. */
static unsigned long read_number(const char *directory, const char *name, const char *key)
{
	char *text = read_text(directory, name), *found = text ? strstr(text, key) : NULL;
	unsigned long number = found ? strtoul(found + strlen(key), NULL, 10) : 0;

	free(text);
	return number;
}

/* A compute partition's node has the partition's number in place of PCI function 0. */
static bool is_node_of(const char *node, const char *path)
{
	unsigned long location = read_number(node, "properties", "\nlocation_id ");
	unsigned long domain, bus, slot, function;

	if (sscanf(basename(path), "%lx:%lx:%lx.%lx", &domain, &bus, &slot, &function) != 4)
		return false;
	if (!function)
		location &= ~PCI_FUNCTION_BITS;
	return location == (bus << 8 | slot << 3 | function) &&
	       read_number(node, "properties", "\ndomain ") == domain;
}

static void find_ids(struct rocm *rocm, const char *path)
{
	glob_t nodes;

	find_paths(&nodes, KFD_DIRECTORY "/topology/nodes/*");
	for (size_t i = 0; i < nodes.gl_pathc; i++) {
		/* A CPU's is 0. */
		unsigned long id = read_number(nodes.gl_pathv[i], "gpu_id", "");

		if (id && is_node_of(nodes.gl_pathv[i], path)) {
			rocm->ids = append(rocm->ids, &rocm->nr_ids, sizeof(id));
			rocm->ids[rocm->nr_ids - 1] = id;
		}
	}
	globfree(&nodes);
}

static bool is_ours(const struct rocm *rocm, const char *queue)
{
	unsigned long id = read_number(queue, "gpuid", "");

	for (size_t i = 0; i < rocm->nr_ids; i++) {
		if (rocm->ids[i] == id)
			return true;
	}
	return false;
}

/*
 * Whether a process has a queue on the GPU at @path. A process's own directory says nothing,
 * since it names every GPU of the machine. This touches no GPU.
 */
bool rocm_uses(struct rocm *rocm, const char *path)
{
	unsigned long generation = read_number(KFD_DIRECTORY, "topology/generation_id", "") + 1;
	glob_t queues;

	if (generation != rocm->generation) {
		rocm_free(rocm);
		rocm->generation = generation;
		find_ids(rocm, path);
	}
	if (rocm->queue && is_ours(rocm, rocm->queue))
		return true;

	free(rocm->queue);
	rocm->queue = NULL;
	find_paths(&queues, KFD_DIRECTORY "/proc/*/queues/*");
	for (size_t i = 0; i < queues.gl_pathc && !rocm->queue; i++) {
		if (is_ours(rocm, queues.gl_pathv[i]))
			rocm->queue = must(strdup(queues.gl_pathv[i]));
	}
	globfree(&queues);
	return rocm->queue;
}

void rocm_free(struct rocm *rocm)
{
	free(rocm->ids);
	free(rocm->queue);
	*rocm = (struct rocm){};
}
