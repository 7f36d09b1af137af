// SPDX-License-Identifier: GPL-2.0
/* The table of what is shown of a partition and its GPU, and the reader of each row. */

#include <string.h>

#include "model/fields.h"

#define GIBIBYTE	(1024 * 1024 * 1024)
#define IN_ALL		(IN_LIST | IN_STAT | IN_TOP)

static const char *pmu(const struct partition *part)
{
	return part->source.direct ? NULL : part->name;
}

static const char *device(const struct partition *part)
{
	return part->gpu->name;
}

static double number(const struct partition *part)
{
	return part->number;
}

static const char *source(const struct partition *part)
{
	return part->source.name;
}

static const char *method(const struct partition *part)
{
	return part->source.method;
}

static const char *state(const struct partition *part)
{
	return part->source.state;
}

static double seconds(const struct partition *part)
{
	return (double)(part->last.end - part->last.begin) / NSEC_PER_SEC;
}

static uint64_t no_slot(const struct partition *part)
{
	return part->no_slot;
}

static const char *unseen(const struct partition *part)
{
	return part->source.unseen;
}

static const char *driver(const struct partition *part)
{
	return part->gpu->driver;
}

static const char *model(const struct partition *part)
{
	return part->gpu->vendor_model ?: part->gpu->model;
}

static double hertz(const struct gpu *gpu)
{
	return gpu->sensors[SENSOR_HERTZ];
}

static double celsius(const struct gpu *gpu)
{
	return gpu->sensors[SENSOR_CELSIUS];
}

static double watts(const struct gpu *gpu)
{
	return gpu->sensors[SENSOR_WATTS];
}

static double bytes_used(const struct gpu *gpu)
{
	return gpu->sensors[SENSOR_BYTES_USED];
}

static double bytes_total(const struct gpu *gpu)
{
	return gpu->sensors[SENSOR_BYTES_TOTAL];
}

static const char *processes_from(const struct partition *part)
{
	return part->processes.origin;
}

static double processes_doubtful(const struct partition *part)
{
	return part->processes.doubtful || part->processes.hidden;
}

static const char *processes_unseen(const struct partition *part)
{
	return strcmp(part->processes.origin ?: "", FROM_TASK_PMU) ? NULL : part->task_unseen;
}

static uint64_t doubtful_events(const struct partition *part)
{
	return part->last.doubtful & part->last.counted;
}

static uint64_t offered(const struct partition *part)
{
	return part->source.offered;
}

static double delay_ns(const struct partition *part)
{
	return part->source.delay_ns;
}

static const char *task_pmu(const struct partition *part)
{
	return part->task_pmu;
}

const struct field fields[] = {
	{ "pmu",		FIELD_TEXT,	IN_ALL | IN_INFO, .text = pmu },
	{ "device",		FIELD_TEXT,	IN_ALL, .text = device },
	{ "partition",		FIELD_NUMBER,	IN_ALL, .number = number },
	{ "source",		FIELD_TEXT,	IN_ALL | IN_INFO, .text = source },
	{ "method",		FIELD_TEXT,	IN_ALL | IN_INFO, .text = method },
	{ "state",		FIELD_TEXT,	IN_ALL, .text = state },
	{ "seconds",		FIELD_NUMBER,	IN_TOP, .number = seconds, .decimals = 9 },
	{ .type = FIELD_FIXED_FIGURES,		IN_TOP },
	{ "no_slot",		FIELD_EVENTS,	IN_TOP, .events = no_slot },
	{ "unseen",		FIELD_WORDS,	IN_ALL, .text = unseen },
	{ .type = FIELD_OTHER_FIGURES,		IN_TOP },
	{ "driver",		FIELD_TEXT,	IN_ALL | IN_INFO, .text = driver },
	{ "model",		FIELD_TEXT,	IN_ALL | IN_INFO, .text = model },
	{ "clock_hertz",	FIELD_READING,	IN_TOP, hertz, .screen = { "MHz", 1e6 },
	  .help = "The clock's rate.", .label = "clock=\"graphics\"" },
	{ "temperature_celsius", FIELD_READING,	IN_TOP, celsius, .screen = { "°C", 1 },
	  .decimals = 3, .help = "The temperature.", .label = "sensor=\"gpu\"" },
	{ "power_watts",	FIELD_READING,	IN_TOP, watts, .screen = { "W", 1, 1 },
	  .decimals = 3, .help = "The power that the GPU draws." },
	{ "memory_used_bytes",	FIELD_READING,	IN_TOP, bytes_used,
	  .screen = { "GiB", GIBIBYTE, 1, bytes_total }, .help = "The GPU's memory in use." },
	{ "memory_total_bytes",	FIELD_READING,	IN_TOP, bytes_total, .help = "The GPU's memory." },
	{ "processes_from",	FIELD_TEXT,	IN_TOP, .text = processes_from },
	{ "processes_doubtful",	FIELD_FLAG,	IN_TOP, .number = processes_doubtful },
	{ "processes",		FIELD_PROCESSES, .records = IN_TOP },
	{ "processes_unseen",	FIELD_WORDS,	IN_TOP, .text = processes_unseen },
	{ "doubtful_events",	FIELD_EVENTS,	IN_TOP, .events = doubtful_events },
	{ "events",		FIELD_EVENTS,	IN_LIST, .events = offered },
	{ "delay_ns",		FIELD_NUMBER,	IN_LIST | IN_STAT, .number = delay_ns },
	{ "task_pmu",		FIELD_TEXT,	IN_LIST, .text = task_pmu },
	{}
};
