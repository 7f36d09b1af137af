// SPDX-License-Identifier: GPL-2.0
/*
 * The feeder for amdgpu. A GPU whose firmware keeps totals is left to instinct.c.
 *
 * Any other gets its busy time from the firmware's load, for work that gpu_pmu_sched cannot see:
 * ROCm's queues, and everything under amd_sched, the scheduler of AMD's packaged driver. While
 * there is no such work, the feeder says that it is blind, which leaves the PMU to gpu_pmu_sched.
 */

#include <stdlib.h>
#include <string.h>

#include "drivers/amd/instinct.h"
#include "drivers/amd/sysfs.h"
#include "drivers/rest.h"
#include "system/perf.h"

#define PERIOD_NS	(20 * NSEC_PER_MSEC)
#define SURVEY_NS	(200 * NSEC_PER_MSEC)
#define DELAY_NS	(250 * NSEC_PER_MSEC)

/**
 * struct amdgpu - one partition
 * @reader: the only member that a GPU with totals uses. firmware_read() needs it to be first.
 * @rocm: finds ROCm's queues
 * @has_queue: the last survey() found a ROCm queue on this GPU
 * @needed: that survey found that gpu_pmu_sched may miss work, so the feeder must count
 * @surveyed_at: the monotonic clock at that survey
 * @nr_queues: how many queues all GPUs had when last counted
 * @read_at: the monotonic clock at the last reading, or 0 if that was blind
 */
struct amdgpu {
	struct firmware_reader reader;
	struct rocm rocm;
	bool has_queue;
	bool needed;
	uint64_t surveyed_at;
	size_t nr_queues;
	uint64_t read_at;
};

/*
 * Each GPU is fed by a thread of its own. The pause in its queries (see rest.h) is kept across a
 * failure and a restart, or retries would keep the GPU awake.
 */
static __thread struct rest rest = { .is_blind = true };
static __thread bool failed;

static bool amdgpu_is_needed(const char *path)
{
	(void)path;
	return file_exists(KFD_DIRECTORY, "topology") || file_exists("/sys/module", "amd_sched");
}

static char *amdgpu_describe(const char *path, struct fed_partitions *found)
{
	struct gpu_pmu_feed_description *description;

	if (instinct_describe(path, found))
		return NULL;
	if (!file_exists(path, AMDGPU_LOAD))
		return format_text("it has no " AMDGPU_LOAD);

	description = &add_partition(found)->description;
	description->flags = GPU_PMU_FEED_WHOLE_DEVICE | GPU_PMU_FEED_PREFERRED;
	description->method = GPU_PMU_FEED_SAMPLED;
	description->delay_ns = DELAY_NS;
	/* compute-busy stays with gpu_pmu_sched, since the firmware has one figure for both. */
	snprintf(description->unseen, sizeof(description->unseen),
		 "copy-engines video-engines rocm-in-compute-busy");
	description->counters[GPU_PMU_RENDER_BUSY] = BUSY_NS_COUNTER;
	description->counters[GPU_PMU_ANY_BUSY] = BUSY_NS_COUNTER;
	return NULL;
}

static char *amdgpu_start(struct fed_partition *partition)
{
	(void)partition;
	if (!failed)
		rest_end(&rest);
	return NULL;
}

static void amdgpu_stop(struct fed_partition *partition)
{
	struct amdgpu *amdgpu = partition->state;

	rocm_free(&amdgpu->rocm);
}

/* Whether gpu_pmu_sched is attached. Only that module gives an AMD GPU copy-group-busy. */
static bool scheduler_is_followed(const char *path)
{
	bool followed = false;
	glob_t pmus;

	find_paths(&pmus, PMU_DIRECTORY "/gpu_pmu_*");
	for (size_t i = 0; i < pmus.gl_pathc && !followed; i++) {
		char *device = read_text(pmus.gl_pathv[i], "gpu_device");

		followed = device && !strcmp(device, basename(path)) &&
			   file_exists(pmus.gl_pathv[i], "events/copy-group-busy");
		free(device);
	}
	globfree(&pmus);
	return followed;
}

