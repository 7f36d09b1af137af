# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu export under a real Prometheus, and in a container.

tests/host/test_monitoring.py fetches the programs, and runs these in a guest of their own.
"""

import json
import os
import re
import shutil
import tempfile
import urllib.parse
from pathlib import Path

from harness.case import MS, TOP, modprobe, read, run, wait_until, write
from harness.export import NODE_EXPORTER, POD, POD_CGROUP, PORT, ExportCase, PackagedCase
from harness.sim import DRIVER, HOUR_MS, RENDER
from harness.task import CGROUPS, FOREVER, jobs
from harness.tool import HOSTILE_NAME, PARANOID, metric
from harness.web import LOOPBACK, request, wait_for_server

SHIPPED = TOP / "tools/gpu-pmu/monitoring"
PROMETHEUS, SECOND_PORT = 9090, PORT + 1
# What Grafana puts in for the dashboard's variables.
VARIABLES = {"$instance": ".*", "$device": ".*", "$__rate_interval": "20s"}


def ask(what, **parameters):
    answer = json.loads(
        request(PROMETHEUS, f"/api/v1/{what}?{urllib.parse.urlencode(parameters)}").text)
    assert answer["status"] == "success", answer
    return answer["data"]


def fill_in(expression):
    return re.sub(r"\$\w+", lambda variable: VARIABLES[variable[0]], expression)


def query(expression):
    """Returns a list of (labels, value)."""
    return [(series["metric"], float(series["value"][1]))
            for series in ask("query", query=fill_in(expression))["result"]]


def values(expression, **labels):
    return [value for has, value in query(expression) if labels.items() <= has.items()]


def alerts():
    """Returns the labels of each rule's pending and firing alerts."""
    rules = ask("rules")["groups"][0]["rules"]
    assert not any(rule["health"] == "err" for rule in rules), rules
    return {rule["name"]: [{**alert["labels"], **alert["annotations"]} for alert in rule["alerts"]]
            for rule in rules}


