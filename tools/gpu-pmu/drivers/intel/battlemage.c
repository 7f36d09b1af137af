// SPDX-License-Identifier: GPL-2.0
/* A Battlemage GPU's bytes and energy, from its telemetry. It has no busy time. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "drivers/firmware.h"
#include "drivers/intel/intel.h"
#include "drivers/intel/telemetry.h"

/* xe adds this device, and the driver pmt_telemetry then adds the regions. */
#define TELEMETRY_DEVICE	"%s/intel_vsec.telemetry.*"
#define AWAIT_REGIONS_NS	(5 * NSEC_PER_SEC)

/* @file is the region's "telem", and @layout is NULL if its @guid is not known. */
struct region {
	char *file;
	uint32_t guid;
	const struct telemetry_layout *layout;
};

/* @reader comes first, since firmware_read() casts the state to that type. */
struct battlemage {
	struct firmware_reader reader;
	struct region region;
};

/* Finds the region that counts traffic, without touching the GPU. The caller frees its file. */
static struct region find_region(const char *path)
{
	struct region region = {};
	glob_t found;

	find_paths(&found, TELEMETRY_DEVICE "/intel_pmt/telem*", path);
	for (size_t i = 0; i < found.gl_pathc && !region.layout; i++) {
		uint32_t guid = read_number(found.gl_pathv[i], "guid", 0);

		if (!telemetry_has_traffic(guid))
			continue;
		set_text(&region.file, format_text("%s/telem", found.gl_pathv[i]));
		region.guid = guid;
		region.layout = telemetry_layout(guid);
	}
	globfree(&found);
	return region;
}

static bool battlemage_is_needed(const char *path)
{
	struct region region = find_region(path);

	free(region.file);
	return region.layout;
}

/* Returns why the region cannot be used, or NULL. */
static char *check_region(const struct region *region)
{
	if (!region->file)
		return format_text("its telemetry has gone");
	if (!region->layout)
		return format_text("its telemetry has the unknown layout %#x", region->guid);
	if (!access(region->file, R_OK))
		return NULL;
	if (errno == EACCES)
		return format_text("only root can read its telemetry; '%s load' starts its feeder",
				   as_root());
	return format_text("cannot open %s: %s", region->file, strerror(errno));
}

static void describe_counters(struct gpu_pmu_feed_description *description)
{
	struct gpu_pmu_feed_counter *counters = description->counters;

	description->flags = GPU_PMU_FEED_WHOLE_DEVICE;
	description->method = GPU_PMU_FEED_COUNTER;
	description->delay_ns = FIRMWARE_DELAY_NS;
	snprintf(description->unseen, sizeof(description->unseen), UNSEEN_ENERGY);
	counters[GPU_PMU_MEMORY_READ] = FIRMWARE_COUNTER(REQUEST_BYTES, 1);
	counters[GPU_PMU_MEMORY_WRITE] = FIRMWARE_COUNTER(REQUEST_BYTES, 1);
	counters[GPU_PMU_PCIE_RX] = FIRMWARE_COUNTER(1, 1);
	counters[GPU_PMU_PCIE_TX] = FIRMWARE_COUNTER(1, 1);
	counters[GPU_PMU_ENERGY] = FIRMWARE_COUNTER(1000000, 1 << 14);
}

/* Most GPUs under xe have no telemetry, which is no failure. */
static char *battlemage_describe(const char *path, struct fed_partitions *found)
{
	char *device = find_first_path(TELEMETRY_DEVICE, path), *failure = NULL;
	struct region region = find_region(path);

	if (region.file)
		failure = check_region(&region);
	else if (device)
		found->again_ns = AWAIT_REGIONS_NS;
	if (region.file && !failure)
		describe_counters(&add_partition(found)->description);
	free(region.file);
	free(device);
	return failure;
}

static void battlemage_stop(struct fed_partition *partition)
{
	struct battlemage *battlemage = partition->state;

	free(battlemage->region.file);
}

static char *battlemage_start(struct fed_partition *partition)
{
	struct battlemage *battlemage = partition->state;
	char *failure;

	battlemage->region = find_region(partition->path);
	failure = check_region(&battlemage->region);
	if (failure)
		battlemage_stop(partition);
	return failure;
}

/* A read of a suspended GPU gives ENODATA and leaves it asleep. mmap() has no such check. */
static char *read_table(struct fed_partition *partition, struct firmware_table *table, int *error)
{
	const struct region *region = &((struct battlemage *)partition->state)->region;
	uint8_t bytes[TELEMETRY_SIZE];

	for (int i = 0; i < NR_SPANS; i++) {
		struct telemetry_span span = telemetry_span(region->layout, i);
		ssize_t size;

		size = read_bytes(region->file, bytes + span.offset, span.size, span.offset);
		if (size < 0) {
			*error = -size;
			return format_text("cannot read its telemetry: %s", strerror(*error));
		}
		if ((size_t)size != span.size)
			return format_text("its telemetry is too short for the layout %#x",
					   region->guid);
	}
	telemetry_decode(region->layout, bytes, table);
	return NULL;
}

static void count(const struct fed_partition *partition, const struct table_change *change,
		  struct gpu_pmu_feed_reading *reading)
{
	static const int events[] = {
		[TELEMETRY_READ] = GPU_PMU_MEMORY_READ,
		[TELEMETRY_WRITE] = GPU_PMU_MEMORY_WRITE,
		[TELEMETRY_PCIE_RX] = GPU_PMU_PCIE_RX,
		[TELEMETRY_PCIE_TX] = GPU_PMU_PCIE_TX,
	};

	for (size_t entry = 0; entry < sizeof(events) / sizeof(*events); entry++) {
		struct step step = change->steps[entry];

		/* Waking the GPU moves every total, so a 0 is one that the firmware lacks. */
		step.doubtful |= !change->table->entries[entry].value;
		report_step(partition, reading, events[entry], step);
	}
	report_step(partition, reading, GPU_PMU_ENERGY, energy_step(change, TELEMETRY_ENERGY));
}

static const struct firmware firmware = {
	.max_rates = {
		/* 1 TB/s, 100 GB/s and 1 kW */
		[TELEMETRY_READ ... TELEMETRY_WRITE] = 1e12 / REQUEST_BYTES,
		[TELEMETRY_PCIE_RX ... TELEMETRY_PCIE_TX] = 1e11,
		[TELEMETRY_ENERGY] = 1000 << 14,
	},
	/* A trickle of reads, such as the firmware's own, must not pass for work. */
	.work = TELEMETRY_READ,
	.idle_rate = 50e6 / REQUEST_BYTES,
	.read_table = read_table,
	.count = count,
};

static char *battlemage_read(struct fed_partition *partition, struct gpu_pmu_feed_reading *reading)
{
	return firmware_read(&firmware, partition, reading);
}

const struct feeder battlemage_feeder = {
	.name = "xe-telemetry",
	.own_event = GPU_PMU_MEMORY_READ,
	.only_if_wanted = true,
	.lacks_busy_time = true,
	.state_size = sizeof(struct battlemage),
	.is_needed = battlemage_is_needed,
	.describe = battlemage_describe,
	.start = battlemage_start,
	.read = battlemage_read,
	.stop = battlemage_stop,
};
