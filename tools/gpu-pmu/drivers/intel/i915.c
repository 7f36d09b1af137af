// SPDX-License-Identifier: GPL-2.0
/* Finds the PMU that the i915 driver itself has, with each engine's busy time. */

#include <stdlib.h>
#include <string.h>

#include "drivers/intel/intel.h"
#include "system/perf.h"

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

/*
 * Only the source "intel", which reads registers, can be checked against i915's own PMU. The
 * default source takes its figures from that PMU, and would always agree.
 */
static char *find_pmu(const struct partition *part)
{
	if (strcmp(part->source.name, "intel"))
		return NULL;
	return is_integrated(part->gpu) ? must(strdup("i915")) : discrete_name(part->gpu->name);
}

static bool engine_is_in(const char *engine, enum event group)
{
	static const char * const members[MAX_EVENTS] = {
		[EVENT_RENDER] = "[rc]cs*",
		[EVENT_COPY] = "bcs*",
		[EVENT_MEDIA] = "vcs* vecs*",
		[EVENT_ANY] = "*",
	};

	return members[group] && matches_any(members[group], engine);
}

const struct vendor i915_vendor = {
	.find_pmu = find_pmu,
	.engine_is_in = engine_is_in,
};
