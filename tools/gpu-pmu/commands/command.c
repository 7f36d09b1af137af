// SPDX-License-Identifier: GPL-2.0
/* Reads a command's options, prints its help, and runs it. */

#include <getopt.h>
#include <locale.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "commands/command.h"
#include "system/threads.h"

#define MAX_SECONDS	86400
/* The kernel's PID_MAX_LIMIT. */
#define MAX_PID		(4 << 20)
#define HELP_COLUMN	26
/* What getopt gives for the first option that has no letter. */
#define FIRST_CODE	256

double parse_number(const struct setting *setting, const char *value, double low, double high,
		    bool whole)
{
	char *end;
	double number = strtod(value, &end);

	if (end == value || *end || !(number >= low && number <= high) ||
	    (whole && number != floor(number)))
		bad_usage("--%s takes a %snumber from %.10g to %.10g, not '%s'", setting->name,
			  whole ? "whole " : "", low, high, value);
	return number;
}

void take_flag(const struct setting *setting, char *value)
{
	(void)value;
	*(bool *)setting->target = true;
}

void take_text(const struct setting *setting, char *value)
{
	*(char **)setting->target = value;
}

void take_count(const struct setting *setting, char *value)
{
	*(uint64_t *)setting->target = parse_number(setting, value, setting->low, setting->high,
						    true);
}

void take_seconds(const struct setting *setting, char *value)
{
	double seconds = parse_number(setting, value, 0.001, MAX_SECONDS, false);

	*(uint64_t *)setting->target = llround(seconds * NSEC_PER_SEC);
}

void take_pids(const struct setting *setting, char *value)
{
	for (char *word; (word = strsep(&value, ","));)
		pids_add(setting->target, parse_number(setting, word, 1, MAX_PID, true));
}

void print_help(const struct command *command)
{
	int column = printf("%s %s", command->name, command->arguments ?: "");

	if (command->add_settings)
		command->add_settings();
	printf("%*s%s\n", HELP_COLUMN - column, "", command->help);
	for (const struct setting *setting = command->settings; setting->name; setting++) {
		column = setting->letter ? printf("  -%c, ", setting->letter) : printf("      ");
		column += printf("--%s %s", setting->name, setting->value ?: "");
		printf("%*s%s\n", HELP_COLUMN - column, "", setting->help);
	}
}

static int code_of(const struct command *command, const struct setting *setting)
{
	return setting->letter ?: FIRST_CODE + (setting - command->settings);
}

/* Returns false if the user has asked for help. */
static bool take_settings(const struct command *command, int argc, char **argv)
{
	struct option options[MAX_SETTINGS + 2] = { { "help", no_argument, NULL, 'h' } };
	char letters[2 * MAX_SETTINGS + 4] = "+:h", *end = strchr(letters, '\0');
	const struct setting *setting;

	for (setting = command->settings; setting->name; setting++) {
		options[1 + (setting - command->settings)] = (struct option) {
			setting->name, !!setting->value, NULL, code_of(command, setting)
		};
		if (setting->letter)
			end += sprintf(end, "%c%s", setting->letter, setting->value ? ":" : "");
	}

	for (;;) {
		const char *word = argv[optind];
		int code = getopt_long(argc, argv, letters, options, NULL);

		if (code == -1 || code == 'h')
			return code == -1;
		if (code == ':')
			bad_usage("%s needs a value", word);
		if (code == '?')
			bad_usage("%s has no option %s", command->name, word);
		for (setting = command->settings; code_of(command, setting) != code;)
			setting++;
		setting->take(setting, optarg);
	}
}

void prepare_process(void)
{
	/* Only for the terminal's character set: numbers must keep their decimal point. */
	setlocale(LC_CTYPE, "");
	/* A write that fails is to be reported, not to kill. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	set_file_limit(true);
}

/* @argv begins with the command's name. */
void run_command(const struct command *command, int argc, char **argv)
{
	if (command->add_settings)
		command->add_settings();
	if (!take_settings(command, argc, argv)) {
		printf("usage: gpu-pmu %s [OPTION...]%s%s\n\n", command->name,
		       command->arguments ? " " : "", command->arguments ?: "");
		print_help(command);
		puts("  -h, --help              print this; 'man gpu-pmu' says more");
		return;
	}
	if (optind < argc && !command->arguments)
		bad_usage("%s takes no argument, but got '%s'", command->name, argv[optind]);
	command->run(optind < argc ? &argv[optind] : NULL);
}
