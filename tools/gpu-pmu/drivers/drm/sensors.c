// SPDX-License-Identifier: GPL-2.0
/* A GPU's clock, temperature, power and memory, from sysfs. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/ticker.h"
#include "drivers/drm/drm.h"

/* Below the device's directory. The first file that exists gives the sensor. */
static const struct sensor_file {
	enum sensor sensor;
	const char *pattern;
	double scale;
} files[] = {
	{ SENSOR_HERTZ,			"hwmon/hwmon*/freq1_input",	1 },	/* amdgpu */
	{ SENSOR_HERTZ,			"drm/card*/gt_act_freq_mhz",	1e6 },	/* i915 */
	{ SENSOR_HERTZ,			"tile0/gt0/freq0/act_freq",	1e6 },	/* xe */
	{ SENSOR_HERTZ,			"devfreq/*/cur_freq",		1 },
	{ SENSOR_MEMORY_HERTZ,		"hwmon/hwmon*/freq2_input",	1 },	/* amdgpu */
	{ SENSOR_CELSIUS,		"hwmon/hwmon*/temp[12]_input",	0.001 },
	{ SENSOR_MEMORY_CELSIUS,	"hwmon/hwmon*/temp3_input",	0.001 },
	{ SENSOR_WATTS,			"hwmon/hwmon*/power1_average",	0.000001 },
	{ SENSOR_WATTS,			"hwmon/hwmon*/power1_input",	0.000001 },
	{ SENSOR_JOULES,		"hwmon/hwmon*/energy[12]_input", 0.000001 },
	{ SENSOR_BYTES_USED,		"mem_info_vram_used",		1 },	/* amdgpu */
	{ SENSOR_BYTES_TOTAL,		"mem_info_vram_total",		1 },
	{ SENSOR_SYSTEM_BYTES_USED,	"mem_info_gtt_used",		1 },
	{ SENSOR_SYSTEM_BYTES_TOTAL,	"mem_info_gtt_total",		1 },
	{}
};

/*
 * An SoC's sensor belongs to a thermal zone. The GPU's own zone slows it down when hot, but
 * so may one for the whole chip, which only its name tells apart.
 */
static char *find_thermal_zone(const char *device)
{
	char *wanted = format_text("devfreq-%s", basename(device)), *path = NULL;
	glob_t coolers;

	find_paths(&coolers, "/sys/class/thermal/thermal_zone*/cdev*[0-9]");
	for (size_t i = 0; i < coolers.gl_pathc && !path; i++) {
		char *zone = coolers.gl_pathv[i], *type = read_text(zone, "type");

		*strrchr(zone, '/') = '\0';
		if (type && !strcmp(type, wanted) && file_contains(zone, "type", "gpu"))
			path = format_text("%s/temp", zone);
		free(type);
	}
	globfree(&coolers);
	free(wanted);
	return path;
}

/* amdgpu has a northbridge's voltage for each APU but the MI300A, which its PCI id tells. */
static bool power_includes_cpu(const char *device)
{
	char *label = find_first_path("%s/hwmon/hwmon*/in1_label", device);
	bool found = label && file_contains("", label, "vddnb");

	free(label);
	return found || file_contains(device, "uevent", "PCI_ID=1002:74A0");
}

static void find_files(struct inquiry *inquiry, const char *device)
{
	char **paths = inquiry->sensor_path;

	for (const struct sensor_file *file = files; file->pattern; file++) {
		if (paths[file->sensor])
			continue;
		paths[file->sensor] = find_first_path("%s/%s", device, file->pattern);
		inquiry->sensor_scale[file->sensor] = file->scale;
	}
	/* It has hwmon's scale. */
	paths[SENSOR_CELSIUS] = paths[SENSOR_CELSIUS] ?: find_thermal_zone(device);
	if (paths[SENSOR_WATTS] && power_includes_cpu(device)) {
		paths[SENSOR_PACKAGE_WATTS] = paths[SENSOR_WATTS];
		paths[SENSOR_WATTS] = NULL;
		inquiry->sensor_scale[SENSOR_PACKAGE_WATTS] = inquiry->sensor_scale[SENSOR_WATTS];
	}
}

static double read_value(const char *path)
{
	char *text = path ? read_text("", path) : NULL, *end;
	double value = NAN;

	if (text) {
		long long number = strtoll(text, &end, 10);

		value = end == text || *end ? NAN : (double)number;
	}
	free(text);
	return value;
}

static bool is_reading(enum sensor sensor, double value)
{
	/* i915 and xe give a clock of 0 if the GPU dozes at that instant, however busy it is. */
	if (sensor == SENSOR_HERTZ || sensor == SENSOR_MEMORY_HERTZ)
		return value > 0;
	/* nouveau prints an error's code in place of the power. */
	return value >= 0 || sensor == SENSOR_CELSIUS || sensor == SENSOR_MEMORY_CELSIUS;
}

/* amdgpu and xe resume a GPU to answer, and restart its idle timer. */
void drm_read_sensors(struct gpu *gpu)
{
	struct inquiry *inquiry = gpu->inquiry;
	uint64_t before = inquiry->read_at;
	double joules;

	if (!before)
		find_files(inquiry, gpu->path);
	for (enum sensor sensor = 0; sensor < NR_SENSORS; sensor++) {
		double value = read_value(inquiry->sensor_path[sensor]) *
			       inquiry->sensor_scale[sensor];

		gpu->sensors[sensor] = is_reading(sensor, value) ? value : NAN;
	}
	inquiry->read_at = monotonic_ns();

	joules = gpu->sensors[SENSOR_JOULES] - inquiry->joules;
	inquiry->joules = gpu->sensors[SENSOR_JOULES];
	if (before && isnan(gpu->sensors[SENSOR_WATTS]) && joules >= 0)
		gpu->sensors[SENSOR_WATTS] = joules * NSEC_PER_SEC / (inquiry->read_at - before);
}

/* Also forgets the files, which get new names when the driver is bound again. */
void drm_forget_sensors(struct gpu *gpu)
{
	for (enum sensor sensor = 0; sensor < NR_SENSORS; sensor++)
		set_text(&gpu->inquiry->sensor_path[sensor], NULL);
	gpu->inquiry->read_at = 0;
}
