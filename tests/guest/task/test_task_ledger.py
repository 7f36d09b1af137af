# SPDX-License-Identifier: GPL-2.0
"""The truth that the tests of gpu_pmu_task rest on. They do not load that module."""

import os

from harness import ledger, task
from harness.case import MS, Case, read
from harness.task import GFX, KERNEL_PID, SDMA, TaskCase, jobs


class Rule(Case):
    quick_kernels = ("host",)

    def assertShares(self, spans, expected, doubt=0, **period):
        """Each span is a queue, a start and an end. All times are in milliseconds."""
        record = [ledger.Job(1, 1, queue, "render", 0, (start * MS, end * MS),
                             ((start - doubt) * MS, (end + doubt) * MS))
                  for queue, start, end in spans]
        self.assertEqual([(round(least / MS), round(most / MS))
                          for least, most in ledger.share_out(record, **period)], expected)

    def test_waiting_costs_nothing(self):
        self.assertShares([("a", 10, 40), ("a", 20, 50)], [(30, 30), (10, 10)])

    def test_queues_share_equally_however_many_jobs_they_hold(self):
        self.assertShares([("a", 0, 40), ("a", 0, 60), ("b", 20, 80)],
                          [(30, 30), (10, 10), (40, 40)])

    def test_doubt_widens_the_bounds(self):
        self.assertShares([("a", 10, 40), ("a", 20, 50)], [(30, 34), (8, 12)], doubt=2)
        self.assertShares([("a", 10, 40), ("b", 20, 50)], [(19, 23), (19, 23)], doubt=2)

    def test_a_period(self):
        self.assertShares([("a", 0, 40), ("a", 0, 60), ("a", 70, 80)],
                          [(10, 10), (15, 15), (0, 0)], began=30 * MS, ended=55 * MS)


class Ledger(TaskCase):
    def test_it_names_each_submitter_and_agrees_with_the_unions(self):
        self.add_gpu()
        game = self.process(f"thread {{ {jobs(2, 20 * MS)} }} child {{ run {SDMA} {30 * MS} }} "
                            f"run {GFX} {10 * MS}", name="a game", user=1000,
                            cgroup=self.cgroup("games/one"))
        self.assertEqual(read(f"/proc/{game.pid}/comm"), "a game")
        self.assertEqual(os.stat(f"/proc/{game.pid}").st_uid, 1000)
        self.assertIn(":/games/one", read(f"/proc/{game.pid}/cgroup"))
        self.assertEqual(self.gpu.jobs(), [])
        game.finish()
        self.client(self.gpu).run(GFX, 10 * MS, by_kernel=True)

        self.assertCountEqual(
            [(job.pid == game.pid, job.tid == game.pid, job.pid == KERNEL_PID, job.engine)
             for job in self.gpu.jobs()],
            [*[(True, False, False, "render")] * 2, (True, True, False, "render"),
             (False, False, False, "copy"), (False, False, True, "render")])
        truth = self.gpu.truth()
        for event, group in ((task.BUSY, "any"), (task.RENDER, "render"), (task.COPY, "copy")):
            least, most = self.gpu.time(event)
            self.assertLessEqual(least, truth[f"{group}-outer"])
            self.assertGreaterEqual(most, truth[f"{group}-inner"])
        # The ring ran its jobs one after the other.
        self.assertGreaterEqual(self.gpu.time(task.RENDER, pid=game.pid).most, 50 * MS)
