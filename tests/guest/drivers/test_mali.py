# SPDX-License-Identifier: GPL-2.0
"""The Mali back end against strict models of both front ends.

trapped_mali is the back end with its register accesses routed to the model, which
warns, and so fails the test, of any that it should not have made.
"""

import contextlib
import errno
import itertools
import time

from harness import perf
from harness.case import FULL, KERNEL, MS, modprobe, quick, read, rmmod, wait_until, write
from harness.mali import (DEVFREQ_BY_CLOCK, DEVFREQ_BY_FIRMWARE, DEVICE, HARSH, JOB, MHZ, MILD,
                          POWER, RK3568, SUSPEND_FAILS, SUSPEND_HANGS, TIMES, Mali, MaliCase,
                          product)
from harness.marks import RightOrMarked, lasting
from harness.pmu import BUSES, all_pmus, attached_pmus, wait_for_pmu
from harness.sleep import system_sleep

RENDER, BYTES = "render-group-busy", "memory-read-bytes"
COMMON_EVENTS = {"interrupts", "suspended-time", "resets", "lost-samples"}
BUS_EVENTS = {f"{bus}-{unit}" for bus in BUSES for unit in ("beats", "bytes")}
SLOT_EVENTS = (RENDER, "any-engine-group-busy", "fragment-busy")
BOTH_WAYS = {"harsh": HARSH, "mild": MILD}

CSF_PRODUCTS = {"G710": 0xa002, "G510": 0xa003, "G310": 0xa004, "G610": 0xa007, "G715": 0xb002,
                "G615": 0xb003, "G720": 0xc000, "G620": 0xc001, "G725": 0xd000, "G625": 0xd001}
JM_PRODUCTS = {"G71": 0x6000, "G72": 0x6001, "G51": 0x7000, "G76": 0x7001, "G52": 0x7002,
               "G31": 0x7003, "G77": 0x9000, "G57": 0x9001, "G57 (second)": 0x9003, "G78": 0x9002,
               "G68": 0x9004, "G78AE": 0x9005}
# The whole of GPU_ID, with some revision.
MIDGARD_IDS = {"T600": 0x6956_0001, "T620": 0x0620_0010, "T720": 0x0720_1010, "T760": 0x0750_0001,
               "T820": 0x0820_1000, "T830": 0x0830_1000, "T860": 0x0860_2000, "T880": 0x0880_0020}


class CsfCase(MaliCase):
    def both_ways(self, check, **traits):
        """Runs a check on a GPU with each unverified behaviour, and on one without."""
        for way, behaviour in BOTH_WAYS.items():
            with self.subTest(way=way, **traits), self.watched(**{**behaviour, **traits}):
                check()

    def run_exactly(self, times=1, job=None):
        with self.exact():
            self.gpu.run(times, job)


class Csf(CsfCase):
    quick_kernels = ("6.12",)

    def test_perf_stat_on_an_rk3588_that_sleeps_between_jobs(self):
        self.load()
        with self.plugged() as pmu:
            self.assertEqual((pmu["partition"], pmu["method"]), ("0", "counter"))
            self.assertEqual(pmu.events(), {*TIMES, *BUS_EVENTS, *COMMON_EVENTS})
            self.gpu.suspend()
            asleep = f"until read s <{POWER}/runtime_status && [ $s = suspended ]; do :; done"
            before = self.gpu.truth()
            counts = perf.stat(pmu.events(), ";".join([self.gpu.command(), asleep] * 3))

            self.assertEqual(self.gpu.truth()["resumes"] - before["resumes"], 3)
            self.assertCounts(counts, {**self.gpu.expected(before), "resets": 0, "lost-samples": 0})
            self.assertAlmostEqual(counts[RENDER], 3 * JOB["active"] * 1.25, delta=1)
            self.assertEqual(counts["memory-read-bytes"], 3 * JOB["memory-read"] * 16)
            self.assertGreater(counts["suspended-time"], 0)

    def test_every_product_has_its_indices_and_errata(self):
        self.load()
        for name, key in CSF_PRODUCTS.items():
            with self.subTest(name), self.watched(gpu_id=product(key)):
                self.run_exactly()

    def test_wraps_at_48_bits(self):
        def check():
            before = self.gpu.truth()["wraps"]
            for _ in range(3):
                self.run_exactly()
            self.assertGreaterEqual(self.gpu.truth()["wraps"] - before, 13)

        self.load()
        self.both_ways(check, undefined_value=2**48 - 600_000)

    def test_resets_stuck_commands_and_protected_mode(self):
        def check():
            for action in ("reset", "lose-power"):
                with self.flagged() as counts, self.gpu.working():
                    self.gpu.wait_for_more("samples")
                    self.gpu.do(action)
                    self.gpu.wait_for_more("samples", 4)
                self.assertEqual(counts["resets"], 1, action)

            for action in ("stick", "protect"):
                with self.flagged() as counts, self.gpu.working():
                    self.gpu.do(action, 1)
                    self.assertBlind()
                    self.gpu.do(action, 0)
                    self.gpu.wait_for_more("samples", 4)
                self.assertEqual(counts["resets"], 0, action)

        self.load()
        self.both_ways(check)


