// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu-feed: the feed command as a program of its own, which needs no library but libc. */

#include "commands/command.h"

int main(int argc, char **argv)
{
	prepare_process();
	run_command(&feed_command, argc, argv);
	flush_output(stdout, "standard output");
	return 0;
}
