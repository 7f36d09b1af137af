// SPDX-License-Identifier: GPL-2.0
/*
 * The simulated hardware. No timer drives it: a register is computed when read.
 *
 * A run on an engine is busy at the start of each millisecond, and idle for the rest. Its "fill" is
 * the number of busy nanoseconds in one millisecond.
 */

#include <linux/gpu_pmu.h>
#include <linux/ktime.h>
#include <linux/math64.h>
#include <linux/random.h>

#include "hardware.h"

/* A perf read may have interrupted a timekeeping update, in which case ktime_get() would hang. */
static u64 hardware_clock(const struct sim_hardware *hw)
{
	return (hw->running ? ktime_get_mono_fast_ns() : hw->stopped_at) - hw->stopped_ns;
}

static u64 run_end(const struct sim_run *run)
{
	return run->start + (u64)run->ms * NSEC_PER_MSEC;
}

static bool is_group(enum sim_signal signal)
{
	return signal < SIM_FIRST_BUS;
}

static bool run_occupies(const struct sim_run *run, enum sim_signal group)
{
	return is_group(run->signal) &&
	       (group == run->signal || group == SIM_ANY ||
		(group == SIM_RENDER && run->signal >= SIM_GEOMETRY));
}

/* How much of each millisecond @run fills at @time. Lowers @until to when that changes. */
static u32 run_fill_at(const struct sim_run *run, u64 time, u64 *until)
{
	u32 fill, longer_ms;
	u64 longer_until;

	if (time >= run_end(run))
		return 0;
	if (time < run->start) {
		*until = min(*until, run->start);
		return 0;
	}

	/* The first milliseconds take the remainder, a nanosecond each. */
	fill = div_u64_rem(run->amount, run->ms, &longer_ms);
	longer_until = run->start + (u64)longer_ms * NSEC_PER_MSEC;
	*until = min(*until, time < longer_until ? longer_until : run_end(run));
	return fill + (time < longer_until);
}

/* Like run_fill_at(), for all runs on @group. They overlap, so their union is the longest fill. */
static u32 fill_at(struct sim_hardware *hw, enum sim_signal group, u64 time, u64 *until)
{
	struct sim_run *run;
	u32 longest = 0;

	list_for_each_entry(run, &hw->runs, node) {
		if (run_occupies(run, group))
			longest = max(longest, run_fill_at(run, time, until));
	}
	return longest;
}

/* The busy time from 0 until @time, if every millisecond had this @fill. */
static u64 busy_before(u64 time, u32 fill)
{
	u32 rest;
	u64 ms = div_u64_rem(time, NSEC_PER_MSEC, &rest);

	return ms * fill + min(rest, fill);
}

static u64 group_time(struct sim_hardware *hw, enum sim_signal group, u64 now)
{
	while (hw->counted_to[group] < now) {
		u64 from = hw->counted_to[group], until = now;
		u32 fill = fill_at(hw, group, from, &until);

		hw->truth.signal[group] += busy_before(until, fill) - busy_before(from, fill);
		hw->counted_to[group] = until;
	}
	return hw->truth.signal[group];
}

/* Each run poses as a ring of its own. A group's event is GPU_PMU_RENDER_BUSY plus its signal. */
static void start_job(struct sim_hardware *hw, struct sim_run *run)
{
	u8 groups = 0;

	for (enum sim_signal group = 0; is_group(group); group++)
		groups |= run_occupies(run, group) << (GPU_PMU_RENDER_BUSY + group);
	gpu_pmu_job_start(&hw->jobs, &run->job, (unsigned long)run, groups, hw->job_time);
}

/*
 * No fill changes between @from and @until. Instead of a start and a stop in every millisecond,
 * report one of each: all jobs start together, and stop in the order of their fills. gpu_pmu_task
 * then gives each job the same time as it would have millisecond by millisecond.
 */
static void report_stretch(struct sim_hardware *hw, u64 from, u64 until)
{
	u64 began = hw->job_time;
	struct sim_run *run;

	for (u32 fill = 0, next; fill != U32_MAX; fill = next) {
		hw->job_time = began + busy_before(until, fill) - busy_before(from, fill);
		next = U32_MAX;
		list_for_each_entry(run, &hw->runs, node) {
			u32 own;

			if (!is_group(run->signal))
				continue;
			own = run_fill_at(run, from, &until);
			if (own == fill)
				gpu_pmu_job_stop(&hw->jobs, &run->job, hw->job_time);
			else if (own > fill)
				next = min(next, own);
		}
	}

	list_for_each_entry(run, &hw->runs, node) {
		if (is_group(run->signal))
			start_job(hw, run);
	}
}

