// SPDX-License-Identifier: GPL-2.0
/*
 * GPUs with the Command Stream Frontend under panthor, which leaves the
 * IPA_CONTROL block alone. That block accumulates eight counters from each of four
 * parts of the GPU, enough for one fixed selection, and needs no buffer or
 * interrupt. Its sampling timer stays off: that must be stopped before each GPU
 * reset, and panthor announces none. Each snapshot asks for a sample instead.
 */

#include <linux/clk.h>
#include <linux/timekeeping.h>

#include "sources/spin_until.h"
#include "mali.h"

#define L2_FEATURES		0x004
#define GPU_STATUS		0x034
#define  IN_PROTECTED_MODE	BIT(7)

#define IPA_BASE		0x40000
#define IPA_COMMAND		(IPA_BASE + 0x000)
#define  COMMAND_APPLY		1
#define  COMMAND_SAMPLE		3
#define  COMMAND_PROTECTED_ACK	4
#define  COMMAND_RESET_ACK	5
#define IPA_STATUS		(IPA_BASE + 0x004)
#define  STATUS_COMMAND_ACTIVE	BIT(0)
#define  STATUS_PROTECTED	BIT(8)
#define  STATUS_RESET		BIT(9)
#define IPA_SELECT(block)	(IPA_BASE + 0x010 + 8 * (block))
#define IPA_VALUE(block, slot)	(IPA_BASE + 0x100 + 0x40 * (block) + 8 * (slot))
#define IPA_END			(IPA_BASE + 0x200)

#define COUNTER_BITS		48
#define QUEUE_READ_TRIES	8
/* An idle core loses power after 10 ms, and perhaps its counts too, so sample sooner. */
#define POLL_NS			(5 * NSEC_PER_MSEC)

/* The blocks, in the order of their registers. A block's Nth &struct mali_term gets its slot N. */
static const enum mali_block blocks[] = { MALI_FRONT_END, MALI_MEMORY, MALI_TILER, MALI_CORE };

#define NR_BLOCKS	ARRAY_SIZE(blocks)

static int wait_until_clear(struct mali_gpu *gpu, u32 bits)
{
	return gpu_pmu_spin_until(!(readl(gpu->regs + IPA_STATUS) & bits), &gpu->csf.budget_us);
}

/*
 * Issues a command to an idle block, and waits for it and for @status_bit to clear.
 * If the budget runs out, the command goes on, and a later snapshot waits for it.
 */
static int command(struct mali_gpu *gpu, u32 code, u32 status_bit)
{
	int err;

	writel(code, gpu->regs + IPA_COMMAND);
	err = wait_until_clear(gpu, STATUS_COMMAND_ACTIVE | status_bit);
	gpu->csf.unfinished = err ? code : 0;
	return err;
}

static u64 selection_of(struct mali_gpu *gpu, unsigned int block)
{
	const struct mali_term *terms = gpu->family->terms[blocks[block]];
	u64 select = 0;

	for (unsigned int slot = 0; terms[slot].event; slot++)
		select |= (u64)terms[slot].index << (8 * slot);
	return select;
}

/* The counters change only with the next APPLY. */
static void write_selection(struct mali_gpu *gpu, bool on)
{
	for (unsigned int block = 0; block < NR_BLOCKS; block++) {
		u64 select = on ? selection_of(gpu, block) : 0;

		writel(lower_32_bits(select), gpu->regs + IPA_SELECT(block));
		writel(upper_32_bits(select), gpu->regs + IPA_SELECT(block) + 4);
	}
	gpu->csf.selected = on;
	gpu->csf.programmed = on;
}

/*
 * A shader core that powers down takes a sample of its own, which can change a value
 * between the reads of its two halves. So read the high half twice.
 */
static u64 read_value(struct mali_gpu *gpu, unsigned int block, unsigned int slot)
{
	void __iomem *reg = gpu->regs + IPA_VALUE(block, slot);
	u32 high = readl(reg + 4), low = readl(reg), high_again = readl(reg + 4);

	if (high != high_again)
		low = readl(reg);
	return (u64)high_again << 32 | low;
}

