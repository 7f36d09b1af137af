# SPDX-License-Identifier: GPL-2.0
"""What top and export show of an NVIDIA GPU beside its counts: sensors, errors and processes."""

import json
import os
import shutil
import time
from pathlib import Path

from harness import nvidia
from harness.case import quick, run, since, wait_until
from harness.nvidia import A100, GB10, TURING, UNKNOWN
from harness.nvidia_case import WHOLE_GPU, NvidiaCase, PreciseCase, exporter_calls
from harness.tool import NOBODY, metric, parse_metrics, tool
from harness.web import request, wait_for_server

PORT = 9836
MIB, GIB = 1 << 20, 1 << 30


def scrape():
    return parse_metrics(request(PORT).text)


def top(*prefix):
    """Returns the partitions of a record that the feeder's counts have reached."""
    text = run(*prefix, "gpu-pmu", "top", "--json", "-n", 4).stdout
    return json.loads(text.splitlines()[-1])["partitions"]


def holders(row):
    return {each["pid"]: each["memory_bytes"] for each in row["processes"]}


class SensorsCase(PreciseCase):
    def listen(self, **user):
        self.exporter = self.start("export", "--listen", PORT, **user)
        wait_for_server(PORT)
        time.sleep(2)


class Sensors(SensorsCase):
    @quick("6.12")
    def test_an_idle_gpu_has_every_sensor_and_error_count(self):
        gpu = self.nvidia.plug(used_bytes=8 * MIB, reserved_bytes=904 * MIB, ecc_corrected=3,
                               ecc_uncorrected=4, rows_corrected=5, rows_uncorrected=6,
                               pcie_replays=7, rows_failed=True)
        self.listen(**NOBODY)
        gpu.xid(13)
        gpu.xid(79)
        time.sleep(1)
        metrics = scrape()
        for name, labels, value in (
                ("clock_hertz", {"clock": "graphics"}, 345e6),
                ("clock_hertz", {"clock": "memory"}, 2619e6),
                ("temperature_celsius", {"sensor": "gpu"}, 41),
                ("temperature_celsius", {"sensor": "memory"}, 48),
                ("power_watts", {}, 123.456), ("memory_used_bytes", {}, 8 * MIB),
                ("memory_reserved_bytes", {}, 904 * MIB), ("memory_total_bytes", {}, 80 * GIB),
                ("errors_total", {"kind": "xid"}, 2), ("last_xid", {}, 79),
                ("errors_total", {"kind": "ecc-corrected"}, 3),
                ("errors_total", {"kind": "ecc-uncorrected"}, 4),
                ("errors_total", {"kind": "remapped-rows-corrected"}, 5),
                ("errors_total", {"kind": "remapped-rows-uncorrected"}, 6),
                ("errors_total", {"kind": "pcie-replays"}, 7), ("row_remap_failed", {}, 1),
                ("info", {"uuid": gpu.uuid}, 1)):
            self.assertEqual(metric(metrics, name, **labels), value, (name, labels))

    def test_what_a_gpu_does_not_tell_is_absent(self):
        gpu = self.nvidia.plug(**{**GB10, "model": 'GB10 "x"\x1b'}, milliwatts=0, energy=False)
        gpu.fail("nvmlDeviceRegisterEvents", nvidia.NOT_SUPPORTED)
        row, = top()
        self.assertEqual((row["model"], row["temperature_celsius"]), ('GB10 "x"\x1b', 41))
        for field in ("power_watts", "memory_used_bytes", "memory_total_bytes", "xid_errors",
                      "memory_clock_hertz", "memory_temperature_celsius", "ecc_corrected_errors",
                      "remapped_rows_corrected", "row_remap_failed", "last_xid",
                      "memory_utilization_ratio"):
            self.assertIsNone(row[field], field)
        self.assertIsNone(metric(parse_metrics(tool("export").stdout), "energy_joules_total"))

    def test_the_last_error_of_a_lost_gpu_stays(self):
        gpu = self.nvidia.plug()
        self.feed(gpu)
        self.listen()
        self.assertEqual(metric(scrape(), "errors_total", kind="xid"), 0)
        gpu.xid(79)
        gpu.set(lost=True)
        for _ in range(3):
            time.sleep(2)
            metrics = scrape()
            self.assertEqual([metric(metrics, name) for name in ("last_xid", "power_watts")],
                             [79, None])
        gpu.set(lost=False)
        wait_until(lambda: metric(scrape(), "power_watts"), "the sensors to return")
        gpu.xid(48)
        wait_until(lambda: metric(scrape(), "errors_total", kind="xid") == 2, "a second error")

    def test_energy_and_throttled_time_follow_the_truth_from_scrape_to_scrape(self):
        gpu = self.nvidia.plug(milliwatts=300_000, power_limited=25)
        gpu.load(graphics=100)
        self.listen()

        def totals():
            time.sleep(15)
            metrics, truth = scrape(), gpu.truth()
            return {**truth, "joules": metric(metrics, "energy_joules_total"),
                    "seconds": metric(metrics, "throttled_seconds_total"),
                    "doubt": metric(metrics, "doubtful_seconds_total", event="throttled-time")}

        before = totals()
        rise = since(totals(), before)
        self.assertAlmostEqual(rise["joules"] * 1e6 / rise["microjoules"], 1, delta=0.01)
        self.assertAlmostEqual(rise["seconds"] * 1e9 / rise["throttled-ns"], 1, delta=0.01)
        self.assertEqual(rise["doubt"], 0)
        gpu.set(thermal_limited=40)
        self.assertAlmostEqual(totals()["doubt"], 15, delta=1)


