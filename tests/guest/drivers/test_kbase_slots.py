# SPDX-License-Identifier: GPL-2.0
"""Busy time from kbase's job-slot tracepoint, on the stand-in for that driver."""

import time

from harness import perf
from harness.at_rest import READ_SLACK, RightOrMarkedAtRest
from harness.case import MS, modprobe, rmmod, since, wait_until, write
from harness.feed import BEAT, BUS, LOST, RENDER, SECOND, WHOLE_DEVICE, FeedCase, is_flagged
from harness.kbase import COMPUTE_SLOT, FRAGMENT_SLOT, G610, VERTEX_SLOT, Kbase, jobs
from harness.marks import marked_events
from harness.pmu import attached_pmus, wait_for_pmu

FRAGMENT, ANY = "fragment-busy", "any-engine-group-busy"
KINDS = {RENDER: "busy", ANY: "busy", FRAGMENT: "slot0"}
# With no limits, no stall of the guest looks like a lost end.
NO_LIMITS = {"job_timeout_ms": 0, "time_slice_ms": 0}


def set_timeout(milliseconds):
    write("/sys/module/gpu_pmu_kbase/parameters/job_timeout_ms", milliseconds)


class SlotsCase(FeedCase):
    def setUp(self):
        super().setUp()
        self.kbase = self.keep(Kbase())
        modprobe("gpu_pmu_kbase", **NO_LIMITS)
        self.gpu = self.kbase.plug()
        self.pmu = wait_for_pmu(self.gpu.name)

    def open_group(self):
        return self.keep(self.pmu.group(*KINDS, LOST))

    def assertTraced(self, counts, truth):
        for event in counts.keys() & KINDS:
            # The stand-in's clock is the raw one, whose rate may differ a little.
            self.assertBetween(truth[f"{KINDS[event]}-least-ns"] * 0.999, counts[event],
                               truth[f"{KINDS[event]}-most-ns"] * 1.001)

    def assertExact(self, group):
        """Jobs that start now are counted exactly, and nothing is flagged."""
        before, truth = group.read(), self.gpu.truth()
        self.gpu.do(jobs(3, 4 * MS, FRAGMENT_SLOT), jobs(2, 9 * MS, COMPUTE_SLOT))
        self.gpu.run(5, 2 * MS)
        time.sleep(0.01)
        counts = since(group.read(), before)
        self.assertTraced(counts, since(self.gpu.truth(), truth))
        self.assertEqual(counts[LOST], 0)

    def let_suspend(self):
        self.pmu.wait_for_state("suspended")

    def reload(self):
        rmmod("gpu_pmu_kbase")
        modprobe("gpu_pmu_kbase", **NO_LIMITS)

    def hold_two(self, slot=VERTEX_SLOT):
        self.gpu.hold(slot)
        self.gpu.hold(slot)

    def finish(self, count=1):
        self.gpu.do(*[f"finish {VERTEX_SLOT}"] * count)

    def marked(self):
        return marked_events(self.pmu, KINDS)

    def assertIdle(self, group):
        before = group.read()
        time.sleep(0.01)
        self.assertEqual(group.read(), before)


