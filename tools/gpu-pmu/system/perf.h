/* SPDX-License-Identifier: GPL-2.0 */
/* What sysfs says of the PMUs, and opening their events. */
#ifndef PERF_H
#define PERF_H

#include "model/events.h"

#define PMU_DIRECTORY	"/sys/bus/event_source/devices"
#define NO_PMU		"no GPU has a PMU; 'gpu-pmu doctor' says why"

/* perf's time_running falls behind its time_enabled while the kernel doubts a count. */
#define BOTH_TIMES	(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* What a read of one event gives with BOTH_TIMES. */
struct timed_count {
	uint64_t count;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

/*
 * The strings are printable UTF-8, whatever the kernel's were. @unseen has a space
 * between two kinds of work, and is NULL if the modules are too old to say. @task_unseen
 * is the same of the partition's gpu_task PMU, and NULL if it has none.
 */
struct pmu {
	char *name;
	char *device;
	char *partition;
	char *source;
	char *method;
	char *state;
	char *unseen;
	char *task_unseen;
	unsigned long long delay_ns;
	unsigned int type;
	uint64_t offered;
};

size_t pmu_find_all(struct pmu **pmus);
size_t pmu_find_chosen(struct pmu **pmus, char * const *devices);
void pmu_check_choice(char * const *devices);
void pmu_learn_events(void);
void pmu_free(struct pmu *pmu);
bool pmu_is(const struct pmu *pmu, const char *state);
bool pmu_gives_upper_bound(const struct pmu *pmu);
bool pmu_misses_work(const struct pmu *pmu);
bool task_pmu_misses_more(const struct pmu *pmu);
char *task_pmu_name(const struct pmu *pmu);
const char *pmu_caveat(const struct pmu *pmu);
long long pmu_read_number(const struct pmu *pmu, const char *name, long long otherwise);
bool may_be_hotplug(int error);
int pmu_open(const struct pmu *pmu, const char *event, int leader);
int pmu_open_timed(const struct pmu *pmu, const char *event, int leader);

int perf_paranoia(void);
const char *permission_advice(void);
void drop_needless_privilege(void);

#endif
