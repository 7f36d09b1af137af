# SPDX-License-Identifier: GPL-2.0
"""GPUs on a scheduler that is not the kernel's own, as under AMD's packaged driver."""

import itertools

from harness.case import FULL, MS, loaded_modules, modprobe, rmmod, run, wait_until, write
from harness.pmu import all_pmus
from harness.sched import ANY, PLATFORM, Gpu, SchedCase

DEVICE = "amdgpu.0"
BACK_END, IN_TREE, FOREIGN = "back end", "in-tree", "foreign"


def command(*words):
    for word in words:
        write("/sys/kernel/debug/model_amd/command", word)


class Foreign:
    """The tests, for the modules that a subclass names. The first is the driver."""

    def refusals(self):
        return [line for line in self.log.lines() if "no PMU" in line]

    def assertRefused(self, times=1):
        """Jobs of the foreign GPU do no harm and add no line to the log."""
        wait_until(lambda: len(self.refusals()) >= times, "the GPU to be refused")
        command("start", "start", "finish")
        self.assertEqual([DEVICE in line for line in self.refusals()], [True] * times,
                         self.refusals())
        self.assertNotIn(DEVICE, [pmu["gpu_device"] for pmu in all_pmus()])

    def test_alone_after_the_back_end(self):
        modprobe("gpu_pmu_sched")
        modprobe(self.modules[0])
        self.assertRefused()
        self.assertNotIn("gpu_sched", loaded_modules())

    def test_alone_with_a_job_from_before_the_back_end(self):
        modprobe(self.modules[0])
        command("start")
        modprobe("gpu_pmu_sched")
        self.assertRefused()

        for action in ("unbind", "bind"):
            write(PLATFORM / "drivers/amdgpu" / action, DEVICE)
        command("start", "finish")
        self.assertNotIn(DEVICE, [pmu["gpu_device"] for pmu in all_pmus()])

    def test_beside_the_kernels_scheduler_in_every_order(self):
        orders = list(itertools.permutations((BACK_END, IN_TREE, FOREIGN)))
        for times, order in enumerate(orders if FULL else self.quick_orders, 1):
            with self.subTest(order=order):
                self.load_and_count(order, times)

    def load_and_count(self, order, times):
        modules = {BACK_END: "gpu_pmu_sched", IN_TREE: "model_sched", FOREIGN: self.modules[0]}
        for step in order:
            modprobe(modules[step])
            if step == IN_TREE:
                gpu = Gpu("lima")
        client, meter = self.client(gpu), self.meter(gpu)
        self.assertRefused(times)
        self.assertEqual(self.assertRight(meter)[ANY], 0)

        command("start")
        client.hold()
        command("finish", "start")
        client.run(1, 2 * MS)
        self.assertRight(meter)
        client.release()
        self.assertRecovered(meter, client)

        meter.close()
        client.close()
        rmmod("model_sched", "gpu_sched")
        self.assertRefused(times)
        rmmod(*self.modules)
        wait_until(lambda: self.unloaded("gpu_pmu_sched"), "the back end to unload")

    @staticmethod
    def unloaded(module):
        """The kernel lets go of a module a little after its last event is closed."""
        return not run("rmmod", module, check=False).returncode

    def test_it_comes_and_goes_under_a_job_of_the_kernels_scheduler(self):
        client, meter = self.start("lima")
        client.hold()
        modprobe(self.modules[0])
        self.assertRefused()
        self.assertRight(meter)

        command("start")
        rmmod(*self.modules)
        self.assertRight(meter)
        client.release()
        self.assertRight(meter)
        self.assertRecovered(meter, client)


class InItsOwnModule(Foreign, SchedCase):
    quick_kernels = ("6.12",)
    modules = ("model_amd_packaged", "amd_sched")
    quick_orders = ((BACK_END, FOREIGN, IN_TREE), (FOREIGN, IN_TREE, BACK_END),
                    (IN_TREE, FOREIGN, BACK_END))


class InsideTheDriver(Foreign, SchedCase):
    modules = ("model_amd_bundled",)
    quick_orders = ((FOREIGN, BACK_END, IN_TREE), (IN_TREE, FOREIGN, BACK_END))
