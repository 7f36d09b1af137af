// SPDX-License-Identifier: GPL-2.0
/* A source with a steady load, by default on a device whose name is hard to print. */

#include <linux/gpu_pmu.h>
#include <linux/math64.h>
#include <linux/module.h>
#include <linux/platform_device.h>

#define HOSTILE_NAME	"a\"b\\c,d\ne<f>&'\033[31m\xff\xc2\x9b\\x41 %s \xc3\xa9"

static char *device;
module_param(device, charp, 0444);
MODULE_PARM_DESC(device, "Attach to this platform device instead");

static char *backend = "named";
module_param(backend, charp, 0444);
MODULE_PARM_DESC(backend, "The source's name");

static unsigned int method;
module_param(method, uint, 0444);
MODULE_PARM_DESC(method, "An enum gpu_pmu_method");

static unsigned int percent;
module_param(percent, uint, 0444);
MODULE_PARM_DESC(percent, "The load, up to 1000");

static bool lossy;
module_param(lossy, bool, 0644);
MODULE_PARM_DESC(lossy, "Report a loss at each snapshot");

static bool refuse;
module_param(refuse, bool, 0644);
MODULE_PARM_DESC(refuse, "Fail to start");

static bool blind;
module_param(blind, bool, 0644);
MODULE_PARM_DESC(blind, "Say at each snapshot that work may be going uncounted");

static char *unseen;
module_param(unseen, charp, 0444);
MODULE_PARM_DESC(unseen, "The kinds of work to declare as unseen");

static unsigned long long delay_ns;
module_param(delay_ns, ullong, 0444);
MODULE_PARM_DESC(delay_ns, "The delay to declare");

static struct platform_device *own_device;
static struct gpu_pmu_source *source;

static int named_snapshot(void *priv, struct gpu_pmu_snapshot *snapshot)
{
	snapshot->value[GPU_PMU_RENDER_BUSY] = div_u64(snapshot->now * percent, 100);
	snapshot->lost = READ_ONCE(lossy);
	snapshot->blind = READ_ONCE(blind);
	return 0;
}

static int named_enable(void *priv)
{
	return READ_ONCE(refuse) ? -EIO : 0;
}

static struct device *get_gpu(void)
{
	struct platform_device *pdev;

	if (device)
		return bus_find_device_by_name(&platform_bus_type, NULL, device) ?:
		       ERR_PTR(-ENODEV);

	pdev = platform_device_register_simple(HOSTILE_NAME, PLATFORM_DEVID_NONE, NULL, 0);
	if (IS_ERR(pdev))
		return ERR_CAST(pdev);
	own_device = pdev;
	return get_device(&pdev->dev);
}

static int __init named_init(void)
{
	static const struct gpu_pmu_counter counter = {
		.event = GPU_PMU_RENDER_BUSY, .width = 64, .mul = 1, .div = 1,
		.max_rate = 10ULL * NSEC_PER_SEC,
	};
	const struct gpu_pmu_desc desc = {
		.name = backend,
		.method = method,
		.counters = &counter,
		.nr_counters = 1,
		.ops.snapshot = named_snapshot,
		.ops.enable = named_enable,
		.unseen = unseen,
		.delay_ns = delay_ns,
	};
	struct device *dev = get_gpu();

	if (IS_ERR(dev))
		return PTR_ERR(dev);

	source = gpu_pmu_register(dev, &desc, NULL);
	put_device(dev);
	if (IS_ERR(source))
		platform_device_unregister(own_device);
	return PTR_ERR_OR_ZERO(source);
}
module_init(named_init);

static void __exit named_exit(void)
{
	gpu_pmu_unregister(source);
	platform_device_unregister(own_device);
}
module_exit(named_exit);

MODULE_DESCRIPTION("A source for testing the gpu-pmu command");
MODULE_LICENSE("GPL");
