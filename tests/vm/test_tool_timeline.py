# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu timeline against the simulator's truth."""

import collections
import json
import re
import resource
import signal
import time
from xml.etree import ElementTree

from harness.case import MS, modprobe, read, wait_until
from harness.perf import echo
from harness.sim import DRIVER, RENDER
from harness.tool import HOSTILE_NAME, OUTSTANDING, ToolCase, tool

SIM = "gpu_pmu_0 gpu_pmu_sim.0 partition 0 (sim)"
SVG = "{http://www.w3.org/2000/svg}"


def parse_trace(text):
    """Returns lists of (seconds, value), by process and by the name that Perfetto gives them."""
    events = json.loads(text)["traceEvents"]
    titles = {event["pid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    tracks = {title: collections.defaultdict(list) for title in titles.values()}
    for event in events:
        if event["ph"] == "C":
            (unit, value), = event["args"].items()
            track = tracks[titles[event["pid"]]][f"{event['name']} {unit}"]
            track.append((event["ts"] / 1e6, value))
    return tracks


def integral(points):
    return sum(value * (end - begin) for (begin, value), (end, _) in zip(points, points[1:]))


def record(shell, *options):
    return tool("timeline", "-o", "-", *options, "--", "sh", "-ec", shell).stdout


class Quick(ToolCase):
    quick_kernels = ("6.12",)

    def test_tracks_add_up_on_the_monotonic_clock(self):
        self.load_sim()
        modprobe("model_named", method=OUTSTANDING)
        before = time.monotonic()
        trace = parse_trace(record(self.sim.command(RENDER, 128 * MS, 200) + ";" +
                                   self.sim.command("memory-read-bytes", 320_000_000, 100),
                                   "--rate", 1000))
        after, truth, tracks = time.monotonic(), self.sim.truth(), trace[SIM]

        self.assertTicks(integral(tracks["render-group %"]) * 1e7, truth[RENDER])
        self.assertAlmostEqual(integral(tracks["memory-read bytes/s"]), truth["memory-read-bytes"],
                               delta=1000)
        self.assertEqual(integral(tracks["copy-group %"]), 0)
        self.assertEqual(integral(tracks["lost-samples count"]), 0)
        for points in tracks.values():
            times = [before, *(time for time, _ in points), after]
            self.assertEqual(times, sorted(set(times)))
        self.assertCountEqual(trace[f"gpu_pmu_1 {HOSTILE_NAME} partition 0 (named, upper bound)"],
                              ["render-group %", "suspended %", "resets count",
                               "lost-samples count", "measured flag"])

    def test_plot(self):
        modprobe("model_named", method=OUTSTANDING, percent=25, lossy=1)
        plot = ElementTree.fromstring(
            tool("timeline", "--svg", "-o", "-", "--rate", 2, "--duration", 0.4).stdout)
        texts = [text.text for text in plot.iter(f"{SVG}text")]
        self.assertEqual(texts[:2], [f"gpu_pmu_0 {HOSTILE_NAME} partition 0 (named, upper bound)",
                                     "render-group"])
        mean = float(re.fullmatch(r"mean (.*) %", texts[4])[1])
        self.assertAlmostEqual(mean, 25, delta=3)

        lane = plot.find(f"{SVG}rect[@class='lane']")
        top, bottom = map(float, re.findall(r"V([\d.]+)",
                                            plot.find(f"{SVG}path[@class='load']").get("d")))
        self.assertAlmostEqual(100 * (bottom - top) / float(lane.get("height")), mean, delta=0.3)
        self.assertEqual(plot.find(f"{SVG}rect[@class='lost']").get("width"), lane.get("width"))


class Thorough(ToolCase):
    def test_a_gap_while_the_gpu_is_away(self):
        self.load_sim()
        slots = self.sim.files / "truth"
        tracks = parse_trace(record(";".join([
            self.sim.command(RENDER, 10 * MS, 20),
            echo("gpu_pmu_sim.0", DRIVER / "unbind"),
            "while ls -l /proc/$PPID/fd 2>&1 | grep -q perf_event; do :; done",
            echo("gpu_pmu_sim.0", DRIVER / "bind"),
            f"until grep -q 'slots-in-use 6' {slots}; do :; done",
            self.sim.command("copy-group-busy", 500 * MS, 1000)])))[SIM]
        self.assertEqual([value for _, value in tracks["measured flag"]], [1, 0, 1, 0])
        self.assertEqual(max(value for _, value in tracks["lost-samples count"]), 1)
        self.assertTicks(integral(tracks["render-group %"]) * 1e7, 10 * MS)
        self.assertGreater(integral(tracks["copy-group %"]), 0)

    def test_a_signal_ends_it_and_keeps_the_recording(self):
        self.load_sim()
        timeline = self.start("timeline", cwd="/tmp")
        wait_until(lambda: int(re.search(r"SigCgt:\s*(\w+)",
                                         read(f"/proc/{timeline.process.pid}/status"))[1], 16)
                   & 1 << signal.SIGINT - 1, "the recording to start")
        self.sim.run(RENDER, 10 * MS, 20)
        result = timeline.stop(signal.SIGINT)
        self.assertEqual((result.returncode, result.stderr),
                         (0, "gpu-pmu: wrote gpu-timeline.json\n"))
        tracks = parse_trace(read("/tmp/gpu-timeline.json"))[SIM]
        self.assertTicks(integral(tracks["render-group %"]) * 1e7, 10 * MS)

    def test_the_command_inherits_nothing_of_ours(self):
        self.load_sim()
        output = tool("timeline", "-o", "/dev/null", "--", "sh", "-c",
                      "ulimit -n; ls /proc/$$/fd; exec grep -E 'Sig(Ign|Blk)' /proc/self/status",
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (99, 999)))
        *words, _, blocked, _, ignored = output.stdout.split()
        self.assertEqual(words, ["99", "0", "1", "2"])
        # posix_spawn() leaves the C library's own two signals, 32 and 33, ignored.
        self.assertEqual((int(blocked, 16), int(ignored, 16) & 0x7fffffff), (0, 0))

    def test_failures(self):
        self.load_sim()

        def timeline(path, *command):
            return tool("timeline", "-o", path, "--", *command, check=False)

        self.assertFails(timeline("/tmp/trace", "sh", "-c", "exit 3"), "exited with status 3", 3)
        self.assertIn(SIM, parse_trace(read("/tmp/trace")))
        self.assertFails(timeline("/tmp/trace", "sh", "-c", "kill $PPID; exec sleep 1000"),
                         "Terminated", 128 + signal.SIGTERM)
        earlier = read("/tmp/trace")
        self.assertIn(SIM, parse_trace(earlier))
        self.assertFails(timeline("/tmp/trace", "no-such"), "cannot run no-such", 127)
        self.assertEqual(read("/tmp/trace"), earlier)
        self.assertFails(timeline("/no/such", "true"), "cannot write /no/such: No such file")
        self.assertFails(timeline("/dev/full", "true"), "cannot write /dev/full: No space left")


class Rate(ToolCase):
    """With time counted in instructions, the host's speed has no say."""

    vm_options = ("--icount",)

    def test_a_thousand_samples_a_second(self):
        self.load_sim()
        self.keep(self.sim.load())
        tracks = parse_trace(tool("timeline", "-o", "-", "--rate", 1000, "-d", 1).stdout)[SIM]
        # The counter's ticks make most values differ from the last, and only those are written.
        times = [time for time, _ in tracks["render-group %"]]
        steps = sorted(end - begin for begin, end in zip(times, times[1:]))
        self.assertBetween(400, len(steps), 1001)
        self.assertAlmostEqual(steps[len(steps) // 4], 0.001, delta=0.00005)
        self.assertAlmostEqual(times[-1] - times[0], 1, delta=0.01)
