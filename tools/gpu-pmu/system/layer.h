/* SPDX-License-Identifier: GPL-2.0 */
/* Our Vulkan layer, which is layer_main.c: finding it, turning it on, and what it tells us. */
#ifndef LAYER_H
#define LAYER_H

#include <stdbool.h>
#include <stdint.h>

/* The function that each frame passes, for a probe. */
#define LAYER_PRESENT		"gpu_pmu_layer_present"
/* For a user who may not place uprobes: "INODE:PATH" of a pipe for &struct layer_note. */
#define LAYER_PIPE_VARIABLE	"GPU_PMU_FRAMES_PIPE"

/* @time is in nanoseconds of the monotonic clock. */
struct layer_note {
	uint64_t time;
	uint32_t pid;
	uint32_t tid;
};

char *layer_library(void);
bool layer_turn_on(void);
int layer_open_pipe(void);
bool layer_read_pipe(int fd, void (*take)(void *context, const struct layer_note *note),
		     void *context);

#endif
