// SPDX-License-Identifier: GPL-2.0
/* Follows GPUs as their drivers bind and unbind, by the driver's name. */

#include <gpu_pmu/alone.h>
#include <linux/pci.h>
#include <linux/platform_device.h>
#include <linux/slab.h>
#include <linux/virtio.h>

#include "compat/compat.h"
#include "watch.h"

#define MAX_BUSES	3

/**
 * struct known_device - a device from when a matching driver starts to bind until it has gone
 * @node: in the watcher's list
 * @dev: the device, which outlasts its binding
 * @match: its driver
 * @predates_watcher: see &struct gpu_pmu_gpu
 * @bound: the driver is between its probe and its removal
 * @refused: the back end has refused the device, or failed to attach
 * @crowded: the driver has other devices whose work cannot be told from its own, as the log says
 * @gpu: the back end's state for the device, or NULL
 */
struct known_device {
	struct list_head node;
	struct device *dev;
	const struct gpu_pmu_match *match;
	bool predates_watcher;
	bool bound;
	bool refused;
	bool crowded;
	struct gpu_pmu_gpu *gpu;
};

/**
 * struct gpu_pmu_watcher - a back end's view of all buses
 * @backend: the back end
 * @lock: protects @devices and @running, and serializes the back end's callbacks
 *	that may sleep. Process context, inside a device's lock.
 * @devices: the known devices by bus address, which is the order in which they get their PMUs
 * @running: all buses have been searched, and the watcher is not being stopped
 * @identified_work: attaches the GPUs that the back end could identify only once they had power
 * @nr_buses: the used length of @buses
 * @buses: where GPUs are found
 * @buses.type: the bus
 * @buses.notifier: its notifier
 * @buses.watcher: this watcher
 */
struct gpu_pmu_watcher {
	const struct gpu_pmu_backend *backend;
	struct mutex lock;	/* devices, running */
	struct list_head devices;
	bool running;
	struct work_struct identified_work;
	unsigned int nr_buses;
	struct watched_bus {
		gpu_pmu_bus_type *type;
		struct notifier_block notifier;
		struct gpu_pmu_watcher *watcher;
	} buses[MAX_BUSES];
};

static bool is_crowded(struct gpu_pmu_watcher *watcher, struct known_device *known)
{
	static const char * const alone[] = GPU_PMU_ALONE_DRIVERS;
	struct known_device *other;

	if (match_string(alone, -1, known->match->driver) < 0)
		return false;

	list_for_each_entry(other, &watcher->devices, node) {
		if (other != known && other->match == known->match)
			return true;
	}
	return false;
}

static void drop_gpu(struct known_device *known)
{
	if (known->gpu)
		gpu_pmu_gpu_remove(known->gpu);
	known->gpu = NULL;
}

static int advance(struct gpu_pmu_watcher *watcher, struct known_device *known)
{
	struct gpu_pmu_gpu *gpu = known->gpu;

	if (!gpu) {
		gpu = gpu_pmu_gpu_create(known->dev, known->match, watcher->backend,
					 &watcher->identified_work);
		if (IS_ERR(gpu))
			return PTR_ERR(gpu);
		gpu->predates_watcher = known->predates_watcher;
		known->gpu = gpu;
	}
	return gpu_pmu_gpu_try_attach(gpu);
}

/* Gives the back end every device that it should have now, and no other. */
static void reconcile(struct gpu_pmu_watcher *watcher)
{
	const char *name = watcher->backend->name;
	struct known_device *known;
	bool told = false;

	lockdep_assert_held(&watcher->lock);

	list_for_each_entry(known, &watcher->devices, node) {
		bool wanted = watcher->running && known->bound && !known->refused;
		bool crowded = wanted && is_crowded(watcher, known);
		int err;

		if (crowded && !known->crowded && !told) {
			dev_notice(known->dev, "%s: no PMU: the work of two %s GPUs cannot be told apart\n",
				   name, known->match->driver);
			told = true;
		}
		known->crowded = crowded;

		err = wanted && !crowded ? advance(watcher, known) : 0;
		if (err && err != -ENODEV)
			dev_err(known->dev, "%s: no PMU: %pe\n", name, ERR_PTR(err));
		known->refused |= !!err;
		if (!wanted || crowded || err)
			drop_gpu(known);
	}
}

static void identified_work_fn(struct work_struct *work)
{
	struct gpu_pmu_watcher *watcher = container_of(work, typeof(*watcher), identified_work);

	mutex_lock(&watcher->lock);
	reconcile(watcher);
	mutex_unlock(&watcher->lock);
}

static struct known_device *find_device(struct gpu_pmu_watcher *watcher, struct device *dev)
{
	struct known_device *known;

	list_for_each_entry(known, &watcher->devices, node) {
		if (known->dev == dev)
			return known;
	}
	return NULL;
}

/* A name is a hexadecimal address or ends in a number, so a shorter one is a lower one. */
static bool comes_before(const struct device *dev, const struct device *other)
{
	size_t length = strlen(dev_name(dev)), other_length = strlen(dev_name(other));

	if (length != other_length)
		return length < other_length;
	return strcmp(dev_name(dev), dev_name(other)) < 0;
}

static struct known_device *add_device(struct gpu_pmu_watcher *watcher, struct device *dev)
{
	const struct gpu_pmu_match * const *match = watcher->backend->matches;
	struct known_device *known;
	struct list_head *next;

	while (*match && strcmp((*match)->driver, dev->driver->name))
		match++;
	if (!*match)
		return NULL;

