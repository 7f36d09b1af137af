// SPDX-License-Identifier: GPL-2.0
/*
 * The PMU. As in i915, it has no parent device, and nothing that a client does
 * to an event wakes the GPU or keeps it awake.
 */

#include <linux/bitfield.h>
#include <linux/cpuhotplug.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/topology.h>

#include "model.h"

/* An engine's events have these fields. */
#define EVENT_SAMPLE	GENMASK_ULL(3, 0)
#define EVENT_INSTANCE	GENMASK_ULL(11, 4)
#define EVENT_CLASS	GENMASK_ULL(19, 12)
/* The others are numbered from here, and name their GT in the top bits. */
#define FIRST_OTHER	BIT_ULL(20)
#define EVENT_GT	GENMASK_ULL(63, 60)

#define MAX_GTS		2
#define TIMER_NS	(NSEC_PER_SEC / 200)
#define FREQUENCY_MHZ	1000

enum other { ACTUAL_FREQUENCY, REQUESTED_FREQUENCY, INTERRUPTS, RC6, AWAKE_TIME, NR_OTHERS };

/* Each event has a file, and may have another for its unit. */
#define MAX_FILES	(2 * (MAX_ENGINES * NR_SAMPLES + MAX_GTS * NR_OTHERS))

struct event_file {
	struct perf_pmu_events_attr attr;
	char name[40];
	char text[32];
};

struct model_pmu {
	struct pmu base;
	struct gpu *gpu;
	struct pci_dev *pdev;
	char name[32];
	struct list_head abandoned_node;

	bool has_scope;
	/* The only CPU that takes events, or -1. It changes under the CPU hotplug lock. */
	int cpu;
	struct hlist_node hotplug_node;

	/* The GPU's raw lock protects these. */
	bool closed;
	unsigned int open;
	/* How many enabled events need the timer, and how many each engine has. */
	unsigned int timer_users;
	unsigned int engine_users[MAX_ENGINES];
	bool sampling;
	u64 last_sample;
	u64 sampled_busy_ns[MAX_ENGINES];
	u64 sampled_awake_ns;
	struct hrtimer timer;

	const struct attribute_group *groups[4];
	struct attribute_group events_group;
	unsigned int nr_files;
	struct attribute *attrs[MAX_FILES + 1];
	struct event_file files[MAX_FILES];
};

static enum cpuhp_state hotplug_state;

/* PMUs that could not be unregistered. The mutex protects the list. Process context. */
static LIST_HEAD(abandoned);
static DEFINE_MUTEX(abandoned_lock);

static struct model_pmu *pmu_of(struct perf_event *event)
{
	return container_of(event->pmu, struct model_pmu, base);
}

static bool is_engine_event(u64 config)
{
	return config < FIRST_OTHER;
}

static u64 other_of(u64 config)
{
	return (config & ~EVENT_GT) - FIRST_OTHER;
}

static int find_engine(const struct gpu *gpu, u64 config)
{
	for (int i = 0; i < gpu->nr_engines; i++) {
		if (gpu->engines[i].class == FIELD_GET(EVENT_CLASS, config) &&
		    gpu->engines[i].instance == FIELD_GET(EVENT_INSTANCE, config))
			return i;
	}
	return -ENODEV;
}

static int check_config(const struct gpu *gpu, u64 config)
{
	int needs_gen6 = gpu->set.generation < 6 ? -ENODEV : 0;
	unsigned int sample = FIELD_GET(EVENT_SAMPLE, config);
	unsigned int gt = FIELD_GET(EVENT_GT, config);

	if (is_engine_event(config)) {
		if (find_engine(gpu, config) < 0)
			return -ENODEV;
		if (sample >= NR_SAMPLES)
			return -ENOENT;
		return sample == SAMPLE_SEMA ? needs_gen6 : 0;
	}

	if (gt >= gpu->set.gts || other_of(config) >= NR_OTHERS)
		return -ENOENT;
	if (other_of(config) == INTERRUPTS)
		return gt ? -ENOENT : 0;
	return other_of(config) == AWAKE_TIME ? 0 : needs_gen6;
}

