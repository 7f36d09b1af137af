// SPDX-License-Identifier: GPL-2.0
/*
 * The files under /sys/kernel/debug/model_i915/N/, for model_intel's GPU N: one
 * for each setting, "truth", and "command". ENGINES is a list such as "rcs0,vcs2",
 * and times are in ns. The first command needs the driver unbound, the others bound.
 *
 *   engines ENGINES                  give the GPU these, and clear the truth
 *   start ENGINES, stop ENGINES      be busy from now on, or idle
 *   run ENGINES BUSY                 be busy for so long, and return afterwards
 *   load ENGINES BUSY PERIOD DELAY   be busy at the start of every period
 *   close ENGINES                    stop all work and park at once, as when a program exits
 *   skew ENGINES NS                  add NS, which may be negative, to exact busy time
 */

#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>

#include "model.h"
#include "model_command.h"

/* Catching up takes a step for each edge, with interrupts off. */
#define MIN_PERIOD_NS	(100 * NSEC_PER_USEC)

#define SETTING(name)	{ __stringify(name), offsetof(struct settings, name) }

static const struct {
	const char *name;
	size_t offset;
} setting_files[] = {
	SETTING(generation), SETTING(integrated), SETTING(gts), SETTING(submission),
	SETTING(autosuspend_ms), SETTING(fail_register), SETTING(failing_open),
};

struct command {
	char verb[16];
	char names[256];
	int count;
	s64 number[3];
	/* The engines that it names, as bits. */
	unsigned long engines;
};

struct gpu gpus[MODEL_INTEL_GPUS];
static struct dentry *root;

static bool is(const struct command *command, const char *verb, int count)
{
	return !strcmp(command->verb, verb) && command->count == count;
}

static int find_engines(const struct gpu *gpu, struct command *command)
{
	char *names = command->names;

	while (names) {
		const char *name = strsep(&names, ",");
		int i = 0;

		while (i < gpu->nr_engines && strcmp(name, gpu->engines[i].name))
			i++;
		if (i == gpu->nr_engines)
			return -ENOENT;
		command->engines |= BIT(i);
	}
	return 0;
}

static void skew(struct gpu *gpu, unsigned long engines, s64 ns)
{
	int i;

	raw_spin_lock_irq(&gpu->lock);
	for_each_set_bit(i, &engines, gpu->nr_engines)
		gpu->engines[i].stats_ns += ns;
	raw_spin_unlock_irq(&gpu->lock);
}

static int give_work(struct gpu *gpu, const struct command *command)
{
	const s64 *number = command->number;
	struct load load = { .end = FOREVER };

	if (number[0] < 0 || number[1] < 0 || number[2] < 0)
		return -EINVAL;

	if (is(command, "run", 1)) {
		load.end = number[0];
	} else if (is(command, "load", 3) && number[0] <= number[1] && number[1] >= MIN_PERIOD_NS) {
		load.busy_ns = number[0];
		load.period_ns = number[1];
		load.start = number[2];
	} else if (!is(command, "start", 0)) {
		return -EINVAL;
	}
	return engines_load(gpu, command->engines, &load);
}

static int carry_out(struct gpu *gpu, struct command *command)
{
	int err;

	if (is(command, "engines", 0))
		return gpu->pdev ? -EBUSY : engines_define(gpu, command->names);

	err = gpu->pdev ? find_engines(gpu, command) : -ENODEV;
	if (err)
		return err;

	if (is(command, "stop", 0))
		engines_stop(gpu, command->engines);
	else if (is(command, "close", 0))
		engines_stop_and_park(gpu);
	else if (is(command, "skew", 1))
		skew(gpu, command->engines, command->number[0]);
	else
		return give_work(gpu, command);
	return 0;
}

static int command_execute(void *data, char *text)
{
	struct command command = {};
	struct gpu *gpu = data;
	int fields, err;

	fields = sscanf(text, "%15s %255s %lld %lld %lld", command.verb, command.names,
			&command.number[0], &command.number[1], &command.number[2]);
	if (fields < 2)
		return -EINVAL;
	command.count = fields - 2;

	mutex_lock(&gpu->command_lock);
	err = carry_out(gpu, &command);
	mutex_unlock(&gpu->command_lock);

	/* Other commands, and unbinding, must not have to wait too. */
	if (!err && is(&command, "run", 1))
		err = engines_wait(gpu, command.engines);
	engines_park_if_done(gpu);
	return err;
}

DEFINE_MODEL_COMMAND(command);

static void show_union(struct seq_file *file, const struct truth *truth, const char *name,
		       unsigned int classes)
{
	u64 ns = 0;

	for (int set = 0; set < ARRAY_SIZE(truth->classes_ns); set++)
		ns += set & classes ? truth->classes_ns[set] : 0;
	seq_printf(file, "%s %llu\n", name, ns);
}

static int truth_show(struct seq_file *file, void *unused)
{
	struct gpu *gpu = file->private;
	const struct truth *truth = &gpu->truth;

	raw_spin_lock_irq(&gpu->lock);
	engines_catch_up(gpu);
	for (int i = 0; i < gpu->nr_engines; i++)
		seq_printf(file, "%s-busy %llu\n", gpu->engines[i].name, truth->engine_ns[i]);
	show_union(file, truth, "render-group-busy", BIT(RCS) | BIT(CCS));
	show_union(file, truth, "copy-group-busy", BIT(BCS));
	show_union(file, truth, "media-group-busy", BIT(VCS) | BIT(VECS));
	show_union(file, truth, "compute-busy", BIT(CCS));
	show_union(file, truth, "any-engine-group-busy", BIT(NR_CLASSES) - 1);
	seq_printf(file, "parked %d\n", gpu->parked);
	seq_printf(file, "open %llu\n", truth->open);
	seq_printf(file, "opens %llu\n", truth->opens);
	seq_printf(file, "reads %llu\n", truth->reads);
	seq_printf(file, "register-reads %llu\n", truth->register_reads);
	seq_printf(file, "resumes %llu\n", truth->resumes);
	raw_spin_unlock_irq(&gpu->lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(truth);

static void add_files(int number)
{
	const char name[] = { '0' + number, '\0' };
	struct dentry *dir = debugfs_create_dir(name, root);
	struct gpu *gpu = &gpus[number];

	for (int i = 0; i < ARRAY_SIZE(setting_files); i++)
		debugfs_create_u32(setting_files[i].name, 0600, dir,
				   (void *)&gpu->set + setting_files[i].offset);
	debugfs_create_file("command", 0200, dir, gpu, &command_fops);
	debugfs_create_file("truth", 0400, dir, gpu, &truth_fops);
}

static int __init model_i915_init(void)
{
	int err = pmus_init();

	if (err)
		return err;

	for (int i = 0; i < ARRAY_SIZE(gpus); i++)
		engines_init(&gpus[i]);

	model_intel_give_up_i915();
	err = pci_register_driver(&i915_driver);
	if (err) {
		pmus_exit();
		return err;
	}

	root = debugfs_create_dir("model_i915", NULL);
	for (int i = 0; i < ARRAY_SIZE(gpus); i++)
		add_files(i);
	return 0;
}
module_init(model_i915_init);

static void __exit model_i915_exit(void)
{
	debugfs_remove_recursive(root);
	pci_unregister_driver(&i915_driver);
	pmus_exit();
}
module_exit(model_i915_exit);

MODULE_DESCRIPTION("A stand-in for i915 and its perf PMU, for gpu_pmu's tests");
MODULE_LICENSE("GPL");
