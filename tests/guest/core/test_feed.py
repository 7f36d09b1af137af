# SPDX-License-Identifier: GPL-2.0
"""The feed device, with feeders that are honest, slow, silent, dead and wrong."""

import contextlib
import ctypes
import errno
import os
import random
import select
import stat
import subprocess
import time
from pathlib import Path

from harness import memory, perf
from harness.case import (FULL, KERNEL, MS, PATIENCE, TOP, modprobe, quick, rmmod, run, since,
                          timer_is_pending, wait_until, write)
from harness.feed import (BEAT, BLIND, BUS, DEVICE, HOLDS_DRIVER, LOSS, LOST, NUMBERS, OPEN_WAIT,
                          OUTSTANDING, PATH, PREFERRED, RENDER, RESET, SAMPLED, SECOND, START,
                          STARTING, STOP, SUSPENDED, WANT, WHOLE_DEVICE, FeedCase, Feeder,
                          description, is_flagged, mask, reading)
from harness.pmu import attached_pmus, wait_for_pmu
from harness.sim import DRIVER as SIM_DRIVER
from harness.sleep import system_sleep
from harness.stalls import need_time_below, repeat_if_slow
from harness.watch import Watch

SIM = "gpu_pmu_sim.0"


def timer_runs():
    return timer_is_pending("on_silence")


class CountingCase(FeedCase):
    def assertCounts(self, feeder, group, **fields):
        """What the feeder sends now is counted exactly, and nothing is flagged."""
        before = group.read()
        feeder.deliver({RENDER: 1234, BUS: 56}, **fields)
        truth = {RENDER: 1234, BUS: 56 * BEAT}
        self.assertEqual(since(group.read(), before),
                         {event: truth.get(event, 0) for event in group.names})


