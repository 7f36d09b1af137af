# SPDX-License-Identifier: GPL-2.0
"""What the tests of gpu_pmu_i915 share, whether i915's PMU is the kernel's or our imitation."""

import contextlib
import time
from pathlib import Path

from . import i915, perf
from .case import (KERNEL, MS, TOOL_KERNELS, GuestCase, modprobe, rmmod, run, since, wait_until,
                   write)
from .i915 import DG2, TIGER_LAKE
from .marks import RightOrMarked
from .pmu import TIMES, hogging
from .sleep import system_sleep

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
        """Like once(), but it repeats the work until no count of it was late."""
        def attempt():
            # Late counts of earlier work must not pass for this work's.
            lost = self.read()[LOST]
            self.settled()
            counts, truth = self.once(work)
            return self.read()[LOST] == lost and (counts, truth)

        return wait_until(attempt, "a run without lost samples")

    def is_blind(self):
        return self.read()[LOST] != self.read()[LOST]


def load_back_end():
    modprobe("gpu_pmu_i915", preempt_rt=int(KERNEL == "6.12-rt"))


class I915Case(GuestCase):
    def setUp(self):
        super().setUp()
        i915.load_driver()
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
        self.assertExact(*meter.clean(lambda: meter.gpu.run("rcs0", 7 * MS)))

    def assertCounted(self, meter, ns):
        wait_until(lambda: meter.read()[RENDER] >= ns, "the counts")
        self.assertEqual(meter.read()[RENDER], ns)

    def refusals(self):
        return [line for line in self.log.lines() if "gpu_pmu_i915: no PMU" in line]


class Essentials:
    """For an I915Case: counting, unbinding and runtime suspend."""

    def test_perf_counts_work_that_is_already_running(self):
        rmmod("gpu_pmu_i915")
        gpu = self.plug(TIGER_LAKE)
        gpu.start("rcs0")
        # On PREEMPT_RT the module attaches only when given a parameter, which load does not do.
        if KERNEL in TOOL_KERNELS and KERNEL != "6.12-rt":
            self.assertIn("gpu_pmu_i915", run("gpu-pmu", "load").stdout)
        else:
            load_back_end()
        pmu = gpu.pmu()
        self.assertEqual((pmu["method"], pmu["unseen"]), ("counter", "security-engine"))
        command = perf.stat_command([f"gpu_pmu/{RENDER}/", "i915/rcs0-busy/", f"gpu_pmu/{COPY}/",
                                     "i915/bcs0-busy/", f"gpu_pmu/{LOST}/"])

        def attempt():
            gpu.start("rcs0")
            before = gpu.truth()[RENDER]
            with contextlib.closing(perf.Session(command)) as session:
                opened = gpu.truth()[RENDER]
                gpu.run("bcs0", 12_345_678)
                gpu.stop()
                time.sleep(int(pmu["delay_ns"]) / 1e9)
                *counts, lost = session.counts()
            end = gpu.truth()[RENDER]
            return not lost and (end - opened, end - before, counts)

        least, most, counts = wait_until(attempt, "a run without lost samples")
        for count in counts[:2]:
            self.assertBetween(least, count, most)
        self.assertEqual(counts[2:], [12_345_678, 12_345_678])

    def test_unbind_with_events_open(self):
        gpu, meter = self.watch(TIGER_LAKE)
        gpu.run("rcs0", 3 * MS)
        gpu.unbind()
        self.assertEqual(gpu.truth()["open"], 0)
        self.assertEqual((meter.pmu["state"], meter.read()[RENDER]), ("detached", 3 * MS))
        self.assertTrue(meter.is_blind())

        # Another GPU's PMU takes the number that the first one's had.
        other = self.plug(DG2, 1)
        gpu.bind()
        other.start("rcs0")
        self.assertCountsOn(meter)
        self.assertEqual(other.truth()["opens"], 0)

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
        """A poll that a stall has only put off would lose samples."""
        resumes = meter.gpu.truth()["resumes"]
        wait_until(lambda: not meter.clean(lambda: None)[1]["reads"], "polls to stop")
        self.assertEqual(meter.gpu.truth()["resumes"], resumes)


class OnEveryKernel:
    """For an I915Case: the rest of what depends on the kernel's perf core or driver core."""

    def test_work_that_is_running_counts_from_the_open(self):
        gpu = self.plug(TIGER_LAKE)

        def attempt():
            gpu.start("rcs0")
            time.sleep(0.1)
            before = gpu.truth()[RENDER]
            with contextlib.closing(Meter(gpu)) as meter:
                opened = gpu.truth()[RENDER]
                time.sleep(0.1)
                gpu.stop()
                end = gpu.truth()[RENDER]
                counts = meter.settled()
            return not counts[LOST] and (end - opened, counts[RENDER], end - before)

        self.assertBetween(*wait_until(attempt, "a run without lost samples"))

    def test_integrated_gpu_at_another_address(self):
        self.plug(DG2, 1)
        self.assertCountsOn(self.watch(TIGER_LAKE, domain_zero=0)[1])

    def test_unload_with_events_open(self):
        gpu, meter = self.watch(TIGER_LAKE)
        # An open counter holds i915's module, just as an event of perf's own does.
        self.assertTrue(run("rmmod", i915.DRIVER, check=False).returncode)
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
        self.assertCounted(meter, gpu.truth()[RENDER])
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


class UnderPlainPerf(RightOrMarked):
    """For an I915Case."""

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
