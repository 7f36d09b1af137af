// SPDX-License-Identifier: GPL-2.0
/*
 * The devices, rogue.N, and the driver that fetches their packets in batches.
 *
 * /sys/kernel/debug/model_rogue/rogue.N/ has "truth", and "control", which takes:
 *
 *   play ROUNDS ROUND_NS BATCH_NS;STEP;STEP...
 *	Wakes the GPU and goes through the steps once a round, in real time. Their
 *	packets are traced after each BATCH_NS and at the end, or never if it is 0.
 *	A batch in which work ended comes with an interrupt. Work that is left running
 *	keeps the GPU awake.
 *   submit
 *	Traces the submission of a job that the firmware does not start.
 *   interrupt
 *	Raises an interrupt that no work has caused, as for power management.
 *   fetch
 *	Traces the packets that are waiting, and does not wake the GPU.
 */

#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/interrupt.h>
#include <linux/mod_devicetable.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/pm_runtime.h>
#include <linux/sched/clock.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "firmware.h"
#include "model_command.h"
#include "model_io.h"

#define MAX_GPUS	2
#define MAX_STEPS	256
#define AUTOSUSPEND_MS	20
/* From the firmware's interrupt to the driver's bottom half. */
#define LATENCY_NS	(300 * NSEC_PER_USEC)

static unsigned int gpus = 1;
module_param(gpus, uint, 0444);
MODULE_PARM_DESC(gpus, "Number of GPUs (1 or 2)");

static bool tracing = true;
module_param(tracing, bool, 0644);
MODULE_PARM_DESC(tracing, "The driver's EnableFTraceGPU setting");

static bool runtime_pm = true;
module_param(runtime_pm, bool, 0444);
MODULE_PARM_DESC(runtime_pm, "Use runtime PM, which the real driver leaves to each platform");

static bool has_irq = true;
module_param(has_irq, bool, 0444);
MODULE_PARM_DESC(has_irq, "List the interrupt among the device's resources");

static char *stamp_clock = "sched";
module_param_named(clock, stamp_clock, charp, 0444);
MODULE_PARM_DESC(clock, "The timestamps' clock: sched, mono (as in release 23.3) or mono_raw");

static long sched_ahead_us;
module_param(sched_ahead_us, long, 0644);
MODULE_PARM_DESC(sched_ahead_us, "If not 0, sched_clock() is CLOCK_MONOTONIC plus this");

/**
 * struct rogue_gpu - a GPU, which outlasts its driver
 * @pdev: its device
 * @dir: its files, while it is bound
 * @irq: its interrupt
 * @lock: protects the rest, and is held over a whole command. Process context.
 * @fw: its firmware
 * @held_awake: work is running, and has a runtime PM reference between two plays
 * @fetched: the ordinal of the last packet traced
 * @interrupts: how often @irq was raised
 * @latency: the longest that a packet of the latest play took to be traced
 */
struct rogue_gpu {
	struct platform_device *pdev;
	struct dentry *dir;
	int irq;
	struct mutex lock; /* outside runtime PM and the probes */
	struct rogue_firmware fw;
	bool held_awake;
	u32 fetched;
	u64 interrupts;
	s64 latency;
};

static struct rogue_gpu all_gpus[MAX_GPUS];
static const struct rogue_tracer *tracer;
static struct dentry *debugfs_root;

u64 rogue_sched_clock(void)
{
	s64 ahead_us = READ_ONCE(sched_ahead_us);

	return ahead_us ? ktime_get_mono_fast_ns() + ahead_us * NSEC_PER_USEC : sched_clock();
}
EXPORT_SYMBOL_GPL(rogue_sched_clock);

static u64 driver_clock(void)
{
	if (!strcmp(stamp_clock, "mono"))
		return ktime_get_ns();
	if (!strcmp(stamp_clock, "mono_raw"))
		return ktime_get_raw_ns();
	return rogue_sched_clock();
}

/* As in the real driver, a gap shows only when the next packet comes. */
static void fetch(struct rogue_gpu *gpu)
{
	struct rogue_packet packet;

	while (kfifo_get(&gpu->fw.ring, &packet)) {
		if (tracer && packet.ordinal != gpu->fetched + 1)
			tracer->gap(gpu->pdev->id, gpu->fetched, packet.ordinal);
		if (tracer)
			tracer->work(gpu->pdev->id, &packet);
		gpu->fetched = packet.ordinal;
		gpu->latency = max_t(s64, gpu->latency, driver_clock() - packet.timestamp);
	}
}

