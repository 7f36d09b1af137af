# SPDX-License-Identifier: GPL-2.0
"""What a scrape and a timeline cost the tool, for each byte that it writes."""

import contextlib
import resource
import subprocess
import tempfile
from pathlib import Path

from harness.case import MS, modprobe, read, run, wait_until, write
from harness.pmu import attached_pmus
from harness.task import CGROUPS, FOREVER, Process, TaskGpu, TaskPmu, jobs
from harness.tool import Running
from harness.web import request, wait_for_server
from parts import cleanup, compare, keep, part

PORT = 9836


def task_gpu():
    for module in "model_sched", "gpu_pmu_sched", "gpu_pmu_task":
        modprobe(module)
    gpu = TaskGpu()
    TaskPmu(gpu.pmu())
    return gpu


def compare_growth(name, large, small):
    """Each of the two is instructions and bytes."""
    compare(name, large[0], small[0])
    compare("  bytes written", large[1], small[1])
    compare("  for each byte", large[0] // large[1], small[0] // small[1])


def scrape_cost(gpu, cgroups):
    with contextlib.closing(Running("export", "--listen", PORT, "--interval", 86400)) as exporter:
        def spent():
            return int(read(f"/proc/{exporter.process.pid}/schedstat").split()[0])

        wait_for_server(PORT)
        with contextlib.closing(gpu.open()) as client:
            for number in range(cgroups):
                (CGROUPS / f"pod{number}").mkdir(exist_ok=True)
                write(CGROUPS / f"pod{number}/cgroup.procs", 0)
                client.run(0, 1000)
        write(CGROUPS / "cgroup.procs", 0)
        wait_until(lambda: request(PORT).text.count('cgroup="/pod') == cgroups, "every cgroup")
        before = spent()
        size = len(request(PORT).text)
        return spent() - before, size


@part
def scrape():
    # The exporter has a descriptor for each event of each partition.
    resource.setrlimit(resource.RLIMIT_NOFILE, (8192, 8192))
    gpu = task_gpu()
    run("mount", "-t", "cgroup2", "none", CGROUPS)
    cleanup.callback(run, "umount", CGROUPS)
    cleanup.callback(run, "sh", "-c", f"rmdir {CGROUPS}/pod*")
    write(CGROUPS / "cgroup.subtree_control", "+pids")

    modprobe("gpu_pmu_sim", partitions=31)
    small = scrape_cost(gpu, 125)
    wait_until(lambda: not run("rmmod", "gpu_pmu_sim", check=False).returncode, "the simulator")
    modprobe("gpu_pmu_sim", partitions=255)
    assert len(attached_pmus()) == 256
    compare_growth("a scrape, 256 partitions and 1,000 cgroups, against 1/8",
                   scrape_cost(gpu, 1000), small)


def timeline_cost(seconds):
    """Returns the instructions and the bytes."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "trace"
        with subprocess.Popen(["gpu-pmu", "timeline", "-o", path, "-d", str(seconds)]) as tool:
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            assert not tool.wait()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return (round(1e9 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)),
                path.stat().st_size)


@part
def timeline():
    gpu = task_gpu()
    for length in 5, 3:
        keep(Process(gpu, jobs(FOREVER, length * MS, pause=11 * MS))).go()
    timeline_cost(0.1)
    compare_growth("a timeline of two programs, 100 s against 10 s", timeline_cost(100),
                   timeline_cost(10))
