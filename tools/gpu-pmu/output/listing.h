/* SPDX-License-Identifier: GPL-2.0 */
/* The indented lines of a name and a value that list and load print. */
#ifndef LISTING_H
#define LISTING_H

#include "model/partition.h"

void print_line(const char *name, const char *value);
void print_source(const struct partition *part);
void print_offer(const struct partition *part);

#endif
