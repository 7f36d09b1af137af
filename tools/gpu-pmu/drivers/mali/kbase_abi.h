/* SPDX-License-Identifier: GPL-2.0 */
/* What we use of the ioctls of Arm's kbase driver, whose headers no distribution has. */
#ifndef KBASE_ABI_H
#define KBASE_ABI_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* On /dev/maliN. Each front end refuses the other's request for the version. */
#define KBASE_JM_VERSION	_IOWR(0x80, 0, struct kbase_version)
#define KBASE_CSF_VERSION	_IOWR(0x80, 52, struct kbase_version)
#define KBASE_PROPERTIES	_IOW(0x80, 3, struct kbase_properties)
#define KBASE_ENUMERATE		_IOWR(0x80, 56, struct kbase_list)
#define KBASE_SET_UP		_IOWR(0x80, 57, union kbase_set_up)
/* On the reader that KBASE_SET_UP returns. */
#define KBASE_COMMAND		_IOW(0xbf, 0, struct kbase_command)
#define KBASE_GET_SAMPLE	_IOR(0xbf, 1, struct kbase_sample)
#define KBASE_PUT_SAMPLE	_IOW(0xbf, 16, struct kbase_sample)

struct kbase_version {
	__u16 major, minor;
};

/* The buffer gets unaligned pairs: a __u32 of 4 * ID + N, and a value of 2^N bytes. */
struct kbase_properties {
	__u64 buffer;
	__u32 size, flags;
};

#define KBASE_L2_FEATURES	29
#define KBASE_GPU_ID		55

struct kbase_list {
	__u32 item_size, count;
	__u64 items;
};

/* The first member of the items below. A list of requests or of metadata ends with type 0. */
enum kbase_item_type {
	KBASE_BLOCK_KIND	= 0x0000,
	KBASE_NR_CLOCKS		= 0x0002,
	KBASE_MODE		= 0x1000,
	KBASE_ENABLE		= 0x1001,
	KBASE_SAMPLE		= 0x2000,
	KBASE_CLOCKS		= 0x2001,
	KBASE_BLOCK		= 0x2002,
};

/* An item of KBASE_ENUMERATE's list. The last is all zeros, and so looks like an empty block. */
struct kbase_ability {
	__u16 type, version, padding[2];
	union {
		struct {
			__u8 kind, set;
			__u16 padding, nr_instances, nr_counters;
			__u64 mask[2];
		} block;
		__u32 nr_clocks;
	};
};

/* An item of KBASE_SET_UP's list. A KBASE_MODE that is otherwise 0 asks for samples on command. */
struct kbase_request {
	__u16 type, version, padding[2];
	__u8 block, unused[7];
	__u64 counters[2];
};

union kbase_set_up {
	struct {
		__u32 count, item_size;
		__u64 requests;
	} in;
	struct {
		__u32 item_size, mapping_size;
	} out;
};

#define KBASE_START		1
#define KBASE_SAMPLE_NOW	3

struct kbase_command {
	__u16 command, padding[3];
	__u64 tag;
};

/* @offset leads to a list of metadata in the reader's mapping. */
struct kbase_sample {
	__u64 sequence, offset;
};

#define KBASE_SAMPLE_FAILED	0x40000000

/* A block's states. Each means "for some of the sample's time". Releases before r45p0 set none. */
#define KBASE_BLOCK_ON		0x01
#define KBASE_BLOCK_OFF		0x02
#define KBASE_BLOCK_PROTECTED	0x20

struct kbase_metadata {
	__u16 type, version, padding[2];
	union {
		struct {
			__u64 start_ns, end_ns, sequence, tag;
			__u32 flags;
		} sample;
		struct {
			__u32 count, padding;
			__u64 cycles[4];
		} clocks;
		/* @offset leads to a __u64 for each counter: its rise since the last sample. */
		struct {
			__u8 kind, instance, set, padding;
			__u32 state, offset;
		} block;
	};
};

#endif
