# SPDX-License-Identifier: GPL-2.0
"""The stock panfrost driver on the model in tests/models/stock_panfrost."""

import collections
import contextlib
import ctypes
import os
import subprocess
import sys
from pathlib import Path

from .case import PATIENCE, TOP, modprobe, read, read_counts, wait_until, write
from .kbase import BEATS_PER_MS, BUSES
from .stock import DONE, Job, ioctl, open_render_node, union

DEVICE = "panfrost"
SYSFS = Path("/sys/bus/platform/devices") / DEVICE
# The driver's module is named stock_panfrost here.
UNSTABLE_IOCTLS = Path("/sys/module/stock_panfrost/parameters/unstable_ioctls")
_DEBUGFS = Path("/sys/kernel/debug/model_panfrost")

FRAGMENT_SLOT, VERTEX_SLOT = 0, 1
# The length of a job that runs until it is finished or reset.
ENDLESS = 2**63 - 1

# From drm/panfrost_drm.h.
_SUBMIT, _CREATE_BO, _REQ_FS = 0x40286440, 0xc0186442, 1
_PERFCNT_ENABLE, _PERFCNT_DUMP = 0x40086446, 0x40086447

# Every bus of this GPU has beats of this many bytes, and its clock runs at 800 MHz.
BEAT_BYTES = 16

# A job's time on the hardware, in CLOCK_MONOTONIC. Give jobs different lengths to tell them apart.
HardwareJob = collections.namedtuple("HardwareJob", "slot length start end")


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
        if self.gpu:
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


def client_command(slot, *lengths):
    """Returns a command that queues jobs of these lengths at once, and waits for them.

    Given none, it does that for each line of its input, and answers with when each job was
    about to be submitted and when it was seen to have ended.
    """
    return ["env", f"PYTHONPATH={TOP}/tests", sys.executable, "-Bm", "harness.panfrost",
            str(slot), *map(str, lengths)]


class ClientProcess:
    """A client in a process of its own, whose render node is open by the time it is made."""

    def __init__(self, slot):
        self._process = subprocess.Popen(client_command(slot), text=True, bufsize=1,
                                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pid = self._process.pid
        self.submit()
        self.wait()

    def submit(self, *lengths):
        print(*lengths, file=self._process.stdin)

    def wait(self):
        """Returns (began, ended) for each job of the oldest submit() not yet waited for."""
        line = self._process.stdout.readline()
        if not line:
            raise AssertionError("the client died")
        times = list(map(int, line.split()))
        return list(zip(times[::2], times[1::2]))

    def close(self):
        if self._process.returncode is None:
            self._process.communicate(timeout=PATIENCE)


class Dumper:
    """The one owner of the counters, as Mesa's profiler would be. It keeps the GPU awake."""

    def __init__(self, gpu):
        self.gpu = gpu
        self.fd = open_render_node(SYSFS)

    def enable(self, on=True):
        ioctl(self.fd, _PERFCNT_ENABLE, "II", on, 0)

    def dump(self):
        """Returns the blocks: Job Manager, tiler, slices, and cores up to the highest."""
        blocks = (ctypes.c_uint32 * 64 * (2 + self.gpu.slices + self.gpu.cores.bit_length()))()
        ioctl(self.fd, _PERFCNT_DUMP, "Q", ctypes.addressof(blocks))
        return [list(block) for block in blocks]

    def close(self):
        if self.fd >= 0:
            os.close(self.fd)
        self.fd = -1


class Panfrost:
    """Loads the model and the driver. Jobs time out after timeout_factor times 500 ms.

    A job makes BEATS_PER_MS for each millisecond of its length, evenly. A reset turns counting
    off. Dumps then succeed and write nothing, or with dumps_hang time out after timeout_factor
    seconds.
    """

    def __init__(self, timeout_factor=2 * PATIENCE, cores=0b11, slices=1, dumps_hang=False):
        modprobe("model_panfrost", timeout_factor=timeout_factor, cores=cores, slices=slices,
                 dumps_hang=int(dumps_hang))
        modprobe("stock_panfrost")
        self.jobs, self.cores, self.slices = [], cores, slices
        self.set_traffic(BEATS_PER_MS)

    @staticmethod
    def set_traffic(beats_per_ms):
        """Takes {bus: rate}. The counters saturate at 2**32 - 1 in each core or slice."""
        write("/sys/module/model_panfrost/parameters/beats_per_ms",
              ",".join(str(beats_per_ms.get(bus, 0)) for bus in BUSES))

    @staticmethod
    def allow_dumps():
        """Sets the driver's unstable_ioctls, which taints the kernel."""
        write(UNSTABLE_IOCTLS, 1)

    @staticmethod
    def truth():
        """Has, among others, BUS-beats, busy-cycles and slotN-cycles whether counted or not,
        counting, dumps, stale-dumps and saturations."""
        return read_counts(_DEBUGFS / "truth")

    @staticmethod
    def hardware_jobs():
        """Returns the last 1,024 jobs that have ended, oldest first."""
        return [HardwareJob(*map(int, line.split()))
                for line in read(_DEBUGFS / "jobs").splitlines()]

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


def _serve(slot, *lengths):
    client = Client(None, int(slot))
    for batch in [lengths] if lengths else map(str.split, sys.stdin):
        jobs = [client.submit(int(length)) for length in batch]
        for job in jobs:
            if job.wait() != DONE:
                sys.exit("a job failed")
            job.close()
        if not lengths:
            print(*(f"{job.began} {job.ended}" for job in jobs), flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
