// SPDX-License-Identifier: GPL-2.0
/*
 * An AMD Instinct GPU's partitions and counts, from the totals in gpu_metrics. An XCC is one of
 * the GPU's compute dies, and each partition has an equal run of them.
 */

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "drivers/amd/instinct.h"
#include "drivers/amd/metrics.h"
#include "drivers/amd/sysfs.h"
#include "drivers/rest.h"

#define MODE_FILE		"current_compute_partition"
/* The driver sends no event when the partition mode changes, so the mode is polled. */
#define CHECK_MODE_NS		(2 * NSEC_PER_SEC)
/* A busy total gains the busy percentage once a millisecond, as AMD's amdsmi.h says. */
#define BUSY_COUNT_NS		10000
#define FULL_LOAD_RATE		(NSEC_PER_SEC / BUSY_COUNT_NS)
/* In percent of the time, a difference that is too small to put a figure in doubt. */
#define NEGLIGIBLE_PERCENT	2
/* Queues can move between GPUs while their number in the machine stays the same. */
#define RECOUNT_QUEUES_NS	NSEC_PER_SEC
/* The work of a queue that has gone can still show in the next two tables. */
#define QUEUE_KEPT_NS		(250 * NSEC_PER_MSEC)
/* The PCI id of the MI300A, whose energy total includes its CPU cores. */
#define MI300A_DEVICE		0x74a0

/* The value of SPX to QPX is the number of partitions. In CPX each XCC is a partition. */
enum mode { UNKNOWN_MODE, SPX, DPX, TPX, QPX, CPX };

/**
 * struct queue_count - ROCm's compute queues on one partition
 * @present: how many there are
 * @peak: the most that there were in about the last QUEUE_KEPT_NS
 * @peak_at: the monotonic clock when there were last that many
 */
struct queue_count {
	unsigned int present;
	unsigned int peak;
	uint64_t peak_at;
};

/**
 * struct instinct - what a GPU's partitions share
 * @inode: the inode of the gpu_metrics that gave @table. It changes when the driver is rebound.
 * @has_totals: that file could be decoded
 * @table: has each entry that the GPU has ever filled
 * @awaits_wakeup: there is no @table yet, since the GPU was suspended
 * @mode: the mode that was described
 * @xccs_each: how many XCCs each described partition has, or 0 if only their mean is known
 * @top_memory_mhz: the highest memory clock
 * @rocm: finds ROCm's queues
 * @queues: by partition; kept only if a partition has several XCCs
 * @queues_counted_at: the monotonic clock when @queues were last counted
 * @nr_machine_queues: how many queues all GPUs had then
 */
struct instinct {
	ino_t inode;
	bool has_totals;
	struct firmware_table table;
	bool awaits_wakeup;
	enum mode mode;
	unsigned int xccs_each;
	uint64_t top_memory_mhz;
	struct rocm rocm;
	struct queue_count queues[MAX_XCCS];
	uint64_t queues_counted_at;
	size_t nr_machine_queues;
};

/* Each GPU is fed by a thread of its own, so this is the state of one GPU. */
static __thread struct instinct gpu;

/* The driver says "UNKNOWN" while it switches, and nothing in a reset. The GPU must be awake. */
static enum mode read_mode(const char *path)
{
	static const char * const names[] = { "", "SPX", "DPX", "TPX", "QPX", "CPX" };
	char *name = read_text(path, MODE_FILE);
	enum mode mode = name ? CPX : UNKNOWN_MODE;

	while (mode && strcmp(name, names[mode]))
		mode--;
	free(name);
	return mode;
}

/* Returns why there is no table, or NULL. It wakes the GPU, or restarts its idle timer. */
char *read_metrics(const char *path, struct firmware_table *table, int *error)
{
	char *file = format_text("%s/gpu_metrics", path);
	uint8_t bytes[4096];
	ssize_t size = read_bytes(file, bytes, sizeof(bytes), 0);

	free(file);
	if (size >= 0)
		return metrics_decode(bytes, size, table);
	*error = -size;
	return format_text("cannot read gpu_metrics: %s", strerror(*error));
}

/* The file has a line such as "3: 1300Mhz *" for each level. Returns 0 without it. */
static uint64_t read_top_memory_clock(const char *path)
{
	char *levels = read_text(path, "pp_dpm_mclk");
	uint64_t top = 0;

	for (char *colon = levels; colon && (colon = strchr(colon, ':')); colon++)
		top = MAX(top, strtoull(colon + 1, NULL, 10));
	free(levels);
	return top;
}

