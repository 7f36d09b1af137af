# SPDX-License-Identifier: GPL-2.0
"""gpu_pmu_i915 on the kernel's unchanged i915_pmu.c, with a model of the rest of that driver."""

import contextlib
import time

from harness import i915, perf
from harness.case import MS, modprobe, rmmod, run, wait_until
from harness.i915 import DG2, HASWELL, I865, IRONLAKE, METEOR_LAKE, SKYLAKE, TIGER_LAKE
from harness.i915_case import (ANY, BUSY, COPY, LOST, MEDIA, RENDER, Essentials, I915Case, Meter,
                               OnEveryKernel, UnderPlainPerf, load_back_end)
from harness.pmu import TIMES, attached_pmus, hogging

# The longest time between two polls, and a tick of the GuC's clock, both rounded up.
POLL_NS, GUC_TICK_NS = 13 * MS, 53


class StockCase(I915Case):
    kernels = i915.STOCK_KERNELS


class Headline(Essentials, StockCase):
    quick_kernels = ("6.12",)


class Basics(OnEveryKernel, StockCase):
    pass


class PlainPerf(UnderPlainPerf, I915Case):
    kernels = ("6.12",)


class Products(StockCase):
    def test_each_offers_the_groups_that_it_has_engines_for(self):
        for settings, method, events in ((IRONLAKE, "sampled", {RENDER, MEDIA, ANY}),
                                         (HASWELL, "sampled", {RENDER, COPY, MEDIA, ANY}),
                                         (SKYLAKE, "counter", {RENDER, COPY, MEDIA, ANY}),
                                         (METEOR_LAKE, "counter", set(BUSY))):
            with self.subTest(device=hex(settings["device"])), \
                    contextlib.closing(i915.Gpu(0, **settings)) as gpu:
                gpu.bind()
                pmu = gpu.pmu()
                self.assertEqual((pmu["method"], pmu.events() & set(BUSY)), (method, events))
                self.assertEqual(gpu.truth()["opens"], 0)

    def test_each_engine_counts_in_its_groups(self):
        gpu, meter = self.watch(DG2)
        for engine in gpu.engines:
            with self.subTest(engine=engine):
                self.assertExact(*meter.clean(lambda: gpu.run(engine, 3 * MS)))
        self.assertEqual(gpu.truth()["register-reads"], 0, "i915's timer has run")

    def test_i915s_other_events_count_beside_ours(self):
        gpu, meter = self.watch(METEOR_LAKE)
        began = time.monotonic_ns()
        own = self.keep(gpu.own_pmu().group())
        self.assertExact(*meter.clean(lambda: gpu.run("vcs1", 20 * MS)))
        counts, truth = own.read(), gpu.truth()
        elapsed = time.monotonic_ns() - began
        self.assertEqual([counts[f"{engine}-busy"] for engine in gpu.engines],
                         [truth[f"{engine}-busy"] for engine in gpu.engines])
        self.assertBetween(truth[ANY], counts["software-gt-awake-time-gt0"], elapsed)
        self.assertBetween(1, counts["rc6-residency-gt1"], elapsed - truth[ANY])

    def test_integrated_and_discrete_are_kept_apart(self):
        meters = [self.watch(TIGER_LAKE)[1], self.watch(DG2, 1)[1]]
        for busy, measured in (meters, reversed(meters)):
            busy.gpu.start("rcs0")
            self.assertCountsOn(measured)
            busy.gpu.stop()

    def test_gen2_gets_one_line(self):
        self.plug(I865)
        self.assertEqual((len(self.refusals()), attached_pmus()), (1, []))

    def test_discrete_gpu_without_a_pmu_leaves_the_integrated_ones_alone(self):
        integrated = self.plug(TIGER_LAKE)
        discrete = self.plug(DG2, 1, fail_register=1)
        self.assertEqual([discrete.name in line for line in self.refusals()], [True])
        rmmod("gpu_pmu_i915")
        load_back_end()
        self.assertEqual([pmu["gpu_device"] for pmu in attached_pmus()], [integrated.name])


