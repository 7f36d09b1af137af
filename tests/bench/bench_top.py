# SPDX-License-Identifier: GPL-2.0
"""What an update of gpu-pmu top costs, with its list of processes."""

import contextlib
import fcntl
import os
import struct
import subprocess
import termios

from harness.case import MS, modprobe
from harness.task import FOREVER, Process, TaskGpu, TaskPmu, jobs
from parts import cost, keep, part, row

PLAYERS = 4


def run_top(updates, *options):
    """Returns the CPU time of top on a terminal of 80 by 24, at its usual interval."""
    master, slave = os.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    top = subprocess.Popen(["gpu-pmu", "top", "--count", str(updates), *options], stdin=slave,
                           stdout=slave, env={**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8"})
    os.close(slave)
    shown = b""
    with open(master, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while text := terminal.read(65536):
            shown += text
    _, top.returncode, usage = os.wait4(top.pid, 0)
    assert not top.returncode and b"player" in shown, shown
    return round(1e9 * (usage.ru_utime + usage.ru_stime))


def update_cost(*options):
    return (run_top(23, *options) - run_top(3, *options)) // 20


@part
def top():
    """Four processes each draw 60 frames a second, among a crowd that has 20 more clients."""
    modprobe("model_sched", client_kib=1024)
    modprobe("gpu_pmu_sched")
    modprobe("gpu_pmu_task")
    gpu = TaskGpu()
    TaskPmu(gpu.pmu())
    for _ in range(PLAYERS):
        keep(Process(gpu, jobs(FOREVER, 2 * MS, pause=14 * MS), name="player")).go()
    # The first run also reads the program and its libraries.
    run_top(1)
    for processes in (200, 2000):
        with subprocess.Popen(["bench-crowd", str(processes), "20", gpu.node()],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as crowd:
            crowd.stdout.readline()
            # --frame draws only the last update.
            drawn, undrawn, scan = update_cost(), update_cost("--frame"), cost("scan")
        row(f"an update of top with its list, {processes:,} processes", drawn, scan,
            f"1/{scan // drawn}")
        row("  without the drawing", undrawn, scan, f"1/{scan // undrawn}")
