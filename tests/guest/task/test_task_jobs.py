# SPDX-License-Identifier: GPL-2.0
"""task-jobs, the samples of a per_job event, and the weights of all other samples."""

import collections
import contextlib
import errno
import os
import struct
import time

from harness import perf, sched
from harness.case import MS, modprobe, quick, read, run, wait_until, write
from harness.pmu import SAMPLE_PERIOD, SAMPLE_RAW, SAMPLE_TIME, TIMES, wait_for_pmu
from harness.ring import Ring
from harness.sim import Sim
from harness.task import (ALICE, BUSY, FOREVER, GFX, JOBS, PER_JOB, SDMA, TaskCase,
                          and_await_samples, as_user, jobs, named)

# The period, the size of the raw data, and struct gpu_task_job.
Cost = collections.namedtuple("Cost", "ns size uid comm id submitted started ended ring groups")
COST = struct.Struct("=QII16sQQQQII")


class JobsCase(TaskCase):
    def setUp(self):
        super().setUp()
        self.start_gpu()

    def on_cpu_0(self, steps, **identity):
        game = self.process(steps, **identity)
        os.sched_setaffinity(game.pid, {0})
        return game

    def ring(self, event, pid, sample_type, **options):
        opened = self.keep(self.pmu.open(event, pid, 0, sample_type=sample_type, **options))
        return self.keep(Ring(opened, sample_type))

    def costs(self, pid, **options):
        return self.ring(BUSY, pid, SAMPLE_PERIOD | SAMPLE_RAW, period=5 * MS, config_bits=PER_JOB,
                         clockid=time.CLOCK_MONOTONIC, **options)

    def wait_for_jobs(self, ring, count):
        """Returns each job's last Cost, with its whole time, in the order of submission."""
        def parsed():
            return [Cost(*COST.unpack(body)) for body in ring.bodies()]

        wait_until(lambda: sum(bool(cost.ended) for cost in parsed()) >= count, "the jobs' ends")
        costs = parsed()
        sums = collections.Counter()
        for cost in costs:
            sums[cost.id] += cost.ns
        whole = [last._replace(ns=sums[last.id]) for last in costs if last.ended]
        self.assertEqual(len(whole), count)
        self.assertEqual(len(sums), count)
        return sorted(whole, key=lambda cost: cost.submitted)


class Submissions(JobsCase):
    def test_threads_and_children_are_counted_and_a_rival_is_not(self):
        self.set_paranoid(2)
        self.process(jobs(FOREVER, 10 * MS, SDMA)).go()
        program = self.gpu.program(f"thread {{ {jobs(3, MS)} }} child {{ {jobs(5, MS)} }} "
                                   f"queue {GFX} 0 7")
        for user in (None, ALICE):
            self.assertEqual(perf.count(named(JOBS), program, **as_user(user)), [15])

    def test_jobs_that_find_no_room_are_counted(self):
        self.start_gpu("lima", "depth=1")
        game = self.process("hold 0 queue 0 0 4000 pause")
        event = self.keep(self.pmu.open(JOBS, game.pid))
        game.advance()
        self.assertEqual(event.read(), 4001)
        self.client(self.gpu).release()

    def test_a_detached_gpu_marks_the_count(self):
        event = self.keep(self.pmu.open(JOBS, read_format=TIMES))
        self.assertFalse(event.times().marked)
        self.gpu.unbind()
        wait_until(lambda: event.times().marked, "the mark")

    def test_the_simulator(self):
        modprobe("gpu_pmu_sim")
        sim = Sim(wait_for_pmu("gpu_pmu_sim.0").name)
        self.load_task(sim)
        event = self.keep(self.pmu.open(JOBS, period=2))
        ring = self.keep(Ring(event, 0))
        for _ in range(7):
            sim.run(sched.RENDER, MS, 1)
        self.assertEqual((event.read(), ring.count()), (7, 3))

    @quick("6.12")
    def test_dwarf_stacks_reach_main_without_frame_pointers(self):
        self.set_paranoid(2)
        for user, options in ((None, ()), (ALICE, ("--user-callchains",))):
            path, command = perf.record_command(*named(JOBS), "--call-graph", "dwarf", *options)
            run(*command, *self.gpu.program(jobs(5, MS)), **as_user(user))
            stacks = perf.stacks(path)
            self.assertEqual(len(stacks), 5)
            for stack in stacks:
                self.assertLessEqual({"play", "main"}, set(stack))

    def test_perf_s_other_options(self):
        (ours,), (busy,) = named(JOBS, pmu=self.pmu.name), named(BUSY, pmu=self.pmu.name)
        for event, options, samples in (
                (ours, ("-F", 20000), 12), (ours, ("-c", 4, "--per-thread"), 3),
                (ours, ("-c", 1, "-a", "--stat", "--data", "--intr-regs", "--user-regs"), 12),
                (ours, ("-c", 1, "--stat", "-g"), 12),
                (f"{{{ours},{busy}}}:S", ("-c", 1, "--no-inherit"), 12)):
            with self.subTest(event=event, options=options):
                path, command = perf.record_command(event, *options)
                run(*command, *self.gpu.program(jobs(12, MS)))
                self.assertEqual(len(perf.periods(path, JOBS)), samples)


