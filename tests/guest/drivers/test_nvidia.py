# SPDX-License-Identifier: GPL-2.0
"""NVIDIA's GPUs from NVML's stand-in, through gpu-pmu feed, to perf, top and doctor."""

import contextlib
import ctypes
import io
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from harness import nvidia
from harness.case import (MS, TOOL_KERNELS, TOP, loaded_modules, needs_punctual_feeder, quick,
                          rmmod, since, wait_until)
from harness.feeder import LOST, Printer, clean_intervals, is_flagged
from harness.nvidia import IN_USE, NAN, NOT_SUPPORTED, TURING
from harness.nvidia_case import (BYTES, CORES, ENERGY, LINKS, PCIE, REFRESH, RENDER, SECOND, STATUS,
                                 THROTTLED, WHOLE_GPU, NvidiaCase, PreciseCase, delay)
from harness.pmu import attached_pmus, wait_for_pmu
from harness.sleep import system_sleep
from harness.stalls import repeat_if_stalled
from harness.tool import tool

sys.path.append(str(TOP / "tests/gpu"))
import check_nvidia  # noqa: E402

ANY, MEDIA, SUSPENDED = "any-engine-group-busy", "media-group-busy", "suspended-time"
UNDIVIDED = {ENERGY, THROTTLED, *PCIE, *LINKS}
BUFFER_ONLY = {**TURING, "energy": False, "limit_times": False}
# The buffer has whole percents, so 3 s of its periods can be off by this much either way.
ROUNDING = 15 * MS
PEAK_BYTES_PER_NS = 5120 / 8 * 2 * 2.619


class TwoGpus(NvidiaCase):
    kernels = TOOL_KERNELS

    def setUp(self):
        super().setUp()
        self.whole = self.nvidia.plug()
        split, self.instances = self.split_gpu()
        self.pmus = [self.feed(self.whole), *(wait_for_pmu(split.name, instance.id)
                                              for instance in self.instances)]

    def assertSaturates(self, number):
        counts, truth = self.stat(self.pmus, (RENDER, ANY), self.instances[number - 1], SECOND,
                                  graphics=100)
        self.assertEqual(truth["graphics-ns"], SECOND)
        own = counts.pop(number)
        self.assertAlmostEqual(own[RENDER], SECOND, delta=REFRESH)
        self.assertEqual(own[ANY], own[RENDER])
        self.assertEqual(counts, [{RENDER: 0, ANY: 0, LOST: 0}] * 3)


class Quick(TwoGpus):
    quick_kernels = ("6.12",)

    @needs_punctual_feeder
    def test_the_smallest_instance_reads_full_and_its_neighbours_nothing(self):
        self.assertSaturates(3)

    @needs_punctual_feeder
    def test_the_whole_gpu_gives_busy_time_and_bytes(self):
        pmu = self.pmus[0]
        self.assertEqual([pmu[name] for name in ("source", "method", "unseen", "delay_ns")],
                         ["nvml", "counter", "copy-engines", "1000000000"])
        self.assertEqual([each.events() - STATUS for each in self.pmus],
                         [{RENDER, ANY, MEDIA, BYTES, *CORES, *UNDIVIDED},
                          *[{RENDER, ANY, MEDIA, *CORES}] * 3])
        (counts,), truth = self.stat([pmu], (RENDER, BYTES), self.whole, SECOND, graphics=50,
                                     dram=20)
        self.assertAlmostEqual(counts[RENDER], truth["graphics-ns"], delta=0.5 * REFRESH)
        self.assertAlmostEqual(counts[BYTES], truth["bytes"],
                               delta=0.2 * REFRESH * PEAK_BYTES_PER_NS)


class Together(TwoGpus):
    @needs_punctual_feeder
    def test_the_larger_instances_read_full_too(self):
        self.assertSaturates(1)
        self.assertSaturates(2)

    def test_the_driver_can_unload_while_nobody_watches(self):
        groups = [self.watch(pmu, RENDER) for pmu in self.pmus]
        self.assertEqual(self.nvidia.truth()["clients"], 1)
        for group in groups:
            group.close()
        wait_until(lambda: not self.nvidia.truth()["clients"], "the feeder to let go")
        self.assertEqual(self.nvidia.truth()["samples"], 0)
        rmmod("model_nvidia")
        wait_until(lambda: not attached_pmus(), "the PMUs to be detached")


