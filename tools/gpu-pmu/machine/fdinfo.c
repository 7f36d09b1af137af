// SPDX-License-Identifier: GPL-2.0
/* The format is that of the kernel's Documentation/gpu/drm-usage-stats.rst. */

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "machine/fdinfo.h"
#include "ticker.h"

#define DRM_MAJOR	226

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

static void parse_line(struct usage *usage, const char *line)
{
	unsigned long long value;
	char name[32];

	if (sscanf(line, "drm-client-id: %llu", &value) == 1) {
		usage->id = value;
		usage->valid = true;
	} else if (sscanf(line, "drm-engine-capacity-%31[^:]: %llu", name, &value) == 2) {
		find_engine(usage, name)->capacity = value;
	} else if (sscanf(line, "drm-engine-%31[^:]: %llu", name, &value) == 2) {
		find_engine(usage, name)->ns = value;
		find_engine(usage, name)->has_ns = true;
	} else if (sscanf(line, "drm-cycles-%31[^:]: %llu", name, &value) == 2) {
		find_engine(usage, name)->cycles = value;
	} else if (sscanf(line, "drm-total-cycles-%31[^:]: %llu", name, &value) == 2) {
		find_engine(usage, name)->total_cycles = value;
	}
}

static struct usage read_usage(const char *path)
{
	char *text = read_text("/proc", path), *rest = text, *line;
	struct usage usage = { .time = monotonic_ns() };

	while ((line = strsep(&rest, "\n")))
		parse_line(&usage, line);
	free(text);
	return usage;
}

static bool is_node_of(const struct gpu *gpu, const char *descriptor)
{
	struct stat file;
	char *node;
	bool found;

	if (stat(descriptor, &file) || !S_ISCHR(file.st_mode) || major(file.st_rdev) != DRM_MAJOR)
		return false;
	node = format_text("/sys/dev/char/%d:%u", DRM_MAJOR, minor(file.st_rdev));
	found = gpu_has_node(gpu, node);
	free(node);
	return found;
}

/* Descriptors that were duplicated or inherited are one client. Takes over @path. */
static void add_client(struct clients *clients, char *path)
{
	struct usage usage = read_usage(path);
	bool wanted = usage.valid;

	for (size_t i = 0; i < clients->count; i++)
		wanted &= clients->list[i].after.id != usage.id;
	if (!wanted) {
		free(path);
		return;
	}
	clients->list = append(clients->list, &clients->count, sizeof(*clients->list));
	clients->list[clients->count - 1] = (struct client){ .path = path, .after = usage };
}

/* Finds those in the processes that we may look into. */
struct clients fdinfo_find_clients(const struct gpu *gpu)
{
	struct clients clients = {};
	glob_t paths;

	find_paths(&paths, "/proc/[0-9]*/fd/*");
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		const char *path = paths.gl_pathv[i];

		if (is_node_of(gpu, path))
			add_client(&clients, format_text("%d/fdinfo/%s",
							 atoi(path + strlen("/proc/")),
							 basename(path)));
	}
	globfree(&paths);
	return clients;
}

/* Ends an interval. */
void fdinfo_read(struct clients *clients)
{
	for (size_t i = 0; i < clients->count; i++) {
		struct client *client = &clients->list[i];

		client->before = client->after;
		client->after = read_usage(client->path);
	}
}

/* A driver may let a value step back for a while. */
static double growth(uint64_t before, uint64_t after)
{
	return after > before ? after - before : 0;
}

static void add_usage(struct usage *sum, struct usage before, const struct usage *after)
{
	for (size_t i = 0; i < after->nr_engines; i++) {
		const struct engine *new = &after->engines[i];
		/* Some drivers leave an engine out until the client has used it. */
		const struct engine *old = find_engine(&before, new->name);
		double busy = growth(old->ns, new->ns), total = after->time - before.time;
		struct engine *engine;

		if (!new->has_ns) {
			busy = growth(old->cycles, new->cycles);
			total = growth(old->total_cycles, new->total_cycles);
		}
		if (!total || !(new->has_ns || old->total_cycles))
			continue;
		engine = find_engine(sum, new->name);
		engine->capacity = new->capacity;
		engine->percent += 100 * busy / total;
	}
}

/* Returns the loads in the last interval. They are not valid if a client has left. */
struct usage fdinfo_sum(const struct clients *clients)
{
	struct usage sum = { .valid = true };

	for (size_t i = 0; i < clients->count; i++) {
		const struct client *client = &clients->list[i];

		if (client->before.valid && client->after.valid &&
		    client->before.id == client->after.id)
			add_usage(&sum, client->before, &client->after);
		else
			sum.valid = false;
	}
	return sum;
}

void fdinfo_free(struct clients *clients)
{
	for (size_t i = 0; i < clients->count; i++)
		free(clients->list[i].path);
	free(clients->list);
}
