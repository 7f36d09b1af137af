# SPDX-License-Identifier: GPL-2.0
"""The i915 back end, against the stand-in for i915's own PMU."""

import contextlib
import os
import time
from pathlib import Path

from harness import i915, perf
from harness.case import (ALL_KERNELS, KERNEL, MS, GuestCase, modprobe, rmmod, run, since,
                          wait_until, write)
from harness.i915 import DG2, HASWELL, I865, IRONLAKE, METEOR_LAKE, SKYLAKE, TIGER_LAKE
from harness.marks import RightOrMarked
from harness.pmu import TIMES, attached_pmus
from harness.sleep import system_sleep

BUSY = RENDER, COPY, MEDIA, ANY, COMPUTE = ("render-group-busy", "copy-group-busy",
                                            "media-group-busy", "any-engine-group-busy",
                                            "compute-busy")
LOST = "lost-samples"
CPUS = Path("/sys/devices/system/cpu")


class Meter:
    """All of a GPU's events, beside the model's truth."""

    def __init__(self, gpu):
        self.gpu = gpu
        self.pmu = gpu.pmu()
        self.delay = int(self.pmu["delay_ns"])
        self.events = self.pmu.group()
        self.read, self.close = self.events.read, self.events.close

    def settled(self):
        """Returns the counts, once all that was done before the call must have arrived."""
        time.sleep(self.delay / 1e9)
        return self.read()

    def once(self, work):
        """Returns the counts and the truth for work that starts and ends on an idle GPU."""
        counts, truth = self.read(), self.gpu.truth()
        work()
        return since(self.settled(), counts), since(self.gpu.truth(), truth)

    def clean(self, work):
        return unflagged(lambda: self.once(work))

    def is_blind(self):
        return self.read()[LOST] != self.read()[LOST]


def unflagged(attempt):
    """A guest that stalls makes counts late, which is rightly flagged, but not every time."""
    for _ in range(10):
        counts, truth = attempt()
        if not counts[LOST]:
            return counts, truth
    raise AssertionError(f"every attempt was flagged: {counts}")


@contextlib.contextmanager
def hogging(cpu):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {cpu})
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        os.sched_setaffinity(0, allowed)


def load_back_end():
    modprobe("gpu_pmu_i915", preempt_rt=int(KERNEL == "6.12-rt"))


class I915Case(GuestCase):
    kernels = tuple(kernel for kernel in ALL_KERNELS if kernel != "arm64")

    def setUp(self):
        super().setUp()
        modprobe("model_i915")
        load_back_end()

    def plug(self, settings, number=0, **changes):
        gpu = self.keep(i915.Gpu(number, **{**settings, **changes}))
        gpu.bind()
        return gpu

    def watch(self, settings, number=0, **changes):
        gpu = self.plug(settings, number, **changes)
        return gpu, self.keep(Meter(gpu))

    def assertExact(self, counts, truth):
        self.assertTrue(truth[ANY], "the model did no work")
        events = set(BUSY) & set(counts)
        self.assertEqual({event: counts[event] for event in events},
                         {event: truth[event] for event in events})

    def assertCountsOn(self, meter):
        """Whatever came before, new work counts exactly and raises no flag."""
        meter.settled()
        self.assertExact(*meter.clean(lambda: meter.gpu.run("rcs0", 7 * MS)))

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

    def refusals(self):
        return [line for line in self.log.lines() if "gpu_pmu_i915: no PMU" in line]


class Headline(I915Case):
    quick_kernels = ("6.12",)

    def test_perf_reads_what_i915_reads(self):
        gpu = self.plug(TIGER_LAKE)
        pmu = gpu.pmu()
        self.assertEqual((pmu["method"], pmu["unseen"]), ("counter", "security-engine"))
        events = [f"gpu_pmu/{RENDER}/", f"gpu_pmu/{COPY}/", f"gpu_pmu/{LOST}/",
                  "i915/rcs0-busy/", "i915/bcs0-busy/"]
        shell = (f"{gpu.shell('run', 'rcs0,bcs0', 12_345_678)}; {gpu.shell('run', 'rcs0', MS)}; "
                 f"sleep {int(pmu['delay_ns']) / 1e9}")

        def attempt():
            rows = perf.stat_rows(events, shell, "--no-scale")
            return {row[2].split("/")[1]: int(row[0]) for row in rows}, {}

        self.assertEqual(unflagged(attempt)[0],
                         {RENDER: 13_345_678, "rcs0-busy": 13_345_678, COPY: 12_345_678,
                          "bcs0-busy": 12_345_678, LOST: 0})

    def test_work_that_is_running_counts_from_the_open(self):
        gpu = self.plug(TIGER_LAKE)
        pmu = gpu.pmu()

        def attempt():
            gpu.start("rcs0")
            time.sleep(0.1)
            before = gpu.truth()[RENDER]
            with contextlib.closing(Meter(gpu)) as meter:
                opened = gpu.truth()[RENDER]
                time.sleep(0.1)
                gpu.stop()
                end = gpu.truth()[RENDER]
                return meter.settled(), (end - opened, end - before)

        counts, (least, most) = unflagged(attempt)
        self.assertBetween(least, counts[RENDER], most)
        self.assertEqual(pmu["source"], "i915")

    def test_unbind_with_events_open(self):
        gpu, meter = self.watch(TIGER_LAKE)
        gpu.run("rcs0", 3 * MS)
        gpu.unbind()
        self.assertEqual(gpu.truth()["open-at-unregister"], 0)
        self.assertEqual((meter.pmu["state"], meter.read()[RENDER]), ("detached", 3 * MS))
        self.assertTrue(meter.is_blind())

        # Another GPU's PMU takes the number that the first one's had.
        other = self.plug(DG2, 1)
        gpu.bind()
        other.start("rcs0")
        self.assertCountsOn(meter)
        self.assertEqual(other.truth()["opens"], 0)


