# SPDX-License-Identifier: GPL-2.0
"""The stand-in for i915, with its perf PMU, through its files in debugfs.

    i915.load_driver()                              # x86-64 only, like model_intel
    gpu = self.keep(i915.Gpu(0, **i915.TIGER_LAKE))
    gpu.bind()
    before = gpu.truth()
    gpu.run("rcs0,vcs0", 20 * MS)
    since(gpu.truth(), before)["media-group-busy"]  # exactly 20 * MS

Where it can be built, the PMU is the kernel's own i915_pmu.c, in stock_i915. Elsewhere it is our
imitation, in model_i915, which has only exact ENGINE-busy events and awake time.

There are two GPUs, 0 and 1. Each is a device of model_intel, whose own "i915" driver gives
way to this one, so load this before binding. gpu.registers is that model's Gpu. From Gen12
on, its first tile counts the work given here, if it is not in_ram. Work given to it
directly does not show here. The register back end attaches only to a GPU that is awake, so
call resume() before loading it.

Settings, beside those of harness.intel:

engines         A list such as "rcs0,bcs0,vcs0,vcs2,vecs0,ccs0". The real driver numbers each
                class without gaps, even where the hardware has them.
integrated      The GPU suspends when idle. Otherwise it stays awake until suspend().
domain_zero     Kernel code finds the GPU at domain 0, bus 0, slot 2, function 0. Its name
                still begins 0100 or 0101, as the guest has a 0000:00:02.0 of its own. It
                follows `integrated` by default. The PMU is "i915", and not "i915_0100_00_02.0",
                by this setting in Linux 6.12, and by `integrated` later and in the imitation.
submission      RINGS, the default before Gen8: i915 samples the engines 200 times a second.
                EXECLISTS, the default otherwise: busy time is exact.
                GUC: busy time is in ticks of 52 ns, and stands still while the GPU is parked.
gts             With 2, events such as rc6-residency end in -gt0 and -gt1.
autosuspend_ms  How long a parked GPU stays awake. It parks as its last work ends, or 34 ms
                later under GUC.
fail_register   The driver binds without a PMU, as it also does on Gen2.
failing_open    The Nth open from now fails with ENOMEM. It can be set at any time.

truth() has, since the Gpu was made:

ENGINE-busy           Each engine's time, in ns.
render-group-busy     The time for which any rcs or ccs was busy. Likewise copy-group-busy
                      (bcs), media-group-busy (vcs, vecs), compute-busy (ccs) and
                      any-engine-group-busy.
parked                Whether the GPU is parked.
open                  The events that are open now. The model warns if the PMU goes before them.
opens, reads          Successful opens, and calls of the PMU's read callback.
register-reads        What i915's timer has read.
resumes               Runtime resumes. No open, enable, read or close causes one.

System sleep ends all work. The engines are also listed in the device's drm/card*/engine/.
"""

from pathlib import Path

from . import intel
from .case import KERNEL, modprobe, read_counts, write
from .perf import echo
from .pmu import Pmu

STOCK_KERNELS = ("6.12", "debug")
DRIVER = "stock_i915" if KERNEL in STOCK_KERNELS else "model_i915"

RINGS, EXECLISTS, GUC = range(3)
DEFAULTS = {"integrated": 1, "gts": 1, "autosuspend_ms": 20, "fail_register": 0, "failing_open": 0}
_SETTINGS = {*DEFAULTS, "generation", "submission"}

I865 = intel.product(0x2572, 200, engines="rcs0")
IRONLAKE = intel.product(0x0046, 500, engines="rcs0,vcs0")
HASWELL = intel.product(0x0416, 750, engines="rcs0,bcs0,vcs0,vecs0")
SKYLAKE = intel.product(0x1916, 900, engines="rcs0,bcs0,vcs0,vecs0")
TIGER_LAKE = {**intel.TIGER_LAKE, "engines": "rcs0,bcs0,vcs0,vcs1,vecs0"}
DG2 = {**intel.DG2, "integrated": 0,
       "engines": "rcs0,bcs0,vcs0,vcs1,vecs0,vecs1,ccs0,ccs1,ccs2,ccs3"}
METEOR_LAKE = {**intel.METEOR_LAKE, "gts": 2, "engines": "rcs0,bcs0,vcs0,vcs1,vecs0,ccs0"}


def load_driver():
    modprobe(DRIVER)


class OwnPmu(Pmu):
    def config(self, event):
        """i915's event files give the whole config, not fields of its format."""
        return int(self[f"events/{event}"].removeprefix("config="), 0)


class Gpu:
    """A GPU on its bus, unbound until told otherwise.

    Engines are named as in "rcs0,vcs1", and times are in ns. New work replaces an engine's old.
    """

    def __init__(self, number, engines, **settings):
        generation = settings["graphics"] // 100
        settings = {**DEFAULTS, "generation": generation,
                    "submission": EXECLISTS if generation >= 8 else RINGS, **settings}
        settings.setdefault("domain_zero", settings["integrated"])
        own = {name: settings.pop(name) for name in _SETTINGS}

        self._files = Path(f"/sys/kernel/debug/model_i915/{number}")
        self.engines = engines.split(",")
        self.command("engines", engines)
        self.set(**own)
        self.registers = intel.Gpu(number, **settings)
        self.name = self.registers.name
        has_plain_name = settings["domain_zero"] if KERNEL in STOCK_KERNELS else own["integrated"]
        self.pmu_name = "i915" if has_plain_name else f"i915_{self.name.replace(':', '_')}"

    def close(self):
        self.registers.close()

    def set(self, **settings):
        for name, value in settings.items():
            write(self._files / name, value)

    def command(self, *words):
        write(self._files / "command", " ".join(map(str, words)))

    def shell(self, *words):
        """Returns a shell command that gives a command, such as shell("run", "rcs0", MS)."""
        return echo(" ".join(map(str, words)), self._files / "command")

    def start(self, engines):
        self.command("start", engines)

    def stop(self, engines=None):
        self.command("stop", engines or ",".join(self.engines))

    def run(self, engines, ns):
        """Keeps the engines busy together for exactly this long, and returns afterwards."""
        self.command("run", engines, ns)

    def close_contexts(self):
        """Stops all work and parks at once, as when the program that gave it exits."""
        self.command("close", ",".join(self.engines))

    def load(self, engines, busy, period, delay=0):
        """Keeps the engines busy at the start of each period, of 100 us or more, until stop()."""
        self.command("load", engines, busy, period, delay)

    def skew(self, engines, ns):
        """Makes exact busy time jump, forwards or backwards. The truth stays as it is."""
        self.command("skew", engines, ns)

    def truth(self):
        return read_counts(self._files / "truth")

    def bind(self):
        self.registers.bind()

    def unbind(self):
        self.registers.unbind()

    def suspend(self):
        """Lets the device suspend whenever it has no work, and waits until it has."""
        self.registers.suspend()

    def resume(self):
        self.registers.resume()

    def own_pmu(self):
        """Returns i915's PMU."""
        return OwnPmu(self.pmu_name)

    def pmu(self, source="i915"):
        """Returns gpu_pmu's PMU, once it has that source."""
        return self.registers.pmu(source=source)
