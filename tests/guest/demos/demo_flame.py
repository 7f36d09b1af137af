# SPDX-License-Identifier: GPL-2.0
"""Records the manual's flame graph into the given file: an OpenGL ES program on virtio_gpu."""

import shutil
import sys

from harness import virtio
from harness.case import modprobe, run
from harness.task import TaskPmu


def main(path):
    virtio.load_driver()
    modprobe("gpu_pmu_sched")
    modprobe("gpu_pmu_task")
    TaskPmu(virtio.only_pmu())
    run("gpu-pmu", "record", "-o", "/tmp/flame.svg", "gl-passes", 100)
    shutil.copyfile("/tmp/flame.svg", path)


if __name__ == "__main__":
    main(sys.argv[1])
