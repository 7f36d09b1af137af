// SPDX-License-Identifier: GPL-2.0
/*
 * Hooks on the tracepoints that a GPU's driver fires, which are not exported.
 *
 * A name alone does not identify a tracepoint. AMD's packaged driver, for one, brings
 * a copy of the DRM scheduler whose tracepoints have the usual names and pass
 * structures that are laid out otherwise. So the search starts from the GPU's driver.
 * That also keeps the tracepoints alive: a module cannot go while a driver that uses it is
 * bound, and back ends are detached before the driver unbinds.
 */

#include <linux/module.h>
#include <linux/string.h>
#include <linux/sysfs.h>
#include <linux/trace_events.h>

#include "watch/tracepoints.h"

/**
 * struct search - the search for one hook's tracepoint
 * @notifier: is told of each module that has tracepoints
 * @set: the hook's set
 * @hook: the hook
 * @driver: the module of the GPU's driver, or NULL if that is built in
 * @tracepoint: out: the tracepoint, or NULL
 * @module: out: its module, or NULL if it is built in
 * @foreign: out: the name of a module that has a copy of the tracepoint, not to be hooked, or ""
 */
struct search {
	struct notifier_block notifier;
	const struct gpu_pmu_hook_set *set;
	const struct gpu_pmu_hook *hook;
	struct module *driver;
	struct tracepoint *tracepoint;
	struct module *module;
	char foreign[MODULE_NAME_LEN];
};

static bool is_named(const struct tracepoint *tracepoint, const struct gpu_pmu_hook *hook)
{
	return !strcmp(tracepoint->name, hook->name) ||
	       (hook->old_name && !strcmp(tracepoint->name, hook->old_name));
}

static void consider_built_in(struct tracepoint *tracepoint, void *data)
{
	struct search *search = data;

	if (is_named(tracepoint, search->hook))
		search->tracepoint = tracepoint;
}

#ifdef CONFIG_MODULES
/*
 * Does @user link against @module? @module's "holders" directory in sysfs tells, and exists
 * while @module is live. On a kernel that keeps no such record, assume that @user does.
 */
static bool module_uses(struct module *user, struct module *module)
{
	struct kernfs_node *link;

	if (!IS_ENABLED(CONFIG_MODULE_UNLOAD) || !IS_ENABLED(CONFIG_SYSFS))
		return true;
	if (READ_ONCE(module->state) != MODULE_STATE_LIVE)
		return false;

	link = sysfs_get_dirent(module->holders_dir->sd, user->name);
	sysfs_put(link);
	return link;
}
#endif

static int consider_module(struct notifier_block *notifier, unsigned long action, void *data)
{
#ifdef CONFIG_MODULES
	struct search *search = container_of(notifier, struct search, notifier);
	struct module *module = ((struct tp_module *)data)->mod;
	const char *trusted = search->set->module;

	if (action != MODULE_STATE_COMING || !search->driver)
		return NOTIFY_OK;
	if (module != search->driver && !(trusted && module_uses(search->driver, module)))
		return NOTIFY_OK;

	for (unsigned int i = 0; i < module->num_tracepoints; i++) {
		struct tracepoint *tracepoint = tracepoint_ptr_deref(&module->tracepoints_ptrs[i]);

		if (!is_named(tracepoint, search->hook))
			continue;
		if (trusted &&
		    (strcmp(module->name, trusted) || test_bit(TAINT_OOT_MODULE, &module->taints)))
			strscpy(search->foreign, module->name, sizeof(search->foreign));
		search->tracepoint = tracepoint;
		search->module = module;
	}
#endif
	return NOTIFY_OK;
}

/* The kernel hides the tracepoints of a proprietary or force-loaded module from the notifier. */
static int find_tracepoint(struct search *search)
{
	if (search->set->module || !search->driver)
		for_each_kernel_tracepoint(consider_built_in, search);

	/* A new notifier is told of every module that is already there. */
	search->notifier.notifier_call = consider_module;
	return register_tracepoint_module_notifier(&search->notifier) ?:
	       unregister_tracepoint_module_notifier(&search->notifier);
}

