/* SPDX-License-Identifier: GPL-2.0 */
/* Tells when a device may be about to suspend, on a kernel without the rpm_status tracepoint. */
#ifndef GPU_PMU_RPM_CALLS_H
#define GPU_PMU_RPM_CALLS_H

#include <linux/types.h>

struct device;
struct task_struct;

#define RPM_CALLS_MAX_SUSPENDERS	16

/**
 * struct gpu_pmu_rpm_calls - the runtime PM calls that are under way on one device
 * @dev: the device. Its PM lock protects all that follows @notify.
 * @notify: called with that lock held when the device's status or @nr_suspenders
 *	may have changed
 * @quiet: set by the owner of this structure while it knows that the device is active. Calls that
 *	cannot suspend the device are then ignored.
 * @ready: all hooks are attached, so that each call that is seen is also seen to return
 * @jammed: more tasks were suspending at once than @suspenders holds. A suspend
 *	could now go unnoticed, so this stays set.
 * @nr_suspenders: the used length of @suspenders
 * @suspenders: the tasks that are inside a synchronous rpm_suspend()
 * @suspenders.task: the task, only ever compared
 * @suspenders.depth: the runtime PM calls that it has not returned from
 */
struct gpu_pmu_rpm_calls {
	struct device *dev;
	void (*notify)(struct gpu_pmu_rpm_calls *calls);
	bool quiet;
	bool ready;
	bool jammed;
	unsigned int nr_suspenders;
	struct gpu_pmu_suspender {
		const struct task_struct *task;
		unsigned int depth;
	} suspenders[RPM_CALLS_MAX_SUSPENDERS];
};

int gpu_pmu_rpm_calls_follow(struct gpu_pmu_rpm_calls *calls);
void gpu_pmu_rpm_calls_unfollow(struct gpu_pmu_rpm_calls *calls);
struct gpu_pmu_suspender *gpu_pmu_rpm_calls_find_current(struct gpu_pmu_rpm_calls *calls);

#endif
