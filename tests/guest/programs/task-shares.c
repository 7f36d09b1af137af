// SPDX-License-Identifier: GPL-2.0
/*
 * usage: task-shares NODE [SCENE_NS TEXT_JOBS TEXT_NS]
 *
 * Three functions submit 60, 33 and 7 % of this program's GPU time on model_sched,
 * in that many jobs of 10 ms. The last job is one that no other follows.
 * With the numbers, one function submits one job, and another many.
 */

/* Each function must keep its name and its frame. */
#pragma GCC optimize("O0", "no-omit-frame-pointer")

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "../../models/sched/ioctl.h"

#define JOB_NS	10000000

static int node;

static void submit(int count, long long ns)
{
	struct model_submit job = {
		.count = count,
		.wait = MODEL_WAIT_FINISHED,
		.length_ns = ns,
	};

	if (ioctl(node, DRM_IOCTL_MODEL_SUBMIT, &job))
		err(1, "submitting jobs");
}

__attribute__((noipa)) static void draw_scene(int count, long long ns)
{
	submit(count, ns);
}

__attribute__((noipa)) static void draw_text(int count, long long ns)
{
	submit(count, ns);
}

static void draw_shadows(void)
{
	submit(33, JOB_NS);
}

int main(int argc, char **argv)
{
	if (argc != 2 && argc != 5)
		errx(2, "usage: task-shares NODE [SCENE_NS TEXT_JOBS TEXT_NS]");
	node = open(argv[1], O_RDWR);
	if (node < 0)
		err(1, "%s", argv[1]);

	if (argc == 5) {
		draw_scene(1, atoll(argv[2]));
		draw_text(atoi(argv[3]), atoll(argv[4]));
		return 0;
	}
	draw_scene(60, JOB_NS);
	draw_text(7, JOB_NS);
	draw_shadows();
	return 0;
}