class PerJob(JobsCase):
    @quick("6.12")
    def test_each_submission_has_its_job_s_cost_times_and_ring(self):
        # The jobs are held, as timers on two CPUs could end them out of order.
        game = self.on_cpu_0(f"repeat 3 {{ hold {GFX} }} run {SDMA} {MS} hold {GFX}", name="game")
        submissions = self.ring(JOBS, game.pid, SAMPLE_TIME | SAMPLE_RAW, period=1,
                                clockid=time.CLOCK_MONOTONIC)
        ring = self.costs(game.pid)
        game.finish()
        client = self.client(self.gpu)
        for _ in range(4):
            time.sleep(0.02)
            client.release(count=1)
        costs = self.wait_for_jobs(ring, 5)
        shares = sorted(self.gpu.shares(), key=lambda share: share[0].submitted)

        for body, cost, (job, bounds) in zip(submissions.bodies(), costs, shares, strict=True):
            announced, number = struct.unpack("=Q16xQ", body)
            self.assertEqual((cost.id, cost.size, cost.comm.rstrip(b"\0")), (number, 60, b"game"))
            self.assertBetween(bounds.least, cost.ns, bounds.most)
            self.assertBetween(announced, cost.submitted, job.outer[0])
            self.assertBetween(job.outer[0], cost.started, cost.ended)
            self.assertBetween(job.inner[1], cost.ended, job.outer[1])
            self.assertEqual(cost.groups, 1 << 4 | 1 << {"render": 1, "copy": 2}[job.engine])
        copy = costs.pop(3)
        for earlier, later in zip(costs, costs[1:]):
            self.assertEqual(later.ring, earlier.ring)
            self.assertLessEqual(earlier.ended, later.started)
        self.assertNotEqual(copy.ring, costs[0].ring)

    def test_jobs_that_are_killed_unrun_end_too(self):
        self.start_gpu("amdgpu", "depth=1")
        game = self.on_cpu_0(f"hold {GFX} queue {GFX} {MS} 4")
        ring = self.costs(game.pid)
        game.finish()
        self.client(self.gpu).release()
        costs = self.wait_for_jobs(ring, 5)
        self.assertEqual(sum(bool(cost.started) for cost in costs), len(self.gpu.jobs()))
        self.assertEqual((costs[-1].started, costs[-1].ns), (0, 0))
        self.assertTime(sum(cost.ns for cost in costs))

    def test_jobs_from_before_the_event_have_no_time_of_submission(self):
        game = self.on_cpu_0(f"repeat 200 {{ hold {GFX} }} pause", name="early").advance()
        began = time.monotonic_ns()
        ring = self.costs(game.pid)
        opened = time.monotonic_ns()
        self.client(self.gpu).release()
        costs = self.wait_for_jobs(ring, 200)
        self.assertBetween(began, min(cost.started for cost in costs if cost.started), opened)
        self.assertEqual({(cost.submitted, cost.comm.rstrip(b"\0")) for cost in costs},
                         {(0, b"early")})

    def test_an_open_amid_submissions_takes_each_job_once(self):
        def opens_amid_submissions():
            game = self.on_cpu_0(f"repeat 500 {{ hold {GFX} }} pause "
                                 f"repeat 1500 {{ hold {GFX} }} pause")
            game.advance().go()
            event = self.pmu.open(BUSY, game.pid, 0, period=1000 * MS, config_bits=PER_JOB,
                                  sample_type=SAMPLE_PERIOD | SAMPLE_RAW)
            with contextlib.closing(event), contextlib.closing(Ring(event)) as ring:
                game.finish()
                self.client(self.gpu).release()
                self.gpu.wait_until_idle()
                costs = self.wait_for_jobs(ring, 2000)
            return 500 < sum(not cost.submitted for cost in costs) < 2000

        wait_until(opens_amid_submissions, "an open that comes between two submissions")

    def test_perf_records_both_events_at_once(self):
        events = named(f"{JOBS},period=1,call-graph=dwarf", f"{BUSY},per_job,period={10 * MS}")
        path, command = perf.record_command(",".join(events), "-R", "-P", "-d")
        run(*command, *and_await_samples(*self.gpu.program(jobs(4, 20 * MS))))
        self.assertEqual(len(perf.periods(path, JOBS)), 4)
        self.assertTime(sum(perf.periods(path, BUSY)))

    def test_refusals(self):
        both = SAMPLE_PERIOD | SAMPLE_RAW
        for event, period, fields in ((BUSY, 0, both), (BUSY, MS, SAMPLE_PERIOD),
                                      (BUSY, MS, SAMPLE_RAW), (JOBS, 1, both)):
            with self.subTest((event, period, fields)), self.assertRaises(OSError) as caught:
                self.pmu.open(event, cpu=0, period=period, sample_type=fields, config_bits=PER_JOB)
            self.assertEqual(caught.exception.errno, errno.EINVAL)


