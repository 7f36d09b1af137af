/* SPDX-License-Identifier: GPL-2.0 */
/* Replacing a file, so that it holds either all of the old text or all of the new. */
#ifndef REPLACEMENT_H
#define REPLACEMENT_H

#include <sys/types.h>

#include "util.h"

/* One at a time. If we exit before replacement_finish(), the old file stays. */
FILE *replacement_begin(const char *path, mode_t mode);
void replacement_finish(FILE *file, const char *path);
void replacement_cancel(FILE *file);

#endif
