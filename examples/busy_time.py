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
FORMAT_TOTAL_TIME_ENABLED, FORMAT_GROUP = 1, 8
DISABLED, FLAG_FD_CLOEXEC, IOC_ENABLE = 1, 8, 0x2400
# type, size, config, read_format and the flag bits of struct perf_event_attr.
ATTR = struct.Struct("=IIQ16xQQ16x")

libc = ctypes.CDLL(None, use_errno=True)


def open_event(pmu: Path, name: str, leader: int) -> int:
    """Returns a descriptor. A leader of -1 begins a group, which waits to be enabled."""
    config = int((pmu / "events" / name).read_text().removeprefix("event="), 16)
    attr = ATTR.pack(int((pmu / "type").read_text()), ATTR.size, config,
                     FORMAT_GROUP | FORMAT_TOTAL_TIME_ENABLED, DISABLED if leader < 0 else 0)
    # The pid is -1 because the counts belong to no process.
    arguments = (-1, int((pmu / "cpumask").read_text()), leader, FLAG_FD_CLOEXEC)
    descriptor: int = libc.syscall(PERF_EVENT_OPEN, attr, *map(ctypes.c_long, arguments))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), "perf_event_open")
    return descriptor


def measure(pmu: Path, command: list[str]) -> int:
    """Returns the command's exit status, as a shell would give it."""
    # The events of a group start together, and one read() gives them all.
    leader = open_event(pmu, "render-group-busy", -1)
    open_event(pmu, "lost-samples", leader)

    fcntl.ioctl(leader, IOC_ENABLE)
    status = subprocess.call(command)
    _, elapsed_ns, busy_ns, lost_samples = struct.unpack("4Q", os.read(leader, 32))

    doubt = ", but samples were lost" if lost_samples else ""
    print(f"busy for {busy_ns} of {elapsed_ns} ns{doubt}")
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit("usage: busy_time.py PMU COMMAND...")
    try:
        sys.exit(measure(Path("/sys/bus/event_source/devices", sys.argv[1]), sys.argv[2:]))
    except OSError as error:
        sys.exit(f"busy_time.py: {error}")
