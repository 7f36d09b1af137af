# SPDX-License-Identifier: GPL-2.0
"""Every way in which a job ends, or fails to. None may leave the GPU busy for ever."""

import os
import signal
import time

from harness.case import LONGEST, MS, modprobe, read, rmmod, write
from harness.sched import (ABANDON, ANY, EMERGENCY_STOP, ERROR, JOB_TIMEOUT_MS, LOST, NO_FENCE,
                           RESTART, RESUBMIT, STOP, TABLE_SIZE, TIMED, TIMEOUT, Gpu, SchedCase)
from harness.stalls import repeat_if_stalled

# PowerVR's jobs begin at another tracepoint than the others'.
DRIVERS = ("amdgpu", "powervr")


class Endings(SchedCase):
    quick_kernels = ("debug",)

    def test_each_ending(self):
        self.load_sched()
        endings = (self.at_once, self.timeout, self.resubmission, self.emergency_stop,
                   self.stop_and_restart, self.torn_down, self.exit, self.kill)
        for driver in DRIVERS:
            for ending in endings:
                with self.subTest(driver=driver, ending=ending.__name__):
                    self.gpu = Gpu(driver, "depth=2")
                    client, meter = self.client(self.gpu), self.meter(self.gpu)
                    ending(self.client(self.gpu), meter)
                    self.gpu.wait_for("outstanding", 0)
                    # Of a fence that never signalled, nobody knows when its work ended.
                    self.assertRight(meter, lost=ending == self.torn_down)
                    self.assertRecovered(meter, client)
                    meter.close()

    def hang(self, client, meter):
        client.hold(0, 2)
        time.sleep(0.005)
        self.assertGreaterEqual(self.assertRight(meter)[ANY], 5 * MS)

    def at_once(self, client, meter):
        for kind in (TIMED, NO_FENCE, ERROR):
            client.run(kind=kind, count=3)
            self.assertIdle(meter)

    def timeout(self, client, meter):
        self.hang(client, meter)
        client.fault(TIMEOUT)

    def resubmission(self, client, meter):
        self.hang(client, meter)
        client.fault(RESUBMIT)
        self.assertEqual((self.gpu.truth()["runs"], self.gpu.truth()["running"]), (4, 2))
        time.sleep(0.005)
        client.release()

    def emergency_stop(self, client, meter):
        self.hang(client, meter)
        client.fault(EMERGENCY_STOP)

    def stop_and_restart(self, client, meter):
        self.hang(client, meter)
        client.fault(STOP)
        client.release()
        client.fault(RESTART)

    def torn_down(self, client, meter):
        self.hang(client, meter)
        client.fault(ABANDON)
        client.close()

    def in_child(self, work):
        """Has a new process work on a render node of its own, and returns how it ended."""
        if not (child := os.fork()):
            status = 1
            try:
                work(self.gpu.open())
                status = 0
            finally:
                os._exit(status)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    def exit(self, client, meter):
        def work(own):
            own.run(0, 5 * MS)
            own.hold()

        self.assertEqual(self.in_child(work), 0)
        self.assertGreaterEqual(self.assertRight(meter)[ANY], 5 * MS)
        client.release()

    def kill(self, client, meter):
        def work(own):
            own.hold(0, 2)
            own.submit(0, MS, count=3)
            os.kill(os.getpid(), signal.SIGKILL)

        self.assertEqual(self.in_child(work), -signal.SIGKILL)
        self.assertRight(meter)
        client.release()
        self.gpu.wait_for("killed", 3)


class Losses(SchedCase):
    quick_kernels = ("6.12",)

    def test_a_job_that_times_out_is_flagged_until_it_ends(self):
        self.load_sched()
        self.assertEqual(read(JOB_TIMEOUT_MS), "0")
        for driver in DRIVERS:
            with self.subTest(driver=driver):
                gpu = Gpu(driver)
                client, meter = self.client(gpu), self.meter(gpu)
                client.hold(0, 2)
                client.fault(STOP)
                client.release()
                self.assertRight(meter)

                time.sleep(0.002)
                write(JOB_TIMEOUT_MS, 1)
                self.assertGreater(meter.read()[LOST], 0)
                write(JOB_TIMEOUT_MS, 0)
                for reader in (meter, meter, self.meter(gpu)):
                    self.assertIdle(reader, lost=True)

                # Their ends come after all, and must not end a job that is running.
                client.hold(1)
                client.fault(RESTART)
                gpu.wait_for("outstanding", 1)
                self.assertGreaterEqual(self.assertIntervalRight(meter)[ANY], 5 * MS)
                client.release()
                self.assertRecovered(meter, client)

    def test_an_earlier_job_that_no_file_leads_to_is_flagged_when_it_ends(self):
        modprobe("model_sched")
        clients = [self.client(Gpu(driver)) for driver in DRIVERS]
        for client in clients:
            client.hold()
        modprobe("gpu_pmu_sched")
        for client in clients:
            meter = self.meter(client.gpu)
            client.release()
            self.assertGreater(meter.read()[LOST], 0)
            self.assertRecovered(meter, client)

    def test_a_loss_before_the_first_open_is_not_the_reader_s(self):
        modprobe("model_sched")
        client = self.client(Gpu("amdgpu"))
        client.hold()
        modprobe("gpu_pmu_sched")
        client.release()
        self.assertRight(self.meter(client.gpu))


