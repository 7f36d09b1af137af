# SPDX-License-Identifier: GPL-2.0
"""NVIDIA's own driver and library, as tests/models/nvidia and tests/models/nvml play them.

    nvidia = Nvidia()
    whole, split = nvidia.plug(), nvidia.plug(mig=True)
    small = split.create(id=9, slices=1, memory_eighths=1)
    small.load(graphics=100)                    # until idle()
    whole.run(500 * MS, graphics=50, dram=20)   # and waits
    tool("feed", "--print", env=environment())

The library keeps /dev/nvidiactl open from its first init to its last shutdown, so stop every
program that uses it before the test's modules go.

GPM behaves as on a physical H100. It refreshes every 100 ms, with figures that are then 50 ms old,
so two samples under 100 ms apart are silently wrong. Every percentage but DRAM's weighs time by
0.4 + 0.6 x clock / 1980 MHz. The clock is at rest in a new GPU, rises for a load or a listed
process, and falls 2 s after the last. So a figure since an old sample is wrong, while a sum of
200 ms intervals is right. As on the real GPU, a reader whose samples fall now before and now after
a refresh sees intervals of 100 and 300 ms, and can be off by 50 ms of work at each edge of a load.

    whole.set(limited_mhz=1400)                 # loads now run at the power limit
    whole.block("nvmlGpmSampleGet", 115 * MS)   # once, as while a process creates its context
    slow = nvidia.plug(answer_ms=30)            # there is room for eight GPUs
    ring = nvidia.plug(**TURING, ring_order=True, periods=10)

A GPU can also replay what the physical one answered. See Capture and Replay.

    replay = whole.replay(capture("ten-0.5s-commands").work(0, 2))      # its first two commands
    run("perf", "stat", "-e", "gpu_pmu/render-group-busy/", "--", *replay.command)
    replay.capture.busy_seconds                 # the truth, 1.0

Energy follows the trait milliwatts, or a replay, and moves every 100 ms. Errors are traits too.

    whole.load(graphics=90, shader=80, tensor=70, pcie_rx=2000)     # the last in MiB/s
    whole.set(thermal_limited=25, ecc_corrected=3)
    whole.xid(79)
    whole.fail("field-82", NOT_SUPPORTED)       # one field of a call, or one "metric-20"
    cpu_seconds(nvidia.calls(pid))              # what a program's calls would cost on an H100

PIDs are given as they were added, in any namespace, as the real driver gives the host's. The driver
looks at the processes once in each period. Their utilization is the average of the looks after the
caller's time stamp, so a stamp of 0 averages the whole buffer.

Under MIG, only the whole GPU has PCIe and NVLink metrics, as NVIDIA says of DCGM's.
An instance's percentages are of that instance, as NVIDIA's DCGM takes them. That this holds for
DRAM too is a guess, and the trait mig_dram_of_whole gives the other reading.
"""

import collections
import dataclasses
import functools
import json
import os
import shutil
from pathlib import Path

from . import perf
from .case import MS, TOP, modprobe, read, read_counts, wait_until, write

_DEBUGFS = Path("/sys/kernel/debug/model_nvidia")
DRIVER = Path("/sys/bus/pci/drivers/nvidia")
# The model's PCI root is x86's.
KERNELS = ("debug", "6.1", "6.12", "6.12-rt", "newest")

(SUCCESS, UNINITIALIZED, INVALID_ARGUMENT, NOT_SUPPORTED, NO_PERMISSION, _, NOT_FOUND,
 INSUFFICIENT_SIZE) = range(8)
TIMEOUT, GPU_IS_LOST, VERSION_MISMATCH, IN_USE, UNKNOWN = 10, 15, 18, 19, 999
# For fail() on a GPM call: it succeeds, and the metrics that rest on it are NaN.
NAN = 1000
ALWAYS = 2**63
ENDLESS = 10**7 * MS
NO_INSTANCE = 2**32 - 1

