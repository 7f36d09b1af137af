# SPDX-License-Identifier: GPL-2.0
"""Time and memory by process and cgroup where a driver gives only rough loads, or nothing."""

import json
import subprocess
import time

from harness.case import MS, modprobe, quick, wait_until
from harness.export import POD, POD_CGROUP, PORT, ExportCase
from harness.feeder import Feeder
from harness.nvidia_case import NvidiaCase
from harness.rocm import Rocm
from harness.task import jobs
from harness.tool import metric, parse_metrics, runs, tool
from harness.web import request

GIB = 1 << 30
ANY = "any-engine-group"


def scrape():
    return parse_metrics(request(PORT).text)


def by_cgroup(metrics, name="cgroup_busy_seconds_total"):
    return {labels["cgroup"]: value for found, labels, value in metrics
            if found == f"gpu_pmu_{name}"}


class SleepersCase(ExportCase):
    # No stall of the host then makes a sample late.
    vm_options = ("--icount",)

    def assertAddUp(self, metrics, delta=1e-6):
        self.assertAlmostEqual(sum(by_cgroup(metrics).values()),
                               metric(metrics, "busy_seconds_total", engine=ANY), delta=delta)


class Nvidia(NvidiaCase, SleepersCase):
    def setUp(self):
        super().setUp()
        self.gpu = self.nvidia.plug()

    def two_workers_and_a_holder(self):
        """The driver's loads are a fifth too low. The truth is 60 and 20 %."""
        pids = [self.sleeper_in(name) for name in ("big", "small", POD_CGROUP)]
        self.gpu.add_process(pids[0], 2 * GIB, percent=60, seen_percent=48)
        self.gpu.add_process(pids[1], GIB, percent=20, seen_percent=16)
        self.gpu.add_process(pids[2], 70 * GIB)
        self.gpu.load(graphics=80)
        return pids

    @quick("6.12")
    def test_export_scales_the_loads_to_the_busy_time(self):
        self.feed(self.gpu)
        self.two_workers_and_a_holder()
        self.listen("--interval", 0.5)
        time.sleep(2)
        first = scrape()
        time.sleep(2)
        second = scrape()

        seconds = metric(second, "measured_seconds_total") - metric(first, "measured_seconds_total")
        truth = {"/big": 60, "/small": 20, f"/{POD_CGROUP}": 0, "other": 0, "unknown": 0}
        self.assertCountEqual(by_cgroup(second), truth)
        for path, percent in truth.items():
            rise = by_cgroup(second)[path] - by_cgroup(first)[path]
            self.assertAlmostEqual(100 * rise / seconds, percent, delta=1, msg=path)
            self.assertIsNotNone(metric(second, "cgroup_busy_seconds_total", cgroup=path,
                                        estimated="true"))
        self.assertAddUp(second)
        self.assertEqual(metric(second, "cgroup_memory_bytes", pod_uid=POD), 70 * GIB)

    def test_top_marks_them_in_every_format(self):
        big, small, holder = self.two_workers_and_a_holder()
        row, = json.loads(tool("top", "--json", "-n", 3).stdout.splitlines()[-1])["partitions"]
        self.assertEqual([(each["pid"], round(each["percent"]), each["memory_bytes"],
                           each["estimated"]) for each in row["processes"]],
                         [(big, 60, 2 * GIB, True), (small, 20, GIB, True),
                          (holder, 0, 70 * GIB, True)])
        self.assertAlmostEqual(row["processes_unknown_seconds"], 0)
        self.assertRegex(tool("top", "--frame", "-n", 3).stdout,
                         rf"\n  0 +{big} root +~(59\.\d|60\.\d) %  2048 MiB sleep ")

    def test_the_h100s_loads_come_within_four_points_of_its_truth(self):
        pids = [self.sleeper_in(name) for name in "ab"]
        replay = self.gpu.replay_processes(1, pids)
        self.listen("--interval", 1)
        replay.start()
        time.sleep(replay.capture.seconds + 2)
        metrics = scrape()
        self.assertAddUp(metrics)
        for name, truth in zip("ab", replay.capture.work_seconds):
            error = (by_cgroup(metrics)[f"/{name}"] - truth) / replay.capture.seconds
            print(f"# {truth} s of work were estimated {100 * error:+.1f} points off")
            self.assertLess(abs(error), 0.04)

    def test_work_that_no_load_explains_is_unknown(self):
        self.gpu.add_process(self.sleeper_in("light"), percent=1)
        self.gpu.add_process(self.sleeper_in("idle"))
        self.listen("--interval", 0.5)
        self.gpu.run(3000 * MS, graphics=100)
        time.sleep(1.5)
        metrics = scrape()
        self.assertAddUp(metrics)
        self.assertGreater(by_cgroup(metrics)["unknown"], 2.8)
        self.assertEqual(by_cgroup(metrics)["/idle"], 0)

    def test_the_hosts_pid_names_no_process_in_a_container(self):
        user = self.sleeper_in("user")
        self.gpu.add_process(user, 3 * GIB, percent=80)
        self.gpu.load(graphics=80)
        # An unrelated process there has the same number.
        container = ("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
                     f"echo {user - 1} >/proc/sys/kernel/ns_last_pid; tail -f /dev/null >&- 2>&- &"
                     f'[ $! = {user} ] && exec "$@"', "sh", "gpu-pmu")
        records = subprocess.check_output([*container, "top", "--json", "-n", "2"]).splitlines()
        process, = json.loads(records[-1])["partitions"][0]["processes"]
        self.assertEqual([process[key] for key in ("pid", "name", "user", "cgroup")], [None] * 4)
        self.assertEqual((round(process["percent"]), process["memory_bytes"]), (80, 3 * GIB))

        metrics = parse_metrics(subprocess.check_output([*container, "export"], text=True))
        self.assertEqual(by_cgroup(metrics, "cgroup_memory_bytes"),
                         {"other": 0, "unknown": 3 * GIB})
        self.assertCountEqual(by_cgroup(metrics), ("other", "unknown"))
        self.assertAddUp(metrics)

    def test_stat_estimates_the_time_of_its_processes(self):
        self.feed(self.gpu)
        big, small, _ = self.two_workers_and_a_holder()
        run, = runs("-p", small, "--duration", 10)
        row, = run["partitions"]
        self.assertTrue(row["command_estimated"])
        self.assertEqual(row["command_doubtful"], f"{ANY}-busy" in row["doubtful_events"])
        self.assertAlmostEqual(row["command_percent"], 20, delta=1)
        self.assertEqual([each["pid"] for each in row["processes"]][:2], [big, small])
        cgroups = {each["cgroup"]: each["gpu_seconds"] for each in row["cgroups"]}
        self.assertAlmostEqual(cgroups["/big"], 6, delta=0.2)
        self.assertRegex(tool("stat", "-p", small, "--duration", 2).stderr,
                         rf"(?s)these processes .* ~[\d.]+ %.* ~[\d.]+ s  process {big} sleep\n"
                         r".* ~[\d.]+ s  cgroup /small\n")

    def test_stat_gives_a_commands_child_all_of_its_late_time(self):
        stat = self.start("stat", "--json", "--", "sh", "-c", "sh -c 'echo $$; read go'; true",
                          stdin=subprocess.PIPE)
        child = int(stat.process.stdout.readline())
        self.gpu.add_process(child, percent=50, seen_percent=42)
        self.gpu.run(4000 * MS, graphics=50)
        self.gpu.remove_process(child)
        row, = json.loads(stat.finish().stderr)["partitions"]
        self.assertAlmostEqual(row["command_seconds"], 2, delta=0.05)
        self.assertFalse(row["command_doubtful"])

    def test_stat_marks_a_command_that_the_driver_never_saw(self):
        row, = runs("--", "sh", "-c", self.gpu.shell(100 * MS, graphics=100))[0]["partitions"]
        self.assertEqual((row["command_seconds"], row["command_doubtful"]), (0, True))

    def test_stat_marks_it_also_where_a_rival_takes_all_the_time(self):
        self.gpu.add_process(self.sleeper_in("rival"), percent=50)
        row, = runs("--", "sh", "-c", self.gpu.shell(2000 * MS, graphics=60))[0]["partitions"]
        self.assertEqual((row["command_seconds"], row["command_doubtful"]), (0, True))


