# SPDX-License-Identifier: GPL-2.0
"""A sampling event's ring buffer."""

import collections
import mmap
import struct

from .pmu import SAMPLE_PERIOD, SAMPLE_TIME

# From linux/perf_event.h.
RECORD_LOST, RECORD_THROTTLE, RECORD_SAMPLE = 2, 5, 9
_HEADER = struct.Struct("=IHH")


class Ring:
    """Maps an event. Give the sample_type that it was opened with.

    The default size holds 32,768 samples of a period alone between two reads. The
    mapping keeps the event alive, so close both.
    """

    def __init__(self, event, sample_type=SAMPLE_PERIOD, pages=128):
        self._map = mmap.mmap(event.fd, (1 + pages) * mmap.PAGESIZE)
        # data_head and data_tail, as whole words so that neither tears.
        self._ends = memoryview(self._map)[1024:1040].cast("Q")
        self._size = pages * mmap.PAGESIZE
        self._has_period = sample_type & SAMPLE_PERIOD
        self._period_at = 8 if sample_type & SAMPLE_TIME else 0
        self._bodies = []
        self._records = collections.Counter()

    def _drain(self):
        head, tail = self._ends
        start = mmap.PAGESIZE + tail % self._size
        data = self._map[start:start + head - tail]
        data += self._map[mmap.PAGESIZE:mmap.PAGESIZE + head - tail - len(data)]
        self._ends[1] = head

        offset = 0
        while offset < len(data):
            kind, _, size = _HEADER.unpack_from(data, offset)
            self._records[kind] += 1
            if kind == RECORD_SAMPLE:
                self._bodies.append(data[offset + _HEADER.size:offset + size])
            offset += size

    def bodies(self):
        """Returns the bytes after the header of every sample since the event was mapped."""
        if self.count(RECORD_LOST):
            raise AssertionError("the ring buffer overflowed")
        return list(self._bodies)

    def samples(self):
        """Returns their periods."""
        return [struct.unpack_from("Q", body, self._period_at)[0]
                for body in self.bodies() if self._has_period]

    def count(self, kind=RECORD_SAMPLE):
        """Returns how many records of a kind have come, with a period or without."""
        self._drain()
        return self._records[kind]

    def close(self):
        self._ends.release()
        self._map.close()
