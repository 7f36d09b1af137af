# SPDX-License-Identifier: GPL-2.0
"""The Intel back end against its model, which warns at any access that breaks a rule."""

import contextlib
import errno
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

from harness import intel, perf
from harness.case import (ALL_KERNELS, MS, GuestCase, loaded_modules, modprobe, quick, read, rmmod,
                          run, since, wait_until)
from harness.intel import (BATTLEMAGE, DG2, JUNK, KEPT, LUNAR_LAKE, METEOR_LAKE, PONTE_VECCHIO,
                           TIGER_LAKE, ZEROED, product)
from harness.marks import RightOrMarked, lasting
from harness.pmu import TIMES, all_pmus, attached_pmus
from harness.sleep import system_sleep
from harness.stalls import need_time_below, repeat_if_stalled

BUSY = RENDER, COPY, MEDIA, ANY = ("render-group-busy", "copy-group-busy", "media-group-busy",
                                   "any-engine-group-busy")
ALWAYS = {RENDER, COPY, ANY, "suspended-time", "resets", "lost-samples"}
RAW = 1 << 8
# One count, in ns: by default, and at each usual value of RPM_CONFIG0.
TICK = 1280
TICKS = {0x04: Fraction(4000, 3), 0x0e: Fraction(2500, 3), 0x14: Fraction(2500, 3), 0x1c: TICK}
# The register that shows RC6 moved between these two.
BOTH_LAYOUTS = (TIGER_LAKE, METEOR_LAKE)


class IntelCase(GuestCase):
    kernels = tuple(kernel for kernel in ALL_KERNELS if kernel != "arm64")

    def setUp(self):
        super().setUp()
        modprobe("model_intel")

    def load(self, **parameters):
        modprobe("trapped_intel", **parameters)

    def plug(self, settings, number=0, **changes):
        gpu = self.keep(intel.Gpu(number, **{**settings, **changes}))
        gpu.bind()
        return gpu

    @contextlib.contextmanager
    def variant(self, settings, **changes):
        """A subtest with its own unbound GPU."""
        with self.subTest(device=hex(settings["device"]), **changes), \
                contextlib.closing(intel.Gpu(0, **{**settings, **changes})) as gpu:
            yield gpu

    @contextlib.contextmanager
    def counting(self, gpu):
        """Binds the GPU, and gives a group of all its events."""
        gpu.bind()
        with contextlib.closing(gpu.pmu().group()) as events:
            yield events

    @staticmethod
    def work(gpu, **options):
        """Work that gives each of the four counters a different time."""
        gpu.run(render=100 * TICK, copy=20 * TICK, **options)
        gpu.run(media=300 * TICK, copy=50 * TICK, **options)

    def assertBusy(self, counts, truth, tick=TICK):
        """Each time is short of the truth by less than a count, and idle is exactly 0."""
        self.assertTrue(truth[ANY] or truth[MEDIA], "the model did no work")
        # Xe2 has one counter, and gives all work as render.
        if ANY not in counts and COPY not in counts:
            truth = {**truth, RENDER: truth[ANY]}
        for event in set(BUSY) & set(counts):
            self.assertTrue(truth[event] - tick - 1 < counts[event] <= truth[event]
                            and counts[event] >= 0, f"{event}: {counts} against {truth}")

    def assertClean(self, counts, truth, tick=TICK):
        self.assertBusy(counts, truth, tick)
        self.assertEqual((counts["resets"], counts["lost-samples"]), (0, 0))

    def assertNoSpike(self, counts, truth):
        for event in set(BUSY) & set(counts):
            self.assertLessEqual(counts[event], truth[event], event)

    def assertBlind(self, events):
        """Any two reads differ in lost-samples, however close together they are."""
        lost = [events.read()["lost-samples"] for _ in range(10)]
        self.assertEqual(lost, sorted(set(lost)))

    def assertCountsOn(self, gpu, events):
        """Whatever came before, new work counts exactly and raises no flag."""
        counts, truth = events.read(), gpu.truth()
        self.work(gpu)
        self.assertClean(since(events.read(), counts), since(gpu.truth(), truth))

    def assertCountsFromZero(self, gpu, events):
        """Small counters count exactly, and are flagged only until they outgrow a poll."""
        def is_clean():
            first, truth = events.read(), gpu.truth()
            gpu.run(render=4000 * TICK, copy=TICK, media=2 * TICK)
            counts = since(events.read(), first)
            self.assertBusy(counts, since(gpu.truth(), truth))
            self.assertEqual(counts["resets"], 0)
            return not counts["lost-samples"]

        # The back end allows for a second between two reads, however long the guest stalls.
        self.assertTrue(any(is_clean() for _ in range(200)))

    def watch(self, gpu, *names):
        """Opens events by themselves. Returns a function that gives their times since its last."""
        events = {name: self.keep(gpu.pmu().open(name, read_format=TIMES)) for name in names}
        last = {name: event.times() for name, event in events.items()}

        def interval():
            before = dict(last)
            last.update({name: event.times() for name, event in events.items()})
            return since(last, before)
        return interval


