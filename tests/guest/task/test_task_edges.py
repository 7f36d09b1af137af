# SPDX-License-Identifier: GPL-2.0
"""What Documentation/task.rst says of doubts, periods, refusals and limits."""

import errno
import os
import signal
import time

from harness import perf, sched
from harness.case import MS, modprobe, quick, run, wait_until, write
from harness.pmu import SAMPLE_PERIOD, SAMPLE_READ, wait_for_pmu
from harness.ring import Ring
from harness.sim import Sim
from harness.task import (ALICE, BOB, BUSY, COPY, EXACT, GFX, LOST, RENDER, TaskCase, TaskGpu,
                          acting_as, and_await_samples, jobs, named)

(SAMPLED,) = named(BUSY)
JOB_TIMEOUT_MS = "/sys/module/gpu_pmu_sched/parameters/job_timeout_ms"


class Doubts(TaskCase):
    def setUp(self):
        super().setUp()
        self.start_gpu()

    def losses(self, pid):
        return self.keep(self.pmu.open(LOST, pid))

    def assertRises(self, lost):
        for _ in range(3):
            wait_until(lambda before=lost.read(): lost.read() > before, "task-lost-samples to rise")

    def assertSettles(self, lost):
        def is_still():
            before = lost.read()
            time.sleep(0.05)
            return lost.read() == before
        wait_until(is_still, "task-lost-samples to stop rising")

    def test_a_job_from_before_the_event_marks_only_its_own_task_and_cgroup(self):
        game = self.process(f"hold {GFX} pause", cgroup=self.cgroup("a")).advance()
        own = self.losses(game.pid)
        other = self.losses(self.process("", cgroup=self.cgroup("b")).pid)
        stat = self.stat([LOST], "-a", "--for-each-cgroup", "a,b")
        self.assertRises(own)
        output = stat.stop()
        a, b = (line.split(",")[0] for line in output.splitlines())
        self.assertGreater(int(a), 0)
        self.assertIn(b, ("0", "<not counted>"))
        self.client(self.gpu).release()
        self.assertSettles(own)
        self.assertEqual(other.read(), 0)

    def test_a_job_that_times_out_marks_a_sleeping_task_and_a_later_one(self):
        write(JOB_TIMEOUT_MS, 20)
        lost, client = self.losses(self.process("").pid), self.client(self.gpu)
        client.hold()
        self.assertRises(lost)
        self.assertGreater(perf.count(named(LOST), ["true"])[0], 0)
        client.release()
        self.assertSettles(lost)

    def test_a_job_that_found_no_room_marks_only_its_own_task(self):
        self.start_gpu("lima", "depth=1")
        bob = self.process("hold 0 queue 0 0 4000 pause hold 0 pause", user=BOB)
        own, other = self.losses(bob.pid), self.losses(self.process("", user=ALICE).pid)
        bob.advance()
        self.assertGreater(own.read(), 0)
        client = self.client(self.gpu)
        client.release()
        # His next job must find room.
        self.gpu.wait_for("runs", 4001)
        bob.advance()
        self.assertSettles(own)
        self.assertEqual(other.read(), 0)

    def test_a_detached_gpu_marks_its_readers_and_leaves_the_others_alone(self):
        gone, lost = self.gpu, self.losses(self.process("").pid)
        self.gpu = TaskGpu("lima")
        gone.unbind()
        self.assertRises(lost)
        self.assertEqual(self.pmu.events(), set())
        busy, lost = perf.count(named(BUSY, LOST), self.gpu.program(jobs(2, 10 * MS)))
        self.assertTime(busy)
        self.assertEqual(lost, 0)


