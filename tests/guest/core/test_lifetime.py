# SPDX-License-Identifier: GPL-2.0
"""Devices and modules that go away, and come back, under open events."""

import concurrent.futures
import contextlib
import ctypes
import errno
import os
import time
from pathlib import Path

from harness import memory, perf
from harness.case import (KERNEL, LONGEST, MS, loaded_modules, quick, rmmod, run, since, wait_until,
                          write)
from harness.pmu import SAMPLE_PERIOD, SW_CPU_CLOCK, TYPE_SOFTWARE, Event, all_pmus
from harness.racing import RacingReaders
from harness.ring import Ring
from harness.sim import BUS_WRAP, DRIVER, HOUR_MS, RENDER, TICK, SimCase
from harness.watch import Watch

ROUNDS = 1000 if LONGEST else 20
# Whole ticks, so that no rounding adds up over the rounds.
WORK = 500 * TICK
BUS = "memory-read-bytes"

_libc = ctypes.CDLL(None, use_errno=True)


def unbind():
    write(DRIVER / "unbind", "gpu_pmu_sim.0")


def bind():
    write(DRIVER / "bind", "gpu_pmu_sim.0")


# Starting rmmod and modprobe would take most of each round.
def unload():
    if _libc.delete_module(b"gpu_pmu_sim", os.O_NONBLOCK):
        raise OSError(ctypes.get_errno(), "cannot unload the simulator")


def reload():
    image = Path(f"/lib/modules/{os.uname().release}/gpu_pmu_sim.ko").read_bytes()
    if _libc.init_module(image, ctypes.c_ulong(len(image)), b""):
        raise OSError(ctypes.get_errno(), "cannot load the simulator")


class Rounds(SimCase):
    def one_round(self, before_removal, remove, restore):
        with contextlib.ExitStack() as stack:
            def keep(resource):
                return stack.enter_context(contextlib.closing(resource))

            enabled = keep(self.sim.open(RENDER))
            disabled = keep(self.sim.open(RENDER, disabled=True))
            group = keep(self.sim.group(RENDER, BUS))
            mapped = keep(self.sim.open(RENDER, period=WORK, sample_type=SAMPLE_PERIOD))
            ring = keep(Ring(mapped, pages=1))
            self.sim.run(RENDER, WORK, 1)

            before_removal()
            # This very thread holds the events, so a removal that waited would never end.
            remove()
            self.assertEqual((self.sim["state"], self.sim.events()), ("detached", set()))
            self.assertErrno(errno.ENODEV, self.sim.open, 0x01)
            wait_until(lambda: sum(ring.samples()) == WORK, "the last sample")
            disabled.enable()
            mapped.set_period(2 * MS)
            enabled.disable()
            self.assertEqual((enabled.read(), disabled.read(), mapped.read(), group.read()),
                             (WORK, 0, WORK, {RENDER: WORK, BUS: 0}))
            enabled.reset()
            self.assertEqual(enabled.read(), 0)
        restore()

    def rounds(self, remove, restore):
        self.load_sim()
        survivor = self.keep(Watch(self.sim, RENDER))
        warm_up, lost = ROUNDS // 10, 0
        for done in range(ROUNDS):
            if done == warm_up:
                before = memory.kernel_kib()
            self.one_round(lambda: self.assertEqual(survivor.lost(), lost), remove, restore)
            self.assertEqual(survivor.settled(), (done + 1) * WORK)
            self.assertGreater(survivor.lost(), lost)
            lost = survivor.lost()

        self.assertEqual([pmu.name for pmu in all_pmus()], [self.sim.name])
        self.assertEqual((survivor.resets(), self.sim.truth()["slots-in-use"]), (0, 0))
        # KASAN holds on to freed memory, so there kmemleak is the judge.
        if KERNEL == "debug":
            survivor.close()
            memory.assert_no_leaks()
        else:
            # Half of what losing a source's description in each full round would take.
            wait_until(lambda: memory.kernel_kib() - before < 900, "memory to be given back")
            print(f"# {memory.kernel_kib() - before} KiB more after {ROUNDS} rounds")


class Unbinding(Rounds):
    def test_unbind_and_bind(self):
        self.rounds(unbind, bind)

    @quick("debug")
    def test_unbind_amid_work_and_reads(self):
        self.load_sim()
        watch = self.keep(Watch(self.sim, RENDER))
        readers = self.keep(RacingReaders(watch.counter, 1000))
        rounds = lost = 0
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            while rounds < ROUNDS // 4 or not readers.done():
                before = self.sim.truth()[RENDER]
                work = pool.submit(self.sim.run, RENDER, HOUR_MS * MS, HOUR_MS)
                wait_until(lambda: self.sim.truth()[RENDER] > before, "the work to start")
                self.assertEqual(watch.lost(), lost)
                unbind()
                self.assertErrno(errno.ENODEV, work.result)
                bind()
                self.assertGreater(watch.lost(), lost)
                lost = watch.lost()
                watch.ring.count()
                rounds += 1
        readers.finish()
        self.assertTicks(watch.settled(), self.sim.truth()[RENDER])
        self.assertEqual((watch.lost(), self.sim.truth()["reads-while-off"]), (lost, 0))


