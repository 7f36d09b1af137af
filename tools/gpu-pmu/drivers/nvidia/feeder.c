// SPDX-License-Identifier: GPL-2.0
/* GPUs under NVIDIA's own driver: their partitions, and when NVML may be asked about them. */

#include <stdlib.h>
#include <string.h>

#include "base/ticker.h"
#include "drivers/nvidia/buffer.h"
#include "drivers/nvidia/gpm.h"
#include "drivers/rest.h"

#define POLL_NS			(100 * NSEC_PER_MSEC)
/* The driver looks for idleness every 5 s, and suspends a GPU after two or three looks. */
#define IDLE_TIMER_NS		(15200 * NSEC_PER_MSEC)
/* NVML is closed during a rest, and has this long to start again before counts are overdue. */
#define RESTART_NS		(2 * NSEC_PER_SEC)
/* Nothing announces a MIG instance, or that NVML has begun to work. */
#define CHECK_NS		NSEC_PER_SEC
#define AWAIT_INSTANCES_NS	(3 * NSEC_PER_SEC)
#define AWAIT_NVML_NS		(30 * NSEC_PER_SEC)

/**
 * struct nvidia_gpu - what a GPU's partitions share
 * @mig: its instances, as they were described
 * @rest: its rests, whose length is the one that was described
 * @checked_at: when those two were last compared with the GPU
 * @failed: the last query failed
 */
struct nvidia_gpu {
	struct mig mig;
	struct rest rest;
	uint64_t checked_at;
	bool failed;
};

/* Each GPU has a thread. */
static __thread struct nvidia_gpu gpu;

/* A partition uses @gpm or @buffer, as its method says. */
struct nvidia {
	struct nvml nvml;
	struct gpm gpm;
	struct buffer buffer;
};

/* Distributions allow runtime PM for every NVIDIA GPU, but the driver has it for few. */
static uint64_t find_rest_length(const char *path)
{
	char *directory = format_text("/proc/driver/nvidia/gpus/%s", basename(path));
	char *power = read_text(directory, "power"), status[32] = "";

	if (power)
		sscanf(power, "Runtime D3 status: %31s", status);
	free(power);
	free(directory);
	if (!strcmp(status, "Not") || !strcmp(status, "Disabled"))
		return 0;
	return rest_length(path, IDLE_TIMER_NS);
}

/*
 * The buffer is read after a rest, so its counts can be that much later. If the GPU works early
 * in a rest and still suspends before its end, that stays unread until the GPU wakes.
 */
static char *describe_buffer(const struct nvml *nvml, uint64_t rest_ns,
			     struct fed_partitions *found)
{
	struct gpu_pmu_feed_description *description = &add_partition(found)->description;
	char *failure = buffer_describe(nvml, description);

	if (rest_ns && description->delay_ns + rest_ns + RESTART_NS <= GPU_PMU_FEED_MAX_DELAY_NS)
		description->delay_ns += rest_ns + RESTART_NS;
	snprintf(description->unseen, sizeof(description->unseen),
		 "copy-engines video-engines load-below-1-percent%s",
		 rest_ns ? " last-work-before-suspend" : "");
	return failure;
}

/* A GPU that may suspend uses the buffer, which unlike GPM goes on while NVML is closed. */
static char *describe_open_gpu(const struct nvml *nvml, const struct mig *mig, uint64_t rest_ns,
			       struct fed_partitions *found)
{
	if (gpm_is_supported(nvml) && (mig->enabled || !rest_ns))
		return gpm_describe(nvml, mig, found);
	if (mig->enabled)
		return format_text("NVML gives no busy time for MIG instances before Hopper");
	return describe_buffer(nvml, rest_ns, found);
}

static char *nvidia_describe(const char *path, struct fed_partitions *found)
{
	struct nvml nvml = {};
	struct mig mig = {};
	char *failure = NULL;
	uint64_t rest_ns;

	if (rest_state(&gpu.rest, path) != SUSPENDED)
		failure = nvml_open(&nvml, basename(path)) ?:
			  nvml_find_instances(&nvml, &mig, NULL, NULL);
	/* The driver knows whether a GPU can suspend only while something has it open. */
	rest_ns = find_rest_length(path);
	failure = failure ?: nvml.library ? describe_open_gpu(&nvml, &mig, rest_ns, found) :
					    describe_buffer(&nvml, rest_ns, found);
	nvml_close(&nvml);

	if (failure) {
		found->again_ns = AWAIT_NVML_NS;
		return failure;
	}
	if (!found->count)
		found->again_ns = AWAIT_INSTANCES_NS + rest_ns;
	for (size_t i = 0; i < found->count; i++)
		found->list[i].identity = mig.enabled;
	gpu.mig = mig;
	gpu.rest.length_ns = rest_ns;
	return NULL;
}

