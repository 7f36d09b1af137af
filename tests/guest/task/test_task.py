# SPDX-License-Identifier: GPL-2.0
"""GPU time of tasks and cgroups under the real perf, against the test driver's ledger.

A count must lie between the least and the most that the ledger allows. How far those are
apart depends on the guest's speed, so the class Precise repeats some tests on a clock that
counts instructions, where they must also be within 1 % of the count.
"""

import struct
import time
from pathlib import Path

from harness import ledger, perf, sched
from harness.case import MS, modprobe, quick, run, wait_until
from harness.pmu import wait_for_pmu
from harness.sim import Sim
from harness.task import (ALICE, BUSY, COMP, COMPUTE, COPY, ENGINES, EXACT, FOREVER, GFX, GFX_HIGH,
                          JOBS, KERNEL_PID, LOST, MEDIA, RENDER, SDMA, VCN, TaskCase, TaskPmu,
                          and_await_samples, await_samples, jobs, named)

NUMBERS = {RENDER: 0x01, COPY: 0x02, MEDIA: 0x03, BUSY: 0x04, COMPUTE: 0x07, LOST: 0x23, JOBS: 0x30}
(SAMPLED,) = named(BUSY)


class RivalCase(TaskCase):
    def setUp(self):
        super().setUp()
        self.start_gpu()

    def rival(self, ring=GFX, **identity):
        """Starts a process that keeps a ring busy until it is closed."""
        return self.process(f"run {ring} 1 pause {jobs(FOREVER, 30 * MS, ring)}",
                            **identity).advance().go()

    def assertCounts(self, steps, rival):
        """perf stat gives a program the time of all jobs but the rival's."""
        busy, lost = perf.count(named(BUSY, LOST), self.gpu.program(steps))
        rival.close()
        self.assertTime(busy, where=lambda job: job.pid != rival.pid)
        self.assertEqual(lost, 0)


class Promises:
    """The tests that run on both clocks."""

    def test_a_program_that_sleeps_on_its_jobs_beside_a_rival(self):
        self.assertCounts(jobs(10, 20 * MS), self.rival())

    @quick("6.12")
    def test_threads_and_children(self):
        work = jobs(2, 20 * MS)
        self.assertCounts(f"thread {{ {work} }} child {{ child {{ {work} }} thread {{ {work} }} }} "
                          f"child {{ start {GFX} {50 * MS} }} join {work}", self.rival(GFX_HIGH))

    def test_500_processes_that_each_live_for_one_job(self):
        program = self.gpu.program(f"repeat 500 {{ child {{ run {GFX} {2 * MS} }} join }}")
        busy, lost = perf.count(named(BUSY, LOST), program)
        self.assertEqual(len({job.pid for job in self.gpu.jobs()}), 500)
        self.assertTime(busy)
        self.assertEqual(lost, 0)

    def test_a_group_with_task_clock(self):
        (ours,), rival = named(BUSY, pmu=self.pmu.name), self.rival()
        for members in (["task-clock", ours], [ours, "task-clock"]):
            began = time.monotonic_ns()
            counts = dict(zip(members, perf.count(["{" + ",".join(members) + "}"],
                                                  self.gpu.program(jobs(4, 20 * MS)))))
            self.assertTime(counts[ours], began=began, where=lambda job: job.pid != rival.pid)
            self.assertGreater(counts["task-clock"], 0)

    @quick("6.12")
    def test_cgroups(self):
        programs = [self.process(jobs(count, 20 * MS, ring), cgroup=self.cgroup(cgroup))
                    for cgroup, count, ring in (("a", 2, GFX), ("a/inner", 3, GFX_HIGH),
                                                ("b", 7, GFX), ("c", 4, GFX))]
        pids = {"a": {programs[0].pid, programs[1].pid}, "b": {programs[2].pid}}
        one = self.stat([BUSY], "-a", "-G", "a")
        each = self.stat([BUSY, LOST], "-a", "--for-each-cgroup", "a,b")
        for program in [program.go() for program in programs]:
            program.finish()

        a, lost_a, b, lost_b = each.counts()
        for cgroup, count in (("a", *one.counts()), ("a", a), ("b", b)):
            self.assertTime(count, where=lambda job, own=pids[cgroup]: job.pid in own)
        self.assertEqual((lost_a, lost_b), (0, 0))

    @quick("6.12")
    def test_a_process_by_its_pid(self):
        self.rival()
        game = self.process(f"thread {{ pause {jobs(3, 20 * MS)} }}")
        game.advance()
        stat = self.stat([BUSY, LOST], "-p", game.pid)
        game.finish()
        busy, lost = stat.counts()
        self.assertTime(busy, pid=game.pid)
        self.assertEqual(lost, 0)

    @quick("6.12")
    def test_three_functions_in_perf_report(self):
        path, command = perf.record_command(SAMPLED, "-g", *EXACT)
        run(*command, *and_await_samples("task-shares", self.gpu.node()))
        self.assertTime(sum(period for _, _, period in perf.samples(path)))

        percents = perf.report(path, "symbol", "--children")
        shares = [bounds for _, bounds in self.gpu.shares()]
        whole = ledger.total(shares)
        for function, part in (("draw_scene", shares[:60]), ("draw_text", shares[60:67]),
                               ("draw_shadows", shares[67:])):
            self.assertPercent(percents[function], ledger.total(part), whole, len(part))

    def test_the_simulator(self):
        modprobe("gpu_pmu_sim")
        sim = Sim(wait_for_pmu("gpu_pmu_sim.0").name)
        events = named(RENDER, COPY, BUSY, LOST, pmu=TaskPmu(sim).name)
        self.keep(sim.load("media-group-busy"))
        began = time.monotonic_ns()
        render, copy, busy, lost, elsewhere = perf.count(
            events + named(BUSY, pmu=self.pmu.name),
            ["sh", "-c", sim.command(sched.RENDER, 300 * MS, 300)])
        self.assertSimulated(render, 300 * MS, time.monotonic_ns() - began)
        # The other writer's job was outstanding throughout.
        self.assertAlmostEqual(busy, render / 2, delta=render / 200)
        self.assertEqual((copy, lost, elsewhere), (0, 0, 0))


