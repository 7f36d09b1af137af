# SPDX-License-Identifier: GPL-2.0
"""The stand-ins for amdgpu's sensors and KFD's files, with none of the product."""

import errno
import time

from harness import sched
from harness.case import GuestCase, modprobe, read, read_counts, since, wait_until
from harness.rocm import KFD, SENSORS, Rocm


class RocmModel(GuestCase):
    def start(self, **options):
        modprobe("model_sched")
        self.device = sched.Gpu("amdgpu")
        self.rocm = Rocm(**options)
        self.gpu = self.rocm.add(self.device.name)
        self.wait_for("suspended")

    def status(self):
        return read(self.gpu.sysfs / "power/runtime_status")

    def test_a_process_leads_to_its_gpu(self):
        self.start(reads_wake=False)
        self.assertErrno(errno.EBUSY, read, self.gpu.sysfs / "gpu_busy_percent")
        process = self.rocm.start(1234, queues=[self.gpu])
        node = KFD / "topology/nodes/1"
        self.assertEqual(read(KFD / "proc/1234/queues/0/gpuid"), read(node / "gpu_id"))
        self.assertEqual(f"/dev/dri/renderD{read_counts(node / 'properties')['drm_render_minor']}",
                         self.device.node())

        self.gpu.load(60)
        before = self.gpu.truth()
        self.assertEqual(read(self.gpu.sysfs / "gpu_busy_percent"), "60")
        done = since(self.gpu.truth(), before)
        self.assertAlmostEqual(done["busy-ns"], done["time"] * 0.6, delta=2)
        self.assertEqual((done["reads"], done["suspended-reads"]), (1, 0))
        process.close()
        self.assertEqual(list((KFD / "proc").iterdir()), [])
        self.wait_for("suspended")

    def test_a_read_wakes_it(self):
        self.start()
        before = int(read(self.gpu.sysfs / "power/runtime_active_time"))
        self.assertEqual(read(self.gpu.sysfs / "gpu_busy_percent"), "0")
        wait_until(lambda: int(read(self.gpu.sysfs / "power/runtime_active_time")) > before,
                   "time awake")
        self.assertEqual(self.gpu.truth()["suspended-reads"], 1)
        self.device.unbind()
        self.assertFalse((self.gpu.sysfs / "hwmon").exists())

    def test_the_foreign_scheduler_has_the_sensors_too(self):
        rocm = Rocm()
        modprobe("model_amd_packaged")
        gpu = rocm.add("amdgpu.0")
        self.assertEqual({name: int(read(gpu.sysfs / name)) for name in SENSORS}, SENSORS)
        gpu.fail(errno.EPERM)
        self.assertErrno(errno.EPERM, read, gpu.sysfs / "gpu_busy_percent")

    def wait_for(self, status):
        wait_until(lambda: self.status() == status, f"the GPU to be {status}")

    def loads(self):
        return [int(read(self.gpu.sysfs / f"{unit}_busy_percent")) for unit in ("gpu", "mem")]

    def read_during(self, status):
        """Returns the errno of a read, or 0, if the GPU had that status before and after it."""
        def attempt():
            if self.status() == "suspended":
                self.gpu.wake()
            before, code = self.status(), 0
            if before != status:
                return None
            try:
                self.loads()
            except OSError as error:
                code = error.errno
            return self.status() == status and [code]
        return wait_until(attempt, f"a read while {status}")[0]

    def test_reads_fail_while_it_resumes_or_suspends(self):
        self.start(reads_wake=False)
        self.gpu.set_transitions(resume_ms=300, suspend_ms=300)
        self.assertEqual([self.read_during(status) for status in ("resuming", "suspending")],
                         [errno.EBUSY, errno.EPERM])
        self.assertGreaterEqual(self.gpu.truth()["refused-reads"], 2)
        self.wait_for("suspended")
        began = time.monotonic()
        self.gpu.hold()
        self.assertGreaterEqual(time.monotonic() - began, 0.3)
        self.assertEqual(self.loads(), [0, 0])

    def test_a_monitor_keeps_it_from_suspending(self):
        self.start(reads_wake=False)
        self.gpu.connect_monitor()
        power = self.gpu.sysfs / "power"
        asleep = read(power / "runtime_suspended_time")
        time.sleep(0.2 + 3 * int(read(power / "autosuspend_delay_ms")) / 1000)
        self.wait_for("active")
        self.assertEqual((read(power / "control"), read(power / "runtime_suspended_time")),
                         ("auto", asleep))
        self.gpu.connect_monitor(False)
        self.wait_for("suspended")

    def test_idle_queues_pin_the_load(self):
        self.start()
        self.gpu = self.rocm.add(self.device.name, queues_pin_load=True)
        first, second = (self.rocm.start(pid, queues=[self.gpu]) for pid in (1234, 1235))
        first.close()
        self.assertEqual((self.loads(), self.gpu.truth()["busy-ns"]), ([100, 0], 0))
        self.gpu.load(60)
        self.assertEqual(self.loads(), [100, 20])
        second.remove_queue(0)
        self.gpu.load(60, memory=45)
        self.assertEqual(self.loads(), [60, 45])
