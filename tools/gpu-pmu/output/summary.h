/* SPDX-License-Identifier: GPL-2.0 */
/* What stat prints. */
#ifndef SUMMARY_H
#define SUMMARY_H

#include "measure/trial.h"
#include "output/jsonutil.h"

void write_summary(FILE *file, const struct plan *plan, const struct run *runs, size_t count);
struct json_object *describe_run(const struct plan *plan, const struct run *run, const char *note);

#endif
