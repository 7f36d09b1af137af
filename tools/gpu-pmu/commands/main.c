// SPDX-License-Identifier: GPL-2.0
/* The first word of the command line. */

#include <string.h>

#include "commands/command.h"

static const struct command *const commands[] = {
	&load_command, &feed_command, &list_command, &stat_command, &top_command, &export_command,
	&timeline_command, &record_command, &doctor_command, NULL
};

static void print_all_help(void)
{
	puts("usage: gpu-pmu COMMAND [OPTION...]\n\nShows the load and bus traffic of GPUs.\n");
	for (const struct command *const *command = commands; *command; command++)
		print_help(*command);
	puts("\n  -h, --help              print this, or a command's; 'man gpu-pmu' says more");
	puts("      --version           print the version");
}

static const struct command *find_command(const char *name)
{
	for (const struct command *const *command = commands; *command; command++) {
		if (!strcmp((*command)->name, name))
			return *command;
	}
	bad_usage("unknown command '%s'", name);
}

int main(int argc, char **argv)
{
	prepare_process();
	if (argc < 2)
		bad_usage("no command given");
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))
		print_all_help();
	else if (!strcmp(argv[1], "--version"))
		puts("gpu-pmu " VERSION);
	else
		run_command(find_command(argv[1]), argc - 1, argv + 1);
	flush_output(stdout, "standard output");
	return 0;
}
