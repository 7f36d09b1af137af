# SPDX-License-Identifier: GPL-2.0
"""A plain user's gpu-pmu without perf, against the stand-ins' truth and the figures with perf."""

import json
import os
import signal
import subprocess
import time
from unittest import mock

from harness import nvidia
from harness.case import MS, loaded_modules, modprobe, quick, read, since, wait_until, write
from harness.feeder import Feeder
from harness.pmu import wait_for_pmu
from harness.rocm import Rocm
from harness.sched import Gpu
from harness.task import TaskCase, jobs
from harness.tool import NOBODY, PARANOID, Records, ToolCase, metric, parse_metrics, tool
from harness.web import request, wait_for_server

PORT = 9836
SECOND = 1000 * MS
RENDER = "render-group-busy"


class DirectCase(ToolCase):
    def stat(self, work, truth, **user):
        """Returns the rows and the truth of the first run around work() that has no mark."""
        def attempt():
            stat = self.start("stat", "--json", "--", "sh", "-c", "echo; read line; true",
                              stdin=subprocess.PIPE, **user)
            self.assertEqual(stat.process.stdout.readline(), "\n")
            before = truth()
            work()
            done = since(truth(), before)
            rows = json.loads(stat.finish().stderr)["partitions"]
            return not any(row["doubtful_events"] for row in rows) and (rows, done)
        return wait_until(attempt, "a run without a mark")

    def clean_rows(self, records, count):
        """Returns the first partition's rows of that many unmarked intervals in a row."""
        rows = []

        def enough(record):
            row = record["partitions"][0]
            rows[:] = [] if row["doubtful_events"] else [*rows, row]
            return len(rows) == count
        records.until(enough)
        return rows

    def assertSteady(self, percent, **user):
        """top at an interval below the feeder's period, and export, under a steady load."""
        records = self.keep(Records(**user))
        rows = self.clean_rows(records, 30)
        self.assertAlmostEqual(sorted(row["render_group_percent"] for row in rows)[15], percent,
                               delta=percent / 10)
        self.assertLess(max(row["render_group_percent"] for row in rows), 1.7 * percent)
        # NVML names processes once in its period, which is longer than a row.
        listing = [row for row in rows if row["processes"]] or rows
        records.stop()

        exporter = self.start("export", "--listen", PORT, **user)
        wait_for_server(PORT)

        def scrape():
            metrics = parse_metrics(request(PORT).text)
            return {"busy": metric(metrics, "busy_seconds_total", engine="render-group"),
                    "doubt": metric(metrics, "doubtful_seconds_total", event=RENDER),
                    "time": metric(metrics, "measured_seconds_total")}

        def clean_load():
            before = scrape()
            time.sleep(2)
            rise = since(scrape(), before)
            return not rise["doubt"] and [100 * rise["busy"] / rise["time"]]
        self.assertAlmostEqual(wait_until(clean_load, "no doubt")[0], percent, delta=percent / 10)
        metrics = parse_metrics(request(PORT).text)
        self.assertEqual(exporter.stop().returncode, 0)
        return listing[-1], metrics

    def feed(self, gpu):
        modprobe("gpu_pmu_feed")
        self.keep(Feeder())
        return wait_for_pmu(gpu.name)

    def set_paranoia(self, level):
        self.addCleanup(write, PARANOID, read(PARANOID))
        write(PARANOID, level)


class NvidiaCase(DirectCase):
    def setUp(self):
        super().setUp()
        self.nvidia = nvidia.Nvidia()
        self.enterContext(mock.patch.dict(os.environ, nvidia.environment()))
        # Energy is marked unless timers are punctual, so test_nvidia_events.py has its tests.
        self.gpu = self.nvidia.plug(energy=False)
        self.assertNotIn("gpu_pmu", loaded_modules())

    def tearDown(self):
        self.assertEqual(self.nvidia.truth()["misuses"], 0)

    def assertStat(self, **user):
        (row,), truth = self.stat(lambda: self.gpu.run(SECOND, graphics=50, dram=20),
                                  self.gpu.truth, **user)
        # A sample that misses a refresh of the GPU's counters can cost a ninth of this work.
        self.assertAlmostEqual(row["render_group_seconds"] * 1e9 / truth["graphics-ns"], 1,
                               delta=0.11)
        self.assertAlmostEqual(row["memory_bytes"] / truth["bytes"], 1, delta=0.11)
        return row


class Quick(NvidiaCase):
    quick_kernels = ("6.12",)

    def test_stat_with_no_module(self):
        row = self.assertStat(**NOBODY)
        self.assertEqual((row["pmu"], row["device"], row["source"]), (None, self.gpu.name, "nvml"))