/* Adds up either the terms of @event that are subtracted, or the others. */
static u64 read_terms(struct mali_gpu *gpu, enum gpu_pmu_event event, bool subtract)
{
	u64 sum = 0;

	for (unsigned int block = 0; block < NR_BLOCKS; block++) {
		const struct mali_term *terms = gpu->family->terms[blocks[block]];

		for (unsigned int slot = 0; terms[slot].event; slot++) {
			if (terms[slot].event == event && terms[slot].subtract == subtract)
				sum += read_value(gpu, block, slot);
		}
	}
	return sum;
}

/*
 * A queue's busy cycles are those with work queued, less those for which it was blocked. If a
 * core's own sample fell between the two reads, the difference could go backwards. So read until
 * the blocked count is the same before and after. Sums and differences wrap as the counters do.
 */
static u64 read_event(struct mali_gpu *gpu, enum gpu_pmu_event event, int *err)
{
	u64 blocked;

	if (event == GPU_PMU_ANY_BUSY)
		event = GPU_PMU_RENDER_BUSY;

	blocked = read_terms(gpu, event, true);
	for (int i = 0; i < QUEUE_READ_TRIES; i++) {
		u64 sum = read_terms(gpu, event, false), blocked_before = blocked;

		blocked = read_terms(gpu, event, true);
		if (blocked == blocked_before)
			return sum - blocked;
	}
	*err = -EIO;
	return 0;
}

/* Whether our counters are still selected. Words that select none of them are not read. */
static bool selection_stands(struct mali_gpu *gpu)
{
	for (unsigned int block = 0; block < NR_BLOCKS; block++) {
		void __iomem *reg = gpu->regs + IPA_SELECT(block);
		u32 low = lower_32_bits(selection_of(gpu, block));
		u32 high = upper_32_bits(selection_of(gpu, block));

		if ((low && readl(reg) != low) || (high && readl(reg + 4) != high))
			return false;
	}
	return true;
}

static bool has_restarted(struct mali_gpu *gpu, u32 status)
{
	/* Neither a loss of power nor another user of the block need set the status bit. */
	return (status & STATUS_RESET) || (gpu->csf.programmed && !selection_stands(gpu));
}

/*
 * Acknowledges a reset, or a stay in protected mode, that has happened since the last
 * snapshot. If this succeeds, the block is idle and can take a command.
 */
static int recover(struct mali_gpu *gpu, struct gpu_pmu_snapshot *snapshot)
{
	u32 status = readl(gpu->regs + IPA_STATUS);
	int err;

	if (status == U32_MAX) {
		snapshot->blind = true;
		return -EIO;
	}

	if (status & STATUS_COMMAND_ACTIVE) {
		err = wait_until_clear(gpu, STATUS_COMMAND_ACTIVE);
		if (err)
			return err;
		status = readl(gpu->regs + IPA_STATUS);
	}

	if (gpu->csf.unfinished == COMMAND_RESET_ACK && !(status & STATUS_RESET))
		gpu->csf.unfinished = 0;
	if (has_restarted(gpu, status)) {
		/* A reset stays visible until its acknowledgment is done. Report it once. */
		snapshot->restarted |= gpu->csf.unfinished != COMMAND_RESET_ACK;
		gpu->csf.programmed = false;
		/* The reset may have come since the status was read. */
		status |= readl(gpu->regs + IPA_STATUS) & STATUS_RESET;
	}
	if (status & STATUS_RESET) {
		err = command(gpu, COMMAND_RESET_ACK, STATUS_RESET);
		if (err)
			return err;
	}

	/* The counters stand still from the start of protected mode until we acknowledge it. */
	if (!(status & STATUS_PROTECTED))
		return 0;
	if (readl(gpu->regs + GPU_STATUS) & IN_PROTECTED_MODE) {
		snapshot->blind = true;
		return 0;
	}
	snapshot->lost = true;
	return command(gpu, COMMAND_PROTECTED_ACK, STATUS_PROTECTED);
}

