# SPDX-License-Identifier: GPL-2.0
"""The frames in gpu-pmu stat and top, against what the programs that draw them say."""

import json
import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness import virtio
from harness.case import MS, modprobe, quick, read, run, wait_until
from harness.frames import SWAP, Drawer, draw, x_environment
from harness.sim import RENDER
from harness.task import COMP, TaskCase, jobs
from harness.tool import NOBODY, ToolCase, runs, tool

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
FUNCTIONS = ("eglSwapBuffers", "eglSwapBuffersWithDamageKHR", "eglSwapBuffersWithDamageEXT")


def stat(*arguments, **options):
    """Returns the one record, whatever else the command prints."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        tool("stat", "--json", "-o", f"{directory}/run", *arguments, **options)
        return json.loads(read(f"{directory}/run"))


def wait_until_polling(running):
    """271 is ppoll(), in which stat waits only during a delay or a run."""
    wait_until(lambda: read(f"/proc/{running.process.pid}/syscall").startswith("271 "),
               "stat to wait")


class FramesCase(ToolCase):
    def setUp(self):
        super().setUp()
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def assertFrames(self, record, count):
        self.assertEqual(record["frames"], count, record)
        self.assertNotIn("frames", record["doubtful_fields"])


class Seeing(FramesCase):
    # Before Linux 6.6, probes are placed in another way. Only Debian 12's tool runs on its 6.1.
    kernels = ("6.1", "6.12") if "bookworm" in read("/etc/os-release") else ("6.12",)

    def setUp(self):
        super().setUp()
        self.load_sim()

    def copy_of_egl(self):
        return shutil.copy(LIBRARIES / "libEGL.so.1", self.scratch)

    def watch_swap_function(self, pid):
        """Returns a function that says whether the process's eglSwapBuffers() has changed."""
        symbols = run("nm", "-D", LIBRARIES / "libEGL.so.1").stdout
        offset = int(re.search(r"(\w+) T eglSwapBuffers\n", symbols)[1], 16)
        base = int(re.search(r"(\w+)-.*/libEGL\.so", read(f"/proc/{pid}/maps"))[1], 16)
        memory = self.enterContext(open(f"/proc/{pid}/mem", "rb"))
        original = os.pread(memory.fileno(), 1, base + offset)
        return lambda: os.pread(memory.fileno(), 1, base + offset) != original

    @quick("6.12")
    def test_each_swap_function_of_the_commands_descendants_and_of_no_rival(self):
        self.keep(Drawer("repeat", 10**9, *SWAP, "sleep", 20 * MS)).go()
        script = "; ".join(shlex.join(draw("repeat", 10**power, "swap", function))
                           for power, function in enumerate(FUNCTIONS))
        record = stat("sh", "-c", f"({script}); true")
        self.assertFrames(record, 111)
        self.assertEqual((record["frame_processes"], record["frames_unseen"]), (3, None))

    def test_without_frames_the_figures_are_absent_and_a_limit_says_why(self):
        record = stat("true")
        self.assertEqual({value for holder in (record, *record["partitions"])
                          for key, value in holder.items() if "frame" in key}, {None})
        self.assertNotIn("frame", tool("stat", "true").stderr)
        limit = ("stat", "--limit", "frame_p99_seconds=1e6")
        for result, cause in (
                (tool(*limit, "true", check=False), "no process called a swap function"),
                (tool(*limit, "-d", 0.1, check=False), "need a command or --pid")):
            self.assertRegex(result.stderr, f"no frames were seen: .*{cause}.*\n.* is absent")
            self.assertEqual(result.returncode, 1)

    def test_each_run_has_its_own_frames(self):
        *each, summary = runs("-r", 2, *draw("repeat", 7, *SWAP))
        self.assertEqual([record["frames"] for record in (*each, summary)], [7, 7, 7])

    def test_a_library_in_the_library_path_is_probed_from_the_start(self):
        self.copy_of_egl()
        self.assertFrames(stat(*draw("repeat", 9, *SWAP),
                               env={**os.environ, "LD_LIBRARY_PATH": str(self.scratch)}), 9)

    def test_a_library_that_is_found_late_marks_the_frames(self):
        record = stat(*draw("repeat", 9, *SWAP, library=self.copy_of_egl()))
        self.assertIn("frames", record["doubtful_fields"])

    def test_a_delay_leaves_out_the_frames_and_the_doubt_of_a_late_library(self):
        early = shlex.join(draw("repeat", 5, *SWAP))
        late = shlex.join(draw("pause", "repeat", 12, *SWAP, library=self.copy_of_egl()))
        running = self.start("stat", "--json", "--delay", 5, "sh", "-c",
                             f"echo $$; read go; {early} >/dev/null; exec {late}",
                             stdin=subprocess.PIPE)
        process = running.process
        pid = int(process.stdout.readline())
        wait_until_polling(running)

        # While stat is stopped, the start-up may take any time and still lie within the delay.
        process.send_signal(signal.SIGSTOP)
        print(file=process.stdin, flush=True)
        self.assertEqual(process.stdout.readline(), "paused\n")
        is_probed = self.watch_swap_function(pid)
        time.sleep(5)
        process.send_signal(signal.SIGCONT)
        wait_until(is_probed, "the probe")
        wait_until_polling(running)
        # This closes the program's input, which ends its pause.
        self.assertFrames(json.loads(running.finish().stderr), 12)

    def test_a_vendors_library_whose_extensions_cannot_be_found_is_named(self):
        other = self.scratch / "odd\x1b" / "libEGL_mesa.so.0"
        other.parent.mkdir()
        other.write_bytes((LIBRARIES / other.name).read_bytes()
                          .replace(b"Mesa Project", b"Some Company"))
        env = {**os.environ, "LD_LIBRARY_PATH": str(other.parent)}
        record = stat(*draw("repeat", 9, "swap", FUNCTIONS[1]), env=env)
        self.assertIsNone(record["frames"])
        self.assertIn(f"cannot be seen in {other}", record["frames_unseen"])
        self.assertIn(r"/odd\x1b/libEGL_mesa", tool("stat", *draw(*SWAP), env=env).stderr)

    def test_frames_that_wait_for_the_cpu(self):
        record = stat(*draw("repeat", 100, *SWAP, "spin", 20 * MS))
        self.assertEqual((record["frames_waited_for"], record["doubtful_fields"]), ("cpu", []))
        self.assertGreaterEqual(record["cpu_seconds_per_frame"], 0.0199)
        record = stat("-e", "copy-group-busy", *draw("repeat", 100, *SWAP, "spin", 20 * MS))
        self.assertEqual((record["frames_waited_for"], record["doubtful_fields"]),
                         ("cpu", ["frames_waited_for"]))

    def test_a_running_process_in_a_container_with_its_own_library(self):
        # The overlay gives the machine's Mesa a second name, and so a second probe.
        view = self.scratch / "view"
        (self.scratch / "own").mkdir()
        shutil.move(self.copy_of_egl(), self.scratch / "own")
        view.mkdir()
        mount = f'mount -t overlay -o lowerdir={self.scratch}/own:{LIBRARIES} own {view}; exec "$@"'
        drawer = self.keep(Drawer("repeat", 20, *SWAP, "swap", FUNCTIONS[1], wrapper=(
            "unshare", "-m", "env", f"LD_LIBRARY_PATH={view}", "sh", "-ec", mount, "sh")))
        self.assertIn(f"{view}/libEGL_mesa", read(f"/proc/{drawer.pid}/maps"))
        running = self.start("stat", "--json", "-p", drawer.pid, "sleep", 999)
        wait_until_polling(running)
        drawer.go()
        self.assertFrames(json.loads(running.finish().stderr), 40)

    def test_lost_records_mark_every_figure(self):
        script = f"kill -STOP $PPID; {shlex.join(draw('repeat', 20_000, *SWAP))}; kill -CONT $PPID"
        record = stat("sh", "-c", script)
        self.assertLess(record["frames"], 20_000)
        for holder in (record, *record["partitions"]):
            figures = {key for key, value in holder.items() if "frame" in key and value is not None}
            self.assertGreater(len(figures), 3)
            self.assertLessEqual(figures, set(holder["doubtful_fields"]))

    def test_no_probe_outlasts_stat_even_if_it_is_killed(self):
        drawer = self.keep(Drawer())
        is_probed = self.watch_swap_function(drawer.pid)
        for number in (signal.SIGTERM, signal.SIGKILL):
            running = self.start("stat", "-p", drawer.pid)
            wait_until(is_probed, "the probe")
            running.stop(number)
            wait_until(lambda: not is_probed(), "the probe to go")

    def test_a_cpu_that_comes_and_goes_marks_the_frames(self):
        online = "/sys/devices/system/cpu/cpu1/online"
        script = f"echo 0 >{online}; echo 1 >{online}; {shlex.join(draw('repeat', 5, *SWAP))}"
        record = stat("taskset", "-c", 0, "sh", "-c", script)
        self.assertEqual(record["frames"], 5)
        self.assertIn("frames", record["doubtful_fields"])

    def test_a_library_with_damaged_headers_does_no_harm(self):
        path = Path(self.copy_of_egl())
        whole = path.read_bytes()
        # The dynamic linker reads no section header.
        table = int.from_bytes(whole[0x28:0x30], "little")
        for filling in (b"", b"\xff" * 4096, whole[table + 24:]):
            path.unlink()
            path.write_bytes(whole[:table] + filling)
            self.assertIsNone(stat(*draw("repeat", 5, *SWAP), env={
                **os.environ, "LD_LIBRARY_PATH": str(self.scratch)})["frames"])


