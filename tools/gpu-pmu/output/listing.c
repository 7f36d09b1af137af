// SPDX-License-Identifier: GPL-2.0
/* The indented lines of a name and a value that list and load print. */

#include <stdlib.h>
#include <string.h>

#include "output/listing.h"

#define INDENT	12
#define WIDTH	79

void print_field(const char *name, const char *value)
{
	printf("  %-*s %s\n", INDENT - 2, name, value);
}

static void print_events(const struct pmu *pmu)
{
	int column = printf("  %-*s", INDENT - 2, "events");
	glob_t paths;

	if (!pmu->offered) {
		puts(" none");
		return;
	}
	find_paths(&paths, PMU_DIRECTORY "/%s/events/*", pmu->name);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		const char *name = basename(paths.gl_pathv[i]);

		/* EVENT.unit is no event. */
		if (strchr(name, '.'))
			continue;
		if (column + 1 + strlen(name) > WIDTH)
			column = printf("\n%*s", INDENT, "") - 1;
		column += printf(" %s", name);
	}
	putchar('\n');
	globfree(&paths);
}

/* Prints the PMU's events, and any limits that it declares. */
void print_offer(const struct pmu *pmu)
{
	char *delay = format_text("%llu", pmu->delay_ns);

	print_events(pmu);
	if (pmu_misses_work(pmu))
		print_field("unseen", pmu->unseen);
	if (pmu->delay_ns)
		print_field("delay_ns", delay);
	free(delay);
}
