// SPDX-License-Identifier: GPL-2.0
/*
 * The GPU that example_gpu.c drives. Its counters hold the module's two parameters, and
 * it warns if they are read while the power is off.
 */

#include <linux/module.h>
#include <linux/platform_device.h>

#include "model_io.h"

static unsigned int ticks, beats;
module_param(ticks, uint, 0644);
module_param(beats, uint, 0644);

static struct platform_device *device;
static bool powered;

static u32 read_register(struct model_window *window, u32 offset)
{
	if (WARN(!READ_ONCE(powered), "register %#x read while off\n", offset))
		return U32_MAX;
	return offset == 0x8 ? READ_ONCE(ticks) : offset == 0xc ? READ_ONCE(beats) : 1;
}

static void write_register(struct model_window *window, u32 offset, u32 value)
{
	WARN_ON(offset);
	WRITE_ONCE(powered, value);
}

static struct model_window window = {
	.start = MODEL_RAM_BASE, .size = SZ_4K, .read = read_register, .write = write_register,
};

static int __init model_example_init(void)
{
	const struct resource registers = DEFINE_RES_MEM(window.start, window.size);

	model_window_add(&window);
	device = platform_device_register_simple("example_gpu", PLATFORM_DEVID_NONE, &registers, 1);
	if (IS_ERR(device))
		model_window_remove(&window);
	return PTR_ERR_OR_ZERO(device);
}
module_init(model_example_init);

static void __exit model_example_exit(void)
{
	platform_device_unregister(device);
	model_window_remove(&window);
}
module_exit(model_example_exit);

MODULE_DESCRIPTION("The GPU of the manual's example");
MODULE_LICENSE("GPL");
