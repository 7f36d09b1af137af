// SPDX-License-Identifier: GPL-2.0
/* Makes a source from its description. It counts interrupts and logs, which totals/ cannot. */

#include "compat/irq_count.h"
#include "core/core.h"

/* The kernel counts each interrupt already, so watching adds nothing to one. */
static u32 count_irqs(struct gpu_pmu_input *input)
{
	struct gpu_pmu_source *source = container_of(input, struct gpu_pmu_source, input);
	u32 sum = 0;

	for (unsigned int i = 0; i < input->desc.nr_irqs; i++)
		sum += gpu_pmu_irq_count(source->irqs[i]);
	return sum;
}

static void log_too_fast(struct irq_work *work)
{
	struct gpu_pmu_source *source = container_of(work, struct gpu_pmu_source, input.log_work);

	dev_notice(source->dev, "gpu_pmu: %s: dropped counts, as %s exceeded its max_rate; either it restarted unannounced, or that rate is too low\n",
		   source->input.label.name, gpu_pmu_events[source->input.too_fast].name);
}

struct gpu_pmu_source *gpu_pmu_source_create(struct device *dev, const struct gpu_pmu_desc *desc,
					     void *priv)
{
	struct gpu_pmu_source *source = kzalloc(sizeof(*source), GFP_KERNEL);
	const char *fault;
	int row = -1;

	if (!source)
		return ERR_PTR(-ENOMEM);

	fault = gpu_pmu_input_init(&source->input, desc, priv, &row);
	if (fault) {
		if (row < 0)
			dev_err_ratelimited(dev, "gpu_pmu: source refused: %s\n", fault);
		else
			dev_err_ratelimited(dev, "gpu_pmu: counter %d refused: %s\n", row, fault);
		kfree(source);
		return ERR_PTR(-EINVAL);
	}

	source->dev = get_device(dev);
	for (unsigned int i = 0; i < desc->nr_irqs; i++)
		source->irqs[i] = desc->irqs[i];
	source->input.count_irqs = count_irqs;
	init_irq_work(&source->input.log_work, log_too_fast);
	return source;
}

void gpu_pmu_source_destroy(struct gpu_pmu_source *source)
{
	irq_work_sync(&source->input.log_work);
	put_device(source->dev);
	kfree(source);
}
