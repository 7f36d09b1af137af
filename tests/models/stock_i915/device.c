// SPDX-License-Identifier: GPL-2.0
/*
 * Fills in as much of i915's device, GTs and engines as i915_pmu.c reads, and
 * calls that file when the driver would. All GTs and engines park together.
 */

#include <drm/drm_drv.h>
#include <linux/pm_runtime.h>

#include "device.h"
#include "gt/intel_engine_user.h"

/* Events hold a reference to this device. User space sees only the one in card.c. */
static const struct drm_driver unregistered_driver = { .name = "i915" };

struct intel_engine_cs *intel_engine_lookup_user(struct drm_i915_private *i915, u8 class,
						 u8 instance)
{
	struct intel_engine_cs *engine;

	for_each_uabi_engine(engine, i915) {
		if (engine->uabi_class == class && engine->uabi_instance == instance)
			return engine;
	}
	return NULL;
}

intel_wakeref_t intel_runtime_pm_get(struct intel_runtime_pm *rpm)
{
	pm_runtime_get_sync(rpm->kdev);
	return INTEL_WAKEREF_DEF;
}

void intel_runtime_pm_put_unchecked(struct intel_runtime_pm *rpm)
{
	pm_runtime_put_autosuspend(rpm->kdev);
}

void __intel_wakeref_put_last(struct intel_wakeref *wakeref, unsigned long flags)
{
	WARN(true, "i915's PMU has put a wake reference that it did not get\n");
}

static void hold(struct intel_wakeref *wakeref)
{
	WRITE_ONCE(wakeref->wakeref, INTEL_WAKEREF_DEF);
	atomic_set(&wakeref->count, 1);
}

/* The PMU borrows a reference only for a moment, so the model waits to put the last itself. */
static void release(struct intel_wakeref *wakeref)
{
	while (atomic_cmpxchg(&wakeref->count, 1, 0) > 1)
		cpu_relax();
	WRITE_ONCE(wakeref->wakeref, 0);
}

static void unpark(struct intel_gt *gt)
{
	struct intel_engine_cs *engine;
	enum intel_engine_id id;

	i915_pmu_gt_unparked(gt);
	hold(&gt->wakeref);
	for_each_engine(engine, gt, id)
		hold(&engine->wakeref);
}

static void park(struct intel_gt *gt)
{
	struct intel_engine_cs *engine;
	enum intel_engine_id id;

	for_each_engine(engine, gt, id)
		release(&engine->wakeref);
	release(&gt->wakeref);
	i915_pmu_gt_parked(gt);
}

void pmu_set_parked(struct model_pmu *pmu, bool parked)
{
	struct intel_gt *gt;
	unsigned int i;

	for_each_gt(gt, &pmu->i915, i) {
		if (parked)
			park(gt);
		else
			unpark(gt);
	}
	if (parked)
		guc_fetch_at_park(pmu);
}

static void add_gt(struct model_pmu *pmu, unsigned int id)
{
	struct intel_gt *gt = &pmu->gts[id];

	gt->i915 = &pmu->i915;
	gt->uncore = &pmu->i915.uncore;
	gt->info.id = id;
	gt->rc6.supported = pmu->gpu->set.generation >= 6;
	pmu->i915.gt[id] = gt;
}

static bool never_before(struct rb_node *node, const struct rb_node *other)
{
	return false;
}

/* Where there is a second GT, it has the media engines. */
static void add_engine(struct model_pmu *pmu, unsigned int id)
{
	struct intel_engine_cs *engine = &pmu->engines[id].base;
	struct engine *model = &pmu->gpu->engines[id];

	pmu->engines[id].model = model;
	engine->i915 = &pmu->i915;
	engine->uncore = &pmu->i915.uncore;
	engine->gt = to_gt(&pmu->i915);
	if (HAS_EXTRA_GT_LIST(&pmu->i915) && (model->class == VCS || model->class == VECS))
		engine->gt = pmu->i915.gt[1];
	engine->gt->engine[id] = engine;

	strscpy(engine->name, model->name, sizeof(engine->name));
	engine->uabi_class = model->class;
	engine->uabi_instance = model->instance;
	rb_add(&engine->uabi_node, &pmu->i915.uabi_engines, never_before);

	if (pmu->gpu->set.submission != BY_RINGS) {
		engine->flags = I915_ENGINE_SUPPORTS_STATS;
		pmu->i915.caps.scheduler = I915_SCHEDULER_CAP_ENGINE_BUSY_STATS;
	}
}

int model_i915_register_pmu(struct pmu *base, const char *name)
{
	struct model_pmu *pmu = container_of(base, struct model_pmu, i915.pmu.base);

	/*
	 * i915 takes this spinlock_t inside perf's raw lock, which is wrong only on
	 * PREEMPT_RT. Declare it raw, or lockdep would report that and check no more.
	 */
	raw_spin_lock_init(spinlock_check(&pmu->i915.pmu.lock));
	return events_register_pmu(base, name, pmu->gpu);
}

struct model_pmu *pmu_add(struct gpu *gpu)
{
	static const struct intel_gt_definition media_gt;
	struct device *dev = &gpu->pdev->dev;
	struct model_pmu *pmu;

	if (gpu->set.gts > I915_MAX_GT || gpu->nr_engines > I915_NUM_ENGINES)
		return NULL;

	pmu = devm_drm_dev_alloc(dev, &unregistered_driver, struct model_pmu, i915.drm);
	if (IS_ERR(pmu))
		return NULL;

	pmu->gpu = gpu;
	/* The driver parks the GPU as its probe ends. */
	pmu->last_fetch = engines_read(gpu, &gpu->now);
	pmu->i915.__info = &pmu->info;
	RUNTIME_INFO(&pmu->i915)->graphics.ip.ver = gpu->set.generation;
	if (gpu->set.gts > 1)
		pmu->info.extra_gt_list = &media_gt;
	pmu->i915.runtime_pm.kdev = dev;
	pmu->i915.uncore.rpm = &pmu->i915.runtime_pm;
	spin_lock_init(&pmu->i915.uncore.lock);

	for (int id = 0; id < gpu->set.gts; id++)
		add_gt(pmu, id);
	for (int id = 0; id < gpu->nr_engines; id++)
		add_engine(pmu, id);
	i915_pmu_register(&pmu->i915);
	return pmu;
}

void pmu_remove(struct model_pmu *pmu)
{
	i915_pmu_unregister(&pmu->i915);
}

int pmus_init(void)
{
	return i915_pmu_init();
}

void pmus_exit(void)
{
	i915_pmu_exit();
}
