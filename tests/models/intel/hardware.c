// SPDX-License-Identifier: GPL-2.0
/* The registers, what they count, and the rules for touching them. A breach warns. */

#include <linux/delay.h>
#include <linux/io.h>
#include <linux/math64.h>
#include <linux/timekeeping.h>

#include "model.h"

#define REGISTER_BYTES		SZ_4M

#define MIRROR_TARGET_WP1	0x000c60
#define RPM_CONFIG0		0x000d00
#define GMD_ID			0x000d8c
#define ACK_FROM_1270		0x000dfc
#define FORCEWAKE		0x00a188
#define OAG_ANY			0x00db80
#define OAG_MEDIA		0x00dba0
#define OAG_BLT			0x00dbbc
#define OAG_RENDER		0x00dbdc
#define TILE_COUNT		0x101800
#define DUMMY			0x130030
#define ACK_BEFORE_1270		0x130044
#define GT_CORE_STATUS		0x138060
#define RC6_RESIDENCY		0x138108
#define VF_CAPABILITY		0x1901f8
#define MEDIA_GMD_ID		0x380d8c

#define PONTE_VECCHIO		1260
#define METEOR_LAKE		1270
#define XE2			2000
#define LUNAR_LAKE		2004

#define CYCLES_PER_COUNT	16
#define RESIDENCY_NS		1280
#define DUMMY_WRITES		4
/* Less than one count of the fastest clock. */
#define RAM_STEP_NS		400

static const u32 counter_offsets[NR_GROUPS] = {
	[RENDER] = OAG_RENDER, [COPY] = OAG_BLT, [MEDIA] = OAG_MEDIA, [ANY] = OAG_ANY,
};

/* Warns only once, since a poll would repeat the breach every few milliseconds. */
static void require(struct gpu *gpu, bool condition, const char *breach, u32 detail)
{
	if (WARN(!condition && !gpu->broken_rule, "model_intel: %s: %#x\n", breach, detail))
		gpu->broken_rule = true;
}

static u32 reference_hz(const struct settings *set)
{
	static const u32 crystal_hz[8] = { 24000000, 19200000, 38400000, 25000000 };

	return crystal_hz[set->rpm_config0 >> 3 & 7] >> (3 - (set->rpm_config0 >> 1 & 3));
}

/* Adds to @ns what another module's engines have done since the last call. */
static void take_engine_work(struct tile *tile, u64 ns[NR_GROUPS])
{
	u32 any = MODEL_INTEL_RENDER | MODEL_INTEL_COPY;
	struct gpu *gpu = tile->gpu;
	u64 set_ns[MODEL_INTEL_SETS];

	if (!gpu->engines || tile != gpu->tiles)
		return;
	if (!gpu->set.any_omits_media)
		any |= MODEL_INTEL_MEDIA;

	gpu->engines->take_work(gpu->engines, set_ns);
	for (int set = 0; set < MODEL_INTEL_SETS; set++) {
		ns[RENDER] += set & MODEL_INTEL_RENDER ? set_ns[set] : 0;
		ns[COPY] += set & MODEL_INTEL_COPY ? set_ns[set] : 0;
		ns[MEDIA] += set & MODEL_INTEL_MEDIA ? set_ns[set] : 0;
		ns[ANY] += set & any ? set_ns[set] : 0;
	}
}

static void catch_up(struct tile *tile)
{
	u64 elapsed = max(ktime_get_mono_fast_ns(), tile->now) - tile->now;
	u64 engine_ns[NR_GROUPS] = {};

	take_engine_work(tile, engine_ns);
	tile->now += elapsed;
	/* A burst takes the GT out of RC6, although no read finds it so. */
	if (tile->in_rc6)
		tile->rc6_ns += elapsed - min(elapsed, tile->work_ns[ANY]);

	for (int group = 0; group < NR_GROUPS; group++) {
		u64 done = min(elapsed, tile->work_ns[group]);

		tile->work_ns[group] -= done;
		done += engine_ns[group];
		tile->truth.busy_ns[group] += done;
		tile->phase[group] += done * reference_hz(&tile->gpu->set);
		tile->counter[group] += div64_u64_rem(tile->phase[group],
						      (u64)CYCLES_PER_COUNT * NSEC_PER_SEC,
						      &tile->phase[group]);
	}
}

