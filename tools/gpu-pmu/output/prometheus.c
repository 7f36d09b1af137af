// SPDX-License-Identifier: GPL-2.0
/* A monitor's totals in Prometheus's text format. */

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/ticker.h"
#include "measure/cgroup_times.h"
#include "model/fields.h"
#include "output/prometheus.h"

enum family_id {
	FAMILY_BUSY,
	FAMILY_BUS,
	FAMILY_INTERRUPTS,
	FAMILY_SUSPENDED,
	FAMILY_RESETS,
	FAMILY_LOST,
	FAMILY_ENERGY,
	FAMILY_THROTTLED,
	FAMILY_OTHER,
	NR_FAMILIES
};

/* A family is one metric. @label tells its events apart. If none is counted, @sensor is shown. */
static const struct family {
	const char *name;
	const char *label;
	const char *help;
	enum sensor sensor;
} families[NR_FAMILIES] = {
	[FAMILY_BUSY] = { "busy_seconds_total", "engine",
		"Time that an engine was busy. Engines overlap, so do not add them up." },
	[FAMILY_BUS] = { "bus_bytes_total", "bus", "Traffic on a bus." },
	[FAMILY_INTERRUPTS] = { "interrupts_total", NULL, "The GPU's interrupts." },
	[FAMILY_SUSPENDED] = { "suspended_seconds_total", NULL,
		"Time that the GPU was runtime-suspended." },
	[FAMILY_RESETS] = { "resets_total", NULL, "Times that the hardware's counters restarted." },
	[FAMILY_LOST] = { "lost_samples_total", NULL,
		"Times that counts may have been lost." },
	[FAMILY_ENERGY] = { "energy_joules_total", NULL, "The energy that the GPU has used.",
		SENSOR_JOULES },
	[FAMILY_THROTTLED] = { "throttled_seconds_total", NULL,
		"Time that a power or thermal limit held the clock down.",
		SENSOR_THROTTLED_SECONDS },
	[FAMILY_OTHER] = { "events_total", "event",
		"Any other event, in the unit that sysfs gives for it." },
};

static enum family_id family_of(enum event event)
{
	switch (event) {
	case EVENT_INTERRUPTS:
		return FAMILY_INTERRUPTS;
	case EVENT_SUSPENDED:
		return FAMILY_SUSPENDED;
	case EVENT_RESETS:
		return FAMILY_RESETS;
	case EVENT_LOST:
		return FAMILY_LOST;
	default:
		if (is_busy_event(event))
			return FAMILY_BUSY;
		if (!strcmp(events[event].name, event_name(GPU_PMU_ENERGY)))
			return FAMILY_ENERGY;
		if (!strcmp(events[event].name, event_name(GPU_PMU_THROTTLED_TIME)))
			return FAMILY_THROTTLED;
		return events[event].unit == UNIT_BYTE_RATE ? FAMILY_BUS : FAMILY_OTHER;
	}
}

static void print_header(FILE *file, const char *name, const char *type, const char *help)
{
	fprintf(file, "# HELP gpu_pmu_%s %s\n# TYPE gpu_pmu_%s %s\n", name, help, name, type);
}

/* The format has no escape for most control characters, so a terminal gets them spelled out. */
static void print_name(FILE *file, const char *name)
{
	char *spelled = NULL;

	if (!is_plain_ascii(name) && (isatty(fileno(file)) || !record_can_hold(name)))
		spelled = printable(name);
	print_quoted(file, spelled ?: name);
	free(spelled);
}

/* To Prometheus, a label without a value is the same as none. */
static void print_label(FILE *file, const char *name, const char *value)
{
	if (!value || !*value)
		return;
	fprintf(file, ",%s=", name);
	print_name(file, value);
}

static void begin_gpu_series(FILE *file, const char *name, const struct gpu *gpu)
{
	fprintf(file, "gpu_pmu_%s{device=", name);
	print_name(file, gpu->name);
}

static void begin_series(FILE *file, const char *name, const struct partition *part)
{
	begin_gpu_series(file, name, part->gpu);
	fprintf(file, ",partition=\"%u\"", part->number);
}

static void end_series(FILE *file, unsigned long long value, bool nanoseconds)
{
	if (nanoseconds)
		fprintf(file, "} %llu.%09llu\n", value / NSEC_PER_SEC, value % NSEC_PER_SEC);
	else
		fprintf(file, "} %llu\n", value);
}

static void end_count(FILE *file, enum event event, uint64_t count)
{
	if (events[event].unit == UNIT_WATTS)
		fprintf(file, "} %.6f\n", count / units[UNIT_WATTS].counts_per_amount);
	else
		end_series(file, count, events[event].unit == UNIT_PERCENT);
}

