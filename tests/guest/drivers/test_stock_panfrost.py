# SPDX-License-Identifier: GPL-2.0
"""The unchanged panfrost driver, on a model of a Mali-G52's registers.

Busy time must be at least the time for which the model had a job on a slot. It must be at
most the time from just before each job's ioctl until its fence was seen to be signalled.
The model warns, which fails the test, if a register is accessed while its power is off.
"""

import contextlib
import errno
import time

from harness import perf, stock
from harness.case import MS, GuestCase, modprobe, since, wait_until, write
from harness.panfrost import DEVICE, FRAGMENT_SLOT, SYSFS, VERTEX_SLOT, Client, Panfrost
from harness.pmu import wait_for_pmu
from harness.sched import ANY, LOST, RENDER
from harness.sleep import system_sleep
from harness.stock import DONE
from harness.tool import tool

FRAGMENT, SUSPENDED = "fragment-busy", "suspended-time"


class PanfrostCase(GuestCase):
    kernels = ("6.12", "6.12-rt", "debug")
    quick_kernels = ("6.12",)

    def client(self, slot=FRAGMENT_SLOT):
        return self.keep(Client(self.gpu, slot))

    def run_job(self, client, length):
        self.assertEqual(client.submit(length).wait(), DONE)

    def load(self):
        tool("load")
        self.pmu = wait_for_pmu(DEVICE, source="sched")

    def wait_for_suspend(self):
        self.gpu.wait_for_power_off()
        self.pmu.wait_for_state("suspended")

    def assertLeavesGpuAsleep(self):
        """Opening, reading and closing every event touches nothing."""
        self.wait_for_suspend()
        before, began = self.gpu.truth(), time.monotonic_ns()
        counts = perf.stat(sorted(self.pmu.events()), "sleep 0.1")
        self.assertBetween(100 * MS, counts.pop(SUSPENDED), time.monotonic_ns() - began)
        self.assertEqual(counts, dict.fromkeys(counts, 0))
        self.assertEqual(self.gpu.truth(), before)


class Scheduler(PanfrostCase):
    """The route that gpu-pmu load chooses."""

    def start(self, **options):
        self.gpu = self.keep(Panfrost(**options))
        self.load()

    def assertBounded(self, counts, on_hardware, began, ended):
        outstanding = self.gpu.outstanding(began, ended)
        for event in (RENDER, ANY):
            self.assertBetween(on_hardware, counts[event], outstanding)
        self.assertEqual(counts[LOST], 0)

    @contextlib.contextmanager
    def perf_stat(self):
        """Runs perf stat around the block, and checks its counts against the bounds.

        It yields a dictionary, which afterwards tells what the model did meanwhile.
        """
        began, done = time.monotonic_ns(), {}
        with stock.perf_stat(RENDER, ANY, LOST) as counts:
            before = self.gpu.truth()
            yield done
            done.update(since(self.gpu.truth(), before))
        ended = time.monotonic_ns()

        print(f"# {done['busy-ns']} ns on the hardware, {counts[RENDER]} ns counted,",
              f"{self.gpu.outstanding(began, ended)} ns from ioctl to fence")
        self.assertBounded(counts, done["busy-ns"], began, ended)

    def test_jobs_of_known_length(self):
        self.start()
        self.assertEqual((SYSFS / "driver").resolve().name, "panfrost")
        self.assertTrue(any("mali-g52" in line for line in self.log.lines()))
        self.assertEqual(self.pmu["method"], "outstanding")
        clients = self.client(FRAGMENT_SLOT), self.client(VERTEX_SLOT)

        with self.perf_stat() as done:
            for client in clients * 3:
                self.run_job(client, 80 * MS)
                time.sleep(0.02)
        self.assertEqual(done["completed"], 6)
        self.assertGreaterEqual(done["busy-ns"], 480 * MS)

        # Each slot holds two jobs, and the others wait in the scheduler.
        with self.perf_stat() as done:
            jobs = [client.submit(20 * MS) for client in clients * 15]
            self.assertEqual({job.wait() for job in jobs}, {DONE})
        self.assertEqual(done["completed"], 30)
        self.assertGreaterEqual(done["busy-ns"], 300 * MS)

    def test_a_hang_counts_until_the_reset(self):
        self.start(timeout_factor=1)
        guilty, innocent = self.client(), self.client()
        with self.perf_stat() as done:
            hung = guilty.hold()
            # The driver resubmits this one after the reset, without the scheduler's tracepoint.
            queued = innocent.submit(50 * MS)
            self.assertEqual(hung.wait(), -errno.ECANCELED)
            self.assertEqual(queued.wait(), DONE)
            time.sleep(0.1)
            self.run_job(guilty, 50 * MS)
        self.assertTrue(any("gpu sched timeout" in line for line in self.log.lines()))
        self.assertEqual((done["lost-to-reset"], done["completed"]), (1, 2))

    def test_a_job_that_outlives_its_file(self):
        self.start()
        client = self.client()
        with self.perf_stat() as done:
            job = client.hold()
            client.close()
            time.sleep(0.1)
            client.finish()
            self.assertEqual(job.wait(), DONE)
            time.sleep(0.1)
        self.assertGreaterEqual(done["busy-ns"], 100 * MS)

    def test_watching_neither_wakes_the_gpu_nor_holds_it(self):
        self.gpu = self.keep(Panfrost())
        self.gpu.wait_for_power_off()
        asleep = self.gpu.truth()
        self.load()
        self.assertLeavesGpuAsleep()
        self.assertEqual(self.gpu.truth(), asleep)

        client = self.client()
        with self.perf_stat() as done:
            for _ in range(4):
                self.run_job(client, 50 * MS)
                self.wait_for_suspend()
        self.assertEqual((done["power-ups"], done["completed"]), (4, 4))

    def test_watching_from_the_middle_of_a_job(self):
        self.start()
        client = self.client()
        job = client.hold()

        began = time.monotonic_ns()
        rows = perf.stat_rows([f"gpu_pmu/{RENDER}/", f"gpu_pmu/{LOST}/"], "sleep 0.5", "-I", 100)
        busy, lost = ([int(row[1]) for row in rows if name in row[3]] for name in (RENDER, LOST))
        self.assertBetween(500 * MS, sum(busy), time.monotonic_ns() - began)
        self.assertNotIn(0, busy)
        self.assertEqual(set(lost), {0})

        # perf does not tell exactly when it reads, so the next intervals are read from here.
        began = time.monotonic_ns()
        group = self.keep(self.pmu.group(RENDER, ANY, LOST))
        counts, first = dict.fromkeys(group.names, 0), self.gpu.truth()
        for interval in ("busy", "busy", "ending", "idle"):
            time.sleep(0.1)
            if interval == "ending":
                client.finish()
                self.assertEqual(job.wait(), DONE)
            on_hardware = since(self.gpu.truth(), first)["busy-ns"]
            next_began, previous, counts = time.monotonic_ns(), counts, group.read()
            self.assertBounded(since(counts, previous), on_hardware, began, time.monotonic_ns())
            began, first = next_began, self.gpu.truth()

    def test_a_job_from_before_the_module_counts(self):
        self.gpu = self.keep(Panfrost())
        client = self.client()
        job = client.hold()
        self.load()
        began = time.monotonic_ns()
        group = self.keep(self.pmu.group(RENDER, LOST))
        time.sleep(0.05)
        client.finish()
        self.assertEqual(job.wait(), DONE)
        counts = group.read()
        self.assertBetween(50 * MS, counts[RENDER], time.monotonic_ns() - began)
        self.assertEqual(counts[LOST], 0)


