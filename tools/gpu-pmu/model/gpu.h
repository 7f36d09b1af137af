/* SPDX-License-Identifier: GPL-2.0 */
/* A GPU or NPU. There is one structure for each device name, which lasts as long as we do. */
#ifndef GPU_H
#define GPU_H

#include "base/util.h"

/* A sensor means the same on all hardware. Its row in model/fields.c defines it. */
enum sensor {
	NO_SENSOR,
	SENSOR_HERTZ,
	SENSOR_MEMORY_HERTZ,
	SENSOR_CELSIUS,
	SENSOR_MEMORY_CELSIUS,
	SENSOR_WATTS,
	SENSOR_PACKAGE_WATTS,
	SENSOR_BYTES_USED,
	SENSOR_BYTES_RESERVED,
	SENSOR_BYTES_TOTAL,
	SENSOR_SYSTEM_BYTES_USED,
	SENSOR_SYSTEM_BYTES_TOTAL,
	SENSOR_XID_ERRORS,
	SENSOR_LAST_XID,
	SENSOR_ECC_CORRECTED,
	SENSOR_ECC_UNCORRECTED,
	SENSOR_REMAPPED_CORRECTED,
	SENSOR_REMAPPED_UNCORRECTED,
	SENSOR_REMAP_FAILED,
	SENSOR_PCIE_REPLAYS,
	SENSOR_MEMORY_USE,
	SENSOR_ENCODER_USE,
	SENSOR_DECODER_USE,
	/* Running totals, which export shows in place of an event that is not counted. */
	SENSOR_JOULES,
	SENSOR_THROTTLED_SECONDS,
	/* The time in which SENSOR_THROTTLED_SECONDS may have been wrong. */
	SENSOR_THROTTLED_DOUBTFUL_SECONDS,
	NR_SENSORS
};

/**
 * struct gpu - a device. Text is NULL where it is not known.
 * @name: its name on its bus, as a PMU gives it
 * @path: its directory in /sys/devices
 * @driver: its driver's name
 * @driver_version: that driver's release, where it is apart from the kernel's
 * @model: its name in the list of PCI ids, or its first "compatible" string
 * @vendor_model: the name that its driver gives it
 * @uuid: the identifier that its vendor's tools know it by
 * @uevent: the file from which @driver and @model were taken
 * @npu: it was found through a node that is known not to be a GPU's
 * @first: its first partition that has a source, or failing that its first
 * @whole: its partition for what cannot be divided, if it is split, or NULL
 * @fed: the last scan found its feeder attached to a partition, chosen or not
 * @worked: a partition was busy since its driver was last asked
 * @half_watched: it may work without our knowing, as --events leaves engines out
 * @recorded: a gpu_task PMU names the processes of a partition
 * @asked_at: the monotonic clock when its driver was last asked, or 0
 * @sensors: the readings of that time; NAN where there is none
 * @sensors_put_off: @sensors are older than @asked_at, as nobody was about to see them
 * @inquiry: what driver_ask() keeps from one call to the next
 */
struct gpu {
	char *name;
	char *path;
	char *driver;
	char *driver_version;
	char *model;
	char *vendor_model;
	char *uuid;
	char *uevent;
	bool npu;
	struct partition *first;
	struct partition *whole;
	bool fed;
	bool worked;
	bool half_watched;
	bool recorded;
	uint64_t asked_at;
	double sensors[NR_SENSORS];
	bool sensors_put_off;
	struct inquiry *inquiry;
};

struct gpu *gpu_named(const char *name);
void gpu_forget_sensors(struct gpu *gpu);
bool gpu_may_suspend(const char *path);
bool gpu_is_suspended(const char *path);

#endif
