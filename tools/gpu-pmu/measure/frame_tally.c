// SPDX-License-Identifier: GPL-2.0
/* Gathers the frames of stat's runs, and how busy the threads were that made them. */

#include <math.h>
#include <stdlib.h>

#include "base/ticker.h"
#include "measure/frame_tally.h"

static void take_frame(void *context, const struct frame *frame)
{
	struct frame_tally *tally = context;

	if (tally->begin <= frame->time && frame->time <= tally->end)
		frame_log_add(&tally->log, frame->pid, frame->time);
}

static void await_run(struct frame_tally *tally)
{
	*tally = (struct frame_tally){ .frames = tally->frames, .begin = NEVER, .end = NEVER };
}

/* Call it once, before any command is prepared. A run begins when the caller sets its time. */
void frame_tally_start(struct frame_tally *tally, bool for_commands)
{
	tally->frames = (struct frames){ .take = take_frame, .context = tally };
	await_run(tally);
	frames_start(&tally->frames);
	if (for_commands)
		frames_prepare_commands(&tally->frames);
}

/* Only a process with new frames is looked at, which leaves out its start-up. */
static void look_at_threads(struct frame_tally *tally, const struct frame_span *span,
			    struct thread_look *look)
{
	uint64_t now = monotonic_ns();
	double busiest_ns;

	if (span->last < look->time || now - look->time < FRAME_TALLY_INTERVAL_NS)
		return;
	busiest_ns = thread_times_update(&look->times, span->pid);
	if (!isnan(busiest_ns)) {
		tally->busiest_ns += busiest_ns;
		tally->looked_ns += now - look->time;
	}
	look->time = now;
}

/* Call it each FRAME_TALLY_INTERVAL_NS, and when &frames.fd is readable. */
void frame_tally_update(struct frame_tally *tally)
{
	frames_drain(&tally->frames);
	while (tally->nr_looks < tally->log.nr_spans)
		tally->looks = append(tally->looks, &tally->nr_looks, sizeof(*tally->looks));
	for (size_t i = 0; i < tally->nr_looks; i++)
		look_at_threads(tally, &tally->log.spans[i], &tally->looks[i]);
}

/* Ends a run at the time @end. It was @cut_off if its processes went on. */
struct pacing frame_tally_finish(struct frame_tally *tally, uint64_t end, bool cut_off)
{
	struct pacing pacing;

	tally->end = end;
	frames_check(&tally->frames);
	pacing = frame_log_close(&tally->log, cut_off ? end : 0);
	pacing.doubtful |= tally->frames.doubtful_until > tally->begin;
	if (tally->looked_ns)
		pacing.cpu_share = tally->busiest_ns / tally->looked_ns;

	for (size_t i = 0; i < tally->nr_looks; i++)
		thread_times_free(&tally->looks[i].times);
	free(tally->looks);
	frames_forget(&tally->frames);
	await_run(tally);
	return pacing;
}