static void report_jobs(struct sim_hardware *hw, u64 now)
{
	while (hw->reported_to < now) {
		u64 from = hw->reported_to, until = now;

		if (fill_at(hw, SIM_ANY, from, &until))
			report_stretch(hw, from, until);
		hw->reported_to = until;
	}
}

static u64 job_clock(struct gpu_pmu_jobs *jobs)
{
	struct sim_hardware *hw = container_of(jobs, struct sim_hardware, jobs);

	__gpu_pmu_lock(&hw->lock);
	report_jobs(hw, hardware_clock(hw));
	__gpu_pmu_unlock(&hw->lock);
	return hw->job_time;
}

static unsigned long lock_with_jobs(struct sim_hardware *hw)
	__acquires(&gpu_pmu_job_lock) __acquires(&hw->lock)
{
	unsigned long flags = gpu_pmu_lock(&gpu_pmu_job_lock);

	__gpu_pmu_lock(&hw->lock);
	return flags;
}

static void unlock_with_jobs(struct sim_hardware *hw, unsigned long flags)
	__releases(&hw->lock) __releases(&gpu_pmu_job_lock)
{
	__gpu_pmu_unlock(&hw->lock);
	gpu_pmu_unlock(&gpu_pmu_job_lock, flags);
}

static u64 run_progress(const struct sim_run *run, u64 now)
{
	u64 done_ns = clamp(now, run->start, run_end(run)) - run->start;

	return mul_u64_u64_div_u64(run->amount, done_ns, run_end(run) - run->start);
}

static u64 signal_at(struct sim_hardware *hw, enum sim_signal signal, u64 now)
{
	u64 total = hw->truth.signal[signal];
	struct sim_run *run;

	if (is_group(signal))
		return group_time(hw, signal, now);

	list_for_each_entry(run, &hw->runs, node) {
		if (run->signal == signal)
			total += run_progress(run, now);
	}
	return total;
}

static u32 counter_without_offset(struct sim_hardware *hw, unsigned int reg, u64 now)
{
	u32 selected;

	if (is_group(reg))
		return div_u64(signal_at(hw, reg, now), SIM_TICK_NS);
	if (reg == SIM_REG_INTERRUPTS)
		return signal_at(hw, SIM_INTERRUPTS, now);

	selected = hw->select[reg - SIM_REG_SLOT(0)];
	return selected ? signal_at(hw, selected, now) : 0;
}

u32 sim_read(struct sim_hardware *hw, unsigned int reg)
{
	unsigned long flags = gpu_pmu_lock(&hw->lock);
	u64 now = hardware_clock(hw);
	u32 value;

	hw->truth.register_reads++;
	hw->truth.reads_while_off += !hw->powered;

	if (!hw->powered || ktime_get_mono_fast_ns() < hw->all_ones_until)
		value = U32_MAX;
	else if (reg == SIM_REG_GENERATION)
		value = hw->generation;
	else
		value = counter_without_offset(hw, reg, now) + hw->offset[reg];

	gpu_pmu_unlock(&hw->lock, flags);
	return value;
}

void sim_write(struct sim_hardware *hw, unsigned int reg, u32 value)
{
	unsigned long flags = gpu_pmu_lock(&hw->lock);

	if (hw->powered)
		hw->select[reg - SIM_REG_SELECT(0)] = value;
	else
		hw->truth.reads_while_off++;
	gpu_pmu_unlock(&hw->lock, flags);
}

void sim_power_on(struct sim_hardware *hw)
{
	u32 junk[SIM_NR_COUNTERS];
	unsigned long flags;

	get_random_bytes(junk, sizeof(junk));

	flags = gpu_pmu_lock(&hw->lock);
	memcpy(hw->offset, junk, sizeof(junk));
	memset(hw->select, 0, sizeof(hw->select));
	hw->truth.resumes += !!hw->stopped_at;
	hw->powered = true;
	gpu_pmu_unlock(&hw->lock, flags);
}

void sim_power_off(struct sim_hardware *hw)
{
	unsigned long flags = gpu_pmu_lock(&hw->lock);

	hw->powered = false;
	gpu_pmu_unlock(&hw->lock, flags);
}

void sim_set_running(struct sim_hardware *hw, bool running)
{
	unsigned long flags = gpu_pmu_lock(&hw->lock);

	if (running && !hw->running)
		hw->stopped_ns += ktime_get_mono_fast_ns() - hw->stopped_at;
	else if (!running && hw->running)
		hw->stopped_at = ktime_get_mono_fast_ns();
	hw->running = running;
	gpu_pmu_unlock(&hw->lock, flags);
}

