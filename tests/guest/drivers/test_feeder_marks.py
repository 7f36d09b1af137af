# SPDX-License-Identifier: GPL-2.0
"""Plain perf's rows are right or marked under random faults of a vendor's driver and the feeder."""

import errno
import os
import signal
from unittest import mock

from harness import nvidia
from harness.case import GuestCase, modprobe
from harness.feeder import Feeder
from harness.marks import RightOrMarked, lasting
from harness.pmu import wait_for_pmu
from harness.rocm import Rocm
from harness.sched import RENDER, Gpu

PERCENT = 60


class FeederFaults(RightOrMarked, GuestCase):
    def start_feeder(self):
        self.feeder = self.keep(Feeder())

    def check(self, device, faults):
        modprobe("gpu_pmu_feed")
        self.start_feeder()
        pmu = wait_for_pmu(device)
        rates, delay_ns = {f"{pmu.name}/{RENDER}/": PERCENT / 100}, int(pmu["delay_ns"])

        def sender(number):
            return lambda: self.feeder.process.send_signal(number)

        def kill():
            self.feeder.process.kill()
            self.feeder.process.wait()

        self.check_clean_run(rates, delay_ns=delay_ns, tolerance=0.05)
        self.check_random_faults(rates, (
            *faults, lasting(sender(signal.SIGSTOP), sender(signal.SIGCONT)),
            lasting(kill, self.start_feeder),
        ), rounds=8, calm=2.5, tolerance=0.05)

    def test_nvidia(self):
        self.enterContext(mock.patch.dict(os.environ, nvidia.environment()))
        gpu = nvidia.Nvidia().plug()
        gpu.load(graphics=PERCENT)

        def answer(status):
            return lasting(lambda: gpu.fail("nvmlGpmSampleGet", status),
                           lambda: gpu.fail("nvmlGpmSampleGet", status, 0))

        self.check(gpu.name, map(answer, (nvidia.IN_USE, nvidia.NAN, nvidia.UNKNOWN)))

    def test_rocm(self):
        modprobe("model_sched")
        gpu = Rocm(True).add(Gpu("amdgpu").name)
        gpu.hold()
        gpu.load(PERCENT)
        self.check(gpu.name, (lasting(lambda: gpu.fail(errno.EPERM), lambda: gpu.fail(0)),
                              lasting(lambda: gpu.load(65535), lambda: gpu.load(PERCENT))))
