# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu stat with --limit, --pid, --delay and --duration, and the summary of --repeat."""

import json
import statistics
import subprocess
import threading
import time
from pathlib import Path

from harness.case import MS, modprobe, quick, read, wait_until
from harness.task import COMP, COPY, SDMA, TaskCase, jobs
from harness.tool import ToolCase, runs, tool


class Limits(ToolCase):
    def stat(self, *options, amount=48_000):
        return tool("stat", *options, "--", "sh", "-c",
                    self.sim.command("memory-read-bytes", amount, 10), check=False)

    def assertBreaks(self, result, reason):
        self.assertEqual(result.returncode, 1)
        self.assertIn("memory-read ", result.stderr)
        self.assertRegex(result.stderr, rf"\ngpu-pmu: {reason}\n\Z")

    @quick("6.12")
    def test_a_limit_holds_up_to_its_value(self):
        self.load_sim(partitions=2)
        result = self.stat("--limit", "memory_read_bytes=48kB,seconds=1e6")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertBreaks(self.stat("--limit", "memory-read-bytes=47999"),
                          r"memory_read_bytes on gpu_pmu_sim.0, partition 0, is 48000, above its "
                          r"limit of 47999")
        result = self.stat("--json", "--limit", "seconds=1ms", "--limit", "memory_read_bytes=47KiB")
        self.assertEqual((result.returncode, [limit["field"] for limit
                                              in json.loads(result.stderr)["broken_limits"]]),
                         (1, ["seconds"]))

    def test_a_figure_that_is_absent_or_doubtful_breaks_it(self):
        self.load_sim(slots=1)
        self.assertBreaks(self.stat("--limit", "command_seconds=9"), "command_seconds is absent.*")
        self.assertBreaks(self.stat("--limit", "memory_write_bytes=1T"),
                          "memory_write_bytes on .* is absent.*")
        modprobe("model_named", lossy=1)
        self.assertBreaks(self.stat("--limit", "render_group_seconds=1e6"),
                          "render_group_seconds on .* is doubtful.*")

    def test_the_commands_own_failure_comes_first(self):
        self.load_sim()
        result = tool("stat", "--limit", "seconds=0", "sh", "-c", "exit 7", check=False)
        self.assertEqual(result.returncode, 7)
        self.assertIn("above its limit", result.stderr)

    def test_the_end_of_a_run_also_ends_descendants_and_those_that_ignore_the_signal(self):
        self.load_sim()
        subject = self.enterContext(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        stat = self.start("stat", "--delay", "0.0", "-p", subject.pid, "sh", "-c",
                          "sh -c 'trap \"\" TERM; echo $$; exec sleep 999'; true")
        stubborn = int(stat.process.stdout.readline())
        subject.stdin.close()
        self.assertEqual(stat.finish().returncode, 0)
        self.assertFalse(Path(f"/proc/{stubborn}").exists())

    def test_bad_input_is_refused_before_the_command_runs(self):
        self.load_sim()
        for options, cause, status in (
                (("--limit", "memory_reed_bytes=1"), "no number 'memory_reed_bytes'", 2),
                (("--limit", "source=1"), "no number 'source'", 2),
                *((("--limit", text), "FIELD=VALUE", 2)
                  for text in ("seconds", "seconds=", "=1", "seconds=1x", "seconds=nan", "")),
                (("-p", "1,x"), "not 'x'", 2), (("--duration", "-1"), "not '-1'", 2),
                (("-p", 4_000_000), "process 4000000: No such process", 1)):
            with self.subTest(options):
                result = tool("stat", *options, "echo", "ran", check=False)
                self.assertFails(result, cause, status)
                self.assertEqual(result.stdout, "")

    @quick("6.12")
    def test_repeated_runs_end_with_a_summary_for_which_the_limit_holds(self):
        self.load_sim()
        work = self.sim.growing_command()
        amounts = [1600, 6400, 14400]
        *each, summary = runs("-r", 3, "--limit", "memory_read_bytes=8000", "sh", "-c", work)
        self.assertEqual([run["partitions"][0]["memory_read_bytes"] for run in each], amounts)
        mean, = summary["partitions"]
        self.assertAlmostEqual(mean["memory_read_bytes"], statistics.mean(amounts))
        self.assertAlmostEqual(mean["deviations"]["memory_read_bytes"], statistics.stdev(amounts))
        self.assertAlmostEqual(summary["seconds"], statistics.mean(run["seconds"] for run in each))
        self.assertEqual((summary["runs"], summary["command"], summary["broken_limits"],
                          mean["pmu"], mean["doubtful_fields"]),
                         (3, ["sh", "-c", work], [], "gpu_pmu_0", []))


class Windows(ToolCase, TaskCase):
    """With time counted in instructions, a sleep is as long as it was meant to be."""

    vm_options = ("--icount",)

    def setUp(self):
        super().setUp()
        self.start_gpu()
        # The clock leaps ahead at each file that must first be fetched from the host.
        runs("true")

    def test_start_up_is_left_out_and_the_command_is_ended(self):
        program = self.gpu.program(f"{jobs(3, 100 * MS, SDMA)} sleep {400 * MS} "
                                   f"{jobs(5, 20 * MS)} sleep {10**12}")
        run, = runs("--delay", 0.5, "--duration", 1, "--", *program)
        gpu, = run["partitions"]
        self.assertTime(round(gpu["command_seconds"] * 1e9), where=lambda job: job.engine != "copy")
        self.assertGreater(self.gpu.time(COPY)[0], 0)
        self.assertEqual((run["status"], gpu["copy_group_seconds"], gpu["doubtful_fields"]),
                         (0, 0, []))
        self.assertAlmostEqual(run["seconds"], 1, delta=0.01)

    def test_cpu_time_is_that_of_the_window_and_includes_living_children(self):
        run, = runs("--delay", 0.2, "--duration", 0.3, "--", "sh", "-c",
                    "timeout 1 sh -c 'while :; do :; done' 2>&-; true")
        self.assertBetween(0.27, run["cpu_seconds"], run["seconds"] + 0.001)
        self.assertIsNone(run["user_seconds"])

    def test_a_command_that_ends_within_the_delay_fails(self):
        self.assertFails(tool("stat", "--delay", 9, "true", check=False), "nothing was measured")
        self.assertFails(tool("stat", "--delay", 9, "false", check=False), "exited with status 1")

    def test_all_threads_of_a_running_process_and_no_rival(self):
        endless = self.process(f"thread {{ {jobs(10**6, 10 * MS, COMP, 10 * MS)} }} "
                               f"{jobs(10**6, 10 * MS, SDMA, 30 * MS)}").go()
        rival = self.process(jobs(10**6, 5 * MS, pause=20 * MS)).go()
        self.gpu.wait_for_more_runs(10)
        began = time.monotonic_ns()
        run, = runs("-p", endless.pid, "--duration", 4)
        ended = time.monotonic_ns()
        self.gpu.wait_for_more_runs(10)
        self.assertGreater(self.gpu.time(pid=endless.pid, began=ended + 20 * MS)[1], 0)
        # The window lies somewhere between the two times.
        slack = ended - began - 4000 * MS
        self.assertBetween(self.gpu.time(pid=endless.pid, began=began + slack,
                                         ended=ended - slack)[0],
                           run["partitions"][0]["command_seconds"] * 1e9,
                           self.gpu.time(pid=endless.pid, began=began, ended=ended)[1])
        self.assertGreater(self.gpu.time(pid=rival.pid, began=began, ended=ended)[0], 2 * slack)
        self.assertEqual((run["pids"], run["command"]), ([endless.pid], []))

    def test_it_ends_with_the_last_process(self):
        first, second = (self.process(jobs(count, 10 * MS)) for count in (2, 7))
        stat = self.start("stat", "-p", f"{first.pid},{second.pid}", "--", "sh", "-c",
                          "echo; exec sleep 999")
        stat.process.stdout.readline()
        time.sleep(0.1)
        first.finish()
        second.finish()
        result = stat.finish()
        self.assertEqual(result.returncode, 0)
        self.assertTime(round(float(result.stderr.split("these processes")[1].split()[0]) * 1e9))
        self.assertIn(f"\nprocess {first.pid},{second.pid}\n", result.stderr)

    def test_a_sleeping_process_has_no_time_and_a_signal_brings_the_report(self):
        sleeper = self.process(jobs(1, MS))
        stat = self.start("stat", "--json", "-p", sleeper.pid)
        wait_until(lambda: "do_sys_poll" in read(f"/proc/{stat.process.pid}/stack"), "stat to wait")
        result = stat.stop()
        run = json.loads(result.stderr)
        self.assertEqual((result.returncode, run["cpu_seconds"],
                          run["partitions"][0]["command_seconds"]), (0, 0, 0))

    def test_a_thread_is_no_process(self):
        done = threading.Event()
        thread = threading.Thread(target=done.wait)
        thread.start()
        self.addCleanup(done.set)
        self.assertFails(tool("stat", "-p", thread.native_id, check=False), "is a thread")
