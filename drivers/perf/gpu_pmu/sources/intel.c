// SPDX-License-Identifier: GPL-2.0
/*
 * The OAG engine-group busyness counters of Intel GPUs from Gen12 on, read beside
 * i915 or xe.
 *
 * They are in the GT's power domain. By default no forcewake is taken, so they
 * are read only while the GT is awake anyway. Work that ends just before it enters
 * RC6 shows up when it next wakes, and a reader that comes in between is told so.
 */

#include <linux/bitfield.h>
#include <linux/io.h>
#include <linux/math64.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/sizes.h>
#include <linux/timekeeping.h>

#include "sources/spin_until.h"
#include "watch/watch.h"

#define RPM_CONFIG0		0xd00
#define  CRYSTAL		GENMASK(5, 3)
#define  CLOCK_SHIFT		GENMASK(2, 1)
#define GMD_ID			0xd8c
#define  GMD_MAJOR		GENMASK(31, 22)
#define  GMD_MINOR		GENMASK(21, 14)
#define FORCEWAKE_GT		0xa188
#define FORCEWAKE_ACK		0x130044
#define FORCEWAKE_ACK_GMD	0xdfc
#define GT_CORE_STATUS		0x138060
#define  CORE_SLEEP_STATE	GENMASK(2, 0)
#define MIRROR_TARGET_WP1	0xc60
#define  MIRROR_SLEEP_STATE	GENMASK(10, 9)
#define RC6_RESIDENCY		0x138108
#define TILE_CONFIG		0x101800
#define  EXTRA_TILES		GENMASK(15, 8)
#define VF_CAPABILITY		0x1901f8
#define  IS_VF			BIT(0)
#define DUMMY_WRITE_TARGET	0x130030

#define TILE_STRIDE		SZ_16M
#define REGISTERS_SIZE		SZ_2M
#define MAX_TILES		2
#define CYCLES_PER_COUNT	16
#define RESIDENCY_UNIT_NS	1280
/* The residency and our clock may differ by rounding, and drift apart by a thousandth. */
#define ROUNDING_NS		(4 * RESIDENCY_UNIT_NS)
#define DRIFT_SHIFT		10
#define POLL_NS			(5 * NSEC_PER_MSEC)
/*
 * The most busy time that we allow for between two good reads. Polls read an awake
 * GT every few milliseconds, so a longer gap was spent almost all in RC6.
 */
#define MAX_UNSEEN_NS		NSEC_PER_SEC
/* The forcewake bits that neither i915 nor xe uses. Whether firmware does is unknown. */
#define SPARE_FORCEWAKE_BITS	(GENMASK(11, 2) | BIT(13) | BIT(14))

static const u32 busy_registers[] = {
	[GPU_PMU_RENDER_BUSY] = 0xdbdc,
	[GPU_PMU_COPY_BUSY] = 0xdbbc,
	[GPU_PMU_MEDIA_BUSY] = 0xdba0,
	[GPU_PMU_ANY_BUSY] = 0xdb80,
};

/*
 * All work moves the any-engine counter. So it is read even if nobody wants it, to
 * tell whether the counters work and whether they have been reset.
 */
#define WITNESS		GPU_PMU_ANY_BUSY

static bool xe2;
module_param(xe2, bool, 0444);
MODULE_PARM_DESC(xe2, "Also attach to Xe2 GPUs, which offer only render-group-busy");

static int forcewake_bit = -1;

static int set_forcewake_bit(const char *text, const struct kernel_param *param)
{
	int bit, err = kstrtoint(text, 0, &bit);

	if (err || (bit != -1 && (bit < 0 || bit > 15 || !(BIT(bit) & SPARE_FORCEWAKE_BITS))))
		return -EINVAL;
	forcewake_bit = bit;
	return 0;
}

module_param_call(forcewake_bit, set_forcewake_bit, param_get_int, &forcewake_bit, 0444);
MODULE_PARM_DESC(forcewake_bit, "Wake the GT for each read with bit 2-11, 13 or 14 (default -1: never)");

/* From graphics 12.70: has GMD_ID, and media is a GT of its own, whose counter is broken. */
#define HAS_GMD		BIT(0)
#define HAS_SRIOV	BIT(1)
#define HAS_TILES	BIT(2)
/* Only the any-engine counter moves, as a capture of an Arc B580 shows. It serves as render. */
#define IS_XE2		BIT(3)
/* Wa_15015404425: four writes must come before each read. */
#define DUMMY_WRITES	BIT(4)

