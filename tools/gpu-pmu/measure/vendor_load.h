/* SPDX-License-Identifier: GPL-2.0 */
/* A fed GPU's busy time beside the load that the vendor's own tools would show. */
#ifndef VENDOR_LOAD_H
#define VENDOR_LOAD_H

#include "drivers/driver.h"
#include "measure/monitor.h"

/**
 * struct vendor_load - both sides, over the same time
 * @vendor: where their figure comes from
 * @is_our_origin: our figure is made from theirs, so that neither can confirm the other
 * @seconds: how long the measurement took
 * @ours: render-group-busy, in percent
 * @theirs: the mean of their figure
 * @slack: the points by which the timing of our counts leaves @ours uncertain
 * @lost: our side is doubtful
 * @excuse: why there are no figures, or NULL. The caller frees it.
 */
struct vendor_load {
	const char *vendor;
	bool is_our_origin;
	double seconds;
	double ours;
	double theirs;
	double slack;
	bool lost;
	char *excuse;
};

bool vendor_load_measure(struct vendor_load *load, struct monitor *monitor, struct gpu *gpu,
			 uint64_t duration_ns);

#endif
