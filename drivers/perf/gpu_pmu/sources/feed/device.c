// SPDX-License-Identifier: GPL-2.0
/* The feed device, through which a program is a source. The uapi header has its protocol. */

#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "feed.h"

/* There is no padding, so the layout is the same on 32 and 64 bits. */
static_assert(sizeof(struct gpu_pmu_feed_description) == 1336);
static_assert(sizeof(struct gpu_pmu_feed_request) == 16);
static_assert(sizeof(struct gpu_pmu_feed_reading) == 536);

static int feed_open(struct inode *inode, struct file *file)
{
	struct feed *feed = kzalloc(sizeof(*feed), GFP_KERNEL_ACCOUNT);

	if (!feed)
		return -ENOMEM;

	feed_init(feed);
	file->private_data = feed;
	return stream_open(inode, file);
}

static int feed_release(struct inode *inode, struct file *file)
{
	struct feed *feed = file->private_data;

	feed_detach(feed);
	mutex_destroy(&feed->read_lock);
	kfree(feed);
	return 0;
}

/* A request that cannot be copied stays for the next read. */
static ssize_t copy_request(struct feed *feed, char __user *buffer)
{
	struct feed_demand demand;
	int type = feed_next_request(feed, &demand);
	struct gpu_pmu_feed_request request = { .type = type, .events = demand.events };

	if (type <= 0)
		return type ?: -EAGAIN;
	if (copy_to_user(buffer, &request, sizeof(request)))
		return -EFAULT;

	feed_note_told(feed, &demand);
	return sizeof(request);
}

static ssize_t feed_read(struct file *file, char __user *buffer, size_t size, loff_t *position)
{
	struct feed *feed = file->private_data;
	struct feed_demand demand;
	ssize_t result;

	if (size < sizeof(struct gpu_pmu_feed_request))
		return feed_refuse("the buffer is too small for a request");

	do {
		if (mutex_lock_interruptible(&feed->read_lock))
			return -ERESTARTSYS;
		result = copy_request(feed, buffer);
		mutex_unlock(&feed->read_lock);
		if (result != -EAGAIN || (file->f_flags & O_NONBLOCK))
			return result;
	} while (!wait_event_interruptible(feed->requests, feed_next_request(feed, &demand)));
	return -ERESTARTSYS;
}

static int write_description(struct feed *feed, const char __user *buffer)
{
	struct gpu_pmu_feed_description *description = memdup_user(buffer, sizeof(*description));
	int err;

	if (IS_ERR(description))
		return PTR_ERR(description);

	if (description->type == GPU_PMU_FEED_DESCRIPTION)
		err = feed_attach(feed, description);
	else
		err = feed_refuse("it has the size of a description, but another type");
	kfree(description);
	return err;
}

static int write_reading(struct feed *feed, const char __user *buffer)
{
	struct gpu_pmu_feed_reading reading;

	if (copy_from_user(&reading, buffer, sizeof(reading)))
		return -EFAULT;
	if (reading.type != GPU_PMU_FEED_READING)
		return feed_refuse("it has the size of a reading, but another type");
	return feed_take_reading(feed, &reading);
}

static ssize_t feed_write(struct file *file, const char __user *buffer, size_t size,
			  loff_t *position)
{
	switch (size) {
	case sizeof(struct gpu_pmu_feed_description):
		return write_description(file->private_data, buffer) ?: (ssize_t)size;
	case sizeof(struct gpu_pmu_feed_reading):
		return write_reading(file->private_data, buffer) ?: (ssize_t)size;
	default:
		return feed_refuse("it has the size of neither a description nor a reading");
	}
}

static __poll_t feed_poll(struct file *file, poll_table *table)
{
	struct feed *feed = file->private_data;
	struct feed_demand demand;
	int type;

	poll_wait(file, &feed->requests, table);
	type = feed_next_request(feed, &demand);
	if (type < 0)
		return EPOLLHUP;
	return EPOLLOUT | EPOLLWRNORM | (type ? EPOLLIN | EPOLLRDNORM : 0);
}

static const struct file_operations feed_fops = {
	.owner = THIS_MODULE,
	.open = feed_open,
	.release = feed_release,
	.read = feed_read,
	.write = feed_write,
	.poll = feed_poll,
};

static struct miscdevice feed_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "gpu_pmu_feed",
	.fops = &feed_fops,
	.mode = 0600,
};

static int __init feed_module_init(void)
{
	int err = feed_watch_system() ?: misc_register(&feed_device);

	if (err)
		feed_unwatch_system();
	return err;
}
module_init(feed_module_init);

static void __exit feed_module_exit(void)
{
	misc_deregister(&feed_device);
	feed_unwatch_system();
}
module_exit(feed_module_exit);

MODULE_DESCRIPTION("A device through which a program is a source for gpu_pmu");
MODULE_LICENSE("GPL");
