# SPDX-License-Identifier: GPL-2.0
"""Records the manual's timeline into the given file: a game and a compositor share a GPU."""

import ctypes
import sys
import time
from pathlib import Path

from harness.case import MS, modprobe
from harness.sched import STARTED
from harness.task import FOREVER, GFX, Process, TaskGpu, TaskPmu, jobs
from harness.timeline import is_recording
from harness.tool import Running

FRAME = 1000 * MS // 60
# How many frames, and the CPU's and the GPU's milliseconds for each.
SCENES = ((14, 3, 6), (10, 25, 6), (10, 4, 28))


def play(client, egl):
    """Each frame is made while the GPU draws the one before."""
    for frames, cpu_ms, gpu_ms in SCENES:
        for _ in range(frames):
            began = time.monotonic_ns()
            egl.eglSwapBuffers(None, None)
            while time.monotonic_ns() < began + cpu_ms * MS:
                pass
            client.submit(GFX, gpu_ms * MS, wait=STARTED)
            time.sleep(max(began + FRAME - time.monotonic_ns(), 0) / 1e9)


def main(path):
    for module in "model_sched", "gpu_pmu_sched", "gpu_pmu_task":
        modprobe(module)
    gpu = TaskGpu("amdgpu", "depth=1")
    TaskPmu(gpu.pmu())
    Path("/proc/self/comm").write_text("game")
    client, egl = gpu.open(), ctypes.CDLL("libEGL.so.1")
    # The first call is slow. With no surface, none of them draws anything.
    egl.eglSwapBuffers(None, None)
    compositor = Process(gpu, jobs(FOREVER, 2 * MS, pause=FRAME - 2 * MS), name="compositor")

    timeline = Running("timeline", "-o", path, "-e", "render-group-busy", "-r", 40)
    while not is_recording(timeline.process.pid):
        time.sleep(0.005)
    compositor.go()
    play(client, egl)
    timeline.stop().check_returncode()
    compositor.close()
    # The tests' driver poses as amdgpu, which the picture must not pass off as a real one.
    picture = Path(path)
    picture.write_text(picture.read_text().replace(gpu.name, "simulated GPU"))


if __name__ == "__main__":
    main(sys.argv[1])
