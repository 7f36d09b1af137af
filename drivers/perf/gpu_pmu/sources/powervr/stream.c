// SPDX-License-Identifier: GPL-2.0
/*
 * Busy time of a PowerVR Rogue GPU under Imagination's own driver.
 *
 * The firmware stamps the start and the end of each piece of work, and the driver
 * passes those on through a tracepoint: in order, but late and in batches. Time
 * here is therefore the firmware's, and moves only as events arrive.
 */

#include <linux/module.h>
#include <linux/sched/clock.h>
#include <linux/string.h>

#include "sources/busy_union.h"
#include "powervr.h"

#define SWITCH_BEGIN		1
#define SWITCH_END		2
#define MAX_OPEN_WORK		32
/* check_stream() runs once a second, so this many checks span two seconds. */
#define SILENT_CHECKS		3
#define ALL_GROUPS		(WORK_GEOMETRY | WORK_FRAGMENT | WORK_COMPUTE | WORK_COPY)

/* Work that a reset or a preemption ended may get no end event. */
#define MAX_WORK_NS		(4ULL * NSEC_PER_SEC)
/* No batch is this late, and no work this long, unless something has gone wrong. */
#define OVERDUE_NS		(2 * MAX_WORK_NS)
/* The driver's conversion to sched_clock() drifts, and steps when it is recalibrated. */
#define MAX_STEP_BACK_NS	NSEC_PER_MSEC
#define MAX_AHEAD_NS		(100 * NSEC_PER_MSEC)

enum data_master {
	MASTER_GEOMETRY,
	MASTER_FRAGMENT,
	MASTER_COMPUTE,
	MASTER_2D,
	MASTER_RAY,
	MASTER_SCENE,
	MASTER_NONE,
	MASTER_UNKNOWN,
};

static const struct work_type {
	const char *name;
	enum data_master master;
	u8 groups;
} work_types[] = {
	{ "TA",			MASTER_GEOMETRY,	WORK_GEOMETRY },
	{ "PMOOM_TAPAUSE",	MASTER_GEOMETRY,	WORK_GEOMETRY },
	{ "PMOOM_TARESUME",	MASTER_GEOMETRY,	WORK_GEOMETRY },
	{ "3D",			MASTER_FRAGMENT,	WORK_FRAGMENT },
	{ "3DSPM",		MASTER_FRAGMENT,	WORK_FRAGMENT },
	{ "TQ3D",		MASTER_FRAGMENT,	WORK_COPY },
	{ "TQ2D",		MASTER_2D,		WORK_COPY },
	{ "TDM",		MASTER_2D,		WORK_COPY },
	{ "CDM",		MASTER_COMPUTE,		WORK_COMPUTE },
	{ "RTU",		MASTER_RAY,		WORK_RENDER },
	{ "SHG",		MASTER_SCENE,		WORK_RENDER },
	{ "NULL",		MASTER_NONE,		0 },
}, unknown_work = { NULL, MASTER_UNKNOWN, WORK_UNKNOWN };

/**
 * struct open_work - work that has started and not ended
 * @type: its kind
 * @context: its firmware context, which its end event will repeat
 * @job: the driver's number for it, likewise
 * @timestamp: that of its event
 */
struct open_work {
	const struct work_type *type;
	u32 context;
	u32 job;
	u64 timestamp;
};

/**
 * struct powervr_gpu - the GPU
 * @watched: its device and power
 * @source: its place in gpu_pmu, or NULL while it has none
 * @check_work: runs check_stream() while events are open
 * @silent_checks: how often that found the GPU awake with no event yet
 * @heard: an event has come
 * @now: the time of the latest event
 * @nr_open: the used length of @open
 * @open: the open work, oldest first
 * @busy: its time
 * @pushed: how much of each group's time the core has
 *
 * stream_lock protects all but @watched and @check_work.
 */
struct powervr_gpu {
	struct gpu_pmu_gpu *watched;
	struct gpu_pmu_source *source;
	struct delayed_work check_work;
	unsigned int silent_checks;
	bool heard;
	u64 now;
	unsigned int nr_open;
	struct open_work open[MAX_OPEN_WORK];
	struct busy_union busy;
	u64 pushed[NR_GROUPS];
};

/* Protects the pointer and the GPU's stream. Any context but NMI, outside the core's locks. */
static DEFINE_RAW_SPINLOCK(stream_lock);
static struct powervr_gpu *listening_gpu;

static void report_loss(struct powervr_gpu *gpu)
{
	if (gpu->source)
		gpu_pmu_report_loss(gpu->source);
}

