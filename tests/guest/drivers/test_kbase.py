# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu feed on the stand-in for Arm's unpatched driver.

A guest that stalls makes the feeder late, which raises lost-samples but loses no count. So
counts are compared exactly, and what the feeder itself flags is checked through --print.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness import kbase, perf
from harness.case import (MS, TOOL_KERNELS, GuestCase, loaded_modules, modprobe, quick, rmmod, run,
                          since, wait_until, write)
from harness.feeder import (DELAY, LOST, Feeder, Printer, clean_intervals, fed_pmu, is_flagged,
                            wait_for_trust)
from harness.kbase import BUSES, FRAGMENT_SLOT, MEMORY_SYSTEM, SLOTS, VERTEX_SLOT, Kbase, Profiler
from harness.manual import Terminal, perf_rows
from harness.pmu import attached_pmus
from harness.stalls import need_time_below, repeat_if_slow, repeat_if_stalled
from harness.tool import NOBODY, Failures, tool

RENDER, READ = "render-group-busy", "memory-read-bytes"
QUEUES = ("fragment-busy", "geometry-busy", "compute-busy")
BYTES = [f"{bus}-bytes" for bus in BUSES]
TRAFFIC = BYTES + [f"{bus}-beats" for bus in BUSES]


def settle(gpu):
    """Waits out delay_ns, and any stall. The feeder writes one sample before it takes the next."""
    time.sleep(DELAY / 1e9)
    gpu.wait_for_more("samples", 2)


def settle_in_shell(gpu):
    samples = f"$(sed -n 's/^samples //p' {gpu.files}/truth)"
    return (f"sleep {DELAY / 1e9}; goal=$(({samples} + 2)); "
            f"until [ {samples} -ge $goal ]; do sleep 0.01; done")


def bytes_of(gpu, truth=None):
    return {event: count for event, count in gpu.traffic(truth).items() if event in BYTES}


class KbaseCase(Failures, GuestCase):
    kernels = ("6.12",)
    devfreq = False

    def setUp(self):
        super().setUp()
        self.kbase = self.keep(Kbase(devfreq=self.devfreq))

    def feed(self):
        modprobe("gpu_pmu_feed")
        feeder = self.keep(Feeder())
        # Not even SIGKILL ends a wait for the arbiter.
        self.addCleanup(self.kbase.close)
        return feeder

    def printer(self):
        return self.keep(Printer())

    def watch(self, gpu, *events):
        """Returns the events, each opened by itself, once the feeder counts."""
        pmu = fed_pmu(gpu.name)
        opened = [self.keep(pmu.open(event)) for event in events]
        settle(gpu)
        return opened

    def assertExact(self, gpu, event):
        before, count = gpu.truth(), event.read()
        gpu.run(3, 5 * MS)
        settle(gpu)
        self.assertEqual(event.read() - count, gpu.traffic(since(gpu.truth(), before))[READ])

    def assertPerfIsExact(self, gpu):
        fed_pmu(gpu.name)
        counts = perf.stat(BYTES, f"{settle_in_shell(gpu)}; {gpu.shell(5, 4 * MS)}; "
                                  f"{settle_in_shell(gpu)}")
        self.assertEqual(counts, bytes_of(gpu))
        self.assertTrue(all(counts.values()))


