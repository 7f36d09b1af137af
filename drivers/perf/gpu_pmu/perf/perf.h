/* SPDX-License-Identifier: GPL-2.0 */
/* The PMU through which perf reads a partition's totals. */
#ifndef GPU_PMU_PERF_H
#define GPU_PMU_PERF_H

#include <linux/bitfield.h>
#include <linux/perf_event.h>
#include <linux/slab.h>

#include "totals/totals.h"

#define GPU_PMU_CONFIG_EVENT	GENMASK_ULL(7, 0)
#define GPU_PMU_CONFIG_RAW	BIT_ULL(8)

/* One snapshot, shared by the callbacks of one operation of perf's on one CPU. */
struct gpu_pmu_batch {
	unsigned int depth;	/* how many operations are nested */
	bool taken;
	u64 values[GPU_PMU_NR_EVENTS][2];	/* once taken, a copy of the totals in use */
};

struct gpu_pmu_perf {
	struct pmu pmu;
	char name[GPU_PMU_NAME_SIZE];
	struct gpu_pmu_batch __percpu *batches;
	u64 listed;		/* the events with files in sysfs; the core serializes changes */

	/* The core sets these. Its calls may sleep, but without may_wait, perf holds a mutex. */
	int (*open)(struct gpu_pmu_perf *perf, unsigned int event, bool may_wait);
	void (*close)(struct gpu_pmu_perf *perf, unsigned int event);
	struct gpu_pmu_totals *totals;
	const char *device;	/* the name of the GPU's device; changed under the totals' lock */
	unsigned int partition;	/* the partition's number within the device; likewise */

	/* These are written under the CPU hotplug lock. */
	struct hlist_node hotplug_node;
	int cpu;		/* the CPU that owns the events */
	int former_cpu;		/* the CPU that they last left as it went offline, or -1 */
	bool returning;		/* they are being moved back to the preferred CPU */

	raw_spinlock_t samplers_lock;	/* protects samplers; any context but NMI and perf's read */
	struct list_head samplers;	/* the sampling events that perf has added */
	call_single_data_t wake_call;	/* restarts their timers on the owner CPU */
	unsigned long wake_pending;	/* bit 0 is set while wake_call is on its way */

	struct delayed_work leftover_work;
	unsigned int leftover_delay;	/* the jiffies for which that was last queued */
};

#define to_gpu_pmu_perf(p)	container_of(p, struct gpu_pmu_perf, pmu)
#define gpu_pmu_number(event)	((unsigned int)FIELD_GET(GPU_PMU_CONFIG_EVENT, (event)->hw.config))
#define gpu_pmu_is_raw(event)	FIELD_GET(GPU_PMU_CONFIG_RAW, (event)->hw.config)

int gpu_pmu_perf_register(struct gpu_pmu_perf *perf, unsigned int id);
void gpu_pmu_perf_unregister(struct gpu_pmu_perf *perf);

/* All but the first also add the delta to the event's count, unless it is PERF_HES_UPTODATE. */
enum gpu_pmu_advance { GPU_PMU_BASELINE_ONLY, GPU_PMU_COUNT, GPU_PMU_COUNT_AND_STOP };

u64 gpu_pmu_advance(struct perf_event *event, enum gpu_pmu_advance how);
void gpu_pmu_batch_begin(struct pmu *pmu);
void gpu_pmu_batch_end(struct pmu *pmu);

void gpu_pmu_sampling_setup(struct gpu_pmu_perf *perf);
void gpu_pmu_sampling_wake(struct gpu_pmu_perf *perf);
void gpu_pmu_sampling_settle(struct gpu_pmu_perf *perf);
int gpu_pmu_sampling_init(struct perf_event *event);
void gpu_pmu_sampling_destroy(struct perf_event *event);
void gpu_pmu_sampling_add(struct perf_event *event);
void gpu_pmu_sampling_del(struct perf_event *event);
void gpu_pmu_sampling_start(struct perf_event *event);

int gpu_pmu_owner_init(void);
void gpu_pmu_owner_exit(void);
int gpu_pmu_owner_add(struct gpu_pmu_perf *perf);
void gpu_pmu_owner_remove(struct gpu_pmu_perf *perf);
void gpu_pmu_owner_reconsider(struct gpu_pmu_perf *perf);
bool gpu_pmu_owner_is_moving(const struct gpu_pmu_perf *perf);
bool gpu_pmu_owner_delays_group(struct perf_event *event);

void gpu_pmu_leftovers_work(struct work_struct *work);
void gpu_pmu_leftovers_check(struct perf_event *event);

extern const struct attribute_group *gpu_pmu_attr_groups[];

void gpu_pmu_sysfs_init(void);
int gpu_pmu_sysfs_list(struct gpu_pmu_perf *perf, u64 events);

#endif
