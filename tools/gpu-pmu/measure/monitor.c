// SPDX-License-Identifier: GPL-2.0
/* Counts on every partition, as GPUs come and go. */

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/driver.h"
#include "measure/monitor.h"
#include "system/pci_ids.h"
#include "system/perf.h"

/* The events that the monitor counts on any partition that offers them. */
uint64_t monitor_events(const struct monitor *monitor)
{
	return monitor->wanted ?: default_events();
}

/* The events that the monitor counts on @part, if that offers them. */
uint64_t monitor_events_on(const struct monitor *monitor, const struct partition *part)
{
	uint64_t set = 0;

	if (!monitor->nr_choices && monitor->totals_will_do)
		return monitor_events(monitor) & ~sensed_events(&part->source);
	if (!monitor->nr_choices)
		return monitor_events(monitor);
	for (size_t i = 0; i < monitor->nr_choices; i++) {
		const struct choice *choice = &monitor->choices[i];

		if (!choice->pmu || !strcmp(choice->pmu, part->name))
			set |= EVENT_BIT(choice->event);
	}
	return set;
}

static bool answers_to(const struct partition *part, const char *word)
{
	return !strcmp(word, part->name) || !strcmp(word, part->gpu->name) ||
	       !strcmp(word, short_name(part));
}

static bool is_chosen(const struct monitor *monitor, const struct partition *part)
{
	if (!monitor_events_on(monitor, part))
		return false;
	for (size_t i = 0; i < monitor->nr_devices; i++) {
		if (answers_to(part, monitor->devices[i]))
			return true;
	}
	return !monitor->nr_devices;
}

static bool is_same(const struct partition *part, const struct partition *found)
{
	return part->gpu == found->gpu && part->number == found->number;
}

/* Scans mostly find the same order, so first try the partition after the one found last. */
static struct partition *find_partition(struct monitor *monitor, const struct partition *found)
{
	struct partition **link = monitor->noted ? &monitor->noted->next : &monitor->first;

	if (!*link || !is_same(*link, found))
		link = &monitor->first;
	while (*link && !is_same(*link, found))
		link = &(*link)->next;
	if (!*link) {
		*link = must(malloc(sizeof(**link)));
		**link = (struct partition){ .bytes_used = NAN, .bytes_total = NAN };
	}
	monitor->noted = *link;
	return *link;
}

static void free_description(struct partition *part)
{
	source_free(&part->source);
	free(part->name);
	free(part->task_pmu);
	free(part->task_unseen);
}

/* Takes over the strings of @found. */
void monitor_note(struct monitor *monitor, struct partition *found)
{
	struct partition *part;

	monitor->found_any = true;
	if (monitor->direct && !found->source.direct)
		direct_take_over(found);
	found->gpu->fed |= !state_is(found, "detached") && driver_feeding(&found->source);
	if (!is_chosen(monitor, found)) {
		free_description(found);
		return;
	}

	part = find_partition(monitor, found);
	/* Only the reader that opened a partition can close it. */
	if (part->counting && part->reader != found->reader)
		part->reader->close(part);
	part->changed = part->counting && (part->source.offered != found->source.offered ||
					   strcmp(part->source.name, found->source.name));
	free_description(part);
	part->gpu = found->gpu;
	part->number = found->number;
	part->name = found->name;
	part->source = found->source;
	part->task_pmu = found->task_pmu;
	part->task_unseen = found->task_unseen;
	part->reader = found->reader;
	part->present = true;
	part->gpu->first = NULL;
}

/*
 * A feeder that fails detaches all of a GPU's partitions. If others are still fed, this one was
 * removed on purpose, as a MIG instance can be.
 */
static bool was_removed(const struct partition *part)
{
	return state_is(part, "detached") && part->gpu->fed && driver_feeding(&part->source);
}

/* Finds the partitions that are there now, and counts nothing. */
void monitor_scan(struct monitor *monitor)
{
	struct partition *part;

	for (part = monitor->first; part; part = part->next) {
		part->present = false;
		part->gpu->fed = false;
		part->gpu->whole = NULL;
		part->gpu->first = NULL;
	}
	monitor->noted = NULL;
	if (monitor->direct)
		direct_prepare_scan(monitor);
	pmus_scan(monitor);
	if (monitor->direct)
		direct_scan(monitor);

	for_each_partition(part, monitor) {
		struct gpu *gpu = part->gpu;

		if (was_removed(part))
			part->present = false;
		else if (!gpu->first || (!counts_for(gpu->first, gpu) && counts_for(part, gpu)))
			gpu->first = part;
		if (is_whole_gpu(part) && counts_for(part, gpu))
			gpu->whole = part;
	}
}

