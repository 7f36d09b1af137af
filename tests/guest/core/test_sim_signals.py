# SPDX-License-Identifier: GPL-2.0
"""Signals to a process that is writing to the simulator's run."""

import signal
import subprocess

from harness.case import MS, PATIENCE, wait_until
from harness.sim import HOUR_MS, RENDER, SimCase


class Signals(SimCase):
    quick_kernels = ("6.12",)

    def setUp(self):
        super().setUp()
        self.load_sim()

    def test_a_handled_signal_neither_ends_nor_repeats_a_run(self):
        """Python writes again after EINTR, and the timer fires once."""
        caught = []
        self.addCleanup(signal.signal, signal.SIGALRM,
                        signal.signal(signal.SIGALRM, lambda *_: caught.append(True)))
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        self.sim.run(RENDER, 200 * MS, 400)
        self.assertEqual((self.sim.truth()[RENDER], caught), (200 * MS, [True]))

    def test_a_signal_that_kills_ends_the_run(self):
        for number in (signal.SIGTERM, signal.SIGKILL):
            before = self.sim.truth()[RENDER]
            writer = subprocess.Popen(["sh", "-c", self.sim.command(RENDER, HOUR_MS * MS, HOUR_MS)])
            self.addCleanup(writer.kill)
            wait_until(lambda: self.sim.truth()[RENDER] > before, "the run to start")
            writer.send_signal(number)
            self.assertEqual(writer.wait(PATIENCE), -number)
            self.sim.wait_for_state("suspended")
