// SPDX-License-Identifier: GPL-2.0
/*
 * Enough of a Broadcom V3D 4.2, the GPU of the Raspberry Pi 4, for the stock v3d
 * driver. As on that board, the hub and the core share one level-triggered
 * interrupt. The reset is the bridge register of Broadcom's set-top chips,
 * because the Pi's reset controller can only be found through a device tree.
 *
 * The driver never looks into a job, so one of the words that it passes on gives
 * the job's length: microseconds, HELD or HUNG. Registers that are not named here
 * read as 0, which tells the driver that its cache and TLB flushes have finished.
 *
 * In debugfs, model_v3d/runs has a line for each time that a unit was started:
 * UNIT OUTCOME START END, in nanoseconds of CLOCK_MONOTONIC. Any write to
 * model_v3d/release finishes the held jobs.
 */

#include <linux/debugfs.h>
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/seq_file.h>

#include "model_command.h"
#include "model_io.h"
#include "model_v3d.h"

/* A job that makes progress until it is released, and one that makes none. */
#define HELD			0xfffffffe
#define HUNG			0xffffffff

#define BLOCK_BYTES		SZ_16K
#define HUB			(0 * BLOCK_BYTES)
#define CORE			(1 * BLOCK_BYTES)
#define BRIDGE			(2 * BLOCK_BYTES)

#define HUB_IDENT1		(HUB + 0x000c)
#define   ONE_CORE_OF_4_2	0x124
#define TFU_ICFG		(HUB + 0x0408)
#define TFU_IIA			(HUB + 0x040c)
#define MMU_DEBUG_INFO		(HUB + 0x1238)
#define   PA_35_VA_32_BITS	0x520
#define CLE_CT0CA		(CORE + 0x0110)
#define CLE_CT1CA		(CORE + 0x0114)
#define CLE_CT0QEA		(CORE + 0x0168)
#define CLE_CT1QEA		(CORE + 0x016c)
#define CSD_QUEUED_CFG0		(CORE + 0x0904)
#define CSD_QUEUED_CFG4		(CORE + 0x0914)
#define CSD_CURRENT_CFG4	(CORE + 0x0930)
#define BRIDGE_REVISION		(BRIDGE + 0x0000)
#define   MAJOR_7		0x700
#define BRIDGE_SW_INIT_1	(BRIDGE + 0x000c)

/* The hub and the core each have these. */
#define INT_STS			0x50
#define INT_CLR			0x58
#define INT_MSK_SET		0x60
#define INT_MSK_CLR		0x64

/* An interrupt that is still asserted fires again after this long. */
#define REFIRE_NS		NSEC_PER_MSEC
#define MAX_RUNS		256

static unsigned int timeout_factor = 1;
module_param(timeout_factor, uint, 0444);
MODULE_PARM_DESC(timeout_factor, "Multiplies the driver's timeout, which a slow guest can exceed");

struct interrupts {
	u32 status;
	u32 enabled;
};

struct run {
	const char *unit;
	const char *outcome;
	ktime_t start;
	ktime_t end;
};

struct unit {
	const char *name;
	u32 length_register;
	u32 start_register;
	struct interrupts *interrupts;
	u32 done_bit;

	u32 length;
	ktime_t due;
	/* NULL while the unit is idle. */
	struct run *run;
};

/* Protects the interrupts, the units and the runs. Any context but NMI. */
static DEFINE_RAW_SPINLOCK(lock);
static struct interrupts hub, core;
static struct run runs[MAX_RUNS];
static unsigned int run_count;

enum { BIN, RENDER, TFU, CSD, UNITS };

static struct unit units[UNITS] = {
	[BIN]		= { "bin", CLE_CT0QEA, CLE_CT0QEA, &core, BIT(1) },
	[RENDER]	= { "render", CLE_CT1QEA, CLE_CT1QEA, &core, BIT(0) },
	[TFU]		= { "tfu", TFU_IIA, TFU_ICFG, &hub, BIT(1) },
	[CSD]		= { "csd", CSD_QUEUED_CFG4, CSD_QUEUED_CFG0, &core, BIT(7) },
};

static struct hrtimer timer;
static int irq;
static struct platform_device *device;
static struct dentry *directory;

static bool irq_asserted(void)
{
	return (hub.status & hub.enabled) || (core.status & core.enabled);
}

static void arm_timer(void)
{
	ktime_t next = irq_asserted() ? ktime_add_ns(ktime_get(), REFIRE_NS) : KTIME_MAX;

	for (struct unit *unit = units; unit < units + UNITS; unit++) {
		if (unit->run)
			next = min(next, unit->due);
	}
	if (next != KTIME_MAX)
		hrtimer_start(&timer, next, HRTIMER_MODE_ABS_HARD);
}

static void start_unit(struct unit *unit)
{
	ktime_t now = ktime_get();

	if (WARN(unit->run, "%s was started while busy\n", unit->name) ||
	    WARN(run_count == MAX_RUNS, "too many jobs to record\n"))
		return;

	unit->run = &runs[run_count++];
	*unit->run = (struct run) { .unit = unit->name, .outcome = "running", .start = now };
	unit->due = unit->length >= HELD ? KTIME_MAX : ktime_add_us(now, unit->length);
	arm_timer();
}

static void stop_unit(struct unit *unit, const char *outcome)
{
	unit->run->outcome = outcome;
	unit->run->end = ktime_get();
	unit->run = NULL;
}

static enum hrtimer_restart on_timer(struct hrtimer *unused)
{
	bool asserted;

