/* SPDX-License-Identifier: GPL-2.0 */
/* The part of a timeline that is about the CPUs, and each process's time, jobs and frames. */
#ifndef PROCESS_LOG_H
#define PROCESS_LOG_H

#include "base/child.h"
#include "base/ticker.h"
#include "measure/monitor.h"
#include "model/timeline.h"

struct process_log;

struct process_log *process_log_prepare(bool with_command);
void process_log_start(struct process_log *log, const struct monitor *monitor,
		       const struct child *child);
void process_log_watch(const struct process_log *log, struct ticker *ticker);
void process_log_drain(struct process_log *log);
void process_log_end_interval(struct process_log *log);
void process_log_check(struct process_log *log, const struct monitor *monitor);
void process_log_finish(struct process_log *log, struct timeline *timeline);

#endif
