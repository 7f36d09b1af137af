// SPDX-License-Identifier: GPL-2.0
/*
 * The back end once more, from the same source, with the model's sched_clock() among
 * its candidates. A guest cannot move its own clocks apart as a system sleep does.
 */

#include <linux/module.h>
#include <linux/sched/clock.h>

#include "rogue.h"

/* Only the shipped module may answer to the driver's alias. */
#undef MODULE_ALIAS
#define MODULE_ALIAS(alias)	static_assert(sizeof(alias))

#define sched_clock	rogue_sched_clock
#include "sources/powervr/clock.c"
#undef sched_clock
#include "sources/powervr/module.c"
#include "sources/powervr/silence.c"
#include "sources/powervr/stream.c"
#include "sources/powervr/tracepoints.c"
#include "sources/powervr/work.c"
