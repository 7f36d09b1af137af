# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu export against the simulator's truth."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

from harness.case import MS, PATIENCE, TOP, modprobe, read, run, wait_until, write
from harness.sim import DRIVER, HOUR_MS, RENDER
from harness.tool import (HOSTILE_NAME, NOBODY, OUTSTANDING, PARANOID, ToolCase, metric,
                          parse_metrics, tool)

SIM = {"device": "gpu_pmu_sim.0", "partition": "0"}
ADDRESS = "127.0.0.1:9100"
CAP_SYS_ADMIN, CAP_PERFMON = 1 << 21, 1 << 38


def fresh_metrics(get_text):
    """Returns metrics that were gathered wholly after this call."""
    text = get_text()
    for _ in range(3):
        text = wait_until(lambda: (new := get_text()) != text and new, "an update")
    return parse_metrics(text)


class ExportCase(ToolCase):
    def export(self, *arguments):
        self.directory = Path(tempfile.mkdtemp())
        self.path = self.directory / "gpu.prom"
        exporter = self.start("export", "--output", self.path, "--interval", 0.05, *arguments,
                              umask=0o077)
        wait_until(self.path.exists, "the first file")
        return exporter

    def metrics(self):
        return fresh_metrics(self.path.read_text)


class Quick(ExportCase):
    quick_kernels = ("6.12",)

    def test_counters_are_in_base_units_and_replaced_atomically(self):
        self.load_sim(slots=5)
        modprobe("model_named", method=OUTSTANDING)
        before = time.monotonic()
        exporter = self.export()
        with open(self.path) as held:
            first = held.read()
            self.sim.run(RENDER, 64 * MS, 100)
            self.sim.run("memory-write-bytes", 48_000, 10)
            metrics = self.metrics()
            held.seek(0)
            self.assertEqual(held.read(), first)

        self.assertTicks(metric(metrics, "busy_seconds_total", **SIM, engine="render-group") * 1e9,
                         self.sim.truth()[RENDER])
        self.assertEqual(metric(metrics, "bus_bytes_total", **SIM, bus="memory-write"), 48_000)
        self.assertBetween(0.11, metric(metrics, "measured_seconds_total", **SIM),
                           time.monotonic() - before)
        self.assertIsNone(metric(metrics, "bus_bytes_total", bus="tile-write"))
        self.assertEqual(metric(metrics, "no_slot", **SIM, event="tile-write-bytes"), 1)
        self.assertEqual(metric(metrics, "info", device=HOSTILE_NAME, method="outstanding"), 1)
        self.assertIsNone(metric(metrics, "bus_bytes_total", device=HOSTILE_NAME))
        self.assertEqual(self.path.stat().st_mode & 0o777, 0o644)

        self.assertEqual(exporter.stop().returncode, 0)
        self.assertEqual(os.listdir(self.directory), [])


class Thorough(ExportCase):
    def test_counters_outlast_a_detach(self):
        self.load_sim()
        self.export()
        self.sim.run("tile-write-bytes", 1600, 10)
        self.assertEqual(metric(self.metrics(), "lost_samples_total"), 0)
        write(DRIVER / "unbind", "gpu_pmu_sim.0")
        metrics = self.metrics_when(attached=0)
        self.assertIsNone(metric(metrics, "bus_bytes_total"))

        write(DRIVER / "bind", "gpu_pmu_sim.0")
        # The detach was flagged at each read until a scan found it.
        lost = metric(self.metrics_when(attached=1), "lost_samples_total")
        self.assertGreater(lost, 0)
        self.sim.run("tile-write-bytes", 3200, 10)
        metrics = self.metrics()
        self.assertEqual(metric(metrics, "bus_bytes_total", bus="tile-write"), 4800)
        self.assertEqual(metric(metrics, "lost_samples_total"), lost)

    def metrics_when(self, attached):
        return wait_until(lambda: metric(found := parse_metrics(self.path.read_text()),
                                         "attached") == attached and found, "the GPU to move")

    def test_a_failed_write_leaves_the_old_file(self):
        self.load_sim()
        path = Path(self.small_disk()) / "gpu.prom"
        path.write_text("old")
        self.assertFails(tool("export", "-o", path, check=False), "No space left")
        self.assertEqual((os.listdir(path.parent), path.read_text()), (["gpu.prom"], "old"))

        os.mkfifo(path.parent / "fifo")
        self.assertFails(tool("export", "-o", path.parent / "fifo", check=False),
                         "not a regular file")
        self.assertFails(tool("export", "-o", "/no/such.prom", check=False), "No such file")


