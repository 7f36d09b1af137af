// SPDX-License-Identifier: GPL-2.0
/* A platform device with no driver and no source, which goes when this module does. */

#include <linux/module.h>
#include <linux/platform_device.h>

static struct platform_device *device;

static int __init bare_init(void)
{
	device = platform_device_register_simple(KBUILD_MODNAME, PLATFORM_DEVID_NONE, NULL, 0);
	return PTR_ERR_OR_ZERO(device);
}
module_init(bare_init);

static void __exit bare_exit(void)
{
	platform_device_unregister(device);
}
module_exit(bare_exit);

MODULE_DESCRIPTION("A device for testing feeders");
MODULE_LICENSE("GPL");
