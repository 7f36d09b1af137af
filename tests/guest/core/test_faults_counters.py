# SPDX-License-Identifier: GPL-2.0
"""Counters that wrap, saturate, restart, read as junk or change their clock."""

import time

from harness.case import MS, since, wait_until, write
from harness.generic import Generic
from harness.sim import BUS_STALL, DRIVER, RENDER, TICK, SimCase
from harness.stalls import repeat_if_stalled
from harness.watch import Watch

WRAP = 2 ** 32
# Just below the model's highest rate, at which 32 bits last for 107 ms.
FAST = 39_997


class Wraps(SimCase):
    quick_kernels = ("6.12",)

    def test_ten_wraps_without_a_read(self):
        gpu = Generic()
        for bus in ("memory-read", "memory-write"):
            # A sampling event's timer reads too, so the core's own poll also has to do alone.
            with self.subTest(bus=bus, sampling=False):
                lost = self.keep(gpu.open("lost-samples"))
                counter = self.keep(gpu.open(f"{bus}-beats"))
                truth = self.ten_wraps(gpu)
                self.assertExactButForStalls(counter.read(), truth(), lost.read())
            with self.subTest(bus=bus, sampling=True):
                watch = self.keep(Watch(gpu, f"{bus}-bytes"))
                truth = self.ten_wraps(gpu)
                self.assertExactButForStalls(watch.settled(), truth(), watch.lost(), scale=16)
                watch.close()
            counter.close()

    def test_ten_wraps_that_no_stall_can_excuse(self):
        """These counters take hours to come round, so each starts on the brink."""
        gpu = Generic()
        watches = [self.keep(Watch(gpu, f"{bus}-beats"))
                   for bus in ("texture-read", "load-store-read", "load-store-write")]
        for _ in range(10):
            gpu.do("suspend", "brink", "resume")
            gpu.work("beats", 1000)
        for watch in watches:
            self.assertEqual((watch.settled(), watch.lost()), (gpu.truth()["beats"], 0))

    def test_a_missed_deadline_is_flagged_and_counting_goes_on(self):
        gpu = Generic()
        for bus in ("memory-read", "memory-write"):
            with self.subTest(bus=bus):
                watch = self.keep(Watch(gpu, f"{bus}-beats"))
                gpu.do("pause")
                gpu.work("beats", WRAP + 1, FAST)
                gpu.do("resume")
                self.assertEqual(watch.settled(), 0)
                self.assertGreater(watch.lost(), 0)

                lost, before = watch.lost(), gpu.truth()
                gpu.work("beats", 1000)
                self.assertExactButForStalls(watch.settled(), since(gpu.truth(), before),
                                             watch.lost() - lost)
                watch.close()

    def ten_wraps(self, gpu):
        """Returns a function that gives the truth since before them."""
        before = gpu.truth()
        gpu.work("beats", 10 * WRAP, FAST)
        return lambda: since(gpu.truth(), before)

    def assertExactButForStalls(self, count, truth, lost, scale=1):
        """Only what fell between two reads that were a whole wrap apart may be missing."""
        excused = truth["late-beats"] if lost else 0
        if lost:
            print(f"# {lost} deadlines missed: {excused} of {truth['beats']} beats excused")
        self.assertBetween(scale * (truth["beats"] - excused), count, scale * truth["beats"])
        # Stalls spoil some of the time at worst. A poll that is too slow would spoil all.
        if truth["beats"] > WRAP:
            self.assertLess(excused, truth["beats"] - WRAP)


class Conversion(SimCase):
    quick_kernels = ("6.12",)

    def test_the_clock_changes_under_full_load(self):
        gpu = Generic()
        watch = self.keep(Watch(gpu, RENDER))

        earliest = time.monotonic_ns()
        gpu.do("work 0")
        began = time.monotonic_ns()
        for hz in (1_300_000_000, 100_000_000, 733_333_333, 2_000_000_000, 299_999_999) * 3:
            gpu.do(f"clock {hz}")
            gpu.wait_for(RENDER, 10 * MS)
        ended = time.monotonic_ns()
        gpu.do("idle")
        latest = time.monotonic_ns()

        count, truth = watch.settled(), gpu.truth()
        # Each of 16 rates may cut one cycle short, of at most 10 ns.
        self.assertAlmostEqual(count, truth[RENDER], delta=16 * 10)
        self.assertBetween(ended - began, count + truth["relock-ns"], latest - earliest)
        self.assertEqual((watch.resets(), watch.lost()), (0, 0))

    def test_each_bus_has_its_own_width(self):
        gpu = Generic()
        widths = {"texture-read": 16, "load-store-read": 32, "load-store-write": 64}
        watches = {bus: self.keep(Watch(gpu, f"{bus}-bytes")) for bus in widths}
        raw = {bus: self.keep(gpu.open(f"{bus}-beats")) for bus in widths}
        gpu.work("beats", WRAP, FAST)

        beats = gpu.truth()["beats"]
        for bus, width in widths.items():
            self.assertEqual((raw[bus].read(), watches[bus].settled(), watches[bus].lost()),
                             (beats, beats * width, 0), bus)


