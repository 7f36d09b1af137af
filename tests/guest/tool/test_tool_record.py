# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu record, against the test driver's ledger and ftrace's record of the stock virtio_gpu."""

import bisect
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import ledger, perf, virtio
from harness.case import MS, modprobe, quick, read, run, wait_until
from harness.stacks import FlameGraph, folded, jobs_in, time_in
from harness.task import (ALICE, GFX, TaskCase, TaskGpu, TaskPmu, and_await_samples, as_user,
                          await_samples, jobs)
from harness.tool import Failures, Running, tool

# The functions of task-shares, and which of its jobs each submits.
FUNCTIONS = {"draw_scene": slice(60), "draw_text": slice(60, 67), "draw_shadows": slice(67, 100)}
# It says that recording has begun, and ends it when its input ends.
UNTIL_TOLD = ("sh", "-c", "echo; cat")


def children(pid):
    return list(map(int, read(f"/proc/{pid}/task/{pid}/children").split()))


class RecordCase(Failures, TaskCase):
    kernels = ("6.12",)

    def setUp(self):
        super().setUp()
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.directory.chmod(0o777)

    def record(self, name, *arguments, **options):
        """Returns the output's path and the finished tool."""
        path = self.directory / name
        return path, tool("record", "-o", path, *arguments, **options)

    def start_recording(self, *arguments):
        """Returns once perf records. It goes on until the tool's finish()."""
        recording = self.keep(Running("record", "-o", self.directory / "out.folded", *arguments,
                                      *UNTIL_TOLD, stdin=subprocess.PIPE))
        self.assertEqual(recording.process.stdout.readline(), "\n")
        return recording

    def finish_recording(self, recording):
        """Returns the stacks and the messages."""
        run("sh", "-ec", await_samples())
        result = recording.finish()
        self.assertEqual(result.returncode, 0, result.stderr)
        return folded(read(self.directory / "out.folded")), result.stderr

    def assertPercent(self, percent, part, whole, points):
        self.assertBetween(100 * part.least / whole.most - points, percent,
                           100 * part.most / whole.least + points)


