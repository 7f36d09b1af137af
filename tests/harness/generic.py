# SPDX-License-Identifier: GPL-2.0
"""The source in tests/models/generic."""

from pathlib import Path

from .case import modprobe, read_counts, wait_until, write
from .pmu import Pmu, wait_for_pmu

DEBUGFS = Path("/sys/kernel/debug/model_generic")


class Generic(Pmu):
    """Loads the model."""

    def __init__(self):
        modprobe("model_generic")
        super().__init__(wait_for_pmu("model_generic").name)

    def do(self, *commands):
        for command in commands:
            write(DEBUGFS / "control", command)

    def truth(self):
        return read_counts(DEBUGFS / "truth")

    def wait_for(self, name, amount):
        """Waits until a line of the truth has grown by at least so much."""
        goal = self.truth()[name] + amount
        wait_until(lambda: self.truth()[name] >= goal, f"{name} to reach {goal}")

    def work(self, name, amount, beats_per_us=1237):
        self.do(f"work {beats_per_us}")
        self.wait_for(name, amount)
        self.do("idle")
