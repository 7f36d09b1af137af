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
from harness.pmu import attached_pmus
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
            return {row[2].split("/")[1]: int(row[0]) for row in perf.stat_rows(events, shell)}, {}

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

    def test_sampled_engines_equal_i915s_figure(self):
        gpu, meter = self.watch(HASWELL)
        own = self.keep(gpu.own_pmu().open("rcs0-busy"))

        def attempt():
            before = own.read()
            counts, _ = meter.once(lambda: gpu.run("rcs0,vcs0", 200 * MS))
            return counts, own.read() - before

        counts, figure = unflagged(attempt)
        self.assertGreater(figure, 0)
        self.assertEqual((counts[RENDER], counts[MEDIA], counts[COPY]), (figure, figure, 0))
        self.assertBetween(figure, counts[ANY], figure * 1.15)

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


class Unions(I915Case):
    """Loads are (engines, busy, period, delay) in ms. An error is a share of wall time."""

    def assertError(self, limit, *loads):
        """A stall too short for a flag still lengthens a poll, so the best attempt counts."""
        meter = self.watch(TIGER_LAKE)[1]
        self.assertTrue(any(self.error(meter, loads) < limit for _ in range(5)))

    def error(self, meter, loads):
        gpu, wall = meter.gpu, 0

        def work():
            nonlocal wall
            start = time.monotonic_ns()
            for engines, *times in loads:
                gpu.load(engines, *(int(ms * MS) for ms in times))
            time.sleep(1)
            gpu.stop()
            wall = time.monotonic_ns() - start

        counts, truth = meter.clean(work)
        engines = [truth[f"{engine}-busy"] for engine in gpu.engines]
        self.assertEqual((counts[RENDER], counts[COPY]), (truth[RENDER], truth[COPY]))
        self.assertBetween(max(counts[RENDER], counts[COPY], counts[MEDIA], *engines), counts[ANY],
                           sum(engines))
        error = (counts[ANY] - truth[ANY]) / wall
        print(f"{loads}: {truth[ANY] / wall:.1%} busy, error {error:+.1%}")
        return abs(error)

    def test_saturated(self):
        self.assertError(0.02, ("rcs0,bcs0,vcs0,vcs1", 99, 100, 0))

    def test_overlapping(self):
        self.assertError(0.03, ("rcs0,vcs0", 50, 100, 0))

    def test_alternating(self):
        self.assertError(0.03, ("rcs0", 50, 100, 0), ("vcs0", 50, 100, 50))

    def test_frames(self):
        self.assertError(0.03, ("rcs0", 8, 16.7, 0), ("vcs0", 5, 33.3, 3))

    def test_unrelated_periods_shorter_than_a_poll(self):
        self.assertError(0.03, ("rcs0", 0.5, 1, 0), ("vcs0", 0.65, 1.3, 0))

    def test_worst_case_of_two_engines(self):
        """No poll is short enough to tell these from two engines that take turns."""
        self.assertError(0.27, ("rcs0,vcs0", 0.5, 1, 0))


class Readings(I915Case):
    def test_small_steps_either_way_are_neither_flagged_nor_lost(self):
        gpu, meter = self.watch(TIGER_LAKE)

        def work():
            gpu.start("rcs0")
            for step in (15, -15, -4, 4, 25, -25):
                gpu.skew("rcs0", step * MS)
                time.sleep(0.03)
            gpu.stop()

        self.assertExact(*meter.clean(work))

    def test_figure_ahead_of_wall_time_is_passed_on(self):
        gpu, meter = self.watch(TIGER_LAKE)

        def work():
            gpu.start("rcs0")
            gpu.skew("rcs0", 30 * MS)
            gpu.stop()

        counts, truth = meter.clean(work)
        self.assertEqual(counts[RENDER], truth[RENDER] + 30 * MS)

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
        with self.hogging(int(gpu.own_pmu()["cpumask"])):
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

    @staticmethod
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
        for _ in range(3):
            self.assertRightOrFlagged(meter)
        rival.close()
        self.assertCountsOn(meter)

    def test_cpus_go_and_return(self):
        gpu, meter = self.watch(DG2)
        # Few kernels let CPU 0 go, where the counters are.
        for online in sorted(CPUS.glob("cpu[0-9]*/online")):
            write(online, 0)
            try:
                self.assertRightOrFlagged(meter)
            finally:
                write(online, 1)
            self.assertCountsOn(meter)

    def assertRightOrFlagged(self, meter):
        counts, truth = meter.once(lambda: meter.gpu.run("rcs0", 5 * MS))
        if not counts[LOST]:
            self.assertExact(counts, truth)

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