/* Returns the family's sensor if it is to be shown as @part's, and otherwise NAN. */
static double sensor_total(const struct partition *part, enum family_id id)
{
	const struct gpu *gpu = part->gpu;
	enum event event;

	if (isnan(gpu->sensors[families[id].sensor]) || part != stands_for_gpu(gpu))
		return NAN;
	for (part = gpu->first; part; part = part->next) {
		for_each_event(event, part->gpu == gpu ? part->counting : 0) {
			if (family_of(event) == id)
				return NAN;
		}
	}
	return gpu->sensors[families[id].sensor];
}

static void print_family(FILE *file, const struct monitor *monitor, enum family_id id)
{
	const struct family *family = &families[id];
	struct partition *part;
	enum event event;
	uint64_t set = 0;

	for_each_event(event, ALL_EVENTS)
		set |= family_of(event) == id ? EVENT_BIT(event) : 0;
	print_header(file, family->name, "counter", family->help);
	for_each_partition(part, monitor) {
		double total = sensor_total(part, id);

		for_each_event(event, part->counting & set) {
			begin_series(file, family->name, part);
			if (id == FAMILY_OTHER) {
				print_label(file, family->label, events[event].name);
				end_series(file, part->total[event], false);
				continue;
			}
			if (family->label)
				print_label(file, family->label, events[event].label);
			end_count(file, event, part->total[event]);
		}
		if (!isnan(total)) {
			begin_series(file, family->name, part);
			fprintf(file, "} %.6f\n", total);
		}
	}
}

/* A series also has the label by which the event's own is known, so that the two can be joined. */
static void print_doubts(FILE *file, const struct monitor *monitor)
{
	struct partition *part;
	enum event event;

	print_header(file, "doubtful_seconds_total", "counter",
		     "Measured time in which an event's count may have been wrong.");
	for_each_partition(part, monitor) {
		double sensed = part->gpu->sensors[SENSOR_THROTTLED_DOUBTFUL_SECONDS];

		for_each_event(event, part->counting & ~EVENT_BIT(EVENT_LOST)) {
			enum family_id id = family_of(event);

			begin_series(file, "doubtful_seconds_total", part);
			print_label(file, "event", events[event].name);
			if (id == FAMILY_BUSY || id == FAMILY_BUS)
				print_label(file, families[id].label, events[event].label);
			end_series(file, part->doubtful_ns[event], true);
		}
		if (!isnan(sensed) && !isnan(sensor_total(part, FAMILY_THROTTLED))) {
			begin_series(file, "doubtful_seconds_total", part);
			print_label(file, "event", event_name(GPU_PMU_THROTTLED_TIME));
			fprintf(file, "} %.6f\n", sensed);
		}
	}
}

static void print_unseen(FILE *file, const char *name, const struct partition *part,
			 const char *word)
{
	for (int length; word && (length = next_word(&word)); word += length) {
		char *kind = must(strndup(word, length));

		begin_series(file, name, part);
		print_label(file, "kind", kind);
		end_series(file, 1, false);
		free(kind);
	}
}

static void begin_cgroup_series(FILE *file, const char *name, const struct partition *part,
				const struct cgroup_time *time)
{
	begin_series(file, name, part);
	print_label(file, "cgroup", time->path);
	print_label(file, "container_id", time->container.id);
	print_label(file, "pod_uid", time->container.pod);
}

static void print_cgroup_time(FILE *file, const struct partition *part,
			      const struct cgroup_time *time)
{
	begin_cgroup_series(file, "cgroup_busy_seconds_total", part, time);
	print_label(file, "estimated", part->processes.estimated ? "true" : NULL);
	end_series(file, time->ns, true);
}

static void print_cgroup_memory(FILE *file, const struct partition *part,
				const struct cgroup_time *time)
{
	begin_cgroup_series(file, "cgroup_memory_bytes", part, time);
	end_series(file, time->bytes, false);
}

static void print_memory(FILE *file, const struct monitor *monitor)
{
	struct partition *part;

	print_header(file, "cgroup_memory_bytes", "gauge",
		     "The GPU memory that a cgroup's own processes hold.");
	for_each_partition(part, monitor) {
		if (!part->cgroups || !part->processes.has_memory)
			continue;
		for (struct cgroup_time *time = part->cgroups->first; time; time = time->next) {
			if (time->bytes)
				print_cgroup_memory(file, part, time);
		}
		print_cgroup_memory(file, part, &part->cgroups->other);
		print_cgroup_memory(file, part, &part->cgroups->unknown);
	}

	print_header(file, "cgroup_memory_doubtful", "gauge",
		     "Whether some of the cgroups' memory may be missing.");
	for_each_partition(part, monitor) {
		if (!part->cgroups || !(part->processes.has_memory || part->processes.hidden))
			continue;
		begin_series(file, "cgroup_memory_doubtful", part);
		end_series(file, part->cgroups->memory_doubtful, false);
	}
}

