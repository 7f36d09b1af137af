# SPDX-License-Identifier: GPL-2.0
"""Prints what watching costs, each figure beside its baseline from the same boot.

scripts/bench runs this where a nanosecond is one instruction.
"""

import contextlib
import os
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

from harness import intel, mali, pmu, sched
from harness.case import MS, loaded_modules, modprobe, read, rmmod, run, wait_until, write
from harness.powervr import DEVICE as POWERVR_DEVICE, FILES as POWERVR_FILES, Step, play
from harness.ring import Ring
from harness.sim import RENDER, Sim

TRACING = Path("/sys/kernel/tracing")
EIGHT = (*pmu.BUSY_EVENTS, "memory-read-bytes")
DRM_EVENT = "drm-engine-render"
RENDER_RING = sched.rings(render="gfx", copy="sdma0")

PARTS = {}
cleanup = contextlib.ExitStack()


def part(function):
    PARTS[function.__name__] = function


def keep(closable):
    cleanup.callback(closable.close)
    return closable


def row(name, ours, baseline="", ratio="", goal="", met=None):
    verdict = {None: "", True: "met", False: "MISSED"}[met]
    print(f"{name:54}{ours:>12}{baseline:>12}{ratio:>10}  {goal:14}{verdict}".rstrip())


def compare(name, ours, baseline, limit=None):
    row(name, ours, baseline, f"{ours / baseline:.3f} x",
        *((f"<= {limit} x", ours <= limit * baseline) if limit else ()))


def at_most(name, ours, limit):
    row(name, ours, goal=f"<= {limit}", met=ours <= limit)


def cost(operation, *descriptors):
    return int(run("bench-cost", operation, *descriptors, pass_fds=descriptors).stdout)


def dummy_cost(members=0):
    """The cost of reading a dummy software event, or a group of so many."""
    events = [pmu.Event(pmu.TYPE_SOFTWARE, pmu.SW_DUMMY,
                        read_format=pmu.FORMAT_GROUP if members else 0)]
    events += [pmu.Event(pmu.TYPE_SOFTWARE, pmu.SW_DUMMY, group=events[0])
               for _ in range(members - 1)]
    result = cost("read", events[0].fd)
    for event in reversed(events):
        event.close()
    return result


def read_cost(source, *names):
    events = source.group(*names) if len(names) != 1 else source.open(*names)
    with contextlib.closing(events):
        return cost("read", events.members[0].fd if len(names) != 1 else events.fd)


def bench_source(**parameters):
    modprobe("model_bench", **parameters)
    return pmu.wait_for_pmu("model_bench")


def awake_sim():
    modprobe("gpu_pmu_sim")
    write("/sys/bus/platform/devices/gpu_pmu_sim.0/power/control", "on")
    return Sim(pmu.wait_for_pmu("gpu_pmu_sim.0").name)


def suspend(sim):
    write("/sys/bus/platform/devices/gpu_pmu_sim.0/power/control", "auto")
    sim.wait_for_state("suspended")


def register_reads(sim, function):
    before = sim.truth()["register-reads"]
    function()
    return sim.truth()["register-reads"] - before


def traced(event, function):
    """Returns the lines that a trace event logs while the function runs."""
    write(TRACING / "buffer_size_kb", 16384)
    (TRACING / "trace").write_text("")
    write(TRACING / "events" / event / "enable", 1)
    function()
    write(TRACING / "events" / event / "enable", 0)
    return read(TRACING / "trace").splitlines()


@part
def reads():
    source, sim, one, eight = bench_source(), awake_sim(), dummy_cost(), dummy_cost(8)
    compare("read(), awake", read_cost(source, RENDER), one, 1.15)
    compare("  with the simulator's register emulation", read_cost(sim, RENDER), one)
    compare("  of a bus, which wraps within a second", read_cost(source, EIGHT[-1]), one, 1.15)
    compare("read() of a group of eight", read_cost(source, *EIGHT), eight, 1.25)
    compare("  with the simulator's register emulation", read_cost(sim, *EIGHT), eight)
    with contextlib.closing(sim.group(*EIGHT)) as group:
        at_most("  register reads: eight counters and the witness",
                min(register_reads(sim, group.read) for _ in range(5)), 9)

    suspend(sim)
    compare("read(), suspended", read_cost(sim, RENDER), one, 1.05)
    at_most("  register reads", register_reads(sim, lambda: read_cost(sim, RENDER)), 0)


