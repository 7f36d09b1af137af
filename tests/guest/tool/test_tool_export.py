# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu export against the simulator's truth."""

import os
import re
import shutil
import signal
import socket
import tempfile
import time
from pathlib import Path
from unittest import mock

from harness import intel
from harness.case import MS, PATIENCE, TOP, modprobe, quick, read, run, wait_until, write
from harness.export import CONTAINER, POD, POD_CGROUP, PORT, ExportCase, PackagedCase, fresh_metrics
from harness.feed import NUMBERS, START, FeedCase
from harness.manual import Page
from harness.sim import DRIVER, HOUR_MS, RENDER
from harness.task import CGROUPS, jobs
from harness.tool import (HOSTILE_NAME, OUTSTANDING, PARANOID, ToolCase, metric, parse_metrics,
                          tool)
from harness.web import LOOPBACK, request, wait_for_server

PAGE = Page("Documentation/export.rst")
SIM = {"device": "gpu_pmu_sim.0", "partition": "0"}
CAP_SYS_ADMIN, CAP_PERFMON = 1 << 21, 1 << 38


def scrape():
    return parse_metrics(request(PORT).text)


def cgroup_times(metrics):
    """Returns nanoseconds by cgroup, where there are any."""
    return {labels["cgroup"]: round(value * 1e9) for name, labels, value in metrics
            if name == "gpu_pmu_cgroup_busy_seconds_total" and value}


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

    def test_each_scrape_is_fresh_and_only_loopback_gets_one(self):
        self.load_sim(gpus=2)
        exporter = self.listen("--device", "gpu_pmu_sim.0")
        for total in 1600, 3200:
            self.sim.run("memory-write-bytes", 1600, 1)
            self.assertEqual(metric(scrape(), "bus_bytes_total", bus="memory-write"), total)
        self.assertEqual(metric(scrape(), "info", driver="gpu_pmu_sim"), 1)
        self.assertEqual(request(PORT).headers.get_content_type(), "text/plain")
        self.assertEqual((request(PORT, "/other").status, request(PORT, method="POST").status),
                         (404, 405))
        self.assertIsNone(request(PORT, host="127.0.0.2"))
        result = exporter.stop()
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "", ""))


