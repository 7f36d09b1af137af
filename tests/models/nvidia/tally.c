// SPDX-License-Identifier: GPL-2.0
/* How often each process has made each call for each GPU. Unlike the log, this forgets nothing. */

#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/slab.h>

#include "model.h"

struct tally {
	struct hlist_node node;
	char name[NAME_SIZE];
	int pid, gpu;
	u64 count;
};

static DEFINE_HASHTABLE(tallies, 10);

void tally_add(const char *name, int gpu)
{
	u32 key = jhash(name, strlen(name), current->tgid);
	struct tally *tally;

	hash_for_each_possible(tallies, tally, node, key) {
		if (tally->pid == current->tgid && tally->gpu == gpu &&
		    !strcmp(tally->name, name)) {
			tally->count++;
			return;
		}
	}

	tally = kmalloc(sizeof(*tally), GFP_KERNEL | __GFP_NOFAIL);
	*tally = (struct tally) { .pid = current->tgid, .gpu = gpu, .count = 1 };
	strscpy(tally->name, name, sizeof(tally->name));
	hash_add(tallies, &tally->node, key);
}

void tally_show(struct seq_file *file)
{
	struct tally *tally;
	int bucket;

	hash_for_each(tallies, bucket, tally, node)
		seq_printf(file, "%s %d %d %llu\n", tally->name, tally->pid, tally->gpu,
			   tally->count);
}

void tally_free(void)
{
	struct hlist_node *next;
	struct tally *tally;
	int bucket;

	hash_for_each_safe(tallies, bucket, next, tally, node)
		kfree(tally);
}
