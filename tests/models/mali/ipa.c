// SPDX-License-Identifier: GPL-2.0
/*
 * The IPA_CONTROL block of a CSF GPU: four blocks of eight slots, each of which
 * adds one counter into a 48-bit accumulator whenever a sample is taken.
 */

#include <linux/io.h>

#include "model.h"

#define COMMAND			0x000
#define STATUS			0x004
#define TIMER			0x008
#define SELECTS			0x010
#define SELECTS_END		0x030
#define VALUES			0x100

#define STATUS_COMMAND_ACTIVE	BIT(0)
#define STATUS_TIMER_ACTIVE	BIT(1)
#define STATUS_AUTO_ACTIVE	BIT(2)
#define STATUS_PROTECTED_MODE	BIT(8)
#define STATUS_RESET		BIT(9)

#define VALUE_MASK		GENMASK_ULL(47, 0)
#define HEADER_WORDS		4
#define NR_INDICES		192

enum { NO_COMMAND, APPLY, CLEAR, SAMPLE, PROTECTED_ACK, RESET_ACK };

static struct ipa *const ipa = &gpu.ipa;

#define for_each_slot() \
	for (struct ipa_slot *slot = ipa->slots; number_of(slot) < ARRAY_SIZE(ipa->slots); slot++)

static unsigned int number_of(const struct ipa_slot *slot)
{
	return slot - ipa->slots;
}

static enum ipa_block block_of(const struct ipa_slot *slot)
{
	return number_of(slot) / IPA_SLOTS;
}

/* Every other counter runs at a believable rate of its own, so a wrong index shows. */
static u64 junk(enum ipa_block block, u8 index, const u64 *work)
{
	return work[WORK_ACTIVE] * (1 + block * NR_INDICES + index) / 1021;
}

static u64 count_front_end(u8 index, const u64 *work)
{
	/* Of geometry, fragment and compute. Each READY_BLOCKED comes six later. */
	static const u8 queues_before_arch_13[] = { 16, 32, 24 };
	static const u8 queues_from_arch_13[] = { 64, 48, 32 };
	const u8 *queues = gpu_arch() < 13 ? queues_before_arch_13 : queues_from_arch_13;
	/* The G615 and G715 count some idle cycles as GPU_ACTIVE. */
	bool erratum = gpu_arch() == 11;
	u64 active = work[WORK_ACTIVE];

	if (index == 4)
		return erratum ? active + active / 16 : active;
	if (index == 6)
		return erratum ? active : active - active / 16;

	for (int i = 0; i < 3; i++) {
		if (index == queues[i])
			return work[WORK_GEOMETRY + i] + work[WORK_GEOMETRY_BLOCKED + i];
		if (index == queues[i] + 6)
			return work[WORK_GEOMETRY_BLOCKED + i];
	}
	return junk(BLOCK_CSHW, index, work);
}

static u64 count(enum ipa_block block, u8 index, const u64 *work)
{
	static const struct {
		enum ipa_block block;
		u8 index;
		enum work work;
	} buses[] = {
		{ BLOCK_SHADER, 56, WORK_LOAD_STORE_READ },
		{ BLOCK_SHADER, 58, WORK_TEXTURE_READ },
		{ BLOCK_SHADER, 61, WORK_LOAD_STORE_WRITE_OTHER },
		{ BLOCK_SHADER, 62, WORK_TILE_WRITE },
		{ BLOCK_SHADER, 63, WORK_LOAD_STORE_WRITE_BACK },
		{ BLOCK_MEMSYS, 32, WORK_MEMORY_READ },
		{ BLOCK_MEMSYS, 47, WORK_MEMORY_WRITE },
	};

	if (index < HEADER_WORDS)
		return 0;
	if (block == BLOCK_CSHW)
		return count_front_end(index, work);

	for (int i = 0; i < ARRAY_SIZE(buses); i++) {
		if (buses[i].block == block && buses[i].index == index)
			return work[buses[i].work];
	}
	return junk(block, index, work);
}

void ipa_count(const u64 work[NR_WORK])
{
	u64 limit = gpu.traits.unit_limit ?: U64_MAX;

	if (ipa->protected_mode || (ipa->reset && gpu.traits.reset_blocks))
		return;

	for_each_slot() {
		slot->unsampled += count(block_of(slot), slot->index, work);
		gpu.truth.forgotten += slot->unsampled > limit;
		slot->unsampled = min(slot->unsampled, limit);
	}
}

void ipa_cores_off(void)
{
	for_each_slot() {
		if (block_of(slot) == BLOCK_SHADER && slot->unsampled) {
			slot->unsampled = 0;
			gpu.truth.forgotten++;
		}
	}
}

static void accumulate(struct ipa_slot *slot)
{
	gpu.truth.wraps += slot->value + slot->sampled > VALUE_MASK;
	slot->value = (slot->value + slot->sampled) & VALUE_MASK;
	slot->sampled = 0;
}

/*
 * A carry is held back on request, so that it is sure to land amid the next read.
 * What lands is still of the same moment as the other values.
 */
void ipa_sample(void)
{
	for_each_slot() {
		slot->sampled += slot->unsampled;
		slot->unsampled = 0;
		if (!gpu.traits.tear_after_reads || (u32)slot->value + slot->sampled <= U32_MAX)
			accumulate(slot);
		else if (!slot->reads_until_carry)
			slot->reads_until_carry = gpu.traits.tear_after_reads;
	}
}

/*
 * Something has happened that may cost a reader the counts since the last SAMPLE,
 * and those of that SAMPLE too, if it was still reading them.
 */
