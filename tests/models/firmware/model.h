/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of model_firmware share. gpu.c says how the model is used. */
#ifndef MODEL_FIRMWARE_MODEL_H
#define MODEL_FIRMWARE_MODEL_H

#include <linux/device.h>
#include <linux/mutex.h>
#include <linux/pm.h>

#define MAX_TOTALS	32

struct total {
	/* The truth is @base at the time &totals.since, and gains @rate a second. */
	u64 base, rate;
	/* What the firmware's count is ahead of the truth by, modulo 2^64. */
	u64 lead;
	/* The firmware's count at its last refresh. */
	u64 shown;
};

struct totals {
	struct total each[MAX_TOTALS];
	unsigned int count, period_ns;
	u64 since, refreshed;
	bool paused, frozen;
};

struct gpu {
	struct list_head link;
	struct device *dev;
	/* Children come before their parents. Protected by binding_lock, as is @holds. */
	struct list_head files;
	/* Wraps the runtime PM callbacks of the driver, which is another model's. */
	struct dev_pm_domain domain;
	/* Protects what follows, and what the files hold. Process context, runtime PM's too. */
	struct mutex lock;
	unsigned int percent, memory_percent, error, holds, resume_ms, suspend_ms;
	bool pinned, monitor, forgets;
	u64 updated, busy_percent_ns;
	u64 keep_ns, kept_until;
	u64 reads, table_reads, suspended_reads, refused_reads, last_read;
	u64 suspends, resumes, last_suspend;
	struct totals totals;
};

/* files.c */
int files_command(struct gpu *gpu, const char *verb, char *text);
void files_remove(struct gpu *gpu, const char *path);

/* power.c */
int power_begin_read(struct gpu *gpu, bool region);
void power_let_sleep(struct device *dev);
void power_set_domain(struct gpu *gpu, bool wrap);

/* totals.c. The caller holds the GPU's lock. */
u64 totals_truth(const struct totals *totals, unsigned int index, u64 time);
u64 totals_refresh(struct totals *totals);
void totals_pause(struct totals *totals, bool paused);
void totals_restart(struct totals *totals);
int totals_command(struct totals *totals, const char *verb, char *text);

#endif
