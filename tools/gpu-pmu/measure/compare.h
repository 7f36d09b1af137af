/* SPDX-License-Identifier: GPL-2.0 */
/* Our busy time beside the driver's own, from DRM fdinfo and from its own PMU. */
#ifndef COMPARE_H
#define COMPARE_H

#include "measure/monitor.h"

enum verdict {
	VERDICT_NONE,
	VERDICT_CONSISTENT,
	VERDICT_DISAGREE,
};

struct verdicts {
	enum verdict by_fdinfo;
	enum verdict by_pmu;
	enum verdict by_vendor;
};

struct verdicts compare_with_driver(struct monitor *monitor, struct gpu *gpu,
				    uint64_t duration_ns);

#endif
