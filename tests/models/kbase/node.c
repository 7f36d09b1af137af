// SPDX-License-Identifier: GPL-2.0
/* /dev/maliN: the handshake, the GPU's properties and the list of its counter blocks. */

#include <linux/fs.h>
#include <linux/log2.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "model.h"

#define VERSION_JM	0xc0048000
#define VERSION_CSF	0xc0048034
#define SET_FLAGS	0x40048001
#define PROPS		0x40108003
#define ENUM		0xc0108038
#define SETUP		0xc0108039

/* The argument of PROPS, and that of ENUM or SETUP. */
struct props_argument {
	u64 buffer;
	u32 size, flags;
};

struct list_argument {
	u32 words[2];
	u64 list;
};

enum { ENUM_BLOCK, ENUM_REQUEST, ENUM_CLOCKS };

struct enum_item {
	u16 type, version;
	u32 padding;
	union {
		struct {
			u8 type, set;
			u16 padding, instances, values;
			u64 mask[2];
		} block;
		struct {
			u16 type, padding;
			u32 versions;
		} request;
		u32 clocks;
	};
};

static_assert(sizeof(struct enum_item) == 32);

/* The GPU's lock protects the flags. */
struct node_file {
	struct gpu *gpu;
	unsigned int number;
	bool has_version, has_context;
};

static int check_version(struct node_file *node, u16 __user *argument)
{
	/* From the oldest release on, for a Job Manager and for CSF. */
	static const u8 minors[][NEWEST_RELEASE - OLDEST_RELEASE + 1] = {
		{ 33, 34, 35, 35, 35, 36, 36, 37, 38, 39, 40, 40, 42, 43, 45, 47 },
		{ 8, 10, 11, 12, 13, 16, 16, 17, 18, 20, 22, 22, 24, 27, 30, 31 },
	};
	struct gpu *gpu = node->gpu;
	u16 minor = minors[is_csf(gpu)][gpu->traits.release - OLDEST_RELEASE];
	u16 major = is_csf(gpu) ? 1 : 11, version[2];
	unsigned long flags;
	bool repeated;

	if (copy_from_user(version, argument, sizeof(version)))
		return -EFAULT;

	flags = gpu_lock(gpu);
	repeated = node->has_version;
	node->has_version = true;
	gpu_unlock(gpu, flags);
	if (repeated)
		return -EPERM;

	version[1] = version[0] == major ? min(version[1], minor) : minor;
	version[0] = major;
	return copy_to_user(argument, version, sizeof(version)) ? -EFAULT : 0;
}

static int make_context(struct node_file *node)
{
	unsigned long flags = gpu_lock(node->gpu);
	int err = node->has_version && !node->has_context ? 0 : -EPERM;

	if (!err) {
		node->has_context = true;
		node->gpu->truth.contexts++;
	}
	gpu_unlock(node->gpu, flags);
	return err;
}

static u8 *put_property(u8 *at, u32 id, unsigned int size, u64 value)
{
	__le32 key = cpu_to_le32(id * 4 + ilog2(size));
	__le64 bytes = cpu_to_le64(value);

	memcpy(at, &key, sizeof(key));
	memcpy(at + sizeof(key), &bytes, size);
	return at + sizeof(key) + size;
}

static int get_properties(struct gpu *gpu, void __user *user)
{
	const struct traits *traits = &gpu->traits;
	struct props_argument argument;
	u8 buffer[128], *end = buffer;
	unsigned long flags;

	if (copy_from_user(&argument, user, sizeof(argument)))
		return -EFAULT;

	flags = gpu_lock(gpu);
	end = put_property(end, 1, 4, traits->gpu_id >> 16);
	end = put_property(end, 2, 2, traits->gpu_id & 0xf);
	end = put_property(end, 6, 4, traits->devfreq ? 1000000 : 5000);
	end = put_property(end, 13, 1, 6);
	end = put_property(end, 15, 1, traits->slices);
	end = put_property(end, 25, 8, traits->cores);
	end = put_property(end, 29, 4, ilog2(traits->bus_bits) << 24 | 0x100206);
	end = put_property(end, 31, 4, (traits->slices - 1) << 8 | 1);
	end = put_property(end, 34, 4, is_csf(gpu) ? 0 : 7);
	end = put_property(end, 55, 8, traits->gpu_id);
	gpu_unlock(gpu, flags);

	if (argument.flags || (argument.size && argument.size < end - buffer))
		return -EINVAL;
	if (argument.size && copy_to_user(u64_to_user_ptr(argument.buffer), buffer, end - buffer))
		return -EFAULT;
	return end - buffer;
}

