# SPDX-License-Identifier: GPL-2.0
"""The stand-ins for NVIDIA's driver and library, with none of the product."""

import ctypes
import math
import struct
import time

from harness import nvidia
from harness.case import MS, GuestCase, wait_until
from harness.nvidia import Nvidia

GRAPHICS, DRAM, DECODER, ENCODER = 1, 10, 30, 166


class NvidiaModel(GuestCase):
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
        self.assertAlmostEqual(gpu.truth()["bytes"], 3352.32e9 / 100 / 2, delta=10**4)

    def test_buffered_samples_and_processes(self):
        gpu = self.driver.plug(**nvidia.TURING, period_ms=10, periods=3)
        gpu.load(graphics=33.9)
        gpu.add_process(77, 4096, percent=30)
        self.init()
        time.sleep(0.05)
        handle, count = self.handle(gpu), ctypes.c_uint(8)
        buffer = ctypes.create_string_buffer(8 * 32)
        self.assertEqual(self.nvml.nvmlDeviceGetSamples(
            handle, 1, ctypes.c_ulonglong(0), ctypes.byref(ctypes.c_int()), ctypes.byref(count),
            buffer), 0)
        times, percents = zip(*struct.iter_unpack("QI4x", buffer.raw[:16 * count.value]))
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