static int read_events(struct mali_gpu *gpu, struct gpu_pmu_snapshot *snapshot)
{
	u64 wanted = snapshot->wanted;
	unsigned int event;
	int err = 0;

	/* Render time is also any-engine time, and count_cycles() checks the clock against it. */
	if (wanted & MALI_CLOCKED)
		wanted |= BIT_ULL(GPU_PMU_RENDER_BUSY);
	gpu_pmu_for_each_event(event, wanted & ~BIT_ULL(GPU_PMU_ANY_BUSY))
		snapshot->value[event] = read_event(gpu, event, &err);
	snapshot->value[GPU_PMU_ANY_BUSY] = snapshot->value[GPU_PMU_RENDER_BUSY];
	return err;
}

/* Takes a sample and reads it. Returns -EAGAIN if the block restarted meanwhile. */
static int sample(struct mali_gpu *gpu, struct gpu_pmu_snapshot *snapshot)
{
	bool have_old_values;
	int err;

	/*
	 * Without a baseline the power may have been off, so program the block again.
	 * But do not start over if an earlier snapshot only ran out of time.
	 */
	if (!gpu->csf.programmed || (!snapshot->baselined && !gpu->csf.unfinished)) {
		write_selection(gpu, true);
		err = command(gpu, COMMAND_APPLY, 0);
		if (err)
			return err;
	}

	/*
	 * If every sample took longer than the budget, nothing would ever be counted.
	 * So a poll falls back on the sample that an earlier snapshot left unfinished.
	 */
	have_old_values = snapshot->polled && gpu->csf.unfinished == COMMAND_SAMPLE &&
			  !read_events(gpu, snapshot);

	err = command(gpu, COMMAND_SAMPLE, 0);
	if (!err)
		err = read_events(gpu, snapshot);
	else if (have_old_values)
		err = 0;
	else
		return err;

	if (gpu->csf.unfinished)
		snapshot->doubtful = snapshot->wanted;
	return has_restarted(gpu, readl(gpu->regs + IPA_STATUS)) ? -EAGAIN : err;
}

/*
 * A selected front-end counter keeps the GPU from gating its clocks. Clearing the
 * select registers ends that even if the block is too busy to take an APPLY.
 */
static void deselect(struct mali_gpu *gpu)
{
	if (!gpu->csf.selected)
		return;

	write_selection(gpu, false);
	if (!wait_until_clear(gpu, STATUS_COMMAND_ACTIVE))
		command(gpu, COMMAND_APPLY, 0);
}

static void csf_release(struct mali_gpu *gpu)
{
	gpu->csf.budget_us = GPU_PMU_WAIT_BUDGET_US;
	deselect(gpu);
}

static void count_cycles(struct mali_gpu *gpu, struct gpu_pmu_snapshot *snapshot)
{
	u64 active = snapshot->value[GPU_PMU_RENDER_BUSY];
	u64 cycles = (active - gpu->csf.active) & GENMASK_ULL(COUNTER_BITS - 1, 0);
	u64 elapsed_ns = ktime_get_mono_fast_ns() - gpu->csf.read_at;

	if ((snapshot->baselined & MALI_CLOCKED) && !snapshot->restarted &&
	    !mali_clock_count(&gpu->csf.clock, cycles, elapsed_ns))
		snapshot->doubtful |= MALI_CLOCKED;
	gpu->csf.active = active;
	gpu->csf.read_at = snapshot->now;
}

static int csf_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	struct mali_gpu *gpu = priv;
	int err;

	gpu->csf.budget_us = GPU_PMU_WAIT_BUDGET_US;

	if (!snapshot->wanted) {
		err = recover(gpu, snapshot);
		deselect(gpu);
		return err;
	}

	/* A reset during the first pass spoils its values, so there may be a second. */
	for (int pass = 0; pass < 2; pass++) {
		err = recover(gpu, snapshot) ?: sample(gpu, snapshot);
		if (!err)
			count_cycles(gpu, snapshot);
		if (err != -EAGAIN)
			return err;
	}
	return -EIO;
}

static void csf_want(void *priv, u64 events, bool late)
{
	struct mali_gpu *gpu = priv;

	mali_clock_want(&gpu->csf.clock, events & MALI_CLOCKED);
}