static void take_from_uevent(struct gpu *gpu, const char *uevent)
{
	char *lines = must(strdup(uevent)), *rest = lines, *value;

	set_text(&gpu->driver, NULL);
	set_text(&gpu->model, NULL);
	while ((value = strsep(&rest, "\n"))) {
		const char *key = strsep(&value, "=");

		if (value && !gpu->driver && !strcmp(key, "DRIVER"))
			gpu->driver = printable(value);
		if (value && !gpu->model && !strcmp(key, "OF_COMPATIBLE_0"))
			gpu->model = must(strdup(value));
		if (value && !strcmp(key, "PCI_ID"))
			set_text(&gpu->model, pci_name(value));
	}
	free(lines);
}

/* A PMU gives its device's name, but not its bus. */
static char *find_device(const char *name)
{
	char *path = NULL;
	glob_t buses;

	find_paths(&buses, "/sys/bus/*/devices");
	for (size_t i = 0; i < buses.gl_pathc && !path; i++)
		path = resolve_link(buses.gl_pathv[i], name);
	globfree(&buses);
	return path;
}

/* The kernel fills a device's uevent file from memory, so that no GPU wakes up. */
static void identify(struct gpu *gpu)
{
	char *uevent = gpu->path ? read_text(gpu->path, "uevent") : NULL;

	if (!uevent) {
		set_text(&gpu->path, find_device(gpu->name));
		uevent = gpu->path ? read_text(gpu->path, "uevent") : NULL;
	}
	if (!uevent || !gpu->uevent || strcmp(uevent, gpu->uevent))
		take_from_uevent(gpu, uevent ?: "");
	set_text(&gpu->uevent, uevent);
}

/* Brings each GPU's path, driver and model up to date. */
void monitor_identify(const struct monitor *monitor)
{
	struct partition *part;

	for_each_partition(part, monitor) {
		if (part == part->gpu->first)
			identify(part->gpu);
	}
}

static void report_error(const struct monitor *monitor, const struct partition *part)
{
	if (part->error && !source_left(part->error) && !monitor->quiet && !monitor->denied)
		notice("cannot count on %s: %s", part->name, strerror(part->error));
}

static void stop_counting(struct partition *part, int error)
{
	part->reader->close(part);
	part->no_slot = 0;
	part->error = error;
}

static void start_counting(const struct monitor *monitor, struct partition *part)
{
	int old_error = part->error;

	part->error = part->reader->open(monitor, part);
	if (part->error)
		stop_counting(part, part->error);
	if (monitor->started && part->error != old_error)
		report_error(monitor, part);
}

/* Returns false if the partition had to be opened again, so that the interval is lost. */
static bool read_partition(const struct monitor *monitor, struct partition *part,
			   struct interval *interval)
{
	if (!part->counting || part->reader->read(part, interval))
		return true;
	part->reader->close(part);
	start_counting(monitor, part);
	return false;
}

/* Ends an interval, without a look for new partitions or sources. */
void monitor_read(struct monitor *monitor)
{
	enum event event;

	for (struct partition *part = monitor->first; part; part = part->next) {
		part->last = (struct interval){};
		if (!read_partition(monitor, part, &part->last))
			part->last.count[EVENT_LOST] = 1;
		for_each_event(event, ALL_EVENTS)
			part->total[event] += part->last.count[event];
		for_each_event(event, part->last.doubtful)
			part->doubtful_ns[event] += part->last.end - part->last.begin;
		part->total_ns += part->last.end - part->last.begin;
	}
}

/* Closes the events of a detached PMU, so that modules can be unloaded, and opens new ones. */
static void follow_scan(const struct monitor *monitor)
{
	for (struct partition *part = monitor->first; part; part = part->next) {
		bool attached = counts_for(part, part->gpu);

		if (!attached || part->changed)
			stop_counting(part, 0);
		if (attached)
			start_counting(monitor, part);
	}
}

/* Ends an interval. The scan comes first, so that a detach that it finds marks this interval. */
void monitor_update(struct monitor *monitor)
{
	monitor_scan(monitor);
	monitor_read(monitor);
	follow_scan(monitor);
}

static void add_name(char **list, const char *name)
{
	set_text(list, format_text("%s%s%s", *list ?: "", *list ? ", " : "", name));
}

/* Returns the names of the GPUs that our own threads read, or NULL. */
static char *name_direct_gpus(const struct monitor *monitor)
{
	struct partition *part;
	char *names = NULL;

	for_each_partition(part, monitor) {
		if (part == part->gpu->first && part->source.direct)
			add_name(&names, part->gpu->name);
	}
	return names;
}

