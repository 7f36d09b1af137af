/* SPDX-License-Identifier: GPL-2.0 */
/* What stat prints of a run's frames. */
#ifndef FRAME_FIGURES_H
#define FRAME_FIGURES_H

#include "model/run.h"
#include "output/jsonutil.h"

void add_frame_figures(struct json_object *record, const struct run *run, const char *unseen);
void write_frame_figures(FILE *file, struct json_object *record, const struct run *last);

#endif
