/* SPDX-License-Identifier: GPL-2.0 */
/* Busy time and bytes from GPM, the counters of NVIDIA's GPUs from Hopper on. */
#ifndef GPM_H
#define GPM_H

#include "drivers/feeder.h"
#include "drivers/nvidia/nvml.h"

/**
 * struct gpm - one partition's counters, from gpm_start() to gpm_stop()
 * @nvml: the connection to its GPU
 * @instance: its MIG instance, or GPU_PMU_WHOLE_GPU
 * @divided: that instance has several compute instances. The caller keeps this up to date.
 * @unwatched: no GPM event is open, so the costly metrics are skipped. The caller sets this.
 * @older: the sample before the last
 * @newer: the last sample
 * @sampled_at: the monotonic time at which @newer was due, or was taken if that was much later
 * @sampled_at_boot_time: the same by a clock that goes on in system sleep
 * @memory_mhz: the memory's highest clock
 * @peak_rate: the bytes a second at that clock, or 0 if that is not known
 * @nr_meters: how many of our meters, which are GPM's metrics in our order, the library knows
 * @supported: a bit for each meter that the library accepts for this partition
 * @present: a bit for each meter that has given a number, so that its engine exists
 */
struct gpm {
	const struct nvml *nvml;
	int instance;
	bool divided;
	bool unwatched;
	struct nvml_gpm_sample *older;
	struct nvml_gpm_sample *newer;
	uint64_t sampled_at;
	uint64_t sampled_at_boot_time;
	unsigned int memory_mhz;
	double peak_rate;
	unsigned int nr_meters;
	uint32_t supported;
	uint32_t present;
};

bool gpm_is_supported(const struct nvml *nvml);
char *gpm_describe(const struct nvml *nvml, const struct mig *mig, struct fed_partitions *found,
		   struct gpu_pmu_feed_description *whole);
char *gpm_start(struct gpm *gpm, const struct nvml *nvml, int instance);
char *gpm_read(struct gpm *gpm, struct gpu_pmu_feed_reading *reading);
uint64_t gpm_next_sample(const struct gpm *gpm);
void gpm_stop(struct gpm *gpm);

#endif