class Library(NvidiaCase):
    def test_it_is_found_where_the_gpu_operator_keeps_it(self):
        self.nvidia.plug()
        root = Path("/run/nvidia/driver/usr")
        self.addCleanup(shutil.rmtree, "/run/nvidia")
        (root / "lib/i386-linux-gnu").mkdir(parents=True)
        (root / "lib/i386-linux-gnu/libnvidia-ml.so.1").write_text("for another architecture")
        del os.environ["LD_LIBRARY_PATH"]
        self.assertFails(tool("export", check=False), "cannot load NVML")
        for directory in ("lib64", "lib/x86_64-linux-gnu"):
            (root / directory).mkdir()
            library = shutil.copy(nvidia.library(), root / directory)
            self.assertEqual(metric(parse_metrics(tool("export").stdout), "power_watts"), 123.456)
            os.unlink(library)


class Processes(SensorsCase):
    def test_each_holder_is_listed_with_its_memory_although_the_gpu_is_idle(self):
        gpu = self.nvidia.plug()
        held = {self.sleeper(): size for size in (70 * GIB, 5 * MIB, 9 * MIB, None)}
        for (pid, size), lists in zip(held.items(), (["compute"], ["graphics"],
                                                     ["compute", "graphics"], ["compute"])):
            gpu.add_process(pid, size, lists=lists)
        row, = top()
        self.assertEqual((holders(row), row["processes_from"], row["processes_doubtful"]),
                         (held, "nvml", False))
        self.assertEqual({each["percent"] for each in row["processes"]}, {0})

    def test_loads_are_estimates_that_add_up_to_the_busy_time(self):
        for traits in ({}, GB10):
            gpu = self.nvidia.plug(**traits)
            pids = self.sleeper(), self.sleeper()
            gpu.add_process(pids[0], percent=60, seen_percent=48)
            gpu.add_process(pids[1], percent=30, seen_percent=24)
            gpu.load(graphics=90)
            row, = top()
            self.assertEqual([(each["pid"], each["estimated"]) for each in row["processes"]],
                             [(pid, True) for pid in pids])
            for process, percent in zip(row["processes"], (60, 30)):
                self.assertAlmostEqual(process["percent"], percent, delta=2)
            gpu.unbind()

    def test_a_load_follows_the_work_and_not_the_drivers_whole_buffer(self):
        gpu = self.nvidia.plug(boot_stamps=True)
        first, second = self.sleeper(), self.sleeper()
        gpu.add_process(first, percent=80)
        gpu.load(graphics=80)
        records = self.records("--interval", 1)
        time.sleep(10)
        gpu.add_process(first, percent=0)
        gpu.add_process(second, percent=80)
        time.sleep(2)
        row, = records.catch_up()
        self.assertEqual([(each["pid"], round(each["percent"], -1)) for each in row["processes"]],
                         [(second, 80), (first, 0)])

    def test_a_gpu_that_only_encodes_shows_its_process_and_sensors(self):
        pid = self.sleeper()
        for traits, percent in ((TURING, 0), ({"encoders": 1}, 100)):
            gpu = self.nvidia.plug(**traits)
            gpu.add_process(pid, encoder=100)
            gpu.load(encoder0=100)
            row, = top()
            self.assertEqual((holders(row), row["temperature_celsius"]), ({pid: MIB}, 41))
            self.assertAlmostEqual(row["processes"][0]["percent"], percent, delta=2)
            gpu.unbind()

    def test_wide_records_are_read_right_however_many(self):
        gpu = self.nvidia.plug(wide_records=True)
        held = {}
        for count in (1, 2, 4, 70):
            while len(held) < count:
                held[pid := self.sleeper()] = (600 + len(held)) * MIB
                gpu.add_process(pid, held[pid])
            row, = top()
            self.assertEqual((holders(row), row["processes_doubtful"]), (held, False))

    def test_a_list_that_fails_or_makes_no_sense_is_marked(self):
        gpu = self.nvidia.plug()
        for name in ("ComputeRunningProcesses_v3", "GraphicsRunningProcesses_v3",
                     "ProcessUtilization"):
            gpu.fail(f"nvmlDeviceGet{name}", UNKNOWN)
            self.assertTrue(top()[0]["processes_doubtful"], name)
            gpu.fail(f"nvmlDeviceGet{name}", 0)
        gpu.add_process(os.getpid())
        gpu.add_process(1 << 30)
        row, = top()
        self.assertEqual((holders(row), row["processes_doubtful"]), ({os.getpid(): MIB}, True))

    def test_a_hosts_pid_is_not_taken_for_one_of_a_container(self):
        gpu, pid = self.nvidia.plug(), self.sleeper()
        gpu.add_process(pid, GIB, percent=80)
        gpu.load(graphics=80)
        namesake = f"echo {pid - 1} >/proc/sys/kernel/ns_last_pid; sleep 99 >&- 2>&- & exec \"$@\""
        row, = top("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", namesake, "sh")
        process, = row["processes"]
        self.assertEqual((process["name"], process["memory_bytes"]), (None, GIB))
        self.assertNotEqual(process["pid"], pid)


