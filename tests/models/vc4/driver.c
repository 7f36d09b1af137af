// SPDX-License-Identifier: GPL-2.0
/*
 * A stand-in for vc4, the driver of the Raspberry Pi 0 to 3. Each module that
 * includes this supplies the trace_vc4_*() functions.
 *
 * As in the real driver, the GPU is a component: vc4_v3d.0 has the runtime PM,
 * and vc4-drm.0 has the DRM device. A job passes through the binner and then the
 * renderer, each of which takes one job at a time.
 *
 * /sys/kernel/debug/model_vc4/truth has lines of NAME VALUE. An inner bound runs
 * from after a job's first tracepoint until before its second, or until the power
 * goes. An outer bound encloses both. Write to "command", beside it:
 *
 * submit BIN RENDER	Queues a job. Each length is in nanoseconds, or "held".
 *			BIN is "none" for a job without a bin list.
 * release bin|render	Finishes the held job that is running there
 * reset		Does what the real driver does when either queue hangs
 * wait			Returns when every job has finished
 */

#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_gem.h>
#include <drm/drm_ioctl.h>
#include <linux/component.h>
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/pm_runtime.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "compat.h"
#include "model_command.h"
#include "truth.h"

#define AUTOSUSPEND_MS	40
#define HELD		KTIME_MAX
#define NO_LIST		(-1)
/* Where the control lists would be. */
#define LIST_ADDRESS	0x10000
#define LIST_SIZE	0x100

struct job {
	struct list_head link;
	u64 seqno;
	s64 length[NR_STAGES];
};

struct queue {
	/* The first is on the hardware. */
	struct list_head jobs;
	struct hrtimer timer;
	ktime_t ends;
};

static struct platform_device *v3d, *master;
static struct dentry *directory;
static DECLARE_WAIT_QUEUE_HEAD(all_finished);
static atomic_t suspends;

/* Orders commands, binding and the freeing of jobs, and protects these. Process context. */
static DEFINE_MUTEX(control_lock);
/* NULL while unbound. It changes only while the queues are empty, so a job may read it. */
static struct drm_device *bound_drm;
static u64 last_seqno;
/* Together they hold one runtime PM reference, so that a reset can drop it. */
static unsigned int nr_jobs;

/* Protects the queues, the finished jobs and the truth. Any context. */
static DEFINE_RAW_SPINLOCK(job_lock);
static struct queue queues[NR_STAGES];
static LIST_HEAD(finished_jobs);
static struct bound inner, outer;

static void free_finished_jobs(struct work_struct *work)
{
	struct job *job, *next;
	LIST_HEAD(jobs);

	mutex_lock(&control_lock);
	raw_spin_lock_irq(&job_lock);
	list_splice_init(&finished_jobs, &jobs);
	raw_spin_unlock_irq(&job_lock);

	list_for_each_entry_safe(job, next, &jobs, link) {
		kfree(job);
		WRITE_ONCE(nr_jobs, nr_jobs - 1);
		if (!nr_jobs) {
			pm_runtime_mark_last_busy(&v3d->dev);
			pm_runtime_put_autosuspend(&v3d->dev);
		}
	}
	mutex_unlock(&control_lock);
	wake_up_all(&all_finished);
}

static DECLARE_WORK(free_work, free_finished_jobs);

static struct job *first_job(enum stage stage)
{
	return list_first_entry_or_null(&queues[stage].jobs, struct job, link);
}

static void start(enum stage stage, struct job *job)
{
	struct queue *queue = &queues[stage];

	bound_set(&outer, stage, true);
	trace_vc4_submit_cl(bound_drm, stage == RENDER, job->seqno, LIST_ADDRESS,
			    LIST_ADDRESS + LIST_SIZE);
	bound_set(&inner, stage, true);

	queue->ends = job->length[stage] == HELD ? HELD : ktime_get() + job->length[stage];
	if (queue->ends != HELD)
		hrtimer_start(&queue->timer, queue->ends, HRTIMER_MODE_ABS_HARD);
}

static void pass_to_renderer(struct job *job)
{
	list_move_tail(&job->link, &queues[RENDER].jobs);
	if (first_job(RENDER) == job)
		start(RENDER, job);
}

static void feed_binner(void)
{
	struct job *job;

	while ((job = first_job(BIN)) && job->length[BIN] == NO_LIST)
		pass_to_renderer(job);
	if (job)
		start(BIN, job);
}

static void finish(enum stage stage)
{
	struct job *job = first_job(stage);

	bound_set(&inner, stage, false);
	if (stage == BIN)
		trace_vc4_bcl_end_irq(bound_drm, job->seqno);
	else
		trace_vc4_rcl_end_irq(bound_drm, job->seqno);
	bound_set(&outer, stage, false);

	if (stage == BIN) {
		pass_to_renderer(job);
		feed_binner();
		return;
	}
	list_move_tail(&job->link, &finished_jobs);
	if (first_job(RENDER))
		start(RENDER, first_job(RENDER));
	schedule_work(&free_work);
}

