// SPDX-License-Identifier: GPL-2.0
/*
 * Lets the guest's file systems live through a system sleep. Suspending a virtio
 * device resets it, and the 9p driver never sets its queues up again. So while
 * this is loaded, system sleep passes those devices by.
 */

#include <linux/module.h>
#include <linux/pci.h>

static void keep_virtio_awake(bool keep)
{
	struct pci_dev *pdev = NULL;

	while ((pdev = pci_get_device(PCI_VENDOR_ID_REDHAT_QUMRANET, PCI_ANY_ID, pdev)))
		dev_pm_syscore_device(&pdev->dev, keep);
}

static int __init model_sleep_init(void)
{
	keep_virtio_awake(true);
	return 0;
}
module_init(model_sleep_init);

static void __exit model_sleep_exit(void)
{
	keep_virtio_awake(false);
}
module_exit(model_sleep_exit);

MODULE_DESCRIPTION("Keeps a test guest's virtio devices out of system sleep");
MODULE_LICENSE("GPL");
