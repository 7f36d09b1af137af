/* SPDX-License-Identifier: GPL-2.0 */
/* Adds a monitor's intervals up to the results of a run, with the counts that come late. */
#ifndef RESULTS_H
#define RESULTS_H

#include "measure/monitor.h"
#include "model/run.h"

uint64_t longest_delay(const struct monitor *monitor);
void wait_for_earlier_counts(struct monitor *monitor);

void results_begin(struct run *run, struct monitor *monitor);
void results_add(struct run *run, const struct monitor *monitor);
void results_note_earlier_work(struct run *run);
void results_end(struct run *run, struct monitor *monitor);

#endif