ENGINES = ("graphics", "dram", *(f"decoder{n}" for n in range(8)),
           *(f"jpeg{n}" for n in range(8)), *(f"encoder{n}" for n in range(4)),
           "shader", "tensor")
FLOWS = ("pcie_tx", "pcie_rx", "link_rx", "link_tx")
_LISTS = ("compute", "graphics", "mps")
_MAX_PROCESSES = 80
_NOT_AVAILABLE = 2**64 - 1

# The CPU time of each call on a physical H100. nvmlGpmMetricsGet and nvmlDeviceGetFieldValues cost
# what their items do. "costly-metrics" counts the calls that ask for any metric but DRAM's and the
# video engines': one such metric took as long as thirteen. A MIG sample, an encoder's metric and a
# field are taken to cost as much as their nearest relatives that were measured.
_MICROSECONDS = {
    "nvmlGpmSampleGet": 55, "nvmlGpmMigSampleGet": 55, "nvmlGpmMetricsGet": 0,
    "costly-metrics": 900, **{f"metric-{n}": 0 for n in (1, 2, 5, 20, 21, 60, 61)}, "metric-10": 7,
    **{f"metric-{n}": 50 / 18 for n in (*range(30, 52), *range(166, 170))},
    "nvmlDeviceGetFieldValues": 0, "nvmlDeviceGetTotalEnergyConsumption": 2900, "field-83": 2900,
    "nvmlDeviceGetViolationStatus": 600, "field-74": 600, "field-75": 600, "field-269": 600,
    "field-197": 300, "field-198": 300, "nvmlDeviceGetProcessUtilization": 1400,
    "nvmlDeviceGetUtilizationRates": 22, "nvmlDeviceGetClockInfo": 7,
    "nvmlDeviceGetTemperature": 7, "nvmlDeviceGetMemoryInfo": 7, "nvmlDeviceGetMemoryInfo_v2": 7,
    # This is no call, but the stand-in's own part of looking for a handle.
    "list": 0,
}

# gpu is -1 for none. A query that touched a GPU restarted its idle timer, or woke it. Apart from
# entry points there are "attach", which an init makes for each GPU, "list", "in-use" for a
# collision of two threads, and "misuse-...".
Query = collections.namedtuple("Query", "name time pid gpu touched woke")


def library():
    """Returns the path of libnvidia-ml.so.1, which is built beside the guest's programs."""
    return Path(shutil.which("sched-submit")).with_name("nvml") / "libnvidia-ml.so.1"


def environment():
    return {**os.environ, "LD_LIBRARY_PATH": str(library().parent)}


def unmeasured(calls):
    """Returns those of Nvidia.calls() whose cost on a physical GPU is unknown."""
    return collections.Counter({name: count for name, count in calls.items()
                                if name not in _MICROSECONDS})


def cpu_seconds(calls, unmeasured_us=600):
    """Returns what Nvidia.calls() would cost. The default is a guess: one trip to the firmware."""
    return sum(count * _MICROSECONDS.get(name, unmeasured_us)
               for name, count in calls.items()) / 1e6


