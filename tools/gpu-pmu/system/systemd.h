/* SPDX-License-Identifier: GPL-2.0 */
/* Starting a service, and being one. */
#ifndef SYSTEMD_H
#define SYSTEMD_H

#include "base/util.h"

#define FEED_SERVICE	"gpu-pmu-feed.service"

bool systemd_is_running(void);
char *start_feed_service(void);
void service_say_ready(void);

#endif
