// SPDX-License-Identifier: GPL-2.0
/* A GPU or NPU. */

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "model/gpu.h"

static int compare_names(const void *a, const void *b)
{
	const struct gpu *first = a, *second = b;

	return strcmp(first->name, second->name);
}

/* Only the main thread may call this. */
struct gpu *gpu_named(const char *name)
{
	struct gpu key = { .name = (char *)name }, **found;
	static void *gpus;

	found = must(tsearch(&key, &gpus, compare_names));
	if (*found == &key) {
		*found = must(calloc(1, sizeof(**found)));
		(*found)->name = must(strdup(name));
		gpu_forget_sensors(*found);
	}
	return *found;
}

void gpu_forget_sensors(struct gpu *gpu)
{
	for (enum sensor sensor = 0; sensor < NR_SENSORS; sensor++)
		gpu->sensors[sensor] = NAN;
}

/* Whether the kernel would let the GPU at @path suspend. Its driver may still keep it awake. */
bool gpu_may_suspend(const char *path)
{
	return file_contains(path, "power/control", "auto") &&
	       !file_contains(path, "power/runtime_status", "unsupported");
}

/*
 * Also true while runtime_status is "suspending" or "resuming", in which the GPU does no work
 * and its driver may refuse queries. Asking does not touch the GPU.
 */
bool gpu_is_suspended(const char *path)
{
	char *status = read_text(path, "power/runtime_status");
	bool suspended = status && (strstr(status, "suspend") || !strcmp(status, "resuming"));

	free(status);
	return suspended;
}
