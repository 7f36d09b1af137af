# SPDX-License-Identifier: GPL-2.0
"""Schedulers, devices and modules that come and go under the scheduler back end."""

import itertools
import time

from harness.case import FULL, MS, loaded_modules, modprobe, rmmod
from harness.pmu import SW_CPU_CLOCK, TYPE_SOFTWARE, Event
from harness.sched import ANY, LOST, RENDER, Gpu, SchedCase, attached_hooks


class Lifetime(SchedCase):
    quick_kernels = ("debug",)

    def test_contexts_and_devices_go_with_jobs_in_flight(self):
        self.load_sched()
        for driver in ("xe", "powervr"):
            gpu = Gpu(driver)
            client, meter = self.client(gpu), self.meter(gpu)
            for ring in range(4):
                context = self.client(gpu)
                context.hold(ring)
                context.submit(ring, MS, count=3)
                context.close()
            self.assertRight(meter)
            client.release()
            gpu.wait_for("schedulers", 0)
            self.assertGreater(self.assertRight(meter)[ANY], 0)
            self.assertIdle(meter)

            client.hold()
            before = gpu.truth()
            gpu.unbind()
            self.assertEqual(meter.pmu["state"], "detached")
            counts = meter.read()
            self.assertInUnions(ANY, counts[ANY], meter.first_truth, before, gpu.truth())
            self.assertGreater(counts[LOST], 0)
            self.assertIdle(meter, lost=True)

            gpu.bind()
            self.assertEqual(gpu.pmu().name, meter.pmu.name)
            client = self.client(gpu)
            self.assertRecovered(meter, client)

    def test_a_sibling_of_a_software_leader_is_the_first_event(self):
        self.load_sched()
        gpu = Gpu("lima")
        pmu, client = gpu.pmu(), self.client(gpu)
        leader = self.keep(Event(TYPE_SOFTWARE, SW_CPU_CLOCK, cpu=int(pmu["cpumask"]),
                                 disabled=True))
        sibling = self.keep(pmu.open(RENDER, group=leader))
        leader.enable()
        first, count = gpu.truth(), sibling.read()
        client.run(0, 2 * MS)
        truth = gpu.truth()
        self.assertInUnions(RENDER, sibling.read() - count, first, truth, truth)

    def test_the_scheduler_comes_after_the_back_end_and_again_under_an_open_event(self):
        modprobe("gpu_pmu_sched")
        self.assertNotIn("gpu_sched", loaded_modules())
        modprobe("model_sched")
        gpu = Gpu("amdgpu")
        client, meter = self.client(gpu), self.meter(gpu)
        self.assertRecovered(meter, client)

        client.hold()
        client.close()
        rmmod("model_sched", "gpu_sched")
        self.assertIdle(meter, lost=True)

        modprobe("model_sched")
        gpu.add()
        client = self.client(gpu)
        self.assertRecovered(meter, client)

    def test_teardown_in_every_order(self):
        # A driver that has been unloaded cannot be unbound.
        orders = [order for order in itertools.permutations(("unbind", "driver", "source", "close"))
                  if order.index("unbind") < order.index("driver")]
        orders += itertools.permutations(("driver", "source", "close"))
        for order in orders if FULL else [("source", "unbind", "driver", "close")]:
            with self.subTest(order=order):
                self.tear_down(order)

    def tear_down(self, order):
        modprobe("model_sched")
        gpus = Gpu("amdgpu", "depth=2"), Gpu("powervr", "depth=2")
        clients = [self.client(gpu) for gpu in gpus]
        modprobe("gpu_pmu_sched")
        meters = [self.meter(gpu) for gpu in gpus]
        began = time.monotonic_ns()
        for client in clients:
            # One job that hangs, and a stream of others that start and end throughout.
            client.hold(0)
            client.submit(1, 20 * MS, count=300)
        seen = [self.assertRight(meter)[ANY] for meter in meters]

        for step in order:
            if step == "unbind":
                for gpu in gpus:
                    gpu.unbind()
            elif step == "driver":
                for client in clients:
                    client.close()
                rmmod("model_sched", "gpu_sched")
            elif step == "source":
                rmmod("gpu_pmu_sched")
            else:
                while meters:
                    meters.pop().close()

            for meter, least in zip(meters, seen):
                self.assertEqual(meter.pmu["state"], "detached")
                self.assertBetween(least, meter.read()[ANY], time.monotonic_ns() - began)
                self.assertIdle(meter, lost=True)
            if step == "source" and "model_sched" in loaded_modules():
                self.assertEqual(attached_hooks(), set())
