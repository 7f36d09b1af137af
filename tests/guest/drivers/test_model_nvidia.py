# SPDX-License-Identifier: GPL-2.0
"""The stand-ins for NVIDIA's driver and library, with none of the product."""

import ctypes
import math
import struct
import threading
import time

from harness import nvidia
from harness.case import MS, GuestCase, run, wait_until
from harness.nvidia import Nvidia, capture, captures

GRAPHICS, DRAM, DECODER, ENCODER = 1, 10, 30, 166
PEAK_BYTES = 3352.32e9


class ModelCase(GuestCase):
    kernels = nvidia.KERNELS

    def setUp(self):
        super().setUp()
        self.driver, self.nvml = Nvidia(), ctypes.CDLL(nvidia.library())

    def init(self):
        self.assertEqual(self.nvml.nvmlInit_v2(), 0)
        self.addCleanup(self.nvml.nvmlShutdown)

    def get(self, name, *arguments, kind=ctypes.c_void_p):
        result = kind()
        self.assertEqual(getattr(self.nvml, name)(*arguments, ctypes.byref(result)), 0)
        return result

    def handle(self, gpu):
        return self.get("nvmlDeviceGetHandleByPciBusId_v2", gpu.name.encode())

    def sample(self, unit):
        sample, handle = self.get("nvmlGpmSampleAlloc"), self.handle(unit.gpu)
        self.addCleanup(self.nvml.nvmlGpmSampleFree, sample)
        self.assertEqual(self.nvml.nvmlGpmMigSampleGet(handle, unit.id, sample) if unit.place
                         else self.nvml.nvmlGpmSampleGet(handle, sample), 0)
        return sample

    def metrics(self, first, second, *ids):
        """Returns each one's value, or its status as a string."""
        request = ctypes.create_string_buffer(
            struct.pack("IIQQ", 1, len(ids), first.value, second.value)
            + b"".join(struct.pack("I36x", metric) for metric in ids))
        self.assertEqual(self.nvml.nvmlGpmMetricsGet(request), 0)
        return [str(status) if status else value
                for status, value in struct.iter_unpack("4xid24x", request.raw[24:-1])]

    def buffered(self, gpu):
        """Returns the times and the percents of the buffered samples."""
        count, buffer = ctypes.c_uint(8), ctypes.create_string_buffer(8 * 16)
        self.assertEqual(self.nvml.nvmlDeviceGetSamples(
            self.handle(gpu), 1, ctypes.c_ulonglong(0), ctypes.byref(ctypes.c_int()),
            ctypes.byref(count), buffer), 0)
        return zip(*struct.iter_unpack("QI4x", buffer.raw[:16 * count.value]))