class Mig(SensorsCase):
    def test_each_instance_has_its_names_memory_and_processes(self):
        gpu, instances = self.split_gpu()
        large, _, small = instances
        large.add_process(1, 30 * GIB)
        small.add_process(os.getpid(), 2 * GIB)
        small.load(graphics=100)
        *rows, whole = top()
        self.assertEqual([[row[field] for field in ("partition_uuid", "profile", "uuid",
                                                    "partition_memory_total_bytes")]
                          for row in rows],
                         [[instance.uuid, instance.profile, gpu.uuid, size * GIB]
                          for instance, size in zip(instances, (40, 20, 10))])
        self.assertEqual([(row["partition_memory_used_bytes"], holders(row)) for row in rows],
                         [(30 * GIB, {1: 30 * GIB}), (0, {}), (2 * GIB, {os.getpid(): 2 * GIB})])
        self.assertIsNone(rows[2]["processes"][0]["percent"])
        self.assertEqual((whole["partition"], whole["power_watts"], whole["processes"]),
                         (WHOLE_GPU, 123.456, []))

    def test_an_a100_has_its_sensors_memory_and_processes_on_the_whole_gpu(self):
        gpu = self.nvidia.plug(**A100, mig=True)
        gpu.create(1, 3, 4).add_process(os.getpid(), 15 * GIB)
        for fed in (False, True):
            if fed:
                self.feed(gpu, WHOLE_GPU)
            metrics = parse_metrics(tool("export").stdout)
            self.assertEqual([metric(metrics, name) for name in ("power_watts", "memory_used_bytes",
                                                                 "busy_seconds_total")],
                             [123.456, 3 * GIB, None])
            self.assertTrue(metric(metrics, "energy_joules_total", partition=str(WHOLE_GPU)))
            row, = top()
            self.assertEqual(holders(row), {os.getpid(): 15 * GIB})

    def test_a_removed_instance_is_gone_and_one_that_has_failed_is_detached(self):
        def attached(metrics):
            return {int(labels["partition"]): value for name, labels, value in metrics
                    if name == "gpu_pmu_attached"}

        gpu, instances = self.split_gpu()
        self.feed(gpu, WHOLE_GPU)
        self.listen()
        for instance in instances:
            gpu.destroy(instance)
        time.sleep(5)
        self.assertEqual(attached(scrape()), {WHOLE_GPU: 1})
        gpu.create(1, 3, 4).add_process(os.getpid())
        time.sleep(5)
        for metrics in (scrape(), parse_metrics(tool("export").stdout)):
            self.assertEqual(attached(metrics), {1: 1, WHOLE_GPU: 1})
        self.assertEqual({row["partition"]: holders(row) for row in top()},
                         {1: {os.getpid(): MIB}, WHOLE_GPU: {}})

        self.feeder.stop()
        time.sleep(2)
        self.assertEqual(attached(scrape())[1], 0)


