// SPDX-License-Identifier: GPL-2.0
/*
 * Hooks on tracepoints that are not exported, in the kernel or in any module.
 *
 * A set has users only while a GPU is bound whose driver holds the tracepoints'
 * module. So they are all there at the first get, and none comes later.
 */

#include <linux/module.h>

#include "tracepoints.h"

static void detach(struct gpu_pmu_hook *hook)
{
	if (hook->attached)
		tracepoint_probe_unregister(hook->tracepoint, hook->function, NULL);
	hook->attached = false;
}

static void detach_all(struct gpu_pmu_hook_set *set)
{
	for (unsigned int i = set->nr_hooks; i--;)
		detach(&set->hooks[i]);
}

static void tracepoint_came(struct tracepoint *tracepoint, void *data)
{
	struct gpu_pmu_hook_set *set = data;

	for (unsigned int i = 0; i < set->nr_hooks; i++) {
		struct gpu_pmu_hook *hook = &set->hooks[i];

		if (!hook->tracepoint &&
		    (!strcmp(tracepoint->name, hook->name) ||
		     (hook->old_name && !strcmp(tracepoint->name, hook->old_name))))
			hook->tracepoint = tracepoint;
	}
}

static void tracepoint_goes(struct tracepoint *tracepoint, struct gpu_pmu_hook_set *set)
{
	for (unsigned int i = 0; i < set->nr_hooks; i++) {
		if (set->hooks[i].tracepoint == tracepoint) {
			detach(&set->hooks[i]);
			set->hooks[i].tracepoint = NULL;
		}
	}
}

static int on_module(struct notifier_block *notifier, unsigned long action, void *data)
{
#ifdef CONFIG_MODULES
	struct gpu_pmu_hook_set *set = container_of(notifier, typeof(*set), notifier);
	struct module *module = ((struct tp_module *)data)->mod;

	mutex_lock(&set->lock);
	for (unsigned int i = 0; i < module->num_tracepoints; i++) {
		struct tracepoint *tracepoint = tracepoint_ptr_deref(&module->tracepoints_ptrs[i]);

		if (action == MODULE_STATE_COMING)
			tracepoint_came(tracepoint, set);
		else if (action == MODULE_STATE_GOING)
			tracepoint_goes(tracepoint, set);
	}
	mutex_unlock(&set->lock);
#endif
	return NOTIFY_OK;
}

/**
 * gpu_pmu_hooks_register() - look for a set's tracepoints, now and as modules come
 * @set: the set, of which nothing is attached yet
 *
 * Return: 0 or a negative errno.
 */
int gpu_pmu_hooks_register(struct gpu_pmu_hook_set *set)
{
	mutex_init(&set->lock);
	for_each_kernel_tracepoint(tracepoint_came, set);
	set->notifier.notifier_call = on_module;
	return register_tracepoint_module_notifier(&set->notifier);
}
EXPORT_SYMBOL_GPL(gpu_pmu_hooks_register);

/**
 * gpu_pmu_hooks_unregister() - stop looking, and wait for running hooks
 * @set: the set, which has no users
 */
void gpu_pmu_hooks_unregister(struct gpu_pmu_hook_set *set)
{
	unregister_tracepoint_module_notifier(&set->notifier);
	tracepoint_synchronize_unregister();
}
EXPORT_SYMBOL_GPL(gpu_pmu_hooks_unregister);

/**
 * gpu_pmu_hooks_found() - do all of a set's tracepoints exist?
 * @set: the set
 *
 * The kernel hides the tracepoints of a proprietary or force-loaded module.
 *
 * Return: true if so.
 */
bool gpu_pmu_hooks_found(struct gpu_pmu_hook_set *set)
{
	bool found = true;

	mutex_lock(&set->lock);
	for (unsigned int i = 0; i < set->nr_hooks; i++)
		found &= !!set->hooks[i].tracepoint;
	mutex_unlock(&set->lock);
	return found;
}
EXPORT_SYMBOL_GPL(gpu_pmu_hooks_found);

/**
 * gpu_pmu_hooks_get() - attach a set, unless it has a user already
 * @set: the set
 *
 * Return: 0 or a negative errno.
 */
int gpu_pmu_hooks_get(struct gpu_pmu_hook_set *set)
{
	int err = 0;

	mutex_lock(&set->lock);
	for (unsigned int i = 0; !err && i < set->nr_hooks; i++) {
		struct gpu_pmu_hook *hook = &set->hooks[i];

		if (!hook->tracepoint)
			err = -ENODEV;
		else if (!hook->attached)
			err = tracepoint_probe_register(hook->tracepoint, hook->function, NULL);
		hook->attached = !err;
	}

	if (!err)
		set->users++;
	else if (!set->users)
		detach_all(set);
	mutex_unlock(&set->lock);
	return err;
}
EXPORT_SYMBOL_GPL(gpu_pmu_hooks_get);

/**
 * gpu_pmu_hooks_put() - remove a set with its last user
 * @set: the set, whose hooks may still be running when this returns
 */
void gpu_pmu_hooks_put(struct gpu_pmu_hook_set *set)
{
	mutex_lock(&set->lock);
	if (!--set->users)
		detach_all(set);
	mutex_unlock(&set->lock);
}
EXPORT_SYMBOL_GPL(gpu_pmu_hooks_put);
