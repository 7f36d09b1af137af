// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu load: loads the default source for each GPU, and says what came of it. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands/command.h"
#include "measure/service.h"
#include "output/listing.h"
#include "system/perf.h"

#define TASK_MODULE	"gpu_pmu_task"

/**
 * struct progress - what has been done
 * @tried: the modules that have been dealt with
 * @nr_tried: their number
 * @failure: the first failure, or NULL
 * @feeder_follows: systemd starts the feeder once we have ended
 */
struct progress {
	const char **tried;
	size_t nr_tried;
	char *failure;
	bool feeder_follows;
};

/* gpu-pmu-load.service has this capability without being root. */
static bool may_load_modules(void)
{
	return holds_capability(CAP_SYS_MODULE);
}

/* Returns why it failed, or NULL. */
static char *try_to_load(const struct route *route)
{
	int error;

	if (!may_load_modules() && geteuid())
		return format_text("no permission; run '%s load'", as_root());
	if (!may_load_modules())
		return format_text("no permission; %s",
				   "this root lacks CAP_SYS_MODULE, so run it on the host");

	error = route_load(route);
	/* Lockdown refuses an unsigned module with EPERM. */
	if (error == EKEYREJECTED || error == ENOKEY ||
	    (error == EPERM && kernel_demands_signatures()))
		return format_text("its key was rejected, as under Secure Boot; %s",
				   "'gpu-pmu doctor' says how to have it signed");
	if (error == ENOENT && module_is_installed(route->module))
		return format_text("it needs a symbol that this kernel lacks; see dmesg");
	return error ? format_text("%s", strerror(error)) : NULL;
}

/* Also frees @cause. */
static void note_failure(struct progress *progress, const char *verb, const char *name, char *cause)
{
	printf("cannot %s %s: %s\n", verb, name, cause);
	if (!progress->failure)
		progress->failure = format_text("cannot %s %s: %s", verb, name, cause);
	free(cause);
}

static void load_route(struct progress *progress, const struct route *route)
{
	char *failure;

	if (route_is_loaded(route)) {
		printf("%s is %s\n", route->module,
		       route->built_in ? "built in" : "already loaded");
		return;
	}

	/* A module for no driver, such as gpu_pmu_task, is optional. */
	if (!route->driver && !module_is_installed(route->module)) {
		printf("left out %s, which is not installed\n", route->module);
		return;
	}

	failure = try_to_load(route);
	if (failure)
		note_failure(progress, "load", route->module, failure);
	else if (route_is_loaded(route))
		printf("loaded %s\n", route->module);
	else
		printf("left out %s, which modprobe is set up not to load\n", route->module);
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

/* gpu-pmu-load.service runs us without the right to start a service, and so starts it itself. */
static void start_feeder(struct progress *progress)
{
	char *failure;

	if (geteuid()) {
		progress->feeder_follows = may_load_modules() && getenv("INVOCATION_ID");
		if (progress->feeder_follows)
			puts(FEED_SERVICE " starts next");
		return;
	}

	failure = start_feed_service();
	if (failure)
		note_failure(progress, "start", FEED_SERVICE, failure);
	else
		puts(FEED_SERVICE " is running");
}

static void print_diagnosis(const char *title, struct diagnosis diagnosis)
{
	if (!diagnosis.cause)
		return;
	print_line(title, diagnosis.cause);
	for (char **advice = diagnosis.advice; *advice; advice++)
		print_line("to do", *advice);
	free(diagnosis.cause);
}

static void print_problem(const struct progress *progress, const struct machine *machine,
			  const struct gpu *gpu)
{
	const char *title = has_pmu(gpu) ? "not fed" : "no PMU";

	if (feeder_is_needed(machine, gpu) && progress->feeder_follows)
		print_line("feeder", FEED_SERVICE);
	else if (feeder_is_needed(machine, gpu))
		print_diagnosis(title, feeder_diagnose(machine, gpu));
	else if (!has_pmu(gpu))
		print_diagnosis(title, diagnose(machine, gpu));
}

/* Also frees @command, which may be NULL. */
static void print_on_request(char *command)
{
	if (command)
		print_line("on request", command);
	free(command);
}

static void print_gpu(const struct progress *progress, const struct machine *machine,
		      const struct gpu *gpu)
{
	struct partition *part;
	const struct route *route;

	print_printable(stdout, "%s\n", gpu->name);
	print_line("driver", gpu->driver);
	for_each_partition(part, &machine->monitor) {
		if (!counts_for(part, gpu))
			continue;
		print_line("PMU", part->name);
		print_source(part);
		print_offer(part);
	}
	print_problem(progress, machine, gpu);

	print_on_request(feeder_on_request(gpu));
	for_each_route(route, &machine->routes, gpu->driver) {
		if (route->on_request && !route_is_loaded(route))
			print_on_request(format_text("modprobe %s", route->module));
	}
}

static void run_load(char **words)
{
	struct machine machine = { .routes = routes_find() };
	struct route task = module_route(TASK_MODULE);
	struct progress progress = {};
	size_t tried_before;
	bool measurable = false, to_feed = false;
	struct gpu *gpu;

	(void)words;
	feeder_add_routes(&machine.routes);
	/* The last scan finds the new PMUs. Any scan may find a GPU that has bound meanwhile. */
	do {
		tried_before = progress.nr_tried;
		machine_scan(&machine);
		load_defaults(&progress, &machine);
	} while (progress.nr_tried != tried_before);

	for_each_gpu(gpu, &machine)
		to_feed |= feeder_is_needed(&machine, gpu);
	if (to_feed && systemd_is_running()) {
		start_feeder(&progress);
		machine_scan(&machine);
	}
	for_each_gpu(gpu, &machine)
		measurable |= has_pmu(gpu) || progress.feeder_follows;
	if (measurable && note_module(&progress, task.module))
		load_route(&progress, &task);

	for_each_gpu(gpu, &machine) {
		if (progress.nr_tried || gpu != *machine.gpus)
			putchar('\n');
		print_gpu(&progress, &machine, gpu);
	}
	flush_output(stdout, "standard output");

	if (progress.failure)
		die("%s", progress.failure);
	if (!machine.nr_gpus)
		fail(EXIT_NOTHING_TO_MEASURE, NO_GPU);
	if (!measurable && !has_route(&machine.routes, (*machine.gpus)->driver) &&
	    !machine.routes.has_source_modules)
		die("%s", diagnose(&machine, *machine.gpus).cause);
	if (!measurable)
		fail(EXIT_NOTHING_TO_MEASURE, "no GPU has a PMU");
}

static const struct setting settings[] = { {} };

const struct command load_command = {
	.name = "load",
	.help = "load the default source for each GPU; needs root",
	.settings = settings,
	.run = run_load,
};
