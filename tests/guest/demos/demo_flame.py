# SPDX-License-Identifier: GPL-2.0
"""Records the manual's flame graph into the given file: an OpenGL ES program on virtio_gpu."""

import sys
from pathlib import Path

from harness import virtio
from harness.case import modprobe, run
from harness.task import TaskPmu


def main(path):
    virtio.load_driver()
    modprobe("gpu_pmu_sched")
    modprobe("gpu_pmu_task")
    TaskPmu(virtio.only_pmu())
    run("gpu-pmu", "record", "-o", "/tmp/flame.svg", "gl-passes", 100)
    picture = Path("/tmp/flame.svg").read_text()
    Path(path).write_text(picture.replace("virtio0", "QEMU's virtual GPU"))


if __name__ == "__main__":
    main(sys.argv[1])