class Slots(SlotsCase):
    quick_kernels = ("6.12",)

    def test_each_partition_has_its_own_work_under_perf(self):
        gpus = [self.gpu] + [self.kbase.plug() for _ in range(3)]
        # Its node gets a new number, which no longer is its device's.
        gpus[1].unbind()
        gpus[1].bind()
        pmus = [wait_for_pmu(gpu.name) for gpu in gpus]
        self.assertEqual([pmus[1][name] for name in ("source", "method", "delay_ns")],
                         ["kbase-slots", "outstanding", "0"])

        work = [gpus[0].shell(3, 5 * MS), gpus[1].shell(4, 10 * MS, FRAGMENT_SLOT),
                gpus[3].shell(1, 7 * MS, COMPUTE_SLOT)]
        rows = perf.stat_rows([f"{pmu.name}/{event}/" for pmu in pmus
                               for event in (RENDER, FRAGMENT, LOST)], "; ".join(work))
        for gpu, pmu in zip(gpus, pmus):
            counts = {row[2].split("/")[1]: int(row[0]) for row in rows
                      if row[2].startswith(f"{pmu.name}/")}
            self.assertTraced(counts, gpu.truth())
            self.assertEqual((counts[RENDER] > 0, counts[LOST]), (gpu is not gpus[2], 0))

    def test_overlapping_jobs_count_once_and_watching_wakes_nothing(self):
        self.let_suspend()
        power_ons, group = self.gpu.truth()["power-ons"], self.open_group()
        self.assertIdle(group)
        self.assertEqual(self.gpu.truth()["power-ons"], power_ons)
        self.assertExact(group)

    def test_a_job_that_runs_at_the_open_is_counted(self):
        self.gpu.hold()
        began = time.monotonic_ns()
        group = self.open_group()
        time.sleep(0.02)
        counts = group.read()
        self.assertBetween(20 * MS, counts[RENDER], time.monotonic_ns() - began)
        self.assertEqual((counts[FRAGMENT], counts[LOST]), (0, 0))

    def test_a_feeders_bytes_share_the_pmu(self):
        pmu = self.pmu
        feeder = self.feeder(device=self.gpu.name, flags=WHOLE_DEVICE,
                             counters={BUS: (BEAT, 1, SECOND)})
        self.assertEqual([other.name for other in attached_pmus()], [pmu.name])
        group = self.start(feeder, RENDER, BUS, LOST, counting=[BUS])
        feeder.deliver({BUS: 5}, counting=[BUS])
        self.assertExact(group)
        self.assertEqual(group.read()[BUS], 5 * BEAT)

    def test_csf_gets_no_pmu(self):
        csf = self.kbase.plug(**G610)
        self.assertEqual([pmu["gpu_device"] for pmu in attached_pmus()], [self.gpu.name])
        self.assertTrue(any(csf.name in line and "no Job Manager" in line
                            for line in self.log.lines()))


class Evidence(SlotsCase):
    """The GPU stays awake, but the driver holds a runtime PM reference only for its work."""

    quick_kernels = ("6.12",)

    def setUp(self):
        super().setUp()
        self.gpu.keep_awake()

    def test_a_job_that_is_evicted_for_good_ends_at_the_next_read(self):
        group = self.open_group()
        self.hold_two()
        self.gpu.do(f"kill {VERTEX_SLOT}")
        self.assertGreater(group.read()[LOST], 0)
        group.read()
        self.assertIdle(group)
        self.assertExact(group)

    def test_beside_other_work_it_is_marked_after_a_time_slice(self):
        write("/sys/module/gpu_pmu_kbase/parameters/time_slice_ms", 20)
        self.gpu.hold()
        self.hold_two(FRAGMENT_SLOT)
        self.gpu.do(f"kill {FRAGMENT_SLOT}")
        time.sleep(0.03)
        self.assertEqual(self.marked(), {FRAGMENT})
        self.finish()
        self.assertEqual(self.marked(), set())

    def test_loading_beside_an_idle_gpu_marks_nothing(self):
        self.reload()
        self.gpu.hold()
        self.assertEqual(self.marked(), set())

    def test_loading_amid_a_job_marks_what_is_unknown(self):
        self.gpu.hold()
        self.reload()
        self.assertEqual(self.marked(), set(KINDS))
        self.hold_two(COMPUTE_SLOT)
        self.assertEqual(self.marked(), {FRAGMENT})
        self.gpu.do("reset")
        self.assertEqual(self.marked(), set())


class RandomFaults(SlotsCase, RightOrMarkedAtRest):
    kernels = ("6.1", "6.12", "newest")

    def setUp(self):
        super().setUp()
        self.gpu.keep_awake()
        self.rates = {f"{self.pmu.name}/{event}/": int(event != FRAGMENT) for event in KINDS}

    def next_job(self, dice):
        """Two jobs in a row that fill the slot show how many it has."""
        time.sleep(dice.uniform(0.1, 0.3))
        for _ in range(2):
            self.gpu.hold()
            self.finish()

    def reload_amid_work(self, dice):
        self.reload()
        self.next_job(dice)

    def stop_with_a_job_queued(self, dice):
        self.gpu.hold()
        if dice.getrandbits(1):
            self.gpu.do(f"soft-stop {VERTEX_SLOT}")
            self.finish()
        else:
            self.gpu.do(f"fault {VERTEX_SLOT}")
        self.next_job(dice)

    def evict(self, verb):
        def fault(dice):
            slot = dice.choice((FRAGMENT_SLOT, VERTEX_SLOT, COMPUTE_SLOT))
            self.hold_two(slot)
            self.gpu.do(f"{verb} {slot}")
        return fault

    def test_a_run_with_no_fault_is_not_marked(self):
        self.reload()
        self.gpu.hold()
        self.check_clean_run(self.rates, slack=READ_SLACK)

    def test_rows_under_load_are_right_or_marked(self):
        self.gpu.hold()
        self.check_random_faults(self.rates, [self.reload_amid_work, self.stop_with_a_job_queued],
                                 slack=READ_SLACK)

    def test_rows_at_rest_are_right_or_marked(self):
        self.check_faults_at_rest(self.rates, [self.evict("kill"), self.evict("drop")],
                                  lambda: self.gpu.truth()["busy-most-ns"])


