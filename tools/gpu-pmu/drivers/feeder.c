// SPDX-License-Identifier: GPL-2.0
/* What the vendors' feeders have in common. */

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/feeder.h"

/* Returns a zeroed partition, whose address holds until the next call. */
struct fed_partition *add_partition(struct fed_partitions *partitions)
{
	partitions->list = append(partitions->list, &partitions->count, sizeof(*partitions->list));
	return &partitions->list[partitions->count - 1];
}

/*
 * Opens the node in @directory that is named like the first match of @pattern under the
 * GPU's @path in sysfs. Returns the descriptor, or -1 with *@failure set.
 */
int open_node(const char *path, const char *pattern, const char *directory, char **failure)
{
	char *node = find_first_path("%s/%s", path, pattern);
	int fd;

	if (!node) {
		*failure = format_text("its driver has made no node in %s", directory);
		return -1;
	}

	set_text(&node, format_text("%s/%s", directory, basename(node)));
	fd = open(node, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		*failure = format_text("cannot open %s: %s", node, strerror(errno));
	free(node);
	return fd;
}

char *errno_failure(const char *action)
{
	return format_text("cannot %s: %s", action, strerror(errno));
}

const char *method_name(const struct gpu_pmu_feed_description *description)
{
	static const char *const names[] = {
		[GPU_PMU_FEED_COUNTER]		= "counter",
		[GPU_PMU_FEED_OUTSTANDING]	= "outstanding",
		[GPU_PMU_FEED_SAMPLED]		= "sampled",
	};

	return names[description->method];
}

uint64_t described_events(const struct gpu_pmu_feed_description *description)
{
	uint64_t set = 0;

	for (int event = 0; event < GPU_PMU_FEED_NR_EVENTS; event++)
		set |= (uint64_t)!!description->counters[event].mul << event;
	return set;
}

uint64_t events_with_counts(const struct gpu_pmu_feed_reading *reading)
{
	uint64_t set = 0;

	for (int event = 0; event < GPU_PMU_FEED_NR_EVENTS; event++)
		set |= (uint64_t)!!reading->counts[event] << event;
	return set;
}