class Unstalled(I915Case):
    """A stall rightly marks a figure. On a clock that counts instructions there is none."""

    kernels = ("6.12",)
    vm_options = ("--icount",)

    def marks_of(self, meter, work):
        """Returns the counts and the truth for some work, and the events that were marked."""
        with contextlib.ExitStack() as stack:
            events = {name: stack.enter_context(contextlib.closing(
                meter.pmu.open(name, read_format=TIMES))) for name in BUSY
                if name in meter.events.names}
            meter.settled()
            before = {name: event.times() for name, event in events.items()}
            counts, truth = meter.once(work)
            return counts, truth, {name for name, event in events.items()
                                   if (event.times() - before[name]).marked}

    def run_loads(self, meter, *loads):
        """Loads are (engines, busy, period, delay) in ms. They run for a second."""
        def work():
            for engines, *times in loads:
                meter.gpu.load(engines, *(int(ms * MS) for ms in times))
            time.sleep(1)
            # The model stays awake between a load's jobs, where a real GPU parks as work ends.
            meter.gpu.start(loads[0][0])
            meter.gpu.stop()

        return self.marks_of(meter, work)


class Unions(Unstalled):
    def estimate(self, *loads):
        """Returns the error of "any" in points, and the events that were marked."""
        gpu, meter = self.watch(TIGER_LAKE)
        counts, truth, marked = self.run_loads(meter, *loads)
        engines = [truth[f"{engine}-busy"] for engine in gpu.engines]
        self.assertEqual((counts[RENDER], counts[COPY]), (truth[RENDER], truth[COPY]))
        self.assertBetween(max(counts[RENDER], counts[COPY], counts[MEDIA], *engines), counts[ANY],
                           sum(engines))
        self.assertEqual(counts[LOST] > 0, bool(marked))
        error = (counts[ANY] - truth[ANY]) / (10 * MS)
        print(f"# {loads}: {truth[ANY] / (10 * MS):.1f} % busy, error {error:+.1f}")
        return error, marked

    def assertClose(self, points, *loads):
        error, marked = self.estimate(*loads)
        self.assertEqual(marked, set())
        self.assertLess(abs(error), points)

    def test_saturated(self):
        self.assertClose(2, ("rcs0,bcs0,vcs0,vcs1", 99, 100, 0))

    def test_overlapping(self):
        self.assertClose(3, ("rcs0,vcs0", 50, 100, 0))

    def test_alternating(self):
        self.assertClose(3, ("rcs0", 50, 100, 0), ("vcs0", 50, 100, 50))

    def test_frames(self):
        self.assertClose(3, ("rcs0", 8, 16.7, 0), ("vcs0", 5, 33.3, 3))

    def test_short_jobs_beside_a_saturated_engine(self):
        self.assertClose(0.5, ("rcs0", 1, 1, 0), ("vcs0", 0.5, 1, 0))

    def test_unrelated_periods_shorter_than_a_poll(self):
        """The estimate is good, but the readings are just those of engines in lockstep."""
        error, marked = self.estimate(("rcs0", 0.5, 1, 0), ("vcs0", 0.65, 1.3, 0))
        self.assertEqual(marked, {ANY})
        self.assertLess(abs(error), 3)

    def test_lockstep_marks_the_union_alone(self):
        error, marked = self.estimate(("rcs0,vcs0", 0.5, 1, 0))
        self.assertEqual(marked, {ANY})
        self.assertLess(abs(error), 27)

    def test_light_lockstep_is_marked_too(self):
        """The estimate is under two points off, but nearly twice the truth."""
        self.assertEqual(self.estimate(("vcs0,vcs1", 0.02, 1, 0))[1], {MEDIA, ANY})

    def test_the_mark_ends_with_the_load(self):
        gpu, meter = self.watch(DG2)
        self.assertEqual(self.run_loads(meter, ("rcs0,ccs0", 0.5, 1, 0))[2], {RENDER, ANY})
        self.assertEqual(self.run_loads(meter, ("rcs0", 0.5, 1, 0))[2], set())


