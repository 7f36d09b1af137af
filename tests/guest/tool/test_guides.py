# SPDX-License-Identifier: GPL-2.0
"""The guides' gpu-pmu commands, as they are typed."""

import json
import re
import shlex
import statistics

from harness import kbase, ledger
from harness.case import MS, modprobe, read, run, wait_until
from harness.feeder import Feeder, fed_pmu
from harness.frames import SWAP, draw
from harness.manual import Terminal
from harness.sim import RENDER
from harness.stacks import FlameGraph, folded
from harness.task import FOREVER, TaskCase, await_samples, jobs
from harness.tool import ToolCase


class Guides(ToolCase, TaskCase):
    vm_options = ("--icount",)

    def terminal(self, guide):
        # The clock leaps ahead at each file that must first be fetched from the host.
        run(*draw(*SWAP))
        return Terminal(self, f"Documentation/guides/{guide}.rst", "gpu-pmu ")

    def start_game(self, terminal, words):
        """Runs a program in the background, under the name that pidof looks for."""
        game = self.background(terminal.write_game(f"exec -a game {shlex.join(words)}"))
        wait_until(lambda: read(f"/proc/{game.pid}/cmdline").startswith("game\0"), "the game")
        return game

    def assertShown(self, text, pattern, truth):
        """The number that the pattern finds is within 1 % of the truth."""
        self.assertRegex(text, pattern)
        self.assertAlmostEqual(float(re.search(pattern, text)[1]), truth, delta=truth / 100)

    def test_is_my_program_gpu_bound(self):
        terminal = self.terminal("gpu-bound")
        self.load_sim()
        modprobe("gpu_pmu_task")
        log = terminal.directory / "frames"
        game = self.start_game(terminal, draw("log", log, "repeat", 10**9, *SWAP, "sleep", MS,
                                              "write", self.sim.files / "run",
                                              f"{RENDER} {20 * MS} 20"))
        wait_until(lambda: self.sim.truth()[RENDER], "the first frame")

        report = terminal.type("gpu-pmu stat").stderr
        swaps = [int(line.split()[1]) for line in read(log).splitlines()]
        period = statistics.median(after - before for before, after in zip(swaps, swaps[1:]))
        load, rate = 100 * 20 * MS / period, 1000 * MS / period
        self.assertShown(report, r"render-group +[\d.]+ s +([\d.]+) %", load)
        self.assertShown(report, r"rate +([\d.]+) /s", rate)
        self.assertRegex(report, r"waited for +gpu\n")

        terminal.type("timeline")
        labels = re.sub(r"(<[^>]*>|\s)+", " ", read(terminal.directory / "game.svg"))
        self.assertShown(labels, r"render-group [\d.]+ % 0 mean ([\d.]+) %", load)
        self.assertShown(labels, rf"\(pid {game.pid}\).* frames, ([\d.]+) /s", rate)

    def test_where_does_its_gpu_time_go(self):
        terminal = self.terminal("where-time-goes")
        self.start_gpu()
        terminal.write_game(f"task-shares {self.gpu.node()}; {await_samples()}")

        def assert_share_of_draw_scene(percent):
            """It submits the first 60 of the program's 100 jobs."""
            shares = [bounds for _, bounds in self.gpu.shares()][-100:]
            truth = 100 * ledger.total(shares[:60]).most / ledger.total(shares).most
            self.assertAlmostEqual(percent, truth, delta=1)

        terminal.type("game.svg")
        graph = FlameGraph(terminal.directory / "game.svg")
        assert_share_of_draw_scene(graph.percent("draw_scene"))
        report = terminal.type("perf report").stdout
        assert_share_of_draw_scene(float(re.search(r"([\d.]+)% .* draw_scene\n", report)[1]))

        self.start_game(terminal, self.gpu.program(jobs(FOREVER, 20 * MS, pause=80 * MS)))
        terminal.type("game.folded")
        stacks = folded(read(terminal.directory / "game.folded"))
        self.assertAlmostEqual(sum(stacks.values()), 5000 * MS / 5, delta=40 * MS)

    def test_a_bandwidth_budget(self):
        terminal = self.terminal("budget")
        gpu = self.keep(kbase.Kbase()).plug()
        modprobe("gpu_pmu_kbase")
        modprobe("gpu_pmu_feed")
        feeder = self.keep(Feeder())
        fed_pmu(gpu.name)

        def play(part, beats, frames=30, then="true"):
            job = kbase.jobs(1, 2 * MS, beats={"memory-read": beats})
            game = draw("repeat", frames, "write", gpu.files / "control", job, "sleep", 10 * MS,
                        *SWAP)
            terminal.write_game(f"{shlex.join(game)}; {then}")
            return terminal.type(part, check=False)

        for part in "stat -- ", "stat --limit":
            result = play(part, 100_000)
            self.assertRegex(result.stderr, r"\neach frame on (?s:.*)\n  memory-read +1600000 B\n")
            self.assertEqual(result.returncode, 0, result.stderr)

        result = play("--delay", 100_000, frames=10**9)
        record = json.loads(read(terminal.directory / "gpu.json"))
        self.assertEqual((result.returncode, record["broken_limits"]), (0, []), result.stderr)
        self.assertAlmostEqual(record["partitions"][0]["memory_read_bytes_per_frame"], 1_600_000,
                               delta=16_000)

        for beats, then, reason in ((200_000, "true", "is 3200000.*, above its limit"),
                                    (100_000, f"kill -9 {feeder.process.pid}", "is doubtful"),
                                    (100_000, "true", "is absent")):
            result = play("stat --limit", beats, then=then)
            self.assertRegex(result.stderr, f"memory_read_bytes_per_frame .*{reason}")
            self.assertEqual(result.returncode, 1)
