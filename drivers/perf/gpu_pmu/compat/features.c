// SPDX-License-Identifier: GPL-2.0
/*
 * Feature tests, never linked. Each TEST_X block that compiles puts HAVE_X
 * into features.h. The comments give the mainline kernel that brought the change.
 */

/* 6.13 */
#ifdef TEST_HRTIMER_SETUP
#include <linux/hrtimer.h>
void *feature = hrtimer_setup;
#endif

/* 6.2 */
#ifdef TEST_CPU_PMU_CONTEXT
#include <linux/perf_event.h>
int feature = sizeof(((struct pmu *)0)->cpu_pmu_context);
#endif

/* 6.15 */
#ifdef TEST_CPU_PMU_CONTEXT_POINTER
#include <linux/perf_event.h>
int feature = sizeof((*((struct pmu *)0)->cpu_pmu_context)->epc);
#endif

/* 6.1 */
#ifdef TEST_SAMPLE_REPLAY
#include <linux/perf_event.h>
void feature(struct perf_event *event, struct perf_sample_data *data)
{
	data->sample_flags = PERF_SAMPLE_TID;
	event->overflow_handler(event, data, NULL);
	irq_work_sync(&event->pending_irq);
}
#endif

/* 6.3 */
#ifdef TEST_SAMPLE_DYN_SIZE
#include <linux/perf_event.h>
int feature = sizeof(((struct perf_sample_data *)0)->dyn_size);
#endif

/* 7.0 */
#ifdef TEST_PERF_TIME_CTX
#include <linux/perf_event.h>
int feature = sizeof(struct perf_time_ctx);
#endif

/* 7.2 */
#ifdef TEST_TASK_EXEC_STATE
#include <linux/sched/exec_state.h>
int feature = sizeof(struct task_exec_state);
#endif

/* 6.17 */
#ifdef TEST_WQ_PERCPU
#include <linux/workqueue.h>
int feature = WQ_PERCPU;
#endif
