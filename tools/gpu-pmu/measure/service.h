/* SPDX-License-Identifier: GPL-2.0 */
/* The feeder as the rest of the system sees it: who needs it, and its service. */
#ifndef SERVICE_H
#define SERVICE_H

#include "measure/machine.h"

#define FEED_MODULE	"gpu_pmu_feed"
#define FEED_SERVICE	"gpu-pmu-feed.service"

struct route module_route(const char *module);
void feeder_add_routes(struct routes *routes);
bool feeder_is_needed(const struct machine *machine, const struct gpu *gpu);
char *feeder_on_request(const struct gpu *gpu);
bool feeder_is_missing(const struct pmu *pmu);
bool is_fully_counted(const struct machine *machine, const struct gpu *gpu);
struct diagnosis feeder_diagnose(const struct machine *machine, const struct gpu *gpu);

bool systemd_is_running(void);
char *service_start(void);
void service_say_ready(void);

#endif