class Gpm(NvidiaCase):
    def test_samples_keep_their_distance_and_an_idle_gpu_reads_nothing(self):
        gpu = self.nvidia.plug()
        pmu = self.feed(gpu)
        group = self.watch(pmu, RENDER, BYTES)
        with self.feeder.held_up(170 * MS):
            gpu.run(SECOND, graphics=100, dram=90)
        time.sleep(delay(pmu))
        idle, _ = self.measure(pmu, group, gpu, lambda: time.sleep(1))
        self.assertEqual(idle, {LOST: 0, RENDER: 0, BYTES: 0})

        times = [query.time for query in self.nvidia.queries() if query.name == "nvmlGpmSampleGet"]
        # The first two are the description's, and the third starts the counting.
        self.assertGreater(min(b - a for a, b in zip(times[2:], times[3:])), 100 * MS)

    @quick("6.12")
    @repeat_if_stalled(300 * MS)
    def test_work_from_before_the_open_is_left_out(self):
        """A stall can make the feeder begin after the open has stopped waiting."""
        gpu = self.nvidia.plug()
        gpu.load(graphics=60)
        pmu = self.feed(gpu)
        time.sleep(1)
        earliest = gpu.truth()
        group = self.keep(pmu.group(LOST, RENDER))
        opened = gpu.truth()
        time.sleep(1)
        gpu.idle()
        time.sleep(delay(pmu))
        self.wait_for_trust(group)
        self.assertBetween(since(gpu.truth(), opened)["graphics-ns"] - REFRESH,
                           group.read()[RENDER],
                           since(gpu.truth(), earliest)["graphics-ns"] + 2 * REFRESH)

    def test_a_union_is_exact_for_one_engine_and_flagged_for_two(self):
        gpu = self.nvidia.plug(encoders=1)
        pmu = self.feed(gpu)
        group = self.watch(pmu, RENDER, MEDIA, ANY)
        for engine in ("decoder6", "jpeg0", "encoder0"):
            counts, _ = self.measure(pmu, group, gpu, lambda: gpu.run(SECOND, **{engine: 50}))
            self.assertAlmostEqual(counts[MEDIA], SECOND / 2, delta=REFRESH)
            self.assertEqual((counts[RENDER], counts[ANY]), (0, counts[MEDIA]))

        gpu.load(graphics=30, decoder0=40)
        wait_until(lambda: all(self.flagged(group, 0.1) for _ in range(8)), "a lasting flag")
        group.close()
        self.watch(pmu, RENDER, MEDIA).close()
        gpu.load(graphics=100, decoder0=40)
        self.watch(pmu, ANY)

    @quick("6.12")
    def test_what_cannot_be_had_is_absent(self):
        gpus = [self.nvidia.plug(**traits) for traits in (
            {"gpm_dram": False}, {"bus_bits": 0}, {"bus_bits": 384}, {"decoders": 0, "jpegs": 0})]
        self.feed()
        pmus = [wait_for_pmu(gpu.name) for gpu in gpus]
        self.assertEqual([pmu.events() - STATUS - CORES - UNDIVIDED for pmu in pmus],
                         [*[{RENDER, ANY, MEDIA}] * 3, {RENDER, ANY, BYTES}])
        self.assertIn("video-engines", pmus[3]["unseen"])

    def test_bytes_at_a_lowered_memory_clock_are_flagged(self):
        gpu = self.nvidia.plug(memory_mhz=1593)
        pmu = self.feed(gpu)
        group = self.watch(pmu, BYTES)
        gpu.load(graphics=50, dram=50)
        wait_until(lambda: all(self.flagged(group, 0.1) for _ in range(8)), "a lasting flag")
        group.close()
        self.watch(pmu, RENDER)