class Periods(TaskCase):
    def setUp(self):
        super().setUp()
        self.start_gpu()

    def record(self, *options):
        """Returns the periods of a recording of four jobs, and the Bounds of their time."""
        began = time.monotonic_ns()
        path, command = perf.record_command(SAMPLED, *options)
        run(*command, *and_await_samples(*self.gpu.program(jobs(4, 30 * MS))))
        return [period for _, _, period in perf.samples(path)], self.gpu.time(began=began)

    @quick("6.12")
    def test_a_frequency_or_a_fixed_period_gives_equal_weights(self):
        for options in (("-c", MS), ("-F", 1000)):
            with self.subTest(options):
                periods, (least, most) = self.record(*options)
                self.assertEqual(set(periods), {MS})
                # Each CPU's event ends within a period, which may have had its sample or not.
                self.assertBetween(least - 2 * MS, sum(periods), most + 2 * MS)

    @quick("6.12")
    def test_a_fixed_period_with_its_field_gives_each_job_s_time(self):
        periods, (least, most) = self.record("-c", 1000 * MS, "-P")
        self.assertBetween(4, len(periods), 4 + most // (1000 * MS))
        self.assertBetween(least, sum(periods), most)

    def test_a_long_job_gives_samples_as_it_runs(self):
        game = self.process(f"hold {GFX} pause")
        os.sched_setaffinity(game.pid, {0})
        event = self.keep(self.pmu.open(BUSY, game.pid, 0, period=1, sample_type=SAMPLE_PERIOD))
        ring = self.keep(Ring(event))
        game.advance()
        wait_until(lambda: ring.count() >= 3, "three samples")
        self.client(self.gpu).release()
        self.gpu.wait_until_idle()
        least = self.assertTime(event.read()).least
        wait_until(lambda: sum(ring.samples()) >= least, "the job's whole time")
        self.assertTime(sum(ring.samples()))

    def test_no_time_goes_to_another_task_after_a_full_buffer(self):
        game = self.process(f"{jobs(400, 1000)} pause {jobs(1, 20 * MS)} pause")
        os.sched_setaffinity(game.pid, {0})
        path, command = perf.record_command(SAMPLED, "-m", 1, "-p", game.pid, *EXACT)
        recording = self.keep(perf.Session(command))
        recording.process.send_signal(signal.SIGSTOP)
        game.advance()
        size = os.path.getsize(path)
        recording.process.send_signal(signal.SIGCONT)
        wait_until(lambda: os.path.getsize(path) > size, "perf to empty its buffer")
        game.advance()
        recording.stop()
        samples = perf.samples(path)
        self.assertLess(len(samples), 400)
        self.assertEqual({pid for pid, _, period in samples if period}, {game.pid})

    def test_perf_s_hint_to_read_the_log_leads_from_dwarf_to_the_way_that_works(self):
        _, command = perf.record_command(SAMPLED, "--call-graph", "dwarf")
        self.assertNotEqual(run(*command, "true", check=False).returncode, 0)
        self.assertRegex(run("dmesg").stdout, "perf cannot take DWARF.*gpu-pmu record.*task-jobs")

    def test_refusals_give_their_reason(self):
        run("rmmod", "gpu_pmu_task")
        self.load_task(self.gpu.pmu(), dyndbg="+p")
        for options, reason in ((("--call-graph", "dwarf"), "not DWARF"),
                                (("--per-thread",), "a buffer for each CPU"),
                                (("-c", 99_999), "at least 100000 ns")):
            with self.subTest(options):
                _, command = perf.record_command(SAMPLED, *options)
                self.assertNotEqual(run(*command, "true", check=False).returncode, 0)
                if os.path.exists("/sys/kernel/debug/dynamic_debug"):
                    self.assertIn(reason, run("dmesg").stdout)

        event = self.keep(self.pmu.open(BUSY, cpu=0, period=MS))
        for refused in (lambda: event.set_period(1),
                        lambda: self.pmu.open(BUSY, cpu=0, period=MS, sample_type=SAMPLE_READ),
                        lambda: self.pmu.open(LOST, cpu=0, period=MS)):
            with self.assertRaises(OSError) as caught:
                refused()
            self.assertEqual(caught.exception.errno, errno.EINVAL)


class Limits(TaskCase):
    @quick("6.12")
    def test_unknown_config_is_refused(self):
        self.start_gpu()
        for field in ("config1", "config2", "config3"):
            with self.subTest(field), self.assertRaises(OSError) as caught:
                self.pmu.open(BUSY, **{field: 1})
            # A kernel that has no config3 refuses it by itself.
            self.assertIn(caught.exception.errno, (errno.EINVAL, errno.E2BIG))

    def test_a_user_s_events_on_one_thread(self):
        self.set_paranoid(2)
        self.start_gpu()
        with acting_as(BOB):
            events = [self.keep(self.pmu.open(BUSY, exclude_kernel=True)) for _ in range(64)]
            with self.assertRaises(OSError) as caught:
                self.pmu.open(BUSY, exclude_kernel=True)
        self.assertEqual(caught.exception.errno, errno.EMFILE)
        events.append(self.keep(self.pmu.open(BUSY)))
        self.client(self.gpu).run(GFX, 10 * MS)
        (count,) = {event.read() for event in events}
        self.assertTime(count)


class Simulator(TaskCase):
    def test_runs_that_fill_part_of_each_millisecond(self):
        modprobe("gpu_pmu_sim")
        sim = Sim(wait_for_pmu("gpu_pmu_sim.0").name)
        self.load_task(sim)
        events = [self.keep(self.pmu.open(event)) for event in (RENDER, COPY, BUSY)]
        sim.run(sched.RENDER, 7_000_003, 50)
        self.assertEqual([event.read() for event in events], [7_000_003, 0, 7_000_003])

        # A run shares only the part that it fills, and another group's run only task-busy.
        self.keep(sim.load("copy-group-busy"))
        sim.run(sched.RENDER, 10 * MS, 50)
        self.assertEqual([event.read() for event in events], [17_000_003, 0, 12_000_003])
