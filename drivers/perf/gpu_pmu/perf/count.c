// SPDX-License-Identifier: GPL-2.0
/*
 * An event is only a baseline against a total that all events share, so no reader can disturb
 * another. BPF can read an event from any CPU of the package without holding perf's context lock,
 * so the totals' lock protects baselines and counts too.
 */

#include "compat/compat.h"
#include "perf/perf.h"

void gpu_pmu_batch_begin(struct pmu *pmu)
{
	struct gpu_pmu_batch *batch = this_cpu_ptr(to_gpu_pmu_perf(pmu)->batches);

	if (!batch->depth)
		batch->taken = false;
	/* A read may interrupt this, and must not find the previous batch's snapshot. */
	barrier();
	batch->depth++;
}

void gpu_pmu_batch_end(struct pmu *pmu)
{
	this_cpu_ptr(to_gpu_pmu_perf(pmu)->batches)->depth--;
}

static void take_batch(struct gpu_pmu_batch *batch, struct gpu_pmu_totals *totals)
{
	unsigned int number;

	gpu_pmu_totals_refresh(totals);
	gpu_pmu_for_each_event(number, totals->in_use) {
		batch->values[number] = totals->values[number];
		gpu_pmu_totals_were_read(totals, number);
	}
	batch->taken = true;
}

/* Moves the baseline up to @total, and returns how much of that is the reader's. */
static u64 move_baseline(struct gpu_pmu_reader *reader, u64 total)
{
	u64 delta = total - reader->baseline;

	reader->baseline = total;
	if (unlikely(reader->earlier)) {
		u64 earlier = min(reader->earlier, delta);

		reader->earlier -= earlier;
		delta -= earlier;
	}
	return delta;
}

static u64 take_total(struct gpu_pmu_totals *totals, struct gpu_pmu_reader *reader)
{
	u64 total = *reader->total;

	gpu_pmu_totals_were_read(totals, reader->number);
	return move_baseline(reader, total);
}

static __always_inline u64 take_fresh_total(struct gpu_pmu_perf *perf,
					    struct gpu_pmu_reader *reader)
{
	struct gpu_pmu_batch *batch = this_cpu_ptr(perf->batches);
	u64 total;

	if (!batch->depth) {
		gpu_pmu_totals_refresh(perf->totals);
		return take_total(perf->totals, reader);
	}

	if (!batch->taken)
		take_batch(batch, perf->totals);
	total = *gpu_pmu_amount_in(&batch->values[reader->number], reader->raw);
	/* A read outside the batch may have moved the baseline past it. Totals wrap. */
	if (*reader->total - reader->baseline < *reader->total - total)
		return 0;
	return move_baseline(reader, total);
}

/*
 * perf has added to @event's time_running since the last call. Take off the part that the counts do
 * not cover. For a read by BPF, perf adds no time, so that waits for the next ordinary read.
 */
static __always_inline void mark(struct gpu_pmu_totals *totals, struct gpu_pmu_marks *marks,
				 struct perf_event *event, bool stopping)
{
	u64 running = gpu_pmu_time_running(event), span_ns = running - marks->running;

	marks->running = running;
	if (stopping || (unlikely(marks->coverage.nr_troubles != totals->nr_troubles) && span_ns))
		gpu_pmu_leave_out(event, gpu_pmu_coverage_settle(&marks->coverage, totals, span_ns,
								 stopping));
}

/*
 * A tracepoint or a BPF program can cause a read at any instruction. If that has interrupted the
 * holder of one of our locks, or is an NMI that finds this one taken, waiting could deadlock. The
 * count then stays as it is, and the next read catches up. Sources do not expect a snapshot from an
 * NMI, which gets the totals as they stand.
 */
void gpu_pmu_count_read(struct perf_event *event)
{
	struct gpu_pmu_perf *perf = to_gpu_pmu_perf(event->pmu);
	struct gpu_pmu_reader *reader = event->pmu_private;
	struct gpu_pmu_totals *totals = perf->totals;
	bool nmi = in_nmi();

	if (__this_cpu_read(gpu_pmu_locks_held))
		return;

	__this_cpu_inc(gpu_pmu_locks_held);
	if (!nmi) {
		raw_spin_lock(&totals->lock);
	} else if (!raw_spin_trylock(&totals->lock)) {
		__this_cpu_dec(gpu_pmu_locks_held);
		return;
	}

	/* A sampling event's count moves with its samples, so a read has nothing to add. */
	if (likely(reader->counting && !reader->sampler))
		local64_add(nmi ? take_total(totals, reader) : take_fresh_total(perf, reader),
			    &event->count);
	if (likely(reader->counting && !nmi)) {
		mark(totals, reader->marks, event, false);
		if (reader->group_marks && gpu_pmu_leader_of(event) != event)
			mark(totals, reader->group_marks, gpu_pmu_leader_of(event), false);
	}
	raw_spin_unlock(&totals->lock);
	__this_cpu_dec(gpu_pmu_locks_held);
}

/* Returns what a sampling event has counted since the last call. Interrupts must be off. */
u64 gpu_pmu_count_take(struct gpu_pmu_reader *reader)
{
	struct gpu_pmu_perf *perf = to_gpu_pmu_perf(reader->event->pmu);
	u64 delta;

	__gpu_pmu_lock(&perf->totals->lock);
	delta = take_fresh_total(perf, reader);
	__gpu_pmu_unlock(&perf->totals->lock);
	return delta;
}

