/* SPDX-License-Identifier: GPL-2.0 */
/* The scheduler's tracepoints, under their names before Linux 6.17 and since. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM gpu_scheduler

#if !defined(MODEL_AMD_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define MODEL_AMD_TRACE_H

#include <linux/tracepoint.h>

#include "scheduler.h"

DECLARE_EVENT_CLASS(old_job,
		    TP_PROTO(struct foreign_job *job, struct foreign_entity *entity),
		    TP_ARGS(job, entity),
		    TP_STRUCT__entry(__field(struct foreign_entity *, entity)
				     __field(struct dma_fence *, fence)
				     __string(name, entity->ring)
				     __field(u64, id)
				     __field(u32, job_count)
				     __field(int, hw_job_count)),
		    TP_fast_assign(__entry->entity = entity;
				   __entry->fence = job->fence.finished;
				   memcpy(__get_str(name), entity->ring, strlen(entity->ring) + 1);
				   __entry->id = entity->seqno;
				   __entry->job_count = 0;
				   __entry->hw_job_count = 0;),
		    TP_printk("job %llu on %s", __entry->id, __get_str(name)));

DEFINE_EVENT(old_job, drm_sched_job,
	     TP_PROTO(struct foreign_job *job, struct foreign_entity *entity),
	     TP_ARGS(job, entity));

DEFINE_EVENT(old_job, drm_run_job,
	     TP_PROTO(struct foreign_job *job, struct foreign_entity *entity),
	     TP_ARGS(job, entity));

TRACE_EVENT(drm_sched_process_job,
	    TP_PROTO(struct foreign_fence *fence),
	    TP_ARGS(fence),
	    TP_STRUCT__entry(__field(struct dma_fence *, fence)),
	    TP_fast_assign(__entry->fence = fence->finished;),
	    TP_printk("fence %p", __entry->fence));

DECLARE_EVENT_CLASS(new_job,
		    TP_PROTO(struct foreign_job *job, struct foreign_entity *entity),
		    TP_ARGS(job, entity),
		    TP_STRUCT__entry(__string(name, entity->ring)
				     __field(u32, job_count)
				     __field(int, hw_job_count)
				     __string(dev, dev_name(entity->dev))
				     __field(u64, fence_context)
				     __field(u64, fence_seqno)
				     __field(u64, client_id)),
		    TP_fast_assign(memcpy(__get_str(name), entity->ring, strlen(entity->ring) + 1);
				   __entry->job_count = 0;
				   __entry->hw_job_count = 0;
				   memcpy(__get_str(dev), dev_name(entity->dev),
					  strlen(dev_name(entity->dev)) + 1);
				   __entry->fence_context = job->fence.finished->context;
				   __entry->fence_seqno = job->fence.finished->seqno;
				   __entry->client_id = 0;),
		    TP_printk("job %llu on %s of %s", __entry->fence_seqno, __get_str(name),
			      __get_str(dev)));

DEFINE_EVENT(new_job, drm_sched_job_queue,
	     TP_PROTO(struct foreign_job *job, struct foreign_entity *entity),
	     TP_ARGS(job, entity));

DEFINE_EVENT(new_job, drm_sched_job_run,
	     TP_PROTO(struct foreign_job *job, struct foreign_entity *entity),
	     TP_ARGS(job, entity));

TRACE_EVENT(drm_sched_job_done,
	    TP_PROTO(struct foreign_fence *fence),
	    TP_ARGS(fence),
	    TP_STRUCT__entry(__field(u64, fence_context)
			     __field(u64, fence_seqno)),
	    TP_fast_assign(__entry->fence_context = fence->finished->context;
			   __entry->fence_seqno = fence->finished->seqno;),
	    TP_printk("job %llu", __entry->fence_seqno));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
