# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu timeline against the simulator's truth."""

import json
import os
import re
import resource
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

from harness import feed
from harness.case import MS, modprobe, quick, read, run, wait_until, write
from harness.frames import SWAP, Drawer, draw, x_environment
from harness.perf import echo
from harness.sim import DRIVER, RENDER
from harness.stalls import repeat_if_stalled
from harness.task import COMP, FOREVER, GFX, SDMA, TaskCase, await_samples, jobs
from harness.timeline import SVG, gaps, integral, is_recording, parse_slices, parse_trace, peak
from harness.tool import HOSTILE_NAME, NOBODY, OUTSTANDING, ToolCase, tool

PARANOID = "/proc/sys/kernel/perf_event_paranoid"
SIM = "gpu_pmu_0 gpu_pmu_sim.0 partition 0 (sim)"


def record(shell, *options):
    return tool("timeline", "-o", "-", *options, "--", "sh", "-ec", shell).stdout


def texts_of(plot):
    return [text.text for text in plot.iter(f"{SVG}text")]


class RecordingCase(ToolCase):
    def start_recording(self, *options, **popen_options):
        timeline = self.start("timeline", *options, **popen_options)
        wait_until(lambda: is_recording(timeline.process.pid), "the recording to start")
        return timeline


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
        texts = texts_of(plot)
        self.assertEqual(texts[:2], [f"gpu_pmu_0 {HOSTILE_NAME} partition 0 (named, upper bound)",
                                     "render-group"])
        mean = float(re.fullmatch(r"mean (.*) %", texts[4])[1])
        self.assertAlmostEqual(mean, 25, delta=3)

        lane = plot.find(f"{SVG}rect[@class='lane']")
        top, bottom = map(float, re.findall(r"V([\d.]+)",
                                            plot.find(f"{SVG}path[@class='load']").get("d")))
        self.assertAlmostEqual(100 * (bottom - top) / float(lane.get("height")), mean, delta=0.3)
        self.assertEqual(plot.find(f"{SVG}rect[@class='lost']").get("width"), lane.get("width"))