class Faults(NvidiaCase):
    def test_busy_and_nan_answers_are_flagged_while_they_last(self):
        gpu = self.nvidia.plug()
        pmu = self.feed(gpu)
        group = self.watch(pmu, RENDER)
        for status in (IN_USE, NAN):
            gpu.fail("nvmlGpmSampleGet", status)
            wait_until(lambda: all(self.flagged(group, 0.1) for _ in range(8)), "a lasting flag")
            gpu.fail("nvmlGpmSampleGet", status, 0)
            self.assertCounts(pmu, group, gpu)

    def test_the_interval_of_a_system_sleep_is_doubtful(self):
        gpu = self.nvidia.plug(energy=False)
        gpu.load(graphics=50)
        printer = self.keep(Printer())
        wait_until(lambda: not printer.take(gpu.name)[1], "a reading without a flag")
        system_sleep(1)
        self.assertEqual(printer.take(gpu.name)[1], {RENDER, ANY})

    def test_a_gpu_that_comes_while_another_is_watched_is_told_why_it_waits(self):
        group = self.watch(self.feed(self.nvidia.plug()), RENDER)
        late = self.nvidia.plug()
        self.feeder.wait_for_message("while another NVIDIA GPU is watched")
        group.close()
        wait_until(lambda: not self.nvidia.truth()["clients"], "the feeder to let go")
        self.feeder.look_again()
        wait_for_pmu(late.name)

    def test_a_lost_gpu_is_flagged_while_its_neighbour_counts(self):
        gpu, other = self.nvidia.plug(), self.nvidia.plug()
        pmu, other_pmu = self.feed(gpu), wait_for_pmu(other.name)
        group, other_group = self.watch(pmu, RENDER), self.watch(other_pmu, RENDER)
        gpu.set(lost=True)
        self.feeder.wait_for_message("GPU is lost")
        self.assertCounts(other_pmu, other_group, other)
        self.assertTrue(self.flagged(group))
        gpu.set(lost=False)
        self.assertCounts(pmu, group, gpu)

    @quick("6.12")
    def test_open_events_outlast_an_unbind(self):
        gpu = self.nvidia.plug()
        pmu = self.feed(gpu)
        group = self.watch(pmu, RENDER)
        gpu.unbind()
        wait_until(lambda: not self.nvidia.truth()["clients"], "the feeder to let go")
        self.assertTrue(self.flagged(group))
        gpu.bind()
        self.assertCounts(wait_for_pmu(gpu.name), group, gpu)

    @quick("6.12")
    def test_each_refusal_names_its_cause(self):
        self.nvidia.plug(**TURING).fail("nvmlDeviceGetSamples", NOT_SUPPORTED)
        self.split_gpu(gpm=False, architecture=7, energy=False, limit_times=False, nvlinks=0)

        def refusal(**environment):
            result = tool("feed", "--print", check=False, env={**os.environ, **environment})
            self.assertEqual((result.returncode, result.stdout), (3, ""))
            return result.stderr

        self.assertIn("cannot give utilization samples: Not Supported", refusal())
        self.assertIn("no busy time for MIG instances before Hopper", refusal())
        self.assertIn("cannot load NVML, which comes with the driver", refusal(LD_LIBRARY_PATH=""))
        self.nvidia.mismatch()
        self.assertIn("does not match the loaded driver", refusal())

    @quick("6.12")
    def test_a_mended_mismatch_needs_no_restart(self):
        gpu = self.nvidia.plug()
        self.nvidia.mismatch()
        self.feed()
        self.assertEqual(attached_pmus(), [])
        self.nvidia.mismatch(False)
        self.feeder.look_again()
        wait_for_pmu(gpu.name)


class BadSample(PreciseCase):
    @quick("6.12")
    def test_a_bad_sample_flags_every_engine_for_its_two_intervals(self):
        gpu = self.nvidia.plug()
        gpu.load(decoder0=50)
        printer = self.keep(Printer())
        printer.catch_up(gpu.name)
        printer.until(lambda line: not line["doubtful"])
        gpu.fail("nvmlGpmSampleGet", NAN, 1)
        for _ in range(2):
            line = printer.until(lambda line: RENDER in line["doubtful"])
            self.assertEqual((set(line["doubtful"]), set(line["counts"])),
                             ({RENDER, MEDIA, ANY, BYTES, *CORES, *PCIE, *LINKS},
                              {ENERGY, THROTTLED}))
        line = printer.until(lambda line: not line["doubtful"] and line["counts"][MEDIA])
        self.assertAlmostEqual(line["counts"][MEDIA], 100 * MS, delta=MS)