class CrossBuilt(KbaseCase):
    """A test on the host builds the programs in $PROGRAMS for arm64, and runs this class."""

    kernels = ()

    def test_busybox_and_a_static_feeder_in_a_root_without_libraries(self):
        gpu = self.kbase.plug(cores=0b11, slices=2)
        root = Path(tempfile.mkdtemp())
        shutil.copy(shutil.which("busybox"), root)
        shutil.copy(Path(os.environ["PROGRAMS"]) / "static/gpu-pmu-feed", root)
        for directory in ("proc", "sys", "dev", "lib/modules"):
            (root / directory).mkdir(parents=True)
            run("mount", "--bind", f"/{directory}", root / directory)
            self.addCleanup(run, "umount", "--lazy", root / directory)
        board = self.enterContext(subprocess.Popen(
            ["/busybox", "sh", "-ec", "/busybox modprobe gpu_pmu_feed; exec /gpu-pmu-feed"],
            preexec_fn=lambda: os.chroot(root)))
        self.addCleanup(board.kill)
        self.assertPerfIsExact(gpu)

    def test_the_whole_tool(self):
        gpu = self.kbase.plug()
        programs = Path(os.environ["PROGRAMS"])
        report = run(programs / "whole/gpu-pmu", "stat", "--json", "--", "sh", "-ec",
                     gpu.shell(5, 4 * MS),
                     env={**os.environ, "LD_LIBRARY_PATH": str(programs / "libraries")}).stderr
        self.assertEqual(json.loads(report)["partitions"][0]["memory_read_bytes"],
                         bytes_of(gpu)[READ])


class BoardGuide(KbaseCase):
    """A test on the host fills $BOARD_ROOT as the guide says, and runs this class."""

    kernels = ()

    def test_busybox_init_starts_what_perf_needs(self):
        terminal = Terminal(self, "Documentation/guides/board.rst", "perf stat")
        gpu = self.kbase.plug(cores=0b11, slices=2)
        root = Path(tempfile.mkdtemp())
        shutil.copytree(os.environ["BOARD_ROOT"], root, dirs_exist_ok=True)
        for directory in "sbin", "etc", "proc", "sys", "dev":
            (root / directory).mkdir()
        for program in "init", "depmod", "modprobe":
            shutil.copy(shutil.which("busybox"), root / "sbin" / program)
        (root / "etc/inittab").write_text(terminal.page.block("::respawn"))
        for directory in "proc", "sys", "dev":
            run("mount", "--bind", f"/{directory}", root / directory)
            self.addCleanup(run, "umount", "--lazy", root / directory)
        board = self.enterContext(subprocess.Popen(
            ["unshare", "--pid", "--kill-child", f"--root={root}", "/sbin/init"]))
        self.addCleanup(board.kill)

        fed_pmu(gpu.name)
        terminal.write_game(f"{settle_in_shell(gpu)}; {gpu.shell(5, 4 * MS)}; "
                            f"{settle_in_shell(gpu)}")
        counts = dict(perf_rows(terminal.type("perf stat").stderr))
        self.assertEqual(counts[f"gpu_pmu/{READ}"], bytes_of(gpu)[READ])
        truth = gpu.truth()
        self.assertEqual(truth["busy-ns"], 5 * 4 * MS)
        self.assertBetween(truth["busy-least-ns"], counts[f"gpu_pmu/{RENDER}"],
                           truth["busy-most-ns"])


class Board(KbaseCase):
    """These roots have gpu-pmu-feed, and not the tool or its libraries."""

    kernels = ("6.12", "newest", "arm64")

    def test_perf_gives_the_bytes_exactly(self):
        gpu = self.kbase.plug(cores=0b11, slices=2)
        self.feed()
        self.assertPerfIsExact(gpu)

    @quick("6.12")
    def test_a_feed_that_could_not_be_opened_is_tried_again(self):
        gpu = self.kbase.plug()
        first, second = self.feed(), self.feed()
        second.wait_for_message(f"{gpu.name}: partition 0 has another feeder")
        (read,) = self.watch(gpu, READ)
        self.assertExact(gpu, read)
        first.stop()
        fed_pmu(gpu.name)
        settle(gpu)
        self.assertExact(gpu, read)
        self.assertEqual(len(second.messages()), 1)


class PartitionsCase(KbaseCase):
    """A G78AE, with busy time from gpu_pmu_kbase and buses from the feeder."""

    kernels = TOOL_KERNELS

    def start(self, count):
        self.gpus = [self.kbase.plug(cores=cores, slices=slices)
                     for cores, slices in ((0b1101, 2), (0b10, 1), (0xf0, 4), (0b1, 1))[:count]]
        modprobe("gpu_pmu_kbase")
        self.feeder = self.feed()
        self.pmus = [fed_pmu(gpu.name) for gpu in self.gpus]


