/* SPDX-License-Identifier: GPL-2.0 */
/* How long the two queues were busy, by the model's own account. The caller serialises this. */
#ifndef MODEL_VC4_TRUTH_H
#define MODEL_VC4_TRUTH_H

#include <linux/ktime.h>
#include <linux/seq_file.h>

enum stage { BIN, RENDER, NR_STAGES };

struct bound {
	bool busy[NR_STAGES];
	u64 since;
	u64 total[NR_STAGES];
	u64 any;
};

static inline void bound_update(struct bound *bound)
{
	u64 elapsed = ktime_get_ns() - bound->since;

	bound->since += elapsed;
	for (int stage = 0; stage < NR_STAGES; stage++)
		bound->total[stage] += bound->busy[stage] ? elapsed : 0;
	bound->any += bound->busy[BIN] || bound->busy[RENDER] ? elapsed : 0;
}

static inline void bound_set(struct bound *bound, enum stage stage, bool busy)
{
	bound_update(bound);
	bound->busy[stage] = busy;
}

static inline void bound_show(struct seq_file *out, const struct bound *bound, const char *name)
{
	seq_printf(out, "bin-%s %llu\n", name, bound->total[BIN]);
	seq_printf(out, "render-%s %llu\n", name, bound->total[RENDER]);
	seq_printf(out, "any-%s %llu\n", name, bound->any);
}

#endif
