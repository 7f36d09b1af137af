# SPDX-License-Identifier: GPL-2.0
"""A gpu_task figure is right, or its own times say that it may not be."""

import os
import shutil
import subprocess
import time

from harness import perf
from harness.case import MS, modprobe, quick, read, run, wait_until, write
from harness.marks import RightOrMarked
from harness.pmu import SAMPLE_PERIOD, TIMES, on_cpu
from harness.ring import Ring
from harness.sim import DRIVER as SIM_DRIVER
from harness.sleep import suspend_to_ram
from harness.task import (ALICE, BUSY, COPY, EXACT, GFX, JOBS, LOST, RENDER, SDMA, TaskCase,
                          TaskPmu, as_user, await_samples, jobs, named)

CPU1_ONLINE = "/sys/devices/system/cpu/cpu1/online"
JOB_TIMEOUT_MS = "/sys/module/gpu_pmu_sched/parameters/job_timeout_ms"
WORK = jobs(3, 20 * MS)
# A sleeping task's event is enabled or disabled in the middle of a job to within a tick.
TICK = 4 * MS


def wait_for_tick():
    """Only a tick brings a disabled event up to date, and the tick's CPU may be stalled."""
    run("sh", "-ec", await_samples())


class MarksCase(TaskCase):
    def setUp(self):
        super().setUp()
        self.start_gpu()

    def plain_stat(self, *options):
        return self.keep(perf.Session(perf.stat_command(named(BUSY), *options, scale=True)))

    def row_of(self, *command, **options):
        output = run(*perf.stat_command(named(BUSY), scale=True), *command, **options).stderr
        (row,) = perf.rows(output)
        return row

    def open(self, *target, **options):
        return self.keep(self.pmu.open(BUSY, *target, read_format=TIMES, **options))

    def release(self):
        self.client(self.gpu).release()
        self.gpu.wait_until_idle()


