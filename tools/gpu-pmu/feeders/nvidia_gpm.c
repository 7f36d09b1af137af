// SPDX-License-Identifier: GPL-2.0
/*
 * Busy time and bytes from GPM, the counters of NVIDIA's GPUs from Hopper on.
 *
 * GPM gives percentages between two opaque samples. The driver refreshes its counters on a
 * clock of its own, so we never know exactly what time two samples enclose. Adding up short
 * intervals would add up those errors. So each total comes from the very first sample and
 * the newest, and the intervals only serve as a check.
 */

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "feeders/nvidia_gpm.h"
#include "ticker.h"

#define REFRESH_NS		(100 * NSEC_PER_MSEC)
/* Samples that are not more than a refresh apart give wrong figures, and no error. */
#define MIN_DISTANCE_NS		(REFRESH_NS + 10 * NSEC_PER_MSEC)
/* At a whole number of refreshes from the first sample, each is as stale as that was. */
#define PERIOD_NS		(2 * REFRESH_NS)
#define DELAY_NS		(5 * REFRESH_NS)
/* The most that staleness explains, where a total and the last interval disagree. */
#define TOLERANCE_NS		(3.0 * REFRESH_NS)
/* The share of their sum by which the intervals' errors may add up. */
#define MAX_DRIFT		0.1
#define MAX_PERCENT		110
/* The overlap of engines, in points, that is too small to put their union in doubt. */
#define OVERLAP_POINTS		0.5
#define MAX_MISSED		10
#define SAMPLE_ATTEMPTS		20
/* Only HBM is this wide. GDDR changes its clock with the load, and its peak with that. */
#define MIN_BUS_BITS		1024

#define BIT(event)		(1ULL << (event))

enum { RENDER, MEMORY, FIRST_VIDEO, NR_OLD_METERS = 19 };

/* The first and last metric of each run of meters. The first libraries lack the last two. */
static const unsigned int metric_ranges[][2] = {
	{ NVML_GPM_METRIC_GRAPHICS_UTIL,	NVML_GPM_METRIC_GRAPHICS_UTIL },
	{ NVML_GPM_METRIC_DRAM_BW_UTIL,		NVML_GPM_METRIC_DRAM_BW_UTIL },
	{ NVML_GPM_METRIC_NVDEC_0_UTIL,		NVML_GPM_METRIC_NVDEC_7_UTIL },
	{ NVML_GPM_METRIC_NVJPG_0_UTIL,		NVML_GPM_METRIC_NVJPG_7_UTIL },
	{ NVML_GPM_METRIC_NVOFA_0_UTIL,		NVML_GPM_METRIC_NVOFA_0_UTIL },
	{ NVML_GPM_METRIC_NVOFA_1_UTIL,		NVML_GPM_METRIC_NVOFA_1_UTIL },
	{ NVML_GPM_METRIC_NVENC_0_UTIL,		NVML_GPM_METRIC_NVENC_3_UTIL },
	{}
};

/**
 * struct group - what engines did in one interval
 * @ns: the busiest one's time, which is the least that their union can be
 * @highest: the busiest one's percentage
 * @sum: all percentages together; NAN if one is missing
 */
struct group {
	double ns;
	double highest;
	double sum;
};

bool gpm_is_supported(const struct nvml *nvml)
{
	struct nvml_gpm_support support = { .version = NVML_GPM_SUPPORT_VERSION };

	return !nvml->call.gpm_support(nvml->device, &support) && support.supported;
}

/* NVML refuses a sample while another thread takes one. A lock would let one GPU hang all. */
static int take_sample(struct gpm *gpm, int index)
{
	struct nvml_gpm_sample *sample = gpm->samples[index];
	const struct nvml *nvml = gpm->nvml;
	int status = NVML_ERROR_IN_USE;
	uint64_t before = 0;

	for (int attempt = 0; attempt < SAMPLE_ATTEMPTS && status == NVML_ERROR_IN_USE; attempt++) {
		usleep(attempt * 100);
		before = monotonic_ns();
		status = gpm->instance == WHOLE_GPU ?
			 nvml->call.gpm_sample(nvml->device, sample) :
			 nvml->call.gpm_mig_sample(nvml->device, gpm->instance, sample);
	}
	if (!status) {
		gpm->last = index;
		gpm->asked_at = before;
		gpm->last_at = (before + monotonic_ns()) / 2;
	}
	return status;
}

/* NVIDIA does not say what share of the bus a MIG instance's percentage refers to. */
static void find_peak_rate(struct gpm *gpm)
{
	const struct nvml *nvml = gpm->nvml;
	unsigned int bits;

	if (gpm->instance == WHOLE_GPU && !nvml->call.bus_width(nvml->device, &bits) &&
	    bits >= MIN_BUS_BITS &&
	    !nvml->call.max_clock(nvml->device, NVML_CLOCK_MEM, &gpm->memory_mhz))
		gpm->peak_rate = bits / 8 * 2e6 * gpm->memory_mhz;
}