static void disturb_counters(struct tile *tile, enum aftermath aftermath)
{
	if (aftermath == COUNTS_KEPT)
		return;

	for (int group = 0; group < NR_GROUPS; group++) {
		/* Junk just ahead of the old value is the kind that could pass for work. */
		tile->counter[group] = aftermath == COUNTS_JUNK ? tile->counter[group] + 1000 : 0;
		tile->phase[group] = 0;
	}
}

static bool forcewake_held(const struct tile *tile)
{
	return tile->acknowledged | tile->gpu->set.forcewake_others;
}

static void update_rc6(struct tile *tile)
{
	bool napping = tile->nap_reads && !tile->reads_to_nap;
	bool in_rc6 = (tile->idle || napping) && !forcewake_held(tile);

	if (in_rc6 && !tile->in_rc6)
		disturb_counters(tile, tile->gpu->set.after_rc6);
	tile->in_rc6 = in_rc6;
}

static u32 counter_value(const struct tile *tile, enum group group)
{
	const struct settings *set = &tile->gpu->set;

	/* As on an Arc B580. */
	if (set->graphics >= XE2 && group != ANY)
		return 0;
	if (set->awake_read == AWAKE_READ_DEAD || set->dead_reads ||
	    (set->awake_read == AWAKE_READ_NEEDS_FORCEWAKE && !forcewake_held(tile)) ||
	    (tile->in_rc6 && set->rc6_read == RC6_READ_ZERO))
		return 0;
	return tile->counter[group];
}

/*
 * Returns whether this product has a register at @offset that may be read. Bits
 * beside each field are set, to catch a mask that is too wide.
 */
static bool register_value(const struct tile *tile, u32 offset, u32 *value)
{
	const struct settings *set = &tile->gpu->set;
	u32 state = tile->in_rc6 ? set->sleep_state : 0;
	bool modern = set->graphics >= METEOR_LAKE;

	for (int group = 0; group < NR_GROUPS; group++) {
		if (offset == counter_offsets[group]) {
			*value = counter_value(tile, group);
			return group != MEDIA || !modern;
		}
	}

	switch (offset) {
	case RPM_CONFIG0:
		*value = set->rpm_config0 | 0x1c1;
		return true;
	case GMD_ID:
		*value = set->gmd_id;
		return modern;
	case MEDIA_GMD_ID:
		*value = set->media_gmd_id;
		return modern;
	case TILE_COUNT:
		*value = (set->claimed_tiles - 1) << 8 | 0x10080;
		return set->graphics == PONTE_VECCHIO;
	case VF_CAPABILITY:
		*value = (set->function != PHYSICAL) | 0x2;
		return true;
	case GT_CORE_STATUS:
		*value = state | 0x78;
		return !modern;
	case MIRROR_TARGET_WP1:
		*value = state << 9 | 0x1900;
		return modern;
	case RC6_RESIDENCY:
		*value = div_u64(tile->rc6_ns, RESIDENCY_NS);
		return true;
	case ACK_BEFORE_1270:
	case ACK_FROM_1270:
		*value = tile->acknowledged | set->forcewake_others;
		return modern == (offset == ACK_FROM_1270);
	}
	return false;
}

static void copy_to_ram(struct tile *tile)
{
	static const u32 offsets[] = {
		OAG_RENDER, OAG_BLT, OAG_MEDIA, OAG_ANY, RPM_CONFIG0, GMD_ID, MEDIA_GMD_ID,
		TILE_COUNT, VF_CAPABILITY, RC6_RESIDENCY, GT_CORE_STATUS, MIRROR_TARGET_WP1,
	};
	struct gpu *gpu = tile->gpu;

	for (int i = 0; i < ARRAY_SIZE(offsets); i++) {
		u32 value;

		if (!register_value(tile, offsets[i], &value) || !gpu->powered)
			value = U32_MAX;
		writel(value, gpu->ram + (tile - gpu->tiles) * TILE_BYTES + offsets[i]);
	}
}