class NvidiaModel(ModelCase):
    def test_gpm_on_a_gpu_and_on_instances(self):
        whole, split = self.driver.plug(refresh_ms=10), self.driver.plug(refresh_ms=10, mig=True)
        units = whole, split.create(9, 1, 1), split.create(2, 3, 4)
        self.init()
        whole.load(graphics=50, dram=20, decoder0=5)
        units[1].load(graphics=100)
        time.sleep(0.02)
        first = [self.sample(unit) for unit in units]
        time.sleep(0.02)
        self.assertEqual([self.metrics(before, self.sample(unit), GRAPHICS, DRAM, DECODER, ENCODER)
                          for before, unit in zip(first, units)],
                         [[50, 20, 5, "3"], [100, 0, 0, "3"], [0, 0, 0, "3"]])

        instance = self.get("nvmlDeviceGetMigDeviceHandleByIndex", self.handle(split), 1)
        number = self.get("nvmlDeviceGetGpuInstanceId", instance, kind=ctypes.c_uint)
        self.assertEqual(number.value, 2)
        split.destroy(units[2])
        self.assertEqual(self.nvml.nvmlGpmMigSampleGet(self.handle(split), 2, first[2]),
                         nvidia.INVALID_ARGUMENT)

    def test_samples_of_one_refresh_are_silently_wrong(self):
        gpu = self.driver.plug(refresh_ms=10**9)
        self.init()
        first = self.sample(gpu)
        gpu.run(10 * MS, graphics=100, dram=50)
        busy, dram = self.metrics(first, self.sample(gpu), GRAPHICS, DRAM)
        self.assertEqual((busy, math.isnan(dram), gpu.truth()["graphics-ns"]), (0, True, 10 * MS))
        self.assertAlmostEqual(gpu.truth()["bytes"], PEAK_BYTES / 100 / 2, delta=10**4)

    def test_buffered_samples_and_processes(self):
        gpu = self.driver.plug(**nvidia.TURING, period_ms=10, periods=3)
        gpu.load(graphics=33.9)
        gpu.add_process(77, 4096, percent=30)
        self.init()
        time.sleep(0.05)
        handle, count = self.handle(gpu), ctypes.c_uint(8)
        buffer = ctypes.create_string_buffer(8 * 32)
        times, percents = self.buffered(gpu)
        self.assertEqual((percents, times[2] - times[0]), ((33, 33, 33), 20_000))
        self.assertLess(times[2], time.time() * 1e6)
        self.assertEqual(self.nvml.nvmlDeviceGetComputeRunningProcesses_v3(
            handle, ctypes.byref(count), buffer), 0)
        self.assertEqual((count.value, *struct.unpack_from("IQ", buffer)), (1, 77, 4096))

    def test_a_query_wakes_the_gpu(self):
        gpu = self.driver.plug()
        self.init()
        handle = self.handle(gpu)
        gpu.allow_suspend(10)
        gpu.run(20 * MS, graphics=1)
        gpu.wait_for_suspend()
        before = gpu.truth()
        self.assertEqual(self.get("nvmlDeviceGetPowerUsage", handle, kind=ctypes.c_uint).value,
                         gpu.traits.milliwatts)
        query = self.driver.queries()[-1]
        self.assertEqual((query.name, query.woke), ("nvmlDeviceGetPowerUsage", 1))
        wait_until(lambda: gpu.truth()["suspends"] > before["suspends"], "another suspend")

    def test_faults(self):
        gpu = self.driver.plug()
        self.driver.mismatch()
        self.assertEqual(self.nvml.nvmlInit_v2(), nvidia.VERSION_MISMATCH)
        self.assertEqual(self.driver.truth()["clients"], 0)
        self.driver.mismatch(False)
        self.init()
        handle, sample = self.handle(gpu), self.sample(gpu)
        gpu.fail("nvmlGpmSampleGet", nvidia.IN_USE, 1)
        self.assertEqual([self.nvml.nvmlGpmSampleGet(handle, sample) for _ in range(2)],
                         [nvidia.IN_USE, 0])
        gpu.fail("nvmlGpmMetricsGet", nvidia.NAN, 1)
        self.assertTrue(math.isnan(self.metrics(sample, sample, GRAPHICS)[0]))
        gpu.unbind()
        self.assertEqual(self.nvml.nvmlGpmSampleGet(handle, sample), nvidia.GPU_IS_LOST)
        gpu.bind()
        self.assertEqual(self.nvml.nvmlGpmSampleGet(None, sample), nvidia.INVALID_ARGUMENT)
        self.assertEqual([self.driver.truth()[name] for name in
                          ("clients", "inits", "samples", "misuses")], [1, 1, 1, 1])


def sleep_until(moment):
    time.sleep(max(0, moment - time.monotonic()))


