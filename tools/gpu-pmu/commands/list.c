// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu list */

#include <stdlib.h>

#include "commands/commands.h"
#include "output/listing.h"
#include "output/members.h"
#include "system/perf.h"

static void print_as_text(const struct pmu *pmus, size_t count)
{
	for (const struct pmu *pmu = pmus; pmu < pmus + count; pmu++) {
		printf("%s%s\n", pmu == pmus ? "" : "\n", pmu->name);
		print_field("device", pmu->device);
		print_field("partition", pmu->partition);
		print_field("source", pmu->source);
		print_field("method", pmu->method);
		print_field("state", pmu->state);
		print_offer(pmu);
	}
}

static void print_as_json(const struct pmu *pmus, size_t count)
{
	struct json_object *record = must(json_object_new_object());
	struct json_object *partitions = must(json_object_new_array());

	for (const struct pmu *pmu = pmus; pmu < pmus + count; pmu++) {
		struct json_object *partition = describe_pmu(pmu);
		char *task_pmu = task_pmu_name(pmu);

		add_model(partition, model_of(pmu));
		add_member(partition, "events", list_events(pmu->offered));
		add_member(partition, "unseen", list_words(pmu->unseen));
		add_number(partition, "delay_ns", 0, pmu->delay_ns);
		add_string(partition, "task_pmu",
			   file_exists(PMU_DIRECTORY, task_pmu) ? task_pmu : NULL);
		add_element(partitions, partition);
		free(task_pmu);
	}
	add_member(record, "partitions", partitions);
	print_json(stdout, record);
	putchar('\n');
}

void run_list(const struct options *options)
{
	struct pmu *pmus;
	size_t count = pmu_find_chosen(&pmus, options->devices);

	if (!count)
		die(NO_PMU);
	if (options->format == FORMAT_JSON)
		print_as_json(pmus, count);
	else
		print_as_text(pmus, count);
	while (count--)
		pmu_free(&pmus[count]);
	free(pmus);
}