class Doubts(MarksCase):
    quick_kernels = ("6.12",)

    def test_a_clean_run_is_not_marked(self):
        row = self.row_of(*self.gpu.program(WORK))
        self.assertFalse(row.marked)
        self.assertTime(row.count)

    def test_a_doubt_marks_a_sleeping_task_and_hardly_scales_it(self):
        write(JOB_TIMEOUT_MS, 300)
        self.process(f"hold {SDMA} pause").advance()
        wait_until(self.keep(self.pmu.open(LOST)).read, "the job to time out")
        write(JOB_TIMEOUT_MS, 0)
        row = self.row_of(*self.gpu.program(WORK))
        least, most = self.gpu.time(RENDER)
        self.assertTrue(row.marked)
        self.assertBetween(least, row.count, most * 1.0011)
        self.release()

    def test_detached_time_is_left_out(self):
        sleeper = self.process("")
        events = [self.open(), self.open(sleeper.pid), self.open(-1, 0)]
        self.gpu.unbind()
        wait_until(lambda: events[1].times().marked, "the sleeper's mark")
        for event in events:
            first = event.times()
            blind = wait_until(lambda: (now := event.times() - first).enabled > 20 * MS and now,
                               "time to pass")
            self.assertEqual(blind.running, 0)

    def test_trouble_while_an_event_is_disabled_is_not_that_of_its_next_run(self):
        event, witness = self.open(-1, 0, disabled=True), self.keep(self.pmu.open(LOST, -1, 0))
        self.gpu.unbind()
        time.sleep(0.05)
        self.gpu.bind()
        TaskPmu(self.gpu.pmu())
        wait_until(lambda: (witness.read(), time.sleep(0.05)) == (witness.read(), None), "calm")
        wait_for_tick()
        event.enable()
        self.assertFalse(event.times().marked)

    def test_a_job_from_before_the_open_is_counted(self):
        game = self.process(f"hold {GFX} pause", cgroup=self.cgroup("a")).advance()
        self.cgroup("b")
        earliest = time.monotonic_ns()
        stats = [self.plain_stat("-p", game.pid), self.plain_stat("-a"),
                 self.plain_stat("-a", "--for-each-cgroup", "a,b")]
        latest = time.monotonic_ns()
        time.sleep(0.1)
        self.release()
        *own, other = (row for stat in stats for row in perf.rows(stat.stop()))
        self.assertEqual(len(own), 3)
        for row in own:
            self.assertFalse(row.marked, row)
            self.assertBetween(self.gpu.time(began=latest).least, row.count,
                               self.gpu.time(began=earliest).most)
        self.assertFalse(other.count)

    def test_a_job_that_was_submitted_while_disabled_counts_from_the_enabling(self):
        game = self.process(f"child {{ hold {GFX} pause }}")
        os.sched_setaffinity(game.pid, {0})
        events = [self.open(game.pid, disabled=True, inherit=True), self.open(-1, 0, disabled=True)]
        game.advance()
        time.sleep(0.1)
        wait_for_tick()
        self.assertEqual([event.times().count for event in events], [0, 0])
        for event in events:
            event.enable()
        enabled = time.monotonic_ns()
        time.sleep(0.1)
        self.release()
        for times in (event.times() for event in events):
            self.assertFalse(times.marked)
            self.assertBetween(self.gpu.time(began=enabled).least, times.count,
                               self.gpu.time().most - 50 * MS)

    def test_a_job_of_a_thread_that_has_exited_marks_its_process_alone(self):
        game = self.process(f"thread {{ hold {GFX} }} join pause").advance()
        wait_until(lambda: len(os.listdir(f"/proc/{game.pid}/task")) == 1, "the thread to go")
        own, other = self.open(game.pid), self.open()
        wait_until(lambda: own.times().marked, "the mark")
        self.assertFalse(other.times().marked)
        self.release()

    def test_a_set_id_program_is_never_a_clean_zero(self):
        program = shutil.copy(shutil.which("task-submit"), "/tmp/set-id")
        os.chown(program, 0, ALICE)
        os.chmod(program, 0o2755)
        command = " ".join([program, *self.gpu.program(WORK)[1:]])
        for shell in (f"{command}; true", f"exec {command}"):
            self.assertTrue(self.row_of("sh", "-c", shell).marked, shell)
        self.assertTrue(self.row_of(*command.split()).marked)
        self.assertFalse(self.row_of("sh", "-c", f"{self.gpu.shell(WORK)}; true").marked)
        self.assertFalse(self.row_of("setpriv", f"--reuid={ALICE}", *self.gpu.program(WORK)).marked)

    def test_an_exec_that_is_preempted_after_a_change_of_user_is_not_marked(self):
        # The exec frees the memory while the task still looks as if it had run a set-ID program.
        launcher = ("import mmap, os, sys\n"
                    "memory = mmap.mmap(-1, 128 << 20, mmap.MAP_SHARED | mmap.MAP_POPULATE)\n"
                    f"os.setuid({ALICE})\n"
                    "os.execvp(sys.argv[1], sys.argv[1:])")
        with on_cpu(0):
            rival = self.enterContext(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            self.addCleanup(rival.kill)
            row = self.row_of("python3", "-c", launcher, *self.gpu.program(WORK))
        self.assertFalse(row.marked)
        self.assertTime(row.count)


class FullPool(TaskCase):
    def test_it_marks_its_own_users_figures_and_nobody_else_s(self):
        self.set_paranoid(2)
        self.start_gpu("amdgpu", "depth=1")
        alice = self.process(f"hold {SDMA} queue {SDMA} 100000 2600 pause", user=ALICE)
        roots = [self.keep(self.pmu.open(event, alice.pid, read_format=TIMES))
                 for event in (COPY, LOST)]
        own = self.stat(5 * [COPY] + [LOST], "-p", alice.pid, **as_user(ALICE))
        alice.advance()
        self.client(self.gpu).release()
        self.gpu.wait_for("runs", 2601)
        self.gpu.wait_until_idle()
        *rows, lost = perf.rows(own.stop())
        self.assertEqual([row.marked for row in rows], 5 * [True])
        self.assertGreater(lost.count, 0)
        copy, lost = (event.times() for event in roots)
        self.assertEqual((copy.marked, lost.count), (False, 0))
        truth = self.gpu.truth()
        self.assertBetween(truth["copy-inner"], copy.count, truth["copy-outer"])


class Cpus(MarksCase):
    def setUp(self):
        super().setUp()
        self.addCleanup(write, CPU1_ONLINE, 1)

    def work_on_each_cpu(self, cpus=(0, 1), **identity):
        for cpu in cpus:
            game = self.process(WORK, **identity)
            os.sched_setaffinity(game.pid, {cpu})
            game.finish()

    def assertAllGoOnAfter(self, outage):
        path, command = perf.record_command(*named(BUSY), "-a", *EXACT)
        began = time.monotonic_ns()
        self.cgroup("a")
        recording = self.keep(perf.Session(command))
        whole, cgroup = self.plain_stat("-a"), self.plain_stat("-a", "--for-each-cgroup", "a")
        submitted = self.stat([JOBS], "-a")
        self.work_on_each_cpu(cgroup="a")
        outage()
        self.work_on_each_cpu(cgroup="a")
        (row,) = perf.rows(whole.stop())
        self.assertFalse(row.marked)
        self.assertTime(row.count, began=began)
        (row,) = perf.rows(cgroup.stop())
        self.assertFalse(row.marked)
        self.assertTime(row.count, began=began)
        self.assertEqual(submitted.counts(), [12])
        recording.stop()
        self.assertTime(sum(period for _, _, period in perf.samples(path)), began=began)

    @quick("6.12")
    def test_a_cpu_that_went_offline_goes_on_counting_and_sampling(self):
        self.assertAllGoOnAfter(lambda: [write(CPU1_ONLINE, online) for online in (0, 1)])

    def test_so_it_does_after_a_suspend_to_ram(self):
        if "deep" not in read("/sys/power/mem_sleep"):
            self.skipTest("this guest has no suspend to RAM")
        self.assertAllGoOnAfter(suspend_to_ram)

    def test_a_cpu_that_was_offline_at_the_start_marks_the_sum(self):
        write(CPU1_ONLINE, 0)
        stat = self.plain_stat("-a")
        write(CPU1_ONLINE, 1)
        self.work_on_each_cpu([1])
        self.assertTrue(perf.rows(stat.stop())[0].marked)

    def test_a_sample_that_is_due_on_an_offline_cpu_is_written(self):
        game = self.process(f"hold {GFX} pause")
        os.sched_setaffinity(game.pid, {1})
        ring = self.keep(Ring(self.keep(self.pmu.open(BUSY, game.pid, 1, period=1,
                                                      sample_type=SAMPLE_PERIOD))))
        game.advance()
        write(CPU1_ONLINE, 0)
        self.release()
        wait_until(lambda: sum(ring.samples()) >= self.gpu.time().least, "the job's whole time")
        self.assertTime(sum(ring.samples()))


class SharedBuffer(TaskCase):
    def test_both_pmus_go_on_sampling_when_their_cpu_goes_and_returns(self):
        modprobe("gpu_pmu", cpu=1)
        self.addCleanup(write, CPU1_ONLINE, 1)
        self.start_gpu()
        whole = f"{self.gpu.pmu().name}/any-engine-group-busy/"
        events = ",".join([whole, *named(f"{BUSY},period={MS}")])
        path, command = perf.record_command(events, "-a", "-F", 1000, "-P")
        game = self.process(f"hold {GFX} pause")
        os.sched_setaffinity(game.pid, {1})
        recording = self.keep(perf.Session(command))
        game.advance()
        moving = 0
        for online in 3 * (0, 1):
            time.sleep(0.2)
            began = time.monotonic_ns()
            write(CPU1_ONLINE, online)
            moving += time.monotonic_ns() - began
        time.sleep(0.5)
        self.client(self.gpu).release()
        self.gpu.wait_until_idle()
        run("sh", "-ec", await_samples())
        recording.stop()
        least, most = self.assertTime(sum(perf.periods(path, "gpu_task")))
        self.assertBetween(least - moving, sum(perf.periods(path, "gpu_pmu")), most)


class RandomFaults(RightOrMarked, MarksCase):
    def test_rows_are_right_or_marked(self):
        def hold():
            self.client(self.gpu).hold()

        def time_out(dice):
            write(JOB_TIMEOUT_MS, 1)
            time.sleep(dice.uniform(0.02, 0.3))
            write(JOB_TIMEOUT_MS, 0)
            hold()
            self.client(self.gpu).release(count=1)

        self.addCleanup(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, {0})
        hold()
        rates, options = {named(BUSY)[0]: 1}, {"slack": 2 * TICK, "options": ("-C", 0)}
        self.check_clean_run(rates, **options)
        self.check_random_faults(rates, [time_out], **options)
        self.release()


class ManyPmus(TaskCase):
    def test_a_detached_pmu_is_not_taken_for_one_with_a_longer_name(self):
        modprobe("gpu_pmu_sim", gpus=12)
        modprobe("gpu_pmu_task")
        write(SIM_DRIVER / "unbind", "gpu_pmu_sim.1")
        command = perf.stat_command(named(BUSY, pmu="gpu_task_1"), scale=True)
        self.assertEqual([row.count for row in perf.rows(run(*command, "true").stderr)], [None])
