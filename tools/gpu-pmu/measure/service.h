/* SPDX-License-Identifier: GPL-2.0 */
/* The feeder as the rest of the system sees it: who needs it, and its service. */
#ifndef SERVICE_H
#define SERVICE_H

#include "measure/machine.h"
#include "system/systemd.h"

void feeder_add_routes(struct routes *routes);
bool feeder_is_needed(const struct machine *machine, const struct gpu *gpu);
char *feeder_on_request(const struct gpu *gpu);
bool feeder_is_missing(const struct partition *part);
struct diagnosis feeder_diagnose(const struct machine *machine, const struct gpu *gpu);

#endif