static bool needs_timer(const struct gpu *gpu, u64 config)
{
	if (!is_engine_event(config))
		return other_of(config) <= REQUESTED_FREQUENCY;
	return FIELD_GET(EVENT_SAMPLE, config) != SAMPLE_BUSY || !gpu->set.busy_stats;
}

static void start_sampling(struct model_pmu *pmu)
{
	if (pmu->sampling || !pmu->timer_users)
		return;

	pmu->sampling = true;
	pmu->last_sample = pmu->gpu->now;
	hrtimer_start(&pmu->timer, TIMER_NS, HRTIMER_MODE_REL_PINNED_HARD);
}

void pmu_set_parked(struct model_pmu *pmu, bool parked)
{
	lockdep_assert_held(&pmu->gpu->lock);
	if (parked)
		pmu->sampling = false;
	else
		start_sampling(pmu);
}

/* An engine that is busy at this instant is credited with all the time since the last sample. */
static void take_sample(struct model_pmu *pmu)
{
	struct gpu *gpu = pmu->gpu;
	u32 ns = gpu->now - pmu->last_sample;

	pmu->last_sample = gpu->now;
	gpu->truth.timer_samples++;
	if (gpu->parked)
		return;

	pmu->sampled_awake_ns += ns;
	for (int i = 0; i < gpu->nr_engines; i++) {
		if (pmu->engine_users[i] && engine_is_busy(&gpu->engines[i], gpu->now))
			pmu->sampled_busy_ns[i] += ns;
	}
}

static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	struct model_pmu *pmu = container_of(timer, struct model_pmu, timer);
	enum hrtimer_restart restart = HRTIMER_NORESTART;
	unsigned long flags;

	raw_spin_lock_irqsave(&pmu->gpu->lock, flags);
	/* Another CPU may have stopped and started the timer while this one waited for the lock. */
	if (pmu->sampling && !hrtimer_is_queued(timer)) {
		engines_catch_up(pmu->gpu);
		take_sample(pmu);
		hrtimer_forward_now(timer, TIMER_NS);
		restart = HRTIMER_RESTART;
	}
	raw_spin_unlock_irqrestore(&pmu->gpu->lock, flags);
	return restart;
}

/* No engine ever waits, and all GTs park together. */
static u64 total_of(struct model_pmu *pmu, u64 config)
{
	struct gpu *gpu = pmu->gpu;

	engines_catch_up(gpu);
	if (is_engine_event(config)) {
		int i = find_engine(gpu, config);

		if (FIELD_GET(EVENT_SAMPLE, config) != SAMPLE_BUSY)
			return 0;
		return gpu->set.busy_stats ? gpu->engines[i].stats_ns : pmu->sampled_busy_ns[i];
	}

	switch (other_of(config)) {
	case INTERRUPTS:
		return model_intel_interrupts(pmu->pdev);
	case RC6:
		return gpu->parked_ns;
	case AWAKE_TIME:
		return gpu->unparked_ns;
	default:
		return div_u64(pmu->sampled_awake_ns * FREQUENCY_MHZ, NSEC_PER_SEC);
	}
}

static void update_count(struct perf_event *event)
{
	u64 total = total_of(pmu_of(event), event->attr.config);

	local64_add(total - local64_xchg(&event->hw.prev_count, total), &event->count);
}

static void count_user(struct perf_event *event, int change)
{
	struct model_pmu *pmu = pmu_of(event);
	u64 config = event->attr.config;

	pmu->gpu->truth.enabled += change;
	if (is_engine_event(config))
		pmu->engine_users[find_engine(pmu->gpu, config)] += change;
	if (needs_timer(pmu->gpu, config))
		pmu->timer_users += change;
}

/* Once the PMU is closed, its events stand still and report no error. */
static void event_read(struct perf_event *event)
{
	struct model_pmu *pmu = pmu_of(event);
	unsigned long flags;

	raw_spin_lock_irqsave(&pmu->gpu->lock, flags);
	pmu->gpu->truth.reads++;
	if (pmu->closed)
		event->hw.state = PERF_HES_STOPPED;
	else
		update_count(event);
	raw_spin_unlock_irqrestore(&pmu->gpu->lock, flags);
}

