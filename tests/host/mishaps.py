# SPDX-License-Identifier: GPL-2.0
"""Tests that go wrong on purpose, for test_runner.py. The runner does not find them by itself."""

import os
import signal

from harness.case import Case, run, write


class Harmless(Case):
    def test_first(self):
        pass

    def test_second(self):
        pass

    def test_third(self):
        pass


class Fatal(Case):
    def test_failure(self):
        self.fail("staged")

    def test_kill(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def test_panic(self):
        self.assertTrue(os.path.exists("/run/vm/booted"), "this is not a guest")
        write("/proc/sysrq-trigger", "c")


class Endless(Case):
    time_limit = 2

    def test_child(self):
        run("sleep", "infinity", timeout=None)

    def test_kernel(self):
        """The kernel freezes every process, and nothing is set to wake it."""
        self.assertTrue(os.path.exists("/run/vm/booted"), "this is not a guest")
        write("/sys/power/state", "freeze")
