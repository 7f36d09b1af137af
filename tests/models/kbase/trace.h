/* SPDX-License-Identifier: GPL-2.0 */
/* kbase's tracepoint for job slots, with the arguments and fields that the real one has. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM mali

#if !defined(MODEL_KBASE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define MODEL_KBASE_TRACE_H

#include <linux/tracepoint.h>

TRACE_EVENT(mali_job_slots_event,
	    TP_PROTO(u32 node, u32 event, u32 process, u32 thread, u8 job),
	    TP_ARGS(node, event, process, thread, job),
	    TP_STRUCT__entry(__field(u32, gpu_id)
			     __field(u32, event_id)
			     __field(u32, tgid)
			     __field(u32, pid)
			     __field(u8, job_id)),
	    TP_fast_assign(__entry->gpu_id = node;
			   __entry->event_id = event;
			   __entry->tgid = process;
			   __entry->pid = thread;
			   __entry->job_id = job;),
	    TP_printk("gpu=%u event=%u tgid=%u pid=%u job_id=%u", __entry->gpu_id,
		      __entry->event_id, __entry->tgid, __entry->pid, __entry->job_id));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
