# SPDX-License-Identifier: GPL-2.0
"""The stock panfrost driver on the model in tests/models/stock_panfrost."""

import contextlib
import ctypes
import fcntl
import os
import select
import struct
import time
from pathlib import Path

from .case import PATIENCE, modprobe, read_counts, wait_until, write

DEVICE = "panfrost"
SYSFS = Path("/sys/bus/platform/devices") / DEVICE
_DEBUGFS = Path("/sys/kernel/debug/model_panfrost")

FRAGMENT_SLOT, VERTEX_SLOT = 0, 1
# The length of a job that runs until it is finished or reset.
ENDLESS = 2**63 - 1
# The status of a fence that was signalled without an error.
DONE = 1

# From drm/panfrost_drm.h, drm/drm.h and linux/sync_file.h.
_SUBMIT, _CREATE_BO, _REQ_FS = 0x40286440, 0xc0186442, 1
_SYNCOBJ_CREATE, _SYNCOBJ_TO_FD, _EXPORT_SYNC_FILE = 0xc00864bf, 0xc01064c1, 1
_SYNC_FILE_INFO = 0xc0383e04


def _ioctl(descriptor, request, layout, *fields):
    return struct.unpack(layout, fcntl.ioctl(descriptor, request, struct.pack(layout, *fields)))


class Job:
    """A submitted job. It was outstanding for no longer than from began to ended."""

    def __init__(self, client, length):
        syncobj = _ioctl(client.fd, _SYNCOBJ_CREATE, "II", 0, 0)[0]
        self.began, self.ended = time.monotonic_ns(), None
        # The model takes the job's address for its length.
        _ioctl(client.fd, _SUBMIT, "QQIIQII", length, 0, 0, syncobj,
               ctypes.addressof(client.buffer), 1, _REQ_FS if client.slot == FRAGMENT_SLOT else 0)
        self.fence = _ioctl(client.fd, _SYNCOBJ_TO_FD, "IIiI", syncobj, _EXPORT_SYNC_FILE, -1, 0)[2]

    def status(self):
        """Returns 0 until the fence is signalled, and then DONE or a negative errno."""
        return _ioctl(self.fence, _SYNC_FILE_INFO, "32siIIIQ", b"", 0, 0, 0, 0, 0)[1]

    def wait(self):
        select.select([self.fence], [], [], PATIENCE)
        status = self.status()
        # Reading the status takes the fence's lock, so its signalling is over by now.
        self.ended = time.monotonic_ns()
        return status


class Client:
    """An open render node. It keeps to one slot, as the driver warns at a file's fourth job."""

    def __init__(self, gpu, slot):
        self.gpu, self.slot = gpu, slot
        self.fd = os.open(f"/dev/dri/{next((SYSFS / 'drm').glob('renderD*')).name}", os.O_RDWR)
        # Only its buffers keep a job's address space alive once the file is closed.
        self.buffer = ctypes.c_uint32(_ioctl(self.fd, _CREATE_BO, "IIIIQ", 4096, 0, 0, 0, 0)[2])

    def submit(self, length):
        self.gpu.jobs.append(Job(self, length))
        return self.gpu.jobs[-1]

    def hold(self):
        """Returns an endless job, once it has started on the hardware."""
        started = self.gpu.truth()["started"]
        job = self.submit(ENDLESS)
        wait_until(lambda: self.gpu.truth()["started"] > started, "the job to start")
        return job

    def finish(self):
        """Has the hardware complete the job that runs on this client's slot."""
        write(_DEBUGFS / "finish", self.slot)

    def close(self):
        if self.fd >= 0:
            os.close(self.fd)
        self.fd = -1


class Panfrost:
    """Loads the model and the driver. Jobs time out after timeout_factor times 500 ms."""

    def __init__(self, timeout_factor=2 * PATIENCE):
        modprobe("model_panfrost", timeout_factor=timeout_factor)
        modprobe("stock_panfrost")
        self.jobs = []

    @staticmethod
    def truth():
        return read_counts(_DEBUGFS / "truth")

    def close(self):
        """Ends the jobs that a failed test has left, since the driver cannot unload under them."""
        def all_over():
            for slot in (FRAGMENT_SLOT, VERTEX_SLOT):
                with contextlib.suppress(OSError):
                    write(_DEBUGFS / "finish", slot)
            return all(job.status() for job in self.jobs)

        wait_until(all_over, "the jobs to end")
        for job in self.jobs:
            os.close(job.fence)

    def outstanding(self, began, ended):
        """Returns the most time between two moments for which any job was outstanding."""
        total, covered = 0, began
        for job in self.jobs:
            end = min(job.ended or ended, ended)
            total += max(0, end - max(job.began, covered))
            covered = max(covered, end)
        return total

    def wait_for_power_off(self):
        wait_until(lambda: not self.truth()["powered"], "the GPU to lose its power")

    def wait_for_polls(self, count):
        """Waits until the first slot's status has been read so many more times."""
        goal = self.truth()["status-reads"] + count
        wait_until(lambda: self.truth()["status-reads"] >= goal, f"{count} polls")
