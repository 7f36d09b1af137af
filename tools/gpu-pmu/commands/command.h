/* SPDX-License-Identifier: GPL-2.0 */
/* A command, and its options. */
#ifndef COMMAND_H
#define COMMAND_H

#include "base/util.h"

#define MAX_SETTINGS	32

#define bad_usage(format, ...) \
	fail(EXIT_USAGE, format "; try 'gpu-pmu --help'", ##__VA_ARGS__)

/**
 * struct setting - one option
 * @name: its long name
 * @letter: its short name, or 0
 * @value: what the help calls its value, or NULL if it takes none
 * @help: the rest of its line there
 * @take: stores the value, or exits if that is bad
 * @target: where
 * @low: the least that take_count() allows
 * @high: the most
 */
struct setting {
	const char *name;
	char letter;
	const char *value;
	const char *help;
	void (*take)(const struct setting *setting, char *value);
	void *target;
	double low;
	double high;
};

/**
 * struct command - what the first word chooses
 * @name: that word
 * @arguments: what the help says may follow the options, or NULL if nothing may
 * @help: the rest of its line there
 * @settings: its options, ended by one without a name
 * @run: is given the words after the options, or NULL. It returns only on success.
 * @add_settings: if set, completes @settings
 */
struct command {
	const char *name;
	const char *arguments;
	const char *help;
	const struct setting *settings;
	void (*run)(char **words);
	void (*add_settings)(void);
};

extern const struct command doctor_command, export_command, feed_command, list_command,
	load_command, record_command, stat_command, timeline_command, top_command;

void print_help(const struct command *command);
void prepare_process(void);
void run_command(const struct command *command, int argc, char **argv);

double parse_number(const struct setting *setting, const char *value, double low, double high,
		    bool whole);

/* Their targets are a bool, a char *, a uint64_t, and a uint64_t of nanoseconds. */
void take_flag(const struct setting *setting, char *value);
void take_text(const struct setting *setting, char *value);
void take_count(const struct setting *setting, char *value);
void take_seconds(const struct setting *setting, char *value);
/* Its target is a &struct pids. */
void take_pids(const struct setting *setting, char *value);

#define INTERVAL_SETTING(interval_ns)							\
	{ "interval", 'i', "SECONDS", "time between updates (default 1)", take_seconds,	\
	  .target = &(interval_ns) }
#define COUNT_SETTING(count)								\
	{ "count", 'n', "N", "stop after N intervals", take_count, &(count), 1, 1e9 }

/* choice.c has these two, whose target is a &struct monitor. */
void take_device(const struct setting *setting, char *value);
void take_events(const struct setting *setting, char *value);

#define DEVICE_SETTING(monitor)								\
	{ "device", 'D', "GPU", "only this PMU, number or device; may be repeated",	\
	  take_device, .target = &(monitor) }
#define EVENTS_SETTING(monitor)								\
	{ "events", 'e', "EVENT,...", "count only these, to leave counter slots free",	\
	  take_events, .target = &(monitor) }

#endif
