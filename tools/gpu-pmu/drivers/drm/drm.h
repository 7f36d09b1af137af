/* SPDX-License-Identifier: GPL-2.0 */
/* What any driver may tell of a GPU, through hwmon, devfreq and DRM fdinfo. */
#ifndef DRM_H
#define DRM_H

#include "drivers/driver.h"
#include "drivers/drm/fdinfo.h"

/**
 * struct inquiry - what is kept of a GPU between two calls of driver_ask()
 * @vendor: the hooks that @state belongs to
 * @state: see &vendor.state_size
 * @needed_at: the monotonic clock when the GPU could last be asked
 * @read_at: the same at the last reading of sensors' files, or 0 if the files must be found
 * @joules: the energy counter at that reading
 * @sensor_path: each sensor's file, or NULL
 * @sensor_scale: turns the file's number into the value
 * @searched: the GPU's DRM nodes have been looked for
 * @has_node: that search found a node
 * @search_steps: the search's count of steps when this GPU last took its descriptors from it
 * @gives_memory: some client's fdinfo has had a figure for memory
 * @clients: the GPU's DRM clients
 * @behind: a read of @clients was skipped, so the next can include an earlier interval's work
 */
struct inquiry {
	const struct vendor *vendor;
	void *state;
	uint64_t needed_at;
	uint64_t read_at;
	double joules;
	char *sensor_path[NR_SENSORS];
	double sensor_scale[NR_SENSORS];
	bool searched;
	bool has_node;
	uint64_t search_steps;
	bool gives_memory;
	struct clients clients;
	bool behind;
};

void drm_read_sensors(struct gpu *gpu);
void drm_forget_sensors(struct gpu *gpu);
void drm_list_processes(struct gpu *gpu, bool may_ask);
void drm_forget_clients(struct gpu *gpu);

#endif