class Formats(RecordCase):
    def setUp(self):
        super().setUp()
        self.start_gpu()

    def record_shares(self, name, *arguments, program="task-shares", **options):
        """Returns the path, and the Bounds of the time of each function and of all."""
        # With no random addresses, its libraries lie above those from before its exec.
        command = and_await_samples("setarch", "-R", program, self.gpu.node())
        path, result = self.record(name, *arguments, *command, **options)
        shares = [bounds for _, bounds in self.gpu.shares()][-100:]
        self.assertRegex(result.stderr, r"\Agpu-pmu: (.*unseen.*\ngpu-pmu: )?wrote 100 jobs .*\n\Z")
        return (path, {function: ledger.total(shares[part])
                       for function, part in FUNCTIONS.items()}, ledger.total(shares))

    def assertFolded(self, **options):
        path, parts, whole = self.record_shares("out.folded", **options)
        stacks = folded(read(path))
        for function, (least, most) in parts.items():
            self.assertBetween(least, time_in(stacks, function), most)
        for stack in stacks:
            self.assertEqual(stack[:2], ("task-shares", "_start"))
            self.assertEqual((stack[-4], stack[-2]), ("main", "submit"))
        self.assertBetween(whole.least, sum(stacks.values()), whole.most)

    @quick("6.12")
    def test_folded_stacks_have_each_function_s_nanoseconds(self):
        self.assertFolded()

    def test_samples_weigh_the_same_and_perf_report_needs_no_option(self):
        path, parts, whole = self.record_shares("perf.data")
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)
        periods = [period for _, _, period in perf.samples(path)]
        self.assertEqual(len(set(periods)), 1)
        self.assertBetween(0.99 * whole.least, sum(periods), 1.01 * whole.most)

        result = run("perf", "report", cwd=self.directory)
        self.assertEqual(result.stdout.count("# Samples: "), 1)
        self.assertIn("of event 'gpu_task/task-busy/'\n", result.stdout)
        self.assertEqual(result.stderr, "")
        for function, part in parts.items():
            row, = (line for line in result.stdout.splitlines() if f"[.] {function}" in line)
            self.assertPercent(float(row.split("%")[0]), part, whole, 1)

    def test_counting_samples_gives_one_long_job_its_share(self):
        steps = f"name long run {GFX} {400 * MS} name short {jobs(400, MS // 10)}"
        path, _ = self.record("perf.data", "--stack-size", 8,
                              *and_await_samples(*self.gpu.program(steps)))
        names = run("perf", "script", "-i", path, "-F", "comm").stdout.split()
        shares = [bounds for _, bounds in self.gpu.shares()]
        self.assertPercent(100 * names.count("long") / len(names), shares[0], ledger.total(shares),
                           0.5)

    def test_a_sample_for_each_job(self):
        path, _, _ = self.record_shares("perf.data", "--per-job")
        periods = [period for _, _, period in perf.samples(path)]
        self.assertEqual(len(periods), 100)
        for period, (_, (least, most)) in zip(periods, self.gpu.shares()):
            self.assertBetween(least, period, most)

    def test_names_stay_text(self):
        program = self.directory / os.fsdecode(b"<a>&;\n 1 \n\n\xff")
        program.write_bytes(Path(shutil.which("task-shares")).read_bytes().replace(
            b"draw_shadows", b"]]><x/>;&\x1b\xc3\xa9"))
        program.chmod(0o755)
        process, function = r"<a>&;\x0a 1 \x0a\x0a\xff", r"]]><x/>;&\x1bé"

        path, parts, whole = self.record_shares("out.svg", program=program)
        graph = FlameGraph(path)
        self.assertEqual(graph.tags, {"svg", "style", "rect", "text", "g", "title"})
        self.assertEqual(graph.percent(process), 100)
        self.assertIn(function, [box.name for box in graph.boxes])
        self.assertPercent(graph.percent(function), parts["draw_shadows"], whole, 0.1)

        path, parts, _ = self.record_shares("out.folded", program=program)
        stacks = folded(read(path))
        self.assertEqual({stack[0] for stack in stacks}, {process.replace(";", r"\x3b")})
        least, most = parts["draw_shadows"]
        self.assertBetween(least, time_in(stacks, function.replace(";", r"\x3b")), most)

    def test_standard_output_holds_only_the_result(self):
        result = tool("record", "--folded", "-o", "-", "sh", "-c",
                      f"echo hello; {self.gpu.shell(jobs(3, MS))}; {await_samples()}")
        self.assertTime(sum(folded(result.stdout).values()))
        self.assertTrue(result.stderr.startswith("hello\n"))

    def test_no_job(self):
        for arguments, name in (((), "perf.data"), (["--svg"], "gpu-flame.svg"),
                                (["--folded"], "gpu-stacks.folded")):
            self.assertIn(f"wrote 0 jobs with 0.000000 s of GPU time to {name}\n",
                          tool("record", *arguments, "true", cwd=self.directory).stderr)
        self.assertEqual(len(os.listdir(self.directory)), 3)
        self.assertEqual(perf.samples(self.directory / "perf.data"), [])
        self.assertEqual(FlameGraph(self.directory / "gpu-flame.svg").boxes, [])

    def test_a_plain_user(self):
        def refusal(*arguments):
            return self.record("out.folded", *arguments, "true", check=False, **as_user(ALICE))[1]

        self.set_paranoid(2)
        self.assertFails(refusal(), "unprivileged_sampling=1")
        wait_until(lambda: not run("rmmod", "gpu_pmu_task", check=False).returncode, "the unload")
        self.load_task(self.gpu.pmu(), unprivileged_sampling=1)
        self.assertFails(refusal("-a"), "no permission")
        self.assertFails(refusal("-p", 1), "no permission")
        self.assertFolded(**as_user(ALICE))


