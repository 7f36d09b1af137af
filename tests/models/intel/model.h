/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A model of Intel GPUs from Gen12 on, as far as engine-group busyness goes. It
 * shares nothing with the back end, so that one slip cannot pass on both sides.
 */
#ifndef MODEL_INTEL_H
#define MODEL_INTEL_H

#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/spinlock.h>

#include "borrow.h"
#include "model_io.h"

#define MAX_TILES	2
#define TILE_BYTES	SZ_16M

enum group { RENDER, COPY, MEDIA, ANY, NR_GROUPS };

enum function { PHYSICAL, VIRTUAL_ON_HOST, VIRTUAL_IN_GUEST };
enum rc6_read { RC6_READ_ZERO, RC6_READ_LIVE, RC6_READ_WAKES };
enum awake_read { AWAKE_READ_LIVE, AWAKE_READ_NEEDS_FORCEWAKE, AWAKE_READ_DEAD };
enum aftermath { COUNTS_ZEROED, COUNTS_KEPT, COUNTS_JUNK };

/* Each is a file in debugfs. Those up to first_count must not change while plugged in. */
struct settings {
	u32 device;
	u32 class;
	/* The graphics version times 100, which decides the registers that exist. */
	u32 graphics;
	u32 gmd_id;
	u32 media_gmd_id;
	u32 rpm_config0;
	u32 tiles;
	/* What the tile count register says, whatever the BAR has room for. */
	u32 claimed_tiles;
	u32 function;
	/* The BAR is memory that the model updates, and accesses go unseen. */
	u32 in_ram;
	/* pci_domain_nr() gives 0, as for a GPU at 0000:00:02.0. The device's name is unchanged. */
	u32 domain_zero;
	u32 first_count;

	/* The forcewake bits that the back end may use, and those that others hold. */
	u32 forcewake_allowed;
	u32 forcewake_others;
	/* How many reads of the acknowledge register miss a change of request. */
	u32 ack_lag;
	/* What the sleep state register shows while the GT is not awake. */
	u32 sleep_state;
	/* The device is off the bus, unknown to its driver. */
	u32 all_ones;

	/* What nobody has verified on hardware. */
	u32 awake_read;
	u32 rc6_read;
	u32 after_rc6;
	u32 after_d3;
	u32 after_reset;
	u32 any_omits_media;
	/* So many more reads of a counter give 0, as if forcewake came only after them. */
	u32 dead_reads;
};

/* What really happened. No register is computed from it. */
struct truth {
	u64 busy_ns[NR_GROUPS];
	u64 reads;
	u64 counter_reads_in_rc6;
	/* Times that the back end took the GT out of RC6. */
	u64 wakes;
};

struct tile {
	struct gpu *gpu;
	struct model_window window;
	struct truth truth;

	/* The time up to which all of this is current, and the work left then. */
	u64 now;
	u64 work_ns[NR_GROUPS];
	u32 counter[NR_GROUPS];
	/* Progress to each counter's next count, in billionths of a clock cycle. */
	u64 phase[NR_GROUPS];

	/* The GT is in RC6 if it is idle and nobody holds forcewake. */
	bool idle;
	bool in_rc6;
	u64 rc6_ns;
	/* A nap begins after this many reads, and lasts for that many. */
	u32 reads_to_nap;
	u32 nap_reads;

	u32 requested;
	u32 acknowledged;
	u32 stale_acks;
	u32 dummy_writes;
};

struct gpu {
	unsigned int number;
	struct settings set;

	/* Serializes commands, and so protects bus and pdev. Process context. */
	struct mutex command_lock;
	struct pci_bus *bus;
	struct pci_dev *pdev;
	struct pci_sysdata sysdata;
	struct resource bus_numbers;
	struct resource bar;
	/* The PCI core's own lock protects it. */
	u8 config[PCI_CFG_SPACE_SIZE];
	void __iomem *ram;

	/* Protects all that follows. Any context but NMI. */
	raw_spinlock_t lock;
	bool powered;
	bool broken_rule;
	u64 power_ups;
	struct model_intel_engines *engines;
	struct tile tiles[MAX_TILES];
};

int bus_plug(struct gpu *gpu);
void bus_unplug(struct gpu *gpu);
struct gpu *bus_gpu_of(struct pci_dev *pdev);

int drivers_register(void);
void drivers_unregister(void);

int hardware_add(struct gpu *gpu);
void hardware_remove(struct gpu *gpu);
void hardware_set_power(struct gpu *gpu, bool on);
void hardware_set_engines(struct gpu *gpu, struct model_intel_engines *engines);
void hardware_set_idle(struct tile *tile, bool idle);
void hardware_nap(struct tile *tile, u32 after_reads, u32 for_reads);
void hardware_reset(struct tile *tile);
void hardware_saturate(struct tile *tile);
void hardware_work(struct tile *tile, const u32 ns[ANY]);

#endif
