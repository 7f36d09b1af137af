/* SPDX-License-Identifier: GPL-2.0 */
/* Running the user's command. */
#ifndef CHILD_H
#define CHILD_H

#include <sys/resource.h>
#include <sys/types.h>

#include "base/util.h"

/**
 * struct child - the process that runs a command
 * @name: the command's first word
 * @pid: the process
 * @channel: a socket to it, until it has started the command
 * @status: how it ended, as wait() gives it
 * @usage: what it and the children that it waited for had used by then
 */
struct child {
	const char *name;
	pid_t pid;
	int channel;
	int status;
	struct rusage usage;
};

/* Call these in this order. Counters can be attached to @pid between the first two. */
void child_prepare(struct child *child, char **command, int output);
void child_start(struct child *child);
bool child_has_exited(const struct child *child);
void child_wait(struct child *child);
void child_end(struct child *child);
int child_status(const struct child *child);
void child_pass_on_failure(const struct child *child);

int open_pidfd(pid_t pid);
bool pidfd_exits_by(int pidfd, uint64_t deadline);

#endif
