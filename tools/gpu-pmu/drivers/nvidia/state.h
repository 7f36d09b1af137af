/* SPDX-License-Identifier: GPL-2.0 */
/* What the main thread keeps of an NVIDIA GPU from one look at its sensors to the next. */
#ifndef NVIDIA_STATE_H
#define NVIDIA_STATE_H

#include "drivers/nvidia/totals.h"
#include "model/partition.h"

/**
 * struct xids - the driver's XID errors, which it reports only while NVML is open
 * @set: the queue in which NVML keeps them for us, or NULL
 * @tried: this connection has tried to subscribe to them
 * @count: how many have come, over all connections
 * @last: the number of the last, or 0
 */
struct xids {
	struct nvml_event_set *set;
	bool tried;
	uint64_t count;
	uint64_t last;
};

/**
 * struct nvidia_state - all zero to begin with. Times are monotonic.
 * @nvml: the connection
 * @named: this connection has asked for the GPU's names
 * @xids: the XID errors
 * @kept: the last readings of the sensors that are too costly to read each time
 * @often_at: when the energy and the memory's temperature in @kept were read, or 0
 * @seldom_at: the same for the rest of @kept
 * @limits: the times at the power and thermal limits, as of @limits_at
 * @limits_at: when @limits were last read with success, or 0
 * @throttled_ns: the time in which either limit acted
 * @throttled_doubt_ns: the time in which the limits' overlap was unknown
 * @split: the GPU was last found in MIG mode
 * @newest_load_us: the latest stamp on a process's load, by a clock that NVML does not name
 * @most_records: the most processes that NVML has wanted room for
 */
struct nvidia_state {
	struct nvml nvml;
	bool named;
	struct xids xids;
	double kept[NR_SENSORS];
	uint64_t often_at;
	uint64_t seldom_at;
	struct total_value limits;
	uint64_t limits_at;
	double throttled_ns;
	uint64_t throttled_doubt_ns;
	bool split;
	uint64_t newest_load_us;
	unsigned int most_records;
};

/* sensors.c */
void nvidia_read_sensors(struct gpu *gpu, void *state);
void nvidia_let_go(void *state);

/* processes.c */
void nvidia_list_processes(struct gpu *gpu, void *state, bool may_ask);

#endif
