# SPDX-License-Identifier: GPL-2.0
"""What gpu-pmu takes from sysfs: events that it has never heard of, and a PMU's limits."""

import csv
import json
import shutil
import tempfile
from pathlib import Path

from harness.case import MS, modprobe, quick, read, run, wait_until, write
from harness.sim import RENDER
from harness.tool import PARANOID, ToolCase, metric, parse_metrics, tool

ONCE = ("--count", 1, "--interval", 0.05)
BEAT = 16
RELEASED_COLUMNS = (
    "time,pmu,device,partition,source,method,state,seconds,render_group_percent,geometry_percent,"
    "fragment_percent,compute_percent,copy_group_percent,media_group_percent,"
    "any_engine_group_percent,memory_read_bytes_per_second,memory_write_bytes_per_second,"
    "texture_read_bytes_per_second,load_store_read_bytes_per_second,"
    "load_store_write_bytes_per_second,tile_write_bytes_per_second,interrupts_per_second,"
    "suspended_percent,resets,lost_samples,no_slot")


def csv_rows():
    return list(csv.DictReader(tool("top", "--csv", *ONCE).stdout.splitlines()))


def json_rows():
    return json.loads(tool("top", "--json", *ONCE).stdout)["partitions"]


class EventsCase(ToolCase):
    def edit(self, directory):
        """Returns a copy of a directory in sysfs, which then stands in its place."""
        copy = Path(tempfile.mkdtemp()) / "copy"
        shutil.copytree(directory, copy, symlinks=True, copy_function=shutil.copyfile,
                        ignore=shutil.ignore_patterns("power"))
        self.cover(directory.resolve(), copy)
        return copy


class NewEvents(EventsCase):
    quick_kernels = ("6.12",)

    def setUp(self):
        super().setUp()
        self.load_sim()
        self.events = self.edit(self.sim.path / "events")

    def rename(self, old, new, unit=None):
        """Makes one of the simulator's counters appear as another event."""
        (self.events / f"{old}.unit").rename(self.events / f"{new}.unit")
        if unit:
            (self.events / f"{new}.unit").write_text(f"{unit}\n")
        (self.events / old).rename(self.events / new)

    def test_they_count_in_their_own_units_in_every_format(self):
        self.rename("copy-group-busy", "ray-tracing-busy")
        self.rename("tile-write-bytes", "far-link-bytes")
        self.rename("texture-read-bytes", "texels", "texels")
        path = Path(tempfile.mkdtemp()) / "gpu.prom"
        self.start("export", "--output", path, "--interval", 0.05)
        wait_until(path.exists, "the first file")
        records = self.records()
        self.sim.run("copy-group-busy", 9 * MS, 20)
        self.sim.run("tile-write-bytes", 48_000, 10)
        self.sim.run("texture-read-bytes", 3200, 10)
        row, = records.catch_up()

        self.assertIsNone(row["copy_group_percent"])
        self.assertTicks(records.total("ray_tracing_percent"), 9 * MS)
        self.assertAlmostEqual(records.total("far_link_bytes_per_second"), 48_000, delta=1)
        self.assertAlmostEqual(records.total("texels_per_second"), 3200, delta=1)
        metrics = wait_until(lambda: metric(found := parse_metrics(path.read_text()),
                                            "events_total", event="texels") == 3200 and found,
                             "the export")
        self.assertEqual(metric(metrics, "bus_bytes_total", bus="far-link"), 48_000)
        self.assertTicks(metric(metrics, "busy_seconds_total", engine="ray-tracing") * 1e9, 9 * MS)

        self.assertEqual(",".join(csv_rows()[0]), f"{RELEASED_COLUMNS},unseen,"
                         "far_link_bytes_per_second,ray_tracing_percent,texels_per_second,"
                         "driver,model,clock_hertz,temperature_celsius,power_watts,"
                         "memory_used_bytes,memory_total_bytes,processes_from,processes_doubtful,"
                         "processes,processes_unseen,doubtful_events,processes_estimated,"
                         "processes_unknown_seconds,uuid,partition_uuid,profile,"
                         "partition_memory_used_bytes,partition_memory_total_bytes,"
                         "memory_clock_hertz,memory_temperature_celsius,package_power_watts,"
                         "memory_reserved_bytes,system_memory_used_bytes,"
                         "system_memory_total_bytes,xid_errors,ecc_corrected_errors,"
                         "ecc_uncorrected_errors,remapped_rows_corrected,"
                         "remapped_rows_uncorrected,pcie_replays,last_xid,row_remap_failed,"
                         "memory_utilization_ratio,encoder_utilization_ratio,"
                         "decoder_utilization_ratio,driver_version")
        self.assertRegex(tool("top", "--frame", *ONCE).stdout,
                         r"\n  suspended .*\n  far-link +0 B/s .*\n  ray-tracing +0.0 % .*\n"
                         r"  texels +0 /s .*\n\Z")
        for option in ((), ("--svg",)):
            self.assertIn("far-link", tool("timeline", *option, "-o", "-", "-d", 0.05).stdout)

    def test_a_raw_one_counts_when_it_is_named(self):
        self.rename("memory-read-beats", "far-link-flits", "flits")
        records = self.records("--events", "far-link-flits,memory-read-bytes")
        self.sim.run("memory-read-bytes", 1000 * BEAT, 10)
        records.catch_up()
        self.assertAlmostEqual(records.total("far_link_flits_per_second"), 1000, delta=1)
        self.assertAlmostEqual(records.total("memory_read_bytes_per_second"), 1000 * BEAT, delta=1)

    def test_one_that_comes_late_joins_json_and_leaves_csv_whole(self):
        records = self.records()
        table = self.start("top", "--csv", "--interval", 0.05)
        header = table.process.stdout.readline()
        self.rename("tile-write-bytes", "far-link-bytes")
        records.until(lambda record: record["partitions"][0].get("far_link_bytes_per_second") == 0)
        for line in table.process.stdout:
            row, = csv.DictReader([header, line])
            self.assertEqual(line.count(","), header.count(","))
            if not row["tile_write_bytes_per_second"]:
                break
        self.assertEqual(table.stop().returncode, 0)

    def test_a_member_that_perf_refuses_with_einval_does_not_end_the_run(self):
        """A move between CPUs gives the same error, but only in a race that is hard to hit."""
        records = self.records()
        refused = self.events.parent / "refused"
        refused.write_text(f"config={1 << 40 | 1}\n")
        refused = refused.rename(self.events / refused.name)
        records.until(lambda record: record["partitions"][0]["render_group_percent"] is None)
        refused.unlink()
        records.until(lambda record: record["partitions"][0]["render_group_percent"] == 0)
        result = records.stop()
        self.assertEqual((result.returncode, result.stderr),
                         (0, "gpu-pmu: cannot count on gpu_pmu_0: Invalid argument\n"))


