/* SPDX-License-Identifier: GPL-2.0 */
/* Decodes a Battlemage GPU's region of Intel's Platform Monitoring Technology. */
#ifndef TELEMETRY_H
#define TELEMETRY_H

#include "drivers/totals.h"

#define TELEMETRY_SIZE	3692
#define NR_SPANS	2
#define REQUEST_BYTES	32

/* The entries of the decoded table, which are all totals. */
enum telemetry_entry {
	/* The engines' traffic, in units of REQUEST_BYTES */
	TELEMETRY_READ,
	TELEMETRY_WRITE,
	/* In bytes */
	TELEMETRY_PCIE_RX,
	TELEMETRY_PCIE_TX,
	/* The package's energy, in 2^-14 J */
	TELEMETRY_ENERGY,
};

/* With @upper_first, the upper 32 bits of each 64-bit count are stored before the lower. */
struct telemetry_layout {
	uint32_t guid;
	unsigned int nr_channels;
	bool upper_first;
	unsigned int pcie_offset;
};

/* A part of the region that telemetry_decode() looks at. */
struct telemetry_span {
	size_t offset;
	size_t size;
};

bool telemetry_has_traffic(uint32_t guid);
const struct telemetry_layout *telemetry_layout(uint32_t guid);
struct telemetry_span telemetry_span(const struct telemetry_layout *layout, int index);
void telemetry_decode(const struct telemetry_layout *layout, const uint8_t bytes[TELEMETRY_SIZE],
		      struct firmware_table *table);

#endif
