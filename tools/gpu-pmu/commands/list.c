// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu list */

#include <stdlib.h>

#include "commands/commands.h"
#include "formats/fields.h"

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
		print_offer(pmu);
		pmu_free(pmu);
	}
	free(pmus);
}
