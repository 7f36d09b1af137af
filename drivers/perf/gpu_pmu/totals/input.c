// SPDX-License-Identifier: GPL-2.0
/* Checks and copies a source's description, and hands out its counter slots. */

#include "totals/state.h"

#define MIN_POLL_NS	(100 * NSEC_PER_USEC)
#define MAX_RELEASE_NS	NSEC_PER_SEC
/* Keeps a meter's fixed-point rate, and its product with a time, within 64 bits. */
#define MAX_RATE	BIT_ULL(48)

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

static const char *init_meter(struct gpu_pmu_meter *meter, const struct gpu_pmu_desc *desc,
			      const struct gpu_pmu_counter *counter)
{
	u64 max_rate = counter->max_rate + DIV_ROUND_UP_ULL(counter->max_rate, 100);

	meter->mask = GENMASK_ULL(counter->width - 1, 0);
	meter->mul = counter->clocked ? NSEC_PER_SEC : counter->mul;
	meter->div = counter->clocked ? desc->clock_hz : counter->div;
	meter->saturates = counter->saturates;
	if (!counter->max_rate || counter->max_rate > MAX_RATE)
		return desc->ops.snapshot ? "its highest rate is 0 or above 2^48" : NULL;

	meter->rate = mul_u64_u64_div_u64(max_rate, BIT_ULL(32), NSEC_PER_SEC) + 1;
	meter->wrap_ns = U64_MAX;
	if (div64_u64(meter->mask, max_rate) < U64_MAX / NSEC_PER_SEC)
		meter->wrap_ns = mul_u64_u64_div_u64(meter->mask, NSEC_PER_SEC, max_rate);
	if (desc->ops.snapshot && meter->wrap_ns < NSEC_PER_MSEC)
		return "it can wrap within a millisecond";
	return NULL;
}

static const char *add_counter(struct gpu_pmu_input *input, const struct gpu_pmu_counter *counter)
{
	unsigned int event = counter->event;

	if (event >= GPU_PMU_NR_VALUES || !gpu_pmu_events[event].name)
		return "a source cannot count its event";
	if (input->offered & BIT_ULL(event))
		return "its event is counted twice";
	if (counter->clocked && gpu_pmu_events[event].kind != GPU_PMU_KIND_BUSY)
		return "it is clocked, but counts no time";
	if (counter->needs_slot && !input->desc.nr_slots)
		return "it needs a slot, and there are none";
	if (!counter->width || counter->width > 64)
		return "its width is not 1 to 64 bits";
	if (counter->clocked && (counter->mul || counter->div || !input->desc.clock_hz))
		return "it is clocked, which takes a clock rate and no ratio";
	if (!counter->clocked && (!counter->mul || !counter->div))
		return "its ratio has a 0";

	input->offered |= BIT_ULL(event);
	input->counted |= BIT_ULL(event);
	input->clocked |= counter->clocked ? BIT_ULL(event) : 0;
	input->slotted |= counter->needs_slot ? BIT_ULL(event) : 0;
	return init_meter(&input->meters[event], &input->desc, counter);
}

/* Fills in a zeroed @input, or returns what is wrong with @desc or with its counter @bad_row. */
const char *gpu_pmu_input_init(struct gpu_pmu_input *input, const struct gpu_pmu_desc *desc,
			       void *priv, int *bad_row)
{
	const char *fault = check_desc(desc);
	static const bool never;

	if (fault)
		return fault;

	INIT_LIST_HEAD(&input->node);
	input->desc = *desc;
	input->desc.idle = desc->idle ?: &never;
	input->label.method = desc->method;
	input->label.delay_ns = desc->delay_ns;
	/* Readers also wait for the even release of what has arrived. */
	if (gpu_pmu_pushes_late(input))
		input->label.delay_ns += min_t(u64, desc->delay_ns, MAX_RELEASE_NS);
	strscpy(input->label.name, desc->name, sizeof(input->label.name));
	strscpy(input->label.unseen, desc->unseen ?: "", sizeof(input->label.unseen));
	input->priv = priv;
	input->offered = desc->nr_irqs ? BIT_ULL(GPU_PMU_INTERRUPTS) : 0;
	input->power = desc->power;
	input->blind = desc->blind;
	input->free_slots = BIT_ULL(desc->nr_slots) - 1;

	for (int row = 0; !fault && row < desc->nr_counters; row++) {
		fault = add_counter(input, &desc->counters[row]);
		*bad_row = fault ? row : -1;
	}
	if (!fault && !desc->shared && !(input->counted & BIT_ULL(GPU_PMU_RENDER_BUSY)))
		return "it lacks render-group-busy";
	return fault;
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_input_init);

/*
 * Makes snapshots read the counters behind @events and no others, as far as the slots go. A counter
 * that stays keeps its slot, since a move would restart it.
 */
void gpu_pmu_input_want(struct gpu_pmu_input *input, u64 events)
{
	u64 had = input->snapshot.wanted, wanted = events & input->counted;
	unsigned int event;

	gpu_pmu_for_each_event(event, input->slotted & had & ~wanted) {
		input->free_slots |= BIT(input->meters[event].slot);
		input->desc.ops.select(input->priv, input->meters[event].slot, GPU_PMU_NO_EVENT);
	}
	gpu_pmu_for_each_event(event, input->slotted & wanted & ~had) {
		if (!input->free_slots) {
			wanted &= ~BIT_ULL(event);
			continue;
		}
		input->meters[event].slot = __ffs(input->free_slots);
		input->free_slots &= ~BIT(input->meters[event].slot);
		input->desc.ops.select(input->priv, input->meters[event].slot, event);
	}
	input->snapshot.wanted = wanted;
	input->snapshot.baselined &= wanted;
}