#define IDS(...)	((const u16[]) { __VA_ARGS__, 0 })

/*
 * The kernel's own lists are of no use here, since a driver can be newer than the
 * kernel that it is built for. tests/host/test_intel_ids.py compares the two.
 */
static const struct intel_platform {
	unsigned int flags;
	const u16 *ids;
} platforms[] = {
	/* Tiger Lake */
	{ HAS_SRIOV,
	  IDS(0x9a40, 0x9a49, 0x9a59, 0x9a60, 0x9a68, 0x9a70, 0x9a78, 0x9ac0, 0x9ac9, 0x9ad9,
	      0x9af8) },
	/* Rocket Lake */
	{ 0, IDS(0x4c80, 0x4c8a, 0x4c8b, 0x4c8c, 0x4c90, 0x4c9a) },
	/* Alder Lake */
	{ HAS_SRIOV,
	  IDS(0x4626, 0x4628, 0x462a, 0x4680, 0x4682, 0x4688, 0x468a, 0x468b, 0x4690, 0x4692,
	      0x4693, 0x46a0, 0x46a1, 0x46a2, 0x46a3, 0x46a6, 0x46a8, 0x46aa, 0x46b0, 0x46b1,
	      0x46b2, 0x46b3, 0x46c0, 0x46c1, 0x46c2, 0x46c3, 0x46d0, 0x46d1, 0x46d2, 0x46d3,
	      0x46d4) },
	/* Raptor Lake */
	{ HAS_SRIOV,
	  IDS(0xa720, 0xa721, 0xa780, 0xa781, 0xa782, 0xa783, 0xa788, 0xa789, 0xa78a, 0xa78b,
	      0xa7a0, 0xa7a1, 0xa7a8, 0xa7a9, 0xa7aa, 0xa7ab, 0xa7ac, 0xa7ad) },
	/* DG1 */
	{ 0, IDS(0x4905, 0x4906, 0x4907, 0x4908, 0x4909) },
	/* DG2 */
	{ 0,
	  IDS(0x5690, 0x5691, 0x5692, 0x5693, 0x5694, 0x5695, 0x5696, 0x5697, 0x56a0, 0x56a1,
	      0x56a2, 0x56a3, 0x56a4, 0x56a5, 0x56a6, 0x56b0, 0x56b1, 0x56b2, 0x56b3, 0x56ba,
	      0x56bb, 0x56bc, 0x56bd, 0x56be, 0x56bf) },
	/* Arctic Sound-M */
	{ HAS_SRIOV, IDS(0x56c0, 0x56c1, 0x56c2) },
	/* Ponte Vecchio */
	{ HAS_SRIOV | HAS_TILES,
	  IDS(0x0b69, 0x0b6e, 0x0bd4, 0x0bd5, 0x0bd6, 0x0bd7, 0x0bd8, 0x0bd9, 0x0bda, 0x0bdb,
	      0x0be0, 0x0be1, 0x0be5) },
	/* Meteor Lake */
	{ HAS_SRIOV | HAS_GMD, IDS(0x7d40, 0x7d45, 0x7d55, 0x7d60, 0x7dd5) },
	/* Arrow Lake */
	{ HAS_SRIOV | HAS_GMD, IDS(0x7d41, 0x7d51, 0x7d67, 0x7dd1, 0xb640) },
	/* Lunar Lake */
	{ HAS_GMD | IS_XE2 | DUMMY_WRITES, IDS(0x6420, 0x64a0, 0x64b0) },
	/* Battlemage */
	{ HAS_SRIOV | HAS_GMD | IS_XE2,
	  IDS(0xe202, 0xe209, 0xe20b, 0xe20c, 0xe20d, 0xe210, 0xe211, 0xe212, 0xe215, 0xe216,
	      0xe220, 0xe221, 0xe222, 0xe223) },
};

/**
 * struct intel_tile - one partition. The core serializes the use of all but @regs.
 * @regs: its registers
 * @flags: those of its platform
 * @clock_config: RPM_CONFIG0
 * @counts_per_sec: the rate of a busy counter
 * @waking: our forcewake bit is set
 * @primed: there has been a good read since the events were opened, or the power came back
 * @origin: the counters at the first such read, from which the core's values count
 * @read_at: the time just before the last such read
 * @last: the counters then
 * @residency: RC6_RESIDENCY, as it was last read
 * @settled_at: up to when all work has been counted, or readers have been told otherwise
 * @settled_residency: RC6_RESIDENCY then
 * @owed: perf read an event during RC6, and so may have missed work that the counters still hold
 */
