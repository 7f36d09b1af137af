/* SPDX-License-Identifier: GPL-2.0 */
/* Stands in for kstat_irqs_usr(), which modules cannot call. */
#ifndef GPU_PMU_COMPAT_IRQ_COUNT_H
#define GPU_PMU_COMPAT_IRQ_COUNT_H

#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/irqdesc.h>

/* How often @irq has fired on all CPUs together, or 0 once it has been freed. Takes no lock. */
static inline u32 gpu_pmu_irq_count(unsigned int irq)
{
	struct irq_data *data;
	u32 sum = 0;
	int cpu;

	rcu_read_lock();
	data = irq_get_irq_data(irq);
	if (data) {
		for_each_possible_cpu(cpu)
			sum += irq_desc_kstat_cpu(irq_data_to_desc(data), cpu);
	}
	rcu_read_unlock();
	return sum;
}

#endif
