/* SPDX-License-Identifier: GPL-2.0 */
/* The cgroups that perf names by number, and the containers that they hold. */
#ifndef CGROUPS_H
#define CGROUPS_H

#include "base/util.h"

#define CONTAINER_ID_LENGTH	64

/* Each is empty if the path does not give it. */
struct container {
	char id[CONTAINER_ID_LENGTH + 1];
	char pod[CONTAINER_ID_LENGTH + 1];
};

void cgroups_scan(void);
void cgroup_remember(uint64_t id, const char *path);
const char *cgroup_path(uint64_t id);
const char *cgroup_of_sample(uint64_t id, uint32_t pid);
char *cgroup_of_process(uint32_t pid);
struct container cgroup_container(const char *path);

#endif
