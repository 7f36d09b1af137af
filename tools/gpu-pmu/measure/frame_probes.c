// SPDX-License-Identifier: GPL-2.0
/*
 * Finding the libraries whose functions end a frame, and keeping a probe in each function. A
 * probe is in the file, so it serves every process, also one that loads the library later.
 */

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/ticker.h"
#include "measure/frame_probes.h"
#include "system/layer.h"
#include "system/uprobes.h"

/* Each probe holds a descriptor and its file until we exit, and anybody can make libraries. */
#define MAX_LIBRARIES	128
/* libelf reads a section whole, and a sparse file can claim any size. */
#define MAX_FILE_BYTES	(1024 * 1024 * 1024)
/* Nothing holds a file that has no probe, so its inode's number may go to another. */
#define FORGET_NS	(10 * NSEC_PER_SEC)

static const char * const usual_names[] = {
	"libEGL.so.1", "libEGL_mesa.so.0", "libGL.so.1", "libGLX.so.0", "libGLX_mesa.so.0",
	"libvulkan.so.1", NULL
};

/* @missed is NULL, or says which frames pass no probe. If @failed, those may be all of them. */
struct known_file {
	struct file_id id;
	char *missed;
	bool failed;
	bool has_probes;
};

static void *probed_files, *other_files;
static uint32_t nr_libraries;
static char *last_missed;

static int compare_files(const void *a, const void *b)
{
	const struct file_id *left = a, *right = b;

	if (left->device != right->device)
		return compare_numbers(left->device, right->device);
	return compare_numbers(left->inode, right->inode);
}

static const struct known_file *find_file(struct file_id id)
{
	struct known_file **node = tfind(&id, &probed_files, compare_files) ?:
				   tfind(&id, &other_files, compare_files);

	return node ? *node : NULL;
}

static const struct known_file *add_file(struct known_file known)
{
	struct known_file *file = must(malloc(sizeof(*file)));

	*file = known;
	if (known.missed)
		file->missed = must(strdup(known.missed));
	must(tsearch(file, known.has_probes ? &probed_files : &other_files, compare_files));
	return file;
}

static void free_file(void *file)
{
	free(((struct known_file *)file)->missed);
	free(file);
}

static void forget_old_files(void)
{
	static uint64_t since;
	uint64_t now = monotonic_ns();

	if (now - since < FORGET_NS)
		return;
	tdestroy(other_files, free_file);
	other_files = NULL;
	since = now;
}

/* A probe's number holds its library's, from 1, and its function's. */
enum swap probed_swap(uint32_t probe)
{
	return probe % NR_SWAPS;
}

/* Returns 0 or an errno. *@placed is set if any probe was. */
static int place_probes(int fd, const uint64_t offsets[NR_SWAPS], bool *placed)
{
	uint32_t library = 0;
	int error = 0;

	for (enum swap swap = 0; swap < NR_SWAPS && !error; swap++) {
		if (!offsets[swap])
			continue;
		library = library ?: ++nr_libraries;
		if (library > MAX_LIBRARIES)
			error = EMFILE;
		else
			error = uprobe_place(fd, offsets[swap], library * NR_SWAPS + swap);
		*placed |= !error;
	}
	return error;
}

static char *describe_missed(const char *link, int error)
{
	char *path = realpath(link, NULL), *text;
	const char *name = path ?: "a library";

	if (error)
		text = format_text("cannot probe %s: %s", name, strerror(error));
	else
		text = format_text("swaps through extensions cannot be seen in %s", name);
	free(path);
	return text;
}

/* @place is an O_PATH descriptor of a regular file. Opening a device could have side effects. */
static const struct known_file *examine(int place, struct file_id id, enum coverage *coverage)
{
	char *link = format_text("/proc/self/fd/%d", place);
	int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	const struct known_file *added = NULL;
	struct known_file file = { .id = id };

	if (fd >= 0) {
		uint64_t offsets[NR_SWAPS];
		bool complete = find_swaps(fd, offsets);
		int error = place_probes(fd, offsets, &file.has_probes);

		if (file.has_probes)
			*coverage = MAX(*coverage, PROBED_NOW);
		file.failed = error;
		if (error || !complete)
			file.missed = describe_missed(link, error);
		added = add_file(file);
		free(file.missed);
		close(fd);
	}
	free(link);
	return added;
}

/*
 * Returns NULL if there is no such file. A file without blocks is passed over, as it may be one of
 * /proc or /sys, where a read can have side effects.
 */
