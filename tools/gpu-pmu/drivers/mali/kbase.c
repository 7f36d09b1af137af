// SPDX-License-Identifier: GPL-2.0
/*
 * Mali under Arm's kbase driver, through its counter interface, kinstr_prfcnt. A client of that
 * gets a file descriptor, the reader, with counts of its own, and does not keep the GPU awake.
 * Each /dev/maliN is a device with one partition. An open node or reader keeps the driver loaded,
 * so neither is held while no event is open.
 *
 * Where virtual machines share a GPU, Arm's arbiter grants it to each kbase in turn.
 */

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "drivers/mali/counters.h"
#include "drivers/mali/kbase_abi.h"

#define MAX_ABILITIES		256
/* Failed samples in a row, about a second's worth, after which we open a new reader. */
#define MAX_FAILED_SAMPLES	100
/* After a stall, a reading holds seconds of work. So convert_cycles() checks it, not the kernel. */
#define UNCHECKED_RATE		GPU_PMU_FEED_MAX_RATE
/* kbase takes a sample's times and its counts at slightly different moments. */
#define SKEW_NS			NSEC_PER_MSEC

static const struct front_end {
	unsigned long version_request;
	unsigned int major;
	/* The interface's minor versions in r42p0 and in r45p0. */
	unsigned int oldest_supported, first_with_states;
	bool is_csf;
} front_ends[] = {
	{ KBASE_JM_VERSION, 11, 37, 40, false },
	{ KBASE_CSF_VERSION, 1, 17, 21, true },
	{}
};

/**
 * struct kbase - one device
 * @is_csf: it has the Command Stream Frontend, not a Job Manager
 * @shows_protected: its samples tell when it ran protected content, which is not counted
 * @gpu_id: the register of that name
 * @l2_features: likewise
 * @counters: what to read; nothing of the front end if we give no busy time
 * @why_no_time: for CSF, the reason for giving no busy time, or NULL
 * @devfreq: the directory with its clock's rate, or NULL
 * @reader: our reader
 * @mapping: the reader's samples
 * @mapping_size: their length
 * @failed_samples: how many have failed in a row
 * @last_power: &sample.power of the last sample
 * @devfreq_hz: what devfreq said at the last sample, or 0
 */
struct kbase {
	bool is_csf;
	bool shows_protected;
	uint64_t gpu_id;
	uint32_t l2_features;
	struct mali_counters counters;
	const char *why_no_time;
	char *devfreq;
	int reader;
	char *mapping;
	size_t mapping_size;
	unsigned int failed_samples;
	uint32_t last_power;
	double devfreq_hz;
};

/* What every sample holds: a count of the clock's cycles or not, and so many counters a block. */
struct layout {
	bool has_cycles;
	unsigned int nr_counters[MALI_NR_BLOCKS];
};

/* What a sample says besides its counts. @power has KBASE_BLOCK_ON, _OFF, both or neither. */
struct sample {
	bool failed;
	uint64_t length_ns;
	uint64_t cycles;
	uint32_t power;
	bool was_protected;
};

static char *check_version(int node, struct kbase *kbase)
{
	for (const struct front_end *front = front_ends; front->major; front++) {
		struct kbase_version version = {};

		if (ioctl(node, front->version_request, &version))
			continue;
		if (version.major < front->major ||
		    (version.major == front->major && version.minor < front->oldest_supported))
			return format_text("its kbase is older than r42p0: the interface is %u.%u",
					   version.major, version.minor);
		kbase->is_csf = front->is_csf;
		kbase->shows_protected = front->is_csf && version.minor >= front->first_with_states;
		return NULL;
	}
	return errno_failure("ask for the version of kbase, which must be r42p0 or later");
}

static char *read_properties(int node, struct kbase *kbase)
{
	struct kbase_properties request = {};
	int size = ioctl(node, KBASE_PROPERTIES, &request);
	unsigned char *buffer;

	if (size < 0)
		return errno_failure("read its properties");
	buffer = must(calloc(size + 1, 1));
	request = (struct kbase_properties){ .buffer = (uintptr_t)buffer, .size = size };
	if (ioctl(node, KBASE_PROPERTIES, &request) < 0) {
		free(buffer);
		return errno_failure("read its properties");
	}

	/* kbase runs only on little-endian machines. */
	for (int at = 0, length; at + 4 <= size; at += 4 + length) {
		uint64_t value = 0;
		uint32_t key;

		memcpy(&key, buffer + at, 4);
		length = 1 << key % 4;
		if (at + 4 + length <= size)
			memcpy(&value, buffer + at + 4, length);
		if (key / 4 == KBASE_GPU_ID)
			kbase->gpu_id = value;
		if (key / 4 == KBASE_L2_FEATURES)
			kbase->l2_features = value;
	}
	free(buffer);
	return NULL;
}

