# SPDX-License-Identifier: GPL-2.0
"""NVIDIA's own driver and library, as tests/models/nvidia and tests/vm/nvml play them.

    nvidia = Nvidia()
    whole, split = nvidia.plug(), nvidia.plug(mig=True)
    small = split.create(id=9, slices=1, memory_eighths=1)
    small.load(graphics=100)                    # until idle()
    whole.run(500 * MS, graphics=50, dram=20)   # and waits
    tool("feed", "--print", env=environment())

The library keeps /dev/nvidiactl open from its first init to its last shutdown, so stop every
program that uses it before the test's modules go.

An instance's percentages are of that instance, as NVIDIA's DCGM takes them. That this holds for
DRAM too is a guess, and the trait mig_dram_of_whole gives the other reading.
"""

import collections
import dataclasses
import os
import shutil
from pathlib import Path

from . import perf
from .case import MS, modprobe, read, read_counts, wait_until, write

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


# A laptop's GPU, without GPM or MIG.
TURING = {"gpm": False, "architecture": 6, "decoders": 1, "jpegs": 0, "encoders": 1,
          "bus_bits": 128, "memory_mhz": 6001, "max_memory_mhz": 6001, "memory_bytes": 4 << 30}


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
        thousandths = (round(10 * percents.get(engine, 0)) for engine in ENGINES)
        return " ".join(map(str, (self.gpu.index, "load", self.place, ns, *thousandths)))

    def load(self, ns=ENDLESS, **percents):
        """Replaces the load. It keeps the GPU awake, and ends after exactly that long."""
        write(_DEBUGFS / "control", self._load_command(ns, percents))

    def idle(self):
        self.load(0)

    def run(self, ns, **percents):
        self.load(ns, **percents)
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
        self.set(**traits)
        self._do("name", model)
        self._do("plug")

    def set(self, **traits):
        self.traits = dataclasses.replace(self.traits, **traits)
        self._do("traits", *map(int, dataclasses.astuple(self.traits)))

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
