// SPDX-License-Identifier: GPL-2.0
/* The hooks on the PowerVR driver's tracepoints, in each form that those have had. */

#include <linux/string.h>
#include <linux/trace_events.h>

#include "powervr.h"

static void on_switch(void *unused, const char *type, u32 kind, u64 timestamp, u32 gpu_id,
		      u32 context, u32 priority, u32 internal_id, u32 external_id)
{
	powervr_note_switch(type, kind, timestamp, context, internal_id);
}

static void on_switch_old(void *unused, const char *type, u32 kind, u64 timestamp, u32 context,
			  u32 priority, u32 internal_id, u32 external_id)
{
	powervr_note_switch(type, kind, timestamp, context, internal_id);
}

static void on_events_lost(void *unused, u32 stream, u32 gpu_id, u32 last, u32 next)
{
	powervr_note_gap();
}

static void on_events_lost_old(void *unused, u32 stream, u32 last, u32 next)
{
	powervr_note_gap();
}

static struct gpu_pmu_hook hook_list[] = {
	{ .name = "rogue_events_lost" },
	{ .name = "rogue_sched_switch" },
};

struct gpu_pmu_hook_set powervr_hooks = {
	.hooks = hook_list,
	.nr_hooks = ARRAY_SIZE(hook_list),
};

/*
 * Newer drivers add the GPU's ID to both tracepoints. A hook of the wrong type
 * reads junk, and traps under control-flow integrity. The kernel does not tell a
 * tracepoint's arguments, but each of these records them as its fields, in order.
 */
static const struct prototype {
	const char *tracepoint;
	const char *fields;
	void *function;
} prototypes[] = {
	{ "rogue_events_lost", "event_source gpu_id last_ordinal curr_ordinal ", on_events_lost },
	{ "rogue_events_lost", "event_source last_ordinal curr_ordinal ", on_events_lost_old },
	{ "rogue_sched_switch",
	  "work_type switch_type timestamp gpu_id next_ctx_id next_prio next_int_id next_ext_id ",
	  on_switch },
	{ "rogue_sched_switch",
	  "work_type switch_type timestamp next_ctx_id next_prio next_int_id next_ext_id ",
	  on_switch_old },
};

/* @names has a space after each name. */
static bool has_fields(const struct trace_event_call *call, const char *names)
{
	for (const struct trace_event_fields *field = call->class->fields_array; field->type;
	     field++) {
		size_t length = str_has_prefix(names, field->name);

		if (!length || names[length] != ' ')
			return false;
		names += length + 1;
	}
	return !*names;
}

/* Returns the hook for a tracepoint, or NULL if it has no prototype that we know. */
static void *choose_function(const char *tracepoint)
{
	struct trace_event_file *file = trace_get_event_file(NULL, "rogue", tracepoint);
	void *function = NULL;

	if (IS_ERR(file))
		return NULL;

	for (int i = 0; i < ARRAY_SIZE(prototypes); i++) {
		if (!strcmp(tracepoint, prototypes[i].tracepoint) &&
		    has_fields(file->event_call, prototypes[i].fields))
			function = prototypes[i].function;
	}
	trace_put_event_file(file);
	return function;
}

/* Fits the hooks to the driver of a GPU that is being attached, or refuses the GPU. */
int powervr_choose_hooks(struct gpu_pmu_gpu *watched)
{
	if (!gpu_pmu_hooks_found(&powervr_hooks))
		return gpu_pmu_gpu_refuse(watched,
					  "its driver lacks the tracepoint rogue_sched_switch");

	/* Only one GPU is ever attached, so the hooks have no user now. */
	for (int i = 0; i < ARRAY_SIZE(hook_list); i++) {
		hook_list[i].function = choose_function(hook_list[i].name);
		if (!hook_list[i].function)
			return gpu_pmu_gpu_refuse(watched, "its driver's %s has unknown arguments",
						  hook_list[i].name);
	}
	return 0;
}