class Mig(NvidiaCase):
    @repeat_if_stalled(70 * MS)
    def test_instances_come_and_go_beside_one_that_counts(self):
        """A stall can make the neighbour's samples miss a refresh."""
        gpu, (large, middle, small) = self.split_gpu()
        pmu = self.feed(gpu, large.id)
        group, doomed = self.watch(pmu, RENDER), self.watch(wait_for_pmu(gpu.name, 5), RENDER)
        first = group.read()
        large.load(3 * SECOND, graphics=100)
        gpu.destroy(middle)
        new = gpu.create(9, 1, 1)
        wait_until(lambda: self.partitions() == [2, 9, 13, WHOLE_GPU], "the PMUs to follow")
        self.assertTrue(self.flagged(doomed))
        wait_until(lambda: abs(since(group.read(), first)[RENDER] - 3 * SECOND) < REFRESH,
                   "the neighbour's counts")
        new_pmu = wait_for_pmu(gpu.name, 9)
        self.assertCounts(new_pmu, self.watch(new_pmu, RENDER), new)

    @quick("6.12")
    def test_an_instance_that_is_made_again_is_flagged_and_then_counts(self):
        gpu = self.nvidia.plug(mig=True)
        instance = gpu.create(1, 3, 4)
        pmu = self.feed(gpu, 1)
        group = self.watch(pmu, RENDER)
        before = group.read()
        gpu.destroy(instance)
        instance = gpu.create(1, 3, 4)
        wait_until(lambda: since(group.read(), before)[LOST], "a flag")
        self.assertCounts(wait_for_pmu(gpu.name, 1), group, instance)

    def test_the_mode_changes_under_a_reader_and_the_first_instance_comes_later(self):
        gpu = self.nvidia.plug()
        group = self.watch(self.feed(gpu), RENDER)
        gpu.set(mig=True)
        wait_until(lambda: self.partitions() == [WHOLE_GPU], "partition 0 to be detached")
        self.assertTrue(self.flagged(group))
        group.close()
        gpu.create(7, 1, 1)
        wait_until(lambda: self.partitions() == [7, WHOLE_GPU], "the instance's PMU")


class Buffer(NvidiaCase):
    def test_each_period_counts_once_and_none_from_before_the_open(self):
        gpus = [self.nvidia.plug(**BUFFER_ONLY, period_ms=period) for period in (167, 1000)]
        self.feed()
        for gpu in gpus:
            pmu = wait_for_pmu(gpu.name)
            self.assertEqual((pmu["method"], pmu.events() - STATUS), ("sampled", {RENDER}))
            gpu.run(SECOND, graphics=100)
            time.sleep(2)
            (counts,), truth = self.stat([pmu], [RENDER], gpu, 2 * SECOND, graphics=40)
            self.assertAlmostEqual(counts[RENDER], truth["graphics-ns"], delta=ROUNDING)

    @quick("6.12")
    def test_rounding_down_to_whole_percents_does_not_add_up(self):
        gpu = self.nvidia.plug(**BUFFER_ONLY)
        printer = self.keep(Printer())
        self.assertIn("load-below-1-percent", printer.description(gpu.name)["unseen"])
        for tenths in range(21, 30, 2):
            gpu.run(SECOND, graphics=tenths / 10)
        time.sleep(0.5)
        self.assertAlmostEqual(printer.take(gpu.name)[0][RENDER], gpu.truth()["graphics-ns"],
                               delta=5 * MS)

    def test_a_ring_that_is_handed_over_as_it_lies(self):
        gpu = self.nvidia.plug(**BUFFER_ONLY, ring_order=True, periods=10)
        for _ in range(3):
            gpu.run(1300 * MS, graphics=100)
            time.sleep(0.5)
            with contextlib.closing(Printer()) as printer:
                self.assertEqual(printer.take(gpu.name), ({RENDER: 0}, set()))

    @quick("6.12")
    def test_an_overflow_is_flagged(self):
        gpu = self.nvidia.plug(**BUFFER_ONLY, periods=3)
        printer = self.keep(Printer())
        printer.take(gpu.name)
        printer.process.send_signal(signal.SIGSTOP)
        gpu.run(2 * SECOND, graphics=100)
        printer.process.send_signal(signal.SIGCONT)
        self.assertEqual(printer.take(gpu.name)[1], {"lost"})

    @quick("6.12")
    def test_so_is_one_during_a_call_that_is_held_up(self):
        gpu = self.nvidia.plug(**BUFFER_ONLY, periods=3)
        gpu.load(graphics=100)
        printer = self.keep(Printer())
        printer.take(gpu.name)
        gpu.block("nvmlDeviceGetSamples", 2500 * MS)
        time.sleep(1)
        self.assertEqual(printer.take(gpu.name)[1], {"lost"})

    def test_one_hole_after_another_does_not_pass_for_a_longer_period(self):
        gpu = self.nvidia.plug(**BUFFER_ONLY)
        printer = self.keep(Printer())
        gpu.run(SECOND, graphics=50)
        gpu.set(period_ms=1000)
        time.sleep(3)
        printer.take(gpu.name)
        gpu.load(graphics=50)
        for _ in range(3):
            self.assertTrue(printer.until(lambda line: line["counts"].get(RENDER))["lost"])

    @quick("6.12")
    def test_a_silent_buffer_is_flagged_only_under_load(self):
        gpu = self.nvidia.plug(**BUFFER_ONLY)
        pmu = self.feed(gpu)
        group = self.watch(pmu, RENDER)
        gpu.fail("nvmlDeviceGetSamples", nvidia.NOT_FOUND)
        self.measure(pmu, group, gpu, lambda: time.sleep(0.5))
        before = group.read()
        gpu.load(graphics=50)
        wait_until(lambda: all(self.flagged(group, 0.1) for _ in range(20)), "a lasting flag")
        self.assertEqual(since(group.read(), before)[RENDER], 0)

    @repeat_if_stalled(300 * MS)
    def test_a_short_load_that_a_silent_buffer_misses_is_flagged(self):
        """After a stall, the feeder can find the load over."""
        gpu = self.nvidia.plug(**BUFFER_ONLY)
        printer = self.keep(Printer())
        time.sleep(1)
        gpu.fail("nvmlDeviceGetSamples", nvidia.NOT_FOUND)
        time.sleep(1)
        self.assertEqual(printer.take(gpu.name), ({RENDER: 0}, set()))
        gpu.run(600 * MS, graphics=50)
        self.assertEqual(printer.take(gpu.name), ({RENDER: 0}, {"blind"}))


