# SPDX-License-Identifier: GPL-2.0
"""The stock panfrost driver on the model in tests/models/stock_panfrost."""

import contextlib
import ctypes
import os
from pathlib import Path

from .case import PATIENCE, modprobe, read_counts, wait_until, write
from .stock import Job, ioctl, open_render_node, union

DEVICE = "panfrost"
SYSFS = Path("/sys/bus/platform/devices") / DEVICE
_DEBUGFS = Path("/sys/kernel/debug/model_panfrost")

FRAGMENT_SLOT, VERTEX_SLOT = 0, 1
# The length of a job that runs until it is finished or reset.
ENDLESS = 2**63 - 1

# From drm/panfrost_drm.h.
_SUBMIT, _CREATE_BO, _REQ_FS = 0x40286440, 0xc0186442, 1


class Client:
    """An open render node. It keeps to one slot, as the driver warns at a file's fourth job."""

    def __init__(self, gpu, slot):
        self.gpu, self.slot = gpu, slot
        self.fd = open_render_node(SYSFS)
        # Only its buffers keep a job's address space alive once the file is closed.
        self.buffer = ctypes.c_uint32(ioctl(self.fd, _CREATE_BO, "IIIIQ", 4096, 0, 0, 0, 0)[2])

    def submit(self, length):
        job = Job(self.fd)
        # The model takes the job's address for its length.
        ioctl(self.fd, _SUBMIT, "QQIIQII", length, 0, 0, job.syncobj.value,
              ctypes.addressof(self.buffer), 1, _REQ_FS if self.slot == FRAGMENT_SLOT else 0)
        job.hold_fence()
        self.gpu.jobs.append(job)
        return job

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
            job.close()

    def outstanding(self, began, ended):
        """Returns the most time between two moments for which any job was outstanding."""
        return union([(job.began, job.ended) for job in self.jobs], began, ended)

    def wait_for_power_off(self):
        wait_until(lambda: not self.truth()["powered"], "the GPU to lose its power")

    def wait_for_polls(self, count):
        """Waits until the first slot's status has been read so many more times."""
        goal = self.truth()["status-reads"] + count
        wait_until(lambda: self.truth()["status-reads"] >= goal, f"{count} polls")