class Headline(IntelCase):
    @quick("6.12")
    def test_perf_reads_34_counts_as_43520_ns(self):
        gpu = self.plug(TIGER_LAKE)
        self.load()
        pmu = gpu.pmu()
        self.assertEqual((pmu["method"], pmu["state"]), ("counter", "active"))
        before = gpu.truth()["render-register"]
        counts = perf.stat([*BUSY, "lost-samples"], gpu.shell(render=43_520, media=44_800))
        self.assertEqual(gpu.truth()["render-register"] - before, 34)
        self.assertEqual(counts, {RENDER: 43_520, COPY: 0, MEDIA: 44_800, ANY: 44_800,
                                  "lost-samples": 0})

    @quick("6.12")
    def test_shipped_module_maps_two_tiles_as_two_pmus(self):
        gpu = self.plug(PONTE_VECCHIO, in_ram=1, after_d3=KEPT, first_count=2**32 - 500)
        modprobe("gpu_pmu_intel")
        pmus = [gpu.pmu(tile) for tile in (0, 1)]
        self.assertEqual(len(all_pmus()), 2)
        self.assertEqual([pmu.events() for pmu in pmus],
                         [ALWAYS | {MEDIA, "interrupts"}, ALWAYS | {MEDIA}])

        # A poll that met the any-engine counter at 0 would flag it, so that one wraps first.
        for tile in (0, 1):
            gpu.run(media=600 * TICK, tile=tile)
        before = [gpu.truth(tile) for tile in (0, 1)]

        groups = [self.keep(pmu.group()) for pmu in pmus]
        names = ["gpu_pmu", *(pmu.name for pmu in pmus)]
        rows = perf.stat_rows([f"{name}/{RENDER}/" for name in names],
                              gpu.shell(render=1000 * TICK, copy=700 * TICK) + ";"
                              + gpu.shell(render=600 * TICK, media=900 * TICK, tile=1),
                              "--no-scale")
        self.assertEqual({row[2].split("/")[0]: int(row[0]) for row in rows},
                         dict(zip(names, (1600 * TICK, 1000 * TICK, 600 * TICK))))

        gpu.suspend()
        for tile, events in enumerate(groups):
            self.work(gpu, tile=tile)
            counts = events.read()
            self.assertBusy(counts, since(gpu.truth(tile), before[tile]))
            self.assertEqual(counts["resets"], 0)

    def test_each_crystal_has_no_drift_over_a_wrap(self):
        self.load()
        for rpm_config0, tick in TICKS.items():
            with self.variant(DG2, rpm_config0=rpm_config0, first_count=2**32 - 2000) as gpu, \
                    self.counting(gpu) as events:
                for _ in range(100):
                    gpu.run(render=50_021, copy=30_011, media=70_001)
                    events.read()
                self.assertLess(gpu.truth()["render-register"], 2**31)
                self.assertBusy(events.read(), gpu.truth(), tick)
                self.assertEqual(events.read()["resets"], 0)

    @quick("6.12")
    def test_rc6_delays_work_and_loses_none(self):
        self.load()
        reads = (intel.RC6_READ_ZERO, intel.RC6_READ_LIVE, intel.RC6_READ_WAKES)
        for settings, rc6_read in itertools.product(BOTH_LAYOUTS, reads):
            with self.variant(settings, rc6_read=rc6_read) as gpu, self.counting(gpu) as events:
                self.work(gpu)
                before = events.read()
                # A poll that RC6 cuts into may read a counter. It is over after this read.
                gpu.command("idle", 0)
                events.read()
                gpu.command("idle", 0)
                settled = gpu.truth()
                self.work(gpu, verb="burst")
                wait_until(lambda: gpu.truth()["reads"] > settled["reads"] + 2, "polls")
                counts = events.read()
                self.assertEqual({**counts, "lost-samples": 0}, before)
                self.assertGreater(counts["lost-samples"], 0)
                for name in ("wakes", "counter-reads-in-rc6"):
                    self.assertEqual(gpu.truth()[name], settled[name], name)
                gpu.command("wake", 0)
                self.assertBusy(events.read(), gpu.truth())
                self.assertCountsOn(gpu, events)

    def test_d3_gives_no_spike(self):
        self.load()
        for after_d3 in (ZEROED, KEPT, JUNK):
            with self.variant(DG2, after_d3=after_d3) as gpu, self.counting(gpu) as events:
                self.work(gpu)
                gpu.suspend()
                gpu.pmu().wait_for_state("suspended")
                self.assertClean(events.read(), gpu.truth())
                self.work(gpu)
                gpu.resume()
                self.work(gpu)
                # Counters that have only just left 0 could hide a reset.
                check = self.assertBusy if after_d3 == ZEROED else self.assertClean
                check(events.read(), gpu.truth())
                self.assertCountsFromZero(gpu, events)

    @quick("6.12")
    def test_reset_gives_no_spike(self):
        self.load()
        # From the upper half, a restart is a shorter way forwards than backwards.
        for after_reset, first_count in ((KEPT, 10**9), (ZEROED, 10**9), (ZEROED, 0xf0000000)):
            with self.variant(DG2, after_reset=after_reset, first_count=first_count) as gpu, \
                    self.counting(gpu) as events:
                self.work(gpu)
                events.read()
                gpu.command("reset", 0)
                counts = events.read()
                self.assertBusy(counts, gpu.truth())
                self.assertEqual(counts["lost-samples"] > 0, after_reset == ZEROED)
                # Until they move, cleared counters look like ones without power.
                gpu.run(render=TICK)
                counts = events.read()
                # Only the one count that shows the reset may be lost.
                self.assertBusy(counts, gpu.truth(), 2 * TICK)
                self.assertEqual(counts["resets"], int(after_reset == ZEROED))
                self.assertCountsFromZero(gpu, events)