class Partitions(PartitionsCase):
    quick_kernels = ("6.12",)

    def test_four_partitions_two_perf_readers_and_a_profiler(self):
        self.start(4)
        self.assertEqual(len(attached_pmus()), 4)
        for pmu in self.pmus:
            self.assertLessEqual({RENDER, *TRAFFIC}, pmu.events())
            self.assertEqual((pmu["method"], int(pmu["delay_ns"])), ("outstanding", DELAY))

        # The last one stays idle, and the third moves more than 32 bits of beats.
        one, two, three, _ = self.gpus
        work = (one.shell(10, 2 * MS, FRAGMENT_SLOT), two.shell(3, 17 * MS),
                three.shell(1, 40 * MS, beats=dict.fromkeys(BUSES, 2**32 + 5)))
        events = [f"{pmu.name}/{event}/" for pmu in self.pmus for event in (RENDER, *TRAFFIC)]
        profiler = self.keep(Profiler(two, counters={MEMORY_SYSTEM: [32]}))
        total = self.keep(perf.Session(perf.stat_command([f"gpu_pmu/{RENDER}/,gpu_pmu/{READ}/"])))
        for gpu in self.gpus:
            settle(gpu)
        rows = perf.stat_rows(events, ";".join((*work, *map(settle_in_shell, self.gpus[:3]))),
                              "--no-scale")
        counts = {row[2]: int(row[0]) for row in rows}

        truths = [gpu.truth() for gpu in self.gpus]
        self.assertEqual([truth["busy-ns"] for truth in truths], [20 * MS, 51 * MS, 40 * MS, 0])
        for gpu, pmu, truth in zip(self.gpus, self.pmus, truths):
            self.assertEqual({event: counts[f"{pmu.name}/{event}/"] for event in TRAFFIC},
                             gpu.traffic())
            self.assertBetween(truth["busy-least-ns"], counts[f"{pmu.name}/{RENDER}/"],
                               truth["busy-most-ns"])
            self.assertEqual((truth["misuses"], truth["contexts"]), (0, 0))
        self.assertEqual(total.counts(),
                         [sum(counts[f"{pmu.name}/{event}/"] for pmu in self.pmus)
                          for event in (RENDER, READ)])
        self.assertEqual(profiler.sample().sum(MEMORY_SYSTEM, 32), truths[1]["memory-read-beats"])
        self.assertEqual(self.feeder.messages(), [])

    def test_an_idle_gpu_is_woken_only_by_the_first_open_and_the_last_close(self):
        self.start(1)
        gpu, pmu = self.gpus[0], self.pmus[0]
        self.assertEqual(gpu.truth()["power-ons"], 0)
        first, = self.watch(gpu, READ)
        gpu.wait_for("powered", 0)
        with contextlib.closing(pmu.group(RENDER, *BYTES)) as second:
            gpu.wait_for_more("samples", 20)
            self.assertEqual(set(second.read().values()), {0})
        self.assertEqual((gpu.truth()["power-ons"], gpu.truth()["powered"]), (1, 0))

        first.close()
        gpu.wait_for("readers", 0)
        self.feeder.wait_until_asleep()
        before, wakeups = gpu.truth(), self.feeder.wakeups()
        write(gpu.sysfs / "uevent", "change")
        time.sleep(0.2)
        self.assertEqual((self.feeder.wakeups(), gpu.truth()["samples"]),
                         (wakeups, before["samples"]))
        self.assertEqual((gpu.truth()["power-ons"], before["open-nodes"]), (2, 0))

    def test_a_killed_feeder_flags_every_interval_until_it_is_back(self):
        self.start(1)
        gpu, pmu = self.gpus[0], self.pmus[0]
        read, lost = self.watch(gpu, READ, LOST)
        wait_for_trust(lost)
        self.feeder.stop(signal.SIGKILL)
        gpu.run()
        late = self.keep(pmu.open(LOST))
        self.assertEqual([is_flagged(event) for event in (lost, late) * 5], [True] * 10)

        self.feed()
        wait_for_trust(lost)
        self.assertExact(gpu, read)
        self.assertEqual([found.name for found in attached_pmus()], [pmu.name])


