// SPDX-License-Identifier: GPL-2.0
/* Waiting for the next interval, or for a reason to stop. */

#include <assert.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "base/ticker.h"

static atomic_int stop_signal;
static atomic_bool child_changed;
static sigset_t caught;

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

/* Like poll(), but until a monotonic time, which may be NEVER. Returns false at that time. */
bool poll_until(struct pollfd *inputs, size_t count, uint64_t deadline)
{
	uint64_t now = monotonic_ns(), left = deadline > now ? deadline - now : 0;
	struct timespec timeout = { left / NSEC_PER_SEC, left % NSEC_PER_SEC };

	return ppoll(inputs, count, deadline == NEVER ? NULL : &timeout, NULL);
}

static void note_signal(int number)
{
	if (number == SIGCHLD)
		child_changed = true;
	else
		stop_signal = number;
}

static void catch_signal(int number)
{
	/* A request to stop must also end a write that is stuck. */
	struct sigaction old, action = {
		.sa_handler = note_signal,
		.sa_flags = number == SIGCHLD ? SA_RESTART : 0,
	};

	sigaction(number, NULL, &old);
	if (number == SIGHUP && old.sa_handler == SIG_IGN)
		return;
	sigaction(number, &action, NULL);
	sigaddset(&caught, number);
}

void ticker_start(struct ticker *ticker, uint64_t interval_ns)
{
	catch_signal(SIGINT);
	catch_signal(SIGTERM);
	catch_signal(SIGHUP);
	catch_signal(SIGCHLD);
	*ticker = (struct ticker) {
		.interval_ns = interval_ns,
		.deadline = monotonic_ns() + interval_ns,
	};
}

void ticker_watch(struct ticker *ticker, int fd)
{
	assert(ticker->nr_watched < MAX_WATCHED);
	ticker->watched[ticker->nr_watched++] = fd;
}

/* Also wakes for input on @terminal, unless that is -1. */
enum wakeup ticker_wait(struct ticker *ticker, int terminal)
{
	struct pollfd inputs[1 + MAX_WATCHED] = { { .fd = terminal, .events = POLLIN } };
	uint64_t now = monotonic_ns(), until = MIN(ticker->alarm ?: UINT64_MAX, ticker->deadline);
	uint64_t left = until > now ? until - now : 0;
	struct timespec timeout = { left / NSEC_PER_SEC, left % NSEC_PER_SEC };
	sigset_t usual;

	for (unsigned int i = 0; i < ticker->nr_watched; i++)
		inputs[1 + i] = (struct pollfd){ .fd = ticker->watched[i], .events = POLLIN };

	/* No signal may slip in between the look at the flags and the sleep. */
	sigprocmask(SIG_BLOCK, &caught, &usual);
	if (!stop_signal && !child_changed)
		ppoll(inputs, 1 + ticker->nr_watched, &timeout, &usual);
	child_changed = false;
	sigprocmask(SIG_SETMASK, &usual, NULL);

	if (stop_signal || (inputs[0].revents & (POLLHUP | POLLERR)))
		return WAKE_STOP;
	now = monotonic_ns();
	if (now < ticker->deadline)
		return WAKE_EARLY;

	/* After a stall, one long interval is better than a burst of empty ones. */
	ticker->deadline += ticker->interval_ns;
	if (ticker->deadline < now + ticker->interval_ns / 2)
		ticker->deadline = now + ticker->interval_ns;
	return WAKE_TICK;
}

/* Waits for the next tick, and returns false if told to stop. */
bool ticker_next(struct ticker *ticker)
{
	enum wakeup wakeup;

	do {
		wakeup = ticker_wait(ticker, -1);
	} while (wakeup == WAKE_EARLY);
	return wakeup == WAKE_TICK;
}

int ticker_stop_signal(void)
{
	return stop_signal;
}
