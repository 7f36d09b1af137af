/* SPDX-License-Identifier: GPL-2.0 */
/* i915's own structures, each inside what ties it to the model's GPU. */
#ifndef STOCK_I915_DEVICE_H
#define STOCK_I915_DEVICE_H

#include "i915_drv.h"
#include "gt/intel_engine.h"
#include "gt/intel_gt.h"

#include "i915/model.h"

struct stock_engine {
	struct intel_engine_cs base;
	struct engine *model;
	/* The most busy time that i915 has fetched from the GuC. The GPU's raw lock protects it. */
	u64 fetched_ns;
};

struct model_pmu {
	struct drm_i915_private i915;
	struct intel_device_info info;
	struct intel_gt gts[I915_MAX_GT];
	struct stock_engine engines[MAX_ENGINES];
	struct gpu *gpu;
	/* When parking last fetched busy time from the GuC. The GPU's raw lock protects it. */
	u64 last_fetch;
};

static inline struct model_pmu *model_of(struct drm_i915_private *i915)
{
	return container_of(i915, struct model_pmu, i915);
}

int model_i915_register_pmu(struct pmu *base, const char *name);
u32 model_i915_read_register(struct intel_engine_cs *engine, i915_reg_t reg);
void guc_fetch_at_park(struct model_pmu *pmu);

#endif