static void event_start(struct perf_event *event, int mode)
{
	struct model_pmu *pmu = pmu_of(event);
	unsigned long flags;

	raw_spin_lock_irqsave(&pmu->gpu->lock, flags);
	if (!pmu->closed) {
		local64_set(&event->hw.prev_count, total_of(pmu, event->attr.config));
		count_user(event, 1);
		/* i915 starts its timer here even if the GPU is parked. */
		start_sampling(pmu);
		event->hw.state = 0;
	}
	raw_spin_unlock_irqrestore(&pmu->gpu->lock, flags);
}

static void event_stop(struct perf_event *event, int mode)
{
	struct model_pmu *pmu = pmu_of(event);
	unsigned long flags;

	raw_spin_lock_irqsave(&pmu->gpu->lock, flags);
	if (!pmu->closed) {
		if (mode & PERF_EF_UPDATE)
			update_count(event);
		count_user(event, -1);
		if (!pmu->timer_users)
			pmu->sampling = false;
	}
	event->hw.state = PERF_HES_STOPPED;
	raw_spin_unlock_irqrestore(&pmu->gpu->lock, flags);
}

static int event_add(struct perf_event *event, int mode)
{
	if (READ_ONCE(pmu_of(event)->closed))
		return -ENODEV;
	if (mode & PERF_EF_START)
		event_start(event, mode);
	return 0;
}

static void event_del(struct perf_event *event, int mode)
{
	event_stop(event, PERF_EF_UPDATE);
}

static void event_destroy(struct perf_event *event)
{
	struct model_pmu *pmu = pmu_of(event);
	struct gpu *gpu = pmu->gpu;
	unsigned long flags;

	raw_spin_lock_irqsave(&gpu->lock, flags);
	pmu->open--;
	gpu->truth.open--;
	raw_spin_unlock_irqrestore(&gpu->lock, flags);
}

static int check_event(struct model_pmu *pmu, struct perf_event *event)
{
	if (pmu->closed)
		return -ENODEV;
	if (event->attr.type != pmu->base.type)
		return -ENOENT;
	if (event->attr.sample_period)
		return -EINVAL;
	if (has_branch_stack(event))
		return -EOPNOTSUPP;
	if (event->cpu < 0 || (!pmu->has_scope && event->cpu != READ_ONCE(pmu->cpu)))
		return -EINVAL;
	return check_config(pmu->gpu, event->attr.config);
}

static int event_init(struct perf_event *event)
{
	struct model_pmu *pmu = pmu_of(event);
	struct gpu *gpu = pmu->gpu;
	int err;

	raw_spin_lock_irq(&gpu->lock);
	err = check_event(pmu, event);
	if (!err && gpu->set.failing_open && !--gpu->set.failing_open)
		err = -ENOMEM;
	if (!err) {
		pmu->open++;
		gpu->truth.open++;
		gpu->truth.opens++;
		event->destroy = event_destroy;
	}
	raw_spin_unlock_irq(&gpu->lock);
	return err;
}

static int on_cpu_online(unsigned int cpu, struct hlist_node *node)
{
	struct model_pmu *pmu = hlist_entry(node, struct model_pmu, hotplug_node);

	if (pmu->cpu < 0)
		WRITE_ONCE(pmu->cpu, cpu);
	return 0;
}

/* i915 tries only the other threads of the same core. Without one, its events stop for good. */
static int on_cpu_offline(unsigned int cpu, struct hlist_node *node)
{
	struct model_pmu *pmu = hlist_entry(node, struct model_pmu, hotplug_node);
	unsigned int sibling = cpumask_any_but(topology_sibling_cpumask(cpu), cpu);

	if (pmu->has_scope || cpu != pmu->cpu)
		return 0;

	WRITE_ONCE(pmu->cpu, sibling < nr_cpu_ids ? sibling : -1);
	if (sibling < nr_cpu_ids)
		perf_pmu_migrate_context(&pmu->base, cpu, sibling);
	return 0;
}

