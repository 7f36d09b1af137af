/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The three tracepoints, with the arguments and fields that the real ones have.
 * Like those, they have no registration callbacks: a probe does not turn the
 * firmware's events on. Three macros keep or drop what they enclose: GPU_ID() if
 * the release has that argument in its real place, EARLY_GPU_ID() if it has it in
 * a made-up one, and ANY_GPU_ID() if either.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rogue

#if !defined(MODEL_ROGUE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define MODEL_ROGUE_TRACE_H

#include <linux/tracepoint.h>

#define NOTHING
#define LEADING_GPU_ID(id)	ANY_GPU_ID(id, NOTHING)

TRACE_EVENT(rogue_sched_switch,
	    TP_PROTO(const char *work_type EARLY_GPU_ID(, u32 gpu_id), u32 switch_type,
		     u64 timestamp GPU_ID(, u32 gpu_id), u32 next_ctx_id, u32 next_prio,
		     u32 next_int_id, u32 next_ext_id),
	    TP_ARGS(work_type EARLY_GPU_ID(, gpu_id), switch_type, timestamp GPU_ID(, gpu_id),
		    next_ctx_id, next_prio, next_int_id, next_ext_id),
	    TP_STRUCT__entry(__string(work_type, work_type)
			     EARLY_GPU_ID(__field(u32, gpu_id))
			     __field(u32, switch_type)
			     __field(u64, timestamp)
			     GPU_ID(__field(u32, gpu_id))
			     __field(u32, next_ctx_id)
			     __field(u32, next_prio)
			     __field(u32, next_int_id)
			     __field(u32, next_ext_id)),
	    TP_fast_assign(memcpy(__get_str(work_type), work_type, strlen(work_type) + 1);
			   __entry->switch_type = switch_type;
			   __entry->timestamp = timestamp;
			   ANY_GPU_ID(__entry->gpu_id = gpu_id);
			   __entry->next_ctx_id = next_ctx_id;
			   __entry->next_prio = next_prio;
			   __entry->next_int_id = next_int_id;
			   __entry->next_ext_id = next_ext_id;),
	    TP_printk("%s %u at %llu", __get_str(work_type), __entry->switch_type,
		      __entry->timestamp));

TRACE_EVENT(rogue_events_lost,
	    TP_PROTO(u32 event_source ANY_GPU_ID(, u32 gpu_id), u32 last_ordinal, u32 curr_ordinal),
	    TP_ARGS(event_source ANY_GPU_ID(, gpu_id), last_ordinal, curr_ordinal),
	    TP_STRUCT__entry(__field(u32, event_source)
			     ANY_GPU_ID(__field(u32, gpu_id))
			     __field(u32, last_ordinal)
			     __field(u32, curr_ordinal)),
	    TP_fast_assign(__entry->event_source = event_source;
			   ANY_GPU_ID(__entry->gpu_id = gpu_id);
			   __entry->last_ordinal = last_ordinal;
			   __entry->curr_ordinal = curr_ordinal;),
	    TP_printk("between %u and %u", __entry->last_ordinal, __entry->curr_ordinal));

TRACE_EVENT(rogue_job_enqueue,
	    TP_PROTO(LEADING_GPU_ID(u32 gpu_id) u32 ctx_id, u32 int_id, u32 ext_id,
		     const char *kick_type),
	    TP_ARGS(LEADING_GPU_ID(gpu_id) ctx_id, int_id, ext_id, kick_type),
	    TP_STRUCT__entry(ANY_GPU_ID(__field(u32, gpu_id))
			     __field(u32, ctx_id)
			     __field(u32, int_id)
			     __field(u32, ext_id)
			     __string(kick_type, kick_type)),
	    TP_fast_assign(memcpy(__get_str(kick_type), kick_type, strlen(kick_type) + 1);
			   ANY_GPU_ID(__entry->gpu_id = gpu_id);
			   __entry->ctx_id = ctx_id;
			   __entry->int_id = int_id;
			   __entry->ext_id = ext_id;),
	    TP_printk("%s %u", __get_str(kick_type), __entry->int_id));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
