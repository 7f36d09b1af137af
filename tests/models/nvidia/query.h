/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the stand-in for NVIDIA's driver tells the stand-in for its library, in tests/models/nvml.
 * Each entry point makes one query under its own name, and gets all that is known of a GPU.
 */
#ifndef MODEL_NVIDIA_QUERY_H
#define MODEL_NVIDIA_QUERY_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define MAX_GPUS	8
/* The whole GPU, and then its MIG instances. */
#define NR_UNITS	8
#define MAX_PERIODS	64
#define MAX_PROCESSES	16
#define NAME_SIZE	48

/* GPU n is device n of this bus. */
#define GPU_DOMAIN	0x200
#define GPU_BUS		0x1a
#define GPU_VENDOR_ID	0x10de
#define GPU_DEVICE_ID	0x2330

/* A status that makes a query succeed, and its metrics NaN. */
#define STATUS_NAN	1000

enum engine {
	GRAPHICS,
	DRAM,
	DECODER,
	JPEG = DECODER + 8,
	ENCODER = JPEG + 8,
	NR_ENGINES = ENCODER + 4,
};

/* tests/harness/nvidia.py explains these. */
struct traits {
	__u64 gpm, gpm_dram, refresh_ms, period_ms, periods, mig, mig_dram_of_whole;
	__u64 decoders, jpegs, encoders, bus_bits, memory_mhz, max_memory_mhz, mhz;
	__u64 celsius, milliwatts, memory_bytes, used_bytes, architecture, lost, slept_ms;
	__u64 rest_mhz, limited_mhz, answer_ms, ring_order;
};

#define FULL_LOAD	1000000

/*
 * For each engine, @done is nanoseconds times millionths of its capacity, up to @time. @ticks and
 * @ticks_done are the same by GPM's own clock, which slows down with the GPU's.
 */
struct work {
	__u64 time, done[NR_ENGINES];
	__u64 ticks, ticks_done[NR_ENGINES];
};

struct unit {
	/* No two have the same, and 0 marks a free place. */
	__u32 serial;
	__u32 id, slices, memory_eighths, decoders;
	/* GPM shows the work as it was half a period before its last refresh. */
	struct work refreshed;
};

/* Whole percents, in the driver's buffer. */
struct period {
	__u64 end_us;
	__u8 percent[NR_ENGINES];
};

struct process {
	__u32 pid, instance, graphics, percent;
	__u64 bytes;
};

struct gpu_state {
	struct traits traits;
	char name[96];
	/* The graphics clock now. */
	__u32 mhz;
	struct unit units[NR_UNITS];
	/* Period n is at n % MAX_PERIODS. */
	__u64 nr_periods;
	struct period periods[MAX_PERIODS];
	struct process processes[MAX_PROCESSES];
};

#define NO_GPU		-1

struct query {
	char name[NAME_SIZE];
	__s32 gpu;
	/* The query needs the hardware, and so wakes it or restarts its idle timer. */
	__u32 touches;
	/* The driver may answer with only @wait_ns. Wait that long, and ask again with @waited. */
	__u32 waited;
	__u64 wait_ns;
	/* The rest is the answer. The status is one of NVML's. */
	__u32 status, bound_gpus;
	struct gpu_state state;
};

#define NVIDIA_QUERY	_IO('F', 0)

#endif
