// SPDX-License-Identifier: GPL-2.0
/* Checks and copies a source's description, and hands out its counter slots. */

#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/minmax.h>
#include <linux/string.h>

#include "totals/input.h"

#define MIN_POLL_NS	(100 * NSEC_PER_USEC)
/* An unannounced reset costs the counts since the last snapshot, so at most this. */
#define MAX_POLL_NS	NSEC_PER_SEC
/* A poll may be three intervals late before a wrap goes unseen. */
#define POLLS_PER_WRAP	4

static const char *check_desc(const struct gpu_pmu_desc *desc)
{
	const char *unseen = desc->unseen ?: "";

	if (!desc->name || !*desc->name || strlen(desc->name) >= GPU_PMU_NAME_SIZE)
		return "its name is not 1 to 15 characters long";
	if (desc->method > GPU_PMU_METHOD_SAMPLED || desc->power > GPU_PMU_POWER_SUSPENDED)
		return "its method or power state is unknown";
	if (!desc->counters || !desc->nr_counters || desc->nr_counters > GPU_PMU_NR_VALUES)
		return "it has no counters, or more than there are events";
	if (desc->nr_slots > GPU_PMU_MAX_SLOTS || (desc->nr_slots && !desc->ops.select))
		return "it has too many slots, or no callback to select them";
	if (desc->nr_irqs > GPU_PMU_MAX_IRQS || (desc->nr_irqs && !desc->irqs))
		return "it has too many interrupts, or no list of them";
	if (desc->poll_ns && desc->poll_ns < MIN_POLL_NS)
		return "it asks for polls less than 100 us apart";
	if (strlen(unseen) >= GPU_PMU_UNSEEN_SIZE ||
	    unseen[strspn(unseen, "abcdefghijklmnopqrstuvwxyz0123456789- ")])
		return "its unseen work is not up to 127 characters of a-z, 0-9, - and space";
	return NULL;
}

static const char *add_counter(struct gpu_pmu_input *input, const struct gpu_pmu_desc *desc,
			       const struct gpu_pmu_counter *counter)
{
	unsigned int event = counter->event;

	if (event >= GPU_PMU_NR_VALUES || !(gpu_pmu_events[event].kind & GPU_PMU_SOURCE_KINDS))
		return "a source cannot count its event";
	if (input->offered & BIT_ULL(event))
		return "its event is counted twice";
	if (counter->clocked && gpu_pmu_events[event].kind != GPU_PMU_KIND_BUSY)
		return "it is clocked, but counts no time";
	if (counter->needs_slot && !desc->nr_slots)
		return "it needs a slot, and there are none";

	input->offered |= BIT_ULL(event);
	input->counted |= BIT_ULL(event);
	input->clocked |= counter->clocked ? BIT_ULL(event) : 0;
	input->slotted |= counter->needs_slot ? BIT_ULL(event) : 0;
	return gpu_pmu_meter_init(&input->meters[event], counter, desc);
}

/*
 * Fills in a zeroed @input. Returns NULL, or what is wrong with @desc. If that is
 * one of its counters, @bad_row is set to its index.
 */
const char *gpu_pmu_input_init(struct gpu_pmu_input *input, const struct gpu_pmu_desc *desc,
			       void *priv, int *bad_row)
{
	const char *fault = check_desc(desc);
	static const bool never;

	if (fault)
		return fault;

	strscpy(input->label.name, desc->name, sizeof(input->label.name));
	strscpy(input->label.unseen, desc->unseen ?: "", sizeof(input->label.unseen));
	input->label.method = desc->method;
	input->label.delay_ns = desc->delay_ns;
	input->ops = desc->ops;
	input->priv = priv;
	input->offered = desc->nr_irqs ? BIT_ULL(GPU_PMU_INTERRUPTS) : 0;
	input->max_poll_ns = min_not_zero(desc->poll_ns, (u32)MAX_POLL_NS);
	input->preferred = desc->preferred;
	input->poll_jitter = desc->poll_jitter;
	input->always_readable = desc->always_readable;
	input->idle = desc->idle ?: &never;
	input->power = desc->power;
	input->free_slots = BIT_ULL(desc->nr_slots) - 1;
	INIT_LIST_HEAD(&input->node);

	for (int row = 0; row < desc->nr_counters; row++) {
		fault = add_counter(input, desc, &desc->counters[row]);
		if (fault) {
			*bad_row = row;
			return fault;
		}
	}
	if (!desc->shared && !(input->counted & BIT_ULL(GPU_PMU_RENDER_BUSY)))
		return "it lacks render-group-busy";
	return NULL;
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_input_init);

/*
 * Makes snapshots read the counters behind @events and no others, as far as the slots
 * go. A counter that stays keeps its slot, since a move would restart it.
 */
void gpu_pmu_input_want(struct gpu_pmu_input *input, u64 events)
{
	u64 had = input->snapshot.wanted, wanted = events & input->counted;
	unsigned int event;

	gpu_pmu_for_each_event(event, input->slotted & had & ~wanted) {
		input->free_slots |= BIT(input->meters[event].slot);
		input->ops.select(input->priv, input->meters[event].slot, GPU_PMU_NO_EVENT);
	}

	gpu_pmu_for_each_event(event, input->slotted & wanted & ~had) {
		if (!input->free_slots) {
			wanted &= ~BIT_ULL(event);
			continue;
		}
		input->meters[event].slot = __ffs(input->free_slots);
		input->free_slots &= ~BIT(input->meters[event].slot);
		input->ops.select(input->priv, input->meters[event].slot, event);
	}

	input->snapshot.wanted = wanted;
	input->snapshot.baselined &= wanted;
}

/* How often the input must be refreshed, or 0 if it need not be. */
u32 gpu_pmu_input_poll_ns(const struct gpu_pmu_input *input)
{
	u64 wanted = input->reading ? input->snapshot.wanted : 0;
	u64 poll_ns = wanted ? input->max_poll_ns : MAX_POLL_NS;
	unsigned int event;

	if (input->power != GPU_PMU_POWER_ON || !(input->reading || input->counting_irqs))
		return 0;

	gpu_pmu_for_each_event(event, wanted)
		poll_ns = min(poll_ns, input->meters[event].wrap_ns / POLLS_PER_WRAP);
	return poll_ns;
}