class Numbering(NvidiaCase):
    def numbers(self):
        return [(pmu["gpu_device"], int(pmu["partition"]))
                for pmu in sorted(attached_pmus(), key=lambda pmu: pmu.name)]

    @quick("6.12")
    def test_it_goes_by_address_and_partition_whichever_gpu_answers_first(self):
        slow, _ = self.split_gpu(answer_ms=10)
        others = [self.nvidia.plug(answer_ms=ms) for ms in (20, 5, 0)]
        self.feed()
        self.assertEqual(self.numbers(), [*((slow.name, part) for part in (2, 5, 13, WHOLE_GPU)),
                                          *((gpu.name, 0) for gpu in others)])

    @quick("6.12")
    def test_a_gpu_waits_for_the_samples_of_the_others(self):
        gpu = self.nvidia.plug()
        gpu.fail("nvmlGpmSampleGet", IN_USE, 40)
        self.feed()
        self.assertEqual((self.numbers(), self.feeder.messages()), ([(gpu.name, 0)], []))

    def test_a_gpu_that_hangs_holds_up_no_other_for_long(self):
        hung, *others = (self.nvidia.plug(answer_ms=ms) for ms in (0, 20, 5, 0))
        hung.block("nvmlDeviceGetMigMode", 1000 * SECOND)
        self.feed(others[-1])
        self.assertEqual(self.numbers(), [(gpu.name, 0) for gpu in others])


class HeldUp(NvidiaCase):
    """The driver's own figures are late too, so a reading is too old before its delay is up."""

    def assertFlaggedThroughout(self, gpu, held_ns):
        pmu = self.feed(gpu)
        group = self.watch(pmu, RENDER)
        with self.feeder.held_up(held_ns) as writes:
            self.assertEqual(clean_intervals(lambda: group.read()[LOST], writes), 0)
        self.wait_for_trust(group)

    def test_gpm_is_late_by_a_refresh(self):
        self.assertFlaggedThroughout(self.nvidia.plug(), (500 - 100) * MS)


