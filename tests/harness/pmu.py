# SPDX-License-Identifier: GPL-2.0
"""PMUs in sysfs, and events opened with perf_event_open()."""

import collections
import contextlib
import ctypes
import fcntl
import os
import struct
from pathlib import Path

from .case import read, wait_until

DEVICES = Path("/sys/bus/event_source/devices")

BUSY_EVENTS = ("render-group-busy", "copy-group-busy", "media-group-busy",
               "any-engine-group-busy", "geometry-busy", "fragment-busy", "compute-busy")
BUSES = ("texture-read", "load-store-read", "load-store-write", "tile-write",
         "memory-read", "memory-write")

# From linux/perf_event.h.
TYPE_SOFTWARE, TYPE_TRACEPOINT = 1, 2
SW_CPU_CLOCK, SW_DUMMY = 0, 9
SAMPLE_TIME, SAMPLE_READ, SAMPLE_CPU, SAMPLE_PERIOD = 1 << 2, 1 << 4, 1 << 7, 1 << 8
SAMPLE_RAW = 1 << 10
FORMAT_TIME_ENABLED, FORMAT_TIME_RUNNING, FORMAT_GROUP = 1 << 0, 1 << 1, 1 << 3
TIMES = FORMAT_TIME_ENABLED | FORMAT_TIME_RUNNING
FLAG_PID_CGROUP, FLAG_CLOEXEC = 1 << 2, 1 << 3
_IOC_ENABLE, _IOC_DISABLE, _IOC_RESET, _IOC_PERIOD = 0x2400, 0x2401, 0x2403, 0x40082404
_IOC_SET_OUTPUT = 0x2405
_BITS = {"disabled": 0, "inherit": 1, "pinned": 2, "exclusive": 3, "exclude_user": 4,
         "exclude_kernel": 5, "exclude_hv": 6, "exclude_idle": 7, "freq": 10, "precise_ip": 15,
         "exclude_host": 19, "exclude_guest": 20, "use_clockid": 25}
_SYSCALL = {"x86_64": 298, "aarch64": 241}[os.uname().machine]
_libc = ctypes.CDLL(None, use_errno=True)


class Times(collections.namedtuple("Times", "count enabled running")):
    def __sub__(self, before):
        return Times(*(now - then for now, then in zip(self, before)))

    @property
    def marked(self):
        return self.running != self.enabled


class Event:
    """An open event. Keywords not named here are the flag bits of its attribute."""

    def __init__(self, type, config, *, cpu=0, pid=-1, group=None, period=0, sample_type=0,
                 read_format=0, config1=0, config2=0, config3=0, open_flags=0, clockid=None,
                 stack_bytes=0, user_regs=0, **bits):
        bits["use_clockid"] = clockid is not None
        flags = sum(int(value) << _BITS[name] for name, value in bits.items())
        attr = struct.pack("=IIQQQQQIIQQ8xQIi32xQ", type, 136, config, period, sample_type,
                           read_format, flags, 0, 0, config1, config2, user_regs, stack_bytes,
                           clockid or 0, config3)
        arguments = (pid, cpu, group.fd if group else -1, open_flags | FLAG_CLOEXEC)
        self.fd = _libc.syscall(_SYSCALL, attr, *map(ctypes.c_long, arguments))
        if self.fd < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    def words(self):
        """Everything that read() gives, in the event's read format."""
        data = os.read(self.fd, 4096)
        return struct.unpack(f"{len(data) // 8}Q", data)

    def read(self):
        return self.words()[0]

    def times(self):
        """The count, time_enabled and time_running of an event whose read format is TIMES."""
        return Times(*self.words())

    def enable(self):
        fcntl.ioctl(self.fd, _IOC_ENABLE)

    def disable(self):
        fcntl.ioctl(self.fd, _IOC_DISABLE)

    def reset(self):
        fcntl.ioctl(self.fd, _IOC_RESET)

    def set_period(self, period):
        fcntl.ioctl(self.fd, _IOC_PERIOD, struct.pack("Q", period))

    def set_output(self, other):
        fcntl.ioctl(self.fd, _IOC_SET_OUTPUT, other.fd)

    def close(self):
        if self.fd >= 0:
            os.close(self.fd)
        self.fd = -1


class Group:
    """Events that are read together, as a dictionary by name."""

    def __init__(self, pmu, names):
        self.names = list(names)
        self.members = [pmu.open(self.names[0], read_format=FORMAT_GROUP, disabled=True)]
        try:
            for name in self.names[1:]:
                self.members.append(pmu.open(name, group=self.members[0]))
        except OSError:
            self.close()
            raise
        self.members[0].enable()

    def read(self):
        return dict(zip(self.names, self.members[0].words()[1:]))

    def close(self):
        for member in reversed(self.members):
            member.close()


class Pmu:
    def __init__(self, name):
        self.name = name
        self.path = DEVICES / name

    def __getitem__(self, attribute):
        return read(self.path / attribute)

    def events(self):
        return {name for name in os.listdir(self.path / "events") if "." not in name}

    def config(self, event):
        """Encodes an event from what sysfs says of it, as perf does."""
        config = 0
        for term in self[f"events/{event}"].split(","):
            name, value = term.split("=")
            lowest_bit = self[f"format/{name}"].removeprefix("config:").split("-")[0]
            config |= int(value, 0) << int(lowest_bit)
        return config

    def open(self, event, **options):
        """Opens an event, given by name or by config. It counts at once."""
        options.setdefault("cpu", int(self["cpumask"]))
        config = self.config(event) if isinstance(event, str) else event
        return Event(int(self["type"]), config, **options)

    def group(self, *names):
        """Opens the named events, or all of them, as one group."""
        return Group(self, names or sorted(self.events()))

    def wait_for_state(self, state):
        wait_until(lambda: self["state"] == state, f"{self.name} to be {state}")


@contextlib.contextmanager
def on_cpu(cpu):
    """Runs the calling thread there."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {cpu})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextlib.contextmanager
def hogging(cpu):
    """Runs the calling thread there, ahead of all ordinary ones."""
    with on_cpu(cpu):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
        try:
            yield
        finally:
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def calls_to_cpu(cpu):
    """Returns how often other CPUs have interrupted this one to call a function."""
    (line,) = (line for line in read("/proc/interrupts").splitlines()
               if line.endswith("Function call interrupts"))
    return int(line.split()[1 + cpu])


def all_pmus():
    names = (name for name in os.listdir(DEVICES) if name.startswith("gpu_pmu"))
    return [Pmu(name) for name in sorted(names, key=lambda name: (len(name), name))]


def attached_pmus():
    return [pmu for pmu in all_pmus() if pmu["state"] != "detached"]


def wait_for_pmu(device, partition=0, source=None):
    """Returns a partition's PMU, once it has a source, or that source."""
    def find():
        return next((pmu for pmu in attached_pmus()
                     if (pmu["gpu_device"], int(pmu["partition"])) == (device, partition)
                     and source in (None, pmu["source"])), None)
    return wait_until(find, f"a PMU for partition {partition} of {device}")
