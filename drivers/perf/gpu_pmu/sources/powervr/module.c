// SPDX-License-Identifier: GPL-2.0
/*
 * Busy time of a PowerVR Rogue GPU under Imagination's own driver.
 *
 * The driver's tracepoints are hooked for as long as the GPU is attached, so that work
 * which is already running when perf starts is known.
 */

#include <linux/module.h>

#include "sources/runtime_pm.h"
#include "powervr.h"

/* A GPU that has just woken has not had time to send an event. */
#define SILENT_SECONDS_BEFORE_HINT	3

/*
 * A batch of events adds its busy time at once, between two snapshots that may be only
 * a microsecond apart. The core would reject that at the rate of a clock.
 */
#define MAX_RATE	((u64)POWERVR_DELAY_NS * USEC_PER_SEC)

/* Polls tell an interrupt that follows traced work from one that comes by itself. */
#define POLL_NS		(50 * NSEC_PER_MSEC)

/* A snapshot marks a silent stream, but must not print. This says what to do about it. */
static void hint_if_silent(struct work_struct *work)
{
	struct powervr_gpu *gpu = container_of(work, struct powervr_gpu, hint_work.work);
	bool awake = READ_ONCE(gpu->watched->gate.power) == GPU_PMU_POWER_ON;
	unsigned long flags = gpu_pmu_lock(&gpu->lock);
	bool silent = awake && gpu->silence.tracing != POWERVR_TRACING_ON;

	gpu_pmu_unlock(&gpu->lock, flags);
	if (silent && ++gpu->silent_seconds == SILENT_SECONDS_BEFORE_HINT)
		dev_notice(gpu->watched->dev, KBUILD_MODNAME
			   ": no timing events; is the driver's EnableFTraceGPU setting on?\n");
	else
		schedule_delayed_work(&gpu->hint_work, HZ);
}

static int powervr_enable(void *priv)
{
	struct powervr_gpu *gpu = priv;

	gpu->silent_seconds = 0;
	schedule_delayed_work(&gpu->hint_work, HZ);
	return 0;
}

static void powervr_disable(void *priv)
{
	struct powervr_gpu *gpu = priv;

	cancel_delayed_work_sync(&gpu->hint_work);
}

static struct gpu_pmu_source *add_source(struct powervr_gpu *gpu)
{
	struct gpu_pmu_counter counters[NR_GROUPS];
	const struct gpu_pmu_desc desc = {
		.name = "powervr",
		.counters = counters,
		.nr_counters = busy_union_counters(counters, POWERVR_GROUPS),
		.poll_ns = gpu->silence.irq ? POLL_NS : 0,
		.always_readable = true,
		.idle = &gpu->idle,
		.delay_ns = POWERVR_DELAY_NS,
		/* Only the GPU's interrupts show that tracing has been turned off. */
		.unseen = gpu->silence.irq ? NULL : "work-after-tracing-stops",
		.ops.snapshot = powervr_snapshot,
		.ops.enable = powervr_enable,
		.ops.disable = powervr_disable,
	};

	for (unsigned int i = 0; i < desc.nr_counters; i++)
		counters[i].max_rate = MAX_RATE;
	return gpu_pmu_gpu_add_source(gpu->watched, &desc, gpu);
}

static int powervr_prepare(struct gpu_pmu_gpu *watched)
{
	struct powervr_gpu *gpu = gpu_pmu_gpu_priv(watched);

	gpu->watched = watched;
	raw_spin_lock_init(&gpu->lock);
	powervr_silence_init(&gpu->silence, watched->dev);
	return 0;
}

static void powervr_power_changed(struct gpu_pmu_gpu *watched)
{
	powervr_note_power(gpu_pmu_gpu_priv(watched));
}

static int powervr_attach(struct gpu_pmu_gpu *watched)
{
	struct powervr_gpu *gpu = gpu_pmu_gpu_priv(watched);
	struct gpu_pmu_source *source;
	unsigned long flags;
	int err;

	/* Deferrable, so that it never wakes a CPU. */
	INIT_DEFERRABLE_WORK(&gpu->hint_work, hint_if_silent);

	err = gpu_pmu_hooks_get(&powervr_hooks, watched, gpu);
	if (err)
		return err;

	powervr_note_unknown_work(gpu, true);
	if (gpu_wait_until_unused(watched->dev))
		powervr_note_unknown_work(gpu, false);

	source = add_source(gpu);
	if (IS_ERR(source)) {
		gpu_pmu_hooks_put(&powervr_hooks);
		return PTR_ERR(source);
	}

	flags = gpu_pmu_lock(&gpu->lock);
	gpu->source = source;
	gpu_pmu_unlock(&gpu->lock, flags);
	return 0;
}

static void powervr_detach(struct gpu_pmu_gpu *watched)
{
	struct powervr_gpu *gpu = gpu_pmu_gpu_priv(watched);
	unsigned long flags = gpu_pmu_lock(&gpu->lock);

	/* No more end events will come, so a last snapshot must not count open work on. */
	gpu->detached = true;
	WRITE_ONCE(gpu->idle, false);
	gpu_pmu_unlock(&gpu->lock, flags);
	gpu_pmu_hooks_put(&powervr_hooks);
}

/* The events number their GPU, but nothing public ties a number to a device. */
GPU_PMU_DRIVER(pvrsrvkm, "default", "pvrsrvkm");

static const struct gpu_pmu_backend powervr_backend = {
	.name = KBUILD_MODNAME,
	.matches = GPU_PMU_MATCHES(&pvrsrvkm),
	.priv_size = sizeof(struct powervr_gpu),
	.prepare = powervr_prepare,
	.attach = powervr_attach,
	.power_changed = powervr_power_changed,
	.detach = powervr_detach,
};
module_gpu_pmu_backend(powervr_backend);

MODULE_DESCRIPTION("PowerVR Rogue firmware timing for gpu_pmu");
MODULE_LICENSE("GPL");
