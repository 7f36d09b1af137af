// SPDX-License-Identifier: GPL-2.0
/* Reads DRM fdinfo, whose format is in the kernel's Documentation/gpu/drm-usage-stats.rst. */

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/ticker.h"
#include "drivers/drm/fdinfo.h"
#include "model/processes.h"

#define DRM_MAJOR	226
#define ACCEL_MAJOR	261

/* Adds the engine if it is new. */
static struct engine *find_engine(struct usage *usage, const char *name)
{
	struct engine *engine = usage->engines;

	while (engine < usage->engines + usage->nr_engines && strcmp(engine->name, name))
		engine++;
	if (engine == usage->engines + MAX_ENGINES)
		die("DRM fdinfo names more than %d engines", MAX_ENGINES);
	if (engine == usage->engines + usage->nr_engines) {
		snprintf(engine->name, sizeof(engine->name), "%s", name);
		usage->nr_engines++;
	}
	return engine;
}

/* Of the kinds of figure for a region's memory, the first that a driver gives is taken. */
static const char * const memory_kinds[] = { "drm-resident-", "drm-memory-", "drm-total-" };

#define NR_MEMORY_KINDS	(sizeof(memory_kinds) / sizeof(*memory_kinds))

/* Each kind's sum over the regions. */
struct memory {
	bool given[NR_MEMORY_KINDS];
	uint64_t bytes[NR_MEMORY_KINDS];
};

/* Returns what follows @start in @text, or NULL if @text begins otherwise. */
static const char *after_start(const char *text, const char *start)
{
	size_t length = strlen(start);

	return strncmp(text, start, length) ? NULL : text + length;
}

static void add_memory(struct memory *memory, const char *key, uint64_t amount, const char *unit)
{
	size_t kind = 0;

	while (kind < NR_MEMORY_KINDS && !after_start(key, memory_kinds[kind]))
		kind++;
	if (kind == NR_MEMORY_KINDS)
		return;

	if (!strcmp(unit, "KiB"))
		amount <<= 10;
	else if (!strcmp(unit, "MiB"))
		amount <<= 20;
	else if (*unit)
		return;
	memory->given[kind] = true;
	memory->bytes[kind] += amount;
}

/* If *@key is @start and an engine's name, this moves it to the name. */
static bool skip_to_engine(const char **key, const char *start)
{
	const char *name = after_start(*key, start);

	if (!name || !*name || strlen(name) >= ENGINE_NAME_SIZE)
		return false;
	*key = name;
	return true;
}

static void parse_line(struct usage *usage, struct memory *memory, char *line)
{
	const char *key = strsep(&line, ":");
	uint64_t value;
	char *unit;

	if (!line || !after_start(key, "drm-"))
		return;
	value = strtoull(line, &unit, 10);
	if (unit == line)
		return;

	if (!strcmp(key, "drm-client-id")) {
		usage->id = value;
		usage->valid = true;
	} else if (skip_to_engine(&key, "drm-engine-capacity-")) {
		find_engine(usage, key)->capacity = value;
	} else if (skip_to_engine(&key, "drm-engine-")) {
		find_engine(usage, key)->ns = value;
		find_engine(usage, key)->has_ns = true;
	} else if (skip_to_engine(&key, "drm-cycles-")) {
		find_engine(usage, key)->cycles = value;
	} else if (skip_to_engine(&key, "drm-total-cycles-")) {
		find_engine(usage, key)->total_cycles = value;
	} else if (!after_start(key, "drm-total-cycles-")) {
		add_memory(memory, key, value, unit + strspn(unit, " \t"));
	}
}

/* Returns the number of the DRM node that a link in /proc leads to, 0, or a negative errno. */
int64_t fdinfo_node(int directory, const char *link)
{
	struct stat file;

	/* Some process may have a file open on a server that does not answer. */
	if (fstatat(directory, link, &file, AT_STATX_DONT_SYNC))
		return -errno;
	if (!S_ISCHR(file.st_mode) ||
	    (major(file.st_rdev) != DRM_MAJOR && major(file.st_rdev) != ACCEL_MAJOR))
		return 0;
	return file.st_rdev;
}

