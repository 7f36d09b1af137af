// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu export: Prometheus's text format, for node_exporter's textfile collector. */

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "commands.h"
#include "ticker.h"

/* A family has the events from @first to @last, told apart by @label. */
static const struct family {
	const char *name;
	enum event first, last;
	const char *label;
	const char *help;
} families[] = {
	{ "busy_seconds_total", EVENT_RENDER, EVENT_ANY, "engine",
	  "Time that an engine group was busy. Groups overlap, so do not add them up." },
	{ "bus_bytes_total", EVENT_MEMORY_READ, EVENT_TILE_WRITE, "bus", "Traffic on a bus." },
	{ "interrupts_total", EVENT_INTERRUPTS, EVENT_INTERRUPTS, NULL, "The GPU's interrupts." },
	{ "suspended_seconds_total", EVENT_SUSPENDED, EVENT_SUSPENDED, NULL,
	  "Time that the GPU was runtime-suspended." },
	{ "resets_total", EVENT_RESETS, EVENT_RESETS, NULL,
	  "Times that the hardware's counters restarted." },
	{ "lost_samples_total", EVENT_LOST, EVENT_LOST, NULL,
	  "Times that counts may have been lost. While it stands still, the rest is complete." },
	{}
};

static char *temporary_path;

static void print_header(FILE *file, const char *name, const char *type, const char *help)
{
	fprintf(file, "# HELP gpu_pmu_%s %s\n# TYPE gpu_pmu_%s %s\n", name, help, name, type);
}

static void print_label(FILE *file, char separator, const char *name, const char *value)
{
	fprintf(file, "%c%s=\"", separator, name);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			fputc('\\', file);
		fputc(*value, file);
	}
	fputc('"', file);
}

static void begin_series(FILE *file, const char *name, const struct partition *part)
{
	fprintf(file, "gpu_pmu_%s", name);
	print_label(file, '{', "device", part->pmu.device);
	print_label(file, ',', "partition", part->pmu.partition);
}

static void end_series(FILE *file, unsigned long long value, bool nanoseconds)
{
	if (nanoseconds)
		fprintf(file, "} %llu.%09llu\n", value / NSEC_PER_SEC, value % NSEC_PER_SEC);
	else
		fprintf(file, "} %llu\n", value);
}

static void print_family(FILE *file, const struct monitor *monitor, const struct family *family)
{
	unsigned int members = 2 * EVENT_BIT(family->last) - EVENT_BIT(family->first);
	struct partition *part;
	enum event event;

	print_header(file, family->name, "counter", family->help);
	for_each_partition(part, monitor) {
		for_each_event(event, members & part->group.open) {
			begin_series(file, family->name, part);
			if (family->label)
				print_label(file, ',', family->label, events[event].label);
			end_series(file, part->total[event], events[event].unit == UNIT_PERCENT);
		}
	}
}

static void print_metrics(FILE *file, const struct monitor *monitor)
{
	struct partition *part;
	enum event event;

	print_header(file, "info", "gauge",
		     "A partition's PMU. Busy time is exact only where the method is counter.");
	for_each_partition(part, monitor) {
		begin_series(file, "info", part);
		print_label(file, ',', "pmu", part->pmu.name);
		print_label(file, ',', "source", part->pmu.source);
		print_label(file, ',', "method", part->pmu.method);
		end_series(file, 1, false);
	}

	print_header(file, "attached", "gauge", "Whether the partition is there and is counted.");
	for_each_partition(part, monitor) {
		begin_series(file, "attached", part);
		end_series(file, !!part->group.size, false);
	}

	print_header(file, "measured_seconds_total", "counter",
		     "Time that the other counters cover. Busy time over this is the load.");
	for_each_partition(part, monitor) {
		begin_series(file, "measured_seconds_total", part);
		end_series(file, part->total_ns, true);
	}

	for (const struct family *family = families; family->name; family++)
		print_family(file, monitor, family);

	print_header(file, "no_slot", "gauge", "An event that waits for a free counter slot.");
	for_each_partition(part, monitor) {
		for_each_event(event, part->no_slot) {
			begin_series(file, "no_slot", part);
			print_label(file, ',', "event", events[event].name);
			end_series(file, 1, false);
		}
	}
}

static void remove_temporary(void)
{
	unlink(temporary_path);
}

/* The collector reads only names that end in .prom, so it never sees the temporary file. */
static void replace_file(const char *path, const struct monitor *monitor)
{
	struct stat old;
	FILE *file;
	int fd;

	if (!lstat(path, &old) && !S_ISREG(old.st_mode))
		die("will not replace %s: it is not a regular file", path);

	temporary_path = format_text("%s.XXXXXX", path);
	fd = mkstemp(temporary_path);
	if (fd < 0)
		die("cannot write %s: %s", path, strerror(errno));
	before_failing = remove_temporary;

	file = must(fdopen(fd, "w"));
	print_metrics(file, monitor);
	if (fchmod(fd, 0644))
		die("cannot make %s readable: %s", path, strerror(errno));
	close_output(file, path);
	if (rename(temporary_path, path))
		die("cannot replace %s: %s", path, strerror(errno));

	before_failing = NULL;
	free(temporary_path);
}

/* The service is given CAP_SYS_ADMIN for kernels that demand it. Elsewhere it lets go. */
static void drop_needless_privilege(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
	struct __user_cap_data_struct *admin = &sets[CAP_TO_INDEX(CAP_SYS_ADMIN)];

	if (perf_paranoia() > 2 || syscall(SYS_capget, &header, sets) ||
	    !(sets[CAP_TO_INDEX(CAP_PERFMON)].effective & CAP_TO_MASK(CAP_PERFMON)))
		return;

	admin->effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	admin->permitted &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	if (syscall(SYS_capset, &header, sets))
		die("cannot drop CAP_SYS_ADMIN: %s", strerror(errno));
}

void run_export(const struct options *options)
{
	struct monitor monitor = { .wanted = options->events };
	const char *path = options->output && strcmp(options->output, "-") ? options->output : NULL;
	uint64_t count = options->count ?: !path;
	struct ticker ticker;

	drop_needless_privilege();
	monitor_start(&monitor);
	ticker_start(&ticker, options->interval_ns);
	if (path)
		replace_file(path, &monitor);

	for (uint64_t i = 0; (!count || i < count) && ticker_next(&ticker); i++) {
		monitor_update(&monitor);
		if (path)
			replace_file(path, &monitor);
	}

	if (!path)
		print_metrics(stdout, &monitor);
	/* Counters that stand still would pass for an idle GPU. */
	else if (ticker_stop_signal() && unlink(path))
		die("cannot remove %s: %s", path, strerror(errno));
}
