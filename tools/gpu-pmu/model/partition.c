// SPDX-License-Identifier: GPL-2.0
/* A part of a GPU that is counted by itself. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/partition.h"

void source_free(struct source *source)
{
	free(source->name);
	free(source->method);
	free(source->state);
	free(source->unseen);
}

/* The number at the end of the partition's name, such as the 3 of gpu_pmu_3. */
const char *short_name(const struct partition *part)
{
	return strrchr(part->name, '_') + 1;
}

/* Whether @part is a partition of @gpu that is present and has a source. */
bool counts_for(const struct partition *part, const struct gpu *gpu)
{
	return part->present && part->gpu == gpu && !state_is(part, "detached");
}

/* A GPU that is split has one further partition, for what cannot be divided, such as energy. */
bool is_whole_gpu(const struct partition *part)
{
	return part->number == GPU_PMU_WHOLE_GPU;
}

/* Returns NULL if the GPU has no such partition, or the user has not chosen it. */
struct partition *gpu_partition(const struct gpu *gpu, unsigned int number)
{
	struct partition *part = gpu->first;

	while (part && !(part->number == number && counts_for(part, gpu)))
		part = part->next;
	return part;
}

/* Returns the partition that is given what belongs to all of the GPU. */
const struct partition *stands_for_gpu(const struct gpu *gpu)
{
	return gpu->whole ?: gpu->first;
}

/* Returns the event of the last interval that covers most of the work, or NO_EVENT. */
enum event main_load(const struct partition *part)
{
	enum event event;

	/* All of an NPU's work is compute, which says more than "any". */
	if (!(part->source.offered & EVENT_BIT(EVENT_RENDER)) &&
	    (part->last.counted & EVENT_BIT(EVENT_COMPUTE)))
		return EVENT_COMPUTE;
	if (part->last.counted & EVENT_BIT(EVENT_ANY))
		return EVENT_ANY;
	for_each_event(event, part->last.counted) {
		if (is_engine_event(event))
			return event;
	}
	return NO_EVENT;
}

bool state_is(const struct partition *part, const char *state)
{
	return !strcmp(part->source.state, state);
}

bool source_gives_upper_bound(const struct partition *part)
{
	return !strcmp(part->source.method, "outstanding");
}

/*
 * By what fraction the time that a late source's counts cover may differ from the time in which
 * they arrive. A driver that samples its GPU dates the samples only roughly.
 */
double source_dating_error(const struct partition *part)
{
	return strcmp(part->source.method, "sampled") ? 0 : 0.1;
}

bool source_misses_work(const struct partition *part)
{
	return *part->source.unseen;
}

static bool has_word(const char *text, const char *word, int length)
{
	for (int found; (found = next_word(&text)); text += found) {
		if (found == length && !strncmp(text, word, length))
			return true;
	}
	return false;
}

/* Whether the partition's gpu_task PMU misses a kind of work that its own PMU counts. */
bool task_pmu_misses_more(const struct partition *part)
{
	const char *kind = part->task_unseen ?: "";

	for (int length; (length = next_word(&kind)); kind += length) {
		if (!has_word(part->source.unseen, kind, length))
			return true;
	}
	return false;
}

/* Returns what to bear in mind about the partition's busy time, or NULL if that is exact. */
const char *source_caveat(const struct partition *part)
{
	if (!strcmp(part->source.method, "counter"))
		return NULL;
	return source_gives_upper_bound(part) ? "upper bound" : part->source.method;
}

/* Returns NAN where there is no figure. */
double interval_figure(const struct interval *interval, enum event event)
{
	if (!(interval->counted & EVENT_BIT(event)))
		return NAN;
	return event_figure(event, interval->count[event], interval->end - interval->begin);
}
