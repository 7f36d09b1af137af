// SPDX-License-Identifier: GPL-2.0
/*
 * The feeder for NVIDIA's own driver: a GPU's partitions, and when NVML may be asked about them.
 *
 * Busy time comes from GPM, the counters of Hopper and later (gpm.c), or else from the driver's
 * buffer of utilization samples (buffer.c). Running totals such as energy are in totals.c. A
 * "rest" is a pause in our queries that lets an idle GPU suspend (rest.h).
 */

#include <stdlib.h>
#include <string.h>

#include "base/ticker.h"
#include "drivers/nvidia/buffer.h"
#include "drivers/nvidia/gpm.h"
#include "drivers/nvidia/nvidia.h"
#include "drivers/nvidia/totals.h"
#include "drivers/rest.h"

#define POLL_NS			REFRESH_NS
#define TOTALS_PERIOD_NS	(2 * REFRESH_NS)
/* Covers a period, the age of the driver's figures, and a call held up by a new CUDA context. */
#define COUNTER_DELAY_NS	(5 * REFRESH_NS)
/*
 * The driver looks for idleness every 5 s, and suspends a GPU after two or three looks; see
 * dynamic-power.c in NVIDIA's open kernel modules. Users report 10 to 15 s.
 */
#define IDLE_TIMER_NS		(15200 * NSEC_PER_MSEC)
/* NVML is closed during a rest, and has this long to start again before counts are overdue. */
#define RESTART_NS		(2 * NSEC_PER_SEC)
/* No event announces a new MIG instance, or that NVML has begun to work, so we poll. */
#define CHECK_NS		NSEC_PER_SEC
#define AWAIT_INSTANCES_NS	(3 * NSEC_PER_SEC)
#define AWAIT_NVML_NS		(30 * NSEC_PER_SEC)

/* The bits of a partition's identity. */
#define USES_GPM		1
#define IS_INSTANCE		2

/**
 * struct nvidia_gpu - what a GPU's partitions share
 * @mig: its instances, as they were described
 * @awaits_instances: the GPU was in MIG mode without any instance when it was described
 * @whole: the only partition that it had then
 * @rest: its pauses, whose length_ns is that at the last description
 * @checked_at: when @mig and @rest were last compared with the GPU
 * @failed: the last query failed
 */
struct nvidia_gpu {
	struct mig mig;
	bool awaits_instances;
	struct fed_partition whole;
	struct rest rest;
	uint64_t checked_at;
	bool failed;
};

/* Each GPU is fed by a thread of its own, so this is the state of one GPU. */
static __thread struct nvidia_gpu gpu;

/**
 * struct nvidia - a partition that is being counted
 * @nvml: its connection, which is closed during a rest
 * @gpm: in use if its identity has USES_GPM
 * @buffer: in use if its method is GPU_PMU_FEED_SAMPLED
 * @totals: in use on the partition that is the whole GPU
 * @polled_at: when the last poll was due, or when it was made if that was much later
 */
struct nvidia {
	struct nvml nvml;
	struct gpm gpm;
	struct buffer buffer;
	struct totals totals;
	uint64_t polled_at;
};

/* Distributions allow runtime PM for every NVIDIA GPU, but the driver has it for few. */
uint64_t find_rest_length(const char *path)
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
 * in a rest and still suspends before its end, that stays unread until the GPU wakes. Running
 * totals would miss the time from the last query to a suspend, so such a GPU offers none.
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
	if (nvml->library && !rest_ns)
		totals_describe(nvml, totals_events(true), description);
	return failure;
}

/* Adds the MIG instances that GPM can count, and then the GPU itself. */
static char *describe_counters(const struct nvml *nvml, const struct mig *mig, bool has_gpm,
			       struct fed_partitions *found)
{
	struct fed_partition whole = {};
	char *failure = has_gpm ? gpm_describe(nvml, mig, found, &whole.description) : NULL;