@dataclasses.dataclass
class Traits:
    """By default an H100. A sensor, clock, width or size of 0 is NOT_SUPPORTED."""

    gpm: bool = True
    gpm_dram: bool = True
    # GPM sees the work only this often, on a clock of its own.
    refresh_ms: int = 100
    # The buffered samples, up to 64. None is added while the GPU is suspended.
    period_ms: int = 200
    periods: int = 60
    mig: bool = False
    mig_dram_of_whole: bool = False
    decoders: int = 7
    jpegs: int = 7
    encoders: int = 0
    bus_bits: int = 5120
    # GPM's DRAM percentage is of the peak at the present clock.
    memory_mhz: int = 2619
    max_memory_mhz: int = 2619
    # The highest graphics clock.
    mhz: int = 1980
    celsius: int = 41
    milliwatts: int = 123_456
    memory_bytes: int = 80 << 30
    # Of the whole GPU, whatever its processes hold. An instance uses what its processes do.
    used_bytes: int = 3 << 30
    architecture: int = 9
    # Every query then gives GPU_IS_LOST, as it does after an unbind.
    lost: bool = False
    # GPM's clock is this far ahead of the guest's, as if it had run while the system slept.
    slept_ms: int = 0
    rest_mhz: int = 345
    # Unless it is 0, a power limit holds the clock here during a load.
    limited_mhz: int = 0
    # Each call that touches the GPU takes this long, and holds up no other thread.
    answer_ms: int = 0
    # The buffered samples come as they lie in a ring, which wraps after each `periods` of them
    # since the GPU was plugged, and not oldest first.
    ring_order: bool = False
    # Whether the GPU tells its energy, and its times at the power and thermal limits.
    energy: bool = True
    limit_times: bool = True
    # Percentages of the time, which overlap as far as they can. See also limited_mhz.
    power_limited: int = 0
    thermal_limited: int = 0
    memory_celsius: int = 48
    # The first version of nvmlDeviceGetMemoryInfo counts these as used.
    reserved_bytes: int = 480 << 20
    nvlinks: int = 18
    pcie_replays: int = 0
    # The counts are the volatile ones. Each aggregate count is 1,000 more.
    ecc: bool = True
    ecc_corrected: int = 0
    ecc_uncorrected: int = 0
    # A GPU that has MIG instances does not tell its rows.
    row_remapping: bool = True
    rows_corrected: int = 0
    rows_uncorrected: int = 0
    rows_pending: bool = False
    rows_failed: bool = False
    # Without this right, a split GPU refuses its memory and processes, and hides instances' XIDs.
    mig_monitor: bool = True
    # Version 3 of the process lists writes 32 bytes for each, as early 535 releases did.
    wide_records: bool = False
    # Samples of the GPU and of processes are stamped with the time since boot.
    boot_stamps: bool = False
    # Whether the buffered samples include those of 0 %.
    idle_samples: bool = True
    # Each look gives all processes' work to one, drawn by their shares, as an H100 seems to.
    coarse_looks: bool = False


# A laptop's GPU, without GPM or MIG.
TURING = {"gpm": False, "architecture": 6, "decoders": 1, "jpegs": 0, "encoders": 1,
          "bus_bits": 128, "memory_mhz": 6001, "max_memory_mhz": 6001, "memory_bytes": 4 << 30,
          "memory_celsius": 0, "nvlinks": 0, "ecc": False, "row_remapping": False}
# It has MIG, but no GPM, so nothing tells how busy an instance is.
A100 = {"model": "NVIDIA A100-SXM4-40GB", "gpm": False, "architecture": 7, "decoders": 5,
        "jpegs": 1, "memory_mhz": 1215, "max_memory_mhz": 1215, "mhz": 1410, "rest_mhz": 210,
        "memory_bytes": 40 << 30, "nvlinks": 12}
# It shares the system's memory, and tells nothing about that.
GB10 = {**TURING, "model": "NVIDIA GB10", "architecture": 10, "memory_bytes": 0, "bus_bits": 0,
        "memory_mhz": 0, "max_memory_mhz": 0, "boot_stamps": True, "idle_samples": False}


# Times are in seconds since the first sample of the run. Where one process lived throughout the
# run, its command_start and command_exit are made up, 0.3 s before the work and 0.09 s after it.
Command = collections.namedtuple("Command", "command_start start end command_exit")

# A part of a replay, as in tests/models/nvidia/model.h. A power of 0 leaves the GPU's own.
Step = collections.namedtuple(
    "Step", "ns mhz milliwatts graphics dram shader tensor pcie_tx pcie_rx processes seen",
    defaults=(0,) * 8 + ((0, 0, 0),))

_INTERVAL = 200 * MS
# A captured sample showed work that was 50 to 150 ms old, and a replay takes the middle.
_SAMPLE_AGE = 100 * MS
_FULL_LOAD = 1_000_000


