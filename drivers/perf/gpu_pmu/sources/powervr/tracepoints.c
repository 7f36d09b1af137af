// SPDX-License-Identifier: GPL-2.0
/* The hooks on the PowerVR driver's tracepoints, in each form that those have had. */

#include "powervr.h"

static void on_switch(void *gpu, const char *type, u32 kind, u64 timestamp, u32 gpu_id,
		      u32 context, u32 priority, u32 internal_id, u32 external_id)
{
	powervr_note_switch(gpu, type, kind, timestamp, context, internal_id);
}

static void on_switch_old(void *gpu, const char *type, u32 kind, u64 timestamp, u32 context,
			  u32 priority, u32 internal_id, u32 external_id)
{
	powervr_note_switch(gpu, type, kind, timestamp, context, internal_id);
}

static void on_events_lost(void *gpu, u32 stream, u32 gpu_id, u32 last, u32 next)
{
	powervr_note_gap(gpu);
}

static void on_events_lost_old(void *gpu, u32 stream, u32 last, u32 next)
{
	powervr_note_gap(gpu);
}

static void on_enqueue(void *gpu, u32 gpu_id, u32 context, u32 internal_id, u32 external_id,
		       const char *type)
{
	powervr_note_submission(gpu, type, internal_id);
}

static void on_enqueue_old(void *gpu, u32 context, u32 internal_id, u32 external_id,
			   const char *type)
{
	powervr_note_submission(gpu, type, internal_id);
}

#define JOB_FIELDS	"next_ctx_id next_prio next_int_id next_ext_id "

/* Newer drivers add the GPU's ID to each tracepoint. */
static struct gpu_pmu_hook hooks[] = {
	{ "rogue_sched_switch", .function = on_switch,
	  .fields = "work_type switch_type timestamp gpu_id " JOB_FIELDS },
	{ "rogue_sched_switch", .function = on_switch_old,
	  .fields = "work_type switch_type timestamp " JOB_FIELDS },
	{ "rogue_events_lost", .function = on_events_lost,
	  .fields = "event_source gpu_id last_ordinal curr_ordinal " },
	{ "rogue_events_lost", .function = on_events_lost_old,
	  .fields = "event_source last_ordinal curr_ordinal " },
	{ "rogue_job_enqueue", .function = on_enqueue,
	  .fields = "gpu_id ctx_id int_id ext_id kick_type " },
	{ "rogue_job_enqueue", .function = on_enqueue_old,
	  .fields = "ctx_id int_id ext_id kick_type " },
};

struct gpu_pmu_hook_set powervr_hooks = { hooks, ARRAY_SIZE(hooks), .system = "rogue" };
