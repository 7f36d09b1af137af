// SPDX-License-Identifier: GPL-2.0
/*
 * Decodes amdgpu's file gpu_metrics, whose layouts are in the driver's kgd_pp_interface.h. The
 * driver leaves all bits set in a field that it does not fill.
 */

#include <assert.h>
#include <sys/param.h>

#include "drivers/amd/metrics.h"

static_assert(NR_METRICS <= MAX_ENTRIES, "raise MAX_ENTRIES");

#define HEADER_SIZE		4
#define NR_LINKS		8
#define NR_PARTITIONS		8
#define SELF_DESCRIBING		9

/* The byte offsets of version 1.@minor's fields, or 0. @xccs is for the first partition. */
static const struct layout {
	unsigned int minor, size;
	unsigned int clock, load, busy, energy;
	unsigned int replays, links;
	unsigned int limits, xccs, partition_size;
	unsigned int memory, peak, memory_clock;
} layouts[] = {
	{ 3,  120,  96, 16,  80, 24,   0,   0,  0,   0,   0,  0,  0,   0 },
	{ 4,  288, 232, 12,  56, 24,  88, 104,  0,   0,   0,  0,  0,   0 },
	{ 5,  360, 304, 12, 120, 88, 152, 176,  0,   0,   0,  0,  0,   0 },
	{ 6, 1664, 256, 12,  68, 16, 104, 128, 36, 416, 168,  0,  0,   0 },
	{ 7, 2208, 288, 12,  76, 24, 112, 136, 44, 448, 232, 80, 16, 336 },
	{ 8, 3872, 288, 12,  76, 24, 112, 136, 44, 464, 440, 80, 16, 336 },
	{}
};

/* From enum amdgpu_metrics_attr_id and enum amdgpu_metrics_attr_unit, for version 1.9. */
enum attribute_id {
	ID_LOAD = 4, ID_PEAK = 6, ID_ENERGY = 7, ID_FIRST_LIMIT = 10, ID_BUSY = 20, ID_MEMORY = 21,
	ID_REPLAYS = 25, ID_LINK_RX = 29, ID_LINK_TX = 30, ID_CLOCK = 32, ID_MEMORY_CLOCK = 37,
	ID_XCC_BUSY = 43,
};

enum attribute_unit {
	NO_UNIT = 0, MEGAHERTZ = 1, TEN_NANOSECONDS = 5, GIGABYTES_PER_SECOND = 8, KILOBYTES = 9,
	PERCENT = 10,
};

/* @count values of @width bytes each. */
struct values {
	const uint8_t *bytes;
	unsigned int width;
	unsigned int count;
};

static struct entry value_at(struct values values, unsigned int index)
{
	struct entry entry = { .bits = 8 * values.width };

	if (index >= values.count)
		return (struct entry){};
	entry.value = little_endian(values.bytes + index * values.width, values.width);
	if (entry.value == UINT64_MAX >> (64 - entry.bits))
		return (struct entry){};
	return entry;
}

/* Some totals have 32 bits in the firmware, and wrap there also in a wider field. */
static struct entry low_half(struct entry entry)
{
	return (struct entry){ (uint32_t)entry.value, MIN(entry.bits, 32) };
}

/* Treats 0 as not filled, where it cannot be true. An MI250's second die gives 0 energy. */
static struct entry unless_zero(struct entry entry)
{
	return entry.value ? entry : (struct entry){};
}

/* Later firmware has one value in place of the links, whose meaning is not known. */
static struct entry sum_of_links(struct values links)
{
	struct entry sum = {};

	for (unsigned int i = 0; links.count == NR_LINKS && i < NR_LINKS; i++) {
		sum.value += value_at(links, i).value;
		sum.bits = MAX(sum.bits, value_at(links, i).bits);
	}
	return sum;
}

unsigned int metrics_count_xccs(const struct firmware_table *table)
{
	unsigned int count = 0;

	while (count < MAX_XCCS && table->entries[METRIC_XCC_BUSY + count].bits)
		count++;
	return count;
}

/* Returns false if there are more XCCs than we have room for. */
static bool add_xccs(struct firmware_table *table, struct values xccs)
{
	for (unsigned int i = 0; i < xccs.count; i++) {
		unsigned int count = metrics_count_xccs(table);
		struct entry entry = low_half(value_at(xccs, i));

		if (entry.bits && count == MAX_XCCS)
			return false;
		if (entry.bits)
			table->entries[METRIC_XCC_BUSY + count] = entry;
	}
	return true;
}

/*
 * Stores a field, which @id and @unit name as version 1.9 does. A field in an unexpected unit is
 * ignored. Returns false if there are too many XCCs.
 */
static bool take_field(struct firmware_table *table, unsigned int id, unsigned int unit,
		       struct values values)
{
	struct entry *entries = table->entries, first = value_at(values, 0);
	/* Linux 7.3 has stopped calling a total of percentages a percentage. */
	bool is_plain = unit == NO_UNIT || unit == PERCENT;

	if (id == ID_XCC_BUSY && is_plain)
		return add_xccs(table, values);
	if ((id == ID_LINK_RX || id == ID_LINK_TX) && unit == KILOBYTES)
		entries[METRIC_LINK_RX + id - ID_LINK_RX] = sum_of_links(values);
	if (values.count != 1)
		return true;

