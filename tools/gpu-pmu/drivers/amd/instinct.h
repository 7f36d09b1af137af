/* SPDX-License-Identifier: GPL-2.0 */
/* An AMD Instinct GPU's partitions and counts, from the totals in gpu_metrics. */
#ifndef INSTINCT_H
#define INSTINCT_H

#include "drivers/firmware.h"

/* In "unseen": the GPU gives only the mean of its compute dies, so partitions share a PMU. */
#define UNSEEN_XCCS	"uneven-load"

extern const struct firmware instinct_firmware;

char *read_metrics(const char *path, struct firmware_table *table, int *error);
bool instinct_describe(const char *path, struct fed_partitions *found);
bool instinct_awaits_wakeup(void);

#endif
