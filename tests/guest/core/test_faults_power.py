# SPDX-License-Identifier: GPL-2.0
"""Counting and sampling through runtime suspend, system sleep and CPU hotplug."""

import concurrent.futures
import contextlib
import itertools
import os
import subprocess
import sys
import time

from harness.case import LONGEST, MS, modprobe, wait_until, write
from harness.generic import Generic
from harness.pmu import SW_CPU_CLOCK, TYPE_SOFTWARE, Event
from harness.racing import RacingReaders
from harness.sim import DRIVER, RENDER, TICK, SimCase
from harness.sleep import system_sleep
from harness.watch import Watch

AUTOSUSPEND_MS = DRIVER / "gpu_pmu_sim.0/power/autosuspend_delay_ms"
CPU1_ONLINE = "/sys/devices/system/cpu/cpu1/online"


class RuntimeSuspend(SimCase):
    quick_kernels = ("6.12",)

    def test_registers_kept_zeroed_or_junk(self):
        gpu = Generic()
        units = {RENDER: RENDER, "texture-read-beats": "beats"}
        watches = {event: self.keep(Watch(gpu, event)) for event in units}
        for overwrite in ((), ("zero",), ("junk",)):
            gpu.work(RENDER, 10 * MS)
            gpu.do("suspend", *overwrite, "resume")
            for event, watch in watches.items():
                with self.subTest(overwrite=overwrite, event=event):
                    # A cycle lasts 2 ns.
                    self.assertAlmostEqual(watch.settled(), gpu.truth()[units[event]],
                                           delta=2 if event == RENDER else 0)
                    self.assertEqual((watch.resets(), watch.lost()), (0, 0))
        self.assertEqual(gpu.truth()["reads-while-off"], 0)

    def test_junk_in_a_counter_that_clears_when_read(self):
        gpu = Generic()
        watch = self.keep(Watch(gpu, "memory-write-bytes"))
        gpu.do("suspend", "junk", "resume")
        self.assertEqual((watch.settled(), watch.resets(), watch.lost()), (0, 0, 0))

    def test_a_read_just_before_suspend_hides_no_work(self):
        """A rate limit on snapshots would skip the last one, and find its counts later or never."""
        gpu = Generic()
        watch = self.keep(Watch(gpu, RENDER))
        gpu.do("work 0")
        wait_until(watch.counter.read, "a read while busy")
        gpu.do("idle", "suspend")
        before = watch.settled()
        self.assertTicks(before, gpu.truth()[RENDER])
        gpu.do("junk", "resume")
        time.sleep(0.05)
        self.assertEqual(watch.settled(), before)

    def test_busy_suspend_idle_and_work_again(self):
        self.load_sim()
        write(AUTOSUSPEND_MS, 0)
        watch = self.keep(Watch(self.sim, RENDER))
        load = self.keep(self.sim.load())
        wait_until(watch.counter.read, "a read while busy")
        load.close()
        self.sim.wait_for_state("suspended")
        before = watch.settled()
        self.assertTicks(before, self.sim.truth()[RENDER])

        time.sleep(0.1)
        self.assertEqual(watch.settled(), before)
        self.sim.run(RENDER, 100 * MS, 100)
        self.assertTicks(watch.settled() - before, 100 * MS)
        self.assertEqual((watch.resets(), watch.lost()), (0, 0))


class Races(SimCase):
    quick_kernels = ("debug",)

    def test_reads_from_two_cpus_race_suspend_resume_and_reset(self):
        self.load_sim()
        write(AUTOSUSPEND_MS, 0)
        watch = self.keep(Watch(self.sim, RENDER))
        readers = self.keep(RacingReaders(watch.counter, 1_000_000 if LONGEST else 10_000))

        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            for cycles in itertools.count(1):
                work = pool.submit(self.sim.run, RENDER, 4 * MS, 4)
                time.sleep(cycles % 4 / 1000)
                self.sim.fault("reset")
                work.result()
                self.sim.wait_for_state("suspended")
                watch.ring.count()
                if cycles >= 20 and readers.done():
                    break
        reads = readers.finish()

        truth = self.sim.truth()
        print(f"# {reads} reads over {cycles} resets, {truth['resumes']} resumes")
        self.assertBetween(1, watch.settled(), truth[RENDER] + TICK)
        self.assertEqual((watch.resets(), truth["reads-while-off"]), (cycles, 0))
        self.assertGreaterEqual(truth["resumes"], cycles - 1)


