# SPDX-License-Identifier: GPL-2.0
"""What a plain user may measure with gpu_pmu_task, and cannot do to others."""

import contextlib
import os
import random
import resource
import signal

from harness import memory, perf
from harness.batch import family
from harness.case import FULL, KERNEL, MS, PATIENCE, read, run, timer_is_pending, wait_until, write
from harness.pmu import (FLAG_PID_CGROUP, SAMPLE_PERIOD, SW_DUMMY, TIMES, TYPE_SOFTWARE, Event,
                         hogging)
from harness.sched import HELD
from harness.task import (ALICE, BOB, BUSY, CGROUPS, COPY, EXACT, FOREVER, GFX, LOST, RENDER, SDMA,
                          VCN, TaskCase, acting_as, and_await_samples, as_user, jobs, named)

LONG = FULL and KERNEL == "debug"
WORK = jobs(4, 20 * MS)


class UserCase(TaskCase):
    def prepare(self, *options, **parameters):
        self.set_paranoid(2)
        self.load_task(self.add_gpu("amdgpu", *options).pmu(), **parameters)

    def open_as(self, user, event, **options):
        with acting_as(user):
            return self.keep(self.pmu.open(event, exclude_kernel=True, **options))


class Permissions(UserCase):
    quick_kernels = ("6.12",)

    def assertRecords(self, *prefix, **user):
        path, command = perf.record_command(*named(BUSY), *EXACT)
        run(*prefix, *command, *and_await_samples(*self.gpu.program(WORK)), **user)
        self.assertTime(sum(period for _, _, period in perf.samples(path)))

    def test_a_user_counts_their_own_process(self):
        self.prepare()
        rival = self.process(jobs(FOREVER, 30 * MS), user=BOB).go()
        busy, lost = perf.count(named(BUSY, LOST), self.gpu.program(WORK), **as_user(ALICE))
        self.assertTime(busy, where=lambda job: job.pid != rival.pid)
        self.assertEqual(lost, 0)

    def test_a_user_counts_nobody_else_s(self):
        self.prepare()
        cgroup = os.open(CGROUPS / self.cgroup("a"), os.O_RDONLY)
        self.addCleanup(os.close, cgroup)
        for target in ({"pid": self.process("", user=BOB).pid}, {"pid": 1}, {"pid": -1, "cpu": 0},
                       {"pid": cgroup, "cpu": 0, "open_flags": FLAG_PID_CGROUP}):
            with self.subTest(target), self.assertRaises(PermissionError):
                self.open_as(ALICE, BUSY, **target)

    def test_sampling_needs_cap_perfmon(self):
        self.prepare()
        for level in (2, -1):
            self.set_paranoid(level)
            with self.assertRaises(PermissionError):
                self.open_as(ALICE, BUSY, cpu=0, period=1, sample_type=SAMPLE_PERIOD)
        self.set_paranoid(2)
        self.assertRecords("setpriv", f"--reuid={ALICE}", f"--regid={ALICE}", "--clear-groups",
                           "--inh-caps=+perfmon", "--ambient-caps=+perfmon", cwd="/")

    def test_a_parameter_opens_sampling_to_all(self):
        self.prepare(unprivileged_sampling=1)
        self.assertRecords(**as_user(ALICE))


