// SPDX-License-Identifier: GPL-2.0
/* Job Manager counters: 32 bits that saturate, and that each dump clears. */

#include <linux/delay.h>
#include <linux/errno.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/string.h>
#include <linux/time64.h>

#include "hardware.h"

/* From the sample command to its interrupt, and through the cache clean after it. */
#define DUMP_US		500
#define JUNK		0x5a

static void check_access(struct kbase_hw *hw)
{
	WARN(!hw->powered, "the partition is off\n");
	WARN(hw->dumping, "a dump is under way\n");
}

void kbase_hw_set_power(struct kbase_hw *hw, bool on)
{
	spin_lock(&hw->lock);
	if (!on)
		check_access(hw);
	hw->powered = on;
	hw->truth.power_ups += on;
	memset(hw->counter, JUNK, sizeof(hw->counter));
	spin_unlock(&hw->lock);
}

void kbase_hw_clear(struct kbase_hw *hw)
{
	spin_lock(&hw->lock);
	check_access(hw);
	memset(hw->counter, 0, sizeof(hw->counter));
	spin_unlock(&hw->lock);
}

/* Sleeps. Returns 0, or -ETIMEDOUT with the counts gone. */
int kbase_hw_dump(struct kbase_hw *hw, u32 dump[KBASE_NR_COUNTERS])
{
	int err;

	spin_lock(&hw->lock);
	check_access(hw);
	err = hw->fail_next_dump ? -ETIMEDOUT : 0;
	if (!err)
		memcpy(dump, hw->counter, sizeof(hw->counter));
	memset(hw->counter, 0, sizeof(hw->counter));
	hw->fail_next_dump = false;
	hw->dumping = true;
	hw->truth.dumps++;
	spin_unlock(&hw->lock);

	fsleep(DUMP_US);

	spin_lock(&hw->lock);
	hw->dumping = false;
	spin_unlock(&hw->lock);
	return err;
}

/* Takes as long as the job's cycles. Its counts all come at its end. */
void kbase_hw_run_job(struct kbase_hw *hw, const u64 count[KBASE_NR_COUNTERS])
{
	fsleep(div_u64(count[KBASE_GPU_ACTIVE], KBASE_CLOCK_HZ / USEC_PER_SEC));

	spin_lock(&hw->lock);
	WARN(!hw->powered, "a job ran without power\n");
	for (int i = 0; i < KBASE_NR_COUNTERS; i++) {
		hw->counter[i] = min_t(u64, hw->counter[i] + count[i], U32_MAX);
		hw->truth.count[i] += count[i];
	}
	spin_unlock(&hw->lock);
}

void kbase_hw_fail_next_dump(struct kbase_hw *hw)
{
	spin_lock(&hw->lock);
	hw->fail_next_dump = true;
	spin_unlock(&hw->lock);
}

struct kbase_truth kbase_hw_truth(struct kbase_hw *hw)
{
	struct kbase_truth truth;

	spin_lock(&hw->lock);
	truth = hw->truth;
	spin_unlock(&hw->lock);
	return truth;
}
