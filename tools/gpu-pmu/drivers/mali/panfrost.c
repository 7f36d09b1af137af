// SPDX-License-Identifier: GPL-2.0
/* A Mali's buses under panfrost, from counter dumps. Busy time stays with gpu_pmu_sched. */

#include <errno.h>
#include <linux/types.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "drivers/mali/counters.h"

/* As in drm/panfrost_drm.h, which is not installed everywhere. */
struct parameter {
	__u32 id, padding;
	__u64 value;
};

struct counter_switch {
	__u32 on, counter_set;
};

#define PANFROST_GET_PARAMETER	_IOWR('d', 0x44, struct parameter)
#define PANFROST_ENABLE		_IOW('d', 0x46, struct counter_switch)
#define PANFROST_DUMP		_IOW('d', 0x47, __u64)

enum { PRODUCT = 0, CORE_MASK = 2, L2_MASK = 4, L2_FEATURES = 8, MEM_FEATURES = 11, NR_PARAMETERS };

#define BLOCK_COUNTERS		64
/* The front end, the tiler, 16 slices and 64 cores. */
#define MAX_BLOCKS		82
/* The driver resets the GPU when a job has run for this long. */
#define JOB_TIMEOUT_NS		(500 * NSEC_PER_MSEC)

#define UNSTABLE_IOCTLS		"/sys/module/panfrost/parameters/unstable_ioctls"

/**
 * struct panfrost - one device
 * @node: its render node
 * @l2_features: the register of that name
 * @counters: what to read
 * @blocks: the kind of each block in a dump
 * @nr_blocks: their number
 * @dumped_at: when the last dump was asked for, by a clock that goes on in system sleep
 * @dump: the last dump
 */
struct panfrost {
	int node;
	uint32_t l2_features;
	struct mali_counters counters;
	enum mali_block blocks[MAX_BLOCKS];
	size_t nr_blocks;
	uint64_t dumped_at;
	uint32_t dump[MAX_BLOCKS][BLOCK_COUNTERS];
};

static void add_blocks(struct panfrost *panfrost, enum mali_block kind, size_t count)
{
	while (count--)
		panfrost->blocks[panfrost->nr_blocks++] = kind;
}

/* Lists the blocks of a dump. We read no tiler counter, so unused blocks are listed as tilers. */
static void lay_out_dump(struct panfrost *panfrost, const uint64_t *parameters)
{
	uint64_t product = parameters[PRODUCT];

	/* T600, T620 and T720 have eight blocks for each group of cores. */
	if (product == 0x600 || product == 0x620 || product == 0x720) {
		for (int groups = __builtin_popcount(parameters[L2_MASK] & 0xff); groups--;) {
			add_blocks(panfrost, MALI_TILER, 5);
			add_blocks(panfrost, MALI_MEMORY, 1);
			add_blocks(panfrost, MALI_TILER, 1);
			add_blocks(panfrost, MALI_FRONT_END, 1);
		}
		return;
	}

	add_blocks(panfrost, MALI_FRONT_END, 1);
	add_blocks(panfrost, MALI_TILER, 1);
	add_blocks(panfrost, MALI_MEMORY, (parameters[MEM_FEATURES] >> 8 & 0xf) + 1);
	for (uint64_t cores = parameters[CORE_MASK]; cores; cores >>= 1)
		add_blocks(panfrost, cores & 1 ? MALI_CORE : MALI_TILER, 1);
}

static char *identify(struct panfrost *panfrost)
{
	uint64_t parameters[NR_PARAMETERS];

	for (int id = 0; id < NR_PARAMETERS; id++) {
		struct parameter parameter = { .id = id };

		if (ioctl(panfrost->node, PANFROST_GET_PARAMETER, &parameter))
			return errno_failure("read its parameters");
		parameters[id] = parameter.value;
	}
	panfrost->l2_features = parameters[L2_FEATURES];
	lay_out_dump(panfrost, parameters);
	return mali_identify(parameters[PRODUCT] << 16, &panfrost->counters);
}

static int request_dump(struct panfrost *panfrost)
{
	return ioctl(panfrost->node, PANFROST_DUMP, &(__u64){ (uintptr_t)panfrost->dump });
}

/* A dump that does not follow an enable touches nothing, but tells whether dumps are allowed. */
static char *check_allowed(struct panfrost *panfrost)
{
	if (!request_dump(panfrost) || errno == EINVAL)
		return NULL;
	return format_text("panfrost refuses its counters (%s) until unstable_ioctls is set: %s",
			   strerror(errno), "echo 1 >" UNSTABLE_IOCTLS);
}