class Thorough(RecordingCase):
    def test_a_gap_while_the_gpu_is_away(self):
        self.load_sim()
        slots = self.sim.files / "truth"
        events = "$(ls -l /proc/$PPID/fd 2>&1 | grep -c perf_event)"
        tracks = parse_trace(record(";".join([
            self.sim.command(RENDER, 10 * MS, 20),
            f"before={events}",
            echo("gpu_pmu_sim.0", DRIVER / "unbind"),
            f"while [ {events} -ge $before ]; do :; done",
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
        timeline = self.start_recording(cwd="/tmp")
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
    @repeat_if_stalled(70 * MS)
    def test_each_process_has_its_gpu_time(self):
        """A stall can hold up the last sample until the command has exited."""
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


class Jobs(RecordingCase, TaskCase):
    """Against the test driver's ledger."""

    def setUp(self):
        super().setUp()
        self.name = self.start_gpu("amdgpu", "depth=1").pmu().name

    def rings(self, text):
        return next(tracks for title, tracks in parse_slices(text).items()
                    if title.startswith(self.name))

    @quick("6.12")
    def test_each_job_is_a_slice_on_its_ring_and_has_its_wait(self):
        players = [self.process(f"queue {GFX} {9 * MS} 6 run {SDMA} {MS} run {GFX} 1000", name="a"),
                   self.process(f"{jobs(4, 30 * MS, COMP)} {jobs(50, 10_000)}", name="b")]
        timeline = self.start_recording("-o", "-")
        for player in players:
            player.go()
        for player in players:
            player.finish()
        self.gpu.wait_until_idle()
        run("sh", "-ec", await_samples())
        text = timeline.stop().stdout
        names = dict(zip((player.pid for player in players), "ab"))
        waits = {wait.arrow: (title, wait) for title in "ab"
                 for track in parse_slices(text)[title].values() for wait in track}
        rings = self.rings(text)
        self.assertCountEqual(rings, [f"{kind} ring 1" for kind in ("render", "compute", "copy")])

        for ring, slices in rings.items():
            truth = sorted((pair for pair in self.gpu.shares() if ring.startswith(pair[0].engine)),
                           key=lambda pair: pair[0].inner)
            self.assertEqual([(each.name, each.args["pid"]) for each in slices],
                             [(names[job.pid], job.pid) for job, _ in truth])
            previous = None
            for each, (job, bounds) in zip(slices, truth):
                # It becomes the oldest once it is on the ring and the one before has ended.
                earliest, latest = job.outer[0], job.inner[0]
                if previous:
                    earliest = max(earliest, previous.inner[1])
                    latest = max(latest, previous.outer[1])
                self.assertBetween(earliest, each.begin, latest)
                self.assertBetween(job.inner[1], each.end, job.outer[1])
                self.assertBetween(bounds.least, round(each.args["gpu_us"] * 1000), bounds.most)
                title, wait = waits.pop(each.arrow)
                self.assertEqual((title, wait.name, wait.end),
                                 (each.name, f"waits for {self.name} {ring}", each.begin))
                self.assertBetween(job.submitted, wait.begin, job.outer[0])
                self.assertEqual(round(each.args["wait_us"] * 1000), wait.end - wait.begin)
                previous = job
        self.assertEqual(waits, {})

    @repeat_if_stalled(70 * MS)
    def test_jobs_that_reach_beyond_either_end_say_so(self):
        """A stall holds up the last sample of an unfinished job."""
        client, name = self.client(self.gpu), read("/proc/self/comm")
        client.hold(GFX)
        client.hold(SDMA)
        timelines = [self.start_recording("-o", "-", *option) for option in ((), ("--svg",))]
        client.release(GFX)
        client.hold(COMP)
        time.sleep(0.2)
        stopped = time.monotonic_ns()
        trace, plot = (timeline.stop().stdout for timeline in timelines)

        seen = {ring.split()[0]: job for ring, (job,) in self.rings(trace).items()}
        self.assertEqual({ring: (job.name, "wait_us" in job.args) for ring, job in seen.items()}, {
            "render": (f"{name} (submitted earlier)", False),
            "copy": (f"{name} (submitted earlier) (unfinished)", False),
            "compute": (f"{name} (unfinished)", True)})
        self.assertLess(seen["render"].end, seen["compute"].begin)
        self.assertGreater(seen["compute"].end, stopped - 100 * MS)
        self.assertEqual([box.get("class") for box in ElementTree.fromstring(plot)
                          if box.get("class", "").startswith("job")], ["job p1 part"] * 3)

    def test_jobs_that_die_in_the_queue_have_only_a_wait(self):
        timeline = self.start_recording("-o", "-")
        self.process(f"hold {GFX} queue {GFX} {MS} 4", name="game").finish()
        self.client(self.gpu).release()
        self.process(jobs(5, 20 * MS)).finish()
        text = timeline.stop().stdout
        ran = len(self.gpu.jobs())
        self.assertEqual((len(self.rings(text)["render ring 1"]),
                          len(parse_slices(text)["game"][f"never ran on {self.name}"])),
                         (ran, 10 - ran))

    def test_lost_jobs_are_flagged(self):
        timeline = self.start_recording("-o", "-")
        timeline.process.send_signal(signal.SIGSTOP)
        began = time.monotonic()
        run("taskset", "-c", 0, *self.gpu.program(f"repeat 30 {{ queue {GFX} 1000 99 run 0 1 }}"))
        timeline.process.send_signal(signal.SIGCONT)
        text = timeline.stop().stdout
        self.assertBetween(1000, len(self.rings(text)["render ring 1"]), 2999)
        flags = next(iter(parse_trace(text).values()))["task-lost-samples flag"]
        self.assertGreaterEqual(integral(flags), (self.gpu.jobs()[-1].inner[1] / 1e9 - began))

    @repeat_if_stalled(100 * MS)
    def test_a_plot_of_thousands_of_jobs_stays_small_and_keeps_the_shares(self):
        """A stall of the tool can let its buffer overflow."""
        players = [self.process(jobs(count, length), name=name)
                   for name, count, length in (("long", 10, 50 * MS), ("short", 2000, 10_000))]
        timeline = self.start_recording("--svg", "-o", "-")
        for player in players:
            player.finish()
        text = timeline.stop().stdout
        plot = ElementTree.fromstring(text)
        self.assertIn("2010 jobs", texts_of(plot))
        self.assertLess(len(text), 150_000)

        def area(path):
            bottom = float(re.match(r"M\d+ ([\d.]+)", path.get("d"))[1])
            steps = [(int(x), float(y)) for x, y in re.findall(r"H(\d+)V([\d.]+)", path.get("d"))]
            return sum((bottom - y) * (end - x) for (x, y), (end, _) in zip(steps, steps[1:]))

        # The ring's lane comes before the processes' own. One layer lies over the other.
        both, first = (area(path) for path in
                       [path for path in plot if path.get("class") in ("p1", "p2")
                        and path.tag == f"{SVG}path"][:2])
        least, most = self.gpu.time()
        busiest = max(self.gpu.time(pid=player.pid) for player in players)
        self.assertBetween(busiest.least / most - 0.03, first / both, busiest.most / least + 0.03)


class Frames(ToolCase):
    def setUp(self):
        super().setUp()
        self.load_sim()

    def test_each_process_has_its_own_from_swap_to_swap(self):
        log = Path(self.enterContext(tempfile.TemporaryDirectory())) / "log"
        rival = self.keep(Drawer("repeat", 10**9, *SWAP, "sleep", 20 * MS)).go()
        command = draw("log", log, "repeat", 12, *SWAP, "sleep", 30 * MS)
        text = tool("timeline", "-o", "-", "--", *command).stdout
        swaps = [tuple(map(int, line.split())) for line in read(log).splitlines()]
        frames = {}
        for event in json.loads(text)["traceEvents"]:
            if event["name"] == "frame":
                frames.setdefault(event["pid"], []).append(
                    (round(event["ts"] * 1000), round((event["ts"] + event["dur"]) * 1000)))

        self.assertCountEqual(frames, [swaps[0][0], rival.pid])
        begins, ends = zip(*frames[swaps[0][0]])
        self.assertEqual(begins, (ends[0], *ends[:-1]))
        for end, (_, before, after) in zip(ends, swaps, strict=True):
            self.assertBetween(before, end, after)
        self.assertNotIn("frames-doubtful", text)

        texts = texts_of(ElementTree.fromstring(
            tool("timeline", "--svg", "-o", "-", "--", *command).stdout))
        (_, first_before, first_after), *_, (_, last_before, last_after) = (
            map(int, line.split()) for line in read(log).splitlines()[12:])
        rate, = (float(text.split()[2]) for text in texts if text.startswith("12 frames, "))
        self.assertBetween(11e9 / (last_after - first_before) - 0.05, rate,
                           11e9 / (last_before - first_after) + 0.05)

    def test_without_frames_there_is_no_track(self):
        for option in (), ("--svg",):
            self.assertNotIn("frame", record("true", *option))

    def test_lost_frames_are_flagged(self):
        script = f"kill -STOP $PPID; {shlex.join(draw('repeat', 20_000, *SWAP))}; kill -CONT $PPID"
        text = record(script)
        (title, tracks), = parse_slices(text).items()
        self.assertLess(len(tracks["frames"]), 20_000)
        self.assertGreater(integral(parse_trace(text)[title]["frames-doubtful flag"]),
                           (tracks["frames"][-1].end - tracks["frames"][0].end) / 1e9)


class OthersFrames(ToolCase):
    """Debian's vkcube, on Mesa's software renderer."""

    vm_options = ("--gl",)

    def test_vkcube_also_for_a_plain_user(self):
        self.load_sim()
        environment = x_environment(self)
        cube = ("--", "vkcube", "--width", 64, "--height", 64, "--c", 15)
        self.addCleanup(write, PARANOID, read(PARANOID))
        write(PARANOID, 0)
        for user in {}, {"cwd": "/", **NOBODY}:
            text = tool("timeline", "-o", "-", *cube, env=environment, **user).stdout
            self.assertEqual(len(parse_slices(text)["vkcube"]["frames"]), 15)
            self.assertEqual("frames-unseen" in json.loads(text)["metadata"], bool(user))


class WholeGpu(RecordingCase, feed.FeedCase):
    # Each event's number, and what the feeder counts.
    COUNTS = {"shader-busy": (0x08, 9 * MS), "tensor-busy": (0x09, 3 * MS),
              "throttled-time": (0x0a, 5 * MS), "pcie-rx-bytes": (0x17, 7_000_000),
              "link-tx-bytes": (0x1a, 11_000_000), "energy": (0x1b, 13_000_000)}

    def test_each_event_has_an_axis_of_its_own_unit(self):
        self.enterContext(mock.patch.dict(
            feed.NUMBERS, {event: number for event, (number, _) in self.COUNTS.items()}))
        feeder = self.feeder(partition=255,
                             counters={event: (1, 1, feed.SECOND) for event in self.COUNTS})
        timelines = [self.start("timeline", "-o", "-", *option) for option in ((), ("--svg",))]
        while not all(is_recording(timeline.process.pid) for timeline in timelines):
            if feeder.poll(0.02):
                feeder.request()
            feeder.send(counting=self.COUNTS)
        while feeder.poll():
            feeder.request()
        feeder.send(counting=self.COUNTS)
        time.sleep(0.2)
        feeder.deliver({event: count for event, (_, count) in self.COUNTS.items()},
                       counting=self.COUNTS)
        trace, plot = (timeline.stop().stdout for timeline in timelines)

        title, tracks = next(iter(parse_trace(trace).items()))
        self.assertRegex(title, r"^gpu_pmu_\d+ model_bare the whole GPU \(test\)")
        for track, amount in (("shader %", 0.9), ("tensor %", 0.3), ("throttled %", 0.5),
                              ("pcie-rx bytes/s", 7e6), ("link-tx bytes/s", 11e6),
                              ("energy W", 13)):
            self.assertAlmostEqual(integral(tracks[track]), amount, delta=amount / 1000)
        texts = texts_of(ElementTree.fromstring(plot))
        for label, top in (("shader", "100.0 %"), ("throttled", "100.0 %"), ("pcie-rx", "B/s"),
                           ("energy", " W")):
            self.assertTrue(texts[texts.index(label) + 1].endswith(top), texts)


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
