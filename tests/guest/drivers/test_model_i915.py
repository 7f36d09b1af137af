# SPDX-License-Identifier: GPL-2.0
"""The stand-in for i915 behaves as i915's PMU does, so that tests can rely on it."""

import errno
import time
from pathlib import Path

from harness import i915, perf
from harness.case import (ALL_KERNELS, MS, GuestCase, modprobe, read, rmmod, run, since,
                          wait_until)

GROUPS = ("render-group-busy", "copy-group-busy", "media-group-busy", "any-engine-group-busy")


class ModelI915(GuestCase):
    kernels = tuple(kernel for kernel in ALL_KERNELS if kernel != "arm64")

    def setUp(self):
        super().setUp()
        modprobe("model_i915")

    def plug(self, settings, number=0, **changes):
        gpu = self.keep(i915.Gpu(number, **{**settings, **changes}))
        gpu.bind()
        return gpu

    def test_perf_counts_two_gpus(self):
        first, second = self.plug(i915.METEOR_LAKE), self.plug(i915.DG2, 1)
        rows = perf.stat_rows(["i915/rcs0-busy/", "i915_0101_00_02.0/ccs3-busy/"],
                              f"{first.shell('run', 'rcs0', 7 * MS)};"
                              f"{second.shell('run', 'ccs3', 3 * MS)}")
        self.assertEqual([row[:2] for row in rows], [["7000000", "ns"], ["3000000", "ns"]])
        self.assertEqual(first.own_pmu()["events/rc6-residency-gt1"], "config=0x1000000000100003")

    def test_files_and_refusals(self):
        gpu = self.plug(i915.IRONLAKE, engines="rcs0,vcs0,vcs2")
        pmu = gpu.own_pmu()
        self.assertEqual(pmu.events(), {"interrupts", "software-gt-awake-time"} | {
            f"{engine}-{kind}" for engine in gpu.engines for kind in ("busy", "wait")})
        self.assertEqual(pmu["events/vcs2-busy"], "config=0x2020")
        self.assertEqual(pmu.path.resolve(), Path("/sys/devices/i915"))
        engine, = Path("/sys/bus/pci/devices", gpu.name).glob("drm/card*/engine/vcs0")
        self.assertEqual([read(engine / name) for name in ("class", "instance")], ["2", "0"])

        self.assertErrno(errno.EINVAL, pmu.open, 0, period=1000)
        self.assertErrno(errno.EINVAL, pmu.open, 0, cpu=-1, pid=0)
        self.assertErrno(errno.ENODEV, pmu.open, 0x2010)
        self.assertErrno(errno.ENODEV, pmu.open, 0x2)
        self.assertErrno(errno.ENOENT, pmu.open, 0x3)
        self.assertErrno(errno.ENOENT, pmu.open, 0x100005)
        gpu.set(failing_open=1)
        self.assertErrno(errno.ENOMEM, pmu.open, 0)
        self.assertEqual(gpu.truth()["opens"], 0)

    def test_registers_count_the_same_work(self):
        gpu = self.plug(i915.DG2)
        gpu.run("rcs0,ccs0,vcs1", 2 * MS)
        gpu.run("vcs0,vecs0", 3 * MS)
        gpu.run("bcs0", 4 * MS)
        truth = gpu.truth()
        self.assertEqual([truth[name] for name in GROUPS], [2 * MS, 4 * MS, 5 * MS, 9 * MS])
        gpu.load("ccs1", MS, 3 * MS)
        gpu.load("vcs0", MS, 2 * MS)
        time.sleep(0.05)
        gpu.stop()
        # The register model's truth is as of its last change.
        gpu.registers.command("wake", 0)
        truth, registers = gpu.truth(), gpu.registers.truth()
        self.assertGreater(truth["ccs1-busy"], 10 * MS)
        self.assertEqual([registers[name] for name in GROUPS], [truth[name] for name in GROUPS])

    def test_both_pmus_see_one_gpu(self):
        gpu = self.plug(i915.TIGER_LAKE)
        gpu.resume()
        modprobe("trapped_intel")
        registers = self.keep(gpu.pmu("intel").group("render-group-busy"))
        own = self.keep(gpu.own_pmu().open("rcs0-busy"))
        gpu.run("rcs0", 5 * MS)
        self.assertEqual(own.read(), 5 * MS)
        # The registers count in steps of 1,280 ns.
        self.assertBetween(5 * MS - 1280, registers.read()["render-group-busy"], 5 * MS)

    def test_timer_samples_busy_time(self):
        gpu = self.plug(i915.HASWELL)
        events = self.keep(gpu.own_pmu().group("rcs0-busy", "bcs0-busy"))
        before = gpu.truth()
        gpu.start("rcs0")
        wait_until(lambda: events.read()["rcs0-busy"] > 50 * MS, "samples")
        gpu.stop()
        wait_until(lambda: gpu.truth()["parked"], "the GPU to park")
        parked = gpu.truth()
        time.sleep(0.05)
        self.assertEqual(gpu.truth()["timer-samples"], parked["timer-samples"])
        self.assertGreater(parked["timer-samples"], before["timer-samples"])
        self.assertEqual(events.read()["bcs0-busy"], 0)

    def test_only_work_wakes_the_gpu(self):
        gpu = self.plug(i915.SKYLAKE)
        gpu.suspend()
        before = gpu.truth()
        events = self.keep(gpu.own_pmu().group())
        events.read()
        self.assertEqual(since(gpu.truth(), before)["resumes"], 0)
        gpu.run("vcs0", MS)
        gpu.interrupt(3)
        wait_until(gpu.is_suspended, "the GPU to suspend")
        counts = events.read()
        self.assertEqual((counts["vcs0-busy"], counts["interrupts"]), (MS, 3))
        self.assertGreater(since(gpu.truth(), before)["resumes"], 0)

    def test_pmu_comes_and_goes(self):
        gpu = self.plug(i915.TIGER_LAKE, fail_register=1)
        pmu = gpu.own_pmu()
        self.assertFalse(pmu.path.exists())
        gpu.unbind()
        gpu.set(fail_register=0)
        gpu.bind()
        event = self.keep(pmu.open("rcs0-busy"))
        self.assertEqual(gpu.truth()["open"], 1)
        self.assertNotEqual(run("rmmod", "model_i915", check=False).returncode, 0)
        event.close()
        wait_until(lambda: read("/sys/module/model_i915/refcnt") == "0", "the event to go")
        gpu.start("rcs0")
        rmmod("model_i915")
        self.assertFalse(pmu.path.exists())
