# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu list and top against the simulator's truth."""

import csv
import fcntl
import json
import os
import re
import resource
import select
import signal
import struct
import termios
import time

from harness.case import MS, PATIENCE, TOP, modprobe, quick, read, rmmod, run, wait_until, write
from harness.pmu import BUSES, BUSY_EVENTS
from harness.screen import Screen
from harness.sim import DRIVER, RENDER
from harness.tool import HOSTILE_NAME, NOBODY, OUTSTANDING, SAMPLED, ToolCase, tool

LOSSY = "/sys/module/model_named/parameters/lossy"


def field(event):
    return (event.replace("-busy", "-percent").replace("-bytes", "-bytes-per-second")
            .replace("-", "_"))


def frame(*arguments, **options):
    return tool("top", "--frame", "--interval", 0.1, *arguments, **options).stdout


class Terminal:
    """A pseudo-terminal, and all that has been written to it."""

    def __init__(self):
        self.master, self.slave = os.openpty()
        self.resize(24, 100)
        self.output = b""

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def wait_for(self, text):
        def arrived():
            while select.select([self.master], [], [], 0)[0]:
                self.output += os.read(self.master, 65536)
            return text.encode() in self.output
        wait_until(arrived, f"{text!r} on the terminal")

    def close(self):
        os.close(self.master)
        os.close(self.slave)


