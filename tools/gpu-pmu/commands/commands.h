/* SPDX-License-Identifier: GPL-2.0 */
/* The commands, which return only on success. */
#ifndef COMMANDS_H
#define COMMANDS_H

#include "measure/monitor.h"

enum format {
	FORMAT_DEFAULT,
	FORMAT_FRAME,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_SVG,
};

/* Whatever was not given is 0, except for @interval_ns and @cgroups. Lists end with NULL. */
struct options {
	enum format format;
	bool print;
	const char *driver;
	uint64_t events;
	char **devices;
	uint64_t interval_ns;
	uint64_t duration_ns;
	uint64_t count;
	uint64_t cgroups;
	const char *output;
	const char *listen;
	char **command;
};

struct activity;

void run_feed(const struct options *options);
void run_load(const struct options *options);
void run_list(const struct options *options);
void run_top(const struct options *options);
void print_records(struct activity *activity, const struct options *options);
void run_stat(const struct options *options);
void run_export(const struct options *options);
void run_timeline(const struct options *options);
void run_doctor(const struct options *options);

#endif
