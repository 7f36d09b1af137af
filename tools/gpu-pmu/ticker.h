/* SPDX-License-Identifier: GPL-2.0 */
/* Waiting for the next interval, or for a reason to stop. */
#ifndef TICKER_H
#define TICKER_H

#include "util.h"

struct ticker {
	uint64_t interval_ns;
	uint64_t deadline;
};

enum wakeup {
	WAKE_TICK,
	/* Input, a child's exit or a resized terminal: the tick is still to come. */
	WAKE_EARLY,
	WAKE_STOP,
};

uint64_t monotonic_ns(void);
void ticker_start(struct ticker *ticker, uint64_t interval_ns);
enum wakeup ticker_wait(struct ticker *ticker, int terminal);
bool ticker_next(struct ticker *ticker);
int ticker_stop_signal(void);

#endif
