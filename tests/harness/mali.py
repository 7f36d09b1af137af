# SPDX-License-Identifier: GPL-2.0
"""The Mali model, through its files in debugfs."""

import contextlib
from pathlib import Path

from .case import GuestCase, modprobe, read, read_counts, since, wait_until, write
from .perf import echo
from .pmu import BUSES, TIMES as READ_TIMES, wait_for_pmu

FILES = Path("/sys/kernel/debug/model_mali")
DEVICE = "model-mali"
POWER = Path("/sys/bus/platform/devices") / DEVICE / "power"
DRIVERS = ("panthor", "panfrost", "mali")
MHZ = 1_000_000
NO_DEVFREQ, DEVFREQ_BY_CLOCK, DEVFREQ_BY_FIRMWARE = range(3)
SUSPEND_WORKS, SUSPEND_HANGS, SUSPEND_FAILS = range(3)

# Each CSF time event, and the work in the model's truth that it stands for.
TIMES = {"render-group-busy": "active", "any-engine-group-busy": "active",
         "geometry-busy": "geometry", "fragment-busy": "fragment", "compute-busy": "compute"}

# The G610 of an RK3588, as panthor logs it.
RK3588 = {"gpu_id": 0xa8670005, "l2_features": 0x07120306, "mem_features": 0x301,
          "shader_present": 0x50005, "js_present": 0, "window_size": 0x200000, "in_ram": 0,
          "clock_hz": 800 * MHZ, "undefined_value": 0x1234_5678_9abc, "idle_status": 0}
# The G52 of an RK3568.
RK3568 = {"gpu_id": 0x74021000, "l2_features": 0x07110206, "mem_features": 0x1,
          "shader_present": 0x1, "js_present": 0x7, "window_size": 0x4000}

# What nobody has verified on silicon, first one way and then the other.
HARSH = {"command_reads": 3, "reset_blocks": 1, "loses_power": 0, "apply_scrambles": 1,
         "unused_bits_set": 1, "auto_sample_reads": 7}
MILD = {"command_reads": 0, "reset_blocks": 0, "loses_power": 1, "apply_scrambles": 0,
        "unused_bits_set": 0, "auto_sample_reads": 0}
# Those that have a test of their own for the other way.
USUAL = {"unit_limit": 0, "cores_forget": 0, "tear_after_reads": 0, "clock_percent": 100,
         "relock_halts": 1, "devfreq": NO_DEVFREQ, "suspend": SUSPEND_WORKS, "unreachable": 0,
         "clock_uncached": 0, "relock_us": 0, "slot_period_ns": 0, "slot_busy_ns": 0}

# 5 ms of work at 800 MHz, in cycles and beats. No two amounts are alike.
JOB = {"active": 4_000_037, "geometry": 1_100_009, "fragment": 2_900_017, "compute": 700_001,
       "geometry-blocked": 500_009, "fragment-blocked": 300_007, "compute-blocked": 1_900_009,
       "texture-read": 5_000_011, "load-store-read": 3_100_003, "load-store-write-back": 900_001,
       "load-store-write-other": 410_009, "tile-write": 2_300_003, "memory-read": 6_700_007,
       "memory-write": 1_700_021}
ENDLESS = 1_000_000


def product(key):
    """Returns a GPU_ID, given the architecture and product numbers as in 0xa007."""
    return key << 16 | 0x0860_0005


