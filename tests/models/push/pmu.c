// SPDX-License-Identifier: GPL-2.0
/*
 * A source that pushes. Reading these counters means sleeping through a dump,
 * which perf's callbacks cannot do, so a worker dumps them and hands them over.
 */

#include <linux/err.h>
#include <linux/gpu_pmu.h>

#include "hardware.h"
#include "pmu.h"

/* How far readers lag the GPU. It must be well short of the 5 s that fill a counter. */
#define DUMP_PERIOD	msecs_to_jiffies(10)

#define CYCLES(_event)	{ .event = _event, .width = 32, .saturates = true, .clocked = true }
#define BEATS(_event)	{ .event = _event, .width = 32, .saturates = true, .mul = 16, .div = 1 }

static const struct gpu_pmu_counter counters[] = {
	CYCLES(GPU_PMU_RENDER_BUSY),
	CYCLES(GPU_PMU_ANY_BUSY),
	CYCLES(GPU_PMU_FRAGMENT_BUSY),
	BEATS(GPU_PMU_MEMORY_READ),
	BEATS(GPU_PMU_MEMORY_WRITE),
};

static void dump_and_push(struct kbase_pmu *pmu)
{
	u64 delta[GPU_PMU_NR_VALUES] = {};
	u32 dump[KBASE_NR_COUNTERS];

	if (kbase_hw_dump(pmu->hw, dump)) {
		gpu_pmu_report_loss(pmu->source);
		return;
	}

	/* A dump clears the counters, so it is a delta. The core spots saturated ones. */
	delta[GPU_PMU_RENDER_BUSY] = dump[KBASE_GPU_ACTIVE];
	delta[GPU_PMU_ANY_BUSY] = dump[KBASE_GPU_ACTIVE];
	delta[GPU_PMU_FRAGMENT_BUSY] = dump[KBASE_JS0_ACTIVE];
	delta[GPU_PMU_MEMORY_READ] = dump[KBASE_EXT_READ_BEATS];
	delta[GPU_PMU_MEMORY_WRITE] = dump[KBASE_EXT_WRITE_BEATS];
	gpu_pmu_push(pmu->source, delta);
}

static void dump_work(struct work_struct *work)
{
	struct kbase_pmu *pmu = container_of(work, struct kbase_pmu, work.work);

	dump_and_push(pmu);
	schedule_delayed_work(&pmu->work, DUMP_PERIOD);
}

static int allow_dumps(void *priv)
{
	struct kbase_pmu *pmu = priv;

	mutex_lock(&pmu->lock);
	if (!--pmu->holds) {
		/* What the counters hold is junk, or from before anyone asked. */
		kbase_hw_clear(pmu->hw);
		schedule_delayed_work(&pmu->work, DUMP_PERIOD);
	}
	mutex_unlock(&pmu->lock);
	return 0;
}

static void hold_dumps(void *priv)
{
	struct kbase_pmu *pmu = priv;

	mutex_lock(&pmu->lock);
	if (!pmu->holds++) {
		cancel_delayed_work_sync(&pmu->work);
		dump_and_push(pmu);
	}
	mutex_unlock(&pmu->lock);
}

/* Call it once power is on, before any work starts. */
void kbase_pmu_resume(struct kbase_pmu *pmu)
{
	gpu_pmu_resume(pmu->source);
	allow_dumps(pmu);
}

/* Call it before power goes, since it makes the last dump. */
void kbase_pmu_suspend(struct kbase_pmu *pmu)
{
	hold_dumps(pmu);
	gpu_pmu_suspend(pmu->source);
}

/*
 * Call it when the partition is granted, with its power off. If events stayed
 * open from an earlier grant, allow_dumps() runs before @pmu->source is set, and
 * only the hold for being suspended keeps the worker from using it.
 */
int kbase_pmu_add(struct kbase_pmu *pmu, struct device *dev, struct kbase_hw *hw,
		  unsigned int partition)
{
	const struct gpu_pmu_desc desc = {
		.name = "kbase",
		.partition = partition,
		.method = GPU_PMU_METHOD_COUNTER,
		.counters = counters,
		.nr_counters = ARRAY_SIZE(counters),
		.clock_hz = KBASE_CLOCK_HZ,
		.power = GPU_PMU_POWER_SUSPENDED,
		.ops.enable = allow_dumps,
		.ops.disable = hold_dumps,
	};

	pmu->hw = hw;
	pmu->holds = 2;
	mutex_init(&pmu->lock);
	INIT_DELAYED_WORK(&pmu->work, dump_work);

	pmu->source = gpu_pmu_register(dev, &desc, pmu);
	return PTR_ERR_OR_ZERO(pmu->source);
}

/* Call it when the partition is taken away, after a suspend. Open events stay open. */
void kbase_pmu_remove(struct kbase_pmu *pmu)
{
	gpu_pmu_unregister(pmu->source);
}