struct intel_tile {
	void __iomem *regs;
	unsigned int flags;
	u32 clock_config;
	u32 counts_per_sec;
	bool waking;
	bool primed;
	u32 origin[ARRAY_SIZE(busy_registers)];
	u64 read_at;
	u32 last[ARRAY_SIZE(busy_registers)];
	u32 residency;
	u64 settled_at;
	u32 settled_residency;
	bool owed;
};

/**
 * struct intel_gpu - one GPU
 * @is_vf: it is a virtual function, and nothing else was read
 * @gmd_id: GMD_ID, where there is one
 * @nr_tiles: how many tiles it claims, which may be more than are mapped
 * @tiles: those that it may have
 */
struct intel_gpu {
	bool is_vf;
	u32 gmd_id;
	unsigned int nr_tiles;
	struct intel_tile tiles[MAX_TILES];
};

static u32 tile_read(struct intel_tile *tile, u32 reg)
{
	if (tile->flags & DUMMY_WRITES) {
		for (int i = 0; i < 4; i++)
			writel(0, tile->regs + DUMMY_WRITE_TARGET);
	}
	return readl(tile->regs + reg);
}

/* Returns 0 if the GT is awake, -EAGAIN if not, and -ENODEV if the device is unreachable. */
static int check_awake(struct intel_tile *tile)
{
	bool gmd = tile->flags & HAS_GMD;
	u32 status = tile_read(tile, gmd ? MIRROR_TARGET_WP1 : GT_CORE_STATUS);

	if (status == U32_MAX)
		return -ENODEV;
	return status & (gmd ? MIRROR_SLEEP_STATE : CORE_SLEEP_STATE) ? -EAGAIN : 0;
}

static void set_forcewake(struct intel_tile *tile, bool waking)
{
	u32 bit = BIT(forcewake_bit);

	/* The upper half says which bits the write changes. */
	writel(bit << 16 | (waking ? bit : 0), tile->regs + FORCEWAKE_GT);
	tile->waking = waking;
}

static bool forcewake_acknowledged(struct intel_tile *tile)
{
	u32 ack = tile->flags & HAS_GMD ? FORCEWAKE_ACK_GMD : FORCEWAKE_ACK;

	return tile_read(tile, ack) & BIT(forcewake_bit);
}

/*
 * A counter that is read in RC6 may give 0, so check before and after that the GT is
 * awake. A stay in RC6 that falls between the two checks shows in the residency.
 */
static int read_counters(struct intel_tile *tile, struct gpu_pmu_snapshot *snapshot)
{
	int err = check_awake(tile);
	unsigned int event;

	tile->residency = tile_read(tile, RC6_RESIDENCY);
	if (err)
		return err;

	gpu_pmu_for_each_event(event, snapshot->wanted | BIT_ULL(WITNESS)) {
		unsigned int counter = tile->flags & IS_XE2 ? WITNESS : event;

		snapshot->value[event] = tile_read(tile, busy_registers[counter]);
	}
	return tile_read(tile, RC6_RESIDENCY) != tile->residency ? -EAGAIN : check_awake(tile);
}

/*
 * A GT can take longer to wake than a snapshot may wait. A poll then leaves our bit
 * set, and the next snapshot reads. Any other snapshot may be the last before the
 * device suspends, so it always clears the bit, and reports a fault.
 */
static int wake_and_read_counters(struct intel_tile *tile, struct gpu_pmu_snapshot *snapshot)
{
	unsigned int budget_us = GPU_PMU_WAIT_BUDGET_US;
	int err;

	if (!tile->waking) {
		/* The acknowledgment of our last request must not pass for that of this one. */
		err = gpu_pmu_spin_until(!forcewake_acknowledged(tile), &budget_us);
		if (err)
			return err;
		set_forcewake(tile, true);
	}

	err = gpu_pmu_spin_until(forcewake_acknowledged(tile), &budget_us);
	if (err && snapshot->polled)
		return -EAGAIN;

	err = err ?: read_counters(tile, snapshot);
	set_forcewake(tile, false);
	return err;
}

