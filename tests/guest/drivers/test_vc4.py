# SPDX-License-Identifier: GPL-2.0
"""The scheduler back end on vc4's own tracepoints, against the stand-in's timestamps."""

import time

from harness import perf, vc4
from harness.at_rest import READ_SLACK, RightOrMarkedAtRest
from harness.case import (MS, GuestCase, loaded_modules, modprobe, read_counts, rmmod, wait_until,
                          write)
from harness.marks import marked_events
from harness.pmu import BUSY_EVENTS, all_pmus
from harness.sleep import system_sleep
from harness.vc4 import (ANY, DEVICE, FRAGMENT, GEOMETRY, GROUP, HELD, LOST, NO_LIST, TRUTHS,
                         command, submit, truth)

POWER = f"/sys/bus/platform/devices/{DEVICE}/power/control"


class Vc4Case(GuestCase):
    def start(self, modules=("gpu_pmu_sched", "vc4")):
        for module in modules:
            modprobe(module)
        return self.keep(vc4.Meter())

    def assertInBounds(self, counts, first, last, late_ns=0):
        """Counting began between the first two truths, and ended between the last two."""
        for event, name in TRUTHS.items():
            low = last[0][f"{name}-inner"] - first[1][f"{name}-inner"]
            high = last[1][f"{name}-outer"] - first[0][f"{name}-outer"] + late_ns
            self.assertTrue(low <= counts[event] <= high,
                            f"{event}: {counts[event]} is not between {low} and {high}")

    def assertRight(self, meter):
        before, counts, after = truth(), meter.read(), truth()
        self.assertInBounds(counts, meter.first_truths, (before, after))
        self.assertEqual(counts[LOST], 0)
        return counts

    def assertIdle(self, meter):
        counts = meter.read()
        time.sleep(0.002)
        self.assertEqual(meter.read(), counts)

    def assertRecovered(self, meter):
        """Once the jobs have finished nothing counts, and the next job counts as it should."""
        command("wait")
        self.assertIdle(meter)
        meter.restart()
        submit(MS, 2 * MS)
        command("wait")
        self.assertGreaterEqual(self.assertRight(meter)[ANY], 3 * MS)
        self.assertIdle(meter)

    def follow(self, meter, *commands):
        """The counts are right after each of the commands."""
        for text in commands:
            command(text)
            time.sleep(0.01)
            counts = self.assertRight(meter)
        return counts


class Counting(Vc4Case):
    quick_kernels = ("6.12",)

    def test_each_queue_and_their_union(self):
        meter = self.start()
        self.assertEqual(meter.pmu["method"], "outstanding")
        self.assertEqual(meter.pmu.events() & set(BUSY_EVENTS), set(TRUTHS))
        self.assertEqual([pmu["gpu_device"] for pmu in all_pmus()], [DEVICE])

        counts = self.follow(meter, "submit none held", "release render")
        self.assertEqual(counts[GEOMETRY], 0)
        counts = self.follow(meter, "submit held held", "submit none held", "submit held held",
                             "release bin", "release render", "release render", "release bin",
                             "release render")
        self.assertLess(counts[ANY], counts[GEOMETRY] + counts[FRAGMENT])

        for length in (MS, 3 * MS, NO_LIST, 0) * 10:
            submit(length, 2 * MS)
            self.assertRight(meter)
        self.follow(meter, "wait")
        self.assertIdle(meter)

    def stat(self, *commands):
        """Runs perf stat around the commands and a pause, and checks what it counts."""
        shell = [f"cat {vc4.TRUTH} > /tmp/vc4-first",
                 *(perf.echo(text, vc4.COMMAND) for text in commands),
                 "sleep 0.05", f"cat {vc4.TRUTH} > /tmp/vc4-last"]
        before = truth()
        counts = perf.stat([*TRUTHS, LOST], "; ".join(shell))
        self.assertInBounds(counts, (before, read_counts("/tmp/vc4-first")),
                            (read_counts("/tmp/vc4-last"), truth()))
        self.assertEqual(counts[LOST], 0)
        return counts

    def test_perf_stat_around_jobs_and_in_the_middle_of_one(self):
        modprobe("vc4")
        modprobe("gpu_pmu_sched")
        vc4.pmu()
        submit(NO_LIST, HELD)
        submit(HELD, MS)
        counts = self.stat("release bin")
        self.assertGreaterEqual(counts[FRAGMENT], 50 * MS)

        command("release render")
        command("wait")
        counts = self.stat(*[f"submit {5 * MS} {10 * MS}"] * 4, "wait")
        self.assertGreaterEqual(counts[ANY], 45 * MS)

    def test_the_first_event_opens_in_the_middle_of_jobs(self):
        modprobe("gpu_pmu_sched")
        modprobe("vc4")
        vc4.pmu()
        for _ in range(2):
            submit(NO_LIST, HELD)
            submit(HELD, MS)
            meter = self.keep(vc4.Meter())
            time.sleep(0.01)
            self.assertGreaterEqual(self.assertRight(meter)[GEOMETRY], 10 * MS)
            self.follow(meter, "release render", "release bin", "wait")
            self.assertEqual(meter.group.read()[LOST], 0)
            meter.close()

    def marked(self):
        return marked_events(vc4.pmu(), TRUTHS)

    def test_a_job_from_before_the_back_end_is_marked_while_it_runs(self):
        modprobe("vc4")
        submit(NO_LIST, HELD)
        submit(HELD, HELD)
        modprobe("gpu_pmu_sched")
        self.assertEqual(self.marked(), set(TRUTHS))
        command("release render")
        self.assertEqual(self.marked(), {GEOMETRY, GROUP, ANY})
        command("release bin")
        self.assertEqual(self.marked(), set())

    def test_a_unit_that_stays_silent_is_trusted_once_the_gpu_is_idle(self):
        modprobe("vc4")
        write(POWER, "on")
        modprobe("gpu_pmu_sched")
        self.assertEqual(self.marked(), set())

        rmmod("gpu_pmu_sched")
        submit(NO_LIST, HELD)
        modprobe("gpu_pmu_sched")
        command("release render")
        command("wait")
        wait_until(lambda: not self.marked(), "the driver to let go of the GPU")
        self.assertRecovered(self.keep(vc4.Meter()))


