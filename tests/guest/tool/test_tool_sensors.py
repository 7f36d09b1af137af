# SPDX-License-Identifier: GPL-2.0
"""The driver, model and sensors in top and export, on stand-ins for the drivers' files."""

import tempfile
import time
from pathlib import Path

from harness.case import quick, wait_until, write
from harness.opens import Opens
from harness.tool import ToolCase, metric, parse_metrics, tool
from harness.web import request, wait_for_server

DEVICE = Path("/sys/devices/platform/gpu_pmu_sim.0")
PORT = 9836
FIELDS = ("clock_hertz", "temperature_celsius", "power_watts", "memory_used_bytes",
          "memory_total_bytes")
LABELS = {"clock_hertz": {"clock": "graphics"}, "temperature_celsius": {"sensor": "gpu"}}
AMDGPU = {"hwmon/hwmon3/freq1_input": 2_400_000_000, "hwmon/hwmon3/freq2_input": 1_249_000_000,
          "hwmon/hwmon3/temp1_input": 65_000, "hwmon/hwmon3/temp2_input": 81_000,
          "hwmon/hwmon3/power1_average": 230_000_000, "mem_info_vram_used": 3 << 30,
          "mem_info_vram_total": 24 << 30, "hwmon/hwmon3/temp3_input": 72_000,
          "mem_info_gtt_used": 1 << 28, "mem_info_gtt_total": 16 << 30}
# Each driver's files, and the fields that they must give.
DRIVERS = {
    "amdgpu": (AMDGPU, (2.4e9, 65, 230, 3 << 30, 24 << 30)),
    "i915": ({"drm/card1/gt_act_freq_mhz": 1300, "drm/card1/gt_cur_freq_mhz": 1450},
             (1.3e9, None, None, None, None)),
    "xe": ({"tile0/gt0/freq0/act_freq": 2850, "hwmon/hwmon0/temp2_input": 54_000},
           (2.85e9, 54, None, None, None)),
    "nouveau": ({"hwmon/hwmon1/temp1_input": "", "hwmon/hwmon1/power1_input": -19},
                (None,) * 5),
    "panfrost": ({"devfreq/gpu_pmu_sim.0/cur_freq": 800_000_000}, (8e8, None, None, None, None)),
}


def fill(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / "new").write_text(f"{text}\n")
        (directory / "new").rename(directory / name)


def readings(row):
    return tuple(row[field] for field in FIELDS)


