# SPDX-License-Identifier: GPL-2.0
"""System sleep."""

from .case import modprobe, write


def system_sleep(seconds=0):
    """Freezes every task, suspends the devices, waits, and brings it all back."""
    modprobe("model_sleep")
    write("/sys/module/suspend/parameters/pm_test_delay", seconds)
    write("/sys/power/pm_test", "devices")
    write("/sys/power/state", "freeze")
