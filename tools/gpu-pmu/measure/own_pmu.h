/* SPDX-License-Identifier: GPL-2.0 */
/* Each engine's busy time, from a PMU that the GPU's driver itself has. */
#ifndef OWN_PMU_H
#define OWN_PMU_H

#include "drivers/driver.h"
#include "drivers/drm/fdinfo.h"

/**
 * struct own_pmu - its counters for one GPU, open as one group
 * @exists: the driver has such a PMU, and it can check our figures
 * @error: the errno that opening or reading them gave, or 0
 * @fd: a descriptor for each engine
 * @usage: the engines, with their counts at the last read and their loads before it
 */
struct own_pmu {
	bool exists;
	int error;
	int fd[MAX_ENGINES];
	struct usage usage;
};

void own_pmu_open(struct own_pmu *own, const struct partition *part);
void own_pmu_read(struct own_pmu *own);
void own_pmu_close(struct own_pmu *own);

#endif
