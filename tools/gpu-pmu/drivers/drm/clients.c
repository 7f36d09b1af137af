// SPDX-License-Identifier: GPL-2.0
/* A GPU's processes, from the DRM clients' engine times. */

#include <math.h>
#include <sys/param.h>

#include "drivers/drm/drm.h"

/* Classes of engines work side by side, so a client's time is that of its busiest. */
static void add_client(struct gpu *gpu, const struct client *client)
{
	struct usage loads = fdinfo_loads(client);
	double percent = NAN;

	for (size_t i = 0; i < loads.nr_engines; i++)
		percent = fmax(percent,
			       loads.engines[i].percent / MAX(loads.engines[i].capacity, 1));
	/* Some drivers list no engine until the client has used one. */
	if (loads.valid && isnan(percent) && fdinfo_sum(&gpu->inquiry->clients).nr_engines)
		percent = 0;
	if (percent)
		processes_add_live(&gpu->first->processes, client->pid,
				   percent / 100 * (client->after.time - client->before.time));
	gpu->first->processes.doubtful |= loads.stepped_back;
	gpu->first->processes.doubtful |= percent && (client->shared || client->was_shared);
}

/* The first reading is only a baseline, and is also taken of an idle GPU that is awake. */
void drm_list_processes(struct gpu *gpu, bool may_ask)
{
	struct processes *processes = &gpu->first->processes;
	struct inquiry *inquiry = gpu->inquiry;
	struct clients *clients = &inquiry->clients;

	if (!gpu->recorded && !inquiry->searched) {
		inquiry->has_node = gpu_has_any_node(gpu);
		inquiry->searched = true;
	}
	if (gpu->recorded || !inquiry->has_node) {
		fdinfo_free(clients);
		return;
	}

	processes->origin = FROM_FDINFO;
	if (!may_ask && (gpu->asked_at || gpu_is_suspended(gpu->path))) {
		processes->doubtful |= gpu->worked;
		inquiry->behind |= gpu->worked || gpu->half_watched;
		return;
	}

	fdinfo_scan(clients, gpu);
	fdinfo_read(clients, gpu);
	for (size_t i = 0; gpu->asked_at && i < clients->count; i++)
		add_client(gpu, &clients->list[i]);
	processes->doubtful |= inquiry->behind || clients->suspended;
	processes->hidden = clients->denied;
	inquiry->behind = false;
}

void drm_forget_clients(struct gpu *gpu)
{
	fdinfo_free(&gpu->inquiry->clients);
	gpu->inquiry->searched = false;
}
