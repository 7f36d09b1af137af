# SPDX-License-Identifier: GPL-2.0
"""What gpu-pmu feed costs. The feeder's CPU time includes the stand-in's work for each sample."""

import os
import time
from unittest import mock

from harness import nvidia
from harness.case import modprobe
from harness.feeder import Feeder, fed_pmu
from harness.kbase import G610, Kbase
from harness.nvidia_case import exporter_calls
from parts import cleanup, keep, part, row

READ = "memory-read-bytes"
SECONDS = 2


def percent_of_a_cpu(feeder):
    time.sleep(0.1)
    began, before = time.monotonic_ns(), feeder.cpu_ns()
    time.sleep(SECONDS)
    return 100 * (feeder.cpu_ns() - before) / (time.monotonic_ns() - began)


@part
def feed():
    kbase = keep(Kbase(devfreq=True))
    partitions = [kbase.plug() for _ in range(4)]
    csf = kbase.plug(**G610, devfreq=True)
    modprobe("gpu_pmu_feed")
    feeder = keep(Feeder())
    for gpu in kbase.gpus:
        gpu.hold()

    feeder.wait_until_asleep()
    before = feeder.wakeups()
    time.sleep(SECONDS)
    row(f"feeder's wake-ups in {SECONDS} s, no event open", feeder.wakeups() - before)

    events = []

    def measure(name, gpus, readers):
        for _ in range(readers):
            events.extend(keep(fed_pmu(gpu.name).open(READ)) for gpu in gpus)
        row(name, f"{percent_of_a_cpu(feeder) / len(gpus):.3f} %")
        while events:
            events.pop().close()

    measure("feeder's share of a CPU, one G78AE partition", partitions[:1], 1)
    measure("  100 readers", partitions[:1], 100)
    measure("  four partitions, for each", partitions, 1)
    measure("  a G610 with devfreq", [csf], 1)


@part
def nvidia_export():
    """The calls to NVML's stand-in, each at what it cost on a physical H100."""
    cleanup.enter_context(mock.patch.dict(os.environ, nvidia.environment()))
    driver = nvidia.Nvidia()
    for name, instances, scrapes in (("one H100", 0, (15, 1)), ("one in 7 MIG instances", 7, [15])):
        gpu = driver.plug(mig=bool(instances))
        for unit in [gpu.create(number, 1, 1) for number in range(instances)] or [gpu]:
            unit.add_process(os.getpid(), percent=90)
            unit.load(graphics=90)
        for seconds in scrapes:
            calls = exporter_calls(driver, seconds)
            row(f"export's share of a CPU, {name}, scraped each {seconds} s",
                f"{100 * nvidia.cpu_seconds(calls, 0):.2f} %")
            row("  with 0.6 ms for each call that was never timed",
                f"{100 * nvidia.cpu_seconds(calls):.2f} %")
        gpu.unbind()