class Sampler(PanfrostCase):
    """gpu_pmu_mali, which polls the slots' status while the driver runs them."""

    # A late poll is marked, and by the host's clock a trapped access can make every poll late.
    vm_options = ("--icount",)

    def setUp(self):
        super().setUp()
        self.gpu = self.keep(Panfrost())
        self.gpu.wait_for_power_off()
        asleep = self.gpu.truth()
        modprobe("trapped_mali")
        self.assertEqual(self.gpu.truth(), asleep)

        # The back end must read the GPU's ID, and waits for it to wake.
        write(SYSFS / "power/control", "on")
        self.pmu = wait_for_pmu(DEVICE, source="mali")

    def measure(self, client):
        """Samples a job that is running before the events are opened, and the idle time after.

        Returns the counts and their bounds, or None if a stall of the guest got them flagged.
        """
        job = client.hold()
        began = time.monotonic_ns()
        with contextlib.closing(self.pmu.group(RENDER, ANY, FRAGMENT, LOST)) as group:
            # An estimate is uncertain by a poll at either end.
            self.gpu.wait_for_polls(3)
            before = self.gpu.truth()
            self.gpu.wait_for_polls(200)
            at_least = since(self.gpu.truth(), before)["busy-ns"]
            self.gpu.wait_for_polls(3)
            client.finish()
            self.assertEqual(job.wait(), DONE)
            self.gpu.wait_for_polls(3)
            at_most = time.monotonic_ns() - began
            self.gpu.wait_for_polls(100)
            counts = group.read()
        return None if counts[LOST] else (at_least, counts, at_most)

    def test_each_slot(self):
        self.assertEqual(self.pmu["method"], "sampled")
        for slot in (FRAGMENT_SLOT, VERTEX_SLOT):
            with self.subTest(slot=slot):
                client = self.client(slot)
                at_least, counts, at_most = wait_until(lambda: self.measure(client),
                                                       "a measurement that is not flagged")
                print(f"# {counts[RENDER]} ns sampled, between {at_least} and {at_most}")
                self.assertBetween(at_least, counts[RENDER], at_most)
                self.assertEqual(counts[ANY], counts[RENDER])
                self.assertEqual(counts[FRAGMENT], counts[RENDER] if slot == FRAGMENT_SLOT else 0)

    def test_no_access_while_the_power_is_off(self):
        write(SYSFS / "power/control", "auto")
        self.assertLeavesGpuAsleep()

        client, busy = self.client(), self.keep(self.pmu.open(RENDER))

        def wake_and_suspend():
            before, counted = self.gpu.truth(), busy.read()
            job = client.hold()
            wait_until(lambda: busy.read() > counted, "the job to be sampled")
            client.finish()
            self.assertEqual(job.wait(), DONE)
            self.wait_for_suspend()
            self.assertEqual(since(self.gpu.truth(), before)["power-ups"], 1)

        for _ in range(8):
            wake_and_suspend()

        # System sleep takes the power from a GPU that is awake and being polled.
        write(SYSFS / "power/control", "on")
        before = self.gpu.truth()
        system_sleep()
        self.assertEqual(since(self.gpu.truth(), before)["power-ups"], 1)
        write(SYSFS / "power/control", "auto")
        self.wait_for_suspend()
        wake_and_suspend()
