# SPDX-License-Identifier: GPL-2.0
"""amdgpu's firmware figure, for ROCm's queues and AMD's own scheduler, beside gpu_pmu_sched."""

import errno
import os
import tempfile
import time
from pathlib import Path

from harness import perf
from harness.case import (MS, TOOL_KERNELS, loaded_modules, modprobe, needs_punctual_feeder, quick,
                          read, wait_until, write)
from harness.feeder import Feeder, is_flagged
from harness.pmu import wait_for_pmu
from harness.rocm import SENSORS, Rocm
from harness.sched import ANY, COPY, LOST, RENDER, Gpu, SchedCase
from harness.tool import Records, ToolCase, tool

# What the feeder states. The even release of its counts adds as much again.
DELAY = 250 * MS
STANDING_BY = ("sched", "outstanding", "rocm-queues user-mode-queues direct-ring-submissions")
FED = ("amdgpu-firmware", "sampled", "copy-engines video-engines rocm-in-compute-busy")


def label(pmu):
    return pmu["source"], pmu["method"], " ".join(pmu["unseen"].split())


class RocmCase(SchedCase):
    kernels = TOOL_KERNELS

    def plug(self, followed=True, reads_wake=True, **traits):
        """Returns the scheduler's view of a new GPU, and the firmware's."""
        modprobe("model_sched")
        if followed:
            self.load_sched()
        if "model_rocm" not in loaded_modules():
            self.rocm = Rocm(reads_wake)
        device = Gpu("amdgpu")
        return device, self.rocm.add(device.name, **traits)

    def feed(self, gpu):
        modprobe("gpu_pmu_feed")
        self.feeder = self.keep(Feeder())
        return wait_for_pmu(gpu.name)

    def watch(self, pmu):
        """Opens busy time, and returns lost-samples."""
        self.keep(pmu.open(RENDER))
        return self.keep(pmu.open(LOST))

    def wait_for_label(self, pmu, expected):
        wait_until(lambda: label(pmu) == expected, expected)

    def wait_for_trust(self, lost):
        wait_until(lambda: not is_flagged(lost, 0.1), "an interval without a flag")

    def assertStatReads(self, pmu, percent):
        """perf stat, around a load that is already running and that no stall has flagged."""
        events = [f"{pmu.name}/{event}/" for event in (RENDER, ANY, LOST)]

        def attempt():
            rows = perf.stat_rows(events, "sleep 1.5", "--no-scale")
            return not int(rows[2][0]) and rows
        rows = wait_until(attempt, "perf stat without a flag")
        # lost-samples is never marked, so its time is the whole run's.
        for count, *_ in rows[:2]:
            self.assertAlmostEqual(int(count), int(rows[2][3]) * percent / 100,
                                   delta=DELAY * percent / 100)


class Quick(RocmCase):
    quick_kernels = ("6.12",)

    @needs_punctual_feeder
    def test_it_takes_over_only_on_the_gpu_that_has_a_queue(self):
        (device, gpu), (_, other) = self.plug(), self.plug()
        pmu, other_pmu = self.feed(gpu), wait_for_pmu(other.name)
        self.assertEqual(label(pmu), STANDING_BY)
        lost, other_lost = self.watch(pmu), self.watch(other_pmu)
        process = self.rocm.start(1234)
        time.sleep(0.5)
        self.assertEqual((label(pmu), lost.read(), gpu.truth()["reads"]), (STANDING_BY, 0, 0))

        process.add_queue(gpu)
        gpu.load(60)
        wait_until(lambda: (label(pmu), pmu["delay_ns"]) == (FED, str(2 * DELAY)),
                   "the feeder's label and delay")
        self.assertTrue(lost.read(), "the work before the takeover is not counted")
        self.assertStatReads(pmu, 60)
        self.assertEqual((label(other_pmu), other_lost.read(), other.truth()["reads"]),
                         (STANDING_BY, 0, 0))

        process.close()
        self.wait_for_label(pmu, STANDING_BY)
        self.assertRecovered(self.meter(device), self.client(device))


