/* SPDX-License-Identifier: GPL-2.0 */
/* What gpu_pmu_task assumes of perf's internals, and where kernels differ in that. */
#ifndef GPU_PMU_COMPAT_TASK_H
#define GPU_PMU_COMPAT_TASK_H

#include <linux/cgroup.h>
#include <linux/module.h>
#include <linux/sched/coredump.h>
#include <linux/workqueue.h>

#include "compat/compat.h"

#ifdef HAVE_TASK_EXEC_STATE
#include <linux/sched/exec_state.h>
#endif

#ifdef HAVE_WQ_PERCPU
#define GPU_PMU_WQ_PERCPU	WQ_PERCPU
#else
#define GPU_PMU_WQ_PERCPU	0
#endif

/* local64_add() could undo a reset from another CPU. A local64_t is a plain word everywhere. */
static inline void gpu_pmu_add_to_count(struct perf_event *event, u64 amount)
{
	static_assert(sizeof(event->count) == sizeof(atomic64_t));
	atomic64_add(amount, (atomic64_t *)&event->count);
}

/* read() adds the times of an event's exited children to its own, and these need no lock. */
static inline void gpu_pmu_add_time(struct perf_event *event, u64 enabled_ns, u64 running_ns)
{
	atomic64_add(enabled_ns, &event->child_total_time_enabled);
	atomic64_add(running_ns, &event->child_total_time_running);
}

static inline bool gpu_pmu_is_in_context(const struct perf_event *event)
{
	return READ_ONCE(event->attach_state) & PERF_ATTACH_CONTEXT;
}

/* perf gives an event its cgroup, and then its owner, only after event_init(). */
static inline bool gpu_pmu_knows_cgroup(const struct perf_event *event)
{
	return gpu_pmu_is_in_context(event) || READ_ONCE(event->owner);
}

/* An enable_on_exec event does not count as off, since a child's copy may be enabled already. */
static inline bool gpu_pmu_is_off(const struct perf_event *event)
{
	enum perf_event_state state = READ_ONCE(event->state);

	return (state == PERF_EVENT_STATE_OFF || state == PERF_EVENT_STATE_ERROR) &&
	       gpu_pmu_is_in_context(event) && !event->attr.enable_on_exec;
}

static inline bool gpu_pmu_is_disabled(struct perf_event *event)
{
	return gpu_pmu_is_off(event) || gpu_pmu_is_off(gpu_pmu_leader_of(event));
}

static inline bool gpu_pmu_current_is_dumpable(void)
{
#ifdef HAVE_TASK_EXEC_STATE
	return rcu_dereference_protected(current->exec_state, 1)->dumpable == TASK_DUMPABLE_OWNER;
#else
	return get_dumpable(current->mm) == SUID_DUMP_USER;
#endif
}

/*
 * Is this the point of an exec at which perf drops @event for good? It does if the new program,
 * which has no code mapped yet, is not dumpable: it is set-ID, or has file capabilities. Earlier in
 * the exec, a task that has changed its user looks the same and can be switched out, but perf has
 * not pinned its context then.
 */
static inline bool gpu_pmu_exec_drops_event(const struct perf_event *event)
{
	return unlikely(current->in_execve) && current->mm && !current->mm->start_code &&
	       !gpu_pmu_current_is_dumpable() && READ_ONCE(event->ctx->pin_count);
}

#ifdef HAVE_PERF_TIME_CTX
#define gpu_pmu_time_of(clock)	((clock)->time.time)
#else
#define gpu_pmu_time_of(clock)	((clock)->time)
#endif

#ifdef CONFIG_CGROUP_PERF

/* A close on another CPU can clear the pointer at any time. RCU keeps its target. */
#define gpu_pmu_cgroup_of(event)	READ_ONCE((event)->cgrp)

