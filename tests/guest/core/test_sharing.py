# SPDX-License-Identifier: GPL-2.0
"""Several sources on one device, sources that are blind, and pushes that are too fast."""

import errno
import time

from harness import perf
from harness.case import MS, GuestCase, modprobe, since, wait_until, write
from harness.pmu import (SAMPLE_PERIOD, SW_CPU_CLOCK, TYPE_SOFTWARE, Event, attached_pmus,
                         wait_for_pmu)
from harness.ring import Ring

CONTROL = "/sys/kernel/debug/model_shared/control"
RENDER, COPY, MEMORY, LOST = "render-group-busy", "copy-group-busy", "memory-bytes", "lost-samples"
NUMBERS = {RENDER: 0x01, COPY: 0x02, MEMORY: 0x16}
METHODS = ("counter", "outstanding", "sampled")
STATUS_EVENTS = {"suspended-time", "resets", LOST}
SECOND = 1000 * MS


def add(source, method, *events, partition=0, max_rate=0, delay=0, flags="s", unseen=""):
    mask = sum(1 << NUMBERS[event] for event in events)
    write(CONTROL, f"add {source} {partition} {METHODS.index(method)} {mask} {max_rate} {delay} "
                   f"{flags} {unseen}")
    return wait_for_pmu("model_shared", partition) if "f" not in flags else None


def push(source, event, amount):
    write(CONTROL, f"push {source} {NUMBERS[event]} {amount}")


def blind(source, value=True):
    write(CONTROL, f"blind {source} {int(value)}")


def remove(source):
    write(CONTROL, f"remove {source}")


class SharingCase(GuestCase):
    quick_kernels = ("debug",)

    def setUp(self):
        super().setUp()
        modprobe("model_shared")

    def counted(self, group, sources):
        """Source N pushes 10 ** N on each event. Returns what the group counts of that."""
        before = group.read()
        for source in sources:
            for event in NUMBERS:
                push(source, event, 10 ** source)
        return since(group.read(), before)


class Sharing(SharingCase):
    def test_unseen_work_is_merged_by_word(self):
        add(0, "counter", RENDER, unseen="a b cd")
        self.assertEqual(add(1, "counter", MEMORY, unseen="b c")["unseen"], "a\nb\ncd\nc")

    def test_each_event_comes_from_the_best_source_that_offers_it(self):
        add(0, "sampled", RENDER, COPY, delay=30, unseen="one")
        add(1, "counter", MEMORY, delay=20, unseen="two")
        pmu = add(2, "outstanding", RENDER, unseen="three  four-5")
        self.assertEqual(len(attached_pmus()), 1)
        self.assertEqual(pmu.events(), {*NUMBERS, *STATUS_EVENTS})
        self.assertEqual([pmu[name] for name in ("source", "method", "unseen", "delay_ns")],
                         ["source2", "outstanding", "three\nfour-5\ntwo\none", "60"])

        group = self.keep(pmu.group(*NUMBERS, LOST))
        self.assertEqual(self.counted(group, range(3)), {RENDER: 100, COPY: 1, MEMORY: 10, LOST: 0})

        remove(2)
        self.assertEqual((pmu["source"], pmu["method"], group.read()[LOST]),
                         ("source0", "sampled", 1))
        self.assertEqual(self.counted(group, range(2)), {RENDER: 1, COPY: 1, MEMORY: 10, LOST: 0})

    def test_a_blind_source_is_passed_over(self):
        add(0, "outstanding", RENDER)
        pmu = add(1, "sampled", RENDER)
        group = self.keep(pmu.group(RENDER, LOST))

        # A source that only stands by casts no doubt.
        blind(1)
        self.assertEqual(self.counted(group, range(2)), {RENDER: 1, LOST: 0})
        blind(1, False)
        self.assertEqual(group.read()[LOST], 0)

        blind(0)
        self.assertEqual((pmu["method"], group.read()[LOST]), ("sampled", 1))
        self.assertEqual(self.counted(group, range(2)), {RENDER: 10, LOST: 0})
        blind(1)
        self.assertEqual(self.counted(group, range(2)), {RENDER: 1, LOST: 1})
        blind(0, False)
        self.assertEqual(self.counted(group, range(2)), {RENDER: 1, LOST: 0})

    def test_memory_bytes_through_perf(self):
        pmu = add(0, "counter", MEMORY)
        self.assertEqual((pmu[f"events/{MEMORY}"], pmu[f"events/{MEMORY}.unit"], pmu["unseen"]),
                         ("event=0x16", "bytes", ""))
        self.assertErrno(errno.ENOENT, pmu.open, NUMBERS[RENDER])
        self.assertEqual(perf.stat([MEMORY, LOST], perf.echo("push 0 22 12345", CONTROL)),
                         {MEMORY: 12345, LOST: 0})

    def test_only_sources_that_both_opt_in_share(self):
        self.assertErrno(errno.EINVAL, add, 0, "counter", MEMORY, flags="-")
        self.assertErrno(errno.EINVAL, add, 0, "counter", RENDER, unseen="Bad\nwords")
        for first, second in (("-", "s"), ("s", "-"), ("f", "sf")):
            add(0, "counter", RENDER, flags=first)
            self.assertErrno(errno.EEXIST, add, 1, "counter", RENDER, flags=second)
            remove(0)

    def test_a_source_for_the_whole_device_fills_in_for_no_partition(self):
        add(0, "outstanding", RENDER, flags="sf")
        whole = wait_for_pmu("model_shared")
        group = self.keep(whole.group(RENDER, LOST))
        for partition in (0, 1):
            pmu = add(1, "counter", MEMORY, partition=partition)
            self.assertEqual([each.name for each in attached_pmus()], [pmu.name])
            self.assertNotIn(RENDER, whole.events())
            self.assertEqual(self.counted(group, range(2)), {RENDER: 0, LOST: 1})
            remove(1)
            self.assertEqual(self.counted(group, [0]), {RENDER: 1, LOST: 0})