class BesideTheScheduler(RocmCase):
    def test_standing_by_flags_nothing_and_lets_the_gpu_sleep(self):
        device, gpu = self.plug()
        pmu = self.feed(gpu)
        client, meter = self.client(device), self.meter(device)
        for _ in range(10):
            client.run(0, 60 * MS)
        self.assertRight(meter)
        pmu.wait_for_state("suspended")
        self.assertEqual((pmu["delay_ns"], gpu.truth()["reads"]), ("0", 0))
        # Neither its death nor its return concerns the scheduler's counts.
        self.feeder.close()
        self.feed(gpu)
        client.run(0, 300 * MS)
        self.assertRight(meter)

    def test_a_queue_in_a_further_context_is_found(self):
        _, gpu = self.plug()
        pmu = self.feed(gpu)
        self.watch(pmu)
        self.rocm.start(1234).add_context().add_queue(gpu)
        self.wait_for_label(pmu, FED)

    @needs_punctual_feeder
    def test_a_process_from_before_the_open_counts_from_the_start(self):
        _, gpu = self.plug()
        self.rocm.start(1234, queues=[gpu])
        gpu.load(100)
        pmu = self.feed(gpu)
        self.assertStatReads(pmu, 100)
        self.wait_for_label(pmu, STANDING_BY)

    @quick("6.12")
    @needs_punctual_feeder
    def test_graphics_is_not_counted_twice_and_copies_stay_with_the_scheduler(self):
        device, gpu = self.plug()
        self.rocm.start(1234, queues=[gpu])
        gpu.load(30)
        pmu, client = self.feed(gpu), self.client(device)
        copies = self.keep(pmu.open(COPY))
        client.hold("gfx")
        self.addCleanup(client.release)
        client.run("sdma0", 20 * MS)
        self.assertStatReads(pmu, 30)
        self.assertGreaterEqual(copies.read(), 20 * MS)

    def test_without_the_firmware_rocm_is_unseen_again(self):
        _, gpu = self.plug()
        self.rocm.start(1234, queues=[gpu])
        pmu = self.feed(gpu)
        lost = self.watch(pmu)
        for fault, cause in ((lambda: gpu.fail(errno.EPERM), os.strerror(errno.EPERM)),
                             (lambda: gpu.load(65535), "holds no percentage")):
            self.wait_for_label(pmu, FED)
            before = lost.read()
            fault()
            self.feeder.wait_for_message(cause)
            self.wait_for_label(pmu, STANDING_BY)
            self.assertGreater(lost.read(), before)
            gpu.fail(0)
            gpu.load(0)
        self.wait_for_label(pmu, FED)
        self.feeder.close()
        self.wait_for_label(pmu, STANDING_BY)


class Alone(RocmCase):
    @quick("6.12")
    @needs_punctual_feeder
    def test_amds_own_scheduler(self):
        self.rocm = Rocm()
        modprobe("model_amd_packaged")
        gpu = self.rocm.add("amdgpu.0")
        self.assertIn("'gpu-pmu feed' is not running", tool("load", check=False).stdout)
        self.assertLessEqual({"gpu_pmu_sched", "gpu_pmu_feed"}, set(loaded_modules()))
        pmu = self.feed(gpu)
        self.assertEqual((label(pmu), gpu.truth()["reads"]), (FED, 0))
        gpu.load(45)
        self.assertStatReads(pmu, 45)

    def test_it_gives_way_when_the_scheduler_is_followed_after_all(self):
        _, gpu = self.plug(followed=False)
        pmu = self.feed(gpu)
        self.keep(pmu.open(RENDER))
        self.assertEqual(label(pmu), FED)
        self.load_sched()
        self.wait_for_label(pmu, STANDING_BY)

    def sleepy_gpu(self):
        _, gpu = self.plug(followed=False)
        pmu = self.feed(gpu)
        wait_until(lambda: read(gpu.sysfs / "power/runtime_status") == "suspended", "a suspend")
        write(gpu.sysfs / "power/autosuspend_delay_ms", 2000)
        return gpu, pmu, self.watch(pmu)

    @needs_punctual_feeder
    def test_an_idle_gpu_gets_a_flagged_rest_and_a_suspended_one_no_query(self):
        gpu, pmu, lost = self.sleepy_gpu()
        self.wait_for_trust(lost)
        self.assertEqual((pmu["state"], gpu.truth()["reads"]), ("suspended", 0))

        gpu.hold()
        gpu.load(50)
        self.assertStatReads(pmu, 50)
        gpu.load(0)

        def rests():
            truth = gpu.truth()
            return truth["time"] - truth["last-read"] > 2000 * MS and is_flagged(lost)
        wait_until(rests, "a rest that outlasts the idle timer")

        gpu.hold(False)
        pmu.wait_for_state("suspended")
        self.wait_for_trust(lost)
        self.assertEqual(gpu.truth()["suspended-reads"], 0)

    def test_retries_do_not_keep_it_awake(self):
        gpu, pmu, _ = self.sleepy_gpu()
        gpu.load(65535)
        gpu.hold()
        self.feeder.wait_for_message("holds no percentage")
        gpu.hold(False)
        pmu.wait_for_state("suspended")


