/* SPDX-License-Identifier: GPL-2.0 */
/* The table of drivers: all that the layers above know of any vendor. */
#ifndef DRIVER_H
#define DRIVER_H

#include "drivers/feeder.h"
#include "model/partition.h"
#include "system/routes.h"

struct engine;

/**
 * struct accounting - what the engine times in a driver's DRM fdinfo mean
 * @exists: it gives such times, in some version of Linux
 * @depth: the most jobs whose time runs at once on one engine, or 0 if no limit is known
 * @at_job_end: a job's time shows only once the job has left the GPU
 * @wakes: reading it wakes the GPU, or restarts its idle timer
 * @profiling: the bit of the device's "profiling" file without which it counts no time
 * @depth_of: if set, gives @depth for each class of engines
 */
struct accounting {
	bool exists;
	unsigned int depth;
	bool at_job_end;
	bool wakes;
	unsigned int profiling;
	unsigned int (*depth_of)(const char *engine);
};

/**
 * struct vendor - what a driver tells in ways of its own. Only the main thread calls these.
 * @state_size: each GPU has a state of this size for them, which begins as zeros
 * @sensed_events: those of its feeder that are costly to keep open, and whose totals
 *	@read_sensors gives. It has a bit for the kernel's number of each.
 * @gives_loads: @list_processes gives loads, from which the processes' times are estimated
 * @stays_awake: whether the GPU cannot suspend just now, although the kernel would let it. This
 *	must not touch the GPU.
 * @read_sensors: replaces drm_read_sensors(), which it may call. It fills in &gpu.sensors and
 *	each partition's memory, which begin as NAN, and the names that only the driver knows. It
 *	is called only while asking cannot delay a suspend.
 * @list_processes: replaces drm_list_processes(), which it may call. It sets the origin and the
 *	flags in each partition's &struct processes, and calls processes_add_host(). Unless
 *	@may_ask, it must not touch the GPU. @read_sensors may not have run.
 * @let_go: closes all that would keep the GPU awake or its driver loaded
 * @load_origin: what to call the origin of @read_load's figure
 * @read_load: gives the load that the vendor's own tools would show. Returns why it failed.
 * @find_pmu: returns the name of the driver's own PMU, if that can check @part's busy time
 * @engine_is_in: whether an engine of that PMU belongs to one of our busy events
 */
struct vendor {
	size_t state_size;
	uint64_t sensed_events;
	bool gives_loads;
	bool (*stays_awake)(const struct gpu *gpu, void *state);
	void (*read_sensors)(struct gpu *gpu, void *state);
	void (*list_processes)(struct gpu *gpu, void *state, bool may_ask);
	void (*let_go)(void *state);
	const char *load_origin;
	char *(*read_load)(struct gpu *gpu, void *state, unsigned int *percent);
	char *(*find_pmu)(const struct partition *part);
	bool (*engine_is_in)(const char *engine, enum event group);
};

/**
 * struct driver - a kernel driver. One that needs none of this needs no row.
 * @name: its name in sysfs
 * @node_owner: where the DRM node belongs to another device than the GPU, patterns for that
 *	one's driver, or for its name if it has none
 * @noted_source: a source of its GPUs that needs a word
 * @note: that word, which doctor says after the PMU's name
 * @fdinfo: how it counts engine time
 * @feeder: its counters, if only a program can read them
 * @vendor: its sensors, processes and own figure, if DRM and hwmon do not give them
 */
struct driver {
	const char *name;
	const char *node_owner;
	const char *noted_source;
	const char *note;
	struct accounting fdinfo;
	const struct feeder *feeder;
	const struct vendor *vendor;
};

/* What driver_ask() is to find out. With ASK_SPARINGLY, sensors that can be read later are not. */
enum { ASK_SENSORS = 1, ASK_PROCESSES = 2, ASK_SPARINGLY = 4 };

#define MAX_DRIVERS	64

/* It ends with a row that has no name, which is also that of every other driver. */
extern const struct driver drivers[];

/* table.c */
bool driver_must_be_alone(const char *name);
const struct driver *driver_named(const char *name);
const struct vendor *vendor_of(const struct gpu *gpu);
bool is_fed_source(const struct gpu *gpu, const char *source);
const char *source_note(const struct source *source);
double jobs_counted_at_once(const struct gpu *gpu, const struct engine *engine);
unsigned int profiling_to_set(const struct gpu *gpu);

/* discover.c */
size_t gpu_find_all(struct gpu ***gpus, const struct routes *routes);
bool gpu_has_node(const struct gpu *gpu, const char *node);
bool gpu_has_any_node(const struct gpu *gpu);

/* inquiry.c */
const struct driver *driver_feeding(const struct source *source);
uint64_t sensed_events(const struct source *source);
void driver_ask(struct gpu *gpu, uint64_t interval_ns, unsigned int questions);
char *driver_read_load(struct gpu *gpu, unsigned int *percent);
void driver_let_go(struct gpu *gpu);

#endif