static const struct known_file *probe_path(const char *path, enum coverage *coverage)
{
	int place = open(path, O_PATH | O_CLOEXEC);
	const struct known_file *file = NULL;
	struct stat status;

	if (place < 0)
		return NULL;
	if (!fstat(place, &status) && S_ISREG(status.st_mode) && status.st_blocks &&
	    status.st_size <= MAX_FILE_BYTES) {
		struct file_id id = { status.st_dev, status.st_ino };

		file = find_file(id) ?: examine(place, id, coverage);
	}
	close(place);
	return file;
}

static void probe_early(const char *path)
{
	enum coverage coverage = PROBED_BEFORE;

	probe_path(path, &coverage);
}

static void probe_directories(const char *list)
{
	char *copy = must(strdup(list)), *rest = copy, *directory;

	while ((directory = strsep(&rest, ":;"))) {
		for (const char * const *name = usual_names; *name; name++) {
			char *path = format_text("%s/%s", *directory ? directory : ".", *name);

			probe_early(path);
			free(path);
		}
	}
	free(copy);
}

/* In each of its formats, the dynamic linker's cache has every path as a C string. */
static void probe_cached_paths(void)
{
	FILE *cache = fopen("/etc/ld.so.cache", "re");
	char *text = NULL;
	size_t size;

	if (!cache)
		return;
	while (getdelim(&text, &size, '\0', cache) > 0) {
		for (const char * const *name = usual_names; *text == '/' && *name; name++) {
			if (!strcmp(basename(text), *name))
				probe_early(text);
		}
	}
	free(text);
	fclose(cache);
}

/* Probes the libraries that a command will load unless it brings its own. */
void probe_usual_libraries(void)
{
	const char *directories = secure_getenv("LD_LIBRARY_PATH");
	char *layer = layer_library();

	forget_old_files();
	if (directories && *directories)
		probe_directories(directories);
	probe_cached_paths();
	if (layer)
		probe_early(layer);
	free(layer);
}

static enum coverage coverage_of(const struct known_file *file, enum coverage otherwise)
{
	if (!file || !file->missed)
		return otherwise;
	set_text(&last_missed, must(strdup(file->missed)));
	return file->failed ? CANNOT_BE_PROBED : otherwise;
}

static bool is_library(const char *path)
{
	return strstr(basename(path), ".so");
}

/* map_files has the very file, also if it is in a container, or has been replaced. */
static enum coverage probe_line_of_maps(uint32_t pid, const char *line)
{
	enum coverage coverage = PROBED_BEFORE;
	const struct known_file *file;
	unsigned long long start, end, inode;
	unsigned int major, minor;
	char access[5], *path;
	struct file_id id;

	if (sscanf(line, "%llx-%llx %4s %*x %x:%x %llu", &start, &end, access, &major, &minor,
		   &inode) != 6 || access[2] != 'x' || !is_library(line))
		return coverage;
	id = (struct file_id){ makedev(major, minor), inode };
	file = find_file(id);
	if (file)
		return coverage_of(file, coverage);

	path = format_text("/proc/%u/map_files/%llx-%llx", pid, start, end);
	file = probe_path(path, &coverage);
	free(path);
	if (file && !find_file(id))
		add_file((struct known_file){ id, file->missed, file->failed, file->has_probes });
	return coverage_of(file, coverage);
}

enum coverage probe_process(uint32_t pid)
{
	char *directory = format_text("/proc/%u", pid), *maps = read_text(directory, "maps");
	enum coverage worst = PROBED_BEFORE;
	char *rest = maps, *line;

	forget_old_files();
	while ((line = strsep(&rest, "\n"))) {
		enum coverage coverage = probe_line_of_maps(pid, line);

		worst = MAX(worst, coverage);
	}
	free(maps);
	free(directory);
	return worst;
}

/* For a file that @pid has mapped as code. If the process is gone, @path is all that is left. */
enum coverage probe_mapping(uint32_t pid, struct file_id id, const char *path)
{
	enum coverage coverage = PROBED_BEFORE;
	const struct known_file *file;

	if (!is_library(path))
		return coverage;
	forget_old_files();
	if (!find_file(id))
		coverage = probe_process(pid);
	file = find_file(id) ?: probe_path(path, &coverage);
	return coverage_of(file, coverage);
}

/* Returns NULL, or says which frames cannot be seen in a library that a process has mapped. */
const char *probes_miss(void)
{
	return last_missed;
}
