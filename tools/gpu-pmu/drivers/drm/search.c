// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the processes that have a DRM node open. The kernel does not list them, and reading every
 * /proc/PID/fd costs a hundred times as much as the rest of an update. So only the first
 * search_step() does that. Later ones look into the processes that began recently, and into a few
 * of the others, which take turns. If inotify says that a node was opened and no recent process has
 * a new descriptor, all are searched again.
 *
 * A process that has had no CPU time since the last look cannot have opened anything.
 */

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/ticker.h"
#include "drivers/drm/search.h"

/* How many of the older processes one step looks into. */
#define TURN_STEP	32
/*
 * A program may load its libraries for a long time before it opens the GPU. So the latest processes
 * count as young for a while, and each step looks into them.
 */
#define NR_YOUNG	16
#define YOUTH_NS	(60 * NSEC_PER_SEC)
/* After more new PIDs than this, a list of the live processes is cheaper than trying each. */
#define MAX_NEW_PIDS	4096
/* Any user can make containers, which must not use up the inotify watches of ours. */
#define MAX_WATCHES	4096

/* @cpu_ns is the process's CPU time at the last look, or 0. @found_at is set for a young one. */
struct candidate {
	pid_t pid;
	uint64_t cpu_ns;
	uint64_t found_at;
};

struct findings findings;

/* All processes at the last begin_turn(), by PID, and how many have been checked since. */
static struct candidate *everyone;
static size_t nr_everyone, nr_done;
static struct candidate young[NR_YOUNG];
static pid_t last_pid;
static int node_watch = -1, last_watch;
static bool found_new;

/* Moves the descriptors of @pid to the end of the list, and returns how many others there are. */
static size_t set_aside(pid_t pid)
{
	size_t kept = 0;

	for (size_t i = 0; i < findings.count; i++) {
		struct descriptor descriptor = findings.descriptors[i];

		if (descriptor.pid == pid)
			continue;
		findings.descriptors[i] = findings.descriptors[kept];
		findings.descriptors[kept++] = descriptor;
	}
	return kept;
}

/* A container makes nodes of its own. A directory that is watched already gets no second watch. */
static void watch_nodes_under(const char *root, uint64_t resolve)
{
	static const char * const directories[] = { "dev/dri", "dev/accel", NULL };
	struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = resolve };
	int top = open(root, O_PATH | O_CLOEXEC);

	if (top < 0)
		return;
	for (const char * const *name = directories; *name && last_watch <= MAX_WATCHES; name++) {
		int directory = syscall(SYS_openat2, top, *name, &how, sizeof(how)), watch;
		char *path;

		if (directory < 0)
			continue;
		path = format_text("/proc/self/fd/%d", directory);
		watch = inotify_add_watch(node_watch, path, IN_OPEN);
		last_watch = MAX(last_watch, watch);
		free(path);
		close(directory);
	}
	close(top);
}

static void look_into(pid_t pid)
{
	char *path = format_text("/proc/%d/fd", pid);
	DIR *directory = opendir(path);
	size_t before = findings.count;
	struct dirent *entry;
	char root[32];

	findings.denied |= !directory && (errno == EACCES || errno == EPERM);
	findings.count = set_aside(pid);
	free(path);
	if (!directory)
		return;

	/* The process chooses its root, which may hold any link, or lie on a server that hangs. */
	snprintf(root, sizeof(root), "/proc/%d/root", pid);
	watch_nodes_under(root, RESOLVE_NO_SYMLINKS | RESOLVE_CACHED);

	while ((entry = readdir(directory))) {
		const char *name = entry->d_name;
		int64_t node = *name == '.' ? 0 : fdinfo_node(dirfd(directory), name);
		int fd = atoi(name);

		findings.denied |= node == -EACCES;
		if (node <= 0)
			continue;
		findings.descriptors = append(findings.descriptors, &findings.count,
					      sizeof(*findings.descriptors));
		findings.descriptors[findings.count - 1] = (struct descriptor){ pid, fd, node };
	}
	closedir(directory);
	found_new |= findings.count > before;
}

/* Returns false if there is no such process. A thread's ID names none. */
static bool check(struct candidate *candidate)
{
	uint64_t cpu_ns;

	if (!read_cpu_time(candidate->pid, &cpu_ns)) {
		findings.count = set_aside(candidate->pid);
		return false;
	}
	if (!cpu_ns || cpu_ns != candidate->cpu_ns)
		look_into(candidate->pid);
	candidate->cpu_ns = cpu_ns;
	return true;
}

