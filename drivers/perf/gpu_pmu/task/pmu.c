// SPDX-License-Identifier: GPL-2.0
/* A gpu_task PMU's callbacks. Its events are software events, and perf checks who opens them. */

#include <linux/module.h>
#include <linux/slab.h>

#include "compat/task.h"
#include "task.h"

/* A pool's charges. A job takes one for each event that counts it. */
#define NR_COUNTING_CHARGES	16384
#define NR_SAMPLING_CHARGES	4096

static bool unprivileged_sampling;
module_param(unprivileged_sampling, bool, 0644);
MODULE_PARM_DESC(unprivileged_sampling, "Allow sampling GPU time without CAP_PERFMON (default N)");

/*
 * Settles @event's account, and returns how much to leave out of the @span_ns for which it has
 * just run. A read can interrupt anything. Where the lock cannot be taken, nothing changes.
 */
static u64 settle(struct perf_event *event, u64 span_ns, bool is_last)
{
	struct task_account *account = event->pmu_private;
	unsigned long flags;
	u64 missed_ns = 0;

	if (in_nmi() || this_cpu_read(gpu_pmu_locks_held))
		return 0;

	flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	task_catch_up(account->gpu);
	task_account_settle(account);
	if (account->escaped)
		task_account_doubt(account);
	if (span_ns)
		missed_ns = task_marks_settle(account, span_ns, is_last);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
	return missed_ns;
}

/* hw.prev_count is perf's time_running as of the last add or read. It stands still for BPF. */
static void task_read(struct perf_event *event)
{
	u64 span_ns = gpu_pmu_time_running(event) - local64_read(&event->hw.prev_count);
	u64 missed_ns = settle(event, span_ns, true);

	/* inherit_stat swaps two tasks' times between reads, and the span then means nothing. */
	if (missed_ns && !(event->attr.inherit_stat && event->hw.target))
		gpu_pmu_leave_out_inherited(event, missed_ns);
	local64_set(&event->hw.prev_count, gpu_pmu_time_running(event));
}

/* perf has dropped a task's event at an exec. Its further jobs go uncounted and unnoticed. */
static void note_escape(struct task_account *account)
{
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);

	WRITE_ONCE(account->escaped, true);
	task_account_doubt(account);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
}

static int task_add(struct perf_event *event, int flags)
{
	struct task_account *account = event->pmu_private;
	struct task_cpu *cpu = this_cpu_ptr(account->gpu->cpus);

	/*
	 * A thread may have its limit for this CPU and again for any CPU, but can inherit more.
	 * perf shows those as it does events that find no hardware counter.
	 */
	if (!account->privileged && cpu->nr_unprivileged == 2 * TASK_MAX_THREAD_EVENTS)
		return -EAGAIN;

	cpu->nr_unprivileged += !account->privileged;
	if (account->counts_jobs)
		task_job_counter_add(cpu, event);
	else
		hlist_add_head(&event->hlist_entry, &cpu->events);
	if (!READ_ONCE(account->on))
		WRITE_ONCE(account->on, true);
	local64_set(&event->hw.prev_count, gpu_pmu_time_running(event));
	return 0;
}

static void task_del(struct perf_event *event, int flags)
{
	struct task_account *account = event->pmu_private;
	bool exiting = event->hw.target && (current->flags & PF_EXITING);

	if (account->counts_jobs)
		task_job_counter_del(event);
	else
		hlist_del(&event->hlist_entry);
	this_cpu_ptr(account->gpu->cpus)->nr_unprivileged -= !account->privileged;
	/* perf stat reads as soon as its command has exited, which can be between two ticks. */
	if (exiting || READ_ONCE(account->gpu->reporting) || READ_ONCE(account->escaped) ||
	    (!event->hw.target && READ_ONCE(account->doubted))) {
		u64 missed_ns = settle(event, gpu_pmu_time_to_come(event), exiting);

		gpu_pmu_leave_out_to_come(event, missed_ns);
	}
	if (event->hw.target && gpu_pmu_exec_drops_event(event))
		note_escape(account);
}

/* perf stops an added event only to throttle its group or to change its period. It counts on. */
static void task_start_or_stop(struct perf_event *event, int flags)
{
}

static void free_account(struct task_account *account)
{
	if (account->sampler)
		task_sampler_destroy(account->sampler);
	task_pool_leave(account);
	kfree(account);
}

static void task_destroy(struct perf_event *event)
{
	task_account_close(event->pmu_private);
	free_account(event->pmu_private);
	gpu_pmu_check_task_context(event);
}

/* perf calls no del() for an event that is disabled. */
static void task_destroy_inherited(struct perf_event *event)
{
	if (event->state == PERF_EVENT_STATE_EXIT && gpu_pmu_exec_drops_event(event))
		note_escape(event->pmu_private);
}

static u64 number_of(const struct perf_event *event)
{
	return event->attr.config & ~(u64)GPU_TASK_PER_JOB;
}

static bool samples_gpu_time(struct perf_event *event)
{
	return is_sampling_event(event) && number_of(event) != GPU_TASK_JOBS;
}

/* Returns NULL, or why @event is invalid. */
static const char *check_event(struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	u64 number = number_of(event);

	if (number >= GPU_PMU_NR_EVENTS || !gpu_pmu_events[number].task_name)
		return "there is no such event";
	if (gpu_pmu_has_more_config(attr))
		return "unknown config bits";
	if (task_is_per_job(event) && !samples_gpu_time(event))
		return "per_job is only for samples of GPU time";
	if (has_branch_stack(event))
		return "a software event has no branch stack";
	if (number == GPU_TASK_JOBS)
		return NULL;

	/* perf sets exclude_kernel and exclude_hv for a plain user, and exclude_guest for all. */
	if (attr->exclude_user || attr->exclude_idle || attr->exclude_host)
		return "GPU time belongs to no CPU mode";
	if (attr->precise_ip)
		return "GPU time belongs to no CPU instruction";
	if (attr->inherit_stat)
		return "inherited events share one count, so inherit_stat cannot split it";
	if (!is_sampling_event(event))
		return NULL;
	if (number == GPU_TASK_LOST_SAMPLES)
		return "task-lost-samples can only be counted";
	return task_sampling_check(event);
}

