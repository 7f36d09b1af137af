// SPDX-License-Identifier: GPL-2.0
/* Which of a Mali's counters make up each event. The indices are those of Arm's libGPUCounters. */

#include "drivers/mali/counters.h"

#define CORE_BEAT_BYTES		16
/* Four beats a cycle from each of at most 64 cores, at 2 GHz. */
#define MAX_BEATS_PER_SEC	(4 * 64 * 2000000000ULL)

#define ADD(event, index)	{ GPU_PMU_##event, index, false }
#define SUBTRACT(event, index)	{ GPU_PMU_##event, index, true }

/* On a Job Manager, the cycles with any job on the GPU. */
static const struct mali_term jm_front[] = { ADD(RENDER_BUSY, 6), {} };
static const struct mali_term t720_front[] = { ADD(RENDER_BUSY, 4), {} };

/* A queue counts as active even while it is blocked, so that time is subtracted. */
static const struct mali_term g710_front[] = {
	ADD(RENDER_BUSY, 4),
	ADD(GEOMETRY_BUSY, 16), SUBTRACT(GEOMETRY_BUSY, 22),
	ADD(FRAGMENT_BUSY, 32), SUBTRACT(FRAGMENT_BUSY, 38),
	ADD(COMPUTE_BUSY, 24), SUBTRACT(COMPUTE_BUSY, 30),
	{}
};

/* Here counter 4 also counts some idle cycles, so take "any queue active". */
static const struct mali_term g715_front[] = {
	ADD(RENDER_BUSY, 6),
	ADD(GEOMETRY_BUSY, 16), SUBTRACT(GEOMETRY_BUSY, 22),
	ADD(FRAGMENT_BUSY, 32), SUBTRACT(FRAGMENT_BUSY, 38),
	ADD(COMPUTE_BUSY, 24), SUBTRACT(COMPUTE_BUSY, 30),
	{}
};

static const struct mali_term g725_front[] = {
	ADD(RENDER_BUSY, 4),
	ADD(GEOMETRY_BUSY, 64), SUBTRACT(GEOMETRY_BUSY, 70),
	ADD(FRAGMENT_BUSY, 48), SUBTRACT(FRAGMENT_BUSY, 54),
	ADD(COMPUTE_BUSY, 32), SUBTRACT(COMPUTE_BUSY, 38),
	{}
};

static const struct mali_term memory[] = { ADD(MEMORY_READ, 32), ADD(MEMORY_WRITE, 47), {} };
static const struct mali_term t600_memory[] = { ADD(MEMORY_READ, 31), ADD(MEMORY_WRITE, 30), {} };
static const struct mali_term t720_memory[] = { ADD(MEMORY_READ, 5), ADD(MEMORY_WRITE, 4), {} };

/* Most products split the load/store unit's writes between two counters. */
static const struct mali_term split_core[] = {
	ADD(TEXTURE_READ, 58), ADD(LOAD_STORE_READ, 56), ADD(TILE_WRITE, 62),
	ADD(LOAD_STORE_WRITE, 61), ADD(LOAD_STORE_WRITE, 63),
	{}
};

static const struct mali_term whole_core[] = {
	ADD(TEXTURE_READ, 58), ADD(LOAD_STORE_READ, 56), ADD(TILE_WRITE, 62),
	ADD(LOAD_STORE_WRITE, 61),
	{}
};

#define MAX_PRODUCTS	10

static const struct family {
	uint16_t products[MAX_PRODUCTS];
	const struct mali_term *front_end, *memory, *core;
} families[] = {
	/* T600, which has two numbers, T620, T760, T820, T830, T860, T880 */
	{ { 0x6956, 0x0600, 0x0620, 0x0750, 0x0820, 0x0830, 0x0860, 0x0880 },
	  jm_front, t600_memory, NULL },
	/* T720 */
	{ { 0x0720 }, t720_front, t720_memory, NULL },
	/* G71, G72 */
	{ { 0x6000, 0x6001 }, jm_front, memory, whole_core },
	/* G51, G76, G52, G31, G77, G57, G78, G57, G68, G78AE */
	{ { 0x7000, 0x7001, 0x7002, 0x7003, 0x9000, 0x9001, 0x9002, 0x9003, 0x9004, 0x9005 },
	  jm_front, memory, split_core },
	/* G710, G510, G310, G610, G720, G620 */
	{ { 0xa002, 0xa003, 0xa004, 0xa007, 0xc000, 0xc001 }, g710_front, memory, split_core },
	/* G715, G615 */
	{ { 0xb002, 0xb003 }, g715_front, memory, split_core },
	/* G725 and G925, G625 */
	{ { 0xd000, 0xd001 }, g725_front, memory, split_core },
	/* G1-Ultra, G1-Premium, G1-Pro */
	{ { 0xe000, 0xe001, 0xe003 }, g725_front, memory, whole_core },
	{}
};

/* The architecture's and the product's major numbers, or a Midgard's whole product number. */
static uint32_t product_of(uint64_t gpu_id)
{
	uint16_t number = gpu_id >> 16;

	/* An architecture of 15 announces an ID of 64 bits, with a byte for each field. */
	if (number >> 12 == 0xf)
		return (gpu_id >> 56) << 12 | (gpu_id >> 32 & 0xff);
	return number < 0x1000 || number == 0x6956 ? number : number & 0xf00f;
}

char *mali_identify(uint64_t gpu_id, struct mali_counters *counters)
{
	for (const struct family *family = families; family->memory; family++) {
		for (int i = 0; i < MAX_PRODUCTS && family->products[i]; i++) {
			if (family->products[i] != product_of(gpu_id))
				continue;
			counters->terms[MALI_FRONT_END] = family->front_end;
			counters->terms[MALI_MEMORY] = family->memory;
			counters->terms[MALI_CORE] = family->core;
			return NULL;
		}
	}
	return format_text("the counters of the Mali with GPU_ID 0x%08llx are unknown",
			   (unsigned long long)gpu_id);
}

static void describe_block(const struct mali_counters *counters, enum mali_block block,
			   uint32_t beat_bytes, struct gpu_pmu_feed_description *description)
{
	const struct mali_term *term;

	for_each_term(term, counters->terms[block])
		description->counters[term->event] =
			(struct gpu_pmu_feed_counter){ beat_bytes, 1, MAX_BEATS_PER_SEC };
}

char *mali_describe_buses(const struct mali_counters *counters, uint32_t l2_features,
			  struct gpu_pmu_feed_description *description)
{
	unsigned int log2_bus_bits = l2_features >> 24;

	if (log2_bus_bits < 3 || log2_bus_bits > 12)
		return format_text("its external bus cannot be 2^%u bits wide", log2_bus_bits);

	/* The PMU is shared with a tracepoint back end, and both drivers free what we have open. */
	description->flags = GPU_PMU_FEED_WHOLE_DEVICE | GPU_PMU_FEED_HOLDS_DRIVER;
	description->method = GPU_PMU_FEED_COUNTER;
	description->delay_ns = MALI_DELAY_NS;
	describe_block(counters, MALI_MEMORY, (1U << log2_bus_bits) / 8, description);
	describe_block(counters, MALI_CORE, CORE_BEAT_BYTES, description);
	return NULL;
}

void mali_add_term(const struct mali_term *term, uint64_t value,
		   struct gpu_pmu_feed_reading *reading)
{
	reading->counts[term->event] += term->subtract ? -value : value;
}
