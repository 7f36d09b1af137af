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
GPU_IS_LOST, VERSION_MISMATCH, IN_USE, UNKNOWN = 15, 18, 19, 999
# For fail() on a GPM call: it succeeds, and the metrics that rest on it are NaN.
NAN = 1000
ALWAYS = 2**63
ENDLESS = 10**7 * MS
NO_INSTANCE = 2**32 - 1

ENGINES = ("graphics", "dram", *(f"decoder{n}" for n in range(8)),
           *(f"jpeg{n}" for n in range(8)), *(f"encoder{n}" for n in range(4)))

# gpu is -1 for none. A query that touched a GPU restarted its idle timer, or woke it. Apart from
# entry points there are "attach", which an init makes for each GPU, "list", "in-use" for a
# collision of two threads, and "misuse-...".
Query = collections.namedtuple("Query", "name time pid gpu touched woke")


def library():
    """Returns the path of libnvidia-ml.so.1, which is built beside the guest's programs."""
    return Path(shutil.which("sched-submit")).with_name("nvml") / "libnvidia-ml.so.1"


def environment():
    return {**os.environ, "LD_LIBRARY_PATH": str(library().parent)}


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


# A laptop's GPU, without GPM or MIG.
TURING = {"gpm": False, "architecture": 6, "decoders": 1, "jpegs": 0, "encoders": 1,
          "bus_bits": 128, "memory_mhz": 6001, "max_memory_mhz": 6001, "memory_bytes": 4 << 30}


# Times are in seconds since the first sample of the run. Where one process lived throughout the
# run, its command_start and command_exit are made up, 0.3 s before the work and 0.09 s after it.
Command = collections.namedtuple("Command", "command_start start end command_exit")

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
        return sum(ns * graphics for ns, _, graphics, _ in self.steps()) / _FULL_LOAD / 1e9

    def _interval_steps(self, index):
        """Returns the length, graphics load and DRAM load of each part of an interval.

        Kernels run at full load, so the busy part of an interval adjoins its busier neighbour.
        A reader at another phase then gets the same sum, and sees work as sharp as it was.
        """
        def share(place, metric):
            inside = 0 <= place < len(self.samples)
            return min(self.samples[place]["since_last"][metric] / 100, 1) if inside else 0

        busy, dram = share(index, "busy"), share(index, "dram")
        busy_ns = round(busy * _INTERVAL)
        busy_dram, idle_dram = (dram / busy, 0) if dram < busy else (dram, dram)
        steps = [(busy_ns, 1, busy_dram), (_INTERVAL - busy_ns, 0, idle_dram)]
        return steps[::-1] if share(index + 1, "busy") > share(index - 1, "busy") else steps

    def steps(self):
        """Yields ns, MHz, graphics and DRAM in millionths, to the end of the last interval."""
        begin, end, time = round(self.begin * 1e9), round(self.end * 1e9), -_SAMPLE_AGE
        for index, sample in enumerate(self.samples):
            if time >= end:
                return
            for ns, graphics, dram in self._interval_steps(index):
                time += ns
                if (kept := min(ns, time - begin)) > 0:
                    yield kept, sample["mhz"], graphics * _FULL_LOAD, round(dram * _FULL_LOAD)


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
            gpu._do("step", place, *step)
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
        """Has the next calls of an entry point, or of any for "*", give a status. 0 ends it."""
        if name not in self._faults:
            self._faults.append(name)
        self._do("fault", self._faults.index(name), name, status, count)


class Unit:
    """A whole GPU or a MIG instance. Loads are steady, and are in percent of each engine."""

    def __init__(self, gpu, place, instance_id=NO_INSTANCE):
        self.gpu, self.place, self.id = gpu, place, instance_id

    def _load_command(self, ns, percents):
        if unknown := set(percents) - set(ENGINES):
            raise ValueError(unknown)
        millionths = (round(_FULL_LOAD / 100 * percents.get(engine, 0)) for engine in ENGINES)
        return " ".join(map(str, (self.gpu.index, "load", self.place, ns, *millionths)))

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
        """Returns ENGINE-ns, bytes, loaded, and the time in CLOCK_MONOTONIC.

        A whole GPU also has suspended and suspends, the queries that touched it, the wakes among
        those, and unbinds-in-use.
        """
        prefix = f"{self.gpu.index}.{self.place}."
        truth = {name.removeprefix(prefix): value for name, value
                 in read_counts(_DEBUGFS / "truth").items() if name.startswith(prefix)}
        times = {f"{engine}-ns": truth.pop(f"engine{n}", 0) for n, engine in enumerate(ENGINES)}
        return {**truth, **times}

    def add_process(self, pid, used_bytes=1 << 20, percent=0, graphics=False):
        """Lists a process, which adds no load. Call it again to change one."""
        pids = self.gpu.pids
        if pid not in pids:
            pids[pids.index(0)] = pid
        self.gpu._do("process", pids.index(pid), pid, self.id, int(graphics), percent, used_bytes)

    def remove_process(self, pid):
        place = self.gpu.pids.index(pid)
        self.gpu.pids[place] = 0
        self.gpu._do("process", place, 0, NO_INSTANCE, 0, 0, 0)


class Gpu(Unit, _Failing):
    """A PCI device. As on a server, it never suspends until allow_suspend()."""

    def __init__(self, index, model, traits):
        Unit.__init__(self, self, 0)
        _Failing.__init__(self, index)
        self.name = f"0200:1a:{index:02x}.0"
        self.sysfs = Path("/sys/bus/pci/devices") / self.name
        self.traits, self.pids, self._instances = Traits(), [0] * 16, {}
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

    def create(self, id, slices, memory_eighths, decoders=1):
        """Returns a MIG instance, which takes the first free index. A GPU has seven slices."""
        place = min(set(range(1, 8)) - set(self._instances))
        self._do("instance", place, id, slices, memory_eighths, decoders)
        self._instances[place] = Unit(self, place, id)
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
    def queries():
        """Returns the last 4,096, oldest first, with their times in CLOCK_MONOTONIC."""
        return [Query(name, *map(int, numbers))
                for name, *numbers in map(str.split, read(_DEBUGFS / "queries").splitlines())]
