// SPDX-License-Identifier: GPL-2.0
/* Waiting for the next interval, or for a reason to stop. */

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/ticker.h"

static atomic_int stop_signal;
static atomic_bool child_changed;
static atomic_int command_pid;
static sigset_t caught;

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

struct timespec to_timespec(uint64_t ns)
{
	return (struct timespec){ ns / NSEC_PER_SEC, ns % NSEC_PER_SEC };
}

static struct timespec time_until(uint64_t deadline)
{
	uint64_t now = monotonic_ns();

	return to_timespec(deadline > now ? deadline - now : 0);
}

/* Like poll(), but until a monotonic time, which may be NEVER. Returns false at that time. */
bool poll_until(struct pollfd *inputs, size_t count, uint64_t deadline)
{
	struct timespec timeout = time_until(deadline);

	return ppoll(inputs, count, deadline == NEVER ? NULL : &timeout, NULL);
}

/* A terminal signals a whole process group, but tells only the session's leader of a hangup. */
static bool has_also_reached(pid_t pid, const siginfo_t *info)
{
	if (info->si_code != SI_KERNEL || getpgid(pid) != getpgrp())
		return false;
	return info->si_signo != SIGHUP || getsid(0) != getpid();
}

static void note_signal(int number, siginfo_t *info, void *context)
{
	pid_t pid = command_pid;
	int error = errno;

	(void)context;
	if (number == SIGCHLD) {
		child_changed = true;
		return;
	}
	stop_signal = number;
	if (pid && !has_also_reached(pid, info))
		kill(pid, number);
	errno = error;
}

static void catch_signal(int number)
{
	/* A request to stop must also end a write that is stuck. */
	struct sigaction old, action = {
		.sa_sigaction = note_signal,
		.sa_flags = SA_SIGINFO | (number == SIGCHLD ? SA_RESTART : 0),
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

/* Has @pid get each SIGINT, SIGTERM or SIGHUP once, also one that came earlier. 0 stops that. */
void ticker_pass_signals_to(pid_t pid)
{
	command_pid = pid;
	if (pid && stop_signal)
		kill(pid, stop_signal);
}

/* For a new process, in which our handler would swallow a signal that comes before the exec. */
void ticker_release_signals(void)
{
	for (int number = 1; number < NSIG; number++) {
		if (sigismember(&caught, number) > 0)
			signal(number, SIG_DFL);
	}
}

static bool must_stop(const struct ticker *ticker)
{
	return stop_signal && !ticker->endless;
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
	struct timespec timeout = time_until(MIN(ticker->alarm ?: NEVER, ticker->deadline));
	sigset_t usual;
	uint64_t now;

	for (unsigned int i = 0; i < ticker->nr_watched; i++)
		inputs[1 + i] = (struct pollfd){ .fd = ticker->watched[i], .events = POLLIN };

	/* No signal may slip in between the look at the flags and the sleep. */
	sigprocmask(SIG_BLOCK, &caught, &usual);
	if (!must_stop(ticker) && !child_changed)
		ppoll(inputs, 1 + ticker->nr_watched, &timeout, &usual);
	child_changed = false;
	sigprocmask(SIG_SETMASK, &usual, NULL);

	if (must_stop(ticker) || (inputs[0].revents & (POLLHUP | POLLERR)))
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
