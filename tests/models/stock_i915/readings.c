// SPDX-License-Identifier: GPL-2.0
/* What i915_pmu.c asks of the rest of the driver: busy time, registers, RC6 and frequency. */

#include "device.h"
#include "gt/intel_engine_regs.h"
#include "gt/intel_gt_pm.h"
#include "gt/intel_rc6.h"
#include "gt/intel_rps.h"

#define FREQUENCY_MHZ		1000
/* The GuC counts the ticks of this clock. */
#define GT_CLOCK_HZ		19200000
/* Half the period of the worker with which i915 keeps up with the GuC's 32-bit totals. */
#define GUC_FETCH_PERIOD_NS	(14ULL * NSEC_PER_SEC)

static struct stock_engine *stock_engine_of(struct intel_engine_cs *engine)
{
	return container_of(engine, struct stock_engine, base);
}

/* i915 never lets this total fall, so after a step ahead it stands still. */
static void guc_fetch(struct stock_engine *engine)
{
	u64 ticks = mul_u64_u32_div(engine->model->stats_ns, GT_CLOCK_HZ, NSEC_PER_SEC);

	engine->fetched_ns = max(engine->fetched_ns,
				 mul_u64_u32_div(ticks, NSEC_PER_SEC, GT_CLOCK_HZ));
}

/* As in intel_guc_busyness_park(), most parks fetch nothing. */
void guc_fetch_at_park(struct model_pmu *pmu)
{
	struct gpu *gpu = pmu->gpu;

	raw_spin_lock_irq(&gpu->lock);
	if (gpu->now - pmu->last_fetch > GUC_FETCH_PERIOD_NS) {
		pmu->last_fetch = gpu->now;
		for (int i = 0; i < gpu->nr_engines; i++)
			guc_fetch(&pmu->engines[i]);
	}
	raw_spin_unlock_irq(&gpu->lock);
}

/*
 * As in guc_engine_busyness(), a parked GPU gives what was last fetched. Work
 * done since then appears at the first read that finds the GPU unparked.
 */
static u64 guc_busy_ns(struct gpu *gpu, struct stock_engine *engine)
{
	unsigned long flags;
	u64 ns;

	raw_spin_lock_irqsave(&gpu->lock, flags);
	engines_catch_up(gpu);
	if (!gpu->parked)
		guc_fetch(engine);
	ns = engine->fetched_ns;
	raw_spin_unlock_irqrestore(&gpu->lock, flags);
	return ns;
}

ktime_t intel_engine_get_busy_time(struct intel_engine_cs *engine, ktime_t *now)
{
	struct gpu *gpu = model_of(engine->i915)->gpu;

	*now = ktime_get();
	if (gpu->set.submission == BY_GUC)
		return guc_busy_ns(gpu, stock_engine_of(engine));
	return engines_read(gpu, &stock_engine_of(engine)->model->stats_ns);
}

/* i915's timer reads these two. No engine ever waits for an event or a semaphore. */
u32 model_i915_read_register(struct intel_engine_cs *engine, i915_reg_t reg)
{
	struct gpu *gpu = model_of(engine->i915)->gpu;
	unsigned long flags;
	bool busy;

	raw_spin_lock_irqsave(&gpu->lock, flags);
	engines_catch_up(gpu);
	gpu->truth.register_reads++;
	busy = engine_is_busy(stock_engine_of(engine)->model, gpu->now);
	raw_spin_unlock_irqrestore(&gpu->lock, flags);

	if (i915_mmio_reg_equal(reg, RING_CTL(0)))
		return RING_VALID;
	WARN_ON_ONCE(!i915_mmio_reg_equal(reg, RING_MI_MODE(0)));
	return busy ? 0 : MODE_IDLE;
}

ktime_t intel_gt_get_awake_time(const struct intel_gt *gt)
{
	struct gpu *gpu = model_of(gt->i915)->gpu;

	return engines_read(gpu, &gpu->unparked_ns);
}

/* The GPU is in RC6 for just as long as it is parked. */
u64 intel_rc6_residency_ns(struct intel_rc6 *rc6, enum intel_rc6_res_type id)
{
	struct gpu *gpu = model_of(container_of(rc6, struct intel_gt, rc6)->i915)->gpu;

	return engines_read(gpu, &gpu->parked_ns);
}

u32 intel_rps_read_actual_frequency_fw(struct intel_rps *rps)
{
	return FREQUENCY_MHZ;
}

u32 intel_rps_get_requested_frequency(struct intel_rps *rps)
{
	return FREQUENCY_MHZ;
}

int intel_gpu_freq(struct intel_rps *rps, int val)
{
	return FREQUENCY_MHZ;
}
