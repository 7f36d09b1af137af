# SPDX-License-Identifier: GPL-2.0
"""The stock v3d driver's ioctls, and the model under it, tests/models/stock_v3d."""

import collections
import ctypes
import os
import struct
from pathlib import Path

from .case import read, wait_until, write
from .stock import FAR_FUTURE, Job, ioctl, open_render_node

DEVICE = "v3d"
SYSFS = Path("/sys/bus/platform/devices") / DEVICE
_DEBUGFS = Path("/sys/kernel/debug/model_v3d")

# A job's length is in microseconds, or one of these.
HELD, HUNG = 0xfffffffe, 0xffffffff

# From drm/v3d_drm.h.
_SUBMIT_CL, _SUBMIT_TFU, _SUBMIT_CSD, _SUBMIT_CPU = 0xc0486440, 0x40586446, 0x40586447, 0x4018644b
_CREATE_BO = 0xc0106442
_SUBMIT_EXTENSION, _TIMESTAMP_QUERY = 2, 3
# The driver skips a compute job that has no workgroup in some dimension.
_ONE_WORKGROUP = 1 << 16

Run = collections.namedtuple("Run", "unit outcome start end")


def runs():
    """Returns every stay of a job on the hardware, in the order in which they started."""
    return [Run(unit, outcome, int(start), int(end) or FAR_FUTURE)
            for unit, outcome, start, end in map(str.split, read(_DEBUGFS / "runs").splitlines())]


def outcomes():
    """Returns how each unit's runs have ended: "done", "reset", or not yet, "running"."""
    found = {}
    for run in runs():
        found.setdefault(run.unit, []).append(run.outcome)
    return found


def wait_for_start(unit):
    wait_until(lambda: "running" in outcomes().get(unit, ()), f"{unit} to start")


def release():
    """Has the hardware finish the held jobs that it is running."""
    write(_DEBUGFS / "release", 1)


class Client:
    """An open render node. Each job has a buffer of its own, so none waits unless told to."""

    def __init__(self):
        self.fd = open_render_node(SYSFS)
        self.jobs = []

    def _submit(self, unit, request, layout, fields):
        """Takes the ioctl's fields from fields(buffer, syncobj)."""
        buffer = ctypes.c_uint32(ioctl(self.fd, _CREATE_BO, "4I", 4096, 0, 0, 0)[2])
        job = Job(self.fd)
        ioctl(self.fd, request, layout, *fields(buffer, job.syncobj))
        self.jobs.append((unit, job))
        return job

    def draw(self, bin_length, render_length):
        """Submits a bin job, unless its length is 0, and a render job that waits for it."""
        return self._submit("render", _SUBMIT_CL, "4I8xI12xQI20x", lambda buffer, syncobj: (
            0, bin_length, 0, render_length, syncobj.value, ctypes.addressof(buffer), 1))

    def tfu(self, length, after=None):
        """Submits a job for the texture formatting unit, which converts and copies images."""
        return self._submit("tfu", _SUBMIT_TFU, "4xI36xI12x2I20x", lambda buffer, syncobj: (
            length, buffer.value, after.syncobj.value if after else 0, syncobj.value))

    def csd(self, length):
        """Submits a compute job. Its fence is that of a second job, which cleans the caches."""
        return self._submit("csd", _SUBMIT_CSD, "3I4xI28xQI4xI20x", lambda buffer, syncobj: (
            *[_ONE_WORKGROUP] * 3, length, ctypes.addressof(buffer), 1, syncobj.value))

    def timestamp_query(self):
        """Submits a job that the driver runs on the CPU."""
        offset, query = ctypes.c_uint32(), ctypes.create_string_buffer(40)

        def fields(buffer, syncobj):
            struct.pack_into("8xI4xQQI", query, 0, _TIMESTAMP_QUERY, ctypes.addressof(offset),
                             ctypes.addressof(syncobj), 1)
            return ctypes.addressof(buffer), 1, _SUBMIT_EXTENSION, ctypes.addressof(query)

        return self._submit("cpu", _SUBMIT_CPU, "QIIQ", fields)

    def close(self):
        """Waits first, since the driver uses freed memory if a job outlives its file."""
        release()
        for _, job in self.jobs:
            job.wait()
            job.close()
        os.close(self.fd)
