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

_INSTANCE = Path("/sys/kernel/tracing/instances/fences")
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

    def __init__(self):
        _INSTANCE.mkdir()
        write(_INSTANCE / "trace_clock", "mono")
        write(_INSTANCE / "buffer_size_kb", 8192)
        write(_INSTANCE / "options/record-tgid", 1)
        for event in ("signaled", "emit"):
            write(_INSTANCE / f"events/dma_fence/dma_fence_{event}/enable", 1)

    def _spans(self):
        """Returns each emitted fence's start and end by its name, or None while one has no end."""
        text = read(_INSTANCE / "trace")
        kept, written = re.search(r"entries-written: (\d+)/(\d+)", text).groups()
        if kept != written:
            raise AssertionError("the trace buffer overflowed")

        times = {"emit": {}, "signaled": {}}
        for seconds, microseconds, event, fence in _RECORD.findall(text):
            times[event][fence] = int(seconds + microseconds) * 1000
        if times["emit"].keys() - times["signaled"].keys():
            return None
        return {fence: (start, times["signaled"][fence]) for fence, start in times["emit"].items()}

    def _finished_spans(self):
        wait_until(lambda: self._spans() is not None, "every fence to signal")
        return self._spans()

    def jobs(self):
        """Returns each fence as a ledger.Job, oldest first. Its queue is its context."""
        spans = self._finished_spans()
        return [ledger.Job(int(pid), int(tid), context, "render", spans[fence][0], spans[fence],
                           spans[fence])
                for tid, pid, fence, context in _EMITTER.findall(read(_INSTANCE / "trace"))]

    def mark_command(self):
        """Returns a shell command that puts a mark into the trace."""
        return f"echo mark >{_INSTANCE}/trace_marker"

    def marks(self):
        return [int(seconds + microseconds) * 1000
                for seconds, microseconds in _MARK.findall(read(_INSTANCE / "trace"))]

    def has_fences(self):
        return _RECORD.search(read(_INSTANCE / "trace"))

    def union(self, begin=0, finish=math.inf):
        """Returns the number of fences, and the nanoseconds with at least one outstanding."""
        intervals = [(start, end) for start, end in self._finished_spans().values()
                     if start < finish and end > begin]
        return len(intervals), union(intervals, begin, finish)

    def close(self):
        _INSTANCE.rmdir()