class Nvidia(NvidiaCase):
    def test_list_is_that_of_the_pmus_and_names_the_gpus_that_need_modules(self):
        split = self.nvidia.plug(mig=True)
        split.create(2, 4, 4), split.create(13, 1, 1)
        modprobe("model_sched")
        other = Gpu("panfrost")
        result = tool("list", "--json", **NOBODY)
        self.assertEqual(result.stderr,
                         f"gpu-pmu: no GPU has a PMU, so reading {self.gpu.name}, {split.name} "
                         f"directly; 'sudo gpu-pmu load' is needed for {other.name}\n")
        self.assertRegex(tool("list", "-D", 2, **NOBODY).stdout,
                         rf"\Adirect_2\n  device +{split.name}\n  partition +13\n")
        self.assertEqual(self.nvidia.truth()["clients"], 0)

        self.feed(self.gpu)
        wait_for_pmu(split.name, 13)
        self.assertEqual(json.loads(result.stdout)["partitions"],
                         [{**row, "pmu": None}
                          for row in json.loads(tool("list", "--json").stdout)["partitions"]])

    def test_top_and_export_give_what_they_give_through_perf(self):
        self.gpu.load(graphics=60)
        self.gpu.add_process(os.getpid(), percent=60)
        direct, metrics = self.assertSteady(60, **NOBODY)
        self.assertEqual((direct["pmu"], [each["pid"] for each in direct["processes"]]),
                         (None, [os.getpid()]))
        self.assertEqual(metric(metrics, "temperature_celsius", sensor="gpu"),
                         self.gpu.traits.celsius)
        self.assertIn("directly\ndirect_0", tool("top", "--frame", "-i", 0.1, **NOBODY).stdout)

        self.feed(self.gpu)
        fed, fed_metrics = self.assertSteady(60)
        self.assertEqual({key for key in fed if fed[key] is None} | {"pmu"},
                         {key for key in direct if direct[key] is None})
        self.assertEqual([(name, labels) for name, labels, _ in metrics],
                         [(name, {key: value for key, value in labels.items() if key != "pmu"})
                          for name, labels, _ in fed_metrics])

    def test_without_the_right_to_perf(self):
        self.feed(self.gpu)
        self.assertEqual(self.assertStat()["pmu"], "gpu_pmu_0")
        self.assertIsNone(self.assertStat(**NOBODY)["pmu"])
        self.assertRegex(tool("export", "-D", "gpu_pmu_0", "-i", 0.1, **NOBODY).stderr,
                         rf"\Agpu-pmu: no permission .* reading {self.gpu.name} directly.*\n\Z")

    def test_timeline(self):
        self.gpu.load(graphics=60)

        def clean_figures():
            events = json.loads(tool("timeline", "-o", "-", "-d", 2, **NOBODY).stdout)
            tracks = {name: [(event["ts"], *event["args"].values())
                             for event in events["traceEvents"] if event["name"] == name]
                      for name in ("render-group", "render-group-doubtful")}
            (_, first), (clean_at, _), *later = tracks["render-group-doubtful"]
            self.assertEqual(first, 1)
            points = [point for point in tracks["render-group"] if point[0] > clean_at]
            return len(later) == 1 and len(points) > 2 and points
        points = wait_until(clean_figures, "a timeline with no mark but at its start")
        area = sum(value * (end - begin) for (begin, value), (end, _) in zip(points, points[1:]))
        self.assertAlmostEqual(area / (points[-1][0] - points[0][0]), 60, delta=8)

    def test_a_failing_library_and_a_stall_are_marked(self):
        self.gpu.load(graphics=60)
        records = self.keep(Records(**NOBODY))
        for row in self.clean_rows(records, 3) and records.rows:
            self.assertTrue(row["render_group_percent"] or RENDER in row["doubtful_events"], row)

        self.gpu.fail("nvmlGpmSampleGet", nvidia.UNKNOWN)
        records.until(lambda record: record["partitions"][0]["lost_samples"])
        for _ in range(20):
            self.assertIn(RENDER, records.next()[0]["doubtful_events"])
        self.gpu.fail("nvmlGpmSampleGet", 0)
        self.clean_rows(records, 3)

        records.process.send_signal(signal.SIGSTOP)
        time.sleep(1.5)
        records.process.send_signal(signal.SIGCONT)
        row, = records.until(lambda record: record["partitions"][0]["seconds"] > 1.2)
        self.assertIn(RENDER, row["doubtful_events"])

    def test_a_gpu_goes_and_returns(self):
        records = self.keep(Records(**NOBODY))
        self.gpu.unbind()
        records.until(lambda record: not record["partitions"])
        self.gpu.bind()
        self.gpu.load(graphics=60)
        records.until(lambda record: any(row["render_group_percent"]
                                         for row in record["partitions"]))

    def test_an_idle_gpu_suspends_and_stays_so(self):
        self.gpu.allow_suspend()
        self.start("export", "--listen", PORT, "-i", 0.1, **NOBODY)
        wait_for_server(PORT)
        self.gpu.run(SECOND, graphics=60)
        self.gpu.wait_for_suspend()
        wait_until(lambda: metric(parse_metrics(request(PORT).text), "suspended_seconds_total") > 1,
                   "time suspended")
        before = self.gpu.truth()
        time.sleep(1)
        self.assertIsNone(metric(parse_metrics(request(PORT).text), "power_watts"))
        self.assertEqual(since(self.gpu.truth(), before)["queries"], 0)

    def test_the_reason_why_it_cannot_be_read(self):
        self.nvidia.mismatch()
        self.assertFails(tool("top", "--json", check=False, **NOBODY),
                         f"no GPU has a PMU; {self.gpu.name}: .*does not match the loaded driver")


