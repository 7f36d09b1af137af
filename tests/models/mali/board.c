// SPDX-License-Identifier: GPL-2.0
/* What a device tree would provide: the GPU's device, its clock and its interrupts. */

#include <linux/clk-provider.h>
#include <linux/clk.h>
#include <linux/clkdev.h>
#include <linux/delay.h>
#include <linux/device.h>

#include "model.h"
#include "model_io.h"

struct platform_device *board_device;

/* Owns the board's parts, which go when it does. */
static struct device *board;
static struct platform_driver *driver;
static struct clk *clock;
static bool veto_rate_changes;
static int irqs[NR_GPU_IRQS];

static unsigned long clock_recalc_rate(struct clk_hw *hw, unsigned long parent_rate)
{
	unsigned long flags = gpu_lock();
	u32 hz = gpu.hz;

	gpu.truth.rate_reads++;
	gpu_unlock(flags);
	return hz;
}

static int clock_determine_rate(struct clk_hw *hw, struct clk_rate_request *request)
{
	return 0;
}

static int clock_set_rate(struct clk_hw *hw, unsigned long rate, unsigned long parent_rate)
{
	gpu_set_rate(rate);
	fsleep(gpu.traits.relock_us);
	return 0;
}

static const struct clk_ops clock_ops = {
	.recalc_rate = clock_recalc_rate,
	.determine_rate = clock_determine_rate,
	.set_rate = clock_set_rate,
};

static int veto(struct notifier_block *block, unsigned long action, void *data)
{
	return action == PRE_RATE_CHANGE && veto_rate_changes ? NOTIFY_BAD : NOTIFY_DONE;
}

/* Last, so that all others have been told of the change that it stops. */
static struct notifier_block veto_block = { .notifier_call = veto, .priority = INT_MIN };

static void remove_veto(void *unused)
{
	clk_notifier_unregister(clock, &veto_block);
}

static int add_clock(void)
{
	struct clk_hw *hw = devm_kzalloc(board, sizeof(*hw), GFP_KERNEL);
	bool uncached = gpu.traits.clock_uncached || gpu.traits.devfreq == DEVFREQ_BY_FIRMWARE;
	const struct clk_init_data init = {
		.name = "model_mali_core",
		.ops = &clock_ops,
		.flags = uncached ? CLK_GET_RATE_NOCACHE : 0,
	};
	int err;

	if (!hw)
		return -ENOMEM;

	hw->init = &init;
	err = devm_clk_hw_register(board, hw) ?:
	      devm_clk_hw_register_clkdev(board, hw, NULL, BOARD_DEVICE_NAME);
	if (err)
		return err;

	clock = hw->clk;
	return clk_notifier_register(clock, &veto_block) ?:
	       devm_add_action_or_reset(board, remove_veto, NULL);
}

static void set_halted(bool halted)
{
	unsigned long flags = gpu_lock();

	gpu.halted = halted;
	gpu_unlock(flags);
}

int board_set_clock(unsigned long hz, bool vetoed)
{
	int err;

	veto_rate_changes = vetoed;
	set_halted(gpu.traits.relock_halts);
	err = clk_set_rate(clock, hz);
	set_halted(false);
	return err;
}

void board_raise(enum gpu_irq irq)
{
	unsigned long flags = gpu_lock();

	gpu.truth.interrupts++;
	gpu_unlock(flags);
	model_irq_raise(irqs[irq]);
}

static void remove_irq(void *irq)
{
	model_irq_destroy(*(int *)irq);
}

static int add_irq(enum gpu_irq irq, struct resource *resource)
{
	static const char *const names[NR_GPU_IRQS] = { "job", "mmu", "gpu" };

	irqs[irq] = model_irq_create();
	if (irqs[irq] < 0)
		return irqs[irq];

	*resource = (struct resource)DEFINE_RES_IRQ_NAMED(irqs[irq], names[irq]);
	return devm_add_action_or_reset(board, remove_irq, &irqs[irq]);
}

static void remove_registers(void *unused)
{
	registers_remove();
}

static void remove_driver(void *unused)
{
	platform_driver_unregister(driver);
}

static int populate(void)
{
	struct resource resources[1 + NR_GPU_IRQS];
	struct platform_device *pdev;
	int err;

	err = registers_add(&resources[0]) ?:
	      devm_add_action_or_reset(board, remove_registers, NULL);
	for (int irq = 0; !err && irq < NR_GPU_IRQS; irq++)
		err = add_irq(irq, &resources[1 + irq]);
	if (!err && gpu.hz)
		err = add_clock();
	if (!err)
		err = platform_driver_register(driver) ?:
		      devm_add_action_or_reset(board, remove_driver, NULL);
	if (err)
		return err;

	pdev = platform_device_register_simple(BOARD_DEVICE_NAME, PLATFORM_DEVID_NONE, resources,
					       ARRAY_SIZE(resources));
	if (IS_ERR(pdev))
		return PTR_ERR(pdev);

	board_device = pdev;
	return pdev->dev.driver ? 0 : -ENODEV;
}

int board_plug(enum stand_in stand_in)
{
	unsigned long flags;
	int err;

	board = root_device_register("model-mali-board");
	if (IS_ERR(board))
		return PTR_ERR(board);

	flags = gpu_lock();
	gpu.hz = gpu.traits.clock_hz;
	gpu.under_kbase = stand_in == KBASE;
	gpu.protected_mode = false;
	gpu.busy_slots = 0;
	ipa_lose_power();
	/* A driver's probe resets the GPU, and acknowledges nothing. */
	gpu.ipa.reset = !gpu.traits.loses_power;
	gpu_unlock(flags);

	driver = &stand_ins[stand_in];
	err = populate();
	if (err)
		board_unplug();
	return err;
}

void board_unplug(void)
{
	platform_device_unregister(board_device);
	root_device_unregister(board);
	board_device = NULL;
	clock = NULL;
}
