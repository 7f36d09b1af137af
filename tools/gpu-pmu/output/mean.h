/* SPDX-License-Identifier: GPL-2.0 */
/* Means and deviations over the runs of stat. */
#ifndef MEAN_H
#define MEAN_H

#include "output/jsonutil.h"

/* A quantity over the runs that have it. */
struct tally {
	size_t count;
	double mean;
	double squares;
};

void tally_add(struct tally *tally, double value);
double tally_deviation(const struct tally *tally);
struct json_object *mean_of_runs(struct json_object *records);

#endif
