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

#include "base/ticker.h"
#include "measure/monitor.h"

#define GROUP_ATTEMPTS	10
#define READ_ATTEMPTS	4
#define SLOW_READ_NS	(NSEC_PER_SEC / 1000)

/*
 * What a read of a group gives, when the call began and returned, and what the leader,
 * lost-samples, was at the first attempt.
 */
struct reading {
	uint64_t size;
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t count[MAX_EVENTS];
	uint64_t began;
	uint64_t returned;
	uint64_t first_lost;
};

/* Returns NAN where there is no figure. */
double interval_figure(const struct interval *interval, enum event event)
{
	if (!(interval->counted & EVENT_BIT(event)))
		return NAN;
	return event_figure(event, interval->count[event], interval->end - interval->begin);
}

/* The events that it counts where they are offered. */
uint64_t monitor_events(const struct monitor *monitor)
{
	return monitor->wanted ?: default_events();
}

/*
 * If events are on a CPU as it goes offline, perf breaks up their group and stops them
 * for good. Members are then missing or read 0, and the enabled time stands still.
 */
static bool is_intact(const struct group *group, const struct reading *reading)
{
	if (reading->size != group->size)
		return false;
	for (unsigned int i = 0; i < group->size; i++) {
		if (reading->count[i] < group->count[i])
			return false;
	}
	return !group->read_at || reading->enabled_ns != group->enabled_ns;
}

/*
 * Events do not count while they move to another CPU, and the kernel may raise
 * lost-samples only after our read. It changes cpumask before the move begins, so the
 * gap lies in the interval in which we see that change, or in the next.
 *
 * A move also holds up a read. If every attempt was slow, we do not know when the counts
 * were taken, and so neither how long the next interval is.
 */
static void flag_moves(struct partition *part, struct interval *interval, bool held_up)
{
	struct group *group = &part->group;
	int cpu = pmu_read_number(&part->pmu, "cpumask", group->cpu);

	if (cpu != group->cpu || group->unsettled) {
		interval->count[EVENT_LOST] = MAX(interval->count[EVENT_LOST], 1);
		interval->doubtful = group->open & ~EVENT_BIT(EVENT_LOST);
	}
	group->unsettled = cpu != group->cpu || (held_up && interval->count[EVENT_LOST]);
	group->cpu = cpu;
}

/*
 * The kernel takes the counts at some point within the call. If we are held up there, we
 * cannot tell which interval the delay belongs to, and the figures of two would be wrong.
 * The counts are totals, so read again until the doubt is small beside the interval, or
 * the call was about as fast as it can be.
 */
static void read_promptly(struct partition *part, struct reading *reading)
{
	struct group *group = &part->group;

	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		uint64_t took, allowed = 4 * group->fastest_ns;

		reading->began = monotonic_ns();
		if (read(group->fd[0], reading, offsetof(struct reading, began)) < 0)
			die("cannot read %s: %s", part->pmu.name, strerror(errno));
		reading->returned = monotonic_ns();
		if (!attempt)
			reading->first_lost = reading->count[0];

		took = reading->returned - reading->began;
		group->fastest_ns = MIN(group->fastest_ns ?: took, took);
		if (group->read_at)
			allowed = MAX(allowed, (reading->began - group->read_at) / 1000);
		if (took <= allowed)
			return;
	}
}

/* Returns whether more has been left out of the event's time_running since its last read. */
static bool has_new_mark(struct group *group, unsigned int i, uint64_t left_out_ns)
{
	bool marked = left_out_ns > group->left_out_ns[i];

	group->left_out_ns[i] = left_out_ns;
	return marked;
}

static uint64_t find_marked_members(struct partition *part)
{
	struct group *group = &part->group;
	uint64_t marked = 0;

	for (unsigned int i = 1; i < group->size; i++) {
		struct timed_count member;

		if (read(group->fd[i], &member, sizeof(member)) < 0)
			die("cannot read %s: %s", part->pmu.name, strerror(errno));
		if (has_new_mark(group, i, member.enabled_ns - member.running_ns))
			marked |= EVENT_BIT(group->event[i]);
	}
	return marked;
}

/*
 * A group's times are marked if any member's are, and only then are the members asked. A
 * mark that they show may have come after the group's read, and so belong to the next
 * interval. It therefore counts there too, if the group is marked again.
 */
