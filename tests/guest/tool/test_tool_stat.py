# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu stat, against the simulator's truth and the test driver's record of each job."""

import json
import re
import signal
import statistics
import tempfile
import time
from pathlib import Path

from harness.case import MS, modprobe, quick, wait_until
from harness.sim import RENDER
from harness.stalls import repeat_if_stalled
from harness.task import FOREVER, TaskCase, jobs
from harness.tool import HOSTILE_NAME, NOBODY, OUTSTANDING, ToolCase, runs, tool


class Quick(ToolCase):
    quick_kernels = ("6.12",)

    def test_load_and_traffic_and_the_commands_own_output(self):
        sims = self.load_sim(partitions=2)
        work = (f"{sims[1].command(RENDER, 30 * MS, 50)};"
                f"{sims[1].command('memory-read-bytes', 48_000_000, 20)}; echo out")
        began = time.monotonic()
        result = tool("stat", "--json", "--", "sh", "-c", work)
        run = json.loads(result.stderr)
        self.assertEqual((result.stdout, run["command"], run["status"]),
                         ("out\n", ["sh", "-c", work], 0))
        idle, busy = run["partitions"]
        self.assertBetween(0.07, run["seconds"], busy["seconds"])
        self.assertLess(busy["seconds"], time.monotonic() - began)
        self.assertTicks(busy["render_group_seconds"] * 1e9, 30 * MS)
        self.assertAlmostEqual(busy["render_group_percent"], 3 / busy["seconds"], delta=0.01)
        self.assertEqual(busy["memory_read_bytes"], 48_000_000)
        self.assertAlmostEqual(busy["memory_read_bytes_per_second"] * busy["seconds"], 48e6,
                               delta=9)
        self.assertEqual((idle["render_group_percent"], idle["memory_read_bytes"]), (0, 0))
        self.assertEqual((busy["doubtful"], busy["command_seconds"]), (False, None))

        text = tool("stat", "-D", 1, "--", "sh", "-c", work).stderr
        self.assertRegex(text, r"\n  render-group +0\.0(2999|3000)\d s +[\d.]+ %\n")
        self.assertRegex(text, r"\n  memory-read +48000000 B +[\d.]+ .B/s\n")
        self.assertNotIn("gpu_pmu_0", text)
        self.assertNotIn("this command", text)