/* It stands for the interrupt. A timer that a reset has overtaken finds nothing due. */
static enum hrtimer_restart job_timer(struct hrtimer *timer)
{
	enum stage stage = container_of(timer, struct queue, timer) - queues;
	unsigned long flags;

	raw_spin_lock_irqsave(&job_lock, flags);
	if (inner.busy[stage] && ktime_get() >= queues[stage].ends)
		finish(stage);
	raw_spin_unlock_irqrestore(&job_lock, flags);
	return HRTIMER_NORESTART;
}

static void stop_hardware(void)
{
	raw_spin_lock_irq(&job_lock);
	bound_set(&inner, BIN, false);
	bound_set(&inner, RENDER, false);
	raw_spin_unlock_irq(&job_lock);
}

/*
 * Whichever queue hung, the binner's job goes to the back of its queue with no
 * end event, and the renderer's job is reported as finished.
 */
static void reset(void)
{
	stop_hardware();
	if (nr_jobs) {
		pm_runtime_put_sync_suspend(&v3d->dev);
		pm_runtime_get_sync(&v3d->dev);
	}

	raw_spin_lock_irq(&job_lock);
	list_rotate_left(&queues[BIN].jobs);
	feed_binner();
	if (first_job(RENDER))
		finish(RENDER);
	raw_spin_unlock_irq(&job_lock);
}

static int parse_length(const char *word, enum stage stage, s64 *length)
{
	if (!strcmp(word, "held"))
		*length = HELD;
	else if (stage == BIN && !strcmp(word, "none"))
		*length = NO_LIST;
	else if (kstrtos64(word, 10, length) || *length < 0)
		return -EINVAL;
	return 0;
}

static int submit(const char *bin, const char *render)
{
	struct job *job = kzalloc(sizeof(*job), GFP_KERNEL);
	int ret;

	if (!job)
		return -ENOMEM;
	ret = parse_length(bin, BIN, &job->length[BIN]) ?:
	      parse_length(render, RENDER, &job->length[RENDER]);
	if (!ret) {
		trace_vc4_submit_cl_ioctl(bound_drm, job->length[BIN] == NO_LIST ? 0 : LIST_SIZE,
					  0, 1);
		ret = nr_jobs ? 0 : pm_runtime_resume_and_get(&v3d->dev);
	}
	if (ret) {
		kfree(job);
		return ret;
	}
	WRITE_ONCE(nr_jobs, nr_jobs + 1);
	job->seqno = ++last_seqno;

	raw_spin_lock_irq(&job_lock);
	list_add_tail(&job->link, &queues[BIN].jobs);
	if (first_job(BIN) == job)
		feed_binner();
	raw_spin_unlock_irq(&job_lock);
	return 0;
}

static int release(enum stage stage)
{
	bool held;

	raw_spin_lock_irq(&job_lock);
	held = inner.busy[stage] && queues[stage].ends == HELD;
	if (held)
		finish(stage);
	raw_spin_unlock_irq(&job_lock);
	return held ? 0 : -ESRCH;
}

static int command_execute(void *unused, char *text)
{
	char bin[24], render[24];
	int ret = 0;

	if (sysfs_streq(text, "wait"))
		return wait_event_interruptible(all_finished, !READ_ONCE(nr_jobs));

	mutex_lock(&control_lock);
	if (!bound_drm)
		ret = -ENODEV;
	else if (sscanf(text, "submit %23s %23s", bin, render) == 2)
		ret = submit(bin, render);
	else if (sysfs_streq(text, "release bin"))
		ret = release(BIN);
	else if (sysfs_streq(text, "release render"))
		ret = release(RENDER);
	else if (sysfs_streq(text, "reset"))
		reset();
	else
		ret = -EINVAL;
	mutex_unlock(&control_lock);
	return ret;
}

DEFINE_MODEL_COMMAND(command);

