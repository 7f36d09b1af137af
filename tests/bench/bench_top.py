# SPDX-License-Identifier: GPL-2.0
"""What an update of gpu-pmu top costs, with its list of processes."""

import contextlib
import fcntl
import os
import struct
import subprocess
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.case import MS, modprobe, wait_until
from harness.task import FOREVER, Process, TaskGpu, TaskPmu, jobs
from parts import cost, keep, part, row

PLAYERS = 4
SETTLING_UPDATES = 4


def read_all(master):
    shown = b""
    with open(master, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while text := terminal.read(65536):
            shown += text
    return shown


def cpu_ns(pid):
    return sum(int(thread.read_text().split()[0])
               for thread in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def update_cost(updates, *options):
    """Returns the mean CPU time of an update of top, on a terminal of 80 by 24.

    It is read while top runs, because starting costs as much as many updates, and varies.
    """
    master, slave = os.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    count = SETTLING_UPDATES + updates + 2
    top = subprocess.Popen(["gpu-pmu", "top", "--count", str(count), *options], stdin=slave,
                           stdout=slave, env={**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8"})
    os.close(slave)
    with ThreadPoolExecutor() as pool:
        shown = pool.submit(read_all, master)
        wait_until(lambda: "poll" in Path(f"/proc/{top.pid}/wchan").read_text(),
                   "top to wait for its first update")
        time.sleep(SETTLING_UPDATES)
        before = cpu_ns(top.pid)
        time.sleep(updates)
        spent = cpu_ns(top.pid) - before
    assert not top.wait() and b"player" in shown.result(), shown.result()
    return spent // updates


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
    # The updates span at least one turn through all processes.
    for processes, updates in (200, 30), (2000, 66):
        with subprocess.Popen(["bench-crowd", str(processes), "20", gpu.node()],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as crowd:
            crowd.stdout.readline()
            # --frame draws only the last update.
            drawn, undrawn = update_cost(updates), update_cost(updates, "--frame")
            scan = cost("scan")
        row(f"an update of top with its list, {processes:,} processes", drawn, scan,
            f"1/{scan // drawn}")
        row("  without the drawing", undrawn, scan, f"1/{scan // undrawn}")
