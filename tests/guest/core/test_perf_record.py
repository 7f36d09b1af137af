# SPDX-License-Identifier: GPL-2.0
"""perf record against the simulator's truth."""

import re

from harness import perf
from harness.case import MS, quick, run, timer_is_pending, wait_until
from harness.pmu import SAMPLE_PERIOD
from harness.ring import Ring
from harness.sim import RENDER, TICK, SimCase
from harness.watch import Watch

EVENT = f"gpu_pmu/{RENDER}/"
BUSY = 321 * MS


class PerfRecord(SimCase):
    quick_kernels = ("6.12",)

    def setUp(self):
        super().setUp()
        self.load_sim()
        # Counts after the last tick get no sample, and this sleep ends after the next tick.
        self.work = (f"{self.sim.command(RENDER, BUSY, 500)}; "
                     f"taskset -c {self.sim['cpumask']} sleep 0.03")

    def assertPeriods(self, periods, period):
        self.assertEqual(self.sim.truth()[RENDER], BUSY)
        self.assertGreater(len(periods), 2)
        self.assertBetween(BUSY - 2 * period, sum(periods), BUSY + 2 * TICK)

    @quick("6.1")
    def test_default_rate_and_report(self):
        path = perf.record(EVENT, self.work)
        periods = perf.periods(path)
        self.assertPeriods(periods, MS // 4)
        report = run("perf", "report", "--stdio", "--sort", "cpu", "-i", path).stdout
        self.assertEqual(int(re.search(r"Event count \(approx.\): (\d+)", report)[1]), sum(periods))

    def test_frequency_on_the_boot_clock(self):
        path = perf.record(EVENT, self.work, "-F", 100, "-k", "CLOCK_BOOTTIME")
        self.assertPeriods(perf.periods(path), 10 * MS)

    def test_fixed_period(self):
        periods = perf.periods(perf.record(EVENT, self.work, "-c", 10 * MS))
        self.assertEqual(periods, [10 * MS] * (BUSY // (10 * MS)))

    def test_fixed_period_in_each_sample(self):
        periods = perf.periods(perf.record(EVENT, self.work, "-c", 10 * MS, "-P"))
        self.assertEqual(periods, [10 * MS] * (BUSY // (10 * MS)))

    def test_short_fixed_periods_add_up_and_leave_no_timer(self):
        """A tick has a few of the first period, and a flood of the second."""
        for period in (MS // 7, 1009):
            event = self.keep(self.sim.open(RENDER, period=period, sample_type=SAMPLE_PERIOD))
            ring = self.keep(Ring(event))
            self.sim.run(RENDER, 64 * MS, 100)
            self.sim.wait_for_state("suspended")
            # A timer is not listed while its function runs.
            wait_until(lambda: sum(ring.samples()) >= 64 * MS - period - 2 * TICK, "the samples")
            wait_until(lambda: not timer_is_pending("sample_tick"), "the timer to stop")
            periods = ring.samples()
            self.assertBetween(64 * MS - period - 2 * TICK, sum(periods), 64 * MS + 2 * TICK)
            self.assertEqual([each for each in periods
                              if each % period or period < each <= 100 * period], [])
            self.assertLess(len(periods), 10_000)
            event.disable()
            self.assertTicks(event.read(), 64 * MS)

    def test_beside_perf_stat(self):
        path = perf.record(EVENT, f"perf stat -x, -o /tmp/stat -e {EVENT} sh -c \"{self.work}\"",
                           "-F", 1000)
        self.assertPeriods(perf.periods(path), MS)
        with open("/tmp/stat") as file:
            self.assertTicks(int(file.read().splitlines()[-1].split(",")[0]), BUSY)

    @quick("6.1")
    def test_under_a_cpu_clock_leader(self):
        path = perf.record(f"{{cpu-clock,gpu_pmu_0/{RENDER}/}}:S", self.work, "-c", 10 * MS)
        self.assertPeriods(perf.periods(path), 10 * MS)

    def test_other_events_coming_and_going_cost_no_sample(self):
        watch = self.keep(Watch(self.sim, RENDER))
        load = self.keep(self.sim.load())
        for _ in range(100):
            self.sim.open(RENDER).close()
        load.close()
        self.assertTicks(watch.settled(), self.sim.truth()[RENDER])
        self.assertEqual(watch.sampler.read(), watch.sampled())
