/* SPDX-License-Identifier: GPL-2.0 */
/* The part of a timeline that is about the CPUs and about each process. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include "base/child.h"
#include "base/ticker.h"
#include "measure/monitor.h"
#include "model/timeline.h"

struct workload;

struct workload *workload_start(const struct monitor *monitor, const struct child *child);
void workload_watch(const struct workload *workload, struct ticker *ticker);
void workload_drain(struct workload *workload);
void workload_end_interval(struct workload *workload);
void workload_check(struct workload *workload, const struct monitor *monitor);
void workload_finish(struct workload *workload, struct timeline *timeline);

#endif
