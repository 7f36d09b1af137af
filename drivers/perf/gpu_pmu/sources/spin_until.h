/* SPDX-License-Identifier: GPL-2.0 */
/* A bounded wait for hardware that is safe inside a snapshot. */
#ifndef GPU_PMU_SPIN_UNTIL_H
#define GPU_PMU_SPIN_UNTIL_H

#include <linux/delay.h>
#include <linux/errno.h>

/*
 * How long one snapshot may wait for the hardware, all its waits together. It runs
 * with interrupts off, also on PREEMPT_RT.
 */
#define GPU_PMU_WAIT_BUDGET_US	100

/**
 * gpu_pmu_spin_until() - test a condition every microsecond until it holds
 * @condition: the condition, which is tested at least once
 * @budget_us: points to the microseconds that are left, and is reduced by the wait
 *
 * On Linux 6.1, read_poll_timeout_atomic() calls ktime_get(). That never returns
 * if a BPF program reads an event while its CPU is updating the time, so this
 * counts its delays instead. The time that the tests take is not counted.
 *
 * Return: 0, or -EIO if the budget ran out.
 */
#define gpu_pmu_spin_until(condition, budget_us)		\
({								\
	unsigned int *__left_us = (budget_us);			\
	bool __holds;						\
								\
	while (!(__holds = (condition)) && *__left_us) {	\
		udelay(1);					\
		--*__left_us;					\
	}							\
	__holds ? 0 : -EIO;					\
})

#endif
