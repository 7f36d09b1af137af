/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A back end is a module of ours that supplies counts beside an unchanged GPU driver. Its
 * watcher finds the GPUs as that driver binds, follows their power, and calls the back end.
 */
#ifndef GPU_PMU_WATCH_H
#define GPU_PMU_WATCH_H

#include <linux/device.h>
#include <linux/module.h>
#include <linux/workqueue.h>

#include "gate.h"

#define WATCH_MAX_SOURCES	2

struct gpu_pmu_gpu;

/**
 * struct gpu_pmu_match - a GPU driver that a back end works beside
 * @driver: its name, as bound to the GPU's device
 * @data: for the back end
 */
struct gpu_pmu_match {
	const char *driver;
	const void *data;
};

/**
 * GPU_PMU_DRIVER() - define a &struct gpu_pmu_match, and announce it to user space
 * @match: the variable's name
 * @route: "default", or "on-request" if the module is loaded only when asked for by name
 * @...: the driver's name, and then the other members
 *
 * The module gets the alias "gpu_pmu-ROUTE:NAME". That is how `gpu-pmu load` learns
 * which module a GPU needs, without a list of its own.
 */
#define GPU_PMU_DRIVER(match, route, ...)				\
	static const struct gpu_pmu_match match = { __VA_ARGS__ };	\
	GPU_PMU_ALIAS(route, __VA_ARGS__)

#define GPU_PMU_ALIAS(route, name, ...)	MODULE_ALIAS("gpu_pmu-" route ":" name)

/* For &gpu_pmu_backend.matches. */
#define GPU_PMU_MATCHES(...)	((const struct gpu_pmu_match * const[]) { __VA_ARGS__, NULL })

/**
 * struct gpu_pmu_backend - a back end
 * @name: its module's name, for the log
 * @matches: its drivers, ended by NULL
 * @priv_size: the size of &gpu_pmu_gpu.priv
 * @prepare: optional: prepare, without touching a register. May sleep.
 * @identify: optional: read what @attach must know. Called once, as soon as the
 *	GPU has power, with interrupts off. Only a back end that has this callback
 *	may touch registers.
 * @attach: add the sources. May sleep.
 * @power_changed: optional: &gpu_pmu_gate.power has changed. Called at any time
 *	between @prepare and @remove, under the gate's lock with interrupts off.
 * @detach: optional: stop calling into the sources, after @attach has succeeded.
 *	May sleep.
 * @release: optional: undo the sources' writes to registers. Called after their
 *	last snapshot, if the GPU has power, with interrupts off.
 * @remove: optional: undo @prepare. May sleep.
 *
 * @prepare and @attach refuse a GPU by returning gpu_pmu_gpu_refuse().
 */
struct gpu_pmu_backend {
	const char *name;
	const struct gpu_pmu_match * const *matches;
	size_t priv_size;
	int (*prepare)(struct gpu_pmu_gpu *gpu);
	void (*identify)(struct gpu_pmu_gpu *gpu);
	int (*attach)(struct gpu_pmu_gpu *gpu);
	void (*power_changed)(struct gpu_pmu_gpu *gpu);
	void (*detach)(struct gpu_pmu_gpu *gpu);
	void (*release)(struct gpu_pmu_gpu *gpu);
	void (*remove)(struct gpu_pmu_gpu *gpu);
};

/**
 * struct gpu_pmu_gpu - a GPU that a back end has prepared for
 * @dev: its device
 * @match: its driver
 * @backend: the back end
 * @identified_work: queued when @identified becomes true
 * @predates_watcher: its driver was bound before gpu_pmu_watch(), so work may be running already.
 *	Set before the attach callback.
 * @gate: its power. The gate's lock also protects the next three.
 * @identified: the back end may attach
 * @nr_sources: the used length of @sources
 * @sources: the sources that are told of each change of power
 * @attached: the back end's attach callback has succeeded
 * @priv: for the back end, zeroed
 */
struct gpu_pmu_gpu {
	struct device *dev;
	const struct gpu_pmu_match *match;
	const struct gpu_pmu_backend *backend;
	struct work_struct *identified_work;
	bool predates_watcher;
	struct gpu_pmu_gate gate;
	bool identified;
	unsigned int nr_sources;
	struct gpu_pmu_source *sources[WATCH_MAX_SOURCES];
	bool attached;
	u64 priv[];
};

static inline void *gpu_pmu_gpu_priv(struct gpu_pmu_gpu *gpu)
{
	return gpu->priv;
}

struct gpu_pmu_watcher *gpu_pmu_watch(const struct gpu_pmu_backend *backend);
void gpu_pmu_unwatch(struct gpu_pmu_watcher *watcher);
struct gpu_pmu_source *gpu_pmu_gpu_add_source(struct gpu_pmu_gpu *gpu,
					      const struct gpu_pmu_desc *desc, void *priv);
__printf(2, 3) int gpu_pmu_gpu_refuse(struct gpu_pmu_gpu *gpu, const char *format, ...);
unsigned int gpu_pmu_find_irqs(struct device *dev, unsigned int irqs[GPU_PMU_MAX_IRQS]);

/* Inside the watcher */
struct gpu_pmu_gpu *gpu_pmu_gpu_create(struct device *dev, const struct gpu_pmu_match *match,
				       const struct gpu_pmu_backend *backend,
				       struct work_struct *identified_work);
int gpu_pmu_gpu_try_attach(struct gpu_pmu_gpu *gpu);
void gpu_pmu_gpu_remove(struct gpu_pmu_gpu *gpu);

/* For a back end that has nothing else to set up. */
#define module_gpu_pmu_backend(backend)					\
	static struct gpu_pmu_watcher *backend##_watcher;		\
	static int __init backend##_init(void)				\
	{								\
		backend##_watcher = gpu_pmu_watch(&(backend));		\
		return PTR_ERR_OR_ZERO(backend##_watcher);		\
	}								\
	late_initcall(backend##_init);					\
	static void __exit backend##_exit(void)				\
	{								\
		gpu_pmu_unwatch(backend##_watcher);			\
	}								\
	module_exit(backend##_exit)

#endif
