// SPDX-License-Identifier: GPL-2.0
/* Each listed process's frames a second, interval by interval. */

#include "base/ticker.h"
#include "measure/frame_rates.h"
#include "system/births.h"

static void take_frame(void *context, const struct frame *frame)
{
	struct frame_rates *rates = context;

	rates->each = append(rates->each, &rates->count, sizeof(*frame));
	rates->each[rates->count - 1] = *frame;
}

static size_t count_frames(const struct frame_rates *rates, const struct process *process)
{
	size_t count = 0;

	for (const struct frame *frame = rates->each; frame < rates->each + rates->count; frame++)
		count += frame->pid == process->pid &&
			 birth_before(frame->pid, frame->time) == process->born;
	return count;
}

static void give_rates(struct frame_rates *rates, const struct monitor *monitor, uint64_t now)
{
	struct partition *part;
	bool doubtful;

	frames_check(&rates->frames);
	doubtful = rates->frames.doubtful_until > rates->began;
	for_each_partition(part, monitor) {
		for (size_t i = 0; i < part->processes.count; i++) {
			struct process *process = part->processes.list[i];

			process->frame_rate = (double)count_frames(rates, process) * NSEC_PER_SEC /
					      (now - rates->began);
			process->frames_doubtful = doubtful && process->frame_rate;
		}
	}
}

/* Only the processes that use a GPU are searched for libraries of their own. */
static void follow_listed(struct frame_rates *rates, const struct monitor *monitor)
{
	struct partition *part;

	for_each_partition(part, monitor) {
		for (size_t i = 0; i < part->processes.count; i++)
			frames_follow(&rates->frames, part->processes.list[i]->pid);
	}
}

static void start(struct frame_rates *rates, const struct monitor *monitor)
{
	rates->frames.take = take_frame;
	rates->frames.context = rates;
	rates->frames.of_everyone = true;
	frames_start(&rates->frames);
	follow_listed(rates, monitor);
	frames_drain(&rates->frames);
	rates->count = 0;
	rates->began = monotonic_ns();
}

/*
 * Ends an interval, or at the first call begins one. Call it when the partitions' lists are made,
 * and before births_forget().
 */
void frame_rates_update(struct frame_rates *rates, const struct monitor *monitor)
{
	uint64_t now = monotonic_ns();

	if (!rates->began) {
		start(rates, monitor);
		return;
	}
	give_rates(rates, monitor, now);
	rates->count = 0;
	rates->began = now;
	follow_listed(rates, monitor);
}
