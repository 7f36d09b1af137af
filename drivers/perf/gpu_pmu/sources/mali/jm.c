// SPDX-License-Identifier: GPL-2.0
/*
 * Job Manager GPUs under panfrost. Their counters can only be dumped into an
 * address space that the driver owns, so this polls the job slots' status.
 */

#include "mali.h"

#define JS_PRESENT		0x01c
#define JS_STATUS(slot)		(0x1824 + 0x80 * (slot))
#define  JS_STATUS_ACTIVE	0x08
#define NR_SLOTS		3
/* panfrost puts fragment jobs here, and geometry and compute together on slot 1. */
#define FRAGMENT_SLOT		0

static bool jm_identify(struct mali_gpu *gpu)
{
	if (mali_is_csf(gpu->family))
		return false;

	gpu->jm.slots = readl(gpu->regs + JS_PRESENT) & GENMASK(NR_SLOTS - 1, 0);
	return true;
}

/* Returns the groups that are busy. */
static u8 look_at_slots(struct mali_gpu *gpu)
{
	unsigned int slot;
	u8 groups = 0;

	gpu->jm.unreachable = false;
	for_each_set_bit(slot, &gpu->jm.slots, NR_SLOTS) {
		u32 status = readl(gpu->regs + JS_STATUS(slot));

		gpu->jm.unreachable |= status == U32_MAX;
		if (status == JS_STATUS_ACTIVE)
			groups |= slot == FRAGMENT_SLOT ? WORK_FRAGMENT : WORK_RENDER;
	}
	return groups;
}

static int jm_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	struct mali_gpu *gpu = priv;
	struct mali_estimate *estimate = &gpu->jm.estimate;
	unsigned int group;

	/* The clock may step back when it is adjusted, and the busy time must not. */
	gpu->jm.now = max(gpu->jm.now, snapshot->now);
	if (!snapshot->wanted)
		return 0;

	/*
	 * A reader may read in step with its own jobs, which would bias the estimate. So
	 * only polls look at the slots, and the first snapshot, before which nothing is known.
	 */
	if (!snapshot->baselined)
		mali_estimate_set(estimate, look_at_slots(gpu), gpu->jm.now);
	else if (snapshot->polled)
		snapshot->doubtful = mali_estimate_found(estimate, look_at_slots(gpu), gpu->jm.now);
	else if (mali_estimate_unwatched_ns(estimate, gpu->jm.now) > MALI_ESTIMATE_MARGIN_NS)
		snapshot->doubtful = snapshot->wanted;
	snapshot->blind = gpu->jm.unreachable;

	gpu_pmu_for_each_event(group, snapshot->wanted)
		snapshot->value[group] = busy_union_read(&estimate->busy, group, gpu->jm.now);
	return 0;
}

static int jm_attach(struct gpu_pmu_gpu *watched, struct mali_gpu *gpu)
{
	struct gpu_pmu_counter counters[NR_GROUPS];
	const struct gpu_pmu_desc desc = {
		.name = "mali",
		.method = GPU_PMU_METHOD_SAMPLED,
		.counters = counters,
		.nr_counters = busy_union_counters(counters, WORK_FRAGMENT),
		.poll_ns = MALI_ESTIMATE_POLL_NS,
		.poll_jitter = true,
		.ops.snapshot = jm_snapshot,
	};

	if (!gpu->jm.slots)
		return gpu_pmu_gpu_refuse(watched, "it has no job slots");
	return PTR_ERR_OR_ZERO(gpu_pmu_gpu_add_source(watched, &desc, gpu));
}

const struct mali_front_end mali_jm = {
	.size = JS_STATUS(NR_SLOTS - 1) + sizeof(u32),
	.identify = jm_identify,
	.attach = jm_attach,
};
