/* SPDX-License-Identifier: GPL-2.0 */
/* What the examples in C share. Each function exits with a message if it fails. */
#ifndef COMMON_H
#define COMMON_H

#include <linux/perf_event.h>

long long read_number(const char *pmu, const char *name);
int owner_cpu(const char *pmu);
const char *load_event(const char *pmu);
struct perf_event_attr find_event(const char *pmu, const char *name);
int open_event(struct perf_event_attr attr, int cpu);
int run_command(char **command);

#endif