class Figures(FramesCase):
    """With time counted in instructions, a frame is as long as it was meant to be."""

    vm_options = ("--icount",)

    def setUp(self):
        super().setUp()
        self.load_sim()
        # The clock leaps ahead at each file that must first be fetched from the host.
        run(*draw(*SWAP))

    def work(self, event, amount, milliseconds):
        return "write", self.sim.files / "run", f"{event} {amount} {milliseconds}"

    def test_times_and_amounts_for_each_frame(self):
        log = self.scratch / "log"
        # Every fifth frame is a long one.
        frame = (*SWAP, *self.work(RENDER, 4 * MS, 4), *self.work("memory-read-bytes", 4800, 1))
        record = stat(*draw("log", log, "repeat", 20, *frame * 5, "sleep", 30 * MS))
        swaps = [tuple(map(int, line.split()[1:])) for line in read(log).splitlines()]
        pairs = list(zip(swaps, swaps[1:]))
        least = sorted(later[0] - earlier[1] for earlier, later in pairs)
        most = sorted(later[1] - earlier[0] for earlier, later in pairs)

        self.assertFrames(record, 100)
        for field, share in (("frame_median_seconds", 0.5), ("frame_p99_seconds", 0.99)):
            rank = math.ceil(share * len(pairs)) - 1
            self.assertBetween(least[rank], record[field] * 1e9, most[rank])
        self.assertBetween(99e9 / (swaps[-1][1] - swaps[0][0]), record["frames_per_second"],
                           99e9 / (swaps[-1][0] - swaps[0][1]))
        gpu, = record["partitions"]
        self.assertEqual(gpu["memory_read_bytes_per_frame"], 4800)
        self.assertAlmostEqual(gpu["render_group_seconds_per_frame"], 0.004, delta=1e-6)
        self.assertAlmostEqual(record["cpu_seconds_per_frame"] * 100, record["cpu_seconds"])

    def test_what_the_frames_waited_for(self):
        for verdict, steps in (("gpu", self.work(RENDER, 20 * MS, 20)),
                               ("neither", (*self.work(RENDER, 5 * MS, 5), "sleep", 15 * MS))):
            drawer = self.keep(Drawer("repeat", 10**9, *SWAP, *steps)).go()
            text = tool("stat", "-p", drawer.pid, "-d", 2).stderr
            drawer.close()
            self.assertRegex(text, rf"\n  waited for +{verdict}\n")
            self.assertRegex(text, r"\n  median time +2[01]\.\d+ ms\n")

    def test_a_program_that_has_hung_at_the_end_breaks_a_limit(self):
        drawer = self.keep(Drawer(*(*SWAP, "sleep", 10 * MS) * 20, "sleep", 10**12))
        running = self.start("stat", "-p", drawer.pid, "-d", 10,
                             "--limit", "frame_p99_seconds=20ms")
        wait_until_polling(running)
        drawer.go()
        result = running.finish()
        self.assertIn("frame_p99_seconds is doubtful", result.stderr)
        self.assertEqual(result.returncode, 1)


