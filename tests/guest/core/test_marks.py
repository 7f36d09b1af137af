# SPDX-License-Identifier: GPL-2.0
"""Doubt shows in time_running, and so in the rows of plain perf."""

import subprocess
import time

from harness import perf
from harness.case import MS, run, wait_until, write
from harness.marks import RightOrMarked
from harness.pmu import FORMAT_GROUP, SW_CPU_CLOCK, TIMES, TYPE_SOFTWARE, Event, Times
from harness.sim import DRIVER, RENDER, SimCase

LOST, COPY = "lost-samples", "copy-group-busy"


def group_times(leader):
    return Times(0, *leader.words()[1:3])


class OnDemand(SimCase):
    quick_kernels = ("6.1", "6.12")

    def setUp(self):
        super().setUp()
        self.load_sim()

    def open(self, event=RENDER, **options):
        return self.keep(self.sim.open(event, **{"read_format": TIMES, **options}))

    def detach(self):
        write(DRIVER / "unbind", "gpu_pmu_sim.0")

    def attach(self):
        write(DRIVER / "bind", "gpu_pmu_sim.0")

    def reset(self):
        """The counters must hold something, or their restart cannot be seen."""
        self.sim.run(RENDER, 5 * MS, 5)
        self.sim.fault("reset")

    def test_a_clean_run_is_exact_and_unscaled(self):
        event = self.open()
        self.sim.run(RENDER, 64 * MS, 100)
        self.sim.wait_for_state("suspended")
        # Each open makes perf remove the event and add it back.
        self.open(COPY)
        self.assertFalse(event.times().marked)
        event.disable()
        self.assertFalse(event.times().marked)
        self.assertTicks(event.times().count, 64 * MS)

    def test_detached_time_is_left_out(self):
        event, lost = self.open(), self.open(LOST)
        before = time.monotonic_ns()
        self.detach()
        first = event.times()
        time.sleep(0.1)
        blind = event.times() - first
        self.assertEqual((blind.count, blind.running), (0, 0))
        self.attach()
        longest = time.monotonic_ns() - before
        event.disable()
        total = event.times()
        self.assertBetween(blind.enabled, total.enabled - total.running, longest)
        self.assertFalse(lost.times().marked)
        self.assertGreater(lost.times().count, 0)

    def test_a_reset_costs_a_thousandth_of_its_interval_alone(self):
        event = self.open()
        first = event.times()
        self.reset()
        second = event.times()
        marked = second - first
        self.assertEqual(marked.enabled - marked.running, -(-marked.enabled // 1000))
        self.assertFalse((event.times() - second).marked)

    def test_a_member_marks_its_group_once(self):
        leaders = (self.open(LOST, read_format=TIMES | FORMAT_GROUP),
                   self.keep(Event(TYPE_SOFTWARE, SW_CPU_CLOCK, cpu=int(self.sim["cpumask"]),
                                   read_format=TIMES | FORMAT_GROUP)))
        members = [self.open(name, group=leader) for leader in leaders for name in (RENDER, COPY)]
        self.assertFalse(any(group_times(leader).marked for leader in leaders))
        self.detach()
        firsts = list(map(group_times, leaders))
        time.sleep(0.05)
        # Reading a member by itself must take nothing off its leader a second time.
        self.assertTrue(all(member.times().marked for member in members))
        for leader, first in zip(leaders, firsts):
            self.assertEqual((group_times(leader) - first).running, 0)
        self.attach()
        for leader in leaders:
            first = group_times(leader)
            self.assertFalse((group_times(leader) - first).marked)

    def test_neither_time_steps_back(self):
        event = self.open()
        cycle = "; ".join(perf.echo("gpu_pmu_sim.0", DRIVER / file) for file in ("unbind", "bind"))
        last = event.times()
        with subprocess.Popen(["sh", "-ec", f"for i in 1 2 3 4 5; do {cycle}; done"]) as faults:
            while faults.poll() is None:
                now = event.times()
                self.assertBetween(0, (now - last).running, (now - last).enabled)
                last = now
                event.disable()
                event.enable()
        self.assertEqual(faults.returncode, 0)
        self.assertTrue(event.times().marked)

    def test_the_readmes_command_is_not_counted_while_detached(self):
        whole, each = (self.keep(perf.Session(perf.stat_command([f"gpu_pmu/{RENDER}/"], *options,
                                                                scale=True)))
                       for options in ((), ("-I", 100)))
        self.detach()
        wait_until(lambda: perf.rows(each.process.stderr.readline())[0].count is None, "a row")
        self.assertTrue(perf.rows(whole.stop())[0].marked)


class RandomFaults(RightOrMarked, SimCase):
    def setUp(self):
        super().setUp()
        self.load_sim()
        self.load = self.keep(self.sim.load())
        self.rates = {f"{self.sim.name}/{RENDER}/": 1, f"{self.sim.name}/{COPY}/": 0}

    def test_a_clean_run(self):
        self.check_clean_run(self.rates, slack=5 * MS)

    def test_rows_are_right_or_marked(self):
        def all_ones(dice):
            milliseconds = dice.randrange(20, 300)
            self.sim.fault(f"all-ones {milliseconds}")
            time.sleep(milliseconds / 1000)

        self.check_random_faults(self.rates, [all_ones, lambda dice: self.sim.fault("reset")],
                                 slack=5 * MS)


class ManyPmus(SimCase):
    def test_a_detached_pmu_is_not_taken_for_one_with_a_longer_name(self):
        sims = self.load_sim(gpus=12)
        self.keep(sims[10].load())
        write(DRIVER / "unbind", sims[1]["gpu_device"])
        write(DRIVER / "unbind", sims[2]["gpu_device"])
        self.assertEqual(sims[2].events(), set())

        def stat(pmu):
            command = perf.stat_command([f"{pmu}/{RENDER}/"], scale=True)
            return perf.rows(run(*command, "sleep", "0.1").stderr)

        self.assertEqual([row.count for row in stat("gpu_pmu_1")], [None])
        (everything,) = stat("gpu_pmu")
        self.assertTrue(everything.marked)
        self.assertGreater(everything.count, 0)
        self.assertEqual(sims[1]["state"], "detached")