	for (size_t i = 0; i < found->count; i++)
		found->list[i].identity = USES_GPM | IS_INSTANCE;
	if (described_events(&whole.description))
		whole.identity = USES_GPM;
	whole.description.partition = mig->enabled ? GPU_PMU_WHOLE_GPU : 0;
	totals_describe(nvml, totals_events(!(whole.identity & USES_GPM)), &whole.description);
	if (described_events(&whole.description))
		*add_partition(found) = whole;

	for (size_t i = 0; i < found->count; i++) {
		found->list[i].description.method = GPU_PMU_FEED_COUNTER;
		found->list[i].description.delay_ns = COUNTER_DELAY_NS;
	}
	if (!has_gpm && !found->count)
		return format_text("NVML gives no busy time for MIG instances before Hopper, %s",
				   "and no other counter of this GPU");
	return failure;
}

/* A GPU that may suspend uses the buffer, which unlike GPM goes on while NVML is closed. */
static char *describe_open_gpu(const struct nvml *nvml, const struct mig *mig, uint64_t rest_ns,
			       struct fed_partitions *found)
{
	bool has_gpm = gpm_is_supported(nvml);
	char *failure;

	if (!mig->enabled && (!has_gpm || rest_ns))
		return describe_buffer(nvml, rest_ns, found);

	/* Reuse the description while we wait: a new one is slow, and would delay a reading. */
	if (gpu.awaits_instances && mig->enabled && !mig->instances) {
		*add_partition(found) = gpu.whole;
		found->again_ns = AWAIT_INSTANCES_NS + rest_ns;
		return NULL;
	}

	failure = describe_counters(nvml, mig, has_gpm, found);
	if (!failure && has_gpm && mig->enabled && !mig->instances)
		found->again_ns = AWAIT_INSTANCES_NS + rest_ns;
	return failure;
}

static char *nvidia_describe(const char *path, struct fed_partitions *found)
{
	struct nvml nvml = {};
	struct mig mig = {};
	char *failure = NULL;
	uint64_t rest_ns;

	if (rest_state(&gpu.rest, path) != SUSPENDED)
		failure = nvml_open(&nvml, basename(path)) ?: nvml_find_instances(&nvml, &mig);
	/* The driver knows whether a GPU can suspend only while something has it open. */
	rest_ns = find_rest_length(path);
	failure = failure ?: nvml.library ? describe_open_gpu(&nvml, &mig, rest_ns, found) :
					    describe_buffer(&nvml, rest_ns, found);
	nvml_close(&nvml);

	gpu.awaits_instances = found->again_ns && found->count;
	if (failure) {
		found->again_ns = AWAIT_NVML_NS;
		return failure;
	}
	if (gpu.awaits_instances)
		gpu.whole = found->list[0];
	gpu.mig = mig;
	gpu.rest.length_ns = rest_ns;
	return NULL;
}

/* A new reader ends a rest. A retry after a failure does not, or the GPU would stay awake. */
static char *nvidia_start(struct fed_partition *partition)
{
	struct nvidia *nvidia = partition->state;

	nvidia->totals.events = described_events(&partition->description) &
				totals_events(!(partition->identity & USES_GPM));
	/*
	 * Date the totals a refresh back, as counted_until() dates a reading. Beside the buffer
	 * they keep the time of their read, since its newest sample can be of this very moment.
	 */
	if (partition->description.method == GPU_PMU_FEED_COUNTER)
		nvidia->totals.age_ns = REFRESH_NS;
	/* The buffer is out of step with the polls, so a sample is found up to one poll late. */
	if (partition->description.method == GPU_PMU_FEED_SAMPLED)
		partition->lag_ns = POLL_NS;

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
	memset(nvidia->totals.each, 0, sizeof(nvidia->totals.each));
	nvidia->polled_at = 0;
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
	failure = nvml_find_instances(&nvidia->nvml, &mig);
	partition->outdated = mig.enabled != gpu.mig.enabled ||
			      mig.instances != gpu.mig.instances ||
			      mig.divided != gpu.mig.divided ||
			      find_rest_length(partition->path) != gpu.rest.length_ns;
	return failure;
}

