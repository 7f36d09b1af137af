/* SPDX-License-Identifier: GPL-2.0 */
/* Busy time as DRM drivers report it for each client, in /proc/PID/fdinfo. */
#ifndef FDINFO_H
#define FDINFO_H

#include "machine/gpus.h"

#define MAX_ENGINES	32

/**
 * struct engine - one client's use of a class of engines
 * @name: the driver's name for the class
 * @capacity: how many engines it has, or 0 for one
 * @has_ns: the driver gives @ns
 * @ns: busy time
 * @cycles: busy time on the GPU's clock
 * @total_cycles: that clock, or 0
 * @percent: in a sum over clients, the load, where 100 is one engine
 */
struct engine {
	char name[32];
	uint64_t capacity;
	bool has_ns;
	uint64_t ns;
	uint64_t cycles;
	uint64_t total_cycles;
	double percent;
};

/* One reading of a client, or the sum over clients. */
struct usage {
	bool valid;
	uint64_t id;
	uint64_t time;
	size_t nr_engines;
	struct engine engines[MAX_ENGINES];
};

struct client {
	char *path;
	struct usage before;
	struct usage after;
};

struct clients {
	struct client *list;
	size_t count;
};

struct clients fdinfo_find_clients(const struct gpu *gpu);
void fdinfo_read(struct clients *clients);
struct usage fdinfo_sum(const struct clients *clients);
void fdinfo_free(struct clients *clients);

#endif
