// SPDX-License-Identifier: GPL-2.0
/* Lets a GPU suspend although each query wakes it or restarts its idle timer. */

#include <stdlib.h>
#include <sys/param.h>

#include "base/ticker.h"
#include "drivers/feeder.h"
#include "drivers/rest.h"

/* A driver's figure can lag by a second, and a busy GPU can read idle between two frames. */
#define IDLE_NS			(1500 * NSEC_PER_MSEC)
#define MARGIN_NS		(500 * NSEC_PER_MSEC)
#define FIRST_BACKOFF_NS	(30 * NSEC_PER_SEC)
#define LONGEST_BACKOFF_NS	(16 * FIRST_BACKOFF_NS)

/*
 * Returns how long the GPU at @path must be left alone to suspend, or 0 if it may not suspend.
 * @driver_timer_ns is the driver's own idle timer, if it has one in place of the kernel's, or 0.
 */
uint64_t rest_length(const char *path, uint64_t driver_timer_ns)
{
	char *delay_ms = read_text(path, "power/autosuspend_delay_ms");
	/* The kernel lets its timer expire a quarter late. A negative delay forbids suspending. */
	int64_t timer_ns = delay_ms ? atoi(delay_ms) * (NSEC_PER_MSEC * 5 / 4) : driver_timer_ns;
	bool has_timer = delay_ms ? timer_ns >= 0 : timer_ns > 0;

	free(delay_ms);
	return has_timer && file_contains(path, "power/control", "auto") ? timer_ns + MARGIN_NS : 0;
}

/* A display that is on keeps its GPU from suspending. This touches no GPU. */
bool gpu_drives_display(const char *path)
{
	bool found = false;
	glob_t connectors;

	find_paths(&connectors, "%s/drm/card*/card*-*", path);
	for (size_t i = 0; i < connectors.gl_pathc && !found; i++)
		found = file_contains(connectors.gl_pathv[i], "enabled", "enabled") &&
			file_contains(connectors.gl_pathv[i], "dpms", "On");
	globfree(&connectors);
	return found;
}

/*
 * Whether something else is known to keep the GPU awake, so that queries do no harm. Only a
 * kernel with CONFIG_PM_ADVANCED_DEBUG shows the count of references. This touches no GPU.
 */
bool gpu_is_held(const char *path)
{
	long long references = read_number(path, "power/runtime_usage", -1);

	return references > 0 || (references < 0 && gpu_drives_display(path));
}

/* Says whether the GPU may be queried now, and ends a rest that is over. It touches no GPU. */
enum rest_state rest_state(struct rest *rest, const char *path)
{
	uint64_t now = monotonic_ns();

	if (gpu_is_suspended(path)) {
		rest_end(rest);
		rest->backoff_ns = 0;
		rest->suspended_at = now;
		return SUSPENDED;
	}
	if (now < rest->until)
		return RESTING;

	/* Something else has kept the GPU awake, and may well spoil the next rest too. */
	if (rest->until && rest->is_blind)
		rest->backoff_ns = MIN(2 * rest->backoff_ns ?: FIRST_BACKOFF_NS,
				       LONGEST_BACKOFF_NS);
	rest->until = 0;
	return MAY_QUERY;
}

/* Ends a rest early, and forgets what the last queries found. */
void rest_end(struct rest *rest)
{
	rest->idle_since = 0;
	rest->until = 0;
	rest->suspended_at = 0;
}

void rest_begin(struct rest *rest)
{
	if (rest->length_ns)
		rest->until = monotonic_ns() + rest->length_ns;
	rest->idle_since = 0;
}

/* Takes the result of each query, and begins a rest once the GPU has been idle long enough. */
void rest_note_reading(struct rest *rest, bool busy)
{
	uint64_t now = monotonic_ns();

	if (busy || !rest->idle_since)
		rest->idle_since = now;
	else if (now - rest->idle_since > IDLE_NS + rest->backoff_ns)
		rest_begin(rest);
}
