# SPDX-License-Identifier: GPL-2.0
"""Random faults that could make an idle GPU seem busy, under plain perf stat."""

import time

from .case import MS
from .marks import RightOrMarked, seeded

# perf reads its clock before the count, and a guest that stalls in between moves counts from one
# row to the next. The faults cost whole rows of 100 ms.
READ_SLACK = 30 * MS
# A source may learn only at a read that the GPU has gone idle. This is two rows.
_NOTICE = 200 * MS


class RightOrMarkedAtRest(RightOrMarked):
    def check_faults_at_rest(self, events, faults, true_ns, rounds=4, calm=0.7, **watching):
        """Each fault works for a moment, and leaves the GPU idle. true_ns() is its busy time.

        The rows that are not marked must together hold no more than that. Even with the marked
        ones, the GPU may seem busy only until each fault is over and has been noticed.
        """
        dice = seeded()
        chosen = [*faults, *dice.choices(faults, k=max(rounds - len(faults), 0))]
        dice.shuffle(chosen)
        faulty_ns = []

        def action():
            for fault in chosen:
                began = time.monotonic_ns()
                fault(dice)
                faulty_ns.append(time.monotonic_ns() - began + _NOTICE)
                time.sleep(dice.uniform(calm / 2, calm))
            time.sleep(calm)

        before = true_ns()
        totals, intervals = self.watch(dict.fromkeys(events, 0), action, **watching)
        most = true_ns() - before
        for rows in (totals, intervals):
            for event in events:
                unmarked = sum(row.count for row in rows if row.event == event and not row.marked)
                self.assertLessEqual(unmarked, most, rows)
        for total in totals:
            self.assertLessEqual(total.count * total.share / 100, most + sum(faulty_ns), intervals)
        self.assertEqual({row.marked for row in intervals}, {False, True}, intervals)
