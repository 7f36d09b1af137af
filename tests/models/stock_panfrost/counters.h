/* SPDX-License-Identifier: GPL-2.0 */
/* The performance counters. The GPU's lock protects them. */
#ifndef COUNTERS_H
#define COUNTERS_H

#include <linux/types.h>

struct seq_file;

#define NR_SLOTS	3

enum block_kind { JOB_MANAGER, TILER, MEMORY_SYSTEM, SHADER_CORE, NR_BLOCK_KINDS };

extern unsigned short cores;
extern unsigned char slices;

/* Each mask has a bit for four counters. All are 0 while counting is off. */
void counters_enable(const u32 masks[NR_BLOCK_KINDS]);
void counters_clear(void);
void counters_dump(u32 transtab, u32 address);

/* The GPU was busy for @ns, on the slots in @running. */
void counters_add_time(u64 ns, unsigned long running);
/* A job has got from one point of its length to another. */
void counters_add_traffic(u64 from_ns, u64 to_ns);
void counters_show_truth(struct seq_file *file);

#endif