/* Call gpm_stop() after a failure too. */
char *gpm_start(struct gpm *gpm, const struct nvml *nvml, int instance)
{
	int status = NVML_SUCCESS;

	*gpm = (struct gpm){ .nvml = nvml, .instance = instance };
	find_peak_rate(gpm);
	for (int i = 0; i < 3; i++)
		status = status ?: nvml->call.gpm_allocate(&gpm->samples[i]);
	status = status ?: take_sample(gpm, 0);
	gpm->first_at = gpm->last_at;
	return nvml_failure(nvml, status, "take a GPM sample");
}

void gpm_stop(struct gpm *gpm)
{
	for (int i = 0; i < 3 && gpm->samples[i]; i++)
		gpm->nvml->call.gpm_free(gpm->samples[i]);
	*gpm = (struct gpm){};
}

/* Returns the monotonic time up to which the last sample is sure to hold all work. */
uint64_t gpm_counted_until(const struct gpm *gpm)
{
	return earlier_by(gpm->asked_at, REFRESH_NS);
}

/* Returns the monotonic time that is best for gpm_read(). */
uint64_t gpm_next_sample(const struct gpm *gpm)
{
	uint64_t earliest = MAX(gpm->last_at + MIN_DISTANCE_NS, monotonic_ns());

	return earliest + PERIOD_NS - (earliest - gpm->first_at) % PERIOD_NS;
}

/* Fills in each meter's percentage from the sample @from to the last one, or NAN. */
static char *get_percentages(struct gpm *gpm, int from, double *percent)
{
	struct nvml_gpm_query query = {
		.version = NVML_GPM_METRICS_GET_VERSION,
		.from = gpm->samples[from],
		.to = gpm->samples[gpm->last],
	};
	int status;

	for (int range = 0; metric_ranges[range][0]; range++) {
		for (unsigned int id = metric_ranges[range][0]; id <= metric_ranges[range][1]; id++)
			query.metrics[query.count++].id = id;
	}
	status = gpm->nvml->call.gpm_metrics(&query);
	if (status) {
		query.count = NR_OLD_METERS;
		status = gpm->nvml->call.gpm_metrics(&query);
	}

	for (unsigned int i = 0; i < NR_GPM_METERS; i++) {
		bool valid = !status && i < query.count && !query.metrics[i].status;

		gpm->meters[i].supported |= valid;
		percent[i] = valid ? query.metrics[i].value : NAN;
	}
	return nvml_failure(gpm->nvml, status, "give GPM's metrics");
}

/*
 * Adds a meter's news to @group. @overall is its percentage of @span_ns since the first sample,
 * and @recent that of the last @interval_ns. Returns false if the two cannot both be right.
 */
static bool advance(struct gpm_meter *meter, double overall, double span_ns, double recent,
		    double interval_ns, struct group *group)
{
	double total_ns = overall / 100 * span_ns, recent_ns = recent / 100 * interval_ns;
	double owed_ns = total_ns - meter->fed_ns;
	bool behind = meter->missed;

	meter->present |= !isnan(overall);
	meter->missed = isnan(overall) ? meter->missed + 1 : 0;
	if (!meter->present)
		return true;
	meter->summed_ns = behind || isnan(recent) ? total_ns : meter->summed_ns + recent_ns;
	if (overall < 0 || overall > MAX_PERCENT || recent < 0 || recent > MAX_PERCENT ||
	    owed_ns < -TOLERANCE_NS || (!behind && fabs(owed_ns - recent_ns) > TOLERANCE_NS) ||
	    fabs(total_ns - meter->summed_ns) > TOLERANCE_NS + MAX_DRIFT * meter->summed_ns)
		return false;

	group->highest = fmax(group->highest, recent);
	group->sum += meter->missed ? NAN : recent;
	/* A total wavers with the samples' staleness, but an idle engine must stay at 0. */
	if (owed_ns > 0 && (recent || behind)) {
		meter->fed_ns += owed_ns;
		group->ns = fmax(group->ns, owed_ns);
	}
	return true;
}

/* Leaving an event out of "counting" flags its readers alone. */
static void report(struct gpu_pmu_feed_reading *reading, int event, double count, bool sure)
{
	if (reading->counting & BIT(event))
		reading->counts[event] = count;
	if (!sure)
		reading->counting &= ~BIT(event);
}

/* Percentages give a union only if one engine worked alone, or all of the time. */
static void report_union(struct gpu_pmu_feed_reading *reading, int event, struct group group)
{
	report(reading, event, group.ns,
	       !isnan(group.sum) && fmin(group.sum, 100) - group.highest <= OVERLAP_POINTS);
}

static bool memory_is_at_peak(const struct gpm *gpm)
{
	unsigned int mhz;

	return !gpm->nvml->call.clock(gpm->nvml->device, NVML_CLOCK_MEM, &mhz) &&
	       mhz >= 0.99 * gpm->memory_mhz;
}

