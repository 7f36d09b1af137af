// SPDX-License-Identifier: GPL-2.0
/* Asks a GPU's driver for what counters do not say: sensors, processes and the vendor's load. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/ticker.h"
#include "drivers/drm/drm.h"

/* Reconnecting to a driver is slow, so a connection outlasts this long a pause in the work. */
#define LINGER_NS	NSEC_PER_SEC
/* A connection to a driver can keep its GPU awake, so none stays open over a longer interval. */
#define LONGEST_HOLD_NS	(5 * NSEC_PER_SEC)

/* Returns the driver whose feeder is @source, or NULL. */
const struct driver *driver_feeding(const struct source *source)
{
	for (const struct driver *driver = drivers; driver->name; driver++) {
		if (driver->feeder && !strcmp(driver->feeder->name, source->name))
			return driver;
	}
	return NULL;
}

/* Returns &vendor.sensed_events as a set of EVENT_BIT()s. */
uint64_t sensed_events(const struct source *source)
{
	const struct driver *driver = driver_feeding(source);
	unsigned int number;
	uint64_t set = 0;

	for_each_event(number, driver && driver->vendor ? driver->vendor->sensed_events : 0)
		set |= EVENT_BIT(event_of_number(number));
	return set;
}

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

/* Calls &vendor.read_load, which must exist and may wake the GPU. Returns a failure, or NULL. */
char *driver_read_load(struct gpu *gpu, unsigned int *percent)
{
	struct inquiry *inquiry = inquiry_of(gpu);

	return inquiry->vendor->read_load(gpu, inquiry->state, percent);
}

static void update_sensors(struct gpu *gpu, struct inquiry *inquiry, bool may_ask)
{
	gpu_forget_sensors(gpu);
	for (struct partition *part = gpu->first; part; part = part->next) {
		if (part->gpu == gpu) {
			part->bytes_used = NAN;
			part->bytes_total = NAN;
		}
	}

	if (!may_ask)
		drm_forget_sensors(gpu);
	else if (inquiry->vendor->read_sensors)
		inquiry->vendor->read_sensors(gpu, inquiry->state);
	else
		drm_read_sensors(gpu);
}

static bool can_suspend(struct gpu *gpu, const struct inquiry *inquiry)
{
	const struct vendor *vendor = inquiry->vendor;

	return gpu_may_suspend(gpu->path) &&
	       !(vendor->stays_awake && vendor->stays_awake(gpu, inquiry->state));
}

/*
 * Fills in a GPU's sensors, and what no gpu_task PMU tells of its processes. Asking can wake a GPU
 * or restart its idle timer, so one that can suspend is asked only if it has worked since the
 * last time. The next call may be as much as @interval_ns away.
 */
void driver_ask(struct gpu *gpu, uint64_t interval_ns, unsigned int questions)
{
	bool with_processes = questions & ASK_PROCESSES;
	struct inquiry *inquiry = inquiry_of(gpu);
	const struct vendor *vendor = inquiry->vendor;
	bool attached = gpu->path && !state_is(gpu->first, "detached");
	bool awake = attached && !state_is(gpu->first, "suspended") && !gpu_is_suspended(gpu->path);
	bool always_awake = awake && !can_suspend(gpu, inquiry);
	bool may_ask = always_awake || (awake && gpu->worked);

	if (may_ask)
		inquiry->needed_at = monotonic_ns();
	gpu->sensors_put_off = always_awake && (questions & ASK_SPARINGLY);
	if (!gpu->sensors_put_off)
		update_sensors(gpu, inquiry, may_ask && (questions & ASK_SENSORS));

	if (!attached)
		drm_forget_clients(gpu);
	else if (with_processes && vendor->list_processes)
		vendor->list_processes(gpu, inquiry->state, may_ask);
	else if (with_processes)
		drm_list_processes(gpu, may_ask);

	/* An unbind waits until we disconnect. But disconnecting wakes a suspended GPU. */
	if (!attached || (awake && !may_ask && monotonic_ns() - inquiry->needed_at > LINGER_NS))
		driver_let_go(gpu);
	else if (!always_awake && interval_ns > LONGEST_HOLD_NS)
		driver_let_go(gpu);
}
