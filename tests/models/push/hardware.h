/* SPDX-License-Identifier: GPL-2.0 */
/* The counters of one Mali-G78AE partition. */
#ifndef KBASE_HARDWARE_H
#define KBASE_HARDWARE_H

#include <linux/spinlock.h>
#include <linux/types.h>

#define KBASE_CLOCK_HZ	800000000

enum kbase_counter {
	KBASE_GPU_ACTIVE,
	/* Job slot 0 runs the fragment jobs. */
	KBASE_JS0_ACTIVE,
	KBASE_EXT_READ_BEATS,
	KBASE_EXT_WRITE_BEATS,
	KBASE_NR_COUNTERS,
};

/**
 * struct kbase_truth - what really happened, whatever the counters say
 * @count: all that each counter should have counted
 * @dumps: dumps that were started
 * @power_ups: times that power came on
 */
struct kbase_truth {
	u64 count[KBASE_NR_COUNTERS];
	u64 dumps;
	u64 power_ups;
};

/**
 * struct kbase_hw - a partition
 * @lock: protects the rest. Process context.
 * @powered: it has power
 * @dumping: a dump is under way
 * @fail_next_dump: the next dump clears the counters, but never reports back
 * @counter: the counts since the last dump or clear
 * @truth: kept apart from @counter
 */
struct kbase_hw {
	spinlock_t lock; /* innermost */
	bool powered;
	bool dumping;
	bool fail_next_dump;
	u32 counter[KBASE_NR_COUNTERS];
	struct kbase_truth truth;
};

/* What a driver can do. Any of it without power, or amid a dump, warns. */
void kbase_hw_set_power(struct kbase_hw *hw, bool on);
void kbase_hw_clear(struct kbase_hw *hw);
int kbase_hw_dump(struct kbase_hw *hw, u32 dump[KBASE_NR_COUNTERS]);

/* What a test can do. */
void kbase_hw_run_job(struct kbase_hw *hw, const u64 count[KBASE_NR_COUNTERS]);
void kbase_hw_fail_next_dump(struct kbase_hw *hw);
struct kbase_truth kbase_hw_truth(struct kbase_hw *hw);

#endif
