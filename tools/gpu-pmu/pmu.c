// SPDX-License-Identifier: GPL-2.0
/* What sysfs says of the PMUs, and opening their events. */

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmu.h"

/* Returns the number after @prefix in a file, or @otherwise. */
static long long read_number(const char *directory, const char *name, const char *prefix,
			     long long otherwise)
{
	char *text = read_text(directory, name);
	long long number = otherwise;

	if (text && !strncmp(text, prefix, strlen(prefix)))
		number = strtoll(text + strlen(prefix), NULL, 0);
	free(text);
	return number;
}

static char *read_unseen(const char *directory)
{
	char *lines = read_text(directory, "unseen"), *words;

	if (!lines)
		return file_exists(directory, "unseen") ? must(strdup("")) : NULL;
	for (char *end = lines; (end = strchr(end, '\n'));)
		*end = ' ';
	words = printable(lines);
	free(lines);
	return words;
}

/* Returns false if the PMU has gone meanwhile. */
static bool describe(struct pmu *pmu, const char *directory)
{
	enum event event;

	*pmu = (struct pmu) {
		.name = printable(basename(directory)),
		.device = read_printable(directory, "gpu_device"),
		.partition = read_printable(directory, "partition"),
		.source = read_printable(directory, "source"),
		.method = read_printable(directory, "method"),
		.state = read_printable(directory, "state"),
		.unseen = read_unseen(directory),
		.delay_ns = read_number(directory, "delay_ns", "", 0),
		.type = read_number(directory, "type", "", 0),
		.cpu = read_number(directory, "cpumask", "", -1),
	};

	for_each_event(event, ALL_EVENTS) {
		char *path = format_text("%s/events/%s", directory, events[event].name);

		if (!access(path, F_OK))
			pmu->offered |= EVENT_BIT(event);
		free(path);
	}
	return pmu->device && pmu->partition && pmu->source && pmu->method && pmu->state &&
	       pmu->type && pmu->cpu >= 0;
}

/* Returns how many there are. The caller frees each, and the array. */
size_t pmu_find_all(struct pmu **pmus)
{
	size_t count = 0;
	glob_t paths;

	find_paths(&paths, PMU_DIRECTORY "/gpu_pmu_[0-9]*");
	*pmus = must(calloc(paths.gl_pathc + 1, sizeof(**pmus)));
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		if (describe(&(*pmus)[count], paths.gl_pathv[i]))
			count++;
		else
			pmu_free(&(*pmus)[count]);
	}
	globfree(&paths);
	return count;
}

void pmu_free(struct pmu *pmu)
{
	free(pmu->name);
	free(pmu->device);
	free(pmu->partition);
	free(pmu->source);
	free(pmu->method);
	free(pmu->state);
	free(pmu->unseen);
}

bool pmu_is(const struct pmu *pmu, const char *state)
{
	return !strcmp(pmu->state, state);
}

bool pmu_gives_upper_bound(const struct pmu *pmu)
{
	return !strcmp(pmu->method, "outstanding");
}

bool pmu_misses_work(const struct pmu *pmu)
{
	return pmu->unseen && *pmu->unseen;
}

/* Returns what to bear in mind about its busy time, or NULL if that is exact. */
const char *pmu_caveat(const struct pmu *pmu)
{
	if (!strcmp(pmu->method, "counter"))
		return NULL;
	return pmu_gives_upper_bound(pmu) ? "upper bound" : pmu->method;
}

/* Returns a descriptor, or a negative errno. With a @leader of -1 it starts a group, disabled. */
int pmu_open(const struct pmu *pmu, enum event event, int leader)
{
	char *directory = format_text(PMU_DIRECTORY "/%s/events", pmu->name);
	struct perf_event_attr attr = {
		.type = pmu->type,
		.size = sizeof(attr),
		.config = read_number(directory, events[event].name, "event=", 0),
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED,
		.disabled = leader < 0,
	};
	int fd;

	free(directory);
	if (!attr.config)
		return -ENOENT;
	fd = syscall(SYS_perf_event_open, &attr, -1, pmu->cpu, leader, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int perf_paranoia(void)
{
	return read_number("/proc/sys/kernel", "perf_event_paranoid", "", 2);
}

/* Levels above 2 are an addition by Debian and others. */
const char *permission_advice(void)
{
	if (perf_paranoia() > 2)
		return "run as root, or set kernel.perf_event_paranoid to 2 and hold CAP_PERFMON";
	return "run as root, hold CAP_PERFMON, or set kernel.perf_event_paranoid to 0";
}
