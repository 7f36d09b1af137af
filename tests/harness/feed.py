# SPDX-License-Identifier: GPL-2.0
"""A feeder whose every record a test chooses. The numbers are copied from the uapi header."""

import concurrent.futures
import os
import select
import struct
import time

from .case import MS, PATIENCE, GuestCase, modprobe
from .pmu import wait_for_pmu

PATH = "/dev/gpu_pmu_feed"
DEVICE = "model_bare"
DESCRIPTION, READING, START, WANT, STOP = range(1, 6)
WHOLE_DEVICE, PREFERRED, HOLDS_DRIVER = 1, 2, 4
BLIND, SUSPENDED, LOSS, RESET, STARTING = 1, 2, 4, 8, 16
COUNTER, OUTSTANDING, SAMPLED = range(3)
SECOND = 1000 * MS
# How long an open waits for a feeder, less a tick of the kernel's clock.
OPEN_WAIT = 0.98

RENDER, BUS, LOST = "render-group-busy", "memory-read-bytes", "lost-samples"
NUMBERS = {RENDER: 0x01, "copy-group-busy": 0x02, BUS: 0x14, "memory-bytes": 0x16, LOST: 0x23}
BEAT = 16
COUNTERS = {RENDER: (1, 1, SECOND), BUS: (BEAT, 1, SECOND)}


def mask(events):
    return sum(1 << NUMBERS[event] for event in events)


def description(*, type=DESCRIPTION, flags=0, partition=0, method=COUNTER, delay=60 * SECOND,
                bus="platform", device=DEVICE, name="test", unseen="", counters=COUNTERS):
    """Each counter is (mul, div, max_rate). The default delay is one that no stall reaches."""
    rows = {NUMBERS[event]: row for event, row in counters.items()}
    return (struct.pack("=4IQ16s128s16s128s", type, flags, partition, method, delay,
                        *map(str.encode, (bus, device, name, unseen)))
            + b"".join(struct.pack("=IIQ", *rows.get(number, (0, 0, 0))) for number in range(64)))


def reading(counts=(), *, type=READING, flags=0, counting=COUNTERS, time=0):
    values = {NUMBERS[event]: count for event, count in dict(counts).items()}
    return struct.pack("=IIQ64QQ", type, flags, mask(counting),
                       *(values.get(number, 0) for number in range(64)), time)


def is_flagged(group):
    return group.read()[LOST] != group.read()[LOST]


class Feeder:
    """The open device."""

    def __init__(self):
        self.fd = os.open(PATH, os.O_RDWR | os.O_NONBLOCK)
        self._wrote_at = self._released_by = time.monotonic()

    def write(self, record):
        before = time.monotonic()
        if os.write(self.fd, record) != len(record):
            raise AssertionError("a record was written in part")
        # A reading with counts waits for the one before, and takes as long as it covers.
        if any(record[16:528]):
            after = time.monotonic()
            self._released_by = max(self._released_by, after) + after - self._wrote_at
        self._wrote_at = before

    def send(self, *counts, **fields):
        self.write(reading(*counts, **fields))

    def wait_for_release(self):
        """Returns once readers have all counts that were written without a time."""
        time.sleep(max(self._released_by - time.monotonic(), 0))

    def deliver(self, *counts, **fields):
        self.send(*counts, **fields)
        self.wait_for_release()

    def poll(self, timeout=0):
        poller = select.poll()
        poller.register(self.fd, select.POLLIN)
        return sum(events for _, events in poller.poll(timeout * 1000))

    def request(self):
        """Waits for a request, and returns its type and set of events."""
        self.poll(PATIENCE)
        return struct.unpack("=I4xQ", os.read(self.fd, 16))

    def wait_for(self, type):
        while self.request()[0] != type:
            pass

    def close(self):
        if self.fd >= 0:
            os.close(self.fd)
        self.fd = -1


class FeedCase(GuestCase):
    """Its GPU is a platform device with no driver."""

    def setUp(self):
        super().setUp()
        modprobe("gpu_pmu_feed")
        modprobe("model_bare")
        self.pool = self.enterContext(concurrent.futures.ThreadPoolExecutor())

    def feeder(self, **fields):
        """Returns a feeder that has described itself. Its PMU becomes self.pmu."""
        feeder = self.keep(Feeder())
        feeder.write(description(**fields))
        self.pmu = wait_for_pmu(fields.get("device", DEVICE), fields.get("partition", 0))
        return feeder

    def start(self, feeder, *events, **fields):
        """Opens a group, for which the feeder writes its first reading."""
        opening = self.pool.submit(self.pmu.group, *events)
        feeder.wait_for(START)
        feeder.send(**fields)
        return self.keep(opening.result())