class CsfCounters(CsfCase):
    def test_external_bus_widths(self):
        self.load()
        for log2_bits, beat in ((6, 8), (7, 16), (8, 32), (9, 64)):
            with self.subTest(beat=beat), self.watched(l2_features=log2_bits << 24 | 0x120306):
                with self.exact() as counts:
                    self.gpu.run()
                self.assertEqual(counts["memory-write-bytes"], JOB["memory-write"] * beat)
                self.assertEqual(counts["tile-write-bytes"], JOB["tile-write"] * 16)

    def test_peak_traffic_of_a_large_gpu_is_believed(self):
        cycles, cores, slices = 40_000_000, 16, 8
        job = {name: 0 if "blocked" in name else cycles for name in JOB}
        job.update({name: cycles * (slices if "memory" in name else 4 * cores)
                    for name in JOB if "read" in name or "write" in name})
        self.load()
        with self.watched(gpu_id=product(0xd000), shader_present=0x5555_0000_5555,
                          mem_features=0x701, clock_hz=1600 * MHZ):
            self.run_exactly(job=job)

    def test_a_leap_is_dropped(self):
        self.load()
        with self.watched(), self.flagged():
            self.gpu.do("leap", 2**46)

    def test_torn_reads(self):
        def check():
            before = self.gpu.truth()["tears"]
            self.run_exactly(3)
            self.assertGreaterEqual(self.gpu.truth()["tears"] - before, 13)

        self.load()
        for reads in (1, 2):
            self.both_ways(check, undefined_value=2**40 - 600_000, tear_after_reads=reads)

    def test_automatic_samples_do_not_make_a_blocked_queue_run(self):
        blocked = {**JOB, "compute": 0, "compute-blocked": JOB["active"]}
        self.load()
        with self.watched():
            for reads in range(1, 16):
                self.gpu.set(auto_sample_reads=reads)
                with self.subTest(reads=reads), self.exact(), self.gpu.working(blocked):
                    self.gpu.wait_for_more("samples", 10)

    def test_values_that_never_stand_still_are_flagged(self):
        self.load()
        with self.watched(shader_present=2**64 - 1):
            with self.flagged():
                self.gpu.set(auto_sample_reads=2)
                with self.gpu.working():
                    self.gpu.wait_for_more("samples", 10)
                self.gpu.set(auto_sample_reads=0)

    def test_polls_come_before_the_hardware_forgets(self):
        # A guest that stalls misses a poll, so it may try until the model saw none missed.
        def run_in_time():
            before = self.gpu.truth()
            with self.measured() as (counts, expected):
                self.gpu.run(times)
                time.sleep(0.02)
            return self.gpu.truth()["forgotten"] == before["forgotten"] and (counts, expected)

        self.load()
        for times, traits in ((12, {"unit_limit": 2**26 - 1}), (1, {"cores_forget": 1})):
            with self.subTest(**traits), self.watched(**traits):
                self.assertCounts(*wait_until(run_in_time, "a run with every poll in time"))

    def test_a_reset_amid_a_reading_or_a_recovery(self):
        def check():
            before = self.gpu.truth()["reads"]
            self.events.read()
            accesses = min(self.gpu.truth()["reads"] - before, 150)
            # The first reset is followed by the longest sequence: the recovery from it.
            for due, twice in itertools.product(range(1, accesses, 3 if FULL else 7), (0, 1)):
                with self.subTest(due=due), self.flagged() as counts, self.gpu.working():
                    if twice:
                        self.gpu.do("reset")
                    self.gpu.do("reset", due)
                    wait_until(lambda: not self.gpu.truth()["reset-due"], "the reset")
                self.assertBetween(1, counts["resets"], 1 + twice)

        self.load()
        self.both_ways(check)

    def test_another_user_selects_its_own_counters(self):
        def check():
            for block in (0, 1, 3):
                with self.flagged(), self.gpu.working():
                    self.gpu.do("steal", block)
                    self.gpu.wait_for_more("samples", 2)

        self.load()
        self.both_ways(check)

    def test_events_opened_during_a_fault(self):
        self.load()
        for action in ("stick", "protect"):
            with self.subTest(action), self.plugged() as pmu:
                self.gpu.do(action, 1)
                with contextlib.closing(pmu.group()) as self.events, self.flagged():
                    self.gpu.run()
                    self.assertBlind()
                    self.gpu.do(action, 0)

    def test_closing_during_a_stuck_command_leaves_nothing_selected(self):
        self.load()
        with self.plugged(**MILD) as pmu:
            self.gpu.do("stick", 1)
            pmu.group().close()
            self.gpu.do("stick", 0)
            self.assertEqual(self.gpu.truth()["selected"], 0)

    def test_closing_during_a_suspend_that_fails_leaves_nothing_selected(self):
        self.load()
        with self.watched():
            before = self.gpu.truth()
            self.assertGreater(before["selected"], 0)
            self.gpu.set(suspend=SUSPEND_HANGS)
            try:
                write(POWER / "control", "auto")
                wait_until(lambda: read(POWER / "runtime_status") == "suspending", "the suspend")
                self.events.close()
            finally:
                self.gpu.set(suspend=SUSPEND_FAILS)
            self.gpu.keep_awake()
            wait_until(lambda: not self.gpu.truth()["selected"], "the selects to clear")
            self.assertEqual(self.gpu.truth()["resumes"], before["resumes"])

    def test_resets_alone_needs_no_counter(self):
        self.load()
        with self.plugged() as pmu, contextlib.closing(pmu.open("resets")) as resets:
            self.gpu.suspend()
            self.gpu.keep_awake()
            self.assertEqual(resets.read(), 0)
            self.gpu.do("reset")
            self.assertEqual((resets.read(), self.gpu.truth()["selected"]), (1, 0))

    def test_counters_are_selected_only_while_events_are_open(self):
        self.load()
        for way, behaviour in BOTH_WAYS.items():
            with self.subTest(way), self.plugged(**behaviour) as pmu:
                before = self.gpu.truth()
                self.gpu.run(4)
                for accesses in ("reads", "writes"):
                    self.assertEqual(self.gpu.truth()[accesses], before[accesses])

                for _ in range(2):
                    with contextlib.closing(pmu.group()) as self.events:
                        self.run_exactly()
                        self.assertEqual(self.events.read()["resets"], 0)
                        self.assertGreater(self.gpu.truth()["selected"], 0)
                    wait_until(lambda: not self.gpu.truth()["selected"], "the selects to clear")

    def test_a_second_reader_does_not_disturb_the_first(self):
        self.load()
        with self.plugged() as pmu, contextlib.closing(pmu.open("fragment-busy")) as first:
            before = self.gpu.truth()
            with self.gpu.working():
                for _ in range(3):
                    pmu.group().close()
            expected = self.gpu.expected(before)["fragment-busy"]
            self.assertAlmostEqual(first.read(), expected, delta=2)

    def test_all_three_interrupts_count(self):
        self.load()
        with self.watched(), self.exact() as counts:
            self.gpu.run()
            for line in (0, 1, 1, 2, 2, 2, 2):
                self.gpu.do("interrupt", line)
        self.assertEqual(counts["interrupts"], 8)