class Counting(CountingCase):
    @quick("6.12")
    def test_the_description_shows_in_sysfs(self):
        self.feeder(partition=6, method=SAMPLED, delay=2 * SECOND, name="my_feeder-2",
                    unseen="this that", counters={RENDER: (1, 1, 1), "memory-bytes": (1, 1, 1)})
        self.assertEqual([self.pmu[name] for name in ("source", "method", "delay_ns", "unseen")],
                         ["my_feeder-2", "sampled", str(3 * SECOND), "this\nthat"])
        self.assertEqual(self.pmu.events(),
                         {RENDER, "memory-bytes", "suspended-time", "resets", LOST})

    @quick("6.12")
    def test_only_root_can_open_the_device(self):
        status = os.stat(PATH)
        self.assertEqual((status.st_uid, stat.S_IMODE(status.st_mode)), (0, 0o600))

    def test_a_pci_device_can_be_fed(self):
        feeder = self.feeder(bus="pci", device=min(os.listdir("/sys/bus/pci/devices")))
        self.assertCounts(feeder, self.start(feeder, RENDER, BUS, LOST))

    @quick("6.12")
    def test_beats_become_bytes_and_no_fraction_is_lost(self):
        feeder = self.feeder(counters={RENDER: (10, 3, SECOND), BUS: (BEAT, 1, SECOND)})
        group = self.start(feeder, RENDER, BUS, "memory-read-beats")
        for _ in range(30):
            feeder.send({RENDER: 1, BUS: 7})
        feeder.wait_for_release()
        self.assertEqual(group.read(), {RENDER: 100, BUS: 210 * BEAT, "memory-read-beats": 210})

    def test_samples_add_up_to_the_count(self):
        feeder = self.feeder()
        self.start(feeder, RENDER)
        watch = self.keep(Watch(self.pmu, BUS))
        for beats in range(20):
            feeder.send({BUS: beats})
        feeder.wait_for_release()
        self.assertEqual((watch.settled(), watch.lost()), (190 * BEAT, 0))

    def test_requests_follow_the_open_events_and_no_timer_outlasts_them(self):
        feeder = self.feeder()
        feeder.send()
        self.assertEqual((feeder.poll(), timer_runs()), (0, False))
        self.assertErrno(errno.EAGAIN, os.read, feeder.fd, 16)

        opening = self.pool.submit(self.pmu.open, RENDER)
        self.assertEqual(feeder.request(), (START, mask([RENDER])))
        feeder.send()
        first = self.keep(opening.result())
        self.assertTrue(timer_runs())
        second = self.keep(self.pmu.open(BUS))
        self.assertEqual(feeder.request(), (WANT, mask([RENDER, BUS])))
        first.close()
        self.assertEqual(feeder.request(), (WANT, mask([BUS])))
        second.close()
        self.assertEqual(feeder.request(), (STOP, 0))
        feeder.send()
        self.assertEqual((feeder.poll(), timer_runs()), (0, False))

    def test_a_blocking_read_waits_for_a_request(self):
        feeder = self.feeder()
        os.set_blocking(feeder.fd, True)
        waiting = self.pool.submit(os.read, feeder.fd, 100)
        opening = self.pool.submit(self.pmu.open, RENDER)
        self.assertEqual(len(waiting.result(PATIENCE)), 16)
        feeder.send()
        opening.result().close()

    def test_flags_of_a_reading(self):
        feeder = self.feeder()
        group = self.start(feeder, RENDER, BUS, "resets", "suspended-time", LOST)
        for flags, resets in ((LOSS, 0), (RESET, 1)):
            before = group.read()
            feeder.deliver({RENDER: 5}, flags=flags)
            counted = since(group.read(), before)
            self.assertEqual((counted[RENDER], counted["resets"], counted[LOST]), (5, resets, 1))

        feeder.send(flags=BLIND)
        self.assertTrue(is_flagged(group))
        began = time.monotonic_ns()
        feeder.send(flags=SUSPENDED)
        self.assertEqual(self.pmu["state"], "suspended")
        time.sleep(0.02)
        feeder.send()
        self.assertBetween(20 * MS, group.read()["suspended-time"], time.monotonic_ns() - began)
        self.assertCounts(feeder, group)

    def test_a_preferred_feeder_stands_by_while_it_is_blind(self):
        usual = self.feeder(flags=WHOLE_DEVICE, name="usual", method=OUTSTANDING,
                            counters={RENDER: (1, 1, SECOND)})
        group = self.start(usual, RENDER, LOST, counting=[RENDER])
        preferred = self.feeder(flags=WHOLE_DEVICE | PREFERRED, name="preferred", method=SAMPLED)
        preferred.wait_for(START)
        for flags, source, truth in ((BLIND, "usual", 1), (0, "preferred", 10),
                                     (BLIND, "usual", 1)):
            preferred.send(flags=flags)
            before = group.read()
            usual.deliver({RENDER: 1}, counting=[RENDER])
            preferred.deliver({RENDER: 10}, flags=flags)
            self.assertEqual((self.pmu["source"], since(group.read(), before)),
                             (source, {RENDER: truth, LOST: 0}))

    def test_a_whole_device_stands_by_for_its_partitions(self):
        whole = self.feeder(flags=WHOLE_DEVICE)
        group = self.start(whole, RENDER, BUS, LOST)
        part = self.feeder(partition=1)
        whole.wait_for(STOP)
        part.close()
        whole.wait_for(START)
        self.assertTrue(is_flagged(group))
        whole.send()
        self.assertCounts(whole, group)


