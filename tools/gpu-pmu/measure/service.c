// SPDX-License-Identifier: GPL-2.0
/* The feeder as the rest of the system sees it: who needs it, and its service. */

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "drivers/feeder.h"
#include "measure/service.h"

/* Returns a route, without a driver, for a module that has no alias to be found by. */
struct route module_route(const char *module)
{
	struct route route = { .module = must(strdup(module)) };
	char *directory, *file = format_text("/%s.ko", module);
	struct utsname system;

	uname(&system);
	directory = format_text("/lib/modules/%s", system.release);
	route.built_in = file_contains(directory, "modules.builtin", file);
	free(directory);
	free(file);
	return route;
}

static bool is_default(const struct vendor *vendor)
{
	return !vendor->warning && (!vendor->is_needed || vendor->is_needed());
}

/* Makes the feed module a default route of each driver that needs a feeder. */
void feeder_add_routes(struct routes *routes)
{
	/* No routes at all is how missing modules are recognized. */
	if (!routes->count)
		return;

	for (const struct vendor *const *vendor = vendors; *vendor; vendor++) {
		if (!is_default(*vendor))
			continue;
		routes->list = append(routes->list, &routes->count, sizeof(*routes->list));
		routes->list[routes->count - 1] = module_route(FEED_MODULE);
		routes->list[routes->count - 1].driver = must(strdup((*vendor)->driver));
	}
}

static const struct vendor *vendor_of(const struct gpu *gpu)
{
	const struct vendor *const *vendor = vendors;

	while (*vendor && strcmp((*vendor)->driver, gpu->driver))
		vendor++;
	return *vendor;
}

/* Whether the GPU's route is the feed module, and that is loaded. */
bool feeder_is_needed(const struct machine *machine, const struct gpu *gpu)
{
	const struct route *route;

	for_each_route(route, &machine->routes, gpu->driver) {
		if (!strcmp(route->module, FEED_MODULE))
			return vendor_of(gpu) && route_is_loaded(route);
	}
	return false;
}

/* Returns the command that feeds a GPU only on request, or NULL. */
char *feeder_on_request(const struct gpu *gpu)
{
	const struct vendor *vendor = vendor_of(gpu);

	return vendor && vendor->warning ? format_text("gpu-pmu feed --%s", vendor->driver) : NULL;
}

/* Each open feed device holds a reference. Of a module that is built in, we cannot tell. */
static bool feeder_is_running(void)
{
	char *references = read_text("/sys/module/" FEED_MODULE, "refcnt");
	bool running = !references || strcmp(references, "0");

	free(references);
	return running;
}

static bool has_device(const struct vendor *vendor, const char *name)
{
	glob_t links;
	bool found;

	find_paths(&links, "/sys/bus/*/drivers/%s/%s", vendor->driver, name);
	found = links.gl_pathc;
	globfree(&links);
	return found;
}

/*
 * Whether an attached PMU lacks the counts of a feeder that its GPU gets by default.
 * This reads only sysfs, and wakes no GPU.
 */
bool feeder_is_missing(const struct pmu *pmu)
{
	for (const struct vendor *const *vendor = vendors; *vendor; vendor++) {
		if (pmu_is(pmu, "detached") || !is_default(*vendor) ||
		    !has_device(*vendor, pmu->device))
			continue;
		if ((*vendor)->own_event)
			return !(pmu->offered & EVENT_BIT(event_find((*vendor)->own_event)));
		return !feeder_is_running();
	}
	return false;
}

/* Whether the GPU has a PMU, and none of its PMUs lacks a feeder. */
bool is_fully_counted(const struct machine *machine, const struct gpu *gpu)
{
	struct pmu *pmu;

	for_each_pmu(pmu, machine) {
		if (counts_for(pmu, gpu) && feeder_is_missing(pmu))
			return false;
	}
	return has_pmu(machine, gpu);
}

/*
 * Says why a GPU that needs a feeder is not fed, also if it has a PMU from another source.
 * The cause, which the caller frees, is NULL if all is well. Finding it may wake the GPU.
 */
struct diagnosis feeder_diagnose(const struct machine *machine, const struct gpu *gpu)
{
	struct diagnosis diagnosis = {};
	struct fed_partitions found = {};

	if (!vendor_of(gpu) || is_fully_counted(machine, gpu))
		return diagnosis;

	diagnosis.cause = vendor_of(gpu)->describe(gpu->path, &found);
	free(found.list);
	if (diagnosis.cause)
		return diagnosis;

	diagnosis.cause = format_text("'gpu-pmu feed' is not running for it");
	if (!feeder_is_needed(machine, gpu))
		diagnosis.advice[0] = "run 'sudo gpu-pmu load', which loads " FEED_MODULE;
	else if (systemd_is_running())
		diagnosis.advice[0] =
			"run 'sudo systemctl restart " FEED_SERVICE "', and read its journal";
	else
		diagnosis.advice[0] =
			"there is no systemd: have your init system keep 'gpu-pmu feed' running as root";
	return diagnosis;
}

bool systemd_is_running(void)
{
	return file_exists("/run/systemd", "system");
}

/* Waits until the feeder has described the GPUs. Returns systemctl's complaint, or NULL. */
char *service_start(void)
{
	FILE *output = must(popen("systemctl start " FEED_SERVICE " 2>&1", "re"));
	char first[256] = "systemctl failed", rest[256];

	if (fgets(first, sizeof(first), output))
		first[strcspn(first, "\n")] = '\0';
	while (fgets(rest, sizeof(rest), output))
		;
	return pclose(output) ? printable(first) : NULL;
}

/* The protocol of sd_notify(3), which is not worth a library. */
void service_say_ready(void)
{
	const char *path = getenv("NOTIFY_SOCKET"), message[] = "READY=1";
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int manager;

	if (!path)
		return;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (*path == '@')
		*address.sun_path = '\0';
	manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	sendto(manager, message, strlen(message), 0, (struct sockaddr *)&address,
	       offsetof(struct sockaddr_un, sun_path) + strnlen(path, sizeof(address.sun_path)));
	close(manager);
}