class Server(ExportCase):
    def connect(self, text):
        client = self.keep(socket.socket())
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        client.settimeout(PATIENCE)
        client.connect((LOOPBACK, PORT))
        client.sendall(text)
        return client

    def test_another_address_and_one_that_is_taken(self):
        self.load_sim()
        for address, host in ("0.0.0.0", "127.0.0.2"), ("[::1]", "::1"):
            exporter = self.start("export", "--listen", f"{address}:{PORT}")
            wait_for_server(PORT, host=host)
            self.assertFails(tool("export", "--listen", f"{address}:{PORT}", check=False),
                             "cannot listen on .*: Address already in use")
            exporter.stop()

    def test_slow_and_malformed_clients_hold_up_no_other(self):
        self.load_sim(partitions=16)
        # No answer now fits into a socket.
        buffers = "/proc/sys/net/ipv4/tcp_wmem"
        self.addCleanup(write, buffers, read(buffers))
        write(buffers, "4096 4096 4096")
        exporter = self.listen()
        whole = len(scrape())

        deaf = self.connect(b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n")
        self.assertEqual(deaf.recv(12), b"HTTP/1.1 200")
        for text in b"\xff\0 nonsense\r\n\r\n", b"GET /metrics HTTP/9.9\r\n\r\n", b"GET":
            self.connect(text)
            self.assertEqual(len(scrape()), whole)

        # More than the library would take at once. The last is still there afterwards, which
        # shows that the scrape did not wait for them to time out.
        slow = [self.connect(b"GET /metrics HTTP/1.1\r\nHost: ") for _ in range(200)]
        self.assertEqual(len(scrape()), whole)
        self.assertLess(len(os.listdir(f"/proc/{exporter.process.pid}/fdinfo")), 16 * 20 + 100)
        slow[100].setblocking(False)
        self.assertEqual(slow[100].recv(1), b"")
        slow[-1].sendall(b"a\r\n\r\n")
        self.assertEqual(slow[-1].recv(12), b"HTTP/1.1 200")
        self.assertEqual(exporter.stop().returncode, 0)

    def test_the_model_is_named_and_the_gpu_sleeps_on(self):
        modprobe("model_intel")
        modprobe("trapped_intel")
        gpu = self.keep(intel.Gpu(0, **intel.DG2))
        gpu.bind()
        gpu.pmu()
        gpu.suspend()
        self.listen()
        self.assertEqual(metric(scrape(), "info", driver="i915", model="DG2 [Arc A770]"), 1)
        self.assertTrue(gpu.is_suspended())


class SplitGpu(ToolCase, FeedCase):
    """Partition 0 has busy time, and the whole GPU has what cannot be divided."""

    def test_the_new_events_have_their_metrics_once(self):
        self.enterContext(mock.patch.dict(NUMBERS, {
            "shader-busy": 0x08, "tensor-busy": 0x09, "throttled-time": 0x0a, "pcie-rx-bytes": 0x17,
            "link-tx-bytes": 0x1a, "energy": 0x1b}))
        events = {0: {"render-group-busy": 3 * MS, "shader-busy": 2 * MS, "tensor-busy": MS},
                  255: {"energy": 1_500_001, "throttled-time": 4 * MS, "pcie-rx-bytes": 77,
                        "link-tx-bytes": 88}}
        feeders = {number: self.feeder(partition=number,
                                       counters=dict.fromkeys(counts, (1, 1, 10**12)))
                   for number, counts in events.items()}
        self.start("export", "--listen", PORT, "--interval", 86400)
        for number, feeder in feeders.items():
            feeder.wait_for(START)
            feeder.send(counting=events[number])
        wait_for_server(PORT)
        scrape()
        for number, feeder in feeders.items():
            feeder.deliver(events[number], counting=events[number])

        families = ("busy_seconds", "energy_joules", "throttled_seconds", "bus_bytes", "events")
        self.assertCountEqual(
            [(name, labels["partition"], labels.get("engine") or labels.get("bus"), value)
             for name, labels, value in scrape()
             if name in (f"gpu_pmu_{family}_total" for family in families)],
            [("gpu_pmu_busy_seconds_total", "0", "render-group", 0.003),
             ("gpu_pmu_busy_seconds_total", "0", "shader", 0.002),
             ("gpu_pmu_busy_seconds_total", "0", "tensor", 0.001),
             ("gpu_pmu_energy_joules_total", "255", None, 1.500001),
             ("gpu_pmu_throttled_seconds_total", "255", None, 0.004),
             ("gpu_pmu_bus_bytes_total", "255", "pcie-rx", 77),
             ("gpu_pmu_bus_bytes_total", "255", "link-tx", 88)])
        text = tool("top", "--frame", "-i", 0.05).stdout
        self.assertRegex(text, r"model_bare  the whole GPU  test")
        self.assertNotIn("255", text)


class Cgroups(ExportCase):
    def work(self, cgroup, count=2):
        return self.process(jobs(count, 3 * MS), cgroup=cgroup).finish().pid

    def assertCgroups(self, expected):
        """Waits for the time of these cgroups, each with its processes, and allows no other."""
        def agrees():
            times = cgroup_times(scrape())
            return all(times.get(path, 0) >= self.gpu.time(where=lambda job: job.pid in pids).least
                       for path, pids in expected.items()) and times

        times = wait_until(agrees, "the last samples")
        self.assertCountEqual(times, expected)
        for path, pids in expected.items():
            self.assertTime(times[path], where=lambda job: job.pid in pids)

    @quick("6.12")
    def test_each_has_its_own_time_and_its_name_stays_text(self):
        self.start_gpu()
        self.cgroup(POD_CGROUP)
        self.listen()
        expected = {f"/{POD_CGROUP}": [self.work(POD_CGROUP, 5)],
                    '/a"},b\\ \\x1b\\xff': [self.work(self.cgroup('a"},b\\ \x1b\udcff'))],
                    "/service": []}
        # It is gone before any scrape, and then comes back, as a restarted service does.
        for _ in range(2):
            (CGROUPS / "service").mkdir()
            expected["/service"].append(self.work("service"))
            wait_until(lambda: not run("rmdir", CGROUPS / "service", check=False).returncode,
                       "the cgroup to empty")

        self.assertCgroups(expected)
        metrics = scrape()
        self.assertTrue(metric(metrics, "cgroup_busy_seconds_total", pod_uid=POD,
                               container_id=CONTAINER))
        self.assertEqual(sum("pod_uid" in labels for _, labels, _ in metrics), 1)
        self.assertEqual(metric(metrics, "cgroup_lost_samples_total"), 0)

    def test_time_beyond_the_cap_is_not_lost(self):
        self.start_gpu()
        self.listen("--cgroups", 2)
        expected = {"other": [self.work(self.cgroup("/".join(["long" * 60] * 5)))]}
        for name in "abcda":
            expected.setdefault(f"/{name}" if name in "ab" else "other", []).append(
                self.work(self.cgroup(name)))
            self.assertCgroups(expected)

    def test_an_idle_one_makes_room(self):
        self.start_gpu()
        self.listen("--cgroups", 1, "--interval", 0.005)
        self.assertCgroups({"/a": [self.work(self.cgroup("a"))]})
        wait_until(lambda: time.sleep(0.5) or not cgroup_times(scrape()), "the series to end")
        self.assertCgroups({"/b": [self.work(self.cgroup("b"))]})

    def test_a_cpu_that_came_and_went_between_two_scrapes_is_noticed(self):
        def losses():
            return metric(scrape(), "cgroup_lost_samples_total")

        online = "/sys/devices/system/cpu/cpu1/online"
        self.start_gpu()
        self.addCleanup(write, online, 1)
        write(online, 0)
        self.listen()
        self.assertEqual((losses(), losses()), (0, 0))
        write(online, 1)
        write(online, 0)
        self.assertEqual((losses(), losses()), (1, 1))

    def test_none_is_absent_and_not_zero(self):
        def names(*arguments):
            text = tool("export", "--interval", 0.01, *arguments).stdout
            return {name for name, _, _ in parse_metrics(text) if "cgroup" in name}

        self.add_gpu().pmu()
        self.assertFalse(names())
        modprobe("gpu_pmu_task")
        wait_until(names, "the cgroups")
        self.assertFalse(names("--cgroups", 0))


class Thorough(ExportCase):
    @quick("6.12")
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

    def test_no_file_passes_for_fresh_after_a_kill_or_a_failure(self):
        self.load_sim()
        before = time.time()
        self.export().close()
        self.assertBetween(before, metric(parse_metrics(self.path.read_text()),
                                          "last_update_timestamp_seconds"), time.time())

        disk = Path(self.small_disk())
        run("mount", "-o", "remount,size=64k", disk)
        exporter = self.start("export", "-o", disk / "gpu.prom", "--interval", 0.05)
        wait_until((disk / "gpu.prom").exists, "the first file")
        wait_until(lambda: not run("sh", "-c", f"cat /dev/zero >>{disk}/filler", check=False)
                   .returncode or exporter.process.poll() is not None, "the disk to fill")
        self.assertFails(exporter.finish(), "No space left")
        self.assertEqual(os.listdir(disk), ["filler"])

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


class Prometheus(PackagedCase):
    def test_promtool_accepts_it(self):
        self.load_sim(gpus=2, partitions=2, slots=3)
        self.start_gpu()
        modprobe("model_named")
        write(DRIVER / "unbind", "gpu_pmu_sim.1")
        text = tool("export", "--interval", 0.05).stdout
        documented = re.findall(r"^``(\w+)``  ", PAGE.text, re.M)
        self.assertCountEqual(re.findall(r"^# TYPE gpu_pmu_(\w+)", text, re.M), documented)
        result = run(self.program("promtool"), "check", "metrics", input=text)
        self.assertEqual(result.stdout + result.stderr, "")

    def test_two_scrapes_give_the_load(self):
        self.load_sim()
        modprobe("model_named")
        self.export()
        self.directory.chmod(0o755)
        get_text = self.node_exporter(self.directory)
        self.background("sh", "-c", self.sim.command(RENDER, HOUR_MS * 642_000, HOUR_MS))
        wait_until(lambda: self.sim.truth()[RENDER], "the load to start")

        first = fresh_metrics(get_text)
        time.sleep(3)
        second = fresh_metrics(get_text)

        def rise(name, **labels):
            return metric(second, name, **SIM, **labels) - metric(first, name, **SIM, **labels)

        busy = rise("busy_seconds_total", engine="render-group")
        measured = rise("measured_seconds_total")
        print(f"# two scrapes gave {100 * busy / measured:.3f} % for a load of 64.2 %")
        self.assertAlmostEqual(100 * busy / measured, 64.2, delta=0.5)
        self.assertEqual(metric(second, "info", device=HOSTILE_NAME), 1)

    def boot_systemd(self, drop_in=""):
        """Runs systemd in namespaces of its own, with no other unit that does anything."""
        units = Path(tempfile.mkdtemp())
        for target in ("sysinit", "basic", "shutdown"):
            (units / f"{target}.target").write_text("[Unit]\nDefaultDependencies=no\n")
        unit = read(TOP / "tools/gpu-pmu/gpu-pmu-export.service.in")
        (units / "gpu-pmu-export.service").write_text(
            f"{unit}\n{drop_in}".replace("@BINDIR@", "/usr/local/bin"))
        shutil.copy(shutil.which("gpu-pmu"), "/usr/local/bin/")
        return self.background(
            "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "/lib/systemd/systemd",
            "--unit=gpu-pmu-export.service", "--log-target=kmsg",
            env={"SYSTEMD_UNIT_PATH": str(units), "SYSTEMD_GENERATOR_PATH": "/nonexistent",
                 "container": "test"})

    def test_the_manuals_drop_in_makes_the_service_listen(self):
        self.start_gpu()
        game = self.process(jobs(2, 3 * MS), cgroup=self.cgroup("game"))
        self.boot_systemd(PAGE.block("ExecStart=").replace("/usr/bin", "@BINDIR@"))
        wait_for_server(PORT)
        game.finish()
        wait_until(lambda: "/game" in cgroup_times(scrape()), "the cgroup's time")
        os.kill(int(run("pidof", "gpu-pmu").stdout), signal.SIGTERM)

    def test_the_service_runs_with_the_least_privilege(self):
        self.load_sim()
        self.addCleanup(write, PARANOID, read(PARANOID))
        link = Path("/var/lib/prometheus/node-exporter/gpu_pmu.prom")
        link.parent.mkdir(parents=True, exist_ok=True)
        get_text = None

        for paranoia, capabilities in ((3, CAP_PERFMON | CAP_SYS_ADMIN), (2, CAP_PERFMON)):
            write(PARANOID, paranoia)
            systemd = self.boot_systemd()
            wait_until(link.exists, "the service's file")
            pid = int(run("pidof", "gpu-pmu").stdout)
            status = dict(re.findall(r"(\w+):\t(.*)", read(f"/proc/{pid}/status")))
            self.assertNotIn("0", status["Uid"].split())
            self.assertEqual((int(status["CapPrm"], 16), status["Seccomp"]), (capabilities, "2"))

            get_text = get_text or self.node_exporter(link.parent)
            self.sim.run("memory-read-bytes", 16_000, 10)
            self.assertEqual(metric(fresh_metrics(get_text), "bus_bytes_total", bus="memory-read"),
                             16_000)
            os.kill(pid, signal.SIGTERM)
            wait_until(lambda: not link.is_symlink() and not Path("/run/gpu-pmu").exists(),
                       "the service to clean up")
            systemd.kill()
            systemd.wait()
