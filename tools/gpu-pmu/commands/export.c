// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu export: serves metrics to Prometheus, or keeps a file of them for node_exporter. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/http.h"
#include "base/replacement.h"
#include "commands/command.h"
#include "measure/activity.h"
#include "output/prometheus.h"
#include "system/perf.h"

static struct {
	struct activity activity;
	uint64_t interval_ns;
	uint64_t count;
	uint64_t cgroups;
	char *output;
	char *listen;
} options = { .interval_ns = NSEC_PER_SEC, .cgroups = 2000 };

static struct cgroup_times cgroups;

/* The file that we keep up to date, once we have written it. */
static const char *kept_file;

/* Counters that stand still would pass for an idle GPU. */
static void remove_kept_file(void)
{
	const char *path = kept_file;

	kept_file = NULL;
	if (path && unlink(path) && errno != ENOENT)
		die("cannot remove %s, which is now stale: %s", path, strerror(errno));
}

static void replace_file(const char *path)
{
	struct stat old;
	FILE *file;

	if (!lstat(path, &old) && !S_ISREG(old.st_mode))
		die("will not replace %s: it is not a regular file", path);
	file = replacement_begin(path, 0644);
	write_metrics(file, &options.activity.monitor);
	replacement_finish(file, path);
	kept_file = path;
}

static void write_page(FILE *file, void *data)
{
	(void)data;
	options.activity.not_shown = false;
	activity_update(&options.activity);
	write_metrics(file, &options.activity.monitor);
}

/* Serves clients and takes samples until the next tick. Returns false if told to stop. */
static bool work_until_tick(struct activity *activity, struct server *server)
{
	enum wakeup wakeup;

	do {
		if (server)
			activity->ticker.alarm = server_run(server);
		wakeup = activity_wait(activity, -1);
	} while (wakeup == WAKE_EARLY);
	return wakeup == WAKE_TICK;
}

static void start_measuring(struct activity *activity)
{
	cgroups.room = options.cgroups;
	activity->monitor.totals_will_do = true;
	activity->cgroups = options.cgroups ? &cgroups : NULL;
	activity->without_processes = !options.cgroups;
	activity->fresh_ns = MIN(options.interval_ns, NSEC_PER_SEC) / 2;
	activity_start(activity, options.interval_ns);
}

static void run_export(char **words)
{
	const char *path = options.output && strcmp(options.output, "-") ? options.output : NULL;
	bool prints = !path && (!options.listen || options.output);
	uint64_t count = options.count ?: prints;
	struct server *server = NULL;
	struct activity *activity = &options.activity;

	(void)words;
	if (prints)
		check_stream(stdout, "standard output");
	drop_needless_privilege();
	if (options.listen)
		server = server_start(options.listen, write_page, NULL);
	start_measuring(activity);
	if (server)
		ticker_watch(&activity->ticker, server_descriptor(server));
	before_failing = remove_kept_file;
	if (path)
		replace_file(path);

	for (uint64_t i = 0; (!count || i < count) && work_until_tick(activity, server); i++) {
		activity->not_shown = !path && !prints;
		activity_update(activity);
		if (options.cgroups)
			cgroup_times_age(&cgroups, &options.activity.monitor);
		if (path)
			replace_file(path);
	}

	if (prints)
		write_metrics(stdout, &options.activity.monitor);
	if (ticker_stop_signal())
		remove_kept_file();
}

static const struct setting settings[] = {
	{ "listen", 0, "[IP:]PORT", "serve /metrics (default IP: 127.0.0.1)", take_text,
	  .target = &options.listen },
	{ "output", 'o', "FILE", "keep replacing FILE (default: print once)", take_text,
	  .target = &options.output },
	{ "cgroups", 0, "N", "at most N series for cgroups (default 2000)", take_count,
	  &options.cgroups, 0, 100000 },
	INTERVAL_SETTING(options.interval_ns),
	COUNT_SETTING(options.count),
	DEVICE_SETTING(options.activity.monitor),
	EVENTS_SETTING(options.activity.monitor),
	{}
};

const struct command export_command = {
	.name = "export",
	.help = "counters and sensors for Prometheus",
	.settings = settings,
	.run = run_export,
};