/* Learns which totals the GPU has, once each time that it is bound. This never wakes it. */
static void examine(const char *path)
{
	char *file = format_text("%s/gpu_metrics", path), *refusal;
	struct stat status;
	bool exists = !stat(file, &status);
	int error = 0;

	free(file);
	if (exists && status.st_ino == gpu.inode)
		return;
	rocm_free(&gpu.rocm);
	gpu = (struct instinct){ .awaits_wakeup = exists && gpu_is_suspended(path) };
	if (!exists || gpu.awaits_wakeup)
		return;

	refusal = read_metrics(path, &gpu.table, &error);
	gpu.has_totals = !refusal;
	if (!error)
		gpu.inode = status.st_ino;
	if (gpu.has_totals && gpu.table.entries[METRIC_PEAK].bits)
		gpu.top_memory_mhz = read_top_memory_clock(path);
	free(refusal);
}

/* Whether the GPU is to be described again once it is awake. */
bool instinct_awaits_wakeup(void)
{
	return gpu.awaits_wakeup;
}

static bool is_filled(enum metric metric)
{
	return gpu.table.entries[metric].bits;
}

static struct gpu_pmu_feed_description *describe_part(struct fed_partitions *found,
						      unsigned int number)
{
	struct gpu_pmu_feed_description *description = &add_partition(found)->description;

	description->partition = number;
	description->method = GPU_PMU_FEED_COUNTER;
	description->delay_ns = FIRMWARE_DELAY_NS;
	return description;
}

static void add_unseen(struct gpu_pmu_feed_description *description, const char *words)
{
	size_t used = strlen(description->unseen);

	snprintf(description->unseen + used, sizeof(description->unseen) - used, "%s%s",
		 used ? " " : "", words);
}

/* These GPUs have no graphics, so all their work is compute. */
static struct gpu_pmu_feed_description *describe_xccs(struct fed_partitions *found,
						      unsigned int number)
{
	struct gpu_pmu_feed_description *description = describe_part(found, number);

	found->list[found->count - 1].identity = MAX(gpu.mode, SPX);
	description->counters[GPU_PMU_RENDER_BUSY] = FIRMWARE_COUNTER(BUSY_COUNT_NS, 1);
	description->counters[GPU_PMU_COMPUTE_BUSY] = FIRMWARE_COUNTER(BUSY_COUNT_NS, 1);
	description->counters[GPU_PMU_ANY_BUSY] = FIRMWARE_COUNTER(BUSY_COUNT_NS, 1);
	add_unseen(description, "copy-engines video-engines");
	return description;
}

static void describe_undivided(const char *path, struct gpu_pmu_feed_description *description)
{
	/* A count of memory traffic is the peak, in GB/s or bytes a nanosecond, for 10 us. */
	uint64_t memory_bytes = gpu.table.entries[METRIC_PEAK].value * BUSY_COUNT_NS;
	struct gpu_pmu_feed_counter *counters = description->counters;

	if (is_filled(METRIC_MEMORY) && memory_bytes && memory_bytes <= UINT32_MAX)
		counters[GPU_PMU_MEMORY] = FIRMWARE_COUNTER(memory_bytes, 1);
	if (is_filled(METRIC_LINK_RX) && is_filled(METRIC_LINK_TX)) {
		counters[GPU_PMU_LINK_RX] = FIRMWARE_COUNTER(1024, 1);
		counters[GPU_PMU_LINK_TX] = FIRMWARE_COUNTER(1024, 1);
	}
	for (int i = 0; i < NR_LIMITS; i++) {
		if (is_filled(METRIC_LIMIT + i))
			counters[GPU_PMU_THROTTLED_TIME] = FIRMWARE_COUNTER(NSEC_PER_MSEC, 1);
	}
	if (!is_filled(METRIC_ENERGY) || read_number(path, "device", 0) == MI300A_DEVICE)
		return;
	counters[GPU_PMU_ENERGY] = FIRMWARE_COUNTER(1000000, 1 << 16);
	if (rest_length(path, 0))
		add_unseen(description, UNSEEN_ENERGY);
}

