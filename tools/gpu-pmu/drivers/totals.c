// SPDX-License-Identifier: GPL-2.0
/* The arithmetic of totals that a GPU's firmware keeps, which can wrap, step back or jump. */

#include "drivers/totals.h"

/* The firmware and its driver each cache a table for some milliseconds, which blurs its time. */
#define SLACK_NS	(20 * NSEC_PER_MSEC)

uint64_t little_endian(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

	while (size--)
		value = value << 8 | bytes[size];
	return value;
}

/* Whether a total can have come from @from to @entry, and has had no time to wrap unseen. */
static bool follows(struct dated_value from, struct entry entry, uint64_t time_ns, double max_rate,
		    uint64_t *count)
{
	uint64_t mask = UINT64_MAX >> (64 - entry.bits);
	double most = max_rate * (time_ns - from.time_ns + SLACK_NS) / NSEC_PER_SEC;

	*count = (entry.value - from.value) & mask;
	return from.time_ns && *count <= most && most < mask / 2;
}

/*
 * Returns how far a total, which gains at most @max_rate in a second, has moved by @time_ns.
 *
 * A value that cannot follow from the last one counts nothing. The next reading shows whether it
 * was a glitch, which then loses no counts, or the total has started again from there.
 */
struct step total_follow(struct baseline *baseline, struct entry entry, uint64_t time_ns,
			 double max_rate)
{
	struct dated_value now = { entry.value, time_ns };
	struct step step = { .doubtful = baseline->interrupted };

	if (!entry.bits) {
		baseline->interrupted = true;
		return (struct step){ .doubtful = true };
	}
	if (baseline->good.time_ns &&
	    !follows(baseline->good, entry, time_ns, max_rate, &step.count) &&
	    !follows(baseline->odd, entry, time_ns, max_rate, &step.count)) {
		baseline->odd = now;
		baseline->interrupted = true;
		return (struct step){ .doubtful = true };
	}
	*baseline = (struct baseline){ .good = now };
	return step;
}
