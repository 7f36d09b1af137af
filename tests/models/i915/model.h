/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A stand-in for i915 as the clients of its perf PMU see it. It shares nothing
 * with the back end. tests/harness/i915.py says how to use it.
 */
#ifndef MODEL_I915_H
#define MODEL_I915_H

#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "compat.h"
#include "intel/borrow.h"

#define MAX_ENGINES	32
#define FOREVER		U64_MAX

/* These have the values that i915 gives to user space. */
enum engine_class { RCS, BCS, VCS, VECS, CCS, NR_CLASSES };
enum sample { SAMPLE_BUSY, SAMPLE_WAIT, SAMPLE_SEMA, NR_SAMPLES };

/* Each is a file in debugfs. Only failing_open may change while the driver is bound. */
struct settings {
	u32 generation;
	u32 integrated;
	u32 gts;
	/* Busy time is exact. Otherwise a timer samples it. */
	u32 busy_stats;
	u32 autosuspend_ms;
	u32 fail_register;
	/* Counts down at each valid open, and the open that takes it to 0 fails. */
	u32 failing_open;
};

/* From start until end, an engine is busy for the first busy_ns of each period. */
struct load {
	u64 start;
	u64 end;
	u64 busy_ns;
	u64 period_ns;
};

struct engine {
	char name[8];
	enum engine_class class;
	u8 instance;
	struct load load;
	/* The driver's own account of busy time, which "skew" can falsify. */
	u64 stats_ns;
};

/* What really happened. No event is computed from it. */
struct truth {
	u64 engine_ns[MAX_ENGINES];
	/* The time for which exactly each set of classes was busy. */
	u64 classes_ns[BIT(NR_CLASSES)];
	u64 open;
	u64 opens;
	u64 enabled;
	u64 reads;
	u64 timer_samples;
	u64 resumes;
	u64 open_at_unregister;
	u64 use_after_free;
};

struct gpu {
	struct settings set;
	struct model_intel_engines for_registers;
	struct delayed_work park_work;
	/* Only probe and remove use these. */
	struct model_pmu *pmu;
	struct card *card;

	/*
	 * Serializes commands, parking, probe and remove. Changing pdev, parked or
	 * the list of engines takes both this and the lock below. Process context.
	 */
	struct mutex command_lock;
	/* Protects all that follows, and the PMU's state. Any context but NMI. */
	raw_spinlock_t lock;
	/* NULL while the driver is not bound. */
	struct pci_dev *pdev;
	struct engine engines[MAX_ENGINES];
	unsigned int nr_engines;
	/* The time up to which all of this is current. */
	u64 now;
	/* The GPU is parked once no engine has work to come, and only then may it suspend. */
	bool parked;
	u64 parked_ns;
	u64 unparked_ns;
	u64 untaken_ns[MODEL_INTEL_SETS];
	/* The PMU, from when it is ready for events until it is closed. */
	struct model_pmu *live_pmu;
	struct truth truth;
};

extern struct gpu gpus[MODEL_INTEL_GPUS];
extern struct pci_driver i915_driver;

void engines_init(struct gpu *gpu);
int engines_define(struct gpu *gpu, char *names);
void engines_catch_up(struct gpu *gpu);
bool engine_is_busy(const struct engine *engine, u64 time);
int engines_load(struct gpu *gpu, unsigned long engines, const struct load *load);
void engines_stop(struct gpu *gpu, unsigned long engines);
void engines_stop_and_park(struct gpu *gpu);
int engines_wait(struct gpu *gpu, unsigned long engines);

int pmus_init(void);
void pmus_exit(void);
struct model_pmu *pmu_add(struct gpu *gpu, struct pci_dev *pdev);
void pmu_remove(struct model_pmu *pmu);
void pmu_set_parked(struct model_pmu *pmu, bool parked);

struct card *card_add(struct gpu *gpu, struct device *parent);
void card_remove(struct card *card);

#endif