/* Adds the partitions of a GPU that has totals. Returns false for any other. */
bool instinct_describe(const char *path, struct fed_partitions *found)
{
	bool can_split = file_exists(path, MODE_FILE);
	struct gpu_pmu_feed_description *whole;
	unsigned int nr_xccs, nr_parts;

	examine(path);
	if (can_split)
		found->again_ns = CHECK_MODE_NS + rest_length(path, 0);
	if (!gpu.has_totals)
		return false;

	if (can_split && !gpu_is_suspended(path))
		gpu.mode = read_mode(path) ?: gpu.mode;
	nr_xccs = metrics_count_xccs(&gpu.table);
	nr_parts = gpu.mode == CPX ? nr_xccs : MAX(gpu.mode, SPX);
	gpu.xccs_each = nr_xccs && nr_xccs % nr_parts == 0 ? nr_xccs / nr_parts : 0;

	if (gpu.xccs_each && nr_parts > 1) {
		for (unsigned int number = 0; number < nr_parts; number++)
			describe_xccs(found, number);
		whole = describe_part(found, GPU_PMU_WHOLE_GPU);
	} else {
		whole = describe_xccs(found, 0);
		whole->flags = GPU_PMU_FEED_WHOLE_DEVICE | GPU_PMU_FEED_PREFERRED;
		if (can_split && !gpu.xccs_each)
			add_unseen(whole, UNSEEN_XCCS);
	}
	describe_undivided(path, whole);
	if (!described_events(whole))
		found->count--;
	return true;
}

/* Keeps gpu.queues up to date. The costly count by partition is made only after a change. */
static void count_queues(const char *path)
{
	unsigned int nr_partitions = metrics_count_xccs(&gpu.table) / gpu.xccs_each;
	size_t nr_machine_queues = rocm_count_queues();
	uint64_t now = monotonic_ns();
	bool recount = nr_machine_queues != gpu.nr_machine_queues ||
		       now - gpu.queues_counted_at > RECOUNT_QUEUES_NS;

	if (recount) {
		gpu.nr_machine_queues = nr_machine_queues;
		gpu.queues_counted_at = now;
	}
	for (unsigned int number = 0; number < nr_partitions; number++) {
		struct queue_count *queues = &gpu.queues[number];

		if (recount)
			queues->present = rocm_count_compute_queues(&gpu.rocm, path, number);
		if (queues->present >= queues->peak || now - queues->peak_at > QUEUE_KEPT_NS) {
			queues->peak = queues->present;
			queues->peak_at = now;
		}
	}
}

static char *read_table(struct fed_partition *partition, struct firmware_table *table, int *error)
{
	char *failure = read_metrics(partition->path, table, error);
	enum mode mode;

	if (failure)
		return failure;
	mode = read_mode(partition->path);
	partition->outdated |= mode && mode != gpu.mode;
	for (enum metric metric = 0; metric < NR_METRICS; metric++) {
		if (table->entries[metric].bits && !is_filled(metric)) {
			gpu.table.entries[metric] = table->entries[metric];
			partition->outdated = true;
		}
	}
	/* With one XCC missing, the others would be taken for their neighbours. */
	if (metrics_count_xccs(table) != metrics_count_xccs(&gpu.table))
		memset(&table->entries[METRIC_XCC_BUSY], 0, MAX_XCCS * sizeof(struct entry));
	gpu.top_memory_mhz = MAX(gpu.top_memory_mhz, table->entries[METRIC_MEMORY_CLOCK].value);
	if (gpu.xccs_each > 1)
		count_queues(partition->path);
	return NULL;
}

/* The driver keeps a GPU awake for as long as a process that has used it through ROCm lives. */
static bool is_held(const char *path)
{
	return rocm_uses(&gpu.rocm, path);
}

/* Durations that may overlap. Their union lies between @longest and @sum. */
struct times {
	uint64_t longest;
	uint64_t sum;
	bool doubtful;
};

/* Combines the rises of the @count totals from @first on, less any that the GPU lacks. */
static struct times gather(const struct table_change *change, enum metric first, int count)
{
	struct times times = {};

	for (int i = 0; i < count; i++) {
		struct step step = change->steps[first + i];

		if (!is_filled(first + i))
			continue;
		times.longest = MAX(times.longest, step.count);
		times.sum += step.count;
		times.doubtful |= step.doubtful;
	}
	return times;
}

/* All three are in counts of the firmware, whose rounding can cost one at each end. */
static bool is_far_above(double high, double low, double whole_time)
{
	return high - low > 2 + whole_time * NEGLIGIBLE_PERCENT / 100;
}

static bool union_is_unknown(struct times times, double whole_time)
{
	return is_far_above(MIN(times.sum, whole_time), times.longest, whole_time);
}

