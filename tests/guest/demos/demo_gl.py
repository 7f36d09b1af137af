# SPDX-License-Identifier: GPL-2.0
"""The guest's half of scripts/demo-gl."""

import contextlib
import re
import shlex
import sys

from harness import virtio
from harness.case import run

EVENT = "gpu_pmu/render-group-busy/"


def show(*workload):
    """Shows perf stat around a workload, and returns the count."""
    command = ("perf", "stat", "-e", EVENT, "--", *workload)
    print(f"# {shlex.join(command)}", flush=True)
    result = run(*command)
    print(result.stdout, result.stderr, sep="", flush=True)
    return int(re.search(rf"(\d+) ns +{EVENT}", result.stderr)[1])


def main():
    virtio.load_driver()
    print("# gpu-pmu load", run("gpu-pmu", "load").stdout, sep="\n", flush=True)
    virtio.only_pmu()

    idle = show("sleep", "1")
    with contextlib.closing(virtio.FenceTrace()) as trace:
        busy = show(*virtio.GLMARK2)
        fences, union = trace.union()

    error = (busy - union) / union
    print(f"In a trace of the same run, at least one of {fences} fences was outstanding for "
          f"{union} ns.\nperf's count differs from that by {100 * error:+.3f} %.")
    if idle or abs(error) > 0.02:
        sys.exit("demo-gl: expected 0 when idle, and agreement within 2 %")


if __name__ == "__main__":
    main()