static ssize_t cpumask_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct model_pmu *pmu = container_of(dev_get_drvdata(dev), struct model_pmu, base);
	int cpu = READ_ONCE(pmu->cpu);

	return cpu < 0 ? sysfs_emit(buf, "\n") : sysfs_emit(buf, "%d\n", cpu);
}
static DEVICE_ATTR_RO(cpumask);

static struct attribute *cpumask_attrs[] = { &dev_attr_cpumask.attr, NULL };
static const struct attribute_group cpumask_group = { .attrs = cpumask_attrs };

PMU_FORMAT_ATTR(i915_eventid, "config:0-20");

static struct attribute *format_attrs[] = { &format_attr_i915_eventid.attr, NULL };
static const struct attribute_group format_group = { .name = "format", .attrs = format_attrs };

static void add_file(struct model_pmu *pmu, const char *name, const char *suffix, const char *text)
{
	struct event_file *file = &pmu->files[pmu->nr_files];

	scnprintf(file->name, sizeof(file->name), "%s%s", name, suffix);
	strscpy(file->text, text, sizeof(file->text));
	sysfs_attr_init(&file->attr.attr.attr);
	file->attr.attr.attr.name = file->name;
	file->attr.attr.attr.mode = 0444;
	file->attr.attr.show = perf_event_sysfs_show;
	file->attr.event_str = file->text;
	pmu->attrs[pmu->nr_files++] = &file->attr.attr.attr;
}

static void list_event(struct model_pmu *pmu, const char *name, u64 config, const char *unit)
{
	char text[32];

	if (check_config(pmu->gpu, config))
		return;

	scnprintf(text, sizeof(text), "config=0x%llx", config);
	add_file(pmu, name, "", text);
	if (unit)
		add_file(pmu, name, ".unit", unit);
}

static void list_engine_events(struct model_pmu *pmu, const struct engine *engine)
{
	static const char * const names[NR_SAMPLES] = { "busy", "wait", "sema" };
	u64 config = FIELD_PREP(EVENT_CLASS, engine->class) |
		     FIELD_PREP(EVENT_INSTANCE, engine->instance);
	char name[32];

	for (int sample = 0; sample < NR_SAMPLES; sample++) {
		scnprintf(name, sizeof(name), "%s-%s", engine->name, names[sample]);
		list_event(pmu, name, config | sample, "ns");
	}
}

static void list_gt_events(struct model_pmu *pmu, unsigned int gt)
{
	static const struct {
		const char *name;
		const char *unit;
	} others[NR_OTHERS] = {
		[ACTUAL_FREQUENCY] = { "actual-frequency", "M" },
		[REQUESTED_FREQUENCY] = { "requested-frequency", "M" },
		[INTERRUPTS] = { "interrupts" },
		[RC6] = { "rc6-residency", "ns" },
		[AWAKE_TIME] = { "software-gt-awake-time", "ns" },
	};
	char name[32];

	for (int i = 0; i < NR_OTHERS; i++) {
		if (pmu->gpu->set.gts > 1 && i != INTERRUPTS)
			scnprintf(name, sizeof(name), "%s-gt%u", others[i].name, gt);
		else
			strscpy(name, others[i].name, sizeof(name));
		list_event(pmu, name, FIELD_PREP(EVENT_GT, gt) | (FIRST_OTHER + i), others[i].unit);
	}
}

static void describe(struct model_pmu *pmu)
{
	struct gpu *gpu = pmu->gpu;

	if (gpu->set.integrated)
		strscpy(pmu->name, "i915", sizeof(pmu->name));
	else
		scnprintf(pmu->name, sizeof(pmu->name), "i915_%s", pci_name(pmu->pdev));
	strreplace(pmu->name, ':', '_');

	for (int gt = 0; gt < gpu->set.gts && gt < MAX_GTS; gt++)
		list_gt_events(pmu, gt);
	for (int i = 0; i < gpu->nr_engines; i++)
		list_engine_events(pmu, &gpu->engines[i]);

	pmu->base.module = THIS_MODULE;
	pmu->base.task_ctx_nr = perf_invalid_context;
	pmu->base.attr_groups = pmu->groups;
	pmu->base.event_init = event_init;
	pmu->base.add = event_add;
	pmu->base.del = event_del;
	pmu->base.start = event_start;
	pmu->base.stop = event_stop;
	pmu->base.read = event_read;
	pmu->has_scope = compat_set_scope(&pmu->base);

	pmu->events_group.name = "events";
	pmu->events_group.attrs = pmu->attrs;
	pmu->groups[0] = &format_group;
	pmu->groups[1] = &pmu->events_group;
	pmu->groups[2] = pmu->has_scope ? NULL : &cpumask_group;
}