static int enumerate(struct gpu *gpu, struct list_argument __user *user)
{
	struct enum_item items[4 + NR_BLOCK_TYPES] = {
		{ .type = ENUM_REQUEST, .request = { .type = 0, .versions = 1 } },
		{ .type = ENUM_REQUEST, .request = { .type = 1, .versions = 1 } },
		{ .type = ENUM_CLOCKS, .clocks = gpu->traits.clocks },
	};
	struct list_argument argument;
	u32 count = 3;

	if (copy_from_user(&argument, user, sizeof(argument)))
		return -EFAULT;

	for (int type = 0; type < NR_BLOCK_TYPES; type++)
		if (block_instances(gpu, type))
			items[count++] = (struct enum_item) {
				.type = ENUM_BLOCK,
				.block.type = type,
				.block.instances = block_instances(gpu, type),
				.block.values = block_values(gpu),
				.block.mask = { U64_MAX, U64_MAX },
			};
	/* The last item is all zeros, and so looks like a block. */
	count++;

	if (!argument.list)
		return put_user(sizeof(*items), &user->words[0]) ?:
		       put_user(count, &user->words[1]);
	if (!argument.words[0] || argument.words[1] != count)
		return -EINVAL;
	if (copy_to_user(u64_to_user_ptr(argument.list), items, count * sizeof(*items)))
		return -EFAULT;
	return 0;
}

static int set_up(struct gpu *gpu, struct list_argument __user *user)
{
	struct list_argument argument;

	if (copy_from_user(&argument, user, sizeof(argument)))
		return -EFAULT;
	if (!argument.list || !argument.words[1])
		return -EINVAL;
	return reader_open(gpu, u64_to_user_ptr(argument.list), argument.words[0], user->words);
}

static long node_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct node_file *node = file->private_data;
	void __user *user = (void __user *)argument;
	struct gpu *gpu = node->gpu;
	unsigned long flags = gpu_lock(gpu);
	bool unbound = !gpu->bound || gpu->number != node->number;

	gpu->truth.calls_after_unbind += unbound;
	gpu_unlock(gpu, flags);
	if (unbound)
		return -ENODEV;

	if (command == (is_csf(gpu) ? VERSION_CSF : VERSION_JM))
		return check_version(node, user);
	if (command == SET_FLAGS)
		return make_context(node);
	if (command == PROPS)
		return get_properties(gpu, user);
	if (command == ENUM && gpu->traits.release >= 36)
		return enumerate(gpu, user);
	if (command == SETUP && gpu->traits.release >= 36)
		return set_up(gpu, user);
	/* kbase looks at any other number only on a file that has a context. */
	return node->has_context ? -ENOIOCTLCMD : -EPERM;
}

static int node_open(struct inode *inode, struct file *file)
{
	struct gpu *gpu = container_of(file->private_data, struct gpu, node);
	struct node_file *node = kzalloc(sizeof(*node), GFP_KERNEL);
	unsigned long flags;
	bool load_firmware;

	if (!node)
		return -ENOMEM;

	flags = gpu_lock(gpu);
	*node = (struct node_file) { .gpu = gpu, .number = gpu->number };
	gpu->truth.opens++;
	gpu->truth.open_nodes++;
	load_firmware = is_csf(gpu) && !gpu->firmware_loaded;
	gpu->firmware_loaded = true;
	gpu_unlock(gpu, flags);

	if (load_firmware)
		gpu_wake_once(gpu);
	file->private_data = node;
	return 0;
}

static int node_release(struct inode *inode, struct file *file)
{
	struct node_file *node = file->private_data;
	unsigned long flags = gpu_lock(node->gpu);

	node->gpu->truth.open_nodes--;
	gpu_unlock(node->gpu, flags);
	if (node->has_context)
		gpu_wake_once(node->gpu);
	kfree(node);
	return 0;
}

const struct file_operations node_fops = {
	.owner = THIS_MODULE,
	.open = node_open,
	.release = node_release,
	.unlocked_ioctl = node_ioctl,
};
