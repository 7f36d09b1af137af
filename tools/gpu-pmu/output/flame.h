/* SPDX-License-Identifier: GPL-2.0 */
/* The formats in which GPU time by call stack is written. */
#ifndef FLAME_H
#define FLAME_H

#include "model/stacks.h"

void write_folded(FILE *file, const struct stack *root);
void write_flame_graph(FILE *file, const struct stack *root, const char *title, char **notes,
		       size_t nr_notes);

#endif
