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
 * @exists: the driver gives such times, in some version of Linux
 * @depth: the most jobs whose time runs at once on one engine, or 0 if no limit is known
 * @at_job_end: a job's time shows only once the job has left the GPU
 * @wakes: reading fdinfo wakes the GPU, or restarts its idle timer
 * @profiling: the bit of the device's "profiling" file without which the driver counts no time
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
 * struct vendor - hooks for what a driver reports outside DRM and hwmon; for the main thread only
 * @state_size: the size of the zeroed @state that the hooks get, one for each GPU
 * @sensed_events: events that are costly to keep open, and whose running totals @read_sensors
 *	can give instead. The set has a bit for each event's &enum gpu_pmu_event.
 * @gives_loads: @list_processes gives loads, from which the processes' times are estimated
 * @stays_awake: whether the GPU cannot suspend just now, although the kernel would let it. This
 *	must not touch the GPU.
 * @read_sensors: replaces drm_read_sensors(), which it may call. It fills in &gpu.sensors and
 *	each partition's memory, which begin as NAN, and the names that only the driver knows. It
 *	is called only while asking cannot delay a suspend.
 * @list_processes: replaces drm_list_processes(), which it may call. It sets the origin and the
 *	flags in each partition's &struct processes, and calls processes_add_host(). Unless
 *	@may_ask, it must not touch the GPU. It cannot rely on @read_sensors having run.
 * @let_go: closes all that would keep the GPU awake or its driver loaded
 * @load_origin: the label that doctor prints beside @read_load's figure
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
 * struct driver - a kernel driver. A driver that needs none of these fields has no row.
 * @name: its name in sysfs
 * @node_owner: where the DRM node belongs to another device than the GPU, patterns for that
 *	device's driver, or for its name if it has no driver
 * @noted_source: the name of the source to which @note applies
 * @note: a caveat that doctor prints after the name of a PMU with that source
 * @fdinfo: what the engine times in its fdinfo mean
 * @feeder: reads its counters, if the driver gives them only to user space
 * @vendor: reads its sensors, processes and load, if DRM and hwmon do not give them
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

/*
 * What driver_ask() is to find out. ASK_SPARINGLY skips the sensors of a GPU that cannot suspend,
 * since they can be read at any later time.
 */
enum { ASK_SENSORS = 1, ASK_PROCESSES = 2, ASK_SPARINGLY = 4 };

#define MAX_DRIVERS	64

/* The last row has no name. driver_named() returns it for any driver that is not listed. */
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
