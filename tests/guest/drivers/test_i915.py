# SPDX-License-Identifier: GPL-2.0
"""gpu_pmu_i915 on our imitation of i915's PMU, on the kernels that test_stock_i915 cannot use."""

from harness.case import modprobe, rmmod, wait_until
from harness.i915 import TIGER_LAKE
from harness.i915_case import Essentials, I915Case, OnEveryKernel, UnderPlainPerf
from harness.pmu import attached_pmus


class Basics(Essentials, OnEveryKernel, I915Case):
    kernels = ("6.1", "6.12-rt", "newest")


class PlainPerf(UnderPlainPerf, I915Case):
    kernels = ("6.1", "newest")


class RealTime(I915Case):
    kernels = ("6.12-rt",)

    def test_it_attaches_only_on_request(self):
        rmmod("gpu_pmu_i915")
        modprobe("gpu_pmu_i915")
        self.plug(TIGER_LAKE)
        self.assertIn("unsafe on PREEMPT_RT", wait_until(self.refusals, "a refusal")[0])
        self.assertEqual(attached_pmus(), [])