class Quick(ToolCase):
    quick_kernels = ("6.12",)

    def test_a_plain_user_can_run_it_but_cannot_enter_the_checkout(self):
        self.assertIn("gpu-pmu", tool("--version", **NOBODY).stdout)
        self.assertIn("Permission denied", run("ls", TOP / "tests", check=False, **NOBODY).stderr)

    def test_list_needs_no_privilege_and_shows_everything(self):
        sims = self.load_sim(partitions=2)
        modprobe("model_named", method=SAMPLED)
        self.sim.wait_for_state("suspended")
        blocks = tool("list", **NOBODY).stdout.split("\n\n")
        self.assertEqual(len(blocks), 3)
        for number, (sim, block) in enumerate(zip(sims, blocks)):
            words = block.split()
            self.assertEqual(words[:12], [sim.name, "device", "gpu_pmu_sim.0", "partition",
                                          str(number), "source", "sim", "method", "counter",
                                          "state", "suspended", "events"])
            self.assertCountEqual(words[12:], sim.events())
        self.assertIn(f" {HOSTILE_NAME}\n", blocks[2])
        self.assertRegex(blocks[2], r"method +sampled\n +state +active\n")

    def test_every_figure_adds_up_to_the_truth(self):
        sims = self.load_sim(partitions=2)
        records = self.records()
        for i, event in enumerate(set(BUSY_EVENTS) - {"any-engine-group-busy"}):
            sims[1].run(event, (i + 1) * 3 * MS, 20)
        for i, bus in enumerate(BUSES):
            sims[1].run(f"{bus}-bytes", (i + 1) * 16_000_000, 20)
        records.catch_up()

        truth = sims[1].truth()
        for event in BUSY_EVENTS:
            self.assertTicks(records.total(field(event), sims[1].name), truth[event])
            self.assertEqual(records.total(field(event), sims[0].name), 0)
        for event in (f"{bus}-bytes" for bus in BUSES):
            self.assertAlmostEqual(records.total(field(event), sims[1].name), truth[event], delta=1)
        self.assertEqual({row["lost_samples"] for row in records.rows}, {0})
        self.assertEqual(records.stop().returncode, 0)

    def test_first_record_is_valid_and_names_stay_text(self):
        self.load_sim()
        modprobe("model_named", percent=250)
        self.keep(self.sim.load())
        once = ("--count", 1, "--interval", 0.3)
        before = time.monotonic()
        record = json.loads(tool("top", "--json", *once).stdout)
        self.assertBetween(before + 0.3, record["time"], time.monotonic())
        rows = list(csv.DictReader(tool("top", "--csv", *once).stdout.splitlines()))
        self.assertEqual(list(rows[0]), ["time", *record["partitions"][0]])

        for (sim, named), absent in ((record["partitions"], None), (rows, "")):
            self.assertAlmostEqual(float(sim["render_group_percent"]), 100, delta=10)
            self.assertAlmostEqual(float(named["render_group_percent"]), 250, delta=25)
            self.assertEqual(named["device"], HOSTILE_NAME)
            self.assertEqual(named["memory_read_bytes_per_second"], absent)

    def test_frame_marks_and_never_clamps(self):
        self.load_sim(slots=2)
        modprobe("model_named", method=OUTSTANDING, percent=250)
        self.sim.wait_for_state("suspended")
        before = self.sim.truth()
        sim, named = frame("--count", 3).split("\n\n")
        self.assertEqual(self.sim.truth(), before)

        self.assertRegex(sim, r"\Agpu_pmu_0  gpu_pmu_sim.0  partition 0  sim  \[suspended\]\n")
        self.assertRegex(sim, r"render-group +0.0 % +\[ {20}\] ···\n")
        self.assertRegex(sim, r"memory-write +0 B/s ")
        self.assertEqual(sim.count("no free counter slot"), 4)
        self.assertIn(f"{HOSTILE_NAME}  partition 0  named  [upper bound]\n", named)
        self.assertRegex(named, r"render-group +<=2\d\d\.\d % +\[█{20}> \^\^\^\n")
        self.assertNotIn("memory", named)

    def test_gpus_come_and_go(self):
        self.load_sim()
        records = self.records()
        self.sim.run(RENDER, 10 * MS, 20)
        records.catch_up()
        self.assertEqual({row["lost_samples"] for row in records.rows}, {0})
        write(DRIVER / "unbind", "gpu_pmu_sim.0")
        modprobe("model_named", percent=50)
        records.catch_up()
        gone, new = records.catch_up()
        self.assertEqual((gone["state"], gone["render_group_percent"]), ("detached", None))
        # Each read between the detach and the scan that finds it is flagged.
        counted = [row for row in records.rows
                   if row["pmu"] == gone["pmu"] and row["lost_samples"] is not None]
        flags = [row["lost_samples"] > 0 for row in counted]
        self.assertEqual((counted[-1]["state"], flags[-1]), ("detached", True))
        self.assertEqual(flags, sorted(flags))
        self.assertGreater(new["render_group_percent"], 0)

        write(DRIVER / "bind", "gpu_pmu_sim.0")
        records.catch_up()
        self.sim.run(RENDER, 15 * MS, 20)
        records.catch_up()
        self.assertAlmostEqual(records.total(field(RENDER)), 25 * MS, delta=5000)

    def test_live_screen(self):
        self.load_sim(partitions=2)
        modprobe("model_named", method=SAMPLED, percent=50)
        terminal = self.keep(Terminal())
        modes = termios.tcgetattr(terminal.slave)
        top = self.start("top", "--interval", 0.1, stdin=terminal.slave, stdout=terminal.slave,
                         env={**os.environ, "TERM": "vt100"})
        terminal.wait_for("[suspended]")
        self.assertNotIn(b"arrows scroll", terminal.output)
        os.write(terminal.master, b"v")
        terminal.wait_for("arrows scroll")
        self.keep(self.sim.load())
        terminal.wait_for("█" * 10)
        self.assertNotIn(b"[sampled]", terminal.output)

        os.write(terminal.master, b"\x1bOB" * 40)
        terminal.wait_for("[sampled]")
        os.write(terminal.master, b"v")
        terminal.resize(60, 160)
        terminal.output = b""
        top.process.send_signal(signal.SIGWINCH)
        terminal.wait_for(HOSTILE_NAME)
        terminal.wait_for("gpu_pmu_0")
        self.assertNotIn(b"\x1b[31m", terminal.output)

        os.write(terminal.master, b"q")
        self.assertEqual(top.finish().returncode, 0)
        self.assertEqual(termios.tcgetattr(terminal.slave), modes)

    def test_failures_have_one_line(self):
        self.assertFails(tool("top", "--json", check=False), "no GPU has a PMU")
        self.load_sim()
        self.assertFails(tool("top", "--json", check=False, **NOBODY), "no permission")
        with open("/dev/full", "w") as full:
            self.assertFails(self.start("top", "--csv", stdout=full).finish(), "No space left")

        records = self.records()
        records.process.stdout.close()
        records.process.wait(PATIENCE)
        self.assertFails(records.finish(), "Broken pipe")