class Prometheus(ExportCase):
    """tests/host/test_tool.py fetches Prometheus's programs, and runs this in its own guest."""

    kernels = ()

    @staticmethod
    def program(name):
        """Returns a copy that any user can run."""
        return shutil.copy(f"{os.environ['PROMETHEUS_ROOT']}/usr/bin/{name}", "/tmp")

    def background(self, *command, **options):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                                   **options)
        self.addCleanup(process.wait, PATIENCE)
        self.addCleanup(process.kill)
        return process

    def node_exporter(self, directory):
        """Starts it, and returns a function that gives our part of a scrape."""
        def scrape():
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            try:
                text = opener.open(f"http://{ADDRESS}/metrics", timeout=PATIENCE).read().decode()
            except urllib.error.URLError:
                return ""
            self.assertIn("\nnode_textfile_scrape_error 0\n", text)
            return "\n".join(line for line in text.splitlines() if line.startswith("gpu_pmu"))

        run("ip", "link", "set", "lo", "up")
        self.background(self.program("prometheus-node-exporter"), "--collector.disable-defaults",
                        "--collector.textfile", f"--collector.textfile.directory={directory}",
                        "--web.disable-exporter-metrics", f"--web.listen-address={ADDRESS}",
                        **NOBODY)
        wait_until(scrape, "node_exporter")
        return scrape

    def test_promtool_accepts_it(self):
        self.load_sim(gpus=2, partitions=2, slots=3)
        modprobe("model_named")
        write(DRIVER / "unbind", "gpu_pmu_sim.1")
        text = tool("export", "--interval", 0.05).stdout
        self.assertEqual(len({name for name, _, _ in parse_metrics(text)}), 10)
        result = run(self.program("promtool"), "check", "metrics", input=text)
        self.assertEqual(result.stdout + result.stderr, "")

    def test_two_scrapes_give_the_load(self):
        self.load_sim()
        modprobe("model_named")
        self.export()
        self.directory.chmod(0o755)
        scrape = self.node_exporter(self.directory)
        self.background("sh", "-c", self.sim.command(RENDER, HOUR_MS * 642_000, HOUR_MS))
        wait_until(lambda: self.sim.truth()[RENDER], "the load to start")

        first = fresh_metrics(scrape)
        time.sleep(3)
        second = fresh_metrics(scrape)

        def rise(name, **labels):
            return metric(second, name, **SIM, **labels) - metric(first, name, **SIM, **labels)

        busy = rise("busy_seconds_total", engine="render-group")
        measured = rise("measured_seconds_total")
        print(f"# two scrapes gave {100 * busy / measured:.3f} % for a load of 64.2 %")
        self.assertAlmostEqual(100 * busy / measured, 64.2, delta=0.5)
        self.assertEqual(metric(second, "info", device=HOSTILE_NAME), 1)

    def boot_systemd(self):
        """Runs systemd in namespaces of its own, with no other unit that does anything."""
        units = Path(tempfile.mkdtemp())
        for target in ("sysinit", "basic", "shutdown"):
            (units / f"{target}.target").write_text("[Unit]\nDefaultDependencies=no\n")
        unit = read(TOP / "tools/gpu-pmu/gpu-pmu-export.service.in")
        (units / "gpu-pmu-export.service").write_text(unit.replace("@BINDIR@", "/usr/local/bin"))
        shutil.copy(shutil.which("gpu-pmu"), "/usr/local/bin/")
        return self.background(
            "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "/lib/systemd/systemd",
            "--unit=gpu-pmu-export.service", "--log-target=kmsg",
            env={"SYSTEMD_UNIT_PATH": str(units), "SYSTEMD_GENERATOR_PATH": "/nonexistent",
                 "container": "test"})

    def test_the_service_runs_with_the_least_privilege(self):
        self.load_sim()
        self.addCleanup(write, PARANOID, read(PARANOID))
        link = Path("/var/lib/prometheus/node-exporter/gpu_pmu.prom")
        link.parent.mkdir(parents=True, exist_ok=True)
        scrape = None

        for paranoia, capabilities in ((3, CAP_PERFMON | CAP_SYS_ADMIN), (2, CAP_PERFMON)):
            write(PARANOID, paranoia)
            systemd = self.boot_systemd()
            wait_until(link.exists, "the service's file")
            pid = int(run("pidof", "gpu-pmu").stdout)
            status = dict(re.findall(r"(\w+):\t(.*)", read(f"/proc/{pid}/status")))
            self.assertNotIn("0", status["Uid"].split())
            self.assertEqual((int(status["CapPrm"], 16), status["Seccomp"]), (capabilities, "2"))

            scrape = scrape or self.node_exporter(link.parent)
            self.sim.run("memory-read-bytes", 16_000, 10)
            self.assertEqual(metric(fresh_metrics(scrape), "bus_bytes_total", bus="memory-read"),
                             16_000)
            os.kill(pid, signal.SIGTERM)
            wait_until(lambda: not link.is_symlink() and not Path("/run/gpu-pmu").exists(),
                       "the service to clean up")
            systemd.kill()
            systemd.wait()