class EarlierJobs(SchedCase):
    """Jobs that began before the module was loaded."""

    quick_kernels = ("6.12",)

    def test_they_count_from_the_load(self):
        modprobe("model_sched")
        gpus = [Gpu(driver, fences, "depth=2")
                for driver in DRIVERS for fences in ("buffers", "sync-objects")]
        idle = Gpu("amdgpu", "buffers")
        self.client(idle).run(0, MS)
        clients = [self.client(gpu) for gpu in gpus]
        for client in clients:
            # The buffer then has only the fence of the last, which has yet to start.
            client.hold(0, 2)
            client.submit(0, MS)
        modprobe("gpu_pmu_sched")

        self.assertIdle(self.meter(idle))
        for client in clients:
            with self.subTest(driver=client.gpu.driver, options=client.gpu.options):
                meter = self.meter(client.gpu)
                self.assertGreaterEqual(self.assertIntervalRight(meter, events=[ANY])[ANY], 5 * MS)
                client.release()
                client.gpu.wait_for("finished", 3)
                self.assertEqual(meter.read()[LOST], 0)
                self.assertRecovered(meter, client)

    def test_a_closed_file_s_job_is_found_beside_an_open_one_s(self):
        modprobe("model_sched")
        gpu = Gpu("amdgpu", "buffers", "depth=1")
        gone, waiting = self.client(gpu), self.client(gpu)
        gone.hold()
        gone.close()
        waiting.submit(0, MS)
        modprobe("gpu_pmu_sched")
        self.assertGreaterEqual(self.assertIntervalRight(self.meter(gpu))[ANY], 5 * MS)


class Reloads(SchedCase):
    @repeat_if_stalled(40 * MS)
    def test_no_job_is_left_over_or_missed_when_loading_amid_many(self):
        """A load is rightly flagged if a stall has let the ring run dry while jobs wait."""
        modprobe("model_sched")
        clients = [self.client(Gpu(driver, "buffers", "in-order", "depth=32"))
                   for driver in DRIVERS]
        for _ in range(5):
            for client in clients:
                client.submit(0, 2 * MS, count=500)
            modprobe("gpu_pmu_sched")
            for client in clients:
                meter = self.meter(client.gpu)
                client.run(0, MS)
                # Jobs whose timers are on two CPUs can end out of order.
                client.gpu.wait_for("outstanding", 0)
                self.assertEqual(meter.read()[LOST], 0)
                self.assertRecovered(meter, client)
                meter.close()
            rmmod("gpu_pmu_sched")


class LongJobs(SchedCase):
    kernels = ("6.12",)

    def test_a_job_counts_past_a_minute(self):
        client, meter = self.start("amdgpu")
        client.hold()
        time.sleep(61)
        self.assertGreaterEqual(self.assertIntervalRight(meter)[ANY], 5 * MS)
        self.assertRight(meter)


class MoreLosses(SchedCase):
    def test_a_job_that_was_running_while_another_gpu_was_watched(self):
        _, watched = self.start("lima")
        self.assertCountsARunningJob(Gpu("lima"))
        self.assertFalse(any(watched.read().values()))

    def test_a_full_table_is_flagged_until_the_jobs_that_found_no_room_end(self):
        client, meter = self.start("amdgpu")
        for jobs in (TABLE_SIZE, 5000, TABLE_SIZE):
            with self.subTest(jobs=jobs):
                client.hold(0, jobs)
                self.assertRight(meter, lost=jobs > TABLE_SIZE)
                client.release(0, TABLE_SIZE)
                for _ in range(2):
                    self.assertIdle(meter, lost=jobs > TABLE_SIZE)
                client.release()
                self.assertEqual(bool(meter.read()[LOST]), jobs > TABLE_SIZE)
                self.assertRecovered(meter, client)

    def test_one_gpu_does_not_use_up_another_s_room(self):
        hog, _ = self.start("amdgpu")
        client, meter = self.start("amdgpu")
        hog.hold(0, 20_000 if LONGEST else 5000)
        self.assertRecovered(meter, client)
        hog.release()

    def test_no_ending_leaks_a_place_in_the_table(self):
        for driver in DRIVERS:
            client, meter = self.start(driver)
            for kind in (TIMED, NO_FENCE, ERROR):
                client.run(kind=kind, count=10)
            for fault in (TIMEOUT, EMERGENCY_STOP, ABANDON):
                client.hold(0, 10)
                client.fault(fault)
            client.close()
            self.gpu.wait_for("outstanding", 0)

        meter.restart()
        self.client(self.gpu).hold(0, TABLE_SIZE)
        self.assertRight(meter)
