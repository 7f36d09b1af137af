// SPDX-License-Identifier: GPL-2.0
/* Counts through perf, on the partitions that have a PMU. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/ticker.h"
#include "measure/monitor.h"
#include "system/perf.h"

/**
 * struct event_group - a partition's open events, which one read() gives together
 * @size: how many there are; the first leads
 * @fd: their descriptors
 * @event: what each counts
 * @count: what each gave at the last read
 * @left_out_ns: what each one's time_running lacked when it was last read
 * @enabled_ns: perf's clock at the last read
 * @read_at: the monotonic clock as that read began, or 0
 * @fastest_ns: the shortest time that a read has taken, or 0
 * @baselined: those that have been read
 * @marked: those whose own times showed a new mark just after that read
 * @cpu: the CPU that owned the PMU's events just after that read
 * @unsettled: a move to another CPU may spoil the interval that began with that read
 */
struct event_group {
	unsigned int size;
	int fd[MAX_EVENTS];
	enum event event[MAX_EVENTS];
	uint64_t count[MAX_EVENTS];
	uint64_t left_out_ns[MAX_EVENTS];
	uint64_t enabled_ns;
	uint64_t read_at;
	uint64_t fastest_ns;
	uint64_t baselined;
	uint64_t marked;
	int cpu;
	bool unsettled;
};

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

/*
 * If events are on a CPU as it goes offline, perf breaks up their group and stops them
 * for good. Members are then missing or read 0, and the enabled time stands still.
 */
