/* SPDX-License-Identifier: GPL-2.0 */
/* Opening the events of any PMU, and the rights that this takes. */
#ifndef PERF_H
#define PERF_H

#include <linux/capability.h>
#include <linux/perf_event.h>

#include "base/util.h"

#define PMU_DIRECTORY	"/sys/bus/event_source/devices"

/* perf's time_running falls behind its time_enabled while the kernel doubts a count. */
#define BOTH_TIMES	(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* What a read of one event gives with BOTH_TIMES. */
struct timed_count {
	uint64_t count;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

int open_event(struct perf_event_attr attr, int pid, int cpu, int leader);
bool is_refusal(int error);
long long pmu_read_number(const char *pmu, const char *name, long long otherwise);
int pmu_open(const char *pmu, const char *event, int leader, uint64_t read_format);
bool may_be_hotplug(int error);

bool perf_permits(bool whole_cpu);
int perf_paranoia(void);
bool holds_capability(int capability);
const char *permission_advice(void);
void drop_needless_privilege(void);

#endif
