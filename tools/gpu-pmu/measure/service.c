// SPDX-License-Identifier: GPL-2.0
/* The feeder as the rest of the system sees it: who needs it, and its service. */

#include <stdlib.h>
#include <string.h>

#include "measure/service.h"

#define WITHOUT_SYSTEMD \
	"there is no systemd: have your init system keep 'gpu-pmu feed' running as root"

static bool is_default(const struct feeder *feeder, const char *path)
{
	if (!feeder || feeder->help)
		return false;
	return !feeder->is_needed || (path && feeder->is_needed(path));
}

static bool is_default_for_any(const struct driver *driver)
{
	bool found = is_default(driver->feeder, NULL);
	glob_t devices;

	find_paths(&devices, "/sys/bus/*/drivers/%s/*", driver->name);
	for (size_t i = 0; i < devices.gl_pathc && !found; i++)
		found = is_default(driver->feeder, devices.gl_pathv[i]);
	globfree(&devices);
	return found;
}

/* Makes the feed module a default route of each driver that needs a feeder. */
void feeder_add_routes(struct routes *routes)
{
	if (!routes->installed)
		return;

	for (const struct driver *driver = drivers; driver->name; driver++) {
		if (!driver->feeder || !is_default_for_any(driver))
			continue;
		routes->list = append(routes->list, &routes->count, sizeof(*routes->list));
		routes->list[routes->count - 1] = module_route(FEED_MODULE);
		routes->list[routes->count - 1].driver = must(strdup(driver->name));
	}
}

static const struct feeder *feeder_of(const struct gpu *gpu)
{
	return driver_named(gpu->driver)->feeder;
}

/* Whether the GPU gets a feeder by default, and gpu_pmu_feed is loaded. */
bool feeder_is_needed(const struct machine *machine, const struct gpu *gpu)
{
	const struct route *route;

	for_each_route(route, &machine->routes, gpu->driver) {
		if (!strcmp(route->module, FEED_MODULE))
			return is_default(feeder_of(gpu), gpu->path) && route_is_loaded(route);
	}
	return false;
}

/* Returns the command that feeds a GPU only on request, or NULL. */
char *feeder_on_request(const struct gpu *gpu)
{
	if (!feeder_of(gpu) || !feeder_of(gpu)->help)
		return NULL;
	return format_text("gpu-pmu feed --%s", gpu->driver);
}

/*
 * Whether an attached PMU lacks the counts of a feeder that its GPU gets by default.
 * This reads only sysfs, and wakes no GPU.
 */
bool feeder_is_missing(const struct partition *part)
{
	const struct feeder *feeder = feeder_of(part->gpu);

	if (part->source.direct || state_is(part, "detached") ||
	    !is_default(feeder, part->gpu->path))
		return false;
	if (feeder->own_event)
		return !(part->source.offered & EVENT_BIT(event_of_number(feeder->own_event)));
	/* Each open feed device holds a reference. Of a module that is built in, we cannot tell. */
	return !read_number("/sys/module/" FEED_MODULE, "refcnt", 1);
}

/* Whether the GPU has a PMU, and none of its PMUs lacks a feeder. */
static bool is_fully_counted(const struct gpu *gpu)
{
	for (const struct partition *part = gpu->first; part; part = part->next) {
		if (counts_for(part, gpu) && feeder_is_missing(part))
			return false;
	}
	return has_pmu(gpu);
}

/*
 * Says why a GPU that needs a feeder is not fed, also if it has a PMU from another source.
 * The cause, which the caller frees, is NULL if all is well. Finding it may wake the GPU.
 */
struct diagnosis feeder_diagnose(const struct machine *machine, const struct gpu *gpu)
{
	const struct feeder *feeder = feeder_of(gpu);
	struct diagnosis diagnosis = {};
	struct fed_partitions found = {};
	/* A feeder that only adds to a PMU is not missed where it refuses the GPU. It says why. */
	bool may_refuse = feeder && feeder->lacks_busy_time && !is_default(feeder, gpu->path);

	if (!feeder || (is_fully_counted(gpu) && !may_refuse))
		return diagnosis;

	diagnosis.cause = feeder->describe(gpu->path, &found);
	free(found.list);
	if (diagnosis.cause || may_refuse)
		return diagnosis;

	diagnosis.cause = format_text("'gpu-pmu feed' is not running for it");
	if (!feeder_is_needed(machine, gpu))
		diagnosis.advice[0] = format_text("run '%s load', which loads " FEED_MODULE,
						  as_root());
	else if (systemd_is_running())
		diagnosis.advice[0] =
			"run 'sudo systemctl restart " FEED_SERVICE "', and read its journal";
	else
		diagnosis.advice[0] = WITHOUT_SYSTEMD;
	return diagnosis;
}
