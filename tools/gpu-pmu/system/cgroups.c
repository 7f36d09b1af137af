// SPDX-License-Identifier: GPL-2.0
/* The cgroups that perf names by number, and the containers that they hold. */

#include <fts.h>
#include <mntent.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/ticker.h"
#include "system/cgroups.h"
#include "system/proc.h"

#define HEX_DIGITS	"0123456789abcdef"
#define GONE_KEPT	4096
#define NR_MEMBERS	256
#define MEMBER_FRESH_NS	(NSEC_PER_SEC / 10)
#define MEMBER_KEPT_NS	(10 * NSEC_PER_SEC)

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

/*
 * Set if perf's hierarchy has processes in its root that other hierarchies tell apart. Slurm and
 * systemd do not use that hierarchy under cgroup v1, and under v2 it is flat until some controller
 * is enabled.
 */
static bool root_is_vague;

/* The cgroup that /proc gave for a process, kept for the samples that follow its exit. */
static struct member {
	uint32_t pid;
	uint64_t read_at;
	char *path;
} members[NR_MEMBERS];

static int compare_cgroups(const void *a, const void *b)
{
	const struct cgroup *left = a, *right = b;

	return compare_numbers(left->inode, right->inode);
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
	struct cgroup *cgroup = find_cgroup(newer, id), key = { .inode = id };

	if (!cgroup) {
		cgroup = tree_find_or_add(&newer, &key, sizeof(key), compare_cgroups);
		nr_newer++;
	}
	if (path && !cgroup->path)
		cgroup->path = must(strdup(path));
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
	char *roots[2] = { find_hierarchy() }, *controllers;
	FTSENT *entry;
	FTS *walk;

	if (!roots[0])
		return;
	controllers = read_text(roots[0], "cgroup.subtree_control");
	root_is_vague = !controllers || !*controllers;
	free(controllers);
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

/* Returns text that lasts until the next cgroup_remember(), or NULL. */
const char *cgroup_path(uint64_t id)
{
	struct cgroup *cgroup = find_cgroup(newer, id) ?: find_cgroup(older, id);

	if (!cgroup) {
		cgroups_scan();
		cgroup = add_cgroup(id, NULL);
	}
	return cgroup->path;
}

static size_t count_of(const char *text, char letter)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == letter;
	return count;
}

/* Returns a process's cgroup in the hierarchy with perf's controller, or else its deepest one. */
static char *read_membership(const char *directory)
{
	char *text = read_text(directory, "cgroup"), *rest = text, *line, *path = NULL;
	size_t best = 0;

	while ((line = strsep(&rest, "\n"))) {
		const char *controllers = strsep(&line, ":") ? strsep(&line, ":") : NULL;
		size_t depth;

		if (!line)
			continue;
		depth = strcmp(line, "/") ? count_of(line, '/') : 0;
		if (depth && strstr(controllers, "perf_event"))
			depth = SIZE_MAX;
		if (!path || depth > best) {
			path = line;
			best = depth;
		}
	}
	path = path ? must(strdup(path)) : NULL;
	free(text);
	return path;
}

static bool holds_us(const char *directory)
{
	char *pids = read_text(directory, "cgroup.procs"), *rest = pids, *pid;
	bool found = false;

	while (!found && (pid = strsep(&rest, "\n")))
		found = atoi(pid) == getpid();
	free(pids);
	return found;
}

/*
 * /proc gives paths from the root of our cgroup namespace, which a container's own cgroup is.
 * Returns that root's path in the mounted hierarchy, or "" if they are one or it is not there.
 */
static char *find_namespace_root(void)
{
	char *roots[2] = { find_hierarchy() }, *own = read_membership("/proc/self"), *found = NULL;

	if (roots[0] && own && !strcmp(own, "/")) {
		FTS *walk = must(fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL));
		FTSENT *entry;

		while (!found && (entry = fts_read(walk))) {
			if (entry->fts_info == FTS_D && holds_us(entry->fts_path))
				found = must(strdup(entry->fts_path + strlen(roots[0])));
		}
		fts_close(walk);
	}
	free(roots[0]);
	free(own);
	return found ?: must(strdup(""));
}

/* Returns a live process's cgroup, which the caller frees, or NULL. */
char *cgroup_of_process(uint32_t pid)
{
	char *directory = format_text("/proc/%u", pid), *relative = read_membership(directory);
	const char *rest = relative;
	static char *root;
	const char *end;
	char *path;

	free(directory);
	/* In version 1, a process that is exiting seems to be in the root. */
	if (!relative || (!strcmp(relative, "/") && read_process_state(pid).exiting)) {
		free(relative);
		return NULL;
	}

	if (!root)
		root = find_namespace_root();
	end = root + strlen(root);
	for (; end > root && !strncmp(rest, "/..", 3) && (!rest[3] || rest[3] == '/'); rest += 3)
		end = memrchr(root, '/', end - root);
	path = format_text("%.*s%s", (int)(end - root), root, strcmp(rest, "/") ? rest : "");
	if (!*path)
		set_text(&path, must(strdup("/")));
	free(relative);
	return path;
}

/* Like cgroup_path(), for a sample of the process @pid. The text lasts until the next call. */
const char *cgroup_of_sample(uint64_t id, uint32_t pid)
{
	struct member *member = &members[pid % NR_MEMBERS];
	const char *path = cgroup_path(id);
	uint64_t now;
	char *found;

	if (!root_is_vague || !path || strcmp(path, "/"))
		return path;

	now = monotonic_ns();
	if (member->pid != pid || now - member->read_at > MEMBER_KEPT_NS) {
		free(member->path);
		*member = (struct member){ .pid = pid };
	}
	if (pid && now - member->read_at > MEMBER_FRESH_NS) {
		found = cgroup_of_process(pid);
		if (found)
			set_text(&member->path, found);
		member->read_at = now;
	}
	return member->path;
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
