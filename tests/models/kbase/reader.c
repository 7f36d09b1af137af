// SPDX-License-Identifier: GPL-2.0
/* The counter readers of kinstr_prfcnt. Each has a file, a ring and a baseline of its own. */

#include <linux/anon_inodes.h>
#include <linux/bitmap.h>
#include <linux/math64.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "model.h"
#include "model_hrtimer.h"

#define CMD	0x4010bf00
#define GET	0x8010bf01
#define PUT	0x4010bf10

#define RING_SIZE	32
#define HEADER_VALUES	4
#define MAX_REQUESTS	16
#define MIN_PERIOD_NS	(100 * NSEC_PER_USEC)

#define FLAG_OVERFLOW	BIT(0)
#define FLAG_ERROR	BIT(30)

enum { CMD_START = 1, CMD_STOP, CMD_SAMPLE, CMD_DISCARD = 5 };
enum { REQUEST_MODE = 0x1000, REQUEST_ENABLE, REQUEST_SCOPE };
enum { ITEM_SAMPLE = 0x2000, ITEM_CLOCKS, ITEM_BLOCK };
enum { MANUAL, PERIODIC };

/* @what is the mode or the block type, and @value the period or the mask. */
struct request_item {
	u16 type, version;
	u32 padding;
	u8 what, set, more_padding[6];
	u64 value[2];
};

struct sample_item {
	u16 type, version;
	u32 padding;
	union {
		struct {
			u64 start, end, sequence, tag;
			u32 flags;
		} sample;
		struct {
			u32 count, padding;
			u64 cycles[4];
		} clocks;
		struct {
			u8 type, instance, set, padding;
			u32 state, offset;
		} block;
	};
};

static_assert(sizeof(struct request_item) == 32 && sizeof(struct sample_item) == 48);

/**
 * struct reader - what SETUP makes. The GPU's lock protects what changes.
 * @gpu: its device
 * @link: in the GPU's list, and empty after an unbind
 * @wanted: for each block type, the counters that were asked for
 * @period_ns: 0 in manual mode
 * @timer: takes the periodic samples
 * @queue: woken at each sample
 * @ring: what is mapped
 * @items_size: the bytes of a sample's items, which its values follow
 * @sample_size: the bytes of both
 * @written: samples made
 * @fetched: samples given out
 * @returned: samples put back
 * @started: it counts
 * @tag: that of the start, for periodic samples
 * @flags: for the next sample
 * @seen: whether counting has been on, off or both since the last sample
 * @since: the time of the last sample
 * @baseline: the counts at that time
 * @delta: the counts in the last sample that had no error
 */
struct reader {
	struct gpu *gpu;
	struct list_head link;
	unsigned long wanted[NR_BLOCK_TYPES][BITS_TO_LONGS(MAX_VALUES)];
	u32 period_ns;
	struct hrtimer timer;
	wait_queue_head_t queue;
	void *ring;
	size_t items_size, sample_size;
	u64 written, fetched, returned;
	bool started;
	u64 tag;
	u32 flags, seen;
	u64 since;
	struct counts baseline, delta;
};

static struct counts counts_so_far(const struct gpu *gpu)
{
	struct counts counts = { .clock_cycles = div_u64(gpu->truth.clock_millicycles, 1000) };

	for (int slot = 0; slot <= ANY_SLOT; slot++)
		counts.busy_cycles[slot] = div_u64(gpu->truth.busy_millicycles[slot], 1000);
	memcpy(counts.beats, gpu->truth.beats, sizeof(counts.beats));
	return counts;
}

static void take_delta(struct reader *reader)
{
	const struct counts *before = &reader->baseline;
	struct counts *delta = &reader->delta;

	*delta = counts_so_far(reader->gpu);
	delta->clock_cycles -= before->clock_cycles;
	for (int slot = 0; slot <= ANY_SLOT; slot++)
		delta->busy_cycles[slot] -= before->busy_cycles[slot];
	for (int bus = 0; bus < NR_BUSES; bus++)
		delta->beats[bus] -= before->beats[bus];
}

static void begin_interval(struct reader *reader)
{
	reader->baseline = counts_so_far(reader->gpu);
	reader->since = reader->gpu->now;
	reader->seen = reader->gpu->powered ? STATE_ON : STATE_OFF;
	reader->flags = 0;
}

void readers_note_state(struct gpu *gpu, u32 state)
{
	struct reader *reader;

	list_for_each_entry(reader, &gpu->readers, link)
		reader->seen |= state;
}

