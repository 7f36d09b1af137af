# SPDX-License-Identifier: GPL-2.0
"""GPU time of tasks on stock drivers, against shares worked out from ftrace's record."""

import concurrent.futures
import re
import threading
from pathlib import Path

from harness import ledger, panfrost, perf, sched, stock, virtio
from harness.case import MS, modprobe, quick, read, run, write
from harness.pmu import wait_for_pmu
from harness.task import LOST, RENDER, TaskCase, named


class TracedCase(TaskCase):
    def assertTraced(self, count, bounds):
        self.assertBetween(bounds.least, count, bounds.most)

    def assertAgree(self, counts, jobs, owner, partition):
        """Each count is its owner's traced time, and together they are the partition's."""
        shares = list(zip(jobs, ledger.share_out(jobs)))
        traced = {number: ledger.total(bounds for job, bounds in shares
                                       if getattr(job, owner) == number) for number in counts}
        print(f"# counted {counts}, traced {traced}, partition {partition}")
        for number, (busy, lost) in counts.items():
            self.assertGreater(busy, 0)
            self.assertTraced(busy, traced[number])
            self.assertEqual(lost, 0)
        if partition is not None:
            self.assertAlmostEqual(sum(busy for busy, _ in counts.values()), partition,
                                   delta=partition / 100)


class OpenGl(TracedCase):
    kernels = ("6.1", "6.12", "newest")
    vm_options = ("--gl",)

    def test_two_glmark2(self):
        virtio.load_driver()
        back_end = self.keep(virtio.BracketedBackEnd())
        self.load_task(back_end.pmu)

        def measure(_):
            result = run(*perf.stat_command(named(RENDER, LOST)),
                         "sh", "-c", 'echo $$; exec "$@"', "sh", *virtio.GLMARK2)
            return int(result.stdout.split()[0]), perf.counts(result.stderr)

        with stock.perf_stat(sched.RENDER) as whole:
            with concurrent.futures.ThreadPoolExecutor(2) as pool:
                counts = dict(pool.map(measure, range(2)))
        self.assertAgree(counts, back_end.jobs(), "pid", whole[sched.RENDER])


class SchedulerTrace:
    """Records the scheduler's jobs on Linux 6.12, from now until close().

    Hooks that came earlier run just before a tracepoint's record is stamped, and after that of
    the event that led to it: the start of the scheduler's work item, or the hardware's fence.
    """

    PATH = Path("/sys/kernel/tracing/instances/jobs")
    RECORD = re.compile(r"-(\d+) +\[.* (\d+)\.(\d{6}): (\w+): (?:.*fence=(\w+))?")
    WORK, SIGNAL = "workqueue_execute_start", "dma_fence_signaled"

    def __init__(self):
        self.PATH.mkdir()
        write(self.PATH / "trace_clock", "mono")
        write(self.PATH / "options/hash-ptr", 0)
        for event in (self.WORK, self.SIGNAL, "drm_sched_process_job", "drm_run_job",
                      "drm_sched_job"):
            write(next(self.PATH.glob(f"events/*/{event}/enable")), 1)

    def jobs(self, queues):
        """Takes each thread's queue. Returns the finished jobs in the order of their starts."""
        threads, starts, latest, jobs = {}, {}, {}, []
        for tid, seconds, micros, event, fence in self.RECORD.findall(read(self.PATH / "trace")):
            now = int(seconds + micros) * 1000
            # The stamps are rounded to microseconds.
            latest[tid, event], after = now - 1000, now + 1000
            if event == "drm_sched_job":
                threads[fence] = int(tid)
            elif event == "drm_run_job":
                starts[fence] = latest[tid, self.WORK], after
            elif event == "drm_sched_process_job":
                thread, (earliest, begun) = threads.pop(fence), starts.pop(fence)
                jobs.append(ledger.Job(None, thread, queues[thread], "render", None,
                                       (begun, latest[tid, self.SIGNAL]), (earliest, after)))
        return sorted(jobs, key=lambda job: job.inner)

    def close(self):
        self.PATH.rmdir()


class Panfrost(TracedCase):
    kernels = ("6.12", "6.12-rt", "debug")

    def setUp(self):
        super().setUp()
        self.gpu = self.keep(panfrost.Panfrost())
        modprobe("gpu_pmu_sched")
        self.load_task(wait_for_pmu(panfrost.DEVICE, source="sched"))

    def run_clients(self, *slots):
        """Each client is a thread that perf watches. Returns their counts and the traced jobs."""
        trace = self.keep(SchedulerTrace())
        threads = [concurrent.futures.ThreadPoolExecutor(1) for _ in slots]
        tids = [thread.submit(threading.get_native_id).result() for thread in threads]
        stats = [self.stat([RENDER, LOST], "-t", tid) for tid in tids]

        def work(slot, length):
            client = self.keep(panfrost.Client(self.gpu, slot))
            return {client.submit(length).wait() for _ in range(3)}

        for done in [thread.submit(work, slot, length * MS)
                     for thread, slot, length in zip(threads, slots, (150, 250))]:
            self.assertEqual(done.result(), {stock.DONE})
        counts = {tid: stat.counts() for tid, stat in zip(tids, stats)}
        for thread in threads:
            thread.shutdown()
        return counts, trace.jobs(dict(zip(tids, slots)))

    def assertClientsAddUp(self, *slots):
        with stock.perf_stat(sched.RENDER) as whole:
            counts, jobs = self.run_clients(*slots)
        self.assertAgree(counts, jobs, "tid", whole[sched.RENDER])

    @quick("6.12")
    def test_two_clients_on_one_slot(self):
        self.assertClientsAddUp(panfrost.FRAGMENT_SLOT, panfrost.FRAGMENT_SLOT)

    def test_two_clients_on_two_slots(self):
        self.assertClientsAddUp(panfrost.FRAGMENT_SLOT, panfrost.VERTEX_SLOT)

    def test_another_source_gives_the_busy_time(self):
        modprobe("trapped_mali")
        write(panfrost.SYSFS / "power/control", "on")
        wait_for_pmu(panfrost.DEVICE, source="mali")
        counts, jobs = self.run_clients(panfrost.FRAGMENT_SLOT, panfrost.VERTEX_SLOT)
        self.assertAgree(counts, jobs, "tid", None)


class PrecisePanfrost(Panfrost):
    """No stall can widen the bounds on a clock that counts instructions."""

    kernels = ("6.12",)
    vm_options = ("--icount",)

    def all_quick_kernels(self):
        """On this clock, the stock driver is too slow for `make test`."""
        return set()

    def assertTraced(self, count, bounds):
        super().assertTraced(count, bounds)
        for bound in bounds:
            self.assertAlmostEqual(count, bound, delta=bound / 100)
