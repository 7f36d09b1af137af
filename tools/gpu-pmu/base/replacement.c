// SPDX-License-Identifier: GPL-2.0
/* Replacing a file, so that it holds either all of the old text or all of the new. */

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/replacement.h"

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
	int fd;

	if (!*path)
		die("cannot write a file that has no name");
	fd = mkstemp(name);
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

/* Exits if a write to @stream is sure to fail. It writes nothing. */
void check_stream(FILE *stream, const char *name)
{
	struct pollfd output = { .fd = fileno(stream) };
	struct stat file;

	if (fstat(output.fd, &file) || (fcntl(output.fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		die("cannot write %s: %s", name, strerror(EBADF));
	if (S_ISFIFO(file.st_mode) && poll(&output, 1, 0) > 0)
		die("cannot write %s: %s", name, strerror(EPIPE));
	if (S_ISCHR(file.st_mode) && !isatty(output.fd) && write(output.fd, "", 0) < 0)
		die("cannot write %s: %s", name, strerror(errno));
}

/* Fails if a rename cannot take the place of the regular file @path. */
static void check_replaceable(const char *path)
{
	struct statx file;

	if (!statx(AT_FDCWD, path, 0, 0, &file) && (file.stx_attributes & STATX_ATTR_MOUNT_ROOT))
		die("cannot replace %s: it is a mount point", path);
	/*
	 * rmdir() removes no file. But before it sees that this is one, it checks what a rename
	 * does: the directory's sticky bit, and the append-only flags.
	 */
	if (rmdir(path) && errno == EPERM)
		die("cannot replace %s: %s", path, strerror(errno));
}

/* Fails if no file can be made beside the destination, or the disk is full. */
static void check_room(const struct destination *where)
{
	FILE *file = replacement_begin(where->path, where->mode);

	fputc('\n', file);
	close_output(file, where->path);
	remove_temporary();
}

/* Devices are left out: with both on /dev/null, a command's output cannot spoil ours. */
static bool is_standard_output(const struct stat *file)
{
	struct stat output;

	return !S_ISCHR(file->st_mode) && !fstat(STDOUT_FILENO, &output) &&
	       output.st_dev == file->st_dev && output.st_ino == file->st_ino;
}

/* Exits if the output could not be written, so that no measurement is made in vain. */
struct destination find_destination(const char *path)
{
	struct destination where = { .path = path };
	mode_t mask = umask(0);
	struct stat old;
	bool exists = !stat(path, &old);

	umask(mask);
	if (!strcmp(path, "-") || (exists && is_standard_output(&old))) {
		check_stream(stdout, "standard output");
		return (struct destination){ "standard output", stdout, 0 };
	}

	if (exists && !S_ISREG(old.st_mode)) {
		where.stream = fopen(path, "we");
		if (!where.stream)
			die("cannot write %s: %s", path, strerror(errno));
		check_stream(where.stream, path);
		return where;
	}

	/* A link is to stay a link, and a rename would pass over a file's own mode. */
	where.path = exists ? realpath(path, NULL) : path;
	if (!where.path || (exists && eaccess(path, W_OK)))
		die("cannot write %s: %s", path, strerror(errno));
	where.mode = exists ? old.st_mode & 0777 : 0666 & ~mask;
	if (exists)
		check_replaceable(where.path);
	check_room(&where);
	return where;
}

FILE *destination_open(const struct destination *where)
{
	return where->stream ?: replacement_begin(where->path, where->mode);
}

void destination_close(const struct destination *where, FILE *file)
{
	if (where->stream)
		flush_output(file, where->path);
	else
		replacement_finish(file, where->path);
}
