/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A stand-in for the i915 driver around its perf PMU. It shares nothing with
 * gpu_pmu_i915. The PMU is our pmu.c in the module model_i915, and the kernel's
 * own in stock_i915. tests/harness/i915.py says how to use them.
 */
#ifndef MODEL_I915_H
#define MODEL_I915_H

#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/perf_event.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "intel/borrow.h"

#define MAX_ENGINES	32
#define FOREVER		U64_MAX

/* These have the values that i915 gives to user space. */
enum engine_class { RCS, BCS, VCS, VECS, CCS, NR_CLASSES };

/* How work reaches the engines, which decides how i915 learns their busy time. */
enum submission { BY_RINGS, BY_EXECLISTS, BY_GUC };

/* Each is a file in debugfs. Only failing_open may change while the driver is bound. */
struct settings {
	u32 generation;
	u32 integrated;
	u32 gts;
	u32 submission;
	u32 autosuspend_ms;
	u32 fail_register;
	/* Counts down at each open, and the open that takes it to 0 fails. */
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
	u64 reads;
	u64 register_reads;
	u64 resumes;
};

/* The PMU's own callbacks, in front of which events.c puts its own. */
struct callbacks {
	struct pmu *pmu;
	int (*init)(struct perf_event *event);
	void (*read)(struct perf_event *event);
	void (*destroy)(struct perf_event *event);
};

struct gpu {
	struct settings set;
	struct model_intel_engines for_registers;
	struct delayed_work park_work;
	struct callbacks callbacks;
	/* Only probe and remove use this. */
	struct card *card;

	/*
	 * Protects pmu, and serializes commands, parking, probe and remove. Changing pdev,
	 * parked or the list of engines takes both this and the lock below. Process context.
	 */
	struct mutex command_lock;
	struct model_pmu *pmu;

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
	struct truth truth;
};

extern struct gpu gpus[MODEL_INTEL_GPUS];
extern struct pci_driver i915_driver;

void engines_init(struct gpu *gpu);
int engines_define(struct gpu *gpu, char *names);
void engines_catch_up(struct gpu *gpu);
u64 engines_read(struct gpu *gpu, const u64 *total);
bool engine_is_busy(const struct engine *engine, u64 time);
int engines_load(struct gpu *gpu, unsigned long engines, const struct load *load);
void engines_stop(struct gpu *gpu, unsigned long engines);
void engines_stop_and_park(struct gpu *gpu);
void engines_park_if_done(struct gpu *gpu);
int engines_wait(struct gpu *gpu, unsigned long engines);

int events_register_pmu(struct pmu *pmu, const char *name, struct gpu *gpu);

/* Each module has its own version of these. pmu_add() returns NULL if it fails. */
int pmus_init(void);
void pmus_exit(void);
struct model_pmu *pmu_add(struct gpu *gpu);
void pmu_remove(struct model_pmu *pmu);
void pmu_set_parked(struct model_pmu *pmu, bool parked);

struct card *card_add(struct gpu *gpu, struct device *parent);
void card_remove(struct card *card);

#endif