class Opening(CountingCase):
    @quick("6.12")
    @repeat_if_slow
    def test_a_leader_waits_for_the_first_reading_and_its_siblings_cost_nothing(self):
        feeder = self.feeder()
        began = time.monotonic()
        opening = self.pool.submit(self.pmu.group, RENDER, BUS, LOST)
        feeder.wait_for(START)
        time.sleep(0.1)
        waited = not opening.done()
        feeder.send({RENDER: 999})
        group = self.keep(opening.result())
        need_time_below(OPEN_WAIT, began)
        while feeder.request() != (WANT, mask([RENDER, BUS])):
            pass
        self.keep(self.pmu.group(BUS, RENDER)).close()
        self.assertCounts(feeder, group)
        self.assertEqual(group.read()[RENDER], 1234)
        self.assertEqual((waited, group.read()[LOST]), (True, 0))

    @quick("6.12")
    def test_a_slow_feeder_is_flagged_and_its_stale_counts_are_dropped(self):
        feeder = self.feeder()
        self.start(feeder, RENDER).close()
        group = self.keep(self.pmu.group(RENDER, BUS, LOST))
        for request in (STOP, START):
            feeder.send({RENDER: 999})
            self.assertTrue(is_flagged(group))
            self.assertEqual(feeder.request()[0], request)
        feeder.send({RENDER: 999})
        self.assertEqual(group.read()[RENDER], 0)
        self.assertCounts(feeder, group)

    @quick("6.12")
    def test_a_stalled_feeder_holds_up_only_one_open(self):
        def opens_at_once():
            began = time.monotonic()
            with contextlib.closing(self.pmu.open(BUS)):
                return time.monotonic() - began < OPEN_WAIT

        self.feeder()
        group = self.keep(self.pmu.group(RENDER, LOST))
        wait_until(opens_at_once, "an open that does not wait")
        self.assertTrue(is_flagged(group))

    def test_a_close_does_not_wait_for_the_feeder(self):
        def closes_at_once():
            feeder = self.feeder()
            first = self.start(feeder, RENDER)
            second = self.keep(self.pmu.open(BUS))
            feeder.close()
            unanswering = self.feeder()
            began = time.monotonic()
            second.close()
            took = time.monotonic() - began
            first.close()
            unanswering.close()
            return took < OPEN_WAIT

        wait_until(closes_at_once, "a close that does not wait")

    def test_a_waiting_open_does_not_hold_up_another_source_that_leaves(self):
        def leaves_while_the_open_waits():
            silent, leaving = self.feeder(name="silent"), self.feeder(name="leaving")
            began = time.monotonic()
            opening = self.pool.submit(self.pmu.open, RENDER)
            silent.wait_for(START)
            leaving.close()
            took = time.monotonic() - began
            silent.close()
            opening.result().close()
            return took < OPEN_WAIT

        wait_until(leaves_while_the_open_waits, "a source that leaves at once")

    @quick("6.12")
    def test_a_waiting_open_can_be_killed(self):
        feeder = self.feeder()

        def dies_before_the_wait_ends():
            began = time.monotonic()
            if not (child := os.fork()):
                try:
                    self.pmu.open(RENDER)
                finally:
                    os._exit(0)
            feeder.wait_for(START)
            os.kill(child, 9)
            os.waitpid(child, 0)
            return time.monotonic() - began < OPEN_WAIT

        wait_until(dies_before_the_wait_ends, "an open that ends when it is killed")

    def test_a_sibling_that_is_not_being_counted_is_flagged_until_it_is(self):
        feeder = self.feeder()
        group = self.start(feeder, RENDER, LOST, counting=[RENDER])
        self.assertFalse(is_flagged(group))
        self.keep(self.pmu.open(BUS, group=group.members[0]))
        self.assertEqual(feeder.request(), (WANT, mask([RENDER, BUS])))
        wait_until(lambda: is_flagged(group), "the sibling to be flagged")
        feeder.send(counting=[RENDER])
        self.assertTrue(is_flagged(group))
        feeder.send()
        self.assertCounts(feeder, group)

    @repeat_if_slow
    def test_a_second_leader_waits_for_its_counter_and_disturbs_nobody(self):
        feeder = self.feeder()
        group = self.start(feeder, RENDER, LOST, counting=[RENDER])
        began, before = time.monotonic(), group.read()
        opening = self.pool.submit(self.pmu.open, BUS)
        feeder.wait_for(WANT)
        feeder.send(counting=[RENDER], flags=STARTING)
        time.sleep(0.05)
        waited = not opening.done()
        feeder.send()
        bus = self.keep(opening.result())
        need_time_below(OPEN_WAIT, began)
        self.assertCounts(feeder, group)
        self.assertEqual(bus.read(), 56 * BEAT)
        self.assertEqual((waited, group.read()[LOST]), (True, before[LOST]))