class CsfWaiting(CsfCase):
    """Each read of the status that finds a command active is followed by a delay of 1 us."""

    def assertWaitsAreShort(self):
        self.assertBetween(1, int(read("/sys/module/trapped_mali/parameters/longest_wait_us")), 100)

    def test_a_recovery_is_spread_over_snapshots(self):
        self.load()
        with self.watched(command_reads=90):
            self.settle()
            # The second reset comes between a poll's first two register accesses.
            for action in (("reset", 0), ("reset", 2), ("lose-power", 0)):
                with self.subTest(action), self.flagged() as counts, self.gpu.working():
                    self.gpu.do(*action)
                    self.gpu.wait_for_more("samples", 4)
                self.assertEqual(counts["resets"], 1)
        self.assertWaitsAreShort()

    def test_samples_that_always_take_too_long_count_late_and_flagged(self):
        self.load()
        with self.watched(command_reads=150):
            self.gpu.wait_for_more("samples", 4)
            with self.measured() as (counts, expected):
                self.gpu.run(10)
                self.gpu.wait_for_more("samples", 4)
            self.assertAlmostEqual(counts[RENDER], expected[RENDER], delta=2)
            self.assertBlind()
            self.gpu.set(command_reads=3)
            self.settle()
            self.run_exactly()
        self.assertWaitsAreShort()


