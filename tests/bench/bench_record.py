# SPDX-License-Identifier: GPL-2.0
"""How the time and the memory of gpu-pmu record grow with the recording's length."""

import os
import subprocess

from harness import sched
from harness.case import MS, modprobe
from harness.stacks import jobs_in
from harness.task import TaskPmu, jobs
from parts import compare, part, row

# Ten seconds of a game that submits two jobs for each of 60 frames a second.
JOBS = 1200


def record(node, count, output):
    """Returns the milliseconds of CPU time of all its processes, and the highest peak in KiB."""
    words = ["gpu-pmu", "record", "-o", output, "task-submit", node, *jobs(count, MS).split()]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        messages = process.stderr.read()
        _, process.returncode, usage = os.wait4(process.pid, 0)
    assert jobs_in(messages)[0] == count and "lost" not in messages, messages
    os.unlink(output)
    return round(1000 * (usage.ru_utime + usage.ru_stime)), usage.ru_maxrss


@part
def record_length():
    for module in "model_sched", "gpu_pmu_sched", "gpu_pmu_task":
        modprobe(module)
    gpu = sched.Gpu("amdgpu", rings=sched.rings(render="gfx"))
    TaskPmu(gpu.pmu())
    row(f"record of {10 * JOBS:,} jobs of 1 ms, against {JOBS:,}", "")
    for name in "perf.data", "flame.svg":
        # The first run also reads the programs from the host.
        _, fixed, usual, long = (record(gpu.node(), count, f"/tmp/{name}")
                                 for count in (1, 1, JOBS, 10 * JOBS))
        for label, ours, baseline in zip(("million instructions", "peak KiB"), long, usual):
            compare(f"  {name}, {label}", ours, baseline)
            assert ours <= 10 * baseline, "it grew faster than the recording"
        compare("    thousand instructions for each further job",
                1000 * (long[0] - usual[0]) // (9 * JOBS), 1000 * (usual[0] - fixed[0]) // JOBS)
