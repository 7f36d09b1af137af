// SPDX-License-Identifier: GPL-2.0
/* Asks a GPU's driver for what counters do not say: sensors, processes, and its own figure. */

#include <stdlib.h>

#include "base/ticker.h"
#include "drivers/drm/drm.h"

/* Connecting to a driver can be slow, and a short interval can fall between two jobs. */
#define LINGER_NS	NSEC_PER_SEC

static struct inquiry *inquiry_of(struct gpu *gpu)
{
	const struct vendor *vendor = vendor_of(gpu);

	if (!gpu->inquiry)
		gpu->inquiry = must(calloc(1, sizeof(*gpu->inquiry)));
	if (gpu->inquiry->vendor != vendor) {
		driver_let_go(gpu);
		free(gpu->inquiry->state);
		gpu->inquiry->state = must(calloc(1, vendor->state_size + 1));
		gpu->inquiry->vendor = vendor;
	}
	return gpu->inquiry;
}

void driver_let_go(struct gpu *gpu)
{
	const struct inquiry *inquiry = gpu->inquiry;

	if (inquiry && inquiry->vendor && inquiry->vendor->let_go)
		inquiry->vendor->let_go(inquiry->state);
}

/* Returns why it failed, or NULL. The vendor must have such a figure. It may wake the GPU. */
char *driver_read_load(struct gpu *gpu, unsigned int *percent)
{
	struct inquiry *inquiry = inquiry_of(gpu);

	return inquiry->vendor->read_load(gpu, inquiry->state, percent);
}

static void read_sensors(struct gpu *gpu, struct inquiry *inquiry)
{
	inquiry->worked_at = monotonic_ns();
	if (!inquiry->vendor->read_sensors) {
		drm_read_sensors(gpu);
		return;
	}
	gpu_forget_sensors(gpu);
	inquiry->vendor->read_sensors(gpu, inquiry->state);
}

/*
 * Fills in a GPU's sensors, and the processes that no gpu_task PMU gives. Asking can wake a GPU
 * or restart its idle timer, so one that has done no work since the last time is left alone.
 */
void driver_ask(struct gpu *gpu, bool with_processes)
{
	struct inquiry *inquiry = inquiry_of(gpu);
	bool attached = gpu->path && !state_is(gpu->first, "detached");
	bool awake = attached && !state_is(gpu->first, "suspended") && !gpu_is_suspended(gpu->path);

	if (awake && gpu->worked)
		read_sensors(gpu, inquiry);
	else
		drm_forget_sensors(gpu);

	if (!attached)
		drm_forget_clients(gpu);
	else if (with_processes && inquiry->vendor->list_processes)
		inquiry->vendor->list_processes(gpu, inquiry->state, awake);
	else if (with_processes)
		drm_list_processes(gpu, awake);

	/* An unbind waits for this. Letting go of a suspended GPU would wake it. */
	if (!attached || (awake && !gpu->worked && monotonic_ns() - inquiry->worked_at > LINGER_NS))
		driver_let_go(gpu);
}