class CsfClock(CsfCase):
    RATES = (300 * MHZ, 1000 * MHZ, 198 * MHZ, 702 * MHZ)

    def test_changes_under_load(self):
        self.load()
        with self.watched(), self.exact(ns=4), self.gpu.working():
            for hz in self.RATES:
                self.gpu.wait_for_more("active", JOB["active"])
                self.gpu.do("clock", hz)

    def test_only_the_moment_of_a_change_is_in_doubt_if_work_goes_on(self):
        self.load()
        with self.watched(relock_halts=0):
            doubt, old = 0, self.gpu.traits["clock_hz"]
            with self.measured() as (counts, expected), self.gpu.working():
                for hz in self.RATES:
                    self.gpu.wait_for_more("active", 10 * JOB["active"])
                    began = time.monotonic_ns()
                    self.gpu.do("clock", hz)
                    doubt += (time.monotonic_ns() - began) * (max(hz / old, old / hz) - 1)
                    old = hz
            self.assertCounts(counts, expected, ns=doubt)

    def test_a_slow_change_amid_work_marks_the_times_alone(self):
        self.load()
        for halts, events in ((1, set()), (0, {RENDER})):
            with self.subTest(halts=halts), \
                    self.plugged(relock_halts=halts, relock_us=30_000) as pmu, self.gpu.working():
                with self.marks(pmu, RENDER, BYTES) as marked:
                    self.gpu.do("clock", 400 * MHZ)
                self.assertEqual(marked, events)

    def test_a_change_that_nobody_announces_is_found_and_marked(self):
        self.load()
        with self.watched(clock_uncached=1) as pmu:
            with self.marks(pmu, RENDER, BYTES) as marked, self.gpu.working():
                self.gpu.wait_for_more("rate-reads", 2)
                self.gpu.do("silent-clock", 200 * MHZ)
                self.gpu.wait_for_more("rate-reads", 2)
                self.gpu.do("silent-clock", 1000 * MHZ)
                self.gpu.wait_for_more("rate-reads", 2)
            self.assertEqual(marked, {RENDER})
            self.run_exactly()

            self.gpu.do("silent-clock", 300 * MHZ)
            self.gpu.wait_for_more("rate-reads", 2)
            self.run_exactly()

    def test_the_rate_is_polled_only_while_cycles_are_counted(self):
        def is_left_alone():
            before = self.gpu.truth()["rate-reads"]
            time.sleep(0.1)
            return self.gpu.truth()["rate-reads"] == before

        self.load()
        with self.plugged(clock_uncached=1) as pmu, contextlib.closing(pmu.open(BYTES)):
            wait_until(is_left_alone, "no polls for bytes")
            with contextlib.closing(pmu.open(RENDER)):
                self.gpu.wait_for_more("rate-reads", 3)
                self.gpu.suspend()
                wait_until(is_left_alone, "no polls while suspended")
                self.gpu.keep_awake()
                self.gpu.wait_for_more("rate-reads", 3)
            wait_until(is_left_alone, "no polls after the close")

    def test_changes_while_suspended_unwatched_or_vetoed(self):
        self.load()
        with self.plugged() as pmu:
            self.gpu.do("clock", 400 * MHZ)
            with contextlib.closing(pmu.group()) as self.events, self.exact(ns=4):
                self.gpu.run()
                self.assertErrno(errno.EBUSY, self.gpu.do, "vetoed-clock", 200 * MHZ)
                self.gpu.run()
                self.gpu.suspend()
                self.gpu.do("clock", 900 * MHZ)
                self.gpu.run()

    def test_a_clock_that_is_faster_than_it_says_is_marked(self):
        self.load()
        with self.plugged(clock_percent=150) as pmu, self.gpu.working():
            with self.marks(pmu, "fragment-busy", BYTES) as marked:
                self.gpu.wait_for_more("samples", 40)
            self.assertEqual(marked, {"fragment-busy"})


class CsfDevfreq(CsfCase):
    # Those for which there is a userspace governor.
    kernels = ("debug", "6.12", "6.12-rt")

    def setUp(self):
        super().setUp()
        if KERNEL != "debug":
            modprobe("model_governor")
        self.load()

    def scale(self, mhz):
        """Work stands still meanwhile, so that each cycle has one true rate."""
        self.gpu.do("halt", 1)
        write(f"/sys/class/devfreq/{DEVICE}/userspace/set_freq", mhz * MHZ)
        self.gpu.do("halt", 0)

    def test_changes_with_and_without_a_clock_notifier(self):
        for devfreq in (DEVFREQ_BY_CLOCK, DEVFREQ_BY_FIRMWARE):
            with self.subTest(devfreq=devfreq), self.watched(devfreq=devfreq):
                with self.exact(ns=4), self.gpu.working():
                    for mhz in (300, 1000, 1000, 200):
                        self.scale(mhz)
                        self.gpu.wait_for_more("active", JOB["active"])
            self.assertEqual(self.gpu.truth()["devfreqs"], 0)

    def test_the_devfreq_goes_first(self):
        with self.watched(devfreq=DEVFREQ_BY_CLOCK):
            self.gpu.do("remove-devfreq")
            self.gpu.do("clock", 400 * MHZ)
            self.run_exactly()
        self.assertEqual(self.gpu.truth()["devfreqs"], 0)

    def test_the_back_end_goes_first_and_comes_back(self):
        with self.watched(devfreq=DEVFREQ_BY_FIRMWARE):
            rmmod("trapped_mali")
            self.scale(300)
            modprobe("trapped_mali")
            wait_for_pmu(DEVICE, source="mali")
            self.settle()
            self.run_exactly()
        self.assertEqual(self.gpu.truth()["devfreqs"], 0)


