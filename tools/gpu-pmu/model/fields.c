// SPDX-License-Identifier: GPL-2.0
/* The table of what is shown of a partition and its GPU, and the reader of each row. */

#include <string.h>

#include "model/fields.h"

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

static const char *driver_version(const struct partition *part)
{
	return part->gpu->driver_version;
}

static const char *model(const struct partition *part)
{
	return part->gpu->vendor_model ?: part->gpu->model;
}

static const char *uuid(const struct partition *part)
{
	return part->gpu->uuid;
}

static const char *partition_uuid(const struct partition *part)
{
	return part->uuid;
}

static const char *profile(const struct partition *part)
{
	return part->profile;
}

static double own_bytes_used(const struct partition *part)
{
	return part->bytes_used;
}

static double own_bytes_total(const struct partition *part)
{
	return part->bytes_total;
}

static const char *processes_from(const struct partition *part)
{
	return part->processes.origin;
}

static double processes_doubtful(const struct partition *part)
{
	/* Samples name every process that works, also one that we may not look into. */
	return part->processes.doubtful || (part->processes.hidden && !part->tasks.recording);
}

static double processes_estimated(const struct partition *part)
{
	return part->processes.estimated;
}

static double processes_unknown(const struct partition *part)
{
	return part->processes.unknown_ns / NSEC_PER_SEC;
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

/* A sensor that is a metric of the same name, and one that shares the metric @name. */
#define SENSOR(name, which) \
	#name, FIELD_READING, IN_TOP, .sensor = SENSOR_##which, .metric = #name
#define LABELLED(key, which, name, text) \
	key, FIELD_READING, IN_TOP, .sensor = SENSOR_##which, .metric = name, .label = text
#define ERRORS(key, which, kind) LABELLED(key, which, "errors_total", "kind=\"" kind "\"")
#define USE(key, which, unit) \
	LABELLED(key, which, "utilization_ratio", "of=\"" unit "\""), .decimals = 2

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
	{ LABELLED("clock_hertz", HERTZ, "clock_hertz", "clock=\"graphics\""),
	  .screen = { "MHz", 1e6 }, .help = "The clock's rate." },
	{ LABELLED("temperature_celsius", CELSIUS, "temperature_celsius", "sensor=\"gpu\""),
	  .screen = { "°C", 1 }, .decimals = 3, .help = "The temperature." },
	{ SENSOR(power_watts, WATTS), .screen = { "W", 1, 1 }, .decimals = 3,
	  .help = "The power that the GPU draws." },
	{ SENSOR(memory_used_bytes, BYTES_USED),
	  .screen = { "GiB", GIBIBYTE, 1, SENSOR_BYTES_TOTAL },
	  .help = "The GPU's own memory in use, without what its driver reserves." },
	{ SENSOR(memory_total_bytes, BYTES_TOTAL), .help = "The GPU's own memory." },
	{ "processes_from",	FIELD_TEXT,	IN_TOP, .text = processes_from },
	{ "processes_doubtful",	FIELD_FLAG,	IN_TOP, .number = processes_doubtful },
	{ "processes",		FIELD_PROCESSES, .records = IN_TOP },
	{ "processes_unseen",	FIELD_WORDS,	IN_TOP, .text = processes_unseen },
	{ "doubtful_events",	FIELD_EVENTS,	IN_TOP, .events = doubtful_events },
	{ "processes_estimated", FIELD_FLAG,	IN_TOP, .number = processes_estimated },
	{ "processes_unknown_seconds", FIELD_NUMBER, IN_TOP, .number = processes_unknown,
	  .decimals = 9 },
	{ "uuid",		FIELD_TEXT,	IN_TOP | IN_INFO, .text = uuid },
	{ "partition_uuid",	FIELD_TEXT,	IN_TOP | IN_INFO, .text = partition_uuid },
	{ "profile",		FIELD_TEXT,	IN_TOP | IN_INFO, .text = profile },
	{ "partition_memory_used_bytes", FIELD_NUMBER, IN_TOP, .number = own_bytes_used,
	  .metric = "partition_memory_used_bytes",
	  .help = "The use of the memory that a partition has to itself." },
	{ "partition_memory_total_bytes", FIELD_NUMBER, IN_TOP, .number = own_bytes_total,
	  .metric = "partition_memory_total_bytes",
	  .help = "The memory that a partition has to itself." },
	{ LABELLED("memory_clock_hertz", MEMORY_HERTZ, "clock_hertz", "clock=\"memory\"") },
	{ LABELLED("memory_temperature_celsius", MEMORY_CELSIUS, "temperature_celsius",
		   "sensor=\"memory\""), .decimals = 3 },
	{ SENSOR(package_power_watts, PACKAGE_WATTS), .screen = { "W with CPU", 1, 1 },
	  .decimals = 3, .help = "The power of a chip that holds both the GPU and a CPU." },
	{ SENSOR(memory_reserved_bytes, BYTES_RESERVED),
	  .help = "The GPU's own memory that its driver keeps for itself." },
	{ SENSOR(system_memory_used_bytes, SYSTEM_BYTES_USED),
	  .screen = { "GiB of RAM", GIBIBYTE, 1, SENSOR_SYSTEM_BYTES_TOTAL, SENSOR_BYTES_USED },
	  .help = "The system's memory that the GPU uses." },
	{ SENSOR(system_memory_total_bytes, SYSTEM_BYTES_TOTAL),
	  .help = "The system's memory that the GPU may use." },
	{ ERRORS("xid_errors", XID_ERRORS, "xid"), .help = "Errors that the driver has counted." },
	{ ERRORS("ecc_corrected_errors", ECC_CORRECTED, "ecc-corrected") },
	{ ERRORS("ecc_uncorrected_errors", ECC_UNCORRECTED, "ecc-uncorrected") },
	{ ERRORS("remapped_rows_corrected", REMAPPED_CORRECTED, "remapped-rows-corrected") },
	{ ERRORS("remapped_rows_uncorrected", REMAPPED_UNCORRECTED, "remapped-rows-uncorrected") },
	{ ERRORS("pcie_replays", PCIE_REPLAYS, "pcie-replays") },
	{ SENSOR(last_xid, LAST_XID), .help = "The number of the latest XID error." },
	{ SENSOR(row_remap_failed, REMAP_FAILED),
	  .help = "Whether a faulty row of memory could not be replaced." },
	{ USE("memory_utilization_ratio", MEMORY_USE, "memory"),
	  .help = "The share of the driver's latest sampling period in which a unit worked." },
	{ USE("encoder_utilization_ratio", ENCODER_USE, "encoder") },
	{ USE("decoder_utilization_ratio", DECODER_USE, "decoder") },
	{ "driver_version",	FIELD_TEXT,	IN_TOP | IN_INFO, .text = driver_version },
	{ "events",		FIELD_EVENTS,	IN_LIST, .events = offered },
	{ "delay_ns",		FIELD_NUMBER,	IN_LIST | IN_STAT, .number = delay_ns },
	{ "task_pmu",		FIELD_TEXT,	IN_LIST, .text = task_pmu },
	{}
};