class Faults(CountingCase):
    @quick("6.12")
    def test_silence_is_flagged_until_the_next_reading(self):
        delay = 200 * MS
        feeder = self.feeder(delay=delay)
        group = self.start(feeder, RENDER, LOST)
        began = time.monotonic_ns()
        feeder.send()
        wait_until(lambda: is_flagged(group), "the silence to be flagged")
        self.assertGreaterEqual(time.monotonic_ns() - began, delay)
        self.assertTrue(is_flagged(self.keep(self.pmu.group(RENDER, LOST))))
        self.assertFalse(timer_runs())

        feeder.send({RENDER: 77})
        wait_until(lambda: feeder.send() or not is_flagged(group), "the flagging to end")
        self.assertEqual(group.read()[RENDER], 77)

    def test_a_reading_ages_from_its_own_time(self):
        wait_until(lambda: time.monotonic() > 12, "a clock that old readings fit into")
        delay = 10 * SECOND
        feeder = self.feeder(delay=delay)
        group = self.start(feeder, RENDER, LOST)
        feeder.send({RENDER: 77}, time=time.monotonic_ns() - delay)
        self.assertEqual((is_flagged(group), group.read()[RENDER]), (True, 77))

        def is_flagged_before_the_delay_has_passed():
            wait_until(lambda: feeder.send(time=time.monotonic_ns()) or not is_flagged(group),
                       "the flagging to end")
            began = time.monotonic_ns()
            feeder.send(time=began - delay + 200 * MS)
            wait_until(lambda: is_flagged(group), "the reading to become too old")
            self.assertGreaterEqual(time.monotonic_ns() - began, 200 * MS)
            return time.monotonic_ns() - began < delay

        wait_until(is_flagged_before_the_delay_has_passed, "a flag at the reading's own time")

    @quick("6.12")
    def test_a_restarted_feeder_gets_the_same_pmu(self):
        feeder = self.feeder()
        pmu, group = self.pmu, self.start(feeder, RENDER, BUS, LOST)
        self.assertCounts(feeder, group)
        feeder.close()
        self.assertEqual((pmu["state"], is_flagged(group)), ("detached", True))

        feeder = self.feeder()
        self.assertEqual((self.pmu.name, is_flagged(group)), (pmu.name, True))
        self.assertEqual(feeder.request(), (START, mask([RENDER, BUS])))
        feeder.send()
        self.assertCounts(feeder, group)
        self.assertEqual(group.read()[RENDER], 2 * 1234)

    @quick("6.12")
    def test_impossible_counts_are_dropped_and_flagged(self):
        feeder = self.feeder()
        group = self.start(feeder, RENDER, BUS, LOST)
        for count in (3600 * SECOND, 2 ** 64 - 1):
            before = group.read()
            feeder.deliver({RENDER: count, BUS: 1})
            self.assertEqual(since(group.read(), before), {RENDER: 0, BUS: BEAT, LOST: 1})

    def test_the_pause_before_a_session_makes_no_count_possible(self):
        def drops_what_only_the_pause_could_hold():
            time.sleep(0.3)
            began = time.monotonic()
            with contextlib.closing(self.start(feeder, RENDER)) as group:
                feeder.send({RENDER: 300 * MS})
                took = time.monotonic() - began
                feeder.wait_for_release()
                counted = group.read()[RENDER]
            self.assertTrue(counted == 0 or took > 0.29)
            return counted == 0

        feeder = self.feeder(delay=MS, counters={RENDER: (1, 1, SECOND), BUS: (1, 1, 1)})
        wait_until(drops_what_only_the_pause_could_hold, "a session that is short enough")

    def assertGone(self, feeder, group):
        self.assertEqual((self.pmu["state"], is_flagged(group), feeder.poll()),
                         ("detached", True, select.POLLHUP))
        self.assertErrno(errno.ENODEV, feeder.send)
        self.assertErrno(errno.ENODEV, feeder.request)
        self.assertErrno(errno.ENODEV, feeder.write, description(bus="platform", device=SIM))

    def test_the_gpu_is_removed(self):
        feeder = self.feeder()
        group = self.start(feeder, RENDER, LOST)
        rmmod("model_bare")
        self.assertGone(feeder, group)

    @quick("6.12")
    def test_the_gpu_is_unbound_and_others_go_on(self):
        modprobe("gpu_pmu_sim")
        other = self.feeder()
        others_group = self.start(other, RENDER, LOST)
        feeder = self.feeder(device=SIM, partition=9)
        group = self.start(feeder, RENDER, LOST)
        write(SIM_DRIVER / "unbind", SIM)
        self.assertGone(feeder, group)
        self.assertCounts(other, others_group)

    @repeat_if_slow
    def test_an_unbind_waits_for_a_feeder_that_holds_the_driver_even_if_killed(self):
        modprobe("gpu_pmu_sim")
        feeder = self.feeder(device=SIM, partition=9, flags=HOLDS_DRIVER)
        with subprocess.Popen(["sh", "-c", f"echo; read go; echo {SIM} > {SIM_DRIVER}/unbind"],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as unbind:
            unbind.stdout.readline()
            began = time.monotonic()
            unbind.stdin.close()
            wait_until(lambda: feeder.poll() == select.POLLHUP, "the unbind to begin")
            unbind.kill()
            meanwhile = self.keep(Feeder())
            meanwhile.write(description(device=SIM, partition=9))
            need_time_below(0.9, began)
        self.assertGreater(time.monotonic() - began, 0.9)
        self.assertEqual(meanwhile.poll(), select.POLLHUP)

    def assertRefused(self, feeder, record, reason):
        self.assertErrno(errno.EINVAL, feeder.write, record)
        self.assertIn(reason, self.log.lines()[-1])

    @quick("6.12")
    def test_bad_descriptions(self):
        feeder = self.keep(Feeder())
        self.assertRefused(feeder, reading(), "before the description")
        for fields, reason in (
                ({"flags": 8}, "unknown flags"),
                ({"partition": 256}, "above 255"),
                ({"partition": 1, "flags": WHOLE_DEVICE}, "whole device"),
                ({"delay": MS - 1}, "delay"),
                ({"delay": 60 * SECOND + 1}, "delay"),
                ({"device": "x" * 128}, "no NUL"),
                ({"name": "two\nlines"}, "name"),
                ({"bus": "usb"}, "bus"),
                ({"counters": {RENDER: (1, 1, 0)}}, "highest rate"),
                ({"name": ""}, "name"),
                ({"method": 3}, "method"),
                ({"unseen": "<b>"}, "unseen"),
                ({"counters": {}}, "no counters"),
                ({"counters": {RENDER: (1, 0, 1)}}, "ratio"),
                ({"counters": {LOST: (1, 1, 1)}}, "cannot count")):
            with self.subTest(fields):
                self.assertRefused(feeder, description(**fields), reason)
        self.assertErrno(errno.ENODEV, feeder.write, description(device="no-such-gpu"))
        self.assertEqual(attached_pmus(), [])

        first = self.feeder()
        self.assertErrno(errno.EEXIST, feeder.write, description())
        first.close()
        feeder.write(description())
        self.assertCounts(feeder, self.start(feeder, RENDER, BUS, LOST))

    @quick("6.12")
    def test_bad_records_lose_nothing(self):
        feeder = self.feeder()
        group = self.start(feeder, RENDER, BUS, LOST)
        before = group.read()
        for record, reason in (
                (description(partition=1), "second description"),
                (description(type=START), "another type"),
                (reading({RENDER: 1}, type=0), "another type"),
                (reading({RENDER: 1})[:-1], "size"),
                (reading({RENDER: 1}) * 2, "size"),
                (reading({RENDER: 1}, flags=BLIND | 32), "unknown flags"),
                (reading({RENDER: 1}, time=time.time_ns()), "ahead of CLOCK_MONOTONIC"),
                (reading({RENDER: 1, "copy-group-busy": 1}), "not described"),
                (reading({RENDER: 1}, counting=NUMBERS), "not described")):
            with self.subTest(reason):
                self.assertRefused(feeder, record, reason)
        self.assertEqual(group.read(), before)
        self.assertCounts(feeder, group)

        group.close()
        wait_until(lambda: not timer_runs(), "the session to end")
        self.assertErrno(errno.EINVAL, os.read, feeder.fd, 15)
        libc = ctypes.CDLL(None, use_errno=True)
        self.assertEqual((libc.read(feeder.fd, None, 16), ctypes.get_errno()), (-1, errno.EFAULT))
        self.assertEqual(feeder.request(), (STOP, 0))

    def test_bad_records_do_not_flood_the_log(self):
        feeder = self.keep(Feeder())
        records, began = (b"x", description(method=3)), time.monotonic()
        for record in records * 200:
            self.assertErrno(errno.EINVAL, feeder.write, record)
        # Ten lines of each in five seconds, and one on those left out.
        self.assertLessEqual(len(self.log.lines()), 22 * (1 + (time.monotonic() - began) // 5))

    def test_feeders_are_bounded(self):
        feeders = [self.keep(Feeder()) for _ in range(129)]
        for number, feeder in enumerate(feeders[:-1]):
            feeder.write(description(name=f"f{number}"))
        self.assertErrno(errno.ENOSPC, feeders[-1].write, description())
        feeders[0].close()
        feeders[-1].write(description())


class TimeNamespace(FeedCase):
    # The debug kernel has no namespaces.
    kernels = tuple(kernel for kernel in FeedCase.kernels if kernel != "debug")

    def test_a_readings_time_is_on_the_writers_clock(self):
        feeder = self.feeder()
        group = self.start(feeder, RENDER, LOST)
        ahead = 1000 * SECOND
        for age, flagged in ((0, False), (61 * SECOND, True)):
            subprocess.run(["unshare", "--fork", "--time", f"--monotonic={ahead // SECOND}",
                            "dd", "bs=4096", "status=none"], stdout=feeder.fd, check=True,
                           input=reading(time=time.monotonic_ns() + ahead - age))
            self.assertEqual(is_flagged(group), flagged)


class Sleep(CountingCase):
    def test_system_sleep_is_flagged_however_short(self):
        feeder = self.feeder()
        group = self.start(feeder, RENDER, BUS, LOST)
        before = group.read()
        system_sleep()
        self.assertGreater(group.read()[LOST], before[LOST])
        feeder.send()
        self.assertCounts(feeder, group)


class Example(FeedCase):
    # The debug kernel has no /proc/PID/io.
    kernels = tuple(kernel for kernel in FeedCase.kernels if kernel != "debug")

    def test_the_manuals_feeder_under_perf(self):
        source = TOP / "tests/guest/programs/example-feeder.c"
        self.assertLessEqual(len(source.read_text().splitlines()), 50)
        file = Path("/tmp/busy-microseconds")
        file.write_text("7000000\n")
        feeder = self.enterContext(subprocess.Popen(["example-feeder", "platform", DEVICE, file]))
        self.addCleanup(feeder.kill)
        pmu = wait_for_pmu(DEVICE, source="example")

        # The feeder writes once for each time that it has read the file.
        writes = f"$(sed -n 's/^syscw: //p' /proc/{feeder.pid}/io)"
        await_a_reading = f"n={writes}; while [ {writes} -lt $((n + 2)) ]; do sleep 0.05; done"
        counts = perf.stat([RENDER], f"{await_a_reading}; echo 7012345 > {file}.new; "
                                     f"mv {file}.new {file}; {await_a_reading}", pmu.name)
        self.assertEqual(counts, {RENDER: 12_345_000})


class FeedFuzz(FeedCase):
    quick_kernels = ("debug",)

    def test_an_honest_feeder_stays_exact(self):
        seed = os.environ.get("GPU_PMU_SEED") or random.getrandbits(32)
        long = FULL and KERNEL == "debug"
        seconds = 180 if long else 3
        print(f"# fuzzing the feed device for {seconds} s with GPU_PMU_SEED={seed}", flush=True)
        modprobe("gpu_pmu_sim")
        feeder = self.feeder()
        group = self.start(feeder, RENDER, BUS, LOST)
        before, sent = group.read(), 0

        fuzzer = self.pool.submit(run, "fuzz-feed", seed, seconds, DEVICE, SIM,
                                  timeout=seconds + 5 * PATIENCE)
        while not fuzzer.done():
            for file in ("unbind", "bind"):
                write(SIM_DRIVER / file, SIM)
                feeder.send({RENDER: 1000, BUS: 3})
                sent += 1
                time.sleep(0.1)
        print(f"# {', '.join(fuzzer.result().stdout.splitlines())}")
        feeder.wait_for_release()
        self.assertEqual(since(group.read(), before),
                         {RENDER: sent * 1000, BUS: sent * 3 * BEAT, LOST: 0})
        if long:
            memory.assert_no_leaks()