class Targets(RecordCase):
    def setUp(self):
        super().setUp()
        self.start_gpu()

    def test_a_running_process_alone(self):
        game = self.process(f"{jobs(5, 4 * MS)} thread {{ {jobs(5, 4 * MS)} }} join pause",
                            name="game")
        rival = self.process(jobs(10, 4 * MS))
        recording = self.start_recording("-p", game.pid)
        rival.go()
        game.advance()
        rival.finish()
        stacks, messages = self.finish_recording(recording)
        self.assertEqual(jobs_in(messages)[0], 10)
        self.assertTime(time_in(stacks, "play"), pid=game.pid)
        self.assertTime(time_in(stacks, "_start"), where=lambda job: job.tid == game.pid)
        self.assertEqual({stack[0] for stack in stacks}, {"game"})

    def test_all_processes_on_all_gpus_or_the_chosen_one(self):
        other = TaskGpu()
        TaskPmu(other.pmu())
        for arguments, names in (((), {"one", "two"}), (("-D", other.name), {"two"})):
            users = {name: (gpu, self.process(jobs(5, 4 * MS), gpu, name=name))
                     for name, gpu in (("one", self.gpu), ("two", other))}
            recording = self.start_recording("-a", *arguments)
            for _, process in users.values():
                process.finish()
            stacks, _ = self.finish_recording(recording)
            self.assertEqual({stack[:2] for stack in stacks}, {(name, "_start") for name in names})
            for name in names:
                gpu, process = users[name]
                least, most = gpu.time(pid=process.pid)
                self.assertBetween(least, time_in(stacks, name), most)

    def test_what_ends_a_recording_without_a_command(self):
        def start(*arguments):
            recording = self.keep(Running("record", "-o", self.directory / "out", *arguments))
            status = f"/proc/{recording.process.pid}/status"
            wait_until(lambda: int(read(status).split("SigCgt:")[1].split()[0], 16)
                       >> signal.SIGINT - 1 & 1, "the recording to begin")
            return recording

        game = self.process(f"{jobs(3, MS)} sleep {500 * MS}")
        by_exit, by_signal = start("-p", game.pid), start("-a")
        game.finish()
        for result in by_exit.finish(), by_signal.stop(signal.SIGINT):
            self.assertEqual((result.returncode, jobs_in(result.stderr)[0]), (0, 3))
        self.assertEqual(jobs_in(self.record("out", "-a", "-d", 0.1)[1].stderr), (0, 0))

    def test_a_command_that_outlives_ctrl_c_is_still_recorded(self):
        shell = f"trap '' INT; echo; cat; {self.gpu.shell(jobs(3, MS))}; {await_samples()}"
        recording = self.keep(Running("record", "-o", self.directory / "out", "sh", "-c", shell,
                                      stdin=subprocess.PIPE, start_new_session=True))
        recording.process.stdout.readline()
        os.killpg(recording.process.pid, signal.SIGINT)
        run("sleep", 0.5)
        result = recording.finish()
        self.assertEqual((result.returncode, jobs_in(result.stderr)[0]), (0, 3))

    def test_perf_does_not_outlive_the_tool(self):
        recording = self.start_recording("-a")
        pid, = (pid for pid in children(recording.process.pid)
                if read(f"/proc/{pid}/comm") == "perf")
        recording.process.kill()
        wait_until(lambda: not os.path.exists(f"/proc/{pid}/fd/0"), "perf to end")
        self.assertEqual(os.listdir(self.directory), [])


class Gaps(RecordCase):
    def setUp(self):
        super().setUp()
        self.start_gpu("amdgpu", "depth=1")

    def test_jobs_from_before_the_start_and_past_the_end(self):
        client = self.client(self.gpu)
        client.hold(GFX)
        recording = self.start_recording("-p", os.getpid())
        client.release()
        client.run(GFX, MS)
        client.hold(GFX)
        client.submit(GFX, MS)
        stacks, messages = self.finish_recording(recording)
        client.release()
        self.assertEqual(jobs_in(messages)[0], 4)
        self.assertEqual(jobs_in(messages, "no end for")[0], 2)
        count, ns = jobs_in(messages, "no stack for")
        self.assertEqual(count, 1)
        self.assertGreater(ns, 0)
        self.assertAlmostEqual(time_in(stacks, "[no stack]"), ns, delta=1000)

    def test_lost_records(self):
        game = self.process(f"queue {GFX} 0 400 pause {jobs(1, MS)}")
        recording = self.start_recording("-p", game.pid, "--stack-size", 65528)
        os.sched_setaffinity(game.pid, {0})
        stopped = children(recording.process.pid)
        for pid in stopped:
            os.kill(pid, signal.SIGSTOP)
        game.advance()
        self.gpu.wait_until_idle()
        for pid in stopped:
            os.kill(pid, signal.SIGCONT)
        stacks, messages = self.finish_recording(recording)
        self.assertRegex(messages, r"\d+ records were lost")
        self.assertEqual({stack[0] for stack in stacks}, {"[doubtful]"})

    def test_a_set_id_program_is_never_a_clean_profile(self):
        program = shutil.copy(shutil.which("task-submit"), self.directory)
        os.chown(program, 0, ALICE)
        os.chmod(program, 0o2755)
        hidden = shlex.join([program, *self.gpu.program(jobs(1, MS))[1:]])
        shell = f"{self.gpu.shell(jobs(1, MS))}; {hidden}; {await_samples()}"
        path, result = self.record("perf.data", "--per-job", "sh", "-c", shell)
        self.assertIn("the kernel doubts", result.stderr)
        self.assertIn("[doubtful]", run("perf", "evlist", "-i", path).stdout)
        path, _ = self.record("out.svg", "sh", "-c", shell)
        self.assertEqual(FlameGraph(path).percent("[doubtful]"), 100)
        self.assertRegex("\n".join(FlameGraph(path).captions), "the kernel doubts")
        self.assertIn("the kernel doubts", self.record("out", *shlex.split(hidden))[1].stderr)

    def test_a_thread_of_mesa_s_is_noticed(self):
        for name, noticed in ("game:gdrv0", True), ("game:render", False):
            steps = f"{jobs(1, 0)} thread {{ name {name} {jobs(1, 500 * MS)} }}"
            _, result = self.record("out", *and_await_samples(*self.gpu.program(steps)))
            self.assertEqual("GALLIUM_THREAD=0" in result.stderr, noticed, result.stderr)


