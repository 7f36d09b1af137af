# SPDX-License-Identifier: GPL-2.0
"""For tests that have a meaning only while the guest keeps up with the clock.

Such a test starts afresh if the guest did not, and fails if it never does. It passes only
when all of its assertions hold in one run. A failure within subTest() is always final.
"""

import contextlib
import functools
import os
import struct
import time

from .case import MS
from .pmu import SAMPLE_TIME, SW_CPU_CLOCK, TYPE_SOFTWARE, Event
from .ring import Ring

_RUNS = 6
_TICK = 20 * MS


class _TooSlow(AssertionError):
    pass


def need(condition, reason):
    """Gives up this run of a @repeat_if_slow test, unless the condition holds."""
    if not condition:
        raise _TooSlow(reason)


def need_time_below(limit, began):
    seconds = time.monotonic() - began
    need(seconds < limit, f"the guest took {seconds:.2f} s for what must take less than {limit} s")


def repeat_if_slow(test):
    @functools.wraps(test)
    def repeated(case):
        for _ in range(_RUNS - 1):
            try:
                return test(case)
            except _TooSlow as reason:
                print(f"# repeating, as {reason}", flush=True)
            case.tearDown()
            case.doCleanups()
            case.setUp()
        return test(case)
    return repeated


@contextlib.contextmanager
def _watching_timers():
    """Yields a function that gives the most that a timer has been late by, on any CPU."""
    def longest_gap(ring):
        times = [began, *(struct.unpack("Q", body)[0] for body in ring.bodies())]
        times.append(time.monotonic_ns())
        return max(later - earlier for earlier, later in zip(times, times[1:]))

    with contextlib.ExitStack() as stack:
        rings = []
        for cpu in range(os.cpu_count()):
            event = Event(TYPE_SOFTWARE, SW_CPU_CLOCK, cpu=cpu, period=_TICK,
                          sample_type=SAMPLE_TIME, clockid=time.CLOCK_MONOTONIC)
            stack.callback(event.close)
            rings.append(stack.enter_context(contextlib.closing(Ring(event, SAMPLE_TIME))))
        began = time.monotonic_ns()
        yield lambda: max(map(longest_gap, rings)) - _TICK


def repeat_if_stalled(ns):
    """Repeats a test that fails after a CPU has stood still for so long. Say why that matters."""
    def decorate(test):
        @repeat_if_slow
        @functools.wraps(test)
        def watched(case):
            with _watching_timers() as longest_stall:
                try:
                    test(case)
                except AssertionError as failure:
                    if (stall := longest_stall()) < ns:
                        raise
                    raise _TooSlow(f"a CPU stood still for {stall // MS} ms: "
                                   f"{str(failure)[:200]!r}") from failure
        return watched
    return decorate