class Choice(ToolCase):
    def counted(self, *arguments):
        """Returns the devices and engines that export gives."""
        return {(labels["device"], labels["engine"])
                for _, labels, _ in parse_metrics(tool("export", *ONCE, *arguments).stdout)
                if "engine" in labels}

    @quick("6.12")
    def test_events_and_devices_add_up(self):
        sims = self.load_sim(gpus=4)
        self.assertEqual(
            self.counted("-e", RENDER, "-e", "copy-group-busy", "--device", "gpu_pmu_0",
                         "-D", 1, "--device", sims[3]["gpu_device"]),
            {(sims[i]["gpu_device"], engine) for i in (0, 1, 3)
             for engine in ("render-group", "copy-group")})
        trace = tool("timeline", "-o", "-", "-d", 0.01, "--device", 2).stdout
        self.assertEqual([sim.name for sim in sims if sim.name in trace], ["gpu_pmu_2"])
        for word in "4", "gpu_pmu_", "":
            self.assertFails(tool("export", "-D", 0, "-D", word, check=False),
                             f"no PMU has the name, number or device '{word}'")

    def test_an_event_that_no_gpu_has(self):
        modprobe("model_named")
        for command in (("export", *ONCE), ("top", "--json", *ONCE),
                        ("timeline", "-d", 1, "-o", "-")):
            self.assertFails(tool(*command, "-e", "fragment-busy", check=False),
                             "no GPU has the event fragment-busy")
        self.assertFails(tool("export", *ONCE, "-e", f"{RENDER},fragment-busy"),
                         "no GPU has the event fragment-busy", status=0)

    def test_root_without_capabilities_is_told_which_one_it_lacks(self):
        self.load_sim()
        self.addCleanup(write, PARANOID, read(PARANOID))
        for level, cause in (2, "root lacks CAP_PERFMON"), (3, "root lacks CAP_SYS_ADMIN"):
            write(PARANOID, level)
            result = run("setpriv", "--bounding-set=-all", "gpu-pmu", "export", check=False)
            self.assertFails(result, cause)
            self.assertNotIn("run as root", result.stderr)


class Limits(EventsCase):
    quick_kernels = ("6.12",)

    def test_unseen_work_and_delay_are_shown(self):
        self.load_sim()
        modprobe("model_named", unseen='"rocm-queues user-queues"', delay_ns=5_000_000_000)
        sim, named = tool("list").stdout.split("\n\n")
        self.assertNotRegex(sim, "unseen|delay")
        self.assertRegex(named, r"\n  unseen +rocm-queues user-queues\n  delay_ns +5000000000\n\Z")
        self.assertRegex(tool("doctor").stdout, r"PMU: gpu_pmu_0, .*\nPMU: gpu_pmu_1, .*\n"
                         r"  unseen: rocm-queues user-queues\n  delay_ns: 5000000000\n")

        sim, named = tool("top", "--frame", *ONCE).stdout.split("\n\n")
        self.assertNotIn("unseen", sim)
        self.assertIn("  [unseen: rocm-queues user-queues]\n", named)
        self.assertEqual([row["unseen"] for row in json_rows()],
                         [[], ["rocm-queues", "user-queues"]])
        self.assertEqual([row["unseen"] for row in csv_rows()], ["", "rocm-queues user-queues"])
        self.assertEqual([(labels["device"] == self.sim["gpu_device"], labels["kind"], value)
                          for name, labels, value in parse_metrics(tool("export", *ONCE).stdout)
                          if name == "gpu_pmu_unseen"],
                         [(False, "rocm-queues", 1), (False, "user-queues", 1)])

    def test_every_interval_is_flagged_while_a_source_is_blind(self):
        modprobe("model_named", blind=1)
        records = self.records()
        records.catch_up()
        self.assertTrue(all(row["lost_samples"] for row in records.rows), records.rows)
        self.assertIn("[lost samples]", tool("top", "--frame", *ONCE).stdout)
        self.assertGreater(metric(parse_metrics(tool("export", *ONCE).stdout),
                                  "lost_samples_total"), 0)
        write("/sys/module/model_named/parameters/blind", 0)
        records.catch_up()
        self.assertEqual(records.catch_up()[0]["lost_samples"], 0)
