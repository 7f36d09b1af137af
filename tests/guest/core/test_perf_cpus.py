# SPDX-License-Identifier: GPL-2.0
"""What the manual says of perf's -C, and of groups that mix our events with others."""

from harness import perf
from harness.case import MS
from harness.sim import RENDER, SimCase

EVENT = f"gpu_pmu_0/{RENDER}/"


class NamedCpus(SimCase):
    kernels = ("6.12", "newest")

    def count(self, events, cpus):
        """Returns perf's first column by event, over 64 ms of work."""
        rows = perf.stat_rows([events], self.sim.command(RENDER, 64 * MS, 100), "-C", cpus)
        return {row[2]: row[0] for row in rows if len(row) > 2}

    def test_each_named_cpu_counts_the_whole_gpu(self):
        self.load_sim()
        self.assertTicks(int(self.count(EVENT, "1")[EVENT]), 64 * MS)
        self.assertTicks(int(self.count(EVENT, "0,1")[EVENT]) / 2, 64 * MS)

    def test_a_mixed_group_opens_only_on_the_owner(self):
        self.load_sim()
        owner = int(self.sim["cpumask"])
        for group in (f"{{cpu-clock,{EVENT}}}", f"{{{EVENT},cpu-clock}}"):
            self.assertTicks(int(self.count(group, owner)[EVENT]), 64 * MS)
            self.assertIn("<not supported>", self.count(group, 1 - owner).values())
