/* SPDX-License-Identifier: GPL-2.0 */
/* Replacing a file, so that it holds either all of the old text or all of the new. */
#ifndef REPLACEMENT_H
#define REPLACEMENT_H

#include <sys/types.h>

#include "base/util.h"

/* Only one file can be replaced at a time. An exit before replacement_finish() keeps the old. */
FILE *replacement_begin(const char *path, mode_t mode);
void replacement_finish(FILE *file, const char *path);

/* Either @stream is open, or the regular file @path is to be replaced by one with @mode. */
struct destination {
	const char *path;
	FILE *stream;
	mode_t mode;
};

void check_stream(FILE *stream, const char *name);
struct destination find_destination(const char *path);
FILE *destination_open(const struct destination *where);
void destination_close(const struct destination *where, FILE *file);

#endif
