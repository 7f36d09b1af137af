# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu timeline against the simulator's truth."""

import json
import os
import re
import resource
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

from harness.case import MS, modprobe, quick, read, run, wait_until
from harness.perf import echo
from harness.sim import DRIVER, RENDER
from harness.task import FOREVER, TaskCase, jobs
from harness.timeline import SVG, gaps, integral, parse_trace, peak
from harness.tool import HOSTILE_NAME, OUTSTANDING, ToolCase, tool

SIM = "gpu_pmu_0 gpu_pmu_sim.0 partition 0 (sim)"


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
            # One event on each CPU stays.
            "while [ $(ls -l /proc/$PPID/fd 2>&1 | grep -c perf_event) -gt $(nproc) ]; do :; done",
            echo("gpu_pmu_sim.0", DRIVER / "bind"),
            f"until grep -q 'slots-in-use 6' {slots}; do :; done",
            self.sim.command("copy-group-busy", 500 * MS, 1000)])))[SIM]
        self.assertEqual([value for _, value in tracks["measured flag"]], [1, 0, 1, 0])
        self.assertEqual(max(value for _, value in tracks["lost-samples count"]), 1)
        self.assertTicks(integral(tracks["render-group %"]) * 1e7, 10 * MS)
        self.assertGreater(integral(tracks["copy-group %"]), 0)

    @quick("6.12")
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
        self.assertEqual((int(blocked, 16), int(ignored, 16)), (0, 0))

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
        self.assertFails(timeline("/tmp/none", "no-such"), "cannot run no-such", 127)
        self.assertEqual(list(Path("/tmp").glob("none*")), [])
        self.assertFails(timeline("/no/such", "true"), "cannot write /no/such: No such file")
        self.assertFails(timeline("/dev/full", "true"), "cannot write /dev/full: No space left")

    def test_a_full_disk_leaves_the_earlier_file(self):
        self.load_sim(partitions=8)
        path = Path(self.small_disk()) / "trace"
        path.write_text("earlier")
        self.assertFails(tool("timeline", "-o", path, "-d", 0.01, check=False), "No space left")
        self.assertEqual((os.listdir(path.parent), path.read_text()), (["trace"], "earlier"))

    def test_a_file_keeps_its_mode_and_its_links_and_its_name_picks_the_format(self):
        self.load_sim()
        directory = Path(tempfile.mkdtemp())
        (directory / "old").touch(0o640)
        (directory / "link.svg").symlink_to("old")
        tool("timeline", "-o", directory / "link.svg", "-d", 0.01)
        self.assertEqual(ElementTree.parse(directory / "old").getroot().tag, f"{SVG}svg")
        tool("timeline", "-o", directory / "new", "-d", 0.01, umask=0o007)
        self.assertEqual([(directory / name).stat().st_mode & 0o777 for name in ("old", "new")],
                         [0o640, 0o660])

    def test_the_commands_output_stays_out_of_the_trace(self):
        self.load_sim()
        for path in "-", "/dev/stdout":
            result = tool("timeline", "-o", path, "--", "echo", "hello")
            self.assertIn(SIM, parse_trace(result.stdout))
            self.assertEqual(result.stderr, "hello\n")


class Jitter(ToolCase):
    """A guest's reads take very different times, which must not show in the figures."""

    def record(self):
        return parse_trace(tool("timeline", "-o", "-", "--rate", 1000, "-d", 1).stdout)

    def test_a_full_load_is_no_more_and_a_sleeping_gpu_is_flat(self):
        busy, asleep = self.load_sim(gpus=2)
        modprobe("model_named", percent=100)
        self.keep(busy.load())
        asleep.wait_for_state("suspended")
        busy, asleep, exact, *_ = self.record().values()

        self.assertEqual(peak(exact["render-group %"]), 100)
        for name in "render-group %", "any-engine-group %":
            # The counter may be a tick ahead in the shortest interval.
            self.assertBetween(100, peak(busy[name]), 100.6)
        self.assertEqual(peak(asleep["suspended %"]), 100)
        self.assertLess(sum(map(len, asleep.values())), 100)

    def test_a_source_that_counts_too_much_is_not_hidden(self):
        modprobe("model_named", percent=110)
        tracks, *_ = self.record().values()
        self.assertAlmostEqual(
            integral(tracks["render-group %"]) / integral(tracks["measured flag"]), 110, delta=0.5)


