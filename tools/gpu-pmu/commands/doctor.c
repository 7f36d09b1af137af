// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu doctor: why there is no figure, and whether a figure is right. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "commands/command.h"
#include "measure/compare.h"
#include "measure/service.h"
#include "system/perf.h"

static struct {
	uint64_t duration_ns;
} options = { 2 * NSEC_PER_SEC };

static char *first_problem;

static void note_problem(char *text)
{
	print_printable(stdout, "problem: %s\n", text);
	if (first_problem)
		free(text);
	else
		first_problem = text;
}

#define problem(...)		note_problem(format_text(__VA_ARGS__))
#define advise(format, ...)	print_printable(stdout, "  to do: " format "\n", ##__VA_ARGS__)

/* Many machines have an NPU that we cannot measure beside their GPU. That is no problem. */
static bool is_bystander(const struct machine *machine, const struct gpu *gpu)
{
	return gpu->npu && !has_route(&machine->routes, gpu->driver) && !has_pmu(gpu);
}

static void describe_gpu(const struct machine *machine, const struct gpu *gpu)
{
	char *vendor = read_printable(gpu->path, "vendor");
	char *device = read_printable(gpu->path, "device");
	char *compatible = read_printable(gpu->path, "of_node/compatible");

	print_printable(stdout, "%s: %s, driver %s",
			is_bystander(machine, gpu) ? "NPU without a source" : "GPU", gpu->name,
			gpu->driver);
	if (vendor && device)
		printf(", ID %s:%s", vendor, device);
	if (compatible)
		printf(", %s", compatible);
	putchar('\n');
	free(vendor);
	free(device);
	free(compatible);
}

static void describe_pmu(const struct partition *part)
{
	print_printable(stdout, "PMU: %s, %s partition %u, source %s, method %s, %s\n", part->name,
			part->gpu->name, part->number, part->source.name, part->source.method,
			part->source.state);
	if (source_misses_work(part))
		printf("  unseen: %s\n", part->source.unseen);
	if (part->source.delay_ns)
		printf("  delay_ns: %llu\n", (unsigned long long)part->source.delay_ns);
}

static void describe_machine(const struct machine *machine)
{
	struct utsname system;
	glob_t modules;
	struct gpu *gpu;
	struct partition *part;

	uname(&system);
	printf("kernel: %s %s\n", system.release, system.machine);
	printf("perf_event_paranoid: %d\n", perf_paranoia());

	fputs("modules:", stdout);
	find_paths(&modules, "/sys/module/gpu_pmu*");
	for (size_t i = 0; i < modules.gl_pathc; i++)
		printf(" %s", basename(modules.gl_pathv[i]));
	puts(modules.gl_pathc ? "" : " none");
	globfree(&modules);

	for_each_gpu(gpu, machine)
		describe_gpu(machine, gpu);
	for_each_partition(part, &machine->monitor)
		describe_pmu(part);
	putchar('\n');
}

/* Returns whether a module is yet to be loaded. */
static bool explain_missing_pmu(const struct machine *machine, const struct gpu *gpu)
{
	struct diagnosis diagnosis = feeder_is_needed(machine, gpu) ?
				     feeder_diagnose(machine, gpu) : diagnose(machine, gpu);
	const struct route *route;

	problem("%s: %s", gpu->name, diagnosis.cause);
	if (diagnosis.unloaded)
		advise("run '%s load', or modprobe %s", as_root(), diagnosis.unloaded->module);
	for (char **advice = diagnosis.advice; *advice; advice++)
		advise("%s", *advice);
	for_each_route(route, &machine->routes, gpu->driver) {
		if (route->on_request && !route_is_loaded(route))
			advise("for the source on request, modprobe %s", route->module);
	}
	free(diagnosis.cause);
	return diagnosis.unloaded;
}

static void explain_missing_feeder(const struct machine *machine, const struct gpu *gpu)
{
	struct diagnosis diagnosis = feeder_diagnose(machine, gpu);

	if (!diagnosis.cause)
		return;
	problem("%s is not fed: %s", gpu->name, diagnosis.cause);
	for (char **advice = diagnosis.advice; *advice; advice++)
		advise("%s", *advice);
	free(diagnosis.cause);
}

static void check_signing(void)
{
	/* Ubuntu has DKMS sign with the key of its shim package. */
	const char *key = file_exists("/var/lib", "shim-signed/mok/MOK.der") ?
			  "shim-signed/mok/MOK.der" : "dkms/mok.pub";

	if (!kernel_demands_signatures())
		return;

	problem("this kernel refuses modules that no trusted key has signed, as under Secure Boot");
	advise("if modprobe says that a key was rejected, install through DKMS, which signs;");
	advise("then 'mokutil --import /var/lib/%s', reboot, and confirm the key", key);
}

static void check_modules(const struct machine *machine)
{
	bool module_missing = !machine->monitor.first && !file_exists("/sys/module", "gpu_pmu");
	bool found = false;
	struct gpu *gpu;
	struct partition *part;

	if (module_missing) {
		problem("the module gpu_pmu is not loaded");
		advise("run '%s load', or modprobe gpu_pmu; %s", as_root(),
		       "if that is not found, install it for this kernel");
	}

	for_each_gpu(gpu, machine) {
		if (is_bystander(machine, gpu))
			continue;
		found = true;
		if (has_pmu(gpu))
			explain_missing_feeder(machine, gpu);
		else
			module_missing |= explain_missing_pmu(machine, gpu);
	}

	for_each_partition(part, &machine->monitor)
		found |= !state_is(part, "detached");
	if (!found) {
		problem(NO_GPU);
		advise("load the GPU's driver, or for a simulated GPU, modprobe gpu_pmu_sim");
	}

	if (module_missing)
		check_signing();
}

