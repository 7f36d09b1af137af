// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu timeline. It records to memory, so that no write delays a sample. */

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "commands/commands.h"
#include "formats/timeline.h"
#include "ticker.h"

/* A look through sysfs costs far more than a sample. */
#define SCAN_INTERVAL_NS	(NSEC_PER_SEC / 2)

static void add_point(struct track *track, uint64_t time, double figure)
{
	double previous = track->length ? track->points[track->length - 1].figure : NAN;

	if (figure == previous || (isnan(figure) && isnan(previous)))
		return;
	track->points = append(track->points, &track->length, sizeof(*track->points));
	track->points[track->length - 1] = (struct point){ time, figure };
}

static void interrupt_tracks(struct recording *recording)
{
	enum event event;

	for_each_event(event, ALL_EVENTS)
		add_point(&recording->tracks[event], recording->end, NAN);
}

static struct recording *find_recording(struct timeline *timeline, const struct pmu *pmu)
{
	const char *caveat = pmu_caveat(pmu);
	char *title = format_text("%s %s partition %s (%s%s%s)", pmu->name, pmu->device,
				  pmu->partition, pmu->source, caveat ? ", " : "", caveat ?: "");
	struct recording **link = &timeline->first;

	while (*link && strcmp((*link)->title, title))
		link = &(*link)->next;
	if (*link) {
		free(title);
	} else {
		*link = must(calloc(1, sizeof(**link)));
		(*link)->title = title;
	}
	return *link;
}

/* Call it after the interval is recorded, which belongs to the source that was there before. */
static void assign_recordings(struct timeline *timeline, struct monitor *monitor)
{
	struct partition *part;

	for_each_partition(part, monitor)
		part->priv = part->group.size ? find_recording(timeline, &part->pmu) : NULL;
}

static void record_interval(struct timeline *timeline, const struct monitor *monitor)
{
	struct partition *part;
	enum event event;

	for_each_partition(part, monitor) {
		const struct interval *last = &part->last;
		struct recording *recording = part->priv;

		if (!last->counted)
			continue;
		if (last->begin != recording->end)
			interrupt_tracks(recording);
		for_each_event(event, ALL_EVENTS)
			add_point(&recording->tracks[event], last->begin,
				  interval_figure(last, event));
		recording->end = last->end;
		recording->no_slot |= part->no_slot;
		timeline->begin = MIN(timeline->begin, last->begin);
		timeline->end = MAX(timeline->end, last->end);
	}
}

static pid_t spawn(char **command)
{
	posix_spawnattr_t attributes;
	sigset_t ignored;
	pid_t child;
	int error;

	sigemptyset(&ignored);
	sigaddset(&ignored, SIGPIPE);
	sigaddset(&ignored, SIGXFSZ);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &ignored);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

	set_file_limit(false);
	error = posix_spawnp(&child, command[0], NULL, &attributes, command, environ);
	set_file_limit(true);
	posix_spawnattr_destroy(&attributes);
	if (error)
		fail(error == ENOENT ? 127 : 126, "cannot run %s: %s", command[0], strerror(error));
	return child;
}

static bool has_exited(pid_t child)
{
	siginfo_t info = {};

	return !waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) && info.si_pid;
}

static void pass_on_status(pid_t child, const char *name)
{
	int status;

	if (waitpid(child, &status, 0) < 0)
		die("gave up waiting for %s: %s", name, strerror(errno));
	if (WIFSIGNALED(status))
		fail(128 + WTERMSIG(status), "%s ended by a signal: %s", name,
		     strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status))
		fail(WEXITSTATUS(status), "%s exited with status %d", name, WEXITSTATUS(status));
}

/* Returns the command's process, or 0. */
static pid_t record(struct timeline *timeline, struct monitor *monitor,
		    const struct options *options)
{
	uint64_t begin = monotonic_ns(), scanned_at = begin;
	struct ticker ticker;
	bool done = false;
	pid_t child;

	assign_recordings(timeline, monitor);
	ticker_start(&ticker, options->interval_ns);
	child = options->command ? spawn(options->command) : 0;

	while (!done) {
		enum wakeup wakeup;
		uint64_t now;
		bool scan;

		if (options->duration_ns)
			ticker.deadline = MIN(ticker.deadline, begin + options->duration_ns);
		wakeup = ticker_wait(&ticker, -1);
		now = monotonic_ns();
		done = wakeup == WAKE_STOP || (child && has_exited(child)) ||
		       (options->duration_ns && now - begin >= options->duration_ns);
		if (wakeup == WAKE_EARLY && !done)
			continue;

		scan = !done && now - scanned_at >= SCAN_INTERVAL_NS;
		if (scan)
			monitor_update(monitor);
		else
			monitor_read(monitor);
		record_interval(timeline, monitor);
		if (scan) {
			assign_recordings(timeline, monitor);
			scanned_at = now;
		}
	}

	for (struct recording *recording = timeline->first; recording; recording = recording->next)
		interrupt_tracks(recording);
	/* Even if every interval had to be left out, a plot needs a time axis. */
	if (!timeline->end) {
		timeline->begin = begin;
		timeline->end = monotonic_ns();
	}
	if (child && ticker_stop_signal())
		kill(child, ticker_stop_signal());
	return child;
}

void run_timeline(const struct options *options)
{
	bool svg = options->format == FORMAT_SVG;
	const char *path = options->output ?: svg ? "gpu-timeline.svg" : "gpu-timeline.json";
	struct monitor monitor = { .wanted = options->events, .devices = options->devices };
	struct timeline timeline = { .begin = UINT64_MAX };
	FILE *file;
	pid_t child;

	monitor_start(&monitor);
	/* An earlier recording stays until there is a new one to take its place. */
	file = strcmp(path, "-") ? fopen(path, "ae") : stdout;
	if (!file)
		die("cannot write %s: %s", path, strerror(errno));

	child = record(&timeline, &monitor, options);
	/* EINVAL is a pipe or a device. */
	if (file != stdout && ftruncate(fileno(file), 0) && errno != EINVAL)
		die("cannot write %s: %s", path, strerror(errno));
	if (svg)
		write_svg(file, &timeline);
	else
		write_trace(file, &timeline);
	if (file == stdout)
		flush_output(file, "standard output");
	else
		close_output(file, path);

	if (child)
		pass_on_status(child, options->command[0]);
	if (!options->output)
		notice("wrote %s", path);
}