class Load(I915Case):
    kernels = quick_kernels = ("6.12",)

    def test_the_readme_s_commands(self):
        rmmod("gpu_pmu_i915")
        gpu = self.plug(TIGER_LAKE)
        self.assertIn("gpu_pmu_i915", run("gpu-pmu", "load").stdout)
        self.assertEqual(gpu.pmu()["source"], "i915")
        gpu.start("rcs0")
        counted = perf.stat([RENDER], "sleep 1")[RENDER]
        self.assertBetween(1, counted, gpu.truth()[RENDER])


class RealTime(I915Case):
    kernels = ("6.12-rt",)

    def test_it_attaches_only_on_request(self):
        rmmod("gpu_pmu_i915")
        modprobe("gpu_pmu_i915")
        self.plug(TIGER_LAKE)
        self.assertIn("unsafe on PREEMPT_RT", wait_until(self.refusals, "a refusal")[0])
        self.assertEqual(attached_pmus(), [])


class Products(I915Case):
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

    def test_integrated_and_discrete_are_kept_apart(self):
        meters = [self.watch(TIGER_LAKE)[1], self.watch(DG2, 1)[1]]
        for busy, measured in (meters, reversed(meters)):
            busy.gpu.start("rcs0")
            self.assertCountsOn(measured)
            busy.gpu.stop()

    def test_integrated_gpu_at_another_address(self):
        self.plug(DG2, 1)
        self.assertCountsOn(self.watch(TIGER_LAKE, domain_zero=0)[1])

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

    def run_loads(self, meter, *loads):
        """Loads are (engines, busy, period, delay) in ms. They run for a second."""
        def work():
            for engines, *times in loads:
                meter.gpu.load(engines, *(int(ms * MS) for ms in times))
            time.sleep(1)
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


class Sampled(Unstalled):
    def test_sampled_engines_equal_i915s_figure(self):
        gpu, meter = self.watch(HASWELL)
        own = self.keep(gpu.own_pmu().open("rcs0-busy"))

        counts, _ = meter.once(lambda: gpu.run("rcs0,vcs0", 200 * MS))
        figure = own.read()
        self.assertGreater(figure, 0)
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