@part
def scale():
    alone = read_cost(bench_source(), RENDER)
    rmmod("model_bench")
    source = bench_source(partitions=256)
    sources = pmu.attached_pmus()
    for i in range(1000):
        keep(sources[i % 256 if i < 256 else 0].open(RENDER))
    compare("read() at 1,000 readers and 256 partitions", read_cost(source, RENDER), alone, 1.05)


@part
def samples():
    def sample_cost(open_event):
        with contextlib.closing(open_event(freq=True, period=10000,
                                           sample_type=pmu.SAMPLE_PERIOD | 0b111)) as event:
            with contextlib.closing(Ring(event)):
                return cost("sample", event.fd)

    source = bench_source()
    compare("one sample, with its timer interrupt",
            sample_cost(lambda **options: source.open(RENDER, disabled=True, **options)),
            sample_cost(lambda **options: pmu.Event(pmu.TYPE_SOFTWARE, pmu.SW_CPU_CLOCK,
                                                    disabled=True, **options)), 1.15)


@part
def jobs():
    modprobe("model_sched")
    gpu = sched.Gpu("amdgpu", rings=RENDER_RING)
    client, holder = keep(gpu.open()), keep(gpu.open())
    write(gpu.path / "power/control", "on")

    def job_cost():
        # Some processes never find the shortest path through the CPU scheduler.
        return min(cost("job", client.fd) for _ in range(5))

    def costs():
        alone = job_cost()
        holder.hold("sdma0", 999)
        crowded = job_cost()
        holder.release()
        return alone, crowded

    without = costs()
    modprobe("gpu_pmu_sched")
    source = gpu.pmu()
    closed = costs()
    keep(source.group())
    watched = costs()
    for name, ours, baseline, limit in (("no event open", closed[0], without[0], 0),
                                        ("events open, 1 in flight", watched[0], without[0], 400),
                                        ("events open, 1,000 in flight", watched[1], without[1],
                                         400)):
        row(f"a scheduler job, {name}", ours, baseline, f"{ours - baseline:+}", f"<= +{limit}",
            0 <= ours - baseline <= limit)


def scheduled_gpu():
    modprobe("model_sched")
    modprobe("gpu_pmu_sched")
    return sched.Gpu("amdgpu", rings=RENDER_RING)


def perf_scan_cost():
    """One more reading of perf's own DRM event, or None where perf has none."""
    def cpu_ns(readings):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        run("perf", "stat", "-a", "-e", DRM_EVENT, "-I", 1000, "--interval-count", readings)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return round(1e9 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime))

    if run("perf", "stat", "-a", "-e", DRM_EVENT, "true", check=False).returncode:
        return None
    return (cpu_ns(4) - cpu_ns(1)) // 3


