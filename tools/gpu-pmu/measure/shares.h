/* SPDX-License-Identifier: GPL-2.0 */
/* Divides a partition's busy time among processes, where no count of each one's time exists. */
#ifndef SHARES_H
#define SHARES_H

#include "model/partition.h"

void divide_busy_time(struct partition *part);

#endif