static int open_panfrost(const char *path, char **failure)
{
	return open_node(path, "drm/renderD*", "/dev/dri", failure);
}

static char *panfrost_describe(const char *path, struct fed_partitions *found)
{
	struct gpu_pmu_feed_description *description = &add_partition(found)->description;
	char *failure;
	struct panfrost panfrost = { .node = open_panfrost(path, &failure) };

	if (panfrost.node < 0)
		return failure;
	failure = identify(&panfrost) ?: check_allowed(&panfrost) ?:
		  mali_describe_buses(&panfrost.counters, panfrost.l2_features, description);
	close(panfrost.node);
	return failure;
}

static char *enable_counters(const struct panfrost *panfrost)
{
	struct counter_switch request = { .on = 1 };

	if (!ioctl(panfrost->node, PANFROST_ENABLE, &request))
		return NULL;
	if (errno == EBUSY)
		return format_text("another program owns panfrost's counters");
	return errno_failure("enable the counters");
}

static char *panfrost_start(struct fed_partition *partition)
{
	struct panfrost *panfrost = partition->state;
	char *failure;

	panfrost->node = open_panfrost(partition->path, &failure);
	if (panfrost->node < 0)
		return failure;

	panfrost->dumped_at = clock_ns(CLOCK_BOOTTIME);
	failure = identify(panfrost) ?: check_allowed(panfrost) ?: enable_counters(panfrost);
	if (failure)
		close(panfrost->node);
	return failure;
}

/* Closing the node turns the counters off. */
static void panfrost_stop(struct fed_partition *partition)
{
	struct panfrost *panfrost = partition->state;

	close(panfrost->node);
}

/* Adds the dump to @reading, and returns whether it shows a job on the GPU. */
static bool add_dump(const struct panfrost *panfrost, struct gpu_pmu_feed_reading *reading)
{
	const struct mali_term *term;
	bool active;

	for (size_t block = 0; block < panfrost->nr_blocks; block++) {
		for_each_term(term, panfrost->counters.terms[panfrost->blocks[block]]) {
			uint32_t value = panfrost->dump[block][term->index];

			mali_add_term(term, value, reading);
			/* The counters saturate. */
			if (value == UINT32_MAX)
				reading->flags |= GPU_PMU_FEED_LOST;
		}
	}
	active = reading->counts[GPU_PMU_RENDER_BUSY];
	reading->counts[GPU_PMU_RENDER_BUSY] = 0;
	return active;
}

/*
 * A reset turns the counters off, and the driver neither says so nor turns them on again.
 * Dumps then time out, or leave the buffer as it was. Each live dump clears the counters, so
 * three equal dumps in quick succession are stale if they show a job, as a hang's would. An
 * idle GPU's are equal too, and are doubted only after a pause that could hide a whole hang.
 */
static char *panfrost_read(struct fed_partition *partition, struct gpu_pmu_feed_reading *reading)
{
	struct panfrost *panfrost = partition->state;
	size_t size = panfrost->nr_blocks * sizeof(*panfrost->dump);
	uint32_t before[MAX_BLOCKS][BLOCK_COUNTERS];
	uint64_t last_dumped_at = panfrost->dumped_at;
	bool active = false;

	memcpy(before, panfrost->dump, size);
	panfrost->dumped_at = clock_ns(CLOCK_BOOTTIME);
	for (int dumps = 0; dumps < 2; dumps++) {
		if (request_dump(panfrost))
			return errno_failure("dump the counters");
		active = add_dump(panfrost, reading);
		if (memcmp(before, panfrost->dump, size) ||
		    (!active && clock_ns(CLOCK_BOOTTIME) - last_dumped_at < JOB_TIMEOUT_NS))
			return NULL;
	}

	memset(reading->counts, 0, sizeof(reading->counts));
	reading->flags |= active ? GPU_PMU_FEED_RESET : 0;
	return format_text("restarting the counters, since the GPU %s reset",
			   active ? "was" : "may have been");
}

const struct feeder panfrost_feeder = {
	.name = "panfrost-dumps",
	.help = "also read panfrost's counter dumps",
	.warning =
		"panfrost's counter dumps keep the GPU awake while a bus event is open, shut out every other program that wants them, and need the parameter unstable_ioctls, which taints the kernel",
	.only_if_wanted = true,
	.state_size = sizeof(struct panfrost),
	.describe = panfrost_describe,
	.start = panfrost_start,
	.read = panfrost_read,
	.stop = panfrost_stop,
};
