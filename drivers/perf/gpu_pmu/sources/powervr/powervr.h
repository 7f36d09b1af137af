/* SPDX-License-Identifier: GPL-2.0 */
/* What the PowerVR back end's two halves share. */
#ifndef GPU_PMU_POWERVR_H
#define GPU_PMU_POWERVR_H

#include "watch/tracepoints.h"
#include "watch/watch.h"

/* stream.c */
void powervr_note_switch(const char *type, u32 kind, u64 timestamp, u32 context, u32 job);
void powervr_note_gap(void);

/* tracepoints.c */
extern struct gpu_pmu_hook_set powervr_hooks;

#endif