static char *read_layout(int node, struct layout *layout)
{
	struct kbase_ability abilities[MAX_ABILITIES];
	struct kbase_list list = {};

	if (ioctl(node, KBASE_ENUMERATE, &list))
		return errno_failure("ask kbase for its counters");
	if (list.item_size != sizeof(*abilities) || list.count > MAX_ABILITIES)
		return format_text("kbase's list of counters has a layout that is unknown");
	list.items = (uintptr_t)abilities;
	if (ioctl(node, KBASE_ENUMERATE, &list))
		return errno_failure("ask kbase for its counters");

	for (const struct kbase_ability *item = abilities; item < abilities + list.count; item++) {
		if (item->type == KBASE_NR_CLOCKS)
			layout->has_cycles = item->nr_clocks;
		if (item->type == KBASE_BLOCK_KIND && item->block.nr_instances &&
		    item->block.kind < MALI_NR_BLOCKS)
			layout->nr_counters[item->block.kind] = item->block.nr_counters;
	}
	return NULL;
}

static bool block_has_terms(unsigned int nr_counters, const struct mali_term *terms)
{
	const struct mali_term *term;

	for_each_term(term, terms) {
		if (term->index >= nr_counters)
			return false;
	}
	return true;
}

static void choose_busy_time(const char *path, const struct layout *layout, struct kbase *kbase)
{
	const struct mali_term **terms = &kbase->counters.terms[MALI_FRONT_END];

	/* A Job Manager's busy time comes from gpu_pmu_kbase, at once and without a clock. */
	if (!kbase->is_csf) {
		*terms = NULL;
		return;
	}

	kbase->devfreq = find_first_path("%s/devfreq/*", path);
	if (!kbase->devfreq && !layout->has_cycles)
		kbase->why_no_time = "neither kbase nor devfreq gives its clock's rate";
	/* A value past the end of a block would be one of the next block's. */
	else if (!block_has_terms(layout->nr_counters[MALI_FRONT_END], *terms))
		kbase->why_no_time = "kbase gives too few of its front end's counters";
	if (kbase->why_no_time)
		*terms = NULL;
}

/* Fills in @kbase up to its devfreq, which the caller frees. None of this wakes the GPU. */
static char *identify(const char *path, int node, struct kbase *kbase)
{
	struct layout layout = {};
	char *failure = check_version(node, kbase) ?: read_properties(node, kbase) ?:
			mali_identify(kbase->gpu_id, &kbase->counters) ?:
			read_layout(node, &layout);

	if (!failure)
		choose_busy_time(path, &layout, kbase);
	return failure;
}

static int open_kbase(const char *path, char **failure)
{
	return open_node(path, "misc/mali*", "/dev", failure);
}

/*
 * An arbiter that takes the GPU by force discards the counts since the last sample. That leaves
 * no trace if the counters were off at that sample, nor before r45p0. A GPU that has devfreq
 * has no arbiter.
 */
static void describe_unseen(const char *path, const struct kbase *kbase,
			    struct gpu_pmu_feed_description *description)
{
	bool may_have_arbiter = !file_exists(path, "devfreq");

	snprintf(description->unseen, sizeof(description->unseen), "%s%s%s",
		 kbase->shows_protected ? "" : "protected-content",
		 !kbase->shows_protected && may_have_arbiter ? " " : "",
		 may_have_arbiter ? "work-cut-off-by-arbiter" : "");
}

static char *kbase_describe(const char *path, struct fed_partitions *found)
{
	struct gpu_pmu_feed_description *description = &add_partition(found)->description;
	const struct mali_term *term;
	struct kbase kbase = {};
	char *failure;
	int node = open_kbase(path, &failure);

	if (node < 0)
		return failure;
	failure = identify(path, node, &kbase) ?:
		  mali_describe_buses(&kbase.counters, kbase.l2_features, description);
	close(node);
	free(kbase.devfreq);
	if (failure)
		return failure;

	for_each_term(term, kbase.counters.terms[MALI_FRONT_END])
		description->counters[term->event] =
			(struct gpu_pmu_feed_counter){ 1, 1, UNCHECKED_RATE };
	if (kbase.why_no_time)
		notice("%s: no busy time, as %s", basename(path), kbase.why_no_time);
	describe_unseen(path, &kbase, description);
	return NULL;
}

static int command(const struct kbase *kbase, uint16_t code)
{
	return ioctl(kbase->reader, KBASE_COMMAND, &(struct kbase_command){ .command = code });
}

/*
 * A reader's first sample always says that the counters were off for a part of it, so its cycle
 * count gives no rate. Throw it away, or work that is already running would mark the busy time.
 */
