// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu list: each partition, with its source and events. */

#include "commands/command.h"
#include "output/listing.h"
#include "output/records.h"

static struct {
	struct monitor monitor;
	bool json;
} options;

static void run_list(char **words)
{
	struct monitor *monitor = &options.monitor;
	struct partition *part;

	(void)words;
	monitor_find(monitor);
	if (monitor_reads_directly(monitor))
		notice("%s", monitor->note);
	if (options.json) {
		monitor_identify(monitor);
		print_json_record(monitor, IN_LIST, NAN);
		return;
	}
	for_each_partition(part, monitor) {
		printf("%s%s\n", part == monitor->first ? "" : "\n", part->name);
		print_line("device", part->gpu->name);
		print_source(part);
		print_line("state", part->source.state);
		print_offer(part);
	}
}

static const struct setting settings[] = {
	{ "json", 0, NULL, "print them as JSON", take_flag, .target = &options.json },
	DEVICE_SETTING(options.monitor),
	{}
};

const struct command list_command = {
	.name = "list",
	.help = "each PMU, with its device, state and events",
	.settings = settings,
	.run = run_list,
};
