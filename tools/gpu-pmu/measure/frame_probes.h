/* SPDX-License-Identifier: GPL-2.0 */
/* Finding the libraries whose functions end a frame, and keeping a probe in each function. */
#ifndef FRAME_PROBES_H
#define FRAME_PROBES_H

#include <sys/types.h>

#include "system/swaps.h"

/* What a look at some files has found. A higher value hides a lower one. */
enum coverage {
	PROBED_BEFORE,
	PROBED_NOW,
	CANNOT_BE_PROBED,
};

/* A file as the kernel names it in a mapping. stat() may give other numbers, as on Btrfs. */
struct file_id {
	dev_t device;
	uint64_t inode;
};

/* Call uprobes_start() first. */
void probe_usual_libraries(void);
enum coverage probe_process(uint32_t pid);
enum coverage probe_mapping(uint32_t pid, struct file_id id, const char *path);
enum swap probed_swap(uint32_t probe);
const char *probes_miss(void);

#endif