class Queries(PackagedCase):
    def prometheus(self, *ports):
        directory = Path(tempfile.mkdtemp())
        (directory / "settings.yml").write_text(json.dumps({
            "global": {"scrape_interval": "3s", "evaluation_interval": "3s"},
            "rule_files": [str(SHIPPED / "alerts.yml")],
            "scrape_configs": [{"job_name": "gpu", "static_configs": [
                {"targets": [f"{LOOPBACK}:{port}" for port in ports]}]}]}))
        self.background(self.program("prometheus"), f"--config.file={directory}/settings.yml",
                        f"--storage.tsdb.path={directory}/data",
                        f"--web.listen-address={LOOPBACK}:{PROMETHEUS}")
        wait_for_server(PROMETHEUS, "/-/ready")

    def check_dashboard(self):
        dashboard = json.loads(read(SHIPPED / "dashboard.json"))
        panels = {panel["title"]: [target["expr"] for target in panel["targets"]]
                  for panel in dashboard["panels"]}
        for expressions in panels.values():
            for expression in expressions:
                wait_until(lambda: query(expression), expression)
        for variable in dashboard["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            self.assertTrue(ask(f"label/{label}/values", **{"match[]": fill_in(series)}))

        ours = {"instance": f"{LOOPBACK}:{PORT}", "device": "gpu_pmu_sim.0"}
        load, = values(*panels["Load"], **ours, engine="render-group")
        print(f"# the dashboard gave {100 * load:.3f} % for a load of 64.2 %")
        self.assertAlmostEqual(load, 0.642, delta=0.005)
        # A stall of the guest can cost a wrap of the bus's counter, until it leaves the window.
        wait_until(lambda: abs(sum(values(*panels["Bus traffic"], **ours, bus="memory-read"))
                               - 16e6) < 0.2e6, "the true traffic")
        self.assertTrue(values(*panels["Busiest pods"], pod_uid=POD))
        self.assertTrue(values(*panels["GPUs"], device=HOSTILE_NAME))

    def test_the_dashboard_and_every_alert(self):
        self.load_sim(gpus=2, slots=5)
        for event, amount in (RENDER, 642_000), ("memory-read-bytes", 16_000):
            self.background("sh", "-c", self.sim.command(event, HOUR_MS * amount, HOUR_MS))
        self.start_gpu()
        modprobe("model_named", percent=100)
        self.export().close()
        self.directory.chmod(0o755)
        self.node_exporter(self.directory)
        self.listen("--cgroups", 1)
        second = self.listen("--device", self.sim.name, port=SECOND_PORT)
        self.process(jobs(FOREVER, 50 * MS), cgroup=self.cgroup(POD_CGROUP)).go()
        self.prometheus(PORT, SECOND_PORT, NODE_EXPORTER)
        self.check_dashboard()

        raised = set()

        def expect(name, **labels):
            labels = {"instance": f"{LOOPBACK}:{PORT}", **labels}

            def found():
                return [alert for alert in alerts()[name] if labels.items() <= alert.items()]

            alert, = wait_until(found, name)
            self.assertIn(labels["instance"], alert["summary"])
            raised.add(name)

        quiet = {name for name, active in alerts().items() if not active}
        self.assertLessEqual({"GpuPmuDetached", "GpuPmuCountersReset"}, quiet)
        # Only the simulator has jobs that are older than the exporter, and so in no cgroup.
        expect("GpuPmuCgroupsIncomplete", device="gpu_pmu_sim.0")
        self.assertEqual({alert["device"] for alert in alerts()["GpuPmuCgroupsIncomplete"]},
                         {"gpu_pmu_sim.0"})
        self.sim.fault("reset")
        self.process(jobs(3, MS), cgroup=self.cgroup("one-too-many")).finish()
        write(DRIVER / "unbind", "gpu_pmu_sim.1")
        second.stop()
        expect("GpuPmuCountersReset", device="gpu_pmu_sim.0")
        expect("GpuPmuLostSamples", device="gpu_pmu_sim.0")
        expect("GpuPmuCgroupsIncomplete", cgroup="other")
        expect("GpuPmuDetached", device="gpu_pmu_sim.1")
        expect("GpuPmuMissing", instance=f"{LOOPBACK}:{SECOND_PORT}")
        expect("GpuPmuNoSlot", device="gpu_pmu_sim.0", event="tile-write-bytes")
        expect("GpuPmuSaturated", device=HOSTILE_NAME)
        expect("GpuPmuStale", instance=f"{LOOPBACK}:{NODE_EXPORTER}", device="gpu_pmu_sim.0")
        self.assertEqual({alert["instance"] for alert in alerts()["GpuPmuStale"]},
                         {f"{LOOPBACK}:{NODE_EXPORTER}"})
        self.assertNotIn("gpu_pmu_sim.0",
                         [alert["device"] for alert in alerts()["GpuPmuSaturated"]])
        self.assertEqual(raised, set(alerts()))


class Container(ExportCase):
    """What Documentation/containers.rst asks of a runtime, given straight to runc."""

    kernels = ()

    def bundle(self, capabilities, host_cgroups=True, **linux):
        """Returns the command that runs the exporter. Its file is self.path."""
        bundle = Path(tempfile.mkdtemp())
        for name in "root", "out":
            (bundle / name).mkdir()
        for name in "bin", "lib", "lib64":
            (bundle / "root" / name).symlink_to(f"usr/{name}")
        self.path = bundle / "out/gpu.prom"

        def bind(source, destination, mode="ro"):
            return {"source": str(source), "destination": destination, "options": ["bind", mode]}

        (bundle / "config.json").write_text(json.dumps({
            "ociVersion": "1.0.2",
            "root": {"path": "root", "readonly": True},
            "process": {
                "args": ["/gpu-pmu", "export", "-o", "/out/gpu.prom", "-i", "0.05"], "cwd": "/",
                "user": {"uid": 0, "gid": 0}, "noNewPrivileges": True,
                "rlimits": [{"type": "RLIMIT_MEMLOCK", "soft": 65536, "hard": 65536}],
                "capabilities": dict.fromkeys(("bounding", "effective", "permitted"),
                                              capabilities)},
            "mounts": [{"type": "proc", "destination": "/proc"},
                       {"type": "tmpfs", "destination": "/dev"},
                       {"type": "sysfs", "destination": "/sys", "options": ["ro"]},
                       bind("/usr", "/usr"), bind(shutil.which("gpu-pmu"), "/gpu-pmu"),
                       bind(bundle / "out", "/out", "rw"),
                       *[bind(CGROUPS, str(CGROUPS))] * host_cgroups],
            "linux": {"namespaces": [{"type": kind} for kind in
                                     ("pid", "network", "ipc", "uts", "mount", "cgroup")],
                      **linux}}))
        # The guest's root hangs from the initramfs, where pivot_root() does not work.
        return (f"{os.environ['RUNC_ROOT']}/usr/sbin/runc", "run", "--no-pivot", "--bundle", bundle,
                "exporter")

    def run_container(self, *arguments, **options):
        """Returns the metrics after a job has run in a cgroup that was there before."""
        game = self.process(jobs(3, 5 * MS), cgroup=self.cgroup(POD_CGROUP))
        runc = self.background(*self.bundle(*arguments, **options))
        wait_until(self.path.exists, "the first file")
        game.finish()
        metrics = self.metrics()
        runc.terminate()
        self.assertEqual(runc.wait(), 0)
        return game, metrics

    def test_the_least_privilege(self):
        self.start_gpu()
        self.cgroup(POD_CGROUP)
        self.addCleanup(write, PARANOID, read(PARANOID))
        for level, enough, too_few in (2, "CAP_PERFMON", []), (3, "CAP_SYS_ADMIN", ["CAP_PERFMON"]):
            write(PARANOID, level)
            self.assertFails(run(*self.bundle(too_few), check=False), f"this root lacks {enough}")
            game, metrics = self.run_container([enough])
            self.assertTime(metric(metrics, "cgroup_busy_seconds_total", pod_uid=POD,
                                   cgroup=f"/{POD_CGROUP}") * 1e9, pid=game.pid)
            self.assertEqual(metric(metrics, "info", driver="amdgpu"), 1)

        forbidden = {"defaultAction": "SCMP_ACT_ALLOW",
                     "syscalls": [{"names": ["perf_event_open"], "action": "SCMP_ACT_ERRNO"}]}
        self.assertFails(run(*self.bundle(["CAP_SYS_ADMIN"], seccomp=forbidden), check=False),
                         "seccomp")
        game, metrics = self.run_container(["CAP_SYS_ADMIN"], host_cgroups=False)
        self.assertTime(metric(metrics, "cgroup_busy_seconds_total", cgroup="unknown") * 1e9,
                        pid=game.pid)
