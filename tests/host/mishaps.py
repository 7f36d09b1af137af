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


class Int3(Case):
    """Each test logs the lines of an oops and panics. The byte before <> is where it trapped."""

    def oops(self, trapped, *before):
        self.assertTrue(os.path.exists("/run/vm/booted"), "this is not a guest")
        for line in (*before, "Oops: int3: 0000 [#1] PREEMPT SMP NOPTI",
                     f"Code: cc cc 41 54 {trapped} <1f> 44 00 00 cc"):
            write("/dev/kmsg", f"<0>{line}\n")
        write("/proc/sysrq-trigger", "c")

    def test_stale_once(self):
        if not os.path.exists("/run/output/oopsed"):
            os.mkdir("/run/output/oopsed")
            self.oops("0f")

    def test_stale_always(self):
        self.oops("0f")

    def test_real(self):
        self.oops("cc")

    def test_stale_after_a_warning(self):
        self.oops("0f", "WARNING: staged")


class Endless(Case):
    time_limit = 2

    def test_child(self):
        run("sleep", "infinity", timeout=None)

    def test_kernel(self):
        """The kernel freezes every process, and nothing is set to wake it."""
        self.assertTrue(os.path.exists("/run/vm/booted"), "this is not a guest")
        write("/sys/power/state", "freeze")
