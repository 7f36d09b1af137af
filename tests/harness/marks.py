# SPDX-License-Identifier: GPL-2.0
"""Checks that each row of plain perf stat is right or marked, with no lost-samples event open."""

import os
import random
import time

from . import perf
from .pmu import TIMES


def seeded():
    seed = int(os.environ.get("GPU_PMU_SEED") or random.getrandbits(32))
    print(f"# seed={seed}", flush=True)
    return random.Random(seed)


def lasting(begin, end):
    """Returns a fault that holds from begin() to end(), for a random time."""
    def fault(dice):
        begin()
        time.sleep(dice.uniform(0.02, 0.3))
        end()
    return fault


def marked_events(pmu, names):
    """Returns the events that are marked when they count for a moment."""
    events = {name: pmu.open(name, read_format=TIMES) for name in names}
    time.sleep(0.002)
    marked = {name for name, event in events.items() if event.times().marked}
    for event in events.values():
        event.close()
    return marked


class RightOrMarked:
    """For a GuestCase whose GPU is under a steady load.

    rates gives what each event, as in "gpu_pmu_0/render-group-busy/", truly counts in a
    nanosecond. A row is judged by the time that perf gives with it, and is right
    if it is within the fraction `tolerance` of the truth, plus `slack` counts.
    """

    # A stall within a read moves counts to the next row, so this clock counts instructions.
    kernels = ("6.1", "6.12", "newest")
    vm_options = ("--icount",)

    def watch(self, rates, action, interval_ms=100, options=()):
        """Calls action() under perf stat and perf stat -I. Returns the rows of each."""
        sessions = [self.keep(perf.Session(perf.stat_command(rates, *options, *more, scale=True)))
                    for more in ((), ("-I", interval_ms))]
        action()
        intervals = perf.rows(sessions[1].stop())
        totals = perf.rows(sessions[0].stop())
        self.assertEqual(len(totals), len(rates))
        return totals, intervals

    def assertRightOrMarked(self, rows, rates, tolerance, slack):
        for index, row in enumerate(rows):
            truth = rates[row.event] * row.running
            if not row.marked and abs(row.count - truth) > tolerance * truth + slack:
                around = rows[max(index - 6, 0):index + 7]
                self.fail("\n".join(map(str, [f"{row} should be {truth}, among", *around])))

    def assertPlausible(self, total, intervals, rate, tolerance, slack):
        """Even a marked total holds what the clean rows do, and no leap of a counter."""
        count, enabled = total.count * total.share / 100, total.running / total.share * 100
        clean = sum(row.count for row in intervals if row.event == total.event and not row.marked)
        self.assertBetween((1 - tolerance) * clean - slack, count, 1.5 * rate * enabled + slack)

    def check_clean_run(self, rates, seconds=1, delay_ns=0, tolerance=0.01, slack=0, **watching):
        """Nothing is marked, but on a source with a delay_ns the first rows and the total."""
        totals, intervals = self.watch(rates, lambda: time.sleep(seconds + delay_ns / 1e9),
                                       **watching)
        ends = sorted({0, *(row.time for row in intervals)})
        settled = min(end for end in ends if end >= delay_ns / 1e9)
        clean = [row for row in intervals if row.time > settled]
        self.assertTrue(clean)
        self.assertEqual([row for row in clean + ([] if delay_ns else totals) if row.marked], [])
        self.assertRightOrMarked(totals + intervals, rates, tolerance, slack)

    def check_random_faults(self, rates, faults, rounds=6, calm=0.4, tolerance=0.01, slack=0,
                            **watching):
        """Each fault is called with a random.Random, and returns once the load is steady again.

        Every fault happens at least once. Up to `calm` seconds lie between two, which should be
        long enough for some rows to be clean.
        """
        dice = seeded()
        chosen = [*faults, *dice.choices(faults, k=max(rounds - len(faults), 0))]
        dice.shuffle(chosen)

        def action():
            for fault in chosen:
                time.sleep(dice.uniform(calm / 4, calm))
                fault(dice)
            time.sleep(2 * calm)

        totals, intervals = self.watch(rates, action, **watching)
        self.assertRightOrMarked(totals + intervals, rates, tolerance, slack)
        self.assertEqual({row.marked for row in intervals}, {False, True}, intervals)
        for total in totals:
            self.assertPlausible(total, intervals, rates[total.event], tolerance, slack)
        return totals, intervals
