// SPDX-License-Identifier: GPL-2.0
/* Each engine's busy time, from the PMU that the i915 driver itself has. */

#include <errno.h>
#include <fnmatch.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/ticker.h"
#include "drivers/intel/i915.h"

#define USUAL_ADDRESS	"0000:00:02.0"

/* The name of a discrete GPU's PMU. The caller frees it. */
static char *discrete_name(const char *device)
{
	char *name = format_text("i915_%s", device);

	for (char *colon = name; (colon = strchr(colon, ':'));)
		*colon = '_';
	return name;
}

/*
 * The integrated GPU's PMU is plain "i915", and does not say which device it is for.
 * If that GPU is not at its usual address, it is the one without a PMU in its name.
 */
static bool is_integrated(const struct gpu *gpu)
{
	size_t candidates = 0;
	bool own = false;
	glob_t devices;

	find_paths(&devices, "/sys/bus/pci/drivers/i915/*:*");
	for (size_t i = 0; i < devices.gl_pathc; i++) {
		const char *device = basename(devices.gl_pathv[i]);
		char *name = discrete_name(device);

		if (!file_exists(PMU_DIRECTORY, name)) {
			own |= !strcmp(device, gpu->name);
			candidates++;
		}
		free(name);
	}
	globfree(&devices);
	return own && (candidates == 1 || !strcmp(gpu->name, USUAL_ADDRESS));
}

/* Returns 0 or an errno. */
static int add_engine(struct i915 *i915, const struct pmu *pmu, const char *event)
{
	size_t index = i915->usage.nr_engines;
	int fd;

	if (index == MAX_ENGINES)
		return E2BIG;
	fd = pmu_open(pmu, event, index ? i915->fd[0] : -1);
	if (fd < 0)
		return -fd;

	i915->fd[index] = fd;
	snprintf(i915->usage.engines[index].name, sizeof(i915->usage.engines[index].name), "%.*s",
		 (int)strcspn(event, "-"), event);
	i915->usage.nr_engines++;
	return 0;
}

void i915_open(struct i915 *i915, const struct gpu *gpu)
{
	struct pmu pmu = {
		.name = is_integrated(gpu) ? must(strdup("i915")) : discrete_name(gpu->name),
	};
	glob_t paths;

	pmu.type = pmu_read_number(&pmu, "type", 0);
	*i915 = (struct i915){ .exists = pmu.type };
	find_paths(&paths, PMU_DIRECTORY "/%s/events/*-busy", pmu.name);
	for (size_t i = 0; i < paths.gl_pathc && !i915->error; i++)
		i915->error = add_engine(i915, &pmu, basename(paths.gl_pathv[i]));
	globfree(&paths);
	pmu_free(&pmu);

	if (i915->usage.nr_engines && !i915->error && ioctl(i915->fd[0], PERF_EVENT_IOC_ENABLE, 0))
		i915->error = errno;
}

/* Ends an interval. */
void i915_read(struct i915 *i915)
{
	struct usage *usage = &i915->usage;
	struct {
		uint64_t size, enabled_ns, count[MAX_ENGINES];
	} data = {};
	uint64_t now = monotonic_ns();

	if (!usage->nr_engines || i915->error)
		return;
	if (read(i915->fd[0], &data, sizeof(data)) < 0)
		i915->error = errno;
	else if (data.size != usage->nr_engines)
		i915->error = EIO;

	for (size_t i = 0; i < usage->nr_engines; i++) {
		struct engine *engine = &usage->engines[i];
		/* i915 may let a count step back a little. */
		int64_t busy_ns = data.count[i] - engine->ns;

		engine->percent = 100.0 * busy_ns / (now - usage->time);
		engine->ns = data.count[i];
	}
	usage->time = now;
}

/* The figures stay. */
void i915_close(struct i915 *i915)
{
	for (size_t i = i915->usage.nr_engines; i--;)
		close(i915->fd[i]);
}

bool i915_engine_is_in(const struct engine *engine, enum event group)
{
	static const char * const members[MAX_EVENTS] = {
		[EVENT_RENDER] = "[rc]cs*",
		[EVENT_COPY] = "bcs*",
		[EVENT_MEDIA] = "v?(e)cs*",
		[EVENT_ANY] = "*",
	};

	return members[group] && !fnmatch(members[group], engine->name, FNM_EXTMATCH);
}
