/* SPDX-License-Identifier: GPL-2.0 */
/* Each engine's busy time, from the PMU that the i915 driver itself has. */
#ifndef I915_H
#define I915_H

#include "drivers/drm/fdinfo.h"
#include "system/perf.h"

/**
 * struct i915 - i915's counters for one GPU, open as one group
 * @exists: i915 has a PMU for the GPU
 * @error: the errno that opening or reading them gave, or 0
 * @fd: a descriptor for each engine
 * @usage: the engines, with their counts at the last read and their loads before it
 */
struct i915 {
	bool exists;
	int error;
	int fd[MAX_ENGINES];
	struct usage usage;
};

void i915_open(struct i915 *i915, const struct gpu *gpu);
void i915_read(struct i915 *i915);
void i915_close(struct i915 *i915);
bool i915_engine_is_in(const struct engine *engine, enum event group);

#endif
