// SPDX-License-Identifier: GPL-2.0
/* Stands between perf and the PMU, to count what clients do and to make calls fail. */

#include "model.h"

static void count(struct gpu *gpu, u64 *counter, int change)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&gpu->lock, flags);
	*counter += change;
	raw_spin_unlock_irqrestore(&gpu->lock, flags);
}

static struct gpu *gpu_of(struct perf_event *event)
{
	struct gpu *gpu = gpus;

	while (gpu->callbacks.pmu != event->pmu)
		gpu++;
	return gpu;
}

static void event_read(struct perf_event *event)
{
	struct gpu *gpu = event->pmu_private;

	count(gpu, &gpu->truth.reads, 1);
	gpu->callbacks.read(event);
}

static void event_destroy(struct perf_event *event)
{
	struct gpu *gpu = event->pmu_private;

	if (gpu->callbacks.destroy)
		gpu->callbacks.destroy(event);
	count(gpu, &gpu->truth.open, -1);
}

static int event_init(struct perf_event *event)
{
	struct gpu *gpu = gpu_of(event);
	int err;

	if (event->attr.type == event->pmu->type && gpu->set.failing_open &&
	    !--gpu->set.failing_open)
		return -ENOMEM;

	err = gpu->callbacks.init(event);
	if (err)
		return err;

	gpu->callbacks.destroy = event->destroy;
	event->destroy = event_destroy;
	event->pmu_private = gpu;
	count(gpu, &gpu->truth.open, 1);
	count(gpu, &gpu->truth.opens, 1);
	return 0;
}

/* Takes the place of perf_pmu_register(). */
int events_register_pmu(struct pmu *pmu, const char *name, struct gpu *gpu)
{
	if (gpu->set.fail_register)
		return -ENOMEM;

	gpu->callbacks = (struct callbacks) {
		.pmu = pmu,
		.init = pmu->event_init,
		.read = pmu->read,
	};
	pmu->event_init = event_init;
	pmu->read = event_read;
	return perf_pmu_register(pmu, name, -1);
}
