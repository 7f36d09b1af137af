# SPDX-License-Identifier: GPL-2.0
"""The PowerVR back end, against a model of the firmware and the vendor's driver."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import perf
from harness.at_rest import RightOrMarkedAtRest
from harness.case import MS, GuestCase, modprobe, quick, read, rmmod, since, wait_until, write
from harness.marks import marked_events
from harness.pmu import BUSY_EVENTS, TIMES, all_pmus, attached_pmus, wait_for_pmu
from harness.powervr import DEVICE, FILES, US, Step, job, play, script, truth
from harness.stalls import repeat_if_stalled

BACK_END, DRIVER = "gpu_pmu_powervr", "model_pvrsrvkm"
BINDING = Path("/sys/bus/platform/drivers/pvrsrvkm")
POWER = Path("/sys/bus/platform/devices", DEVICE, "power/control")
PARAMETERS = Path("/sys/module/model_rogue/parameters")
TRACING = PARAMETERS / "tracing"
NAMESAKE = "model_rogue_namesake"

RENDER, COPY, ANY = "render-group-busy", "copy-group-busy", "any-engine-group-busy"
GEOMETRY, FRAGMENT, COMPUTE = "geometry-busy", "fragment-busy", "compute-busy"
LOST = "lost-samples"
BUSY = [event for event in BUSY_EVENTS if event != "media-group-busy"]
NOTHING = dict.fromkeys([*BUSY, LOST], 0)
# The back end's patience with a GPU that is awake and silent, and a little.
SILENCE_SECONDS = 2.5
# How long it believes a job to run before it flags it.
LONGEST_WORK_US = 4_000_000
# When it takes a timestamp to be wrong rather than late.
OVERDUE_SECONDS = 8
# How long it waits for an event, and the delay_ns that it declares.
LATENCY, DELAY = 150 * MS, 250 * MS


def counts(microseconds, *events):
    return {**NOTHING, **dict.fromkeys(events, microseconds * US)}


# 642 us in all, with the tiler and the renderer overlapping.
FRAME = job("TA", 0, 300) + job("3D", 200, 642)
EVERY_MASTER = FRAME + job("CDM", 600, 700, 1) + job("TQ2D", 680, 800, 2)


class SteadyLoad:
    """Compute jobs that overlap, so that one is always running and none is overdue."""

    def __init__(self):
        # Hold it to keep the present job running.
        self.lock = threading.Lock()
        self._job = 1
        self._closed = threading.Event()
        play([Step(0, "CDM", "begin", self._job)])
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def next_job(self, begin="sent", end="sent", skew=0):
        old, self._job = self._job, self._job % 200 + 1
        play([Step(0, "CDM", "begin", self._job, begin, skew), Step(100, "CDM", "end", old, end)])

    def _run(self):
        while not self._closed.wait(0.1):
            with self.lock:
                self.next_job()

    def close(self):
        self._closed.set()
        self._thread.join()


class PowerVRCase(GuestCase):
    def load(self, driver=DRIVER, back_end=BACK_END, **parameters):
        modprobe("model_rogue", **parameters)
        modprobe(driver)
        modprobe(back_end)

    def start(self, driver=DRIVER, **parameters):
        self.load(driver, **parameters)
        self.watch()

    def start_without_runtime_pm(self, **parameters):
        """Only time then shows that no work is left from before the back end was loaded."""
        self.start(runtime_pm=0, **parameters)
        time.sleep(LONGEST_WORK_US / 1e6)

    def keep_awake(self):
        """An empty kick shows that tracing is on."""
        write(POWER, "on")
        play(job("NULL", 0, 0))

    def on_time(self, attempt):
        """Repeats a play with readers beside it, if a stall of the guest made its events late."""
        def judged():
            result = attempt()
            return truth()["latency"] < LATENCY // 2 and [result]

        return wait_until(judged, "the model to send its events on time")[0]

    def within(self, limit_ns, attempt):
        """Repeats an attempt that a stall of the guest has made too long to be judged."""
        def judged():
            began, result = time.monotonic_ns(), attempt()
            return time.monotonic_ns() - began < limit_ns and [result]

        return wait_until(judged, f"an attempt that takes less than {limit_ns} ns")[0]

    def marked(self):
        return marked_events(self.pmu, BUSY)

    def watch(self):
        self.pmu = wait_for_pmu(DEVICE, source="powervr")
        self.group = self.keep(self.pmu.group(*NOTHING))

    def measure(self, *arguments, **options):
        """Plays steps, and returns what was counted and what was true meanwhile."""
        counted, true = self.group.read(), truth()
        play(*arguments, **options)
        counted_after, true_after = self.group.read(), truth()
        return ({name: counted_after[name] - counted[name] for name in NOTHING},
                {LOST: 0, **{name: true_after[name] - true[name] for name in BUSY}})

    def assertExact(self, steps=EVERY_MASTER, rounds=20, **options):
        counted, true = self.measure(steps, rounds, **options)
        if counted[LOST] and truth()["latency"] >= LATENCY:
            # A stall of the guest has made events late, which is rightly flagged.
            counted, true = self.on_time(lambda: self.measure(steps, rounds, **options))
        self.assertGreater(true[ANY], 0)
        self.assertEqual(counted, true)
        return counted

    def assertBlind(self):
        """Any two reads differ, also those of a reader that starts now."""
        late = self.pmu.open(LOST)
        self.addCleanup(late.close)
        for reader in (late.read, lambda: self.group.read()[LOST]):
            readings = [reader() for _ in range(3)]
            self.assertEqual(readings, sorted(set(readings)))

    def logged(self, text):
        return [line for line in self.log.lines() if text in line]


class PowerVR(PowerVRCase):
    quick_kernels = ("6.12",)

    def test_perf_stat_gives_64_2_percent(self):
        self.load()
        pmu = wait_for_pmu(DEVICE)
        self.assertEqual((pmu["source"], pmu["method"]), ("powervr", "counter"))
        self.assertEqual((int(pmu["delay_ns"]), pmu["unseen"]), (DELAY, ""))
        self.assertEqual(pmu.events(), {*NOTHING, "interrupts", "suspended-time", "resets"})

        counted = perf.stat([*NOTHING, "interrupts"],
                            perf.echo(script(FRAME, 1000), FILES / "control"))
        true = truth()
        self.assertEqual(true[RENDER], 642 * MS)
        self.assertEqual(counted, {LOST: 0, **{name: true[name] for name in [*BUSY, "interrupts"]}})

    def test_a_fast_and_a_slow_reader_agree(self):
        self.start()

        def read_every(seconds, event, work):
            values = [0]
            while not work.done():
                time.sleep(seconds)
                values.append(event.read())
            return [*values, event.read()]

        def attempt():
            lost = self.group.read()[LOST]
            events = {seconds: self.keep(self.pmu.open(RENDER)) for seconds in (0.002, 0.025)}
            with ThreadPoolExecutor(3) as pool:
                work = pool.submit(play, FRAME, 500)
                readers = [pool.submit(read_every, *reader, work) for reader in events.items()]
            work.result()
            return [reader.result() for reader in readers], self.group.read()[LOST] - lost

        self.keep_awake()
        readings, lost = self.on_time(attempt)
        for values in readings:
            self.assertEqual(values, sorted(values))
            self.assertEqual(values[-1] / (500 * MS), 0.642)
        self.assertEqual(lost, 0)

    def test_each_work_type_goes_to_its_groups(self):
        self.start()
        groups = {"TA": (GEOMETRY, RENDER, ANY), "3D": (FRAGMENT, RENDER, ANY),
                  "3DSPM": (FRAGMENT, RENDER, ANY), "CDM": (COMPUTE, RENDER, ANY),
                  "TQ3D": (COPY, ANY), "TQ2D": (COPY, ANY), "TDM": (COPY, ANY),
                  "RTU": (RENDER, ANY), "SHG": (RENDER, ANY)}
        for work, events in groups.items():
            with self.subTest(work):
                self.assertEqual(self.assertExact(job(work, 100, 223), 3), counts(369, *events))
        self.assertEqual(self.measure(job("NULL", 5, 5), 3)[0], NOTHING)

    def test_a_gap_drops_open_work_and_is_flagged(self):
        self.start()
        counted, _ = self.measure(job("CDM", 0, 100) + job("TA", 200, 300, 1, end="dropped")
                                  + job("TDM", 800, 850, 2) + job("TA", 900, 910, 3))
        self.assertEqual(counted, {**NOTHING, COMPUTE: 100 * US, GEOMETRY: 10 * US,
                                   RENDER: 110 * US, COPY: 50 * US, ANY: 160 * US, LOST: 1})
        self.assertExact()


class Intervals(PowerVRCase):
    """Reads in the middle of work are right, give or take delay_ns, or flagged."""

    def load_awake(self, **parameters):
        self.load(**parameters)
        self.pmu = wait_for_pmu(DEVICE)
        self.keep_awake()

    def begin(self, work="CDM"):
        play([Step(0, work, "begin", 1)])

    @quick("6.12")
    @repeat_if_stalled(LATENCY // 2)
    def test_perf_stat_attaches_to_running_work(self):
        """A stall can make events late, or move counts to the next row."""
        self.load_awake()
        load = self.keep(SteadyLoad())
        rows = perf.stat_rows([f"gpu_pmu/{COMPUTE}/", f"gpu_pmu/{LOST}/"], "sleep 1.2", "-I", 400)
        load.close()
        self.assertEqual(sum(int(row[1]) for row in rows if LOST in row[3]), 0)
        intervals = [(int(row[1]), int(row[4])) for row in rows if COMPUTE in row[3]]
        self.assertGreater(sum(length for _, length in intervals), 1000 * MS)
        for busy, length in intervals:
            self.assertBetween(length - DELAY, busy, length + DELAY)

    @quick("6.12")
    def test_a_long_job_counts_only_from_the_open_on(self):
        def attempt():
            self.begin()
            time.sleep(1)
            before = time.monotonic_ns()
            self.watch()
            opened = time.monotonic_ns()
            time.sleep(0.1)
            ending = time.monotonic_ns()
            play([Step(0, "CDM", "end", 1)])
            counted = self.group.read()
            self.group.close()
            return ending - opened, counted, time.monotonic_ns() - before + DELAY

        self.load_awake()
        least, counted, most = self.within(LONGEST_WORK_US * US, attempt)
        self.assertBetween(least, counted[COMPUTE], most)
        self.assertEqual(counted[LOST], 0)
        self.watch()
        self.assertExact()

    @quick("6.12")
    def test_a_job_that_was_read_on_the_way_has_an_exact_total(self):
        self.load_awake()
        self.watch()

        def attempt():
            before, readings = self.group.read(), set()
            with ThreadPoolExecutor() as pool:
                work = pool.submit(play, job("CDM", 0, 800_000, 1), round_us=800_000)
                while not work.done():
                    readings.add(self.group.read()[COMPUTE] - before[COMPUTE])
                    time.sleep(0.02)
            work.result()
            return since(self.group.read(), before), readings

        counted, readings = self.on_time(attempt)
        self.assertEqual(counted, counts(800_000, COMPUTE, RENDER, ANY))
        self.assertTrue(readings - {0, 800 * MS})

    def test_losses_before_the_open_are_not_flagged(self):
        self.load()
        pmu = wait_for_pmu(DEVICE)
        play(job("TA", 0, 100, end="dropped") + job("FUTURE", 200, 300, 1)
             + [Step(400, "TDM", "end", 2, "spurious")] + job("3D", 500, 600, 3, end="silent"))
        pmu.wait_for_state("suspended")
        time.sleep(DELAY / 1e9)
        self.watch()
        self.assertEqual(self.group.read(), NOTHING)
        self.assertExact()

    def test_a_late_batch_from_before_the_open_counts_nothing(self):
        self.load()
        pmu = wait_for_pmu(DEVICE)
        play(FRAME)

        def attempt():
            play([*job("CDM", 0, 300_000, 1), Step(300_000, "TDM", "end", 2, "spurious")],
                 round_us=300_000, batch_us=0)
            pmu.wait_for_state("suspended")
            time.sleep(DELAY / 1e9)
            self.watch()
            write(FILES / "control", "fetch")
            counted = self.group.read()
            self.group.close()
            return counted

        self.assertEqual(self.within(OVERDUE_SECONDS * 1000 * MS, attempt), NOTHING)

    def test_a_begin_event_that_waits_for_the_end(self):
        """The driver fetches events when work completes, and a lone job causes no fetch before."""
        self.load_awake()
        self.watch()

        def attempt():
            counted, true = self.group.read(), truth()
            play([Step(0, "CDM", "begin", 1)], batch_us=0)
            time.sleep(2 * DELAY / 1e9)
            self.assertBlind()
            play([Step(0, "CDM", "end", 1)])
            return since(self.group.read(), counted)[COMPUTE], since(truth(), true)[COMPUTE]

        self.assertEqual(*self.within(OVERDUE_SECONDS * 1000 * MS, attempt))
        self.assertExact()

    def test_a_job_that_is_overtaken_before_it_begins(self):
        self.load_awake()
        self.watch()
        write(FILES / "control", "submit")
        play(job("TA", 0, 100, 1))
        time.sleep(2 * DELAY / 1e9)
        self.assertBlind()
        # It may never give an event, so enough other jobs end the doubt.
        play(job("TA", 0, 100, 1), 32)
        self.assertExact()

    @quick("6.12")
    def test_events_that_come_too_late_are_flagged(self):
        self.load_awake()
        self.watch()
        # With job 0, which the stream has mentioned, the submission gives nothing away.
        for name, on_time, late in (("work", [], job("CDM", 0, 500)),
                                    ("end", [Step(0, "CDM", "begin")], [Step(0, "CDM", "end")])):
            with self.subTest(name):
                play(on_time)
                play(late, batch_us=0)
                time.sleep(2 * DELAY / 1e9)
                lost = self.group.read()[LOST]
                write(FILES / "control", "fetch")
                self.assertGreater(self.group.read()[LOST], lost)
        self.assertExact()

    def test_work_that_a_gap_gave_up_is_flagged_until_it_ends(self):
        self.load_awake()
        self.begin()
        play(job("TA", 0, 100, 2, begin="dropped"))
        self.watch()
        self.assertBlind()
        play([Step(0, "CDM", "end", 1)])
        self.assertExact()

    @quick("6.12")
    def test_work_of_an_unknown_type_is_flagged_until_it_ends(self):
        self.load_awake()
        self.begin("FUTURE")
        self.watch()
        self.assertBlind()
        play([Step(0, "FUTURE", "end", 1)])
        self.assertExact()

    def test_tracing_that_is_off_is_flagged_at_once(self):
        self.start(tracing=0)
        play(FRAME)
        self.pmu.wait_for_state("suspended")
        self.assertGreater(self.group.read()[LOST], 0)
        self.begin()
        self.assertBlind()

    def test_one_job_after_tracing_was_turned_off_is_flagged(self):
        self.load_awake()
        self.watch()
        write(TRACING, 0)
        time.sleep(DELAY / 1e9)
        play(FRAME)
        wait_until(lambda: self.group.read()[LOST], "the interrupt to be left unexplained")

    def test_a_long_job_after_tracing_was_turned_off_is_marked_while_it_runs(self):
        self.start()
        self.assertExact()
        self.pmu.wait_for_state("suspended")
        write(TRACING, 0)
        self.begin()
        time.sleep(DELAY / 1e9)
        self.assertEqual(self.marked(), set(BUSY))

    def test_interrupts_as_the_gpu_winds_down_are_not_flagged(self):
        def attempt():
            play(FRAME)
            lost = self.group.read()[LOST]
            for _ in range(3):
                write(FILES / "control", "interrupt")
            self.group.read()
            return lost

        self.load_awake()
        self.watch()
        lost = self.within(LATENCY, attempt)
        time.sleep(2 * DELAY / 1e9)
        self.assertEqual(self.group.read()[LOST], lost)

    def test_a_job_whose_start_was_lost_in_a_gap_is_marked_while_it_runs(self):
        self.load_awake()
        play([Step(0, "CDM", "begin", 1, "dropped"), *job("TA", 100, 200, 2)])
        self.assertIn(COMPUTE, self.marked())
        time.sleep(LONGEST_WORK_US / 1e6)
        self.assertIn(COMPUTE, self.marked())
        play([Step(0, "CDM", "end", 1)])
        self.assertEqual(self.marked(), set())

    def test_work_of_an_unknown_type_does_not_mark_any(self):
        def attempt():
            self.begin("FUTURE")
            marked = self.marked()
            play([Step(0, "FUTURE", "end", 1)])
            return marked

        self.load_awake()
        self.assertEqual(self.within(LONGEST_WORK_US * US, attempt), set(BUSY) - {ANY})

    @quick("6.12")
    def test_tracing_that_is_turned_off_is_flagged_until_it_is_back(self):
        self.load_awake()
        self.watch()
        self.assertExact()
        write(TRACING, 0)
        self.assertGreater(self.measure(FRAME, 50, batch_us=1000)[0][LOST], 0)
        # The driver has let go of the GPU, so 0 is right.
        self.assertEqual(self.marked(), set())
        event = self.keep(self.pmu.open(COMPUTE, read_format=TIMES))
        self.begin()
        first = event.times()
        self.assertBlind()
        self.assertEqual((event.times() - first).running, 0)
        play([Step(0, "CDM", "end", 1)])
        write(TRACING, 1)
        play(FRAME)
        self.assertExact()


class RandomFaults(GuestCase, RightOrMarkedAtRest):
    kernels = ("6.1", "6.12", "newest")
    # A row can be off by the delay, so it must be longer than that to show anything.
    ROWS = {"interval_ms": 500, "slack": DELAY}

    def setUp(self):
        super().setUp()
        for module in (DRIVER, BACK_END):
            modprobe(module)
        name = wait_for_pmu(DEVICE).name
        self.rates = {f"{name}/{COMPUTE}/": 1, f"{name}/{ANY}/": 1, f"{name}/{COPY}/": 0}

    def for_two_rows(self, load, spoil):
        """Returns a fault that spoils the job which then runs for longer than two rows."""
        def fault(dice):
            with load.lock:
                spoil()
                time.sleep(dice.uniform(1, 1.3))
        return fault

    def test_a_run_with_no_fault_is_not_marked_but_for_its_end(self):
        self.keep(SteadyLoad())
        totals, intervals = self.watch(self.rates, lambda: time.sleep(2), interval_ms=500)
        self.assertEqual([row for row in intervals if row.marked and row.time < intervals[-1].time],
                         [])
        self.assertRightOrMarked(totals + intervals, self.rates, 0.01, DELAY)

    def test_rows_under_load_are_right_or_marked(self):
        def reload():
            rmmod(BACK_END)
            modprobe(BACK_END)
            play(job("NULL", 0, 0))

        def begin_untraced():
            write(TRACING, 0)
            for _ in range(40):
                load.next_job()
            write(TRACING, 1)
            play(job("NULL", 0, 0))

        load = self.keep(SteadyLoad())
        spoilers = (reload, begin_untraced, lambda: load.next_job(begin="dropped"),
                    lambda: load.next_job(end="dropped"),
                    lambda: load.next_job(skew=3_600_000_000))
        self.check_random_faults(self.rates, [self.for_two_rows(load, each) for each in spoilers],
                                 calm=0.8, **self.ROWS)

    def test_rows_at_rest_are_right_or_marked(self):
        def lose_an_end_and_rest(dice):
            play(job(dice.choice(("CDM", "TDM")), 0, 500, 1,
                     end=dice.choice(("silent", "dropped"))))
            time.sleep(dice.uniform(0.3, 0.6))
            write(POWER, "auto")
            wait_for_pmu(DEVICE).wait_for_state("suspended")
            write(POWER, "on")

        write(POWER, "on")
        self.check_faults_at_rest(self.rates, [lose_an_end_and_rest], lambda: truth()[ANY])


class Clocks(PowerVRCase):
    """Release 23.3 stamps events with CLOCK_MONOTONIC, and others with sched_clock()."""

    def check_clock(self):
        # These suspend in between, which must not be taken to have ended any work.
        for _ in range(3):
            self.assertExact()
            self.pmu.wait_for_state("suspended")

        # Open work counts on by the clock, so a wrong one shows here.
        self.keep_awake()

        def attempt():
            before, earliest = self.group.read(), time.monotonic_ns()
            play([Step(0, "CDM", "begin", 1)])
            latest = time.monotonic_ns()
            time.sleep(0.4)
            least = time.monotonic_ns() - latest - DELAY
            counted = since(self.group.read(), before)
            most = time.monotonic_ns() - earliest
            play([Step(0, "CDM", "end", 1)])
            return least, counted, most

        least, counted, most = self.within(LONGEST_WORK_US * US, attempt)
        write(POWER, "auto")
        self.assertBetween(least, counted[COMPUTE], most)
        self.assertEqual(counted[LOST], 0)

    def test_the_guests_own_monotonic_clock(self):
        self.start(clock="mono")
        self.check_clock()

    @quick("6.12")
    def test_the_guests_own_raw_clock(self):
        self.start(clock="mono_raw")
        self.check_clock()

    def check_offsets(self, clock):
        """The offset grows while events are open, as it does with each system sleep."""
        offsets_us = (-500_000, -5000, 5000, 2_000_000, 3_600_000_000)
        self.start(back_end="shifted_powervr", clock=clock, sched_ahead_us=offsets_us[0])
        for offset_us in offsets_us:
            with self.subTest(offset_us=offset_us):
                write(PARAMETERS / "sched_ahead_us", offset_us)
                self.check_clock()

    def test_monotonic_stamps_while_sched_clock_moves_away(self):
        self.check_offsets("mono")

    def test_sched_clock_stamps_while_it_moves_away(self):
        self.check_offsets("sched")


class Streams(PowerVRCase):
    """What the firmware may send. Where that is not known, each way is here."""

    def assertFlagged(self, steps, intact_us, **options):
        """The counts are flagged, keep the work that the fault spared and add no idle time."""
        counted, true = self.measure(steps, **options)
        self.assertGreaterEqual(counted[ANY], intact_us * US)
        self.assertGreater(counted[LOST], 0)
        for event in BUSY:
            self.assertLessEqual(counted[event], true[event], event)

    def test_perf_record_periods_add_up(self):
        self.load()
        pmu = wait_for_pmu(DEVICE)
        # The sleep's timer expires after the one that turns the last batch into a sample.
        shell = (perf.echo(script(FRAME, 300), FILES / "control")
                 + f"; taskset -c {pmu['cpumask']} sleep 0.01")
        path = self.on_time(lambda: perf.record(f"gpu_pmu/{RENDER}/", shell))
        self.assertEqual(sum(perf.periods(path)), 300 * 642 * US)

    def test_groups_are_unions_whatever_overlaps(self):
        self.start()
        for seed in range(10):
            chance, steps = random.Random(seed), []
            for master in (["TA"], ["3D", "3DSPM", "TQ3D"], ["CDM"], ["TQ2D", "TDM"], ["RTU"]):
                times = sorted(chance.choices(range(0, 5000, 50), k=8))
                for start, stop in zip(times[::2], times[1::2]):
                    steps += job(chance.choice(master), start, stop, len(steps))
            with self.subTest(seed=seed):
                self.assertExact(steps, 3, round_us=5000, batch_us=chance.randrange(300, 9000))

    def test_the_tiler_pauses_for_a_partial_render(self):
        self.start()
        counted = self.assertExact([Step(0, "TA", "begin"), Step(100, "PMOOM_TAPAUSE", "end"),
                                    *job("3DSPM", 150, 350), Step(400, "PMOOM_TARESUME", "begin"),
                                    Step(450, "TA", "end"), *job("3D", 500, 800)], 10)
        self.assertEqual((counted[GEOMETRY], counted[FRAGMENT]), (1500 * US, 5000 * US))

    def test_starts_that_overlap_on_one_master(self):
        self.start()
        for name, steps in {"pipelined": job("3D", 0, 400) + job("3D", 300, 700, 1),
                            "two types": job("3D", 0, 400) + job("TQ3D", 300, 700, 1),
                            "back to back": job("TA", 0, 300) + job("TA", 300, 700, 1)}.items():
            with self.subTest(name):
                self.assertEqual(self.assertExact(steps, 10)[ANY], 7000 * US)

    def test_starts_that_overlap_and_end_out_of_order(self):
        """Until its end comes, the older job looks like one that will get none."""
        self.start()
        self.assertFlagged(job("CDM", 0, 700) + job("CDM", 300, 400, 1), 400)
        self.assertExact()

    def test_preempted_work_with_an_end_event(self):
        self.start()
        self.assertExact(job("3D", 0, 200) + job("3D", 250, 400, 1) + job("3D", 450, 700))

    def test_preempted_work_without_an_end_event(self):
        self.start()
        self.keep_awake()
        counted, true = self.measure(job("3D", 0, 200, end="silent") + job("3D", 250, 400, 1)
                                     + job("3D", 450, 700))
        self.assertEqual(counted[LOST], 1)
        # Nothing tells when the first job stopped, so the pause after it may count.
        self.assertBetween(true[FRAGMENT], counted[FRAGMENT], true[FRAGMENT] + 50 * US)
        self.assertExact()

    def test_reset_work_without_an_end_event_before_a_suspend(self):
        self.start()
        play(job("3D", 0, 200, end="silent"))
        self.pmu.wait_for_state("suspended")
        play(job("TA", 0, 100))
        self.assertEqual(self.group.read(), {**counts(100, GEOMETRY, RENDER, ANY), LOST: 1})
        self.assertExact()

    def test_reset_work_without_an_end_event_and_nothing_after_it(self):
        self.start()
        play(job("3D", 0, 200, end="silent"))
        self.pmu.wait_for_state("suspended")
        time.sleep(DELAY / 1e9)
        self.assertEqual(self.group.read(), {**NOTHING, LOST: 1})

    def test_reset_work_without_an_end_event_on_a_gpu_that_stays_awake(self):
        self.start()
        write(POWER, "on")
        play(job("CDM", 0, 200, end="silent"))

        def flagged():
            play(FRAME, 100)
            counted = self.group.read()
            if not counted[LOST]:
                self.assertLessEqual(counted[COMPUTE], LONGEST_WORK_US * US)
            return counted[LOST]
        wait_until(flagged, "the open job to be overdue")
        self.assertBlind()
        # Only the end of later work on its data master shows that it is over.
        play(job("CDM", 0, 100, 1))
        self.assertExact()

    def test_a_long_job_counts_in_full(self):
        self.start()
        length = LONGEST_WORK_US + 200_000
        counted, true = self.within(
            OVERDUE_SECONDS * 1000 * MS,
            lambda: self.measure(job("CDM", 0, length), 1, round_us=length))
        self.assertEqual(true[COMPUTE], length * US)
        self.assertEqual(counted, true)

    def test_work_that_hangs_on_a_gpu_that_stays_awake(self):
        self.start()
        write(POWER, "on")
        play([Step(0, "3D", "begin")])
        wait_until(lambda: self.group.read()[LOST], "the job to be overdue")
        self.assertBlind()
        self.assertGreater(self.group.read()[ANY], LONGEST_WORK_US * US - DELAY)

    def test_a_start_stamped_long_ago(self):
        # A suspend between the two times would give the start away.
        self.start_without_runtime_pm()
        self.keep_awake()
        self.assertFlagged([Step(0, "3D", "begin", skew=-(OVERDUE_SECONDS + 1) * 1_000_000),
                            Step(500, "3D", "end"), *job("TA", 600, 700, 1)], 100)
        self.assertExact()

    def test_an_end_without_a_start_counts_nothing(self):
        self.start()
        for end in (Step(50, "CDM", "end", 1, "spurious"), Step(250, "3D", "end", 2, "spurious")):
            counted, true = self.measure([end, *FRAME])
            self.assertEqual(counted, {**true, LOST: 1})

    def test_work_that_began_before_the_back_end_loaded(self):
        def attempt():
            play([Step(0, "3D", "begin")])
            modprobe(BACK_END)
            self.pmu = wait_for_pmu(DEVICE)
            # This shows that tracing is on, and that the compute master has no older work.
            play(job("CDM", 0, 100, 1))
            marked = self.marked()
            play([Step(0, "3D", "end")])
            marked_afterwards = self.marked()
            rmmod(BACK_END)
            return marked, marked_afterwards

        modprobe(DRIVER)
        write(POWER, "on")
        self.assertEqual(self.within(LONGEST_WORK_US * US, attempt), (set(BUSY) - {COMPUTE}, set()))

    def test_loading_beside_an_idle_gpu_that_is_awake_marks_nothing(self):
        modprobe(DRIVER)
        write(POWER, "on")
        modprobe(BACK_END)
        self.watch()
        self.assertEqual(self.marked(), set())
        self.assertExact()

    def test_work_that_ended_while_no_event_was_open(self):
        self.start()
        write(POWER, "on")
        play([Step(0, "3D", "begin")])
        self.group.close()
        play([Step(0, "3D", "end")])
        self.watch()
        self.assertEqual(self.group.read(), NOTHING)
        self.assertExact()

    def test_a_batch_that_arrives_after_the_suspend(self):
        def attempt():
            write(POWER, "on")
            first, true = self.group.read(), truth()
            # The job's start arrives in time, and its end does not.
            play([*job("CDM", 0, 100, 1), Step(900, "TDM", "begin", 4)])
            play([Step(0, "TDM", "end", 4), *job("TA", 100, 300, 2)], batch_us=0)
            write(POWER, "auto")
            self.pmu.wait_for_state("suspended")
            meanwhile = since(self.group.read(), first)
            write(FILES / "control", "fetch")
            return meanwhile, since(self.group.read(), first), since(truth(), true)

        self.start()
        meanwhile, counted, true = self.within(LATENCY, attempt)
        self.assertEqual(meanwhile[ANY], 100 * US)
        self.assertEqual(counted, {LOST: 0, **{name: true[name] for name in BUSY}})
        self.assertEqual(self.pmu["state"], "suspended")

    def test_a_ring_that_overflows_is_flagged(self):
        self.start()
        # The last batch has only 50 rounds, which fit into the ring.
        self.assertFlagged(EVERY_MASTER + job("TDM", 0, 990, 3), 49 * 990, rounds=150,
                           batch_us=100_000)
        self.assertExact()

    def test_timestamps_that_go_wrong(self):
        """The driver converts them through a table that it can overwrite too soon."""
        self.start()
        for name, skew in {"past": -50_000, "future": 3_600_000_000}.items():
            with self.subTest(name):
                self.assertFlagged([*job("TA", 0, 100, 1), Step(200, "3D", "begin"),
                                    Step(500, "3D", "end", skew=skew)], 100)
                self.assertExact()

    def test_a_small_step_back_in_time_counts_nothing_twice(self):
        self.start()
        self.assertExact([*job("TA", 0, 300), Step(300, "3D", "begin", skew=-20),
                          Step(500, "3D", "end")])

    def test_work_of_an_unknown_type_is_in_no_group_but_any(self):
        self.start()
        for _ in range(2):
            counted, _ = self.measure(job("FUTURE", 0, 250) + job("TA", 200, 300, 1))
            self.assertEqual(counted, {**counts(100, GEOMETRY, RENDER), ANY: 300 * US, LOST: 1})
        self.assertEqual(len(self.logged('unknown type "FUTURE"')), 1)


class Lifetime(PowerVRCase):
    def assertRefused(self, reason):
        wait_until(lambda: self.logged(reason), f"a line about {reason}")
        play(FRAME)
        self.assertEqual((attached_pmus(), truth()["probed"]), ([], 0))
        self.assertEqual(len(self.logged(reason)), 1)

    def test_without_hardware_it_registers_nothing(self):
        modprobe(BACK_END)
        rmmod(BACK_END)
        self.assertEqual((all_pmus(), self.logged("powervr")), ([], []))

    def test_the_back_end_loads_before_the_driver(self):
        modprobe(BACK_END)
        modprobe(DRIVER)
        self.watch()
        self.assertExact()

    def test_a_driver_without_the_gpu_id(self):
        self.start("model_pvrsrvkm_old")
        self.assertExact(EVERY_MASTER + job("3D", 500, 900, 3))
        counted, _ = self.measure(job("CDM", 0, 100, end="dropped") + job("CDM", 500, 600, 1))
        self.assertEqual(counted, {**counts(100, COMPUTE, RENDER, ANY), LOST: 1})
        self.keep_awake()
        play([Step(0, "CDM", "begin", 1)], batch_us=0)
        time.sleep(DELAY / 1e9)
        self.assertBlind()

    def test_a_driver_without_the_tracepoints(self):
        self.load("model_pvrsrvkm_mute")
        self.assertRefused("lacks the tracepoint rogue_sched_switch")

    def test_a_driver_with_an_unknown_prototype(self):
        self.load("model_pvrsrvkm_odd")
        self.assertRefused("rogue_sched_switch has unknown arguments")

    def test_another_module_with_the_same_tracepoints(self):
        for order in ((NAMESAKE, DRIVER), (DRIVER, NAMESAKE)):
            with self.subTest(order):
                for module in (*order, BACK_END):
                    modprobe(module)
                self.watch()
                self.assertEqual(read(f"/sys/module/{NAMESAKE}/parameters/probed"), "0")
                self.assertExact()
                rmmod(NAMESAKE)
                self.assertExact()
                self.group.close()
                rmmod(BACK_END, DRIVER)

    def test_another_module_does_not_make_up_for_missing_tracepoints(self):
        modprobe(NAMESAKE)
        self.load("model_pvrsrvkm_mute")
        self.assertRefused("lacks the tracepoint rogue_sched_switch")
        self.assertEqual(read(f"/sys/module/{NAMESAKE}/parameters/probed"), "0")

    def test_two_gpus(self):
        self.load(gpus=2)
        self.assertRefused("two pvrsrvkm GPUs")

    def test_a_platform_without_runtime_pm_or_a_listed_interrupt(self):
        self.start_without_runtime_pm(has_irq=0)
        self.keep_awake()
        self.assertEqual(self.pmu["unseen"], "work-after-tracing-stops")
        asleep = self.keep(self.pmu.open("suspended-time"))
        self.assertExact()
        self.assertEqual((self.pmu["state"], asleep.read()), ("active", 0))
        self.assertNotIn("interrupts", self.pmu.events())

    def test_suspended_time_counts_only_while_suspended(self):
        self.start()
        asleep = self.keep(self.pmu.open("suspended-time"))
        self.assertExact()
        self.pmu.wait_for_state("suspended")
        began, before = time.monotonic_ns(), asleep.read()
        time.sleep(0.05)
        self.assertBetween(49 * MS, asleep.read() - before, time.monotonic_ns() - began)

        write(POWER, "on")
        self.pmu.wait_for_state("active")
        before = asleep.read()
        self.assertExact()
        self.assertEqual(asleep.read(), before)

    def test_work_is_followed_without_events_and_without_a_work_item(self):
        self.load()
        wait_for_pmu(DEVICE)
        self.assertEqual(truth()["probed"], 3)

        tracing = Path("/sys/kernel/tracing")
        switch = tracing / "events/workqueue/workqueue_execute_start/enable"
        write(switch, 1)
        self.addCleanup(write, switch, 0)

        def has_run():
            text = read(tracing / "trace")
            (tracing / "trace").write_text("")
            return "hint_if_silent" in text

        self.keep_awake()
        play(FRAME, 100)
        time.sleep(1.2)
        self.assertFalse(has_run())
        self.watch()
        time.sleep(1.2)
        wait_until(has_run, "the work item to run")
        self.group.close()
        has_run()
        time.sleep(1.2)
        self.assertFalse(has_run())

    @quick("6.12")
    def test_events_stay_open_while_things_go_and_return(self):
        self.start()
        ways = {"unbind": (lambda: write(BINDING / "unbind", DEVICE),
                           lambda: write(BINDING / "bind", DEVICE)),
                "driver": (lambda: rmmod(DRIVER), lambda: modprobe("model_pvrsrvkm_old")),
                "back end": (lambda: rmmod(BACK_END), lambda: modprobe(BACK_END))}
        for name, (go, come) in ways.items():
            with self.subTest(name):
                self.assertExact()
                before = self.group.read()
                go()
                self.assertEqual(self.pmu["state"], "detached")
                after = self.group.read()
                self.assertEqual({**after, LOST: 0}, {**before, LOST: 0})
                self.assertGreater(after[LOST], before[LOST])
                self.assertGreater(self.group.read()[LOST], after[LOST])
                come()
                self.assertEqual(wait_for_pmu(DEVICE).name, self.pmu.name)
                wait_until(lambda: self.group.read() == self.group.read(), "the flags to end")
        self.assertExact()

    def test_the_back_end_unloads_amid_work(self):
        self.start()
        with ThreadPoolExecutor() as pool:
            work = pool.submit(play, EVERY_MASTER, 1000, batch_us=200)
            wait_until(lambda: self.group.read()[ANY], "the work to start")
            rmmod(BACK_END)
            work.result()
        self.assertEqual(truth()["probed"], 0)
        # Open work counts on if a stall of the guest holds up its end event.
        overrun = max(0, truth()["latency"] - LATENCY)
        self.assertBetween(1, self.group.read()[ANY], truth()[ANY] + overrun)

    def test_tracing_that_is_off_is_reported_once(self):
        self.start(tracing=0)
        time.sleep(SILENCE_SECONDS)
        self.assertEqual((self.group.read(), self.logged("EnableFTraceGPU")), (NOTHING, []))

        began = time.monotonic()
        write(POWER, "on")
        play(FRAME, 100)
        wait_until(lambda: self.group.read()[LOST] and self.logged("EnableFTraceGPU"), "the hint")
        self.assertGreater(time.monotonic() - began, 1.5)
        time.sleep(SILENCE_SECONDS)
        self.assertEqual(self.group.read()[ANY], 0)
        self.assertEqual(len(self.logged("EnableFTraceGPU")), 1)

        write(TRACING, 1)
        # The silence is flagged until an event ends it.
        play(FRAME)
        self.assertExact()

    def test_tracing_that_is_off_shows_under_short_bursts_too(self):
        self.start(tracing=0)

        def flagged():
            play(FRAME, 100)
            self.pmu.wait_for_state("suspended")
            return self.group.read()[LOST]
        wait_until(flagged, "the silence to be flagged")

    def test_an_idle_gpu_that_has_sent_events_is_not_reported(self):
        self.start()
        self.assertExact()
        write(POWER, "on")
        time.sleep(SILENCE_SECONDS)
        self.assertEqual((self.group.read()[LOST], self.logged("EnableFTraceGPU")), (0, []))
