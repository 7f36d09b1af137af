# SPDX-License-Identifier: GPL-2.0
"""What IGT asks of the i915 and xe PMUs, asked of ours.

Each test names the subtests of perf_pmu (i915), xe_pmu (xe) or the former xe_perf_pmu
(oag) that it stands for; xe's lack their prefix engine-activity. IGT allows 5 % of the
time slept. These allow two ticks of the truth, and take time only as a bound.
module-unload is in test_lifetime.py.
"""

import collections
import concurrent.futures
import contextlib
import errno
import mmap
import os
import struct
import time

from harness.case import FULL, MS, write
from harness.generic import Generic
from harness.pmu import BUSY_EVENTS, FORMAT_TIME_ENABLED, FORMAT_TIME_RUNNING, SAMPLE_PERIOD
from harness.sim import DRIVER, RENDER, TICK, SimCase
from harness.sleep import system_sleep

COPY, MEDIA, ANY = "copy-group-busy", "media-group-busy", "any-engine-group-busy"
GROUPS = (RENDER, COPY, MEDIA)
WINDOW_SECONDS = 0.03

Timed = collections.namedtuple("Timed", "before value after")


def timed(function, *arguments, **options):
    return Timed(time.monotonic_ns(), function(*arguments, **options), time.monotonic_ns())


def hold_awake(sim, awake=True):
    write(DRIVER / sim["gpu_device"] / "power/control", "on" if awake else "auto")
    sim.wait_for_state("active" if awake else "suspended")


class IgtCase(SimCase):
    quick_kernels = ("6.12",)

    def assertWallTime(self, count, first, last):
        """The count is all of the time between two timed() calls."""
        self.assertBetween(last.before - first.after - 2 * TICK, count,
                           last.after - first.before + 2 * TICK)

    def assertFullFor(self, read, full, seconds=WINDOW_SECONDS):
        """Of the counts that read() gives, the named ones follow the clock and the rest stand."""
        first = timed(read)
        time.sleep(seconds)
        last = timed(read)
        for name in first.value:
            if name in full:
                self.assertWallTime(last.value[name] - first.value[name], first, last)
            else:
                self.assertEqual(last.value[name], first.value[name], name)

    def check_load(self, *loaded):
        """Loads some groups, and checks every busy event during that and after."""
        before = self.sim.truth()
        with contextlib.closing(self.sim.group(*BUSY_EVENTS)) as group:
            loads = [self.keep(self.sim.load(event)) for event in loaded]
            self.assertFullFor(group.read, (*loaded, ANY) if loaded else ())
            for load in loads:
                load.close()
            self.assertFullFor(group.read, ())

            truth = self.sim.truth()
            for event, count in group.read().items():
                self.assertTicks(count, truth[event] - before[event])


class Opening(IgtCase):
    def test_every_listed_event_gives_a_value(self):
        """i915: pmu-read."""
        self.load_sim()
        for name in self.sim.events():
            with self.subTest(event=name), contextlib.closing(self.sim.open(name)) as event:
                self.assertEqual(len(event.words()), 1)

    def test_invalid_events(self):
        """i915: invalid-init, invalid-open. We sample, so only some periods are invalid."""
        self.load_sim()
        sampling = {"period": MS, "sample_type": SAMPLE_PERIOD}
        self.keep(self.sim.open(RENDER, **sampling))
        for event, options in ((RENDER, {"period": 100, "freq": True}),
                               (RENDER, {**sampling, "exclude_user": True}),
                               (RENDER, {**sampling, "exclude_kernel": True}),
                               ("suspended-time", sampling),
                               (RENDER, {"pid": 0, "cpu": -1}),
                               (RENDER, {"pid": 0}),
                               (2 ** 64 - 1, {})):
            with self.subTest(event=event, **options):
                self.assertErrno(errno.EINVAL, self.sim.open, event, **options)

    def test_only_groups_that_exist_open(self):
        """i915: init-busy, init-wait, init-sema. A missing group is ENOENT here."""
        gpu = Generic()
        self.keep(gpu.open(0x01))
        for number in range(0x02, 0x08):
            self.assertErrno(errno.ENOENT, gpu.open, number)

    def test_reading_into_a_fresh_page(self):
        """i915: faulting-read."""
        self.load_sim()
        event = self.keep(self.sim.open(RENDER, read_format=FORMAT_TIME_ENABLED))
        self.sim.run(RENDER, 5 * MS, 5)
        with mmap.mmap(-1, mmap.PAGESIZE) as page:
            self.assertEqual(os.readv(event.fd, [page]), 16)
            self.assertTicks(struct.unpack_from("Q", page)[0], 5 * MS)


