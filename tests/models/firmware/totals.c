// SPDX-License-Identifier: GPL-2.0
/* Totals that rise at set rates, and the firmware's counts of them. */

#include <linux/ktime.h>
#include <linux/math64.h>
#include <linux/string.h>

#include "model.h"

u64 totals_truth(const struct totals *totals, unsigned int index, u64 time)
{
	const struct total *total = &totals->each[index];

	if (totals->paused)
		return total->base;
	return total->base + mul_u64_u64_div_u64(total->rate, time - totals->since, NSEC_PER_SEC);
}

/* Brings the firmware's counts up to the end of its last period. Returns the time. */
u64 totals_refresh(struct totals *totals)
{
	u64 now = ktime_get_ns();
	u64 tick = rounddown(now, totals->period_ns ?: 1);

	if (tick <= totals->refreshed || tick < totals->since)
		return now;

	totals->refreshed = tick;
	for (int i = 0; i < totals->count && !totals->frozen; i++)
		totals->each[i].shown = totals_truth(totals, i, tick) + totals->each[i].lead;
	return now;
}

/* Comes before any change. */
static void settle(struct totals *totals)
{
	u64 now = totals_refresh(totals);

	for (int i = 0; i < totals->count; i++)
		totals->each[i].base = totals_truth(totals, i, now);
	totals->since = now;
}

void totals_pause(struct totals *totals, bool paused)
{
	settle(totals);
	totals->paused = paused;
}

static void set_count(struct total *total, u64 count)
{
	total->lead = count - total->base;
	total->shown = count;
}

void totals_restart(struct totals *totals)
{
	settle(totals);
	for (int i = 0; i < totals->count; i++)
		set_count(&totals->each[i], 0);
}

/* @text has words of INDEX:VALUE, which take effect at one instant. */
int totals_command(struct totals *totals, const char *verb, char *text)
{
	unsigned int index;
	char *word;
	u64 value;

	settle(totals);
	while ((word = strsep(&text, " "))) {
		struct total *total;

		if (sscanf(word, "%u:%llu", &index, &value) != 2 || index >= MAX_TOTALS)
			return -EINVAL;

		totals->count = max(totals->count, index + 1);
		total = &totals->each[index];
		if (!strcmp(verb, "rate")) {
			total->rate = value;
		} else if (!strcmp(verb, "count")) {
			set_count(total, value);
		} else if (!strcmp(verb, "back")) {
			total->lead -= value;
			total->shown -= value;
		} else {
			return -EINVAL;
		}
	}
	return 0;
}
