# SPDX-License-Identifier: GPL-2.0
"""perf stat and perf list against the simulator's truth."""

import re

from harness import perf
from harness.case import MS, quick, run
from harness.pmu import BUSES, BUSY_EVENTS
from harness.sim import RENDER, SimCase


class PerfStat(SimCase):
    quick_kernels = ("6.12",)

    @quick("6.1")
    def test_a_second_at_each_load(self):
        self.load_sim()
        for busy in (642 * MS, 20 * MS, 500 * MS, 980 * MS, 1000 * MS):
            with self.subTest(busy=busy):
                before = self.sim.truth()[RENDER]
                counts = perf.stat([RENDER, "copy-group-busy"],
                                   self.sim.command(RENDER, busy, 1000))
                self.assertEqual(self.sim.truth()[RENDER] - before, busy)
                self.assertTicks(counts[RENDER], busy)
                self.assertEqual(counts["copy-group-busy"], 0)

    def test_plain_output_has_the_count_and_its_unit(self):
        self.load_sim()
        output = run("perf", "stat", "-e", f"gpu_pmu/{RENDER}/", "sh", "-c",
                     self.sim.command(RENDER, 64 * MS, 100)).stderr
        count = re.search(rf"(\d+) ns +gpu_pmu/{RENDER}/", output)
        self.assertTicks(int(count[1]), self.sim.truth()[RENDER])

    def test_intervals_add_up(self):
        self.load_sim()
        # perf prints no last row if the command ends while it is printing the one before.
        rows = perf.stat_rows([f"gpu_pmu/{RENDER}/"],
                              f"{self.sim.command(RENDER, 642 * MS, 1000)}; sleep 1", "-I", 100)
        self.assertGreater(len(rows), 1)
        self.assertEqual({(row[2], row[3]) for row in rows}, {("ns", f"gpu_pmu/{RENDER}/")})
        self.assertTicks(sum(int(row[1]) for row in rows), self.sim.truth()[RENDER])

    def test_beats_and_bytes(self):
        self.load_sim()
        beats = {bus: 1_000_003 * (i + 1) for i, bus in enumerate(BUSES)}
        events = [f"gpu_pmu/{bus}-{unit}/" for bus in BUSES for unit in ("beats", "bytes")]
        rows = perf.stat_rows(events, ";".join(self.sim.command(f"{bus}-beats", count, 10)
                                               for bus, count in beats.items()))
        found = {row[2]: (int(row[0]), row[1]) for row in rows}
        truth = self.sim.truth()
        for bus, count in beats.items():
            self.assertEqual(truth[f"{bus}-bytes"], 16 * count)
            self.assertEqual(found[f"gpu_pmu/{bus}-beats/"], (count, "beats"))
            self.assertEqual(found[f"gpu_pmu/{bus}-bytes/"], (16 * count, "bytes"))

    @quick("6.1")
    def test_list_names_every_event(self):
        self.load_sim()
        listed = set(re.findall(r"gpu_pmu(?:_0)?/([\w-]+)/", run("perf", "list", "pmu").stdout))
        expected = {*BUSY_EVENTS, "interrupts", "suspended-time", "resets", "lost-samples",
                    *(f"{bus}-{unit}" for bus in BUSES for unit in ("beats", "bytes"))}
        self.assertLessEqual(expected, listed)

    def test_eight_partitions_count_apart_and_add_up(self):
        sims = self.load_sim(gpus=2, partitions=4)
        self.assertEqual([(sim.name, sim["gpu_device"], sim["partition"]) for sim in sims],
                         [(f"gpu_pmu_{i}", f"gpu_pmu_sim.{i // 4}", str(i % 4)) for i in range(8)])

        names = ("gpu_pmu", *(sim.name for sim in sims))
        rows = perf.stat_rows([f"{name}/{RENDER}/" for name in names],
                              sims[5].command(RENDER, 64 * MS, 100))
        counts = {row[2].split("/")[0]: int(row[0]) for row in rows}
        self.assertTicks(counts["gpu_pmu"], 64 * MS)
        for sim in sims:
            self.assertEqual(sim.truth()[RENDER], 64 * MS if sim is sims[5] else 0)
            self.assertTicks(counts[sim.name], sim.truth()[RENDER])
