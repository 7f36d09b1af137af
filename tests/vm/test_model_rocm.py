# SPDX-License-Identifier: GPL-2.0
"""The stand-ins for amdgpu's sensors and KFD's files, with none of the product."""

import errno

from harness import sched
from harness.case import GuestCase, modprobe, read, read_counts, since, wait_until
from harness.rocm import KFD, SENSORS, Rocm


class RocmModel(GuestCase):
    def start(self, **options):
        modprobe("model_sched")
        self.device = sched.Gpu("amdgpu")
        self.rocm = Rocm(**options)
        self.gpu = self.rocm.add(self.device.name)
        wait_until(lambda: self.status() == "suspended", "the GPU to suspend")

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
        wait_until(lambda: self.status() == "suspended", "the GPU to suspend again")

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
