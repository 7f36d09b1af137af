/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A partition joins totals to a PMU.
 *
 * Lock order, outermost first:
 *
 *   registry_lock (source.c)
 *     &gpu_pmu_partition.enable_lock
 *       the CPU hotplug lock
 *         perf's context mutex and lock; or the locks under which a source reports
 *           &gpu_pmu_partition.timer_lock
 *             the hrtimer base lock, or any other under which a read interrupts
 *               &gpu_pmu_partition.lock
 *                 the locks that a source's snapshot takes
 *
 * Unregistering a PMU that has events is a use after free before Linux 6.16. So
 * a partition lives until the module unloads, which each open event prevents,
 * and a device that goes away only detaches its source.
 */
#ifndef GPU_PMU_PARTITION_H
#define GPU_PMU_PARTITION_H

#include <linux/bitfield.h>
#include <linux/hrtimer.h>
#include <linux/mutex.h>
#include <linux/perf_event.h>
#include <linux/prandom.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include "totals.h"

#define GPU_PMU_CONFIG_EVENT	GENMASK_ULL(7, 0)
#define GPU_PMU_CONFIG_RAW	BIT_ULL(8)

/**
 * struct gpu_pmu_source - a registered source
 * @part: its partition
 * @feed: its description and reading state
 * @name: see &struct gpu_pmu_desc
 * @method: see &struct gpu_pmu_desc
 * @enabled: its enable callback is in effect; under the partition's enable_lock
 */
struct gpu_pmu_source {
	struct gpu_pmu_partition *part;
	struct gpu_pmu_feed *feed;
	char name[GPU_PMU_NAME_SIZE];
	enum gpu_pmu_method method;
	bool enabled;
};

/**
 * struct gpu_pmu_batch - one snapshot, shared by the callbacks of one perf operation
 * @cpu: the CPU that is inside such an operation, or -1. Only it uses the rest.
 * @depth: how many operations are nested
 * @taken: @total has been filled
 * @total: the totals of the events in use, frozen
 */
struct gpu_pmu_batch {
	int cpu;
	unsigned int depth;
	bool taken;
	u64 total[HWEIGHT64(GPU_PMU_ALL_EVENTS)][2];
};

/**
 * struct gpu_pmu_partition - one PMU
 * @pmu: what perf knows
 * @name: the PMU's name
 * @device: the device's name
 * @number: the partition's number within the device
 * @node: in the list of all partitions; under registry_lock
 * @primary: the registered source that is no fallback; under registry_lock
 * @fallback: the registered fallback source; under registry_lock
 * @listed: the events that have files in sysfs; under registry_lock
 * @enable_lock: orders enabling and disabling a source with its attachment.
 *	Process context, and never under perf's context mutex.
 * @source: the attached source; written under registry_lock and @enable_lock
 * @enable_work: enables the source for an event that may not take @enable_lock
 * @lock: protects @totals, the feeds of both sources, @source_name and @method.
 *	Any context but NMI, through gpu_pmu_lock().
 * @totals: the counts
 * @source_name: the name of the source that was attached last
 * @method: that source's method
 * @batch: see &struct gpu_pmu_batch
 * @leftover_work: holds the module while other PMUs' events are left in our contexts
 * @leftover_delay: the jiffies for which it was last queued
 * @cpu: the CPU that owns the events; written under the CPU hotplug lock
 * @hotplug_node: the instance of the CPU hotplug state
 * @timer_lock: protects @poll_ns, @poll_random, @samplers and timer starts.
 *	Any context but NMI, and not from perf's read or stop.
 * @poll_timer: refreshes the totals well inside the fastest wrap
 * @poll_ns: its interval, or 0 while it is off
 * @poll_jitter: its interval varies at random; set when a source is attached
 * @poll_random: the state of that randomness
 * @samplers: the sampling events that perf has added
 * @wake_call: restarts their timers on @cpu
 * @wake_pending: bit 0 is set while @wake_call is on its way
 */
struct gpu_pmu_partition {
	struct pmu pmu;
	char name[GPU_PMU_NAME_SIZE];
	const char *device;
	unsigned int number;

	struct list_head node;
	struct gpu_pmu_source *primary;
	struct gpu_pmu_source *fallback;
	u64 listed;

	/* Attachment */
	struct mutex enable_lock;
	struct gpu_pmu_source *source;
	struct work_struct enable_work;

	raw_spinlock_t lock;
	struct gpu_pmu_totals totals;
	char source_name[GPU_PMU_NAME_SIZE];
	enum gpu_pmu_method method;

	struct gpu_pmu_batch batch;
	struct delayed_work leftover_work;
	unsigned int leftover_delay;
	int cpu;
	struct hlist_node hotplug_node;

	raw_spinlock_t timer_lock;
	struct hrtimer poll_timer;
	u32 poll_ns;
	bool poll_jitter;
	struct rnd_state poll_random;
	struct list_head samplers;
	call_single_data_t wake_call;
	unsigned long wake_pending;
};

static inline struct gpu_pmu_partition *to_partition(struct pmu *pmu)
{
	return container_of(pmu, struct gpu_pmu_partition, pmu);
}

static inline unsigned int gpu_pmu_event_number(const struct perf_event *event)
{
	return FIELD_GET(GPU_PMU_CONFIG_EVENT, event->hw.config);
}

static inline bool gpu_pmu_event_is_raw(const struct perf_event *event)
{
	return event->hw.config & GPU_PMU_CONFIG_RAW;
}

/* partition.c */
struct gpu_pmu_partition *gpu_pmu_partition_create(const char *device, unsigned int number,
						   unsigned int id);
void gpu_pmu_partition_destroy(struct gpu_pmu_partition *part);
void gpu_pmu_partition_attach(struct gpu_pmu_partition *part, struct gpu_pmu_source *source);
void gpu_pmu_partition_detach(struct gpu_pmu_partition *part);
int gpu_pmu_partition_use(struct gpu_pmu_partition *part, unsigned int event, bool may_wait);
void gpu_pmu_partition_unuse(struct gpu_pmu_partition *part, unsigned int event);
bool gpu_pmu_partition_has_users(struct gpu_pmu_partition *part);
void gpu_pmu_partition_lose(struct gpu_pmu_partition *part);
void gpu_pmu_partition_update_timers(struct gpu_pmu_partition *part);

/* event.c */
void gpu_pmu_event_setup(struct gpu_pmu_partition *part);

/* batch.c */
void gpu_pmu_batch_begin(struct gpu_pmu_partition *part);
void gpu_pmu_batch_end(struct gpu_pmu_partition *part);
u64 gpu_pmu_batch_delta(struct gpu_pmu_partition *part, struct perf_event *event);

/* context.c */
void gpu_pmu_context_setup(struct gpu_pmu_partition *part);
void gpu_pmu_context_leave(struct perf_event *event);

/* hotplug.c */
int gpu_pmu_hotplug_init(void);
void gpu_pmu_hotplug_exit(void);
int gpu_pmu_hotplug_add(struct gpu_pmu_partition *part);
void gpu_pmu_hotplug_remove(struct gpu_pmu_partition *part);

/* poll.c */
void gpu_pmu_poll_setup(struct gpu_pmu_partition *part);
void gpu_pmu_poll_update(struct gpu_pmu_partition *part);
u32 gpu_pmu_poll_jitter(u32 interval_ns, u32 random);

/* sysfs.c */
extern const struct attribute_group *gpu_pmu_attr_groups[];
int gpu_pmu_sysfs_list(struct gpu_pmu_partition *part, u64 events);

#endif
