/* SPDX-License-Identifier: GPL-2.0 */
/* A monitor's totals in Prometheus's text format. */
#ifndef PROMETHEUS_H
#define PROMETHEUS_H

#include "measure/monitor.h"

void write_metrics(FILE *file, const struct monitor *monitor);

#endif
