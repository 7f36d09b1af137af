// SPDX-License-Identifier: GPL-2.0
/*
 * usage: race-reads FD READS TICK_NS
 *
 * Reads an open busy event from CPUs 0 and 1 at once, and fails if a count is
 * below an earlier one or grew faster than time. Prints a line after READS
 * reads, and goes on until its input ends.
 */

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "racing.h"

static int event_fd;
static unsigned long long wanted_reads, tick_ns;
static atomic_ullong reads, latest[NR_THREADS];
static atomic_bool stop;

static unsigned long long read_count(void)
{
	unsigned long long count;

	if (read(event_fd, &count, sizeof(count)) != sizeof(count))
		err(1, "read");
	return count;
}

static void *reader(void *argument)
{
	unsigned long long previous, previous_began;
	long cpu = (long)argument;

	previous_began = now_ns();
	previous = read_count();

	while (!stop) {
		unsigned long long others = latest[!cpu], began = now_ns();
		unsigned long long count = read_count();
		unsigned long long elapsed = now_ns() - previous_began;

		if (count < previous || count < others)
			errx(1, "%llu came after %llu, and after %llu on the other CPU", count,
			     previous, others);
		if (count - previous > elapsed + tick_ns)
			errx(1, "busy for %llu ns in %llu ns", count - previous, elapsed);

		latest[cpu] = count;
		previous = count;
		previous_began = began;
		if (++reads == wanted_reads)
			puts("enough");
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[NR_THREADS];

	if (argc != 4)
		errx(2, "usage: race-reads FD READS TICK_NS");
	event_fd = parse_number(argv[1]);
	wanted_reads = parse_number(argv[2]);
	tick_ns = parse_number(argv[3]);
	setlinebuf(stdout);

	start_on_each_cpu(threads, reader);
	while (getchar() != EOF)
		;
	stop = true;
	join_all(threads);
	printf("%llu reads\n", (unsigned long long)reads);
	return 0;
}
