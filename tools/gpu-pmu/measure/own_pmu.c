// SPDX-License-Identifier: GPL-2.0
/* Each engine's busy time, from a PMU that the GPU's driver itself has. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "measure/own_pmu.h"
#include "system/perf.h"

/* Returns 0 or an errno. */
static int add_engine(struct own_pmu *own, const char *pmu, const char *event)
{
	size_t index = own->usage.nr_engines;
	int fd;

	if (index == MAX_ENGINES)
		return E2BIG;
	fd = pmu_open(pmu, event, index ? own->fd[0] : -1, PERF_FORMAT_GROUP);
	if (fd < 0)
		return -fd;

	own->fd[index] = fd;
	snprintf(own->usage.engines[index].name, sizeof(own->usage.engines[index].name), "%.*s",
		 (int)strcspn(event, "-"), event);
	own->usage.nr_engines++;
	return 0;
}

void own_pmu_open(struct own_pmu *own, const struct partition *part)
{
	const struct vendor *vendor = vendor_of(part->gpu);
	char *pmu = vendor->find_pmu ? vendor->find_pmu(part) : NULL;
	glob_t paths;

	if (!pmu)
		return;
	own->exists = pmu_read_number(pmu, "type", 0);
	find_paths(&paths, PMU_DIRECTORY "/%s/events/*-busy", pmu);
	for (size_t i = 0; i < paths.gl_pathc && !own->error; i++)
		own->error = add_engine(own, pmu, basename(paths.gl_pathv[i]));
	globfree(&paths);
	free(pmu);

	if (own->usage.nr_engines && !own->error && ioctl(own->fd[0], PERF_EVENT_IOC_ENABLE, 0))
		own->error = errno;
}

/* Ends an interval. */
void own_pmu_read(struct own_pmu *own)
{
	struct usage *usage = &own->usage;
	struct {
		uint64_t size, count[MAX_ENGINES];
	} data = {};
	uint64_t now = monotonic_ns();

	if (!usage->nr_engines || own->error)
		return;
	if (read(own->fd[0], &data, sizeof(data)) < 0)
		own->error = errno;
	else if (data.size != usage->nr_engines)
		own->error = EIO;

	for (size_t i = 0; i < usage->nr_engines; i++) {
		struct engine *engine = &usage->engines[i];
		/* A driver may let a count step back a little. */
		int64_t busy_ns = data.count[i] - engine->ns;

		engine->percent = 100.0 * busy_ns / (now - usage->time);
		engine->ns = data.count[i];
	}
	usage->time = now;
}

/* The figures stay. */
void own_pmu_close(struct own_pmu *own)
{
	for (size_t i = own->usage.nr_engines; i--;)
		close(own->fd[i]);
}
