# SPDX-License-Identifier: GPL-2.0
"""Whose GPU time it is: the names of processes and cgroups, and which process is meant."""

import csv
import json
import os
import re
import subprocess
import time

from harness.case import MS, read, wait_until, write
from harness.stalls import need, repeat_if_slow
from harness.task import FOREVER, GFX, TaskCase, jobs
from harness.timeline import integral, parse_trace
from harness.tool import ToolCase, tool

NAME, NAME_SHOWN = "a\u202eb\x1b", r"a\xe2\x80\xaeb\x1b"


class Names(ToolCase, TaskCase):
    def busy(self, **identity):
        pid = self.process(jobs(FOREVER, 5 * MS), **identity).go().pid
        wait_until(lambda: any(job.pid == pid for job in self.gpu.jobs()), "its first job")

    def test_a_terminal_gets_a_name_spelled_and_a_record_gets_it_exact(self):
        self.start_gpu()
        cgroup = self.cgroup("a\\x2db\u202e\x7f\U000e0041é.service")
        self.busy(name=NAME, cgroup=cgroup)
        frame, record, table, trace, plot, report, failure = outputs = (
            tool("top", "--frame").stdout, tool("top", "--json", "-n", 1).stdout,
            tool("top", "--csv", "-n", 1).stdout, tool("timeline", "-o", "-", "-d", 1).stdout,
            tool("timeline", "--svg", "-o", "-", "-d", 1).stdout,
            tool("stat", "--json", "true", NAME).stderr, tool("stat", NAME, check=False).stderr)
        for output in outputs:
            self.assertNotRegex(output, "[\u202e\x1b\x7f\U000e0041]")
        self.assertIn(NAME_SHOWN, frame)
        self.assertIn(NAME_SHOWN, plot)
        self.assertIn("cannot run a", failure)
        for process, in (json.loads(record)["partitions"][0]["processes"],
                         json.loads(next(csv.DictReader(table.splitlines()))["processes"])):
            self.assertEqual((process["name"], process["cgroup"]), (NAME, f"/{cgroup}"))
        self.assertIn(NAME, parse_trace(trace))
        self.assertEqual(json.loads(report)["command"], ["true", NAME])

    def test_labels_are_exact_and_no_two_cgroups_share_one(self):
        self.start_gpu()
        for name in r"a\x2db.service", NAME, "\udcff", r"\xff", r"\x5cxff":
            self.busy(cgroup=self.cgroup(name))
        text = tool("export", "-n", 2).stdout
        self.assertCountEqual(
            re.findall(r'cgroup="/(.*?)"', text),
            [r"a\\x2db.service", NAME, r"\\xff", r"\\x5cxff", r"\\x5cx5cxff"])

        screen, terminal = os.openpty()
        self.addCleanup(os.close, terminal)
        self.start("export", "-n", 2, stdout=terminal)
        with open(screen) as lines:
            shown = next(line for line in lines if re.search(r'cgroup="/a[^"]*(\x1b|x1b)', line))
        self.assertIn(NAME_SHOWN.replace("\\", "\\\\"), shown)


class ReusedPid(ToolCase, TaskCase):
    def run_two(self, *arguments):
        """Returns the tool's output, and the PID that "first" and then "second" had."""
        running = self.start(*arguments)
        wait_until(lambda: "poll" in read(f"/proc/{running.process.pid}/stack"), "the tool to wait")
        pid = self.process(jobs(2, 20 * MS), name="first").finish().pid
        self.between = time.monotonic_ns()
        write("/proc/sys/kernel/ns_last_pid", pid - 1)
        second = self.process(f"{jobs(5, 20 * MS)} pause", name="second").advance()
        need(second.pid == pid, "a kernel thread took the PID first")
        self.gpu.wait_until_idle()
        # The last job's sample comes from a timer. A later job's cannot overtake it.
        self.process(jobs(5, 20 * MS), name="last").finish()
        return running.stop().stdout, pid

    @repeat_if_slow
    def test_a_timeline_has_tracks_for_each(self):
        pmu = self.start_gpu().pmu().name
        text, pid = self.run_two("timeline", "-o", "-")
        trace = parse_trace(text)
        for name, early in ("first", True), (f"second (pid {pid})", False):
            least, most = self.gpu.time(
                pid=pid, where=lambda job, early=early: (job.submitted < self.between) == early)
            self.assertBetween(least - 1000, integral(trace[name][f"{pmu} %"]) * 1e7, most + 1000)
            self.assertGreater(integral(trace[name]["cpu %"]), 0)

    @repeat_if_slow
    def test_top_has_a_row_for_each(self):
        self.start_gpu()
        text, pid = self.run_two("top", "--frame", "--interval", 3600)
        self.assertCountEqual(re.findall(rf" {pid} root .* %. (\w+) +- +(\w*)", text),
                              [("second", ""), ("first", "exited")])


class SharedDescriptor(ToolCase, TaskCase):
    def test_a_sleeper_is_not_charged_and_the_guess_is_marked(self):
        self.add_gpu()
        write(self.gpu.path / "power/control", "on")
        self.gpu.pmu()
        client = self.keep(self.gpu.open())
        records = self.records()

        def charged():
            """Returns who is charged for some jobs, each with whether the list was marked."""
            records.rows.clear()
            for _ in range(3):
                client.run(GFX, 20 * MS)
                records.catch_up()
            return {(process["pid"], row["processes_doubtful"]) for row in records.rows
                    for process in row["processes"] if process["percent"]}

        self.assertEqual(charged(), {(os.getpid(), False)})
        with subprocess.Popen(["sleep", "600"], pass_fds=[client.fd]) as sleeper:
            try:
                wait_until(lambda: "nanosleep" in read(f"/proc/{sleeper.pid}/stack"), "its sleep")
                charged()
                self.assertEqual(charged(), {(os.getpid(), True)})
            finally:
                sleeper.kill()
        charged()
        self.assertEqual(charged(), {(os.getpid(), False)})