class Thorough(ToolCase):
    @quick("6.12")
    def test_version(self):
        version = re.search(r'(?m)^PACKAGE_VERSION="(.+)"', read(TOP / "dkms.conf"))[1]
        self.assertEqual(tool("--version").stdout, f"gpu-pmu {version}\n")

    @quick("6.12")
    def test_list_as_json(self):
        self.load_sim()
        modprobe("model_named", method=SAMPLED, unseen="rocm-queues", delay_ns=5 * MS)
        sim, named = json.loads(tool("list", "--json", **NOBODY).stdout)["partitions"]
        self.assertCountEqual(sim["events"], self.sim.events())
        self.assertEqual((sim["driver"], sim["unseen"], sim["task_pmu"]), ("gpu_pmu_sim", [], None))
        self.assertIn(RENDER, named.pop("events"))
        self.assertEqual(named, {
            "pmu": "gpu_pmu_1", "device": HOSTILE_NAME, "partition": 0, "source": "named",
            "method": "sampled", "state": "active", "driver": None, "model": None,
            "unseen": ["rocm-queues"], "delay_ns": 5 * MS, "task_pmu": None})
        modprobe("gpu_pmu_task")
        self.assertEqual([each["task_pmu"] for each in
                          json.loads(tool("list", "--json").stdout)["partitions"]],
                         ["gpu_task_0", None])

    @quick("6.12")
    def test_device_chooses_gpus(self):
        self.load_sim(partitions=3)
        modprobe("model_named")
        for choice, numbers in ((("-D", 1, "--device", "gpu_pmu_3"), ["1", "3"]),
                                (("-D", "gpu_pmu_sim.0"), ["0", "1", "2"])):
            for command in (("list",), ("list", "--json"), ("top", "--frame", "-i", 0.05),
                            ("top", "--csv", "-n", 1, "-i", 0.05)):
                self.assertEqual(re.findall(r"gpu_pmu_(\d)", tool(*command, *choice).stdout),
                                 numbers)

    def test_eight_partitions_fit_a_terminal_in_ascii_too(self):
        sims = self.load_sim(partitions=7)
        modprobe("model_named", method=SAMPLED, percent=250, lossy=1, unseen="rocm-queues")
        self.keep(sims[6].load())
        screen = self.keep(Screen("--interval", 0.2, locale="C"))
        lines = screen.wait_for(lambda text: re.search(r"\[#{10}\].* #+\n.*\n.*#> .*!{13}", text),
                                "full bars and a full history").splitlines()
        self.assertEqual(lines[0], "gpu_pmu_sim.0  gpu_pmu_sim")
        for number in range(6):
            self.assertRegex(lines[1 + number],
                             rf"^  gpu_pmu_{number} +any +0.0 %  \[ {{10}}\] +0 B/s \S+$")
        self.assertEqual(lines[8], HOSTILE_NAME[:25] + "+  no driver")
        self.assertRegex(lines[9], r"^  gpu_pmu_7 +render +~\d+\.\d %! \[#{10}> +\[unseen\]!+$")
        self.assertEqual(lines[10:23], [""] * 13)

    def test_only_the_interval_with_a_loss_is_marked(self):
        self.load_sim()
        self.keep(self.sim.load())
        records = self.records()
        self.sim.fault("reset")
        self.assertEqual(records.catch_up()[0]["lost_samples"], 0)
        self.assertEqual([(row["resets"], row["lost_samples"]) for row in records.rows
                          if row["resets"] or row["lost_samples"]], [(1, 1)])

    def test_frame_marks_losses_and_estimates_in_ascii_too(self):
        modprobe("model_named", method=SAMPLED, percent=50, lossy=1)
        text = frame("--count", 2)
        self.assertIn("[sampled]  [lost samples]\n", text)
        self.assertRegex(text, r"render-group +~\d+\.\d %! \[█+ +\] !!\n")
        write(LOSSY, 0)
        text = frame(env={**os.environ, "LC_ALL": "C"})
        self.assertNotIn("lost", text)
        self.assertRegex(text, r"render-group +~\d+\.\d %  \[#+ +\] [-=+]\n")

    def test_frame_gives_traffic_in_bytes_a_second(self):
        self.load_sim()
        self.keep(self.sim.load())
        writer = self.start("timeline", "-o", "/dev/null", "--", "sh", "-c",
                            self.sim.command("memory-read-bytes", 3600 * 3_100_000_000, 3_600_000))
        wait_until(lambda: self.sim.truth()["memory-read-bytes"], "the traffic to start")
        text = frame("--interval", 1)
        writer.stop()
        self.assertAlmostEqual(float(re.search(r"memory-read +(\d\.\d\d) GB/s", text)[1]), 3.1,
                               delta=0.2)

    def test_a_partition_is_read_as_one_group(self):
        """A snapshot reads 15 registers. One for each of 17 events would read 255."""
        self.load_sim()
        self.keep(self.sim.load())
        records = self.records()
        records.catch_up()
        began, first, reads = time.monotonic(), len(records.rows), self.sim.truth()
        for _ in range(10):
            records.catch_up()
        reads = self.sim.truth()["register-reads"] - reads["register-reads"]
        records.catch_up()
        # The core polls every 170 ms, to stay inside the bus counters' wrap.
        polls = (time.monotonic() - began) / 0.15 + 1
        # A read that was held up is taken again, up to four times in all.
        self.assertBetween(15 * 28, reads, 15 * (4 * (len(records.rows) - first) + polls))

    def test_a_missing_slot_is_reported_and_taken_once_free(self):
        self.load_sim(slots=1)
        rival = self.keep(self.sim.open("tile-write-bytes"))
        records = self.records("--events", f"{RENDER},memory-read-bytes")
        row, = records.catch_up()
        self.assertEqual(row["no_slot"], ["memory-read-bytes"])
        self.assertIsNone(row["memory_read_bytes_per_second"])
        self.assertIsNone(row["copy_group_percent"])

        rival.close()
        records.until(lambda record: record["partitions"][0]["memory_read_bytes_per_second"] == 0)
        self.sim.run("memory-read-bytes", 16_000, 10)
        self.assertEqual(records.catch_up()[0]["no_slot"], [])
        self.assertAlmostEqual(records.total("memory_read_bytes_per_second"), 16_000, delta=1)
        self.assertEqual(records.stop().stderr,
                         "gpu-pmu: gpu_pmu_0: no free counter slot for memory-read-bytes\n")

    def test_the_modules_can_be_reloaded_under_it(self):
        self.load_sim()
        records = self.records()
        rmmod("gpu_pmu_sim")
        records.catch_up()
        wait_until(lambda: not run("rmmod", "gpu_pmu", check=False).returncode, "the core to go")
        self.assertEqual(records.catch_up(), [])

        modprobe("model_named")
        modprobe("gpu_pmu_sim")
        records.catch_up()
        self.assertEqual({(row["pmu"], row["source"], row["render_group_percent"])
                          for row in records.catch_up()},
                         {("gpu_pmu_0", "named", 0), ("gpu_pmu_1", "sim", 0)})

    def test_a_source_that_does_not_start_spares_the_others(self):
        modprobe("model_named", refuse=1)
        self.assertFails(tool("top", "--json", check=False), "gpu_pmu_0: Input/output error")
        modprobe("gpu_pmu_sim")
        named, sim = frame().split("\n\n")
        self.assertIn("[cannot count: Input/output error]", named)
        self.assertIn("render-group", sim)

    def test_more_events_than_the_soft_limit_on_descriptors(self):
        self.load_sim(partitions=12)
        output = tool("top", "--json", "-n", 1, "-i", 0.05, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_NOFILE, (64, 4096))).stdout
        self.assertEqual([(row["partition"], row["tile_write_bytes_per_second"])
                          for row in json.loads(output)["partitions"]], [(i, 0) for i in range(12)])

    def test_every_command_fails_alike(self):
        commands = (("top", "--frame", "-i", 0.01), ("top", "--json", "-i", 0.01),
                    ("export", "-i", 0.01), ("timeline", "-o", "-", "-d", 0.01),
                    ("timeline", "--svg", "-o", "-", "-d", 0.01))
        for command in (("list",), *commands):
            self.assertFails(tool(*command, check=False), "no GPU has a PMU")
        self.load_sim()
        for command in commands:
            self.assertFails(tool(*command, check=False, **NOBODY), "no permission")

        reader, writer = os.pipe()
        os.close(reader)
        with open("/dev/full", "w") as full, open(writer, "w") as closed:
            for command in (("list",), ("doctor",), *commands):
                self.assertFails(self.start(*command, stdout=full).finish(), "No space left")
                self.assertFails(self.start(*command, stdout=closed).finish(), "Broken pipe")

    def test_top_needs_a_terminal_that_it_knows(self):
        self.load_sim()
        self.assertFails(tool("top", check=False), "not a terminal; use --frame")
        terminal = self.keep(Terminal())
        top = self.start("top", stdout=terminal.slave, env={**os.environ, "TERM": "no-such"})
        self.assertFails(top.finish(), "terminal of type 'no-such'")