class PlainPerf(RightOrMarked, Unstalled):
    kernels = ("6.1", "6.12", "newest")

    def setUp(self):
        super().setUp()
        self.gpu = self.plug(DG2)
        self.gpu.load("rcs0", MS * 6 // 10, MS)
        name = self.gpu.pmu().name
        self.rates = {f"{name}/{RENDER}/": 0.6, f"{name}/{ANY}/": 0.6, f"{name}/{COPY}/": 0}

    def test_a_clean_run_is_marked_only_at_its_ends(self):
        self.check_clean_run(self.rates, delay_ns=int(self.gpu.pmu()["delay_ns"]), slack=5 * MS)

    def test_random_faults(self):
        gpu = self.gpu

        def overshoot(dice):
            step = dice.randrange(30, 300) * MS
            gpu.skew("rcs0", step)
            time.sleep(dice.uniform(0.02, 0.2))
            gpu.skew("rcs0", -step)

        def lockstep(dice):
            """The second engine works only while the first does, so the truth stays the same."""
            gpu.load("rcs0,ccs0", MS * 6 // 10, MS)
            time.sleep(dice.uniform(0.1, 0.4))
            gpu.stop("ccs0")

        def starve(dice):
            with hogging(int(gpu.own_pmu()["cpumask"])):
                end = time.monotonic() + dice.uniform(0.1, 0.3)
                while time.monotonic() < end:
                    pass

        def reload(dice):
            rmmod("gpu_pmu_i915")
            gpu.set(failing_open=dice.randrange(3))
            time.sleep(dice.uniform(0, 0.3))
            load_back_end()

        # The estimate of a union has a margin of 10 ms.
        self.check_random_faults(self.rates, (overshoot, lockstep, starve, reload), rounds=8,
                                 calm=0.6, tolerance=0.05, slack=10 * MS)


class Readings(I915Case):
    def test_wild_steps_are_flagged(self):
        gpu, meter = self.watch(TIGER_LAKE)
        gpu.resume()
        for step in (200_000 * MS, -200_000 * MS):
            self.assertTrue(meter.once(lambda: gpu.skew("rcs0", step))[0][LOST])
            # After a step ahead, i915's figure may stand still although the engine works.
            if step > 0:
                self.assertTrue(all(meter.is_blind() for _ in range(3)))
            self.assertCountsOn(meter)

    def test_starved_worker_is_flagged_meanwhile_and_loses_nothing(self):
        gpu, meter = self.watch(TIGER_LAKE)
        gpu.start("rcs0")
        with hogging(int(gpu.own_pmu()["cpumask"])):
            def stalled_for_the_delay():
                reads, end = gpu.truth()["reads"], time.monotonic_ns() + meter.delay
                while time.monotonic_ns() < end:
                    pass
                return meter.is_blind(), gpu.truth()["reads"] == reads

            # The kernel may give starved tasks a turn, and the worker is then rightly clean.
            rounds = [stalled_for_the_delay() for _ in range(4)]
        gpu.stop()
        self.assertEqual({blind for blind, stalled in rounds if stalled}, {True})
        wait_until(lambda: meter.read()[RENDER] == gpu.truth()[RENDER], "the late counts")
        self.assertCountsOn(meter)


class Power(I915Case):
    quick_kernels = ("6.12",)

    def test_polls_rest_while_the_gpu_is_suspended(self):
        gpu = self.plug(TIGER_LAKE, autosuspend_ms=0)
        gpu.suspend()
        resumes = gpu.truth()["resumes"]
        with contextlib.closing(Meter(gpu)) as meter:
            self.assertResting(meter)
        self.assertEqual(gpu.truth()["resumes"], resumes)

        meter = self.keep(Meter(gpu))
        for _ in range(2):
            self.assertExact(*meter.clean(lambda: (gpu.run("rcs0", 5 * MS), gpu.suspend())))
            self.assertResting(meter)

        before = meter.read()[RENDER]
        gpu.start("rcs0")
        wait_until(lambda: meter.read()[RENDER] > before + 50 * MS, "polls to start again")

    def assertResting(self, meter):
        wait_until(lambda: not meter.once(lambda: None)[1]["reads"], "polls to stop")
        counts, truth = meter.once(lambda: time.sleep(0.1))
        self.assertEqual((truth["reads"], truth["resumes"], counts[LOST]), (0, 0, 0))


class Lifetime(I915Case):
    def test_counters_are_held_only_while_events_are_open(self):
        gpu, meter = self.watch(DG2)
        second = self.keep(gpu.pmu().open(RENDER))
        meter.close()
        self.assertEqual(gpu.truth()["open"], len(gpu.engines))
        second.close()
        wait_until(lambda: not gpu.truth()["open"], "the counters to be closed")
        before = gpu.truth()
        gpu.run("rcs0", 50 * MS)
        self.assertEqual(gpu.truth()["reads"], before["reads"])

    def test_unload_with_events_open(self):
        gpu, meter = self.watch(TIGER_LAKE)
        # An open counter holds i915's module, just as an event of perf's own does.
        self.assertTrue(run("rmmod", "model_i915", check=False).returncode)
        gpu.run("rcs0", 3 * MS)
        rmmod("gpu_pmu_i915")
        self.assertEqual((gpu.truth()["open"], meter.read()[RENDER]), (0, 3 * MS))
        self.assertTrue(meter.is_blind())
        load_back_end()
        self.assertCountsOn(meter)

    def test_system_sleep(self):
        gpu, meter = self.watch(DG2)
        gpu.start("rcs0")
        system_sleep()
        wait_until(lambda: meter.read()[RENDER] == gpu.truth()[RENDER], "the counts")
        self.assertCountsOn(meter)

    def test_failed_open_is_blind_and_tried_again(self):
        gpu = self.plug(DG2, failing_open=3)
        meter = self.keep(Meter(gpu))
        wait_until(lambda: gpu.truth()["open"] == len(gpu.engines), "another attempt")
        self.assertEqual(sum("gpu_pmu_i915: blind" in line for line in self.log.lines()), 1)
        self.assertCountsOn(meter)

    def test_counters_that_perf_turns_off_are_flagged_and_replaced(self):
        gpu = self.plug(DG2)
        rival = self.keep(gpu.own_pmu().open("rcs0-busy", pinned=True, exclusive=True,
                                             disabled=True))
        meter = self.keep(Meter(gpu))
        rival.enable()
        render = self.keep(meter.pmu.open(RENDER, read_format=TIMES))
        wait_until(lambda: any("blind until" in line for line in self.log.lines()), "the log")
        before = render.times()
        counts, _ = meter.once(lambda: gpu.run("rcs0", 5 * MS))
        times = render.times() - before
        self.assertEqual((times.count, times.running, counts[LOST] > 0), (0, 0, True))
        rival.close()
        self.assertCountsOn(meter)

    def test_cpus_go_and_return(self):
        gpu, meter = self.watch(DG2)
        # Few kernels let CPU 0 go, where the counters are.
        others = sorted(CPUS.glob("cpu[1-9]*/online"))
        self.assertTrue(others)
        for online in others:
            write(online, 0)
            try:
                self.assertCountsOn(meter)
            finally:
                write(online, 1)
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
