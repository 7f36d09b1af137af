# SPDX-License-Identifier: GPL-2.0
"""Records the manual's timeline into the given file: a game and a compositor share a GPU."""

import os
import signal
import sys
import time
from pathlib import Path

from harness.case import MS, modprobe, run
from harness.sched import STARTED
from harness.task import FOREVER, GFX, Process, TaskGpu, TaskPmu, jobs

FRAME = 1000 * MS // 60
# How many frames, and the CPU's and the GPU's milliseconds for each.
SCENES = ((90, 3, 5), (68, 22, 5), (90, 4, 21))


def play(gpu):
    """Each frame is made while the GPU draws the one before."""
    Path("/proc/self/comm").write_text("game")
    client = gpu.open()
    while True:
        for frames, cpu_ms, gpu_ms in SCENES:
            for _ in range(frames):
                began = time.monotonic_ns()
                while time.monotonic_ns() < began + cpu_ms * MS:
                    pass
                client.submit(GFX, gpu_ms * MS, wait=STARTED)
                time.sleep(max(began + FRAME - time.monotonic_ns(), 0) / 1e9)


def main(path):
    for module in "model_sched", "gpu_pmu_sched", "gpu_pmu_task":
        modprobe(module)
    gpu = TaskGpu()
    TaskPmu(gpu.pmu())
    compositor = Process(gpu, jobs(FOREVER, MS, pause=FRAME), name="compositor").go()
    game = os.fork()
    if not game:
        play(gpu)
    run("gpu-pmu", "timeline", "-o", path, "-e", "render-group-busy", "-r", 15, "-d", 4.4)
    os.kill(game, signal.SIGKILL)
    compositor.close()


if __name__ == "__main__":
    main(sys.argv[1])