static struct model_pmu *create(struct gpu *gpu, struct pci_dev *pdev)
{
	struct model_pmu *pmu = kvzalloc(sizeof(*pmu), GFP_KERNEL);

	if (!pmu)
		return NULL;

	pmu->gpu = gpu;
	pmu->pdev = pdev;
	pmu->cpu = -1;
	hrtimer_setup(&pmu->timer, on_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	describe(pmu);
	if (gpu->set.fail_register || perf_pmu_register(&pmu->base, pmu->name, -1)) {
		kvfree(pmu);
		return NULL;
	}

	/* The only callback that this runs cannot fail. */
	WARN_ON(cpuhp_state_add_instance(hotplug_state, &pmu->hotplug_node));
	raw_spin_lock_irq(&gpu->lock);
	gpu->live_pmu = pmu;
	raw_spin_unlock_irq(&gpu->lock);
	return pmu;
}

static void destroy(struct model_pmu *pmu)
{
	perf_pmu_unregister(&pmu->base);
	kvfree(pmu);
}

/* Frees the names of abandoned PMUs whose events have since been closed. */
static void destroy_abandoned(void)
{
	struct model_pmu *pmu, *next;

	mutex_lock(&abandoned_lock);
	list_for_each_entry_safe(pmu, next, &abandoned, abandoned_node) {
		if (READ_ONCE(pmu->open))
			continue;
		list_del(&pmu->abandoned_node);
		destroy(pmu);
	}
	mutex_unlock(&abandoned_lock);
}

/* Returns NULL if the GPU gets no PMU. */
struct model_pmu *pmu_add(struct gpu *gpu, struct pci_dev *pdev)
{
	struct model_pmu *pmu;

	destroy_abandoned();
	if (gpu->set.generation <= 2)
		return NULL;

	pmu = create(gpu, pdev);
	if (!pmu)
		dev_notice(&pdev->dev, "the PMU was not registered\n");
	return pmu;
}

/* Returns whether events are open that would go on using an unregistered PMU. */
static bool close_pmu(struct model_pmu *pmu)
{
	struct gpu *gpu = pmu->gpu;
	bool in_use;

	raw_spin_lock_irq(&gpu->lock);
	WRITE_ONCE(pmu->closed, true);
	pmu->sampling = false;
	in_use = pmu->open && !PERF_REVOKES_EVENTS;
	gpu->live_pmu = NULL;
	gpu->truth.enabled = 0;
	gpu->truth.open_at_unregister += pmu->open;
	gpu->truth.use_after_free += in_use;
	raw_spin_unlock_irq(&gpu->lock);
	return in_use;
}

void pmu_remove(struct model_pmu *pmu)
{
	bool in_use;

	if (!pmu)
		return;

	in_use = close_pmu(pmu);
	synchronize_rcu();
	hrtimer_cancel(&pmu->timer);
	cpuhp_state_remove_instance_nocalls(hotplug_state, &pmu->hotplug_node);

	/* i915 would unregister it regardless. Here it stays, so that the guest survives. */
	if (WARN(in_use, "model_i915: use after free: %s went with events open\n", pmu->name)) {
		mutex_lock(&abandoned_lock);
		list_add(&pmu->abandoned_node, &abandoned);
		mutex_unlock(&abandoned_lock);
		return;
	}
	destroy(pmu);
}

int pmus_init(void)
{
	int state = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "perf/model_i915:online",
					    on_cpu_online, on_cpu_offline);

	if (state < 0)
		return state;
	hotplug_state = state;
	return 0;
}

/* An open event holds the module, so none is left by now. */
void pmus_exit(void)
{
	destroy_abandoned();
	cpuhp_remove_multi_state(hotplug_state);
}