/* A new reader ends a rest. A retry does not, or a fault would keep the GPU awake. */
static char *nvidia_start(struct fed_partition *partition)
{
	if (!gpu.failed)
		rest_end(&gpu.rest);
	/* Only a buffer with a delay that allows for a rest can make up for it afterwards. */
	gpu.rest.is_blind = partition->description.delay_ns <= BUFFER_DELAY_NS;
	gpu.checked_at = 0;
	return NULL;
}

static void nvidia_stop(struct fed_partition *partition)
{
	struct nvidia *nvidia = partition->state;

	gpm_stop(&nvidia->gpm);
	nvml_close(&nvidia->nvml);
}

static char *check_description(struct fed_partition *partition)
{
	struct nvidia *nvidia = partition->state;
	uint64_t now = monotonic_ns();
	struct mig mig;
	char *failure;

	if (now - gpu.checked_at < CHECK_NS)
		return NULL;
	gpu.checked_at = now;
	failure = nvml_find_instances(&nvidia->nvml, &mig, NULL, NULL);
	partition->outdated = mig.enabled != gpu.mig.enabled ||
			      mig.instances != gpu.mig.instances ||
			      mig.divided != gpu.mig.divided ||
			      find_rest_length(partition->path) != gpu.rest.length_ns;
	return failure;
}

static char *read_gpm(struct fed_partition *partition, struct gpu_pmu_feed_reading *reading)
{
	struct nvidia *nvidia = partition->state;
	int instance = partition->identity ? (int)partition->description.partition : WHOLE_GPU;

	if (nvidia->gpm.nvml) {
		nvidia->gpm.divided = instance != WHOLE_GPU && (gpu.mig.divided >> instance & 1);
		return gpm_read(&nvidia->gpm, reading);
	}
	/* Nothing has counted what the GPU did since it woke. */
	if (gpu.rest.suspended_at)
		reading->flags |= GPU_PMU_FEED_LOST;
	return gpm_start(&nvidia->gpm, &nvidia->nvml, instance);
}

static char *query(struct fed_partition *partition, struct gpu_pmu_feed_reading *reading)
{
	struct nvidia *nvidia = partition->state;
	char *failure = nvml_open(&nvidia->nvml, basename(partition->path));

	if (failure)
		return failure;
	if (partition->description.method == GPU_PMU_FEED_SAMPLED) {
		failure = buffer_read(&nvidia->buffer, &nvidia->nvml, gpu.rest.suspended_at,
				      reading);
	} else {
		failure = read_gpm(partition, reading);
		if (!failure)
			partition->period_ns = gpm_next_sample(&nvidia->gpm) - reading->time_ns;
	}
	return failure ?: check_description(partition);
}

static char *nvidia_read(struct fed_partition *partition, struct gpu_pmu_feed_reading *reading)
{
	struct nvidia *nvidia = partition->state;
	char *failure = NULL;

	partition->period_ns = POLL_NS;
	switch (rest_state(&gpu.rest, partition->path)) {
	case SUSPENDED:
		reading->flags |= GPU_PMU_FEED_SUSPENDED;
		return NULL;
	case RESTING:
		/* In the driver's coarse-grained mode, an open connection keeps the GPU awake. */
		nvidia_stop(partition);
		if (!nvidia->buffer.read_at || gpu.rest.is_blind)
			reading->flags |= GPU_PMU_FEED_BLIND;
		break;
	case MAY_QUERY:
		failure = query(partition, reading);
		gpu.failed = failure;
		partition->outdated |= gpu.failed;
		if (failure)
			rest_begin(&gpu.rest);
		else
			rest_note_reading(&gpu.rest, reading->counts[GPU_PMU_RENDER_BUSY]);
		break;
	}

	if (nvidia->buffer.read_at)
		reading->time_ns = nvidia->buffer.counted_until;
	else if (nvidia->gpm.sampled_at)
		reading->time_ns = gpm_counted_until(&nvidia->gpm);
	return failure;
}

const struct feeder nvidia_feeder = {
	.name = "nvml",
	.state_size = sizeof(struct nvidia),
	.describe = nvidia_describe,
	.start = nvidia_start,
	.read = nvidia_read,
	.stop = nvidia_stop,
};