class Amd(DirectCase):
    def setUp(self):
        super().setUp()
        modprobe("model_sched")
        self.rocm = Rocm()
        self.gpu = self.rocm.add(Gpu("amdgpu").name)

    def assertStat(self, **user):
        def work():
            self.gpu.load(60)
            time.sleep(1.5)
            self.gpu.load(0)
        (row,), truth = self.stat(work, self.gpu.truth, **user)
        self.assertAlmostEqual(row["render_group_seconds"] * 1e9, truth["busy-ns"], delta=150 * MS)
        return row["pmu"], row["source"], row["method"]

    def test_with_no_module_and_through_perf(self):
        self.keep(self.rocm.start(os.getpid(), [self.gpu]))
        self.assertEqual(self.assertStat(**NOBODY), (None, "amdgpu-firmware", "sampled"))
        self.gpu.load(40)
        row, metrics = self.assertSteady(40, **NOBODY)
        self.assertEqual([each["pid"] for each in row["processes"]], [os.getpid()])
        self.assertEqual(metric(metrics, "power_watts"), 87)

        self.feed(self.gpu)
        self.assertSteady(40)
        self.gpu.load(0)
        self.assertEqual(self.assertStat(), ("gpu_pmu_0", "amdgpu-firmware", "sampled"))

    def test_a_reading_that_is_late_but_not_overdue_leaves_no_unmarked_gap(self):
        self.keep(self.rocm.start(os.getpid(), [self.gpu]))
        self.gpu.load(40)
        records = self.keep(Records(**NOBODY))
        self.clean_rows(records, 10)
        records.rows.clear()
        records.process.send_signal(signal.SIGSTOP)
        time.sleep(0.17)
        records.process.send_signal(signal.SIGCONT)
        self.clean_rows(records, 10)
        for row in records.rows:
            if RENDER not in row["doubtful_events"]:
                self.assertGreater(row["render_group_percent"], 0.9 * 40, row)

    def test_it_does_not_stand_by_for_a_pmu_that_we_may_not_read(self):
        modprobe("gpu_pmu_sched")
        wait_for_pmu(self.gpu.name)
        self.gpu.hold()
        self.addCleanup(self.gpu.hold, False)
        write(self.gpu.sysfs / "power/control", "on")
        self.assertEqual(self.assertStat(**NOBODY), (None, "amdgpu-firmware", "sampled"))


class OwnTime(DirectCase, TaskCase):
    @quick("6.12")
    def test_a_plain_user_gets_the_commands_own_time_wherever_perf_would(self):
        self.start_gpu()
        os.chmod(self.gpu.node(), 0o666)
        program = self.gpu.program(f"child {{ {jobs(5, 10 * MS)} }} {jobs(5, 10 * MS)}")
        self.set_paranoia(2)
        run = json.loads(tool("stat", "--json", "--", *program, **NOBODY).stderr)
        row, = run["partitions"]
        self.gpu.wait_until_idle()
        self.assertTime(round(row["command_seconds"] * 1e9))
        self.assertEqual((row["render_group_seconds"], row["error"]), (None, "Permission denied"))
        self.assertRegex(run["note"], "^no permission")
        self.assertRegex(tool("stat", "--", *program, **NOBODY).stderr,
                         r"\Agpu-pmu: no permission.*\n\n.*cannot count.*\n  this command +0\.")

        write(PARANOID, 3)
        self.assertFails(tool("stat", "true", check=False, **NOBODY), "no permission")