class PreciseModel(ModelCase):
    """The clock counts instructions, so the guest never stalls and a sleep costs nothing."""

    kernels = ("6.12",)
    vm_options = ("--icount",)

    def setUp(self):
        super().setUp()
        self.gpu = self.driver.plug()
        self.init()

    def poll(self, count, period=0.2, at=None):
        """Returns count + 1 samples. at has what to do after the sample of each number."""
        samples, began = [], time.monotonic()
        for number in range(count + 1):
            sleep_until(began + number * period)
            samples.append(self.sample(self.gpu))
            if at and number in at:
                at[number]()
        return samples

    def total(self, samples, period=0.2, metric=GRAPHICS):
        return sum(self.metrics(*pair, metric)[0] / 100 * period
                   for pair in zip(samples, samples[1:]))

    def from_first(self, samples, metric=GRAPHICS):
        return self.total([samples[0], samples[-1]], 0.2 * (len(samples) - 1), metric)

    def clock(self):
        return self.get("nvmlDeviceGetClockInfo", self.handle(self.gpu), 0,
                        kind=ctypes.c_uint).value

    @staticmethod
    def leave_the_refresh(phase=0.0):
        """A GPU that has replayed nothing refreshes 50 ms after each tenth of a second."""
        time.sleep((phase - time.monotonic()) % 0.1)

    def test_a_load_after_a_rest_is_right_only_by_intervals(self):
        def work():
            time.sleep(0.179)
            self.gpu.load(2000 * MS, graphics=100, dram=50)

        for phase in (0.01, 0.04, 0.06, 0.09):
            time.sleep(4)
            self.leave_the_refresh(phase)
            samples = self.poll(63, at={41: work})
            self.assertAlmostEqual(self.total(samples), 2, delta=0.002)
            # What the physical GPU gave for the same work.
            self.assertAlmostEqual(self.from_first(samples), 3.044, delta=0.1)
            self.assertAlmostEqual(self.from_first(samples, DRAM), 1, delta=0.001)

    def test_a_load_at_the_power_limit_is_low_from_the_first_sample(self):
        self.gpu.set(limited_mhz=1370)
        self.gpu.add_process(77)
        self.leave_the_refresh()
        samples = self.poll(61, at={15: lambda: self.gpu.load(6050 * MS, graphics=100)})
        self.assertAlmostEqual(self.total(samples), 6.05, delta=0.02)
        self.assertAlmostEqual(self.from_first(samples), 5.718, delta=0.05 * 5.718)

    def test_the_clock_follows_the_work(self):
        clocks = [self.clock()]
        self.gpu.set(limited_mhz=1400)
        self.gpu.load(100 * MS, graphics=100)
        for seconds in (0, 2, 0.6, 1):
            time.sleep(seconds)
            clocks.append(self.clock())
        self.assertBetween(400, clocks.pop(3), 500)
        self.assertEqual(clocks, [345, 1400, 1980, 345])

    def test_figures_are_50_to_150_ms_old(self):
        for phase, seen in ((0.045, 0), (0.055, 0.03)):
            time.sleep(0.3)
            self.leave_the_refresh(0.07)
            first = self.sample(self.gpu)
            self.gpu.load(60 * MS, dram=100)
            self.leave_the_refresh(phase)
            second = self.sample(self.gpu)
            if seen:
                self.assertAlmostEqual(self.total([first, second], 0.1, DRAM), seen, delta=0.004)
            else:
                self.assertTrue(math.isnan(self.metrics(first, second, DRAM)[0]))

    def test_polling_every_10_ms_finds_a_tenth(self):
        self.gpu.load(graphics=100)
        time.sleep(0.2)
        self.assertAlmostEqual(self.total(self.poll(100, 0.01), 0.01), 0.1, delta=0.011)

    def test_a_replay_answers_as_the_gpu_did(self):
        for name, whole in captures().items():
            with self.subTest(name):
                # The first sample shows the GPU as it was 100 ms before the replay.
                self.gpu.set(rest_mhz=whole.samples[0]["mhz"])
                time.sleep(4)
                replay = self.gpu.replay(name)
                self.leave_the_refresh()
                replay.start()
                samples = self.poll(len(whole.samples))
                for number, row in enumerate(whole.samples[1:], 1):
                    answers = self.metrics(samples[number], samples[number + 1], GRAPHICS, DRAM)
                    for answer, metric in zip(answers, ("busy", "dram")):
                        self.assertAlmostEqual(answer, row["since_last"][metric], delta=0.01)
                    self.assert_from_first(samples[:number + 2], row)
                busy = row["since_first"]["busy"] / 100 * row["t"]
                share = 0.05 if "power-limit" in name else 0.02
                self.assertAlmostEqual(self.from_first(samples), busy, delta=0.001 + share * busy)

    def assert_from_first(self, samples, row):
        """The weights only approximate the GPU's, least well early in a run and at its limit."""
        busy, dram = (row["since_first"][metric] / 100 * row["t"] for metric in ("busy", "dram"))
        self.assertAlmostEqual(self.from_first(samples, DRAM), dram, delta=0.002 + 0.001 * dram)
        self.assertAlmostEqual(self.from_first(samples), busy, delta=0.05 + 0.05 * busy)

    def test_a_reader_at_any_phase_gets_the_truth_from_the_work_alone(self):
        for name, whole in captures().items():
            part = whole.work()
            replay = self.gpu.replay(part)
            for phase in (0.005, 0.055, 0.105, 0.155):
                with self.subTest(name, phase=phase):
                    time.sleep(4)
                    samples = self.poll(round(part.seconds / 0.2) + 5,
                                        at={1: lambda: (time.sleep(phase), replay.start())})
                    busy = self.total(samples)
                    self.assertAlmostEqual(busy, part.captured_seconds(), delta=0.005)
                    self.assertAlmostEqual(busy, part.busy_seconds, delta=max(0.01, busy / 100))
                    if part.memory_bytes:
                        self.assertAlmostEqual(self.total(samples, metric=DRAM) * PEAK_BYTES,
                                               part.memory_bytes, delta=part.memory_bytes / 1000)

    def test_the_command_exits_as_the_real_one_did(self):
        part = capture("ten-0.5s-commands").work(1, 2)
        self.assertEqual((part.busy_seconds, part.begin, part.end), (1, 2.494, 4.7319))
        replay = self.gpu.replay(part)
        lengths = []
        # The clock leaps while the guest waits for the host's files, so take the best of three.
        for _ in range(3):
            began = time.monotonic()
            run(*replay.command)
            lengths.append(time.monotonic() - began)
        self.assertBetween(part.seconds, min(lengths), part.seconds + 0.03)
        self.assertAlmostEqual(self.gpu.truth()["graphics-ns"], 3e9, delta=30 * MS)

    def test_a_sample_can_block(self):
        self.gpu.block("nvmlGpmSampleGet", 115 * MS)
        for least in (0.115, 0):
            began = time.monotonic()
            self.sample(self.gpu)
            self.assertBetween(least, time.monotonic() - began, least + 0.01)

    def test_four_gpus_answer_each_in_its_own_time(self):
        def ask(gpu):
            self.handle(gpu)
            order.append(gpu.index)

        gpus, order = [self.gpu, *(self.driver.plug() for _ in range(3))], []
        self.nvml.nvmlShutdown()
        self.assertEqual(self.nvml.nvmlInit_v2(), 0)
        for gpu, ms in zip(gpus, (150, 50, 200, 100)):
            gpu.set(answer_ms=ms)
        threads = [threading.Thread(target=ask, args=(gpu,)) for gpu in gpus]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(order, [1, 3, 0, 2])

    def test_buffered_samples_in_ring_order(self):
        self.gpu.set(ring_order=True, periods=4)
        time.sleep(1 + (0.1 - time.monotonic()) % 0.2)
        orders = set()
        for _ in range(4):
            times, _ = self.buffered(self.gpu)
            orders.add(tuple(round((each - min(times)) / 200_000) for each in times))
            time.sleep(0.2)
        self.assertEqual(orders, {(0, 1, 2, 3), (3, 0, 1, 2), (2, 3, 0, 1), (1, 2, 3, 0)})
