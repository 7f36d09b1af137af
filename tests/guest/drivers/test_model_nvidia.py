# SPDX-License-Identifier: GPL-2.0
"""The stand-ins for NVIDIA's driver and library, with none of the product."""

import ctypes
import math
import os
import struct
import subprocess
import threading
import time

from harness import nvidia
from harness.case import MS, GuestCase, since, wait_until
from harness.nvidia import Nvidia, capture, captures

GRAPHICS, DRAM, DECODER, ENCODER = 1, 10, 30, 166
SHADER, TENSOR, PCIE_TX, PCIE_RX, LINK_RX, LINK_TX = 2, 5, 20, 21, 60, 61
XID_EVENT = ctypes.c_ulonglong(8)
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

    def wide(self, name, *arguments):
        return self.get(name, *arguments, kind=ctypes.c_ulonglong).value

    def fields(self, gpu, *ids, scope=0):
        """Returns each one's value, or its status as a string."""
        values = ctypes.create_string_buffer(
            b"".join(struct.pack("II32x", field, scope) for field in ids))
        self.assertEqual(self.nvml.nvmlDeviceGetFieldValues(self.handle(gpu), len(ids), values), 0)
        return [str(status) if status else value % 2**{1: 32, 3: 64}[kind]
                for kind, status, value in struct.iter_unpack("24xiiQ", values.raw[:-1])]

    def records(self, layout, call):
        """Returns what call(buffer, count) lists, or its status."""
        count, buffer = ctypes.c_uint(8), ctypes.create_string_buffer(8 * 32)
        return call(buffer, ctypes.byref(count)) or list(
            struct.iter_unpack(layout, buffer.raw[:struct.calcsize(layout) * count.value]))

    def listed(self, handle, kind, version="_v3", layout="IQII"):
        function = getattr(self.nvml, f"nvmlDeviceGet{kind}RunningProcesses{version}")
        return self.records(layout, lambda buffer, count: function(handle, count, buffer))

    def usage(self, gpu, stamp):
        """Returns the PID, stamp, and render, encoder and decoder percents of each process."""
        return self.records("IQI4xII", lambda *room: self.nvml.nvmlDeviceGetProcessUtilization(
            self.handle(gpu), *room, ctypes.c_ulonglong(stamp)))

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

    def test_links_belong_to_the_whole_gpu(self):
        gpu = self.driver.plug(refresh_ms=10, mig=True)
        instance = gpu.create(9, 1, 1)
        self.init()
        instance.load(shader=70, tensor=35, pcie_tx=1, pcie_rx=2000, link_rx=300_000, link_tx=4)
        time.sleep(0.02)
        first = [self.sample(unit) for unit in (instance, gpu)]
        time.sleep(0.02)
        ids = SHADER, TENSOR, PCIE_TX, PCIE_RX, LINK_RX, LINK_TX
        self.assertEqual(self.metrics(first[0], self.sample(instance), *ids), [70, 35, *"3333"])
        self.assertEqual([round(each) for each in self.metrics(first[1], self.sample(gpu), *ids)],
                         [10, 5, 1, 2000, 300_000, 4])
        instance.idle()
        sent, received = (gpu.truth()[f"link_{way}-bytes"] >> 10 for way in ("tx", "rx"))
        self.assertEqual(self.fields(gpu, 140, 141, scope=2**32 - 1), [sent, received])
        self.assertEqual(self.fields(gpu, 141), [received // 18])
        gpu.set(nvlinks=0)
        gpu.fail("metric-20", nvidia.UNKNOWN)
        self.assertEqual(self.metrics(first[1], self.sample(gpu), PCIE_TX, LINK_RX), ["999", "3"])

    def test_errors_and_memory(self):
        gpu = self.driver.plug(ecc_corrected=5, ecc_uncorrected=1, rows_uncorrected=2,
                               rows_failed=True, pcie_replays=7, used_bytes=8 << 20)
        laptop = self.driver.plug(**nvidia.TURING)
        self.init()
        handle, ids = self.handle(gpu), (3, 4, 5, 82, 94, 142, 143, 145)
        self.assertEqual(self.fields(gpu, *ids), [5, 1, 1005, 48, 7, 0, 2, 1])
        self.assertEqual(self.fields(laptop, *ids), [*"3333", 0, *"333"])
        self.assertEqual(self.wide("nvmlDeviceGetTotalEccErrors", handle, 1, 0), 1)
        rows = [ctypes.c_uint() for _ in range(4)]
        self.assertEqual(self.nvml.nvmlDeviceGetRemappedRows(handle, *map(ctypes.byref, rows)), 0)
        self.assertEqual([row.value for row in rows], [0, 2, 0, 1])
        gpu.fail("field-82", nvidia.UNKNOWN, 1)
        self.assertEqual(self.fields(gpu, 82, 82), ["999", 48])

        first = self.get("nvmlDeviceGetMemoryInfo", handle, kind=ctypes.c_ulonglong * 3)
        second = (ctypes.c_ulonglong * 5)(2 << 24 | 40)
        self.assertEqual(self.nvml.nvmlDeviceGetMemoryInfo_v2(handle, second), 0)
        self.assertEqual((first[2], second[2], second[4]), (488 << 20, 480 << 20, 8 << 20))

    def test_an_a100_under_mig(self):
        gpu = self.driver.plug(**nvidia.A100, mig=True, mig_monitor=False)
        instance = gpu.create(2, 3, 4)
        instance.add_process(77, 4096)
        self.init()
        handle = self.get("nvmlDeviceGetMigDeviceHandleByIndex", self.handle(gpu), 0)
        text = ctypes.create_string_buffer(96)
        for function, expected in ((self.nvml.nvmlDeviceGetUUID, instance.uuid),
                                   (self.nvml.nvmlDeviceGetName,
                                    f"NVIDIA A100-SXM4-40GB MIG {instance.profile}")):
            self.assertEqual((function(handle, text, 96), text.value.decode()), (0, expected))
        self.assertEqual(instance.profile, "3g.20gb")
        self.assertEqual(self.listed(handle, "Compute"), [(77, 4096, 2, 0)])
        self.assertEqual(self.listed(self.handle(gpu), "Compute"), nvidia.NO_PERMISSION)
        self.assertEqual(self.usage(gpu, 0), nvidia.NOT_SUPPORTED)
        self.assertEqual(self.fields(gpu, 82, 142), [48, "3"])

    def test_an_event_set_gets_its_gpus_later_xids(self):
        gpu, other = self.driver.plug(mig=True), self.driver.plug()
        self.init()
        events, handle = self.get("nvmlEventSetCreate"), self.handle(gpu)
        self.addCleanup(self.nvml.nvmlEventSetFree, events)
        gpu.xid(13)
        self.assertEqual(self.nvml.nvmlDeviceRegisterEvents(handle, XID_EVENT, events), 0)
        other.xid(31)
        gpu.xid(43, gpu.create(9, 1, 1))
        event = ctypes.create_string_buffer(32)
        self.assertEqual([self.nvml.nvmlEventSetWait_v2(events, event, 0) for _ in range(2)],
                         [0, nvidia.TIMEOUT])
        self.assertEqual(struct.unpack("QQQII", event), (handle.value, 8, 43, 9, 0))
        threading.Timer(0.05, gpu.xid, [79]).start()
        self.assertEqual(self.nvml.nvmlEventSetWait_v2(events, event, 60_000), 0)
        self.assertEqual(struct.unpack("16xQI4x", event), (79, nvidia.NO_INSTANCE))

    def test_process_lists_in_each_layout(self):
        gpu = self.driver.plug()
        gpu.add_process(7, 70 << 30, lists=("compute", "graphics"))
        gpu.add_process(8, None)
        gpu.add_process(9, 1, lists=("mps",))
        self.init()
        handle, compute = self.handle(gpu), [(7, 70 << 30), (8, 2**64 - 1)]
        self.assertEqual([self.listed(handle, kind, layout="IQ8x")
                          for kind in ("Compute", "Graphics", "MPSCompute")],
                         [compute, compute[:1], [(9, 1)]])
        gpu.set(wide_records=True)
        for version, layout in (("", "IQ"), ("_v2", "IQ8x"), ("_v3", "IQ16x")):
            self.assertEqual(self.listed(handle, "Compute", version, layout), compute)

    def test_calls_are_counted_and_priced(self):
        gpu, other = self.driver.plug(), self.driver.plug()
        self.init()
        handle, sample, before = self.handle(gpu), self.sample(gpu), self.driver.calls(gpu=gpu)
        self.metrics(sample, sample, GRAPHICS, TENSOR, DRAM)
        self.metrics(sample, sample, DRAM)
        self.wide("nvmlDeviceGetTotalEnergyConsumption", handle)
        self.listed(handle, "Compute")
        self.fields(other, 83)
        calls = self.driver.calls(os.getpid(), gpu) - before
        self.assertAlmostEqual(nvidia.cpu_seconds(calls, unmeasured_us=0), 3814e-6)
        self.assertEqual(nvidia.unmeasured(calls), {"nvmlDeviceGetComputeRunningProcesses_v3": 1})
        self.assertEqual(self.driver.calls(os.getpid() + 1), {})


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

    def test_a_replay_gives_the_captured_totals(self):
        for name in ("matmul-at-the-power-limit", "host-to-device", "device-to-host"):
            with self.subTest(name):
                self.gpu.set(milliwatts=0)
                replay, before = self.gpu.replay(name), self.gpu.truth()
                rows, totals = replay.capture.samples, replay.capture.totals()
                self.gpu.restart_energy()
                samples = self.poll(len(rows) + 3, at={0: replay.start})
                truth = since(self.gpu.truth(), before)
                for key, metric, column, scale in (
                        ("shader-ns", SHADER, "sm", 1e7), ("tensor-ns", TENSOR, "tensor", 1e7),
                        ("pcie_tx-bytes", PCIE_TX, "pcie_tx", 2**20),
                        ("pcie_rx-bytes", PCIE_RX, "pcie_rx", 2**20)):
                    # A replay begins in the middle of the first interval.
                    first, *rest = (row["since_last"][column] for row in rows)
                    captured = (first / 2 + sum(rest)) * 0.2
                    for value in (totals[key] / scale, truth[key] / scale,
                                  self.total(samples, metric=metric) * 100):
                        self.assertAlmostEqual(value, captured, delta=0.3 + captured / 200)
                captured = rows[-1]["energy_mj"] - rows[0]["energy_mj"] / 2
                for value in (totals["microjoules"] / 1000, truth["microjoules"] / 1000,
                              self.fields(self.gpu, 83)[0]):
                    self.assertAlmostEqual(value, captured, delta=2)

    def test_energy_moves_every_100_ms_and_restarts_with_the_driver(self):
        self.gpu.set(milliwatts=500_000)
        time.sleep(1)
        handle, readings = self.handle(self.gpu), set()
        for _ in range(30):
            readings.add(self.wide("nvmlDeviceGetTotalEnergyConsumption", handle))
            time.sleep(0.01)
        self.assertEqual({(each - min(readings)) % 50_000 for each in readings}, {0})
        self.assertGreater(len(readings), 2)
        self.gpu.unbind()
        self.gpu.bind()
        self.assertLess(self.fields(self.gpu, 83)[0], 50_000)
        self.assertGreater(self.gpu.truth()["microjoules"], 600e6)

    def test_the_limits_overlap(self):
        self.gpu.set(limited_mhz=1400, thermal_limited=50)
        self.gpu.load(1000 * MS, graphics=100)
        time.sleep(2)
        self.gpu.set(thermal_limited=0)
        truth = self.gpu.truth()
        self.assertEqual(self.fields(self.gpu, 74, 75), [1000 * MS, truth["thermal-limit-ns"]])
        self.assertEqual(truth["power-limit-ns"], 1000 * MS)
        self.assertAlmostEqual(truth["throttled-ns"], 500 * MS + truth["thermal-limit-ns"],
                               delta=100)
        violation = self.get("nvmlDeviceGetViolationStatus", self.handle(self.gpu), 0,
                             kind=ctypes.c_ulonglong * 2)
        self.assertEqual(violation[1], 1000 * MS)

    def test_process_use_is_an_average_of_looks_that_forgets(self):
        self.gpu.set(boot_stamps=True)
        self.gpu.add_process(7, percent=60)
        self.gpu.add_process(8, percent=20)
        self.gpu.add_process(9, encoder=100)
        self.gpu.add_process(10)
        time.sleep(13)
        stamp = self.usage(self.gpu, 0)[0][1]
        time.sleep(1)
        self.assertEqual([(pid, *use) for pid, _, *use in self.usage(self.gpu, stamp)],
                         [(7, 60, 0, 0), (8, 20, 0, 0), (9, 0, 100, 0)])
        self.assertEqual(self.usage(self.gpu, round(time.time() * 1e6) - 10**7), nvidia.NOT_FOUND)
        self.assertAlmostEqual(self.gpu.process_ns(8), 2800 * MS, delta=50 * MS)

        self.gpu.set(coarse_looks=True)
        self.gpu.remove_process(9)
        looks = []
        for _ in range(50):
            time.sleep(0.2)
            (pid, _, percent, *_), = self.usage(self.gpu, self.usage(self.gpu, 0)[0][1] - 1)
            looks.append((pid, percent))
        self.assertEqual(set(looks), {(7, 80), (8, 80)})
        self.assertGreater(looks.count((7, 80)), 30)

    def test_a_replay_of_processes_is_as_far_off_as_the_gpu_was(self):
        replay = self.gpu.replay_processes(1, (7, 8))
        time.sleep(1 + (0.1 - time.monotonic()) % 0.2)
        began, seconds = time.monotonic(), {7: 0, 8: 0}
        stamp = round(time.time() * 1e6)
        replay.start()
        for second in range(replay.capture.seconds):
            sleep_until(began + second + 1)
            rows = self.usage(self.gpu, stamp)
            for pid, stamp, percent, *_ in rows:
                seconds[pid] += percent / 100
        self.assertEqual(replay.capture.work_seconds, (7.667, 1.479))
        # These are the sums of the captured percentages.
        self.assertEqual([round(each, 2) for each in seconds.values()], [6.74, 2.64])

    def test_the_command_exits_as_the_real_one_did(self):
        part = capture("ten-0.5s-commands").work(1, 2)
        self.assertEqual((part.busy_seconds, part.begin, part.end), (1, 2.494, 4.7319))
        replay = self.gpu.replay(part)
        lengths = []
        # The clock leaps while the guest waits for the host's files, as it does to start a shell.
        script = f"echo; while read -r _; do {replay.shell}; echo; done"
        with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              bufsize=0) as shell:
            shell.stdout.readline()
            for _ in range(3):
                began = time.monotonic()
                shell.stdin.write(b"\n")
                shell.stdout.readline()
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