/* The most that a counter can have gained since the last good snapshot. */
static u64 possible_counts(struct intel_tile *tile)
{
	u64 elapsed_ns = min_t(u64, ktime_get_mono_fast_ns() - tile->read_at, MAX_UNSEEN_NS);

	return mul_u64_u32_div(elapsed_ns, tile->counts_per_sec, NSEC_PER_SEC) + 1;
}

/*
 * No status bit tells of a reset. But these counters take 29 minutes or more to
 * wrap, so one that fell has restarted, unless it was about to wrap.
 */
static bool has_restarted(struct intel_tile *tile, const struct gpu_pmu_snapshot *snapshot)
{
	u64 possible = possible_counts(tile);
	unsigned int event;

	gpu_pmu_for_each_event(event, snapshot->baselined | BIT_ULL(WITNESS)) {
		u32 value = snapshot->value[event], last = tile->last[event];

		if (value < last && value - last > 2 * possible)
			return true;
	}
	return false;
}

/*
 * Counters may read 0 until the driver takes forcewake. If it does so between two of
 * them, the first seems to have restarted. Only a real restart shows a second time.
 */
static int read_without_waking(struct intel_tile *tile, struct gpu_pmu_snapshot *snapshot)
{
	int err = read_counters(tile, snapshot);

	if (!err && tile->primed && snapshot->value[WITNESS] && has_restarted(tile, snapshot))
		err = read_counters(tile, snapshot);
	return err;
}

/* A counter that has risen, but is still small, may have restarted and overtaken itself. */
static bool may_have_restarted(struct intel_tile *tile, u32 witness)
{
	u32 last = tile->last[WITNESS];

	return last && witness > last && witness <= possible_counts(tile);
}

/* Checks the counters that were just read against the last ones, and keeps them. */
static int accept_counters(struct intel_tile *tile, struct gpu_pmu_snapshot *snapshot)
{
	u32 witness = snapshot->value[WITNESS];
	unsigned int event;

	if (tile->primed) {
		/* The counters were reset or are unreadable. Only a later value tells which. */
		if (!witness && tile->last[WITNESS])
			return -EIO;
		snapshot->restarted = has_restarted(tile, snapshot);
		snapshot->lost = may_have_restarted(tile, witness);
		/* Work that one reader missed goes to the next, whose figure is then too high. */
		snapshot->lost |= tile->owed && witness != tile->last[WITNESS];
	} else {
		/* The GT has woken since the events were opened, and its first work is missed. */
		snapshot->lost = snapshot->baselined;
	}

	gpu_pmu_for_each_event(event, snapshot->wanted | BIT_ULL(WITNESS)) {
		tile->last[event] = snapshot->value[event];
		if (!tile->primed)
			tile->origin[event] = tile->last[event];
		snapshot->value[event] = tile->last[event] - tile->origin[event];
	}
	tile->primed = true;
	tile->read_at = snapshot->now;
	tile->owed = false;
	return 0;
}

/* Whether the GT has been out of RC6 since @settled_at, and so may have worked. */
static bool was_awake(struct intel_tile *tile, u64 now)
{
	u64 asleep_ns = (u64)(tile->residency - tile->settled_residency) * RESIDENCY_UNIT_NS;
	u64 elapsed_ns = max_t(s64, now - tile->settled_at, 0);

	/* A residency that is far ahead of the time has restarted, and says nothing. */
	if (asleep_ns > elapsed_ns + NSEC_PER_SEC)
		return true;
	return asleep_ns + ROUNDING_NS + (elapsed_ns >> DRIFT_SHIFT) < elapsed_ns;
}

/* The time is taken after the residency, so that a slow read does not pass for waking. */
static void settle(struct intel_tile *tile)
{
	tile->settled_at = ktime_get_mono_fast_ns();
	tile->settled_residency = tile->residency;
}

/*
 * Counters cannot be read in RC6, and ones that read 0 may be dead. Either matters only if
 * the GT has been awake meanwhile, and only to a reader that comes before they are next
 * seen to work. So polls raise no doubt.
 */
static void check_for_unseen_work(struct intel_tile *tile, struct gpu_pmu_snapshot *snapshot,
				  bool asleep)
{
	if (!snapshot->baselined || (!asleep && tile->last[WITNESS])) {
		settle(tile);
	} else if (!snapshot->polled && was_awake(tile, snapshot->now)) {
		snapshot->lost = true;
		tile->owed = asleep;
		settle(tile);
	}
}