class Sampling(PartitionsCase):
    def test_perf_record_beside_a_busy_neighbour(self):
        self.start(2)
        gpu, neighbour = self.gpus
        neighbour.hold()
        self.keep(self.pmus[1].open(READ))
        work = gpu.shell(4, 10 * MS, beats={"memory-read": 1000})
        path = perf.record(f"{self.pmus[0].name}/{READ}/",
                           f"{work}; {settle_in_shell(gpu)}; {settle_in_shell(gpu)}", "-c", 16_000)
        self.assertEqual(gpu.traffic()[READ], 64_000)
        self.assertEqual([period for *_, period in perf.samples(path)], [16_000] * 4)


class Lifetime(KbaseCase):
    kernels = TOOL_KERNELS

    def test_work_that_is_already_running(self):
        gpu = self.kbase.plug()
        self.feed()
        pmu = fed_pmu(gpu.name)
        gpu.hold()
        gpu.wait_for_more("busy-ns", 50 * MS)
        earliest = gpu.traffic()[READ]
        event = self.keep(pmu.open(READ))
        settle(gpu)
        latest = gpu.traffic()[READ]
        gpu.wait_for_more("busy-ns", 50 * MS)
        gpu.do(f"finish {VERTEX_SLOT}")
        settle(gpu)
        self.assertBetween(earliest, gpu.traffic()[READ] - event.read(), latest)

    def test_suspended_time_without_a_source_in_the_kernel(self):
        gpu = self.kbase.plug(**kbase.G610)
        self.feed()
        asleep, = self.watch(gpu, "suspended-time")
        fed_pmu(gpu.name).wait_for_state("suspended")
        before = asleep.read()
        time.sleep(0.1)
        self.assertGreaterEqual(asleep.read() - before, 100 * MS)
        gpu.keep_awake()
        fed_pmu(gpu.name).wait_for_state("active")
        before = asleep.read()
        settle(gpu)
        self.assertEqual(asleep.read(), before)

    def test_a_stopped_feeder_is_flagged_and_loses_nothing(self):
        gpu = self.kbase.plug(**kbase.G610)
        gpu.keep_awake()
        feeder = self.feed()
        read, busy, lost = self.watch(gpu, READ, RENDER, LOST)
        feeder.process.send_signal(signal.SIGSTOP)
        gpu.run(1, 300 * MS)
        wait_until(lambda: is_flagged(lost), "the silence to be noticed")
        feeder.process.send_signal(signal.SIGCONT)
        settle(gpu)
        wait_for_trust(lost)
        self.assertEqual(read.read(), gpu.traffic()[READ])
        self.assertAlmostEqual(busy.read(), 300 * MS, delta=1000)

    def test_a_feeder_that_is_held_up_after_each_sample_is_flagged_throughout(self):
        gpu = self.kbase.plug(**kbase.G610)
        feeder = self.feed()
        read, lost = self.watch(gpu, READ, LOST)
        with feeder.held_up(DELAY // 2) as writes:
            self.assertEqual(clean_intervals(lost.read, writes), 0)
            before, count = gpu.truth(), read.read()
            gpu.run(3, 5 * MS)
            # A feeder that is held up keeps no promise of when its counts arrive.
            moved = gpu.traffic(since(gpu.truth(), before))[READ]
            wait_until(lambda: read.read() - count >= moved, "the late counts")
        wait_for_trust(lost)
        self.assertEqual((read.read() - count, moved > 0), (moved, True))

    def test_gpus_come_and_go_and_the_driver_unloads(self):
        feeder = self.feed()
        gpu = self.kbase.plug()
        pmu = fed_pmu(gpu.name)
        for _ in range(5):
            gpu.unbind()
            gpu.bind()
        read, = self.watch(gpu, READ)
        self.assertExact(gpu, read)
        read.close()
        gpu.wait_for("readers", 0)
        feeder.wait_until_asleep()
        rmmod("model_kbase")
        pmu.wait_for_state("detached")
        self.assertEqual(feeder.stop().returncode, 0)

    @repeat_if_slow
    def test_the_reader_is_closed_before_an_unbind_frees_it(self):
        gpu, other = self.kbase.plug(), self.kbase.plug()
        self.feed()
        (read, lost), (undisturbed,) = self.watch(gpu, READ, LOST), self.watch(other, READ)
        began = time.monotonic()
        gpu.unbind()
        # The unbind waits for the feeder, but gives up on one that stalls.
        need_time_below(0.9, began)
        truth = gpu.truth()
        self.assertEqual((truth["unbinds-with-reader"], truth["calls-after-unbind"]), (0, 0))
        self.assertTrue(is_flagged(lost))
        self.assertExact(other, undisturbed)

        gpu.bind()
        wait_for_trust(lost)
        self.assertExact(gpu, read)


class Arbiter(KbaseCase):
    def test_a_set_up_that_blocks_holds_up_no_other_partition(self):
        waiting, other = self.kbase.plug(granted=False), self.kbase.plug()
        self.feed()
        pmu = fed_pmu(waiting.name)
        read, lost = (self.keep(pmu.open(event)) for event in (READ, LOST))
        waiting.wait_for("waiting-setups", 1)
        self.assertExact(other, *self.watch(other, READ))
        self.assertTrue(is_flagged(lost))

        waiting.give()
        wait_for_trust(lost)
        self.assertExact(waiting, read)

    def test_a_stuck_thread_does_not_keep_the_others_readers_open(self):
        waiting, other = self.kbase.plug(granted=False), self.kbase.plug()
        feeder = self.feed()
        self.keep(fed_pmu(waiting.name).open(READ))
        self.watch(other, READ)
        waiting.wait_for("waiting-setups", 1)
        feeder.process.terminate()
        other.wait_for("readers", 0)
        feeder.wait_for_message(f"{waiting.name}: its thread is stuck")

    @quick("6.12")
    def test_an_orderly_change_of_grant_loses_nothing(self):
        gpu = self.kbase.plug()
        printer = self.printer()
        printer.catch_up(gpu.name)
        gpu.do(kbase.jobs(2, 100 * MS))
        gpu.wait_for_more("busy-ns", 1)
        gpu.do("take")
        printer.catch_up(gpu.name)
        gpu.give(cores=0b1110_0010, slices=4)
        gpu.wait_for("jobs", 0)
        self.assertEqual(printer.take(gpu.name), (bytes_of(gpu), set()))
        self.assertEqual(gpu.truth()["setups"], 1)

    def test_a_gpu_that_is_taken_by_force_is_flagged(self):
        gpu = self.kbase.plug()
        printer = self.printer()
        gpu.hold()
        printer.catch_up(gpu.name)
        self.assertEqual(printer.take(gpu.name)[1], set())
        gpu.do("seize")
        self.assertEqual(printer.take(gpu.name)[1], {"lost"})

    @repeat_if_stalled(50 * MS)
    def test_so_is_one_that_powered_up_during_the_last_sample(self):
        """A stall lets the arbiter come before the feeder's second sample, which is unseen."""
        gpu = self.kbase.plug()
        printer = self.printer()
        self.assertIn("work-cut-off-by-arbiter", printer.description(gpu.name)["unseen"])
        with printer.held_up(1000 * MS):
            def next_reading_is_held():
                gpu.wait_for_more("samples", 1)
                time.sleep(0.1)

            next_reading_is_held()
            gpu.hold()
            next_reading_is_held()
            gpu.do("seize")
        self.assertEqual(printer.take(gpu.name)[1], {"lost"})


class Faults(KbaseCase):
    @repeat_if_stalled(500 * MS)
    def test_failed_samples_are_dropped_and_flagged_while_they_last(self):
        """After a stall, the feeder may have replaced its reader before we look."""
        gpu = self.kbase.plug()
        gpu.keep_awake()
        self.feed()
        read, lost = self.watch(gpu, READ, LOST)
        gpu.hold()
        settle(gpu)
        gpu.do("fail", f"finish {VERTEX_SLOT}")
        gpu.wait_for_more("error-samples", 2)
        count, flagged = read.read(), is_flagged(lost)
        gpu.wait_for_more("samples", 5)
        self.assertEqual(read.read(), count)
        self.assertEqual((flagged, gpu.truth()["setups"]), (True, 1))
        # Nothing ends this failure but the last reader's close.
        gpu.wait_for("setups", 2)
        wait_for_trust(lost)
        self.assertExact(gpu, read)

    def test_a_refused_sample_is_reported_and_the_reader_replaced(self):
        gpu = self.kbase.plug()
        printer = self.printer()
        printer.catch_up(gpu.name)
        gpu.do("jam 1")
        printer.until(lambda line: line["blind"] and not line["counts"])
        printer.until(lambda line: not line["blind"])
        printer.take(gpu.name)
        gpu.run()
        self.assertEqual(printer.take(gpu.name), (bytes_of(gpu), set()))
        self.assertRegex("\n".join(printer.messages()), r"\A[^\n]*take a sample.*busy\Z")

    def test_old_releases_and_unknown_gpus_get_a_message_and_no_pmu(self):
        causes = [(self.kbase.plug(**traits), cause) for traits, cause in (
            ({"release": 35}, "older than r42p0: the interface is 11.33"),
            ({"release": 41}, "older than r42p0: the interface is 11.36"),
            ({**kbase.G610, "release": 41}, "older than r42p0: the interface is 1.16"),
            ({"gpu_id": 0x9e4f0000}, "GPU_ID 0x9e4f0000 are unknown"))]
        self.assertRegex(tool("feed", "--print", check=False).stderr, "no GPU can be fed\n$")
        oldest = self.kbase.plug(release=42)
        feeder = self.feed()
        for gpu, cause in causes:
            self.assertIn(cause, *feeder.wait_for_message(f"{gpu.name}: "))
        self.assertExact(oldest, *self.watch(oldest, READ))
        self.assertEqual([pmu["gpu_device"] for pmu in attached_pmus()], [oldest.name])

    def test_it_needs_the_module_and_root_unless_it_prints(self):
        gpu = self.kbase.plug()
        self.assertFails(tool("feed", check=False), "modprobe gpu_pmu_feed")
        output = tool("feed", "--print", "--duration", 0.1, **NOBODY).stdout
        description, *readings = map(json.loads, output.splitlines())
        self.assertNotIn("gpu_pmu", loaded_modules())
        self.assertEqual((description["device"], description["delay_ns"], description["steps"]),
                         (gpu.name, DELAY // 2, dict.fromkeys(BYTES, 16)))
        self.assertEqual(readings[-1]["counts"], dict.fromkeys(BYTES, 0))
        modprobe("gpu_pmu_feed")
        self.assertFails(tool("feed", check=False, **NOBODY), "only root")


class Products(KbaseCase):
    def test_each_family_through_perf(self):
        self.feed()
        for traits in (kbase.G52, kbase.G72, kbase.G610, kbase.G715, kbase.G725, kbase.G1,
                       {"bus_bits": 64}):
            gpu = self.kbase.plug(**traits, blocked=True)
            gpu.keep_awake()
            is_csf = gpu.traits.gpu_id >> 28 >= 10
            pmu, times = fed_pmu(gpu.name), (RENDER, *QUEUES) if is_csf else ()
            with self.subTest(gpu_id=hex(gpu.traits.gpu_id)):
                self.assertEqual(pmu.events() - {LOST, "resets", "suspended-time"},
                                 {*TRAFFIC, *times})
                work = ";".join(gpu.shell(2, (slot + 1) * 7 * MS, slot) for slot in SLOTS)
                counts = perf.stat([*TRAFFIC, *times],
                                   f"{settle_in_shell(gpu)}; {work}; {settle_in_shell(gpu)}",
                                   pmu.name)
                self.assertEqual({event: counts[event] for event in TRAFFIC}, gpu.traffic())
                # Each sample rounds to a whole cycle.
                for event, kind in zip(times, ("busy", "slot0", "slot1", "slot2")):
                    self.assertAlmostEqual(counts[event], gpu.truth()[f"{kind}-ns"], delta=1000)


class Clock(KbaseCase):
    """On CSF, time comes from cycles."""

    kernels = kbase.DEVFREQ_KERNELS
    devfreq = True

    def start(self, **traits):
        self.gpu = self.kbase.plug(**kbase.G610, **traits)
        self.output = self.printer()
        self.output.catch_up(self.gpu.name)

    def run_job(self):
        """Returns the busy time and the flags of a job of 50 ms."""
        self.output.take(self.gpu.name)
        self.gpu.run(1, 50 * MS)
        counts, flags = self.output.take(self.gpu.name)
        return counts[RENDER], flags

    def assertTimesJob(self):
        self.output.catch_up(self.gpu.name)
        busy, flags = self.run_job()
        self.assertAlmostEqual(busy, 50 * MS, delta=1000)
        self.assertEqual(flags, set())

    def test_without_any_clock_there_is_no_time(self):
        self.start(clocks=0)
        self.assertEqual(set(self.output.description(self.gpu.name)["steps"]), set(BYTES))
        self.output.wait_for_message("no busy time")

    def test_a_front_end_that_lacks_a_counter_gives_no_time(self):
        # The G725 counts the tiler queue's blocked cycles at index 70.
        short, enough = (self.kbase.plug(**kbase.G725, block_values=count) for count in (70, 71))
        printer = self.printer()
        self.assertEqual(set(printer.description(short.name)["steps"]), set(BYTES))
        self.assertEqual(set(printer.description(enough.name)["steps"]), {*BYTES, RENDER, *QUEUES})
        printer.wait_for_message(f"{short.name}: no busy time, as kbase gives too few")
        short.run()
        self.assertEqual(printer.take(short.name), (bytes_of(short), set()))

    def test_work_that_runs_at_the_start_is_not_flagged_without_devfreq(self):
        gpu = self.kbase.plug(**kbase.G610)
        gpu.hold()
        gpu.wait_for_more("busy-ns", 1)
        printer = self.printer()
        printer.catch_up(gpu.name)
        counts, flags = printer.take(gpu.name)
        self.assertEqual(flags, set())
        self.assertGreater(counts[RENDER], 0)

    def test_the_cycle_counter_serves_only_while_the_gpu_stays_on(self):
        def job_is_flagged():
            self.gpu.wait_for("powered", 0)
            busy, flags = self.run_job()
            # Nothing is lost if a sample happens to end between the power-up and the job.
            if not flags:
                self.assertAlmostEqual(busy, 50 * MS, delta=1000)
                return False
            self.assertEqual(flags, {RENDER, "geometry-busy"})
            self.assertLess(busy, 50 * MS)
            return True

        self.start()
        wait_until(job_is_flagged, "a job in the sample of a power-up")
        self.gpu.keep_awake()
        for mhz in (800, 300):
            self.gpu.set_clock(mhz)
            self.assertTimesJob()

    @quick("6.12")
    def test_devfreq_serves_across_power_changes(self):
        self.start(devfreq=True, release=44)
        self.assertEqual(self.output.description(self.gpu.name)["unseen"], "protected-content")
        for mhz in (800, 300):
            self.gpu.wait_for("powered", 0)
            self.gpu.set_clock(mhz)
            self.assertTimesJob()

    def test_a_change_of_rate_within_a_sample_is_flagged(self):
        self.start(devfreq=True, clocks=0)
        self.gpu.hold()
        self.assertEqual(self.output.take(self.gpu.name)[1], set())
        self.gpu.set_clock(700)
        self.assertEqual(self.output.take(self.gpu.name)[1], {RENDER, "geometry-busy"})