class Unloading(Rounds):
    quick_kernels = ("6.12",)

    def test_unload_and_load(self):
        self.rounds(unload, reload)


class Removal(SimCase):
    @quick("6.12")
    def test_every_kind_of_event_counts_on(self):
        self.load_sim()
        disabled = self.keep(self.sim.open(RENDER, disabled=True))
        group = self.keep(self.sim.group(RENDER, BUS, "lost-samples"))

        def count_work():
            """Returns whether it counted exactly. Only a stall past the bus's wrap excuses it."""
            began, before = time.monotonic_ns(), group.read()
            self.sim.run(RENDER, WORK, 1)
            self.sim.run(BUS, 1600, 1)
            counts = since(group.read(), before)
            self.assertEqual(counts[RENDER], WORK)
            if counts["lost-samples"] and time.monotonic_ns() - began >= BUS_WRAP:
                return False
            self.assertEqual(counts, {RENDER: WORK, BUS: 1600, "lost-samples": 0})
            return True

        for remove, restore in ((unbind, bind), (unload, reload)):
            before = group.read()
            remove()
            restore()
            counts = since(group.read(), before)
            self.assertGreater(counts.pop("lost-samples"), 0)
            self.assertEqual(counts, {RENDER: 0, BUS: 0})
            self.assertEqual(self.sim.truth()["slots-in-use"], 1)
            wait_until(count_work, "a round without a stall")

        self.assertEqual(disabled.read(), 0)
        disabled.enable()
        self.sim.run(RENDER, WORK, 1)
        self.assertEqual(disabled.read(), WORK)

    @quick("6.12")
    def test_the_short_name_still_means_the_other_gpus(self):
        first, second = self.load_sim(gpus=2)
        self.keep(Watch(first, RENDER))
        unbind()
        output = perf.stat_rows([f"gpu_pmu/{RENDER}/"], second.command(RENDER, WORK, 1))
        self.assertEqual([row[:2] for row in output], [[str(WORK), "ns"]])

    def test_the_core_stays_while_an_event_is_open(self):
        """IGT: module-unload."""
        for _ in range(3):
            self.load_sim()
            watch = self.keep(Watch(self.sim, RENDER))
            self.sim.run(RENDER, WORK, 1)
            rmmod("gpu_pmu_sim")
            self.assertIn("in use", run("rmmod", "gpu_pmu", check=False).stderr)
            self.assertEqual(watch.settled(), WORK)
            watch.close()
            wait_until(lambda: not run("rmmod", "gpu_pmu", check=False).returncode, "rmmod")
            self.assertEqual(all_pmus(), [])

    @quick("6.12")
    def test_a_mapping_alone_keeps_the_core(self):
        self.load_sim()
        event = self.sim.open(RENDER, period=WORK, sample_type=SAMPLE_PERIOD)
        ring = self.keep(Ring(event))
        event.close()
        self.sim.run(RENDER, WORK, 1)
        rmmod("gpu_pmu_sim")
        run("rmmod", "gpu_pmu", check=False)
        self.assertIn("gpu_pmu", loaded_modules())
        wait_until(lambda: sum(ring.samples()) == WORK, "the last sample")


class Leftovers(SimCase):
    """perf keeps a software event in our PMU's context after the rest of its group has gone."""

    quick_kernels = ("debug", "6.1")

    def clock(self, **options):
        return self.keep(Event(TYPE_SOFTWARE, SW_CPU_CLOCK, cpu=int(self.sim["cpumask"]),
                               **options))

    def assertKeepsTheCore(self, clock):
        rmmod("gpu_pmu_sim")
        # The core looks more than once in this time.
        time.sleep(0.1)
        self.assertIn("in use", run("rmmod", "gpu_pmu", check=False).stderr)
        clock.disable()
        clock.enable()
        self.assertGreater(clock.read(), 0)
        clock.close()
        wait_until(lambda: not run("rmmod", "gpu_pmu", check=False).returncode, "rmmod")

    def test_a_software_leader_keeps_the_core(self):
        self.load_sim()
        clock = self.clock()
        self.sim.open(RENDER, group=clock).close()
        self.assertKeepsTheCore(clock)

    def test_a_software_member_keeps_the_core(self):
        self.load_sim()
        leader = self.sim.open(RENDER)
        clock = self.clock(group=leader)
        leader.close()
        self.assertKeepsTheCore(clock)

    def test_a_later_event_does_not_let_it_go(self):
        self.load_sim()
        clock = self.clock()
        self.sim.open(RENDER, group=clock).close()
        later = self.sim.open(RENDER)
        time.sleep(0.1)
        later.close()
        self.assertKeepsTheCore(clock)
