// SPDX-License-Identifier: GPL-2.0
/* What amdgpu says in sysfs: its firmware's load, and ROCm's queues and memory. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "drivers/amd/sysfs.h"

/* A queue's "type", from the driver's enum kfd_queue_type. A process's other queues only copy. */
#define COMPUTE_QUEUE	0

/* A process's files are in its own directory, and again in one for each further context. */
static const char * const contexts[] = { "", "/context_*", NULL };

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

static bool has_render_node_of(const char *node, const char *path)
{
	unsigned long minor = number_after(node, "properties", "\ndrm_render_minor ");
	char *name = format_text("drm/renderD%lu", minor);
	bool found = file_exists(path, name);

	free(name);
	return found;
}

static unsigned long location_of(const char *node)
{
	return number_after(node, "properties", "\nlocation_id ");
}

/*
 * Only the first of a GPU's compute partitions has its render node. The others have its PCI
 * address, with their own number in place of function 0.
 */
static bool is_partition_of(const char *node, const char *path)
{
	unsigned long location = location_of(node);
	char *address = format_text("%04lx:%02lx:%02lx.0",
				    number_after(node, "properties", "\ndomain "), location >> 8,
				    location >> 3 & 0x1f);
	bool found = !strcmp(address, basename(path));

	free(address);
	return found;
}

static void update_nodes(struct rocm *rocm, const char *path)
{
	unsigned long generation = number_after(KFD_DIRECTORY, "topology/generation_id", "") + 1;
	glob_t nodes;

	if (generation == rocm->generation)
		return;
	rocm_free(rocm);
	rocm->generation = generation;

	find_paths(&nodes, KFD_DIRECTORY "/topology/nodes/*");
	for (size_t i = 0; i < nodes.gl_pathc; i++) {
		const char *directory = nodes.gl_pathv[i];
		/* The gpu_id of a CPU's node is 0. */
		struct rocm_node node = { .id = number_after(directory, "gpu_id", "") };

		if (!node.id)
			continue;
		if (is_partition_of(directory, path))
			node.partition = location_of(directory) & 7;
		else if (!has_render_node_of(directory, path))
			continue;
		rocm->nodes = append(rocm->nodes, &rocm->nr_nodes, sizeof(node));
		rocm->nodes[rocm->nr_nodes - 1] = node;
	}
	globfree(&nodes);
}

static bool is_in(const struct rocm_node *node, int partition)
{
	return partition == ALL_PARTITIONS || (int)node->partition == partition;
}

static bool queue_is_on(const struct rocm *rocm, int partition, const char *queue)
{
	unsigned long id = number_after(queue, "gpuid", "");

	for (size_t i = 0; i < rocm->nr_nodes; i++) {
		if (rocm->nodes[i].id == id)
			return is_in(&rocm->nodes[i], partition);
	}
	return false;
}

/* Returns the directory of a queue on @partition, or NULL. @processes is a glob pattern. */
static char *find_queue(const struct rocm *rocm, int partition, const char *processes)
{
	char *found = NULL;
	glob_t queues;

	for (const char * const *context = contexts; *context && !found; context++) {
		find_paths(&queues, "%s%s/queues/*", processes, *context);
		for (size_t i = 0; i < queues.gl_pathc && !found; i++) {
			if (queue_is_on(rocm, partition, queues.gl_pathv[i]))
				found = must(strdup(queues.gl_pathv[i]));
		}
		globfree(&queues);
	}
	return found;
}

static uint64_t memory_on(const struct rocm_node *node, const char *process)
{
	uint64_t bytes = 0;
	glob_t files;

	for (const char * const *context = contexts; *context; context++) {
		find_paths(&files, "%s%s/vram_%lu", process, *context, node->id);
		for (size_t i = 0; i < files.gl_pathc; i++)
			bytes += read_number("", files.gl_pathv[i], 0);
		globfree(&files);
	}
	return bytes;
}

/* KFD hides a node from a process whose cgroup may not open that node's render device. */
bool rocm_has_node(struct rocm *rocm, const char *path, int partition)
{
	update_nodes(rocm, path);
	for (size_t i = 0; i < rocm->nr_nodes; i++) {
		if (is_in(&rocm->nodes[i], partition))
			return true;
	}
	return false;
}

/*
 * Lists the processes that have a queue or memory on @partition; call rocm_has_node() first. Every
 * process has files for every GPU, so their mere presence says nothing. This touches no GPU.
 */
size_t rocm_find_processes(const struct rocm *rocm, int partition, struct rocm_use **uses)
{
	glob_t processes;
	size_t count = 0;

	*uses = NULL;
	find_paths(&processes, KFD_DIRECTORY "/proc/*");
	for (size_t i = 0; i < processes.gl_pathc; i++) {
		const char *process = processes.gl_pathv[i];
		char *queue = find_queue(rocm, partition, process);
		struct rocm_use use = { .pid = atoi(basename(process)), .has_queue = queue };

		for (size_t node = 0; node < rocm->nr_nodes; node++) {
			if (is_in(&rocm->nodes[node], partition))
				use.bytes += memory_on(&rocm->nodes[node], process);
		}
		if (use.has_queue || use.bytes) {
			*uses = append(*uses, &count, sizeof(use));
			(*uses)[count - 1] = use;
		}
		free(queue);
	}
	globfree(&processes);
	return count;
}

/* Whether any process has a queue on the GPU. It searches only once the known queue is gone. */
bool rocm_uses(struct rocm *rocm, const char *path)
{
	if (!rocm->queue || !queue_is_on(rocm, ALL_PARTITIONS, rocm->queue)) {
		update_nodes(rocm, path);
		set_text(&rocm->queue, find_queue(rocm, ALL_PARTITIONS, KFD_DIRECTORY "/proc/*"));
	}
	return rocm->queue;
}

/* Counts the queues of all GPUs cheaply: a directory has 2 links, and 1 for each below it. */
size_t rocm_count_queues(void)
{
	glob_t directories;
	struct stat status;
	size_t count = 0;

	for (const char * const *context = contexts; *context; context++) {
		find_paths(&directories, KFD_DIRECTORY "/proc/*%s/queues", *context);
		for (size_t i = 0; i < directories.gl_pathc; i++) {
			if (!stat(directories.gl_pathv[i], &status))
				count += status.st_nlink - 2;
		}
		globfree(&directories);
	}
	return count;
}

/* Counts the compute queues on one partition. It reads a file of every queue in the machine. */
unsigned int rocm_count_compute_queues(struct rocm *rocm, const char *path, int partition)
{
	unsigned int count = 0;
	glob_t queues;

	update_nodes(rocm, path);
	for (const char * const *context = contexts; *context; context++) {
		find_paths(&queues, KFD_DIRECTORY "/proc/*%s/queues/*", *context);
		for (size_t i = 0; i < queues.gl_pathc; i++) {
			if (queue_is_on(rocm, partition, queues.gl_pathv[i]) &&
			    read_number(queues.gl_pathv[i], "type", -1) == COMPUTE_QUEUE)
				count++;
		}
		globfree(&queues);
	}
	return count;
}

void rocm_free(struct rocm *rocm)
{
	free(rocm->nodes);
	free(rocm->queue);
	*rocm = (struct rocm){};
}
