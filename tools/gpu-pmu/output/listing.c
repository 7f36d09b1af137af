// SPDX-License-Identifier: GPL-2.0
/* The indented lines of a name and a value that list and load print. */

#include <stdlib.h>
#include <string.h>

#include "output/listing.h"

#define INDENT	12
#define WIDTH	79

void print_line(const char *name, const char *value)
{
	print_printable(stdout, "  %-*s %s\n", INDENT - 2, name, value);
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char * const *)a, *(char * const *)b);
}

static void print_events(uint64_t set)
{
	int column = printf("  %-*s", INDENT - 2, "events");
	const char *names[MAX_EVENTS];
	enum event event;
	size_t count = 0;

	for_each_event(event, set)
		names[count++] = events[event].name;
	qsort(names, count, sizeof(*names), compare_names);
	for (size_t i = 0; i < count; i++) {
		if (column + 1 + strlen(names[i]) > WIDTH)
			column = printf("\n%*s", INDENT, "") - 1;
		column += printf(" %s", names[i]);
	}
	puts(count ? "" : " none");
}

/* Prints a partition's number and source. */
void print_source(const struct partition *part)
{
	printf("  %-*s %u%s\n", INDENT - 2, "partition", part->number,
	       is_whole_gpu(part) ? ", the whole GPU" : "");
	print_line("source", part->source.name);
	print_line("method", part->source.method);
}

/* Prints the PMU's events, and any limits that it declares. */
void print_offer(const struct partition *part)
{
	print_events(part->source.offered);
	if (source_misses_work(part))
		print_line("unseen", part->source.unseen);
	if (part->source.delay_ns)
		printf("  %-*s %llu\n", INDENT - 2, "delay_ns",
		       (unsigned long long)part->source.delay_ns);
}
