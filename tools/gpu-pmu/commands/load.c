// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu load: loads the default route for each GPU, and says what came of it. */

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "commands/commands.h"
#include "formats/fields.h"
#include "machine/machine.h"

/**
 * struct progress - what has been done
 * @tried: the modules that have been dealt with
 * @nr_tried: their number
 * @failure: the first failure, or NULL
 */
struct progress {
	const char **tried;
	size_t nr_tried;
	char *failure;
};

/* The service has this capability without being root. */
static bool may_load_modules(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, sets) ||
	       (sets[CAP_TO_INDEX(CAP_SYS_MODULE)].effective & CAP_TO_MASK(CAP_SYS_MODULE));
}

/* Returns why it failed, or NULL. */
static char *try_to_load(const struct route *route)
{
	char *complaint;

	if (!may_load_modules())
		return format_text("no permission; %s", geteuid() ? "run 'sudo gpu-pmu load'" :
				   "this root lacks CAP_SYS_MODULE, so run it on the host");

	complaint = route_load(route);
	/* Lockdown refuses an unsigned module with EPERM. */
	if (complaint && (strstr(complaint, strerror(EKEYREJECTED)) ||
			  strstr(complaint, strerror(ENOKEY)) ||
			  (strstr(complaint, strerror(EPERM)) && kernel_demands_signatures()))) {
		free(complaint);
		return format_text("its key was rejected, as under Secure Boot; %s",
				   "'gpu-pmu doctor' says how to have it signed");
	}
	return complaint;
}

static void load_route(struct progress *progress, const struct route *route)
{
	char *failure;

	if (route_is_loaded(route)) {
		printf("%s is %s\n", route->module,
		       route->built_in ? "built in" : "already loaded");
		return;
	}

	failure = try_to_load(route);
	if (failure) {
		printf("cannot load %s: %s\n", route->module, failure);
		if (!progress->failure)
			progress->failure = format_text("cannot load %s: %s", route->module,
							failure);
		free(failure);
	} else if (route_is_loaded(route)) {
		printf("loaded %s\n", route->module);
	} else {
		printf("left out %s, which modprobe is set up not to load\n", route->module);
	}
}

/* Returns false if the module had been noted before. */
static bool note_module(struct progress *progress, const char *module)
{
	for (size_t i = 0; i < progress->nr_tried; i++) {
		if (!strcmp(progress->tried[i], module))
			return false;
	}
	progress->tried = append(progress->tried, &progress->nr_tried, sizeof(*progress->tried));
	progress->tried[progress->nr_tried - 1] = module;
	return true;
}

static void load_defaults(struct progress *progress, const struct machine *machine)
{
	struct gpu *gpu;
	const struct route *route;

	for_each_gpu(gpu, machine) {
		for_each_route(route, &machine->routes, gpu->driver) {
			if (!route->on_request && note_module(progress, route->module))
				load_route(progress, route);
		}
	}
}

static void print_diagnosis(const struct machine *machine, const struct gpu *gpu)
{
	struct diagnosis diagnosis = diagnose(machine, gpu);

	print_field("no PMU", diagnosis.cause);
	for (char **advice = diagnosis.advice; *advice; advice++)
		print_field("to do", *advice);
	free(diagnosis.cause);
}

static void print_gpu(const struct machine *machine, const struct gpu *gpu)
{
	struct pmu *pmu;
	const struct route *route;

	puts(gpu->name);
	print_field("driver", gpu->driver);
	for_each_pmu(pmu, machine) {
		if (!counts_for(pmu, gpu))
			continue;
		print_field("PMU", pmu->name);
		print_field("partition", pmu->partition);
		print_field("source", pmu->source);
		print_field("method", pmu->method);
		print_offer(pmu);
	}
	if (!has_pmu(machine, gpu))
		print_diagnosis(machine, gpu);

	for_each_route(route, &machine->routes, gpu->driver) {
		if (route->on_request && !route_is_loaded(route)) {
			char *command = format_text("modprobe %s", route->module);

			print_field("on request", command);
			free(command);
		}
	}
}

void run_load(const struct options *options)
{
	struct machine machine = { .routes = routes_find() };
	struct progress progress = {};
	bool measurable = false;
	size_t tried_before;
	struct gpu *gpu;

	(void)options;
	/* The last scan finds the new PMUs. Any scan may find a GPU that has bound meanwhile. */
	do {
		tried_before = progress.nr_tried;
		machine_scan(&machine);
		load_defaults(&progress, &machine);
	} while (progress.nr_tried != tried_before);

	for_each_gpu(gpu, &machine) {
		if (progress.nr_tried || gpu != machine.gpus)
			putchar('\n');
		print_gpu(&machine, gpu);
		measurable |= has_pmu(&machine, gpu);
	}
	flush_output(stdout, "standard output");

	if (progress.failure)
		die("%s", progress.failure);
	if (!machine.nr_gpus)
		fail(EXIT_NOTHING_TO_MEASURE, NO_GPU);
	if (!measurable && (machine.routes.failure || !machine.routes.count))
		die("%s", diagnose(&machine, machine.gpus).cause);
	if (!measurable)
		fail(EXIT_NOTHING_TO_MEASURE, "no GPU has a PMU");
}
