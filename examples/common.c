// SPDX-License-Identifier: GPL-2.0
/* Finding an event in sysfs, opening it, and running a command. */

#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define DEVICES	"/sys/bus/event_source/devices"

static FILE *open_attribute(const char *pmu, const char *directory, const char *name)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), DEVICES "/%s/%s%s", pmu, directory, name);
	file = fopen(path, "re");
	if (!file)
		err(1, "%s", path);
	return file;
}

long long read_number(const char *pmu, const char *name)
{
	FILE *file = open_attribute(pmu, "", name);
	long long number;

	if (fscanf(file, "%lld", &number) != 1)
		errx(1, "the %s of %s is no number", name, pmu);
	fclose(file);
	return number;
}

int owner_cpu(const char *pmu)
{
	return read_number(pmu, "cpumask");
}

/* An NPU renders nothing, and has compute time instead. */
const char *load_event(const char *pmu)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), DEVICES "/%s/events/render-group-busy", pmu);
	return access(path, F_OK) ? "compute-busy" : "render-group-busy";
}

/* Events whose names end in -beats have a second term, which this refuses. */
struct perf_event_attr find_event(const char *pmu, const char *name)
{
	struct perf_event_attr attr = { .type = read_number(pmu, "type") };
	FILE *file = open_attribute(pmu, "events/", name);

	if (fscanf(file, "event=%llx", &attr.config) != 1 || getc(file) != '\n')
		errx(1, "%s is not a plain event", name);
	fclose(file);
	return attr;
}

/* The pid is -1 because the counts belong to no process. */
int open_event(struct perf_event_attr attr, int cpu)
{
	int fd;

	attr.size = sizeof(attr);
	fd = syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		err(1, "perf_event_open");
	return fd;
}

/* Returns its exit status, as a shell would give it. */
int run_command(char **command)
{
	pid_t child = fork();
	int status;

	if (!child) {
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(1, "cannot run %s", command[0]);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
