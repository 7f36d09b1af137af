/* SPDX-License-Identifier: GPL-2.0 */
/* What another module needs to drive model_intel's GPUs under the name "i915". */
#ifndef MODEL_INTEL_BORROW_H
#define MODEL_INTEL_BORROW_H

#include <linux/bits.h>
#include <linux/types.h>

#define MODEL_INTEL_GPUS	2

/* The groups that the registers count. Their bits make up a set of groups. */
#define MODEL_INTEL_RENDER	BIT(0)
#define MODEL_INTEL_COPY	BIT(1)
#define MODEL_INTEL_MEDIA	BIT(2)
#define MODEL_INTEL_SETS	8

struct pci_dev;

/**
 * struct model_intel_engines - engines whose work the first tile's registers count
 * @take_work: gives the time since its last call for which exactly each set of
 *	groups was busy. It is called under a raw spinlock.
 */
struct model_intel_engines {
	void (*take_work)(struct model_intel_engines *engines, u64 ns[MODEL_INTEL_SETS]);
};

/* Unregisters model_intel's own "i915" for good, since a name can be registered only once. */
void model_intel_give_up_i915(void);

/* Returns which GPU this is, or -ENODEV for a device that is not a model. */
int model_intel_number(struct pci_dev *pdev);

/* For probe and remove. In between, the device has its interrupt and its registers. */
int model_intel_attach(struct pci_dev *pdev, struct model_intel_engines *engines);
void model_intel_detach(struct pci_dev *pdev);

void model_intel_set_power(struct pci_dev *pdev, bool on);
void model_intel_leave_rc6(struct pci_dev *pdev);

#endif
