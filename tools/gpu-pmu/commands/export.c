// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu export: keeps a file up to date for node_exporter's textfile collector. */

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "commands/commands.h"
#include "formats/prometheus.h"
#include "ticker.h"

static char *temporary_path;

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
	write_metrics(file, monitor);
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
	struct monitor monitor = { .wanted = options->events, .devices = options->devices };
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
		write_metrics(stdout, &monitor);
	/* Counters that stand still would pass for an idle GPU. */
	else if (ticker_stop_signal() && unlink(path))
		die("cannot remove %s: %s", path, strerror(errno));
}