/*
 * Whether a partition's XCCs were busy at the same moments. Their totals cannot show that, since
 * XCCs that take turns evenly have equal totals too. So this also asks where the work came from.
 *
 * A ROCm queue deals each dispatch's workgroups out over all XCCs, and the driver has each new
 * queue begin one XCC further on (init_mqd_v9_4_3()). Small dispatches thus load the XCCs unevenly,
 * unless there are queues enough to begin on each. With no queue, the work came through the
 * kernel's rings, each of which belongs to one XCC, or KFD hides the partition from us.
 */
static bool xccs_work_together(unsigned int number, struct times xccs, double whole_time)
{
	unsigned int nr_queues = gpu.queues[number].peak;

	if (!nr_queues || nr_queues >= gpu.xccs_each)
		return false;
	return !is_far_above(xccs.longest, (double)xccs.sum / gpu.xccs_each, whole_time);
}

static struct step busy_time(const struct fed_partition *partition,
			     const struct table_change *change)
{
	double whole_time = (double)change->elapsed_ns / BUSY_COUNT_NS;
	unsigned int number = partition->description.partition;
	struct step mean = change->steps[METRIC_BUSY];
	struct times xccs;

	/* Partitions work apart, so their mean is their union only if all are idle or all full. */
	if (!gpu.xccs_each) {
		mean.doubtful |= gpu.mode > SPX && mean.count &&
				 is_far_above(whole_time, mean.count, whole_time);
		return mean;
	}

	xccs = gather(change, METRIC_XCC_BUSY + number * gpu.xccs_each, gpu.xccs_each);
	if (!xccs_work_together(number, xccs, whole_time))
		xccs.doubtful |= union_is_unknown(xccs, whole_time);
	return (struct step){ xccs.longest, xccs.doubtful };
}

/* Busy totals that stand still are stuck if the table's momentary load says over 50 %. */
static bool busy_time_is_stuck(const struct table_change *change)
{
	struct times totals = gpu.xccs_each ? gather(change, METRIC_XCC_BUSY, MAX_XCCS) :
					      gather(change, METRIC_BUSY, 1);

	return change->elapsed_ns && !totals.sum && change->table->entries[METRIC_LOAD].value > 50;
}

static void count_busy_time(const struct fed_partition *partition,
			    const struct table_change *change,
			    struct gpu_pmu_feed_reading *reading)
{
	struct step busy = busy_time(partition, change);

	busy.doubtful |= busy_time_is_stuck(change);
	report_step(partition, reading, GPU_PMU_RENDER_BUSY, busy);
	report_step(partition, reading, GPU_PMU_COMPUTE_BUSY, busy);
	report_step(partition, reading, GPU_PMU_ANY_BUSY, busy);
}

static void count(const struct fed_partition *partition, const struct table_change *change,
		  struct gpu_pmu_feed_reading *reading)
{
	struct step memory = change->steps[METRIC_MEMORY];
	struct times limits = gather(change, METRIC_LIMIT, NR_LIMITS);

	if (partition->description.partition != GPU_PMU_WHOLE_GPU)
		count_busy_time(partition, change, reading);

	/* It is not known whether the percentage is of the peak at a lower clock. */
	memory.doubtful |= memory.count &&
			   change->table->entries[METRIC_MEMORY_CLOCK].value < gpu.top_memory_mhz;
	limits.doubtful |= union_is_unknown(limits, (double)change->elapsed_ns / NSEC_PER_MSEC);
	report_step(partition, reading, GPU_PMU_MEMORY, memory);
	report_step(partition, reading, GPU_PMU_THROTTLED_TIME,
		    (struct step){ limits.longest, limits.doubtful });
	report_step(partition, reading, GPU_PMU_LINK_RX, change->steps[METRIC_LINK_RX]);
	report_step(partition, reading, GPU_PMU_LINK_TX, change->steps[METRIC_LINK_TX]);
	report_step(partition, reading, GPU_PMU_ENERGY, energy_step(change, METRIC_ENERGY));
}

const struct firmware instinct_firmware = {
	.clock_ns = METRICS_CLOCK_NS,
	.max_rates = {
		[METRIC_BUSY ... METRIC_MEMORY] = 1.1 * FULL_LOAD_RATE,
		/* 4 kW, and 2 TB/s */
		[METRIC_ENERGY] = 4000 << 16,
		[METRIC_LINK_RX ... METRIC_LINK_TX] = 2e9,
		[METRIC_LIMIT ... METRIC_LIMIT + NR_LIMITS - 1] = 1100,
	},
	.work = METRIC_BUSY,
	.idle_rate = FULL_LOAD_RATE / 200,
	.read_table = read_table,
	.is_held = is_held,
	.count = count,
};