static void report_groups(const struct gpm *gpm, const struct group *groups,
			  struct gpu_pmu_feed_reading *reading)
{
	struct group render = groups[RENDER], memory = groups[MEMORY], video = groups[FIRST_VIDEO];

	/* Every GPU has this meter, so the first sample is bad for the others too. */
	if (!gpm->meters[RENDER].present) {
		render.sum = NAN;
		video.sum = NAN;
	}
	report_union(reading, GPU_PMU_RENDER_BUSY, render);
	report_union(reading, GPU_PMU_MEDIA_BUSY, video);
	report_union(reading, GPU_PMU_ANY_BUSY, (struct group) {
		.ns = fmax(render.ns, video.ns),
		.highest = fmax(render.highest, video.highest),
		.sum = render.sum + video.sum,
	});
	report(reading, GPU_PMU_MEMORY, memory.ns / NSEC_PER_SEC * gpm->peak_rate,
	       gpm->peak_rate && gpm->meters[MEMORY].present && !isnan(memory.sum) &&
	       (!memory.ns || memory_is_at_peak(gpm)));
}

char *gpm_read(struct gpm *gpm, struct gpu_pmu_feed_reading *reading)
{
	double overall[NR_GPM_METERS], recent[NR_GPM_METERS];
	struct group groups[FIRST_VIDEO + 1] = {};
	uint64_t before_at = gpm->last_at;
	int before = gpm->last, status;
	char *failure;

	if (monotonic_ns() - before_at < MIN_DISTANCE_NS)
		return NULL;
	status = take_sample(gpm, before == 1 ? 2 : 1);
	if (status == NVML_ERROR_IN_USE) {
		reading->flags |= GPU_PMU_FEED_BLIND;
		return NULL;
	}
	failure = nvml_failure(gpm->nvml, status, "take a GPM sample") ?:
		  get_percentages(gpm, 0, overall) ?: get_percentages(gpm, before, recent);
	if (failure)
		return failure;

	for (int i = 0; i < NR_GPM_METERS; i++) {
		if (!advance(&gpm->meters[i], overall[i], gpm->last_at - gpm->first_at, recent[i],
			     gpm->last_at - before_at, &groups[MIN(i, FIRST_VIDEO)]))
			return format_text("GPM's figures contradict each other; starting afresh");
	}
	/* The first sample itself may be the bad one. */
	if (gpm->meters[RENDER].missed > MAX_MISSED)
		return format_text("GPM gives no busy time; starting afresh");
	report_groups(gpm, groups, reading);
	return NULL;
}

/* Only a pair of samples tells which metrics a partition has. */
static char *describe_partition(struct gpm *gpm, struct gpu_pmu_feed_description *description)
{
	struct gpu_pmu_feed_counter *counters = description->counters;
	double percent[NR_GPM_METERS];
	char *failure = nvml_failure(gpm->nvml, take_sample(gpm, 1), "take a GPM sample") ?:
			get_percentages(gpm, 0, percent);
	bool video = false;

	for (int i = FIRST_VIDEO; i < NR_GPM_METERS; i++)
		video |= gpm->meters[i].supported;

	description->partition = gpm->instance == WHOLE_GPU ? 0 : gpm->instance;
	description->method = GPU_PMU_FEED_COUNTER;
	description->delay_ns = DELAY_NS;
	snprintf(description->unseen, sizeof(description->unseen), "copy-engines%s",
		 video ? "" : " video-engines");
	counters[GPU_PMU_RENDER_BUSY] = BUSY_NS_COUNTER;
	counters[GPU_PMU_ANY_BUSY] = BUSY_NS_COUNTER;
	if (video)
		counters[GPU_PMU_MEDIA_BUSY] = BUSY_NS_COUNTER;
	if (gpm->peak_rate && gpm->meters[MEMORY].supported)
		counters[GPU_PMU_MEMORY] = (struct gpu_pmu_feed_counter) {
			.mul = 1, .div = 1, .max_rate = 2 * gpm->peak_rate,
		};
	return failure;
}

/* Adds the whole GPU, or each MIG instance. All share one wait, which holds up their readings. */
char *gpm_describe(const struct nvml *nvml, const struct mig *mig, struct fed_partitions *found)
{
	struct gpm *gpms = must(calloc(MAX_MIG_INSTANCES, sizeof(*gpms)));
	char *failure = NULL;
	size_t count = 0;

	if (!mig->enabled)
		failure = gpm_start(&gpms[count++], nvml, WHOLE_GPU);
	for (int instance = 0; !failure && instance < MAX_MIG_INSTANCES; instance++) {
		if (mig->instances & BIT(instance))
			failure = gpm_start(&gpms[count++], nvml, instance);
	}

	usleep(MIN_DISTANCE_NS / 1000);
	for (size_t i = 0; i < count; i++) {
		failure = failure ?:
			  describe_partition(&gpms[i], &add_partition(found)->description);
		gpm_stop(&gpms[i]);
	}
	free(gpms);
	return failure;
}
