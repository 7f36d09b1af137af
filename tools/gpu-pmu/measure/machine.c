// SPDX-License-Identifier: GPL-2.0
/* The machine's GPUs beside its PMUs, and why a GPU has none. */

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "measure/machine.h"

/* Replaces the GPUs and PMUs with those that are there now. The caller sets the routes. */
void machine_scan(struct machine *machine)
{
	free(machine->gpus);
	machine->nr_gpus = gpu_find_all(&machine->gpus, &machine->routes);
	monitor_scan(&machine->monitor);
}

bool has_pmu(const struct gpu *gpu)
{
	return gpu->first && counts_for(gpu->first, gpu);
}

static bool is_crowded(const struct machine *machine, const struct gpu *gpu)
{
	struct gpu *other;

	for_each_gpu(other, machine) {
		if (other != gpu && !strcmp(other->driver, gpu->driver))
			return true;
	}
	return false;
}

/* Returns the last reason that the route's module has logged for refusing the GPU, or NULL. */
static char *logged_refusal(const struct gpu *gpu, const struct route *route)
{
	char *prefix = format_text(" %s: %s: no PMU: ", gpu->name, route->module), *reason = NULL;
	int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char record[8192], *found;
	ssize_t length;

	/* Each read gives one record. EPIPE says that some were overwritten meanwhile. */
	while ((length = read(log, record, sizeof(record) - 1)) > 0 ||
	       (length < 0 && errno == EPIPE)) {
		record[length < 0 ? 0 : length] = '\0';
		record[strcspn(record, "\n")] = '\0';
		found = strstr(record, prefix);
		if (found)
			set_text(&reason, must(strdup(found + strlen(prefix))));
	}
	if (log >= 0)
		close(log);
	free(prefix);
	return reason;
}

static struct diagnosis diagnose_no_route(const struct routes *routes, const struct gpu *gpu)
{
	struct utsname system;

	uname(&system);
	if (!routes->has_source_modules && !routes->installed)
		return (struct diagnosis) {
			.cause = format_text("gpu_pmu is not installed for Linux %s",
					     system.release),
			.advice = { "install this kernel's headers, and then gpu_pmu's modules" },
		};
	/* The kernel makes this directory if it has tracepoints, mounted or not. */
	if (!routes->has_source_modules && !file_exists("/sys/kernel", "tracing"))
		return (struct diagnosis) {
			.cause = format_text("our sources need a kernel with CONFIG_TRACEPOINTS"),
			.advice = { "turn on CONFIG_FTRACE and CONFIG_ENABLE_DEFAULT_TRACERS,",
				    "and then build the kernel and gpu_pmu again" },
		};
	return (struct diagnosis) {
		.cause = format_text("there is no source for the driver %s", gpu->driver),
		.advice = { "ask for one with the report of 'gpu-pmu doctor',",
			    "or see the manual on writing a source" },
	};
}

static void diagnose_refusal(struct diagnosis *diagnosis, const struct gpu *gpu,
			     const struct route *route)
{
	char *reason = logged_refusal(gpu, route), **advice = diagnosis->advice;

	diagnosis->cause = format_text("%s is loaded, but has not attached to it%s%s",
				       route->module, reason ? "; it last logged: " : "",
				       reason ?: "");
	/* A source on request reads registers, and so has to wait for the GPU to have power. */
	if (route->on_request)
		*advice++ = "run something on the GPU, which must have been awake once";
	*advice = "see whether 'dmesg | grep gpu_pmu' gives a reason";
	free(reason);
}

/* The caller frees the cause. */
struct diagnosis diagnose(const struct machine *machine, const struct gpu *gpu)
{
	const struct route *loaded = NULL;
	struct diagnosis diagnosis = {};
	const struct route *route;

	if (!has_route(&machine->routes, gpu->driver))
		return diagnose_no_route(&machine->routes, gpu);
	if (driver_must_be_alone(gpu->driver) && is_crowded(machine, gpu))
		return (struct diagnosis) {
			.cause = format_text("the work of several %s GPUs cannot be told apart",
					     gpu->driver),
			.advice = { "leave a single one bound to that driver" },
		};

	for_each_route(route, &machine->routes, gpu->driver) {
		bool is_loaded = route_is_loaded(route);

		if (is_loaded && (!loaded || !route->on_request))
			loaded = route;
		if (!is_loaded && !route->on_request)
			diagnosis.unloaded = route;
	}

	if (loaded)
		diagnose_refusal(&diagnosis, gpu, loaded);
	else if (diagnosis.unloaded)
		diagnosis.cause = format_text("its source %s is not loaded",
					      diagnosis.unloaded->module);
	else
		diagnosis.cause = format_text("the driver %s has a source only on request",
					      gpu->driver);
	return diagnosis;
}
