# SPDX-License-Identifier: GPL-2.0
"""Random faults that could make an idle GPU seem busy, under plain perf stat."""

import time

from .case import MS
from .marks import RightOrMarked, seeded

# perf reads its clock before the count, and a guest that stalls in between moves counts from one
# row to the next. The faults cost whole rows of 100 ms.
READ_SLACK = 30 * MS


class RightOrMarkedAtRest(RightOrMarked):
    def check_faults_at_rest(self, events, faults, true_ns, rounds=4, calm=0.7, **watching):
        """Each fault works for a moment, and leaves the GPU idle. true_ns() is its busy time.

        The rows that are not marked must together hold no more than that.
        """
        dice = seeded()
        chosen = [*faults, *dice.choices(faults, k=max(rounds - len(faults), 0))]
        dice.shuffle(chosen)

        def action():
            for fault in chosen:
                fault(dice)
                time.sleep(dice.uniform(calm / 2, calm))
            time.sleep(calm)

        before = true_ns()
        totals, intervals = self.watch(dict.fromkeys(events, 0), action, **watching)
        most = true_ns() - before
        for rows in (totals, intervals):
            for event in events:
                unmarked = sum(row.count for row in rows if row.event == event and not row.marked)
                self.assertLessEqual(unmarked, most, rows)
        self.assertEqual({row.marked for row in intervals}, {False, True}, intervals)