class Steps(Unstalled):
    def step(self, *steps):
        gpu, meter = self.watch(TIGER_LAKE)

        def work():
            gpu.start("rcs0")
            for step in steps:
                time.sleep(0.05)
                gpu.skew("rcs0", step * MS)
            time.sleep(0.05)
            gpu.stop()

        return self.marks_of(meter, work)

    def test_small_ones_either_way_are_neither_marked_nor_lost(self):
        counts, truth, marked = self.step(8, -8, -4, 4)
        self.assertExact(counts, truth)
        self.assertEqual(marked, set())

    def test_larger_ones_that_cancel_out_are_marked_and_not_lost(self):
        counts, truth, marked = self.step(25, -25)
        self.assertExact(counts, truth)
        self.assertEqual(marked, {RENDER, ANY})

    def test_a_figure_ahead_of_wall_time_is_passed_on_and_marked(self):
        counts, truth, marked = self.step(30)
        self.assertEqual((counts[RENDER], marked), (truth[RENDER] + 30 * MS, {RENDER, ANY}))

    def test_wild_ones_are_marked_and_later_work_is_exact(self):
        gpu, meter = self.watch(TIGER_LAKE)
        gpu.resume()
        self.assertCountsOn(meter)
        for step in (200_000 * MS, -200_000 * MS):
            counts, _, marked = self.marks_of(meter, lambda: gpu.skew("rcs0", step))
            self.assertEqual((counts[RENDER], marked), (max(step, 0), {RENDER, ANY}))
            # After a step ahead, i915's figure may stand still although the engine works.
            self.assertEqual(meter.is_blind(), step > 0)
            self.assertCountsOn(meter)


class Guc(Unstalled):
    """Under GuC submission, i915's figure stands still for as long as the GPU is parked."""

    quick_kernels = ("6.12",)

    def test_work_before_the_open_is_left_out(self):
        gpu = self.plug(DG2, submission=i915.GUC)
        gpu.run("rcs0,bcs0", 300 * MS)
        gpu.close_contexts()
        own = self.keep(gpu.own_pmu().open("rcs0-busy"))
        meter = self.keep(Meter(gpu))

        counts, _, marked = self.marks_of(meter, lambda: gpu.run("rcs0", 100 * MS))
        self.assertAlmostEqual(own.read(), 400 * MS, delta=GUC_TICK_NS)
        self.assertBetween(100 * MS - POLL_NS, counts[RENDER], 100 * MS)
        self.assertEqual((counts[COPY], marked), (0, {RENDER, COPY, ANY}))

        counts, _, marked = self.marks_of(meter, lambda: gpu.run("rcs0", 7_654_321))
        self.assertAlmostEqual(counts[RENDER], 7_654_321, delta=GUC_TICK_NS)
        self.assertEqual(marked, set())

    def test_work_that_parking_hides_is_marked_and_arrives_later(self):
        gpu, meter = self.watch(DG2, submission=i915.GUC)
        hidden = []
        for length in (3 * MS, 5 * MS, 7 * MS, 25 * MS, 52 * MS):
            counts, _, marked = self.marks_of(
                meter, lambda: (gpu.run("rcs0", length), gpu.close_contexts()))
            missing = length - counts[RENDER]
            self.assertBetween(-GUC_TICK_NS, missing, POLL_NS)
            counts, _, marked_later = self.marks_of(meter, lambda: gpu.run("bcs0", MS))
            self.assertAlmostEqual(counts[RENDER], missing, delta=2 * GUC_TICK_NS)
            if missing > MS:
                hidden.append((RENDER in marked, RENDER in marked_later))
        self.assertEqual(set(hidden), {(True, True)})


class Parking(Unstalled):
    def check_frames(self, submission):
        gpu, meter = self.watch(DG2, submission=submission)

        def frames():
            for pause in [0.013] * 20 + [0.1] * 10:
                gpu.run("rcs0", 4 * MS)
                time.sleep(pause)

        counts, truth, marked = self.marks_of(meter, frames)
        self.assertAlmostEqual(counts[RENDER], truth[RENDER], delta=GUC_TICK_NS)
        self.assertEqual(marked, set())

    def test_frames_under_execlists_are_not_marked(self):
        self.check_frames(i915.EXECLISTS)

    def test_frames_under_guc_are_not_marked(self):
        self.check_frames(i915.GUC)

    def test_a_little_work_before_the_open_is_left_out_too(self):
        gpu = self.plug(DG2, submission=i915.GUC)
        gpu.run("rcs0", MS)
        gpu.close_contexts()
        counts, _, marked = self.marks_of(self.keep(Meter(gpu)), lambda: gpu.run("rcs0", 50 * MS))
        self.assertBetween(50 * MS - POLL_NS, counts[RENDER], 50 * MS)
        self.assertEqual(marked, {RENDER, ANY})


