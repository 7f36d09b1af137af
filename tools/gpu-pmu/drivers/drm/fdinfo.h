/* SPDX-License-Identifier: GPL-2.0 */
/* Busy time and memory as DRM drivers report it for each client, in /proc/PID/fdinfo. */
#ifndef FDINFO_H
#define FDINFO_H

#include <sys/types.h>

#include "model/gpu.h"

#define MAX_ENGINES		32
#define ENGINE_NAME_SIZE	32

/**
 * struct engine - one client's use of a class of engines
 * @name: the driver's name for the class
 * @capacity: how many engines the class has, or 0 for one
 * @has_ns: the driver gives @ns
 * @ns: busy time
 * @cycles: busy time on the GPU's clock
 * @total_cycles: the reading of the GPU's clock, or 0
 * @percent: over an interval, the load, where 100 is one engine
 */
struct engine {
	char name[ENGINE_NAME_SIZE];
	uint64_t capacity;
	bool has_ns;
	uint64_t ns;
	uint64_t cycles;
	uint64_t total_cycles;
	double percent;
};

/**
 * struct usage - one reading of a client, or loads over an interval
 * @valid: the reading succeeded, or the loads leave no client out
 * @stepped_back: a busy time is below an earlier reading of it, so the loads are doubtful
 * @has_memory: the driver gives @bytes
 * @bytes: the client's buffers in all regions: those that are resident, if the driver tells
 * @id: the client's number
 * @time: the monotonic clock at the reading
 * @nr_engines: the length of @engines
 * @engines: each class that the driver reports
 */
struct usage {
	bool valid;
	bool stepped_back;
	bool has_memory;
	uint64_t bytes;
	uint64_t id;
	uint64_t time;
	size_t nr_engines;
	struct engine engines[MAX_ENGINES];
};

struct descriptor {
	pid_t pid;
	int fd;
	dev_t node;
};

/**
 * struct client - one open DRM file
 * @pid: the process that holds it. Of several, it is the one that had the most CPU time in
 *	the last interval; a tie keeps the earlier choice.
 * @fd: the descriptor that was read
 * @cpu_ns: the CPU time of @pid at that read, if only memory is wanted
 * @slept: @cpu_ns has not changed, so @after may be an earlier reading
 * @shared: several processes hold it, so @pid is a guess, as fdinfo does not say who submitted
 * @was_shared: when the last interval began, it was shared or another process held it
 * @before: the reading that began the last interval; not valid for a new client
 * @after: the reading that ended it
 */
struct client {
	pid_t pid;
	int fd;
	uint64_t cpu_ns;
	bool slept;
	bool shared;
	bool was_shared;
	struct usage before;
	struct usage after;
};

/* A process that shares a client, with its CPU time in all and in the last interval. */
struct holder {
	pid_t pid;
	uint64_t total_ns;
	uint64_t recent_ns;
};

struct node {
	dev_t number;
	bool is_ours;
};

/**
 * struct clients - the clients of one GPU; all zero to begin with
 * @may_read_suspended: the caller knows that reading does not wake the GPU
 * @only_memory: the caller needs no times
 * @nodes: the DRM nodes that any descriptor was open on, and whether each is this GPU's
 * @nr_nodes: their number
 * @descriptors: what the last scan found
 * @nr_descriptors: their number
 * @denied: that scan was not allowed to look into some process
 * @list: what the last read found
 * @count: their number
 * @holders: the processes that share any of them
 * @nr_holders: their number
 * @changed: some client came or went in the last interval
 * @suspended: the last read left the GPU alone, and so @list is empty
 */
struct clients {
	bool may_read_suspended;
	bool only_memory;
	struct node *nodes;
	size_t nr_nodes;
	struct descriptor *descriptors;
	size_t nr_descriptors;
	bool denied;
	struct client *list;
	size_t count;
	struct holder *holders;
	size_t nr_holders;
	bool changed;
	bool suspended;
};

/* clients.c */
void fdinfo_scan(struct clients *clients, const struct gpu *gpu);

int64_t fdinfo_node(int directory, const char *link);
bool read_cpu_time(pid_t pid, uint64_t *ns);
void fdinfo_read(struct clients *clients, const struct gpu *gpu);
struct usage fdinfo_loads(const struct client *client);
struct usage fdinfo_sum(const struct clients *clients);
void fdinfo_free(struct clients *clients);

#endif
