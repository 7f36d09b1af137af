# SPDX-License-Identifier: GPL-2.0
"""Each figure of gpu-pmu is right, or is itself marked."""

import json
import os
import re
import shutil
import tempfile
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

from harness import feed, i915, rocm
from harness.case import MS, modprobe, quick, wait_until, write
from harness.feed import BUS, RENDER, SECOND, FeedCase
from harness.feeder import Feeder, fed_pmu
from harness.kbase import Kbase
from harness.screen import Screen
from harness.sim import DRIVER
from harness.task import TaskCase, jobs
from harness.timeline import SVG, integral, parse_trace, peak
from harness.tool import ToolCase, metric, parse_metrics, runs, tool

# The traffic on a loaded GPU's bus, in beats a millisecond.
BEATS = 1000


class SteadyFeeder(threading.Thread):
    """Writes a reading every self.period_ns. Its GPU is fully loaded while self.switch exists.

    self.busy_ns is the truth. self.counting names the events that it vouches for.
    """

    def __init__(self, device, period_ns):
        super().__init__()
        self.switch = Path(tempfile.mkdtemp()) / "switch"
        self.busy_ns, self.counting, self.period_ns = 0, (RENDER, BUS), period_ns
        self._device, self._closed = device, False
        self.start()

    def shell(self, seconds):
        return f": >{self.switch}; sleep {seconds}; rm {self.switch}"

    def run(self):
        sent_ns = sent_at = 0
        now = time.monotonic_ns()
        while not self._closed:
            started = self._device.poll(0.005) and self._device.request()[0] == feed.START
            before, now = now, time.monotonic_ns()
            self.busy_ns += (now - before) * self.switch.exists()
            if started or now - sent_at >= self.period_ns:
                ns = self.busy_ns - sent_ns
                self._device.send({RENDER: ns, BUS: ns * BEATS // MS}, counting=self.counting,
                                  time=now)
                sent_ns, sent_at = self.busy_ns, now

    def close(self):
        self._closed = True
        self.join()


class FedCase(ToolCase, FeedCase):
    def start_feeder(self, delay=250 * MS, period=100 * MS):
        self.gpu = self.keep(SteadyFeeder(self.feeder(delay=delay), period))


class Rows(FedCase):
    """The feeder doubts its bus, and nothing else. No stall reaches its delay."""

    quick_kernels = ("6.12",)

    def setUp(self):
        super().setUp()
        self.start_feeder(60 * SECOND)
        self.gpu.switch.touch()

    def test_top_marks_a_late_start_and_then_only_the_doubtful_event(self):
        def until(events):
            return records.until(
                lambda record: record["partitions"][0]["doubtful_events"] == events)[0]

        records = self.records()
        until([])
        for row in records.rows:
            self.assertTrue(row["render_group_percent"] or RENDER in row["doubtful_events"], row)
        self.gpu.counting = (RENDER,)
        until([BUS])
        self.assertEqual(until([BUS])["lost_samples"], 1)
        self.gpu.counting = (RENDER, BUS)
        self.assertEqual(until([])["lost_samples"], 0)


class Late(FedCase):
    """With time counted in instructions, no stall of the host makes the feeder overdue."""

    vm_options = ("--icount",)

    def stat(self, script):
        run, = runs("--", "sh", "-ec", script)
        return run["seconds"], run["partitions"][0]

    def assertRightAndClean(self, script):
        before = self.gpu.busy_ns
        elapsed, row = self.stat(script)
        truth = (self.gpu.busy_ns - before) / 1e9
        self.assertEqual((row["doubtful"], row["doubtful_events"]), (False, []))
        self.assertAlmostEqual(row["render_group_seconds"], truth, delta=0.001)
        self.assertAlmostEqual(row["render_group_percent"], 100 * truth / elapsed, delta=0.2)
        self.assertAlmostEqual(row["memory_read_bytes_per_second"] * elapsed,
                               truth * 1000 * BEATS * feed.BEAT, delta=1000)
        return row

    def test_stat_gives_a_share_of_the_commands_own_time(self):
        self.start_feeder()
        row = self.assertRightAndClean(f"sleep 0.4; {self.gpu.shell(2)}")
        self.assertGreater(row["render_group_seconds"], 1.99)
        self.assertRightAndClean(self.gpu.shell(0.05))
        self.assertEqual(self.assertRightAndClean("true")["render_group_seconds"], 0)

    def test_stat_leaves_out_what_was_on_its_way_to_another_reader(self):
        self.start_feeder(1200 * MS, SECOND)
        self.keep(self.pmu.group(RENDER, BUS))
        # The reading that holds this work comes well after stat has opened its events.
        self.gpu.switch.touch()
        time.sleep(0.1)
        self.gpu.switch.unlink()
        time.sleep(0.01)
        self.assertRightAndClean(self.gpu.shell(0.5))

    def test_stat_doubts_a_count_that_holds_other_work(self):
        self.start_feeder()
        self.gpu.switch.touch()
        _, row = self.stat("sleep 1")
        self.assertEqual((row["doubtful"], row["doubtful_events"]), (True, [RENDER, BUS]))
        self.assertBetween(90, row["render_group_percent"], 100.5)

    def test_stat_takes_a_steady_load_off_its_wait(self):
        self.start_feeder()
        self.gpu.switch.touch()
        for seconds, doubtful in ((2, [RENDER, BUS]), (30, [])):
            run, = runs("--delay", 0.3, "--duration", seconds)
            row, = run["partitions"]
            self.assertAlmostEqual(row["render_group_seconds"], seconds, delta=0.02)
            self.assertEqual(row["doubtful_events"], doubtful)

    def test_stat_doubts_work_from_just_before_its_delay_ends(self):
        self.start_feeder()
        run, = runs("--delay", 1, "--", "sh", "-c", f"sleep 0.9; {self.gpu.shell(0.08)}; sleep 2")
        self.assertIn("render_group_seconds", run["partitions"][0]["doubtful_fields"])

    def test_stat_doubts_work_that_outlasts_the_command(self):
        self.start_feeder()
        _, row = self.stat(f"({self.gpu.shell(0.7)}) >/dev/null 2>&1 & sleep 0.5")
        self.assertIn(RENDER, row["doubtful_events"])
        self.assertLess(row["render_group_percent"], 100)

    def test_every_format_marks_only_the_doubtful_event(self):
        self.start_feeder()
        self.gpu.switch.touch()
        self.gpu.counting = (RENDER,)
        text = tool("top", "--frame", "-n", 3, "-i", 0.3).stdout
        self.assertRegex(text, r"render-group +[\d.]+ %  \[█+\] !!█\n")
        self.assertRegex(text, r"memory-read +[\d.]+ MB/s! .* !!!\n")

        metrics = parse_metrics(tool("export", "-n", 10, "-i", 0.15).stdout)
        self.assertEqual(metric(metrics, "doubtful_seconds_total", event=BUS, bus="memory-read"),
                         metric(metrics, "measured_seconds_total"))
        self.assertBetween(0.1, metric(metrics, "doubtful_seconds_total", engine="render-group"),
                           0.35)

        trace = parse_trace(tool("timeline", "-o", "-", "-d", 1).stdout)
        title, tracks = next(iter(trace.items()))
        self.assertIn("[up to 0.5 s late]", title)
        self.assertAlmostEqual(integral(tracks["memory-read-doubtful flag"]), 1, delta=0.02)
        start = integral(tracks["render-group-doubtful flag"])
        self.assertBetween(0.05, start, 0.15)
        self.assertGreater(integral(tracks["render-group %"]), 98 * (1 - start))

        plot = ElementTree.fromstring(tool("timeline", "--svg", "-o", "-", "-d", 1).stdout)
        render, bus = (int(box.get("width")) for box in plot.findall(f"{SVG}rect[@class='lost']"))
        self.assertLess(5 * render, bus)

        self.gpu.switch.unlink()
        _, row = self.stat(self.gpu.shell(0.3))
        self.assertEqual(row["doubtful_events"], [BUS])


class Union(ToolCase):
    vm_options = ("--icount",)

    def test_engines_in_lockstep_mark_only_their_union(self):
        i915.load_driver()
        modprobe("gpu_pmu_i915")
        gpu = self.keep(i915.Gpu(0, **i915.TIGER_LAKE))
        gpu.bind()
        gpu.pmu()
        work = ("--", "sh", "-c", f"{gpu.shell('load', 'rcs0,vcs0', MS // 2, MS, 0)}; sleep 1;"
                                  f"{gpu.shell('stop', 'rcs0,vcs0')}")
        row, = runs(*work)[0]["partitions"]
        self.assertEqual(row["doubtful_events"], ["any-engine-group-busy"])
        self.assertAlmostEqual(row["render_group_seconds"] * 1e9, gpu.truth()[RENDER], delta=MS)
        self.assertEqual(re.findall(r"(\S+) .*%!", tool("stat", *work).stderr),
                         ["any-engine-group"])


class KbaseCase(ToolCase):
    def setUp(self):
        super().setUp()
        self.gpu = self.keep(Kbase()).plug()
        modprobe("gpu_pmu_kbase")

    def feed(self):
        modprobe("gpu_pmu_feed")
        self.keep(Feeder())
        fed_pmu(self.gpu.name)


class Unfed(KbaseCase):
    def test_stat_names_the_missing_feeder_and_wakes_no_gpu(self):
        wait_until(lambda: not tool("list", check=False).returncode, "the PMU")
        before = self.gpu.truth()
        row, = runs("true")[0]["partitions"]
        self.assertEqual((row["doubtful"], row["feeder_missing"], row["memory_read_bytes"]),
                         (True, True, None))
        self.assertIn("'gpu-pmu feed' is not running", tool("stat", "true").stderr)
        for name in "opens", "power-ons":
            self.assertEqual(self.gpu.truth()[name], before[name])
        self.feed()
        self.assertFalse(runs("true")[0]["partitions"][0]["feeder_missing"])


class EvenRelease(KbaseCase):
    vm_options = ("--icount",)

    def test_a_timeline_of_steady_traffic_has_no_false_peak(self):
        self.feed()
        work = self.gpu.shell(1, SECOND, beats={"memory-read": 2 * 10**9 // 16})
        tracks, *_ = parse_trace(tool("timeline", "-o", "-", "--rate", 1000, "--", "sh", "-c",
                                      f"sleep 0.1; {work}; sleep 0.1").stdout).values()
        traffic = tracks["memory-read bytes/s"]
        self.assertAlmostEqual(integral(traffic), 2e9, delta=1e4)
        self.assertBetween(1.98e9, peak(traffic), 2.2e9)


class Tasks(ToolCase, TaskCase):
    UNSEEN = ["rocm-queues", "user-mode-queues", "direct-ring-submissions"]

    def test_work_that_only_the_partition_sees_marks_every_task_figure(self):
        self.start_gpu()
        row, = runs("true")[0]["partitions"]
        self.assertEqual((row["command_doubtful"], row["command_unseen"]), (False, self.UNSEEN))

        kfd = rocm.Rocm()
        firmware = kfd.add(self.gpu.name)
        modprobe("gpu_pmu_feed")
        self.keep(Feeder())
        self.keep(self.gpu.pmu().open(RENDER))
        self.keep(kfd.start(os.getpid(), queues=[firmware]))
        firmware.load(12)
        wait_until(lambda: "amdgpu-firmware" in tool("list").stdout, "the firmware's figure")
        words = " ".join(self.UNSEEN)

        row, = runs("true")[0]["partitions"]
        self.assertEqual((row["command_doubtful"], row["command_unseen"]), (True, self.UNSEEN))
        self.assertRegex(tool("stat", "true").stderr, rf"this command .*%!\n +\[unseen: {words}\]")

        row, = self.records().catch_up()
        self.assertEqual((row["processes_doubtful"], row["processes_unseen"]), (True, self.UNSEEN))
        self.assertIn(f"GPU 0: [unseen: {words}]", tool("top", "--frame", "-i", 0.05).stdout)

        metrics = parse_metrics(tool("export", "-i", 0.05).stdout)
        self.assertEqual(metric(metrics, "cgroup_unseen", kind="rocm-queues"), 1)
        self.assertEqual(metric(metrics, "cgroup_lost_samples_total"), 1)

        trace = parse_trace(tool("timeline", "-o", "-", "-d", 0.05).stdout)
        title, tracks = next(iter(trace.items()))
        self.assertIn(f"[unseen in processes: {words}]", title)
        self.assertEqual([value for _, value in tracks["task-lost-samples flag"]], [1, 0])

    def test_a_program_that_gains_privilege_never_reads_a_clean_zero(self):
        name, *arguments = self.start_gpu().program(jobs(2, 10 * MS))
        program = shutil.copy(shutil.which(name), tempfile.mkdtemp())
        row, = runs("--", program, *arguments)[0]["partitions"]
        self.assertFalse(row["command_doubtful"])

        os.chown(program, 0, 65534)
        os.chmod(program, 0o2755)
        for wrapper in (), ("sh", "-c", '"$@"; true', "sh"):
            row, = runs("--", *wrapper, program, *arguments)[0]["partitions"]
            self.assertGreater(row["render_group_seconds"], 0.019)
            self.assertTrue(row["command_doubtful"], row)


class Npu(ToolCase, TaskCase):
    def test_every_command_shows_its_compute_time(self):
        program = self.start_gpu("rocket").program(f"run 0 {20 * MS}")
        self.assertNotIn(RENDER, tool("list").stdout)

        row, = runs("--", *program)[0]["partitions"]
        self.assertEqual((row["render_group_seconds"], row["doubtful"]), (None, False))
        self.assertTime(round(row["command_seconds"] * 1e9))
        self.assertGreater(row["compute_seconds"], 0.019)

        tracks, *_ = parse_trace(tool("timeline", "-o", "-", "--", *program).stdout).values()
        self.assertGreater(integral(tracks["compute %"]), 1.9)
        self.assertNotIn("render-group %", tracks)
        self.assertIn(">compute<", tool("timeline", "--svg", "-o", "-", "-d", 0.01).stdout)

        self.client(self.gpu).hold()
        metrics = parse_metrics(tool("export", "-i", 0.05).stdout)
        self.assertGreater(metric(metrics, "busy_seconds_total", engine="compute"), 0.04)
        self.assertIsNone(metric(metrics, "busy_seconds_total", engine="render-group"))
        self.keep(Screen("-i", 0.1, rows=8)).wait_for(
            lambda text: "compute" in text and "█" * 10 in text, "a full bar")


class Detached(ToolCase):
    @quick("6.12")
    def test_a_pmu_whose_name_begins_anothers_has_no_events(self):
        sims = self.load_sim(gpus=2, partitions=6)
        write(DRIVER / "unbind", sims[1]["gpu_device"])
        self.assertRegex(tool("list", "-D", 1).stdout, r"state +detached\n +events +none\n")
        row, = json.loads(tool("list", "--json", "-D", 1).stdout)["partitions"]
        self.assertEqual(row["events"], [])
        row = runs("-e", RENDER, "true")[0]["partitions"][1]
        self.assertEqual((row["pmu"], row["render_group_seconds"]), ("gpu_pmu_1", None))
