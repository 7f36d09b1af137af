// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu list */

#include <stdlib.h>
#include <string.h>

#include "commands.h"

#define INDENT	12
#define WIDTH	79

static void print_field(const char *name, const char *value)
{
	printf("  %-*s %s\n", INDENT - 2, name, value);
}

static void print_events(const struct pmu *pmu)
{
	int column = printf("  %-*s", INDENT - 2, "events");
	glob_t paths;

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
	puts(paths.gl_pathc ? "" : " none");
	globfree(&paths);
}

void run_list(const struct options *options)
{
	struct pmu *pmus;
	size_t count = pmu_find_all(&pmus);

	(void)options;
	if (!count)
		die(NO_PMU);

	for (struct pmu *pmu = pmus; pmu < pmus + count; pmu++) {
		printf("%s%s\n", pmu == pmus ? "" : "\n", pmu->name);
		print_field("device", pmu->device);
		print_field("partition", pmu->partition);
		print_field("source", pmu->source);
		print_field("method", pmu->method);
		print_field("state", pmu->state);
		print_events(pmu);
		pmu_free(pmu);
	}
	free(pmus);
}
