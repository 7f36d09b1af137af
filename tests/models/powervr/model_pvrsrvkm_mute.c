// SPDX-License-Identifier: GPL-2.0
/* Early Rogue drivers are like this, and so is any built without PVRSRV_TRACE_ROGUE_EVENTS. */

#include <linux/module.h>

#include "rogue.h"

static int __init mute_init(void)
{
	return rogue_driver_register(THIS_MODULE, NULL);
}
module_init(mute_init);

static void __exit mute_exit(void)
{
	rogue_driver_unregister();
}
module_exit(mute_exit);

MODULE_DESCRIPTION("A stand-in for a PowerVR driver without the timing tracepoints");
MODULE_LICENSE("GPL");
