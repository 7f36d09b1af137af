// SPDX-License-Identifier: GPL-2.0
/* The command line. */

#include <getopt.h>
#include <locale.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "commands/commands.h"

#define MAX_SECONDS	86400

#define bad_usage(format, ...) \
	fail(EXIT_USAGE, format "; try 'gpu-pmu --help'", ##__VA_ARGS__)

static const char help[] =
	"usage: gpu-pmu COMMAND [OPTION...]\n"
	"\n"
	"Shows the load and bus traffic of GPUs that have a gpu_pmu PMU.\n"
	"\n"
	"load                      load the default back end for each GPU; needs root\n"
	"feed                      read the GPUs that only a program can; needs root\n"
	"      --print             print the readings as JSON instead; needs no module\n"
	"      --panfrost          also read panfrost's counter dumps\n"
	"  -d, --duration SECONDS  stop after this long\n"
	"list                      each PMU, with its device, state and events\n"
	"      --json              print them as JSON\n"
	"stat -- COMMAND...        load, traffic, and COMMAND's own GPU and CPU time\n"
	"      --repeat N          run it N times, and give means\n"
	"      --json              print a record for each run\n"
	"  -o, --output FILE       write there (default: standard error)\n"
	"top                       live load, traffic and processes; q quits\n"
	"  -i, --interval SECONDS  time between updates (default 1)\n"
	"  -n, --count N           stop after N intervals\n"
	"      --frame             print the last frame as text (default: 1 interval)\n"
	"      --json, --csv       print a record for each interval\n"
	"export                    counters for Prometheus\n"
	"      --listen [IP:]PORT  serve /metrics (default IP: 127.0.0.1)\n"
	"  -o, --output FILE       keep replacing FILE (default: print once)\n"
	"      --cgroups N         at most N series for cgroups (default 2000)\n"
	"  -i, --interval SECONDS  time between updates (default 1)\n"
	"  -n, --count N           stop after N intervals\n"
	"timeline [-- COMMAND...]  a trace for Perfetto, until COMMAND ends or Ctrl-C\n"
	"  -o, --output FILE       default gpu-timeline.json or .svg; - is stdout\n"
	"  -r, --rate HZ           samples a second, 1 to 1000 (default 100)\n"
	"  -d, --duration SECONDS  stop after this long, in place of a COMMAND\n"
	"      --svg               draw a plot instead, as does -o NAME.svg\n"
	"doctor                    why there is no figure; a check against the driver\n"
	"  -d, --duration SECONDS  time to compare for (default 2)\n"
	"\n"
	"list, stat, top, export and timeline also take:\n"
	"  -D, --device GPU        only this PMU, number or device; may be repeated\n"
	"\n"
	"stat, top, export and timeline also take:\n"
	"  -e, --events EVENT,...  count only these of the events that list prints,\n"
	"                          to leave counter slots free\n"
	"\n"
	"  -h, --help              print this; 'man gpu-pmu' says more\n"
	"      --version           print the version\n";

static const struct option long_options[] = {
	{ "cgroups", required_argument, NULL, 'G' },
	{ "count", required_argument, NULL, 'n' },
	{ "csv", no_argument, NULL, 'C' },
	{ "device", required_argument, NULL, 'D' },
	{ "duration", required_argument, NULL, 'd' },
	{ "events", required_argument, NULL, 'e' },
	{ "frame", no_argument, NULL, 'F' },
	{ "help", no_argument, NULL, 'h' },
	{ "interval", required_argument, NULL, 'i' },
	{ "json", no_argument, NULL, 'J' },
	{ "listen", required_argument, NULL, 'L' },
	{ "output", required_argument, NULL, 'o' },
	{ "panfrost", no_argument, NULL, 'M' },
	{ "print", no_argument, NULL, 'W' },
	{ "rate", required_argument, NULL, 'r' },
	{ "repeat", required_argument, NULL, 'R' },
	{ "svg", no_argument, NULL, 'S' },
	{}
};

static const struct command {
	const char *name;
	void (*run)(const struct options *options);
	const char *option_letters;
	uint64_t interval_ns;
} commands[] = {
	{ "feed", run_feed, "dMW", 0 },
	{ "load", run_load, "", 0 },
	{ "list", run_list, "DJ", 0 },
	{ "stat", run_stat, "eoDJR", NSEC_PER_SEC },
	{ "top", run_top, "einCDFJ", NSEC_PER_SEC },
	{ "export", run_export, "einoDGL", NSEC_PER_SEC },
	{ "timeline", run_timeline, "deorDS", NSEC_PER_SEC / 100 },
	{ "doctor", run_doctor, "d", 0 },
	{}
};

static __noreturn void print_help(void)
{
	fputs(help, stdout);
	flush_output(stdout, "standard output");
	exit(0);
}

static __noreturn void print_version(void)
{
	puts("gpu-pmu " VERSION);
	flush_output(stdout, "standard output");
	exit(0);
}

static const char *option_name(int letter)
{
	const struct option *option = long_options;

	while (option->val != letter)
		option++;
	return option->name;
}

static double parse_number(int letter, double low, double high, bool whole)
{
	char *end;
	double number = strtod(optarg, &end);

	if (end == optarg || *end || !(number >= low && number <= high) ||
	    (whole && number != floor(number)))
		bad_usage("--%s takes a %snumber from %.10g to %.10g, not '%s'",
			  option_name(letter), whole ? "whole " : "", low, high, optarg);
	return number;
}

static uint64_t parse_seconds(int letter)
{
	return llround(parse_number(letter, 0.001, MAX_SECONDS, false) * NSEC_PER_SEC);
}

static enum event parse_event(const char *name)
{
	enum event event = event_find(name);

	if (event == NO_EVENT) {
		pmu_learn_events();
		event = event_find(name);
	}
	if (event == NO_EVENT)
		bad_usage("--events takes no event named '%s'", name);
	return event;
}

static uint64_t parse_events(char *list)
{
	uint64_t set = 0;

	while (list)
		set |= EVENT_BIT(parse_event(strsep(&list, ",")));
	return set;
}

static void add_device(struct options *options, char *device)
{
	size_t count = 0;

	while (options->devices && options->devices[count])
		count++;
	options->devices = must(reallocarray(options->devices, count + 2, sizeof(char *)));
	options->devices[count] = device;
	options->devices[count + 1] = NULL;
}

static void set_format(struct options *options, enum format format)
{
	if (options->format && options->format != format)
		bad_usage("--frame, --json and --csv exclude each other");
	options->format = format;
}

static void set_option(struct options *options, int letter)
{
	switch (letter) {
	case 'd':
		options->duration_ns = parse_seconds(letter);
		break;
	case 'e':
		options->events |= parse_events(optarg);
		break;
	case 'i':
		options->interval_ns = parse_seconds(letter);
		break;
	case 'n':
	case 'R':
		options->count = parse_number(letter, 1, 1e9, true);
		break;
	case 'o':
		options->output = optarg;
		break;
	case 'r':
		options->interval_ns = NSEC_PER_SEC / parse_number(letter, 1, 1000, false);
		break;
	case 'C':
		set_format(options, FORMAT_CSV);
		break;
	case 'D':
		add_device(options, optarg);
		break;
	case 'F':
		set_format(options, FORMAT_FRAME);
		break;
	case 'G':
		options->cgroups = parse_number(letter, 0, 100000, true);
		break;
	case 'J':
		set_format(options, FORMAT_JSON);
		break;
	case 'L':
		options->listen = optarg;
		break;
	case 'M':
		options->driver = "panfrost";
		break;
	case 'S':
		set_format(options, FORMAT_SVG);
		break;
	case 'W':
		options->print = true;
		break;
	}
}

static struct options parse_options(const struct command *command, int argc, char **argv)
{
	struct options options = { .interval_ns = command->interval_ns, .cgroups = 2000 };

	for (;;) {
		const char *word = argv[optind];
		int letter = getopt_long(argc, argv, "+:d:e:hi:n:o:r:D:", long_options, NULL);

		if (letter == -1)
			break;
		if (letter == 'h')
			print_help();
		if (letter == ':')
			bad_usage("%s needs a value", word);
		if (!strchr(command->option_letters, letter))
			bad_usage("%s has no option %s", command->name, word);
		set_option(&options, letter);
	}

	if (optind == argc && command->run == run_stat)
		bad_usage("stat needs a command to run");
	if (optind < argc && command->run != run_timeline && command->run != run_stat)
		bad_usage("%s takes no argument, but got '%s'", command->name, argv[optind]);
	if (optind < argc && options.duration_ns)
		bad_usage("give either --duration or a command");
	if (optind < argc)
		options.command = &argv[optind];
	return options;
}

int main(int argc, char **argv)
{
	const struct command *command = commands;
	struct options options;

	/* Only for the terminal's character set: numbers must keep their decimal point. */
	setlocale(LC_CTYPE, "");
	/* A write that fails is to be reported, not to kill. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	set_file_limit(true);

	if (argc < 2)
		bad_usage("no command given");
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))
		print_help();
	if (!strcmp(argv[1], "--version"))
		print_version();
	while (command->name && strcmp(command->name, argv[1]))
		command++;
	if (!command->name)
		bad_usage("unknown command '%s'", argv[1]);

	options = parse_options(command, argc - 1, argv + 1);
	if (options.devices)
		pmu_check_choice(options.devices);
	command->run(&options);
	flush_output(stdout, "standard output");
	return 0;
}
