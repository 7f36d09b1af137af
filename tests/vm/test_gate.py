# SPDX-License-Identifier: GPL-2.0
"""The watcher's gate, through the corners of runtime PM."""

import threading
from pathlib import Path

from harness.case import GuestCase, modprobe, read, read_counts, wait_until, write
from harness.pmu import wait_for_pmu

FILES = Path("/sys/kernel/debug/model_power")
STATUS = "/sys/bus/platform/devices/model_power/power/runtime_status"
RENDER, LOST = "render-group-busy", "lost-samples"


def tell(command):
    write(FILES / "command", command)


def wait_for(name, value):
    wait_until(lambda: read_counts(FILES / "truth")[name] == value, f"{name} to be {value}")


class Gate(GuestCase):
    quick_kernels = ("debug",)

    def start(self, **parameters):
        modprobe("model_power", **parameters)
        self.pmu = wait_for_pmu("model_power")
        self.events = self.keep(self.pmu.group(RENDER, LOST))
        tell("work")

    def begin_suspend(self):
        thread = threading.Thread(target=tell, args=("suspend",), daemon=True)
        thread.start()
        return thread

    def assertCounts(self, render, lost=0):
        self.assertEqual(self.events.read(), {RENDER: render, LOST: lost})
        self.assertEqual(read_counts(FILES / "truth")["reads-while-off"], 0)

    def test_a_failed_suspend_loses_nothing(self):
        self.start()
        suspender = self.begin_suspend()
        wait_for("suspends", 1)
        self.assertCounts(1)
        tell("fail")
        suspender.join()
        tell("work")
        self.assertCounts(2)

    def test_a_waiting_suspender_keeps_the_gate_shut(self):
        self.start()
        first = self.begin_suspend()
        wait_for("suspends", 1)
        second = self.begin_suspend()
        wait_for("waiting", 1)
        tell("fail")
        first.join()

        # The second has now cut the power, and no tracepoint has said so.
        wait_for("suspends", 2)
        counted = self.events.read()[RENDER]
        tell("succeed")
        second.join()
        self.assertEqual((counted, self.pmu["state"]), (1, "suspended"))
        tell("resume")
        tell("work")
        # Between the two the device was on behind a shut gate.
        self.assertCounts(2, lost=1)

    def test_a_resume_requested_during_suspend_gets_a_new_baseline(self):
        self.start()
        suspender = self.begin_suspend()
        wait_for("suspends", 1)
        tell("request-resume")
        tell("succeed")
        suspender.join()
        self.assertEqual((read(STATUS), self.pmu["state"]), ("active", "active"))
        tell("work")
        self.assertCounts(2)

    def test_a_device_without_runtime_pm_is_active(self):
        self.start(runtime_pm=0)
        suspended = self.keep(self.pmu.open("suspended-time"))
        tell("suspend")
        tell("work")
        self.assertEqual((read(STATUS), self.pmu["state"]), ("unsupported", "active"))
        self.assertEqual(suspended.read(), 0)
        self.assertCounts(2)