void readers_lose_counts(struct gpu *gpu)
{
	struct reader *reader;

	list_for_each_entry(reader, &gpu->readers, link) {
		reader->baseline = counts_so_far(gpu);
		/* kbase notes "on" only in a dump, and there was none. */
		reader->seen &= ~STATE_ON;
	}
}

/* kbase warns here, and frees the readers under their files. */
void readers_orphan(struct gpu *gpu)
{
	struct reader *reader, *next;

	gpu->truth.unbinds_with_reader += !list_empty(&gpu->readers);
	list_for_each_entry_safe(reader, next, &gpu->readers, link) {
		list_del_init(&reader->link);
		reader->started = false;
	}
}

static unsigned int listed_instances(const struct reader *reader, enum block_type type)
{
	return test_bit(0, reader->wanted[type]) ? block_instances(reader->gpu, type) : 0;
}

static size_t offset_of_sample(const struct reader *reader, u64 sequence)
{
	return sequence % RING_SIZE * reader->sample_size;
}

static void write_values(struct reader *reader, u64 *values, enum block_type type,
			 unsigned int instance)
{
	unsigned int counter = HEADER_VALUES;

	/* The header, which is no count and is not 0. */
	memset64(values, 0xffff, HEADER_VALUES);
	for_each_set_bit_from(counter, reader->wanted[type], block_values(reader->gpu))
		values[counter] = block_value(reader->gpu, type, instance, counter, &reader->delta);
}

static void write_blocks(struct reader *reader, struct sample_item *item, size_t offset)
{
	struct gpu *gpu = reader->gpu;

	for (int type = 0; type < NR_BLOCK_TYPES; type++) {
		for (int i = 0; i < listed_instances(reader, type); i++) {
			*item++ = (struct sample_item) {
				.type = ITEM_BLOCK,
				.block.type = type,
				.block.instance = i,
				.block.state = block_state(gpu, type, i, reader->seen),
				.block.offset = offset,
			};
			write_values(reader, reader->ring + offset, type, i);
			offset += block_values(gpu) * sizeof(u64);
		}
	}
}

/* A failed dump repeats the values before it, and what it should have held is lost. */
static void write_sample(struct reader *reader, u64 tag)
{
	size_t offset = offset_of_sample(reader, reader->written);
	struct sample_item *items = reader->ring + offset;
	struct gpu *gpu = reader->gpu;

	if (!gpu->failing)
		take_delta(reader);

	items[0] = (struct sample_item) {
		.type = ITEM_SAMPLE,
		.sample.start = gpu->failing ? 0 : reader->since,
		.sample.end = gpu->failing ? 0 : gpu->now,
		.sample.sequence = reader->written++,
		.sample.tag = tag,
		.sample.flags = reader->flags | (gpu->failing ? FLAG_ERROR : 0),
	};
	items[1] = (struct sample_item) { .type = ITEM_CLOCKS, .clocks.count = gpu->traits.clocks };
	/* The second clock is that of the shader cores, and slower. */
	for (int i = 0; i < gpu->traits.clocks; i++)
		items[1].clocks.cycles[i] = reader->delta.clock_cycles >> i;
	write_blocks(reader, &items[2], offset + reader->items_size);

	gpu->truth.samples++;
	gpu->truth.error_samples += gpu->failing;
	begin_interval(reader);
	wake_up_interruptible(&reader->queue);
}

/* The last place in the ring is kept for the stop. */
static int try_sample(struct reader *reader, u64 tag)
{
	struct gpu *gpu = reader->gpu;

	if (!gpu->jams && reader->written - reader->returned < RING_SIZE - 1) {
		write_sample(reader, tag);
		return 0;
	}

	gpu->jams -= !!gpu->jams;
	gpu->truth.overflows++;
	if (reader->period_ns)
		reader->flags |= FLAG_OVERFLOW;
	return -EBUSY;
}

static void wait_a_period(struct reader *reader)
{
	if (reader->started && reader->period_ns)
		hrtimer_start(&reader->timer, reader->period_ns, HRTIMER_MODE_REL);
}

static enum hrtimer_restart sample_periodically(struct hrtimer *timer)
{
	struct reader *reader = container_of(timer, struct reader, timer);
	unsigned long flags = gpu_lock(reader->gpu);

	if (reader->started && reader->gpu->traits.granted)
		try_sample(reader, reader->tag);
	wait_a_period(reader);
	gpu_unlock(reader->gpu, flags);
	return HRTIMER_NORESTART;
}