class Sampled(Unstalled):
    def test_sampled_engines_equal_i915s_figure(self):
        gpu, meter = self.watch(HASWELL)
        own = self.keep(gpu.own_pmu().open("rcs0-busy"))

        counts, truth = meter.once(lambda: gpu.run("rcs0,vcs0", 200 * MS))
        figure = own.read()
        # i915 can be wrong by its timer's period at each end of the job.
        self.assertAlmostEqual(figure, truth[RENDER], delta=10 * MS)
        self.assertEqual((counts[RENDER], counts[MEDIA], counts[COPY]), (figure, figure, 0))
        self.assertBetween(figure, counts[ANY], figure * 1.15)

    def test_a_sampled_engine_is_marked_if_its_jobs_are_short(self):
        meter = self.watch(HASWELL)[1]
        self.assertEqual(self.run_loads(meter, ("rcs0", 400, 1000, 100))[2], set())
        self.assertEqual(self.run_loads(meter, ("rcs0", 8, 16.7, 0))[2], {RENDER, ANY})


class Intervals(Unstalled):
    def rows(self, gpu):
        command = perf.stat_command([f"{gpu.pmu().name}/{RENDER}/"], "-I", 100, scale=True)
        rows = perf.rows(run(*command, "sleep", 1.25).stderr)
        self.assertGreaterEqual(len(rows), 12)
        return rows

    def test_steady_load_reads_evenly(self):
        gpu = self.plug(TIGER_LAKE)
        for percent in (100, 30):
            gpu.load("rcs0", percent * MS // 100, MS)
            rows = self.rows(gpu)
            for before, row in zip(rows, rows[1:-1]):
                self.assertFalse(row.marked, rows)
                self.assertAlmostEqual(row.count / (row.time - before.time) / (10 * MS), percent,
                                       delta=5, msg=rows)

    def test_a_suspended_gpu_reads_zero(self):
        gpu = self.plug(TIGER_LAKE, autosuspend_ms=0)
        gpu.suspend()
        self.assertEqual({(row.count, row.marked) for row in self.rows(gpu)[:-1]}, {(0, False)})


class Lifetime(StockCase):
    """The source holds a counter for each engine, and one for awake time."""

    def test_counters_are_held_only_while_events_are_open(self):
        gpu, meter = self.watch(DG2)
        second = self.keep(gpu.pmu().open(RENDER))
        meter.close()
        self.assertEqual(gpu.truth()["open"], len(gpu.engines) + 1)
        second.close()
        wait_until(lambda: not gpu.truth()["open"], "the counters to be closed")
        before = gpu.truth()
        gpu.run("rcs0", 50 * MS)
        self.assertEqual(gpu.truth()["reads"], before["reads"])

    def test_failed_open_is_blind_and_tried_again(self):
        gpu = self.plug(DG2, failing_open=3)
        meter = self.keep(Meter(gpu))
        wait_until(lambda: gpu.truth()["open"] == len(gpu.engines) + 1, "another attempt")
        self.assertEqual(sum("gpu_pmu_i915: blind" in line for line in self.log.lines()), 1)
        self.assertCountsOn(meter)

    def test_starved_worker_is_flagged_meanwhile_and_loses_nothing(self):
        gpu, meter = self.watch(TIGER_LAKE)
        gpu.start("rcs0")
        with hogging(int(gpu.own_pmu()["cpumask"])):
            def stalled_for_the_delay():
                reads, end = gpu.truth()["reads"], time.monotonic_ns() + meter.delay
                while time.monotonic_ns() < end:
                    pass
                blind = meter.is_blind()
                return gpu.truth()["reads"] == reads and [blind]

            # The kernel may give starved tasks a turn, and the worker is then rightly clean.
            self.assertEqual(wait_until(stalled_for_the_delay, "the worker to starve"), [True])
        gpu.stop()
        wait_until(lambda: meter.read()[RENDER] == gpu.truth()[RENDER], "the late counts")
        self.assertCountsOn(meter)

    def test_registers_take_over_and_hand_back(self):
        gpu, meter = self.watch(TIGER_LAKE)
        gpu.resume()
        gpu.run("rcs0", 3 * MS)
        modprobe("trapped_intel")
        self.assertEqual(gpu.pmu("intel").name, meter.pmu.name)
        self.assertEqual((gpu.truth()["open"], meter.read()[RENDER]), (0, 3 * MS))

        counts, truth = meter.once(lambda: gpu.run("rcs0", 20 * MS))
        self.assertAlmostEqual(counts[RENDER], truth[RENDER], delta=MS // 100)

        rmmod("trapped_intel")
        self.assertEqual(meter.pmu["source"], "i915")
        self.assertCountsOn(meter)