class Processes(ToolCase, TaskCase):
    def spin(self, cpu):
        spinner = subprocess.Popen(["taskset", "-c", str(cpu), "sh", "-c", "while :; do :; done"])
        self.addCleanup(spinner.wait)
        self.addCleanup(spinner.kill)
        return spinner

    def test_cpu_load_agrees_with_the_schedulers_accounts(self):
        self.load_sim()
        note = f"read a _ </proc/{self.spin(1).pid}/schedstat; read b _ </proc/$$/schedstat;" \
               "read _ _ _ _ c _ </proc/stat; echo $a $b $c"
        count = "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"
        result = tool("timeline", "-o", "-", "--", "sh", "-c",
                      f"{note}; {count}; sleep 0.5; {note}")
        first, last = ([int(word) for word in line.split()] for line in result.stderr.splitlines())
        spun, own, idle = ((b - a) / unit for a, b, unit in zip(first, last, (1e9, 1e9, 100)))
        trace = parse_trace(result.stdout)

        span, missing = integral(trace["CPUs"]["measured flag"]), gaps(trace["CPUs"])
        self.assertBetween(spun + own - 2 * missing - 0.02,
                           2 * integral(trace["CPUs"]["cpu %"]) / 100, 2 * span - idle + 0.04)
        self.assertBetween(own - missing - 0.01, integral(trace["sh"]["cpu %"]) / 100, span - 0.5)
        self.assertLessEqual(peak(trace["CPUs"]["cpu %"]), 100)

    def test_a_cpu_that_was_away_leaves_a_gap(self):
        self.load_sim()
        online = "/sys/devices/system/cpu/cpu1/online"
        # A check for it comes twice a second.
        tracks = parse_trace(record(f"sleep 1.1; echo 0 >{online}; echo 1 >{online}; sleep 1.6"))
        self.assertGreater(gaps(tracks["CPUs"]), 0)

    def test_no_cpu_load_is_made_up_in_a_pid_namespace(self):
        self.load_sim()
        result = run("unshare", "--pid", "--fork", "--mount-proc", "gpu-pmu", "timeline", "-o", "-",
                     "--", "true")
        self.assertFails(result, "PID namespace", status=0)
        self.assertCountEqual(parse_trace(result.stdout), [SIM, "true"])

    def test_a_job_that_began_earlier_is_flagged(self):
        def flag():
            return peak(next(iter(parse_trace(record("sleep 0.1")).values()))
                        ["task-lost-samples flag"])

        self.start_gpu()
        self.assertEqual(flag(), 0)
        self.client(self.gpu).hold()
        self.assertEqual(flag(), 1)

    @quick("6.12")
    def test_each_process_has_its_gpu_time(self):
        pmu = self.start_gpu().pmu().name
        self.process(jobs(FOREVER, 2 * MS, pause=20 * MS), name="rival").go()
        game = self.gpu.program(f"sleep {200 * MS} {jobs(3, 40 * MS)} sleep {100 * MS}")
        game[2:2] = ["name", 'a"<&\x1b\udcff']
        name = r'a"<&\x1b\xff'
        text = tool("timeline", "-o", "-", "--rate", 1000, "--", *game).stdout
        trace = parse_trace(text)
        pid, = (event["pid"] for event in json.loads(text)["traceEvents"]
                if event["args"].get("name") == name)

        track = trace[name][f"{pmu} %"]
        bounds = self.gpu.time(pid=pid)
        self.assertBetween(bounds.least - 1000, integral(track) * 1e7, bounds.most + 1000)
        self.assertEqual(peak(track), 100)
        submitted = min(job.submitted for job in self.gpu.jobs() if job.pid == pid) / 1e9
        self.assertEqual(integral([point for point in track if point[0] < submitted]), 0)
        self.assertGreater(integral(trace["rival"][f"{pmu} %"]), 0)
        self.assertGreater(integral(trace["rival"]["cpu %"]), 0)

        plot = ElementTree.fromstring(tool("timeline", "--svg", "-o", "-", "--", *game).stdout)
        self.assertEqual([text.text.split(" (pid")[0]
                          for text in plot.findall(f"{SVG}text[@class='title']")][1:],
                         ["CPUs", name, "rival"])


class Rate(ToolCase):
    """With time counted in instructions, the host's speed has no say."""

    vm_options = ("--icount",)

    def test_a_thousand_samples_a_second(self):
        self.load_sim()
        load = self.sim.command(RENDER, 642 * MS, 1000)
        tracks = parse_trace(record(load, "--rate", 1000))[SIM]
        # The counter's ticks make most values differ from the last, and only those are written.
        times = [time for time, value in tracks["render-group %"] if value]
        steps = sorted(end - begin for begin, end in zip(times, times[1:]))
        self.assertBetween(400, len(steps), 1001)
        self.assertAlmostEqual(steps[len(steps) // 4], 0.001, delta=0.00005)
        self.assertAlmostEqual(times[-1] - times[0], 1, delta=0.01)
