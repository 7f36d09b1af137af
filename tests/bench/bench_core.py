# SPDX-License-Identifier: GPL-2.0
"""What the core and the back ends cost."""

import contextlib
import os
import re
import resource
import subprocess
import time
from pathlib import Path

from harness import i915, intel, mali, pmu, sched
from harness.case import MS, modprobe, read, run, write
from harness.powervr import DEVICE as POWERVR_DEVICE, FILES as POWERVR_FILES, Step, play
from harness.ring import Ring
from harness.sim import RENDER, Sim
from parts import compare, cost, keep, part, row

TRACING = Path("/sys/kernel/tracing")
EIGHT = (*pmu.BUSY_EVENTS, "memory-read-bytes")
CPU1_ONLINE = "/sys/devices/system/cpu/cpu1/online"
DRM_EVENT = "drm-engine-render"
RENDER_RING = sched.rings(render="gfx", copy="sdma0")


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


def scheduled_gpu():
    modprobe("model_sched")
    modprobe("gpu_pmu_sched")
    return sched.Gpu("amdgpu", rings=RENDER_RING)


def busy_gpu():
    """Returns the PMU of a GPU on the scheduler that has a job running."""
    gpu = scheduled_gpu()
    source = gpu.pmu()
    keep(gpu.open()).hold()
    return source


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
    source, one = busy_gpu(), dummy_cost()
    events = sorted(source.events() - {"interrupts"})
    compare("read(), sched, a job running", read_cost(source, RENDER), one)
    compare(f"  a group of {len(events)}", read_cost(source, *events), dummy_cost(len(events)))
    asleep = scheduled_gpu().pmu()
    asleep.wait_for_state("suspended")
    compare("  suspended", read_cost(asleep, RENDER), one)

    modprobe("model_rogue")
    modprobe("model_pvrsrvkm")
    modprobe("gpu_pmu_powervr")
    source = pmu.wait_for_pmu(POWERVR_DEVICE)
    control = f"/sys/bus/platform/devices/{POWERVR_DEVICE}/power/control"
    write(control, "on")
    play([Step(0, "3D", "begin"), Step(100, "3D", "end")])
    compare("read(), powervr", read_cost(source, RENDER), one)
    write(control, "auto")
    source.wait_for_state("suspended")
    time.sleep(2 * int(source["delay_ns"]) / 1e9)
    compare("  suspended", read_cost(source, RENDER), one)

    i915.load_driver()
    modprobe("gpu_pmu_i915")
    gpu = keep(i915.Gpu(0, **i915.DG2))
    gpu.bind()
    gpu.start("rcs0")
    compare("read(), i915", read_cost(gpu.pmu("i915"), RENDER), one)

    sim = awake_sim()
    compare("read(), sim, with its register emulation", read_cost(sim, RENDER), one)
    with contextlib.closing(sim.group(*EIGHT)) as group:
        row("  register reads for eight counters and the witness",
            min(register_reads(sim, group.read) for _ in range(5)))
    suspend(sim)
    compare("  suspended", read_cost(sim, RENDER), one)
    row("  register reads while suspended", register_reads(sim, lambda: read_cost(sim, RENDER)))


@part
def scale():
    gpu = scheduled_gpu()
    source, client = gpu.pmu(), keep(gpu.open())
    client.hold()
    alone = read_cost(source, RENDER)
    client.hold(0, 999)
    modprobe("gpu_pmu_sim", partitions=255)
    sources = pmu.attached_pmus()
    for i in range(1000):
        keep((sources[i] if i < len(sources) else source).open(RENDER))
    compare("read() at 1,000 readers and jobs and 256 partitions", read_cost(source, RENDER), alone)


@part
def other_cpus():
    def calls(event):
        before = pmu.calls_to_cpu(0)
        with pmu.on_cpu(1):
            for _ in range(2000):
                event.read()
        return pmu.calls_to_cpu(0) - before

    row("interrupts of the owner for 2,000 reads from another CPU",
        calls(keep(busy_gpu().open(RENDER))),
        calls(keep(pmu.Event(pmu.TYPE_SOFTWARE, pmu.SW_DUMMY))))


@part
def hotplug():
    def offline_ms():
        began = time.monotonic_ns()
        write(CPU1_ONLINE, 0)
        elapsed = time.monotonic_ns() - began
        write(CPU1_ONLINE, 1)
        return elapsed // MS

    modprobe("gpu_pmu", cpu=1)
    modprobe("gpu_pmu_sim", partitions=256)
    unwatched = min(offline_ms() for _ in range(3))
    for source in pmu.attached_pmus():
        keep(source.open(RENDER))
    row("ms to take the owner of 256 watched partitions offline",
        min(offline_ms() for _ in range(3)), unwatched)


@part
def samples():
    def sample_cost(open_event):
        with contextlib.closing(open_event(freq=True, period=10000,
                                           sample_type=pmu.SAMPLE_PERIOD | 0b111)) as event:
            with contextlib.closing(Ring(event)):
                return cost("sample", event.fd)

    source = busy_gpu()
    compare("one sample, with its timer interrupt",
            sample_cost(lambda **options: source.open(RENDER, disabled=True, **options)),
            sample_cost(lambda **options: pmu.Event(pmu.TYPE_SOFTWARE, pmu.SW_CPU_CLOCK,
                                                    disabled=True, **options)))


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
    compare("an empty scheduler job, no event open", closed[0], without[0])
    compare("  events open", watched[0], without[0])
    compare("  events open, 1,000 jobs in flight", watched[1], without[1])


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
    keep(gpu.open()).hold()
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
                row(name, ours, scan, f"1/{scan // ours}")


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
    row("error with processes that live 20 ms", f"{ours:.3f} %", f"{scan:.1f} %")


@part
def wakeups():
    def count():
        lines = traced("timer/hrtimer_expire_entry", lambda: time.sleep(10))
        return sum(bool(re.search(r"function=(poll_totals|sample_tick)\b", line)) for line in lines)

    sim = awake_sim()
    row("timer wake-ups in 10 s, no event open", count())
    keep(sim.open("memory-read-bytes"))
    one = count()
    for _ in range(999):
        keep(sim.open("memory-read-bytes"))
    many = count()
    row("  1,000 readers of a bus, against 1", many, one)
    keep(sim.open(RENDER, freq=True, period=1000, sample_type=pmu.SAMPLE_PERIOD))
    suspend(sim)
    time.sleep(0.1)
    row("  suspended, with those and a sampling event", count())


@part
def interrupts_off():
    def measure(name, source):
        events = sorted(source.events())
        row(f"  {name}, {len(events)} events", read_cost(source, *events) - dummy_cost(len(events)))

    row("interrupts off to read all events, models' time included", "")
    measure("sim", awake_sim())
    measure("sched", busy_gpu())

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
    unwatched = longest_event()
    modprobe("gpu_pmu_powervr")
    keep(pmu.wait_for_pmu(POWERVR_DEVICE).group())
    row("  powervr, an end event with 32 pieces of work open", longest_event() - unwatched)


@part
def memory():
    def allocated(function):
        ours = re.compile(r"call_site=\S+ \[gpu_pmu\].* bytes_alloc=(\d+)")
        return sum(int(found[1]) for line in traced("kmem/kmalloc", function)
                   if (found := ours.search(line)))

    modprobe("gpu_pmu")
    row("bytes for a partition and its source", allocated(awake_sim))
    sim = pmu.wait_for_pmu("gpu_pmu_sim.0")
    row("bytes for a counting event", allocated(lambda: keep(sim.open(RENDER))))