static void begin_marks(struct gpu_pmu_totals *totals, struct gpu_pmu_reader *reader,
			struct gpu_pmu_marks *marks, struct perf_event *marked, bool moved)
{
	if (!marks->coverage.nr_running)
		marks->running = gpu_pmu_time_running(marked);
	gpu_pmu_coverage_begin(&marks->coverage, totals, reader->number);
	marks->coverage.doubted |= moved && reader->number != GPU_PMU_LOST_SAMPLES;
}

static void begin_counting(struct gpu_pmu_totals *totals, struct gpu_pmu_reader *reader)
{
	/* perf has moved the event to this CPU, and the work done meanwhile is missing. */
	bool moved = reader->cpu != smp_processor_id();
	struct perf_event *event = reader->event;

	take_total(totals, reader);
	reader->earlier = gpu_pmu_held(totals, reader->number, reader->raw);
	if (moved && reader->number == GPU_PMU_LOST_SAMPLES)
		reader->baseline--;

	begin_marks(totals, reader, reader->marks, event, moved);
	if (reader->group_marks)
		begin_marks(totals, reader, reader->group_marks, gpu_pmu_leader_of(event), moved);
}

static void end_marks(struct gpu_pmu_totals *totals, struct gpu_pmu_reader *reader,
		      struct gpu_pmu_marks *marks, struct perf_event *marked)
{
	/* perf stops the events of a departing CPU for good, unless they have been moved off it. */
	marks->coverage.doubted |= !cpu_active(smp_processor_id()) &&
				   reader->number != GPU_PMU_LOST_SAMPLES;
	if (!--marks->coverage.nr_running && marked)
		mark(totals, marks, marked, true);
}

static void end_counting(struct gpu_pmu_totals *totals, struct gpu_pmu_reader *reader)
{
	struct perf_event *event = reader->event, *leader = gpu_pmu_leader_of(event);
	u64 delta = take_total(totals, reader);

	/* Counts that arrived late enter the total bit by bit. A stopping event takes them now. */
	delta += move_baseline(reader, reader->baseline +
				       gpu_pmu_held(totals, reader->number, reader->raw));
	local64_add(delta, &event->count);

	end_marks(totals, reader, reader->marks, event);
	if (reader->group_marks)
		end_marks(totals, reader, reader->group_marks, leader != event ? leader : NULL);
}

/* Starts the @readers that perf has added and stops the others, all on one snapshot. */
void gpu_pmu_count_switch(struct gpu_pmu_totals *totals, struct hlist_head *readers)
{
	struct gpu_pmu_reader *reader;

	__gpu_pmu_lock(&totals->lock);
	gpu_pmu_totals_refresh(totals);
	hlist_for_each_entry(reader, readers, switch_node) {
		if (reader->counting)
			end_counting(totals, reader);
		else
			begin_counting(totals, reader);
		reader->counting = !reader->counting;
	}
	__gpu_pmu_unlock(&totals->lock);
}

static struct gpu_pmu_marks *create_marks(void)
{
	struct gpu_pmu_marks *marks = kzalloc(sizeof(*marks), GFP_KERNEL);

	if (marks)
		refcount_set(&marks->users, 1);
	return marks;
}

static struct gpu_pmu_marks *get_marks(struct gpu_pmu_marks *marks)
{
	refcount_inc(&marks->users);
	return marks;
}

static void put_marks(struct gpu_pmu_marks *marks)
{
	if (marks && refcount_dec_and_test(&marks->users))
		kfree(marks);
}

/* The leader may be a software event. perf holds its context mutex, so no sibling can leave. */
static struct gpu_pmu_marks *get_group_marks(struct perf_event *event)
{
	struct perf_event *leader = event->group_leader, *sibling;

	if (leader->pmu == event->pmu)
		return get_marks(gpu_pmu_reader_of(leader)->marks);

	for_each_sibling_event(sibling, leader) {
		if (sibling->pmu == event->pmu && gpu_pmu_reader_of(sibling)->group_marks)
			return get_marks(gpu_pmu_reader_of(sibling)->group_marks);
	}
	return create_marks();
}

/* Call gpu_pmu_count_destroy() even if this fails. */
int gpu_pmu_count_init(struct perf_event *event)
{
	struct gpu_pmu_reader *reader = kzalloc(sizeof(*reader), GFP_KERNEL);
	struct perf_event *leader = event->group_leader;

	event->pmu_private = reader;
	if (!reader)
		return -ENOMEM;

	reader->event = event;
	reader->number = FIELD_GET(GPU_PMU_CONFIG_EVENT, event->attr.config);
	reader->raw = FIELD_GET(GPU_PMU_CONFIG_RAW, event->attr.config);
	reader->marks = create_marks();
	if (!reader->marks)
		return -ENOMEM;

	/* A read of a whole group gives only its leader's times, so members mark those too. */
	if (leader == event ||
	    !((leader->attr.read_format | event->attr.read_format) & PERF_FORMAT_GROUP))
		return 0;
	reader->group_marks = get_group_marks(event);
	return reader->group_marks ? 0 : -ENOMEM;
}

void gpu_pmu_count_destroy(struct perf_event *event)
{
	struct gpu_pmu_reader *reader = event->pmu_private;

	if (!reader)
		return;
	put_marks(reader->marks);
	put_marks(reader->group_marks);
	kfree(reader);
	event->pmu_private = NULL;
}
