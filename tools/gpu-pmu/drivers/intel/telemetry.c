// SPDX-License-Identifier: GPL-2.0
/*
 * Decodes a Battlemage GPU's region of Intel's Platform Monitoring Technology. The layouts are
 * those of Intel's repositories Intel-PMT and compute-runtime.
 */

#include "drivers/intel/telemetry.h"

#define ENERGY_OFFSET		136
#define CLOCK_OFFSET		368
/*
 * A channel begins with the engines' reads of 32 and of 64 bytes, and their writes of the same.
 * The requests of the display and of the rest of the chip follow.
 */
#define CHANNELS_OFFSET		376
#define CHANNEL_SIZE		80
/* A bit for each pair of channels that exists. */
#define MASK_OFFSET		3688
/* On the larger chip, two pairs hold a count of each other's, so a sum needs both or neither. */
#define CROSSED_PAIRS		0xc0

static const struct telemetry_layout layouts[] = {
	{ 0x5e2f8210, 12, true,  276 },
	{ 0x5e2f8211, 12, false, 280 },
	{ 0x5e2f8311, 16, false, 280 },
	{}
};

/* The top two bits say which unit of the chip writes a region. 0 is the power controller. */
bool telemetry_has_traffic(uint32_t guid)
{
	return guid >> 30;
}

/* Returns NULL if @guid is not known. */
const struct telemetry_layout *telemetry_layout(uint32_t guid)
{
	for (const struct telemetry_layout *layout = layouts; layout->guid; layout++) {
		if (layout->guid == guid)
			return layout;
	}
	return NULL;
}

/* Each word of the region is a slow read from the GPU, so only NR_SPANS parts are read. */
struct telemetry_span telemetry_span(const struct telemetry_layout *layout, int index)
{
	size_t end = CHANNELS_OFFSET + layout->nr_channels * CHANNEL_SIZE;

	if (index)
		return (struct telemetry_span){ MASK_OFFSET, TELEMETRY_SIZE - MASK_OFFSET };
	return (struct telemetry_span){ ENERGY_OFFSET, end - ENERGY_OFFSET };
}

static uint64_t count_at(const struct telemetry_layout *layout, const uint8_t *bytes)
{
	uint64_t count = little_endian(bytes, 8);

	return layout->upper_first ? count << 32 | count >> 32 : count;
}

/* Adds up the requests of 32 and of 64 bytes that lie at @offset in each channel. */
static struct entry sum_channels(const struct telemetry_layout *layout, const uint8_t *bytes,
				 size_t offset)
{
	uint32_t mask = little_endian(bytes + MASK_OFFSET, 4), crossed = mask & CROSSED_PAIRS;
	struct entry sum = { .bits = 64 };

	if (!mask || mask >> layout->nr_channels / 2 || (crossed && crossed != CROSSED_PAIRS))
		return (struct entry){};
	for (unsigned int channel = 0; channel < layout->nr_channels; channel++) {
		const uint8_t *counts = bytes + CHANNELS_OFFSET + channel * CHANNEL_SIZE + offset;

		if (mask >> channel / 2 & 1)
			sum.value += count_at(layout, counts) + 2 * count_at(layout, counts + 8);
	}
	return sum;
}

void telemetry_decode(const struct telemetry_layout *layout, const uint8_t bytes[TELEMETRY_SIZE],
		      struct firmware_table *table)
{
	const uint8_t *pcie = bytes + layout->pcie_offset;
	uint64_t clock = count_at(layout, bytes + CLOCK_OFFSET);

	*table = (struct firmware_table) {
		.clock = { clock, clock ? 64 : 0 },
		.entries = {
			[TELEMETRY_READ] = sum_channels(layout, bytes, 0),
			[TELEMETRY_WRITE] = sum_channels(layout, bytes, 16),
			[TELEMETRY_PCIE_RX] = { count_at(layout, pcie), 64 },
			[TELEMETRY_PCIE_TX] = { count_at(layout, pcie + 8), 64 },
			[TELEMETRY_ENERGY] = { little_endian(bytes + ENERGY_OFFSET, 4), 32 },
		},
	};
}