/* KFD announces no new queue. While the feeder is not counting, a cheap count shows one. */
static bool survey_is_due(struct amdgpu *amdgpu, uint64_t now)
{
	size_t nr_queues_before = amdgpu->nr_queues;

	if (!amdgpu->needed)
		amdgpu->nr_queues = rocm_count_queues();
	return amdgpu->nr_queues != nr_queues_before || now - amdgpu->surveyed_at >= SURVEY_NS;
}

/* Finds out whether the feeder must count, and whether the GPU needs pauses to suspend. */
static void survey(struct amdgpu *amdgpu, const struct fed_partition *partition)
{
	const char *path = partition->path;

	amdgpu->has_queue = rocm_uses(&amdgpu->rocm, path);
	amdgpu->needed = amdgpu->has_queue || partition->only_source ||
			 !scheduler_is_followed(path);
	if (!amdgpu->needed)
		return;

	/* The driver keeps the GPU awake while a ROCm process lives, or a display is on. */
	if (amdgpu->has_queue || gpu_drives_display(path)) {
		rest_end(&rest);
		rest.length_ns = 0;
	} else {
		rest.length_ns = rest_length(path, 0);
	}
}

static char *add_load(const struct amdgpu *amdgpu, const char *path, uint64_t elapsed_ns,
		      struct gpu_pmu_feed_reading *reading)
{
	unsigned int percent;
	char *failure = amdgpu_read_load(path, &percent);

	/* Newer drivers refuse the read if the GPU has begun to suspend since we looked. */
	if (failure && gpu_is_suspended(path)) {
		free(failure);
		reading->flags |= GPU_PMU_FEED_SUSPENDED;
		return NULL;
	}
	failed = failure;
	if (failure) {
		rest_begin(&rest);
		return failure;
	}

	rest_note_reading(&rest, percent);
	reading->counts[GPU_PMU_RENDER_BUSY] = elapsed_ns * percent / 100;
	reading->counts[GPU_PMU_ANY_BUSY] = elapsed_ns * percent / 100;
	/* The load is a short average, so it says little about a long gap between readings. */
	if (elapsed_ns > DELAY_NS)
		reading->flags |= GPU_PMU_FEED_LOST;
	/*
	 * On RDNA 3 and 4, idle queues can pin the load at 100 %, as users report in ROCm/amdgpu.
	 * Unlike real work, they leave the memory idle.
	 */
	if (elapsed_ns && percent == 100 && amdgpu->has_queue && !amdgpu_memory_is_busy(path)) {
		doubt_event(reading, GPU_PMU_RENDER_BUSY);
		doubt_event(reading, GPU_PMU_ANY_BUSY);
	}
	return NULL;
}

static char *sample(struct fed_partition *partition, struct gpu_pmu_feed_reading *reading)
{
	struct amdgpu *amdgpu = partition->state;
	uint64_t now = reading->time_ns, elapsed_ns = amdgpu->read_at ? now - amdgpu->read_at : 0;
	enum rest_state state;

	if (survey_is_due(amdgpu, now)) {
		survey(amdgpu, partition);
		amdgpu->surveyed_at = now;
	}
	state = rest_state(&rest, partition->path);
	partition->outdated = state != SUSPENDED && instinct_awaits_wakeup();

	if (state == SUSPENDED)
		reading->flags |= GPU_PMU_FEED_SUSPENDED;
	if (!amdgpu->needed || state == RESTING)
		reading->flags |= GPU_PMU_FEED_BLIND;
	amdgpu->read_at = reading->flags & GPU_PMU_FEED_BLIND ? 0 : now;
	partition->period_ns = PERIOD_NS;
	return reading->flags ? NULL : add_load(amdgpu, partition->path, elapsed_ns, reading);
}

static char *amdgpu_read(struct fed_partition *partition, struct gpu_pmu_feed_reading *reading)
{
	if (partition->description.method == GPU_PMU_FEED_SAMPLED)
		return sample(partition, reading);
	return firmware_read(&instinct_firmware, partition, reading);
}

const struct feeder amdgpu_feeder = {
	.name = "amdgpu-firmware",
	.state_size = sizeof(struct amdgpu),
	.is_needed = amdgpu_is_needed,
	.describe = amdgpu_describe,
	.start = amdgpu_start,
	.read = amdgpu_read,
	.stop = amdgpu_stop,
};
