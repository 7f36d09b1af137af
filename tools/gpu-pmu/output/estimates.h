/* SPDX-License-Identifier: GPL-2.0 */
/* stat's estimates of each process's and cgroup's time. */
#ifndef ESTIMATES_H
#define ESTIMATES_H

#include "model/processes.h"
#include "output/jsonutil.h"

void write_estimates(FILE *file, const struct processes *processes);
void add_estimates(struct json_object *record, const struct processes *processes);

#endif
