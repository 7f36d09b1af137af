/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Follows a device's power without ever holding it up or waking it. The gate is open while the
 * device is on, and shut otherwise.
 */
#ifndef GPU_PMU_WATCH_GATE_H
#define GPU_PMU_WATCH_GATE_H

#include <linux/gpu_pmu.h>
#include <linux/list.h>
#include <linux/pm.h>

#include "compat/rpm_calls.h"

/**
 * struct gpu_pmu_gate - whether a device's registers may be touched
 * @dev: the device
 * @guards_registers: the back end touches the hardware while the gate is open
 * @changed: reports a new @power or @blind, with @lock held
 * @node: in the list of all gates; under gates_lock
 * @calls: stands in for the rpm_status tracepoint where the kernel lacks it, and
 *	otherwise stays empty; under the device's PM lock
 * @lock: protects the rest. Any context but NMI, inside the device's PM lock
 *	and outside &gpu_pmu_totals.lock.
 * @power: what was last reported; the gate is open while it is on
 * @blind: the device may be working, but the gate is shut and will not let its
 *	counters be trusted afterwards
 * @suspended_at: sched_clock() when the device last suspended; read without @lock
 * @ready: all hooks are attached; written under the PM lock
 * @sleeping: the system is going to sleep or down
 */
struct gpu_pmu_gate {
	struct device *dev;
	bool guards_registers;
	void (*changed)(struct gpu_pmu_gate *gate);
	struct list_head node;
	struct gpu_pmu_rpm_calls calls;
	raw_spinlock_t lock;
	enum gpu_pmu_power power;
	bool blind;
	atomic64_t suspended_at;
	bool ready;
	bool sleeping;
};

int gpu_pmu_gate_start(struct gpu_pmu_gate *gate, struct device *dev, bool guards_registers,
		       void (*changed)(struct gpu_pmu_gate *gate));
void gpu_pmu_gate_stop(struct gpu_pmu_gate *gate);

#endif