/* Also true if @event follows no cgroup. */
static inline bool gpu_pmu_cgroup_has(const struct perf_event *event, struct task_struct *task)
{
	struct perf_cgroup *cgroup;
	bool has;

	rcu_read_lock();
	cgroup = gpu_pmu_cgroup_of(event);
	has = !cgroup || cgroup_is_descendant(perf_cgroup_from_task(task, NULL)->css.cgroup,
					      cgroup->css.cgroup);
	rcu_read_unlock();
	return has;
}

#else

static inline void *gpu_pmu_cgroup_of(const struct perf_event *event)
{
	return NULL;
}

static inline bool gpu_pmu_cgroup_has(const struct perf_event *event, struct task_struct *task)
{
	return true;
}

#endif

/* In del(): the time that perf is about to add to both times of @event, if that counts guests. */
static inline u64 gpu_pmu_time_to_come(const struct perf_event *event)
{
#ifdef CONFIG_CGROUP_PERF
	if (event->cgrp)
		return gpu_pmu_time_of(per_cpu_ptr(event->cgrp->info, event->cpu)) - event->tstamp;
#endif
	return gpu_pmu_time_of(event->ctx) - event->tstamp;
}

/* In del(): makes perf add @ns of gpu_pmu_time_to_come() to time_enabled alone. */
static inline void gpu_pmu_leave_out_to_come(struct perf_event *event, u64 ns)
{
	event->total_time_enabled += ns;
	event->tstamp += ns;
}

/*
 * In read(): like gpu_pmu_leave_out(), but @event may be inherited. perf has then read the parent's
 * times already, so change the child's own. BPF cannot read a child, so its context lock is held.
 */
static inline void gpu_pmu_leave_out_inherited(struct perf_event *event, u64 ns)
{
	if (event->parent)
		event->total_time_running -= ns;
	else
		gpu_pmu_leave_out(event, ns);
}

/* perf applies use_clockid only after event_init(). It allows our PMU only these two clocks. */
static inline void gpu_pmu_choose_clock(struct perf_event *event)
{
	if (event->attr.use_clockid && event->attr.clockid == CLOCK_MONOTONIC)
		event->clock = ktime_get_mono_fast_ns;
	if (event->attr.use_clockid && event->attr.clockid == CLOCK_MONOTONIC_RAW)
		event->clock = ktime_get_raw_fast_ns;
}

/*
 * perf takes a sample's user registers from the given ones only if those are in user mode, and
 * otherwise from the current task. A kernel thread's are all zeros, which is user mode on Arm but
 * not on x86. Arm needs this: its perf record -g asks for the link register.
 */
static inline u64 gpu_pmu_replayable_regs(void)
{
	struct pt_regs zeros = {};

	return user_mode(&zeros) ? PERF_SAMPLE_REGS_USER : 0;
}

#ifdef HAVE_SAMPLE_REPLAY

/* To replay a sample is to write it later, with the task and the stack that were saved for it. */
#define GPU_PMU_CAN_REPLAY	true

/*
 * Before Linux 6.3, perf always takes a sample's cgroup from the current task. It does keep a
 * given transaction, which has the same size, and the same place among the fields that we allow.
 */
static inline void gpu_pmu_prepare_replay(struct perf_event *event)
{
#ifndef HAVE_SAMPLE_DYN_SIZE
	if (event->attr.sample_type & PERF_SAMPLE_CGROUP)
		event->attr.sample_type ^= PERF_SAMPLE_CGROUP | PERF_SAMPLE_TRANSACTION;
#endif
}

/*
 * Writes a sample whose task, time, CPU, call chain, raw data and cgroup are given in @data. The
 * raw data is one fragment that needs no padding. Call it with interrupts off, on the one CPU that
 * writes the event's buffer.
 */
static inline void gpu_pmu_replay_sample(struct perf_event *event, struct perf_sample_data *data,
					 struct pt_regs *regs)
{
	perf_overflow_handler_t handler;