static void sleep_until(u64 time)
{
	s64 left;

	while ((left = time - driver_clock()) > 0)
		fsleep(div_u64(left, NSEC_PER_USEC) + 1);
}

static void interrupt(struct rogue_gpu *gpu)
{
	gpu->interrupts++;
	model_irq_raise(gpu->irq);
}

static void end_batch(struct rogue_gpu *gpu, u64 time)
{
	sleep_until(time + LATENCY_NS);
	if (gpu->fw.completed)
		interrupt(gpu);
	gpu->fw.completed = false;
	fetch(gpu);
}

/* The real driver also names the kind of work, in other words than its packets use. */
static void submit(struct rogue_gpu *gpu, const struct rogue_step *step, u32 first_job)
{
	if (step->edge != ROGUE_BEGIN || step->fate > ROGUE_DROPPED)
		return;
	if (tracer && READ_ONCE(tracing))
		tracer->submission(gpu->pdev->id, "GEOM", first_job + step->job);
}

static void run_rounds(struct rogue_gpu *gpu, const struct rogue_step *steps, int nr_steps,
		       u32 rounds, u64 round_ns, u64 batch_ns)
{
	u64 start = driver_clock(), batch_end = start + batch_ns;

	gpu->latency = 0;
	for (u32 round = 0; round < rounds; round++, start += round_ns) {
		for (int i = 0; i < nr_steps; i++) {
			for (; batch_ns && batch_end < start + steps[i].at; batch_end += batch_ns)
				end_batch(gpu, batch_end);
			submit(gpu, &steps[i], round * MAX_STEPS);
			rogue_firmware_step(&gpu->fw, &steps[i], start, round * MAX_STEPS,
					    READ_ONCE(tracing));
		}
	}

	for (; batch_ns && batch_end < start; batch_end += batch_ns)
		end_batch(gpu, batch_end);
	sleep_until(start);
	if (batch_ns)
		end_batch(gpu, start);
}

static int play(struct rogue_gpu *gpu, char *text)
{
	struct device *dev = &gpu->pdev->dev;
	int nr_steps = 0, err = 0;
	struct rogue_step *steps;
	u64 round_ns, batch_ns;
	u32 rounds;

	if (sscanf(strsep(&text, ";"), "play %u %llu %llu", &rounds, &round_ns, &batch_ns) != 3)
		return -EINVAL;

	steps = kcalloc(MAX_STEPS, sizeof(*steps), GFP_KERNEL);
	if (!steps)
		return -ENOMEM;

	for (; !err && text; nr_steps++) {
		if (nr_steps == MAX_STEPS || rogue_step_parse(strsep(&text, ";"), &steps[nr_steps]))
			err = -EINVAL;
		else if (steps[nr_steps].at > round_ns)
			err = -ERANGE;
	}

	if (!err && runtime_pm && !gpu->held_awake)
		err = pm_runtime_resume_and_get(dev);
	if (!err)
		run_rounds(gpu, steps, nr_steps, rounds, round_ns, batch_ns);
	if (!err)
		gpu->held_awake = runtime_pm && gpu->fw.running[ROGUE_ANY];
	if (!err && runtime_pm && !gpu->held_awake) {
		pm_runtime_mark_last_busy(dev);
		pm_runtime_put_autosuspend(dev);
	}
	kfree(steps);
	return err;
}

static int control_execute(void *data, char *text)
{
	struct rogue_gpu *gpu = data;
	int err = 0;

	mutex_lock(&gpu->lock);
	if (sysfs_streq(text, "fetch"))
		fetch(gpu);
	else if (sysfs_streq(text, "interrupt"))
		interrupt(gpu);
	else if (sysfs_streq(text, "submit"))
		tracer->submission(gpu->pdev->id, "CDM", U32_MAX);
	else
		err = play(gpu, text);
	mutex_unlock(&gpu->lock);
	return err;
}

DEFINE_MODEL_COMMAND(control);

