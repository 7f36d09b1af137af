// SPDX-License-Identifier: GPL-2.0
/* Counts on every partition, as GPUs come and go. */

#include <errno.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "monitor.h"
#include "ticker.h"

/* Returns NAN where there is no figure. */
double interval_figure(const struct interval *interval, enum event event)
{
	if (!(interval->counted & EVENT_BIT(event)))
		return NAN;
	return event_figure(event, interval->count[event], interval->end - interval->begin);
}

static struct interval read_group(struct partition *part)
{
	struct group *group = &part->group;
	struct interval interval = { .begin = group->read_at, .counted = group->baselined };
	struct {
		uint64_t size, enabled_ns, count[NR_EVENTS];
	} data;
	uint64_t before = monotonic_ns(), after, expected;
	ssize_t length = read(group->fd[0], &data, sizeof(data));

	after = monotonic_ns();
	if (length <= 0 || data.size != group->size)
		die("cannot read %s: %s", part->pmu.name, strerror(length < 0 ? errno : EIO));

	/*
	 * We may be preempted beside the read, but perf takes its time with the counts.
	 * Its clock is not the monotonic one, so it only says where in the call that was.
	 */
	expected = group->read_at + data.enabled_ns - group->enabled_ns;
	interval.end = group->read_at ? MIN(MAX(expected, before), after) : (before + after) / 2;

	for (unsigned int i = 0; i < group->size; i++) {
		interval.count[group->event[i]] = data.count[i] - group->count[i];
		group->count[i] = data.count[i];
	}
	group->enabled_ns = data.enabled_ns;
	group->read_at = interval.end;
	group->baselined = group->open;
	return interval;
}

/* Ends an interval, without a look for changes in sysfs. */
void monitor_read(struct monitor *monitor)
{
	enum event event;

	for (struct partition *part = monitor->first; part; part = part->next) {
		part->last = part->group.size ? read_group(part) : (struct interval){};
		for_each_event(event, ALL_EVENTS)
			part->total[event] += part->last.count[event];
		part->total_ns += part->last.end - part->last.begin;
	}
}

/* Returns 0 or an errno. */
static int join_group(struct partition *part, enum event event)
{
	struct group *group = &part->group;
	int fd = pmu_open(&part->pmu, event, group->size ? group->fd[0] : -1);

	if (fd < 0)
		return -fd;
	group->fd[group->size] = fd;
	group->event[group->size++] = event;
	group->open |= EVENT_BIT(event);
	return 0;
}

static void close_group(struct partition *part)
{
	while (part->group.size)
		close(part->group.fd[--part->group.size]);
	part->group = (struct group){};
	part->no_slot = 0;
	part->error = 0;
}

/* The source left after the scan, and the next scan will show that. */
static bool source_left(int error)
{
	return error == ENODEV || error == ENOENT;
}

static void add_members(struct monitor *monitor, struct partition *part)
{
	enum event event;

	for_each_event(event, monitor->wanted & part->pmu.offered & ~part->group.open) {
		int error = join_group(part, event);

		if (error && error != EBUSY && !source_left(error))
			die("cannot count %s on %s: %s", events[event].name, part->pmu.name,
			    strerror(error));
		if (error == EBUSY && !(part->no_slot & EVENT_BIT(event)) && !monitor->quiet)
			notice("%s: no free counter slot for %s", part->pmu.name,
			       events[event].name);

		part->no_slot &= ~EVENT_BIT(event);
		part->no_slot |= error == EBUSY ? EVENT_BIT(event) : 0;
	}
}

/* lost-samples leads, since every source offers it and it takes no slot. */
static void open_group(struct monitor *monitor, struct partition *part)
{
	part->error = join_group(part, EVENT_LOST);
	if (part->error == EACCES || part->error == EPERM)
		die("no permission to count GPU events: %s", permission_advice());
	if (part->error)
		return;

	add_members(monitor, part);
	if (ioctl(part->group.fd[0], PERF_EVENT_IOC_ENABLE, 0))
		die("cannot start counting on %s: %s", part->pmu.name, strerror(errno));
	read_group(part);
}

/* Takes over @pmu's strings. */
static void note_pmu(struct monitor *monitor, const struct pmu *pmu)
{
	struct partition **link = &monitor->first, *part;

	while (*link && (strcmp((*link)->pmu.device, pmu->device) ||
			 strcmp((*link)->pmu.partition, pmu->partition)))
		link = &(*link)->next;
	if (!*link)
		*link = must(calloc(1, sizeof(**link)));

	part = *link;
	part->changed = part->group.size && (part->pmu.offered != pmu->offered ||
					     strcmp(part->pmu.source, pmu->source));
	part->present = true;
	pmu_free(&part->pmu);
	part->pmu = *pmu;
}

static void scan(struct monitor *monitor)
{
	struct pmu *pmus;
	size_t count = pmu_find_all(&pmus);
	struct partition *part;

	for_each_partition(part, monitor)
		part->present = false;
	for (size_t i = 0; i < count; i++)
		note_pmu(monitor, &pmus[i]);
	free(pmus);
}

static void report_error(const struct monitor *monitor, const struct partition *part)
{
	if (part->error && !source_left(part->error) && !monitor->quiet)
		notice("cannot count on %s: %s", part->pmu.name, strerror(part->error));
}

/* A detached PMU is let go, so that the modules can be unloaded. */
static void follow_scan(struct monitor *monitor)
{
	struct partition *part;

	for_each_partition(part, monitor) {
		bool detached = pmu_is(&part->pmu, "detached");
		int old_error = part->error;

		if (detached || part->changed)
			close_group(part);
		if (part->group.size)
			add_members(monitor, part);
		else if (!detached)
			open_group(monitor, part);
		if (monitor->started && part->error != old_error)
			report_error(monitor, part);
	}
}

/* Ends an interval. Scanning first puts the loss that a detach brings into it. */
void monitor_update(struct monitor *monitor)
{
	scan(monitor);
	monitor_read(monitor);
	follow_scan(monitor);
}

/* Begins the first interval. Does not return unless something counts. */
void monitor_start(struct monitor *monitor)
{
	const struct partition *failed = NULL;
	bool counting = false;
	struct partition *part;

	monitor_update(monitor);
	for_each_partition(part, monitor) {
		counting |= part->group.size;
		if (part->error)
			failed = part;
	}
	if (!counting && failed)
		die("cannot count on %s: %s", failed->pmu.name, strerror(failed->error));
	if (!counting)
		die(NO_PMU);

	/* Opening takes a while. This way all partitions begin together. */
	for_each_partition(part, monitor) {
		report_error(monitor, part);
		if (part->group.size)
			read_group(part);
	}
	monitor->started = true;
}
