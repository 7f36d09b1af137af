// SPDX-License-Identifier: GPL-2.0
/* The truth comes from the steps themselves, never from the packets. */

#include <linux/seq_file.h>
#include <linux/string.h>

#include "firmware.h"

#define OTHER		BIT(ROGUE_ANY)
#define COPY		(BIT(ROGUE_COPY) | OTHER)
#define RENDER(part)	(BIT(part) | BIT(ROGUE_RENDER) | OTHER)

static const struct rogue_work_type {
	const char *name;
	unsigned long groups;
} work_types[] = {
	{ "TA", RENDER(ROGUE_GEOMETRY) },
	/* Out of parameter memory: a pause is traced as an end, a resume as a beginning. */
	{ "PMOOM_TAPAUSE", RENDER(ROGUE_GEOMETRY) },
	{ "PMOOM_TARESUME", RENDER(ROGUE_GEOMETRY) },
	{ "3D", RENDER(ROGUE_FRAGMENT) },
	{ "3DSPM", RENDER(ROGUE_FRAGMENT) },
	{ "CDM", RENDER(ROGUE_COMPUTE) },
	{ "TQ3D", COPY },
	{ "TQ2D", COPY },
	{ "TDM", COPY },
	/* The two ray tracing units. */
	{ "RTU", BIT(ROGUE_RENDER) | OTHER },
	{ "SHG", BIT(ROGUE_RENDER) | OTHER },
	/* An empty kick. */
	{ "NULL", 0 },
	/* No driver has this; it stands for what a later one may add. */
	{ "FUTURE", OTHER },
};

static const char * const group_names[ROGUE_NR_GROUPS] = {
	[ROGUE_GEOMETRY] = "geometry-busy",
	[ROGUE_FRAGMENT] = "fragment-busy",
	[ROGUE_COMPUTE] = "compute-busy",
	[ROGUE_RENDER] = "render-group-busy",
	[ROGUE_COPY] = "copy-group-busy",
	[ROGUE_ANY] = "any-engine-group-busy",
};

/* @text is "AT SKEW TYPE begin|end JOB FATE". */
int rogue_step_parse(const char *text, struct rogue_step *step)
{
	static const char * const edges[] = { "begin", "end" };
	static const char * const fates[] = { "sent", "dropped", "silent", "spurious" };
	char type_word[16], edge_word[16], fate_word[16];
	int edge, fate;

	if (sscanf(text, "%llu %lld %15s %15s %u %15s", &step->at, &step->skew, type_word,
		   edge_word, &step->job, fate_word) != 6)
		return -EINVAL;

	edge = match_string(edges, ARRAY_SIZE(edges), edge_word);
	fate = match_string(fates, ARRAY_SIZE(fates), fate_word);
	if (edge < 0 || fate < 0)
		return -EINVAL;
	step->edge = ROGUE_BEGIN + edge;
	step->fate = fate;

	for (int i = 0; i < ARRAY_SIZE(work_types); i++) {
		step->type = &work_types[i];
		if (!strcmp(type_word, step->type->name))
			return 0;
	}
	return -EINVAL;
}

static void do_work(struct rogue_firmware *fw, const struct rogue_step *step, u64 now)
{
	WARN(now < fw->now, "the steps are out of order\n");
	for (int group = 0; group < ROGUE_NR_GROUPS; group++) {
		if (fw->running[group])
			fw->busy[group] += now - fw->now;
		if (step->type->groups & BIT(group))
			fw->running[group] += step->edge == ROGUE_BEGIN ? 1 : -1;
		WARN(fw->running[group] < 0, "work ended that never began\n");
	}
	fw->now = now;
	fw->completed |= step->edge == ROGUE_END;
}

void rogue_firmware_step(struct rogue_firmware *fw, const struct rogue_step *step, u64 round_start,
			 u32 first_job, bool tracing)
{
	struct rogue_packet packet = {
		.work_type = step->type->name,
		.edge = step->edge,
		.timestamp = round_start + step->at + step->skew,
		.job = first_job + step->job,
	};

	if (step->fate != ROGUE_SPURIOUS)
		do_work(fw, step, round_start + step->at);
	if (step->fate == ROGUE_SILENT || !tracing)
		return;

	packet.ordinal = ++fw->ordinal;
	if (step->fate != ROGUE_DROPPED)
		kfifo_put(&fw->ring, packet);
}

void rogue_firmware_show_truth(const struct rogue_firmware *fw, struct seq_file *file)
{
	for (int group = 0; group < ROGUE_NR_GROUPS; group++)
		seq_printf(file, "%s %llu\n", group_names[group], fw->busy[group]);
}