class Processes(FramesCase, TaskCase):
    vm_options = ("--icount",)

    def setUp(self):
        super().setUp()
        self.start_gpu()

    def game(self, job_ms, sleep_ms, **choice):
        return self.keep(Drawer("repeat", 10**9, "job", self.gpu.node(), job_ms * MS, *SWAP,
                                "sleep", sleep_ms * MS, **choice)).go()

    def test_top_has_the_rate_of_each_process_that_draws(self):
        library = shutil.copy(LIBRARIES / "libEGL.so.1", self.scratch)
        fast, slow = self.game(1, 19), self.game(1, 49, library=library)
        blind = self.process(jobs(10**6, MS, COMP, 20 * MS)).go()
        *_, last = tool("top", "--json", "-n", 3).stdout.splitlines()
        rows = {row["pid"]: row for row in json.loads(last)["partitions"][0]["processes"]}
        for game, rate in ((fast, 50), (slow, 20)):
            self.assertAlmostEqual(rows[game.pid]["frames_per_second"], rate, delta=2)
            self.assertFalse(rows[game.pid]["frames_doubtful"])
        self.assertIsNone(rows[blind.pid]["frames_per_second"])
        self.assertRegex(tool("top", "--frame").stdout,
                         rf"CONTAINER +FPS\n(?s:.*) {fast.pid} .* (4[89]|5[01])\.\d \n")

    def test_stat_divides_only_the_processes_own_time_by_their_frames(self):
        game = self.game(5, 15)
        self.game(1, 30)
        record = stat("-p", game.pid, "-d", 2)
        self.assertAlmostEqual(record["frames"], 2 * record["frames_per_second"], delta=2)
        self.assertAlmostEqual(record["partitions"][0]["command_seconds_per_frame"], 0.005,
                               delta=0.0002)
        self.assertEqual((record["frames_waited_for"], record["doubtful_fields"]), ("neither", []))