static void flag_marks(struct partition *part, struct interval *interval,
		       const struct reading *reading)
{
	struct group *group = &part->group;
	uint64_t earlier = group->marked;

	group->marked = 0;
	if (has_new_mark(group, 0, reading->enabled_ns - reading->running_ns)) {
		group->marked = find_marked_members(part);
		interval->doubtful = group->marked | earlier;
	}
	/* A loss that no mark explains may concern any event. */
	if (interval->count[EVENT_LOST] && !interval->doubtful)
		interval->doubtful = group->open & ~EVENT_BIT(EVENT_LOST);
}

/* Returns false, and leaves @interval alone, if the group has to be opened again. */
static bool read_group(struct partition *part, struct interval *interval)
{
	struct group *group = &part->group;
	struct reading reading = {};
	uint64_t lost;

	read_promptly(part, &reading);
	if (!is_intact(group, &reading))
		return false;

	*interval = (struct interval) {
		.begin = group->read_at,
		.end = reading.began,
		.latest = reading.returned,
		.counted = group->baselined,
	};

	lost = reading.first_lost - group->count[0];
	for (unsigned int i = 0; i < group->size; i++) {
		interval->count[group->event[i]] = reading.count[i] - group->count[i];
		group->count[i] = reading.count[i];
	}
	/* A blind source raises it at each read. Our own repeats are no further losses. */
	if (interval->count[EVENT_LOST])
		interval->count[EVENT_LOST] = MAX(lost, 1);
	group->enabled_ns = reading.enabled_ns;
	group->read_at = interval->end;
	group->baselined = group->open;
	flag_marks(part, interval, &reading);
	flag_moves(part, interval, reading.returned - reading.began > SLOW_READ_NS);
	return true;
}

static bool take_baseline(struct partition *part)
{
	struct interval unused;

	return read_group(part, &unused);
}

/* Returns 0 or an errno. */
static int join_group(struct partition *part, enum event event)
{
	struct group *group = &part->group;
	int fd = pmu_open_timed(&part->pmu, events[event].name, group->size ? group->fd[0] : -1);

	if (fd < 0)
		return -fd;
	group->fd[group->size] = fd;
	group->event[group->size++] = event;
	group->open |= EVENT_BIT(event);
	return 0;
}

static void close_events(struct group *group)
{
	while (group->size)
		close(group->fd[--group->size]);
	*group = (struct group){};
}

static void close_group(struct partition *part)
{
	close_events(&part->group);
	part->no_slot = 0;
	part->error = 0;
}

/* The source left after the scan, and the next scan will show that. */
static bool source_left(int error)
{
	return error == ENODEV || error == ENOENT;
}

static void report_error(const struct monitor *monitor, const struct partition *part)
{
	if (part->error && !source_left(part->error) && !monitor->quiet)
		notice("cannot count on %s: %s", part->pmu.name, strerror(part->error));
}

/* Returns 0, or an errno after which the group has to be opened again. */
static int add_members(struct monitor *monitor, struct partition *part)
{
	enum event event;

	for_each_event(event, monitor_events(monitor) & part->pmu.offered & ~part->group.open) {
		int error = join_group(part, event);

		if (may_be_hotplug(error))
			return error;
		if (error && error != EBUSY && !source_left(error))
			die("cannot count %s on %s: %s", events[event].name, part->pmu.name,
			    strerror(error));
		if (error == EBUSY && !(part->no_slot & EVENT_BIT(event)) && !monitor->quiet)
			notice("%s: no free counter slot for %s", part->pmu.name,
			       events[event].name);

		part->no_slot &= ~EVENT_BIT(event);
		part->no_slot |= error == EBUSY ? EVENT_BIT(event) : 0;
	}
	return 0;
}

/* lost-samples leads, since every source offers it and it takes no slot. */
static int try_to_open_group(struct monitor *monitor, struct partition *part)
{
	int error;

	part->group.cpu = pmu_read_number(&part->pmu, "cpumask", 0);
	error = join_group(part, EVENT_LOST);
	if (error == EACCES || error == EPERM)
		die("no permission to count GPU events: %s", permission_advice());
	error = error ?: add_members(monitor, part);
	if (error)
		return error;

	if (ioctl(part->group.fd[0], PERF_EVENT_IOC_ENABLE, 0))
		die("cannot start counting on %s: %s", part->pmu.name, strerror(errno));
	return take_baseline(part) ? 0 : ENODEV;
}

