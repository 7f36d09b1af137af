// SPDX-License-Identifier: GPL-2.0
/* The processes that used or held a GPU in an interval. */

#include <errno.h>
#include <math.h>
#include <pwd.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "model/processes.h"
#include "system/births.h"

/* PROC_PID_INIT_INO, which the kernel gives the first PID namespace. */
#define HOST_PID_NAMESPACE	0xeffffffc

static int compare_identities(const void *a, const void *b)
{
	const struct process *left = a, *right = b;

	if (left->pid != right->pid)
		return compare_numbers(left->pid, right->pid);
	if (left->born != right->born)
		return compare_numbers(left->born, right->born);
	if (left->host_pid != right->host_pid)
		return compare_numbers(left->host_pid, right->host_pid);
	return left->pid ? 0 : strcmp(left->comm, right->comm);
}

static struct process *find_or_add(struct processes *processes, struct process key)
{
	struct process **node = must(tsearch(&key, &processes->index, compare_identities));

	if (*node != &key)
		return *node;
	*node = must(malloc(sizeof(key)));
	**node = key;
	(*node)->uid = NO_UID;
	(*node)->bytes = NAN;
	processes->growing = append(processes->growing, &processes->nr_growing, sizeof(*node));
	processes->growing[processes->nr_growing - 1] = *node;
	return *node;
}

/* Adds @ns to a process in the interval under way. The caller sets its user and cgroup. */
struct process *processes_add(struct processes *processes, uint32_t pid, uint64_t born,
			      const char *comm, double ns)
{
	struct process key = { .pid = pid, .born = born }, *process;

	memcpy(key.comm, comm, strnlen(comm, sizeof(key.comm) - 1));
	process = find_or_add(processes, key);
	process->ns += ns;
	return process;
}

/* Like processes_add(), for a process from another list, of which only the names are copied. */
struct process *processes_add_like(struct processes *processes, const struct process *other,
				   double ns)
{
	struct process key = { .pid = other->pid, .born = other->born }, *process;

	key.host_pid = other->host_pid;
	memcpy(key.comm, other->comm, sizeof(key.comm));
	process = find_or_add(processes, key);
	process->ns += ns;
	if (process->uid == NO_UID) {
		memcpy(process->comm, other->comm, sizeof(process->comm));
		process->uid = other->uid;
		process->cgroup_until = other->cgroup_until;
	}
	if (!process->cgroup && other->cgroup)
		process->cgroup = must(strdup(other->cgroup));
	return process;
}

static struct process *add_from_proc(struct processes *processes, uint32_t pid, uint64_t born)
{
	char *directory = format_text("/proc/%u", pid);
	char *comm = read_text(directory, "comm"), *status = read_text(directory, "status");
	/* The kernel escapes a newline in the name, which is the first line. */
	const char *uid = status ? strstr(status, "\nUid:") : NULL;
	struct process *process = NULL;

	if (comm && uid) {
		process = processes_add(processes, pid, born, comm, 0);
		process->uid = strtoul(uid + strlen("\nUid:"), NULL, 10);
	}
	free(directory);
	free(comm);
	free(status);
	return process;
}

/* For a process of which only the ID is known. Returns NULL if /proc does not have it. */
struct process *processes_add_live(struct processes *processes, uint32_t pid, double ns)
{
	struct process key = { .pid = pid, .born = birth_before(pid, UINT64_MAX) };
	struct process **known = tfind(&key, &processes->index, compare_identities);
	struct process *process = known ? *known : add_from_proc(processes, pid, key.born);

	if (process)
		process->ns += ns;
	return process;
}

static bool has_exited(uint32_t pid)
{
	return pid && kill(pid, 0) && errno == ESRCH;
}

/* A kernel without PID namespaces has no such file. */
bool pids_are_the_hosts(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) || namespace.st_ino == HOST_PID_NAMESPACE;
}

/*
 * Adds a process that a driver names. A driver's PIDs are the host's, so in another PID namespace
 * the process gets none. @bytes is its memory, or NAN if this call does not say. @load is its
 * rough share in percent, or NAN if nothing can tell its time. A driver may name a process in
 * several lists, so the largest figure of each kind counts, and not the sum.
 */
void processes_add_host(struct processes *processes, uint32_t host_pid, double bytes, double load)
{
	struct process key = { .host_pid = host_pid }, *process = NULL;

	if (host_pid && pids_are_the_hosts()) {
		key = (struct process){ .pid = host_pid };
		process = processes_add_live(processes, host_pid, 0);
	}
	if (!process && has_exited(key.pid) && !(load > 0))
		return;
	if (!process)
		process = find_or_add(processes, key);
	process->bytes = fmax(process->bytes, bytes);
	process->load = fmax(process->load, load);
	if (!isnan(load))
		return;
	/* The process may have had more GPU time than was counted for it. */
	processes->doubtful |= process->ns > 0;
	if (!process->ns)
		process->ns = NAN;
}

/* The busier comes first, then the one with more memory, and one without a figure last. */
int process_compare_shares(const struct process *a, const struct process *b)
{
	double left = fmax(a->percent, -1), right = fmax(b->percent, -1);

	if (left == right) {
		left = fmax(a->bytes, -1);
		right = fmax(b->bytes, -1);
	}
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
		process->exited = has_exited(process->pid);
		process->exited |= process->born != birth_before(process->pid, UINT64_MAX);
	}
	if (processes->count)
		qsort(processes->list, processes->count, sizeof(*processes->list), compare_entries);
}

/* Returns the number as text if the user has no name. The first look-up may be slow. */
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
	users[count - 1].name = entry ? must(strdup(entry->pw_name)) : format_text("%u", uid);
	return users[count - 1].name;
}
