/* SPDX-License-Identifier: GPL-2.0 */
/* The members that the JSON of list, stat and top has in common. */
#ifndef MEMBERS_H
#define MEMBERS_H

#include "model/gpu.h"
#include "output/jsonutil.h"

struct json_object *describe_pmu(const struct pmu *pmu);
struct json_object *list_events(uint64_t set);
struct json_object *list_words(const char *text);
void add_model(struct json_object *record, const struct model *model);
void add_figure(struct json_object *record, enum event event, double figure);
void add_amount(struct json_object *record, enum event event, double count);

#endif