class Blindness(SharingCase):
    def assertFlaggedWhileItLasts(self, pmu, begin, end):
        early = self.keep(pmu.open(LOST))
        unaware = self.keep(pmu.open(LOST))
        begin()
        readings = [0, *(early.read() for _ in range(3))]
        end()
        readings.append(early.read())
        self.assertEqual(readings, sorted(set(readings)))
        self.assertEqual(early.read(), readings[-1])
        self.assertGreater(unaware.read(), 0)

    def test_each_kind_is_flagged_for_as_long_as_it_lasts(self):
        pmu = add(0, "counter", RENDER, COPY)
        self.keep(pmu.open(COPY))

        def replace(*events, **options):
            remove(0)
            add(0, "counter", *events, **options)

        def restore():
            replace(RENDER, COPY)

        kinds = {"reported": (lambda: blind(0), lambda: blind(0, False)),
                 "detached": (lambda: remove(0), lambda: add(0, "counter", RENDER, COPY)),
                 "event gone": (lambda: replace(RENDER), restore),
                 "cannot start": (lambda: replace(RENDER, COPY, flags="b"), restore)}
        for name, (begin, end) in kinds.items():
            with self.subTest(name):
                self.assertFlaggedWhileItLasts(pmu, begin, end)

    def test_a_reader_that_starts_later_sees_it(self):
        pmu = add(0, "counter", RENDER)
        blind(0)
        self.assertGreater(perf.stat([LOST], "true")[LOST], 0)
        self.assertEqual(perf.stat_rows([f"gpu_pmu/{RENDER}/"], "true")[0][0], "<not counted>")
        # Nobody reads between its start and the end of the blindness.
        self.assertGreater(perf.stat([RENDER, LOST], perf.echo("blind 0 0", CONTROL))[LOST], 0)
        self.assertEqual(self.keep(pmu.group(RENDER, LOST)).read(), {RENDER: 0, LOST: 0})

    def test_it_goes_on_giving_samples(self):
        pmu = add(0, "counter", RENDER)
        ring = self.keep(Ring(self.keep(pmu.open(LOST, period=1, sample_type=SAMPLE_PERIOD))))
        remove(0)
        wait_until(lambda: ring.count() > 10, "samples while the PMU is detached")

    def test_siblings_whose_source_cannot_start(self):
        pmu = add(0, "counter", RENDER, flags="b")
        self.assertErrno(errno.EIO, pmu.open, RENDER)
        leader = self.keep(Event(TYPE_SOFTWARE, SW_CPU_CLOCK, cpu=int(pmu["cpumask"]),
                                 disabled=True))
        lost = self.keep(pmu.open(LOST, group=leader))
        leader.enable()
        wait_until(lambda: any("cannot start" in line for line in self.log.lines()), "the log")
        self.assertLess(lost.read(), lost.read())


class Rates(SharingCase):
    def test_a_push_may_be_as_late_as_the_delay_and_no_later(self):
        hour = 3600 * SECOND
        pmu = add(0, "counter", RENDER, max_rate=SECOND, delay=hour)
        self.assertEqual(pmu["delay_ns"], str(hour + SECOND))
        group = self.keep(pmu.group(RENDER, LOST))
        push(0, RENDER, 2 * hour)
        self.assertEqual(group.read(), {RENDER: 0, LOST: 1})
        push(0, RENDER, hour)
        wait_until(lambda: group.read() == {RENDER: hour, LOST: 1}, "the hour to be released")
        # That hour has been spent.
        push(0, RENDER, hour // 2)
        self.assertEqual(group.read(), {RENDER: hour, LOST: 2})

        def complaints():
            return [line for line in self.log.lines() if "exceeded its max_rate" in line]
        self.assertIn(f"source0: dropped counts, as {RENDER}", wait_until(complaints, "the log")[0])
        self.assertEqual(len(complaints()), 1)

    def test_full_load_passes_however_late_it_is_pushed(self):
        pmu = add(0, "counter", RENDER, max_rate=SECOND, delay=MS)
        group = self.keep(pmu.group(RENDER, LOST))
        total = 0
        for pause in (0, 0.001, 0.05, 0):
            began = time.monotonic_ns()
            time.sleep(pause)
            busy = time.monotonic_ns() - began
            push(0, RENDER, busy)
            total += busy
        group.members[0].disable()
        self.assertEqual(group.read(), {RENDER: total, LOST: 0})

    def test_a_source_that_states_no_delay_may_be_late(self):
        group = self.keep(add(0, "counter", RENDER, max_rate=SECOND).group(RENDER, LOST))
        push(0, RENDER, 50 * SECOND)
        push(0, RENDER, 3600 * SECOND)
        self.assertEqual(group.read(), {RENDER: 50 * SECOND, LOST: 1})

    def test_counts_go_on_when_a_total_wraps(self):
        pmu = add(0, "counter", MEMORY)
        self.keep(pmu.open(MEMORY))
        for _ in range(3):
            push(0, MEMORY, 3 << 62)
            group = self.keep(pmu.group(MEMORY, LOST))
            push(0, MEMORY, 5)
            self.assertEqual(group.read(), {MEMORY: 5, LOST: 0})
