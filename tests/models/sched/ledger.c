// SPDX-License-Identifier: GPL-2.0
/*
 * Who submitted each job, and when it ran. A ledger's file has a line for each job
 * that its scheduler has taken up, in that order:
 *
 *   PID TID QUEUE ENGINE SUBMITTED OUTER_BEGIN INNER_BEGIN INNER_END OUTER_END
 *
 * Entries outlast their clients. Once a job has found no room, reading gives ENOSPC.
 */

#include <linux/slab.h>

#include "model.h"

#define MAX_ENTRIES	32768

int ledger_create(struct gpu *gpu)
{
	if (!gpu->has_ledger)
		return 0;
	gpu->ledger = kvmalloc_array(MAX_ENTRIES, sizeof(*gpu->ledger), GFP_KERNEL);
	return gpu->ledger ? 0 : -ENOMEM;
}

/* Returns the ledger's copy of the entry, or NULL if it keeps none. */
struct ledger_entry *ledger_add(struct gpu *gpu, const struct ledger_entry *entry)
{
	lockdep_assert_held(&gpu->lock);
	if (!gpu->has_ledger || ++gpu->nr_entries > MAX_ENTRIES)
		return NULL;
	return memcpy(&gpu->ledger[gpu->nr_entries - 1], entry, sizeof(*entry));
}

static int ledger_show(struct seq_file *out, void *unused)
{
	struct gpu *gpu = out->private;
	unsigned long count = READ_ONCE(gpu->nr_entries);

	if (count > MAX_ENTRIES)
		return -ENOSPC;

	for (unsigned long i = 0; i < count; i++) {
		struct ledger_entry entry;

		raw_spin_lock_irq(&gpu->lock);
		entry = gpu->ledger[i];
		raw_spin_unlock_irq(&gpu->lock);

		seq_printf(out, "%d %d %llu %s %llu", entry.pid, entry.tid, entry.queue,
			   engine_names[entry.engine], entry.submitted);
		for (int moment = 0; moment < NR_MOMENTS; moment++)
			seq_printf(out, " %llu", entry.moments[moment]);
		seq_putc(out, '\n');
	}
	return 0;
}

static int ledger_open(struct inode *inode, struct file *file)
{
	return single_open(file, ledger_show, inode->i_private);
}

const struct file_operations ledger_fops = {
	.owner = THIS_MODULE,
	.open = ledger_open,
	.read = seq_read,
	.llseek = seq_lseek,
	.release = single_release,
};