static unsigned long begin_change(struct tile *tile)
	__acquires(&tile->gpu->lock)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&tile->gpu->lock, flags);
	catch_up(tile);
	update_rc6(tile);
	return flags;
}

static void end_change(struct tile *tile, unsigned long flags)
	__releases(&tile->gpu->lock)
{
	update_rc6(tile);
	if (tile->gpu->ram)
		copy_to_ram(tile);
	raw_spin_unlock_irqrestore(&tile->gpu->lock, flags);
}

static void check_access(struct gpu *gpu, u32 offset)
{
	require(gpu, gpu->powered, "access while off or unbound", offset);
	require(gpu, gpu->set.function == PHYSICAL ||
		(gpu->set.function == VIRTUAL_IN_GUEST && offset == VF_CAPABILITY),
		"access to a virtual function", offset);
}

static void acknowledge(struct tile *tile)
{
	if (tile->stale_acks) {
		tile->stale_acks--;
		return;
	}
	tile->truth.wakes += tile->in_rc6 && tile->requested;
	tile->acknowledged = tile->requested;
}

/* What a read does besides giving a value. */
static void after_read(struct tile *tile, u32 offset)
{
	bool is_counter = offset >= OAG_ANY && offset <= OAG_RENDER;

	tile->truth.reads++;
	tile->dummy_writes = 0;
	if (is_counter && tile->gpu->set.dead_reads)
		tile->gpu->set.dead_reads--;

	/* No stay in RC6 is too short for the residency counter to show. */
	if (tile->in_rc6)
		tile->rc6_ns += RESIDENCY_NS;

	if (tile->in_rc6 && is_counter) {
		tile->truth.counter_reads_in_rc6++;
		if (tile->gpu->set.rc6_read == RC6_READ_WAKES) {
			tile->truth.wakes++;
			tile->idle = false;
		}
	}

	if (tile->reads_to_nap)
		tile->reads_to_nap--;
	else if (tile->nap_reads)
		tile->nap_reads--;
}

static u32 read_register(struct model_window *window, u32 offset)
{
	struct tile *tile = container_of(window, struct tile, window);
	unsigned long flags = begin_change(tile);
	struct gpu *gpu = tile->gpu;
	u32 value = 0;

	check_access(gpu, offset);
	require(gpu, gpu->set.graphics != LUNAR_LAKE || tile->dummy_writes >= DUMMY_WRITES,
		"read without its dummy writes", offset);

	if (offset == ACK_BEFORE_1270 || offset == ACK_FROM_1270)
		acknowledge(tile);
	require(gpu, register_value(tile, offset, &value), "forbidden read", offset);
	if (!gpu->powered || gpu->set.all_ones)
		value = U32_MAX;

	after_read(tile, offset);
	end_change(tile, flags);
	return value;
}

static void request_forcewake(struct tile *tile, u32 value)
{
	const struct settings *set = &tile->gpu->set;
	u32 mask = upper_16_bits(value), bits = lower_16_bits(value);

	/* Bit 0 is the driver's, whatever a test allows. */
	require(tile->gpu, mask && !((mask | bits) & (~set->forcewake_allowed | BIT(0))),
		"forbidden forcewake request", value);
	tile->requested = (tile->requested & ~mask) | (bits & mask);
	tile->stale_acks = set->ack_lag;
	/* Letting go takes effect whether or not anybody waits for it. */
	tile->acknowledged &= tile->requested;
}

static void write_register(struct model_window *window, u32 offset, u32 value)
{
	struct tile *tile = container_of(window, struct tile, window);
	unsigned long flags = begin_change(tile);
	struct gpu *gpu = tile->gpu;

	check_access(gpu, offset);
	if (offset == FORCEWAKE) {
		request_forcewake(tile, value);
		tile->dummy_writes = 0;
	} else {
		require(gpu, offset == DUMMY && !value && gpu->set.graphics == LUNAR_LAKE,
			"forbidden write", offset);
		tile->dummy_writes++;
	}
	end_change(tile, flags);
}