class RandomFaults(Vc4Case, RightOrMarkedAtRest):
    kernels = ("6.1", "6.12", "newest")

    def setUp(self):
        super().setUp()
        modprobe("vc4")
        modprobe("gpu_pmu_sched")
        self.rates = {f"{vc4.pmu().name}/{event}/": 1 for event in (FRAGMENT, GROUP, ANY)}

    def next_frame(self):
        submit(HELD, HELD)
        command("release bin")
        command("release render")

    def reload(self, dice):
        rmmod("gpu_pmu_sched")
        modprobe("gpu_pmu_sched")
        time.sleep(dice.uniform(0.2, 0.4))
        self.next_frame()

    def reset(self, dice):
        submit(NO_LIST, HELD)
        command("reset")

    def rebind(self, dice):
        submit(dice.choice((HELD, NO_LIST)), HELD)
        vc4.set_bound("vc4-drm", False)
        time.sleep(dice.uniform(0, 0.3))
        vc4.set_bound("vc4-drm", True)

    def test_a_run_with_no_fault_is_not_marked(self):
        submit(NO_LIST, HELD)
        self.check_clean_run(self.rates, slack=READ_SLACK)

    def test_rows_under_load_are_right_or_marked(self):
        submit(NO_LIST, HELD)
        self.check_random_faults(self.rates, [self.reload, self.reset], rounds=5, slack=READ_SLACK)

    def test_rows_at_rest_are_right_or_marked(self):
        self.check_faults_at_rest(self.rates, [self.rebind, self.reset],
                                  lambda: truth()["any-outer"])


class Resets(Vc4Case):
    quick_kernels = ("6.12",)

    def reset(self, meter, *jobs):
        """Resets the GPU under these jobs. That may be flagged, but the counts must be right."""
        meter.restart()
        self.follow(meter, *(f"submit {job}" for job in jobs))
        suspends = truth()["suspends"]
        command("reset")
        self.assertGreater(truth()["suspends"], suspends, "the power stayed on")
        time.sleep(0.01)
        before, counts, after = truth(), meter.read(), truth()
        self.assertInBounds(counts, meter.first_truths, (before, after))
        meter.restart()
        time.sleep(0.01)
        self.assertRight(meter)

    def test_a_hung_bin_job_starts_again_with_no_end_event(self):
        meter = self.start()
        self.reset(meter, "held 0")
        self.follow(meter, "release bin")
        self.assertRecovered(meter)

        # Those behind it overtake it, so that the jobs end out of order.
        self.reset(meter, "held 0", "none 0", "held 0")
        self.follow(meter, "release bin", "release bin")
        self.assertRecovered(meter)

    def test_a_hung_render_job_is_given_up(self):
        meter = self.start()
        self.reset(meter, "none held")
        self.assertRecovered(meter)

        self.reset(meter, "none held", "none held", "held 0")
        self.follow(meter, "release render", "release bin")
        self.assertRecovered(meter)