class Precise(RocmCase, ToolCase):
    """On a clock that counts instructions, no stall can mark a row."""

    kernels = ("6.12",)
    vm_options = ("--icount",)

    def perf_stat(self, work, *options):
        session = self.keep(perf.Session(["perf", "stat", "-x,", *options, "-e",
                                          f"gpu_pmu/{RENDER}/", "--"]))
        work()
        return perf.rows(session.stop())

    def sleepy_gpu(self, **traits):
        _, gpu = self.plug(followed=False, **traits)
        self.feed(gpu)
        write(gpu.sysfs / "power/autosuspend_delay_ms", 5000)
        return gpu

    def assertCountsBursts(self, gpu, pause):
        """Returns perf's row for three bursts of 3 s."""
        def work():
            for _ in range(3):
                time.sleep(pause)
                gpu.hold()
                gpu.load(100)
                time.sleep(3)
                gpu.load(0)
                gpu.hold(False)
            time.sleep(1)

        row, = self.perf_stat(work, "--no-scale")
        self.assertAlmostEqual(row.count, 9000 * MS, delta=90 * MS)
        return row

    def test_a_read_is_not_tried_while_the_gpu_resumes(self):
        gpu = self.sleepy_gpu(reads_wake=False)
        gpu.set_transitions(resume_ms=300, suspend_ms=100)
        self.assertCountsBursts(gpu, pause=10)
        self.assertEqual(self.feeder.messages(), [])

    def test_rests_become_rare_if_the_gpu_does_not_suspend_and_return_if_it_does(self):
        gpu = self.sleepy_gpu()
        gpu.connect_monitor()
        row, = self.perf_stat(lambda: time.sleep(10))
        self.assertLess(row.share, 50)
        self.assertGreater(self.assertCountsBursts(gpu, pause=3).share, 99.8)

        gpu.connect_monitor(False)
        self.perf_stat(lambda: wait_for_pmu(gpu.name).wait_for_state("suspended"))
        self.assertCountsBursts(gpu, pause=10)

    def test_a_gpu_with_a_display_that_is_on_gets_no_rest_at_all(self):
        gpu = self.sleepy_gpu()
        gpu.connect_monitor()
        connector = Path(tempfile.mkdtemp()) / "card0/card0-DP-1"
        connector.mkdir(parents=True)
        (connector / "enabled").write_text("enabled\n")
        (connector / "dpms").write_text("On\n")
        self.cover(gpu.sysfs / "drm", connector.parents[1])
        self.assertGreater(self.assertCountsBursts(gpu, pause=3).share, 99.8)

        (connector / "dpms").write_text("Off\n")
        gpu.connect_monitor(False)
        self.perf_stat(lambda: wait_for_pmu(gpu.name).wait_for_state("suspended"))

    def test_a_load_that_idle_queues_may_have_pinned_is_marked(self):
        _, gpu = self.plug(queues_pin_load=True)
        self.feed(gpu)
        self.rocm.start(1234, queues=[gpu])
        for load, memory, marked in ((10, 0, True), (100, 30, False)):
            gpu.load(load, memory)
            rows = self.perf_stat(lambda: time.sleep(2.2), "-I", "500")[1:4]
            self.assertEqual([row.marked for row in rows], [marked] * 3)
            for row in rows:
                self.assertAlmostEqual(row.count, 500 * MS, delta=10 * MS)

    def test_a_new_queue_is_noticed_within_a_period(self):
        _, gpu = self.plug()
        self.feed(gpu)
        processes = []
        for phase in range(5):
            def work():
                time.sleep(0.5 + phase * 0.04)
                processes.append(self.rocm.start(1234, queues=[gpu]))
                gpu.load(100)
                time.sleep(0.025)

            row, = self.perf_stat(work)
            processes.pop().close()
            self.assertTrue(row.marked, row)


class Tools(RocmCase):
    kernels = ("6.12",)

    @quick("6.12")
    def test_load_wants_the_feeder_only_where_rocm_can_run(self):
        modprobe("model_sched")
        Gpu("amdgpu")
        tool("load")
        self.assertNotIn("gpu_pmu_feed", loaded_modules())
        Rocm()
        self.assertRegex(tool("load").stdout, "not fed +'gpu-pmu feed' is not running")
        self.assertIn("gpu_pmu_feed", loaded_modules())

    def test_top_shows_sensors_and_rocms_processes_and_doctor_gives_no_verdict(self):
        _, gpu = self.plug()
        self.rocm.start(1)
        self.rocm.start(os.getpid(), queues=[gpu, gpu])
        gpu.load(60)
        self.feed(gpu)
        top = self.keep(Records("--interval", 0.3))
        row, = top.until(lambda record: record["partitions"][0]["processes"])
        top.close()
        self.assertEqual([(each["pid"], each["percent"]) for each in row["processes"]],
                         [(os.getpid(), None)])
        self.assertEqual((row["clock_hertz"], row["memory_used_bytes"]),
                         (SENSORS["hwmon/hwmon0/freq1_input"], SENSORS["mem_info_vram_used"]))
        self.assertRegex(tool("doctor").stdout,
                         r"firmware +load +60.0 %\n  verdict: none: ours is made from that figure")
