# SPDX-License-Identifier: GPL-2.0
"""The stand-in for Arm's kbase, with none of the product."""

import errno
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import kbase
from harness.case import MS, GuestCase, read, write
from harness.kbase import FRONT_END, MEMORY_SYSTEM, SHADER_CORE, Kbase, Node, Profiler, jobs

TRACING = Path("/sys/kernel/tracing")
START, STOP, SOFT_STOP = 1, 2, 3


def beats(samples, write_counters=(61, 63)):
    places = ((MEMORY_SYSTEM, [32]), (MEMORY_SYSTEM, [47]), (SHADER_CORE, [56]),
              (SHADER_CORE, write_counters), (SHADER_CORE, [58]), (SHADER_CORE, [62]))
    return {bus: sum(sample.sum(block, counter) for sample in samples for counter in counters)
            for bus, (block, counters) in zip(kbase.BUSES, places)}


def beats_in(milliseconds):
    return {bus: rate * milliseconds for bus, rate in kbase.BEATS_PER_MS.items()}


class KbaseModel(GuestCase):
    def setUp(self):
        super().setUp()
        self.kbase = self.keep(Kbase())

    def test_readers_are_independent_and_partitions_apart(self):
        gpu, other = self.kbase.plug(), self.kbase.plug()
        manual, periodic, bystander = (self.keep(Profiler(*arguments))
                                       for arguments in ([gpu], [gpu, MS], [other]))
        gpu.run(5, 2 * MS, kbase.FRAGMENT_SLOT)
        gpu.wait_for_more("overflows", 1)
        sample = manual.sample(tag=7)
        self.assertEqual((beats([sample]), sample.tag), (beats_in(10), 7))
        self.assertEqual([sample.sum(FRONT_END, counter) for counter in (6, 10, 18)],
                         [8_000_000, 8_000_000, 0])
        self.assertEqual([block.instance for block in sample.blocks if block.type == SHADER_CORE
                          and block.state & kbase.UNAVAILABLE], [1, 4, 5, 6, 7])
        samples = periodic.drain()
        self.assertEqual((len(samples), samples[-1].flags), (32, kbase.OVERFLOW))
        self.assertEqual((beats(samples), beats(bystander.drain())), (beats_in(10), beats_in(0)))

    def test_products_and_releases(self):
        for traits, version, fragment, writes in ((kbase.G72, (11, 37), 10, [61]),
                                                  (kbase.G610, (1, 17), 32, [61, 63]),
                                                  (kbase.G725, (1, 17), 48, [61, 63])):
            gpu = self.kbase.plug(**traits, release=42)
            node, csf = self.keep(Node(gpu)), version[0] == 1
            self.assertErrno(errno.EPERM, node.version, not csf)
            self.assertEqual(node.version(csf), version)
            self.assertEqual([node.properties()[key] for key in (55, 25, 15)],
                             [traits["gpu_id"], traits["cores"], traits["slices"]])
            reader = self.keep(Profiler(gpu))
            gpu.run(slot=kbase.FRAGMENT_SLOT)
            sample = reader.sample()
            self.assertEqual((beats([sample], writes), sample.sum(FRONT_END, fragment)),
                             (beats_in(1), 800_000))
            self.assertEqual({block.state for block in sample.blocks}, {0})
        self.assertErrno(errno.EPERM, Profiler, self.kbase.plug(release=35))

    def test_only_the_first_and_last_reader_wake_it(self):
        gpu = self.kbase.plug()
        first = self.keep(Profiler(gpu))
        gpu.wait_for("powered", 0)
        Profiler(gpu).close()
        first.sample()
        sample = first.sample()
        self.assertEqual(({block.state for block in sample.blocks}, sample.clocks),
                         ({kbase.OFF}, (0, 0)))
        self.assertEqual(gpu.truth()["power-ons"], 1)
        first.close()
        self.assertEqual(gpu.truth()["power-ons"], 2)

    def test_a_readers_first_sample_was_off_for_a_time(self):
        gpu = self.kbase.plug(**kbase.G610)
        gpu.keep_awake()
        reader = self.keep(Profiler(gpu))
        # What the front end of Arm's r50p0 gives on its dummy model.
        self.assertEqual([reader.sample().blocks[0].state for _ in range(2)], [0x17, 0x15])

    def test_errors_and_misuse(self):
        gpu = self.kbase.plug()
        gpu.keep_awake()
        reader = self.keep(Profiler(gpu))
        gpu.run(3)
        sample = reader.sample()
        self.assertAlmostEqual(sample.clocks[0], (sample.end - sample.start) * 0.8, delta=1)
        gpu.do("fail")
        gpu.run(1)
        sample = reader.sample()
        self.assertEqual((sample.flags, sample.end, beats([sample])), (kbase.ERROR, 0, beats_in(3)))
        gpu.run(2)
        gpu.do("reset", "jam 1")
        self.assertErrno(errno.EBUSY, reader.request)
        self.assertEqual(beats([reader.sample()]), beats_in(2))
        self.assertErrno(errno.EINVAL, reader.get)

        reader = self.keep(Profiler(gpu))
        reader.request()
        reader.put(0, 0)
        gpu.unbind()
        self.assertErrno(errno.ENODEV, reader.request)
        gpu.bind()
        self.assertEqual(gpu.node, Path("/dev/mali1"))
        self.assertEqual([gpu.truth()[name] for name in
                          ("misuses", "unbinds-with-reader", "calls-after-unbind")], [1, 1, 1])

    def test_the_arbiter(self):
        gpu = self.kbase.plug(granted=False)
        with ThreadPoolExecutor() as pool:
            opening = pool.submit(Profiler, gpu)
            try:
                gpu.wait_for("waiting-setups", 1)
            finally:
                gpu.give(cores=0b11110000)
            reader = self.keep(opening.result())
        for command, kept in (("take", 2), ("seize", 0)):
            gpu.run(2)
            gpu.do(command)
            sample = reader.sample()
            self.assertEqual((beats([sample]), sample.flags), (beats_in(kept), 0))
            gpu.give()

    def test_the_tracepoint(self):
        gpu = self.kbase.plug()
        enable = TRACING / "events/mali/mali_job_slots_event/enable"
        (TRACING / "trace").write_text("")
        write(enable, 1)
        self.addCleanup(write, enable, 0)
        gpu.do(jobs(4, kbase.ENDLESS), "finish 1", "soft-stop 1", "fault 1", "drop 1")
        events = [divmod(int(event), 1 << 24)
                  for event in re.findall(r"gpu=0 event=(\d+)", read(TRACING / "trace"))]
        self.assertEqual(events, [(kind, 1 << 16) for kind in (
            START, START, STOP, START, SOFT_STOP, START, START, STOP, START, START, SOFT_STOP)])
        truth = gpu.truth()
        self.assertBetween(1, truth["slot1-least-ns"], truth["busy-most-ns"])
        gpu.wait_for("powered", 0)


class KbaseModelDevfreq(GuestCase):
    kernels = kbase.DEVFREQ_KERNELS

    def test_devfreq_sets_the_clock(self):
        gpu = self.keep(Kbase(devfreq=True)).plug(**kbase.G610, devfreq=True, clocks=0)
        gpu.set_clock(300)
        gpu.run()
        self.assertEqual(read(gpu.sysfs / "devfreq/mali.0/cur_freq"), "300000000")
        self.assertEqual(gpu.truth()["busy-cycles"], 300_000)