class BufferAge(PreciseCase):
    def test_the_buffer_is_as_late_as_its_newest_sample(self):
        self.nvidia.plug(**TURING, period_ms=1000)
        time.sleep(2)
        printer = self.keep(Printer())
        times = [printer.until(lambda line: True)["until"] for _ in range(40)]
        steps = [round(b - a, 2) for a, b in zip(times, times[1:])]
        self.assertLessEqual({0, 1}, set(steps))
        self.assertEqual(steps, list(map(round, steps)))


class Laptop(NvidiaCase):
    def plug(self, **traits):
        gpu = self.nvidia.plug(**{**TURING, **traits})
        gpu.allow_suspend(2000)
        return gpu

    def wait_for_rest(self):
        wait_until(lambda: self.nvidia.truth()["clients"], "a query")
        wait_until(lambda: not self.nvidia.truth()["clients"], "a rest")

    def test_it_is_never_woken_and_suspends_again_while_watched(self):
        gpu = self.plug()
        gpu.wait_for_suspend()
        pmu = self.feed(gpu)
        group = self.watch(pmu, RENDER, SUSPENDED)
        self.assertEqual((pmu["state"], self.nvidia.truth()["calls"]), ("suspended", 0))
        self.assertTrue(group.read()[SUSPENDED])

        def work():
            for _ in range(2):
                gpu.run(SECOND, graphics=50)
                gpu.wait_for_suspend()
                # The hole that this leaves in the buffer could pass for one long period.
                time.sleep(0.5)

        counts, truth = self.measure(pmu, group, gpu, work)
        self.assertAlmostEqual(counts[RENDER], truth["graphics-ns"], delta=ROUNDING)
        group.close()
        self.feeder.look_again()
        self.feeder.stop()
        self.assertEqual(gpu.truth()["wakes"], 0)

    def test_a_busy_sample_that_may_be_from_before_the_suspend_is_flagged(self):
        gpu = self.plug(periods=3)
        gpu.load(graphics=50)
        time.sleep(1)
        # Like a driver that takes no samples of an idle GPU.
        gpu.set(period_ms=10**9)
        gpu.idle()
        gpu.wait_for_suspend()
        printer = self.keep(Printer())
        printer.take(gpu.name)
        gpu.load()
        self.assertTrue(printer.until(lambda line: line["counts"].get(RENDER))["lost"])

    def test_a_slow_first_call_after_a_wake_up_loses_no_work(self):
        gpu = self.plug()
        gpu.wait_for_suspend()
        printer = self.keep(Printer())
        printer.take(gpu.name)
        gpu.block("nvmlDeviceGetSamples", 2500 * MS)
        gpu.run(2 * SECOND, graphics=50)
        self.assertAlmostEqual(printer.take(gpu.name)[0][RENDER], gpu.truth()["graphics-ns"],
                               delta=ROUNDING)

    def test_an_overflow_after_a_wake_up_is_flagged(self):
        gpu = self.plug(periods=3)
        gpu.load()
        printer = self.keep(Printer())
        printer.take(gpu.name)
        gpu.idle()
        gpu.wait_for_suspend()
        printer.take(gpu.name)
        gpu.block("nvmlDeviceGetSamples", 2500 * MS)
        gpu.load(graphics=100)
        self.assertTrue(printer.until(lambda line: line["counts"].get(RENDER))["lost"])

    def test_the_buffer_covers_a_rest(self):
        gpu = self.plug()
        pmu = self.feed(gpu)
        group = self.watch(pmu, RENDER)

        def work():
            gpu.run(10 * MS)
            self.wait_for_rest()
            gpu.run(2 * SECOND, graphics=50)

        counts, truth = self.measure(pmu, group, gpu, work)
        self.assertAlmostEqual(counts[RENDER], truth["graphics-ns"], delta=ROUNDING)

    def test_a_slow_start_of_nvml_after_a_rest_is_not_flagged(self):
        gpu = self.plug(period_ms=1000)
        gpu.load()
        group = self.watch(self.feed(gpu), RENDER)
        with self.feeder.held_up(SECOND // 2, "openat", "/dev/nvidiactl") as starts:
            def rests_without_a_flag():
                before, started = group.read(), starts()
                wait_until(lambda: starts() > started, "the next start")
                time.sleep(0.5)
                return not since(group.read(), before)[LOST]

            wait_until(rests_without_a_flag, "a rest without a flag")

    def test_a_rest_that_the_buffer_cannot_cover_is_flagged(self):
        gpu = self.plug(periods=5)
        gpu.load()
        group = self.watch(self.feed(gpu), RENDER)
        self.wait_for_rest()
        before = group.read()
        self.wait_for_rest()
        self.assertTrue(since(group.read(), before)[LOST])

    @quick("6.12")
    def test_retries_do_not_keep_it_awake(self):
        gpu = self.plug()
        gpu.load(graphics=10)
        group = self.watch(self.feed(gpu), RENDER)
        gpu.fail("nvmlDeviceGetSamples", nvidia.UNKNOWN)
        self.feeder.wait_for_message("Unknown Error")
        self.feeder.wait_until_asleep()
        self.assertTrue(self.flagged(group))
        gpu.idle()
        gpu.wait_for_suspend()

    @quick("6.12")
    def test_the_route_follows_whether_it_can_suspend(self):
        gpu = self.nvidia.plug()
        gpu.load(graphics=10)
        pmu = self.feed(gpu)
        lost = self.keep(pmu.open(LOST))
        gpu.allow_suspend(2000)
        wait_until(lambda: pmu["method"] == "sampled", "the buffer to be used")
        self.assertGreater(delay(pmu), 2 + 1)
        self.assertIn("last-work-before-suspend", pmu["unseen"])

        drivers = Path(tempfile.mkdtemp())
        (drivers / "nvidia/gpus" / gpu.name).mkdir(parents=True)
        (drivers / "nvidia/gpus" / gpu.name / "power").write_text(
            "Runtime D3 status:          Disabled by default\nVideo Memory:               Active\n")
        self.cover("/proc/driver", drivers)
        wait_until(lambda: pmu["method"] == "counter", "GPM to be used again")
        wait_until(lambda: not is_flagged(lost, 0.3), "an interval without a flag")


class Tools(NvidiaCase):
    @quick("6.12")
    def test_load_and_doctor_ask_for_the_feeder(self):
        gpu = self.nvidia.plug()
        self.assertIn("source gpu_pmu_feed is not loaded", tool("doctor", check=False).stdout)
        for command in ("load", "doctor"):
            self.assertIn("'gpu-pmu feed' is not running", tool(command, check=False).stdout)
        self.assertIn("gpu_pmu_feed", loaded_modules())
        self.feed(gpu)
        self.assertRegex(tool("load").stdout, rf"(?s){gpu.name}\n.*source +nvml\n.*memory-bytes")

    def verdict(self):
        """A stall makes doctor decline a verdict."""
        def attempt():
            result = tool("doctor", "--duration", 6, check=False)
            return "were lost" not in result.stdout and "far apart" not in result.stdout and result
        return wait_until(attempt, "a verdict")

    def test_doctor_agrees_or_disagrees_with_the_utilization(self):
        gpu = self.nvidia.plug()
        gpu.load(graphics=40)
        self.feed(gpu)
        self.assertRegex(self.verdict().stdout, r"NVML +load +40.0 %\n  verdict: agree")
        # The utilization now stands still.
        gpu.set(period_ms=10**9)
        gpu.load(graphics=70)
        self.assertFails(self.verdict(), "our busy time and its vendor's figure disagree")

    def test_doctor_does_not_confirm_the_buffer_by_itself(self):
        gpu = self.nvidia.plug(**TURING)
        gpu.load(graphics=40)
        self.feed(gpu)
        self.assertRegex(tool("doctor").stdout,
                         r"NVML +load +40.0 %\n  verdict: none: ours is made from that figure")

    def test_doctor_overlooks_the_pmu_of_an_instance_that_has_gone(self):
        gpu = self.nvidia.plug(mig=True)
        instance = gpu.create(1, 3, 4)
        self.feed(gpu, 1)
        gpu.destroy(instance)
        gpu.set(mig=False)
        gpu.load(graphics=40)
        self.feeder.look_again()
        wait_until(lambda: self.partitions() == [0], "the whole GPU's PMU")
        self.assertRegex(self.verdict().stdout, r"NVML +load +40.0 %\n  verdict: agree")

    def test_doctor_leaves_a_suspended_gpu_alone(self):
        gpu = self.nvidia.plug(**TURING)
        gpu.allow_suspend()
        gpu.wait_for_suspend()
        self.feed(gpu)
        self.assertIn("verdict: none: we counted no work", tool("doctor").stdout)
        self.assertEqual(self.nvidia.truth()["calls"], 0)

    @quick("6.12")
    def test_doctor_has_no_figure_under_mig(self):
        gpu, (large, *_) = self.split_gpu()
        large.load(graphics=100)
        self.feed(gpu, large.id)
        wait_until(lambda: "verdict: none: NVML gives no utilization" in tool("doctor").stdout,
                   "doctor's excuse")


class ModelledCuda:
    """Gives check_nvidia the model's work. It claims to have done so many times as much."""

    def __init__(self, gpu, claim):
        self.gpu, self.claim = gpu, claim

    def _run(self, seconds, **percents):
        before = self.gpu.truth()
        self.gpu.run(round(seconds * 1e9), graphics=100, **percents)
        done = since(self.gpu.truth(), before)
        return self.claim * done["graphics-ns"] / 1e9, self.claim * done["bytes"]

    def spin(self, seconds):
        return self._run(seconds, shader=0.7)

    def copy(self, times):
        return self._run(times / 20, dram=85, shader=99)

    def burn(self, times):
        self.gpu.set(limited_mhz=1400)
        return self._run(times / 20, shader=97, tensor=94)

    def _transfer(self, flow):
        before = self.gpu.truth()
        self.gpu.run(100 * MS, **{flow: 50_000})
        payload = since(self.gpu.truth(), before)[f"{flow}-bytes"] / 1.08
        return 0, self.claim * payload

    def upload(self):
        return self._transfer("pcie_rx")

    def download(self):
        return self._transfer("pcie_tx")

    def command(self, seconds):
        self.gpu.add_process(1)
        time.sleep(0.3)
        work = self._run(seconds)
        self.gpu.remove_process(1)
        return work

    def start(self):
        self.gpu.add_process(1)


class CheckForRealGpus(NvidiaCase):
    kernels = ("6.12",)
    vm_options = ("--icount",)

    def setUp(self):
        super().setUp()
        # This process read LD_LIBRARY_PATH at its start, but finds a loaded library by its soname.
        ctypes.CDLL(str(nvidia.library()))

    def check(self, gpu, seconds, claim=1):
        with contextlib.closing(check_nvidia.Feeder("gpu-pmu", gpu.name)) as feeder, \
             contextlib.redirect_stdout(io.StringIO()) as output:
            return check_nvidia.check(ModelledCuda(gpu, claim), feeder, seconds), output.getvalue()

    def test_it_passes_right_figures_and_fails_wrong_ones(self):
        gpu = self.nvidia.plug()
        status, output = self.check(gpu, 10)
        self.assertEqual(status, 0, output)
        self.assertRegex(output, r"(?s)3 x 0.1 s +busy +0.300 s.*PCIe.*power limit +busy.*"
                                 r"tensor +5-102 % +9\d.\d\d %.*123.5 W +123.5 W.*"
                                 r"is unknown without.*the exporter \d.\d\d %.* did not run\n"
                                 r"passed")
        gpu.set(limited_mhz=0)
        status, output = self.check(gpu, 1, claim=1.5)
        self.assertEqual(status, 1)
        self.assertRegex(output, r"(?s)3 x 0.5 s [^\n]* WRONG\n.*PCIe [^\n]* WRONG\n.*"
                                 r"100 % load [^\n]* WRONG\n.*shader [^\n]* WRONG\n.*"
                                 r"FAILED")

    def test_it_quotes_nvidia_smi(self):
        gpu = self.nvidia.plug()
        smi = Path(tempfile.mkdtemp()) / "nvidia-smi"
        smi.write_text('#!/bin/sh\n[ "$1" = dmon ] && exec sleep 100\necho Not Active\n')
        smi.chmod(0o755)
        os.environ["PATH"] += f":{smi.parent}"
        self.assertRegex(self.check(gpu, 1)[1],
                         r"NOT reached.*\n.*nvidia-smi dmon --gpm-metrics [\d,]+ 0\.\d\d %\n")

    def test_it_declines_a_gpu_that_is_in_use_or_not_fed(self):
        gpu = self.nvidia.plug()
        gpu.load(graphics=50)
        self.assertRaisesRegex(check_nvidia.Unchecked, "without our work", self.check, gpu, 1)
        gpu.unbind()
        self.assertRaisesRegex(check_nvidia.Unchecked, "no readings", self.check, gpu, 1)
