// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu export: serves metrics to Prometheus, or keeps a file of them for node_exporter. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/http.h"
#include "base/replacement.h"
#include "commands/commands.h"
#include "measure/cgroup_times.h"
#include "output/prometheus.h"

struct exporter {
	struct monitor monitor;
	bool with_cgroups;
	struct cgroup_times cgroups;
};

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

static void replace_file(const char *path, const struct exporter *exporter)
{
	struct stat old;
	FILE *file;

	if (!lstat(path, &old) && !S_ISREG(old.st_mode))
		die("will not replace %s: it is not a regular file", path);
	file = replacement_begin(path, 0644);
	write_metrics(file, &exporter->monitor);
	replacement_finish(file, path);
	kept_file = path;
}

static void update(struct exporter *exporter)
{
	monitor_update(&exporter->monitor);
	if (exporter->with_cgroups)
		cgroup_times_update(&exporter->cgroups, &exporter->monitor);
}

static void write_page(FILE *file, void *data)
{
	struct exporter *exporter = data;

	update(exporter);
	write_metrics(file, &exporter->monitor);
}

/* Serves clients and takes samples until the next tick. Returns false if told to stop. */
static bool work_until_tick(struct exporter *exporter, struct ticker *ticker, struct server *server)
{
	enum wakeup wakeup;

	do {
		if (server)
			ticker->alarm = server_run(server);
		wakeup = ticker_wait(ticker, -1);
		if (exporter->with_cgroups)
			tasks_drain(&exporter->cgroups.tasks);
	} while (wakeup == WAKE_EARLY);
	return wakeup == WAKE_TICK;
}

void run_export(const struct options *options)
{
	struct exporter exporter = {
		.monitor = { .wanted = options->events, .devices = options->devices },
		.with_cgroups = options->cgroups,
		.cgroups.room = options->cgroups,
	};
	const char *path = options->output && strcmp(options->output, "-") ? options->output : NULL;
	bool prints = !path && (!options->listen || options->output);
	uint64_t count = options->count ?: prints;
	struct server *server = NULL;
	struct ticker ticker;

	drop_needless_privilege();
	if (options->listen)
		server = server_start(options->listen, write_page, &exporter);
	monitor_start(&exporter.monitor);
	if (exporter.with_cgroups)
		cgroup_times_update(&exporter.cgroups, &exporter.monitor);

	ticker_start(&ticker, options->interval_ns);
	if (server)
		ticker_watch(&ticker, server_descriptor(server));
	if (exporter.with_cgroups)
		ticker_watch(&ticker, exporter.cgroups.tasks.fd);
	before_failing = remove_kept_file;
	if (path)
		replace_file(path, &exporter);

	for (uint64_t i = 0; (!count || i < count) && work_until_tick(&exporter, &ticker, server);
	     i++) {
		update(&exporter);
		if (exporter.with_cgroups)
			cgroup_times_age(&exporter.cgroups, &exporter.monitor);
		if (path)
			replace_file(path, &exporter);
	}

	if (prints)
		write_metrics(stdout, &exporter.monitor);
	if (ticker_stop_signal())
		remove_kept_file();
}
