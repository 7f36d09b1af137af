// SPDX-License-Identifier: GPL-2.0
/*
 * /sys/kernel/debug/model_nvidia/ has "control", "truth", "queries" and "calls". A command starts
 * with a GPU's number, or -1 for none. A unit is named by its place, and 0 is the whole GPU.
 *
 *   traits VALUE...                     in the order of struct traits
 *   name TEXT
 *   plug
 *   load UNIT NS VALUE...               millionths for each engine, bytes/s for each flow
 *   instance UNIT ID SLICES EIGHTHS DECODERS    which no slices destroy
 *   process PLACE PID INSTANCE LISTS BYTES PERCENT SEEN...      for each use
 *   energy MILLIJOULES                  from which the driver counts on
 *   xid INSTANCE CODE
 *   fault PLACE NAME STATUS COUNT
 *   block PLACE NAME MICROSECONDS COUNT
 *   step PLACE VALUE...                 as in struct step, which becomes the replay's last
 *   play PHASE_NS WAIT_NS               starts the replay, and returns WAIT_NS later
 */

#include <linux/debugfs.h>
#include <linux/hrtimer.h>
#include <linux/sched/signal.h>
#include <linux/seq_file.h>

#include "model.h"
#include "model_command.h"

#define MAX_NUMBERS	64

static struct dentry *root;

/* Returns how many there are. */
static int read_numbers(char *text, u64 *numbers)
{
	int count = 0;

	while (text && count < MAX_NUMBERS && !kstrtou64(strsep(&text, " "), 0, &numbers[count]))
		count++;
	return text ? -EINVAL : count;
}

static int set_traits(struct gpu *gpu, const u64 *numbers)
{
	struct traits traits;

	memcpy(&traits, numbers, sizeof(traits));
	if (!traits.refresh_ms || !traits.period_ms || traits.periods > MAX_PERIODS)
		return -EINVAL;
	gpu->state.traits = traits;
	return 0;
}

static int set_load(struct gpu *gpu, unsigned int unit, u64 ns, const u64 *values)
{
	if (!gpu->dev || !gpu->state.units[unit].serial || !unit != !gpu->state.traits.mig)
		return -ENODEV;

	if (ns)
		clock_raise(gpu);
	gpu->replay.step_end = 0;
	gpu->loads[unit].end = gpu->now + ns;
	for (int engine = 0; engine < NR_ENGINES; engine++)
		gpu->loads[unit].millionths[engine] = values[engine];
	for (int flow = 0; flow < NR_FLOWS; flow++)
		gpu->loads[unit].bytes_per_second[flow] = values[NR_ENGINES + flow];
	gpu_update_hold(gpu);
	return 0;
}

static int set_instance(struct gpu *gpu, unsigned int unit, const u64 *numbers)
{
	static u32 serial = 1;

	if (!unit || !gpu->state.traits.mig)
		return -EINVAL;

	gpu->loads[unit] = (struct load) { .work.time = gpu->now, .latched.time = gpu->now };
	gpu->state.units[unit] = (struct unit) {
		.serial = numbers[1] ? ++serial : 0, .id = numbers[0], .slices = numbers[1],
		.memory_eighths = numbers[2], .decoders = numbers[3], .refreshed.time = gpu->now,
	};
	gpu_update_hold(gpu);
	return 0;
}

static int set_process(struct gpu *gpu, unsigned int place, const u64 *numbers)
{
	struct activity *activity = &gpu->activities[place];
	struct process *process = &gpu->state.processes[place];

	if (numbers[0])
		clock_raise(gpu);
	/* The driver forgets a process when it exits, and also what it saw of it. */
	if (numbers[0] != process->pid)
		memset(activity, 0, sizeof(*activity));
	*process = (struct process) {
		.pid = numbers[0], .instance = numbers[1], .lists = numbers[2], .bytes = numbers[3],
	};
	gpu->nr_places = max(gpu->nr_places, place + 1);
	activity->percent = numbers[4];
	for (int use = 0; use < NR_USES; use++)
		activity->seen[use] = numbers[5 + use];
	return 0;
}

