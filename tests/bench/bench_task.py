# SPDX-License-Identifier: GPL-2.0
"""What GPU time per task adds to an empty job."""

import contextlib
import subprocess
import time

from harness import sched
from harness.case import modprobe, run, write
from harness.pmu import SAMPLE_PERIOD, SAMPLE_RAW, SW_DUMMY, TYPE_SOFTWARE, Event
from harness.ring import Ring
from harness.task import BUSY, JOBS, PER_JOB, TaskPmu
from parts import compare, cost, keep, part, row

# PERF_SAMPLE_IP, _TID and _TIME, which perf record asks for, and PERF_SAMPLE_CALLCHAIN.
PLAIN, CALLCHAIN = SAMPLE_PERIOD | 0b111, 1 << 5
# PERF_SAMPLE_REGS_USER and _STACK_USER, with the registers and size that perf takes on x86-64.
DWARF = {"sample_type": PLAIN | CALLCHAIN | SAMPLE_RAW | 0b11 << 12, "user_regs": 0xff0fff,
         "stack_bytes": 8192, "exclude_kernel": True}
CROWD, NR_JOBS = 2000, 2000


@contextlib.contextmanager
def crowd(node):
    """Idle processes. They inherit the events that are open, and some have the GPU open."""
    with subprocess.Popen(["bench-crowd", str(CROWD), "20", node],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as processes:
        processes.stdout.readline()
        yield


@contextlib.contextmanager
def watching(pmu, name=BUSY, **options):
    """Counts or samples this process's children, and makes sure that it did."""
    if options:
        options |= {"cpu": 0, "period": 1}
    with contextlib.ExitStack() as stack:
        event = stack.enter_context(contextlib.closing(pmu.open(name, inherit=True, **options)))
        if options:
            # A full buffer would make samples cheaper.
            pages = 32768 if "stack_bytes" in options else 2048
            ring = stack.enter_context(contextlib.closing(Ring(event, 0, pages=pages)))
        yield
        assert event.read(), "nothing was counted"
        if options:
            ring.samples()
            assert ring.count() >= NR_JOBS, "jobs went without a sample"


@part
def task_jobs():
    modprobe("model_sched")
    gpu = sched.Gpu("amdgpu", rings=sched.rings(render="gfx"))
    client = keep(gpu.open())
    write(gpu.path / "power/control", "on")

    def once(jobs):
        began = time.monotonic_ns()
        run("task-submit", gpu.node(), "repeat", jobs, "{", "run", 0, 0, "}")
        return time.monotonic_ns() - began

    def elapsed(jobs):
        return min(once(jobs) for _ in range(3))

    def costs():
        """The least that a job takes, and the mean, which includes work that is put off."""
        # Some processes never find the shortest path through the CPU scheduler.
        return (min(cost("job", client.fd) for _ in range(5)),
                (elapsed(NR_JOBS + 1) - elapsed(1)) // NR_JOBS)

    def alone_and_crowded():
        alone = costs()
        with crowd(gpu.node()):
            return *alone, costs()[0]

    def show(name):
        labels = (f"  {name}", "    mean", f"    among {CROWD:,} processes")
        for label, ours, baseline in zip(labels, alone_and_crowded(), without):
            compare(label, ours, baseline)

    without = alone_and_crowded()
    # perf switches any event of a task out and in as the task sleeps on its job.
    with contextlib.closing(Event(TYPE_SOFTWARE, SW_DUMMY, pid=0, cpu=-1, inherit=True)):
        compare("an empty job with perf's dummy event, no back end", costs()[0], without[0])
    modprobe("gpu_pmu_sched")
    modprobe("gpu_pmu_task")
    pmu = TaskPmu(gpu.pmu())
    row("an empty job with gpu_pmu_task, against no back end", "")
    show("no event open")
    with contextlib.closing(pmu.open(BUSY, pid=-1, cpu=0)) as event:
        compare("  counted system-wide", costs()[0], without[0])
        assert event.read(), "nothing was counted"
    for name, options in (("counted", {}), ("sampled", {"sample_type": PLAIN}),
                          ("sampled with call chains", {"sample_type": PLAIN | CALLCHAIN})):
        with watching(pmu, **options):
            show(name)
    with watching(pmu, JOBS):
        compare("  counted by task-jobs", costs()[0], without[0])
    with watching(pmu, JOBS, **DWARF):
        compare("  with a DWARF stack", costs()[0], without[0])
    with watching(pmu, JOBS, **DWARF), watching(pmu, sample_type=PLAIN | SAMPLE_RAW,
                                                config_bits=PER_JOB):
        compare("    and its cost, as gpu-pmu record takes them", costs()[0], without[0])