@part
def scans():
    gpu = scheduled_gpu()
    event = keep(gpu.pmu().open(RENDER))
    for processes in (200, 2000):
        with subprocess.Popen(["bench-crowd", str(processes), "20", gpu.node()],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as crowd:
            crowd.stdout.readline()
            ours = cost("read", event.fd)
            peers = {f"whole-GPU busy time, {processes:,} processes": cost("scan"),
                     f"  against perf's {DRM_EVENT}": perf_scan_cost()}
        for name, scan in peers.items():
            if scan is None:
                row(name, ours, "absent")
            else:
                row(name, ours, scan, f"1/{scan // ours}", "<= 1/1000", scan >= 1000 * ours)


@part
def short_lives():
    gpu = scheduled_gpu()
    event = keep(gpu.pmu().open(RENDER))
    seen = {}
    loop = f"for i in $(seq 250); do {gpu.command(0, 20 * MS)}; done"
    with subprocess.Popen(["sh", "-c", loop]) as load:
        while load.poll() is None:
            time.sleep(1)
            seen.update(map(int, line.split())
                        for line in run("bench-cost", "fdinfo").stdout.splitlines())
    truth = gpu.truth()["render-inner"]
    ours, scan = (100 * abs(busy - truth) / truth for busy in (event.read(), sum(seen.values())))
    row("error with processes that live 20 ms", f"{ours:.3f} %", f"{scan:.1f} %", "", "< 1 %",
        ours < 1)


@part
def wakeups():
    def count():
        lines = traced("timer/hrtimer_expire_entry", lambda: time.sleep(10))
        return sum(bool(re.search(r"function=(poll_totals|sample_tick)\b", line)) for line in lines)

    sim = awake_sim()
    at_most("timer wake-ups in 10 s, no event open", count(), 0)
    keep(sim.open("memory-read-bytes"))
    one = count()
    for _ in range(999):
        keep(sim.open("memory-read-bytes"))
    many = count()
    # The window does not start in step with the timer.
    row("  1,000 readers of a bus, against 1", many, one, "", "the same", abs(many - one) <= 1)
    keep(sim.open(RENDER, freq=True, period=1000, sample_type=pmu.SAMPLE_PERIOD))
    suspend(sim)
    time.sleep(0.1)
    at_most("  suspended, with those and a sampling event", count(), 0)


@part
def interrupts_off():
    def measure(name, source):
        events = sorted(source.events())
        row(f"  {name}, {len(events)} events", read_cost(source, *events) - dummy_cost(len(events)))

    row("interrupts off to read all events, models' time included", "")
    measure("sim", awake_sim())
    measure("sched", scheduled_gpu().pmu())

    modprobe("model_intel")
    modprobe("trapped_intel")
    gpu = keep(intel.Gpu(0, **intel.TIGER_LAKE))
    gpu.bind()
    measure("intel", gpu.pmu())

    gpu = mali.Mali()
    modprobe("trapped_mali")
    for name, driver, traits in (("mali, CSF", "panthor", mali.MILD),
                                 ("mali, Job Manager", "panfrost", mali.RK3568)):
        gpu.plug(driver, **traits)
        gpu.keep_awake()
        measure(name, pmu.wait_for_pmu(mali.DEVICE, source="mali"))
        gpu.do("unplug")


@part
def powervr():
    """Its longest stretch is an end event that gives up all the work that can be open."""
    def longest_event():
        starts = [Step(0, "3D", "begin", job) for job in range(32)]
        times = []
        for _ in range(5):
            play(starts)
            play([Step(0, "3D", "end", 31)], batch_us=0)
            control = os.open(POWERVR_FILES / "control", os.O_WRONLY)
            began = time.monotonic_ns()
            os.write(control, b"fetch")
            times.append(time.monotonic_ns() - began)
            os.close(control)
        return min(times)

    modprobe("model_rogue", runtime_pm=0)
    modprobe("model_pvrsrvkm")
    modprobe("gpu_pmu_powervr")
    source = pmu.wait_for_pmu(POWERVR_DEVICE)
    unwatched = longest_event()
    keep(source.group())
    row("  powervr, an end event with 32 pieces of work open", longest_event() - unwatched)


@part
def memory():
    def allocated(function):
        ours = re.compile(r"call_site=\S+ \[gpu_pmu\].* bytes_alloc=(\d+)")
        return sum(int(found[1]) for line in traced("kmem/kmalloc", function)
                   if (found := ours.search(line)))

    modprobe("gpu_pmu")
    at_most("bytes for a partition with every event", allocated(awake_sim), 4096)
    sim = pmu.wait_for_pmu("gpu_pmu_sim.0")
    at_most("bytes for a counting event", allocated(lambda: keep(sim.open(RENDER))), 0)


def main(names):
    if unknown := set(names) - set(PARTS):
        sys.exit(f"unknown part {min(unknown)}; choose from: {' '.join(PARTS)}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    print(f"Linux {os.uname().release}; instructions unless a row says otherwise\n")
    row("", "gpu_pmu", "baseline", "", "goal")

    before = loaded_modules()
    for name in names or PARTS:
        with cleanup:
            PARTS[name]()
        wait_until(lambda: not run("rmmod", *(module for module in loaded_modules()
                                              if module not in before), check=False).returncode,
                   "the modules to unload")


if __name__ == "__main__":
    main(sys.argv[1:])