class Weights(JobsCase):
    def test_samples_do_not_lock_on_to_a_load_with_their_own_period(self):
        modprobe("gpu_pmu_sim")
        sim = Sim(wait_for_pmu("gpu_pmu_sim.0").name)
        self.load_task(sim)
        self.addCleanup(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        self.addCleanup(write, "/proc/self/comm", read("/proc/self/comm"))
        os.sched_setaffinity(0, {0})
        ring = self.ring(BUSY, 0, SAMPLE_PERIOD | SAMPLE_RAW, freq=True, period=500)
        for name in 200 * ("heavy", "light"):
            write("/proc/self/comm", name)
            sim.run(sched.RENDER, MS, 1)

        wait_until(lambda: ring.count() >= 200, "a sample for each frame")
        self.assertEqual(ring.samples(), 200 * [2 * MS])
        # Chance leaves these bounds once in a hundred million runs.
        self.assertBetween(60, sum(b"heavy" in body for body in ring.bodies()), 140)


class PreciseWeights(JobsCase):
    kernels = ("6.12",)
    vm_options = ("--icount",)

    def test_perf_s_flame_graph_script_weighs_one_long_job_and_many_short_ones(self):
        path, command = perf.record_command(*named(BUSY), "-g")
        run(*command, "task-shares", self.gpu.node(), 400 * MS, 400, MS // 10)
        folded = run("perf", "script", "report", "stackcollapse", "-i", path,
                     "--kallsyms", "/dev/null").stdout.splitlines()
        scene, text, whole = (sum(int(line.split()[-1]) for line in folded if function in line)
                              for function in ("draw_scene", "draw_text", "task-shares"))
        print(f"# {100 * scene / whole:.1f} and {100 * text / whole:.1f} % of {whole} samples")
        self.assertAlmostEqual(100 * scene / whole, 91, delta=2)
        self.assertAlmostEqual(100 * text / whole, 9, delta=2)

        (period,) = {period for _, _, period in perf.samples(path)}
        least, most = self.gpu.time()
        self.assertBetween(least - period, whole * period, most + period)
