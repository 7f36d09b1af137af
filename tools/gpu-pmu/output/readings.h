/* SPDX-License-Identifier: GPL-2.0 */
/* The feed device's records as lines of JSON, from any thread. */
#ifndef READINGS_H
#define READINGS_H

#include "drivers/feeder.h"

void print_description(const struct gpu_pmu_feed_description *description);
void print_reading(const struct gpu_pmu_feed_description *description,
		   const struct gpu_pmu_feed_reading *reading);

#endif