class Matching(IntelCase):
    def assertRefused(self, gpu):
        """Binding logs one line and gives no PMU, and waking up again changes neither."""
        start = len(self.log.lines())

        def lines():
            return [line for line in self.log.lines()[start:] if gpu.name in line]

        gpu.bind()
        wait_until(lines, "the refusal")
        self.assertEqual(attached_pmus(), [])
        gpu.unbind()
        self.assertEqual(len(lines()), 1, lines())
        self.assertIn("gpu_pmu", lines()[0])

    def test_without_hardware_nothing_registers(self):
        rmmod("model_intel")
        start = len(self.log.lines())
        modprobe("gpu_pmu_intel")
        self.assertEqual(all_pmus(), [])
        rmmod("gpu_pmu_intel")
        self.assertEqual([line for line in self.log.lines()[start:] if "intel" in line], [])

    def test_known_devices(self):
        families = (
            (1200, None, "9a40 9a49 9a60 9a68 9a70 9a78 4c8a 4c8b 4c90 4c9a"),
            (1200, None, "4680 4682 4690 4692 46a6 46a8 46d0 46d1 a780 a788 a720 a7a0 a7a1"),
            (1200, None, "9af8 4c80 46a3 46aa 4693 46d4 a7a8 a7ad"),
            (1210, None, "4905 4909"),
            (1255, None, "5690 5697 56a0 56a6 56b0 56b3 56ba 56bf 56c0 56c2"),
            (1260, None, "0b69 0b6e 0bd4 0bdb 0be5"),
            (1270, 1300, "7d40 7d45 7d55 7d60 7dd5"),
            (1274, 1300, "7d41 7d51 7d67 7dd1 b640"),
            # Which version goes with which name is unverified.
            (1271, 1300, "7d40 7d51"), (1274, 1300, "7d55"), (1270, 1300, "7d67"),
            (2004, 2000, "6420 64a0 64b0"),
            (2001, 1301, "e202 e20b e20c e20d e212 e216"),
            (2002, 1301, "e220 e223"),
        )
        self.load(xe2=1)
        drivers = itertools.cycle(("i915", "xe"))
        for graphics, media, devices in families:
            for device in devices.split():
                driver = "xe" if graphics > 2000 else next(drivers)
                with self.variant(product(int(device, 16), graphics, media, driver)) as gpu, \
                        self.counting(gpu) as events:
                    absent = {COPY, MEDIA, ANY} if graphics > 2000 else {MEDIA} if media else set()
                    self.assertEqual(set(events.names), {*ALWAYS, MEDIA, "interrupts"} - absent)
                    self.assertEqual(gpu.pmu()["unseen"], "media-engines" if media else "")
                    self.assertEqual(len(attached_pmus()), 1)
                    self.assertCountsOn(gpu, events)

    def test_refused_products_get_one_line_and_no_pmu(self):
        self.load()
        for settings, changes in (
                (product(0x1912, 900), {}),
                (product(0xb080, 3000, 3000, "xe"), {}),
                (LUNAR_LAKE, {}),
                (BATTLEMAGE, {}),
                (METEOR_LAKE, {"gmd_id": intel.gmd_id(3000)}),
                (METEOR_LAKE, {"gmd_id": 0}),
                (TIGER_LAKE, {"function": intel.VIRTUAL_ON_HOST}),
                (TIGER_LAKE, {"function": intel.VIRTUAL_IN_GUEST}),
                (METEOR_LAKE, {"function": intel.VIRTUAL_IN_GUEST}),
                (TIGER_LAKE, {"all_ones": 1}),
                (PONTE_VECCHIO, {"tiles": 1}),
                *((DG2, {"rpm_config0": code << 3 | 4}) for code in range(4, 8))):
            with self.variant(settings, **changes) as gpu:
                self.assertRefused(gpu)

    def test_another_drivers_gpu_is_left_alone(self):
        other = self.plug(DG2, driver="vfio-pci")
        ours = self.plug(TIGER_LAKE, 1)
        self.load()
        ours.pmu()
        rmmod("trapped_intel")
        self.assertEqual([pmu["gpu_device"] for pmu in all_pmus()], [ours.name])
        self.assertEqual(other.truth()["reads"], 0)

    def test_two_gpus_count_apart(self):
        gpus = (self.plug(METEOR_LAKE, rpm_config0=0x14),
                self.plug(DG2, 1, driver="xe", after_d3=KEPT))
        self.load()
        groups = [self.keep(gpu.pmu().group()) for gpu in gpus]
        self.assertErrno(errno.ENOENT, gpus[0].pmu().open, gpus[1].pmu().config(MEDIA))
        gpus[1].suspend()
        gpus[0].run(render=3 * MS)
        self.work(gpus[1])
        gpus[0].command("interrupt", 7)
        gpus[1].command("interrupt", 1000)
        for gpu, events, interrupts in zip(gpus, groups, (7, 1000)):
            self.assertClean(events.read(), gpu.truth())
            self.assertEqual(events.read()["interrupts"], interrupts)

    def test_a_suspended_gpu_gets_its_pmu_when_it_next_wakes(self):
        asleep, awake = self.plug(METEOR_LAKE), self.plug(DG2, 1)
        asleep.suspend()
        before = asleep.truth()
        self.load()
        awake.pmu()
        self.assertEqual(len(all_pmus()), 1)
        self.assertEqual(asleep.truth(), before)
        asleep.resume()
        self.assertCountsFromZero(asleep, self.keep(asleep.pmu().group()))


