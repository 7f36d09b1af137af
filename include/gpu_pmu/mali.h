/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which of a Mali's counters make up each event. The indices are those of Arm's libGPUCounters.
 * The modules and the tool include this, and it is not installed.
 */
#ifndef GPU_PMU_MALI_COUNTERS_H
#define GPU_PMU_MALI_COUNTERS_H

#include <linux/gpu_pmu.h>

#define MALI_CORE_BEAT_BYTES	16
/* A clock speeds up before we are told of it, so check counts against a rate above any Mali's. */
#define MALI_MAX_HZ		2000000000ULL
/* Four beats a cycle from each of at most 64 cores. */
#define MALI_MAX_BEATS_PER_SEC	(4 * 64 * MALI_MAX_HZ)

/* The kinds of counter block, in kbase's numbering. A GPU has a memory block for each L2 slice. */
enum mali_block { MALI_FRONT_END, MALI_TILER, MALI_MEMORY, MALI_CORE, MALI_NR_BLOCKS };

/* The counter at @index in each block of one kind adds to @event, or is taken from it. */
struct mali_term {
	__u8 event;
	__u8 index;
	__u8 subtract;
};

#define MALI_MAX_PRODUCTS	10
#define MALI_MAX_TERMS		7

/*
 * Products whose counters are alike. Each list ends with zeros. The front end counts cycles, and
 * the other blocks count beats, which are single transfers on a bus.
 */
struct mali_family {
	__u16 products[MALI_MAX_PRODUCTS + 1];
	struct mali_term terms[MALI_NR_BLOCKS][MALI_MAX_TERMS + 1];
};

#define MALI_ADD(event, index)	{ GPU_PMU_##event, index, 0 }
#define MALI_SUBTRACT(event, index)	{ GPU_PMU_##event, index, 1 }

#define MALI_JM(active)		{ MALI_ADD(RENDER_BUSY, active) }
/* A queue counts as active even while it is blocked, so that time is subtracted. */
#define MALI_CSF(active, geometry, fragment, compute, geometry_blocked, fragment_blocked,	\
		 compute_blocked) {								\
	MALI_ADD(RENDER_BUSY, active), MALI_ADD(GEOMETRY_BUSY, geometry),			\
	MALI_ADD(FRAGMENT_BUSY, fragment), MALI_ADD(COMPUTE_BUSY, compute),			\
	MALI_SUBTRACT(GEOMETRY_BUSY, geometry_blocked),						\
	MALI_SUBTRACT(FRAGMENT_BUSY, fragment_blocked),						\
	MALI_SUBTRACT(COMPUTE_BUSY, compute_blocked) }
#define MALI_ARCH10(active)	MALI_CSF(active, 16, 32, 24, 22, 38, 30)
#define MALI_ARCH13(active)	MALI_CSF(active, 64, 48, 32, 70, 54, 38)
#define MALI_BUS(read, write)	{ MALI_ADD(MEMORY_READ, read), MALI_ADD(MEMORY_WRITE, write) }
#define MALI_CORES(...) {							\
	MALI_ADD(TEXTURE_READ, 58), MALI_ADD(LOAD_STORE_READ, 56),		\
	MALI_ADD(LOAD_STORE_WRITE, 61), __VA_ARGS__ }
#define MALI_WHOLE_WRITES	MALI_CORES(MALI_ADD(TILE_WRITE, 62))
/* Most products split the load/store unit's writes between two counters. */
#define MALI_SPLIT_WRITES	MALI_CORES(MALI_ADD(LOAD_STORE_WRITE, 63), MALI_ADD(TILE_WRITE, 62))

/* The architecture's and the product's major numbers, or a Midgard's whole product number. */
static inline __u32 mali_product_of(__u64 gpu_id)
{
	__u16 number = gpu_id >> 16;

	/* An architecture of 15 announces an ID of 64 bits, with a byte for each field. */
	if (number >> 12 == 0xf)
		return (gpu_id >> 56) << 12 | (gpu_id >> 32 & 0xff);
	return number < 0x1000 || number == 0x6956 ? number : number & 0xf00f;
}

/* Whether it has the Command Stream Frontend, and not a Job Manager. */
static inline int mali_is_csf(const struct mali_family *family)
{
	return family->products[0] >= 0xa000;
}

/* Returns NULL for an unknown product. */
static inline const struct mali_family *mali_family_of(__u64 gpu_id)
{
	static const struct mali_family families[] = {
		/* T600, which has two numbers, T620, T760, T820, T830, T860, T880 */
		{ { 0x6956, 0x0600, 0x0620, 0x0750, 0x0820, 0x0830, 0x0860, 0x0880 },
		  { MALI_JM(6), {}, MALI_BUS(31, 30) } },
		/* T720 */
		{ { 0x0720 }, { MALI_JM(4), {}, MALI_BUS(5, 4) } },
		/* G71, G72 */
		{ { 0x6000, 0x6001 }, { MALI_JM(6), {}, MALI_BUS(32, 47), MALI_WHOLE_WRITES } },
		/* G51, G76, G52, G31, G77, G57, G78, G57, G68, G78AE */
		{ { 0x7000, 0x7001, 0x7002, 0x7003, 0x9000, 0x9001, 0x9002, 0x9003, 0x9004,
		    0x9005 },
		  { MALI_JM(6), {}, MALI_BUS(32, 47), MALI_SPLIT_WRITES } },
		/* G710, G510, G310, G610, G720, G620 */
		{ { 0xa002, 0xa003, 0xa004, 0xa007, 0xc000, 0xc001 },
		  { MALI_ARCH10(4), {}, MALI_BUS(32, 47), MALI_SPLIT_WRITES } },
		/* G715, G615. Counter 4 also counts some idle cycles, so take "any queue". */
		{ { 0xb002, 0xb003 },
		  { MALI_ARCH10(6), {}, MALI_BUS(32, 47), MALI_SPLIT_WRITES } },
		/* G725 and G925, G625 */
		{ { 0xd000, 0xd001 },
		  { MALI_ARCH13(4), {}, MALI_BUS(32, 47), MALI_SPLIT_WRITES } },
		/* G1-Ultra, G1-Premium, G1-Pro */
		{ { 0xe000, 0xe001, 0xe003 },
		  { MALI_ARCH13(4), {}, MALI_BUS(32, 47), MALI_WHOLE_WRITES } },
		{}
	};

	for (const struct mali_family *family = families; *family->products; family++) {
		for (const __u16 *product = family->products; *product; product++) {
			if (*product == mali_product_of(gpu_id))
				return family;
		}
	}
	return NULL;
}

/* The bytes in a beat of the external bus, or 0 if @l2_features cannot be right. */
static inline __u32 mali_bus_bytes(__u32 l2_features)
{
	unsigned int log2_bits = l2_features >> 24;

	return log2_bits < 3 || log2_bits > 12 ? 0 : (1U << log2_bits) / 8;
}

#endif
