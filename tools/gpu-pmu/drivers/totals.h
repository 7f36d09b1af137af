/* SPDX-License-Identifier: GPL-2.0 */
/* The arithmetic of totals that a GPU's firmware keeps, which can wrap, step back or jump. */
#ifndef TOTALS_H
#define TOTALS_H

#include "base/util.h"

#define MAX_ENTRIES	24

/* A number from the firmware. It wraps at @bits, which is 0 if the firmware has not given it. */
struct entry {
	uint64_t value;
	unsigned int bits;
};

/* @clock moves whenever the firmware writes the table. The vendor numbers the @entries. */
struct firmware_table {
	struct entry clock;
	struct entry entries[MAX_ENTRIES];
};

/* How far a total has moved. */
struct step {
	uint64_t count;
	bool doubtful;
};

/* A value, and the monotonic clock when it held; 0 for none. */
struct sighting {
	uint64_t value;
	uint64_t time_ns;
};

/**
 * struct baseline - what a total is counted from; all zero to begin with
 * @good: its last credible value
 * @odd: a later value that does not follow from @good
 * @interrupted: the last reading was odd or missing
 */
struct baseline {
	struct sighting good;
	struct sighting odd;
	bool interrupted;
};

uint64_t little_endian(const uint8_t *bytes, size_t size);
struct step total_follow(struct baseline *baseline, struct entry entry, uint64_t time_ns,
			 double max_rate);

#endif