static struct usage read_usage(const struct descriptor *descriptor)
{
	char *path, *text, *rest, *line, link[64];
	struct memory memory = {};
	struct usage usage = {};

	snprintf(link, sizeof(link), "/proc/%d/fd/%d", descriptor->pid, descriptor->fd);
	/* Since the scan, the number may have been reused for another GPU. */
	if (fdinfo_node(AT_FDCWD, link) != (int64_t)descriptor->node)
		return usage;

	path = format_text("%d/fdinfo/%d", descriptor->pid, descriptor->fd);
	text = read_text("/proc", path);
	usage.time = monotonic_ns();
	for (rest = text; (line = strsep(&rest, "\n"));)
		parse_line(&usage, &memory, line);
	for (size_t kind = 0; kind < NR_MEMORY_KINDS && !usage.has_memory; kind++) {
		usage.has_memory = memory.given[kind];
		usage.bytes = memory.bytes[kind];
	}
	free(text);
	free(path);
	return usage;
}

static struct client *find_client(const struct clients *clients, uint64_t id)
{
	for (size_t i = 0; i < clients->count; i++) {
		if (clients->list[i].after.id == id)
			return &clients->list[i];
	}
	return NULL;
}

/* A driver may let a busy time step back. Readers are to keep the larger value meanwhile. */
static void keep_largest(struct usage *after, struct usage before)
{
	for (size_t i = 0; i < after->nr_engines; i++) {
		struct engine *new = &after->engines[i];
		const struct engine *old = find_engine(&before, new->name);

		if (new->has_ns ? new->ns >= old->ns : new->cycles >= old->cycles)
			continue;
		new->ns = old->ns;
		new->cycles = old->cycles;
		after->stepped_back = true;
	}
}

static const struct holder *find_holder(const struct clients *clients, pid_t pid)
{
	for (size_t i = 0; i < clients->nr_holders; i++) {
		if (clients->holders[i].pid == pid)
			return &clients->holders[i];
	}
	return NULL;
}

/* Returns false if there is no such process. */
bool read_cpu_time(pid_t pid, uint64_t *ns)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time))
		return false;
	*ns = time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
	return true;
}

/* Returns a process's CPU time since the read that gave @earlier, or else since it began. */
static uint64_t recent_cpu_ns(struct clients *clients, const struct clients *earlier, pid_t pid)
{
	const struct holder *noted = find_holder(clients, pid), *old = find_holder(earlier, pid);
	struct holder holder = { .pid = pid };

	if (noted)
		return noted->recent_ns;
	read_cpu_time(pid, &holder.total_ns);
	holder.recent_ns = holder.total_ns;
	if (old && old->total_ns <= holder.total_ns)
		holder.recent_ns -= old->total_ns;
	clients->holders = append(clients->holders, &clients->nr_holders, sizeof(holder));
	clients->holders[clients->nr_holders - 1] = holder;
	return holder.recent_ns;
}

/*
 * Notes that @pid holds @client too, and charges the holder with the most CPU time. Submitting
 * takes CPU time, while logind, or a child that inherited the file, mostly sleeps.
 */
static void add_holder(struct clients *clients, const struct clients *earlier,
		       struct client *client, pid_t pid)
{
	const struct client *known = find_client(earlier, client->after.id);
	uint64_t chosen_ns, ns;

	if (pid == client->pid)
		return;
	client->shared = true;
	chosen_ns = recent_cpu_ns(clients, earlier, client->pid);
	ns = recent_cpu_ns(clients, earlier, pid);
	if (ns > chosen_ns || (ns == chosen_ns && known && known->pid == pid))
		client->pid = pid;
}

