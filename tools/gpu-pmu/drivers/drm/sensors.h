/* SPDX-License-Identifier: GPL-2.0 */
/* A GPU's clock, temperature, power and memory, from sysfs. */
#ifndef SENSORS_H
#define SENSORS_H

#include "base/util.h"

enum sensor {
	SENSOR_HERTZ,
	SENSOR_CELSIUS,
	SENSOR_WATTS,
	SENSOR_BYTES_USED,
	SENSOR_BYTES_TOTAL,
	SENSOR_JOULES,
	NR_SENSORS
};

/**
 * struct sensors - those of one device; sensors_forget() prepares it
 * @value: the last readings; NAN where there is none
 * @read_at: the monotonic clock at that time, or 0 if the files have to be found
 * @path: each one's file, or NULL
 * @scale: turns the file's number into the value
 */
struct sensors {
	double value[NR_SENSORS];
	uint64_t read_at;
	char *path[NR_SENSORS];
	double scale[NR_SENSORS];
};

void sensors_read(struct sensors *sensors, const char *device);
void sensors_forget(struct sensors *sensors);

#endif