void hardware_set_power(struct gpu *gpu, bool on)
{
	for (int i = 0; i < gpu->set.tiles; i++) {
		struct tile *tile = &gpu->tiles[i];
		unsigned long flags = begin_change(tile);

		require(gpu, !tile->requested, "forcewake left held", tile->requested);
		gpu->power_ups += on && !gpu->powered;
		gpu->powered = on;
		tile->idle = false;
		if (!on)
			disturb_counters(tile, gpu->set.after_d3);
		end_change(tile, flags);
	}
}

void hardware_set_engines(struct gpu *gpu, struct model_intel_engines *engines)
{
	unsigned long flags = begin_change(gpu->tiles);

	gpu->engines = engines;
	end_change(gpu->tiles, flags);
}

void hardware_set_idle(struct tile *tile, bool idle)
{
	unsigned long flags = begin_change(tile);

	tile->idle = idle;
	end_change(tile, flags);
}

/* Puts a stay in RC6 between any two reads, however close together they are. */
void hardware_nap(struct tile *tile, u32 after_reads, u32 for_reads)
{
	unsigned long flags = begin_change(tile);

	tile->reads_to_nap = after_reads;
	tile->nap_reads = for_reads;
	end_change(tile, flags);
}

void hardware_reset(struct tile *tile)
{
	unsigned long flags = begin_change(tile);

	disturb_counters(tile, tile->gpu->set.after_reset);
	end_change(tile, flags);
}

/* Keeps the render group busy for good. */
void hardware_saturate(struct tile *tile)
{
	unsigned long flags = begin_change(tile);

	tile->work_ns[RENDER] = U64_MAX;
	tile->work_ns[ANY] = U64_MAX;
	end_change(tile, flags);
}

/* Gives each group its work, all starting now, and returns the longest time. */
static u32 start_work(struct tile *tile, const u32 ns[ANY])
{
	u32 longest = max3(ns[RENDER], ns[COPY], ns[MEDIA]);
	unsigned long flags = begin_change(tile);

	for (int group = 0; group < ANY; group++)
		tile->work_ns[group] = ns[group];
	tile->work_ns[ANY] = tile->gpu->set.any_omits_media ? max(ns[RENDER], ns[COPY]) : longest;
	end_change(tile, flags);
	return longest;
}

static void finish_work(struct tile *tile, u32 ns)
{
	u64 end = ktime_get_mono_fast_ns() + ns;

	fsleep(ns / NSEC_PER_USEC);
	while (ktime_get_mono_fast_ns() < end)
		cpu_relax();
	end_change(tile, begin_change(tile));
}

/*
 * Returns when the work is done. If the GT is idle, this is a burst that falls
 * between two reads. Memory does not follow the clock as a trapped register
 * does, so there the work goes in steps too small to look impossible.
 */
void hardware_work(struct tile *tile, const u32 ns[ANY])
{
	u32 limit = tile->gpu->ram ? RAM_STEP_NS : U32_MAX;
	u32 left[ANY], step[ANY];

	memcpy(left, ns, sizeof(left));
	while (left[RENDER] || left[COPY] || left[MEDIA]) {
		for (int group = 0; group < ANY; group++) {
			step[group] = min(left[group], limit);
			left[group] -= step[group];
		}
		finish_work(tile, start_work(tile, step));
		cond_resched();
	}
}

int hardware_add(struct gpu *gpu)
{
	if (gpu->set.in_ram) {
		gpu->ram = ioremap(gpu->bar.start, resource_size(&gpu->bar));
		if (!gpu->ram)
			return -ENOMEM;
	}

	gpu->broken_rule = false;
	gpu->power_ups = 0;
	for (int i = 0; i < gpu->set.tiles; i++) {
		struct tile *tile = &gpu->tiles[i];

		*tile = (struct tile) {
			.gpu = gpu,
			.window.start = gpu->bar.start + i * TILE_BYTES,
			.window.size = REGISTER_BYTES,
			.window.read = read_register,
			.window.write = write_register,
		};
		memset32(tile->counter, gpu->set.first_count, NR_GROUPS);
		model_window_add(&tile->window);
	}
	return 0;
}

void hardware_remove(struct gpu *gpu)
{
	for (int i = 0; i < gpu->set.tiles; i++)
		model_window_remove(&gpu->tiles[i].window);
	if (gpu->ram)
		iounmap(gpu->ram);
	gpu->ram = NULL;
}
