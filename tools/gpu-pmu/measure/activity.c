// SPDX-License-Identifier: GPL-2.0
/* All that top knows of an interval: the counts, whose work they were, and the sensors. */

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "measure/activity.h"
#include "system/cgroups.h"

/* A process can change its name, user and cgroup. Its latest job says what they are. */
static void take_sample(void *context, const struct task_sample *sample)
{
	struct process *process = processes_add(&details_of(sample->part)->processes, sample->pid,
						sample->name, sample->ns);
	const char *cgroup;

	(void)context;
	if (sample->time <= process->named_at)
		return;
	process->named_at = sample->time;
	process->uid = sample->uid;
	memcpy(process->comm, sample->name, sizeof(process->comm));
	cgroup = cgroup_path(sample->cgroup);
	free(process->cgroup);
	process->cgroup = cgroup ? must(strdup(cgroup)) : NULL;
}

static void add_details(const struct monitor *monitor, struct partition *part)
{
	struct details *details = must(calloc(1, sizeof(*details)));

	for (struct partition *other = monitor->first; other != part; other = other->next) {
		if (!strcmp(other->pmu.device, part->pmu.device))
			details->device = details_of(other)->device;
	}
	if (!details->device) {
		details->device = must(calloc(1, sizeof(*details->device)));
		sensors_forget(&details->device->sensors);
	}
	part->priv = details;
}

static void free_gpu(struct gpu *gpu)
{
	free(gpu->path);
	free(gpu->name);
	free(gpu->driver);
	*gpu = (struct gpu){};
}

static bool has_drm_node(struct device *device)
{
	struct gpu *gpus;

	if (device->searched)
		return device->gpu.path;
	free_gpu(&device->gpu);
	for (size_t left = gpu_find_all(&gpus, &(struct routes){}); left--;) {
		if (!device->gpu.path && !strcmp(gpus[left].name, device->first->pmu.device))
			device->gpu = gpus[left];
		else
			free_gpu(&gpus[left]);
	}
	free(gpus);
	device->searched = true;
	return device->gpu.path;
}

/* Classes of engines work side by side, so a client's time is that of its busiest. */
static void add_client(struct details *details, const struct client *client)
{
	struct usage loads = fdinfo_loads(client);
	double percent = NAN;

	for (size_t i = 0; i < loads.nr_engines; i++)
		percent = fmax(percent,
			       loads.engines[i].percent / MAX(loads.engines[i].capacity, 1));
	/* Some drivers list no engine until the client has used one. */
	if (loads.valid && isnan(percent) && fdinfo_sum(&details->device->clients).nr_engines)
		percent = 0;
	if (percent)
		processes_add_live(&details->processes, client->pid,
				   percent / 100 * (client->after.time - client->before.time));
	details->doubtful |= loads.stepped_back;
}

/* The first reading is only a baseline, and is also taken of an idle GPU that is awake. */
static void list_clients(struct device *device, bool awake)
{
	struct details *details = details_of(device->first);

	details->origin = FROM_FDINFO;
	if (!awake || (device->updated_at && !device->worked)) {
		details->doubtful |= device->worked;
		device->behind |= device->worked || device->half_watched;
		return;
	}

	fdinfo_scan(&device->clients, &device->gpu);
	fdinfo_read(&device->clients, &device->gpu);
	for (size_t i = 0; device->updated_at && i < device->clients.count; i++)
		add_client(details, &device->clients.list[i]);
	details->doubtful |= device->behind || device->clients.suspended;
	details->hidden = device->clients.denied;
	device->behind = false;
}

/*
 * Asks the driver for what the PMUs do not say. That can wake a GPU or restart its idle timer,
 * so one that did no work in the interval is left alone. This is the only place that fills
 * in a device's sensors, or processes that come from no gpu_task PMU.
 */
static void ask_driver(struct device *device)
{
	const struct pmu *pmu = &device->first->pmu;
	char *path = device->model->path;
	bool attached = path && !pmu_is(pmu, "detached");
	bool awake = attached && !pmu_is(pmu, "suspended") &&
		     !gpu_is_suspended(path);

	if (ask_nvml(device, attached, awake))
		return;
	if (awake && device->worked)
		sensors_read(&device->sensors, path);
	else
		sensors_forget(&device->sensors);

	device->searched &= attached;
	if (attached && !device->recorded && has_drm_node(device))
		list_clients(device, awake);
	else
		fdinfo_free(&device->clients);
	ask_kfd(device);
}

static void note_partition(struct activity *activity, struct partition *part)
{
	struct task_state state = tasks_state(&activity->tasks, part);
	struct details *details = details_of(part);
	struct device *device = details->device;
	enum event event;

	details->origin = state.recording ? FROM_TASK_PMU : NULL;
	details->doubtful = state.lost;
	details->hidden = false;
	details->error = state.error;

	if (!device->first ||
	    (pmu_is(&device->first->pmu, "detached") && !pmu_is(&part->pmu, "detached")))
		device->first = part;
	device->recorded |= state.recording;
	for_each_event(event, part->pmu.offered) {
		if (!is_busy_event(event))
			continue;
		device->worked |= part->last.count[event] != 0;
		device->half_watched |= !(part->last.counted & EVENT_BIT(event));
	}
}

static void update_details(struct activity *activity)
{
	struct monitor *monitor = &activity->monitor;
	uint64_t began = activity->updated_at;
	struct partition *part;

	for (part = monitor->first; part; part = part->next) {
		struct device *device;

		if (!part->priv)
			add_details(monitor, part);
		device = details_of(part)->device;
		device->first = NULL;
		device->worked = false;
		device->recorded = false;
		device->half_watched = false;
	}
	activity->updated_at = monotonic_ns();
	tasks_update(&activity->tasks, monitor);
	for_each_partition(part, monitor)
		note_partition(activity, part);

	for (part = monitor->first; part; part = part->next) {
		struct details *details = details_of(part);
		struct device *device = details->device;
		uint64_t elapsed_ns = activity->updated_at - began;

		if (part == device->first) {
			uint64_t asked_at = device->updated_at;

			device->model = model_of(&part->pmu);
			ask_driver(device);
			device->updated_at = monotonic_ns();
			/* A scan of /proc takes long, and not always equally long. */
			if (!device->recorded)
				elapsed_ns = device->updated_at - asked_at;
		}
		processes_end_interval(&details->processes, elapsed_ns);
	}
}

/* Ends an interval. */
void activity_update(struct activity *activity)
{
	monitor_update(&activity->monitor);
	update_details(activity);
}

/* Begins the first interval. Does not return unless something counts. */
void activity_start(struct activity *activity, uint64_t interval_ns)
{
	activity->tasks.take = take_sample;
	monitor_start(&activity->monitor);
	update_details(activity);
	ticker_start(&activity->ticker, interval_ns);
	ticker_watch(&activity->ticker, activity->tasks.fd);
}

/* Like ticker_wait(), but it also wakes early to keep the samples from overflowing. */
enum wakeup activity_wait(struct activity *activity, int terminal)
{
	enum wakeup wakeup = ticker_wait(&activity->ticker, terminal);

	if (wakeup == WAKE_EARLY)
		tasks_drain(&activity->tasks);
	return wakeup;
}

/* Waits for the next tick, and returns false if told to stop. */
bool activity_next(struct activity *activity)
{
	enum wakeup wakeup;

	do {
		wakeup = activity_wait(activity, -1);
	} while (wakeup == WAKE_EARLY);
	return wakeup == WAKE_TICK;
}
