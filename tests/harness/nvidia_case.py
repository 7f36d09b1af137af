# SPDX-License-Identifier: GPL-2.0
"""The base of tests that run gpu-pmu feed on the stand-ins for NVIDIA's driver and library."""

import contextlib
import os
import shutil
import tempfile
import time
from unittest import mock

from . import nvidia, perf
from .case import MS, loaded_modules, modprobe, since, wait_until
from .feeder import LOST, Feeder
from .nvidia import Nvidia
from .pmu import attached_pmus, wait_for_pmu
from .tool import Running, ToolCase
from .web import request, wait_for_server

RENDER, BYTES = "render-group-busy", "memory-bytes"
ENERGY, THROTTLED = "energy", "throttled-time"
CORES = {"shader-busy", "tensor-busy"}
PCIE, LINKS = {"pcie-rx-bytes", "pcie-tx-bytes"}, {"link-rx-bytes", "link-tx-bytes"}
STATUS = {LOST, "suspended-time", "resets"}
WHOLE_GPU = 255
SECOND = 1000 * MS
# A stall that makes a sample miss a refresh of GPM's counters can cost this much work.
REFRESH = 110 * MS


def delay(pmu):
    return int(pmu["delay_ns"]) / 1e9


def exporter_calls(driver, scrape_seconds, port=9836):
    """Returns all calls to NVML in an average second of an exporter that is scraped so often."""
    with contextlib.closing(Running("export", "--listen", port)):
        wait_for_server(port)
        time.sleep(3)
        began, before = time.monotonic(), driver.calls()
        for _ in range(30 // scrape_seconds):
            time.sleep(scrape_seconds)
            request(port)
        calls, seconds = driver.calls() - before, time.monotonic() - began
    return {name: count / seconds for name, count in calls.items()}


class NvidiaCase(ToolCase):
    def setUp(self):
        super().setUp()
        self.nvidia = Nvidia()
        self.enterContext(mock.patch.dict(os.environ, nvidia.environment()))
        if self.counts_instructions():
            # The tool waits only five seconds for NVML, so that must not come from the host.
            directory = self.enterContext(tempfile.TemporaryDirectory())
            os.chmod(directory, 0o755)
            shutil.copy(nvidia.library(), directory)
            os.environ["LD_LIBRARY_PATH"] = directory

    def tearDown(self):
        if "model_nvidia" in loaded_modules():
            self.assertEqual(self.nvidia.truth()["misuses"], 0)

    def feed(self, gpu=None, partition=0):
        modprobe("gpu_pmu_feed")
        self.feeder = self.keep(Feeder())
        return gpu and wait_for_pmu(gpu.name, partition)

    def watch(self, pmu, *events):
        """Returns a group of the events and lost-samples, once an interval has been clean."""
        group = self.keep(pmu.group(LOST, *events))
        self.wait_for_trust(group)
        return group

    def flagged(self, group, seconds=0.05):
        before = group.read()
        time.sleep(seconds)
        return since(group.read(), before)[LOST]

    def wait_for_trust(self, group):
        wait_until(lambda: not self.flagged(group, 0.3), "an interval without a flag")

    def measure(self, pmu, group, unit, work):
        """Returns the counts and the truth of the first run of work() that no stall flags."""
        def attempt():
            counts, truth = group.read(), unit.truth()
            work()
            time.sleep(delay(pmu))
            counts = since(group.read(), counts)
            return not counts[LOST] and (counts, since(unit.truth(), truth))
        return wait_until(attempt, "a measurement without a flag")

    def stat(self, pmus, events, unit, ns, **percents):
        """Does the same with perf stat. The counts are a list, in the order of the PMUs."""
        names = [f"{pmu.name}/{event}/" for pmu in pmus for event in (*events, LOST)]

        def attempt():
            truth = unit.truth()
            rows = perf.stat_rows(names, f"{unit.shell(ns, **percents)}; sleep {delay(pmus[0])}",
                                  "--no-scale")
            counts = [{row[2].split("/")[1]: int(row[0]) for row in rows
                       if row[2].startswith(f"{pmu.name}/")} for pmu in pmus]
            return not any(each[LOST] for each in counts) and (counts, since(unit.truth(), truth))
        return wait_until(attempt, "perf stat without a flag")

    def assertCounts(self, pmu, group, unit):
        counts, truth = self.measure(pmu, group, unit, lambda: unit.run(SECOND, graphics=80))
        self.assertAlmostEqual(counts[RENDER], truth["graphics-ns"], delta=2 * REFRESH)

    def split_gpu(self, **traits):
        gpu = self.nvidia.plug(mig=True, **traits)
        return gpu, [gpu.create(2, 4, 4), gpu.create(5, 2, 2), gpu.create(13, 1, 1)]

    def partitions(self):
        return sorted(int(pmu["partition"]) for pmu in attached_pmus())


class PreciseCase(NvidiaCase):
    """The guest's clock counts instructions, so the host cannot stall the feeder.

    That clock leaps ahead while a program waits for the host's files, so a start can take any time.
    """

    vm_options = ("--icount",)
