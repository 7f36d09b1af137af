/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* The numbers of gpu_pmu's events and the records of its feed device, which never change. */
#ifndef _UAPI_LINUX_GPU_PMU_H
#define _UAPI_LINUX_GPU_PMU_H

#include <linux/types.h>

/* For bits 0 to 7 of perf_event_attr.config. Times are in ns, traffic in bytes, energy in uJ. */
enum gpu_pmu_event {
	GPU_PMU_NO_EVENT		= 0x00,
	GPU_PMU_RENDER_BUSY		= 0x01,
	GPU_PMU_COPY_BUSY		= 0x02,
	GPU_PMU_MEDIA_BUSY		= 0x03,
	GPU_PMU_ANY_BUSY		= 0x04,
	GPU_PMU_GEOMETRY_BUSY		= 0x05,
	GPU_PMU_FRAGMENT_BUSY		= 0x06,
	GPU_PMU_COMPUTE_BUSY		= 0x07,
	GPU_PMU_SHADER_BUSY		= 0x08,
	GPU_PMU_TENSOR_BUSY		= 0x09,
	GPU_PMU_THROTTLED_TIME		= 0x0a,
	GPU_PMU_TEXTURE_READ		= 0x10,
	GPU_PMU_LOAD_STORE_READ		= 0x11,
	GPU_PMU_LOAD_STORE_WRITE	= 0x12,
	GPU_PMU_TILE_WRITE		= 0x13,
	GPU_PMU_MEMORY_READ		= 0x14,
	GPU_PMU_MEMORY_WRITE		= 0x15,
	GPU_PMU_MEMORY			= 0x16,
	GPU_PMU_PCIE_RX			= 0x17,
	GPU_PMU_PCIE_TX			= 0x18,
	GPU_PMU_LINK_RX			= 0x19,
	GPU_PMU_LINK_TX			= 0x1a,
	GPU_PMU_ENERGY			= 0x1b,
	GPU_PMU_INTERRUPTS		= 0x20,
	/* The core counts these three for every source. */
	GPU_PMU_SUSPENDED_TIME		= 0x21,
	GPU_PMU_RESETS			= 0x22,
	GPU_PMU_LOST_SAMPLES		= 0x23,
	/* Only a gpu_task PMU has this one. */
	GPU_PMU_TASK_JOBS		= 0x30,
};

/*
 * The partition of a split GPU that has what cannot be divided, such as energy. It must offer no
 * event that the other partitions have, since perf adds up all PMUs.
 */
#define GPU_PMU_WHOLE_GPU		255

/*
 * Through the feed device a program, the feeder, is the source of one partition for each
 * time that it has opened the device. It first writes a description. Then it reads
 * requests, and from each START until the next STOP it writes readings. Closing the
 * descriptor detaches the source, and a later feeder of the partition gets the same PMU.
 *
 * Each read() or write() moves one whole record, whose unused bytes are 0. poll() gives
 * POLLIN when there is a request. read() waits for one, unless O_NONBLOCK is set.
 *
 * EINVAL: the record is bad and has changed nothing. The kernel's log has the reason.
 * ENODEV: the GPU does not exist, or has been removed or unbound since. In the second
 *	case the source is detached, poll() gives POLLHUP, and only close() is left to do.
 * EEXIST: the partition has a source of the same name, or one that does not share.
 * ENOSPC: there are too many feeders or PMUs.
 *
 * A set of events has the bit 1ULL << EVENT for each, and arrays are indexed by event.
 */
#define GPU_PMU_FEED_PATH		"/dev/gpu_pmu_feed"

#define GPU_PMU_FEED_NR_EVENTS		64
#define GPU_PMU_FEED_MAX_FEEDERS	128
#define GPU_PMU_FEED_MAX_PARTITION	255
#define GPU_PMU_FEED_MIN_DELAY_NS	1000000ULL
#define GPU_PMU_FEED_MAX_DELAY_NS	60000000000ULL
#define GPU_PMU_FEED_MAX_RATE		(1ULL << 48)

/* The first member of each record. */
enum gpu_pmu_feed_type {
	/* From the feeder */
	GPU_PMU_FEED_DESCRIPTION	= 1,
	GPU_PMU_FEED_READING		= 2,
	/* To the feeder */
	GPU_PMU_FEED_START		= 3,
	GPU_PMU_FEED_WANT		= 4,
	GPU_PMU_FEED_STOP		= 5,
};

/* How busy time is arrived at. Of a partition's sources, the lowest supplies an event. */
enum gpu_pmu_feed_method {
	GPU_PMU_FEED_COUNTER		= 0,
	GPU_PMU_FEED_OUTSTANDING	= 1,
	GPU_PMU_FEED_SAMPLED		= 2,
};

/**
 * struct gpu_pmu_feed_counter - a feeder's counter; all 0 for an event that it lacks
 * @mul: one count is @mul / @div of the event's unit. A bus counts beats, of that many bytes.
 * @div: see @mul
 * @max_rate: the most counts that a second can bring, from 1 to GPU_PMU_FEED_MAX_RATE.
 *	Counts beyond that are dropped, and raise lost-samples.
 */