	/* A device that went unnoticed would have its work credited to another. */
	known = kzalloc(sizeof(*known), GFP_KERNEL | __GFP_NOFAIL);
	known->dev = dev;
	known->match = *match;
	known->predates_watcher = !watcher->running;
	list_for_each(next, &watcher->devices) {
		if (comes_before(dev, list_entry(next, struct known_device, node)->dev))
			break;
	}
	list_add_tail(&known->node, next);
	return known;
}

static void forget_device(struct known_device *known)
{
	drop_gpu(known);
	list_del(&known->node);
	kfree(known);
}

/* The device's lock is held. */
static void note_binding(struct gpu_pmu_watcher *watcher, struct device *dev, unsigned long action)
{
	bool gone = action == BUS_NOTIFY_UNBOUND_DRIVER || action == BUS_NOTIFY_DRIVER_NOT_BOUND;
	struct known_device *known;

	mutex_lock(&watcher->lock);
	known = find_device(watcher, dev);
	if (!known && !gone && dev->driver)
		known = add_device(watcher, dev);

	if (known) {
		known->bound = action == BUS_NOTIFY_BOUND_DRIVER;
		if (gone)
			forget_device(known);
		reconcile(watcher);
	}
	mutex_unlock(&watcher->lock);
}

static int on_bus_event(struct notifier_block *notifier, unsigned long action, void *dev)
{
	switch (action) {
	case BUS_NOTIFY_BIND_DRIVER:
	case BUS_NOTIFY_BOUND_DRIVER:
	case BUS_NOTIFY_DRIVER_NOT_BOUND:
	case BUS_NOTIFY_UNBIND_DRIVER:
	case BUS_NOTIFY_UNBOUND_DRIVER:
		note_binding(container_of(notifier, struct watched_bus, notifier)->watcher, dev,
			     action);
	}
	return NOTIFY_OK;
}

static int note_if_bound(struct device *dev, void *watcher)
{
	device_lock(dev);
	if (dev->driver)
		note_binding(watcher, dev, BUS_NOTIFY_BOUND_DRIVER);
	device_unlock(dev);
	return 0;
}

static int watch_bus(struct gpu_pmu_watcher *watcher, gpu_pmu_bus_type *type)
{
	struct watched_bus *bus = &watcher->buses[watcher->nr_buses];
	int err;

	bus->type = type;
	bus->watcher = watcher;
	bus->notifier.notifier_call = on_bus_event;
	err = bus_register_notifier(type, &bus->notifier);
	if (err)
		return err;

	watcher->nr_buses++;
	return bus_for_each_dev(type, NULL, watcher, note_if_bound);
}

/* The virtio bus is not exported, but registering a driver that matches nothing reveals it. */
static int watch_virtio_bus(struct gpu_pmu_watcher *watcher)
{
	static const struct virtio_device_id no_ids[] = { {} };
	static struct virtio_driver scout = { .driver.name = KBUILD_MODNAME, .id_table = no_ids };
	/* Protects scout. Process context. */
	static DEFINE_MUTEX(scout_lock);
	int err = 0;

	mutex_lock(&scout_lock);
	if (!scout.driver.bus) {
		err = register_virtio_driver(&scout);
		if (err)
			scout.driver.bus = NULL;
		else
			unregister_virtio_driver(&scout);
	}
	mutex_unlock(&scout_lock);
	return err ?: watch_bus(watcher, scout.driver.bus);
}

static void set_running(struct gpu_pmu_watcher *watcher, bool running)
{
	mutex_lock(&watcher->lock);
	watcher->running = running;
	reconcile(watcher);
	mutex_unlock(&watcher->lock);
}

/**
 * gpu_pmu_watch() - attach a back end to its GPUs, now and as they come
 * @backend: the back end
 *
 * Return: the watcher, or an error pointer.
 */
struct gpu_pmu_watcher *gpu_pmu_watch(const struct gpu_pmu_backend *backend)
{
	struct gpu_pmu_watcher *watcher = kzalloc(sizeof(*watcher), GFP_KERNEL);
	int err;

	if (!watcher)
		return ERR_PTR(-ENOMEM);

	watcher->backend = backend;
	mutex_init(&watcher->lock);
	INIT_LIST_HEAD(&watcher->devices);
	INIT_WORK(&watcher->identified_work, identified_work_fn);

	err = watch_bus(watcher, &platform_bus_type);
#ifdef CONFIG_PCI
	err = err ?: watch_bus(watcher, &pci_bus_type);
#endif
	if (IS_REACHABLE(CONFIG_VIRTIO))
		err = err ?: watch_virtio_bus(watcher);
	if (err) {
		gpu_pmu_unwatch(watcher);
		return ERR_PTR(err);
	}

	set_running(watcher, true);
	return watcher;
}
EXPORT_SYMBOL_GPL(gpu_pmu_watch);

/**
 * gpu_pmu_unwatch() - detach a back end from all its GPUs
 * @watcher: its watcher, which is freed
 */
void gpu_pmu_unwatch(struct gpu_pmu_watcher *watcher)
{
	struct known_device *known, *next;

	/* Detach first, while an unbind must still wait for our bus notifier. */
	set_running(watcher, false);

	for (unsigned int i = 0; i < watcher->nr_buses; i++)
		bus_unregister_notifier(watcher->buses[i].type, &watcher->buses[i].notifier);
	cancel_work_sync(&watcher->identified_work);

	list_for_each_entry_safe(known, next, &watcher->devices, node)
		forget_device(known);
	mutex_destroy(&watcher->lock);
	kfree(watcher);
}
EXPORT_SYMBOL_GPL(gpu_pmu_unwatch);