@dataclasses.dataclass(frozen=True)
class Capture:
    """A run on the physical H100, or a part of one, from begin to end in the run's own seconds.

    commands tells when each piece of work truly began and ended. busy_seconds and memory_bytes are
    the truth too, the latter None where it is unknown. samples are those of the whole run, as in
    tests/data/h100.
    """

    name: str
    begin: float
    end: float
    commands: tuple
    busy_seconds: float
    memory_bytes: int | None
    samples: list = dataclasses.field(repr=False)

    @property
    def seconds(self):
        return self.end - self.begin

    def work(self, first=0, count=None):
        """Returns the part from the start of one command to the exit of the count-th, or the last.

        GPM itself was up to 17 ms off for a single command, which captured_seconds() shows.
        """
        commands = self.commands[first:][:count]
        return dataclasses.replace(
            self, begin=commands[0].command_start, end=commands[-1].command_exit, commands=commands,
            busy_seconds=self.busy_seconds * len(commands) / len(self.commands))

    def captured_seconds(self):
        """Returns the busy time by the GPU's own 200 ms intervals: the best a reader can get."""
        return self.totals()["graphics-ns"] / 1e9

    def totals(self):
        """Returns the sums of the GPU's own 200 ms intervals, under the names of Unit.truth().

        They cover what a replay plays, which is up to 200 ms more than its command lasts.
        """
        def total(name, divisor):
            return sum(step.ns * getattr(step, name) for step in self.steps()) / divisor

        return {**{f"{name}-ns": total(name, _FULL_LOAD)
                   for name in ("graphics", "shader", "tensor")},
                **{f"{name}-bytes": total(name, 1e9) for name in ("pcie_tx", "pcie_rx")},
                "microjoules": total("milliwatts", 1e6)}

    def _interval_steps(self, index):
        """Returns the busy and the idle part of an interval. Power and PCIe are even over both.

        Kernels run at full load, so the busy part of an interval adjoins its busier neighbour.
        A reader at another phase then gets the same sum, and sees work as sharp as it was.
        """
        def share(place, metric):
            inside = 0 <= place < len(self.samples)
            return min(self.samples[place]["since_last"][metric] / 100, 1) if inside else 0

        sample, busy = self.samples[index], share(index, "busy")
        millijoules = sample["energy_mj"] - (self.samples[index - 1]["energy_mj"] if index else 0)
        even = {"mhz": sample["mhz"], "milliwatts": round(millijoules * 1e9 / _INTERVAL),
                **{flow: round(sample["since_last"][flow] * 2**20) for flow in FLOWS[:2]}}
        at_work, at_rest = {"graphics": _FULL_LOAD}, {}
        for engine, metric in (("dram", "dram"), ("shader", "sm"), ("tensor", "tensor")):
            load = share(index, metric)
            if load < busy:
                at_work[engine] = round(load / busy * _FULL_LOAD)
            else:
                at_work[engine] = at_rest[engine] = round(load * _FULL_LOAD)
        busy_ns = round(busy * _INTERVAL)
        steps = [Step(busy_ns, **even, **at_work), Step(_INTERVAL - busy_ns, **even, **at_rest)]
        return steps[::-1] if share(index + 1, "busy") > share(index - 1, "busy") else steps

    def steps(self):
        """Yields each Step, to the end of the last interval."""
        begin, end, time = round(self.begin * 1e9), round(self.end * 1e9), -_SAMPLE_AGE
        for index in range(len(self.samples)):
            if time >= end:
                return
            for step in self._interval_steps(index):
                time += step.ns
                if (kept := min(step.ns, time - begin)) > 0:
                    yield step._replace(ns=kept)


@dataclasses.dataclass(frozen=True)
class ProcessCapture:
    """A run of several processes on the physical H100, with each one's true work_seconds.

    percents has NVML's estimates for each second. The GPU's own busy time was not captured, so
    a replay takes their sum for it.
    """

    work_seconds: tuple
    percents: list = dataclasses.field(repr=False)
    begin = 0

    @property
    def seconds(self):
        return len(self.percents)

    def steps(self):
        count = len(self.work_seconds)
        for percents in self.percents:
            yield Step(1000 * MS, Traits.mhz, graphics=sum(percents) * _FULL_LOAD // 100,
                       processes=count, seen=(*percents, 0, 0)[:3])
        yield Step(1, Traits.mhz, processes=count)