	if (id == ID_CLOCK && unit == TEN_NANOSECONDS)
		table->clock = unless_zero(first);
	else if (id == ID_BUSY && is_plain)
		entries[METRIC_BUSY] = low_half(first);
	else if (id == ID_MEMORY && is_plain)
		entries[METRIC_MEMORY] = low_half(first);
	else if (id == ID_ENERGY && unit == NO_UNIT)
		entries[METRIC_ENERGY] = unless_zero(first);
	else if (id >= ID_FIRST_LIMIT && id < ID_FIRST_LIMIT + NR_LIMITS && unit == NO_UNIT)
		entries[METRIC_LIMIT + id - ID_FIRST_LIMIT] = low_half(first);
	else if (id == ID_REPLAYS && unit == NO_UNIT)
		entries[METRIC_PCIE_REPLAYS] = first;
	else if (id == ID_LOAD && unit == PERCENT)
		entries[METRIC_LOAD] = first;
	else if (id == ID_PEAK && unit == GIGABYTES_PER_SECOND)
		entries[METRIC_PEAK] = unless_zero(first);
	else if (id == ID_MEMORY_CLOCK && unit == MEGAHERTZ)
		entries[METRIC_MEMORY_CLOCK] = first;
	return true;
}

/*
 * Version 1.9 has a count of attributes, and then each with no padding: a 64-bit word with the
 * number of values in bits 9:0, the id in 19:10, the type in 23:20 and the unit in 31:24, and
 * the values. Types come in pairs of unsigned and signed, of 1, 2, 4 and 8 bytes.
 */
static bool decode_attributes(const uint8_t *bytes, size_t size, struct firmware_table *table)
{
	size_t at = HEADER_SIZE + 4;

	if (size < at)
		return false;
	for (uint32_t left = little_endian(bytes + HEADER_SIZE, 4); left; left--) {
		struct values values;
		uint64_t word;

		if (size - at < sizeof(word))
			return false;
		word = little_endian(bytes + at, sizeof(word));
		at += sizeof(word);
		values = (struct values){ bytes + at, 1 << (word >> 20 & 0xf) / 2, word & 0x3ff };
		if (word >> 32 || values.width > 8 || size - at < values.width * values.count)
			return false;
		at += values.width * values.count;
		if (!take_field(table, word >> 10 & 0x3ff, word >> 24, values))
			return false;
	}
	return at == size;
}

static bool decode_structure(const struct layout *layout, const uint8_t *bytes,
			     struct firmware_table *table)
{
	const struct {
		unsigned int id, unit, offset, width;
	} fields[] = {
		{ ID_CLOCK,	   TEN_NANOSECONDS,	 layout->clock,	       8 },
		{ ID_LOAD,	   PERCENT,		 layout->load,	       2 },
		{ ID_BUSY,	   PERCENT,		 layout->busy,	       4 },
		{ ID_ENERGY,	   NO_UNIT,		 layout->energy,       8 },
		{ ID_REPLAYS,	   NO_UNIT,		 layout->replays,      8 },
		{ ID_MEMORY,	   PERCENT,		 layout->memory,       4 },
		{ ID_PEAK,	   GIGABYTES_PER_SECOND, layout->peak,	       8 },
		{ ID_MEMORY_CLOCK, MEGAHERTZ,		 layout->memory_clock, 2 },
	};
	bool fits = true;

	for (size_t i = 0; i < sizeof(fields) / sizeof(*fields); i++) {
		if (fields[i].offset)
			take_field(table, fields[i].id, fields[i].unit,
				   (struct values){ bytes + fields[i].offset, fields[i].width, 1 });
	}
	for (unsigned int i = 0; layout->links && i < 2; i++) {
		const uint8_t *links = bytes + layout->links + i * 8 * NR_LINKS;

		take_field(table, ID_LINK_RX + i, KILOBYTES, (struct values){ links, 8, NR_LINKS });
	}
	for (unsigned int i = 0; layout->limits && i < NR_LIMITS; i++)
		take_field(table, ID_FIRST_LIMIT + i, NO_UNIT,
			   (struct values){ bytes + layout->limits + 4 * i, 4, 1 });
	for (unsigned int i = 0; layout->xccs && i < NR_PARTITIONS; i++) {
		const uint8_t *xccs = bytes + layout->xccs + i * layout->partition_size;

		fits &= add_xccs(table, (struct values){ xccs, 8, MAX_XCCS });
	}
	return fits;
}

/* Fills in @table from the file's @size @bytes. Returns why they are refused, or NULL. */
char *metrics_decode(const uint8_t *bytes, size_t size, struct firmware_table *table)
{
	const struct layout *layout = layouts;
	unsigned int major, minor;
	bool is_sound;

	*table = (struct firmware_table){};
	if (size < HEADER_SIZE || little_endian(bytes, 2) != size)
		return format_text("gpu_metrics does not have the size that it states");
	major = bytes[2];
	minor = bytes[3];
	while (layout->size && layout->minor != minor)
		layout++;
	if (major != 1 || (!layout->size && minor != SELF_DESCRIBING))
		return format_text("gpu_metrics %u.%u has no totals that we know", major, minor);

	if (layout->size)
		is_sound = size == layout->size && decode_structure(layout, bytes, table);
	else
		is_sound = decode_attributes(bytes, size, table);
	if (!is_sound)
		return format_text("gpu_metrics is not laid out as version 1.%u", minor);
	/* A Radeon or an MI100 has version 1.3 too. Its energy is stuck, or in another unit. */
	if (!table->entries[METRIC_BUSY].bits)
		return format_text("gpu_metrics 1.%u has no total of busy time on this GPU", minor);
	return NULL;
}