class Refusals(RecordCase):
    def assertRefused(self, cause, *arguments, **options):
        ran = self.directory / "ran"
        self.assertFails(run(shutil.which("gpu-pmu"), "record", *arguments, "/bin/touch", ran,
                             check=False, cwd=self.directory, **options), cause)
        self.assertEqual(os.listdir(self.directory), [])

    def test_nothing_runs_without_what_it_needs(self):
        self.assertRefused("no GPU has the gpu_task PMU")
        self.start_gpu()
        self.assertRefused("no GPU with the name, number or device 'nope'", "-D", 0, "-D", "nope")
        self.assertRefused("perf: it is not installed", env={"PATH": "/nowhere"})
        self.assertRefused("no process 4194304", "-p", 4194304)
        self.assertRefused("cannot write /nowhere/out", "-o", "/nowhere/out")
        wait_until(lambda: not run("rmmod", "gpu_pmu_task", check=False).returncode, "the unload")
        self.assertRefused("no GPU has the gpu_task PMU")

    def test_a_gpu_that_cannot_be_recorded_is_named(self):
        self.start_gpu()
        modprobe("model_named")
        self.assertIn("is left out: it has no gpu_task PMU", self.record("out", "true")[1].stderr)

    def test_the_command_s_status_is_passed_on(self):
        self.start_gpu()
        for shell, status in ("exit 7", 7), ("kill -TERM $$", 128 + signal.SIGTERM):
            path, result = self.record(f"{status}.svg", "sh", "-c", shell, check=False)
            self.assertEqual((result.returncode, path.exists()), (status, True))
        self.assertFails(self.record("out", "no-such-program", check=False)[1], "cannot run", 127)

    def test_a_disk_that_fills_up(self):
        self.start_gpu()
        run("mount", "-t", "tmpfs", "-o", "size=256k", "small", self.directory)
        self.addCleanup(run, "umount", "--lazy", self.directory)
        (self.directory / "out").write_text("old")
        path, result = self.record("out", *self.gpu.program(jobs(100, 0)), check=False)
        self.assertFails(result, "cannot record with perf: .*No space left")
        self.assertEqual((os.listdir(self.directory), read(path)), (["out"], "old"))


class OpenGl(RecordCase):
    """Debian's Mesa has no frame pointers, and no symbols but those that it exports."""

    vm_options = ("--gl",)

    def setUp(self):
        super().setUp()
        virtio.load_driver()
        self.back_end = self.keep(virtio.BracketedBackEnd())
        self.load_task(self.back_end.pmu)

    def record_passes(self, name):
        """Returns the path, and the percentage of each pass according to the trace."""
        earlier = len(self.back_end.jobs())
        path, result = self.record(name, *and_await_samples("gl-passes", 20))
        times, functions = zip(*map(str.split, ["0 main", *result.stdout.splitlines()]))
        times = list(map(int, times))
        traced = self.back_end.jobs()[earlier:]
        self.assertEqual(jobs_in(result.stderr)[0], len(traced))
        self.assertNotRegex(result.stderr, "no stack|no end|lost|doubts")

        shares = [(functions[bisect.bisect(times, job.submitted) - 1], bounds)
                  for job, bounds in zip(traced, ledger.share_out(traced))]
        return (path, {name: ledger.total(bounds for function, bounds in shares if function == name)
                       for name in ("heavy_pass", "light_pass")},
                ledger.total(bounds for _, bounds in shares))

    def test_both_passes_in_perf_report_and_in_the_flame_graph(self):
        for name, reader in (("perf.data", lambda path: perf.report(path, "symbol").__getitem__),
                             ("out.svg", lambda path: FlameGraph(path).percent)):
            path, parts, whole = self.record_passes(name)
            percent = reader(path)
            for function, part in parts.items():
                print(f"# {name}: {function} {percent(function):.2f} %, traced "
                      f"{100 * part.least / whole.most:.2f} to {100 * part.most / whole.least:.2f}")
                self.assertPercent(percent(function), part, whole, 1)

    def test_every_stack_of_glmark2_goes_through_its_own_code(self):
        path, _ = self.record("out.folded", *and_await_samples(*virtio.GLMARK2))
        stacks = folded(read(path))
        least, most = ledger.total(ledger.share_out(self.back_end.jobs()))
        self.assertBetween(least, sum(stacks.values()), most)
        for stack in stacks:
            # Debian strips it. Its main() comes after the C library's start.
            self.assertIn("[glmark2-es2-drm]", stack[3:], stack)