static void close_work(struct powervr_gpu *gpu, unsigned int i)
{
	busy_union_end(&gpu->busy, gpu->open[i].type->groups, gpu->now);
	gpu->nr_open--;
	memmove(&gpu->open[i], &gpu->open[i + 1], (gpu->nr_open - i) * sizeof(gpu->open[0]));
}

static void close_all_work(struct powervr_gpu *gpu)
{
	while (gpu->nr_open)
		close_work(gpu, gpu->nr_open - 1);
}

static void give_up_all_work(struct powervr_gpu *gpu)
{
	close_all_work(gpu);
	report_loss(gpu);
}

static void begin_work(struct powervr_gpu *gpu, const struct open_work *work)
{
	if (gpu->nr_open == MAX_OPEN_WORK) {
		close_work(gpu, 0);
		report_loss(gpu);
	}
	gpu->open[gpu->nr_open++] = *work;
	busy_union_begin(&gpu->busy, work->type->groups, gpu->now);
}

static bool is_same_work(const struct open_work *a, const struct open_work *b)
{
	return a->type->master == b->type->master && a->type->groups == b->type->groups &&
	       a->context == b->context && a->job == b->job;
}

static void end_work(struct powervr_gpu *gpu, const struct open_work *work)
{
	int i = gpu->nr_open;

	while (--i >= 0 && !is_same_work(&gpu->open[i], work))
		;
	if (i < 0) {
		/* It began before we listened. */
		report_loss(gpu);
		return;
	}

	close_work(gpu, i);
	/* A data master ends its work in order, so what is older will get no end. */
	while (--i >= 0) {
		if (gpu->open[i].type->master == work->type->master) {
			close_work(gpu, i);
			report_loss(gpu);
		}
	}
}

/* Ends work that cannot have lasted until @event, before it is credited with that time. */
static void give_up_stale_work(struct powervr_gpu *gpu, const struct open_work *event, bool is_end)
{
	u64 suspended_at = atomic64_read(&gpu->watched->gate.suspended_at);

	/* No work outlasts the power. */
	if (gpu->nr_open && gpu->now < suspended_at && suspended_at <= event->timestamp)
		give_up_all_work(gpu);

	for (unsigned int i = gpu->nr_open; i--;) {
		if (event->timestamp > gpu->open[i].timestamp + MAX_WORK_NS &&
		    !(is_end && is_same_work(&gpu->open[i], event))) {
			close_work(gpu, i);
			report_loss(gpu);
		}
	}
}

static void follow_event(struct powervr_gpu *gpu, const struct open_work *event, u32 kind)
{
	u64 arrived = sched_clock();

	/* The driver can convert a late event with the wrong entry of its clock table. */
	if (event->timestamp > arrived + MAX_AHEAD_NS || event->timestamp + OVERDUE_NS < arrived ||
	    event->timestamp + MAX_STEP_BACK_NS < gpu->now) {
		give_up_all_work(gpu);
		/* Either of the two times may be the wrong one. */
		gpu->now = 0;
		return;
	}

	give_up_stale_work(gpu, event, kind == SWITCH_END);
	gpu->now = max(gpu->now, event->timestamp);
	if (kind == SWITCH_BEGIN)
		begin_work(gpu, event);
	else if (kind == SWITCH_END)
		end_work(gpu, event);
}

static void push_time(struct powervr_gpu *gpu)
{
	u64 delta[GPU_PMU_NR_VALUES] = {};
	unsigned int group;

	/* Events that stayed open enable the source before its registration returns. */
	if (!gpu->source)
		return;

	gpu_pmu_for_each_event(group, ALL_GROUPS) {
		delta[group] = busy_union_read(&gpu->busy, group, gpu->now) - gpu->pushed[group];
		gpu->pushed[group] += delta[group];
	}
	gpu_pmu_push(gpu->source, delta);
}

static const struct work_type *find_work_type(const char *name)
{
	for (int i = 0; i < ARRAY_SIZE(work_types); i++) {
		if (!strcmp(name, work_types[i].name))
			return &work_types[i];
	}
	return &unknown_work;
}

void powervr_note_switch(const char *type, u32 kind, u64 timestamp, u32 context, u32 job)
{
	const struct open_work event = { find_work_type(type), context, job, timestamp };
	struct powervr_gpu *gpu;
	unsigned long flags;

	raw_spin_lock_irqsave(&stream_lock, flags);
	gpu = listening_gpu;
	if (gpu) {
		gpu->heard = true;
		follow_event(gpu, &event, kind);
		push_time(gpu);
	}
	raw_spin_unlock_irqrestore(&stream_lock, flags);
}

