// SPDX-License-Identifier: GPL-2.0
/* Makes a source of a feeder's description, and follows its GPU's removal and system sleep. */

#include <linux/pci.h>
#include <linux/platform_device.h>
#include <linux/slab.h>
#include <linux/suspend.h>

#include "compat/compat.h"
#include "feed.h"

static_assert(GPU_PMU_FEED_NR_EVENTS >= GPU_PMU_NR_VALUES);
static_assert(GPU_PMU_FEED_COUNTER == (int)GPU_PMU_METHOD_COUNTER);
static_assert(GPU_PMU_FEED_OUTSTANDING == (int)GPU_PMU_METHOD_OUTSTANDING);
static_assert(GPU_PMU_FEED_SAMPLED == (int)GPU_PMU_METHOD_SAMPLED);

/* Protects the next three. Process context, also inside a device's lock. */
static DEFINE_MUTEX(feeds_lock);
static LIST_HEAD(feeds);
static unsigned int nr_feeds;
static bool system_sleeping;

/* How many feeds have &feed.awaited set. Unbinds sleep on it. */
static atomic_t nr_awaited;
static DECLARE_WAIT_QUEUE_HEAD(awaited_closed);

static struct {
	gpu_pmu_bus_type *type;
	struct notifier_block notifier;
} buses[] = {
	{ &platform_bus_type },
#ifdef CONFIG_PCI
	{ &pci_bus_type },
#endif
};

static gpu_pmu_bus_type *find_bus(const char *name)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(buses); i++) {
		if (!strcmp(buses[i].type->name, name))
			return buses[i].type;
	}
	return NULL;
}

#define is_terminated(string)	memchr(string, 0, sizeof(string))

/* Returns NULL, or what is wrong. The core checks what it asks of every source. */
static const char *check_description(const struct gpu_pmu_feed_description *description)
{
	const char *name = description->name;

	if (description->flags &
	    ~(GPU_PMU_FEED_WHOLE_DEVICE | GPU_PMU_FEED_PREFERRED | GPU_PMU_FEED_HOLDS_DRIVER))
		return "the description has unknown flags";
	if (description->partition > GPU_PMU_FEED_MAX_PARTITION)
		return "the partition is above " __stringify(GPU_PMU_FEED_MAX_PARTITION);
	if (description->partition && (description->flags & GPU_PMU_FEED_WHOLE_DEVICE))
		return "a whole device's partition is not 0";
	if (description->delay_ns < GPU_PMU_FEED_MIN_DELAY_NS ||
	    description->delay_ns > GPU_PMU_FEED_MAX_DELAY_NS)
		return "the delay is not from 1 ms to 60 s";
	if (!is_terminated(description->bus) || !is_terminated(description->device) ||
	    !is_terminated(description->name) || !is_terminated(description->unseen))
		return "a string has no NUL";
	if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_")])
		return "the name is not of a-z, 0-9, - and _";
	if (!find_bus(description->bus))
		return "the bus is unknown";
	return NULL;
}

/* Fills @counters and @events from @description. Returns how many there are, or -EINVAL. */
static int list_counters(const struct gpu_pmu_feed_description *description,
			 struct gpu_pmu_counter *counters, u64 *events)
{
	int count = 0;

	*events = 0;
	for (unsigned int event = 0; event < GPU_PMU_FEED_NR_EVENTS; event++) {
		const struct gpu_pmu_feed_counter *counter = &description->counters[event];

		if (!counter->mul && !counter->div && !counter->max_rate)
			continue;
		/* The core would believe any count of such a counter. */
		if (!counter->max_rate || counter->max_rate > GPU_PMU_FEED_MAX_RATE)
			return feed_refuse("a counter's highest rate is 0 or above 2^48");

		*events |= BIT_ULL(event);
		counters[count++] = (struct gpu_pmu_counter) {
			.event = event, .width = 64, .mul = counter->mul, .div = counter->div,
			.max_rate = counter->max_rate,
		};
	}
	return count;
}

static int add_source(struct feed *feed, const struct gpu_pmu_feed_description *description,
		      struct gpu_pmu_counter *counters)
{
	struct gpu_pmu_desc desc = {
		.name = description->name,
		.partition = description->partition,
		.method = description->method,
		.counters = counters,
		.fallback = description->flags & GPU_PMU_FEED_WHOLE_DEVICE,
		.preferred = description->flags & GPU_PMU_FEED_PREFERRED,
		.shared = true,
		.blind = true,
		.delay_ns = description->delay_ns,
		.unseen = description->unseen,
		.ops = feed_ops,
	};
	struct gpu_pmu_source *source;
	int count;