static char *start_counting(const struct kbase *kbase)
{
	struct kbase_sample first;

	if (command(kbase, KBASE_START) || command(kbase, KBASE_SAMPLE_NOW) ||
	    ioctl(kbase->reader, KBASE_GET_SAMPLE, &first) ||
	    ioctl(kbase->reader, KBASE_PUT_SAMPLE, &first))
		return errno_failure("start kbase's counters");
	return NULL;
}

/*
 * Samples on command, unlike periodic ones, go on while the arbiter has the GPU elsewhere.
 * A device's first reader needs the GPU once, and waits for the arbiter to grant it.
 */
static char *open_reader(int node, struct kbase *kbase)
{
	struct kbase_request requests[MALI_NR_BLOCKS + 2] = { { .type = KBASE_MODE } };
	struct kbase_request *request = requests + 1;
	const struct mali_term *term;
	union kbase_set_up set_up;

	for (enum mali_block block = 0; block < MALI_NR_BLOCKS; block++) {
		if (!kbase->counters.terms[block])
			continue;
		*request = (struct kbase_request){ .type = KBASE_ENABLE, .block = block };
		for_each_term(term, kbase->counters.terms[block])
			request->counters[term->index / 64] |= 1ULL << term->index % 64;
		request++;
	}

	set_up.in.count = request + 1 - requests;
	set_up.in.item_size = sizeof(*requests);
	set_up.in.requests = (uintptr_t)requests;
	kbase->reader = ioctl(node, KBASE_SET_UP, &set_up);
	if (kbase->reader < 0)
		return errno_failure("get a counter reader from kbase");
	if (set_up.out.item_size != sizeof(struct kbase_metadata))
		return format_text("kbase's samples have a layout that is unknown");

	kbase->mapping_size = set_up.out.mapping_size;
	kbase->mapping = mmap(NULL, kbase->mapping_size, PROT_READ, MAP_SHARED, kbase->reader, 0);
	if (kbase->mapping == MAP_FAILED)
		return errno_failure("map kbase's samples");
	return start_counting(kbase);
}

static void kbase_stop(struct fed_partition *partition)
{
	struct kbase *kbase = partition->state;

	if (kbase->mapping != MAP_FAILED)
		munmap(kbase->mapping, kbase->mapping_size);
	if (kbase->reader >= 0)
		close(kbase->reader);
	free(kbase->devfreq);
}

static char *kbase_start(struct fed_partition *partition)
{
	struct kbase *kbase = partition->state;
	char *failure;
	int node = open_kbase(partition->path, &failure);

	if (node < 0)
		return failure;
	kbase->reader = -1;
	kbase->mapping = MAP_FAILED;
	failure = identify(partition->path, node, kbase) ?: open_reader(node, kbase);
	close(node);
	if (failure)
		kbase_stop(partition);
	return failure;
}

/* Returns NULL unless the mapping has @size bytes at @offset. */
static const void *mapped(const struct kbase *kbase, uint64_t offset, size_t size)
{
	if (offset % 8 || offset > kbase->mapping_size || size > kbase->mapping_size - offset)
		return NULL;
	return kbase->mapping + offset;
}

/* kbase lists cores and L2 slices that are outside the arbiter's grant too, but as zeros. */
static void add_block(const struct kbase *kbase, const struct kbase_metadata *item,
		      struct sample *sample, struct gpu_pmu_feed_reading *reading)
{
	const struct mali_term *term;

	if (item->block.kind >= MALI_NR_BLOCKS)
		return;
	/* Cores and further L2 slices can be off by themselves, so their state is not the GPU's. */
	if (!item->block.instance &&
	    (item->block.kind == MALI_FRONT_END || item->block.kind == MALI_MEMORY))
		sample->power |= item->block.state & (KBASE_BLOCK_ON | KBASE_BLOCK_OFF);
	sample->was_protected |= item->block.state & KBASE_BLOCK_PROTECTED;

	for_each_term(term, kbase->counters.terms[item->block.kind]) {
		const uint64_t *value = mapped(kbase, item->block.offset + 8ULL * term->index, 8);

		if (value)
			mali_add_term(term, *value, reading);
		sample->failed |= !value;
	}
}

static struct sample parse_sample(const struct kbase *kbase, uint64_t offset,
				  struct gpu_pmu_feed_reading *reading)
{
	const struct kbase_metadata *item;
	struct sample sample = {};

	while ((item = mapped(kbase, offset, sizeof(*item))) && item->type) {
		if (item->type == KBASE_SAMPLE) {
			sample.failed |= item->sample.flags & KBASE_SAMPLE_FAILED;
			sample.length_ns = item->sample.end_ns - item->sample.start_ns;
		} else if (item->type == KBASE_CLOCKS && item->clocks.count) {
			sample.cycles = item->clocks.cycles[0];
		} else if (item->type == KBASE_BLOCK) {
			add_block(kbase, item, &sample, reading);
		}
		offset += sizeof(*item);
	}
	sample.failed |= !item;
	return sample;
}

