# SPDX-License-Identifier: GPL-2.0
"""The public names and numbers, and what bad input gets."""

import errno
import os
import tempfile

from harness import pmu
from harness.case import MS, run, write
from harness.sim import DRIVER, RENDER, SimCase


class Interface(SimCase):
    quick_kernels = ("6.1",)

    def test_sysfs(self):
        self.load_sim()
        expected = {"format/event": "config:0-7", "format/raw": "config:8", "cpumask": "0",
                    "gpu_device": "gpu_pmu_sim.0", "partition": "0", "source": "sim",
                    "method": "counter", "unseen": "", "delay_ns": "0",
                    "events/interrupts": "event=0x20",
                    "events/suspended-time": "event=0x21", "events/suspended-time.unit": "ns",
                    "events/resets": "event=0x22", "events/lost-samples": "event=0x23"}
        for number, name in enumerate(pmu.BUSY_EVENTS, 0x01):
            expected |= {f"events/{name}": f"event={number:#04x}", f"events/{name}.unit": "ns"}
        for number, bus in enumerate(pmu.BUSES, 0x10):
            for unit, raw in (("bytes", ""), ("beats", ",raw=1")):
                expected |= {f"events/{bus}-{unit}": f"event={number:#04x}{raw}",
                             f"events/{bus}-{unit}.unit": unit}
        self.assertEqual({name: self.sim[name] for name in expected}, expected)
        self.assertLessEqual({f"events/{name}" for name in os.listdir(self.sim.path / "events")},
                             set(expected))

    def test_an_event_opened_elsewhere_moves_to_the_owner(self):
        self.load_sim()
        event = self.keep(self.sim.open(RENDER, cpu=1))
        self.keep(self.sim.open("copy-group-busy", cpu=0, group=event))
        self.sim.run(RENDER, 2 * MS, 5)
        self.assertTicks(event.read(), 2 * MS)

    def test_bad_opens(self):
        self.load_sim()
        cgroups = self.enterContext(tempfile.TemporaryDirectory())
        run("mount", "-t", "cgroup2", "cgroup2", cgroups)
        self.addCleanup(run, "umount", cgroups)
        cgroup = os.open(cgroups, os.O_RDONLY)
        self.addCleanup(os.close, cgroup)
        sampling = {"period": 1000, "sample_type": pmu.SAMPLE_PERIOD}
        logged = self.log.lines()

        for code, event, options in (
                (errno.ENOENT, 0x08, {}),
                (errno.ENOENT, 0xff, {}),
                (errno.EINVAL, 0, {}),
                (errno.EINVAL, 0x100, {}),
                (errno.EINVAL, 0x201, {}),
                (errno.EINVAL, 1 << 63 | 1, {}),
                (errno.EINVAL, RENDER, {"config1": 1}),
                (errno.EINVAL, RENDER, {"config2": 1}),
                (errno.EINVAL, RENDER, {"pid": 0}),
                (errno.EINVAL, RENDER, {"pid": 0, "cpu": -1}),
                (errno.EINVAL, RENDER, {"pid": cgroup, "open_flags": pmu.FLAG_PID_CGROUP}),
                (errno.EINVAL, RENDER, {"period": 1000, "freq": True}),
                (errno.EINVAL, RENDER, {**sampling, "exclude_user": True}),
                (errno.EINVAL, RENDER, {**sampling, "exclude_kernel": True}),
                (errno.EINVAL, "suspended-time", sampling)):
            with self.subTest(event=event, **options):
                self.assertErrno(code, self.sim.open, event, **options)
        self.assertErrno(errno.ENOENT, pmu.Event, int(self.sim["type"]) + 1000, 1)
        self.sim.open(RENDER, exclude_guest=True, **sampling).close()

        write(DRIVER / "unbind", "gpu_pmu_sim.0")
        self.assertEqual((self.sim["state"], self.sim.events()), ("detached", set()))
        self.assertErrno(errno.ENODEV, self.sim.open, 1)
        self.assertEqual(self.log.lines(), logged)

    def test_bad_writes_to_the_simulator(self):
        self.load_sim()
        self.sim.wait_for_state("suspended")
        before, logged = self.sim.truth(), self.log.lines()
        for text in ("\n", RENDER, f"{RENDER} 1", f"{RENDER} 1 1 1", f"{RENDER} 0 0",
                     f"{RENDER} -1 1", f"{RENDER} 1 -1", f"{RENDER} 1.5 1", f"{RENDER} 1000001 1",
                     f"{RENDER} {1 << 64} 1", f"{RENDER} 1 {1 << 32}", f"{RENDER}x 1 1",
                     f"{RENDER} 1 1\0junk", "resets 1 1", "tile-write 16 1",
                     "tile-write-bytes 17 1", "tile-write-bytes 100000016 1", "x" * 100_000):
            with self.subTest(run=text[:40]):
                self.assertErrno(errno.EINVAL, write, self.sim.files / "run", text)
        for text in ("\n", "resets", "reset 1", "all-ones", "all-ones x", "all-ones -1"):
            with self.subTest(fault=text):
                self.assertErrno(errno.EINVAL, self.sim.fault, text)
        self.assertEqual((self.sim.truth(), self.log.lines()), (before, logged))

        write(self.sim.files / "run", f"  {RENDER}\t1000001   2\r\n")
        self.assertEqual(self.sim.truth()[RENDER], 1000001)

    def test_runs_cannot_overfill_a_bus(self):
        self.load_sim()
        self.keep(self.sim.load("tile-write-bytes"))
        self.assertErrno(errno.EBUSY, self.sim.run, "tile-write-bytes", 100_000_000, 1)
        self.sim.run("tile-write-bytes", 99_000_000, 1)

    def test_bad_parameters_are_refused_with_a_reason(self):
        for module, parameter in (("gpu_pmu", "cpu=99"), ("gpu_pmu_sim", "gpus=0"),
                                  ("gpu_pmu_sim", "partitions=0"), ("gpu_pmu_sim", "slots=7")):
            result = run("modprobe", module, parameter, check=False)
            self.assertIn("Invalid argument", result.stderr)
            self.assertIn(parameter, self.log.lines()[-1])
