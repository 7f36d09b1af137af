// SPDX-License-Identifier: GPL-2.0
/* Prints how long a GPU was busy while a command ran. */

#include <err.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common.h"

/* What read() gives for the read_format below. */
struct reading {
	__u64 busy_ns;
	__u64 enabled_ns;
	__u64 running_ns;
};

int main(int argc, char **argv)
{
	const char *pmu = argv[1];
	struct perf_event_attr busy;
	struct reading reading;
	int fd, status;

	if (argc < 3)
		errx(2, "usage: busy-time PMU COMMAND...");

	busy = find_event(pmu, load_event(pmu));
	busy.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	fd = open_event(busy, owner_cpu(pmu));

	status = run_command(argv + 2);
	/* Only an event that has stopped has all of a late source's counts, or a mark. */
	if (ioctl(fd, PERF_EVENT_IOC_DISABLE, 0) ||
	    read(fd, &reading, sizeof(reading)) != sizeof(reading))
		err(1, "cannot read the count");

	printf("busy for %llu of %llu ns%s\n", reading.busy_ns, reading.enabled_ns,
	       reading.running_ns < reading.enabled_ns ? ", but that is doubtful" : "");
	return status;
}
