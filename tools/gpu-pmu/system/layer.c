// SPDX-License-Identifier: GPL-2.0
/* Finding our Vulkan layer, turning it on, and what it tells us. */

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "system/layer.h"

#define LIBRARY		"libgpu-pmu-frames.so"
#define MANIFEST	"vulkan/implicit_layer.d/gpu-pmu-frames.json"
/* What the Vulkan loader takes where XDG_DATA_DIRS is unset or empty. */
#define USUAL_DATA_DIRS	"/usr/local/share:/usr/share"
/* As much as a plain user may ask for by default. */
#define PIPE_BYTES	(1024 * 1024)

/* Returns the directory with @file: our program's own, as in a build, or else @installed. */
static char *find_directory(const char *installed, const char *file)
{
	char *program = resolve_link("/proc/self", "exe"), *own, *directory;

	if (!program)
		return NULL;
	own = dirname(program);
	directory = resolve_link(own, file_exists(own, file) ? "." : installed);
	if (directory && !file_exists(directory, file))
		set_text(&directory, NULL);
	free(program);
	return directory;
}

/* Returns the path of the layer's library, or NULL. */
char *layer_library(void)
{
	char *path = find_directory("../lib/gpu-pmu", LIBRARY);

	if (path)
		set_text(&path, format_text("%s/" LIBRARY, path));
	return path;
}

static void add_data_directory(const char *directory)
{
	const char *given = getenv("XDG_DATA_DIRS");
	const char *old = given && *given ? given : USUAL_DATA_DIRS;
	char *list = format_text(":%s:", old), *entry = format_text(":%s:", directory);

	if (!strstr(list, entry)) {
		set_text(&list, format_text("%s:%s", old, directory));
		setenv("XDG_DATA_DIRS", list, true);
	}
	free(list);
	free(entry);
}

/*
 * Sets the environment that commands inherit, or returns false if the layer is not installed.
 * It is an implicit layer, which a program does without if it cannot load it.
 */
bool layer_turn_on(void)
{
	char *directory = find_directory("../share", MANIFEST);

	if (!directory)
		return false;
	add_data_directory(directory);
	setenv("GPU_PMU_FRAMES", "1", true);
	free(directory);
	return true;
}

/* Has the layer write to a pipe in the commands that we start. Returns the end to read, or -1. */
int layer_open_pipe(void)
{
	struct stat status;
	int ends[2];
	char *value;

	/* A command cannot open our descriptors if we have gained privilege, as by setcap. */
	if (prctl(PR_GET_DUMPABLE) != 1 || pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return -1;
	fstat(ends[0], &status);
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
	value = format_text("%llu:/proc/%d/fd/%d", (unsigned long long)status.st_ino, getpid(),
			    ends[1]);
	setenv(LAYER_PIPE_VARIABLE, value, true);
	free(value);
	return ends[0];
}

/* Returns false if the pipe may have been full. The layer drops a note rather than wait. */
bool layer_read_pipe(int fd, void (*take)(void *context, const struct layer_note *note),
		     void *context)
{
	struct layer_note notes[PIPE_BUF / sizeof(struct layer_note)];
	ssize_t room = fcntl(fd, F_GETPIPE_SZ) - getpagesize(), length;

	while (room > 0 && (length = read(fd, notes, sizeof(notes))) > 0) {
		for (size_t i = 0; i < length / sizeof(*notes); i++)
			take(context, &notes[i]);
		room -= length;
	}
	return room > 0;
}