#ifdef CONFIG_EVENT_TRACING
static bool event_matches(const struct trace_event_call *event, const struct search *search)
{
	const struct trace_event_fields *field;
	const char *names = search->hook->fields;

	if (event->tp != search->tracepoint || strcmp(event->class->system, search->set->system))
		return false;

	for (field = event->class->fields_array; field->type; field++) {
		size_t length = str_has_prefix(names, field->name);
		char size[16];

		if (!length)
			return false;
		snprintf(size, sizeof(size), ":%d", field->size);
		names += length + str_has_prefix(names + length, size);
		if (*names++ != ' ')
			return false;
	}
	return !*names;
}

static bool has_fields(const struct search *search)
{
	struct trace_event_file *file;
	bool matches = false;

#ifdef CONFIG_MODULES
	if (search->module) {
		for (unsigned int i = 0; i < search->module->num_trace_events; i++)
			matches |= event_matches(search->module->trace_events[i], search);
		return matches;
	}
#endif
	file = trace_get_event_file(NULL, search->set->system, search->hook->name);
	if (!IS_ERR(file)) {
		matches = event_matches(file->event_call, search);
		trace_put_event_file(file);
	}
	return matches;
}
#else
static bool has_fields(const struct search *search)
{
	return false;
}
#endif

static void detach_all(struct gpu_pmu_hook_set *set)
{
	for (unsigned int i = set->nr_hooks; i--;) {
		struct gpu_pmu_hook *hook = &set->hooks[i];

		if (hook->tracepoint)
			tracepoint_probe_unregister(hook->tracepoint, hook->function, set->data);
		hook->tracepoint = NULL;
	}
}

/* Returns 0 if @hook is attached, -EPROTO if its fields are not the tracepoint's, or an error. */
static int attach(struct gpu_pmu_hook_set *set, struct gpu_pmu_hook *hook, struct gpu_pmu_gpu *gpu)
{
	struct search search = { .set = set, .hook = hook, .driver = gpu->dev->driver->owner };
	int err = find_tracepoint(&search);

	if (err)
		return err;
	if (*search.foreign)
		return gpu_pmu_gpu_refuse(gpu,
					  "its driver takes %s from %s, not the kernel's %s",
					  search.tracepoint->name, search.foreign, set->module);
	if (!search.tracepoint)
		return gpu_pmu_gpu_refuse(gpu, "its driver lacks the tracepoint %s", hook->name);
	if (hook->fields && !has_fields(&search))
		return -EPROTO;
	if (hook->tracepoint)
		return 0;

	err = tracepoint_probe_register(search.tracepoint, hook->function, set->data);
	if (!err)
		hook->tracepoint = search.tracepoint;
	return err;
}

/**
 * gpu_pmu_hooks_get() - attach a set of hooks for a GPU, or refuse the GPU
 * @set: the set
 * @gpu: the GPU, from the back end's attach callback
 * @data: the first argument of each function; the same for all users of @set
 *
 * Return: 0 or a negative errno. For -ENODEV, the reason has been logged.
 */
int gpu_pmu_hooks_get(struct gpu_pmu_hook_set *set, struct gpu_pmu_gpu *gpu, void *data)
{
	const char *attached = "";
	int err = 0;

	set->data = data;
	set->users++;
	for (unsigned int i = 0; !err && i < set->nr_hooks; i++) {
		struct gpu_pmu_hook *hook = &set->hooks[i];
		bool has_alternative = i + 1 < set->nr_hooks && !strcmp(hook[1].name, hook->name);

		if (!strcmp(hook->name, attached))
			continue;
		err = attach(set, hook, gpu);
		if (!err)
			attached = hook->name;
		else if (err == -EPROTO && has_alternative)
			err = 0;
		else if (err == -EPROTO)
			err = gpu_pmu_gpu_refuse(gpu, "its driver's %s has unknown arguments",
						 hook->name);
	}

	if (err)
		gpu_pmu_hooks_put(set);
	return err;
}
EXPORT_SYMBOL_GPL(gpu_pmu_hooks_get);

/**
 * gpu_pmu_hooks_put() - undo gpu_pmu_hooks_get(), before the GPU's driver unbinds
 * @set: the set, which is removed with its last user
 *
 * Waits for all calls of its functions that have begun, even if it has other users.
 */
void gpu_pmu_hooks_put(struct gpu_pmu_hook_set *set)
{
	if (!--set->users)
		detach_all(set);
	tracepoint_synchronize_unregister();
}
EXPORT_SYMBOL_GPL(gpu_pmu_hooks_put);