class Restarts(SimCase):
    quick_kernels = ("6.12",)

    def watch_sim(self):
        """Keeps the GPU awake, since a resume would hide what a fault left behind."""
        self.load_sim()
        write(DRIVER / "gpu_pmu_sim.0/power/control", "on")
        watch = self.keep(Watch(self.sim, RENDER))
        self.sim.run(RENDER, 20 * MS, 20)
        self.assertTicks(watch.settled(), 20 * MS)
        return watch

    def assertSaneUntil(self, watch, condition):
        """Reads until condition() holds: no count falls, and none passes the truth."""
        counts = [0]

        def look():
            done = condition()
            counts.append(watch.counter.read())
            self.assertBetween(counts[-2], counts[-1], self.sim.truth()[RENDER] + TICK)
            return done
        wait_until(look, "the fault to pass")

    def assertExactAgain(self, watch):
        count, lost = watch.settled(), watch.lost()
        self.assertLessEqual(count, self.sim.truth()[RENDER] + TICK)
        self.sim.run(RENDER, 20 * MS, 20)
        self.assertTicks(watch.settled() - count, 20 * MS)
        self.assertEqual(watch.lost(), lost)

    @repeat_if_stalled(BUS_STALL)
    def test_unannounced_resets_under_load(self):
        """A stall can cost a wrap of a bus's counter."""
        watch = self.watch_sim()
        # A bus is fast enough for its restart to look like a wrap.
        bus = self.keep(Watch(self.sim, "memory-read-bytes"))
        load = self.keep(self.sim.load())
        for resets in range(1, 6):
            self.sim.run("memory-read-bytes", 16 * MS, 2)
            lost = watch.lost()
            self.sim.fault("reset")
            goal = self.sim.truth()[RENDER] + 10 * MS
            self.assertSaneUntil(watch, lambda: self.sim.truth()[RENDER] > goal)
            self.assertEqual(watch.resets(), resets)
            self.assertGreater(watch.lost(), lost)
        load.close()

        # Each run's traffic was read before the reset that followed it.
        self.assertEqual(bus.settled(), self.sim.truth()["memory-read-bytes"])
        bus.close()
        self.assertExactAgain(watch)

    def test_a_reset_while_idle_changes_no_count(self):
        watch = self.watch_sim()
        before = watch.settled()
        self.sim.fault("reset")
        self.assertEqual((watch.settled(), watch.resets()), (before, 1))
        self.assertExactAgain(watch)

    def test_all_ones_under_load(self):
        watch = self.watch_sim()
        load = self.keep(self.sim.load())
        self.sim.fault("all-ones 3600000")
        frozen = watch.counter.read()
        goal = self.sim.truth()[RENDER] + 50 * MS
        self.assertSaneUntil(watch, lambda: self.sim.truth()[RENDER] > goal)
        self.assertEqual(watch.counter.read(), frozen)
        self.assertGreater(watch.lost(), 0)

        self.sim.fault("all-ones 1")
        self.assertSaneUntil(watch, lambda: watch.counter.read() > frozen)
        load.close()
        # The counters ran on behind the fault, so nothing is gone after all.
        self.assertTicks(watch.settled(), self.sim.truth()[RENDER])
        self.assertEqual(watch.resets(), 0)
        self.assertExactAgain(watch)

    def test_a_reset_behind_all_ones(self):
        watch = self.watch_sim()
        before = watch.settled()
        self.sim.fault("all-ones 3600000")
        self.sim.run(RENDER, 20 * MS, 20)
        self.sim.fault("reset")
        self.sim.fault("all-ones 1")
        self.assertSaneUntil(watch, watch.resets)
        self.assertEqual((watch.settled(), watch.resets()), (before, 1))
        self.assertGreater(watch.lost(), 0)
        self.assertExactAgain(watch)

    def test_all_ones_until_the_power_goes(self):
        watch = self.watch_sim()
        before = watch.settled()
        self.sim.fault("all-ones 3600000")
        self.sim.run(RENDER, 20 * MS, 20)
        write(DRIVER / "gpu_pmu_sim.0/power/control", "auto")
        self.sim.wait_for_state("suspended")
        self.sim.fault("all-ones 1")
        self.assertEqual(watch.settled(), before)
        self.assertGreater(watch.lost(), 0)

        time.sleep(0.001)
        self.assertExactAgain(watch)

    def test_an_announced_reset(self):
        gpu = Generic()
        watch = self.keep(Watch(gpu, RENDER))
        gpu.work(RENDER, 20 * MS)
        gpu.do("pause", "zero", "report-reset", "resume")
        gpu.work(RENDER, 20 * MS)
        self.assertTicks(watch.settled(), gpu.truth()[RENDER])
        self.assertEqual((watch.resets(), gpu.truth()["reads-while-off"]), (1, 0))
        self.assertGreater(watch.lost(), 0)

    def test_a_jump_that_no_witness_saw_is_dropped(self):
        gpu = Generic()
        watch = self.keep(Watch(gpu, "load-store-write-beats"))
        for fault in ("zero", "junk"):
            with self.subTest(fault=fault):
                gpu.work("beats", 1000)
                count, lost = watch.settled(), watch.lost()
                self.assertEqual(count, gpu.truth()["beats"])
                gpu.do(fault)
                self.assertEqual((watch.settled(), watch.lost()), (count, lost + 1))
        gpu.work("beats", 1000)
        self.assertEqual(watch.settled(), gpu.truth()["beats"])
