// SPDX-License-Identifier: GPL-2.0
/* Runs jobs on a GPU of model_sched, one after the other, and exits. */

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "../../models/sched/ioctl.h"

static unsigned long long parse(const char *text)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	if (end == text || *end)
		errx(2, "'%s' is not a number", text);
	return value;
}

int main(int argc, char **argv)
{
	struct model_submit job = {
		.kind = MODEL_JOB_TIMED,
		.count = 1,
		.wait = MODEL_WAIT_FINISHED,
	};
	int node;

	if (argc != 6)
		errx(2, "usage: sched-submit NODE RING JOBS LENGTH_NS PAUSE_NS");
	job.ring = parse(argv[2]);
	job.length_ns = parse(argv[4]);

	node = open(argv[1], O_RDWR);
	if (node < 0)
		err(1, "%s", argv[1]);
	for (unsigned long long left = parse(argv[3]); left; left--) {
		if (ioctl(node, DRM_IOCTL_MODEL_SUBMIT, &job))
			err(1, "submitting a job");
		usleep(parse(argv[5]) / 1000);
	}
	return 0;
}
