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
#define MAX_PROCESSES	80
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
	SHADER = ENCODER + 4,
	TENSOR,
	NR_ENGINES,
};

enum flow { PCIE_TX, PCIE_RX, LINK_RX, LINK_TX, NR_FLOWS };
enum limit { POWER_LIMIT, THERMAL_LIMIT, NR_LIMITS };
/* What the driver estimates for each process. */
enum use { RENDERING, ENCODING, DECODING, NR_USES };
enum process_list { COMPUTE_LIST, GRAPHICS_LIST, MPS_LIST };

/* tests/harness/nvidia.py explains these. */
struct traits {
	__u64 gpm, gpm_dram, refresh_ms, period_ms, periods, mig, mig_dram_of_whole;
	__u64 decoders, jpegs, encoders, bus_bits, memory_mhz, max_memory_mhz, mhz;
	__u64 celsius, milliwatts, memory_bytes, used_bytes, architecture, lost, slept_ms;
	__u64 rest_mhz, limited_mhz, answer_ms, ring_order;
	__u64 energy, limit_times, power_limited, thermal_limited, memory_celsius, reserved_bytes;
	__u64 nvlinks, pcie_replays, ecc, ecc_corrected, ecc_uncorrected;
	__u64 row_remapping, rows_corrected, rows_uncorrected, rows_pending, rows_failed;
	__u64 mig_monitor, wide_records, boot_stamps, idle_samples, coarse_looks;
};

#define FULL_LOAD	1000000

/*
 * For each engine, @done is nanoseconds times millionths of its capacity, up to @time. @ticks and
 * @ticks_done are the same by GPM's own clock, which slows down with the GPU's. @moved is bytes.
 */
struct work {
	__u64 time, done[NR_ENGINES];
	__u64 ticks, ticks_done[NR_ENGINES];
	__u64 moved[NR_FLOWS];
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

/* @lists has a bit for each list that shows it. */
struct process {
	__u32 pid, instance, lists;
	__u64 bytes;
};

struct gpu_state {
	struct traits traits;
	char name[96];
	/* The graphics clock and the power now. */
	__u32 mhz, milliwatts;
	/* The energy as of its last refresh. The two totals below are always current. */
	__u64 millijoules;
	__u64 limit_ns[NR_LIMITS], moved[NR_FLOWS];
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
	__u64 nr_xids;
	struct gpu_state state;
};

/* One metric or field of a call, which is counted and can fail under a name of its own. */
struct item_query {
	char name[NAME_SIZE];
	__s32 gpu;
	__u32 status;
};

/* Each process's average over the periods that ended after @since_us, the last at @end_us. */
struct usage_query {
	__s32 gpu;
	__u64 since_us, end_us;
	struct usage {
		__u32 pid;
		__u8 percent[NR_USES];
	} processes[MAX_PROCESSES];
};

struct xid {
	__u32 gpu, instance, code;
};

/* Waits for the XID error of that @number, or gives the oldest kept and its number. */
struct xid_query {
	__u64 number;
	__u32 timeout_ms, found;
	struct xid xid;
};

#define NVIDIA_QUERY	_IOWR('F', 0, struct query)
/* These complete a call that has made its query. They wake no GPU, and are not in the log. */
#define NVIDIA_ITEM	_IOWR('F', 1, struct item_query)
#define NVIDIA_USAGE	_IOWR('F', 2, struct usage_query)
#define NVIDIA_XID	_IOWR('F', 3, struct xid_query)

#endif
