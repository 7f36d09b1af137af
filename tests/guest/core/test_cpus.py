# SPDX-License-Identifier: GPL-2.0
"""Reads from other CPUs than the owner, and recordings while the owner changes."""

import concurrent.futures
import contextlib
import itertools

from harness import perf
from harness.bpf import EventReader
from harness.case import MS, modprobe, quick, run, wait_until, write
from harness.pmu import (FORMAT_GROUP, SAMPLE_CPU, SW_CPU_CLOCK, TYPE_SOFTWARE, Event, calls_to_cpu,
                         on_cpu)
from harness.ring import Ring
from harness.sim import RENDER, SimCase

CPU1_ONLINE = "/sys/devices/system/cpu/cpu1/online"
READS = 2000


class OtherCpus(SimCase):
    # The debug kernel's two CPUs are in different packages.
    kernels = ("6.1", "6.12", "6.12-rt", "newest", "arm64")
    quick_kernels = ("6.12",)

    def calls_for(self, read, reader=1):
        before = calls_to_cpu(1 - reader)
        with on_cpu(reader):
            for _ in range(READS):
                read()
        return calls_to_cpu(1 - reader) - before

    def test_a_read_does_not_interrupt_the_owner(self):
        self.load_sim()
        event, group = self.keep(self.sim.open(RENDER)), self.keep(self.sim.group())
        clock = self.keep(Event(TYPE_SOFTWARE, SW_CPU_CLOCK, cpu=0))
        self.assertGreater(self.calls_for(clock.read), READS // 2)
        # The rest of the system makes a few calls of its own.
        self.assertLess(self.calls_for(event.read), READS // 20)
        self.assertLess(self.calls_for(group.read), READS // 20)

        self.sim.run(RENDER, 5 * MS, 5)
        with on_cpu(1):
            self.assertTicks(event.read(), 5 * MS)
            self.assertTicks(group.read()[RENDER], 5 * MS)

    def test_a_member_that_needs_its_cpu_is_read_there_after_a_move(self):
        self.addCleanup(write, CPU1_ONLINE, 1)
        modprobe("gpu_pmu", cpu=1)
        self.load_sim()
        leader = self.keep(self.sim.open(RENDER, read_format=FORMAT_GROUP))
        self.keep(Event(TYPE_SOFTWARE, SW_CPU_CLOCK, cpu=1, group=leader))
        write(CPU1_ONLINE, 0)
        write(CPU1_ONLINE, 1)
        self.assertGreater(self.calls_for(leader.words, reader=0), READS // 2)


class Bpf(SimCase):
    # On Linux 6.1, perf lets BPF read an event only on the event's own CPU.
    kernels = ("6.12", "6.12-rt", "newest", "arm64")
    quick_kernels = ("6.12",)

    def test_reads_that_race_the_owner_lose_and_double_nothing(self):
        self.load_sim()
        event, other = self.keep(self.sim.open(RENDER)), self.keep(self.sim.open(RENDER))
        reader = self.keep(EventReader(event))

        def disturb():
            with on_cpu(0):
                for _ in range(1000):
                    # perf takes all events off the PMU for this, and adds them back.
                    other.disable()
                    other.enable()
                    event.read()

        with contextlib.closing(self.sim.load()), on_cpu(1):
            with concurrent.futures.ThreadPoolExecutor(1) as pool:
                owner, counts = pool.submit(disturb), []
                while not owner.done():
                    counts.append(reader.read())
                owner.result()
        self.assertEqual(counts, sorted(counts))
        self.assertGreater(len(set(counts)), 1)
        with on_cpu(1):
            self.assertTicks(reader.read(), self.sim.truth()[RENDER])


class Recordings(SimCase):
    """Two CPUs must never write one ring buffer."""

    def setUp(self):
        super().setUp()
        self.addCleanup(write, CPU1_ONLINE, 1)
        modprobe("gpu_pmu", cpu=1)

    def test_a_recording_goes_on_when_the_preferred_cpu_returns(self):
        write(CPU1_ONLINE, 0)
        self.load_sim()
        self.keep(self.sim.load())
        path = perf.record(f"cpu-clock,{self.sim.name}/{RENDER}/",
                           f"{perf.echo(1, CPU1_ONLINE)}; cat {self.sim.path}/cpumask >/tmp/owner;"
                           "sleep 0.5; python3 -Sc 'import time; print(time.monotonic())' "
                           ">/tmp/late; sleep 0.5", "-F", 1000, "-k", "CLOCK_MONOTONIC")
        owner, late = run("cat", "/tmp/owner", "/tmp/late").stdout.split()
        self.assertEqual(owner, "0")

        samples = map(str.split, run("perf", "script", "-i", path, "-F", "time,event")
                      .stdout.splitlines())
        recent = {event.rstrip(":") for at, event in samples if float(at[:-1]) > float(late)}
        self.assertEqual(recent, {"cpu-clock", f"{self.sim.name}/{RENDER}/"})
        wait_until(lambda: self.sim["cpumask"] == "1", "the owner to return after the recording")

    @quick("6.12")
    def test_a_buffer_changes_hands_at_once_when_its_cpu_goes_and_returns(self):
        # Each further partition with an event lengthens the time that the move takes.
        sims = self.load_sim(partitions=8)
        for sim in sims:
            self.keep(sim.open(RENDER))
        self.keep(sims[0].load())
        self.keep(sims[-1].load())
        options = {"sample_type": SAMPLE_CPU, "period": MS}
        stays = self.keep(Event(TYPE_SOFTWARE, SW_CPU_CLOCK, cpu=1, **options))
        ring = self.keep(Ring(stays))

        for sim in (sims[0], sims[-1]):
            leader = self.keep(Event(TYPE_SOFTWARE, SW_CPU_CLOCK, cpu=1, **options))
            lost = self.keep(sim.open("lost-samples", group=leader))
            for event in (leader, self.keep(sim.open(RENDER, **options))):
                event.set_output(stays)

        # The ring takes a sample's only word for its period. Here that is the CPU.
        wait_until(ring.samples, "samples")
        write(CPU1_ONLINE, 0)
        wait_until(lambda: ring.samples().count(0) > 20, "samples from the new owner")
        write(CPU1_ONLINE, 1)
        wait_until(lambda: set(ring.samples()[-20:]) == {1}, "samples from the first owner")
        self.assertGreater(lost.read(), 0)
        self.assertEqual([cpu for cpu, _ in itertools.groupby(ring.samples())], [1, 0, 1])