static void print_cgroups(FILE *file, const struct monitor *monitor)
{
	struct partition *part;

	print_header(file, "cgroup_busy_seconds_total", "counter",
		     "GPU time of the work that a cgroup's own processes submitted.");
	for_each_partition(part, monitor) {
		if (!has_cgroup_times(part))
			continue;
		for (struct cgroup_time *time = part->cgroups->first; time; time = time->next) {
			if (time->ns || !time->untimed)
				print_cgroup_time(file, part, time);
		}
		print_cgroup_time(file, part, &part->cgroups->other);
		print_cgroup_time(file, part, &part->cgroups->unknown);
	}

	print_header(file, "cgroup_lost_samples_total", "counter",
		     "Times that some of the cgroups' GPU time may have been lost.");
	for_each_partition(part, monitor) {
		if (!has_cgroup_times(part))
			continue;
		begin_series(file, "cgroup_lost_samples_total", part);
		end_series(file, part->cgroups->losses, false);
	}

	print_header(file, "cgroup_unseen", "gauge",
		     "A kind of work that is charged to no cgroup.");
	for_each_partition(part, monitor) {
		if (part->tasks.recording)
			print_unseen(file, "cgroup_unseen", part, part->task_unseen);
	}
}

static void print_info(FILE *file, const struct partition *part)
{
	begin_series(file, "info", part);
	for (const struct field *field = fields; field->records; field++) {
		if (field->records & IN_INFO)
			print_label(file, field->key, field->text(part));
	}
	end_series(file, 1, false);
}

/* A reading comes once for each GPU, so that a sum counts nothing twice. */
static void print_field(FILE *file, const struct monitor *monitor, const struct field *field)
{
	bool of_gpu = field->type == FIELD_READING;
	struct partition *part;

	for_each_partition(part, monitor) {
		double value = of_gpu ? part->gpu->sensors[field->sensor] : field->number(part);

		if (isnan(value) || (of_gpu && part != part->gpu->first))
			continue;
		if (of_gpu)
			begin_gpu_series(file, field->metric, part->gpu);
		else
			begin_series(file, field->metric, part);
		if (field->label)
			fprintf(file, ",%s", field->label);
		fprintf(file, "} %.*f\n", field->decimals, value);
	}
}

/* The format wants a metric's series together, and @first is the first of its rows. */
static void print_fields(FILE *file, const struct monitor *monitor, const struct field *first)
{
	bool is_counter = matches_any("*_total", first->metric);

	print_header(file, first->metric, is_counter ? "counter" : "gauge", first->help);
	for (const struct field *field = first; field->records; field++) {
		if (field->metric && !strcmp(field->metric, first->metric))
			print_field(file, monitor, field);
	}
}

void write_metrics(FILE *file, const struct monitor *monitor)
{
	struct partition *part;
	uint64_t now = clock_ns(CLOCK_REALTIME);
	enum event event;

	print_header(file, "info", "gauge",
		     "A partition's PMU. Busy time is exact only where the method is counter.");
	for_each_partition(part, monitor)
		print_info(file, part);

	print_header(file, "last_update_timestamp_seconds", "gauge",
		     "When these figures were written. It stands still if the exporter has died.");
	for_each_partition(part, monitor) {
		begin_series(file, "last_update_timestamp_seconds", part);
		end_series(file, now, true);
	}

	print_header(file, "attached", "gauge", "Whether the partition is there and is counted.");
	for_each_partition(part, monitor) {
		begin_series(file, "attached", part);
		end_series(file, !!part->counting, false);
	}

	print_header(file, "measured_seconds_total", "counter",
		     "Time that the other counters cover. Busy time over this is the load.");
	for_each_partition(part, monitor) {
		begin_series(file, "measured_seconds_total", part);
		end_series(file, part->total_ns, true);
	}

	for (enum family_id id = 0; id < FAMILY_OTHER; id++)
		print_family(file, monitor, id);
	print_doubts(file, monitor);

	print_header(file, "no_slot", "gauge", "An event that waits for a free counter slot.");
	for_each_partition(part, monitor) {
		for_each_event(event, part->no_slot) {
			begin_series(file, "no_slot", part);
			print_label(file, "event", events[event].name);
			end_series(file, 1, false);
		}
	}

	print_header(file, "unseen", "gauge", "A kind of work that the counters leave out.");
	for_each_partition(part, monitor)
		print_unseen(file, "unseen", part, part->source.unseen);

	print_family(file, monitor, FAMILY_OTHER);
	print_cgroups(file, monitor);
	print_memory(file, monitor);
	for (const struct field *field = fields; field->records; field++) {
		if (field->help)
			print_fields(file, monitor, field);
	}
}
