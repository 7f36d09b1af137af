// SPDX-License-Identifier: GPL-2.0
/*
 * A fed GPU's busy time beside the load that the vendor's own tools would show.
 *
 * A feeder's counts come late, and can pause for a second. So the comparison runs from the first
 * step that they take to the last, and the vendor is asked only while steps keep coming.
 */

#include <stdlib.h>
#include <sys/param.h>

#include "measure/vendor_load.h"
#include "system/perf.h"

#define POLL_NS		(NSEC_PER_SEC / 50)
#define MIN_DURATION_NS	(4 * NSEC_PER_SEC)
#define LONGEST_STEP_NS	(3 * NSEC_PER_SEC / 2)
/* How unevenly a feeder passes its counts on. */
#define JITTER_NS	(NSEC_PER_SEC / 10)

/* The time since the first step, and what each side saw of it. All in nanoseconds. */
struct sums {
	double elapsed;
	double ours;
	double theirs;
};

/* A PMU's source can depend on whether events are open, so the last scan's will not do. */
static bool is_fed(struct vendor_load *load, const struct gpu *gpu)
{
	bool fed = false;

	for (const struct partition *part = gpu->first; part; part = part->next) {
		char *directory = format_text(PMU_DIRECTORY "/%s", part->name);
		char *source = part->gpu == gpu ? read_text(directory, "source") : NULL;

		if (source && is_fed_source(gpu, source)) {
			load->is_our_origin |= file_contains(directory, "method", "sampled");
			fed = true;
		}
		free(source);
		free(directory);
	}
	return fed;
}

/* A vendor's figure for a GPU that is split is the mean of its partitions. */
static uint64_t read_ours(struct monitor *monitor, const struct gpu *gpu, bool *lost)
{
	uint64_t busy_ns = 0, count = 0;
	struct partition *part;

	monitor_read(monitor);
	for_each_partition(part, monitor) {
		if (!counts_for(part, gpu) || is_whole_gpu(part))
			continue;
		count++;
		busy_ns += part->last.count[EVENT_RENDER];
		*lost |= !part->last.counted || (part->last.count[EVENT_LOST] &&
						 (part->last.doubtful & EVENT_BIT(EVENT_RENDER)));
	}
	return busy_ns / MAX(count, 1);
}

/* Returns the sums at the last step. */
static struct sums follow(struct vendor_load *load, struct monitor *monitor, struct gpu *gpu)
{
	uint64_t now = monotonic_ns(), end = now + load->seconds * NSEC_PER_SEC;
	uint64_t stepped_at = 0, first_gap = 0, last_gap = 0;
	struct sums running = {}, whole = {};
	struct ticker ticker;

	ticker_start(&ticker, POLL_NS);
	while (now < end && !load->excuse) {
		uint64_t before = now, busy_ns;
		unsigned int percent = 0;

		if (!ticker_next(&ticker))
			die("interrupted");
		busy_ns = read_ours(monitor, gpu, &load->lost);
		now = monotonic_ns();
		if (stepped_at && now - stepped_at < LONGEST_STEP_NS &&
		    !gpu_is_suspended(gpu->path))
			load->excuse = driver_read_load(gpu, &percent);
		if (stepped_at) {
			running.elapsed += now - before;
			running.ours += busy_ns;
			running.theirs += (now - before) * percent / 100.0;
		}
		if (busy_ns) {
			whole = running;
			stepped_at = now;
			last_gap = now - before;
			first_gap = first_gap ?: last_gap;
		}
	}
	if (whole.elapsed)
		load->slack = 100 * whole.ours / whole.elapsed *
			      (JITTER_NS + MAX(first_gap, last_gap)) / whole.elapsed;
	return whole;
}

/* Returns false, at once, for a GPU whose busy time does not come from its vendor's interface. */
bool vendor_load_measure(struct vendor_load *load, struct monitor *monitor, struct gpu *gpu,
			 uint64_t duration_ns)
{
	struct sums sums;

	*load = (struct vendor_load) {
		.vendor = vendor_of(gpu)->load_origin,
		.seconds = (double)MAX(duration_ns, MIN_DURATION_NS) / NSEC_PER_SEC,
	};
	if (!load->vendor || !is_fed(load, gpu))
		return false;

	monitor_read(monitor);
	sums = follow(load, monitor, gpu);
	driver_let_go(gpu);

	if (sums.elapsed) {
		load->ours = 100 * sums.ours / sums.elapsed;
		load->theirs = 100 * sums.theirs / sums.elapsed;
	} else if (!load->excuse) {
		load->excuse = format_text("we counted no work, and left the GPU alone; %s",
					   "try again under a load");
	}
	return true;
}
