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
	if (event_find(name) == NO_EVENT)
		bad_usage("--events takes no event named '%s'", name);
	return event_find(name);
}

void take_events(const struct setting *setting, char *value)
{
	struct monitor *monitor = setting->target;

	while (value)
		monitor->wanted |= EVENT_BIT(parse_event(strsep(&value, ",")));
}
