# SPDX-License-Identifier: GPL-2.0
"""Readers that ask for too much, and reads that interrupt the core itself."""

import errno
import fcntl
import os
import time
from pathlib import Path

from harness.case import ALL_KERNELS, MS, read, wait_until, write
from harness.pmu import (FORMAT_GROUP, SAMPLE_PERIOD, SAMPLE_READ, SW_DUMMY, TYPE_SOFTWARE,
                         TYPE_TRACEPOINT, Event)
from harness.ring import RECORD_THROTTLE, Ring
from harness.sim import RENDER, SimCase
from harness.watch import Watch

TRACING = Path("/sys/kernel/tracing")
MAX_RATE = "/proc/sys/kernel/perf_event_max_sample_rate"
IOC_SET_FILTER = 0x40082406


class OnTheOwnerCpu(SimCase):
    """A test that finishes shows that the owner still gets to run tasks."""

    def setUp(self):
        super().setUp()
        self.load_sim()
        self.cpu = int(self.sim["cpumask"])
        self.addCleanup(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, {self.cpu})
        self.watch = self.keep(Watch(self.sim, RENDER))


class AbsurdSampling(OnTheOwnerCpu):
    quick_kernels = ("6.12",)

    def survive(self, *events):
        """Under load, this task gets 50 ms of the owner CPU, and then no count is wrong."""
        load = self.keep(self.sim.load())
        goal = time.thread_time_ns() + 50 * MS
        wait_until(lambda: sum(range(10_000)) and time.thread_time_ns() > goal, "CPU time")
        load.close()

        truth = self.sim.truth()[RENDER]
        self.assertTicks(self.watch.settled(), truth)
        for event in events:
            event.disable()
            self.assertTicks(event.read(), truth)

    def test_a_sample_every_nanosecond(self):
        event = self.keep(self.sim.open(RENDER, period=1))
        ring = self.keep(Ring(event, sample_type=0))
        self.survive(event)
        self.assertGreater(ring.count(RECORD_THROTTLE), 0)

    def test_the_highest_frequency_is_held_to_10_khz(self):
        began = time.monotonic_ns()
        event = self.keep(self.sim.open(RENDER, freq=True, period=int(read(MAX_RATE)),
                                        sample_type=SAMPLE_PERIOD))
        ring = self.keep(Ring(event))
        self.survive(event)
        self.assertBetween(1, ring.count(), (time.monotonic_ns() - began) // 100_000)

    def test_periods_changed_to_the_extremes(self):
        events = []
        for options in ({"freq": True, "sample_type": SAMPLE_PERIOD}, {}):
            for period in (1, 2 ** 63 - 1):
                events.append(self.keep(self.sim.open(RENDER, period=100, **options)))
                events[-1].set_period(period)
        self.survive(*events)

    def test_many_fast_samplers(self):
        self.survive(*(self.keep(self.sim.open(RENDER, freq=True, period=int(read(MAX_RATE)),
                                               sample_type=SAMPLE_PERIOD)) for _ in range(16)))

    def test_what_perf_cannot_hold_is_refused(self):
        for options in ({"period": 2 ** 63}, {"period": 2 ** 64 - 1, "freq": True}):
            self.assertErrno(errno.EINVAL, self.sim.open, RENDER, sample_type=SAMPLE_PERIOD,
                             **options)


class Greed(OnTheOwnerCpu):
    quick_kernels = ("6.12",)

    def test_no_group_can_shut_the_others_out(self):
        greedy = {"exclusive": True, "pinned": True}
        leader = self.keep(Event(TYPE_SOFTWARE, SW_DUMMY, cpu=self.cpu, **greedy))
        for options in (greedy, {"group": leader}):
            self.assertErrno(errno.EINVAL, lambda: self.keep(self.sim.open(RENDER, **options)))

        pinned = self.keep(self.sim.open(RENDER, pinned=True))
        self.sim.run(RENDER, 10 * MS, 10)
        self.assertTicks(pinned.read(), 10 * MS)
        self.assertTicks(self.watch.settled(), 10 * MS)


class Reentry(OnTheOwnerCpu):
    def read_at(self, tracepoint, condition=None):
        """Makes each hit of a tracepoint read an event, and then keeps the core busy."""
        leader = self.keep(Event(TYPE_TRACEPOINT, int(read(TRACING / f"events/{tracepoint}/id")),
                                 cpu=self.cpu, period=1, sample_type=SAMPLE_READ,
                                 read_format=FORMAT_GROUP, disabled=True))
        if condition:
            fcntl.ioctl(leader.fd, IOC_SET_FILTER, condition.encode() + b"\0")
        ring = self.keep(Ring(leader, sample_type=SAMPLE_READ))
        member = self.keep(self.sim.open(RENDER, group=leader))
        leader.enable()

        before = self.sim.truth()[RENDER]
        for _ in range(2):
            visitor = self.keep(self.sim.open("memory-read-bytes", period=MS))
            self.sim.run(RENDER, 10 * MS, 10)
            member.read()
            visitor.close()
            self.sim.wait_for_state("suspended")
            ring.count()
        leader.disable()

        truth = self.sim.truth()[RENDER]
        self.assertGreater(ring.count(), 0)
        self.assertTicks(member.read(), truth - before)
        self.assertTicks(self.watch.settled(), truth)
        for resource in (member, ring, leader):
            resource.close()


class Tracepoints(Reentry):
    quick_kernels = ("6.12",)

    def test_timers_and_runtime_pm(self):
        for tracepoint in ("timer/hrtimer_start", "timer/hrtimer_cancel", "rpm/rpm_return_int"):
            with self.subTest(tracepoint=tracepoint):
                self.read_at(tracepoint)


class LockTracepoints(Reentry):
    kernels = quick_kernels = ("debug",)

    def test_with_the_locks_of_a_snapshot_held(self):
        for tracepoint in ("lock/lock_acquire", "lock/lock_release"):
            with self.subTest(tracepoint=tracepoint):
                self.read_at(tracepoint, " || ".join(
                    f'name ~ "&{owner}->*"' for owner in ("part", "totals", "poll", "perf", "hw")))


class Kprobes(Reentry):
    kernels = tuple(kernel for kernel in ALL_KERNELS if kernel != "debug")

    def test_inside_a_snapshot_and_inside_a_read(self):
        self.addCleanup(write, TRACING / "kprobe_events", "-:gpu_pmu_test/")
        for function in ("sim_read", "gpu_pmu_count_read", "gpu_pmu_take_snapshot"):
            with self.subTest(function=function):
                write(TRACING / "kprobe_events", f"p:gpu_pmu_test/{function} {function}")
                self.read_at(f"gpu_pmu_test/{function}")