static int intel_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	struct intel_tile *tile = priv;
	int err;

	if (!snapshot->wanted) {
		if (tile->waking)
			set_forcewake(tile, false);
		/* A reset shows only in the busy counters. */
		snapshot->doubtful = BIT_ULL(GPU_PMU_RESETS);
		return 0;
	}

	if (!snapshot->baselined)
		tile->primed = false;
	if (forcewake_bit < 0)
		err = read_without_waking(tile, snapshot);
	else
		err = wake_and_read_counters(tile, snapshot);
	if (!err)
		err = accept_counters(tile, snapshot);

	if (err && err != -EAGAIN) {
		/* In any other case, the next good snapshot makes up the counts. */
		snapshot->blind = err == -ENODEV || !tile->primed;
		return -EIO;
	}

	check_for_unseen_work(tile, snapshot, err);
	if (tile->primed)
		return err;

	/* The GT has been in RC6 at every read so far. If it stays there, 0 is exact. */
	memset(snapshot->value, 0, sizeof(snapshot->value));
	return 0;
}

static const struct intel_platform *find_platform(const struct pci_dev *pdev)
{
	if (pdev->vendor != PCI_VENDOR_ID_INTEL || pdev->class >> 16 != PCI_BASE_CLASS_DISPLAY)
		return NULL;

	for (int i = 0; i < ARRAY_SIZE(platforms); i++) {
		for (const u16 *id = platforms[i].ids; *id; id++) {
			if (*id == pdev->device)
				return &platforms[i];
		}
	}
	return NULL;
}

static void intel_remove(struct gpu_pmu_gpu *watched)
{
	struct intel_gpu *gpu = gpu_pmu_gpu_priv(watched);

	for (int i = 0; i < MAX_TILES && gpu->tiles[i].regs; i++)
		iounmap(gpu->tiles[i].regs);
}

static int intel_prepare(struct gpu_pmu_gpu *watched)
{
	struct intel_gpu *gpu = gpu_pmu_gpu_priv(watched);
	struct pci_dev *pdev = to_pci_dev(watched->dev);
	const struct intel_platform *platform;

	if (!dev_is_pci(watched->dev))
		return gpu_pmu_gpu_refuse(watched, "it is no PCI device");

	platform = find_platform(pdev);
	if (!platform)
		return gpu_pmu_gpu_refuse(watched, "unknown product %04x:%04x", pdev->vendor,
					  pdev->device);
	if (pdev->is_virtfn)
		return gpu_pmu_gpu_refuse(watched, "a virtual function has no counters");
	if ((platform->flags & IS_XE2) && !xe2)
		return gpu_pmu_gpu_refuse(watched, "Xe2 is untried; load with xe2=1 to try it");
	if (pci_resource_len(pdev, 0) < REGISTERS_SIZE)
		return gpu_pmu_gpu_refuse(watched, "its register BAR is too small");

	for (int i = 0; i < (platform->flags & HAS_TILES ? MAX_TILES : 1); i++) {
		if (pci_resource_len(pdev, 0) < i * TILE_STRIDE + REGISTERS_SIZE)
			break;
		gpu->tiles[i].flags = platform->flags;
		gpu->tiles[i].regs = ioremap(pci_resource_start(pdev, 0) + i * TILE_STRIDE,
					     REGISTERS_SIZE);
		if (!gpu->tiles[i].regs) {
			intel_remove(watched);
			return -ENOMEM;
		}
	}
	return 0;
}

/* All of these registers are readable in RC6. */
static void intel_identify(struct gpu_pmu_gpu *watched)
{
	struct intel_gpu *gpu = gpu_pmu_gpu_priv(watched);
	struct intel_tile *root = &gpu->tiles[0];

	/* Inside a guest, only this tells a virtual function from the real one. */
	gpu->is_vf = (root->flags & HAS_SRIOV) && (tile_read(root, VF_CAPABILITY) & IS_VF);
	if (gpu->is_vf)
		return;

	if (root->flags & HAS_GMD)
		gpu->gmd_id = tile_read(root, GMD_ID);
	gpu->nr_tiles = 1;
	if (root->flags & HAS_TILES)
		gpu->nr_tiles += FIELD_GET(EXTRA_TILES, tile_read(root, TILE_CONFIG));

	for (int i = 0; i < gpu->nr_tiles && i < MAX_TILES && gpu->tiles[i].regs; i++)
		gpu->tiles[i].clock_config = tile_read(&gpu->tiles[i], RPM_CONFIG0);
}