/* Returns the names of the GPUs that have neither a PMU nor a feeder for us to run, or NULL. */
static char *name_gpus_to_load(void)
{
	struct gpu **gpus;
	size_t count = gpu_find_all(&gpus, &(struct routes){});
	char *names = NULL;

	for (size_t i = 0; i < count; i++) {
		const struct feeder *feeder = driver_named(gpus[i]->driver)->feeder;
		const struct partition *first = gpus[i]->first;

		if ((!feeder || feeder->help || feeder->lacks_busy_time) &&
		    (!first || !counts_for(first, gpus[i]) || first->source.direct))
			add_name(&names, gpus[i]->name);
	}
	free(gpus);
	return names;
}

/*
 * Says why we do without perf, and how. If a PMU is @attached, permission is what we lack.
 * @failure is that of a GPU which cannot be read, or NULL.
 */
static char *write_note(const struct monitor *monitor, bool attached, const char *failure)
{
	char *note = must(strdup(attached ? NO_PERMISSION : "no GPU has a PMU"));
	char *to_load = monitor->nr_devices ? NULL : name_gpus_to_load();
	char *direct = name_direct_gpus(monitor);

	if (direct)
		set_text(&note, format_text("%s, so reading %s directly", note, direct));
	if (attached)
		set_text(&note, format_text("%s%s %s", note, direct ? "; for perf," : ":",
					    permission_advice()));
	if (failure)
		set_text(&note, format_text("%s; %s", note, failure));
	if (to_load)
		set_text(&note, format_text("%s; '%s load' is needed for %s", note, as_root(),
					    to_load));
	if (!direct && !attached)
		set_text(&note, format_text("%s; 'gpu-pmu doctor' says why", note));
	free(direct);
	free(to_load);
	return note;
}

/* Whether any partition is read by our own threads. */
bool monitor_reads_directly(const struct monitor *monitor)
{
	struct partition *part;

	for_each_partition(part, monitor) {
		if (part->source.direct)
			return true;
	}
	return false;
}

static void check_found(const struct monitor *monitor, const char *word)
{
	for (struct partition *part = monitor->first; part; part = part->next) {
		if (answers_to(part, word))
			return;
	}
	if (monitor->nr_devices && monitor->nr_choices)
		die("no PMU that fits --device and --events has the name, number or device '%s'",
		    word);
	die("no PMU has the name, number or device '%s'; 'gpu-pmu list' shows them", word);
}

/* Chooses the readers, and scans. Does not return unless it finds all that the user has named. */
void monitor_find(struct monitor *monitor)
{
	bool attached = any_pmu_is_attached();
	char *failure = NULL;

	monitor->denied = !perf_permits(true);
	monitor->direct = !attached || monitor->denied;
	if (monitor->direct)
		failure = direct_start();
	monitor_scan(monitor);
	if (monitor->direct)
		monitor->note = write_note(monitor, attached, failure);
	free(failure);
	if (!monitor->found_any)
		die("%s", monitor->note ?: NO_PMU);

	for (size_t i = 0; i < monitor->nr_devices; i++)
		check_found(monitor, monitor->devices[i]);
	for (size_t i = 0; i < monitor->nr_choices; i++) {
		if (monitor->choices[i].pmu)
			check_found(monitor, monitor->choices[i].pmu);
	}
}

/* One list of events may serve machines that differ, so it is enough that some are there. */
static void check_wanted(const struct monitor *monitor)
{
	uint64_t missing = monitor->wanted;
	bool chosen = monitor->devices;
	struct partition *part;
	enum event event;

	for_each_partition(part, monitor)
		missing &= ~(part->source.offered & monitor_events_on(monitor, part));
	for (size_t i = 0; i < monitor->nr_choices; i++)
		chosen |= !!monitor->choices[i].pmu;
	for_each_event(event, missing)
		notice("no %sGPU has the event %s; 'gpu-pmu list' shows what each has",
		       chosen ? "chosen " : "", events[event].name);
	if (missing && missing == monitor->wanted)
		exit(1);
}

/* Begins the first interval. Does not return unless something counts. */
void monitor_start(struct monitor *monitor)
{
	const struct partition *failed = NULL;
	struct interval unused;
	bool counting = false;
	struct partition *part;

	monitor_find(monitor);
	follow_scan(monitor);
	for_each_partition(part, monitor) {
		counting |= part->counting ||
			    (monitor->denied && monitor->own_time_will_do && part->task_pmu &&
			     perf_permits(false));
		if (part->error)
			failed = part;
	}
	if (!counting && monitor->note)
		die("%s", monitor->note);
	if (!counting && failed)
		die("cannot count on %s: %s", failed->name, strerror(failed->error));
	if (!counting)
		die(NO_PMU);
	check_wanted(monitor);
	if (monitor->note && !monitor->quiet)
		notice("%s", monitor->note);

	/* Opening takes a while. This way all partitions begin together. */
	for_each_partition(part, monitor) {
		read_partition(monitor, part, &unused);
		report_error(monitor, part);
	}
	monitor->started = true;
}