static double read_devfreq(const struct kbase *kbase)
{
	char *text = kbase->devfreq ? read_text(kbase->devfreq, "cur_freq") : NULL;
	double hz = text ? strtoull(text, NULL, 10) : 0;

	free(text);
	return hz;
}

/* Returns the clock's rate during a sample, or 0. Sets *@doubtful if it may have been another. */
static double find_rate(struct kbase *kbase, const struct sample *sample, bool *doubtful)
{
	double hz_before = kbase->devfreq_hz;

	kbase->devfreq_hz = read_devfreq(kbase);
	/* The cycle counter may stand still while counting is off. */
	if (sample->cycles && sample->length_ns && sample->power == KBASE_BLOCK_ON)
		return (double)sample->cycles * NSEC_PER_SEC / sample->length_ns;

	*doubtful = hz_before && hz_before != kbase->devfreq_hz;
	return kbase->devfreq_hz;
}

static void convert_cycles(struct kbase *kbase, const struct sample *sample,
			   struct gpu_pmu_feed_reading *reading)
{
	const struct mali_term *term;
	bool doubtful = false;
	double hz = find_rate(kbase, sample, &doubtful);

	for_each_term(term, kbase->counters.terms[MALI_FRONT_END]) {
		__u64 *count = &reading->counts[term->event];
		double ns = hz ? (double)*count * NSEC_PER_SEC / hz : INFINITY;
		/* A queue that was blocked for longer than it was active has wrapped, and fails. */
		bool possible = ns <= sample->length_ns * 1.01 + SKEW_NS;

		if (term->subtract || !*count)
			continue;
		if (doubtful || !possible)
			doubt_event(reading, term->event);
		*count = possible ? llround(ns) : 0;
	}
}

static char *take_sample(struct fed_partition *partition, struct gpu_pmu_feed_reading *reading)
{
	struct kbase *kbase = partition->state;
	struct kbase_sample handle;
	struct sample sample;

	if (command(kbase, KBASE_SAMPLE_NOW) || ioctl(kbase->reader, KBASE_GET_SAMPLE, &handle))
		return errno_failure("take a sample from kbase");
	sample = parse_sample(kbase, handle.offset, reading);
	sample.failed |= ioctl(kbase->reader, KBASE_PUT_SAMPLE, &handle);
	/* A sample's "off" only means that the counters were, so ask runtime PM. */
	if (gpu_is_suspended(partition->path))
		reading->flags |= GPU_PMU_FEED_SUSPENDED;

	/*
	 * A failed sample may be a copy of an earlier one. Failures can last until the last
	 * reader closes, but a new reader needs the GPU, so we first give them time to pass.
	 */
	if (sample.failed) {
		memset(reading->counts, 0, sizeof(reading->counts));
		reading->flags |= GPU_PMU_FEED_BLIND;
		return ++kbase->failed_samples < MAX_FAILED_SAMPLES ?
			       NULL : format_text("kbase keeps failing to read the counters");
	}
	kbase->failed_samples = 0;

	/*
	 * kbase reads the counters once more before it stops them, so a sample then shows both on
	 * and off. Going straight from on to off means that the arbiter took the GPU by force, and
	 * the counts since the last sample with it.
	 */
	if (sample.was_protected ||
	    (kbase->last_power == KBASE_BLOCK_ON && sample.power == KBASE_BLOCK_OFF))
		reading->flags |= GPU_PMU_FEED_LOST;
	kbase->last_power = sample.power;
	if (kbase->counters.terms[MALI_FRONT_END])
		convert_cycles(kbase, &sample, reading);
	return NULL;
}

/*
 * A sample that has the counters both on and off does not say which came last, and take_sample()
 * needs that to notice a loss in the next. So take a second sample at once, which does.
 */
static char *kbase_read(struct fed_partition *partition, struct gpu_pmu_feed_reading *reading)
{
	struct gpu_pmu_feed_reading second = *reading;
	struct kbase *kbase = partition->state;
	char *failure = take_sample(partition, reading);

	if (failure || kbase->failed_samples ||
	    kbase->last_power != (KBASE_BLOCK_ON | KBASE_BLOCK_OFF))
		return failure;

	failure = take_sample(partition, &second);
	reading->flags |= second.flags;
	reading->counting &= second.counting;
	for (int event = 0; event < GPU_PMU_FEED_NR_EVENTS; event++)
		reading->counts[event] += second.counts[event];
	return failure;
}

const struct feeder kbase_feeder = {
	.name = "kbase-counters",
	.own_event = GPU_PMU_MEMORY_READ,
	.state_size = sizeof(struct kbase),
	.describe = kbase_describe,
	.start = kbase_start,
	.read = kbase_read,
	.stop = kbase_stop,
};