struct gpu_pmu_feed_counter {
	__u32 mul;
	__u32 div;
	__aligned_u64 max_rate;
};

/*
 * The feeder sees the device as a whole, and its partition is 0. It shares the PMU with other such
 * sources, as gpu_pmu_sched is, and stands by while the device has a source for any one partition.
 */
#define GPU_PMU_FEED_WHOLE_DEVICE	(1U << 0)
/* It sees work that other sources cannot, so unless it is blind it goes before them all. */
#define GPU_PMU_FEED_PREFERRED		(1U << 1)
/*
 * It holds something that the GPU's driver frees when it is unbound. After POLLHUP, the
 * unbind therefore waits up to a second for this descriptor to be closed.
 */
#define GPU_PMU_FEED_HOLDS_DRIVER	(1U << 2)

/**
 * struct gpu_pmu_feed_description - a feeder's first record. Its strings end in a NUL.
 * @type: GPU_PMU_FEED_DESCRIPTION
 * @flags: GPU_PMU_FEED_WHOLE_DEVICE, GPU_PMU_FEED_PREFERRED, GPU_PMU_FEED_HOLDS_DRIVER
 * @partition: the partition's number within the device, up to GPU_PMU_FEED_MAX_PARTITION
 * @method: an &enum gpu_pmu_feed_method
 * @delay_ns: how late counts can arrive, from GPU_PMU_FEED_MIN_DELAY_NS to
 *	GPU_PMU_FEED_MAX_DELAY_NS. A feeder is blind while its last reading is older than
 *	this, so it should write at least twice as often.
 * @bus: "pci" or "platform"
 * @device: the GPU's name in /sys/bus/BUS/devices
 * @name: the source's name, of a-z, 0-9, - and _
 * @unseen: the kinds of work that it can never see: words of a-z, 0-9 and -, with a
 *	space between two. May be empty.
 * @counters: at least one, for events up to GPU_PMU_INTERRUPTS
 */
struct gpu_pmu_feed_description {
	__u32 type;
	__u32 flags;
	__u32 partition;
	__u32 method;
	__aligned_u64 delay_ns;
	char bus[16];
	char device[128];
	char name[16];
	char unseen[128];
	struct gpu_pmu_feed_counter counters[GPU_PMU_FEED_NR_EVENTS];
};

/**
 * struct gpu_pmu_feed_request - what the kernel asks of a feeder
 * @type: GPU_PMU_FEED_START: the first event was opened. Start counting, and then write
 *	a reading at once, for which the open waits up to a second. It marks the start, so
 *	its counts are dropped.
 *	GPU_PMU_FEED_WANT: @events has changed. A feeder that always counts everything
 *	ignores this. Any other starts the new counters, and writes a reading at once.
 *	GPU_PMU_FEED_STOP: the last event was closed. Leave the GPU alone. Readings are
 *	ignored until the next START has been read. START and STOP always alternate.
 * @reserved: 0
 * @events: the feeder's events that are open. It is empty for STOP, and if only other
 *	events of the PMU are open.
 */
struct gpu_pmu_feed_request {
	__u32 type;
	__u32 reserved;
	__aligned_u64 events;
};

/* From now until a reading without this flag, work may go uncounted. No readings are due. */
#define GPU_PMU_FEED_BLIND		(1U << 0)
/* From now until a reading without this flag, the GPU is suspended. Readings are still due. */
#define GPU_PMU_FEED_SUSPENDED		(1U << 1)
/* Counts may have been missed since the last reading. Raises lost-samples. */
#define GPU_PMU_FEED_LOST		(1U << 2)
/* The GPU was reset since the last reading. Raises resets and lost-samples. */
#define GPU_PMU_FEED_RESET		(1U << 3)
/* An open event that "counting" leaves out is about to begin, so its open goes on waiting. */
#define GPU_PMU_FEED_STARTING		(1U << 4)

/**
 * struct gpu_pmu_feed_reading - counts, and a sign of life even if they are all 0
 * @type: GPU_PMU_FEED_READING
 * @flags: GPU_PMU_FEED_BLIND, GPU_PMU_FEED_SUSPENDED, GPU_PMU_FEED_LOST, GPU_PMU_FEED_RESET,
 *	GPU_PMU_FEED_STARTING
 * @counting: the described events that the feeder counts from now on, usually all. Until the
 *	next reading, one that it leaves out is blind, or only doubtful if it has a count.
 * @counts: how far each described counter has advanced since the last reading
 * @time_ns: the writer's CLOCK_MONOTONIC up to which @counts are complete, such as just
 *	before the counters were read. Readers get @counts evenly, over as long a time as this
 *	has advanced by. If it is 0, the time of the write stands in.
 */
struct gpu_pmu_feed_reading {
	__u32 type;
	__u32 flags;
	__aligned_u64 counting;
	__aligned_u64 counts[GPU_PMU_FEED_NR_EVENTS];
	__aligned_u64 time_ns;
};

#endif /* _UAPI_LINUX_GPU_PMU_H */
