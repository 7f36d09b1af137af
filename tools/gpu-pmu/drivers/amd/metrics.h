/* SPDX-License-Identifier: GPL-2.0 */
/* Decodes amdgpu's file gpu_metrics. */
#ifndef AMD_METRICS_H
#define AMD_METRICS_H

#include "drivers/totals.h"

/* An XCC is a compute die. */
#define MAX_XCCS	8
/* The power and thermal limits that can hold the clock down. */
#define NR_LIMITS	5
#define METRICS_CLOCK_NS	10

/* The entries of the decoded table. The firmware adds to its totals once a millisecond. */
enum metric {
	/* The total of busy percentages. It is the mean of the XCCs. */
	METRIC_BUSY,
	/* The same for each XCC, in the order of the partitions */
	METRIC_XCC_BUSY,
	/* The total of memory traffic, in percent of METRIC_PEAK */
	METRIC_MEMORY = METRIC_XCC_BUSY + MAX_XCCS,
	/* In 2^-16 J */
	METRIC_ENERGY,
	/* In kilobytes, over all XGMI links */
	METRIC_LINK_RX,
	METRIC_LINK_TX,
	/* The milliseconds for which each power or thermal limit was in force */
	METRIC_LIMIT,
	METRIC_PCIE_REPLAYS = METRIC_LIMIT + NR_LIMITS,
	/* These are not totals: the load in percent, the peak in GB/s, and a clock in MHz. */
	METRIC_LOAD,
	METRIC_PEAK,
	METRIC_MEMORY_CLOCK,
	NR_METRICS
};

char *metrics_decode(const uint8_t *bytes, size_t size, struct firmware_table *table);
unsigned int metrics_count_xccs(const struct firmware_table *table);

#endif
