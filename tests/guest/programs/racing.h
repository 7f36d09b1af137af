/* SPDX-License-Identifier: GPL-2.0 */
/* What the programs that race two CPUs against each other share. */
#ifndef RACING_H
#define RACING_H

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#define NR_THREADS	2

static inline unsigned long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* Each thread's argument is its CPU's number. */
static inline void start_on_each_cpu(pthread_t threads[NR_THREADS], void *(*function)(void *))
{
	for (long cpu = 0; cpu < NR_THREADS; cpu++) {
		pthread_attr_t attr;
		cpu_set_t set;

		CPU_ZERO(&set);
		CPU_SET(cpu, &set);
		pthread_attr_init(&attr);
		pthread_attr_setaffinity_np(&attr, sizeof(set), &set);
		errno = pthread_create(&threads[cpu], &attr, function, (void *)cpu);
		if (errno)
			err(1, "cannot start a thread on CPU %ld", cpu);
		pthread_attr_destroy(&attr);
	}
}

static inline void join_all(pthread_t threads[NR_THREADS])
{
	for (int cpu = 0; cpu < NR_THREADS; cpu++)
		pthread_join(threads[cpu], NULL);
}

static inline unsigned long long parse_number(const char *text)
{
	unsigned long long number;
	char *end;

	errno = 0;
	number = strtoull(text, &end, 0);
	if (errno || end == text || *end)
		errx(2, "'%s' is not a number", text);
	return number;
}

#endif
