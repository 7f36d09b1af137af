# SPDX-License-Identifier: GPL-2.0
"""The unchanged v3d driver, on a model of the registers of a Raspberry Pi 4's GPU.

An event must count at least the time for which the model had a job on one of its units. It
must count at most the time from just before each such job's ioctl until its fence was seen
to be signalled.
"""

import contextlib
import errno
import time

from harness import v3d
from harness.case import MS, PATIENCE, GuestCase, modprobe, quick, rmmod, since
from harness.pmu import wait_for_pmu
from harness.sched import ANY, COMPUTE, COPY, GROUPS, LOST, RENDER
from harness.stock import DONE, perf_stat, union
from harness.tool import tool
from harness.v3d import HELD, HUNG

UNITS = {RENDER: {"bin", "render", "csd"}, COMPUTE: {"csd"}, COPY: {"tfu"},
         ANY: {"bin", "render", "csd", "tfu"}}
# Jobs are measured in microseconds.
SHORT, LONG = 30_000, 120_000
# In seconds. After this long the driver resets the GPU, unless the job has made progress.
TIMEOUT = 0.5


class V3d(GuestCase):
    kernels = ("6.12", "6.12-rt", "debug")

    def start(self, timeout_factor=PATIENCE / TIMEOUT):
        """By default, the timeout is lengthened so that a stall of the guest causes no reset."""
        modprobe("model_v3d", timeout_factor=int(timeout_factor))
        modprobe("stock_v3d")
        tool("load")
        self.pmu = wait_for_pmu(v3d.DEVICE, source="sched")
        self.client = self.keep(v3d.Client())

    def assertBounded(self, counts, surely, possibly):
        """The counts cover all of the period `surely`, and nothing outside `possibly`."""
        runs = v3d.runs()
        bounds = {}
        for event, units in UNITS.items():
            on_hardware = [(run.start, run.end) for run in runs if run.unit in units]
            outstanding = [(job.began, job.ended) for unit, job in self.client.jobs
                           if unit in units]
            bounds[event] = (union(on_hardware, *surely), counts[event],
                             union(outstanding, *possibly))
        print("#", *(f"{GROUPS[event]} {low / MS:.1f} <= {count / MS:.1f} <= {high / MS:.1f} ms;"
                     for event, (low, count, high) in bounds.items() if high))
        for event, (low, count, high) in bounds.items():
            self.assertTrue(low <= count <= high, f"{event}: {count} is not in {low}..{high}")
        self.assertEqual(counts[LOST], 0)

    @contextlib.contextmanager
    def measured(self):
        """Runs perf stat around the block, and checks its counts. Yields them, for afterwards."""
        launched = time.monotonic_ns()
        with perf_stat(*UNITS, LOST) as counts:
            began = time.monotonic_ns()
            yield counts
            ended = time.monotonic_ns()
        self.assertBounded(counts, (began, ended), (launched, time.monotonic_ns()))

    def finish(self, *jobs):
        """Name the jobs in the order in which they should end, to keep the upper bound close."""
        self.assertEqual([job.wait() for job in jobs], [DONE] * len(jobs))

    @quick("6.12")
    def test_jobs_of_known_length(self):
        self.start()
        self.assertEqual((v3d.SYSFS / "driver").resolve().name, "v3d")
        self.assertEqual(self.pmu["method"], "outstanding")
        self.assertEqual(self.pmu.events() & set(GROUPS), set(UNITS))

        for event, length, submit in (
                (RENDER, SHORT + LONG, lambda: self.client.draw(SHORT, LONG)),
                (COPY, LONG, lambda: self.client.tfu(LONG)),
                (COMPUTE, LONG, lambda: self.client.csd(LONG))):
            with self.subTest(event):
                with self.measured() as counts:
                    for _ in range(2):
                        self.finish(submit())
                        time.sleep(0.05)
                self.assertGreaterEqual(counts[event], 2 * length * 1000)
        self.assertEqual(v3d.outcomes(), dict.fromkeys(UNITS[ANY], ["done"] * 2))

    def test_overlapping_jobs_count_once(self):
        self.start()
        with self.measured():
            # Each frame is binned while the one before is rendered.
            frames = [self.client.draw(SHORT, LONG) for _ in range(3)]
            self.finish(self.client.tfu(SHORT), self.client.csd(LONG), *frames)
        self.assertEqual(v3d.outcomes(), {"bin": ["done"] * 3, "render": ["done"] * 3,
                                          "tfu": ["done"], "csd": ["done"]})

    def test_waiting_for_another_job_does_not_count(self):
        self.start()
        with self.measured():
            frame = self.client.draw(0, 2 * LONG)
            copy = self.client.tfu(SHORT, after=frame)
            self.finish(frame, copy)
            # The scheduler holds the copy back at least until the hardware has drawn the frame.
            copy.began = max(copy.began, v3d.runs()[0].end)

    def test_a_job_on_the_cpu_does_not_count(self):
        self.start()
        with self.measured() as counts:
            self.finish(self.client.timestamp_query())
        self.assertEqual(set(counts.values()), {0})

    def test_a_hang_counts_until_the_reset(self):
        self.start(timeout_factor=1)
        with self.measured():
            self.assertEqual(self.client.draw(SHORT, HUNG).wait(), -errno.ECANCELED)
            time.sleep(0.1)
            self.assertEqual(self.client.tfu(HUNG).wait(), -errno.ECANCELED)
            time.sleep(0.1)
            self.client.csd(HUNG).wait()
            time.sleep(0.1)
            self.finish(self.client.csd(SHORT), self.client.draw(0, LONG))
        self.assertEqual(v3d.outcomes(), {"bin": ["done"], "render": ["reset", "done"],
                                          "tfu": ["reset"], "csd": ["reset", "done"]})
        self.assertTrue(any("Resetting GPU for hang" in line for line in self.log.lines()))

    def test_a_job_that_is_resubmitted_after_a_reset(self):
        """It gets a new hardware fence, and the scheduler's tracepoint does not fire again."""
        self.start(timeout_factor=1)
        with self.measured():
            innocent = self.client.csd(HELD)
            v3d.wait_for_start("csd")
            self.assertEqual(self.client.tfu(HUNG).wait(), -errno.ECANCELED)
            v3d.wait_for_start("csd")
            time.sleep(0.2)
            v3d.release()
            self.finish(innocent)
            time.sleep(0.1)
        self.assertEqual(v3d.outcomes(), {"csd": ["reset", "done"], "tfu": ["reset"]})

    def test_a_frame_from_before_the_module_counts(self):
        self.start()
        rmmod("gpu_pmu_sched")
        frame = self.client.draw(0, HELD)
        v3d.wait_for_start("render")
        tool("load")
        with self.measured() as counts:
            time.sleep(0.1)
            v3d.release()
            self.finish(frame)
        self.assertGreaterEqual(counts[RENDER], 100 * MS)

    def test_a_compute_job_from_before_the_module_is_flagged_while_it_runs(self):
        """Its buffers have only the fence of the cache cleaning that waits for it."""
        self.start()
        rmmod("gpu_pmu_sched")
        job = self.client.csd(HELD)
        v3d.wait_for_start("csd")
        tool("load")
        with contextlib.closing(self.pmu.group(COMPUTE, LOST)) as group:
            self.assertLess(group.read()[LOST], group.read()[LOST])
        v3d.release()
        self.finish(job)
        with self.measured():
            self.finish(self.client.csd(SHORT))

    def test_watching_from_the_middle_of_a_job(self):
        """The jobs also outlast the driver's timeout, which spares them as they make progress."""
        self.start(timeout_factor=1)
        jobs = self.client.draw(0, HELD), self.client.csd(HELD)
        v3d.wait_for_start("render")
        v3d.wait_for_start("csd")
        with self.measured():
            time.sleep(2 * TIMEOUT)

        # perf does not tell exactly when it reads, so the bounds are closer if we read.
        def end_the_jobs():
            v3d.release()
            self.finish(*jobs)

        before = time.monotonic_ns()
        group = self.keep(self.pmu.group(*UNITS, LOST))
        after, counts = time.monotonic_ns(), dict.fromkeys(group.names, 0)
        for step in (None, None, end_the_jobs, None):
            time.sleep(0.1)
            if step:
                step()
            earliest, latest, previous = before, after, counts
            before, counts, after = time.monotonic_ns(), group.read(), time.monotonic_ns()
            self.assertBounded(since(counts, previous), (latest, before), (earliest, after))
        self.assertEqual(v3d.outcomes(), {"render": ["done"], "csd": ["done"]})
