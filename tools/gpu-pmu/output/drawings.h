/* SPDX-License-Identifier: GPL-2.0 */
/* The formats in which a timeline is written. */
#ifndef DRAWINGS_H
#define DRAWINGS_H

#include "model/timeline.h"

void write_trace(FILE *file, const struct timeline *timeline);
void write_svg(FILE *file, const struct timeline *timeline);

#endif
