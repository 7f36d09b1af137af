/* SPDX-License-Identifier: GPL-2.0 */
/* The records of list, stat and top, as JSON or CSV. */
#ifndef RECORDS_H
#define RECORDS_H

#include "measure/monitor.h"
#include "model/fields.h"
#include "output/jsonutil.h"

struct json_object *describe_partition(const struct partition *part, unsigned int kind,
				       uint64_t wanted);
struct json_object *list_events(uint64_t set);
struct json_object *list_words(const char *text);
struct json_object *list_processes(const struct processes *processes);
void add_figure(struct json_object *record, enum event event, double figure);
void add_amount(struct json_object *record, enum event event, double count);

void print_json_record(const struct monitor *monitor, unsigned int kind, double time);
void print_csv_header(const struct monitor *monitor);
void print_csv_rows(const struct monitor *monitor, double time);

#endif