class Busy(IgtCase):
    def setUp(self):
        super().setUp()
        self.load_sim()

    def test_idle(self):
        """i915: idle. xe: idle."""
        for awake in (True, False):
            hold_awake(self.sim, awake)
            self.check_load()

    def test_one_group_loaded(self):
        """i915: busy, busy-idle, busy-check-all, busy-idle-check-all, gt-awake.

        xe: load, load-idle, single-load, single-load-idle.
        """
        for group in GROUPS:
            with self.subTest(loaded=group):
                self.check_load(group)

    def test_all_but_one_loaded(self):
        """i915: most-busy-check-all, most-busy-idle-check-all. xe: most-load, most-load-idle."""
        for spared in GROUPS:
            with self.subTest(spared=spared):
                self.check_load(*(group for group in GROUPS if group != spared))

    def test_all_loaded_around_a_reset_and_a_sleep(self):
        """i915: all-busy-check-all, all-busy-idle-check-all, gt-awake.

        xe: all-load, all-load-idle, gt-reset, suspend.
        """
        self.check_load(*GROUPS)
        self.sim.fault("reset")
        self.check_load(*GROUPS)
        system_sleep()
        self.check_load(*GROUPS)

    def test_each_kind_of_work_reaches_its_group(self):
        """oag: render-busy, compute-busy, copy-busy, vcs-busy, vecs-busy, any-engine-group-busy."""
        for work, group in ((RENDER, RENDER), ("geometry-busy", RENDER), ("fragment-busy", RENDER),
                            ("compute-busy", RENDER), (COPY, COPY), (MEDIA, MEDIA)):
            with self.subTest(work=work), contextlib.closing(self.sim.group(*BUSY_EVENTS)) as busy:
                self.assertEqual(set(busy.read().values()), {0})
                self.sim.run(work, 5 * MS, 10)
                for event, count in busy.read().items():
                    self.assertTicks(count, 5 * MS if event in (work, group, ANY) else 0)

    def open_client(self):
        opened = timed(self.sim.open, RENDER, read_format=FORMAT_TIME_ENABLED | FORMAT_TIME_RUNNING)
        self.keep(opened.value)
        return opened

    def assertBusySince(self, opened):
        """The count, like perf's enabled time, is all of the time since the open."""
        time.sleep(WINDOW_SECONDS)
        last = timed(opened.value.words)
        count, enabled, running = last.value
        self.assertWallTime(count, opened, last)
        self.assertEqual(running, enabled)
        # perf's clock is not the monotonic one, and may run a little apart from it.
        slack = (last.after - opened.before) - (last.before - opened.after) + enabled // 1000
        self.assertAlmostEqual(count, enabled, delta=slack)

    def test_opened_under_load(self):
        """i915: busy-start, busy-double-start. xe: after-load-start."""
        loads = []
        for _ in range(2):
            loads.append(self.keep(self.sim.load()))
            client = self.open_client()
            self.assertBusySince(client)
        for load in loads:
            load.close()
        self.assertFullFor(lambda: {RENDER: client.value.read()}, ())

    def test_two_clients(self):
        """i915: multi-client. xe: multi-client."""
        steady = self.keep(self.sim.open(RENDER))
        load = self.keep(self.sim.load())
        for client in (self.open_client(), self.open_client()):
            self.assertBusySince(client)
            client.value.close()
        load.close()
        self.assertTicks(steady.read(), self.sim.truth()[RENDER])

    def test_opens_race_interrupts(self):
        """i915: enable-race."""
        steady = self.keep(self.sim.group(RENDER, "interrupts"))
        batches, opens = (2000, 2000) if FULL else (100, 100)
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            work = [pool.submit(self.sim.run, RENDER, MS // 2, 1) for _ in range(batches)]
            while opens > 0 or not work[-1].done():
                self.sim.open(0x01 if opens % 2 else 0x20).close()
                opens -= 1
        for batch in work:
            batch.result()
        self.assertTicks(steady.read()[RENDER], self.sim.truth()[RENDER])
        self.assertEqual(steady.read()["interrupts"], batches)

    def test_duty_cycles(self):
        """i915: busy-accuracy-2, -50, -98. xe: accuracy-2, -50, -90."""
        for percent in (2, 50, 90, 98):
            with self.subTest(percent=percent), contextlib.closing(self.sim.open(RENDER)) as event:
                busy = percent * MS // 5
                on_ms = -(-busy // MS)
                for _ in range(10):
                    self.sim.run(RENDER, busy, on_ms)
                    time.sleep((20 - on_ms) / 1000)
                self.assertTicks(event.read(), 10 * busy)

    def test_a_reset_ends_a_hang(self):
        """i915: busy-hang. xe: gt-reset-idle."""
        group = self.keep(self.sim.group(RENDER))
        hang = self.keep(self.sim.load())
        self.assertFullFor(group.read, {RENDER})
        before = group.read()[RENDER]
        self.sim.fault("reset")
        hang.close()
        self.assertFullFor(group.read, ())
        self.assertBetween(before, group.read()[RENDER], self.sim.truth()[RENDER] + TICK)

    def test_one_interrupt_for_each_batch(self):
        """i915: interrupts, interrupts-sync."""
        for at_once in (30, 1):
            with self.subTest(at_once=at_once):
                event = self.keep(self.sim.open("interrupts"))
                with concurrent.futures.ThreadPoolExecutor(at_once) as pool:
                    list(pool.map(lambda _: self.sim.run(RENDER, 3 * MS, 3), range(30)))
                self.assertEqual(event.read(), 30)


class Residency(IgtCase):
    """suspended-time stands in for RC6, and power/control for forcewake."""

    def watch(self, sims):
        """Returns a function that reads each GPU's suspended-time, with all its events open."""
        groups = {sim.name: self.keep(sim.group()) for sim in sims}
        return lambda: {name: group.read()["suspended-time"] for name, group in groups.items()}

    def check_asleep_and_awake(self, read, seconds=WINDOW_SECONDS):
        self.sim.wait_for_state("suspended")
        self.assertFullFor(read, {self.sim.name}, seconds)
        hold_awake(self.sim)
        self.assertFullFor(read, ())
        hold_awake(self.sim, False)

    def test_open_events_let_the_gpu_sleep(self):
        """i915: rc6 gtN, runtime-pm-gtN, runtime-pm-long-gtN, rc6-suspend. xe: gt-c6-idle."""
        read = self.watch(self.load_sim())
        self.sim.run(RENDER, MS, 1)
        self.check_asleep_and_awake(read, 5 if FULL else WINDOW_SECONDS)
        system_sleep()
        self.check_asleep_and_awake(read)

    def test_gpus_sleep_apart(self):
        """i915: rc6 other-idle-gtN, rc6-all-gts."""
        sims = self.load_sim(gpus=2)
        read = self.watch(sims)
        for awake in ((), sims[:1], sims[1:], sims):
            with self.subTest(awake=[sim.name for sim in awake]):
                for sim in sims:
                    hold_awake(sim, sim in awake)
                self.assertFullFor(read, {sim.name for sim in sims if sim not in awake})

    def test_partitions_work_apart(self):
        """i915: rc6 other-idle-gtN, for partitions, which share their power."""
        sims = self.load_sim(partitions=2)
        events = {sim.name: self.keep(sim.open(ANY)) for sim in sims}
        for sim in sims:
            with contextlib.closing(sim.load()):
                self.assertFullFor(lambda: {name: event.read() for name, event in events.items()},
                                   {sim.name})