def process_capture(number):
    """Run 0 has three processes and lasts 46 s. Run 1 has two and lasts 31 s."""
    run = json.loads((TOP / "tests/data/h100/processes.json").read_text())[number]
    return ProcessCapture(tuple(run["work_s"].values()),
                          [[poll["percent"].get(pid, 0) for pid in run["work_s"]]
                           for poll in run["polls"]])


@functools.cache
def captures():
    """Returns the eight whole runs by name. Each lasts 6 to 18 s.

    one-2s-command-on-an-idle-gpu, three-2s-commands, ten-0.5s-commands, twelve-0.1s-commands,
    matmul-at-the-power-limit, device-copies (the one with memory_bytes), and host-to-device and
    device-to-host, whose copies are no busy time.
    """
    runs = json.loads((TOP / "tests/data/h100/gpm.json").read_text())
    return {run["name"]: _whole_run(**run) for run in runs}


def capture(name):
    return captures()[name]


def _whole_run(name, truth, samples):
    if "kernels" in truth:
        commands, busy = tuple(Command(**each) for each in truth["kernels"]), truth["busy_s"]
    else:
        start, end = truth["start"], truth["start"] + truth["work_s"]
        commands = (Command(start - 0.3, start, end, end + 0.09),)
        busy = 0 if "payload_bytes" in truth else truth["work_s"]
    return Capture(name, 0, samples[-1]["t"], commands, busy, truth.get("memory_bytes"), samples)


class Replay:
    """A capture that a GPU is ready to play, any number of times, until its next replay().

    GPM then gives the captured percentage for each 200 ms from the run's first sample on, and the
    clock-weighted figure for any other pair of samples. A start moves GPM's refreshes to the
    capture's phase, so let a reader see the end of earlier work first. A load() ends a replay.
    The model runs on the guest's clock alone, so all this holds with --icount too. There the clock
    leaps while the guest waits for a file of the host, so run each program once beforehand.

    command is the words of a program that starts the replay and exits at capture.end. For a
    Capture.work() that is when the real command did, about 90 ms after its last kernel. shell is
    the same as a shell command.
    """

    def __init__(self, gpu, part):
        self.gpu, self.capture = gpu, part
        for place, step in enumerate(part.steps()):
            gpu._do("step", place, *step[:-1], *step.seen)
        self._phase = round(part.begin * 1e9) % _INTERVAL
        self.shell = perf.echo(f"{gpu.index} play {self._phase} {round(part.seconds * 1e9)}",
                               _DEBUGFS / "control")
        self.command = ["sh", "-c", self.shell]

    def start(self):
        """Returns at once. The capture's begin is now."""
        self.gpu._do("play", self._phase, 0)

    def wait(self):
        """Returns once the last interval has been played. GPM shows it up to 150 ms later."""
        self.gpu.wait_for_idle()


class _Failing:
    def __init__(self, index):
        self.index, self._faults = index, []

    def _do(self, *words):
        write(_DEBUGFS / "control", " ".join(map(str, (self.index, *words))))

    def fail(self, name, status, count=ALWAYS):
        """Has the next calls of an entry point, or of any for "*", give a status. 0 ends it.

        On a GPU, "metric-N" or "field-N" fails that item alone, in a call that succeeds.
        """
        if name not in self._faults:
            self._faults.append(name)
        self._do("fault", self._faults.index(name), name, status, count)


