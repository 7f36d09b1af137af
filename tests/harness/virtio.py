# SPDX-License-Identifier: GPL-2.0
"""The stock virtio_gpu driver, glmark2 on it, and its busy time according to ftrace."""

import math
import re
from pathlib import Path

from . import ledger
from .case import modprobe, read, wait_until, write
from .pmu import attached_pmus
from .stock import union

DRIVER = Path("/sys/bus/virtio/drivers/virtio_gpu")
GLMARK2 = ("glmark2-es2-drm", "--off-screen", "--size", "320x240",
           "-b", "build:nframes=40:duration=600", "-b", "texture:nframes=40:duration=600")

_INSTANCES = Path("/sys/kernel/tracing/instances")
_RECORD = re.compile(r" (\d+)\.(\d{6}): dma_fence_(emit|signaled): .* (context=\d+ seqno=\d+)")
_EMITTER = re.compile(r"-(\d+) +\( *(\d+)\) .* dma_fence_emit: .* ((context=\d+) seqno=\d+)")
_MARK = re.compile(r" (\d+)\.(\d{6}): tracing_mark_write: mark")


def load_driver():
    # A console on the GPU would draw on it, and keep the driver from unloading.
    modprobe("drm_kms_helper", fbdev_emulation=0)
    modprobe("virtio_gpu")


def only_pmu():
    (pmu,) = wait_until(attached_pmus, "a PMU for the virtio GPU")
    return pmu


class FenceTrace:
    """Records when fences are emitted and signalled, from now until close()."""

    def __init__(self, name="fences"):
        self._path = _INSTANCES / name
        self._path.mkdir()
        write(self._path / "trace_clock", "mono")
        write(self._path / "buffer_size_kb", 8192)
        write(self._path / "options/record-tgid", 1)
        for event in ("signaled", "emit"):
            write(self._path / f"events/dma_fence/dma_fence_{event}/enable", 1)

    def _spans(self):
        """Returns each emitted fence's start and end by its name, or None while one has no end."""
        text = read(self._path / "trace")
        kept, written = re.search(r"entries-written: (\d+)/(\d+)", text).groups()
        if kept != written:
            raise AssertionError("the trace buffer overflowed")

        times = {"emit": {}, "signaled": {}}
        for seconds, microseconds, event, fence in _RECORD.findall(text):
            times[event][fence] = int(seconds + microseconds) * 1000
        if times["emit"].keys() - times["signaled"].keys():
            return None
        return {fence: (start, times["signaled"][fence]) for fence, start in times["emit"].items()}

    def finished_spans(self):
        wait_until(lambda: self._spans() is not None, "every fence to signal")
        return self._spans()

    def emitters(self):
        """Returns the thread, process, name and context of each fence, oldest first."""
        return _EMITTER.findall(read(self._path / "trace"))

    def mark_command(self):
        """Returns a shell command that puts a mark into the trace."""
        return f"echo mark >{self._path}/trace_marker"

    def marks(self):
        return [int(seconds + microseconds) * 1000
                for seconds, microseconds in _MARK.findall(read(self._path / "trace"))]

    def has_fences(self):
        return _RECORD.search(read(self._path / "trace"))

    def union(self, begin=0, finish=math.inf):
        """Returns the number of fences, and the nanoseconds with at least one outstanding."""
        intervals = [(start, end) for start, end in self.finished_spans().values()
                     if start < finish and end > begin]
        return len(intervals), union(intervals, begin, finish)

    def close(self):
        self._path.rmdir()


class BracketedBackEnd:
    """Loads gpu_pmu_sched between two traces.

    A tracepoint calls its hooks in the order in which they came. So the back end sees each
    event between its two records, however long the guest stalls.
    """

    def __init__(self):
        self._before = FenceTrace("before")
        modprobe("gpu_pmu_sched")
        self.pmu = only_pmu()
        self.trace = FenceTrace()

    def jobs(self):
        """Returns each fence as a ledger.Job, oldest first. Its queue is its context."""
        before, after = self._before.finished_spans(), self.trace.finished_spans()
        # The stamps are rounded to microseconds, and a fence can signal before it is emitted.
        return [ledger.Job(int(pid), int(tid), context, "render", after[fence][0],
                           (after[fence][0] + 1000, before[fence][1] - 1000),
                           (before[fence][0] - 1000, max(after[fence]) + 1000))
                for tid, pid, fence, context in self.trace.emitters()]

    def close(self):
        self.trace.close()
        self._before.close()
