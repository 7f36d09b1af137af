# SPDX-License-Identifier: GPL-2.0
"""The source that Documentation/writing-a-source.rst shows in full."""

from harness.case import GuestCase, modprobe, write
from harness.pmu import wait_for_pmu

RENDER, BUS, LOST = "render-group-busy", "memory-read-bytes", "lost-samples"
POWER = "/sys/bus/platform/devices/example_gpu/power/control"
REGISTERS = "/sys/module/model_example/parameters"


class Example(GuestCase):
    quick_kernels = ("6.12",)

    def test_it_counts_and_never_reads_a_gpu_that_is_off(self):
        modprobe("model_example")
        modprobe("example_gpu")
        pmu = wait_for_pmu("example_gpu")
        group = self.keep(pmu.group(RENDER, BUS, LOST))
        self.assertEqual((pmu["state"], group.read()), ("suspended", {RENDER: 0, BUS: 0, LOST: 0}))

        write(POWER, "on")
        write(f"{REGISTERS}/ticks", 2)
        write(f"{REGISTERS}/beats", 1)
        write(POWER, "auto")
        pmu.wait_for_state("suspended")
        self.assertEqual(group.read(), {RENDER: 2560, BUS: 32, LOST: 0})