static const char *explain(int err)
{
	switch (err) {
	case -ENODEV:
		return "the partition has no source of jobs, or the CPU is offline";
	case -ENOENT:
		return "the partition lacks this event";
	case -EMFILE:
		return "the user has too many task events, in all or on this thread";
	default:
		return "it could not be set up";
	}
}

/* A pool also counts its user's events, so one that is charged nothing joins an empty pool. */
static int join_pool(struct task_account *account)
{
	if (account->counts_jobs)
		return task_pool_join(account, 0, 0);
	if (is_sampling_event(account->event))
		return task_pool_join(account, task_sample_size(account->event),
				      NR_SAMPLING_CHARGES);
	return task_pool_join(account, sizeof(struct task_charge), NR_COUNTING_CHARGES);
}

static int create_account(struct perf_event *event)
{
	struct task_account *account = kzalloc(sizeof(*account), GFP_KERNEL_ACCOUNT);
	u64 number = number_of(event);
	int err;

	if (!account)
		return -ENOMEM;

	account->event = event;
	account->gpu = to_task_gpu(event->pmu);
	account->counts_losses = number == GPU_TASK_LOST_SAMPLES;
	account->counts_jobs = number == GPU_TASK_JOBS;
	account->group = number < TASK_NR_GROUPS ? number : GPU_TASK_BUSY;
	account->privileged = perfmon_capable();
	INIT_LIST_HEAD(&account->active_node);
	INIT_LIST_HEAD(&account->charges);

	err = join_pool(account);
	if (err) {
		kfree(account);
		return err;
	}

	if (samples_gpu_time(event))
		err = task_sampler_create(account);
	if (!err)
		err = task_account_open(account);
	if (err) {
		free_account(account);
		return err;
	}

	event->pmu_private = account;
	event->destroy = task_destroy;
	return 0;
}

static int task_event_init(struct perf_event *event)
{
	const char *fault;
	int err;

	if (event->attr.type != event->pmu->type)
		return -ENOENT;

	/* perf frees an inherited event before its parent, and with that the account. */
	if (event->parent) {
		event->pmu_private = event->parent->pmu_private;
		event->destroy = task_destroy_inherited;
		return 0;
	}

	fault = check_event(event);
	if (fault)
		return gpu_pmu_refuse(event, -EINVAL, fault);
	if (is_sampling_event(event) && !samples_gpu_time(event) &&
	    !IS_ENABLED(CONFIG_EVENT_TRACING))
		return gpu_pmu_refuse(event, -EOPNOTSUPP,
				      "sampling task-jobs needs CONFIG_EVENT_TRACING");
	if (samples_gpu_time(event) && !GPU_PMU_CAN_REPLAY)
		return gpu_pmu_refuse(event, -EOPNOTSUPP,
				      "this kernel cannot sample after the fact");
	if (samples_gpu_time(event) && !READ_ONCE(unprivileged_sampling) && !perfmon_capable())
		return gpu_pmu_refuse(event, -EACCES,
				      "samples need CAP_PERFMON or unprivileged_sampling");

	/* This means nothing for GPU time, and newer kernels would stop the event's clock. */
	event->attr.exclude_guest = 0;
	err = gpu_pmu_prepare_task_context(event);
	if (!err)
		err = create_account(event);
	return err ? gpu_pmu_refuse(event, err, explain(err)) : 0;
}

/* This can differ from gpu_pmu_N's list, whose busy time may come from another source. */
static ssize_t unseen_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct task_gpu *gpu = to_task_gpu(dev_get_drvdata(dev));
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);
	ssize_t length = 0;

	if (gpu->jobs && gpu->jobs->unseen)
		length = gpu_pmu_emit_words(buf, gpu->jobs->unseen);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
	return length;
}
static DEVICE_ATTR_RO(unseen);
PMU_FORMAT_ATTR(event, "config:0-7");
PMU_FORMAT_ATTR(per_job, "config:8");

static struct attribute *gpu_attrs[] = { &dev_attr_unseen.attr, NULL };
static struct attribute *no_attrs[] = { NULL };
static struct attribute *format_attrs[] = {
	&format_attr_event.attr, &format_attr_per_job.attr, NULL
};

static const struct attribute_group *task_attr_groups[] = {
	&(const struct attribute_group) { .attrs = gpu_attrs },
	&(const struct attribute_group) { .name = "format", .attrs = format_attrs },
	&(const struct attribute_group) { .name = "events", .attrs = no_attrs },
	NULL
};

int task_pmu_register(struct task_gpu *gpu)
{
	gpu->pmu = (struct pmu) {
		.module		= THIS_MODULE,
		.attr_groups	= task_attr_groups,
		.task_ctx_nr	= perf_sw_context,
		/*
		 * Not PERF_PMU_CAP_NO_NMI, which would allow clocks that wait for timekeeping. A
		 * sample is stamped under a lock that a read from within timekeeping can wait for.
		 */
		.capabilities	= GPU_PMU_CAP_SAMPLING,
		.event_init	= task_event_init,
		.add		= task_add,
		.del		= task_del,
		.start		= task_start_or_stop,
		.stop		= task_start_or_stop,
		.read		= task_read,
		.check_period	= task_sampling_check_period,
	};
	return perf_pmu_register(&gpu->pmu, gpu->name, -1);
}