void sim_reset(struct sim_hardware *hw)
{
	unsigned long flags = gpu_pmu_lock(&hw->lock);
	u64 now = hardware_clock(hw);

	for (unsigned int reg = 0; reg < SIM_NR_COUNTERS; reg++)
		hw->offset[reg] = -counter_without_offset(hw, reg, now);
	hw->generation++;
	gpu_pmu_unlock(&hw->lock, flags);
}

void sim_all_ones(struct sim_hardware *hw, u32 ms)
{
	unsigned long flags = gpu_pmu_lock(&hw->lock);

	hw->all_ones_until = ktime_get_mono_fast_ns() + (u64)ms * NSEC_PER_MSEC;
	gpu_pmu_unlock(&hw->lock, flags);
}

static u64 max_per_ms(enum sim_signal signal)
{
	if (is_group(signal))
		return NSEC_PER_MSEC;
	if (signal == SIM_INTERRUPTS)
		return SIM_MAX_IRQS_PER_SEC / MSEC_PER_SEC;
	return SIM_MAX_BEATS_PER_SEC / MSEC_PER_SEC;
}

bool sim_run_is_possible(const struct sim_run *run)
{
	return run->amount <= max_per_ms(run->signal) * run->ms;
}

/* Starts @run for the current task. Returns -EBUSY if other runs leave too little of its bus. */
int sim_run_start(struct sim_hardware *hw, struct sim_run *run)
{
	u64 per_ms = DIV_ROUND_UP_ULL(run->amount, run->ms);
	struct sim_run *other;
	unsigned long flags;
	int err = -EBUSY;

	local_irq_save(flags);
	if (is_group(run->signal))
		gpu_pmu_job_announce(&hw->jobs);
	__gpu_pmu_lock(&gpu_pmu_job_lock);
	__gpu_pmu_lock(&hw->lock);
	run->start = (div_u64(hardware_clock(hw), NSEC_PER_MSEC) + 1) * NSEC_PER_MSEC;
	list_for_each_entry(other, &hw->runs, node) {
		if (!is_group(run->signal) && other->signal == run->signal &&
		    run_end(other) > run->start)
			per_ms += DIV_ROUND_UP_ULL(other->amount, other->ms);
	}
	if (per_ms <= max_per_ms(run->signal)) {
		list_add(&run->node, &hw->runs);
		err = 0;
	}
	if (!err && is_group(run->signal)) {
		gpu_pmu_job_submit(&hw->jobs, &run->job, gpu_pmu_quota_user(current_cred()));
		start_job(hw, run);
	}
	unlock_with_jobs(hw, flags);
	return err;
}

u64 sim_run_remaining_ns(struct sim_hardware *hw, const struct sim_run *run)
{
	unsigned long flags = gpu_pmu_lock(&hw->lock);
	u64 now = min(hardware_clock(hw), run_end(run));

	gpu_pmu_unlock(&hw->lock, flags);
	return run_end(run) - now;
}

/* Ends @run, done or not. Engines raise an interrupt when their work ends. */
void sim_run_end(struct sim_hardware *hw, struct sim_run *run)
{
	unsigned long flags = lock_with_jobs(hw);
	u64 now = hardware_clock(hw);

	if (is_group(run->signal)) {
		report_jobs(hw, now);
		gpu_pmu_job_end(&hw->jobs, &run->job, hw->job_time);
		for (enum sim_signal group = 0; is_group(group); group++)
			group_time(hw, group, now);
		hw->truth.signal[SIM_INTERRUPTS] += !!run->amount;
	} else {
		hw->truth.signal[run->signal] += run_progress(run, now);
	}
	list_del(&run->node);
	unlock_with_jobs(hw, flags);
}

void sim_get_truth(struct sim_hardware *hw, struct sim_truth *truth)
{
	unsigned long flags = gpu_pmu_lock(&hw->lock);
	u64 now = hardware_clock(hw);

	*truth = hw->truth;
	for (enum sim_signal signal = 0; signal < SIM_NR_SIGNALS; signal++)
		truth->signal[signal] = signal_at(hw, signal, now);
	gpu_pmu_unlock(&hw->lock, flags);
}

void sim_hardware_init(struct sim_hardware *hw)
{
	raw_spin_lock_init(&hw->lock);
	INIT_LIST_HEAD(&hw->runs);
	hw->jobs.clock = job_clock;
	hw->jobs.groups = GENMASK(GPU_PMU_COMPUTE_BUSY, GPU_PMU_RENDER_BUSY);
	gpu_pmu_jobs_init(&hw->jobs);
}
