# SPDX-License-Identifier: GPL-2.0
"""Many readers of one GPU: each has its own delta, and they share counter slots."""

import errno
import random
import time

from harness.case import MS, run
from harness.pmu import BUSES
from harness.sim import BUS_STALL, RENDER, TICK, SimCase
from harness.stalls import repeat_if_stalled


class Readers(SimCase):
    quick_kernels = ("6.1",)

    def test_a_crowd_does_not_disturb_a_steady_reader(self):
        self.load_sim()
        steady = self.keep(self.sim.open(RENDER))
        load = self.keep(self.sim.load())
        seed = random.randrange(1 << 30)
        run("readers", self.sim["type"], self.sim.config(RENDER), self.sim["cpumask"], seed)
        load.close()
        with self.subTest(seed=seed):
            self.assertTicks(steady.read(), self.sim.truth()[RENDER])

    def test_fast_and_slow_readers_agree(self):
        self.load_sim()
        fast, slow = (self.keep(self.sim.open(RENDER)) for _ in range(2))
        load = self.keep(self.sim.load())
        began, last = time.monotonic(), 0
        while time.monotonic() < began + 5:
            time.sleep(0.001)
            self.assertLessEqual(last, last := fast.read())
        load.close()
        self.assertEqual(fast.read(), slow.read())
        self.assertTicks(slow.read(), self.sim.truth()[RENDER])

    def test_an_event_counts_only_while_enabled_and_since_its_reset(self):
        self.load_sim()
        steady, other = (self.keep(self.sim.open(RENDER)) for _ in range(2))
        self.sim.run(RENDER, 8 * MS, 10)
        other.reset()
        self.sim.run(RENDER, 1 * MS, 10)
        other.disable()
        self.sim.run(RENDER, 4 * MS, 10)
        other.enable()
        self.sim.run(RENDER, 2 * MS, 10)
        self.assertTicks(other.read(), 3 * MS)
        self.assertTicks(steady.read(), 15 * MS)

    def test_a_group_is_one_snapshot(self):
        self.load_sim()
        ticks = self.keep(self.sim.group(RENDER, self.sim.config(RENDER) | 1 << 8))
        self.keep(self.sim.load())
        for _ in range(50):
            ns, raw = ticks.read().values()
            self.assertEqual(ns, raw * TICK)
        self.assertGreater(ns, 0)

    def test_overlapping_work_counts_once(self):
        self.load_sim()
        group = self.keep(self.sim.group(RENDER, "geometry-busy", "fragment-busy", "compute-busy",
                                         "copy-group-busy", "any-engine-group-busy"))
        load = self.keep(self.sim.load("geometry-busy"))
        self.sim.run("fragment-busy", 30 * MS, 50)
        self.sim.run("copy-group-busy", 20 * MS, 50)
        load.close()
        truth = self.sim.truth()
        self.assertEqual({truth[RENDER], truth["any-engine-group-busy"]}, {truth["geometry-busy"]})
        self.assertEqual((truth["fragment-busy"], truth["copy-group-busy"]), (30 * MS, 20 * MS))
        for name, count in group.read().items():
            self.assertTicks(count, truth[name])


class Slots(SimCase):
    quick_kernels = ("6.1",)

    def slots(self):
        return self.sim.truth()["slots-in-use"]

    def assertBeats(self, event, amount, lost):
        self.assertEqual((event.read(), lost.read()), (amount, 0))

    @repeat_if_stalled(BUS_STALL)
    def test_readers_of_one_counter_share_a_slot(self):
        """A stall can cost a wrap of a bus's counter."""
        self.load_sim(slots=1)
        lost = self.keep(self.sim.open("lost-samples"))
        readers = [self.keep(self.sim.open(f"tile-write-{unit}"))
                   for unit in ("beats", "bytes") for _ in range(8)]
        self.assertEqual(self.slots(), 1)
        self.sim.run("tile-write-beats", 12345, 5)
        for i, reader in enumerate(readers):
            self.assertBeats(reader, 12345 * (16 if i >= 8 else 1), lost)
            self.assertEqual(self.slots(), 1)
            reader.close()
        self.assertEqual(self.slots(), 0)

    @repeat_if_stalled(BUS_STALL)
    def test_a_fifth_counter_is_refused_and_disturbs_nobody(self):
        """A stall can cost a wrap of a bus's counter."""
        self.load_sim(slots=4)
        lost = self.keep(self.sim.open("lost-samples"))
        load = self.keep(self.sim.load())
        readers = {bus: self.keep(self.sim.open(f"{bus}-beats")) for bus in BUSES[:4]}

        def traffic():
            for i, bus in enumerate(BUSES):
                self.sim.run(f"{bus}-beats", 1000 + i, 2)

        traffic()
        self.assertErrno(errno.EBUSY, self.sim.open, f"{BUSES[4]}-bytes")
        self.assertEqual(self.slots(), 4)
        readers.pop(BUSES[1]).close()
        fifth = self.keep(self.sim.open(f"{BUSES[4]}-beats"))
        traffic()
        load.close()

        self.assertBeats(fifth, 1004, lost)
        for bus, reader in readers.items():
            self.assertBeats(reader, 2 * (1000 + BUSES.index(bus)), lost)
            reader.close()
        fifth.close()
        self.assertEqual(self.slots(), 0)
