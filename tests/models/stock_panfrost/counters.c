// SPDX-License-Identifier: GPL-2.0
/* A G52's counters: blocks of 64, of 32 bits each, which saturate and which a dump clears. */

#include <linux/bitops.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/string.h>

#include "counters.h"
#include "page_table.h"

#define BLOCK_COUNTERS	64
#define MAX_INSTANCES	16

unsigned short cores = 0x3;
module_param(cores, ushort, 0444);
MODULE_PARM_DESC(cores, "The mask of shader cores");

unsigned char slices = 1;
module_param(slices, byte, 0444);
MODULE_PARM_DESC(slices, "The number of L2 slices, up to 16");

static const struct {
	const char *name;
	enum block_kind kind;
	/* Where they differ, the second counter gets a quarter of the beats. */
	u8 counters[2];
} buses[] = {
	{ "memory-read", MEMORY_SYSTEM, { 32, 32 } },
	{ "memory-write", MEMORY_SYSTEM, { 47, 47 } },
	{ "load-store-read", SHADER_CORE, { 56, 56 } },
	{ "load-store-write", SHADER_CORE, { 61, 63 } },
	{ "texture-read", SHADER_CORE, { 58, 58 } },
	{ "tile-write", SHADER_CORE, { 62, 62 } },
};

static unsigned long beats_per_ms[ARRAY_SIZE(buses)];
module_param_array(beats_per_ms, ulong, NULL, 0644);
MODULE_PARM_DESC(beats_per_ms, "What a job moves on each bus");

static u32 enabled[NR_BLOCK_KINDS];
static u32 blocks[NR_BLOCK_KINDS][MAX_INSTANCES][BLOCK_COUNTERS];
/* The last of each is for any slot. */
static u64 true_ns[NR_SLOTS + 1], true_cycles[NR_SLOTS + 1];
static u64 true_beats[ARRAY_SIZE(buses)], dumps, saturations;

static unsigned long instances(enum block_kind kind)
{
	if (kind == MEMORY_SYSTEM)
		return GENMASK(clamp_val(slices, 1, MAX_INSTANCES) - 1, 0);
	return kind == SHADER_CORE ? cores : 1;
}

/* Spreads @amount over the instances. The first gets more than the rest. */
static void add(enum block_kind kind, unsigned int counter, u64 amount)
{
	unsigned long present = instances(kind), instance;
	u64 each = amount / (hweight_long(present) + 1);
	u64 part = amount - each * (hweight_long(present) - 1);

	if (!(enabled[kind] & BIT(counter / 4)))
		return;

	for_each_set_bit(instance, &present, MAX_INSTANCES) {
		u32 *value = &blocks[kind][instance][counter];

		saturations += *value < U32_MAX && *value + part >= U32_MAX;
		*value = min_t(u64, *value + part, U32_MAX);
		part = each;
	}
}

void counters_add_time(u64 ns, unsigned long running)
{
	static const u8 active[] = { 10, 18, 26, 6 };

	for (int slot = 0; running && slot <= NR_SLOTS; slot++) {
		u64 before = true_cycles[slot];

		if (slot < NR_SLOTS && !(running & BIT(slot)))
			continue;
		/* The clock runs at 800 MHz. */
		true_ns[slot] += ns;
		true_cycles[slot] = true_ns[slot] * 4 / 5;
		add(JOB_MANAGER, active[slot], true_cycles[slot] - before);
	}
}

void counters_add_traffic(u64 from_ns, u64 to_ns)
{
	for (int bus = 0; bus < ARRAY_SIZE(buses); bus++) {
		u64 rate = READ_ONCE(beats_per_ms[bus]);
		u64 beats = mul_u64_u64_div_u64(to_ns, rate, NSEC_PER_MSEC) -
			    mul_u64_u64_div_u64(from_ns, rate, NSEC_PER_MSEC);

		true_beats[bus] += beats;
		add(buses[bus].kind, buses[bus].counters[0], beats - beats / 4);
		add(buses[bus].kind, buses[bus].counters[1], beats / 4);
		/* After each counter of a core's reads comes one for those that missed L2. */
		if (buses[bus].counters[0] == 56 || buses[bus].counters[0] == 58)
			add(SHADER_CORE, buses[bus].counters[0] + 1, beats / 2);
	}
}

void counters_enable(const u32 masks[NR_BLOCK_KINDS])
{
	memcpy(enabled, masks, sizeof(enabled));
}

void counters_clear(void)
{
	for (int kind = 0; kind < NR_BLOCK_KINDS; kind++)
		memset(blocks[kind], 0, fls_long(instances(kind)) * sizeof(blocks[kind][0]));
}

/* A missing core keeps its place, which is not written. */
void counters_dump(u32 transtab, u32 address)
{
	for (int kind = 0; kind < NR_BLOCK_KINDS; kind++) {
		for (int i = 0; i < fls_long(instances(kind)); i++, address += sizeof(**blocks)) {
			u32 *block = page_table_look_up(transtab, address);

			if (WARN(!block, "a dump went to unmapped memory\n") ||
			    !(instances(kind) & BIT(i)))
				continue;
			memcpy(block, blocks[kind][i], sizeof(**blocks));
			block[2] = enabled[kind];
		}
	}
	counters_clear();
	dumps++;
}

void counters_show_truth(struct seq_file *file)
{
	for (int bus = 0; bus < ARRAY_SIZE(buses); bus++)
		seq_printf(file, "%s-beats %llu\n", buses[bus].name, true_beats[bus]);
	for (int slot = 0; slot < NR_SLOTS; slot++)
		seq_printf(file, "slot%d-cycles %llu\n", slot, true_cycles[slot]);
	seq_printf(file, "busy-cycles %llu\n", true_cycles[NR_SLOTS]);
	seq_printf(file, "dumps %llu\n", dumps);
	seq_printf(file, "saturations %llu\n", saturations);
}
