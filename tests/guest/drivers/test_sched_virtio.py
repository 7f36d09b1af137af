# SPDX-License-Identifier: GPL-2.0
"""The scheduler back end on the stock virtio_gpu driver."""

import fcntl
import math
import shlex
import struct
import subprocess
import time

from harness import perf, stock, virtio
from harness.case import GuestCase, modprobe, rmmod, wait_until, write
from harness.pmu import attached_pmus
from harness.sched import ANY, LOST, RENDER, Gpu, SchedCase

# From drm/virtgpu_drm.h.
RESOURCE_CREATE, WAIT = 0xc0386444, 0xc0086448
RESOURCE = struct.Struct("14I")


class OpenGl(GuestCase):
    """glmark2, through Mesa's virgl."""

    kernels = ("6.1", "6.12", "newest")
    vm_options = ("--gl",)
    time_limit = 1800

    def setUp(self):
        super().setUp()
        virtio.load_driver()
        self.back_end = self.keep(virtio.BracketedBackEnd())
        self.pmu, self.trace = self.back_end.pmu, self.back_end.trace

    def assertMatchesTrace(self, busy):
        jobs = self.back_end.jobs()
        least, most = (stock.union([getattr(job, span) for job in jobs], 0, math.inf)
                       for span in ("inner", "outer"))
        print(f"# {len(jobs)} fences: {least} <= {busy} <= {most}")
        self.assertGreaterEqual(len(jobs), 80)
        self.assertBetween(least, busy, most)

    def test_stat(self):
        events = (RENDER, ANY, LOST, "suspended-time")
        self.assertEqual((self.pmu["method"], self.pmu["state"]), ("outstanding", "active"))
        self.assertEqual(perf.stat(events, "sleep 0.5"), dict.fromkeys(events, 0))

        counts = perf.stat(events, shlex.join(virtio.GLMARK2))
        self.assertMatchesTrace(counts[RENDER])
        self.assertMatchesTrace(counts[ANY])
        self.assertEqual((counts[LOST], counts["suspended-time"]), (0, 0))

        self.assertEqual(perf.stat(events, "sleep 0.5"), dict.fromkeys(events, 0))

    def test_attaching_to_a_running_program_twenty_times(self):
        program = subprocess.Popen([*virtio.GLMARK2, "--run-forever"], stdout=subprocess.DEVNULL)
        self.addCleanup(program.kill)
        wait_until(self.trace.has_fences, "glmark2 to start")
        mark = self.trace.mark_command()
        runs = [perf.stat_rows([f"gpu_pmu/{event}/" for event in (RENDER, LOST)],
                               f"{mark}; sleep 0.5; {mark}") for _ in range(20)]
        program.kill()
        program.wait()

        marks, jobs, total = self.trace.marks(), self.back_end.jobs(), 0
        inner, outer = [job.inner for job in jobs], [job.outer for job in jobs]
        for (busy, lost), begin, end in zip(runs, marks[::2], marks[1::2], strict=True):
            least = stock.union(inner, begin, end)
            # perf also counts for a little while before the first mark and after the second.
            margin = int(busy[3]) - (end - begin)
            most = min(stock.union(outer, begin - margin, end + margin),
                       stock.union(outer, begin, end) + margin)
            print(f"# {least} <= {busy[0]} <= {most}, {lost[0]} lost")
            self.assertBetween(0.98 * least, int(busy[0]), 1.02 * most)
            self.assertEqual(lost[0], "0")
            total += least
        self.assertGreater(total, 0)

    def test_loading_beside_a_running_program_leaves_no_job_behind(self):
        program = subprocess.Popen([*virtio.GLMARK2, "--run-forever"], stdout=subprocess.DEVNULL)
        self.addCleanup(program.kill)
        wait_until(self.trace.has_fences, "glmark2 to start")
        for _ in range(10):
            rmmod("gpu_pmu_sched")
            modprobe("gpu_pmu_sched")
        program.kill()
        program.wait()
        self.trace.finished_spans()
        self.assertEqual(perf.stat((RENDER, LOST), "sleep 0.1"), {RENDER: 0, LOST: 0})

    def test_record(self):
        path = perf.record(f"gpu_pmu/{RENDER}/", f"{shlex.join(virtio.GLMARK2)}; sleep 2",
                           "-F", 100)
        periods = perf.periods(path)
        self.assertGreater(len(periods), 1)
        self.assertMatchesTrace(sum(periods))


class TwoGpus(SchedCase):
    """A virtio fence does not say which device it is from."""

    kernels = ("debug", "6.1", "6.12", "newest")
    quick_kernels = ("6.12",)
    vm_options = ("--qemu", "-device", "--qemu", "virtio-gpu-pci") * 2

    def work(self, device):
        """Creates resources, each of which takes one fence."""
        (name,) = (node.name for node in (device.parent / "drm").glob("renderD*"))
        with open(f"/dev/dri/{name}", "r+b", buffering=0) as node:
            for _ in range(10):
                # A 64 by 64 texture of four bytes a pixel.
                resource = RESOURCE.pack(2, 2, 0, 64, 64, 1, 1, 0, 0, 0, 0, 0, 16384, 0)
                handle = RESOURCE.unpack(fcntl.ioctl(node, RESOURCE_CREATE, resource))[10]
                fcntl.ioctl(node, WAIT, struct.pack("II", handle, 0))

    def complaints(self):
        return [line for line in self.log.lines() if "gpu_pmu" in line and "virtio" in line
                and "no PMU" in line]

    def test_only_a_lone_gpu_has_a_pmu(self):
        virtio.load_driver()
        kept, other = sorted(path.resolve() for path in virtio.DRIVER.glob("virtio*"))
        self.load_sched()
        model = Gpu("lima")
        meter = self.meter(model)
        self.assertEqual([pmu["gpu_device"] for pmu in attached_pmus()], [model.name])
        self.assertEqual(len(self.complaints()), 1, self.log.lines())
        self.work(kept)
        self.assertFalse(any(meter.read().values()))
        meter.close()
        model.unbind()

        write(virtio.DRIVER / "unbind", other.name)
        pmu = virtio.only_pmu()
        self.assertIn(pmu["gpu_device"], (kept.name, kept.parent.name))
        group = self.keep(pmu.group(RENDER, LOST))
        began = time.monotonic_ns()
        self.work(kept)
        self.assertBetween(1, group.read()[RENDER], time.monotonic_ns() - began)
        self.assertEqual(group.read()[LOST], 0)

        # Nor do a scheduler's jobs count here.
        model.bind()
        counts = group.read()
        self.client(model).run(0, 1000)
        self.assertEqual(group.read(), counts)

        write(virtio.DRIVER / "bind", other.name)
        self.work(other)
        pmu.wait_for_state("detached")
        self.assertEqual(group.read()[RENDER], counts[RENDER])
