#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Prints how long a GPU was busy while a command ran."""

import ctypes
import fcntl
import os
import struct
import subprocess
import sys
from pathlib import Path

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}[os.uname().machine]
# From linux/perf_event.h.
FORMAT_TOTAL_TIME_ENABLED, FORMAT_TOTAL_TIME_RUNNING = 1, 2
FLAG_FD_CLOEXEC, IOC_DISABLE = 8, 0x2401
# type, size, config and read_format of struct perf_event_attr.
ATTR = struct.Struct("=IIQ16xQ24x")

libc = ctypes.CDLL(None, use_errno=True)


def open_event(pmu: Path, name: str) -> int:
    """Returns the descriptor of an event that is counting."""
    config = int((pmu / "events" / name).read_text().removeprefix("event="), 16)
    attr = ATTR.pack(int((pmu / "type").read_text()), ATTR.size, config,
                     FORMAT_TOTAL_TIME_ENABLED | FORMAT_TOTAL_TIME_RUNNING)
    # The pid is -1 because the counts belong to no process.
    arguments = (-1, int((pmu / "cpumask").read_text()), -1, FLAG_FD_CLOEXEC)
    descriptor: int = libc.syscall(PERF_EVENT_OPEN, attr, *map(ctypes.c_long, arguments))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), "perf_event_open")
    return descriptor


def measure(pmu: Path, command: list[str]) -> int:
    """Returns the command's exit status, as a shell would give it."""
    # An NPU renders nothing, and has compute time instead.
    renders = (pmu / "events/render-group-busy").exists()
    event = open_event(pmu, "render-group-busy" if renders else "compute-busy")

    status = subprocess.call(command)
    # Only an event that has stopped has all of a late source's counts, or a mark.
    fcntl.ioctl(event, IOC_DISABLE)
    busy_ns, enabled_ns, running_ns = struct.unpack("3Q", os.read(event, 24))

    doubt = ", but that is doubtful" if running_ns < enabled_ns else ""
    print(f"busy for {busy_ns} of {enabled_ns} ns{doubt}")
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit("usage: busy_time.py PMU COMMAND...")
    try:
        sys.exit(measure(Path("/sys/bus/event_source/devices", sys.argv[1]), sys.argv[2:]))
    except OSError as error:
        sys.exit(f"busy_time.py: {error}")
