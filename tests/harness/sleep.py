# SPDX-License-Identifier: GPL-2.0
"""System sleep."""

from .case import modprobe, write


def system_sleep(seconds=0):
    """Freezes every task, suspends the devices, waits, and brings it all back."""
    modprobe("model_sleep")
    write("/sys/module/suspend/parameters/pm_test_delay", seconds)
    write("/sys/power/pm_test", "devices")
    write("/sys/power/state", "freeze")


def suspend_to_ram():
    """Goes as far as to take all CPUs but one offline, and brings it all back."""
    modprobe("model_sleep")
    write("/sys/module/suspend/parameters/pm_test_delay", 0)
    write("/sys/power/mem_sleep", "deep")
    write("/sys/power/pm_test", "processors")
    write("/sys/power/state", "mem")
