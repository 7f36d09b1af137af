// SPDX-License-Identifier: GPL-2.0
/* The cgroups that perf names by number, and the containers that they hold. */

#include <fts.h>
#include <mntent.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "system/cgroups.h"

#define HEX_DIGITS	"0123456789abcdef"
#define GONE_KEPT	4096

/* A cgroup's inode number is as much of its ID as fits a long. @path is NULL if unknown. */
struct cgroup {
	unsigned long inode;
	char *path;
};

/*
 * Paths are kept after their cgroups have gone, since samples can arrive later. To bound
 * the memory, a tree that has outgrown the live cgroups by GONE_KEPT replaces the older one.
 */
static void *newer, *older;
static size_t nr_newer, nr_live;

static int compare_cgroups(const void *a, const void *b)
{
	const struct cgroup *left = a, *right = b;

	return (left->inode > right->inode) - (left->inode < right->inode);
}

static void free_cgroup(void *cgroup)
{
	free(((struct cgroup *)cgroup)->path);
	free(cgroup);
}

static struct cgroup *find_cgroup(void *tree, uint64_t id)
{
	struct cgroup **node = tfind(&(struct cgroup){ .inode = id }, &tree, compare_cgroups);

	return node ? *node : NULL;
}

static struct cgroup *add_cgroup(uint64_t id, const char *path)
{
	struct cgroup *cgroup = find_cgroup(newer, id);

	if (!cgroup) {
		cgroup = must(calloc(1, sizeof(*cgroup)));
		cgroup->inode = id;
		must(tsearch(cgroup, &newer, compare_cgroups));
		nr_newer++;
	}
	if (path && !cgroup->path)
		cgroup->path = printable(path);
	return cgroup;
}

/* perf follows the version 1 hierarchy that has its controller, and otherwise version 2. */
static char *find_hierarchy(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *directory = NULL;
	struct mntent *mount;

	if (!mounts)
		return NULL;
	while ((mount = getmntent(mounts))) {
		bool old = !strcmp(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event");

		if (old || (!directory && !strcmp(mount->mnt_type, "cgroup2"))) {
			free(directory);
			directory = must(strdup(mount->mnt_dir));
		}
		if (old)
			break;
	}
	endmntent(mounts);
	return directory;
}

/* Learns the path of every cgroup that there is now. */
void cgroups_scan(void)
{
	char *roots[2] = { find_hierarchy() };
	FTSENT *entry;
	FTS *walk;

	if (!roots[0])
		return;
	walk = must(fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL));
	for (nr_live = 0; (entry = fts_read(walk));) {
		if (entry->fts_info != FTS_D)
			continue;
		add_cgroup(entry->fts_ino,
			   entry->fts_level ? entry->fts_path + strlen(roots[0]) : "/");
		nr_live++;
	}
	fts_close(walk);
	free(roots[0]);
}

/* For a cgroup that has just been made. */
void cgroup_remember(uint64_t id, const char *path)
{
	if (nr_newer > nr_live + GONE_KEPT) {
		tdestroy(older, free_cgroup);
		older = newer;
		newer = NULL;
		nr_newer = 0;
		cgroups_scan();
	}
	add_cgroup(id, path);
}

/* Returns printable text that lasts until the next cgroup_remember(), or NULL. */
const char *cgroup_path(uint64_t id)
{
	struct cgroup *cgroup = find_cgroup(newer, id) ?: find_cgroup(older, id);

	if (!cgroup) {
		cgroups_scan();
		cgroup = add_cgroup(id, NULL);
	}
	return cgroup->path;
}

static bool follows(const char *path, const char *place, const char *prefix)
{
	size_t length = strlen(prefix);

	return (size_t)(place - path) >= length && !strncmp(place - length, prefix, length);
}

/* Kubernetes' UID has 32 digits, with dashes unless the pod is static. systemd writes them _. */
static void note_pod(struct container *container, const char *uid)
{
	size_t length = strspn(uid, HEX_DIGITS "-_");

	if (length != 32 && length != 36)
		return;
	*container = (struct container){};
	for (size_t i = 0; i < length; i++)
		container->pod[i] = uid[i] == '_' ? '-' : uid[i];
}

/*
 * Every runtime puts the container's 64 digits into the name of a cgroup, as ID,
 * RUNTIME-ID, RUNTIME-ID.scope or SLICE:RUNTIME:ID. Of nested containers, the innermost counts.
 */
struct container cgroup_container(const char *path)
{
	struct container container = {};

	for (const char *place = path; place && *place; place++) {
		if (follows(path, place, "/pod") || follows(path, place, "-pod"))
			note_pod(&container, place);
		if (place == path || !strchr("/-:_", place[-1]) ||
		    strspn(place, HEX_DIGITS) != CONTAINER_ID_LENGTH)
			continue;

		/* podman has pods too. conmon watches a container from outside. */
		if (follows(path, place, "libpod_pod_") || follows(path, place, "libpod_parent/"))
			memcpy(container.pod, place, CONTAINER_ID_LENGTH);
		else if (!follows(path, place, "conmon-"))
			memcpy(container.id, place, CONTAINER_ID_LENGTH);
	}
	return container;
}
