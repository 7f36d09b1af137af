# SPDX-License-Identifier: GPL-2.0
"""What the tests of stock DRM drivers share: ioctls, fences, and perf stat around a block."""

import contextlib
import ctypes
import fcntl
import os
import select
import struct
import time

from . import perf
from .case import PATIENCE, wait_until

# The end of something that has not ended yet.
FAR_FUTURE = 1 << 63
# The status of a fence that was signalled without an error.
DONE = 1

# From drm/drm.h and linux/sync_file.h.
_SYNCOBJ_CREATE, _SYNCOBJ_TO_FD = 0xc00864bf, 0xc01064c1
_SYNC_FILE_INFO = 0xc0383e04
_EXPORT_SYNC_FILE = 1


def ioctl(descriptor, request, layout, *fields):
    """Packs the fields as the argument, and returns them as the kernel left them."""
    return struct.unpack(layout, fcntl.ioctl(descriptor, request, struct.pack(layout, *fields)))


def open_render_node(device):
    """Takes the device's directory in sysfs, and returns a file descriptor."""
    return os.open(f"/dev/dri/{next((device / 'drm').glob('renderD*')).name}", os.O_RDWR)


def union(intervals, began, ended):
    """Returns the time between two moments that lies in any of the (start, end) pairs."""
    total, covered = 0, began
    for start, end in sorted(intervals):
        end = min(end, ended)
        total += max(0, end - max(start, covered))
        covered = max(covered, end)
    return total


class Job:
    """Make one just before submitting, and have the driver put the job's fence in its syncobj.

    The job is then outstanding for no longer than from began to ended.
    """

    def __init__(self, descriptor):
        self._fd, self._fence = descriptor, None
        self.syncobj = ctypes.c_uint32(ioctl(descriptor, _SYNCOBJ_CREATE, "II", 0, 0)[0])
        self.began, self.ended = time.monotonic_ns(), FAR_FUTURE

    def hold_fence(self):
        """Takes the submitted job's fence, which then outlasts the render node."""
        def export():
            # The driver may put the fence of a query into the syncobj only when that runs.
            with contextlib.suppress(OSError):
                return ioctl(self._fd, _SYNCOBJ_TO_FD, "IIiI", self.syncobj.value,
                             _EXPORT_SYNC_FILE, -1, 0)[2]

        if self._fence is None:
            self._fence = wait_until(export, "the job's fence")

    def status(self):
        """Returns 0 until the fence is signalled, and then DONE or a negative errno."""
        self.hold_fence()
        return ioctl(self._fence, _SYNC_FILE_INFO, "32siIIIQ", b"", 0, 0, 0, 0, 0)[1]

    def wait(self):
        """Returns the status of the job's fence, once it is signalled."""
        self.hold_fence()
        select.select([self._fence], [], [], PATIENCE)
        status = self.status()
        # Reading the status takes the fence's lock, so its signalling is over by now.
        self.ended = min(self.ended, time.monotonic_ns())
        return status

    def close(self):
        if self._fence is not None:
            os.close(self._fence)
        self._fence = None


@contextlib.contextmanager
def perf_stat(*events):
    """Runs perf stat around the block. Yields a dictionary that afterwards holds the counts."""
    command, counts = perf.stat_command(f"gpu_pmu/{event}/" for event in events), {}
    with contextlib.closing(perf.Session(command)) as session:
        yield counts
        counts.update(zip(events, session.counts(), strict=True))