static int start(struct reader *reader, u64 tag)
{
	if (reader->started)
		return 0;
	if (reader->written - reader->returned == RING_SIZE)
		return -EBUSY;

	/* The hardware is programmed anew, which every reader sees as a time off. */
	begin_interval(reader);
	readers_note_state(reader->gpu, STATE_OFF);
	reader->started = true;
	reader->tag = tag;
	wait_a_period(reader);
	return 0;
}

static int stop(struct reader *reader, u64 tag)
{
	if (!reader->started)
		return -EINVAL;

	/* Older releases miss the last sample. */
	if (reader->gpu->traits.release >= 42)
		write_sample(reader, tag);
	reader->started = false;
	readers_note_state(reader->gpu, STATE_OFF);
	return 0;
}

static int command(struct reader *reader, u16 code, u64 tag)
{
	switch (code) {
	case CMD_START:
		return start(reader, tag);
	case CMD_STOP:
		return stop(reader, tag);
	case CMD_SAMPLE:
		return reader->started && !reader->period_ns ? try_sample(reader, tag) : -EINVAL;
	case CMD_DISCARD:
		if (reader->fetched == reader->returned)
			reader->returned = reader->written;
		reader->fetched = reader->written;
		return 0;
	}
	return -EINVAL;
}

static int get_sample(struct reader *reader, u64 *access)
{
	if (reader->written == reader->returned)
		return -EINVAL;
	if (reader->fetched != reader->returned)
		return -EBUSY;

	access[0] = reader->fetched++;
	access[1] = offset_of_sample(reader, access[0]);
	return 0;
}

static int put_sample(struct reader *reader, const u64 *access)
{
	if (reader->written == reader->returned || access[0] != reader->returned ||
	    access[1] != offset_of_sample(reader, access[0]))
		return -EINVAL;

	/* kbase can warn of a sample that is put back without having been got. */
	reader->gpu->truth.misuses += reader->fetched == reader->returned;
	reader->returned = reader->fetched;
	return 0;
}

static long reader_ioctl(struct file *file, unsigned int number, unsigned long address)
{
	struct reader *reader = file->private_data;
	void __user *user = (void __user *)address;
	u64 argument[2] = {};
	unsigned long flags;
	int err = -EINVAL;

	if (number != GET && copy_from_user(argument, user, sizeof(argument)))
		return -EFAULT;

	flags = gpu_lock(reader->gpu);
	if (list_empty(&reader->link)) {
		reader->gpu->truth.calls_after_unbind++;
		err = -ENODEV;
	} else if (number == CMD) {
		err = command(reader, argument[0], argument[1]);
	} else if (number == GET) {
		err = get_sample(reader, argument);
	} else if (number == PUT) {
		err = put_sample(reader, argument);
	}
	gpu_unlock(reader->gpu, flags);

	return number == GET && copy_to_user(user, argument, sizeof(argument)) ? -EFAULT : err;
}

static __poll_t reader_poll(struct file *file, poll_table *table)
{
	struct reader *reader = file->private_data;
	unsigned long flags;
	bool ready;

	poll_wait(file, &reader->queue, table);
	flags = gpu_lock(reader->gpu);
	ready = reader->written != reader->fetched;
	gpu_unlock(reader->gpu, flags);
	return ready ? EPOLLIN | EPOLLRDNORM : 0;
}

static int reader_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct reader *reader = file->private_data;

	return remap_vmalloc_range(vma, reader->ring, 0);
}

static void free_reader(struct reader *reader)
{
	vfree(reader->ring);
	kfree(reader);
}

static void close_reader(struct reader *reader)
{
	struct gpu *gpu = reader->gpu;
	unsigned long flags = gpu_lock(gpu);
	bool last = !list_empty(&reader->link) && list_is_singular(&gpu->readers);

	list_del(&reader->link);
	reader->started = false;
	gpu->truth.readers--;
	readers_note_state(gpu, STATE_OFF);
	if (last)
		gpu->failing = false;
	gpu_unlock(gpu, flags);

	hrtimer_cancel(&reader->timer);
	if (last && !is_csf(gpu))
		gpu_wake_once(gpu);
	free_reader(reader);
}

static int reader_release(struct inode *inode, struct file *file)
{
	close_reader(file->private_data);
	return 0;
}

static const struct file_operations reader_fops = {
	.owner = THIS_MODULE,
	.release = reader_release,
	.unlocked_ioctl = reader_ioctl,
	.poll = reader_poll,
	.mmap = reader_mmap,
};

