/* SPDX-License-Identifier: GPL-2.0 */
/* The device behind a PMU: its driver, and what it is called. */
#ifndef GPU_H
#define GPU_H

#include "system/perf.h"

/**
 * struct model - a device; what is not known is NULL
 * @path: its directory in sysfs
 * @driver: its driver, in printable UTF-8
 * @name: its name in the list of PCI ids, or else its first "compatible" string in the
 *	device tree, in printable UTF-8
 */
struct model {
	char *path;
	char *driver;
	char *name;
};

const struct model *model_of(const struct pmu *pmu);

#endif