static int truth_show(struct seq_file *out, void *unused)
{
	struct bound inner_now, outer_now;

	raw_spin_lock_irq(&job_lock);
	bound_update(&inner);
	bound_update(&outer);
	inner_now = inner;
	outer_now = outer;
	raw_spin_unlock_irq(&job_lock);

	bound_show(out, &inner_now, "inner");
	bound_show(out, &outer_now, "outer");
	seq_printf(out, "suspends %d\n", atomic_read(&suspends));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

/* Runtime PM begins only here, which can be long after the device was bound to its driver. */
static int v3d_bind(struct device *dev, struct device *master_dev, void *drm)
{
	int ret = devm_pm_runtime_enable(dev) ?: pm_runtime_resume_and_get(dev);

	if (ret)
		return ret;
	pm_runtime_use_autosuspend(dev);
	pm_runtime_set_autosuspend_delay(dev, AUTOSUSPEND_MS);
	pm_runtime_put_autosuspend(dev);

	mutex_lock(&control_lock);
	bound_drm = drm;
	last_seqno = 0;
	mutex_unlock(&control_lock);
	return 0;
}

/* Jobs in flight get no end event. */
static void v3d_unbind(struct device *dev, struct device *master_dev, void *drm)
{
	mutex_lock(&control_lock);
	stop_hardware();
	raw_spin_lock_irq(&job_lock);
	for (int stage = 0; stage < NR_STAGES; stage++) {
		list_splice_init(&queues[stage].jobs, &finished_jobs);
		bound_set(&outer, stage, false);
	}
	raw_spin_unlock_irq(&job_lock);
	bound_drm = NULL;
	mutex_unlock(&control_lock);

	for (int stage = 0; stage < NR_STAGES; stage++)
		hrtimer_cancel(&queues[stage].timer);
	schedule_work(&free_work);
	flush_work(&free_work);
}

static const struct component_ops v3d_ops = {
	.bind = v3d_bind,
	.unbind = v3d_unbind,
};

static int v3d_probe(struct platform_device *pdev)
{
	return component_add(&pdev->dev, &v3d_ops);
}

static REMOVE_RESULT v3d_remove(struct platform_device *pdev)
{
	component_del(&pdev->dev, &v3d_ops);
	return (REMOVE_RESULT)0;
}

static int v3d_suspend(struct device *dev)
{
	atomic_inc(&suspends);
	return 0;
}

static int v3d_resume(struct device *dev)
{
	return 0;
}

static const struct dev_pm_ops v3d_pm_ops = {
	RUNTIME_PM_OPS(v3d_suspend, v3d_resume, NULL)
};

static struct platform_driver v3d_driver = {
	.driver = { .name = "vc4_v3d", .pm = &v3d_pm_ops },
	.probe = v3d_probe,
	.remove = v3d_remove,
};

DEFINE_DRM_GEM_FOPS(node_fops);

static const struct drm_driver drm_driver = {
	.driver_features = DRIVER_GEM | DRIVER_RENDER,
	.name = "vc4",
	.desc = "Stand-in for vc4",
	.fops = &node_fops,
};

static int master_bind(struct device *dev)
{
	struct drm_device *drm = drm_dev_alloc(&drm_driver, dev);
	int ret;

	if (IS_ERR(drm))
		return PTR_ERR(drm);
	dev_set_drvdata(dev, drm);
	ret = component_bind_all(dev, drm);
	if (ret)
		goto put;
	ret = drm_dev_register(drm, 0);
	if (!ret)
		return 0;

	component_unbind_all(dev, drm);
put:
	drm_dev_put(drm);
	return ret;
}

static void master_unbind(struct device *dev)
{
	struct drm_device *drm = dev_get_drvdata(dev);

	drm_dev_unplug(drm);
	component_unbind_all(dev, drm);
	drm_dev_put(drm);
}

static const struct component_master_ops master_ops = {
	.bind = master_bind,
	.unbind = master_unbind,
};

static int master_probe(struct platform_device *pdev)
{
	struct component_match *match = NULL;

	component_match_add(&pdev->dev, &match, component_compare_dev, &v3d->dev);
	return component_master_add_with_match(&pdev->dev, &master_ops, match);
}

static REMOVE_RESULT master_remove(struct platform_device *pdev)
{
	component_master_del(&pdev->dev, &master_ops);
	return (REMOVE_RESULT)0;
}

static struct platform_driver master_driver = {
	.driver.name = "vc4-drm",
	.probe = master_probe,
	.remove = master_remove,
};

static struct platform_driver *const drivers[] = { &v3d_driver, &master_driver };

static int __init model_vc4_init(void)
{
	int ret;

	for (int stage = 0; stage < NR_STAGES; stage++) {
		INIT_LIST_HEAD(&queues[stage].jobs);
		hrtimer_setup(&queues[stage].timer, job_timer, CLOCK_MONOTONIC,
			      HRTIMER_MODE_ABS_HARD);
	}

	v3d = platform_device_register_simple("vc4_v3d", 0, NULL, 0);
	if (IS_ERR(v3d))
		return PTR_ERR(v3d);
	master = platform_device_register_simple("vc4-drm", 0, NULL, 0);
	ret = PTR_ERR_OR_ZERO(master) ?: platform_register_drivers(drivers, ARRAY_SIZE(drivers));
	if (ret) {
		platform_device_unregister(master);
		platform_device_unregister(v3d);
		return ret;
	}

	directory = debugfs_create_dir("model_vc4", NULL);
	debugfs_create_file("command", 0200, directory, NULL, &command_fops);
	debugfs_create_file("truth", 0444, directory, NULL, &truth_fops);
	return 0;
}
module_init(model_vc4_init);

static void __exit model_vc4_exit(void)
{
	debugfs_remove(directory);
	platform_driver_unregister(&v3d_driver);
	platform_driver_unregister(&master_driver);
	platform_device_unregister(master);
	platform_device_unregister(v3d);
}
module_exit(model_vc4_exit);
