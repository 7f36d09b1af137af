// SPDX-License-Identifier: GPL-2.0
/* Prints how long a GPU was busy while a command ran. */

#include <err.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common.h"

/* What read() gives for the read_format below, with the events in the order of opening. */
struct reading {
	__u64 nr_events;
	__u64 elapsed_ns;
	__u64 busy_ns;
	__u64 lost_samples;
};

int main(int argc, char **argv)
{
	const char *pmu = argv[1];
	struct perf_event_attr busy;
	struct reading reading;
	int leader, status;

	if (argc < 3)
		errx(2, "usage: busy-time PMU COMMAND...");

	/* The events of a group start together, and one read() gives them all. */
	busy = find_event(pmu, "render-group-busy");
	busy.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED;
	busy.disabled = 1;
	leader = open_event(busy, owner_cpu(pmu), -1);
	open_event(find_event(pmu, "lost-samples"), owner_cpu(pmu), leader);

	if (ioctl(leader, PERF_EVENT_IOC_ENABLE, 0))
		err(1, "cannot start counting");
	status = run_command(argv + 2);
	if (read(leader, &reading, sizeof(reading)) != sizeof(reading))
		err(1, "cannot read the counts");

	printf("busy for %llu of %llu ns%s\n", reading.busy_ns, reading.elapsed_ns,
	       reading.lost_samples ? ", but samples were lost" : "");
	return status;
}