	scoped_guard(raw_spinlock_irqsave, &lock) {
		for (struct unit *unit = units; unit < units + UNITS; unit++) {
			if (unit->run && unit->due <= ktime_get()) {
				stop_unit(unit, "done");
				unit->interrupts->status |= unit->done_bit;
			}
		}
		asserted = irq_asserted();
	}

	/* The driver's handler accesses registers, and so takes the lock. */
	if (asserted)
		model_irq_raise(irq);

	guard(raw_spinlock_irqsave)(&lock);
	arm_timer();
	return HRTIMER_NORESTART;
}

static void reset(void)
{
	for (struct unit *unit = units; unit < units + UNITS; unit++) {
		if (unit->run)
			stop_unit(unit, "reset");
	}
	hub = (struct interrupts) {};
	core = (struct interrupts) {};
}

/* At each timeout, the driver spares a job if this has changed since the last one. */
static u32 progress(const struct unit *unit)
{
	if (unit->length == HUNG)
		return 0;
	return unit->run ? ktime_us_delta(ktime_get(), unit->run->start) : unit->length;
}

static u32 read_register(struct model_window *window, u32 offset)
{
	guard(raw_spinlock_irqsave)(&lock);

	switch (offset) {
	case HUB_IDENT1:
		return ONE_CORE_OF_4_2;
	case MMU_DEBUG_INFO:
		return PA_35_VA_32_BITS;
	case BRIDGE_REVISION:
		return MAJOR_7;
	case HUB + INT_STS:
		return hub.status;
	case CORE + INT_STS:
		return core.status;
	case CLE_CT0CA:
		return progress(&units[BIN]);
	case CLE_CT1CA:
		return progress(&units[RENDER]);
	case CSD_CURRENT_CFG4:
		return units[CSD].length - progress(&units[CSD]);
	default:
		return 0;
	}
}

static void write_register(struct model_window *window, u32 offset, u32 value)
{
	struct interrupts *interrupts = offset < CORE ? &hub : &core;

	guard(raw_spinlock_irqsave)(&lock);

	switch (offset) {
	case HUB + INT_CLR:
	case CORE + INT_CLR:
		interrupts->status &= ~value;
		break;
	case HUB + INT_MSK_SET:
	case CORE + INT_MSK_SET:
		interrupts->enabled &= ~value;
		break;
	case HUB + INT_MSK_CLR:
	case CORE + INT_MSK_CLR:
		interrupts->enabled |= value;
		arm_timer();
		break;
	case BRIDGE_SW_INIT_1:
		if (value)
			reset();
		break;
	}

	for (struct unit *unit = units; unit < units + UNITS; unit++) {
		if (offset == unit->length_register)
			unit->length = value;
		if (offset == unit->start_register)
			start_unit(unit);
	}
}

static struct model_window window = {
	.start = MODEL_RAM_BASE,
	.size = BRIDGE + BLOCK_BYTES,
	.read = read_register,
	.write = write_register,
};

static int runs_show(struct seq_file *file, void *unused)
{
	guard(raw_spinlock_irqsave)(&lock);

	for (struct run *run = runs; run < runs + run_count; run++)
		seq_printf(file, "%s %s %lld %lld\n", run->unit, run->outcome,
			   run->start, run->end);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(runs);

static int release_execute(void *unused, char *text)
{
	guard(raw_spinlock_irqsave)(&lock);

	for (struct unit *unit = units; unit < units + UNITS; unit++) {
		if (unit->length == HELD)
			unit->due = ktime_get();
	}
	arm_timer();
	return 0;
}

DEFINE_MODEL_COMMAND(release);

void __iomem *model_v3d_ioremap(struct platform_device *pdev, const char *name)
{
	struct resource *resource = platform_get_resource_byname(pdev, IORESOURCE_MEM, name);

	return model_devm_ioremap_resource(&pdev->dev, resource);
}
EXPORT_SYMBOL_GPL(model_v3d_ioremap);

unsigned long model_v3d_timeout(unsigned int ms)
{
	return msecs_to_jiffies(ms * timeout_factor);
}
EXPORT_SYMBOL_GPL(model_v3d_timeout);

static struct platform_device *add_device(void)
{
	const struct resource resources[] = {
		DEFINE_RES_MEM_NAMED(window.start + HUB, BLOCK_BYTES, "hub"),
		DEFINE_RES_MEM_NAMED(window.start + CORE, BLOCK_BYTES, "core0"),
		DEFINE_RES_MEM_NAMED(window.start + BRIDGE, BLOCK_BYTES, "bridge"),
		DEFINE_RES_IRQ(irq),
	};

	/* Without a device tree, a device is matched by the driver's name. */
	return platform_device_register_simple("v3d", PLATFORM_DEVID_NONE, resources,
					       ARRAY_SIZE(resources));
}

static void remove_hardware(void)
{
	hrtimer_cancel(&timer);
	model_window_remove(&window);
	model_irq_destroy(irq);
}

static int __init model_v3d_init(void)
{
	irq = model_irq_create();
	if (irq < 0)
		return irq;

	hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_HARD);
	timer.function = on_timer;
	model_window_add(&window);

	device = add_device();
	if (IS_ERR(device)) {
		remove_hardware();
		return PTR_ERR(device);
	}

	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("runs", 0400, directory, NULL, &runs_fops);
	debugfs_create_file("release", 0200, directory, NULL, &release_fops);
	return 0;
}
module_init(model_v3d_init);

static void __exit model_v3d_exit(void)
{
	debugfs_remove(directory);
	platform_device_unregister(device);
	remove_hardware();
}
module_exit(model_v3d_exit);

MODULE_DESCRIPTION("A model of Broadcom's V3D 4.2 for gpu_pmu's tests");
MODULE_LICENSE("GPL");