class Mali:
    """The model's one GPU."""

    def __init__(self):
        modprobe("model_mali")
        self.traits = {}
        self._job = {}

    def set(self, **traits):
        for name, value in traits.items():
            if self.traits.get(name) != value:
                write(FILES / "traits" / name, value)
        self.traits.update(traits)

    def do(self, action, argument=0):
        write(FILES / "do" / action, argument)

    def plug(self, driver="panthor", **traits):
        self.set(**{**RK3588, **HARSH, **USUAL, **traits})
        self.do("plug", DRIVERS.index(driver))

    def prepare(self, times=1, job=None):
        """Makes the next job so many times the given one."""
        for name, amount in (job or JOB).items():
            if self._job.get(name) != times * amount:
                write(FILES / "job" / name, times * amount)
                self._job[name] = times * amount

    def run(self, times=1, job=None):
        self.prepare(times, job)
        self.do("run")

    def command(self):
        """Returns a shell command that does what run() does."""
        self.prepare()
        return echo(0, FILES / "do/run")

    @contextlib.contextmanager
    def working(self, job=None):
        self.prepare(ENDLESS, job)
        self.do("start")
        try:
            yield
        finally:
            self.do("stop")

    def keep_awake(self):
        write(POWER / "control", "on")

    def suspend(self):
        """Lets the GPU suspend, now and from now on, and waits until it has."""
        write(POWER / "autosuspend_delay_ms", 1)
        write(POWER / "control", "auto")
        wait_until(lambda: read(POWER / "runtime_status") == "suspended", "the GPU to suspend")

    def truth(self):
        return read_counts(FILES / "truth")

    def wait_for_more(self, name, amount=1):
        goal = self.truth()[name] + amount
        wait_until(lambda: self.truth()[name] >= goal, f"{amount} more of {name}")

    def expected(self, before):
        """Returns what the CSF events should have counted since the given truth."""
        done = since(self.truth(), before)
        done["load-store-write"] = done["load-store-write-back"] + done["load-store-write-other"]
        external_beat = (1 << (self.traits["l2_features"] >> 24)) // 8
        counts = {event: done[f"{work}-ps"] // 1000 for event, work in TIMES.items()}
        for bus in BUSES:
            counts[f"{bus}-beats"] = done[bus]
            counts[f"{bus}-bytes"] = done[bus] * (external_beat if "memory" in bus else 16)
        return {**counts, "interrupts": done["interrupts"]}


class MaliCase(GuestCase):
    def load(self, back_end="trapped_mali"):
        self.gpu = Mali()
        modprobe(back_end)

    @contextlib.contextmanager
    def plugged(self, driver="panthor", **traits):
        """Plugs a GPU in, keeps it awake, and gives its PMU."""
        self.gpu.plug(driver, **traits)
        try:
            self.gpu.keep_awake()
            yield wait_for_pmu(DEVICE, source="mali")
        finally:
            self.gpu.do("unplug")

    @contextlib.contextmanager
    def watched(self, driver="panthor", **traits):
        """Like plugged(), with every event open as self.events."""
        with self.plugged(driver, **traits) as pmu, contextlib.closing(pmu.group()) as self.events:
            yield pmu

    @contextlib.contextmanager
    def measured(self):
        """Gives two dictionaries, and fills them at the end: the counts, and the truth."""
        counts, expected = {}, {}
        first, before = self.events.read(), self.gpu.truth()
        yield counts, expected
        counts.update(since(self.events.read(), first))
        expected.update(self.gpu.expected(before))

    @contextlib.contextmanager
    def marks(self, pmu, *names):
        """Opens events by themselves. Gives a set, and at the end adds those that were marked."""
        marked = set()
        with contextlib.ExitStack() as stack:
            events = {name: stack.enter_context(contextlib.closing(
                pmu.open(name, read_format=READ_TIMES))) for name in names}
            before = {name: event.times() for name, event in events.items()}
            yield marked
            marked.update(name for name, event in events.items()
                          if (event.times() - before[name]).marked)

    def assertCounts(self, counts, expected, ns=2):
        """All is exact, but for the rounding of cycles to nanoseconds."""
        wrong = {name: (counts[name], value) for name, value in expected.items()
                 if abs(counts[name] - value) > (ns if name in TIMES else 0)}
        self.assertFalse(wrong, "(counted, true)")

    @contextlib.contextmanager
    def exact(self, ns=2):
        """The block does some work. All of it is counted, and nothing is flagged."""
        with self.measured() as (counts, expected):
            yield counts
        self.assertGreater(expected["render-group-busy"], 0)
        self.assertCounts(counts, {**expected, "resets": 0, "lost-samples": 0}, ns)

    @contextlib.contextmanager
    def flagged(self):
        """The block may lose counts, says so and invents none. Later work is exact.

        Only the busy time right beside a fault may be lost, as the model reckons it.
        """
        with self.measured() as (counts, expected):
            recoverable = self.gpu.truth()["recoverable-ps"]
            yield counts
            self.settle()
        recoverable = (self.gpu.truth()["recoverable-ps"] - recoverable) // 1000
        self.assertGreater(counts["lost-samples"], 0)
        self.assertGreaterEqual(counts["render-group-busy"], recoverable - 2)
        spikes = {name: (counts[name], value) for name, value in expected.items()
                  if counts[name] > value + (2 if name in TIMES else 0)}
        self.assertFalse(spikes, "(counted, true)")
        with self.exact():
            self.gpu.run()

    def assertBlind(self):
        """Any two reads differ in lost-samples, however close together they are."""
        lost = [self.events.read()["lost-samples"] for _ in range(10)]
        self.assertEqual(lost, sorted(set(lost)))

    def settle(self):
        """Waits until a fault is over: samples are taken, and none is flagged."""
        def is_calm():
            lost, samples = self.events.read()["lost-samples"], self.gpu.truth()["samples"]
            return (self.events.read()["lost-samples"] == lost
                    and self.gpu.truth()["samples"] > samples)
        wait_until(is_calm, "the back end to recover")
