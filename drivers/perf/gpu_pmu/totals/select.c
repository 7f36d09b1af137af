// SPDX-License-Identifier: GPL-2.0
/* Chooses the input that each total comes from, and finds out which are blind or doubtful. */

#include "totals/release.h"
#include "totals/select.h"

/* Brings all that moves with the clock up to date, so that none of it needs a timer. */
void gpu_pmu_pass_time(struct gpu_pmu_totals *totals)
{
	u64 elapsed_ns = gpu_pmu_time_since(totals, totals->timed_at);
	struct gpu_pmu_input *input;
	bool moving = false;
	unsigned int event;

	totals->timed_at += elapsed_ns;
	totals->timed = totals->suspended || totals->blind || totals->doubtful;
	if (totals->suspended)
		gpu_pmu_add(totals, GPU_PMU_SUSPENDED_TIME, elapsed_ns, elapsed_ns);
	gpu_pmu_for_each_event(event, totals->blind) {
		totals->troubles[event].blind_ns += elapsed_ns;
		totals->nr_troubles++;
	}
	gpu_pmu_doubt(totals, totals->doubtful);

	list_for_each_entry(input, &totals->inputs, node) {
		/* The snapshot that will report this loss cannot be taken yet. */
		if (input->loss_pending)
			gpu_pmu_doubt(totals, input->supplies & input->counted);
		totals->timed |= gpu_pmu_release(input, totals->timed_at) || input->loss_pending;
		moving |= input->power < GPU_PMU_POWER_OFF || input->backlog.nr_held;
	}
	/* A sampler that finds nothing moving takes the lock next, and so sees the last counts. */
	WRITE_ONCE(totals->moving, moving);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_pass_time);

static bool is_blind(const struct gpu_pmu_input *input)
{
	return input->blind || input->snapshot.blind ||
	       (input->totals->in_use && input->desc.ops.enable && !READ_ONCE(input->enabled));
}

static u64 events_on_offer(const struct gpu_pmu_input *input)
{
	return input->offered & ~(input->slotted & input->totals->in_use & ~input->snapshot.wanted);
}

static u64 events_in_sight(const struct gpu_pmu_input *input)
{
	return is_blind(input) ? 0 : events_on_offer(input) & ~input->uncounted;
}

/*
 * An input that goes blind or loses an event releases all its held counts now. Later they would add
 * to those of the input that takes over.
 */
static void follow_sight(struct gpu_pmu_input *input, u64 supplies)
{
	bool seeing = input->totals->in_use && !is_blind(input);
	struct gpu_pmu_backlog *backlog = &input->backlog;

	if (!seeing || (input->supplies & ~supplies & input->totals->in_use))
		gpu_pmu_release_all(input);
	if (seeing && !input->seeing) {
		if (!backlog->dated)
			backlog->covered_until = input->totals->timed_at;
		backlog->resumed_at = backlog->covered_until;
	}
	input->seeing = seeing;
}

/*
 * Gives each event in @seen to the first input that can count it now, and each other event to the
 * first that offers it. Returns the open events that have been taken from an input.
 */
static u64 give_out_events(struct gpu_pmu_totals *totals, u64 seen)
{
	struct gpu_pmu_input *input;
	u64 given = 0, moved = 0;

	list_for_each_entry(input, &totals->inputs, node) {
		u64 supplies = (events_in_sight(input) | (events_on_offer(input) & ~seen)) & ~given;

		follow_sight(input, supplies);
		moved |= input->supplies & ~supplies;
		input->supplies = supplies;
		given |= supplies;
	}
	return moved & totals->in_use;
}

static bool has_word(const char *words, const char *word, size_t length)
{
	for (; *(words = skip_spaces(words)); words += strcspn(words, " ")) {
		if (strcspn(words, " ") == length && !strncmp(words, word, length))
			return true;
	}
	return false;
}

static void add_unseen(struct gpu_pmu_label *label, const char *word)
{
	for (; *(word = skip_spaces(word)); word += strcspn(word, " ")) {
		size_t used = strlen(label->unseen), length = strcspn(word, " ");

		if (!has_word(label->unseen, word, length))
			scnprintf(label->unseen + used, sizeof(label->unseen) - used, " %.*s",
				  (int)length, word);
	}
}

/* Every input that supplies an event adds its delay, and the work that it cannot see. */
static void write_label(struct gpu_pmu_totals *totals, struct gpu_pmu_label *label)
{
	struct gpu_pmu_input *input;

	*label = totals->lead->label;
	list_for_each_entry(input, &totals->inputs, node) {
		if (input == totals->lead || !input->supplies)
			continue;
		label->delay_ns = max(label->delay_ns, input->label.delay_ns);
		/* A preferred lead is there because it sees what the others cannot. */
		if (!totals->lead->desc.preferred)
			add_unseen(label, input->label.unseen);
	}
}

static void choose_lead(struct gpu_pmu_totals *totals)
{
	struct gpu_pmu_input *input, *lead = NULL;

	list_for_each_entry(input, &totals->inputs, node) {
		if (!lead || (input->supplies & BIT_ULL(GPU_PMU_RENDER_BUSY)))
			lead = input;
	}

	totals->lead = lead;
	if (lead)
		write_label(totals, &totals->label);
	totals->suspended = lead && lead->power == GPU_PMU_POWER_SUSPENDED &&
			    (totals->in_use & BIT_ULL(GPU_PMU_SUSPENDED_TIME));
}

/*
 * Follows a change of inputs, users, power, blindness or doubt. Counts of the events in @lost may
 * be missing, and so may those of an event that moves, as two inputs are not read at one instant.
 */
void gpu_pmu_choose_inputs(struct gpu_pmu_totals *totals, u64 lost)
{
	u64 status = gpu_pmu_status_events(), seen = 0, given = 0, doubtful = 0;
	bool was_troubled = totals->troubled;
	struct gpu_pmu_input *input;

	gpu_pmu_pass_time(totals);
	list_for_each_entry(input, &totals->inputs, node)
		seen |= events_in_sight(input);
	lost |= give_out_events(totals, seen);
	list_for_each_entry(input, &totals->inputs, node) {
		given |= input->supplies;
		doubtful |= (input->supplies | BIT_ULL(GPU_PMU_RESETS)) &
			    (input->doubtful | input->snapshot.doubtful);
	}
	choose_lead(totals);

	totals->watched = (totals->in_use & ~status) ?: given;
	WRITE_ONCE(totals->troubled, !given || (totals->watched & (~seen | doubtful)));
	if (lost || (totals->troubled && !was_troubled))
		gpu_pmu_add(totals, GPU_PMU_LOST_SAMPLES, 1, 1);

	/* Any input that sees can tell of suspends and resets. */
	seen |= seen ? status : BIT_ULL(GPU_PMU_LOST_SAMPLES);
	gpu_pmu_doubt(totals, lost | (~seen & ~totals->blind));
	totals->blind = totals->in_use & ~seen;
	totals->doubtful = totals->in_use & doubtful;
	gpu_pmu_pass_time(totals);
}
EXPORT_SYMBOL_IF_KUNIT(gpu_pmu_choose_inputs);
