// SPDX-License-Identifier: GPL-2.0
/* Lists the scheduler's and dma_fence's tracepoints, each with 1 if it has a hook. */

#include <linux/module.h>
#include <linux/tracepoint.h>

#include "model.h"

struct listing {
	struct notifier_block notifier;
	struct seq_file *out;
};

static void list_tracepoint(struct tracepoint *tracepoint, void *out)
{
	const char *name = tracepoint->name;

	if (strstarts(name, "dma_fence_") || strstarts(name, "drm_sched_") ||
	    !strcmp(name, "drm_run_job"))
		seq_printf(out, "%s %d\n", name, !!rcu_access_pointer(tracepoint->funcs));
}

static int list_module(struct notifier_block *notifier, unsigned long state, void *data)
{
	struct listing *listing = container_of(notifier, struct listing, notifier);
	struct module *module = ((struct tp_module *)data)->mod;

	for (int i = 0; state == MODULE_STATE_COMING && i < module->num_tracepoints; i++)
		list_tracepoint(tracepoint_ptr_deref(&module->tracepoints_ptrs[i]), listing->out);
	return NOTIFY_OK;
}

static int tracepoints_show(struct seq_file *out, void *unused)
{
	struct listing listing = { .notifier.notifier_call = list_module, .out = out };

	for_each_kernel_tracepoint(list_tracepoint, out);
	/* A new notifier is told of every module that is already there. */
	return register_tracepoint_module_notifier(&listing.notifier) ?:
	       unregister_tracepoint_module_notifier(&listing.notifier);
}

static int tracepoints_open(struct inode *inode, struct file *file)
{
	return single_open(file, tracepoints_show, NULL);
}

const struct file_operations tracepoints_fops = {
	.owner = THIS_MODULE,
	.open = tracepoints_open,
	.read = seq_read,
	.llseek = seq_lseek,
	.release = single_release,
};
