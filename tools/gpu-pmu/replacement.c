// SPDX-License-Identifier: GPL-2.0
/* Replacing a file, so that it holds either all of the old text or all of the new. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "replacement.h"

static char *temporary;

static void forget_temporary(void)
{
	free(temporary);
	temporary = NULL;
}

static void __attribute((destructor)) remove_temporary(void)
{
	if (temporary)
		unlink(temporary);
	forget_temporary();
}

/* The temporary name does not end as @path does, so no collector of *.prom reads it. */
FILE *replacement_begin(const char *path, mode_t mode)
{
	char *name = format_text("%s.XXXXXX", path);
	int fd = mkstemp(name);

	if (fd < 0)
		die("cannot write %s: %s", path, strerror(errno));
	temporary = name;
	if (fchmod(fd, mode))
		die("cannot set the mode of %s: %s", path, strerror(errno));
	return must(fdopen(fd, "w"));
}

void replacement_finish(FILE *file, const char *path)
{
	close_output(file, path);
	if (rename(temporary, path))
		die("cannot replace %s: %s", path, strerror(errno));
	forget_temporary();
}

void replacement_cancel(FILE *file)
{
	fclose(file);
	remove_temporary();
}
