// SPDX-License-Identifier: GPL-2.0
/* Which counter of which block shows what, on each product. */

#include <linux/bitops.h>
#include <linux/math64.h>

#include "model.h"

#define G71	0x6000
#define G72	0x6001
#define G715	0xb002
#define G615	0xb003

static unsigned int product(const struct gpu *gpu)
{
	return gpu->traits.gpu_id >> 16 & 0xf00f;
}

unsigned int block_instances(const struct gpu *gpu, enum block_type type)
{
	const struct traits *traits = &gpu->traits;

	switch (type) {
	case MEMORY_SYSTEM:
		return traits->listed_slices ?: traits->slices;
	case SHADER_CORE:
		return traits->listed_cores ?: hweight64(traits->cores);
	case FIRMWARE:
		return is_csf(gpu) && traits->release == NEWEST_RELEASE;
	case STREAM_GROUP:
		return 8 * block_instances(gpu, FIRMWARE);
	default:
		return 1;
	}
}

unsigned int block_values(const struct gpu *gpu)
{
	if (gpu->traits.block_values)
		return gpu->traits.block_values;
	return architecture(gpu) >= 11 ? 128 : 64;
}

static bool is_granted(const struct gpu *gpu, enum block_type type, unsigned int instance)
{
	if (type == MEMORY_SYSTEM)
		return instance < gpu->traits.slices;
	if (type == SHADER_CORE && gpu->traits.listed_cores)
		return gpu->traits.cores & BIT_ULL(instance);
	return true;
}

/* @seen says whether counting has been on, off or both. */
u32 block_state(const struct gpu *gpu, enum block_type type, unsigned int instance, u32 seen)
{
	if (gpu->traits.release < 45)
		return 0;
	if (!(seen & STATE_ON))
		return seen;
	if (is_granted(gpu, type, instance))
		return seen | STATE_AVAILABLE | STATE_NORMAL;
	return STATE_UNAVAILABLE | (type == MEMORY_SYSTEM ? STATE_OFF : seen);
}

/* Every other counter moves with the work too, so that reading a wrong one shows. */
static u64 decoy(unsigned int counter, const struct counts *counts)
{
	return DIV_ROUND_UP_ULL(counts->busy_cycles[ANY_SLOT], counter);
}

static u64 job_manager_value(unsigned int counter, const struct counts *counts)
{
	if (counter == 6)
		return counts->busy_cycles[ANY_SLOT];
	for (int slot = 0; slot < NR_SLOTS; slot++)
		if (counter == 10 + 8 * slot)
			return counts->busy_cycles[slot];
	return decoy(counter, counts);
}

static u64 csf_value(const struct gpu *gpu, unsigned int counter, const struct counts *counts)
{
	static const u8 queues[][NR_SLOTS] = { { 32, 16, 24 }, { 48, 64, 32 } };
	u64 busy = counts->busy_cycles[ANY_SLOT];

	/* An erratum of these two makes the GPU look active in some idle cycles. */
	if (counter == 4 && (product(gpu) == G715 || product(gpu) == G615))
		return (busy + counts->clock_cycles) / 2;
	if (counter == 4 || counter == 6)
		return busy;

	for (int slot = 0; slot < NR_SLOTS; slot++) {
		unsigned int queued = queues[architecture(gpu) >= 13][slot];
		u64 running = counts->busy_cycles[slot];
		u64 blocked = gpu->traits.blocked && busy > running ? (busy - running) / 2 : 0;

		if (counter == queued)
			return running + blocked;
		if (counter == queued + 6)
			return blocked;
	}
	return decoy(counter, counts);
}

/* One of @ways parts of @total. The first gets more than the rest. */
static u64 share(u64 total, unsigned int part, unsigned int ways)
{
	u64 each = div_u64(total, ways + 1);

	return part ? each : total - each * (ways - 1);
}

static u64 core_value(const struct gpu *gpu, unsigned int instance, unsigned int counter,
		      const struct counts *counts)
{
	bool one_write_counter = product(gpu) == G71 || product(gpu) == G72 ||
				 architecture(gpu) == 14;
	u64 cores = gpu->traits.cores, written = counts->beats[LOAD_STORE_WRITE];
	unsigned int ways = hweight64(cores), part = instance;

	if (gpu->traits.listed_cores)
		part = hweight64(cores & (BIT_ULL(instance) - 1));

	switch (counter) {
	case 4:
		return counts->busy_cycles[0];
	case 22:
		return max(counts->busy_cycles[1], counts->busy_cycles[2]);
	case 56:
		return share(counts->beats[LOAD_STORE_READ], part, ways);
	case 57:
		return share(counts->beats[LOAD_STORE_READ], part, ways) / 2;
	case 58:
		return share(counts->beats[TEXTURE_READ], part, ways);
	case 59:
		return share(counts->beats[TEXTURE_READ], part, ways) / 2;
	case 61:
		return share(one_write_counter ? written : written / 4, part, ways);
	case 62:
		return share(counts->beats[TILE_WRITE], part, ways);
	case 63:
		if (!one_write_counter)
			return share(written - written / 4, part, ways);
	}
	return decoy(counter, counts);
}

/* @counter is 4 or more, since a header comes first. */
u64 block_value(const struct gpu *gpu, enum block_type type, unsigned int instance,
		unsigned int counter, const struct counts *counts)
{
	if (!is_granted(gpu, type, instance))
		return 0;
	if (type == FRONT_END)
		return is_csf(gpu) ? csf_value(gpu, counter, counts) :
				     job_manager_value(counter, counts);
	if (type == SHADER_CORE)
		return core_value(gpu, instance, counter, counts);
	if (type == MEMORY_SYSTEM && (counter == 32 || counter == 47))
		return share(counts->beats[counter == 32 ? MEMORY_READ : MEMORY_WRITE], instance,
			     gpu->traits.slices);
	return decoy(counter, counts);
}