static bool enable_counters(struct reader *reader, const struct request_item *request)
{
	DECLARE_BITMAP(mask, MAX_VALUES);
	unsigned int type = request->what;

	if (request->set || type >= NR_BLOCK_TYPES || !block_instances(reader->gpu, type))
		return false;

	bitmap_from_arr64(mask, request->value, MAX_VALUES);
	bitmap_set(mask, 0, HEADER_VALUES);
	bitmap_or(reader->wanted[type], reader->wanted[type], mask, MAX_VALUES);
	return true;
}

static bool choose_mode(struct reader *reader, const struct request_item *request, int *mode)
{
	if (request->what > PERIODIC || (*mode >= 0 && *mode != request->what))
		return false;

	*mode = request->what;
	if (*mode == PERIODIC)
		reader->period_ns = max_t(u64, request->value[0], MIN_PERIOD_NS);
	return *mode == MANUAL || request->value[0];
}

static int read_requests(struct reader *reader, const void __user *user, u32 count)
{
	struct request_item requests[MAX_REQUESTS];
	bool valid = true, enabled = false;
	int mode = -1;

	if (count < 2 || count > MAX_REQUESTS)
		return -EINVAL;
	if (copy_from_user(requests, user, count * sizeof(*requests)))
		return -EFAULT;

	for (int i = 0; valid && i < count; i++) {
		const struct request_item *request = &requests[i];

		if (request->version)
			valid = false;
		else if (i == count - 1)
			valid = !request->type;
		else if (request->type == REQUEST_MODE)
			valid = choose_mode(reader, request, &mode);
		else if (request->type == REQUEST_ENABLE)
			valid = enable_counters(reader, request);
		else
			valid = request->type == REQUEST_SCOPE;
		enabled |= request->type == REQUEST_ENABLE;
	}
	return valid && enabled && mode >= 0 ? 0 : -EINVAL;
}

static int make_ring(struct reader *reader, u32 __user *sizes)
{
	unsigned int blocks = 0;

	for (int type = 0; type < NR_BLOCK_TYPES; type++)
		blocks += listed_instances(reader, type);

	/* The sample's own item, the clocks and the end of the list come on top. */
	reader->items_size = (blocks + 3) * sizeof(struct sample_item);
	reader->sample_size = reader->items_size + blocks * block_values(reader->gpu) * sizeof(u64);
	reader->ring = vmalloc_user(RING_SIZE * reader->sample_size);
	if (!reader->ring)
		return -ENOMEM;
	return put_user(sizeof(struct sample_item), &sizes[0]) ?:
	       put_user(RING_SIZE * reader->sample_size, &sizes[1]);
}

/* The first reader needs the GPU, and no signal ends its wait for the arbiter. */
static int add_reader(struct reader *reader)
{
	struct gpu *gpu = reader->gpu;
	unsigned long flags = gpu_lock(gpu);
	bool first = list_empty(&gpu->readers), bound;

	if (first && !gpu->traits.granted) {
		gpu->truth.waiting_setups++;
		gpu_unlock(gpu, flags);
		wait_event(gpu->grant, READ_ONCE(gpu->traits.granted) || !READ_ONCE(gpu->bound));
		flags = gpu_lock(gpu);
		gpu->truth.waiting_setups--;
	}

	bound = gpu->bound;
	if (bound) {
		list_add(&reader->link, &gpu->readers);
		gpu->truth.readers++;
		gpu->truth.setups++;
	}
	gpu_unlock(gpu, flags);

	if (bound && first && !is_csf(gpu))
		gpu_wake_once(gpu);
	return bound ? 0 : -ENODEV;
}

/* Returns the reader's file descriptor. */
int reader_open(struct gpu *gpu, const void __user *requests, u32 count, u32 __user *sizes)
{
	struct reader *reader = kzalloc(sizeof(*reader), GFP_KERNEL);
	int result;

	if (!reader)
		return -ENOMEM;

	reader->gpu = gpu;
	init_waitqueue_head(&reader->queue);
	hrtimer_setup(&reader->timer, sample_periodically, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	result = read_requests(reader, requests, count) ?: make_ring(reader, sizes) ?:
		 add_reader(reader);
	if (result) {
		free_reader(reader);
		return result;
	}

	result = anon_inode_getfd("[mali_kinstr_prfcnt_desc]", &reader_fops, reader,
				  O_RDONLY | O_CLOEXEC);
	if (result < 0)
		close_reader(reader);
	return result;
}