static char *read_gpm(struct fed_partition *partition, struct gpu_pmu_feed_reading *reading)
{
	struct nvidia *nvidia = partition->state;
	unsigned int instance = partition->description.partition;
	uint64_t wanted = partition->wanted;

	if (!(partition->identity & IS_INSTANCE))
		instance = GPU_PMU_WHOLE_GPU;
	if (nvidia->gpm.nvml) {
		nvidia->gpm.divided = instance != GPU_PMU_WHOLE_GPU &&
				      (gpu.mig.divided & BIT(instance));
		/* If none is wanted, lost-samples may be open, which must cover GPM's events. */
		nvidia->gpm.unwatched = wanted && !(wanted & ~nvidia->totals.events);
		return gpm_read(&nvidia->gpm, reading);
	}
	/* Nothing has counted what the GPU did since it woke. */
	if (gpu.rest.suspended_at)
		reading->flags |= GPU_PMU_FEED_LOST;
	return gpm_start(&nvidia->gpm, &nvidia->nvml, instance);
}

/* Whether a poll is due. Polls keep a fixed beat, so each covers equally many refreshes. */
static bool advance_poll(struct nvidia *nvidia, uint64_t period_ns)
{
	uint64_t now = monotonic_ns(), due = nvidia->polled_at + period_ns;

	if (now < due)
		return false;
	nvidia->polled_at = now - due <= MAX_LATENESS_NS ? due : now;
	return true;
}

/* Reads all but the totals, if that is due. It sets the reading's time, and that of the next. */
static char *poll_gpu(struct fed_partition *partition, struct gpu_pmu_feed_reading *reading)
{
	struct nvidia *nvidia = partition->state;
	uint64_t began = reading->time_ns, next;
	char *failure = NULL;

	if (partition->identity & USES_GPM) {
		failure = read_gpm(partition, reading);
		nvidia->polled_at = nvidia->gpm.sampled_at;
		next = gpm_next_sample(&nvidia->gpm);
	} else if (partition->description.method == GPU_PMU_FEED_SAMPLED) {
		if (advance_poll(nvidia, POLL_NS))
			failure = buffer_read(&nvidia->buffer, &nvidia->nvml, gpu.rest.suspended_at,
					      reading);
		next = nvidia->polled_at + POLL_NS;
	} else {
		advance_poll(nvidia, TOTALS_PERIOD_NS);
		next = nvidia->polled_at + TOTALS_PERIOD_NS;
	}
	partition->period_ns = next - began;
	return failure;
}

/* Returns the monotonic time up to which all work is counted, or else @now. */
static uint64_t counted_until(const struct fed_partition *partition, uint64_t now)
{
	const struct nvidia *nvidia = partition->state;

	if (nvidia->buffer.read_at)
		return nvidia->buffer.counted_until;
	if (partition->description.method == GPU_PMU_FEED_COUNTER && nvidia->polled_at)
		return earlier_by(nvidia->polled_at, REFRESH_NS);
	return now;
}

static char *query(struct fed_partition *partition, struct gpu_pmu_feed_reading *reading)
{
	struct nvidia *nvidia = partition->state;
	uint64_t polled_at = nvidia->polled_at;
	char *failure = nvml_open(&nvidia->nvml, basename(partition->path));

	failure = failure ?: poll_gpu(partition, reading);
	reading->time_ns = counted_until(partition, reading->time_ns);
	if (failure)
		return failure;
	totals_count(&nvidia->totals, &nvidia->nvml, partition->wanted,
		     nvidia->polled_at != polled_at ? nvidia->polled_at : 0, reading);
	return check_description(partition);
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
		reading->time_ns = counted_until(partition, reading->time_ns);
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
