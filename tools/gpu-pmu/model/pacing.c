// SPDX-License-Identifier: GPL-2.0
/* The rate and the times of a run's frames, and what held them back. */

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "model/pacing.h"

/* Even the side that limits the frames idles a little, at each hand-over to the other. */
#define SATURATED	0.85

const struct pacing no_frames = {
	.count = NAN, .processes = NAN, .per_second = NAN, .median_ns = NAN, .p99_ns = NAN,
	.cpu_share = NAN,
};

/* Each process's frames come oldest first. */
void frame_log_add(struct frame_log *log, uint32_t pid, uint64_t time)
{
	size_t i = log->nr_spans;

	log->count++;
	while (i && log->spans[i - 1].pid != pid)
		i--;
	if (!i) {
		log->spans = append(log->spans, &log->nr_spans, sizeof(*log->spans));
		log->spans[log->nr_spans - 1] = (struct frame_span){ pid, time, time };
		return;
	}

	/* Frames that two threads write to the Vulkan layer's pipe can arrive out of order. */
	time = MAX(time, log->spans[i - 1].last);
	log->gaps_ns = append(log->gaps_ns, &log->nr_gaps, sizeof(*log->gaps_ns));
	log->gaps_ns[log->nr_gaps - 1] = time - log->spans[i - 1].last;
	log->spans[i - 1].last = time;
}

static int compare_times(const void *a, const void *b)
{
	const uint64_t *left = a, *right = b;

	return compare_numbers(*left, *right);
}

/* The shortest of the sorted gaps that @percent of them do not exceed. */
static uint64_t percentile(const struct frame_log *log, unsigned int percent)
{
	return log->gaps_ns[((uint64_t)log->nr_gaps * percent + 99) / 100 - 1];
}

/* Returns the length of the spans' union, and gives its end. */
static uint64_t drawing_time(const struct frame_log *log, uint64_t *end)
{
	uint64_t ns = 0;

	*end = 0;
	for (const struct frame_span *span = log->spans; span < log->spans + log->nr_spans;
	     span++) {
		if (span->last <= *end)
			continue;
		ns += span->last - MAX(span->first, *end);
		*end = span->last;
	}
	return ns;
}

/* Two processes that draw at once may be a program and its compositor, with the same frames. */
static bool any_draw_at_once(const struct frame_log *log)
{
	for (size_t i = 1; i < log->nr_spans; i++) {
		if (log->spans[i].first < log->spans[i - 1].last)
			return true;
	}
	return false;
}

/*
 * Empties the log. @cut_off_at is the run's end if the program went on, and otherwise 0. If the
 * program had by then stalled for longer than any frame took, the figures lack their worst frame,
 * and are doubtful.
 */
struct pacing frame_log_close(struct frame_log *log, uint64_t cut_off_at)
{
	struct pacing pacing = no_frames;
	uint64_t end = 0, longest_ns;

	if (log->count) {
		pacing.count = log->count;
		pacing.processes = log->nr_spans;
		pacing.drawing_ns = drawing_time(log, &end);
	}
	if (pacing.drawing_ns) {
		qsort(log->gaps_ns, log->nr_gaps, sizeof(*log->gaps_ns), compare_times);
		pacing.per_second = (double)log->nr_gaps * NSEC_PER_SEC / pacing.drawing_ns;
		pacing.median_ns = percentile(log, 50);
		pacing.p99_ns = percentile(log, 99);
		longest_ns = percentile(log, 100);
		pacing.doubtful = cut_off_at > end + MAX(2 * longest_ns, pacing.drawing_ns / 50);
		pacing.doubtful |= any_draw_at_once(log);
	}
	free(log->spans);
	free(log->gaps_ns);
	*log = (struct frame_log){};
	return pacing;
}

/*
 * @gpu_ns is the GPU's busy time in all of @elapsed_ns, or NAN. The GPU comes first, as a thread
 * may spin while it waits for the GPU.
 */
struct holdup judge_pacing(const struct pacing *pacing, uint64_t elapsed_ns, double gpu_ns,
			   bool gpu_doubtful)
{
	double not_drawing_ns = (double)elapsed_ns - pacing->drawing_ns;
	double saturated_ns = SATURATED * pacing->drawing_ns;
	bool doubtful = pacing->doubtful || gpu_doubtful;

	if (!pacing->drawing_ns || isnan(gpu_ns))
		return (struct holdup){};
	/* Some of the GPU's time may have come before the first frame, or after the last. */
	if (gpu_ns >= saturated_ns) {
		doubtful |= gpu_ns - not_drawing_ns < saturated_ns;
		return (struct holdup){ "gpu", doubtful };
	}
	if (isnan(pacing->cpu_share))
		return (struct holdup){};
	return (struct holdup){ pacing->cpu_share >= SATURATED ? "cpu" : "neither", doubtful };
}