class Floods(UserCase):
    """Bob floods the copy ring, and Alice works on the render ring."""

    def assertAliceIsRight(self):
        busy, lost = perf.count(named(RENDER, LOST), self.gpu.program(WORK), **as_user(ALICE))
        self.assertTime(busy, RENDER)
        self.assertEqual(lost, 0)

    def release_bob_s_first(self, count):
        """Returns the time so far of his oldest job, which came while there was still room."""
        least = self.gpu.truth()["copy-inner"]
        self.client(self.gpu).release(count=count)
        return least

    def assertBobIsFlagged(self, least, count, lost):
        self.assertGreater(lost, 0)
        self.assertBetween(least, count, self.gpu.truth()["copy-outer"])

    def test_queued_jobs(self):
        self.prepare("depth=1")
        meter = self.meter(self.gpu)
        bob = self.process(f"hold {SDMA} queue {SDMA} 0 10000 queue {SDMA} {500 * MS} 1 pause "
                           f"run {SDMA} 1", user=BOB)
        stat = self.stat([COPY, LOST], "-p", bob.pid, **as_user(BOB))
        bob.advance()
        self.assertAliceIsRight()
        least = self.release_bob_s_first(1)
        bob.finish()
        self.assertBobIsFlagged(least, *stat.counts())
        self.assertRight(meter)

    def test_more_running_jobs_than_the_back_end_can_follow(self):
        self.prepare()
        bob = self.process(f"repeat 5000 {{ hold {SDMA} }} pause", user=BOB)
        copy, lost = (self.keep(self.pmu.open(event, bob.pid)) for event in (COPY, LOST))
        bob.advance()
        busy, losses = perf.count(named(RENDER, LOST), self.gpu.program(WORK), **as_user(ALICE))
        # None of her jobs found room.
        self.assertEqual((busy, losses > 0), (0, True))

        # Only the jobs that came last are left.
        least, client = self.release_bob_s_first(4990), self.client(self.gpu)
        client.run(GFX, 100 * MS)
        client.release()
        self.assertBobIsFlagged(least, copy.read(), lost.read())

    def test_events(self):
        self.prepare()
        meter, client = self.meter(self.gpu), self.client(self.gpu)
        lost, events = self.open_as(BOB, LOST), []
        with acting_as(BOB):
            # A refusal is as good a bound as any.
            with contextlib.suppress(OSError):
                while len(events) < 900:
                    events.append(self.keep(self.pmu.open(COPY, exclude_kernel=True)))
            client.hold(SDMA, 100)
        self.assertAliceIsRight()
        client.release()
        truth = self.gpu.truth()
        for count in {event.read() for event in events}:
            self.assertBetween(truth["copy-inner"], count, truth["copy-outer"])
        self.assertEqual(lost.read(), 0)
        self.assertTrue(events)
        self.assertRight(meter)

    def open_disabled(self, pid, **options):
        return self.keep(self.pmu.open(COPY, pid, disabled=True, read_format=TIMES, **options))

    def crowd(self, pid):
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.addCleanup(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
        for _ in range(1100):
            self.keep(Event(TYPE_SOFTWARE, SW_DUMMY, pid=pid, cpu=-1, disabled=True))

    def test_a_thread_s_other_events_hide_no_job_from_a_disabled_one_unmarked(self):
        self.prepare()
        bob, alice = self.process(f"hold {SDMA} pause", user=BOB), self.process("", user=ALICE)
        hidden, other = self.open_disabled(bob.pid), self.open_disabled(alice.pid)
        self.crowd(bob.pid)
        bob.advance()
        hidden.enable()
        other.enable()
        wait_until(lambda: hidden.times().marked, "the mark")
        self.assertFalse(other.times().marked)
        self.client(self.gpu).release()

    def test_a_crowded_thread_s_job_marks_an_event_that_is_enabled_straight_after_it(self):
        self.prepare()
        client, other = self.client(self.gpu), self.open_disabled(self.process("").pid)
        hidden = [self.open_disabled(0, inherit=inherit) for inherit in (False, True)]
        self.crowd(0)
        # On PREEMPT_RT, this CPU runs no soft timer meanwhile.
        with hogging(0):
            client.submit(SDMA, kind=HELD)
            for event in (*hidden, other):
                event.enable()
        wait_until(lambda: all(event.times().marked for event in hidden), "the marks")
        self.assertFalse(other.times().marked)
        self.gpu.wait_for("runs", 1)
        client.release()

    def test_a_crowded_child_s_job_marks_a_disabled_event_whose_own_task_has_exited(self):
        self.prepare()
        bob = self.process(f"child {{ pause hold {SDMA} pause }}", user=BOB)
        hidden = self.open_disabled(bob.pid, inherit=True)
        _, child = family(bob.advance().pid)
        self.crowd(child)
        os.kill(bob.pid, signal.SIGKILL)
        os.waitid(os.P_PID, bob.pid, os.WEXITED | os.WNOWAIT)
        bob.advance()
        hidden.enable()
        wait_until(lambda: hidden.times().marked, "the mark")
        self.client(self.gpu).release()

    def test_a_refused_open_leaves_no_mark_on_its_target(self):
        self.prepare()
        alice = self.process(f"repeat 3300 {{ hold {GFX} }} pause", user=ALICE).advance()
        for _ in range(62):
            self.open_as(BOB, COPY)
        client = self.client(self.gpu)
        with acting_as(BOB):
            # These take all the room that his events have for his own jobs, and then some.
            client.hold(SDMA, 210)
        with self.assertRaises(PermissionError):
            self.open_as(BOB, LOST, pid=alice.pid)
        client.release(GFX)

        lost, bob_s = self.keep(self.pmu.open(LOST, alice.pid)), self.open_as(BOB, LOST)
        client.release(SDMA, 205)
        wait_until(bob_s.read, "a loss of Bob's")
        alice.finish()
        self.assertEqual(lost.read(), 0)
        client.release()


class ForkingCase(UserCase):
    def fork(self, function):
        """Calls it in a child, which stays until the test ends."""
        if pid := os.fork():
            self.addCleanup(os.waitpid, pid, 0)
            self.addCleanup(os.kill, pid, signal.SIGKILL)
            return pid
        try:
            function()
            signal.pause()
        finally:
            os._exit(1)


class Throttling(ForkingCase):
    """The debug kernel has no memory controller, and the newest was not seen to throttle here."""

    kernels = ("6.12", "6.12-rt")

    def test_nobody_waits_for_a_user_who_is_short_of_memory(self):
        self.prepare()
        cgroup = CGROUPS / self.cgroup("bob")
        write(CGROUPS / "cgroup.subtree_control", "+memory")

        def open_for_ever():
            write(cgroup / "cgroup.procs", 0)
            os.setuid(BOB)
            while True:
                self.pmu.open(BUSY, exclude_kernel=True).close()

        def is_throttled():
            stack = read(f"/proc/{bob}/stack")
            return "over_high" in stack and "task_pool_join" in stack

        def overtakes():
            wait_until(is_throttled, "Bob to be throttled")
            switches = read(f"/proc/{bob}/schedstat")
            event = self.keep(self.pmu.open(BUSY))
            asleep = is_throttled() and read(f"/proc/{bob}/schedstat") == switches
            event.close()
            return asleep

        bob = self.fork(open_for_ever)
        wait_until(lambda: int(read(cgroup / "memory.peak")) > 900_000, "Bob's first event")
        write(cgroup / "memory.high", int(read(cgroup / "memory.peak")) - 500_000)
        self.assertTrue(any(overtakes() for _ in range(10)))


class Multiplexing(ForkingCase):
    """Linux 6.1 multiplexes no software event."""

    kernels = ("6.12", "6.12-rt", "newest")

    def test_perf_s_multiplexing_timer_ends_with_the_module(self):
        def inherit_too_many():
            os.setuid(BOB)
            for _ in range(3):
                for _ in range(64):
                    self.pmu.open(BUSY, exclude_kernel=True, inherit=True)
                if os.fork():
                    os.wait()
                    os._exit(0)
            os._exit(0)

        self.prepare()
        write(self.pmu.path / "perf_event_mux_interval_ms", 3_600_000)
        os.waitid(os.P_PID, self.fork(inherit_too_many), os.WEXITED | os.WNOWAIT)
        self.assertTrue(timer_is_pending("perf_mux_hrtimer_handler"))
        wait_until(lambda: not run("rmmod", "gpu_pmu_task", check=False).returncode, "the unload")
        self.assertFalse(timer_is_pending("perf_mux_hrtimer_handler"))


class Fuzz(UserCase):
    def test_nothing_disturbs_an_honest_reader(self):
        seed = os.environ.get("GPU_PMU_SEED") or random.getrandbits(32)
        seconds = 120 if LONG else 3
        print(f"# fuzzing for {seconds} s with GPU_PMU_SEED={seed}", flush=True)
        self.prepare(unprivileged_sampling=1)
        meter = self.meter(self.gpu)
        alice = self.process(jobs(FOREVER, 20 * MS), user=ALICE)
        stat = self.stat([RENDER, LOST], "-p", alice.pid, **as_user(ALICE))
        alice.go()

        output = run("task-fuzz", seed, seconds, self.pmu["type"], self.gpu.node(), SDMA, VCN,
                     timeout=seconds + 5 * PATIENCE, **as_user(BOB)).stdout
        print(f"# {', '.join(output.splitlines())}")
        for line in output.splitlines():
            self.assertGreater(int(line.split()[0]), 0, line)

        alice.close()
        self.gpu.wait_until_idle()
        (render, lost), truth = stat.counts(), self.gpu.truth()
        self.assertBetween(truth["render-inner"], render, truth["render-outer"])
        self.assertEqual(lost, 0)
        self.assertRight(meter)
        if LONG:
            memory.assert_no_leaks()
