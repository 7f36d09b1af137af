/* SPDX-License-Identifier: GPL-2.0 */
/* Our busy time beside that of DRM fdinfo. */
#ifndef COMPARE_H
#define COMPARE_H

#include "gpus.h"
#include "monitor.h"

bool compare_with_fdinfo(struct monitor *monitor, const struct gpu *gpu, uint64_t duration_ns);

#endif
