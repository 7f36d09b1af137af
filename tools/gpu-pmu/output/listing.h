/* SPDX-License-Identifier: GPL-2.0 */
/* The indented lines of a name and a value that list and load print. */
#ifndef LISTING_H
#define LISTING_H

#include "system/perf.h"

void print_field(const char *name, const char *value);
void print_offer(const struct pmu *pmu);

#endif
