# SPDX-License-Identifier: GPL-2.0
"""The watcher's gate, through the corners of runtime PM."""

import contextlib
import errno
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.case import ALL_KERNELS, GuestCase, modprobe, read, read_counts, wait_until, write
from harness.pmu import wait_for_pmu
from harness.sleep import system_sleep

FILES = Path("/sys/kernel/debug/model_power")
STATUS = "/sys/bus/platform/devices/model_power/power/runtime_status"
STATUS_TRACEPOINT = Path("/sys/kernel/tracing/events/rpm/rpm_status")
RENDER, LOST = "render-group-busy", "lost-samples"


def tell(command):
    write(FILES / "command", command)


def wait_for(name, value):
    wait_until(lambda: read_counts(FILES / "truth")[name] == value, f"{name} to be {value}")


class GateCase(GuestCase):
    def start(self, **parameters):
        modprobe("model_power", **parameters)
        self.open_events()
        tell("work")

    def open_events(self):
        self.pmu = wait_for_pmu("model_power")
        self.events = self.keep(self.pmu.group(RENDER, LOST))

    def begin_suspend(self):
        thread = threading.Thread(target=tell, args=("suspend",), daemon=True)
        thread.start()
        return thread

    def assertCounts(self, render, lost=0):
        self.assertEqual(self.events.read(), {RENDER: render, LOST: lost})
        self.assertEqual(read_counts(FILES / "truth")["reads-while-off"], 0)

    def assertBlind(self, events):
        """Any two reads differ in lost-samples, however close together they are."""
        lost = [events.read()[LOST] for _ in range(10)]
        self.assertEqual(lost, sorted(set(lost)))


class Gate(GateCase):
    # One kernel with rpm_status, and one without.
    quick_kernels = ("debug", "6.1")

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

        # The second has now cut the power, without calling rpm_suspend() again.
        wait_for("suspends", 2)
        counted = self.events.read()[RENDER]
        tell("succeed")
        second.join()
        self.assertEqual((counted, self.pmu["state"]), (1, "suspended"))
        tell("resume")
        tell("work")
        # Without rpm_status, the device was on behind a shut gate between the two.
        lost = self.events.read()[LOST]
        self.assertEqual(lost > 0, not STATUS_TRACEPOINT.exists())
        self.assertCounts(2, lost)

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
        self.start(runtime_pm=0, registers=0)
        suspended = self.keep(self.pmu.open("suspended-time"))
        tell("suspend")
        tell("work")
        self.assertEqual((read(STATUS), self.pmu["state"]), ("unsupported", "active"))
        self.assertEqual(suspended.read(), 0)
        self.assertCounts(2)


class SystemSleep(GateCase):
    quick_kernels = ("debug",)

    @contextlib.contextmanager
    def announced(self, verdict):
        """Holds a system sleep amid its notifiers, and then lets it go on or refuses it."""
        sleeps = read_counts(FILES / "truth")["sleeps"]
        with ThreadPoolExecutor() as pool:
            sleep = pool.submit(system_sleep)
            try:
                wait_for("sleeps", sleeps + 1)
                yield
            finally:
                tell(verdict)
        if verdict == "fail":
            self.assertErrno(errno.EBUSY, sleep.result)
            wait_until(lambda: self.events.read() == self.events.read(), "the gate to open")
        else:
            sleep.result()

    def test_the_gate_shuts_before_other_notifiers_and_opens_after_them(self):
        self.start()
        for work, verdict in enumerate(("succeed", "fail", "fail", "succeed"), 2):
            lost = self.events.read()[LOST]
            with self.announced(verdict):
                pass
            before, lost = lost, self.events.read()[LOST]
            self.assertGreater(lost, before)
            tell("work")
            self.assertCounts(work, lost)

    def test_every_read_is_flagged_meanwhile(self):
        self.start()
        with self.announced("fail"):
            self.assertBlind(self.events)
            self.events.close()
            self.open_events()
            self.assertBlind(self.events)

    def test_a_back_end_that_attaches_meanwhile_waits(self):
        modprobe("model_power", watch=0)
        with self.announced("succeed"):
            tell("watch")
        self.open_events()
        tell("work")
        self.assertCounts(1)

    def test_a_back_end_without_registers_is_not_flagged(self):
        self.start(registers=0)
        with self.announced("fail"):
            self.assertEqual(self.events.read(), {RENDER: 1, LOST: 0})


class CallsGate(GateCase):
    # It alone has no rpm_status.
    kernels = ("6.1",)

    def test_too_many_suspenders_flag_every_read_of_an_active_device(self):
        self.start()
        suspenders = [self.begin_suspend() for _ in range(17)]
        try:
            wait_until(lambda: any("too many tasks" in line for line in self.log.lines()), "a jam")
        finally:
            tell("succeed")
        for suspender in suspenders:
            suspender.join()
        tell("resume")
        self.assertBlind(self.events)
        self.assertEqual(read_counts(FILES / "truth")["reads-while-off"], 0)


class StatusGate(GateCase):
    # 6.1 has no rpm_status, and the manual gives these as limits there.
    kernels = tuple(kernel for kernel in ALL_KERNELS if kernel != "6.1")
    quick_kernels = ("debug",)

    def test_clearing_an_error_can_leave_it_suspended(self):
        """Meanwhile it looks much like a device that never enabled runtime PM."""
        self.start(registers=0)
        tell("break")
        tell("suspend")
        self.assertEqual(read(STATUS), "error")
        tell("set-suspended")
        self.assertEqual((read(STATUS), self.pmu["state"]), ("suspended", "suspended"))

    def test_a_suspender_that_waited_before_the_gate_was_there(self):
        modprobe("model_power", watch=0)
        first = self.begin_suspend()
        wait_for("suspends", 1)
        second = self.begin_suspend()
        wait_for("waiting", 1)
        tell("watch")
        tell("fail")
        first.join()

        wait_for("suspends", 2)
        try:
            self.open_events()
            self.events.read()
        finally:
            tell("succeed")
            second.join()
        self.assertEqual(read_counts(FILES / "truth")["reads-while-off"], 0)
        tell("resume")
        tell("work")
        self.assertCounts(1)
