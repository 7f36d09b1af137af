// SPDX-License-Identifier: GPL-2.0
/* Has the GPUs' threads register in a fixed order, since PMUs are numbered as they come. */

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <time.h>

#include "base/ticker.h"
#include "measure/turn.h"

/* How long a GPU that is ready waits for one that is not. */
#define PATIENCE_NS	(2 * NSEC_PER_SEC)

/* @ready: its thread has described the GPU, and has only to register it. */
struct turn {
	TAILQ_ENTRY(turn) node;
	bool ready;
};

/* Protects the queue and its turns. It is never held during a call to a driver. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_ended = PTHREAD_COND_INITIALIZER;
static TAILQ_HEAD(, turn) queue = TAILQ_HEAD_INITIALIZER(queue);

struct turn *turn_take(void)
{
	struct turn *turn = must(calloc(1, sizeof(*turn)));

	pthread_mutex_lock(&lock);
	TAILQ_INSERT_TAIL(&queue, turn, node);
	pthread_mutex_unlock(&lock);
	return turn;
}

static bool is_first(const struct turn *turn, bool among_ready)
{
	const struct turn *first = TAILQ_FIRST(&queue);

	while (among_ready && !first->ready)
		first = TAILQ_NEXT(first, node);
	return first == turn;
}

static void wait_to_be_first(const struct turn *turn, bool among_ready)
{
	uint64_t end = monotonic_ns() + PATIENCE_NS;
	struct timespec deadline = { end / NSEC_PER_SEC, end % NSEC_PER_SEC };

	while (!is_first(turn, among_ready) &&
	       !pthread_cond_clockwait(&turn_ended, &lock, CLOCK_MONOTONIC, &deadline))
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
	TAILQ_REMOVE(&queue, turn, node);
	pthread_cond_broadcast(&turn_ended);
	pthread_mutex_unlock(&lock);
	free(turn);
}