class Unit:
    """A whole GPU or a MIG instance. Loads are steady: percents of ENGINES, and MiB/s of FLOWS."""

    def __init__(self, gpu, place, instance_id=NO_INSTANCE, profile=None):
        self.gpu, self.place, self.id, self.profile = gpu, place, instance_id, profile

    @property
    def uuid(self):
        kind = "MIG" if self.place else "GPU"
        return f"{kind}-{self.gpu.index:08x}-0000-4000-8000-{self.truth()['serial']:012x}"

    def _load_command(self, ns, loads):
        if unknown := set(loads) - {*ENGINES, *FLOWS}:
            raise ValueError(unknown)
        millionths = (round(_FULL_LOAD / 100 * loads.get(engine, 0)) for engine in ENGINES)
        rates = (round(2**20 * loads.get(flow, 0)) for flow in FLOWS)
        return " ".join(map(str, (self.gpu.index, "load", self.place, ns, *millionths, *rates)))

    def load(self, ns=ENDLESS, **percents):
        """Replaces the load. It keeps the GPU awake, and ends after exactly that long."""
        write(_DEBUGFS / "control", self._load_command(ns, percents))

    def idle(self):
        self.load(0)

    def run(self, ns, **percents):
        self.load(ns, **percents)
        self.wait_for_idle()

    def wait_for_idle(self):
        wait_until(lambda: not self.truth()["loaded"], "the load to end")

    def shell(self, ns, **percents):
        """Returns a shell command that does what run() does."""
        return (f"{perf.echo(self._load_command(ns, percents), _DEBUGFS / 'control')}; "
                f"sleep {ns / 1e9}")

    def truth(self):
        """Returns ENGINE-ns, FLOW-bytes, DRAM's bytes, loaded, and the time in CLOCK_MONOTONIC.

        A whole GPU also has microjoules, which never restart, power-limit-ns, thermal-limit-ns and
        their union throttled-ns, suspended and suspends, the queries that touched it, the wakes
        among those, and unbinds-in-use.
        """
        prefix = f"{self.gpu.index}.{self.place}."
        truth = {name.removeprefix(prefix): value for name, value
                 in read_counts(_DEBUGFS / "truth").items() if name.startswith(prefix)}
        times = {f"{engine}-ns": truth.pop(f"engine{n}", 0) for n, engine in enumerate(ENGINES)}
        moved = {f"{flow}-bytes": truth.pop(f"flow{n}", 0) for n, flow in enumerate(FLOWS)}
        return {**truth, **times, **moved}

    def add_process(self, pid, used_bytes=1 << 20, percent=0, graphics=False, *, lists=None,
                    encoder=0, decoder=0, seen_percent=None):
        """Lists a process, which adds no load. Call it again to change one.

        used_bytes of None are not available. lists names any of compute, graphics and mps.
        The driver believes seen_percent, if there is one, and not the true percent.
        """
        places = self.gpu.processes
        if (pid, self.id) not in places:
            places[places.index(None)] = pid, self.id
        if lists is None:
            lists = ["graphics" if graphics else "compute"]
        self.gpu._do("process", places.index((pid, self.id)), pid, self.id,
                     sum(1 << _LISTS.index(name) for name in lists),
                     _NOT_AVAILABLE if used_bytes is None else used_bytes, percent,
                     percent if seen_percent is None else seen_percent, encoder, decoder)

    def process_ns(self, pid):
        """Returns a listed process's true time: its percent of the time since it was added."""
        place = self.gpu.processes.index((pid, self.id))
        return read_counts(_DEBUGFS / "truth")[f"{self.gpu.index}.process{place}"]

    def remove_process(self, pid):
        place = self.gpu.processes.index((pid, self.id))
        self.gpu.processes[place] = None
        self.gpu._do("process", place, 0, NO_INSTANCE, *[0] * 6)


