# SPDX-License-Identifier: GPL-2.0
"""A test of the feeder on a stand-in whose firmware keeps totals."""

import json
import subprocess
import time

from . import perf
from .case import modprobe, read, since, wait_until
from .feeder import Feeder
from .marks import RightOrMarked
from .sched import SchedCase
from .tool import Running, ToolCase

# The PMU's delay_ns, in seconds.
DELAY = 0.5


class CardCase(RightOrMarked, SchedCase, ToolCase):
    """On a clock that counts instructions, no stall can mark a row."""

    kernels = ("6.12",)

    def feed(self):
        self.load_sched()
        modprobe("gpu_pmu_feed")
        self.feeder = self.keep(Feeder())

    def perf_stat(self, events, work, *options):
        """Returns the rows of perf stat around work(). An event may name its PMU."""
        names = [event if "/" in event else f"gpu_pmu/{event}/" for event in events]
        session = self.keep(perf.Session(perf.stat_command(names, *options)))
        work()
        return perf.rows(session.stop())

    def burst(self, card, events, begin, end, seconds=1):
        """Measures from before begin() until the counts up to end() have come.

        Returns each event's row, and what the truth gained.
        """
        def work():
            begin()
            time.sleep(seconds)
            end()
            time.sleep(DELAY)

        before = card.truth()
        rows = self.perf_stat(events, work)
        self.assertEqual(len(rows), len(events), rows)
        return dict(zip(events, rows)), since(card.truth(), before)

    def stat(self, begin, end):
        """Returns the first partition's record of gpu-pmu stat, around a second of work."""
        stat = self.keep(Running("stat", "--json", "--", "sh", "-c", "echo; read line",
                                 stdin=subprocess.PIPE))
        stat.process.stdout.readline()
        begin()
        time.sleep(1)
        end()
        stat.process.stdin.write("\n")
        return json.loads(stat.finish().stderr)["partitions"][0]

    def steady_rows(self, events, seconds=1):
        """Returns each event's rows of 250 ms, from when the first counts have come."""
        rows = self.perf_stat(events, lambda: time.sleep(DELAY + seconds + 0.1), "-I", 250)
        return {event: rows[index::len(events)][2:-1] for index, event in enumerate(events)}

    def assertRates(self, rates, marked=(), seconds=1):
        """Each event gains so much in a second. Just those in marked are marked, in each row."""
        for event, rows in self.steady_rows(list(rates), seconds).items():
            self.assertEqual({row.marked for row in rows}, {event in marked}, rows)
            for before, row in zip(rows, rows[1:]):
                truth = rates[event] * (row.time - before.time)
                self.assertAlmostEqual(row.count, truth, delta=truth / 50, msg=row)

    def wait_for_suspend(self, card):
        wait_until(lambda: read(card.sysfs / "power/runtime_status") == "suspended", "a suspend")