	data->sample_flags |= event->attr.sample_type &
			      (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
			       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_CGROUP |
			       PERF_SAMPLE_TRANSACTION);
#ifdef HAVE_SAMPLE_DYN_SIZE
	data->raw->size = data->raw->frag.size;
	if (data->sample_flags & PERF_SAMPLE_RAW)
		data->dyn_size += sizeof(u32) + data->raw->size;
	if (data->sample_flags & PERF_SAMPLE_CALLCHAIN)
		data->dyn_size += (1 + data->callchain->nr) * sizeof(u64);
#else
	data->txn = data->cgroup;
#endif
	/* Before Linux 6.10, the handler may be that of a BPF program, which RCU keeps alive. */
	rcu_read_lock();
	handler = READ_ONCE(event->overflow_handler);
	handler(event, data, regs);
	rcu_read_unlock();
}

static inline void gpu_pmu_sync_wakeup(struct perf_event *event)
{
	irq_work_sync(&event->pending_irq);
}

#else

#define GPU_PMU_CAN_REPLAY	false

static inline void gpu_pmu_prepare_replay(struct perf_event *event) { }
static inline void gpu_pmu_replay_sample(struct perf_event *event, struct perf_sample_data *data,
					 struct pt_regs *regs) { }
static inline void gpu_pmu_sync_wakeup(struct perf_event *event) { }

#endif

#ifdef HAVE_CPU_PMU_CONTEXT

#define GPU_PMU_NR_TASK_CONTEXTS	1

/* One of the current task's contexts, or NULL. Interrupts must be off. */
static inline struct perf_event_context *gpu_pmu_own_context(int index)
{
	return READ_ONCE(current->perf_event_ctxp);
}

static inline int gpu_pmu_prepare_task_context(struct perf_event *event) { return 0; }
static inline void gpu_pmu_check_task_context(struct perf_event *event) { }

/* perf starts a timer when add() refuses an event, and frees it with the PMU even if pending. */
static inline void gpu_pmu_stop_multiplexing(struct pmu *pmu)
{
	int cpu;

	for_each_possible_cpu(cpu)
		hrtimer_cancel(&container_of(gpu_pmu_context_part(pmu, cpu),
					     struct perf_cpu_pmu_context, epc)->hrtimer);
}

#else

#define GPU_PMU_NR_TASK_CONTEXTS	perf_nr_task_contexts

static inline struct perf_event_context *gpu_pmu_own_context(int index)
{
	return rcu_dereference_sched(current->perf_event_ctxp[index]);
}

/* All software PMUs share one context for each CPU, which outlives them. */
static inline void gpu_pmu_stop_multiplexing(struct pmu *pmu) { }

/*
 * Before Linux 6.2, a task's software context points at the PMU whose event created it, until
 * the task is next scheduled in. That can be after we have unloaded, so a dummy event creates it.
 */
static inline int gpu_pmu_prepare_task_context(struct perf_event *event)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.size = sizeof(attr),
		.disabled = 1,
	};
	struct task_struct *task = event->hw.target;
	struct perf_event *dummy;

	if (!task || rcu_access_pointer(task->perf_event_ctxp[perf_sw_context]))
		return 0;

	dummy = perf_event_create_kernel_counter(&attr, -1, task, NULL, NULL);
	return IS_ERR(dummy) ? PTR_ERR(dummy) : perf_event_release_kernel(dummy);
}

/*
 * A set-user-ID exec can drop the context that gpu_pmu_prepare_task_context() made, and the next
 * then points at our PMU. In that case, never let the module unload.
 */
static inline void gpu_pmu_check_task_context(struct perf_event *event)
{
	struct perf_event_context *context;

	if (!event->hw.target)
		return;

	rcu_read_lock();
	context = rcu_dereference(event->hw.target->perf_event_ctxp[perf_sw_context]);
	if (context && READ_ONCE(context->pmu) == event->pmu)
		__module_get(THIS_MODULE);
	rcu_read_unlock();
}

#endif

#endif
