// SPDX-License-Identifier: GPL-2.0
/* Has the GPUs' threads register in a fixed order, since PMUs are numbered as they come. */

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "base/ticker.h"
#include "measure/turn.h"

/* How long a GPU that is ready waits for one that is not. */
#define PATIENCE_NS	(2 * NSEC_PER_SEC)

/* @ready: its thread has described the GPU, and has only to register it. */
struct turn {
	struct turn *next;
	bool ready;
};

/* Protects the queue and its turns. Any thread takes it, but never during a call to a driver. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_ended;
static struct turn *queue;

static __constructor void use_monotonic_clock(void)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&turn_ended, &attributes);
}

/* Returns the link that leads to @turn, or for NULL the end of the queue. */
static struct turn **link_to(const struct turn *turn)
{
	struct turn **link = &queue;

	while (*link != turn)
		link = &(*link)->next;
	return link;
}

struct turn *turn_take(void)
{
	struct turn *turn = must(calloc(1, sizeof(*turn)));

	pthread_mutex_lock(&lock);
	*link_to(NULL) = turn;
	pthread_mutex_unlock(&lock);
	return turn;
}

static bool is_first(const struct turn *turn, bool among_ready)
{
	const struct turn *first = queue;

	while (among_ready && !first->ready)
		first = first->next;
	return first == turn;
}

static void wait_to_be_first(const struct turn *turn, bool among_ready)
{
	struct timespec deadline = to_timespec(monotonic_ns() + PATIENCE_NS);

	while (!is_first(turn, among_ready) &&
	       !pthread_cond_timedwait(&turn_ended, &lock, &deadline))
		;
}

void turn_wait(struct turn *turn)
{
	pthread_mutex_lock(&lock);
	turn->ready = true;
	wait_to_be_first(turn, false);
	/* Those that give up on a GPU that hangs still keep their order among themselves. */
	wait_to_be_first(turn, true);
	pthread_mutex_unlock(&lock);
}

void turn_end(struct turn *turn)
{
	pthread_mutex_lock(&lock);
	*link_to(turn) = turn->next;
	pthread_cond_broadcast(&turn_ended);
	pthread_mutex_unlock(&lock);
	free(turn);
}