static int compare_pids(const void *a, const void *b)
{
	const struct candidate *left = a, *right = b;

	return left->pid - right->pid;
}

static struct candidate *find_candidate(struct candidate *list, size_t count, pid_t pid)
{
	if (!count)
		return NULL;
	return bsearch(&(struct candidate){ .pid = pid }, list, count, sizeof(*list), compare_pids);
}

/* The kernel lists processes in the order of their PIDs. */
static void begin_turn(void)
{
	struct candidate *old = everyone;
	DIR *directory = opendir("/proc");
	size_t nr_old = nr_everyone, kept = 0;
	struct dirent *entry;

	everyone = NULL;
	nr_everyone = 0;
	nr_done = 0;
	while (directory && (entry = readdir(directory))) {
		pid_t pid = atoi(entry->d_name);
		const struct candidate *known = find_candidate(old, nr_old, pid);

		if (!pid)
			continue;
		everyone = append(everyone, &nr_everyone, sizeof(*everyone));
		everyone[nr_everyone - 1] = known ? *known : (struct candidate){ .pid = pid };
	}
	if (directory)
		closedir(directory);
	free(old);

	/* With the mount option hidepid, other users' processes are not even listed. */
	findings.denied |= !find_candidate(everyone, nr_everyone, 1);
	for (size_t i = 0; i < findings.count; i++) {
		if (find_candidate(everyone, nr_everyone, findings.descriptors[i].pid))
			findings.descriptors[kept++] = findings.descriptors[i];
	}
	findings.count = kept;
}

static void take_turns(size_t count)
{
	for (; count && nr_done < nr_everyone; count--)
		check(&everyone[nr_done++]);
}

/* Brings the findings up to date, at a cost that grows with the number of processes. */
void search_all(void)
{
	begin_turn();
	take_turns(nr_everyone);
}

/* Looks into a process that has submitted a job, unless a descriptor of its is known. */
void search_suspect(pid_t pid)
{
	for (size_t i = 0; i < findings.count; i++) {
		if (findings.descriptors[i].pid == pid)
			return;
	}
	look_into(pid);
}

static pid_t read_last_pid(void)
{
	char *text = read_text("/proc", "loadavg"), *last = text ? strrchr(text, ' ') : NULL;
	pid_t pid = last ? atoi(last) : 0;

	free(text);
	return pid;
}

/* Returns false if it cannot tell which processes are new. */
static bool check_new_processes(uint64_t now)
{
	pid_t first = last_pid + 1;

	last_pid = read_last_pid();
	if (last_pid + 1 < first || last_pid - first > MAX_NEW_PIDS)
		return false;
	for (pid_t pid = first; pid <= last_pid; pid++) {
		struct candidate found = { .pid = pid, .found_at = now }, *oldest = young;

		if (!check(&found))
			continue;
		for (size_t i = 0; i < NR_YOUNG; i++) {
			if (young[i].found_at < oldest->found_at)
				oldest = &young[i];
		}
		*oldest = found;
	}
	return true;
}

/* inotify does not say which process opened the node. */
static bool a_node_was_opened(void)
{
	char notes[4096];
	bool opened = false;

	while (read(node_watch, notes, sizeof(notes)) > 0)
		opened = true;
	return opened;
}

/* Drops all watches, and looks into every process. */
static void begin_search(void)
{
	if (node_watch >= 0)
		close(node_watch);
	node_watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	last_watch = 0;
	nr_everyone = 0;
	watch_nodes_under("/", 0);
	last_pid = read_last_pid();
	search_all();
}

/* Updates the findings. Its mean cost is constant, unless an old process has opened a node. */
void search_step(void)
{
	uint64_t now = monotonic_ns();
	bool opened;

	if (!findings.steps++ || last_watch > MAX_WATCHES) {
		begin_search();
		return;
	}

	opened = a_node_was_opened();
	found_new = false;
	for (size_t i = 0; i < NR_YOUNG; i++) {
		if (young[i].pid && (now - young[i].found_at > YOUTH_NS || !check(&young[i])))
			young[i] = (struct candidate){};
	}
	if (!check_new_processes(now) || (opened && !found_new)) {
		search_all();
		return;
	}
	if (nr_done == nr_everyone)
		begin_turn();
	take_turns(TURN_STEP);
}
