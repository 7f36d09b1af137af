# SPDX-License-Identifier: GPL-2.0
"""Watching a GPU neither wakes it nor keeps it awake, and its sleep adds nothing."""

import time

from harness import perf
from harness.case import MS, read, wait_until, write
from harness.sim import BUS_WRAP, DRIVER, RENDER, SimCase

POWER = DRIVER / "gpu_pmu_sim.0/power"


class Suspend(SimCase):
    quick_kernels = ("6.1",)

    def setUp(self):
        super().setUp()
        self.load_sim()

    def wait_for_suspend(self):
        wait_until(lambda: read(POWER / "runtime_status") == "suspended", "a suspend")

    def test_the_gpu_suspends_under_a_reader_and_keeps_its_last_work(self):
        event = self.keep(self.sim.open(RENDER))
        self.sim.run(RENDER, 30 * MS, 30)
        wait_until(lambda: event.read() and read(POWER / "runtime_status") == "suspended",
                   "a suspend under reads")
        self.assertEqual(self.sim["state"], "suspended")
        self.assertTicks(event.read(), 30 * MS)

    def test_unread_work_just_before_a_suspend_is_counted(self):
        event = self.keep(self.sim.open(RENDER))
        write(POWER / "autosuspend_delay_ms", 0)
        self.sim.run(RENDER, 7 * MS, 7)
        self.wait_for_suspend()
        self.assertTicks(event.read(), 7 * MS)

    def test_events_leave_a_suspended_gpu_alone(self):
        self.keep(self.sim.open(RENDER))
        self.sim.run(RENDER, 5 * MS, 10)
        self.wait_for_suspend()
        before = self.sim.truth()

        for _ in range(3):
            group = self.sim.group()
            counts = group.read()
            group.close()
            self.assertGreater(counts.pop("suspended-time"), 0)
            self.assertEqual(set(counts.values()), {0})
        self.assertEqual(perf.stat([RENDER], "true"), {RENDER: 0})

        self.assertEqual(self.sim.truth(), before)
        self.assertEqual(before["reads-while-off"], 0)

    def test_an_event_opened_during_suspend_counts_from_zero(self):
        self.keep(self.sim.open(RENDER))
        self.sim.run(RENDER, 5 * MS, 10)
        self.wait_for_suspend()
        late = self.keep(self.sim.open(RENDER))
        self.assertEqual(late.read(), 0)
        self.sim.run(RENDER, 3 * MS, 10)
        self.assertTicks(late.read(), 3 * MS)

    def test_idle_cycles_add_nothing(self):
        write(POWER / "autosuspend_delay_ms", 0)
        self.wait_for_suspend()
        group = self.keep(self.sim.group(*self.sim.events() - {"suspended-time"}))
        resumes = self.sim.truth()["resumes"]
        stalls = 0
        for _ in range(100):
            began = time.monotonic_ns()
            self.sim.run(RENDER, 0, 1)
            self.wait_for_suspend()
            stalls += (time.monotonic_ns() - began) // BUS_WRAP
        self.assertEqual(self.sim.truth()["resumes"], resumes + 100)
        self.assertEqual(self.sim.truth()["reads-while-off"], 0)
        counts = group.read()
        # Only a guest that stalls for a whole wrap of a bus counter raises this.
        self.assertLessEqual(counts.pop("lost-samples"), stalls)
        self.assertEqual(set(counts.values()), {0})

    def test_suspended_time_runs_only_while_suspended(self):
        event = self.keep(self.sim.open("suspended-time"))
        self.wait_for_suspend()
        outer = time.monotonic_ns()
        first = event.read()
        inner = time.monotonic_ns()
        time.sleep(0.1)
        inner = time.monotonic_ns() - inner
        slept = event.read() - first
        self.assertBetween(inner, slept, time.monotonic_ns() - outer)

        self.keep(self.sim.load())
        self.assertEqual(self.sim["state"], "active")
        awake = event.read()
        time.sleep(0.05)
        self.assertEqual(event.read(), awake)
