/* SPDX-License-Identifier: GPL-2.0 */
/* Busy time and bytes from GPM, the counters of NVIDIA's GPUs from Hopper on. */
#ifndef NVIDIA_GPM_H
#define NVIDIA_GPM_H

#include "feeders/vendor.h"
#include "machine/nvml.h"

#define WHOLE_GPU	(-1)
/* Render, memory, and 22 video engines. */
#define NR_GPM_METERS	24

/**
 * struct gpm_meter - one of GPM's percentages, turned into time at 100 %
 * @supported: the library knows it for this partition
 * @present: it has been a number, so it counts some engine
 * @missed: for how many readings it has been none since
 * @fed_ns: how much has been passed on
 * @summed_ns: what the intervals add up to
 */
struct gpm_meter {
	bool supported;
	bool present;
	unsigned int missed;
	double fed_ns;
	double summed_ns;
};

/**
 * struct gpm - one partition's counters, from gpm_start() to gpm_stop()
 * @nvml: its GPU
 * @instance: its MIG instance, or WHOLE_GPU
 * @samples: the first sample, and room for the last two
 * @last: the index of the last one
 * @first_at: the monotonic clock at the first
 * @last_at: the same at the last
 * @asked_at: the same just before the call for the last, which may have taken long
 * @memory_mhz: the memory's highest clock
 * @peak_rate: the bytes a second at that clock, or 0 if that is not known
 * @meters: render, memory, and the video engines
 */
struct gpm {
	const struct nvml *nvml;
	int instance;
	struct nvml_gpm_sample *samples[3];
	int last;
	uint64_t first_at;
	uint64_t last_at;
	uint64_t asked_at;
	unsigned int memory_mhz;
	double peak_rate;
	struct gpm_meter meters[NR_GPM_METERS];
};

bool gpm_is_supported(const struct nvml *nvml);
char *gpm_describe(const struct nvml *nvml, const struct mig *mig, struct fed_partitions *found);
char *gpm_start(struct gpm *gpm, const struct nvml *nvml, int instance);
char *gpm_read(struct gpm *gpm, struct gpu_pmu_feed_reading *reading);
uint64_t gpm_counted_until(const struct gpm *gpm);
uint64_t gpm_next_sample(const struct gpm *gpm);
void gpm_stop(struct gpm *gpm);

#endif
