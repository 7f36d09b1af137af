/* SPDX-License-Identifier: GPL-2.0 */
/* What the engine times in each driver's DRM fdinfo mean. */
#ifndef ACCOUNTING_H
#define ACCOUNTING_H

#include "drivers/drm/fdinfo.h"

bool driver_has_engine_times(const struct gpu *gpu);
bool driver_counts_at_job_end(const struct gpu *gpu);
double jobs_counted_at_once(const struct gpu *gpu, const struct engine *engine);
unsigned int profiling_to_set(const struct gpu *gpu);

#endif