static int set_step(struct replay *replay, u64 place, const u64 *numbers)
{
	struct step step;

	memcpy(&step, numbers, sizeof(step));
	if (replay->step_end)
		return -EBUSY;
	if (place > replay->nr_steps || place >= MAX_STEPS || !step.ns ||
	    step.nr_processes > STEP_PROCESSES)
		return -EINVAL;

	replay->steps[place] = step;
	replay->nr_steps = place + 1;
	return 0;
}

static int play(struct gpu *gpu, const u64 *numbers, ktime_t *return_at)
{
	if (!gpu->dev || gpu->state.traits.mig || !gpu->replay.nr_steps)
		return -ENODEV;

	gpu_play(gpu, numbers[0]);
	*return_at = gpu->now + numbers[1];
	return 0;
}

static void sleep_until(ktime_t time)
{
	while (ktime_get() < time && !signal_pending(current)) {
		set_current_state(TASK_INTERRUPTIBLE);
		schedule_hrtimeout(&time, HRTIMER_MODE_ABS);
	}
}

static int set_fault(struct fault *faults, const char *text)
{
	struct fault fault;
	unsigned int place;

	if (sscanf(text, "%u %47s %u %llu", &place, fault.name, &fault.status, &fault.count) != 4 ||
	    place >= MAX_FAULTS)
		return -EINVAL;
	faults[place] = fault;
	return 0;
}

static int command(struct gpu *gpu, const char *verb, char *text, ktime_t *return_at)
{
	u64 n[MAX_NUMBERS];
	int count;

	if (!strcmp(verb, "fault"))
		return set_fault(gpu ? gpu->faults : nvidia.faults, text);
	if (!gpu)
		return -EINVAL;
	if (!strcmp(verb, "block"))
		return set_fault(gpu->blocks, text);
	if (!strcmp(verb, "name"))
		return min_t(int, 0, strscpy(gpu->state.name, text, sizeof(gpu->state.name)));

	gpu_catch_up(gpu);
	count = read_numbers(text, n);
	if (!strcmp(verb, "traits") && count == sizeof(struct traits) / sizeof(u64))
		return set_traits(gpu, n);
	if (!strcmp(verb, "load") && count == 2 + NR_ENGINES + NR_FLOWS && n[0] < NR_UNITS)
		return set_load(gpu, n[0], n[1], &n[2]);
	if (!strcmp(verb, "instance") && count == 5 && n[0] < NR_UNITS)
		return set_instance(gpu, n[0], &n[1]);
	if (!strcmp(verb, "step") && count == 1 + sizeof(struct step) / sizeof(u64))
		return set_step(&gpu->replay, n[0], &n[1]);
	if (!strcmp(verb, "play") && count == 2)
		return play(gpu, n, return_at);
	if (!strcmp(verb, "process") && count == 6 + NR_USES && n[0] < MAX_PROCESSES)
		return set_process(gpu, n[0], &n[1]);

	if (!strcmp(verb, "energy") && count == 1)
		meters_restart_energy(gpu, n[0]);
	else if (!strcmp(verb, "xid") && count == 2)
		xid_raise((struct xid) { gpu - nvidia.gpus, n[0], n[1] });
	else
		return -EINVAL;
	return 0;
}

static int control_execute(void *unused, char *text)
{
	char *number = strsep(&text, " "), *verb = strsep(&text, " ");
	struct device *dev = NULL;
	ktime_t return_at = 0;
	struct gpu *gpu;
	int index, err;
	bool woke;

	if (kstrtoint(number, 10, &index) || index < NO_GPU || index >= MAX_GPUS || !verb)
		return -EINVAL;

	gpu = index == NO_GPU ? NULL : &nvidia.gpus[index];
	if (gpu && gpu->state.traits.refresh_ms && !strcmp(verb, "plug"))
		return bus_plug(index);
	if (!text)
		return -EINVAL;

	if (gpu && (!strcmp(verb, "load") || !strcmp(verb, "play")))
		dev = gpu_wake(gpu, &woke);
	mutex_lock(&nvidia_lock);
	err = command(gpu, verb, text, &return_at);
	mutex_unlock(&nvidia_lock);
	gpu_let_sleep(dev);
	sleep_until(return_at);
	return err;
}

DEFINE_MODEL_COMMAND(control);

