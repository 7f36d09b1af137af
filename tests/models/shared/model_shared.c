// SPDX-License-Identifier: GPL-2.0
/*
 * Push sources for one device, made to order. In debugfs, model_shared/control takes
 * these commands, where N is a source's number, 0 to 3, and its name is "sourceN":
 *
 *   add N PARTITION METHOD EVENTS MAX_RATE DELAY_NS FLAGS [UNSEEN...]
 *                        EVENTS has a bit for each event. FLAGS has "s" for shared, "f" for
 *                        fallback, "b" for an enable callback that fails, or is "-".
 *   remove N
 *   push N EVENT AMOUNT
 *   blind N 0|1
 */

#include <linux/debugfs.h>
#include <linux/device.h>
#include <linux/gpu_pmu.h>

#include "model_command.h"

/* Protects the sources. Process context. */
static DEFINE_MUTEX(lock);
static struct gpu_pmu_source *sources[4];
static struct device *device;
static struct dentry *directory;

static int fail_to_enable(void *unused)
{
	return -EIO;
}

static int add(unsigned int n, const char *text)
{
	struct gpu_pmu_counter counters[GPU_PMU_NR_VALUES];
	char name[GPU_PMU_NAME_SIZE], flags[4];
	struct gpu_pmu_desc desc = { .name = name, .counters = counters };
	struct gpu_pmu_source *source;
	unsigned int method, event;
	u64 events, max_rate;
	int end;

	if (sscanf(text, "%u %u %llu %llu %llu %3s%n", &desc.partition, &method, &events,
		   &max_rate, &desc.delay_ns, flags, &end) != 6 || events >> GPU_PMU_NR_VALUES)
		return -EINVAL;

	snprintf(name, sizeof(name), "source%u", n);
	desc.method = method;
	desc.shared = strchr(flags, 's');
	desc.fallback = strchr(flags, 'f');
	desc.ops.enable = strchr(flags, 'b') ? fail_to_enable : NULL;
	desc.unseen = skip_spaces(text + end);
	gpu_pmu_for_each_event(event, events) {
		counters[desc.nr_counters++] = (struct gpu_pmu_counter) {
			.event = event, .width = 64, .mul = 1, .div = 1, .max_rate = max_rate,
		};
	}

	source = gpu_pmu_register(device, &desc, NULL);
	if (!IS_ERR(source))
		sources[n] = source;
	return PTR_ERR_OR_ZERO(source);
}

static int obey(const char *command, unsigned int n, const char *text)
{
	u64 amount, delta[GPU_PMU_NR_VALUES] = {};
	unsigned int event;

	if (!sources[n])
		return strcmp(command, "add") ? -EINVAL : add(n, text);

	if (!strcmp(command, "remove")) {
		gpu_pmu_unregister(sources[n]);
		sources[n] = NULL;
	} else if (!strcmp(command, "blind")) {
		gpu_pmu_set_blind(sources[n], strchr(text, '1'));
	} else if (!strcmp(command, "push") && sscanf(text, "%u %llu", &event, &amount) == 2 &&
		   event < GPU_PMU_NR_VALUES) {
		delta[event] = amount;
		gpu_pmu_push(sources[n], delta);
	} else {
		return -EINVAL;
	}
	return 0;
}

static int control_execute(void *unused, char *text)
{
	char command[8];
	unsigned int n;
	int end, err;

	if (sscanf(text, "%7s %u%n", command, &n, &end) != 2 || n >= ARRAY_SIZE(sources))
		return -EINVAL;

	mutex_lock(&lock);
	err = obey(command, n, text + end);
	mutex_unlock(&lock);
	return err;
}

DEFINE_MODEL_COMMAND(control);

static int __init model_shared_init(void)
{
	device = root_device_register(KBUILD_MODNAME);
	if (IS_ERR(device))
		return PTR_ERR(device);

	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("control", 0200, directory, NULL, &control_fops);
	return 0;
}
module_init(model_shared_init);

static void __exit model_shared_exit(void)
{
	debugfs_remove(directory);
	for (int n = 0; n < ARRAY_SIZE(sources); n++) {
		if (sources[n])
			gpu_pmu_unregister(sources[n]);
	}
	root_device_unregister(device);
}
module_exit(model_shared_exit);

MODULE_DESCRIPTION("gpu_pmu sources that share a device, made to order");
MODULE_LICENSE("GPL");
