# SPDX-License-Identifier: GPL-2.0
"""Running out of memory, and of partitions."""

import errno

from harness import memory
from harness.case import MS, quick, rmmod, run, write
from harness.generic import Generic
from harness.pmu import SAMPLE_PERIOD, all_pmus, attached_pmus
from harness.sim import DRIVER, RENDER, SimCase
from harness.watch import Watch


class NoMemory(SimCase):
    kernels = ("debug",)

    def refusals(self, action, check):
        """Fails each allocation in turn. check() is told whether the action got through."""
        errors = []
        for error in memory.failing_each_allocation(action):
            errors += [error.errno] if error else []
            check(not error)
        self.assertIsNone(error)
        print(f"# {len(errors)} refusals")
        return errors

    def test_registration_and_open(self):
        gpu = Generic()
        watch = self.keep(Watch(gpu, RENDER))
        events, registered = gpu.events(), [gpu.name]

        def check_partitions(added):
            if added:
                registered.append(f"gpu_pmu_{len(registered)}")
            pmus = all_pmus()
            self.assertEqual([pmu.name for pmu in pmus], registered)
            self.assertEqual(pmus[-1].events(), events)

        errors = self.refusals(lambda: gpu.do("add"), check_partitions)
        self.assertGreater(len(errors), len(events))
        self.assertEqual(set(errors), {errno.ENOMEM})

        newest, opened = all_pmus()[-1], []
        errors = self.refusals(
            lambda: opened.append(newest.open(0x01, cpu=0, period=MS, sample_type=SAMPLE_PERIOD)),
            lambda got_through: got_through and opened.pop().close())
        self.assertEqual(set(errors), {errno.ENOMEM})

        second = self.keep(Watch(newest, RENDER))
        gpu.work(RENDER, 10 * MS)
        for each in (watch, second):
            self.assertTicks(each.settled(), gpu.truth()[RENDER])
            self.assertEqual(each.lost(), 0)
            each.close()
        # A refused open that kept its hold on the core would make this fail.
        rmmod("model_generic", "gpu_pmu")
        memory.assert_no_leaks()

    def test_binding_again_under_open_events(self):
        self.load_sim()
        watch = self.keep(Watch(self.sim, RENDER))
        events = self.sim.events()
        write(DRIVER / "unbind", "gpu_pmu_sim.0")

        def check_binding(bound):
            self.assertEqual((len(attached_pmus()), self.sim.events()),
                             (1, events) if bound else (0, set()))
            if bound:
                write(DRIVER / "unbind", "gpu_pmu_sim.0")

        errors = self.refusals(lambda: write(DRIVER / "bind", "gpu_pmu_sim.0"), check_binding)
        self.assertGreater(errors.count(errno.ENOMEM), len(events))

        write(DRIVER / "bind", "gpu_pmu_sim.0")
        self.sim.run(RENDER, 20 * MS, 20)
        self.assertTicks(watch.settled(), 20 * MS)
        watch.close()
        rmmod("gpu_pmu_sim", "gpu_pmu")
        memory.assert_no_leaks()


class TooManyPartitions(SimCase):
    def test_the_simulator_refuses_before_it_makes_any(self):
        for parameters in (("partitions=257",), ("gpus=65536", "partitions=65536")):
            refusal = run("modprobe", "gpu_pmu_sim", *parameters, check=False)
            self.assertIn("Invalid argument", refusal.stderr)
            self.assertIn("1 to 256 partitions", self.log.lines()[-1])
            self.assertEqual(all_pmus(), [])

    @quick("6.12")
    def test_the_core_takes_256(self):
        gpu = Generic()
        gpu.do(*["add"] * 255)
        last = all_pmus()[-1]
        self.assertEqual((last.name, last["partition"]), ("gpu_pmu_255", "255"))
        watch = self.keep(Watch(last, RENDER))

        self.assertErrno(errno.ENOSPC, gpu.do, "add")
        self.assertIn("the limit of 256 partitions is reached; remove", self.log.lines()[-1])
        self.assertEqual(len(all_pmus()), 256)
        gpu.work(RENDER, 10 * MS)
        self.assertTicks(watch.settled(), gpu.truth()[RENDER])

    def test_a_detached_pmu_gives_up_its_place_once_it_has_no_events(self):
        self.load_sim()
        watch = self.keep(Watch(self.sim, RENDER))
        rmmod("gpu_pmu_sim")
        gpu = Generic()
        gpu.do(*["add"] * 254)
        self.assertErrno(errno.ENOSPC, gpu.do, "add")
        self.assertEqual(self.sim["gpu_device"], "gpu_pmu_sim.0")

        watch.close()
        gpu.do("add")
        self.assertEqual((self.sim["gpu_device"], self.sim["partition"], len(all_pmus())),
                         ("model_generic", "255", 256))
        watch = self.keep(Watch(self.sim, RENDER))
        gpu.work(RENDER, 10 * MS)
        self.assertTicks(watch.settled(), gpu.truth()[RENDER])