class Counting(IntelCase):
    def test_every_clock_divider(self):
        self.load()
        for (code, hz), shift in itertools.product(
                enumerate((24_000_000, 19_200_000, 38_400_000, 25_000_000)), range(4)):
            with self.variant(DG2, rpm_config0=code << 3 | shift << 1) as gpu, \
                    self.counting(gpu) as events:
                pmu = gpu.pmu()
                with contextlib.closing(pmu.open(pmu.config(RENDER) | RAW)) as ticks:
                    gpu.run(render=20 * MS)
                    self.assertEqual(ticks.read(), (hz >> 3 - shift) // 16 // 50)
                self.assertClean(events.read(), gpu.truth(), Fraction(16 * 10**9, hz >> 3 - shift))

    def test_a_counter_may_rest_at_all_ones_and_at_zero(self):
        self.load()
        for first_count in (2**32 - 2, 2**32 - 1, 0):
            with self.variant(DG2, first_count=first_count) as gpu, self.counting(gpu) as events:
                for _ in range(4):
                    gpu.run(render=TICK)
                    self.assertNoSpike(events.read(), gpu.truth())
                self.work(gpu)
                counts = events.read()
                self.assertBusy(counts, gpu.truth())
                self.assertEqual(counts["resets"], 0)
                # Until it moves on, a 0 cannot be told from a reset or a dead counter.
                self.assertGreater(counts["lost-samples"], 0)
                self.assertCountsFromZero(gpu, events)

    def test_rc6_between_any_two_reads(self):
        self.load()
        for settings in BOTH_LAYOUTS:
            with self.variant(settings) as gpu, self.counting(gpu) as events:
                for after, length in itertools.product(range(12), range(1, 8)):
                    gpu.run(render=3 * TICK, copy=TICK, media=5 * TICK)
                    gpu.command("nap", 0, after, length)
                    while gpu.truth()["nap-reads"]:
                        events.read()
                self.assertGreater(gpu.truth()["counter-reads-in-rc6"], 0)
                self.assertBusy(events.read(), gpu.truth())
                self.assertEqual(events.read()["resets"], 0)

    def test_an_unknown_sleep_state_is_not_awake(self):
        self.load()
        for settings, state in ((TIGER_LAKE, 4), (TIGER_LAKE, 1), (METEOR_LAKE, 1),
                                (METEOR_LAKE, 2)):
            with self.variant(settings, sleep_state=state) as gpu, self.counting(gpu) as events:
                self.work(gpu, verb="burst")
                self.assertEqual(events.read()[ANY], 0)
                gpu.command("wake", 0)
                self.assertBusy(events.read(), gpu.truth())

    def test_rc6_that_clears_the_counters_is_flagged(self):
        self.load()
        with self.variant(TIGER_LAKE, after_rc6=ZEROED) as gpu, self.counting(gpu) as events:
            # Later rounds do less, as much, and more than the counters held before RC6.
            for ticks in (200, 100, 100, 300):
                before = events.read()
                gpu.run(render=ticks * TICK)
                counts = events.read()
                if counts[RENDER] - before[RENDER] != ticks * TICK:
                    self.assertGreater(counts["lost-samples"], before["lost-samples"])
                self.assertNoSpike(counts, gpu.truth())
                # Only the work up to the first read after RC6 may be lost.
                gpu.run(render=TICK)
                more = since(events.read(), counts)
                self.assertEqual([more[name] for name in (*BUSY, "resets")], [TICK, 0, 0, TICK, 0])
                gpu.command("idle", 0)
                gpu.command("wake", 0)
            self.assertGreater(events.read()["resets"], 0)

    def test_a_reset_in_a_long_rc6_is_no_wrap(self):
        self.load()
        with self.variant(DG2, first_count=2**32 - 2500 * MS // TICK) as gpu, \
                self.counting(gpu) as events:
            gpu.command("idle", 0)
            # Long enough for a busy counter to have wrapped.
            time.sleep(2.6)
            gpu.command("reset", 0)
            self.work(gpu, verb="burst")
            gpu.command("wake", 0)
            counts = events.read()
            self.assertNoSpike(counts, gpu.truth())
            self.assertEqual(counts["resets"], 1)
            self.assertCountsFromZero(gpu, events)

    def test_a_reset_shows_in_counters_that_nobody_opened(self):
        gpu = self.plug(DG2, first_count=0)
        self.load()
        gpu.run(render=10 * MS, copy=10 * TICK)
        events = self.keep(gpu.pmu().group(COPY, "resets", "lost-samples"))
        gpu.command("idle", 0)
        gpu.command("reset", 0)
        gpu.run(copy=30 * TICK, verb="burst")
        gpu.command("wake", 0)
        counts = events.read()
        self.assertEqual((counts["resets"], counts["lost-samples"] > 0), (1, True))

    def test_a_reset_that_the_counters_outran_is_marked(self):
        gpu = self.plug(DG2, first_count=100)
        self.load()
        interval = self.watch(gpu, RENDER)
        gpu.command("idle", 0)
        gpu.run(render=200 * TICK, verb="burst")
        gpu.command("reset", 0)
        gpu.run(render=300 * TICK, verb="burst")
        gpu.command("wake", 0)
        times = interval()[RENDER]
        self.assertEqual((times.count, times.marked), (200 * TICK, True))

    def test_resets_alone_is_marked(self):
        gpu = self.plug(DG2)
        self.load()
        interval = self.watch(gpu, "resets")
        gpu.command("reset", 0)
        self.assertTrue(interval()["resets"].marked)

    def test_an_event_opened_in_rc6_is_marked_once_the_gt_has_worked(self):
        gpu = self.plug(TIGER_LAKE)
        self.load()
        gpu.command("idle", 0)
        interval = self.watch(gpu, RENDER, COPY)
        for work, count, marked in (
                (lambda: time.sleep(0.05), 0, False),
                (lambda: gpu.run(render=50 * MS, verb="burst"), 0, True),
                (lambda: time.sleep(0.05), 0, False),
                (lambda: gpu.command("wake", 0), 0, True),
                (lambda: gpu.run(render=100 * TICK), 100 * TICK, False)):
            work()
            times = interval()[RENDER]
            self.assertEqual((times.count, times.marked), (count, marked))
            self.assertGreater(times.running, 0.99 * times.enabled)

    def test_late_work_marks_the_row_that_lacks_it_and_the_one_that_gets_it(self):
        gpu = self.plug(TIGER_LAKE)
        self.load()
        interval = self.watch(gpu, RENDER)
        burst = 4000 * TICK
        for work, count, marked in (
                (lambda: gpu.run(render=burst, verb="burst"), 0, True),
                (lambda: time.sleep(0.05), 0, False),
                (lambda: gpu.command("wake", 0), burst, True),
                # It is late for no reader if none comes in between.
                (lambda: (gpu.run(render=burst, verb="burst"), time.sleep(0.05),
                          gpu.command("wake", 0)), burst, False)):
            work()
            times = interval()[RENDER]
            self.assertEqual((times.count, times.marked), (count, marked))

    def test_polls_catch_work_that_no_reader_saw(self):
        self.load()
        with self.variant(TIGER_LAKE) as gpu, self.counting(gpu) as events:
            self.work(gpu)
            reads = gpu.truth()["reads"]
            wait_until(lambda: gpu.truth()["reads"] > reads + 30, "a whole poll")
            gpu.command("idle", 0)
            self.assertBusy(events.read(), gpu.truth())

    def test_nothing_is_read_while_no_event_is_open(self):
        gpu = self.plug(TIGER_LAKE)
        self.load()
        gpu.pmu().group().close()
        reads = gpu.truth()["reads"]
        gpu.run(render=50 * MS)
        self.assertEqual(gpu.truth()["reads"], reads)

    def test_a_gpu_that_falls_off_the_bus_is_flagged(self):
        self.load()
        for settings in BOTH_LAYOUTS:
            with self.variant(settings) as gpu, self.counting(gpu) as events:
                self.work(gpu)
                events.read()
                gpu.set(all_ones=1)
                counts = events.read()
                self.assertEqual(self.watch(gpu, RENDER)()[RENDER].running, 0)
                self.assertBusy(counts, gpu.truth())
                self.assertGreater(counts["lost-samples"], 0)
                gpu.set(all_ones=0)
                self.assertCountsOn(gpu, events)
                self.assertBusy(events.read(), gpu.truth())

    def test_any_engine_with_and_without_the_media_gt(self):
        self.load()
        for omits, expected in ((0, 400 * TICK), (1, 150 * TICK)):
            with self.variant(METEOR_LAKE, any_omits_media=omits) as gpu, \
                    self.counting(gpu) as events:
                self.work(gpu)
                self.assertEqual(events.read()[ANY], expected)

    def test_counters_that_need_the_drivers_forcewake(self):
        self.load()
        with self.variant(TIGER_LAKE, awake_read=intel.AWAKE_READ_NEEDS_FORCEWAKE,
                          forcewake_others=1) as gpu, self.counting(gpu) as events:
            for held in (0, 1, 0, 0, 1):
                gpu.set(forcewake_others=held)
                self.work(gpu)
                counts = events.read()
                self.assertNoSpike(counts, gpu.truth())
                if held:
                    self.assertBusy(counts, gpu.truth())
                else:
                    self.assertGreater(counts["lost-samples"], 0)
            self.assertEqual(counts["resets"], 0)

    def test_counters_that_come_alive_in_the_middle_of_a_read_have_not_been_reset(self):
        self.load()
        with self.variant(TIGER_LAKE) as gpu, self.counting(gpu) as events:
            for dead_reads in range(1, len(BUSY)):
                self.work(gpu)
                events.read()
                gpu.set(dead_reads=dead_reads)
                self.assertEqual(events.read()["resets"], 0)
                self.work(gpu)
                self.assertBusy(events.read(), gpu.truth())

    def test_counters_that_only_read_zero_are_flagged(self):
        self.load(xe2=1)
        for settings, awake_read in ((TIGER_LAKE, intel.AWAKE_READ_NEEDS_FORCEWAKE),
                                     (LUNAR_LAKE, intel.AWAKE_READ_DEAD),
                                     (BATTLEMAGE, intel.AWAKE_READ_DEAD)):
            with self.variant(settings, awake_read=awake_read) as gpu, \
                    self.counting(gpu) as events:
                self.work(gpu)
                gpu.command("idle", 0)
                counts = events.read()
                self.assertEqual((counts[RENDER], counts["lost-samples"] > 0), (0, True))
                gpu.command("wake", 0)
                self.assertBlind(events)

    def test_counters_that_die_in_a_suspend_are_marked(self):
        gpu = self.plug(DG2)
        self.load()
        interval = self.watch(gpu, RENDER)
        gpu.suspend()
        gpu.set(awake_read=intel.AWAKE_READ_DEAD)
        gpu.resume()
        for _ in range(3):
            self.work(gpu)
            times = interval()[RENDER]
            self.assertEqual((times.count, times.marked), (0, True))

    def test_xe2_gives_all_its_work_as_render(self):
        self.load(xe2=1)
        for settings in (LUNAR_LAKE, BATTLEMAGE):
            with self.variant(settings) as gpu:
                gpu.bind()
                self.assertEqual(gpu.pmu().events() & set(BUSY), {RENDER})
                shell = f"{gpu.shell(render=100 * TICK)}; {gpu.shell(copy=20 * TICK)}"
                self.assertEqual(perf.stat([RENDER, "lost-samples"], shell),
                                 {RENDER: 120 * TICK, "lost-samples": 0})

    def test_counters_that_stop_working_between_two_readers_are_flagged(self):
        self.load()
        with self.variant(TIGER_LAKE) as gpu:
            with self.counting(gpu) as events:
                self.assertCountsOn(gpu, events)
            gpu.set(awake_read=intel.AWAKE_READ_NEEDS_FORCEWAKE)
            with contextlib.closing(gpu.pmu().group()) as events:
                self.work(gpu)
                self.assertBlind(events)


class AmidWork(IntelCase):
    """Watching starts while the GPU works. Each interval is right, and none needs a flag."""

    quick_kernels = ("6.12",)

    @repeat_if_stalled(10 * MS)
    def test_attaching_and_opening(self):
        """A stall can hold up the attach, during which the PMU is visible and rightly blind."""
        job = 2500 * MS
        gpu = self.plug(TIGER_LAKE)
        # A job of the model's holds the device's lock, which loading would wait for. But a
        # GPU that is suspended at load is attached when it wakes, and so amid this job.
        gpu.suspend()
        self.load()

        def run_job():
            called = time.monotonic_ns()
            gpu.run(render=job)
            return time.monotonic_ns() - job, called + job

        def timed_read(events):
            return time.monotonic_ns(), events.read(), time.monotonic_ns()

        intervals = []
        with ThreadPoolExecutor() as pool:
            began, surely_busy = time.monotonic(), pool.submit(run_job)
            for _ in range(2):
                with contextlib.closing(gpu.pmu().group(RENDER, "lost-samples")) as events:
                    reads = [timed_read(events)]
                    for seconds in (0, 0.02, 0.02):
                        time.sleep(seconds)
                        reads.append(timed_read(events))
                intervals += zip(reads, reads[1:])
            # After the job, any count down to 0 would be right.
            need_time_below(job / 1e9, began)

        start, end = surely_busy.result()
        for (outer_start, first, inner_start), (inner_end, last, outer_end) in intervals:
            self.assertBetween(min(inner_end, end) - max(inner_start, start) - TICK - 1,
                               last[RENDER] - first[RENDER], outer_end - outer_start + TICK + 1)
            self.assertEqual(last["lost-samples"], 0)


class PlainPerf(RightOrMarked, IntelCase):
    kernels = ("6.1", "6.12", "newest")
    # perf takes a row's time a moment before its count, and a stall could come in between.
    vm_options = ("--icount",)

    def setUp(self):
        super().setUp()
        self.gpu = self.plug(DG2)
        self.load()
        self.gpu.command("saturate", 0)
        name = self.gpu.pmu().name
        self.rates = {f"{name}/{RENDER}/": 1, f"{name}/{ANY}/": 1, f"{name}/{COPY}/": 0}

    def test_a_clean_run_is_not_marked(self):
        self.check_clean_run(self.rates, slack=MS)

    def test_random_faults(self):
        gpu = self.gpu

        self.check_random_faults(self.rates, (
            lambda dice: gpu.command("reset", 0),
            lasting(lambda: gpu.command("idle", 0), lambda: gpu.command("wake", 0)),
            lasting(lambda: gpu.set(all_ones=1), lambda: gpu.set(all_ones=0)),
            lasting(lambda: gpu.set(awake_read=intel.AWAKE_READ_DEAD),
                    lambda: gpu.set(awake_read=intel.AWAKE_READ_LIVE)),
            lasting(gpu.unbind, gpu.bind),
            lasting(lambda: rmmod("trapped_intel"), self.load),
        ), rounds=10, slack=MS)


class PeriodicLoad(IntelCase):
    """On a clock that counts instructions, the load keeps to its schedule."""

    kernels = ("6.1", "6.12", "newest")
    vm_options = ("--icount",)
    POLL = 5 * MS

    def burst(self, gpu, offset):
        """Keeps the GT awake for 2 ms of the next period, from the given offset on."""
        time.sleep((offset - time.monotonic_ns()) % self.POLL / 1e9)
        gpu.run(render=10 * TICK)
        time.sleep(0.002)
        gpu.command("idle", 0)

    def test_polls_do_not_lock_on_to_it(self):
        """Steady polls would miss every burst at one of the three offsets or more."""
        gpu = self.plug(TIGER_LAKE)
        self.load()
        render = self.keep(gpu.pmu().open(RENDER))
        for offset in range(0, self.POLL - MS, self.POLL // 3):
            caught = count = 0
            for _ in range(100):
                self.burst(gpu, offset)
                # This read is in RC6, so only a poll can have raised the count.
                before, count = count, render.read()
                caught += count > before
            # Two in five are expected. Chance leaves these bounds once in millions of runs.
            self.assertBetween(15, caught, 75)


class Forcewake(IntelCase):
    def test_only_private_bits_are_accepted(self):
        for bit in (0, 1, 12, 15, 16, 32, -2):
            with self.subTest(bit=bit):
                result = run("modprobe", "gpu_pmu_intel", f"forcewake_bit={bit}", check=False)
                self.assertIn("Invalid argument", result.stderr)
                self.assertNotIn("gpu_pmu_intel", loaded_modules())

    def test_reads_are_exact_in_rc6_and_the_bit_is_let_go(self):
        for bit, settings in ((2, TIGER_LAKE), (11, METEOR_LAKE), (13, LUNAR_LAKE),
                              (14, PONTE_VECCHIO)):
            self.load(forcewake_bit=bit, xe2=1)
            for awake_read in (intel.AWAKE_READ_LIVE, intel.AWAKE_READ_NEEDS_FORCEWAKE):
                with self.variant(settings, forcewake_allowed=1 << bit,
                                  awake_read=awake_read) as gpu:
                    with self.counting(gpu) as events:
                        self.work(gpu, verb="burst")
                        self.assertClean(events.read(), gpu.truth())
                        self.assertGreater(gpu.truth()["wakes"], 0)
                        gpu.suspend()
                        self.assertClean(events.read(), gpu.truth())
                        gpu.resume()
                    self.assertEqual(gpu.truth()["forcewake"], 0)
            rmmod("trapped_intel")

    def test_other_owners_bits_are_no_acknowledgement(self):
        self.load(forcewake_bit=5)
        others = 0xffff & ~(1 << 5)
        with self.variant(DG2, forcewake_allowed=1 << 5, forcewake_others=others) as gpu, \
                self.counting(gpu) as events:
            self.assertCountsOn(gpu, events)
            gpu.set(ack_lag=2**32 - 1)
            self.assertGreater(events.read()["lost-samples"], 0)

    def test_firmware_that_holds_the_same_bit(self):
        self.load(forcewake_bit=5)
        with self.variant(DG2, forcewake_allowed=1 << 5, forcewake_others=1 << 5) as gpu, \
                self.counting(gpu) as events:
            self.work(gpu)
            counts = events.read()
            self.assertNoSpike(counts, gpu.truth())
            self.assertGreater(counts["lost-samples"], 0)

    def test_a_missing_acknowledgement_is_flagged_and_the_bit_let_go(self):
        self.load(forcewake_bit=5)
        with self.variant(METEOR_LAKE, forcewake_allowed=1 << 5) as gpu:
            with self.counting(gpu) as events:
                gpu.set(ack_lag=2**32 - 1)
                self.work(gpu, verb="burst")
                self.assertGreater(events.read()["lost-samples"], 0)
                gpu.set(ack_lag=1)
                # This ends a request that a poll made while the GT did not answer.
                events.read()
                self.assertBusy(events.read(), gpu.truth())
                gpu.set(ack_lag=2**32 - 1)
                events.read()
            self.assertEqual(gpu.truth()["forcewake"], 0)

    def test_a_slow_wake_is_finished_by_the_next_poll(self):
        self.load(forcewake_bit=5)
        with self.variant(DG2, forcewake_allowed=1 << 5) as gpu:
            with self.counting(gpu) as events:
                # Each read of the acknowledgement is followed by a delay of 1 us.
                gpu.set(ack_lag=150)
                self.work(gpu, verb="burst")
                wakes = gpu.truth()["wakes"]
                wait_until(lambda: gpu.truth()["wakes"] > wakes + 1, "polls to wake the GT")
                gpu.suspend()
                self.assertBusy(events.read(), gpu.truth())
                gpu.resume()
                wait_until(lambda: gpu.truth()["forcewake"], "a poll to leave the bit set")
            self.assertEqual(gpu.truth()["forcewake"], 0)
        self.assertBetween(1, int(read("/sys/module/trapped_intel/parameters/longest_wait_us")),
                           100)


class Lifetime(IntelCase):
    def start(self, settings=DG2, **changes):
        gpu = self.plug(settings, **changes)
        self.load()
        return gpu, self.keep(gpu.pmu().group())

    def test_readers_never_resume_the_gpu(self):
        gpu, events = self.start()
        began = time.monotonic_ns()
        gpu.suspend()
        gpu.pmu().wait_for_state("suspended")
        before, first = gpu.truth(), events.read()["suspended-time"]
        inner = time.monotonic_ns()
        self.assertEqual(perf.stat([RENDER], "true"), {RENDER: 0})
        inner = time.monotonic_ns() - inner
        self.assertBetween(first + inner, events.read()["suspended-time"],
                           time.monotonic_ns() - began)
        self.assertEqual(gpu.truth(), before)
        self.assertTrue(gpu.is_suspended())

    def test_suspend_after_every_job_under_a_busy_reader(self):
        gpu, events = self.start(after_d3=JUNK)
        stop = threading.Event()

        def read_on():
            while not stop.is_set():
                events.read()

        reader = threading.Thread(target=read_on)
        reader.start()
        self.addCleanup(reader.join)
        self.addCleanup(stop.set)
        for job in range(60):
            # Odd jobs race with the suspend that follows the one before.
            if job % 2 == 0:
                gpu.suspend()
            gpu.run(render=100 * TICK, copy=7 * TICK)
        gpu.resume()
        self.assertGreater(gpu.truth()["power-ups"], 30)
        self.assertClean(events.read(), gpu.truth())

    def test_suspending_out_of_rc6_is_flagged(self):
        gpu, events = self.start()
        self.work(gpu)
        events.read()
        seen = gpu.truth()
        self.work(gpu, verb="burst")
        gpu.suspend()
        gpu.resume()
        counts = events.read()
        # The burst is lost, and no more.
        self.assertBusy(counts, seen)
        self.assertNoSpike(counts, gpu.truth())
        self.assertGreater(counts["lost-samples"], 0)
        self.assertCountsFromZero(gpu, events)

    def test_unbind_with_events_open(self):
        gpu, events = self.start(PONTE_VECCHIO)
        pmus = [gpu.pmu(tile) for tile in (0, 1)]
        for times, suspended in enumerate((False, True), 1):
            self.work(gpu)
            gpu.command("interrupt", 5)
            if suspended:
                gpu.suspend()
            gpu.unbind()
            self.assertEqual([pmu["state"] for pmu in pmus], ["detached"] * 2)
            counts = events.read()
            self.assertBusy(counts, gpu.truth())
            self.assertEqual(counts["interrupts"], 5 * times)
            self.assertGreaterEqual(counts["lost-samples"], times)

            gpu.resume()
            gpu.bind()
            self.assertEqual([gpu.pmu(tile).name for tile in (0, 1)], [pmu.name for pmu in pmus])
        self.assertCountsFromZero(gpu, events)

    def test_unbind_before_the_pmu_appears(self):
        gpu = self.plug(PONTE_VECCHIO)
        gpu.suspend()
        self.load()
        for _ in range(20):
            gpu.unbind()
            self.assertEqual(attached_pmus(), [])
            gpu.bind()
        gpu.resume()
        self.assertCountsFromZero(gpu, self.keep(gpu.pmu().group()))

    def test_system_sleep(self):
        gpu, events = self.start()
        for after_d3, suspended in ((ZEROED, False), (KEPT, False), (JUNK, False), (JUNK, True)):
            with self.subTest(after_d3=after_d3, suspended=suspended):
                gpu.set(after_d3=after_d3)
                self.work(gpu)
                if suspended:
                    gpu.suspend()
                power_ups, lost = gpu.truth()["power-ups"], events.read()["lost-samples"]
                system_sleep()
                gpu.resume()
                self.assertGreater(gpu.truth()["power-ups"], power_ups)
                self.assertCountsFromZero(gpu, events)
                counts = events.read()
                self.assertBusy(counts, gpu.truth())
                self.assertEqual(counts["resets"], 0)
                # Reads stop before the driver does, so an awake GPU may have worked unseen.
                if not suspended:
                    self.assertGreater(counts["lost-samples"], lost)

    def test_it_displaces_the_scheduler_source_and_hands_back(self):
        gpu = self.plug(PONTE_VECCHIO, driver="xe")
        modprobe("gpu_sched")
        modprobe("gpu_pmu_sched")
        pmu = gpu.pmu(source="sched")
        event = self.keep(pmu.open(RENDER))

        self.load()
        self.assertEqual((gpu.pmu().name, pmu["method"]), (pmu.name, "counter"))
        gpu.pmu(1)
        self.assertEqual(len(all_pmus()), 2)
        self.work(gpu)
        self.assertEqual(event.read(), 100 * TICK)

        # The stand-in driver has no scheduler, so this work counts only by registers.
        rmmod("trapped_intel")
        self.assertEqual([(p.name, p["source"], p["method"]) for p in attached_pmus()],
                         [(pmu.name, "sched", "outstanding")])
        self.work(gpu)
        self.assertEqual(event.read(), 100 * TICK)

        self.load()
        gpu.pmu()
        self.work(gpu)
        self.assertEqual(event.read(), 200 * TICK)
