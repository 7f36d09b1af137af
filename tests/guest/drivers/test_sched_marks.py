# SPDX-License-Identifier: GPL-2.0
"""Which rows the scheduler back end marks, with no lost-samples event open."""

import contextlib
import time

from harness import perf
from harness.at_rest import READ_SLACK
from harness.case import MS, modprobe, read, rmmod, wait_until, write
from harness.marks import RightOrMarked
from harness.pmu import TIMES
from harness.sched import (ABANDON, ANY, COMPUTE, COPY, EMERGENCY_STOP, JOB_TIMEOUT_MS, MEDIA,
                           RENDER, RESUBMIT, TABLE_SIZE, TIMEOUT, Gpu, SchedCase, rings)

# The back end does not know the last ring, which renders.
RINGS = rings(render="gfx gfx_1", copy="sdma0") + rings(render="future")


class Marks(SchedCase):
    """A doubt belongs to the events that it concerns, and to its own time."""

    quick_kernels = ("6.12",)
    EVENTS = {RENDER, COMPUTE, COPY, MEDIA, ANY}

    def setUp(self):
        super().setUp()
        modprobe("model_sched")
        self.gpu = Gpu("amdgpu", rings=RINGS)
        self.user = self.client(self.gpu)

    def marked(self, action=lambda: time.sleep(0.002)):
        """Returns the events that are marked when they count around the action."""
        with contextlib.ExitStack() as stack:
            events = {name: self.gpu.pmu().open(name, read_format=TIMES) for name in self.EVENTS}
            for event in events.values():
                stack.callback(event.close)
            action()
            return {name for name, event in events.items() if event.times().marked}

    def test_an_unknown_ring_leaves_any_alone(self):
        modprobe("gpu_pmu_sched")
        self.assertEqual(self.marked(lambda: self.user.run("future", MS)), self.EVENTS - {ANY})
        self.user.run("future", MS)
        self.assertEqual(self.marked(lambda: self.user.run("gfx", MS)), set())
        self.user.hold("future")
        self.assertEqual(self.marked(), self.EVENTS - {ANY})

    def test_an_abandoned_job_is_marked_once(self):
        def abandon():
            with contextlib.closing(self.gpu.open()) as other:
                other.hold("sdma0")
                other.fault(ABANDON, "sdma0")
            self.gpu.wait_for("outstanding", 0)

        modprobe("gpu_pmu_sched")
        self.assertGreaterEqual(self.marked(abandon), {COPY, ANY})
        self.assertEqual(self.marked(), set())

    def test_a_job_that_times_out_marks_its_own_groups(self):
        modprobe("gpu_pmu_sched", job_timeout_ms=1)
        self.user.hold("gfx")
        self.assertEqual(self.marked(), {RENDER, ANY})
        self.user.release()
        self.assertEqual(self.marked(), set())

    def test_an_unknown_job_s_end_is_not_taken_for_an_unrecorded_one_s(self):
        self.user.hold("gfx_1")
        modprobe("gpu_pmu_sched")
        self.user.hold("gfx", TABLE_SIZE + 1)
        self.user.release("gfx", TABLE_SIZE)
        self.user.release("gfx_1")
        self.assertEqual(self.gpu.truth()["running"], 1)
        self.assertEqual(self.marked(), {RENDER, ANY})

        self.user.release()
        self.gpu.pmu().wait_for_state("suspended")
        wait_until(lambda: read(self.gpu.path / "power/runtime_status") == "suspended", "sleep")
        self.assertEqual(self.marked(), set())


class Npus(SchedCase):
    quick_kernels = ("6.12",)

    def test_their_work_is_compute_and_no_rendering(self):
        self.load_sched()
        modprobe("gpu_pmu_task")
        Gpu("amdgpu").pmu()
        npus = [Gpu(driver) for driver in ("amdxdna", "rocket", "ethosu")]
        for npu in npus:
            npu.pmu()
        counts = dict.fromkeys((RENDER, COMPUTE, ANY), 0)
        for row in perf.stat_rows([f"gpu_pmu/{event}/" for event in counts],
                                  "; ".join(npu.command(0, 10 * MS) for npu in npus)):
            counts[row[2].split("/")[1]] += int(row[0])

        self.assertEqual(counts[RENDER], 0)
        least, most = (sum(npu.truth()[f"compute-{bound}"] for npu in npus)
                       for bound in ("inner", "outer"))
        for event in (COMPUTE, ANY):
            self.assertBetween(max(least, 30 * MS), counts[event], most)
        for npu in npus:
            tasks = npu.pmu().path.with_name(npu.pmu().name.replace("gpu_pmu", "gpu_task"))
            self.assertEqual({path.stem for path in (tasks / "events").iterdir()},
                             {"task-busy", "task-compute-busy", "task-jobs", "task-lost-samples"})


class RandomFaults(SchedCase, RightOrMarked):
    """One job or another is rendering all the time, on a GPU that never suspends."""

    kernels = ("6.1", "6.12", "newest")

    def setUp(self):
        super().setUp()
        modprobe("model_sched")
        self.gpu = Gpu("amdgpu", "buffers", "no-pm", rings=RINGS)
        self.user = self.client(self.gpu)
        self.user.hold("gfx")
        modprobe("gpu_pmu_sched")
        self.rates = {f"{self.gpu.pmu().name}/{event}/": rate
                      for event, rate in {RENDER: 1, ANY: 1, COPY: 0}.items()}

    def hand_over(self, old, new):
        self.user.hold(new)
        self.user.release(old)

    def unknown_ring(self, dice):
        self.hand_over("gfx", "future")
        time.sleep(dice.uniform(0, 0.3))
        self.hand_over("future", "gfx")

    def job_timeout(self, dice):
        write(JOB_TIMEOUT_MS, 1)
        time.sleep(dice.uniform(0.1, 0.3))
        write(JOB_TIMEOUT_MS, 0)
        self.hand_over("gfx", "gfx_1")
        self.hand_over("gfx_1", "gfx")

    def full_table(self, dice):
        self.user.hold("gfx", TABLE_SIZE + dice.randrange(50))
        self.user.release("gfx", TABLE_SIZE)
        time.sleep(dice.uniform(0, 0.3))
        self.hand_over("gfx", "gfx_1")
        self.hand_over("gfx_1", "gfx")

    def hang(self, dice):
        with contextlib.closing(self.gpu.open()) as other:
            other.hold("gfx_1", 2)
            other.fault(dice.choice((TIMEOUT, RESUBMIT, EMERGENCY_STOP, ABANDON)), "gfx_1")
            other.release("gfx_1")

    def reload(self, dice):
        rmmod("gpu_pmu_sched")
        time.sleep(dice.uniform(0, 0.3))
        modprobe("gpu_pmu_sched")

    def test_no_row_is_marked_after_loading_beside_a_busy_gpu(self):
        self.check_clean_run(self.rates, slack=READ_SLACK)

    def test_no_row_is_marked_after_loading_beside_an_idle_gpu(self):
        rmmod("gpu_pmu_sched")
        self.user.release()
        modprobe("gpu_pmu_sched")
        self.check_clean_run(dict.fromkeys(self.rates, 0))

    def test_each_row_is_right_or_marked(self):
        self.check_random_faults(self.rates, [self.unknown_ring, self.job_timeout, self.full_table,
                                              self.hang, self.reload], rounds=8, slack=READ_SLACK)