	lockdep_assert_held(&feeds_lock);

	if (feed->dev)
		return list_empty(&feed->node) ? -ENODEV : feed_refuse("a second description came");
	count = list_counters(description, counters, &feed->described);
	if (count < 0)
		return count;
	if (nr_feeds == GPU_PMU_FEED_MAX_FEEDERS)
		return -ENOSPC;
	desc.nr_counters = count;
	feed->delay_ns = desc.delay_ns;
	feed->stands_by = desc.preferred && desc.method == GPU_PMU_METHOD_SAMPLED;

	/* Under feeds_lock, so that a device which is found cannot be removed unnoticed. */
	feed->dev = bus_find_device_by_name(find_bus(description->bus), NULL, description->device);
	if (!feed->dev)
		return -ENODEV;
	source = gpu_pmu_register(feed->dev, &desc, feed);
	put_device(feed->dev);
	if (IS_ERR(source)) {
		feed->dev = NULL;
		return PTR_ERR(source);
	}

	feed_set_source(feed, source);
	feed_set_sleeping(feed, system_sleeping);
	feed->holds_driver = description->flags & GPU_PMU_FEED_HOLDS_DRIVER;
	list_add(&feed->node, &feeds);
	nr_feeds++;
	return 0;
}

int feed_attach(struct feed *feed, const struct gpu_pmu_feed_description *description)
{
	const char *fault = check_description(description);
	struct gpu_pmu_counter *counters;
	int err;

	if (fault)
		return feed_refuse(fault);
	counters = kcalloc(GPU_PMU_FEED_NR_EVENTS, sizeof(*counters), GFP_KERNEL);
	if (!counters)
		return -ENOMEM;

	mutex_lock(&feeds_lock);
	err = add_source(feed, description, counters);
	mutex_unlock(&feeds_lock);
	kfree(counters);
	return err;
}

static void remove_source(struct feed *feed)
{
	gpu_pmu_unregister(feed_take_source(feed));
	list_del_init(&feed->node);
	nr_feeds--;
}

void feed_detach(struct feed *feed)
{
	mutex_lock(&feeds_lock);
	if (!list_empty(&feed->node))
		remove_source(feed);
	if (feed->awaited && atomic_dec_and_test(&nr_awaited))
		wake_up_all(&awaited_closed);
	mutex_unlock(&feeds_lock);
}

/* Whatever a feeder has open of a GPU is useless once its driver has gone. */
static int on_bus_event(struct notifier_block *notifier, unsigned long action, void *dev)
{
	struct feed *feed, *next;
	bool wait = false;

	/* A description can come between the beginning of an unbind and its end. */
	if (action != BUS_NOTIFY_UNBIND_DRIVER && action != BUS_NOTIFY_UNBOUND_DRIVER &&
	    action != BUS_NOTIFY_REMOVED_DEVICE)
		return NOTIFY_DONE;

	mutex_lock(&feeds_lock);
	list_for_each_entry_safe(feed, next, &feeds, node) {
		if (feed->dev != dev)
			continue;
		remove_source(feed);
		feed->awaited = feed->holds_driver;
		atomic_add(feed->awaited, &nr_awaited);
		wait |= feed->awaited;
	}
	mutex_unlock(&feeds_lock);

	/* Not killably: the unbind would go on, and free what the feeder has open. */
	if (wait)
		wait_event_timeout(awaited_closed, !atomic_read(&nr_awaited), HZ);
	return NOTIFY_OK;
}

static int on_sleep(struct notifier_block *notifier, unsigned long action, void *unused)
{
	struct feed *feed;

	mutex_lock(&feeds_lock);
	system_sleeping = action == PM_SUSPEND_PREPARE || action == PM_HIBERNATION_PREPARE;
	list_for_each_entry(feed, &feeds, node)
		feed_set_sleeping(feed, system_sleeping);
	mutex_unlock(&feeds_lock);
	return NOTIFY_OK;
}

static struct notifier_block sleep_notifier = { .notifier_call = on_sleep };

/* Removing a notifier that was never added does nothing. */
void feed_unwatch_system(void)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(buses); i++)
		bus_unregister_notifier(buses[i].type, &buses[i].notifier);
	unregister_pm_notifier(&sleep_notifier);
}

/* Call feed_unwatch_system() after an error too. */
int feed_watch_system(void)
{
	int err = register_pm_notifier(&sleep_notifier);

	for (unsigned int i = 0; !err && i < ARRAY_SIZE(buses); i++) {
		buses[i].notifier.notifier_call = on_bus_event;
		err = bus_register_notifier(buses[i].type, &buses[i].notifier);
	}
	return err;
}