class RocmQueues(SleepersCase):
    def test_their_time_is_unknown_and_the_schedulers_stays_placed(self):
        self.start_gpu()
        rocm = Rocm()
        firmware = rocm.add(self.gpu.name)
        modprobe("gpu_pmu_feed")
        self.keep(Feeder())
        holder = self.keep(rocm.start(self.sleeper_in(POD_CGROUP), queues=[firmware]))
        holder.use_memory(firmware, 70 * GIB)
        self.listen("--interval", 0.5)
        wait_until(lambda: metric(scrape(), "info", source="amdgpu-firmware"), "the takeover")

        firmware.load(50)
        game = self.process(jobs(20, 10 * MS, pause=40 * MS), cgroup=self.cgroup("game")).finish()
        time.sleep(2)
        firmware.load(0)
        time.sleep(1)
        metrics = scrape()
        self.assertAddUp(metrics, delta=0.02)
        self.assertTime(round(by_cgroup(metrics)["/game"] * 1e9), pid=game.pid)
        self.assertGreater(by_cgroup(metrics)["unknown"], 1.2)
        self.assertNotIn(f"/{POD_CGROUP}", by_cgroup(metrics))
        self.assertEqual(metric(metrics, "cgroup_memory_bytes", pod_uid=POD), 70 * GIB)
