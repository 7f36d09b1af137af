// SPDX-License-Identifier: GPL-2.0
/* The processes that used a GPU in an interval. */

#include <errno.h>
#include <math.h>
#include <pwd.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "model/processes.h"
#include "system/births.h"

static int compare_identities(const void *a, const void *b)
{
	const struct process *left = a, *right = b;

	if (left->pid != right->pid)
		return left->pid < right->pid ? -1 : 1;
	if (left->born != right->born)
		return left->born < right->born ? -1 : 1;
	return left->pid ? 0 : strcmp(left->comm, right->comm);
}

/* Adds @ns to a process in the interval under way. The caller says whose it is. */
struct process *processes_add(struct processes *processes, uint32_t pid, uint64_t born,
			      const char *comm, double ns)
{
	struct process key = { .pid = pid, .born = born, .ns = ns }, **node;

	memcpy(key.comm, comm, strnlen(comm, sizeof(key.comm) - 1));
	node = must(tsearch(&key, &processes->index, compare_identities));
	if (*node != &key) {
		(*node)->ns += ns;
		return *node;
	}

	*node = must(malloc(sizeof(key)));
	**node = key;
	processes->growing = append(processes->growing, &processes->nr_growing, sizeof(*node));
	processes->growing[processes->nr_growing - 1] = *node;
	return *node;
}

/* Like perf, it prefers a version 1 hierarchy with perf's controller to version 2. */
static char *read_cgroup(const char *directory)
{
	char *text = read_text(directory, "cgroup"), *rest = text, *line, *path = NULL;

	while ((line = strsep(&rest, "\n"))) {
		const char *hierarchy = strsep(&line, ":"), *controllers = strsep(&line, ":");

		if (line && (strstr(controllers, "perf_event") || (!path && *hierarchy == '0')))
			path = line;
	}
	path = path ? printable(path) : NULL;
	free(text);
	return path;
}

/* For a process of which only the ID is known. One that has exited is left out. */
void processes_add_live(struct processes *processes, uint32_t pid, double ns)
{
	char *directory = format_text("/proc/%u", pid);
	char *comm = read_text(directory, "comm"), *status = read_text(directory, "status");
	/* The kernel escapes a newline in the name, which is the first line. */
	const char *uid = status ? strstr(status, "\nUid:") : NULL;

	if (comm && uid) {
		struct process *process = processes_add(processes, pid,
							birth_before(pid, UINT64_MAX), comm, ns);

		process->uid = strtoul(uid + strlen("\nUid:"), NULL, 10);
		process->cgroup = process->cgroup ?: read_cgroup(directory);
	}
	free(directory);
	free(comm);
	free(status);
}

/* The busier comes first, and one without a figure last. */
int process_compare_shares(const struct process *a, const struct process *b)
{
	double left = fmax(a->percent, -1), right = fmax(b->percent, -1);

	return (left < right) - (left > right) ?: compare_identities(a, b);
}

static int compare_entries(const void *a, const void *b)
{
	return process_compare_shares(*(struct process * const *)a, *(struct process * const *)b);
}

static void keep(void *process)
{
	(void)process;
}

void processes_end_interval(struct processes *processes, uint64_t elapsed_ns)
{
	for (size_t i = 0; i < processes->count; i++) {
		free(processes->list[i]->cgroup);
		free(processes->list[i]);
	}
	free(processes->list);
	tdestroy(processes->index, keep);
	processes->list = processes->growing;
	processes->count = processes->nr_growing;
	processes->growing = NULL;
	processes->nr_growing = 0;
	processes->index = NULL;

	for (size_t i = 0; i < processes->count; i++) {
		struct process *process = processes->list[i];

		process->percent = 100 * process->ns / elapsed_ns;
		process->exited = process->pid && kill(process->pid, 0) && errno == ESRCH;
		process->exited |= process->born != birth_before(process->pid, UINT64_MAX);
	}
	if (processes->count)
		qsort(processes->list, processes->count, sizeof(*processes->list), compare_entries);
}

/* Returns printable text, which is the number if the user has no name. A look-up may be slow. */
const char *user_name(uint32_t uid)
{
	static struct user {
		uint32_t uid;
		char *name;
	} *users;
	static size_t count;
	struct passwd *entry;

	for (size_t i = 0; i < count; i++) {
		if (users[i].uid == uid)
			return users[i].name;
	}
	entry = getpwuid(uid);
	users = append(users, &count, sizeof(*users));
	users[count - 1].uid = uid;
	users[count - 1].name = entry ? printable(entry->pw_name) : format_text("%u", uid);
	return users[count - 1].name;
}
