/* SPDX-License-Identifier: GPL-2.0 */
/* Follows a device's power without ever holding it up or waking it. */
#ifndef GPU_PMU_WATCH_GATE_H
#define GPU_PMU_WATCH_GATE_H

#include <linux/gpu_pmu.h>
#include <linux/list.h>
#include <linux/pm.h>

#define GATE_MAX_SUSPENDERS	16

/**
 * struct gpu_pmu_gate - whether a device's registers may be touched
 * @dev: the device
 * @guards_registers: its user touches the hardware while the gate is open
 * @changed: reports a new @power, with @lock held. With @missed, the device may
 *	have worked while the gate was shut and its counters were given up.
 * @node: in the list of all gates; under gates_lock
 * @lock: protects the rest. Any context but NMI, inside the device's PM lock
 *	and outside a partition's lock.
 * @power: what was last reported; the gate is open while it is on
 * @suspended_at: sched_clock() when the device last suspended; read without @lock
 * @ready: all hooks are attached; written under the PM lock
 * @sleeping: the system is going to sleep or down
 * @jammed: more tasks were suspending than @suspenders holds
 * @missed: see @changed
 * @nr_suspenders: the used length of @suspenders
 * @suspenders: the tasks that are inside a synchronous rpm_suspend(), where
 *	gate_calls.c works the gate
 * @suspenders.task: the task, only ever compared
 * @suspenders.depth: the runtime PM calls that it has not returned from
 */
struct gpu_pmu_gate {
	struct device *dev;
	bool guards_registers;
	void (*changed)(struct gpu_pmu_gate *gate, bool missed);
	struct list_head node;
	raw_spinlock_t lock;
	enum gpu_pmu_power power;
	atomic64_t suspended_at;
	bool ready;
	bool sleeping;
	bool jammed;
	bool missed;
	unsigned int nr_suspenders;
	struct gpu_pmu_suspender {
		const struct task_struct *task;
		unsigned int depth;
	} suspenders[GATE_MAX_SUSPENDERS];
};

int gpu_pmu_gate_start(struct gpu_pmu_gate *gate, struct device *dev, bool guards_registers,
		       void (*changed)(struct gpu_pmu_gate *gate, bool missed));
void gpu_pmu_gate_stop(struct gpu_pmu_gate *gate);
void gpu_pmu_gate_evaluate(struct gpu_pmu_gate *gate, enum rpm_status status);

/* gate_calls.c */
int gpu_pmu_gate_follow_calls(struct gpu_pmu_gate *gate);
void gpu_pmu_gate_unfollow_calls(struct gpu_pmu_gate *gate);
struct gpu_pmu_suspender *gpu_pmu_gate_find_suspender(struct gpu_pmu_gate *gate);

#endif
