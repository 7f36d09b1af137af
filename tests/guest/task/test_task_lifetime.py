# SPDX-License-Identifier: GPL-2.0
"""Tasks, events, CPUs, devices and modules that go while their jobs are in flight."""

import itertools
import os
import time

from harness import perf, sched
from harness.case import FULL, MS, modprobe, quick, rmmod, run, wait_until, write
from harness.pmu import SAMPLE_PERIOD
from harness.ring import Ring
from harness.task import BUSY, GFX, LOST, SDMA, TaskCase, TaskGpu, TaskPmu, jobs, named

CPU1_ONLINE = "/sys/devices/system/cpu/cpu1/online"


class Lifetime(TaskCase):
    def assertWorks(self):
        """A new event counts a new job. The GPU must be idle."""
        began, event, client = time.monotonic_ns(), self.pmu.open(BUSY), self.gpu.open()
        client.run(GFX, 10 * MS)
        client.close()
        count = event.read()
        event.close()
        self.assertTime(count, began=began)

    def watch(self, pid):
        """Opens a counting event, and a sampling one with its buffer on each CPU."""
        samplers = [self.keep(self.pmu.open(BUSY, pid, cpu, period=1, sample_type=SAMPLE_PERIOD))
                    for cpu in range(2)]
        self.rings = [self.keep(Ring(sampler)) for sampler in samplers]
        self.event = self.keep(self.pmu.open(BUSY, pid))
        self.watchers = [*self.rings, *samplers, self.event]

    def unwatch(self):
        while self.watchers:
            self.watchers.pop().close()

    def sampled(self):
        return sum(sum(ring.samples()) for ring in self.rings)

    def unload_task(self):
        wait_until(lambda: not run("rmmod", "gpu_pmu_task", check=False).returncode,
                   "gpu_pmu_task to unload")

    def release(self):
        client = self.gpu.open()
        client.release()
        client.close()
        self.gpu.wait_until_idle()

    def test_either_load_order(self):
        modprobe("gpu_pmu_task")
        self.pmu = TaskPmu(self.add_gpu().pmu())
        self.assertWorks()
        self.unload_task()
        self.assertFalse(self.pmu.path.exists())
        self.load_task(self.gpu.pmu())
        self.assertWorks()

    @quick("6.12")
    def test_exit_and_exec_kill_the_queued_jobs_and_leave_the_running_one(self):
        self.start_gpu("amdgpu", "depth=1")
        for ending in ("", f"exec {jobs(2, 10 * MS, SDMA)}"):
            with self.subTest(ending):
                game = self.process(f"hold {GFX} queue {GFX} {10 * MS} 20 {ending}")
                stat = self.stat([BUSY, LOST], "-p", game.pid)
                game.finish()
                self.release()
                busy, lost = stat.counts()
                self.assertTime(busy, pid=game.pid)
                self.assertEqual(lost, 0)

    @quick("debug")
    def test_events_close_and_the_module_goes(self):
        self.start_gpu("amdgpu", "depth=2")
        game = self.process(f"repeat 1000 {{ hold {GFX} queue {SDMA} {5 * MS} 20 pause }}")
        for unload in (False, True, True):
            self.watch(game.pid)
            game.advance()
            self.assertNotEqual(run("rmmod", "gpu_pmu_task", check=False).returncode, 0)
            self.unwatch()
            if unload:
                self.unload_task()
                self.load_task(self.gpu.pmu())
            self.client(self.gpu).run(SDMA, MS)
            self.release()
        # The task that had the events outlives their module.
        self.unload_task()
        game.advance().close()
        self.release()
        self.load_task(self.gpu.pmu())
        self.assertWorks()

    def test_the_submitter_s_cpu_goes_and_returns(self):
        self.start_gpu()
        self.addCleanup(write, CPU1_ONLINE, 1)
        game = self.process(f"repeat 2 {{ hold {GFX} queue {SDMA} {5 * MS} 20 pause }}")
        self.watch(game.pid)
        for _ in range(2):
            os.sched_setaffinity(game.pid, {1})
            game.advance()
            write(CPU1_ONLINE, 0)
            self.client(self.gpu).release()
            write(CPU1_ONLINE, 1)
        game.finish()
        self.gpu.wait_until_idle()
        self.assertLessEqual(self.sampled(), self.assertTime(self.event.read()).most)

    def test_an_unbound_gpu_is_marked_and_open_events_go_on_when_it_is_back(self):
        self.start_gpu()
        self.watch(0)
        lost, client = self.keep(self.pmu.open(LOST)), self.client(self.gpu)
        client.hold()
        client.submit(SDMA, 20 * MS, count=20)
        least = self.gpu.time(ended=time.monotonic_ns()).least
        self.gpu.unbind()
        self.gpu.wait_until_idle()
        count = self.event.read()
        self.assertBetween(least, count, self.gpu.time().most)
        self.assertLess(lost.read(), lost.read())

        self.gpu.bind()
        self.assertEqual(TaskPmu(self.gpu.pmu()).name, self.pmu.name)
        began, losses = time.monotonic_ns(), lost.read()
        self.client(self.gpu).run(GFX, 10 * MS)
        self.assertTime(self.event.read() - count, began=began)
        self.assertEqual(lost.read(), losses)

    def test_teardown_in_every_order(self):
        orders = itertools.permutations(("driver", "source", "close"))
        for order in orders if FULL else [("source", "driver", "close")]:
            with self.subTest(order=order):
                self.tear_down(order)

    def tear_down(self, order):
        self.start_gpu("amdgpu", "depth=2")
        self.watch(0)
        client, began = self.client(self.gpu), time.monotonic_ns()
        client.hold()
        client.submit(SDMA, 20 * MS, count=300)
        least = self.gpu.time(ended=time.monotonic_ns()).least
        self.assertGreater(least, 0)
        for step in order:
            if step == "driver":
                client.close()
                rmmod("model_sched")
            elif step == "source":
                rmmod("gpu_pmu_sched")
            else:
                self.unwatch()
                self.unload_task()
            if self.watchers:
                count = self.event.read()
                self.assertBetween(least, count, time.monotonic_ns() - began)
                time.sleep(0.02)
                self.assertEqual(self.event.read(), count)

    @quick("6.12")
    def test_two_gpus_are_kept_apart(self):
        first = self.start_gpu()
        second = TaskGpu("lima")
        names = [self.pmu.name, TaskPmu(second.pmu()).name]
        meter = self.meter(second)
        counts = perf.count([named(BUSY, pmu=name)[0] for name in names],
                            ["sh", "-c", f"{first.shell(jobs(2, 20 * MS))} & "
                                         f"{second.shell(jobs(5, 20 * MS))}; wait"])
        for self.gpu, count in zip((first, second), counts, strict=True):
            self.assertTime(count)
        self.assertGreater(self.assertRight(meter)[sched.ANY], 0)