class Sensors(ToolCase):
    def setUp(self):
        super().setUp()
        self.load_sim(partitions=2)
        write(DEVICE / "power/control", "on")

    def stand_in(self, path, files):
        directory = Path(tempfile.mkdtemp())
        fill(directory, files)
        self.cover(path, directory)
        return directory

    def device(self, driver, files):
        return self.stand_in(DEVICE, {"uevent": f"DRIVER={driver}\nOF_COMPATIBLE_0=acme,g1\x1b",
                                      "power/runtime_status": "active", "power/control": "auto",
                                      **files})

    @quick("6.12")
    def test_each_drivers_files(self):
        self.keep(self.sim.load())
        for driver, (files, expected) in DRIVERS.items():
            with self.subTest(driver=driver):
                self.device(driver, files)
                records = self.records()
                self.assertEqual({(row["driver"], row["model"], *readings(row))
                                  for row in records.catch_up()},
                                 {(driver, "acme,g1\x1b", *expected)})
                records.stop()

    def test_the_frame_has_them_once_for_a_device(self):
        self.keep(self.sim.load())
        self.device("amdgpu", AMDGPU)
        self.assertEqual(tool("top", "--frame", "-i", 0.1).stdout.count(
            "\n  amdgpu  acme,g1\\x1b  2400 MHz  65 °C  230 W  3.0/24.0 GiB\n"), 1)

    @quick("6.12")
    def test_an_idle_or_suspended_gpu_is_left_alone(self):
        directory = self.device("amdgpu", AMDGPU)
        opens = self.keep(Opens(*(directory / name for name in AMDGPU)))
        records = self.records()

        def check(asked):
            records.catch_up()
            opens.any()
            self.assertEqual(any(readings(records.catch_up()[0])), asked)
            self.assertEqual(opens.any(), asked)
        self.assertFalse(opens.any())
        load = self.keep(self.sim.load())
        check(True)
        fill(directory, {"power/runtime_status": "suspending"})
        check(False)
        fill(directory, {"power/runtime_status": "active"})
        check(True)
        load.close()
        check(False)

    @quick("6.12")
    def test_export_has_them_once_for_a_gpu_and_leaves_an_idle_one_alone(self):
        directory = self.device("amdgpu", AMDGPU)
        opens = self.keep(Opens(*(directory / name for name in AMDGPU)))
        self.start("export", "--listen", PORT, "--interval", 0.05)
        wait_for_server(PORT)

        def scrape():
            metrics = parse_metrics(request(PORT).text)
            return tuple(metric(metrics, name, device=DEVICE.name, **LABELS.get(name, {}))
                         for name in FIELDS)

        def check_left_alone():
            wait_until(lambda: not any(scrape()), "the readings to go")
            opens.any()
            time.sleep(0.3)
            self.assertEqual((scrape(), opens.any()), ((None,) * 5, False))
        check_left_alone()
        load = self.keep(self.sim.load())
        wait_until(lambda: scrape() == DRIVERS["amdgpu"][1], "the readings")
        fill(directory, {"power/runtime_status": "suspending"})
        check_left_alone()
        fill(directory, {"power/runtime_status": "active"})
        wait_until(lambda: any(scrape()), "the readings")
        load.close()
        check_left_alone()

    def test_a_gpu_that_cannot_suspend_is_asked_while_idle(self):
        for files in {"power/control": "on"}, {"power/runtime_status": "unsupported"}:
            with self.subTest(files=files):
                self.device("amdgpu", AMDGPU | files)
                metrics = parse_metrics(tool("export", "-i", 0.05).stdout)
                self.assertEqual(metric(metrics, "power_watts"), 230)
                self.assertEqual(metric(metrics, "clock_hertz", clock="memory"), 1.249e9)
                self.assertEqual(metric(metrics, "temperature_celsius", sensor="memory"), 72)

    def test_an_apus_power_and_memory_are_labelled(self):
        self.keep(self.sim.load())
        apu = {"hwmon/hwmon3/power1_input": 95_000_000, "mem_info_vram_total": 512 << 20,
               "mem_info_vram_used": 150 << 20, "mem_info_gtt_total": 108 << 30,
               "mem_info_gtt_used": 60 << 30}
        for files in ({"hwmon/hwmon3/in1_label": "vddnb"},
                      {"uevent": "DRIVER=amdgpu\nPCI_ID=1002:74A0"}):
            with self.subTest(files=files):
                self.device("amdgpu", apu | files)
                metrics = parse_metrics(tool("export", "-i", 0.1).stdout)
                self.assertEqual([metric(metrics, name) for name in (
                    "power_watts", "package_power_watts", "memory_used_bytes",
                    "system_memory_used_bytes")], [None, 95, 150 << 20, 60 << 30])
                self.assertIn("  0.1/0.5 GiB  95.0 W with CPU  60.0/108.0 GiB of RAM\n",
                              tool("top", "--frame", "-i", 0.1).stdout)

    def test_a_clock_that_is_read_in_a_doze_is_absent(self):
        self.keep(self.sim.load())
        self.device("xe", {"tile0/gt0/freq0/act_freq": 0, "hwmon/hwmon0/temp2_input": 54_000})
        self.assertEqual(readings(self.records().catch_up()[0])[:2], (None, 54))

    def test_power_from_an_energy_counter(self):
        self.keep(self.sim.load())
        energy = "hwmon/hwmon2/energy1_input"
        directory = self.device("i915", {energy: 7_000_000})
        records = self.records()
        self.assertIsNone(records.rows[0]["power_watts"])
        fill(directory, {energy: 12_000_000})
        row = records.until(lambda record: record["partitions"][0]["power_watts"])[0]
        # The sensor is read a little after the counts, and a stall can come between.
        self.assertBetween(5 / 30, row["power_watts"] * row["seconds"], 5 * 30)
        fill(directory, {energy: 0})
        records.until(lambda record: record["partitions"][0]["power_watts"] is None)

    def test_only_the_gpus_own_thermal_zone(self):
        self.keep(self.sim.load())
        zones = (("soc-thermal", DEVICE.name, 70_000), ("gpu1-thermal", "other.gpu", 60_000),
                 ("gpu-thermal", DEVICE.name, -5_500))
        files = {}
        for number, (name, cooled, temperature) in enumerate(zones):
            files |= {f"thermal_zone{number}/type": name, f"thermal_zone{number}/temp": temperature,
                      f"thermal_zone{number}/cdev0/type": f"devfreq-{cooled}"}
        self.stand_in("/sys/class/thermal", files)
        self.assertEqual(self.records().catch_up()[0]["temperature_celsius"], -5.5)