/*
 * When perf does not find an event's name on a PMU, it tries every PMU whose name begins
 * alike.
 */
static void check_prefix(const struct machine *machine, const struct partition *part)
{
	struct partition *longer;
	enum event event;

	for_each_partition(longer, &machine->monitor) {
		if (strncmp(longer->name, part->name, strlen(part->name)))
			continue;
		for_each_event(event, longer->source.offered & ~part->source.offered) {
			printf("warning: %s lacks %s, so perf takes %s/%s/ to mean %s\n",
			       part->name, events[event].name, part->name, events[event].name,
			       longer->name);
			advise("name only the events that 'gpu-pmu list' shows for %s", part->name);
			return;
		}
	}
}

static void check_prefixes(const struct machine *machine)
{
	struct partition *part;

	for_each_partition(part, &machine->monitor) {
		if (!state_is(part, "detached"))
			check_prefix(machine, part);
	}
}

/* The event to try: render-group-busy, or lost-samples if the partition lacks that. */
static enum event first_event(const struct partition *part)
{
	return part->source.offered & EVENT_BIT(EVENT_RENDER) ? EVENT_RENDER : EVENT_LOST;
}

/* Returns whether any PMU can be opened. */
static bool check_opening(const struct machine *machine)
{
	bool opened = false;
	struct partition *part;

	for_each_partition(part, &machine->monitor) {
		int fd;

		if (state_is(part, "detached"))
			continue;
		fd = pmu_open(part->name, events[first_event(part)].name, -1, 0);
		if (is_refusal(-fd)) {
			problem(NO_PERMISSION);
			advise("%s", permission_advice());
			return false;
		}
		if (fd < 0) {
			problem("cannot count on %s: %s", part->name, strerror(-fd));
			advise("stop other GPU profilers, and see 'dmesg | grep gpu_pmu'");
			continue;
		}
		close(fd);
		opened = true;
		if (source_note(&part->source))
			printf("note: %s %s\n", part->name, source_note(&part->source));
	}
	return opened;
}

/* Returns whether there was a verdict. */
static bool check_gpu(struct monitor *monitor, struct gpu *gpu, uint64_t duration_ns)
{
	struct verdicts verdicts = compare_with_driver(monitor, gpu, duration_ns);
	unsigned int profiling = profiling_to_set(gpu);

	if (profiling)
		advise("write %u to %s/profiling, and try again", profiling, gpu->path);
	if (verdicts.by_fdinfo == VERDICT_DISAGREE) {
		problem("%s: our busy time and DRM fdinfo disagree", gpu->name);
		advise("if it happens again under a steady load of short jobs, report it");
	}
	if (verdicts.by_pmu == VERDICT_DISAGREE) {
		problem("%s: our busy time and %s's own PMU disagree", gpu->name, gpu->driver);
		advise("report it; for the default source, unload this one and run 'gpu-pmu load'");
	}
	if (verdicts.by_vendor == VERDICT_DISAGREE) {
		problem("%s: our busy time and its vendor's figure disagree", gpu->name);
		advise("if it happens again under a steady load, report it");
	}
	return verdicts.by_fdinfo != VERDICT_NONE || verdicts.by_pmu != VERDICT_NONE ||
	       verdicts.by_vendor != VERDICT_NONE;
}

/* Returns how many GPUs got no verdict. */
static size_t check_figures(const struct machine *machine, uint64_t duration_ns)
{
	struct monitor monitor = { .quiet = true, .totals_will_do = true };
	size_t unchecked = 0;
	struct gpu *gpu;

	for_each_gpu(gpu, machine) {
		if (!has_pmu(gpu))
			continue;
		if (!monitor.started)
			monitor_start(&monitor);
		unchecked += !check_gpu(&monitor, gpu, duration_ns);
	}
	if (monitor.started)
		puts("\nPlease send this report to gpu_pmu's maintainers: it is how sources get\n"
		     "confirmed on hardware. It names no process and no user.");
	return unchecked;
}

static void run_doctor(char **words)
{
	struct machine machine = { .routes = routes_find() };
	size_t unchecked = 0;

	(void)words;
	feeder_add_routes(&machine.routes);
	machine_scan(&machine);
	describe_machine(&machine);
	check_modules(&machine);
	check_prefixes(&machine);
	if (check_opening(&machine))
		unchecked = check_figures(&machine, options.duration_ns);

	if (!first_problem && unchecked)
		printf("No problem found, but the figures of %zu GPU%s could not be checked.\n",
		       unchecked, unchecked == 1 ? "" : "s");
	else if (!first_problem)
		puts("No problem found.");
	flush_output(stdout, "standard output");
	if (first_problem)
		die("%s", first_problem);
}

static const struct setting settings[] = {
	{ "duration", 'd', "SECONDS", "time to compare for (default 2)", take_seconds,
	  .target = &options.duration_ns },
	{}
};

const struct command doctor_command = {
	.name = "doctor",
	.help = "why there is no figure; a check against the driver",
	.settings = settings,
	.run = run_doctor,
};
