// SPDX-License-Identifier: GPL-2.0
/*
 * usage: task-shares NODE
 *
 * Three functions submit 60, 33 and 7 % of this program's GPU time on model_sched,
 * in that many jobs of 10 ms. The last job is one that no other follows.
 */

/* Each function must keep its name and its frame. */
#pragma GCC optimize("O0", "no-omit-frame-pointer")

#include <err.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "../../models/sched/ioctl.h"

static int node;

static void submit(int count)
{
	struct model_submit job = {
		.count = count,
		.wait = MODEL_WAIT_FINISHED,
		.length_ns = 10000000,
	};

	if (ioctl(node, DRM_IOCTL_MODEL_SUBMIT, &job))
		err(1, "submitting jobs");
}

static void draw_scene(void)
{
	submit(60);
}

static void draw_text(void)
{
	submit(7);
}

static void draw_shadows(void)
{
	submit(33);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: task-shares NODE");
	node = open(argv[1], O_RDWR);
	if (node < 0)
		err(1, "%s", argv[1]);

	draw_scene();
	draw_text();
	draw_shadows();
	return 0;
}