void powervr_note_gap(void)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&stream_lock, flags);
	if (listening_gpu)
		give_up_all_work(listening_gpu);
	raw_spin_unlock_irqrestore(&stream_lock, flags);
}

/* Finds what no event will ever tell. Deferrable, so that it never wakes a CPU. */
static void check_stream(struct work_struct *work)
{
	struct powervr_gpu *gpu = container_of(work, struct powervr_gpu, check_work.work);
	struct gpu_pmu_gate *gate = &gpu->watched->gate;
	enum gpu_pmu_power power = READ_ONCE(gate->power);
	bool silent, first_time;

	raw_spin_lock_irq(&stream_lock);
	silent = !gpu->heard && power == GPU_PMU_POWER_ON &&
		 ++gpu->silent_checks >= SILENT_CHECKS;
	first_time = silent && gpu->silent_checks == SILENT_CHECKS;
	/* Overdue work may yet end and count, but until then readers lack its time. */
	if (silent || (gpu->nr_open && sched_clock() > gpu->open[0].timestamp + OVERDUE_NS))
		report_loss(gpu);
	/* The last batch has had time to arrive, and no later event may ever show this. */
	if (gpu->nr_open && power == GPU_PMU_POWER_SUSPENDED &&
	    sched_clock() > atomic64_read(&gate->suspended_at) + NSEC_PER_SEC)
		give_up_all_work(gpu);
	raw_spin_unlock_irq(&stream_lock);

	if (first_time)
		dev_notice(gpu->watched->dev, KBUILD_MODNAME
			   ": no timing events; is the driver's EnableFTraceGPU setting on?\n");
	schedule_delayed_work(&gpu->check_work, HZ);
}

static int powervr_enable(void *priv)
{
	struct powervr_gpu *gpu = priv;

	raw_spin_lock_irq(&stream_lock);
	listening_gpu = gpu;
	gpu->heard = false;
	gpu->silent_checks = 0;
	raw_spin_unlock_irq(&stream_lock);
	schedule_delayed_work(&gpu->check_work, HZ);
	return 0;
}

static void powervr_disable(void *priv)
{
	struct powervr_gpu *gpu = priv;

	raw_spin_lock_irq(&stream_lock);
	listening_gpu = NULL;
	close_all_work(gpu);
	raw_spin_unlock_irq(&stream_lock);

	cancel_delayed_work_sync(&gpu->check_work);
}

static int powervr_attach(struct gpu_pmu_gpu *watched)
{
	struct powervr_gpu *gpu = gpu_pmu_gpu_priv(watched);
	struct gpu_pmu_counter counters[NR_GROUPS];
	struct gpu_pmu_desc desc = {
		.name = "powervr",
		.counters = counters,
		.nr_counters = busy_union_counters(counters, ALL_GROUPS),
		.ops.enable = powervr_enable,
		.ops.disable = powervr_disable,
	};
	int err = gpu_pmu_hooks_get(&powervr_hooks, watched, NULL);
	struct gpu_pmu_source *source;

	if (err)
		return err;

	gpu->watched = watched;
	INIT_DEFERRABLE_WORK(&gpu->check_work, check_stream);
	source = gpu_pmu_gpu_add_source(watched, &desc, gpu);
	if (IS_ERR(source)) {
		gpu_pmu_hooks_put(&powervr_hooks);
		return PTR_ERR(source);
	}

	raw_spin_lock_irq(&stream_lock);
	gpu->source = source;
	raw_spin_unlock_irq(&stream_lock);
	return 0;
}

static void powervr_detach(struct gpu_pmu_gpu *watched)
{
	gpu_pmu_hooks_put(&powervr_hooks);
}

/* The events number their GPU, but nothing public ties a number to a device. */
GPU_PMU_DRIVER(pvrsrvkm, "default", "pvrsrvkm", .alone = true);

static const struct gpu_pmu_backend powervr_backend = {
	.name = KBUILD_MODNAME,
	.matches = GPU_PMU_MATCHES(&pvrsrvkm),
	.priv_size = sizeof(struct powervr_gpu),
	.attach = powervr_attach,
	.detach = powervr_detach,
};
module_gpu_pmu_backend(powervr_backend);

MODULE_DESCRIPTION("PowerVR Rogue firmware timing for gpu_pmu");
MODULE_LICENSE("GPL");
