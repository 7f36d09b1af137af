# SPDX-License-Identifier: GPL-2.0
"""The kernel's memory: leaks, growth, and allocations that fail."""

import os
import time
from pathlib import Path

from .case import read, write

_KMEMLEAK = Path("/sys/kernel/debug/kmemleak")
_FAILSLAB = Path("/sys/kernel/debug/failslab")
# kmemleak reports no object younger than this.
_MIN_AGE_SECONDS = 5


def assert_no_leaks():
    """Fails with the start of kmemleak's report, and clears it. Only the debug kernel has one."""
    old_enough = time.monotonic() + _MIN_AGE_SECONDS + 0.1
    # An object is reported only when two scans find it the same.
    write(_KMEMLEAK, "scan")
    time.sleep(max(0, old_enough - time.monotonic()))
    write(_KMEMLEAK, "scan")
    report = read(_KMEMLEAK)
    write(_KMEMLEAK, "clear")
    if report:
        raise AssertionError(f"{report.count('unreferenced object')} leaks:\n{report[:5000]}")


def kernel_kib():
    """Returns how much memory the kernel holds and cannot give back."""
    write("/proc/sys/vm/drop_caches", 2)
    sizes = dict(line.split()[:2] for line in read("/proc/meminfo").splitlines())
    return sum(int(sizes[name]) for name in ("SUnreclaim:", "VmallocUsed:", "Percpu:"))


def _spare_own_allocations(function):
    """Lets no allocation fail that this kernel function makes itself. Its callees' still do."""
    symbols = (line.split() for line in read("/proc/kallsyms").splitlines())
    addresses = {name: int(address, 16) for address, _, name, *_ in symbols}
    start = addresses[function]
    write(_FAILSLAB / "reject-start", start)
    write(_FAILSLAB / "reject-end", min(each for each in addresses.values() if each > start))
    # should_fail_ex(), should_failslab(), the allocator and its caller.
    write(_FAILSLAB / "stacktrace-depth", 4)


def failing_each_allocation(action):
    """Calls action() with its first allocation failing, then its second, and so on.

    Yields the OSError of each call or None, up to a call in which none failed.
    """
    write(_FAILSLAB / "verbose", 0)
    write(_FAILSLAB / "ignore-gfp-wait", "N")
    # Linux 6.12.124 cleans up by cancelling a timer in the CPU context that it did not get.
    _spare_own_allocations("perf_pmu_register")
    with open("/proc/thread-self/fail-nth", "r+b", buffering=0) as countdown:
        nth, left = 0, 0
        while not left:
            nth, error = nth + 1, None
            os.write(countdown.fileno(), b"%d" % nth)
            try:
                action()
            except OSError as caught:
                error = caught
            left = int(os.pread(countdown.fileno(), 16, 0))
            os.write(countdown.fileno(), b"0")
            yield error