static int truth_show(struct seq_file *file, void *unused)
{
	struct rogue_gpu *gpu = file->private;

	mutex_lock(&gpu->lock);
	rogue_firmware_show_truth(&gpu->fw, file);
	seq_printf(file, "interrupts %llu\n", gpu->interrupts);
	seq_printf(file, "latency %lld\n", gpu->latency);
	seq_printf(file, "probed %u\n", tracer ? tracer->probed() : 0);
	mutex_unlock(&gpu->lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

static irqreturn_t rogue_interrupt(int irq, void *gpu)
{
	return IRQ_HANDLED;
}

static void remove_files(void *data)
{
	struct rogue_gpu *gpu = data;

	debugfs_remove(gpu->dir);
	if (gpu->held_awake)
		pm_runtime_put_noidle(&gpu->pdev->dev);
	gpu->held_awake = false;
}

static int rogue_probe(struct platform_device *pdev)
{
	struct rogue_gpu *gpu = &all_gpus[pdev->id];
	struct device *dev = &pdev->dev;
	int err = devm_request_irq(dev, gpu->irq, rogue_interrupt, 0, dev_name(dev), gpu);

	/* The real driver has no runtime PM callbacks either. A power domain does the work. */
	if (!err && runtime_pm) {
		pm_runtime_set_suspended(dev);
		pm_runtime_set_autosuspend_delay(dev, AUTOSUSPEND_MS);
		pm_runtime_use_autosuspend(dev);
		err = devm_pm_runtime_enable(dev);
	}
	if (err)
		return err;

	gpu->dir = debugfs_create_dir(dev_name(dev), debugfs_root);
	debugfs_create_file("control", 0200, gpu->dir, gpu, &control_fops);
	debugfs_create_file("truth", 0444, gpu->dir, gpu, &truth_fops);
	return devm_add_action_or_reset(dev, remove_files, gpu);
}

static const struct platform_device_id rogue_ids[] = {
	{ .name = "rogue" },
	{}
};

static struct platform_driver rogue_driver = {
	.probe = rogue_probe,
	.id_table = rogue_ids,
	.driver.name = "pvrsrvkm",
};

/* Set while a release has the driver. */
static unsigned long registered;

int rogue_driver_register(struct module *owner, const struct rogue_tracer *release_tracer)
{
	int err;

	if (test_and_set_bit(0, &registered))
		return -EBUSY;

	tracer = release_tracer;
	rogue_driver.driver.owner = owner;
	rogue_driver.driver.bus = &platform_bus_type;
	err = driver_register(&rogue_driver.driver);
	if (err)
		clear_bit(0, &registered);
	return err;
}
EXPORT_SYMBOL_GPL(rogue_driver_register);

void rogue_driver_unregister(void)
{
	platform_driver_unregister(&rogue_driver);
	clear_bit(0, &registered);
}
EXPORT_SYMBOL_GPL(rogue_driver_unregister);

static int add_gpu(struct rogue_gpu *gpu, int id)
{
	struct resource irq = { .flags = IORESOURCE_IRQ };

	mutex_init(&gpu->lock);
	INIT_KFIFO(gpu->fw.ring);
	gpu->irq = model_irq_create();
	if (gpu->irq < 0)
		return gpu->irq;

	irq.start = gpu->irq;
	irq.end = gpu->irq;
	gpu->pdev = platform_device_register_simple(rogue_ids->name, id, &irq, has_irq);
	return PTR_ERR_OR_ZERO(gpu->pdev);
}

static void rogue_exit(void)
{
	for (int id = 0; id < MAX_GPUS; id++) {
		platform_device_unregister(all_gpus[id].pdev);
		if (all_gpus[id].irq > 0)
			model_irq_destroy(all_gpus[id].irq);
	}
	debugfs_remove(debugfs_root);
}
module_exit(rogue_exit);

static int __init rogue_init(void)
{
	int err = 0;

	if (!gpus || gpus > MAX_GPUS)
		return -EINVAL;

	debugfs_root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	for (int id = 0; !err && id < gpus; id++)
		err = add_gpu(&all_gpus[id], id);
	if (err)
		rogue_exit();
	return err;
}
module_init(rogue_init);

MODULE_DESCRIPTION("A model of a PowerVR Rogue and its firmware's timing events");
MODULE_LICENSE("GPL");
