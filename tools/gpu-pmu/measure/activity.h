/* SPDX-License-Identifier: GPL-2.0 */
/* All that top knows of an interval: the counts, whose work they were, and the sensors. */
#ifndef ACTIVITY_H
#define ACTIVITY_H

#include "base/ticker.h"
#include "drivers/drm/fdinfo.h"
#include "drivers/drm/sensors.h"
#include "drivers/nvidia/nvidia.h"
#include "measure/tasks.h"
#include "model/gpu.h"
#include "model/processes.h"

/**
 * struct device - a GPU, which may have several partitions
 * @first: the first of them that has a source, or failing that the first that is present
 * @model: what it is
 * @sensors: their readings, if it worked in the last interval
 * @worked: one of its partitions did
 * @recorded: a gpu_task PMU names the processes of one of them
 * @half_watched: it may work without our knowing, as --events leaves engines out
 * @gpu: what finds its DRM nodes; it has no path if there are none
 * @searched: @gpu has been looked for
 * @clients: its DRM clients
 * @behind: these may have worked since they were last read, in an earlier interval
 * @vendor: for NVML and ROCm
 * @updated_at: the monotonic clock at the end of the last interval, or 0
 */
struct device {
	struct partition *first;
	const struct model *model;
	struct sensors sensors;
	bool worked;
	bool recorded;
	bool half_watched;
	struct gpu gpu;
	bool searched;
	struct clients clients;
	bool behind;
	struct vendor_details vendor;
	uint64_t updated_at;
};

/**
 * struct details - what &partition.priv points to
 * @device: its GPU
 * @processes: those that used it
 * @origin: where they come from, or NULL if nothing can name them
 * @doubtful: their shares may be wrong, and some may be missing
 * @hidden: we may not look into every process
 * @error: the errno that keeps its gpu_task PMU from recording, or 0
 * @history: for the frame
 */
struct details {
	struct device *device;
	struct processes processes;
	const char *origin;
	bool doubtful;
	bool hidden;
	int error;
	struct history *history;
};

#define FROM_TASK_PMU	"gpu_task"
#define FROM_FDINFO	"fdinfo"

/* The caller chooses in @monitor what is counted. */
struct activity {
	struct monitor monitor;
	struct tasks tasks;
	struct ticker ticker;
	uint64_t updated_at;
};

static inline struct details *details_of(const struct partition *part)
{
	return part->priv;
}

void activity_start(struct activity *activity, uint64_t interval_ns);
enum wakeup activity_wait(struct activity *activity, int terminal);
bool activity_next(struct activity *activity);
void activity_update(struct activity *activity);

#endif