static bool is_known_version(u32 gmd_id, unsigned int flags)
{
	unsigned int version = FIELD_GET(GMD_MAJOR, gmd_id) * 100 + FIELD_GET(GMD_MINOR, gmd_id);

	if (flags & IS_XE2)
		return version == 2001 || version == 2002 || version == 2004;
	return version == 1270 || version == 1271 || version == 1274;
}

/*
 * The rate of the clock that the counters count, or 0 for an invalid setting. The
 * CTC_MODE register can name another source for it, but that is known to be wrong.
 */
static u32 reference_khz(u32 clock_config)
{
	static const u32 crystal_khz[8] = { 24000, 19200, 38400, 25000 };

	return crystal_khz[FIELD_GET(CRYSTAL, clock_config)] >>
	       (3 - FIELD_GET(CLOCK_SHIFT, clock_config));
}

static int add_tile(struct gpu_pmu_gpu *watched, struct intel_tile *tile, unsigned int number)
{
	struct gpu_pmu_counter counters[ARRAY_SIZE(busy_registers)];
	u32 khz = reference_khz(tile->clock_config);
	struct gpu_pmu_desc desc = {
		.name = "intel",
		.partition = number,
		.counters = counters,
		.poll_ns = POLL_NS,
		/* Steady polls could fall between the bursts of a periodic load every time. */
		.poll_jitter = true,
		.ops.snapshot = intel_snapshot,
		/* The counters belong to the primary GT, and a separate media GT has none. */
		.unseen = tile->flags & HAS_GMD ? "media-engines" : NULL,
	};

	tile->counts_per_sec = DIV_ROUND_UP(khz * 1000, CYCLES_PER_COUNT);
	for (int event = GPU_PMU_RENDER_BUSY; event <= GPU_PMU_ANY_BUSY; event++) {
		if (event == GPU_PMU_MEDIA_BUSY && (tile->flags & HAS_GMD))
			continue;
		if (event != GPU_PMU_RENDER_BUSY && (tile->flags & IS_XE2))
			continue;
		counters[desc.nr_counters++] = (struct gpu_pmu_counter) {
			.event = event,
			.width = 32,
			.mul = CYCLES_PER_COUNT * NSEC_PER_MSEC,
			.div = khz,
			.max_rate = tile->counts_per_sec,
		};
	}
	return PTR_ERR_OR_ZERO(gpu_pmu_gpu_add_source(watched, &desc, tile));
}

static int intel_attach(struct gpu_pmu_gpu *watched)
{
	struct intel_gpu *gpu = gpu_pmu_gpu_priv(watched);
	unsigned int flags = gpu->tiles[0].flags;
	int err = 0;

	if (gpu->is_vf)
		return gpu_pmu_gpu_refuse(watched, "a virtual function has no counters");
	if ((flags & HAS_GMD) && !is_known_version(gpu->gmd_id, flags))
		return gpu_pmu_gpu_refuse(watched, "unknown product, GMD_ID %#x", gpu->gmd_id);
	if (gpu->nr_tiles > MAX_TILES || !gpu->tiles[gpu->nr_tiles - 1].regs)
		return gpu_pmu_gpu_refuse(watched, "unknown product, of %u tiles", gpu->nr_tiles);

	for (int i = 0; i < gpu->nr_tiles; i++) {
		if (!reference_khz(gpu->tiles[i].clock_config))
			return gpu_pmu_gpu_refuse(watched, "unknown clock, RPM_CONFIG0 %#x",
						  gpu->tiles[i].clock_config);
	}

	for (int i = 0; !err && i < gpu->nr_tiles; i++)
		err = add_tile(watched, &gpu->tiles[i], i);
	return err;
}

GPU_PMU_DRIVER(i915, "on-request", "i915");
GPU_PMU_DRIVER(xe, "on-request", "xe");

static const struct gpu_pmu_backend intel_backend = {
	.name = "gpu_pmu_intel",
	.matches = GPU_PMU_MATCHES(&i915, &xe),
	.priv_size = sizeof(struct intel_gpu),
	.prepare = intel_prepare,
	.identify = intel_identify,
	.attach = intel_attach,
	.remove = intel_remove,
};
module_gpu_pmu_backend(intel_backend);

MODULE_DESCRIPTION("Intel engine-group busyness counters for gpu_pmu");
MODULE_LICENSE("GPL");
