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

/* @clock moves whenever the firmware writes the table. A decoder numbers the @entries. */
struct firmware_table {
	struct entry clock;
	struct entry entries[MAX_ENTRIES];
};

/* How far a total has risen between two tables. @doubtful means that @count may be wrong. */
struct step {
	uint64_t count;
	bool doubtful;
};

/* A value, and the monotonic time at which it was true. @time_ns is 0 if there is no value. */
struct dated_value {
	uint64_t value;
	uint64_t time_ns;
};

/**
 * struct baseline - what a total is counted from; all zero to begin with
 * @good: its last credible value
 * @odd: a later value that does not follow from @good
 * @interrupted: the last value was missing, or was put into @odd
 */
struct baseline {
	struct dated_value good;
	struct dated_value odd;
	bool interrupted;
};

uint64_t little_endian(const uint8_t *bytes, size_t size);
struct step total_follow(struct baseline *baseline, struct entry entry, uint64_t time_ns,
			 double max_rate);

#endif
