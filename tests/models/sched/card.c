// SPDX-License-Identifier: GPL-2.0
/* Binding to a GPU: the DRM device, the interrupt and runtime PM. */

#include <drm/drm_managed.h>
#include <linux/interrupt.h>
#include <linux/pm_runtime.h>

#include "model.h"

#define AUTOSUSPEND_MS	50

static int card_switch_power(struct device *dev)
{
	return 0;
}

const struct dev_pm_ops card_pm_ops = {
	RUNTIME_PM_OPS(card_switch_power, card_switch_power, NULL)
};

/* Whoever raises the interrupt holds the GPU's lock. */
static irqreturn_t card_interrupt(int irq, void *data)
{
	struct gpu *gpu = data;

	gpu->truth.interrupts++;
	return IRQ_HANDLED;
}

static void card_release(struct drm_device *drm, void *data)
{
	struct card *card = data;
	struct queue *queue, *next;

	list_for_each_entry_safe(queue, next, &card->queues, link)
		queue_destroy(queue);
}

/* Ends the jobs in flight. Those still queued take no time when their turn comes. */
static void card_unbind(void *data)
{
	struct card *card = data;
	struct queue *queue;

	drm_dev_unplug(&card->drm);

	mutex_lock(&card->mutex);
	raw_spin_lock_irq(&card->gpu->lock);
	card->unbound = true;
	raw_spin_unlock_irq(&card->gpu->lock);
	list_for_each_entry(queue, &card->queues, link) {
		if (queue->stopped)
			queue_fault(queue, MODEL_FAULT_RESTART);
	}
	jobs_cut_short(card, NULL);
	mutex_unlock(&card->mutex);
}

static int card_enable_pm(struct device *dev)
{
	pm_runtime_set_autosuspend_delay(dev, AUTOSUSPEND_MS);
	pm_runtime_use_autosuspend(dev);
	pm_runtime_mark_last_busy(dev);
	if (dev_is_pci(dev))
		return 0;
	pm_runtime_set_active(dev);
	return devm_pm_runtime_enable(dev);
}

int card_bind(struct device *dev, struct gpu *gpu)
{
	struct card *card;
	int ret;

	card = devm_drm_dev_alloc(dev, &gpu->drm_driver, struct card, drm);
	if (IS_ERR(card))
		return PTR_ERR(card);
	card->gpu = gpu;
	mutex_init(&card->mutex);
	INIT_LIST_HEAD(&card->queues);
	INIT_LIST_HEAD(&card->running);

	ret = drmm_add_action(&card->drm, card_release, card);
	if (!ret && !gpu->no_irq)
		ret = devm_request_irq(dev, gpu->irq, card_interrupt, IRQF_NO_THREAD,
				       dev_name(dev), gpu);
	if (!ret && !gpu->no_pm)
		ret = card_enable_pm(dev);
	if (!ret)
		ret = drm_dev_register(&card->drm, 0);
	return ret ?: devm_add_action_or_reset(dev, card_unbind, card);
}