class Exporter(SensorsCase):
    def suspend_time(self, gpu):
        """Returns how long after some work the GPU suspends."""
        gpu.run(5 * 10**9, graphics=60)
        ended = time.monotonic()
        while not gpu.truth()["suspended"] and time.monotonic() < ended + 60:
            time.sleep(0.1)
            scrape()
        return time.monotonic() - ended

    def test_a_laptops_gpu_suspends_on_time_and_is_never_woken(self):
        gpu = self.nvidia.plug(**TURING)
        gpu.allow_suspend(5000)
        gpu.wait_for_suspend()
        for fed in (False, True):
            if fed:
                self.feed(gpu)
            self.listen()
            seconds = self.suspend_time(gpu)
            print(f"# suspended {seconds:.1f} s after its work, with an idle timer of 5 s")
            # The feeder looks on for 1.5 s, and the kernel's timer may be a quarter late.
            self.assertLess(seconds, 1.5 + 1.25 * 5 + 1)
            before = gpu.truth()
            for _ in range(5):
                time.sleep(3)
                self.assertIsNone(metric(scrape(), "power_watts"))
            self.assertEqual((since(gpu.truth(), before)["queries"], gpu.truth()["wakes"]), (0, 0))
            self.exporter.stop()

    def test_it_takes_under_one_percent_of_a_cpu_with_or_without_the_feeder(self):
        gpu = self.nvidia.plug()
        gpu.add_process(os.getpid(), percent=90)
        gpu.load(graphics=90, tensor=50)
        for fed in (False, True):
            if fed:
                self.feed(gpu)
            # The first takes even a call that was never timed to be a trip to the firmware.
            # GPM alone takes half a percent.
            self.assertBetween(0.005, nvidia.cpu_seconds(exporter_calls(self.nvidia, 15)), 0.01)
            self.assertBetween(0.005, nvidia.cpu_seconds(exporter_calls(self.nvidia, 1), 22), 0.01)