class OthersPrograms(FramesCase, TaskCase):
    """Debian's, on virtio_gpu or, under Xvfb, on Mesa's software renderers."""

    vm_options = ("--gl",)
    time_limit = 1800

    def setUp(self):
        super().setUp()
        virtio.load_driver()
        modprobe("gpu_pmu_sched")
        self.load_task(virtio.only_pmu())

    def glxgears(self, environment, preamble=0, **options):
        """Returns stat's record, and the frames in the program's first report.

        It never ends, but a limit on the size of its output stops it within that report.
        """
        output, size = self.scratch / "output", 2**30
        output.touch()
        output.chmod(0o666)
        self.scratch.chmod(0o755)
        os.truncate(output, size - preamble - 20)
        record = stat("sh", "-c", f"prlimit --fsize={size} glxgears -geometry 64x64 >>{output}; :",
                      env=environment, **options)
        return record, int(run("tail", "-c", 20, output).stdout.split(" frames")[0])

    def test_kmscube(self):
        # It stops at any input, and shows one frame before those that it counts.
        keyboard = self.enterContext(subprocess.Popen(["cat"], stdin=subprocess.PIPE,
                                                      stdout=subprocess.PIPE))
        record = stat("kmscube", "--count", 30, stdin=keyboard.stdout)
        self.assertFrames(record, 1 + 30)
        self.assertGreater(record["partitions"][0]["command_seconds_per_frame"], 0)

    def test_glxgears(self):
        self.assertFrames(*self.glxgears(x_environment(self)))

    def test_glxgears_on_vulkan_counts_once(self):
        zink = x_environment(self, LIBGL_ALWAYS_SOFTWARE="1", MESA_LOADER_DRIVER_OVERRIDE="zink",
                             GALLIUM_DRIVER="zink")
        # It first says that it is synchronized to the display.
        self.assertFrames(*self.glxgears(zink, preamble=123))
        # A plain user sees only Vulkan, so these frames do pass both interfaces.
        self.set_paranoid(0)
        record, _ = self.glxgears(zink, preamble=123, cwd="/", **NOBODY)
        self.assertIsNotNone(record["frames"])

    def test_vkcube_also_for_a_plain_user(self):
        cube = ("vkcube", "--width", 64, "--height", 64, "--c")
        environment = x_environment(self)
        self.assertFrames(stat(*cube, 25, env=environment), 25)
        self.set_paranoid(0)
        record = stat(*cube, 17, env=environment, cwd="/", **NOBODY)
        self.assertFrames(record, 17)
        self.assertIn("takes root", record["frames_unseen"])

    def error_against_glmark2(self):
        result = tool("stat", "--json", "glmark2-es2-drm", "-b", "build:nframes=400:duration=1500")
        record = json.loads(result.stderr.splitlines()[-1])
        own = 1000 / float(re.search(r"FrameTime: ([\d.]+) ms", result.stdout)[1])
        print(f"# {record['frames']} frames, {record['frames_per_second']} /s; glmark2: {own}")
        return abs(record["frames_per_second"] / own - 1)

    def test_the_rate_of_glmark2(self):
        """Its own time begins before the first swap, so a stall there changes only its figure."""
        self.assertTrue(any(self.error_against_glmark2() <= 0.02 for _ in range(4)))
