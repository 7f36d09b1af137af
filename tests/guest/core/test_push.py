# SPDX-License-Identifier: GPL-2.0
"""The push API, through a model of a driver that owns a Mali-G78AE's counters."""

import errno
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import perf
from harness.case import MS, GuestCase, modprobe, read_counts, rmmod, wait_until, write
from harness.pmu import Pmu, wait_for_pmu

RENDER, LOST = "render-group-busy", "lost-samples"
# 0.642 ms at 800 MHz and a little, so that no job is a whole number of nanoseconds.
CYCLES = 513_601
FULL_COUNTER = 2**32 - 1
# Longer than several of the model's dump periods.
QUIET_SECONDS = 0.05


def jobs(count, cycles=CYCLES, fragment=300_003, read=1_000_003, written=70_001):
    return f"run {count} {cycles} {fragment} {read} {written}"


class Partition(Pmu):
    def __init__(self, number):
        device = f"model_push.{number}"
        super().__init__(wait_for_pmu(device, number, "kbase").name)
        self.files = Path("/sys/kernel/debug/model_push", device)
        self.power = Path("/sys/bus/platform/devices", device, "power/control")

    def do(self, command):
        write(self.files / "control", command)

    def finish(self, command):
        """Runs jobs, and waits for the last dump, which comes before the suspend."""
        self.do(command)
        self.wait_for_state("suspended")

    def shell(self, command):
        """Returns a shell command that does what finish() does."""
        return (f"{perf.echo(command, self.files / 'control')}; "
                f"until read state < {self.path}/state && [ $state = suspended ]; do :; done")

    def truth(self):
        return read_counts(self.files / "truth")

    def expected(self, since=None):
        """The truth in the events' units: the clock is 800 MHz, and a beat 16 bytes."""
        truth = {name: value - (since[name] if since else 0)
                 for name, value in self.truth().items()}
        return {RENDER: truth["cycles"] * 5 // 4,
                "any-engine-group-busy": truth["cycles"] * 5 // 4,
                "fragment-busy": truth["fragment-cycles"] * 5 // 4,
                "memory-read-bytes": truth["read-beats"] * 16,
                "memory-read-beats": truth["read-beats"],
                "memory-write-bytes": truth["write-beats"] * 16,
                "memory-write-beats": truth["write-beats"]}


class PushCase(GuestCase):
    def setUp(self):
        super().setUp()
        modprobe("model_push")
        self.part = Partition(0)

    def watch(self, part):
        return self.keep(part.group(*part.expected(), LOST))


class Push(PushCase):
    quick_kernels = ("6.12",)

    def test_perf_stat_counts_four_partitions_apart_and_together(self):
        parts = [Partition(number) for number in range(4)]
        names = ("gpu_pmu", *(part.name for part in parts))
        events = (RENDER, "memory-read-bytes", LOST)
        rows = perf.stat_rows([f"{name}/{event}/" for name in names for event in events],
                              ";".join(part.shell(jobs(20 * number))
                                       for number, part in enumerate(parts)))
        counts = {row[2]: int(row[0]) for row in rows}

        self.assertEqual([part.truth()["cycles"] for part in parts],
                         [20 * number * CYCLES for number in range(4)])
        for event in events:
            expected = [{**part.expected(), LOST: 0}[event] for part in parts]
            self.assertEqual([counts[f"{name}/{event}/"] for name in names],
                             [sum(expected), *expected], event)

    def test_saturation_is_flagged_and_spares_the_other_counters(self):
        group = self.watch(self.part)
        self.part.finish(jobs(1, read=FULL_COUNTER - 1))
        before = group.read()
        self.assertEqual(before, {**self.part.expected(), LOST: 0})

        self.part.finish(jobs(1, read=FULL_COUNTER + 1000))
        dropped = {name: before[name] for name in ("memory-read-bytes", "memory-read-beats")}
        self.assertEqual(group.read(), {**self.part.expected(), **dropped, LOST: 1})

    def test_events_stay_open_while_a_partition_goes_and_returns(self):
        other = Partition(1)
        group, bystander = self.watch(self.part), self.watch(other)
        # It is taken while awake, with counts that no dump has fetched yet.
        write(self.part.power, "on")
        self.part.do(jobs(4, fragment=4))
        self.part.do("take")

        self.assertEqual((self.part["state"], self.part.events()), ("detached", set()))
        self.assertEqual(group.read(), {**self.part.expected(), LOST: 1})
        self.assertErrno(errno.ENODEV, self.part.open, 0x01)
        other.finish(jobs(5))

        self.part.do("give")
        self.assertEqual(Partition(0).name, self.part.name)
        lost = group.read()[LOST]
        write(self.part.power, "auto")
        self.part.finish(jobs(30))
        self.assertEqual(self.part.truth()["cycles"], 34 * CYCLES)
        self.assertEqual(group.read(), {**self.part.expected(), LOST: lost})
        self.assertEqual(bystander.read(), {**other.expected(), LOST: 0})


