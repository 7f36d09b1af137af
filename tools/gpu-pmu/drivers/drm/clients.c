// SPDX-License-Identifier: GPL-2.0
/* A GPU's processes, from the DRM clients' memory and engine times. */

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

#include "drivers/drm/drm.h"
#include "drivers/drm/search.h"

/* The answer is cached: it takes several readlinks, and holds while the GPU stays bound. */
static bool is_node_of(struct clients *clients, const struct gpu *gpu, dev_t number)
{
	char *path;

	for (size_t i = 0; i < clients->nr_nodes; i++) {
		if (clients->nodes[i].number == number)
			return clients->nodes[i].is_ours;
	}
	path = format_text("/sys/dev/char/%u:%u", major(number), minor(number));
	clients->nodes = append(clients->nodes, &clients->nr_nodes, sizeof(*clients->nodes));
	clients->nodes[clients->nr_nodes - 1] = (struct node){ number, gpu_has_node(gpu, path) };
	free(path);
	return clients->nodes[clients->nr_nodes - 1].is_ours;
}

static void take_findings(struct clients *clients, const struct gpu *gpu)
{
	clients->nr_descriptors = 0;
	clients->denied = findings.denied;
	for (size_t i = 0; i < findings.count; i++) {
		if (!is_node_of(clients, gpu, findings.descriptors[i].node))
			continue;
		clients->descriptors = append(clients->descriptors, &clients->nr_descriptors,
					      sizeof(*clients->descriptors));
		clients->descriptors[clients->nr_descriptors - 1] = findings.descriptors[i];
	}
}

/* Finds every descriptor that is open on @gpu, for fdinfo_read(). It calls into no driver. */
void fdinfo_scan(struct clients *clients, const struct gpu *gpu)
{
	search_all();
	take_findings(clients, gpu);
}

/* One step of the search serves all GPUs, so step only if this GPU has seen the last step. */
static void find_descriptors(struct gpu *gpu)
{
	const struct processes *submitters = &gpu->first->processes;
	struct inquiry *inquiry = gpu->inquiry;

	if (inquiry->search_steps == findings.steps)
		search_step();
	inquiry->search_steps = findings.steps;
	for (size_t i = 0; i < submitters->nr_growing; i++) {
		if (submitters->growing[i]->pid)
			search_suspect(submitters->growing[i]->pid);
	}
	take_findings(&inquiry->clients, gpu);
}

/* Classes of engines work side by side, so a client's time is that of its busiest. */
static double client_time(struct gpu *gpu, const struct client *client)
{
	struct processes *processes = &gpu->first->processes;
	struct usage loads = fdinfo_loads(client);
	double percent = NAN;

	for (size_t i = 0; i < loads.nr_engines; i++)
		percent = fmax(percent,
			       loads.engines[i].percent / MAX(loads.engines[i].capacity, 1));
	if (isnan(percent) && !gpu->worked && !gpu->half_watched)
		return 0;
	/* Some drivers list no engine until the client has used one. */
	if (loads.valid && isnan(percent) && fdinfo_sum(&gpu->inquiry->clients).nr_engines)
		return 0;
	processes->doubtful |= loads.stepped_back;
	processes->doubtful |= percent && (client->shared || client->was_shared);
	return percent / 100 * (client->after.time - client->before.time);
}

/*
 * A name and user are costly to look up, so reuse them for a process that has had no CPU time. Do
 * not reuse those that came with a gpu_task sample, which can be older than the last read.
 */
static struct process *add_process(struct processes *processes, const struct client *client,
				   double ns)
{
	for (size_t i = 0; client->slept && !client->shared && i < processes->count; i++) {
		const struct process *listed = processes->list[i];

		if (listed->pid == (uint32_t)client->pid && !listed->born && !listed->named_at)
			return processes_add_like(processes, listed, ns);
	}
	return processes_add_live(processes, client->pid, ns);
}

static void add_client(struct gpu *gpu, const struct client *client)
{
	double ns = gpu->recorded ? 0 : client_time(gpu, client);
	const struct usage *usage = &client->after;
	struct process *process;

	gpu->inquiry->gives_memory |= usage->has_memory;
	if (!ns && !usage->bytes)
		return;
	process = add_process(&gpu->first->processes, client, ns);
	if (process && usage->has_memory)
		process->bytes = fmax(process->bytes, 0) + usage->bytes;
}

/* Whether reading fdinfo is known not to wake the GPU. For an unlisted driver it is not. */
static bool reading_is_harmless(const struct gpu *gpu)
{
	const struct accounting *fdinfo = &driver_named(gpu->driver)->fdinfo;

	return fdinfo->exists && !fdinfo->wakes;
}

/*
 * Adds the GPU's processes from fdinfo. Times need a first reading to count from, so that one is
 * taken even without @may_ask, if the GPU is awake.
 */
void drm_list_processes(struct gpu *gpu, bool may_ask)
{
	struct processes *processes = &gpu->first->processes;
	struct inquiry *inquiry = gpu->inquiry;
	struct clients *clients = &inquiry->clients;
	bool needs_baseline = !gpu->asked_at && !gpu->recorded;

	if (!inquiry->searched)
		inquiry->has_node = gpu_has_any_node(gpu);
	inquiry->searched = true;
	if (!inquiry->has_node)
		return;

	if (!gpu->recorded)
		processes->origin = FROM_FDINFO;
	clients->only_memory = gpu->recorded;
	clients->may_read_suspended = reading_is_harmless(gpu);
	if (!may_ask && !clients->may_read_suspended &&
	    (!needs_baseline || gpu_is_suspended(gpu->path))) {
		processes->doubtful |= gpu->worked && !gpu->recorded;
		inquiry->behind |= gpu->worked || gpu->half_watched;
		return;
	}

	find_descriptors(gpu);
	fdinfo_read(clients, gpu);
	for (size_t i = 0; i < clients->count; i++)
		add_client(gpu, &clients->list[i]);
	processes->doubtful |= !gpu->recorded && (inquiry->behind || clients->suspended);
	processes->hidden = clients->denied || !pids_are_the_hosts();
	processes->has_memory = inquiry->gives_memory && !clients->suspended;
	inquiry->behind = false;
}

void drm_forget_clients(struct gpu *gpu)
{
	fdinfo_free(&gpu->inquiry->clients);
	gpu->inquiry->searched = false;
	gpu->inquiry->gives_memory = false;
}