static void csf_disable(void *priv)
{
	csf_want(priv, 0, false);
}

static void csf_power_changed(struct mali_gpu *gpu)
{
	mali_clock_plan_check(&gpu->csf.clock);
}

static bool csf_identify(struct mali_gpu *gpu)
{
	/* Whether the G1 and its successors have this block is unknown. */
	if (!mali_is_csf(gpu->family) || mali_product_of(gpu->gpu_id) >= 0xe000)
		return false;

	gpu->csf.l2_features = readl(gpu->regs + L2_FEATURES);
	return true;
}

#define CYCLES(_event) \
	{ .event = _event, .width = COUNTER_BITS, .clocked = true, .max_rate = MALI_MAX_HZ }
#define BEATS(_event, bytes) \
	{ .event = _event, .width = COUNTER_BITS, .mul = bytes, .div = 1, \
	  .max_rate = MALI_MAX_BEATS_PER_SEC }

static int add_source(struct gpu_pmu_gpu *watched, struct mali_gpu *gpu, u32 bus_bytes)
{
	const struct gpu_pmu_counter counters[] = {
		CYCLES(GPU_PMU_RENDER_BUSY),
		CYCLES(GPU_PMU_ANY_BUSY),
		CYCLES(GPU_PMU_GEOMETRY_BUSY),
		CYCLES(GPU_PMU_FRAGMENT_BUSY),
		CYCLES(GPU_PMU_COMPUTE_BUSY),
		BEATS(GPU_PMU_TEXTURE_READ, MALI_CORE_BEAT_BYTES),
		BEATS(GPU_PMU_LOAD_STORE_READ, MALI_CORE_BEAT_BYTES),
		BEATS(GPU_PMU_LOAD_STORE_WRITE, MALI_CORE_BEAT_BYTES),
		BEATS(GPU_PMU_TILE_WRITE, MALI_CORE_BEAT_BYTES),
		BEATS(GPU_PMU_MEMORY_READ, bus_bytes),
		BEATS(GPU_PMU_MEMORY_WRITE, bus_bytes),
	};
	struct mali_clock *clock = &gpu->csf.clock;
	const struct gpu_pmu_desc desc = {
		.name = "mali",
		.counters = counters,
		.nr_counters = ARRAY_SIZE(counters),
		.clock_hz = clk_get_rate(clock->clk),
		.poll_ns = POLL_NS,
		.ops.snapshot = csf_snapshot,
		.ops.want = csf_want,
		.ops.disable = csf_disable,
	};

	if (!desc.clock_hz)
		return gpu_pmu_gpu_refuse(watched, "its clock has no rate");

	clock->gate = &watched->gate;
	clock->hz = desc.clock_hz;
	clock->source = gpu_pmu_gpu_add_source(watched, &desc, gpu);
	return PTR_ERR_OR_ZERO(clock->source) ?: mali_clock_follow(clock, watched->dev);
}

static int csf_attach(struct gpu_pmu_gpu *watched, struct mali_gpu *gpu)
{
	u32 bus_bytes = mali_bus_bytes(gpu->csf.l2_features);
	int err;

	if (!bus_bytes)
		return gpu_pmu_gpu_refuse(watched, "unknown bus width, L2_FEATURES %#x",
					  gpu->csf.l2_features);

	/* panthor scales the device's first clock. */
	gpu->csf.clock.clk = clk_get(watched->dev, NULL);
	if (IS_ERR(gpu->csf.clock.clk))
		return PTR_ERR(gpu->csf.clock.clk);

	err = add_source(watched, gpu, bus_bytes);
	if (err)
		clk_put(gpu->csf.clock.clk);
	return err;
}

static void csf_detach(struct mali_gpu *gpu)
{
	mali_clock_unfollow(&gpu->csf.clock);
	clk_put(gpu->csf.clock.clk);
}

const struct mali_front_end mali_csf = {
	.size = IPA_END,
	.identify = csf_identify,
	.attach = csf_attach,
	.detach = csf_detach,
	.release = csf_release,
	.power_changed = csf_power_changed,
};
