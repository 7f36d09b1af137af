# SPDX-License-Identifier: GPL-2.0
"""The manual's perf commands as they are typed, on the oldest perf and the newest."""

import re
import time

from harness import perf
from harness.case import MS, modprobe
from harness.manual import Terminal, perf_rows
from harness.sim import RENDER, TICK, SimCase
from harness.task import TaskPmu

FIRST_BUSY, SECOND_BUSY, READ, WRITTEN = 642 * MS, 32 * MS, 4800, 1600


class Commands(SimCase):
    kernels = ("6.12", "newest")

    def terminal(self, page, containing):
        """Its ./game works on two GPUs, and takes over a second."""
        first, second = self.load_sim(gpus=2)
        modprobe("gpu_pmu_task")
        TaskPmu(first)
        TaskPmu(second)
        terminal = Terminal(self, f"Documentation/{page}.rst", containing)
        terminal.write_game("\n".join((first.command(RENDER, FIRST_BUSY, 1000),
                                       second.command(RENDER, SECOND_BUSY, 50),
                                       first.command("memory-read-bytes", READ, 1),
                                       first.command("memory-write-bytes", WRITTEN, 1),
                                       # perf stat -I may leave out the end of a run.
                                       "sleep 0.5")))
        return terminal

    def assertTotal(self, result, truth):
        """The rows add up to the truth, within two ticks of each GPU."""
        self.assertAlmostEqual(sum(count for _, count in perf_rows(result.stderr)), truth,
                               delta=4 * TICK, msg=result.stderr)

    def test_a_percentage_and_cpu_time_beside_gpu_time(self):
        terminal = self.terminal("guides/gpu-bound", "sudo perf")
        began = time.monotonic_ns()
        output = terminal.type("awk").stdout
        longest = time.monotonic_ns() - began
        percent = re.fullmatch(r"([\d.]+) % busy, over 100.00 % of the run\n", output)[1]
        self.assertBetween(100 * FIRST_BUSY / longest, float(percent), 64.2)

        for part in "-a -e task-clock", "gpu_task":
            result = terminal.type(part)
            self.assertTotal(result, FIRST_BUSY + SECOND_BUSY)
            self.assertRegex(result.stderr, r"\d (msec)? +task-clock")
        without_a = perf.stat_rows([f"task-clock,gpu_pmu/{RENDER}/"], "true")
        self.assertEqual(without_a[1][0], "<not supported>")

    def test_counting(self):
        terminal = self.terminal("perf", "perf stat")
        result = terminal.type(f"stat -e gpu_pmu/{RENDER}/")
        self.assertEqual(len(perf_rows(result.stderr)), 1)
        self.assertTotal(result, FIRST_BUSY + SECOND_BUSY)
        self.assertTotal(terminal.type("-I 1000"), FIRST_BUSY)
        self.assertEqual(perf_rows(terminal.type("memory-read-bytes").stderr),
                         [("gpu_pmu_0/memory-read-bytes", READ),
                          ("gpu_pmu_0/memory-write-bytes", WRITTEN)])
        self.assertEqual(perf_rows(terminal.type("gpu_task_0").stderr),
                         [("gpu_task_0/task-busy", FIRST_BUSY),
                          ("gpu_task_1/task-busy", SECOND_BUSY)])

        before = self.sim.truth()[RENDER]
        terminal.type("echo")
        self.assertEqual(self.sim.truth()[RENDER] - before, FIRST_BUSY)

    def test_sampling_alone_and_in_a_group_with_a_cpu_event(self):
        terminal = self.terminal("perf", "perf record")
        for part, truth in ("-F 100", FIRST_BUSY + SECOND_BUSY), ("cpu-clock", FIRST_BUSY):
            terminal.type(part)
            periods = re.findall(r"(\d+) +gpu_pmu", terminal.type("perf script").stdout)
            self.assertGreater(len(periods), 2)
            # Each GPU's counts after the last tick get no sample.
            self.assertBetween(truth - 20 * MS, sum(map(int, periods)), truth + 4 * TICK)
