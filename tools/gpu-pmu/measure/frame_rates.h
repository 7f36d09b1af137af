/* SPDX-License-Identifier: GPL-2.0 */
/* Each listed process's frames a second, interval by interval. */
#ifndef FRAME_RATES_H
#define FRAME_RATES_H

#include "measure/frames.h"
#include "measure/monitor.h"

/*
 * All zero to begin with. @each has the frames since @began. After the first update, call
 * frames_drain() when &frames.fd is readable.
 */
struct frame_rates {
	struct frames frames;
	struct frame *each;
	size_t count;
	uint64_t began;
};

void frame_rates_update(struct frame_rates *rates, const struct monitor *monitor);

#endif
