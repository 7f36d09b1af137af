# SPDX-License-Identifier: GPL-2.0
"""Cgroups that perf's own hierarchy does not tell apart, and those outside our namespace."""

import json
import os
import subprocess

from harness.case import MS, read, run, wait_until, write
from harness.export import POD_CGROUP, PORT, ExportCase
from harness.task import CGROUPS, jobs
from harness.tool import metric, parse_metrics
from harness.web import request


class Hierarchies(ExportCase):
    # This gives it a guest of its own. No other test may have enabled a controller before it.
    vm_options = ("--qemu", "-name", "--qemu", "untouched-cgroups")

    def assertEachJobHasASeries(self, hierarchy, names):
        def seconds(path):
            return metric(parse_metrics(request(PORT).text), "cgroup_busy_seconds_total",
                          cgroup=path) or 0

        exporter, records = self.listen(), self.records()
        for number, name in enumerate(names, 1):
            job = self.process(f"{jobs(number, 20 * MS)} pause")
            (hierarchy / name).mkdir(parents=True)
            write(hierarchy / name / "cgroup.procs", job.pid)
            job.advance()
            least = self.gpu.time(pid=job.pid).least
            wait_until(lambda name=name, least=least: round(seconds(f"/{name}") * 1e9) >= least,
                       "the job's time")
            self.assertTime(round(seconds(f"/{name}") * 1e9), pid=job.pid)
            records.catch_up()
            self.assertEqual({each["cgroup"] for row in records.rows for each in row["processes"]
                              if each["pid"] == job.pid}, {f"/{name}"})
            job.finish()

        # It has gone before the exporter reads its samples.
        self.process(jobs(1, 20 * MS)).finish()
        wait_until(lambda: seconds("unknown"), "the time of a job that cannot be asked")
        self.assertEqual(seconds("/"), 0)
        exporter.stop()
        records.stop()

    def test_version_2_with_no_controller_and_then_slurms_version_1(self):
        self.start_gpu()
        run("mount", "-t", "cgroup2", "none", CGROUPS)
        self.assertEqual(read(CGROUPS / "cgroup.subtree_control"), "")
        self.assertEachJobHasASeries(CGROUPS, ("one", "two/step"))
        run("umount", CGROUPS)

        run("mount", "-t", "tmpfs", "none", CGROUPS)
        for controller in "perf_event", "freezer":
            (CGROUPS / controller).mkdir()
            run("mount", "-t", "cgroup", "-o", controller, "none", CGROUPS / controller)
        self.assertEachJobHasASeries(CGROUPS / "freezer",
                                     [f"slurm/uid_1000/job_{number}/step_0" for number in (7, 8)])


class Namespace(ExportCase):
    def test_a_holders_path_is_the_hosts_in_a_container(self):
        self.start_gpu()
        write("/sys/module/model_sched/parameters/client_kib", 4)
        paths = {self.process("", cgroup=self.cgroup(path)).pid: f"/{path}"
                 for path in (POD_CGROUP, "kubepods.slice/watcher", "system.slice/other")}
        paths[self.process("").pid] = "/"
        own = CGROUPS / self.cgroup("kubepods.slice/watcher/container") / "cgroup.procs"
        record = subprocess.check_output(
            ["unshare", "--cgroup", "gpu-pmu", "top", "--json", "-n", "1", "-i", "0.05"],
            preexec_fn=lambda: write(own, os.getpid()))
        self.assertEqual({each["pid"]: each["cgroup"]
                          for each in json.loads(record)["partitions"][0]["processes"]}, paths)
