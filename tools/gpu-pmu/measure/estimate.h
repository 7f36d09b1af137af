/* SPDX-License-Identifier: GPL-2.0 */
/* Estimates of the processes' time over a whole run, on GPUs whose driver gives only loads. */
#ifndef ESTIMATE_H
#define ESTIMATE_H

#include "measure/monitor.h"
#include "model/run.h"

uint64_t estimate_interval(const struct monitor *monitor);
void estimate_begin(const struct monitor *monitor);
void estimate_add(struct run *run, const struct monitor *monitor, bool after_run);
void estimate_end(struct run *run);

#endif