class SystemSleep(SimCase):
    quick_kernels = ("debug",)

    def test_under_load(self):
        self.load_sim()
        watch = self.keep(Watch(self.sim, RENDER))
        load = self.keep(self.sim.load())
        resumes = self.sim.truth()["resumes"]
        system_sleep()
        self.assertEqual(self.sim.truth()["resumes"], resumes + 1)

        goal = self.sim.truth()[RENDER] + 20 * MS
        wait_until(lambda: watch.sampled() > goal, "samples after the sleep")
        load.close()
        truth = self.sim.truth()
        self.assertTicks(watch.settled(), truth[RENDER])
        self.assertEqual((watch.resets(), watch.lost(), truth["reads-while-off"]), (0, 0, 0))

    def test_while_runtime_suspended(self):
        self.load_sim()
        watch = self.keep(Watch(self.sim, RENDER))
        self.sim.run(RENDER, 20 * MS, 20)
        self.sim.wait_for_state("suspended")
        system_sleep()
        self.assertTicks(watch.settled(), 20 * MS)
        self.sim.run(RENDER, 20 * MS, 20)
        self.assertTicks(watch.settled(), 40 * MS)
        self.assertEqual((watch.resets(), watch.lost(), self.sim.truth()["reads-while-off"]),
                         (0, 0, 0))


class OwnerOffline(SimCase):
    quick_kernels = ("debug",)

    def setUp(self):
        super().setUp()
        modprobe("gpu_pmu", cpu=1)
        self.load_sim()
        self.addCleanup(write, CPU1_ONLINE, 1)
        self.assertEqual(self.sim["cpumask"], "1")

    def moves(self):
        """Takes the owner away and brings it back, and yields after each."""
        self.moving_ns = 0
        for online in (0, 1):
            began = time.monotonic_ns()
            write(CPU1_ONLINE, online)
            self.moving_ns += time.monotonic_ns() - began
            self.assertEqual(self.sim["cpumask"], str(online))
            yield

    def test_an_idle_gpu_loses_nothing(self):
        watch = self.keep(Watch(self.sim, RENDER))
        group = self.keep(self.sim.group(RENDER, "any-engine-group-busy"))
        for _ in self.moves():
            newcomer = self.keep(self.sim.open(RENDER, cpu=0))
            self.sim.run(RENDER, 20 * MS, 20)
            self.assertTicks(newcomer.read(), 20 * MS)
            for count in (watch.settled(), *group.read().values()):
                self.assertTicks(count, self.sim.truth()[RENDER])

    def test_under_load_the_move_is_flagged(self):
        watch = self.keep(Watch(self.sim, RENDER))
        load = self.keep(self.sim.load())
        for moves, _ in enumerate(self.moves(), 1):
            self.assertEqual(watch.lost(), moves)
            goal = watch.sampled() + 20 * MS
            wait_until(lambda: watch.sampled() > goal, "samples after the move")
        load.close()

        # perf moves events one by one, so each has missed an amount of its own.
        watch.sampler.disable()
        count, sampled = watch.counter.read(), watch.sampled()
        truth = self.sim.truth()[RENDER]
        for each in (count, watch.sampler.read(), sampled):
            self.assertBetween(truth - self.moving_ns - 3 * TICK, each, truth + 3 * TICK)
        watch.sampler.enable()
        self.sim.run(RENDER, 20 * MS, 20)
        self.assertTicks(watch.counter.read() - count, 20 * MS)
        goal = sampled + watch.counter.read() - count
        wait_until(lambda: watch.sampled() == goal, "the samples to add up")

    def test_the_former_owner_disturbs_no_count(self):
        # perf may keep our context on a CPU that has had events.
        other = self.keep(self.sim.open(RENDER))
        list(self.moves())
        # Each switch to a task with pinned events then disables our PMU there, to add them.
        napper = subprocess.Popen([sys.executable, "-c",
                                   "import time\nprint(flush=True)\nwhile True: time.sleep(1e-5)"],
                                  stdout=subprocess.PIPE)
        self.addCleanup(napper.communicate)
        self.addCleanup(napper.kill)
        os.sched_setaffinity(napper.pid, {0})
        for _ in range(64):
            self.keep(Event(TYPE_SOFTWARE, SW_CPU_CLOCK, pid=napper.pid, cpu=-1, pinned=True))
        napper.stdout.readline()

        self.addCleanup(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, {1})
        counter = self.keep(self.sim.open(RENDER))
        with contextlib.closing(self.sim.load()):
            for _ in range(1000):
                other.disable()
                other.enable()
        self.assertTicks(counter.read(), self.sim.truth()[RENDER])

    def test_without_events(self):
        for _ in self.moves():
            watch = self.keep(Watch(self.sim, RENDER))
            self.sim.run(RENDER, 20 * MS, 20)
            self.assertTicks(watch.settled(), 20 * MS)
            watch.close()
