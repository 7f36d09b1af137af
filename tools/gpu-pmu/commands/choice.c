// SPDX-License-Identifier: GPL-2.0
/* The options that choose what a monitor counts. */

#include <string.h>

#include "commands/command.h"
#include "measure/monitor.h"

void take_device(const struct setting *setting, char *value)
{
	struct monitor *monitor = setting->target;

	monitor->devices = append(monitor->devices, &monitor->nr_devices, sizeof(value));
	monitor->devices[monitor->nr_devices - 1] = value;
}

static enum event parse_event(const char *name)
{
	static struct monitor everything;

	/* A scan learns the events that only sysfs names. */
	if (event_find(name) == NO_EVENT)
		monitor_scan(&everything);
	event_learn_fed(name);
	event_learn_beats(name);
	if (event_find(name) == NO_EVENT)
		bad_usage("--events takes no event named '%s'", name);
	return event_find(name);
}

/* Takes EVENT, or as perf does PMU/EVENT/, where the name gpu_pmu stands for every PMU. */
static struct choice parse_choice(char *word)
{
	char *slash = strchr(word, '/'), *last = strrchr(word, '/');

	if (!slash)
		return (struct choice){ NULL, parse_event(word) };
	if (last == slash || last[1] || strncmp(word, "gpu_pmu", strlen("gpu_pmu")))
		bad_usage("--events takes EVENT, gpu_pmu/EVENT/ or gpu_pmu_N/EVENT/, not '%s'",
			  word);
	*slash = '\0';
	*last = '\0';
	return (struct choice){ strcmp(word, "gpu_pmu") ? word : NULL, parse_event(slash + 1) };
}

void take_events(const struct setting *setting, char *value)
{
	struct monitor *monitor = setting->target;

	while (value) {
		struct choice choice = parse_choice(strsep(&value, ","));

		monitor->wanted |= EVENT_BIT(choice.event);
		monitor->choices = append(monitor->choices, &monitor->nr_choices, sizeof(choice));
		monitor->choices[monitor->nr_choices - 1] = choice;
	}
}
