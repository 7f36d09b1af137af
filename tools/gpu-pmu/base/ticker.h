/* SPDX-License-Identifier: GPL-2.0 */
/* Waiting for the next interval, or for a reason to stop. */
#ifndef TICKER_H
#define TICKER_H

#include <poll.h>
#include <sys/types.h>
#include <time.h>

#include "base/util.h"

#define MAX_WATCHED	4
#define NEVER		UINT64_MAX

/**
 * struct ticker - a series of intervals; times are those of monotonic_ns()
 * @interval_ns: their length
 * @deadline: the next tick
 * @alarm: when to wake early, or 0
 * @endless: ticker_wait() ignores SIGINT, SIGTERM and SIGHUP
 * @watched: the descriptors whose input wakes it early
 * @nr_watched: how many there are
 */
struct ticker {
	uint64_t interval_ns;
	uint64_t deadline;
	uint64_t alarm;
	bool endless;
	int watched[MAX_WATCHED];
	unsigned int nr_watched;
};

enum wakeup {
	WAKE_TICK,
	/* Input, the alarm, a child's exit or a resized terminal: the tick is still to come. */
	WAKE_EARLY,
	WAKE_STOP,
};

#define monotonic_ns()	clock_ns(CLOCK_MONOTONIC)

uint64_t clock_ns(clockid_t clock);
struct timespec to_timespec(uint64_t ns);
bool poll_until(struct pollfd *inputs, size_t count, uint64_t deadline);
void ticker_start(struct ticker *ticker, uint64_t interval_ns);
void ticker_pass_signals_to(pid_t pid);
void ticker_release_signals(void);
void ticker_watch(struct ticker *ticker, int fd);
enum wakeup ticker_wait(struct ticker *ticker, int terminal);
bool ticker_next(struct ticker *ticker);
int ticker_stop_signal(void);

#endif