static bool is_intact(const struct event_group *group, const struct reading *reading)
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
static void doubt_cpu_moves(struct partition *part, struct interval *interval, bool held_up)
{
	struct event_group *group = part->group;
	int cpu = pmu_read_number(part->name, "cpumask", group->cpu);

	if (cpu != group->cpu || group->unsettled) {
		interval->count[EVENT_LOST] = MAX(interval->count[EVENT_LOST], 1);
		interval->doubtful = part->counting & ~EVENT_BIT(EVENT_LOST);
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
	struct event_group *group = part->group;

	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		uint64_t took, allowed = 4 * group->fastest_ns;

		reading->began = monotonic_ns();
		if (read(group->fd[0], reading, offsetof(struct reading, began)) < 0)
			die("cannot read %s: %s", part->name, strerror(errno));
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
static bool has_new_mark(struct event_group *group, unsigned int i, uint64_t left_out_ns)
{
	bool marked = left_out_ns > group->left_out_ns[i];

	group->left_out_ns[i] = left_out_ns;
	return marked;
}

static uint64_t find_marked_members(struct partition *part)
{
	struct event_group *group = part->group;
	uint64_t marked = 0;

	for (unsigned int i = 1; i < group->size; i++) {
		struct timed_count member;

		if (read(group->fd[i], &member, sizeof(member)) < 0)
			die("cannot read %s: %s", part->name, strerror(errno));
		if (has_new_mark(group, i, member.enabled_ns - member.running_ns))
			marked |= EVENT_BIT(group->event[i]);
	}
	return marked;
}

/*
 * The kernel marks a doubtful count by keeping time_running behind time_enabled. A group's times
 * are marked if any member's are, and only then do we read the members. A member's mark may have
 * come after the group's read, and so belong to the next interval. It therefore counts there too,
 * if the group is marked again.
 */
static void take_marks(struct partition *part, struct interval *interval,
		       const struct reading *reading)
{
	struct event_group *group = part->group;
	uint64_t earlier = group->marked;

	group->marked = 0;
	if (has_new_mark(group, 0, reading->enabled_ns - reading->running_ns)) {
		group->marked = find_marked_members(part);
		interval->doubtful = group->marked | earlier;
	}
	/* A loss that no mark explains may concern any event. */
	if (interval->count[EVENT_LOST] && !interval->doubtful)
		interval->doubtful = part->counting & ~EVENT_BIT(EVENT_LOST);
}

/* Returns false, and leaves @interval alone, if the group has to be opened again. */
static bool read_group(struct partition *part, struct interval *interval)
{
	struct event_group *group = part->group;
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
	/* A source that cannot count raises lost-samples at each read, also at our retries. */
	if (interval->count[EVENT_LOST])
		interval->count[EVENT_LOST] = MAX(lost, 1);
	group->enabled_ns = reading.enabled_ns;
	group->read_at = interval->end;
	group->baselined = part->counting;
	take_marks(part, interval, &reading);
	doubt_cpu_moves(part, interval, reading.returned - reading.began > SLOW_READ_NS);
	return true;
}

/* Returns 0 or an errno. A read of a member gives only the member's own count and times. */
static int join_group(struct partition *part, enum event event)
{
	struct event_group *group = part->group;
	int fd = pmu_open(part->name, events[event].name, group->size ? group->fd[0] : -1,
			  BOTH_TIMES | (group->size ? 0 : PERF_FORMAT_GROUP));

	if (fd < 0)
		return -fd;
	group->fd[group->size] = fd;
	group->event[group->size++] = event;
	part->counting |= EVENT_BIT(event);
	return 0;
}

static void close_group(struct partition *part)
{
	while (part->group && part->group->size)
		close(part->group->fd[--part->group->size]);
	free(part->group);
	part->group = NULL;
	part->counting = 0;
}

/* Returns 0, or an errno after which the group has to be opened again. */
static int add_members(const struct monitor *monitor, struct partition *part)
{
	enum event event;

	for_each_event(event, monitor_events_on(monitor, part) & part->source.offered &
			      ~part->counting) {
		int error = join_group(part, event);

		if (may_be_hotplug(error))
			return error;
		if (error && error != EBUSY && !source_left(error))
			die("cannot count %s on %s: %s", events[event].name, part->name,
			    strerror(error));
		if (error == EBUSY && !(part->no_slot & EVENT_BIT(event)) && !monitor->quiet)
			notice("%s: no free counter slot for %s", part->name,
			       events[event].name);

		part->no_slot &= ~EVENT_BIT(event);
		part->no_slot |= error == EBUSY ? EVENT_BIT(event) : 0;
	}
	return 0;
}

/* lost-samples leads, since every source offers it and it takes no slot. */
static int try_to_open_group(const struct monitor *monitor, struct partition *part)
{
	struct interval baseline;
	int error;

	part->group = must(calloc(1, sizeof(*part->group)));
	part->group->cpu = pmu_read_number(part->name, "cpumask", 0);
	error = monitor->denied ? EACCES : join_group(part, EVENT_LOST);
	if (!monitor->denied && is_refusal(error))
		die(NO_PERMISSION ": %s", permission_advice());
	error = error ?: add_members(monitor, part);
	if (error)
		return error;

	if (ioctl(part->group->fd[0], PERF_EVENT_IOC_ENABLE, 0))
		die("cannot start counting on %s: %s", part->name, strerror(errno));
	return read_group(part, &baseline) ? 0 : ENODEV;
}

/* Tries again, as a leader that was opened while the PMU moved to another CPU takes no members. */
static int open_group(const struct monitor *monitor, struct partition *part)
{
	int attempts = GROUP_ATTEMPTS, error;

	if (part->counting && !add_members(monitor, part))
		return 0;
	do {
		close_group(part);
		error = try_to_open_group(monitor, part);
	} while (may_be_hotplug(error) && --attempts);
	return error;
}

static const struct reader perf_reader = { open_group, read_group, close_group };

static uint64_t find_events(const char *pmu_directory)
{
	char *directory = format_text("%s/events", pmu_directory);
	uint64_t offered = 0;
	glob_t paths;

	find_paths(&paths, "%s/*", directory);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		enum event event = event_learn(directory, basename(paths.gl_pathv[i]));

		if (event != NO_EVENT)
			offered |= EVENT_BIT(event);
	}
	globfree(&paths);
	free(directory);
	return offered;
}

static char *read_unseen(const char *directory)
{
	char *lines = read_text(directory, "unseen"), *words;

	if (!lines)
		return file_exists(directory, "unseen") ? must(strdup("")) : NULL;
	replace_letter(lines, '\n', ' ');
	words = printable(lines);
	free(lines);
	return words;
}

static void find_task_pmu(struct partition *part)
{
	char *directory = format_text(PMU_DIRECTORY "/gpu_task_%s", short_name(part));

	part->task_unseen = read_unseen(directory);
	part->task_pmu = part->task_unseen ? must(strdup(basename(directory))) : NULL;
	free(directory);
}

/* Returns perf's number for the partition's gpu_task PMU, or -1 if it has none. */
int task_pmu_type(const struct partition *part)
{
	return part->task_pmu ? pmu_read_number(part->task_pmu, "type", -1) : -1;
}

static void note_pmu(struct monitor *monitor, const char *directory)
{
	char *device = read_text(directory, "gpu_device");
	long long number = read_number(directory, "partition", -1);
	struct partition found = { .number = number, .reader = &perf_reader };
	struct source *source = &found.source;

	source->name = read_printable(directory, "source");
	source->method = read_printable(directory, "method");
	source->state = read_printable(directory, "state");
	source->unseen = read_unseen(directory);
	source->delay_ns = read_number(directory, "delay_ns", 0);
	/* A file is missing if the PMU has gone meanwhile. */
	if (device && number >= 0 && source->name && source->method && source->state &&
	    source->unseen) {
		found.gpu = gpu_named(device);
		found.name = printable(basename(directory));
		/* A detached PMU may list events, so that perf does not take it for another. */
		source->offered = state_is(&found, "detached") ? 0 : find_events(directory);
		find_task_pmu(&found);
		monitor->next_number = MAX(monitor->next_number, atoi(short_name(&found)) + 1U);
		monitor_note(monitor, &found);
	} else {
		source_free(source);
	}
	free(device);
}

void pmus_scan(struct monitor *monitor)
{
	glob_t paths;

	find_paths(&paths, PMU_DIRECTORY "/gpu_pmu_[0-9]*");
	for (size_t i = 0; i < paths.gl_pathc; i++)
		note_pmu(monitor, paths.gl_pathv[i]);
	globfree(&paths);
}

bool any_pmu_is_attached(void)
{
	bool found = false;
	glob_t paths;

	find_paths(&paths, PMU_DIRECTORY "/gpu_pmu_[0-9]*");
	for (size_t i = 0; i < paths.gl_pathc && !found; i++)
		found = !file_contains(paths.gl_pathv[i], "state", "detached");
	globfree(&paths);
	return found;
}
