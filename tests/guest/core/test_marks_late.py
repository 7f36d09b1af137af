# SPDX-License-Identifier: GPL-2.0
"""A late source's counts are released evenly, and what they do not cover is marked."""

import contextlib
import threading
import time

from harness import perf
from harness.case import MS, wait_until
from harness.feed import (BLIND, BUS, COUNTERS, LOSS, LOST, RENDER, RESET, START, FeedCase, Feeder,
                          description)
from harness.marks import RightOrMarked
from harness.pmu import TIMES, wait_for_pmu
from harness.stalls import repeat_if_stalled

PERIOD, DELAY = 200 * MS, 500 * MS


class ByHand(FeedCase):
    quick_kernels = ("6.12",)

    def setUp(self):
        super().setUp()
        self.source = self.feeder()

    def open(self, event=RENDER):
        return self.keep(self.pmu.open(event, read_format=TIMES))

    def open_first(self):
        opening = self.pool.submit(self.open)
        self.source.wait_for(START)
        self.source.send()
        return opening.result()

    def test_a_reading_is_released_evenly_over_the_time_that_it_covers(self):
        event, start = self.open_first(), time.monotonic_ns()
        self.source.send(time=start)
        time.sleep(0.3)
        earliest = time.monotonic_ns()
        self.source.send({RENDER: 300 * MS}, time=start + 300 * MS)
        latest, count = time.monotonic_ns(), 0
        while count < 300 * MS:
            before, count, after = time.monotonic_ns(), event.times().count, time.monotonic_ns()
            self.assertBetween(min(before - latest - 1000, 300 * MS), count, after - earliest)
            time.sleep(0.01)
        self.assertEqual(count, 300 * MS)

    def test_an_event_that_stops_gets_all_and_its_uncovered_end_is_left_out(self):
        event, start = self.open_first(), time.monotonic_ns()
        self.source.send(time=start)
        time.sleep(0.4)
        self.source.send({RENDER: 7}, time=start + 300 * MS)
        before = time.monotonic_ns()
        event.disable()
        times, end = event.times(), start + 300 * MS
        self.assertEqual(times.count, 7)
        self.assertBetween(before - end, times.enabled - times.running, time.monotonic_ns() - end)

    def test_an_event_that_no_reading_has_reached_never_ran(self):
        self.open_first()
        event = self.open()
        self.assertEqual(event.times().running, 0)
        event.disable()
        self.assertEqual(event.times().running, 0)

    def test_an_idle_end_costs_a_thousandth(self):
        event = self.open_first()
        self.source.send({RENDER: 7})
        self.source.send()
        time.sleep(0.1)
        event.disable()
        times = event.times()
        self.assertEqual((times.count, times.enabled - times.running),
                         (7, -(-times.enabled // 1000)))

    def test_an_event_that_joins_gets_nothing_that_had_arrived(self):
        first = self.open_first()
        time.sleep(0.3)
        self.source.send({RENDER: 1000})
        second = self.open()
        self.source.deliver({RENDER: 1})
        self.assertEqual((first.times().count, second.times().count), (1001, 1))

    @repeat_if_stalled(400 * MS)
    def test_a_doubt_belongs_to_its_event(self):
        """After a stall, the counts that keep the bus running have all been released."""
        render, bus, lost = self.open_first(), self.open(BUS), self.open(LOST)
        self.source.send()
        for counts, is_blind in (({BUS: 5}, False), ({}, True)):
            time.sleep(0.5)
            self.source.send(counts, counting=[RENDER])
            before = [event.times() for event in (render, bus, lost)]
            time.sleep(0.01)
            of_render, of_bus, of_lost = (event.times() - times
                                          for event, times in zip((render, bus, lost), before))
            self.assertEqual((of_render.marked, of_lost.marked, of_lost.count > 0),
                             (False, False, True))
            self.assertEqual(of_bus.running == 0, is_blind)
            self.assertTrue(of_bus.marked)


class FullLoad(threading.Thread):
    """Feeds a GPU that is always busy. What it was told to miss, it misses."""

    def __init__(self):
        super().__init__()
        self.faults, self.going = [], True
        self._connect()
        self.start()

    def _connect(self):
        self.feeder = Feeder()
        self.feeder.write(description(delay=DELAY, counters={
            event: (*counter[:2], 2 * counter[2]) for event, counter in COUNTERS.items()}))

    def run(self):
        last = time.monotonic_ns()
        while self.going:
            if self.feeder.poll(PERIOD / 1e9):
                self.feeder.request()
            now, flags = time.monotonic_ns(), 0
            busy, last = now - last, now
            if self.faults:
                kind, seconds = self.faults[0]
                if kind in (LOSS, RESET):
                    busy, flags = 0, kind
                elif kind == BLIND:
                    self.feeder.send({RENDER: busy}, flags=BLIND, time=now)
                    time.sleep(seconds)
                    busy, now = 0, time.monotonic_ns()
                    last = now
                elif kind == "die":
                    self.feeder.close()
                    time.sleep(seconds)
                    self._connect()
                else:
                    time.sleep(2 * seconds)
                self.faults.pop()
            self.feeder.send({RENDER: busy}, flags=flags, time=now)

    def fault(self, kind):
        def happen(dice):
            self.faults.append((kind, dice.uniform(0.01, 0.5)))
            wait_until(lambda: not self.faults, "the fault")
        return happen

    def close(self):
        self.going = False
        self.join()
        self.feeder.close()


class UnderPerf(RightOrMarked, FeedCase):
    def setUp(self):
        super().setUp()
        # The clock leaps while the guest waits for a file of the host's.
        with contextlib.closing(perf.Session(perf.stat_command(["cpu-clock"]))) as warming:
            warming.stop()
        self.load = self.keep(FullLoad())
        pmu = wait_for_pmu("model_bare")
        self.rates = {f"{pmu.name}/{RENDER}/": 1, f"{pmu.name}/{BUS}/": 0}

    def test_full_load_reads_full_at_any_interval(self):
        for interval_ms in (100, 250):
            self.check_clean_run(self.rates, 3, 2 * DELAY, tolerance=0.05, interval_ms=interval_ms)

    def test_perf_scales_a_steady_load_to_the_truth(self):
        command = perf.stat_command([next(iter(self.rates)), "duration_time"], scale=True)
        session = self.keep(perf.Session(command))
        time.sleep(1.1)
        busy, elapsed = perf.rows(session.stop())
        self.assertTrue(busy.marked)
        self.assertAlmostEqual(busy.count / elapsed.count, 1, delta=0.02)

    def test_random_faults(self):
        faults = map(self.load.fault, (LOSS, RESET, BLIND, "die", "stall"))
        self.check_random_faults(self.rates, list(faults), rounds=10, calm=1.5, tolerance=0.05)
