// SPDX-License-Identifier: GPL-2.0
/* What amdgpu tells beyond DRM: ROCm's processes, errors, and its firmware's load. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/amd/amd.h"
#include "drivers/amd/instinct.h"
#include "drivers/amd/metrics.h"
#include "drivers/amd/sysfs.h"
#include "drivers/drm/drm.h"
#include "drivers/rest.h"

/* The most graphics rings that a GPU has, and the default number of jobs on each. */
#define GFX_RINGS	2
#define RING_DEPTH	2
/* Error counts are kept this long, as each read has the driver go through error registers. */
#define ERRORS_AGE_NS	(5 * NSEC_PER_SEC)
/* These blocks in ras/ count the errors of a link, and not of memory. */
#define LINK_BLOCKS	"pcie_bif_* xgmi_wafl_*"

/* Each count is NAN if the GPU does not keep it. @read_at is 0 before they have been read. */
struct errors {
	uint64_t read_at;
	double corrected;
	double uncorrected;
	double pcie_replays;
};

struct amdgpu_state {
	struct rocm rocm;
	struct errors errors;
};

/* Gives &accounting.depth. Only graphics has a known limit: other rings are too varied. */
unsigned int amdgpu_depth_of(const char *engine)
{
	if (strcmp(engine, "gfx"))
		return 0;
	return GFX_RINGS *
	       read_number("/sys/module/amdgpu/parameters", "sched_hw_submission", RING_DEPTH);
}

/* Returns NAN if @text, which may be NULL, lacks @key. */
static double count_after(const char *text, const char *key)
{
	const char *found = text ? strstr(text, key) : NULL;

	return found ? strtod(found + strlen(key), NULL) : NAN;
}

/* A block that does not answer, as in a reset, makes the sums NAN rather than too small. */
static void read_memory_errors(struct errors *errors, const char *path)
{
	glob_t files;

	find_paths(&files, "%s/ras/*_err_count", path);
	errors->corrected = files.gl_pathc ? 0 : NAN;
	errors->uncorrected = errors->corrected;
	for (size_t i = 0; i < files.gl_pathc; i++) {
		char *text;

		if (matches_any(LINK_BLOCKS, basename(files.gl_pathv[i])))
			continue;
		text = read_text("", files.gl_pathv[i]);
		errors->corrected += count_after(text, "ce: ");
		errors->uncorrected += count_after(text, "ue: ");
		/* A deferred error is an uncorrected one whose data has not been used yet. */
		errors->uncorrected += fmax(count_after(text, "de: "), 0);
		free(text);
	}
	globfree(&files);
}

/* pcie_replay_count is a fixed 0 on every GPU from Navi and the MI300 on, so its 0 says nothing. */
static double read_pcie_replays(const char *path)
{
	long long count = read_number(path, "pcie_replay_count", 0);
	struct firmware_table table = {};
	int error;

	free(read_metrics(path, &table, &error));
	if (table.entries[METRIC_PCIE_REPLAYS].bits)
		return table.entries[METRIC_PCIE_REPLAYS].value;
	return count > 0 ? count : NAN;
}

static void read_sensors(struct gpu *gpu, void *state)
{
	struct errors *errors = &((struct amdgpu_state *)state)->errors;
	uint64_t now = monotonic_ns();

	drm_read_sensors(gpu);
	/* Older drivers give 0 for an MI250's second die, whose power is in that of the first. */
	if (gpu->sensors[SENSOR_WATTS] == 0)
		gpu->sensors[SENSOR_WATTS] = NAN;

	if (!errors->read_at || now - errors->read_at > ERRORS_AGE_NS) {
		read_memory_errors(errors, gpu->path);
		errors->pcie_replays = read_pcie_replays(gpu->path);
		errors->read_at = now;
	}
	gpu->sensors[SENSOR_ECC_CORRECTED] = errors->corrected;
	gpu->sensors[SENSOR_ECC_UNCORRECTED] = errors->uncorrected;
	gpu->sensors[SENSOR_PCIE_REPLAYS] = errors->pcie_replays;
	set_text(&gpu->uuid, read_printable(gpu->path, "unique_id"));
}

static bool stays_awake(const struct gpu *gpu, void *state)
{
	struct amdgpu_state *amdgpu = state;

	return rocm_uses(&amdgpu->rocm, gpu->path) || gpu_drives_display(gpu->path);
}

/* Whether @part is one of the GPU's compute partitions, rather than all of them. */
static bool has_own_totals(const struct partition *part)
{
	return is_fed_source(part->gpu, part->source.name) &&
	       !strcmp(part->source.method, "counter") && !strstr(part->source.unseen, UNSEEN_XCCS);
}

/* The load of a process that has a ROCm queue is unknown, unless the partition was idle. */
static double load_of_queues(const struct partition *part)
{
	uint64_t known = part->last.counted & ~part->last.doubtful;

	if (is_fed_source(part->gpu, part->source.name) && (known & EVENT_BIT(EVENT_RENDER)) &&
	    !part->last.count[EVENT_RENDER])
		return 0;
	return NAN;
}

static void list_rocm_processes(struct partition *part, struct rocm *rocm)
{
	int number = has_own_totals(part) ? (int)part->number : ALL_PARTITIONS;
	struct rocm_use *uses;
	size_t count;

	if (!rocm_has_node(rocm, part->gpu->path, number))
		return;
	count = rocm_find_processes(rocm, number, &uses);
	for (size_t i = 0; i < count; i++)
		processes_add_host(&part->processes, uses[i].pid, uses[i].bytes,
				   uses[i].has_queue ? load_of_queues(part) : 0);
	free(uses);
	part->processes.origin = part->processes.origin ?: "kfd";
	part->processes.has_memory = true;
}

static void list_processes(struct gpu *gpu, void *state, bool may_ask)
{
	struct amdgpu_state *amdgpu = state;

	/* The GPU's own DRM node is that of its first partition. */
	if (gpu->first->number == 0)
		drm_list_processes(gpu, may_ask);
	for (struct partition *part = gpu->first; part; part = part->next) {
		if (counts_for(part, gpu) && !is_whole_gpu(part))
			list_rocm_processes(part, &amdgpu->rocm);
	}
}

static char *read_load(struct gpu *gpu, void *state, unsigned int *percent)
{
	(void)state;
	return amdgpu_read_load(gpu->path, percent);
}

static void let_go(void *state)
{
	struct amdgpu_state *amdgpu = state;

	rocm_free(&amdgpu->rocm);
	amdgpu->errors.read_at = 0;
}

const struct vendor amdgpu_vendor = {
	.state_size = sizeof(struct amdgpu_state),
	.stays_awake = stays_awake,
	.read_sensors = read_sensors,
	.list_processes = list_processes,
	.let_go = let_go,
	.load_origin = "firmware",
	.read_load = read_load,
};