class JobManagerCase(MaliCase):
    def count_while(self, slots):
        """Returns the counts over some polls, with the given slots busy."""
        self.gpu.do("occupy", slots)
        self.gpu.wait_for_more("reads", 6)
        with self.measured() as (counts, _):
            self.gpu.wait_for_more("reads", 60)
        return counts


class JobManager(JobManagerCase):
    quick_kernels = ("6.12",)

    def test_each_slot_feeds_its_events(self):
        self.load()
        with self.watched("panfrost", **RK3568) as pmu:
            self.assertEqual(pmu["method"], "sampled")
            self.assertEqual(pmu.events(), {*SLOT_EVENTS, *COMMON_EVENTS})
            for slots in (0b001, 0b010, 0b100, 0b111, 0):
                with self.subTest(slots=slots):
                    counts = self.count_while(slots)
                    self.assertEqual(counts[RENDER] > 0, slots > 0)
                    self.assertEqual(counts["any-engine-group-busy"], counts[RENDER])
                    self.assertEqual(counts["fragment-busy"], counts[RENDER] if slots & 1 else 0)
        self.assertEqual(self.gpu.truth()["writes"], 0)


class JobManagerUnstalled(JobManagerCase):
    """A stall delays polls, and is marked. On a clock that counts instructions there is none."""

    kernels = ("6.12",)
    vm_options = ("--icount",)

    def test_only_jobs_as_short_as_the_polls_are_marked(self):
        self.load()
        for period, events in ((16_666_667, set()), (MS, {RENDER})):
            with self.subTest(period=period), \
                    self.plugged("panfrost", **RK3568, slot_period_ns=period,
                                 slot_busy_ns=period // 2) as pmu:
                self.gpu.do("occupy", 0b010)
                with self.marks(pmu, RENDER, "fragment-busy") as marked:
                    time.sleep(0.5)
                self.assertEqual(marked, events)

    def test_watching_starts_amid_work(self):
        self.load()
        with self.plugged("panfrost", **RK3568) as pmu:
            self.gpu.do("occupy", 0b010)
            self.check_amid_work(pmu)
            rmmod("trapped_mali")
            modprobe("trapped_mali")
            self.check_amid_work(wait_for_pmu(DEVICE, source="mali"))

    def check_amid_work(self, pmu):
        self.assertEqual(pmu["unseen"], "")
        with contextlib.closing(pmu.group()) as events:
            # The first interval may well end before the first poll.
            for seconds in (0, 0, 0.01, 0.01):
                outer, first, inner = time.monotonic_ns(), events.read(), time.monotonic_ns()
                time.sleep(seconds)
                inner, counts = time.monotonic_ns() - inner, events.read()
                self.assertBetween(inner, counts[RENDER] - first[RENDER],
                                   time.monotonic_ns() - outer)
                self.assertEqual(counts["lost-samples"], 0)

    def test_always_busy_is_the_time_that_passed(self):
        self.load()
        with self.plugged("panfrost", **RK3568) as pmu:
            self.gpu.do("occupy", 0b011)
            opened = time.monotonic_ns()
            with contextlib.closing(pmu.group()) as events:
                self.gpu.wait_for_more("reads", 6)
                began = time.monotonic_ns()
                self.gpu.wait_for_more("reads", 600)
                ended = time.monotonic_ns()
                self.gpu.wait_for_more("reads", 6)
                counts = events.read()
            self.assertEqual(counts["lost-samples"], 0)
            self.assertBetween(ended - began, counts[RENDER], time.monotonic_ns() - opened)

    def test_every_read_of_an_unreachable_gpu_is_flagged(self):
        self.load()
        with self.watched("panfrost", **RK3568):
            self.gpu.set(unreachable=1)
            self.gpu.wait_for_more("reads", 6)
            self.assertBlind()
            self.gpu.set(unreachable=0)
            counts = self.count_while(0b010)
            self.assertEqual((counts[RENDER] > 0, counts["lost-samples"]), (True, 0))


class JobManagerEstimate(JobManagerCase):
    @quick("6.12")
    def test_no_status_but_active_is_busy(self):
        self.load()
        with self.watched("panfrost", **RK3568):
            for status in (0x01, 0x02, 0x03, 0x04, 0x40, 0x48, 0x58, 0x7f):
                self.gpu.set(idle_status=status)
                self.gpu.wait_for_more("reads", 9)
            self.assertEqual([self.events.read()[event] for event in SLOT_EVENTS], [0, 0, 0])

    def test_every_product(self):
        self.load()
        ids = {**MIDGARD_IDS, **{name: product(key) for name, key in JM_PRODUCTS.items()}}
        for (name, gpu_id), present in zip(ids.items(), itertools.cycle((0b111, 0b011))):
            traits = {**RK3568, "gpu_id": gpu_id, "js_present": present}
            with self.subTest(name), self.watched("panfrost", **traits):
                self.gpu.do("occupy", 0b010)
                wait_until(lambda: self.events.read()[RENDER], "busy time")

    def test_suspended_time_is_idle(self):
        self.load()
        with self.watched("panfrost", **RK3568):
            self.gpu.suspend()
            awake, seen_busy = 0, 0
            for _ in range(3):
                time.sleep(0.05)
                began = time.monotonic_ns()
                self.count_while(0b001)
                seen = time.monotonic_ns()
                time.sleep(0.05)
                seen_busy += time.monotonic_ns() - seen
                self.gpu.do("occupy", 0)
                self.gpu.suspend()
                awake += time.monotonic_ns() - began
            counts = self.events.read()
            self.assertBetween(seen_busy, counts[RENDER], awake)
            self.assertGreaterEqual(counts["suspended-time"], 150 * MS)
            self.assertEqual(counts["resets"], 0)


class AmidWork(CsfCase):
    """Watching starts while the GPU works. Each interval is right, and none needs a flag."""

    quick_kernels = ("6.12",)

    def check_csf(self, pmu):
        # Work stands still at each end of an interval, so that its truth is exact.
        self.gpu.do("halt", 1)
        with contextlib.closing(pmu.group()) as self.events:
            self.assertEqual((self.events.read()[RENDER], pmu["unseen"]), (0, ""))
            for _ in range(3):
                with self.exact():
                    self.gpu.do("halt", 0)
                    self.gpu.wait_for_more("active", JOB["active"])
                    self.gpu.do("halt", 1)
        self.gpu.do("halt", 0)

        # Without that, the truths around the open and around the read are the bounds.
        outer = self.gpu.truth()
        with contextlib.closing(pmu.group()) as events:
            inner = self.gpu.truth()
            self.gpu.wait_for_more("active", JOB["active"])
            at_least, counts = self.gpu.expected(inner)[RENDER], events.read()
        self.assertBetween(at_least - 2, counts[RENDER], self.gpu.expected(outer)[RENDER] + 2)
        self.assertEqual(counts["lost-samples"], 0)

    def test_csf(self):
        self.load()
        with self.plugged() as pmu, self.gpu.working():
            self.check_csf(pmu)
            rmmod("trapped_mali")
            modprobe("trapped_mali")
            self.check_csf(wait_for_pmu(DEVICE, source="mali"))


class PlainPerf(RightOrMarked, MaliCase):
    kernels = ("6.1", "6.12", "newest")
    # A stall delays the polls of a Job Manager, which is rightly marked.
    vm_options = ("--icount",)

    def setUp(self):
        super().setUp()
        self.load()

    def outages(self):
        return (lasting(lambda: self.gpu.set(unreachable=1),
                        lambda: self.gpu.set(unreachable=0)),
                lasting(lambda: rmmod("trapped_mali"), lambda: modprobe("trapped_mali")))

    def test_csf(self):
        gpu = self.gpu

        def held(action):
            return lasting(lambda: gpu.do(action, 1), lambda: gpu.do(action, 0))

        def change_rate(action):
            return lambda dice: gpu.do(action, dice.randrange(200, 1000) * MHZ)

        with self.plugged(clock_uncached=1, relock_halts=0, relock_us=5000) as pmu, gpu.working():
            rates = {f"{pmu.name}/{RENDER}/": 1,
                     f"{pmu.name}/fragment-busy/": JOB["fragment"] / JOB["active"]}
            self.check_clean_run(rates, slack=MS)
            # A row may end up to 10 ms and a tick before the poll that finds a silent change.
            self.check_random_faults(rates, (
                lambda dice: gpu.do("reset"), lambda dice: gpu.do("lose-power"),
                lambda dice: gpu.do("steal", dice.choice((0, 1, 3))),
                held("stick"), held("protect"), change_rate("clock"), change_rate("silent-clock"),
                lasting(lambda: gpu.set(command_reads=150), lambda: gpu.set(command_reads=3)),
                *self.outages(),
            ), rounds=12, slack=15 * MS)

    def test_job_manager(self):
        def pace(period):
            self.gpu.set(slot_period_ns=period, slot_busy_ns=period // 2)

        with self.plugged("panfrost", **RK3568) as pmu:
            pace(20 * MS)
            self.gpu.do("occupy", 0b010)
            rates = {f"{pmu.name}/{RENDER}/": 0.5, f"{pmu.name}/fragment-busy/": 0}
            self.check_clean_run(rates, tolerance=0.1, slack=10 * MS)
            self.check_random_faults(rates, (
                *self.outages(), lasting(lambda: pace(MS // 4), lambda: pace(20 * MS)),
            ), tolerance=0.1, slack=10 * MS)


class ShippedModule(CsfCase):
    """gpu_pmu_mali itself, which really maps the registers."""

    quick_kernels = ("6.12",)

    def test_both_front_ends_in_memory(self):
        self.load("gpu_pmu_mali")
        self.assertEqual(all_pmus(), [])
        with self.watched(in_ram=1, **MILD):
            self.run_exactly()
            self.gpu.suspend()
            self.run_exactly()

        with self.watched("panfrost", **{**RK3568, "in_ram": 1, "window_size": 0x200000}):
            self.gpu.do("occupy", 0b010)
            wait_until(lambda: self.events.read()[RENDER], "busy time")
            self.assertEqual(self.events.read()["fragment-busy"], 0)
            self.gpu.do("occupy", 0b001)
            wait_until(lambda: self.events.read()["fragment-busy"], "fragment time")


class Power(CsfCase):
    def test_the_reset_at_every_suspend_costs_nothing(self):
        def check():
            before = self.gpu.truth()["resumes"]
            with self.exact():
                for _ in range(10):
                    self.gpu.suspend()
                    self.gpu.run()
            self.assertEqual(self.gpu.truth()["resumes"] - before, 10)

        self.load()
        self.both_ways(check)

    def test_watching_neither_wakes_the_gpu_nor_holds_it(self):
        self.load()
        for driver, traits in (("panthor", {}), ("panfrost", RK3568)):
            with self.subTest(driver), self.watched(driver, **traits) as pmu:
                # The one reference is power/control's.
                self.assertEqual(self.gpu.truth()["pm-references"], 1)
                self.gpu.suspend()
                pmu.wait_for_state("suspended")
                before, began = self.gpu.truth(), time.monotonic_ns()
                with self.measured() as (counts, _):
                    time.sleep(0.05)
                self.assertBetween(50 * MS, counts["suspended-time"], time.monotonic_ns() - began)
                self.events.close()
                pmu.group().close()
                self.assertEqual(self.gpu.truth(), before)
                self.assertEqual(before["pm-references"], 0)

    def test_a_gpu_that_sleeps_at_load_appears_when_it_wakes(self):
        self.gpu = Mali()
        self.gpu.plug()
        self.gpu.suspend()
        before = self.gpu.truth()
        modprobe("trapped_mali")
        time.sleep(0.1)
        self.assertEqual(attached_pmus(), [])
        self.assertEqual(self.gpu.truth(), before)

        # However short the wake is.
        self.gpu.do("occupy", 1)
        self.gpu.do("occupy", 0)
        self.events = self.keep(wait_for_pmu(DEVICE, source="mali").group())
        self.run_exactly()

    def test_a_command_that_is_stuck_at_suspend(self):
        self.load()
        with self.watched(), self.flagged():
            self.gpu.do("stick", 1)
            self.gpu.run()
            self.gpu.suspend()
            self.gpu.keep_awake()

    def test_system_sleep(self):
        self.load()
        with self.watched():
            resumes = self.gpu.truth()["resumes"]
            with self.measured() as (counts, expected):
                self.gpu.run()
                system_sleep()
                self.assertEqual(self.gpu.truth()["resumes"], resumes + 1)
                self.gpu.run()
            # Reading stops before the GPU does, so one that was awake may have worked unseen.
            self.assertCounts(counts, {**expected, "resets": 0})
            self.assertGreater(counts["lost-samples"], 0)

            with self.exact():
                self.gpu.suspend()
                system_sleep()
                self.gpu.run()

        with self.watched("panfrost", **RK3568):
            system_sleep()
            self.gpu.do("occupy", 0b001)
            wait_until(lambda: self.events.read()[RENDER], "busy time")


class Attaching(CsfCase):
    def test_without_hardware(self):
        modprobe("gpu_pmu_mali")
        self.assertEqual(all_pmus(), [])
        rmmod("gpu_pmu_mali")

    def test_refusals_get_one_line_and_no_pmu(self):
        refused = {
            "an unknown product": ("panthor", {"gpu_id": product(0xa00f)}),
            "a G1": ("panthor", {"gpu_id": product(0xe000)}),
            "a 64-bit ID": ("panthor", {"gpu_id": 0xf000_0000}),
            "an ID of 0": ("panfrost", {**RK3568, "gpu_id": 0}),
            "an unknown Midgard": ("panfrost", {**RK3568, "gpu_id": 0x0870_2000}),
            "no job slots": ("panfrost", {**RK3568, "js_present": 0}),
            "CSF under panfrost": ("panfrost", {}),
            "a Job Manager under panthor": ("panthor", RK3568),
            "a window without IPA_CONTROL": ("panthor", {"window_size": 0x401fc}),
            "a window without job slots": ("panfrost", {**RK3568, "window_size": 0x1000}),
            "no clock": ("panthor", {"clock_hz": 0}),
            "a bus of no width": ("panthor", {"l2_features": 0x00120306}),
        }
        self.load()
        for name, (driver, traits) in refused.items():
            seen = len(self.log.lines())

            def lines():
                return [line for line in self.log.lines()[seen:] if DEVICE in line]

            with self.subTest(name), contextlib.ExitStack() as stack:
                self.gpu.plug(driver, **traits)
                stack.callback(self.gpu.do, "unplug")
                self.gpu.keep_awake()
                wait_until(lines, "the refusal")
                self.gpu.suspend()
                self.gpu.keep_awake()
                stack.close()
                self.assertEqual(len(lines()), 1, lines())
                self.assertEqual(all_pmus(), [])
                self.assertEqual(self.gpu.truth()["writes"], 0)

    def test_a_gpu_under_kbase_is_never_touched(self):
        self.gpu = Mali()
        self.gpu.plug("mali")
        self.gpu.keep_awake()
        modprobe("trapped_mali")
        self.gpu.run(10)
        self.gpu.do("unplug")
        self.gpu.plug("mali", **RK3568)
        for _ in range(3):
            self.gpu.run(4)
            self.gpu.suspend()
        self.assertEqual(all_pmus(), [])
        self.assertEqual((self.gpu.truth()["reads"], self.gpu.truth()["writes"]), (0, 0))

    def test_unbind_with_events_open(self):
        driver = "/sys/bus/platform/drivers/panthor"
        self.load()
        with self.watched() as pmu:
            for asleep in (False, True):
                with self.measured() as (counts, expected):
                    self.gpu.run()
                    if asleep:
                        self.gpu.suspend()
                    write(f"{driver}/unbind", DEVICE)
                self.assertCounts(counts, expected)
                self.assertGreater(counts["lost-samples"], 0)
                self.assertEqual((pmu["state"], pmu.events()), ("detached", set()))

                write(f"{driver}/bind", DEVICE)
                self.gpu.keep_awake()
                self.assertEqual(wait_for_pmu(DEVICE, source="mali").name, pmu.name)
                self.settle()
                self.run_exactly()

    def test_unloading_with_events_open_leaves_nothing_selected(self):
        self.load()
        with self.watched() as pmu:
            self.run_exactly()
            rmmod("trapped_mali")
            self.assertEqual((pmu["state"], self.gpu.truth()["selected"]), ("detached", 0))
            self.assertEqual(read(POWER / "runtime_status"), "active")

    def test_it_displaces_the_scheduler_source(self):
        self.gpu = Mali()
        # The real drivers depend on the DRM scheduler, which has the tracepoints.
        modprobe("gpu_sched")
        modprobe("gpu_pmu_sched")
        for driver, traits in (("panthor", {}), ("panfrost", RK3568)):
            self.gpu.plug(driver, **traits)
            self.gpu.keep_awake()
            name = wait_for_pmu(DEVICE, source="sched").name
            modprobe("trapped_mali")
            self.assertEqual(wait_for_pmu(DEVICE, source="mali").name, name)
            self.assertEqual([pmu.name for pmu in all_pmus()], [name])
            rmmod("trapped_mali")
            self.assertEqual(wait_for_pmu(DEVICE, source="sched")["method"], "outstanding")
            self.assertEqual([pmu.name for pmu in all_pmus()], [name])
            self.gpu.do("unplug")
