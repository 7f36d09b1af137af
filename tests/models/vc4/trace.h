/* SPDX-License-Identifier: GPL-2.0 */
/*
 * vc4's tracepoints for jobs, with the arguments and fields that the real ones
 * have. A module gets made-up ones by defining these macros first.
 */
#ifndef QUEUE_FIELD
#define QUEUE_TYPE bool
#define QUEUE_FIELD is_render
#endif

#ifndef RENDERED_SEQNO_TYPE
#define RENDERED_SEQNO_TYPE u64
#endif

#undef TRACE_SYSTEM
#define TRACE_SYSTEM vc4

#if !defined(MODEL_VC4_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define MODEL_VC4_TRACE_H

#include <drm/drm_device.h>
#include <drm/drm_file.h>
#include <linux/tracepoint.h>

TRACE_EVENT(vc4_submit_cl_ioctl,
	    TP_PROTO(struct drm_device *drm, u32 bin_size, u32 shader_size, u32 buffers),
	    TP_ARGS(drm, bin_size, shader_size, buffers),
	    TP_STRUCT__entry(__field(u32, dev)
			     __field(u32, bin_cl_size)
			     __field(u32, shader_rec_size)
			     __field(u32, bo_count)),
	    TP_fast_assign(__entry->dev = drm->primary->index;
			   __entry->bin_cl_size = bin_size;
			   __entry->shader_rec_size = shader_size;
			   __entry->bo_count = buffers;),
	    TP_printk("bin_cl_size=%u", __entry->bin_cl_size));

TRACE_EVENT(vc4_submit_cl,
	    TP_PROTO(struct drm_device *drm, QUEUE_TYPE queue, u64 seqno, u32 start, u32 end),
	    TP_ARGS(drm, queue, seqno, start, end),
	    TP_STRUCT__entry(__field(u32, dev)
			     __field(QUEUE_TYPE, QUEUE_FIELD)
			     __field(u64, seqno)
			     __field(u32, ctnqba)
			     __field(u32, ctnqea)),
	    TP_fast_assign(__entry->dev = drm->primary->index;
			   __entry->QUEUE_FIELD = queue;
			   __entry->seqno = seqno;
			   __entry->ctnqba = start;
			   __entry->ctnqea = end;),
	    TP_printk("%s seqno=%llu", __entry->QUEUE_FIELD ? "RCL" : "BCL", __entry->seqno));

TRACE_EVENT(vc4_bcl_end_irq,
	    TP_PROTO(struct drm_device *drm, u64 seqno),
	    TP_ARGS(drm, seqno),
	    TP_STRUCT__entry(__field(u32, dev)
			     __field(u64, seqno)),
	    TP_fast_assign(__entry->dev = drm->primary->index;
			   __entry->seqno = seqno;),
	    TP_printk("seqno=%llu", __entry->seqno));

TRACE_EVENT(vc4_rcl_end_irq,
	    TP_PROTO(struct drm_device *drm, RENDERED_SEQNO_TYPE seqno),
	    TP_ARGS(drm, seqno),
	    TP_STRUCT__entry(__field(u32, dev)
			     __field(RENDERED_SEQNO_TYPE, seqno)),
	    TP_fast_assign(__entry->dev = drm->primary->index;
			   __entry->seqno = seqno;),
	    TP_printk("seqno=%llu", (u64)__entry->seqno));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