class PushInFull(PushCase):
    def test_it_offers_what_the_table_has(self):
        self.assertEqual(self.part.events(),
                         {*self.part.expected(), "suspended-time", "resets", LOST})
        self.assertEqual((self.part["method"], self.part["state"]), ("counter", "suspended"))

    def test_perf_record_periods_add_up(self):
        event, cpu = f"{self.part.name}/{RENDER}/", self.part["cpumask"]
        # The sleep's timer expires after the one that turns the last dump into a sample.
        path = perf.record(event, f"{self.part.shell(jobs(200))}; taskset -c {cpu} sleep 0.01")
        periods = perf.periods(path)
        self.assertGreater(len(periods), 1)
        self.assertEqual(sum(periods), self.part.expected()[RENDER])

    def test_counts_arrive_while_awake_and_leave_out_earlier_work(self):
        write(self.part.power, "on")
        self.part.do(jobs(3))
        earlier = self.part.truth()
        group = self.watch(self.part)
        self.part.do(jobs(10))
        expected = {**self.part.expected(since=earlier), LOST: 0}
        wait_until(lambda: group.read()[RENDER] >= expected[RENDER], "the next dump")
        self.assertEqual(group.read(), expected)
        self.assertEqual(self.part["state"], "active")

    def test_it_dumps_only_while_watched_and_awake(self):
        self.part.finish(jobs(30))
        group = self.watch(self.part)
        asleep = self.keep(self.part.open("suspended-time"))
        time.sleep(QUIET_SECONDS)
        self.assertGreaterEqual(asleep.read(), QUIET_SECONDS * 990 * MS)
        truth = self.part.truth()
        self.assertEqual((truth["dumps"], truth["power-ups"]), (0, 1))

        write(self.part.power, "on")
        wait_until(lambda: self.part.truth()["dumps"] > 1, "dumps to start")
        asleep.close()
        group.close()

        def dumps_stopped():
            before = self.part.truth()["dumps"]
            time.sleep(QUIET_SECONDS)
            return self.part.truth()["dumps"] == before
        wait_until(dumps_stopped, "dumps to stop")

    def test_a_failed_dump_is_flagged_and_counting_goes_on(self):
        group = self.watch(self.part)
        self.part.do("fail-dump")
        self.part.finish(jobs(0))
        self.assertEqual(group.read()[LOST], 1)
        self.part.finish(jobs(10))
        self.assertEqual(group.read(), {**self.part.expected(), LOST: 1})

    def test_nothing_is_lost_as_readers_and_power_come_and_go(self):
        group = self.watch(self.part)
        write(self.part.power.with_name("autosuspend_delay_ms"), 0)

        def bursts():
            for _ in range(100):
                self.part.do(jobs(2))
                time.sleep(0.002)

        with ThreadPoolExecutor() as pool:
            work, last = pool.submit(bursts), 0
            while not work.done():
                self.part.open("fragment-busy").close()
                count = group.read()[RENDER]
                self.assertBetween(last, count, self.part.expected()[RENDER])
                last = count
            work.result()
        self.part.finish(jobs(1))
        self.assertEqual(group.read(), {**self.part.expected(), LOST: 0})

    def test_the_driver_unloads_with_events_open(self):
        group = self.watch(self.part)
        write(self.part.power, "on")
        self.part.do(jobs(5))
        expected = self.part.expected()
        rmmod("model_push")
        self.assertEqual(group.read(), {**expected, LOST: 1})
