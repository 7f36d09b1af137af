/* SPDX-License-Identifier: GPL-2.0 */
/* Probes in files, which report each process that passes them until we exit. */
#ifndef UPROBES_H
#define UPROBES_H

#include <linux/perf_event.h>

#include "base/util.h"

/* Samples of such an event are the reports. Their raw data are the probe's 32-bit number. */
#define UPROBE_REPORTS	.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_BPF_OUTPUT, \
			.sample_period = 1

/* These return 0 or an errno. Call uprobes_start() once, before the others. */
int uprobes_start(int nr_cpus);
int uprobes_report_to(int cpu, int event_fd);
int uprobe_place(int file_fd, uint64_t offset, uint32_t number);

#endif
