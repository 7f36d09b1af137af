/* SPDX-License-Identifier: GPL-2.0 */
/* The PMU through which perf reads a partition's totals. */
#ifndef GPU_PMU_PERF_H
#define GPU_PMU_PERF_H

#include <linux/bitfield.h>
#include <linux/perf_event.h>
#include <linux/rcuwait.h>
#include <linux/slab.h>

#include "totals/totals.h"

#define GPU_PMU_CONFIG_EVENT	GENMASK_ULL(7, 0)
#define GPU_PMU_CONFIG_RAW	BIT_ULL(8)

/*
 * perf starts, stops or reads several events in one operation, with a callback for each. A batch
 * lets those callbacks share one snapshot. Each CPU has its own, and takes no lock for it.
 */
struct gpu_pmu_batch {
	struct hlist_head switching;	/* the readers to start or stop when the operation ends */
	unsigned int depth;	/* how many reads of a group are nested */
	bool taken;
	struct gpu_pmu_amount values[GPU_PMU_NR_TOTALS];	/* once taken, the totals in use */
};

/*
 * What to leave out of one event's time_running, so that perf marks a count that may be wrong. It
 * covers the event's own counts, and those of a group that the event leads.
 */
struct gpu_pmu_marks {
	refcount_t users;
	u64 running;		/* perf's time_running at the last read; under the totals' lock */
	struct gpu_pmu_coverage coverage;
};

/* An open event. The totals' lock protects the first three members. */
struct gpu_pmu_reader {
	u64 baseline;		/* the total when the event's count was last raised */
	u64 earlier;		/* counts of work before its start, not yet in the total */
	bool counting;
	bool raw;
	u8 number;
	const u64 *total;
	struct perf_event *event;
	struct gpu_pmu_marks *marks;
	struct gpu_pmu_marks *group_marks;	/* those of its leader's times, or NULL */
	struct gpu_pmu_sampler *sampler;	/* NULL unless it samples */
	struct hlist_node switch_node;		/* in its CPU's batch */
	int cpu;		/* where it was opened, or last counted */
};

/* What a PMU has in events/. Whoever attaches its sources serializes changes. */
struct gpu_pmu_listing {
	u64 events;
	bool for_tasks;		/* they go by their names in a gpu_task PMU */
};

struct gpu_pmu_perf {
	struct pmu pmu;
	char name[GPU_PMU_NAME_SIZE];
	struct gpu_pmu_batch __percpu *batches;
	struct gpu_pmu_listing listing;

	/* core/ sets these. Both calls may sleep. Without may_wait, perf holds a context mutex. */
	int (*open)(struct gpu_pmu_perf *perf, unsigned int event, bool may_wait);
	void (*close)(struct gpu_pmu_perf *perf, unsigned int event);
	struct gpu_pmu_totals *totals;
	const char *device;	/* the name of the GPU's device; changed under the totals' lock */
	unsigned int partition;	/* the partition's number within the device; likewise */

	/* These two are written under the CPU hotplug lock. */
	struct hlist_node hotplug_node;
	int cpu;		/* the CPU that owns the events */

	raw_spinlock_t samplers_lock;	/* protects samplers; any context but NMI and perf's read */
	struct list_head samplers;	/* the sampling events that perf has added */
	call_single_data_t wake_call;	/* restarts their timers on the owner CPU */
	unsigned long wake_pending;	/* bit 0 is set while wake_call is on its way */
	struct rcuwait wake_done;	/* where unregistering waits for that */

	struct delayed_work leftover_work;	/* see leftovers.c */
	unsigned int leftover_delay;	/* its last delay, in jiffies */
};

#define to_gpu_pmu_perf(p)	container_of(p, struct gpu_pmu_perf, pmu)
/* The CPU on which an event was opened, and whose buffer it may share. */
#define gpu_pmu_home(event)	((event)->hw.idx)

static inline struct gpu_pmu_reader *gpu_pmu_reader_of(const struct perf_event *event)
{
	return event->pmu_private;
}

/*
 * Is @cpu coming online? Our PMUs move back to it one by one, and those that have not moved yet may
 * write its ring buffers from another CPU.
 */
static inline bool gpu_pmu_cpu_is_arriving(int cpu)
{
	return cpu_online(cpu) && !cpu_active(cpu) && !cpu_dying(cpu);
}

/*
 * perf_tp_event() keeps period_left negative, and samples when it reaches 0. A value of 0 or more
 * is perf's own, for a new period, and would give a sample too early.
 */
static inline void gpu_pmu_start_period(struct hw_perf_event *hw)
{
	if (local64_read(&hw->period_left) >= 0) {
		hw->last_period = hw->sample_period;
		local64_set(&hw->period_left, -hw->sample_period);
	}
}

/* perf_event_open() can return only an error number, so the reason goes to dynamic debug. */
static inline int gpu_pmu_refuse(struct perf_event *event, int err, const char *reason)
{
	dev_dbg(event->pmu->dev, "config %#llx refused: %s\n", event->attr.config, reason);
	return err;
}

int gpu_pmu_perf_register(struct gpu_pmu_perf *perf, unsigned int id);
void gpu_pmu_perf_unregister(struct gpu_pmu_perf *perf);

int gpu_pmu_count_init(struct perf_event *event);
void gpu_pmu_count_destroy(struct perf_event *event);
void gpu_pmu_count_switch(struct gpu_pmu_totals *totals, struct hlist_head *readers);
void gpu_pmu_count_read(struct perf_event *event);
u64 gpu_pmu_count_take(struct gpu_pmu_reader *reader);
void gpu_pmu_batch_begin(struct pmu *pmu);
void gpu_pmu_batch_end(struct pmu *pmu);

void gpu_pmu_sampling_setup(struct gpu_pmu_perf *perf);
void gpu_pmu_sampling_teardown(struct gpu_pmu_perf *perf);
void gpu_pmu_sampling_wake(struct gpu_pmu_perf *perf);
int gpu_pmu_sampling_init(struct perf_event *event);
void gpu_pmu_sampling_destroy(struct gpu_pmu_sampler *sampler);
void gpu_pmu_sampling_start(struct gpu_pmu_sampler *sampler);
void gpu_pmu_sampling_begin(struct gpu_pmu_perf *perf, struct gpu_pmu_sampler *sampler);
void gpu_pmu_sampling_end(struct gpu_pmu_perf *perf, struct gpu_pmu_sampler *sampler);

extern raw_spinlock_t gpu_pmu_away_lock;

int gpu_pmu_owner_init(void);
void gpu_pmu_owner_exit(void);
int gpu_pmu_owner_add(struct gpu_pmu_perf *perf);
void gpu_pmu_owner_remove(struct gpu_pmu_perf *perf);
void gpu_pmu_owner_reconsider(struct gpu_pmu_perf *perf);
bool gpu_pmu_owner_bars_buffer(const struct perf_event *event);
bool gpu_pmu_owner_delays_group(struct perf_event *event);

void gpu_pmu_leftovers_work(struct work_struct *work);
void gpu_pmu_leftovers_check(struct perf_event *event);

extern const struct attribute_group *gpu_pmu_attr_groups[];

void gpu_pmu_sysfs_init(void);
int gpu_pmu_sysfs_list(struct pmu *pmu, struct gpu_pmu_listing *listing, u64 events);
ssize_t gpu_pmu_emit_words(char *buf, const char *words);

#endif
