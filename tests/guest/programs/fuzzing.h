/* SPDX-License-Identifier: GPL-2.0 */
/* What the fuzzers share: random numbers that a seed repeats, and the length of a run. */
#ifndef FUZZING_H
#define FUZZING_H

#include <stdbool.h>
#include <string.h>

#include "racing.h"

#define LENGTH(array)	((int)(sizeof(array) / sizeof((array)[0])))
#define PICK(array)	((array)[below(sizeof(array) / sizeof((array)[0]))])

/* However slow the machine, each CPU takes enough steps to reach every tally. */
#define MIN_STEPS	1500

static unsigned long long seed, deadline;
static __thread unsigned short random_state[3];

static inline void seed_thread(long number)
{
	unsigned long long own_seed = (seed * NR_THREADS + number) * 0x9e3779b97f4a7c15;

	memcpy(random_state, &own_seed, sizeof(random_state));
}

static inline unsigned int below(unsigned int limit)
{
	return nrand48(random_state) % limit;
}

static inline void take_steps(void (*step)(void))
{
	for (long taken = 0; taken < MIN_STEPS || now_ns() < deadline; taken++)
		step();
}

#endif