/* Returns the client as it was, if its only holder has not run since. */
static const struct client *find_sleeper(const struct clients *earlier, const struct client *client)
{
	for (size_t i = 0; client->cpu_ns && i < earlier->count; i++) {
		const struct client *known = &earlier->list[i];

		if (known->pid == client->pid && known->fd == client->fd && !known->shared &&
		    known->cpu_ns == client->cpu_ns)
			return known;
	}
	return NULL;
}

/* Adds the descriptor's client to @clients, whose list must have room for one more. */
static void read_client(struct clients *clients, const struct clients *earlier,
			const struct descriptor *descriptor)
{
	struct client *client = &clients->list[clients->count], *same;
	const struct client *known;

	*client = (struct client){ .pid = descriptor->pid, .fd = descriptor->fd };
	if (clients->only_memory)
		read_cpu_time(client->pid, &client->cpu_ns);
	known = find_sleeper(earlier, client);
	client->slept = known;
	if (known && monotonic_ns() - known->after.time < SLEEPER_KEPT_NS)
		client->after = known->after;
	else
		client->after = read_usage(descriptor);
	if (!client->after.valid)
		return;

	known = find_client(earlier, client->after.id);
	same = find_client(clients, client->after.id);
	/* Descriptors that were duplicated or inherited are one client. */
	if (same) {
		add_holder(clients, earlier, same, client->pid);
		return;
	}
	if (known) {
		client->before = known->after;
		client->was_shared = known->shared || known->pid != client->pid;
	}
	keep_largest(&client->after, client->before);
	clients->changed |= !known;
	clients->count++;
}

/*
 * Ends an interval, for the descriptors of the last scan. Reading xe's fdinfo resumes the
 * GPU, so by default nothing is read of a suspended one. It also restarts the idle timer, so
 * a caller that reads again and again must leave such a GPU out while it is idle.
 */
void fdinfo_read(struct clients *clients, const struct gpu *gpu)
{
	struct clients earlier = *clients;

	clients->list = must(reallocarray(NULL, clients->nr_descriptors ?: 1,
					  sizeof(*clients->list)));
	clients->count = 0;
	clients->holders = NULL;
	clients->nr_holders = 0;
	clients->changed = false;
	clients->suspended = !clients->may_read_suspended && gpu_is_suspended(gpu->path);
	for (size_t i = clients->nr_descriptors; i-- && !clients->suspended;)
		read_client(clients, &earlier, &clients->descriptors[i]);
	clients->changed |= clients->count != earlier.count;
	free(earlier.list);
	free(earlier.holders);
}

static void add_loads(struct usage *sum, const struct client *client)
{
	const struct usage *after = &client->after;
	struct usage before = client->before;

	sum->stepped_back |= before.stepped_back || after->stepped_back;
	for (size_t i = 0; before.valid && i < after->nr_engines; i++) {
		const struct engine *new = &after->engines[i];
		/* Some drivers leave an engine out until the client has used it. */
		const struct engine *old = find_engine(&before, new->name);
		int64_t busy = new->ns - old->ns, total = after->time - before.time;
		struct engine *engine;

		if (!new->has_ns) {
			busy = new->cycles - old->cycles;
			total = old->total_cycles ? new->total_cycles - old->total_cycles : 0;
		}
		if (total <= 0)
			continue;
		engine = find_engine(sum, new->name);
		engine->capacity = new->capacity;
		engine->percent += 100.0 * busy / total;
	}
}

/* Returns a client's loads in the last interval. A new client has none, and is not valid. */
struct usage fdinfo_loads(const struct client *client)
{
	struct usage loads = { .valid = client->before.valid, .id = client->after.id };

	add_loads(&loads, client);
	return loads;
}

/* Returns the sum of all clients' loads in the last interval. */
struct usage fdinfo_sum(const struct clients *clients)
{
	struct usage sum = { .valid = !clients->changed };

	for (size_t i = 0; i < clients->count; i++)
		add_loads(&sum, &clients->list[i]);
	return sum;
}

void fdinfo_free(struct clients *clients)
{
	free(clients->nodes);
	free(clients->descriptors);
	free(clients->list);
	free(clients->holders);
	*clients = (struct clients){};
}
