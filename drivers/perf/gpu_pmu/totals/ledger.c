// SPDX-License-Identifier: GPL-2.0
/* Chooses the input that each total comes from, and finds out whether any is blind. */

#include "totals/totals.h"

void gpu_pmu_count_suspended_time(struct gpu_pmu_totals *totals)
{
	u64 elapsed_ns = gpu_pmu_time_since(totals, totals->suspended_at);

	totals->suspended_at += elapsed_ns;
	gpu_pmu_add(totals, GPU_PMU_SUSPENDED_TIME, elapsed_ns, elapsed_ns);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_count_suspended_time);

static bool is_blind(const struct gpu_pmu_input *input)
{
	return input->blind || input->snapshot.blind ||
	       (input->totals->in_use && input->desc.ops.enable && !READ_ONCE(input->enabled));
}

/*
 * Gives each event that is not in @given to the first input that can count it, of either the blind
 * inputs or the others. Returns the new @given. Sets @moved if an input lost an event in use.
 */
static u64 give_out_events(struct gpu_pmu_totals *totals, bool blind, u64 given, bool *moved)
{
	struct gpu_pmu_input *input;

	list_for_each_entry(input, &totals->inputs, node) {
		u64 without_slot = input->slotted & totals->in_use & ~input->snapshot.wanted;
		u64 supplies = input->offered & ~without_slot & ~given;

		if (is_blind(input) != blind)
			continue;
		*moved |= !!(input->supplies & ~supplies & totals->in_use);
		input->supplies = supplies;
		given |= supplies;
	}
	return given;
}

/* Every input that supplies an event adds its delay, and the work that it cannot see. */
static void write_label(struct gpu_pmu_totals *totals, struct gpu_pmu_label *label)
{
	struct gpu_pmu_input *input;

	*label = totals->lead->label;
	list_for_each_entry(input, &totals->inputs, node) {
		size_t used = strlen(label->unseen);

		if (input->supplies)
			label->delay_ns = max(label->delay_ns, input->label.delay_ns);
		/* A preferred lead is there because it sees what the others cannot. */
		if (input->supplies && !totals->lead->desc.preferred &&
		    !strstr(label->unseen, input->label.unseen))
			scnprintf(label->unseen + used, sizeof(label->unseen) - used, " %s",
				  input->label.unseen);
	}
}

static void choose_lead(struct gpu_pmu_totals *totals)
{
	struct gpu_pmu_input *input, *lead = NULL;
	bool awake = false;

	list_for_each_entry(input, &totals->inputs, node) {
		if (!lead || (input->supplies & BIT_ULL(GPU_PMU_RENDER_BUSY)))
			lead = input;
		awake |= input->power < GPU_PMU_POWER_OFF;
	}

	totals->lead = lead;
	if (lead)
		write_label(totals, &totals->label);
	/* A sampler that finds the GPU off takes the lock next, and so sees its last counts. */
	WRITE_ONCE(totals->awake, awake);

	if (totals->suspended)
		gpu_pmu_count_suspended_time(totals);
	else
		totals->suspended_at = totals->clock();
	totals->suspended = lead && lead->power == GPU_PMU_POWER_SUSPENDED &&
			    (totals->in_use & BIT_ULL(GPU_PMU_SUSPENDED_TIME));
}

/*
 * Follows a change of inputs, users, power or blindness. lost-samples rises once if @lost is set,
 * if blindness begins, or if an event in use moves, since two inputs are not read at one instant.
 */
void gpu_pmu_choose_inputs(struct gpu_pmu_totals *totals, bool lost)
{
	u64 seen = give_out_events(totals, false, 0, &lost);
	u64 given = give_out_events(totals, true, seen, &lost);
	bool was_blind = totals->blind;

	totals->watched = (totals->in_use & ~gpu_pmu_status_events()) ?: given;
	WRITE_ONCE(totals->blind, !given || (totals->watched & ~seen));
	if (lost || (totals->blind && !was_blind))
		gpu_pmu_add(totals, GPU_PMU_LOST_SAMPLES, 1, 1);
	choose_lead(totals);
}
