// SPDX-License-Identifier: GPL-2.0
/* gpu-pmu top --json and --csv, which have the same fields. */

#include <math.h>
#include <string.h>

#include "commands/commands.h"
#include "measure/activity.h"
#include "output/members.h"
#include "system/cgroups.h"

static void add_interval_figure(struct json_object *record, const struct interval *interval,
				enum event event)
{
	add_figure(record, event, interval_figure(interval, event));
}

static struct json_object *describe_process(const struct process *process)
{
	struct json_object *record = must(json_object_new_object());
	struct container container = cgroup_container(process->cgroup);
	char *name = printable(process->comm);

	add_number(record, "pid", 0, process->pid ? (double)process->pid : NAN);
	add_string(record, "name", name);
	add_number(record, "uid", 0, process->uid);
	add_string(record, "user", user_name(process->uid));
	add_string(record, "cgroup", process->cgroup);
	add_string(record, "container", *container.id ? container.id : NULL);
	add_string(record, "pod", *container.pod ? container.pod : NULL);
	add_number(record, "gpu_seconds", 9, process->ns / NSEC_PER_SEC);
	add_number(record, "percent", 6, process->percent);
	add_bool(record, "exited", process->exited);
	free(name);
	return record;
}

static void add_details(struct json_object *record, const struct details *details)
{
	const double *sensors = details->device->sensors.value;
	bool listed = details->origin || details->processes.count;
	struct json_object *processes = listed ? must(json_object_new_array()) : NULL;

	add_model(record, details->device->model);
	add_number(record, "clock_hertz", 0, sensors[SENSOR_HERTZ]);
	add_number(record, "temperature_celsius", 3, sensors[SENSOR_CELSIUS]);
	add_number(record, "power_watts", 3, sensors[SENSOR_WATTS]);
	add_number(record, "memory_used_bytes", 0, sensors[SENSOR_BYTES_USED]);
	add_number(record, "memory_total_bytes", 0, sensors[SENSOR_BYTES_TOTAL]);
	add_string(record, "processes_from", details->origin);
	add_bool(record, "processes_doubtful", details->doubtful || details->hidden);
	for (size_t i = 0; i < details->processes.count; i++)
		add_element(processes, describe_process(details->processes.list[i]));
	add_member(record, "processes", processes);
}

static const char *unseen_by_processes(const struct partition *part)
{
	const char *origin = details_of(part)->origin;

	return origin && !strcmp(origin, FROM_TASK_PMU) ? part->pmu.task_unseen : NULL;
}

/* Of the events without a fixed place, it has fields for those in @wanted. */
static struct json_object *describe(const struct partition *part, uint64_t wanted)
{
	struct json_object *record = describe_pmu(&part->pmu);
	const struct interval *last = &part->last;
	enum event event;

	add_number(record, "seconds", 9, (double)(last->end - last->begin) / NSEC_PER_SEC);
	for_each_event(event, FIXED_EVENTS)
		add_interval_figure(record, last, event);
	add_member(record, "no_slot", list_events(part->no_slot));
	add_member(record, "unseen", list_words(part->pmu.unseen));
	for_each_event(event, wanted & ~FIXED_EVENTS)
		add_interval_figure(record, last, event);
	add_details(record, details_of(part));
	add_member(record, "processes_unseen", list_words(unseen_by_processes(part)));
	add_member(record, "doubtful_events", list_events(last->doubtful & last->counted));
	return record;
}

static void print_json_record(const struct monitor *monitor, double time)
{
	struct json_object *record = must(json_object_new_object());
	struct json_object *partitions = must(json_object_new_array());
	struct partition *part;

	for_each_partition(part, monitor)
		add_element(partitions, describe(part, monitor_events(monitor)));
	add_number(record, "time", 6, time);
	add_member(record, "partitions", partitions);
	print_json(stdout, record);
	putchar('\n');
}

/* Words are set apart by spaces. The processes stay JSON, so that no name can be a formula. */
static void print_csv_field(const char *key, struct json_object *value)
{
	bool nested = value && !strcmp(key, "processes");
	const char *text;

	putchar(',');
	if (!nested && json_object_is_type(value, json_type_array)) {
		for (size_t i = 0; i < json_object_array_length(value); i++)
			printf("%s%s", i ? " " : "",
			       json_object_get_string(json_object_array_get_idx(value, i)));
		return;
	}

	text = nested ? json_text(value) : json_object_get_string(value) ?: "";
	if (!strpbrk(text, "\",")) {
		fputs(text, stdout);
		return;
	}
	putchar('"');
	for (; *text; text++) {
		if (*text == '"')
			putchar('"');
		putchar(*text);
	}
	putchar('"');
}

static void print_csv_header(const struct monitor *monitor)
{
	struct json_object *record = describe(monitor->first, monitor_events(monitor));
	struct json_object_iter field;

	fputs("time", stdout);
	json_object_object_foreachC(record, field)
		printf(",%s", field.key);
	putchar('\n');
	json_object_put(record);
}

static void print_csv_rows(const struct monitor *monitor, double time)
{
	struct partition *part;

	for_each_partition(part, monitor) {
		struct json_object *record = describe(part, monitor_events(monitor));
		struct json_object_iter field;

		printf("%.6f", time);
		json_object_object_foreachC(record, field)
			print_csv_field(field.key, field.val);
		putchar('\n');
		json_object_put(record);
	}
}

void print_records(struct activity *activity, const struct options *options)
{
	struct monitor *monitor = &activity->monitor;
	uint64_t left = options->count ?: UINT64_MAX;

	if (options->format == FORMAT_CSV) {
		/* An event that turns up after the header could not be given a column. */
		monitor->wanted = monitor_events(monitor);
		print_csv_header(monitor);
	}
	flush_output(stdout, "standard output");

	while (left-- && activity_next(activity)) {
		double time;

		activity_update(activity);
		time = (double)activity->updated_at / NSEC_PER_SEC;
		if (options->format == FORMAT_CSV)
			print_csv_rows(monitor, time);
		else
			print_json_record(monitor, time);
		flush_output(stdout, "standard output");
	}
}