class Gpu(Unit, _Failing):
    """A PCI device. As on a server, it never suspends until allow_suspend()."""

    def __init__(self, index, model, traits):
        Unit.__init__(self, self, 0)
        _Failing.__init__(self, index)
        self.name = f"0200:1a:{index:02x}.0"
        self.sysfs = Path("/sys/bus/pci/devices") / self.name
        self.traits, self.processes, self._instances = Traits(), [None] * _MAX_PROCESSES, {}
        self._blocks = []
        self.set(**traits)
        self._do("name", model)
        self._do("plug")

    def set(self, **traits):
        self.traits = dataclasses.replace(self.traits, **traits)
        self._do("traits", *map(int, dataclasses.astuple(self.traits)))

    def block(self, name, ns=115 * MS, count=1):
        """Has the next calls of an entry point wait, and then answer. A count of 0 ends it."""
        if name not in self._blocks:
            self._blocks.append(name)
        self._do("block", self._blocks.index(name), name, ns // 1000, count)

    def replay(self, part):
        """Returns a Replay, not yet started, of a Capture or of the whole run of that name."""
        self.idle()
        return Replay(self, capture(part) if isinstance(part, str) else part)

    def replay_processes(self, number, pids):
        """Lists the processes, and returns a Replay of process_capture(number) by them."""
        run = process_capture(number)
        if any(self.processes) or len(pids) != len(run.work_seconds):
            raise ValueError(f"the GPU must have no processes but the {len(run.work_seconds)}")
        for pid in pids:
            self.add_process(pid)
        return self.replay(run)

    def restart_energy(self, millijoules=0):
        """Has the driver count on from there. A bind() restarts it from 0."""
        self._do("energy", millijoules)

    def xid(self, code, instance=None):
        """Raises an error, which reaches only the event sets that are already registered."""
        self._do("xid", (instance or self).id, code)

    def create(self, id, slices, memory_eighths, decoders=1):
        """Returns a MIG instance, which takes the first free index. A GPU has seven slices."""
        place = min(set(range(1, 8)) - set(self._instances))
        self._do("instance", place, id, slices, memory_eighths, decoders)
        gigabytes = self.traits.memory_bytes * memory_eighths // 8 >> 30
        self._instances[place] = Unit(self, place, id, f"{slices}g.{gigabytes}gb")
        return self._instances[place]

    def destroy(self, instance):
        self._do("instance", instance.place, 0, 0, 0, 0)
        del self._instances[instance.place]

    def allow_suspend(self, delay_ms=500):
        write(self.sysfs / "power/autosuspend_delay_ms", delay_ms)
        write(self.sysfs / "power/control", "auto")

    def wait_for_suspend(self):
        wait_until(lambda: read(self.sysfs / "power/runtime_status") == "suspended", "a suspend")

    def unbind(self):
        write(DRIVER / "unbind", self.name)

    def bind(self):
        write(DRIVER / "bind", self.name)


class Nvidia(_Failing):
    """Loads the driver, with no GPUs yet. Its fail() is for the calls that name no GPU."""

    def __init__(self):
        super().__init__(-1)
        modprobe("model_nvidia")
        self.gpus = []

    def plug(self, model="NVIDIA H100 80GB HBM3", **traits):
        """A library that is already initialized does not see the new GPU."""
        self.gpus.append(Gpu(len(self.gpus), model, traits))
        return self.gpus[-1]

    def mismatch(self, on=True):
        """Makes the library one of another release than the driver."""
        for name in ("nvmlInit_v2", "nvmlInitWithFlags"):
            self.fail(name, VERSION_MISMATCH, ALWAYS if on else 0)

    @staticmethod
    def truth():
        """Returns the clients and allocated samples now, and inits, shutdowns, calls, misuses."""
        return {name: value for name, value in read_counts(_DEBUGFS / "truth").items()
                if "." not in name}

    @staticmethod
    def calls(pid=None, gpu=None):
        """Counts all calls so far, or a process's or a GPU's, and their metric-N and field-N."""
        calls = collections.Counter()
        for name, *numbers in map(str.split, read(_DEBUGFS / "calls").splitlines()):
            caller, index, count = map(int, numbers)
            if pid in (None, caller) and (gpu is None or gpu.index == index):
                calls[name] += count
        return calls

    @staticmethod
    def queries():
        """Returns the last 4,096, oldest first, with their times in CLOCK_MONOTONIC."""
        return [Query(name, *map(int, numbers))
                for name, *numbers in map(str.split, read(_DEBUGFS / "queries").splitlines())]