class Lifetime(Vc4Case):
    quick_kernels = ("debug",)

    def test_runtime_suspend(self):
        meter = self.start()
        for _ in range(2):
            meter.pmu.wait_for_state("suspended")
            self.assertRight(meter)
            self.follow(meter, "submit none held")
            self.assertEqual(meter.pmu["state"], "active")
            self.follow(meter, "release render")

    def test_unbinding_the_gpu_under_jobs(self):
        meter = self.start()
        self.follow(meter, "submit none held", "submit held held")
        before = truth()
        vc4.set_bound("vc4_v3d", False)
        self.assertEqual(meter.pmu["state"], "detached")
        self.assertStopped(meter, before, truth())

        vc4.set_bound("vc4_v3d", True)
        self.assertEqual(vc4.pmu().name, meter.pmu.name)
        self.assertCountsAgain(meter)

    def test_binding_the_drm_device_anew_under_jobs(self):
        meter = self.start()
        self.follow(meter, "submit none held", "submit held held")
        before, began = truth(), time.monotonic_ns()
        vc4.set_bound("vc4-drm", False)
        after, unbinding_ns = truth(), time.monotonic_ns() - began
        vc4.set_bound("vc4-drm", True)
        time.sleep(0.05)
        counts = meter.read()
        self.assertGreater(counts[LOST], 0)
        self.assertInBounds(counts, meter.first_truths, (before, after), late_ns=unbinding_ns)
        self.assertCountsAgain(meter)

    def test_unloading_either_module_under_jobs(self):
        meter = self.start()
        self.follow(meter, "submit none held", "submit held 0")
        before = truth()
        rmmod("gpu_pmu_sched")
        self.assertStopped(meter, before, truth())
        command("release bin")
        command("release render")
        command("wait")
        modprobe("gpu_pmu_sched")
        self.assertCountsAgain(meter)

        self.follow(meter, "submit none held", "submit held held")
        rmmod("vc4")
        self.assertEqual(meter.pmu["state"], "detached")
        modprobe("vc4")
        self.assertCountsAgain(meter)

    def assertStopped(self, meter, before, after):
        """Counting stopped between the two truths, and is flagged."""
        time.sleep(0.01)
        counts = meter.read()
        self.assertInBounds(counts, meter.first_truths, (before, after))
        self.assertGreater(counts[LOST], 0)

    def assertCountsAgain(self, meter):
        """A source that returns to an open event may take a moment to start."""
        def job_is_trusted():
            meter.restart()
            submit(MS, MS)
            command("wait")
            counts = meter.read()
            return counts[ANY] and not counts[LOST]

        wait_until(job_is_trusted, "jobs to count")
        self.assertRecovered(meter)


class SystemSleep(Vc4Case):
    kernels = ("debug", "6.12")

    def test_counting_goes_on_afterwards(self):
        meter = self.start()
        self.follow(meter, "submit held held")
        system_sleep()
        self.follow(meter, "release bin", "release render")
        meter.pmu.wait_for_state("suspended")
        self.assertRecovered(meter)


class Strangers(Vc4Case):
    quick_kernels = ("6.12",)

    def refusals(self):
        return [line for line in self.log.lines() if "no PMU" in line]

    def assertRefused(self, variant):
        modprobe("gpu_pmu_sched")
        vc4.load_as_vc4(variant)
        self.assertIn("vc4", loaded_modules())
        wait_until(self.refusals, "the GPU to be refused")
        submit(MS, MS)
        command("wait")
        self.assertEqual([DEVICE in line for line in self.refusals()], [True], self.refusals())
        self.assertEqual(all_pmus(), [])

    def test_another_field_in_the_start_event(self):
        self.assertRefused("model_vc4_odd_start")

    def test_a_narrower_field_in_an_end_event(self):
        self.assertRefused("model_vc4_odd_end")

    def test_tracepoints_in_another_module(self):
        self.assertRefused("model_vc4_mute")

    def test_another_modules_tracepoints_do_not_disturb_the_real_ones(self):
        meter = self.start(["model_vc4_stranger", "gpu_pmu_sched", "vc4"])
        for _ in range(2):
            write("/sys/kernel/debug/model_vc4_stranger", "start")
            self.assertRecovered(meter)
            rmmod("model_vc4_stranger")
            self.assertRecovered(meter)
            modprobe("model_vc4_stranger")
