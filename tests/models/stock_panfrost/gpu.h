/* SPDX-License-Identifier: GPL-2.0 */
/* The GPU, as its board sees it. */
#ifndef GPU_H
#define GPU_H

#include <linux/sizes.h>
#include <linux/types.h>

/* Beyond the guest's memory and its PCI windows. */
#define GPU_BASE	0x1100000000
#define GPU_SIZE	SZ_16K

enum gpu_line { LINE_JOB, LINE_MMU, LINE_GPU, NR_LINES };

/* The GPU starts with its power on. @irqs has an interrupt for each line. */
void gpu_create(const int *irqs);
void gpu_destroy(void);
void gpu_set_power(bool on);

#endif