/* Replaces any group that is open. A leader that raced a move may never take members. */
static void open_group(struct monitor *monitor, struct partition *part)
{
	int attempts = GROUP_ATTEMPTS, old_error = part->error;

	do {
		close_events(&part->group);
		part->error = try_to_open_group(monitor, part);
	} while (may_be_hotplug(part->error) && --attempts);

	if (part->error) {
		close_events(&part->group);
		part->no_slot = 0;
	}
	if (monitor->started && part->error != old_error)
		report_error(monitor, part);
}

/* Ends an interval, without a look for new PMUs or sources. */
void monitor_read(struct monitor *monitor)
{
	enum event event;

	for (struct partition *part = monitor->first; part; part = part->next) {
		part->last = (struct interval){};
		if (part->group.size && !read_group(part, &part->last)) {
			part->last.count[EVENT_LOST] = 1;
			open_group(monitor, part);
		}
		for_each_event(event, ALL_EVENTS)
			part->total[event] += part->last.count[event];
		for_each_event(event, part->last.doubtful)
			part->doubtful_ns[event] += part->last.end - part->last.begin;
		part->total_ns += part->last.end - part->last.begin;
	}
}

static bool is_same_partition(const struct partition *part, const struct pmu *pmu)
{
	return !strcmp(part->pmu.device, pmu->device) &&
	       !strcmp(part->pmu.partition, pmu->partition);
}

/* Scans mostly find the same order, so a right @guess spares a search for each PMU. */
static struct partition *find_partition(struct monitor *monitor, const struct pmu *pmu,
					struct partition *guess)
{
	struct partition **link = &monitor->first;

	if (guess && is_same_partition(guess, pmu))
		return guess;
	while (*link && !is_same_partition(*link, pmu))
		link = &(*link)->next;
	if (!*link)
		*link = must(calloc(1, sizeof(**link)));
	return *link;
}

/* Takes over @pmu's strings. */
static void note_pmu(struct partition *part, const struct pmu *pmu)
{
	part->changed = part->group.size && (part->pmu.offered != pmu->offered ||
					     strcmp(part->pmu.source, pmu->source));
	part->present = true;
	pmu_free(&part->pmu);
	part->pmu = *pmu;
}

static void scan(struct monitor *monitor)
{
	struct pmu *pmus;
	size_t count = pmu_find_chosen(&pmus, monitor->devices);
	struct partition *part;

	for_each_partition(part, monitor)
		part->present = false;
	for (size_t i = 0; i < count; i++) {
		part = find_partition(monitor, &pmus[i], part ? part->next : NULL);
		note_pmu(part, &pmus[i]);
	}
	free(pmus);
}

/* A detached PMU is let go, so that the modules can be unloaded. */
static void follow_scan(struct monitor *monitor)
{
	struct partition *part;

	for_each_partition(part, monitor) {
		bool detached = pmu_is(&part->pmu, "detached");

		if (detached || part->changed)
			close_group(part);
		if (!detached && (!part->group.size || add_members(monitor, part)))
			open_group(monitor, part);
	}
}

/* Ends an interval. Scanning first puts the loss that a detach brings into it. */
void monitor_update(struct monitor *monitor)
{
	scan(monitor);
	monitor_read(monitor);
	follow_scan(monitor);
}

/* One list of events may serve machines that differ, so it is enough that some are there. */
static void check_wanted(const struct monitor *monitor)
{
	uint64_t missing = monitor->wanted;
	struct partition *part;
	enum event event;

	for_each_partition(part, monitor)
		missing &= ~part->pmu.offered;
	for_each_event(event, missing)
		notice("no %sGPU has the event %s; 'gpu-pmu list' shows what each has",
		       monitor->devices ? "chosen " : "", events[event].name);
	if (missing && missing == monitor->wanted)
		exit(1);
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
	check_wanted(monitor);

	/* Opening takes a while. This way all partitions begin together. */
	for_each_partition(part, monitor) {
		if (part->group.size && !take_baseline(part))
			open_group(monitor, part);
		report_error(monitor, part);
	}
	monitor->started = true;
}