static void show_unit(struct seq_file *file, int index, int unit)
{
	const struct gpu *gpu = &nvidia.gpus[index];
	const struct load *load = &gpu->loads[unit];

	seq_printf(file, "%d.%d.time %llu\n", index, unit, load->work.time);
	seq_printf(file, "%d.%d.loaded %d\n", index, unit, load->end > gpu->now);
	seq_printf(file, "%d.%d.bytes %llu\n", index, unit, load->bytes);
	seq_printf(file, "%d.%d.serial %u\n", index, unit, gpu->state.units[unit].serial);
	for (int flow = 0; flow < NR_FLOWS; flow++)
		if (load->work.moved[flow])
			seq_printf(file, "%d.%d.flow%d %llu\n", index, unit, flow,
				   load->work.moved[flow]);
	for (int engine = 0; engine < NR_ENGINES; engine++)
		if (load->work.done[engine])
			seq_printf(file, "%d.%d.engine%d %llu\n", index, unit, engine,
				   load->work.done[engine] / FULL_LOAD);
}

static void show_totals(struct seq_file *file, int index)
{
	const struct gpu *gpu = &nvidia.gpus[index];

	seq_printf(file, "%d.0.microjoules %llu\n", index, gpu->nanojoules / 1000);
	seq_printf(file, "%d.0.power-limit-ns %llu\n", index, gpu->state.limit_ns[POWER_LIMIT]);
	seq_printf(file, "%d.0.thermal-limit-ns %llu\n", index, gpu->state.limit_ns[THERMAL_LIMIT]);
	seq_printf(file, "%d.0.throttled-ns %llu\n", index, gpu->throttled_ns);
	for (int i = 0; i < MAX_PROCESSES; i++)
		if (gpu->state.processes[i].pid)
			seq_printf(file, "%d.process%d %llu\n", index, i,
				   gpu->activities[i].busy_ns);
}

static int truth_show(struct seq_file *file, void *unused)
{
	mutex_lock(&nvidia_lock);
	seq_printf(file, "clients %llu\n", nvidia.clients);
	seq_printf(file, "inits %llu\n", nvidia.inits);
	seq_printf(file, "shutdowns %llu\n", nvidia.shutdowns);
	seq_printf(file, "samples %lld\n", nvidia.samples);
	seq_printf(file, "misuses %llu\n", nvidia.misuses);
	seq_printf(file, "calls %llu\n", nvidia.nr_queries);
	for (int i = 0; i < MAX_GPUS; i++) {
		struct gpu *gpu = &nvidia.gpus[i];

		if (!gpu->now)
			continue;
		gpu_catch_up(gpu);
		seq_printf(file, "%d.0.queries %llu\n", i, gpu->queries);
		seq_printf(file, "%d.0.wakes %llu\n", i, gpu->wakes);
		seq_printf(file, "%d.0.suspends %llu\n", i, gpu->suspends);
		seq_printf(file, "%d.0.suspended %d\n", i, gpu->suspended);
		seq_printf(file, "%d.0.unbinds-in-use %llu\n", i, gpu->unbinds_in_use);
		show_totals(file, i);
		for (int unit = 0; unit < NR_UNITS; unit++)
			if (gpu->state.units[unit].serial)
				show_unit(file, i, unit);
	}
	mutex_unlock(&nvidia_lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

static int queries_show(struct seq_file *file, void *unused)
{
	mutex_lock(&nvidia_lock);
	for (u64 i = nvidia.nr_queries - min_t(u64, nvidia.nr_queries, LOGGED_QUERIES);
	     i < nvidia.nr_queries; i++) {
		const struct logged_query *query = &nvidia.log[i % LOGGED_QUERIES];

		seq_printf(file, "%s %llu %d %d %d %d\n", query->name, query->time, query->pid,
			   query->gpu, query->touched, query->woke);
	}
	mutex_unlock(&nvidia_lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(queries);

static int calls_show(struct seq_file *file, void *unused)
{
	mutex_lock(&nvidia_lock);
	tally_show(file);
	mutex_unlock(&nvidia_lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(calls);

void control_init(void)
{
	root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("control", 0200, root, NULL, &control_fops);
	debugfs_create_file("truth", 0444, root, NULL, &truth_fops);
	debugfs_create_file("queries", 0444, root, NULL, &queries_fops);
	debugfs_create_file("calls", 0444, root, NULL, &calls_fops);
}

void control_exit(void)
{
	debugfs_remove(root);
}
