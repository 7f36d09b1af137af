// SPDX-License-Identifier: GPL-2.0
/*
 * Notices a CPU that has come online and gone again, where no event could be opened.
 * /proc/softirqs has a column for each possible CPU, and no CPU comes up without a softirq.
 */

#include <stdlib.h>
#include <string.h>

#include "system/offline.h"

/* @list is like "1,4-7". */
static bool is_listed(char *list, unsigned long cpu)
{
	do {
		unsigned long first = strtoul(list, &list, 10), last = first;

		if (*list == '-')
			last = strtoul(list + 1, &list, 10);
		if (first <= cpu && cpu <= last)
			return true;
	} while (*list++ == ',');
	return false;
}

static uint64_t count_softirqs(char *list)
{
	char *table = read_text("/proc", "softirqs"), *at = table;
	uint64_t sum = 0;

	while (at && (at = strchr(at, ':'))) {
		at++;
		for (unsigned long cpu = 0; *at == ' '; cpu++) {
			char *end;
			uint64_t count = strtoull(at, &end, 10);

			if (end == at)
				break;
			if (is_listed(list, cpu))
				sum += count;
			at = end;
		}
	}
	free(table);
	return sum;
}

/* *@softirqs keeps a count from one call to the next. The first call's answer means nothing. */
bool offline_cpu_has_run(uint64_t *softirqs)
{
	char *list = read_text("/sys/devices/system/cpu", "offline");
	uint64_t before = *softirqs;

	*softirqs = list && *list ? count_softirqs(list) : 0;
	free(list);
	return *softirqs != before;
}