class TwoCpus(Promises, RivalCase):
    def assertPercent(self, percent, part, whole, _nominal):
        self.assertBetween(100 * part.least / whole.most - 0.01, percent,
                           100 * part.most / whole.least + 0.01)

    def assertSimulated(self, count, amount, elapsed):
        self.assertBetween(0.99 * amount, count, elapsed)


class Precise(Promises, RivalCase):
    kernels = ("6.12",)
    vm_options = ("--icount",)

    def assertTime(self, count, *arguments, **options):
        least, most = super().assertTime(count, *arguments, **options)
        print(f"# {least} <= {count} <= {most}")
        self.assertLessEqual(max(count - least, most - count), count / 100)

    def assertPercent(self, percent, _part, _whole, nominal):
        self.assertAlmostEqual(percent, nominal, delta=1)

    def assertSimulated(self, count, amount, _elapsed):
        self.assertAlmostEqual(count, amount, delta=amount / 100)


class Counting(RivalCase):
    @quick("6.12")
    def test_names_numbers_and_units(self):
        self.assertEqual({event: self.pmu.config(event) for event in self.pmu.events()}, NUMBERS)
        self.assertEqual({self.pmu[f"events/{event}.unit"] for event in ENGINES}, {"ns"})

    def test_a_program_without_jobs_has_no_time(self):
        self.rival()
        self.assertEqual(perf.count(named(BUSY, LOST), ["sleep", "0.1"]), [0, 0])

    @quick("6.12")
    def test_each_engine_group(self):
        rival = self.rival(SDMA)
        steps = " ".join(f"thread {{ {jobs(3, (10 + 7 * ring) * MS, ring)} }}"
                         for ring in (GFX, COMP, SDMA, VCN))
        counts = perf.count(named(*ENGINES), self.gpu.program(steps))
        for event, count in zip(ENGINES, counts, strict=True):
            with self.subTest(event):
                self.assertTime(count, event, where=lambda job: job.pid != rival.pid)

    def test_other_drivers(self):
        for driver in ("xe", "powervr"):
            with self.subTest(driver):
                self.start_gpu(driver)
                rival = self.rival()
                (busy,) = perf.count(named(BUSY, pmu=self.pmu.name),
                                     self.gpu.program(jobs(5, 20 * MS)))
                rival.close()
                self.assertTime(busy, where=lambda job, other=rival.pid: job.pid != other)

    @quick("6.12")
    def test_attaching_to_running_work(self):
        self.rival(GFX_HIGH)
        game, earliest = self.rival(), time.monotonic_ns()
        stat = self.stat([BUSY], "-p", game.pid)
        began = time.monotonic_ns()
        self.gpu.wait_for_more_runs(20)
        game.close()
        # This job ends after the game's last.
        self.client(self.gpu).run(GFX, MS)
        (busy,) = stat.counts()
        least = self.gpu.time(pid=game.pid, where=lambda job: job.submitted > began).least
        self.assertBetween(least, busy, self.gpu.time(pid=game.pid, began=earliest).most)

    def test_waiting_behind_a_job_from_before_the_event_costs_nothing(self):
        holder, game = self.client(self.gpu), self.process(f"hold {GFX} pause")
        holder.hold()
        stat = self.stat([BUSY], "-p", game.pid)
        game.advance()
        for _ in range(2):
            time.sleep(0.1)
            holder.release(count=1)
        self.assertTime(*stat.counts(), pid=game.pid)

    def assertIntervalsAddUp(self, game, *options):
        """The time of one long job is spread over perf stat's intervals, and none is dropped."""
        stat, counts = self.stat([BUSY], "-I", 50, *options), []

        def read_interval():
            # perf prints no number for an interval without any time.
            count = stat.process.stderr.readline().split(",")[1]
            counts.append(0 if count == "<not counted>" else int(count))
            return counts

        game.advance()
        wait_until(lambda: sum(map(bool, read_interval())) >= 5, "five intervals with some time")
        self.client(self.gpu).release()
        self.gpu.wait_until_idle()
        least = self.gpu.time(pid=game.pid).least
        wait_until(lambda: sum(read_interval()) >= least and not counts[-1], "the job's whole time")
        self.assertTime(sum(counts), pid=game.pid)

    def test_intervals_that_a_process_sleeps_through(self):
        game = self.process(f"hold {GFX} pause")
        self.assertIntervalsAddUp(game, "-p", game.pid)

    def test_intervals_that_a_cgroup_sleeps_through(self):
        game = self.process(f"hold {GFX} pause", cgroup=self.cgroup("a"))
        self.assertIntervalsAddUp(game, "-a", "-G", "a")

    @quick("6.12")
    def test_all_tasks_and_the_kernel_add_up_to_the_partition(self):
        programs = [self.process(jobs(6, length * MS, ring), cgroup=self.cgroup("a"))
                    for ring, length in ((GFX, 20), (GFX, 13), (GFX_HIGH, 17), (SDMA, 29))]
        partition = self.meter(self.gpu)
        stats = [self.stat([BUSY], "-p", program.pid) for program in programs]
        everyone = self.stat([BUSY, RENDER, LOST], "-a")
        for program in programs:
            program.go()
        self.client(self.gpu).run(SDMA, 20 * MS, count=3, by_kernel=True)
        for program in programs:
            program.finish()

        parts = [stat.counts()[0] for stat in stats]
        for program, part in zip(programs, parts):
            self.assertTime(part, pid=program.pid)
        (busy, render, lost), whole = everyone.counts(), self.assertRight(partition)
        self.assertTime(busy - sum(parts), pid=KERNEL_PID)
        self.assertAlmostEqual(busy, whole[sched.ANY], delta=busy / 100)
        self.assertAlmostEqual(render, whole[sched.RENDER], delta=render / 100)
        self.assertEqual(lost, 0)

    def test_a_disabled_event_counts_nothing(self):
        client, event = self.client(self.gpu), self.keep(self.pmu.open(BUSY, disabled=True))
        client.run(GFX, 10 * MS)
        event.enable()
        began = time.monotonic_ns()
        client.run(GFX, 10 * MS)
        event.disable()
        ended = time.monotonic_ns()
        client.run(GFX, 10 * MS)
        self.assertTime(event.read(), began=began, ended=ended)


