// SPDX-License-Identifier: GPL-2.0
/* Takes one GPU through a back end's callbacks, and passes its power on to its sources. */

#include <linux/slab.h>

#include "watch.h"

/*
 * Only a source that reads registers misses work while the gate is shut. Report it as blind from
 * before its last snapshot until after its next. Otherwise a perf read could fall in between, and
 * give too low a count with nothing to say so.
 */
static void pass_on_power(struct gpu_pmu_source *source, const struct gpu_pmu_gate *gate,
			  enum gpu_pmu_power power, bool blind)
{
	if (gate->guards_registers && blind)
		gpu_pmu_set_blind(source, true);
	gpu_pmu_set_power(source, power);
	if (gate->guards_registers && !blind)
		gpu_pmu_set_blind(source, false);
}

static void power_changed(struct gpu_pmu_gate *gate)
{
	struct gpu_pmu_gpu *gpu = container_of(gate, struct gpu_pmu_gpu, gate);

	for (unsigned int i = 0; i < gpu->nr_sources; i++)
		pass_on_power(gpu->sources[i], gate, gate->power, gate->blind);

	if (gpu->backend->power_changed)
		gpu->backend->power_changed(gpu);

	if (!gpu->identified && gate->power == GPU_PMU_POWER_ON) {
		gpu->backend->identify(gpu);
		gpu->identified = true;
		schedule_work(gpu->identified_work);
	}
}

/**
 * gpu_pmu_gpu_add_source() - register a source that follows a GPU's power
 * @gpu: the GPU, from the attach callback
 * @desc: the partition. Its power state is filled in here, and for partition 0
 *	so are the device's interrupts.
 * @priv: the argument of its callbacks
 *
 * Return: the source, which the watcher unregisters, or an error pointer.
 */
struct gpu_pmu_source *gpu_pmu_gpu_add_source(struct gpu_pmu_gpu *gpu,
					      const struct gpu_pmu_desc *desc, void *priv)
{
	struct gpu_pmu_desc completed = *desc;
	unsigned int irqs[GPU_PMU_MAX_IRQS];
	struct gpu_pmu_source *source;
	unsigned long flags;

	if (gpu->nr_sources == WATCH_MAX_SOURCES)
		return ERR_PTR(-ENOSPC);

	/* The source hears of no suspend until it is in @sources, so it must not read yet. */
	completed.power = max_t(int, READ_ONCE(gpu->gate.power), GPU_PMU_POWER_OFF);
	completed.irqs = irqs;
	completed.nr_irqs = desc->partition ? 0 : gpu_pmu_find_irqs(gpu->dev, irqs);
	source = gpu_pmu_register(gpu->dev, &completed, priv);
	if (IS_ERR(source))
		return source;

	raw_spin_lock_irqsave(&gpu->gate.lock, flags);
	gpu->sources[gpu->nr_sources++] = source;
	/* An active GPU may have worked since the registration, so start out as blind. */
	pass_on_power(source, &gpu->gate, completed.power, gpu->gate.power < GPU_PMU_POWER_OFF);
	pass_on_power(source, &gpu->gate, gpu->gate.power, gpu->gate.blind);
	raw_spin_unlock_irqrestore(&gpu->gate.lock, flags);
	return source;
}
EXPORT_SYMBOL_GPL(gpu_pmu_gpu_add_source);

/**
 * gpu_pmu_gpu_refuse() - log why a GPU gets no PMU
 * @gpu: the GPU
 * @format: the reason, without a newline
 * @...: its arguments
 *
 * Return: -ENODEV.
 */
int gpu_pmu_gpu_refuse(struct gpu_pmu_gpu *gpu, const char *format, ...)
{
	va_list arguments;
	struct va_format reason = { .fmt = format, .va = &arguments };

	va_start(arguments, format);
	dev_notice(gpu->dev, "%s: no PMU: %pV\n", gpu->backend->name, &reason);
	va_end(arguments);
	return -ENODEV;
}
EXPORT_SYMBOL_GPL(gpu_pmu_gpu_refuse);

struct gpu_pmu_gpu *gpu_pmu_gpu_create(struct device *dev, const struct gpu_pmu_match *match,
				       const struct gpu_pmu_backend *backend,
				       struct work_struct *identified_work)
{
	struct gpu_pmu_gpu *gpu = kzalloc(sizeof(*gpu) + backend->priv_size, GFP_KERNEL);
	int err;

	if (!gpu)
		return ERR_PTR(-ENOMEM);

	gpu->dev = dev;
	gpu->match = match;
	gpu->backend = backend;
	gpu->identified_work = identified_work;
	gpu->identified = !backend->identify;

	err = backend->prepare ? backend->prepare(gpu) : 0;
	if (err)
		goto free;

	err = gpu_pmu_gate_start(&gpu->gate, dev, backend->identify, power_changed);
	if (!err)
		return gpu;

	if (backend->remove)
		backend->remove(gpu);
free:
	kfree(gpu);
	return ERR_PTR(err);
}

/* Does nothing until the GPU has been identified. After an error, the caller must remove it. */
int gpu_pmu_gpu_try_attach(struct gpu_pmu_gpu *gpu)
{
	bool identified;
	int err;

	raw_spin_lock_irq(&gpu->gate.lock);
	identified = gpu->identified;
	raw_spin_unlock_irq(&gpu->gate.lock);
	if (gpu->attached || !identified)
		return 0;

	err = gpu->backend->attach(gpu);
	gpu->attached = !err;
	return err;
}

void gpu_pmu_gpu_remove(struct gpu_pmu_gpu *gpu)
{
	const struct gpu_pmu_backend *backend = gpu->backend;
	unsigned int nr_sources = gpu->nr_sources;
	enum gpu_pmu_power power;

	if (gpu->attached && backend->detach)
		backend->detach(gpu);

	/*
	 * The sources will hear of no further suspend, and could then read a GPU that is
	 * off. So pause them now, which takes their last snapshot.
	 */
	raw_spin_lock_irq(&gpu->gate.lock);
	power = max_t(int, gpu->gate.power, GPU_PMU_POWER_PAUSED);
	for (unsigned int i = 0; i < nr_sources; i++)
		pass_on_power(gpu->sources[i], &gpu->gate, power, true);
	if (gpu->gate.power == GPU_PMU_POWER_ON && nr_sources && backend->release)
		backend->release(gpu);
	gpu->nr_sources = 0;
	raw_spin_unlock_irq(&gpu->gate.lock);

	while (nr_sources--)
		gpu_pmu_unregister(gpu->sources[nr_sources]);

	gpu_pmu_gate_stop(&gpu->gate);
	if (backend->remove)
		backend->remove(gpu);
	kfree(gpu);
}
