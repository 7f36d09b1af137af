# SPDX-License-Identifier: GPL-2.0
"""The simulated GPU, through its files in debugfs."""

import subprocess
import tempfile
from pathlib import Path

from .case import MS, GuestCase, modprobe, read_counts, wait_until, write
from .perf import echo
from .pmu import Pmu, attached_pmus

TICK = 1280
# The least time in which a bus counter can wrap: 2^32 beats of 16 bytes at 101 GB/s.
BUS_WRAP = 680 * MS
# The core polls four times in a wrap, so it takes a stall as long as this to miss one.
BUS_STALL = BUS_WRAP * 3 // 4
DEBUGFS = Path("/sys/kernel/debug/gpu_pmu_sim")
DRIVER = Path("/sys/bus/platform/drivers/gpu_pmu_sim")
RENDER = "render-group-busy"
HOUR_MS = 3_600_000


class Load:
    """Full load on one engine group, from when this is made until close()."""

    def __init__(self, sim, event):
        before = sim.truth()[event]
        self._writer = subprocess.Popen(["sh", "-c", sim.command(event, HOUR_MS * MS, HOUR_MS)],
                                        stderr=subprocess.DEVNULL)
        wait_until(lambda: sim.truth()[event] > before, "the load to start")

    def close(self):
        self._writer.kill()
        self._writer.wait()


class Sim(Pmu):
    def __init__(self, name):
        super().__init__(name)
        self.files = DEBUGFS / name

    def run(self, event, amount, milliseconds):
        write(self.files / "run", f"{event} {amount} {milliseconds}")

    def command(self, event, amount, milliseconds):
        """Returns a shell command that does what run() does."""
        return echo(f"{event} {amount} {milliseconds}", self.files / "run")

    def growing_command(self, fail_at=0):
        """Returns a shell command whose Nth run reads 1600 N^2 bytes, or exits with 7 at once."""
        count = Path(tempfile.mkdtemp()) / "count"
        return (f"echo >>{count}; n=$(wc -l <{count}); [ $n != {fail_at} ] || exit 7; "
                f"echo memory-read-bytes $((n * n * 1600)) 10 >{self.files}/run")

    def load(self, event=RENDER):
        return Load(self, event)

    def fault(self, text):
        write(self.files / "fault", text)

    def truth(self):
        return read_counts(self.files / "truth")


class SimCase(GuestCase):
    def load_sim(self, **parameters):
        """Loads the simulator, and returns its partitions. The first is also self.sim."""
        modprobe("gpu_pmu_sim", **parameters)
        sims = [Sim(pmu.name) for pmu in attached_pmus() if pmu["source"] == "sim"]
        self.sim = sims[0]
        return sims

    def assertTicks(self, count, truth):
        """Busy time is right to two hardware ticks, and idle is exactly 0."""
        self.assertAlmostEqual(count, truth, delta=2 * TICK if truth else 0)
