/* SPDX-License-Identifier: GPL-2.0 */
/* Running the perf program, to record stacks and to unwind them. */
#ifndef PERF_PROGRAM_H
#define PERF_PROGRAM_H

#include "base/child.h"
#include "system/threads.h"

#define MAX_FRAMES	512

/**
 * struct perf_program - a perf that is running
 * @child: its process
 * @channel: a socket that is its standard output, and for perf record its control channel
 * @messages: a file that is its standard error
 */
struct perf_program {
	struct child child;
	int channel;
	int messages;
};

/* @function is NULL if the @file, a program or a library, has no symbol for the address. */
struct call {
	char *function;
	char *file;
};

/* A sample's calls, the innermost first. */
struct call_chain {
	uint64_t period;
	size_t depth;
	struct call calls[MAX_FRAMES];
};

void perf_record_start(struct perf_program *perf, const char *events, const struct pids *pids,
		       int output);
void perf_record_stop(struct perf_program *perf);
void perf_unwind(int input, void (*take)(void *context, const struct call_chain *chain),
		 void *context);

#endif
