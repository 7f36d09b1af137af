// SPDX-License-Identifier: GPL-2.0
/* Small facts about other processes. */

#include <stdlib.h>
#include <string.h>

#include "system/proc.h"

#define PF_EXITING	0x4

struct process_state read_process_state(pid_t pid)
{
	char *name = format_text("%d/stat", pid), *text = read_text("/proc", name);
	/* The process's name comes before, and may hold anything. */
	const char *fields = text ? strrchr(text, ')') : NULL;
	struct process_state state = { .exiting = true };
	unsigned int flags;

	if (fields && sscanf(fields, ") %*c %d %*d %*d %*d %*d %u", &state.parent, &flags) == 2)
		state.exiting = flags & PF_EXITING;
	free(text);
	free(name);
	return state;
}
