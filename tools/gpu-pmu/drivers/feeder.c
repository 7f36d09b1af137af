// SPDX-License-Identifier: GPL-2.0
/* The table of vendors, and what they have in common. */

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/feeder.h"

const struct vendor *const vendors[] = {
	&amdgpu_vendor,
	&kbase_vendor,
	&nvidia_vendor,
	&panfrost_vendor,
	NULL
};

/* Returns a zeroed partition, whose address holds until the next call. */
struct fed_partition *add_partition(struct fed_partitions *partitions)
{
	partitions->list = append(partitions->list, &partitions->count, sizeof(*partitions->list));
	return &partitions->list[partitions->count - 1];
}

/*
 * Opens the node in @directory that is named like the first match of @pattern under the
 * GPU's @path in sysfs. Returns the descriptor, or -1 with *@failure set.
 */
int open_node(const char *path, const char *pattern, const char *directory, char **failure)
{
	glob_t matches;
	char *node;
	int fd;

	find_paths(&matches, "%s/%s", path, pattern);
	node = matches.gl_pathc ? format_text("%s/%s", directory, basename(*matches.gl_pathv)) :
				  NULL;
	globfree(&matches);
	if (!node) {
		*failure = format_text("its driver has made no node in %s", directory);
		return -1;
	}

	fd = open(node, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		*failure = format_text("cannot open %s: %s", node, strerror(errno));
	free(node);
	return fd;
}

char *errno_failure(const char *action)
{
	return format_text("cannot %s: %s", action, strerror(errno));
}

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}
