// SPDX-License-Identifier: GPL-2.0
/* What amdgpu says in sysfs: its firmware's load, and which GPUs have ROCm's queues. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "drivers/amd/sysfs.h"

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
static unsigned long number_after(const char *directory, const char *name, const char *key)
{
	char *text = read_text(directory, name), *found = text ? strstr(text, key) : NULL;
	unsigned long number = found ? strtoul(found + strlen(key), NULL, 10) : 0;

	free(text);
	return number;
}

/* Whether the firmware reports memory traffic. Most APUs cannot. This wakes the GPU too. */
bool amdgpu_memory_is_busy(const char *path)
{
	return number_after(path, "mem_busy_percent", "");
}

/* A display that is on keeps its GPU from suspending. This touches no GPU. */
bool amdgpu_drives_display(const char *path)
{
	bool found = false;
	glob_t connectors;

	find_paths(&connectors, "%s/drm/card*/card*-*", path);
	for (size_t i = 0; i < connectors.gl_pathc && !found; i++)
		found = file_contains(connectors.gl_pathv[i], "enabled", "enabled") &&
			file_contains(connectors.gl_pathv[i], "dpms", "On");
	globfree(&connectors);
	return found;
}

static bool has_render_node_of(const char *node, const char *path)
{
	unsigned long minor = number_after(node, "properties", "\ndrm_render_minor ");
	char *name = format_text("drm/renderD%lu", minor);
	bool found = file_exists(path, name);

	free(name);
	return found;
}

/*
 * Only the first of a GPU's compute partitions has its render node. The others have its PCI
 * address, with their own number in place of function 0.
 */
static bool is_partition_of(const char *node, const char *path)
{
	unsigned long location = number_after(node, "properties", "\nlocation_id ");
	char *address = format_text("%04lx:%02lx:%02lx.0",
				    number_after(node, "properties", "\ndomain "), location >> 8,
				    location >> 3 & 0x1f);
	bool found = !strcmp(address, basename(path));

	free(address);
	return found;
}

static void update_ids(struct rocm *rocm, const char *path)
{
	unsigned long generation = number_after(KFD_DIRECTORY, "topology/generation_id", "") + 1;
	glob_t nodes;

	if (generation == rocm->generation)
		return;
	rocm_free(rocm);
	rocm->generation = generation;

	find_paths(&nodes, KFD_DIRECTORY "/topology/nodes/*");
	for (size_t i = 0; i < nodes.gl_pathc; i++) {
		const char *node = nodes.gl_pathv[i];
		/* A CPU's is 0. */
		unsigned long id = number_after(node, "gpu_id", "");

		if (id && (has_render_node_of(node, path) || is_partition_of(node, path))) {
			rocm->ids = append(rocm->ids, &rocm->nr_ids, sizeof(id));
			rocm->ids[rocm->nr_ids - 1] = id;
		}
	}
	globfree(&nodes);
}

static bool is_ours(const struct rocm *rocm, const char *queue)
{
	unsigned long id = number_after(queue, "gpuid", "");

	for (size_t i = 0; i < rocm->nr_ids; i++) {
		if (rocm->ids[i] == id)
			return true;
	}
	return false;
}

/*
 * Calls @visit, if given, for each queue on the GPU at @path. A process's own directory says
 * nothing, since it names every GPU of the machine. This touches no GPU.
 */
void rocm_find_processes(struct rocm *rocm, const char *path,
			 void (*visit)(void *context, unsigned int pid), void *context)
{
	glob_t queues;

	update_ids(rocm, path);
	free(rocm->queue);
	rocm->queue = NULL;
	find_paths(&queues, KFD_DIRECTORY "/proc/*/queues/*");
	for (size_t i = 0; i < queues.gl_pathc; i++) {
		const char *queue = queues.gl_pathv[i];

		if (!is_ours(rocm, queue))
			continue;
		rocm->queue = rocm->queue ?: must(strdup(queue));
		if (visit)
			visit(context, atoi(queue + strlen(KFD_DIRECTORY "/proc/")));
	}
	globfree(&queues);
}

/* Whether any process has a queue there. While a known one lasts, there is no search. */
bool rocm_uses(struct rocm *rocm, const char *path)
{
	if (!rocm->queue || !is_ours(rocm, rocm->queue))
		rocm_find_processes(rocm, path, NULL, NULL);
	return rocm->queue;
}

/* Counts the queues of all GPUs cheaply: a directory has 2 links, and 1 for each below it. */
size_t rocm_count_queues(void)
{
	glob_t directories;
	struct stat status;
	size_t count = 0;

	find_paths(&directories, KFD_DIRECTORY "/proc/*/queues");
	for (size_t i = 0; i < directories.gl_pathc; i++) {
		if (!stat(directories.gl_pathv[i], &status))
			count += status.st_nlink - 2;
	}
	globfree(&directories);
	return count;
}

void rocm_free(struct rocm *rocm)
{
	free(rocm->ids);
	free(rocm->queue);
	*rocm = (struct rocm){};
}