class Sampling(RivalCase):
    quick_kernels = ("6.12",)

    def test_a_recording_of_one_program_leaves_out_its_rival(self):
        rival = self.rival()
        path, command = perf.record_command(SAMPLED, *EXACT)
        program = self.gpu.program(f"thread {{ {jobs(2, 50 * MS)} }} {jobs(3, 10 * MS)}")
        run(*command, *and_await_samples(*program))
        rival.close()
        samples = perf.samples(path)
        threads = {(job.pid, job.tid) for job in self.gpu.jobs() if job.pid != rival.pid}
        self.assertEqual({sample[:2] for sample in samples}, threads)
        for _, thread in threads:
            self.assertTime(sum(period for _, tid, period in samples if tid == thread),
                            where=lambda job, thread=thread: job.tid == thread)

    def test_a_system_wide_recording_names_a_process_that_has_exited(self):
        gone = self.process(f"hold {GFX}", name="gone", user=ALICE, cgroup=self.cgroup("a"))
        other = self.process(jobs(4, 20 * MS, SDMA), name="fifteen-letters")
        path, command = perf.record_command(SAMPLED, "-a", "--all-cgroups", "--synth=cgroup",
                                            "--raw-samples", *EXACT)
        recording = self.keep(perf.Session(command))
        # Without CONFIG_FHANDLE, perf can name only the cgroups that are made while it records.
        gone.move_to(self.cgroup("a/inner"))
        other.move_to(self.cgroup("b"))
        gone.finish()
        other.finish()
        self.client(self.gpu).release()
        self.gpu.wait_until_idle()
        run("sh", "-ec", await_samples())
        recording.stop()

        samples, percents = perf.samples(path), perf.report(path, "cgroup")
        self.assertEqual({pid for pid, _, _ in samples}, {gone.pid, other.pid})
        whole = sum(period for _, _, period in samples)
        for process, user, name, cgroup in ((gone, ALICE, b"gone", "/a/inner"),
                                            (other, 0, b"fifteen-letters", "/b")):
            periods = [period for pid, _, period in samples if pid == process.pid]
            self.assertTime(sum(periods), pid=process.pid)
            self.assertAlmostEqual(percents[cgroup], 100 * sum(periods) / whole, delta=0.01)
            # Raw data follow their size.
            self.assertEqual(Path(path).read_bytes().count(struct.pack("II16s", 20, user, name)),
                             len(periods))
