/* SPDX-License-Identifier: GPL-2.0 */
/* Notices a CPU that has come online and gone again, where no event could be opened. */
#ifndef OFFLINE_H
#define OFFLINE_H

#include "base/util.h"

bool offline_cpu_has_run(uint64_t *softirqs);

#endif