class Doubts(SlotsCase):
    """Under the power policy always_on, runtime PM tells nothing."""

    def setUp(self):
        super().setUp()
        self.gpu.do("always-on")

    def let_suspend(self):
        self.gpu.do("on-demand")
        super().let_suspend()

    def test_a_reset_ends_every_job(self):
        group = self.open_group()
        self.hold_two()
        self.gpu.do("reset")
        self.assertIdle(group)
        self.assertTraced(group.read(), self.gpu.truth())
        self.assertEqual(group.read()[LOST], 0)

    def test_soft_stopped_jobs_start_again(self):
        group = self.open_group()
        for count in (1, 2):
            for _ in range(count):
                self.gpu.hold()
            self.gpu.do(f"soft-stop {VERTEX_SLOT}")
            self.assertFalse(is_flagged(group))
            self.finish(count)
            self.assertIdle(group)
            # Only with two was it unknown for a moment whether the second was running.
            self.assertEqual(group.read()[LOST] > 0, count == 2)
        self.assertTraced(group.read(), self.gpu.truth())

    def test_an_evicted_job_that_starts_again_is_not_counted_twice(self):
        group = self.open_group()
        self.hold_two()
        self.gpu.do(f"fault {VERTEX_SLOT}")
        self.finish()
        busy = group.read()[RENDER]
        self.let_suspend()
        self.assertEqual(group.read()[RENDER], busy)
        self.assertGreater(group.read()[LOST], 0)
        self.assertExact(group)

    def test_jobs_that_vanish_are_flagged_until_that_is_certain(self):
        def let_time_out():
            set_timeout(20)
            time.sleep(0.03)
            group.read()
            set_timeout(0)

        def fill_the_slot():
            self.hold_two()
            self.finish(2)

        group = self.open_group()
        for settle in (let_time_out, fill_the_slot, self.let_suspend):
            self.hold_two()
            self.gpu.do(f"drop {VERTEX_SLOT}")
            busy = group.read()[RENDER]
            self.assertTrue(is_flagged(self.open_group()))
            self.assertEqual(group.read()[RENDER], busy)
            settle()
            self.assertExact(group)

    def test_a_job_with_no_end_is_not_busy_for_ever(self):
        group = self.open_group()
        self.gpu.hold()
        set_timeout(20)
        wait_until(lambda: group.read()[LOST], "the job to be given up")
        self.assertIdle(group)
        set_timeout(0)
        before = group.read()
        self.finish()
        self.assertGreater(group.read()[LOST], before[LOST])
        self.assertExact(group)

    def test_a_slot_that_never_drains_is_flagged(self):
        """It cannot be told from single jobs behind one that was evicted."""
        def is_busy_and_flagged():
            self.gpu.hold()
            self.finish()
            first, second = group.read(), group.read()
            if second[RENDER] == first[RENDER]:
                # A stall has had the job given up, so begin again.
                self.finish()
                self.gpu.hold()
            return second[RENDER] > first[RENDER] and second[LOST] > first[LOST]

        group = self.open_group()
        set_timeout(300)
        self.gpu.hold()
        wait_until(is_busy_and_flagged, "the doubt to begin")
        self.finish()
        set_timeout(0)
        self.assertExact(group)

    def test_loading_in_the_middle_of_a_job_is_flagged(self):
        self.hold_two()
        self.reload()
        group = self.open_group()
        self.assertTrue(is_flagged(group))
        self.finish(2)
        self.let_suspend()
        self.assertExact(group)

    def test_unbinding_in_the_middle_of_a_job(self):
        group = self.open_group()
        self.gpu.hold()
        self.gpu.unbind()
        self.assertEqual((self.pmu["state"], is_flagged(group)), ("detached", True))
        self.gpu.bind()
        self.assertExact(group)