void ipa_upset(void)
{
	gpu.truth.recoverable_ps -= gpu.last_recoverable_ps;
	gpu.last_recoverable_ps = 0;
	gpu.upset = true;
}

static void note_sample_command(void)
{
	u64 active_ps = gpu.truth.picoseconds[WORK_ACTIVE];

	gpu.last_recoverable_ps = gpu.upset ? 0 : active_ps - gpu.sampled_ps;
	gpu.truth.recoverable_ps += gpu.last_recoverable_ps;
	gpu.truth.samples++;
	gpu.sampled_ps = active_ps;
	gpu.upset = ipa->protected_mode || ipa->reset;
}

static void scramble(struct ipa_slot *slot)
{
	slot->value = (gpu.traits.undefined_value - 1009 * number_of(slot)) & VALUE_MASK;
}

void ipa_apply(void)
{
	for_each_slot() {
		u8 index = ipa->select[block_of(slot)] >> (8 * (number_of(slot) % IPA_SLOTS));

		violation(index >= NR_INDICES, "there is no counter %u", index);
		if (index == slot->index)
			continue;
		ipa_upset();
		slot->index = index;
		slot->unsampled = 0;
		slot->sampled = 0;
		if (gpu.traits.apply_scrambles)
			scramble(slot);
	}
}

void ipa_reset(void)
{
	ipa_upset();
	memset(ipa, 0, sizeof(*ipa));
	ipa->reset = true;
}

void ipa_lose_power(void)
{
	ipa_upset();
	memset(ipa, 0, sizeof(*ipa));
	for_each_slot()
		scramble(slot);
}

void ipa_finish_command(void)
{
	switch (ipa->command) {
	case APPLY:
		ipa_apply();
		break;
	case SAMPLE:
		ipa_sample();
		ipa->cores_to_sample = hweight64(gpu.traits.shader_present);
		note_sample_command();
		break;
	case PROTECTED_ACK:
		ipa->protected_mode = gpu.protected_mode;
		break;
	case RESET_ACK:
		ipa->reset = false;
		break;
	}
	ipa->command = NO_COMMAND;
}

static void start_command(u32 command)
{
	violation(ipa->command, "command %u while command %u is active", command, ipa->command);
	violation(command == NO_COMMAND || command == CLEAR || command > RESET_ACK,
		  "nobody knows what command %u does", command);
	violation(command == PROTECTED_ACK && gpu.protected_mode,
		  "protected mode is acknowledged before its end");

	ipa->command = command;
	ipa->command_reads_left = gpu.traits.command_reads;
	if (!ipa->command_reads_left && !ipa->stuck)
		ipa_finish_command();
}

static u32 read_status(void)
{
	if (ipa->command_reads_left)
		ipa->command_reads_left--;
	else if (!ipa->stuck)
		ipa_finish_command();

	return (ipa->command ? STATUS_COMMAND_ACTIVE : 0) |
	       (gpu.traits.unused_bits_set ? STATUS_TIMER_ACTIVE | STATUS_AUTO_ACTIVE : 0) |
	       (ipa->protected_mode ? STATUS_PROTECTED_MODE : 0) |
	       (ipa->reset ? STATUS_RESET : 0);
}

static u32 half(u64 value, u32 offset)
{
	return offset & 4 ? upper_32_bits(value) : lower_32_bits(value);
}

static u32 read_value(u32 offset)
{
	struct ipa_slot *slot = &ipa->slots[(offset - VALUES) / 8];
	u32 word = half(slot->value, offset);

	if (slot->reads_until_carry && !--slot->reads_until_carry) {
		accumulate(slot);
		gpu.truth.tears++;
	}
	if (gpu.traits.auto_sample_reads && ipa->cores_to_sample &&
	    ++ipa->value_reads >= gpu.traits.auto_sample_reads) {
		ipa->cores_to_sample--;
		ipa->value_reads = 0;
		ipa_sample();
	}
	return word;
}

static u64 *select_at(u32 offset)
{
	return offset >= SELECTS && offset < SELECTS_END ? &ipa->select[(offset - SELECTS) / 8] :
							   NULL;
}

u32 ipa_read(u32 offset)
{
	if (offset == STATUS)
		return read_status();
	if (offset >= VALUES)
		return read_value(offset);
	if (select_at(offset))
		return half(*select_at(offset), offset);

	violation(offset != TIMER, "IPA_CONTROL has nothing to read at %#x", offset);
	return 0;
}

void ipa_write(u32 offset, u32 value)
{
	u64 *select = select_at(offset);

	if (offset == COMMAND)
		start_command(value);
	else if (select && offset & 4)
		*select = (u64)value << 32 | lower_32_bits(*select);
	else if (select)
		*select = (u64)upper_32_bits(*select) << 32 | value;
	else	/* The timer has to stop before a reset, which only the driver could see to. */
		violation(offset != TIMER || value, "%#x written to IPA_CONTROL at %#x", value,
			  offset);
}

/* Memory keeps only the last command. Once that is SAMPLE, APPLY is taken as given. */
void ipa_take_selects(void __iomem *block)
{
	violation(readl(block + COMMAND) != SAMPLE, "the last command was not SAMPLE");
	ipa_write(TIMER, readl(block + TIMER));
	for (u32 offset = SELECTS; offset < SELECTS_END; offset += 4)
		ipa_write(offset, readl(block + offset));
	ipa_apply();
}

void ipa_show_values(void __iomem *block)
{
	for (u32 offset = VALUES; offset < IPA_SIZE; offset += 4)
		writel(read_value(offset), block + offset);
}