class Thorough(ToolCase, TaskCase):
    @quick("6.12")
    def test_own_gpu_time_beside_a_rival(self):
        self.start_gpu()
        rival = self.process(jobs(FOREVER, 5 * MS)).go()
        wait_until(self.gpu.jobs, "the rival's first job")
        program = self.gpu.program(f"child {{ {jobs(5, 10 * MS)} }} {jobs(5, 10 * MS)}")
        run, = runs("--", *program)
        rival.close()
        self.gpu.wait_until_idle()
        gpu, = run["partitions"]
        self.assertTime(round(gpu["command_seconds"] * 1e9), where=lambda job: job.pid != rival.pid)
        self.assertAlmostEqual(gpu["command_percent"],
                               100 * gpu["command_seconds"] / run["seconds"], delta=0.01)
        self.assertGreater(gpu["render_group_seconds"], gpu["command_seconds"])
        self.assertFalse(gpu["command_doubtful"])
        self.assertRegex(tool("stat", "true").stderr, r"\n  this command +0\.000000 s +0\.0 %\n")

    @quick("6.12")
    @repeat_if_stalled(5 * MS)
    def test_cpu_time_is_the_commands_own(self):
        """A stall of the child before its exec is CPU time from before the run."""
        self.load_sim()
        result = tool("stat", "--json", "--", "sh", "-c",
                      "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; cat /proc/$$/stat")
        user, system = (int(ticks) / 100 for ticks in result.stdout.split()[13:15])
        run = json.loads(result.stderr)
        self.assertGreater(user, 0.02)
        self.assertBetween(user, run["user_seconds"], run["seconds"])
        self.assertBetween(system, run["system_seconds"], run["seconds"] - user)

    @quick("6.12")
    def test_repeat_gives_the_mean_and_stops_at_a_failure(self):
        self.load_sim()
        work = self.sim.growing_command(fail_at=5)
        amounts = [1600, 6400, 14400]
        text = tool("stat", "--repeat", 3, "--", "sh", "-c", work).stderr
        self.assertEqual(re.search(r"memory-read +(\d+) B .* \+- ([\d.]+) %", text).groups(),
                         (f"{statistics.mean(amounts):.0f}",
                          f"{100 * statistics.stdev(amounts) / statistics.mean(amounts):.1f}"))
        self.assertIn("\nsh  (mean of 3 runs)\n", text)
        self.assertEqual([(run["status"], run["partitions"][0]["memory_read_bytes"])
                          for run in runs("--repeat", 9, "--", "sh", "-c", work, check=False)],
                         [(0, 25600), (7, 0), (7, 12800)])

    @quick("6.12")
    @repeat_if_stalled(300 * MS)
    def test_it_waits_out_a_delay_for_the_late_source_alone(self):
        """A stall at the end of the command lengthens the prompt source's time too."""
        self.load_sim()
        modprobe("model_named", delay_ns=700 * MS, percent=50)
        run, = runs("sleep", 1)
        prompt, late = run["partitions"]
        self.assertGreater(late["seconds"], run["seconds"] + 0.7)
        self.assertLess(prompt["seconds"], late["seconds"] - 0.35)
        self.assertGreater(late["render_group_seconds"], 0.35)
        self.assertEqual((prompt["doubtful_events"], late["doubtful_events"]), ([], [RENDER]))
        self.assertIn("counted until 0.7 s after the command", tool("stat", "true").stderr)

    @quick("6.12")
    def test_doubtful_figures_are_flagged(self):
        self.load_sim(slots=1)
        modprobe("model_named", method=OUTSTANDING, percent=250, lossy=1, unseen="rocm-queues")
        text = tool("stat", "sleep", 0.2).stderr
        self.assertIn(f"{HOSTILE_NAME}  partition 0  named  [upper bound]  [lost samples]  "
                      "[unseen: rocm-queues]\n", text)
        self.assertRegex(text, r"render-group +[\d.]+ s +<=\d+\.\d %!\n")
        self.assertRegex(text, r"memory-write +no free counter slot\n")
        sim, named = runs("true")[0]["partitions"]
        self.assertEqual((sim["doubtful"], named["doubtful"]), (False, True))
        self.assertIsNone(sim["memory_write_bytes"])
        self.assertIn("memory-write-bytes", sim["no_slot"])

    def test_a_gpu_that_comes_late_is_flagged(self):
        self.load_sim()
        run, = runs("--", "sh", "-c", "modprobe model_named; sleep 1.5")
        self.assertEqual([each["doubtful"] for each in run["partitions"]], [False, True])

    @quick("6.12")
    def test_the_status_is_passed_on(self):
        self.load_sim()
        for script, status in (("exit 3", 3), ("kill -USR1 $$", 128 + signal.SIGUSR1)):
            result = tool("stat", "--", "sh", "-c", script, check=False)
            self.assertEqual(result.returncode, status)
            self.assertIn("render-group", result.stderr)
        self.assertFails(tool("stat", "no-such", check=False), "cannot run no-such", 127)
        self.assertFails(tool("stat", "/etc", check=False), "cannot run /etc", 126)

        stat = self.start("stat", "--json", "--repeat", 5, "--", "sh", "-c", "echo; exec sleep 999")
        stat.process.stdout.readline()
        result = stat.stop()
        run, summary = map(json.loads, result.stderr.splitlines())
        self.assertEqual((result.returncode, run["status"], summary["status"]),
                         (128 + signal.SIGTERM,) * 3)

    @quick("6.12")
    def test_nothing_runs_or_is_destroyed_in_vain(self):
        path = Path(tempfile.mkdtemp()) / "report"
        path.write_text("old")

        def refused(cause, *arguments, **options):
            result = tool("stat", *arguments, "--", "echo", "ran", check=False, **options)
            self.assertFails(result, cause)
            self.assertEqual(result.stdout, "")
        refused("no GPU has a PMU", "-o", path)
        self.load_sim()
        refused("no permission", **NOBODY)
        refused("cannot write", "-o", "/no/such")
        self.assertFails(tool("stat", "-o", path, "no-such", check=False), "cannot run", 127)
        self.assertEqual(path.read_text(), "old")
        self.assertFails(tool("stat", "-o", "/dev/full", "true", check=False), "No space left")

        result = tool("stat", "--json", "-o", path, "--", "sh", "-c", "echo e >&2", "\udcff\x1b")
        self.assertEqual((result.stderr, json.loads(path.read_text())["command"][3]),
                         ("e\n", r"\xff\x1b"))
