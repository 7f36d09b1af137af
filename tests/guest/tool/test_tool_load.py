# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu load and its service."""

import os
import re
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from harness import nvidia
from harness.battlemage import Battlemage
from harness.case import TOP, loaded_modules, modprobe, quick, read, run, wait_until, write
from harness.feeder import Feeder, fed_pmu
from harness.kbase import G610, Kbase
from harness.pmu import Pmu, attached_pmus, wait_for_pmu
from harness.rocm import Rocm
from harness.sched import Gpu, rings
from harness.tool import NOBODY, ToolCase, tool

MODULES = Path("/lib/modules") / os.uname().release
SOURCE = TOP / "tools/gpu-pmu"
NOTHING_TO_MEASURE = 3


def back_ends():
    return {name for name in loaded_modules() if name.startswith("gpu_pmu_")} - {"gpu_pmu_watch"}


def block(report, name):
    """Returns what a report says of one device."""
    found, = (text for text in report.split("\n\n") if text.startswith(f"{name}\n"))
    return found


class LoadCase(ToolCase):
    def gpu(self, driver):
        modprobe("model_sched")
        return Gpu(driver, rings=rings(render="ring"))

    def configure(self, text):
        path = Path("/run/modprobe.d/test.conf")
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        self.addCleanup(path.unlink, missing_ok=True)

    def uninstall(self, modules):
        for path in (MODULES / f"{module}.ko" for module in modules):
            self.addCleanup(shutil.move, shutil.move(path, tempfile.mkdtemp()), path)


class Quick(LoadCase):
    quick_kernels = ("6.12",)

    def test_it_loads_the_defaults_once_and_names_the_rest(self):
        self.assertFails(tool("load", check=False), "no GPU is bound", NOTHING_TO_MEASURE)
        other = self.gpu("other")
        self.assertFails(tool("load", check=False), "no GPU has a PMU", NOTHING_TO_MEASURE)
        gpus = [Gpu(driver) for driver in ("panthor", "etnaviv-gpu")]
        self.assertFails(tool("load", check=False, env={"PATH": os.path.dirname(
            shutil.which("gpu-pmu"))}, **NOBODY), "gpu_pmu_sched: no permission.*sudo")
        self.assertEqual(back_ends(), set())

        done, first = tool("load").stdout.split("\n\n", 1)
        self.assertEqual((done, back_ends()), ("loaded gpu_pmu_sched\nloaded gpu_pmu_task",
                                               {"gpu_pmu_sched", "gpu_pmu_task"}))
        for gpu in gpus:
            pmu = gpu.pmu()
            text = block(first, gpu.name)
            self.assertRegex(text, rf"driver +{gpu.driver}\n +PMU +{pmu.name}\n +partition +0\n"
                                   r" +source +sched\n +method +outstanding\n +events ")
            self.assertLessEqual(pmu.events(), set(text.split()))
            self.assertEqual("on request modprobe gpu_pmu_mali" in text, gpu.driver == "panthor")
        self.assertRegex(block(first, other.name), "no PMU +there is no source for the driver")
        self.assertEqual(tool("load", **NOBODY).stdout,
                         f"gpu_pmu_sched is already loaded\ngpu_pmu_task is already loaded\n\n"
                         f"{first}")


class Thorough(LoadCase):
    def test_a_driver_and_a_module_that_it_has_never_heard_of(self):
        gpu = self.gpu("new-gpu_2")
        self.configure("alias gpu_pmu-default:new-gpu_2 model_named\n"
                       "alias gpu_pmu-on-request:new-gpu_2 gpu_pmu_sim\n"
                       f"options model_named device={gpu.name}\n")
        report = tool("load").stdout
        self.assertRegex(report, r"(?s)\Aloaded model_named\n.*source +named\n.*"
                                 r"on request modprobe gpu_pmu_sim\n\Z")
        self.assertEqual([pmu["gpu_device"] for pmu in attached_pmus()], [gpu.name])

    def test_a_built_in_back_end_is_not_loaded_again(self):
        gpu = self.gpu("inside")
        modprobe("model_named", device=gpu.name)
        information = Path(tempfile.mkdtemp()) / "modinfo"
        information.write_bytes(b"other.alias=x\0gpu_pmu_inside.alias=gpu_pmu-default:inside\0")
        self.cover(MODULES / "modules.builtin.modinfo", information)
        self.assertRegex(tool("load").stdout, r"\Agpu_pmu_inside is built in\n")

    def test_pmus_are_numbered_by_address_whichever_gpu_came_first(self):
        modprobe("model_sched")
        with mock.patch.object(Gpu, "_serial", iter((10, 2, 9))):
            for _ in range(3):
                Gpu("lima")
        tool("load")
        self.assertEqual([Pmu(f"gpu_pmu_{number}")["gpu_device"] for number in range(3)],
                         ["lima.2", "lima.9", "lima.10"])

    def test_a_blacklist_is_obeyed(self):
        self.gpu("lima")
        self.configure("blacklist gpu_pmu_sched\n")
        result = tool("load", check=False)
        self.assertFails(result, "no GPU has a PMU", NOTHING_TO_MEASURE)
        self.assertIn("left out gpu_pmu_sched", result.stdout)
        self.assertEqual(back_ends(), set())

    def test_one_module_that_fails_spares_the_others(self):
        self.gpu("a-gpu")
        lima = Gpu("lima")
        self.configure("alias gpu_pmu-default:a-gpu model_named\noptions model_named device=no\n")
        result = tool("load", check=False)
        self.assertFails(result, "cannot load model_named: .*No such device")
        self.assertRegex(block(result.stdout, lima.name), "source +sched")

    def test_a_refusal_is_quoted_from_the_log(self):
        gpu = self.gpu("pvrsrvkm")
        result = tool("load", check=False)
        self.assertFails(result, "no GPU has a PMU", NOTHING_TO_MEASURE)
        reason, = re.findall(f"{gpu.name}: gpu_pmu_powervr: no PMU: (.*)",
                             "\n".join(self.log.lines()))
        self.assertIn(f"has not attached to it; it last logged: {reason}\n", result.stdout)

    def test_modules_that_are_missing(self):
        gpu = self.gpu("amdgpu")
        self.addCleanup(run, "depmod")
        routes = set(re.findall(r"alias gpu_pmu-\S+ (\S+)", read(MODULES / "modules.alias")))
        release = re.escape(MODULES.name)
        for modules, cause in ((routes, "no source for the driver amdgpu"),
                               (["gpu_pmu"], f"not installed for Linux {release}")):
            self.uninstall(modules)
            run("depmod")
            self.assertFails(tool("load", check=False), cause)
            self.assertRegex(tool("doctor", check=False).stdout, f"problem: {gpu.name}: .*{cause}")
        gpu.unbind()
        self.assertFails(tool("load", check=False), "no GPU is bound", NOTHING_TO_MEASURE)

    def test_a_kernel_without_tracepoints(self):
        gpu, fed = self.gpu("lima"), self.gpu("nvidia")
        self.addCleanup(run, "depmod")
        self.uninstall(set(re.findall(r"alias gpu_pmu-\S+ (\S+)", read(MODULES / "modules.alias"))))
        run("depmod")
        self.cover("/sys/kernel", tempfile.mkdtemp())
        report = tool("load", check=False).stdout
        self.assertIn("loaded gpu_pmu_feed\n", report)
        self.assertIn("CONFIG_TRACEPOINTS", block(report, gpu.name))
        self.assertNotIn("CONFIG_TRACEPOINTS", block(report, fed.name))

    def test_modules_are_loaded_without_modprobe(self):
        self.gpu("lima")
        self.cover(os.path.realpath(shutil.which("modprobe")), "/dev/null")
        self.assertIn("loaded gpu_pmu_sched\n", tool("load").stdout)

    def test_npus_are_found_through_their_nodes(self):
        """rocket's node belongs to a device without a driver, which is no second NPU."""
        core = self.gpu("rocket")
        classes = Path(tempfile.mkdtemp())
        for number, name in enumerate(("rknn", "unknown-npu")):
            (classes / name / "subsystem").mkdir(parents=True)
            (classes / f"accel/accel{number}").mkdir(parents=True)
            (classes / f"accel/accel{number}/device").symlink_to(classes / name)
        self.cover("/sys/class", classes)
        self.assertEqual(re.findall(r"(?m)^(\S+)\n  driver ", tool("load", check=False).stdout),
                         [core.name, "unknown-npu"])


class Feeding(LoadCase):
    def setUp(self):
        super().setUp()
        self.kbase = self.keep(Kbase())

    @quick("6.12")
    def test_without_systemd_it_says_what_to_run(self):
        manager, csf = self.kbase.plug(), self.kbase.plug(**G610)
        old = self.kbase.plug(**G610, release=41)
        report = tool("load").stdout
        self.assertEqual(back_ends(), {"gpu_pmu_kbase", "gpu_pmu_feed", "gpu_pmu_task"})
        advice = r" +'gpu-pmu feed' is not running for it\n +to do +there is no systemd"
        self.assertRegex(block(report, manager.name), f"(?s)outstanding.*not fed{advice}")
        self.assertRegex(block(report, csf.name), f"no PMU{advice}")

        self.keep(Feeder())
        report = tool("load").stdout
        for gpu in (manager, csf):
            self.assertIn("memory-read-bytes", block(report, gpu.name))
            self.assertNotIn("to do", block(report, gpu.name))
        self.assertRegex(block(report, old.name), "no PMU +its kbase is older than r42p0")

    def test_panfrost_is_fed_only_on_request(self):
        gpu = self.gpu("panfrost")
        self.assertIn("on request gpu-pmu feed --panfrost\n", block(tool("load").stdout, gpu.name))
        self.assertNotIn("gpu_pmu_feed", back_ends())

    def test_a_missing_task_module_is_no_failure(self):
        self.gpu("lima")
        self.addCleanup(run, "depmod")
        self.uninstall(["gpu_pmu_task"])
        run("depmod")
        self.assertIn("left out gpu_pmu_task, which is not installed\n", tool("load").stdout)


class Service(LoadCase):
    """tests/host/test_tool.py fetches udev, and runs this in its own guest."""

    kernels = ()

    def boot(self):
        """Runs systemd in namespaces of its own, with the unit enabled, and udev beside it."""
        units = Path(tempfile.mkdtemp())
        for target in ("sysinit", "basic", "shutdown", "multi-user"):
            (units / f"{target}.target").write_text("[Unit]\nDefaultDependencies=no\n")
        for unit in ("gpu-pmu-load.service", "gpu-pmu-feed.service"):
            Path("/etc/systemd/system", unit).write_text(
                read(SOURCE / f"{unit}.in").replace("@BINDIR@", "/usr/local/bin"))
        for program in ("gpu-pmu", "gpu-pmu-feed"):
            shutil.copy(shutil.which(program), "/usr/local/bin/")
        for wants in Path("/etc/systemd/system").glob("*.wants"):
            shutil.rmtree(wants)
        run("systemctl", "--root=/", "enable", "gpu-pmu-load.service")

        rules = Path(tempfile.mkdtemp())
        shutil.copy(SOURCE / "90-gpu-pmu.rules", rules)
        os.makedirs("/lib/udev/rules.d", exist_ok=True)
        self.cover("/lib/udev/rules.d", rules)
        Path("/run/udev/control").unlink(missing_ok=True)
        self.addCleanup(shutil.rmtree, "/run/systemd")
        self.background("systemd-udevd", executable=f"{os.environ['UDEV_ROOT']}/bin/udevadm")
        wait_until(Path("/run/udev/control").exists, "udev")
        # By default, the kernel drops lines from a program that logs many.
        write("/proc/sys/kernel/printk_devkmsg", "on\n")
        self.systemd = self.background(
            "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "/lib/systemd/systemd",
            "--unit=multi-user.target", "--log-target=kmsg",
            env={"SYSTEMD_UNIT_PATH": f"{units}:/etc/systemd/system", "container": "test",
                 "SYSTEMD_GENERATOR_PATH": "/nonexistent"})

    def outcomes(self, count):
        """Waits until systemd has logged the end of so many runs, and returns its words."""
        def logged():
            found = re.findall(r"(Finished|Failed to start) (?:gpu-pmu-load|Load the gpu_pmu)",
                               "\n".join(self.log.lines()))
            return len(found) >= count and found
        return wait_until(logged, "the service")

    def test_no_gpu_is_no_failure_and_a_late_one_gets_its_pmu(self):
        modprobe("model_sched")
        self.boot()
        self.assertEqual(self.outcomes(1), ["Finished"])
        self.assertEqual(back_ends(), set())
        gpu = Gpu("amdgpu")
        self.assertEqual(self.outcomes(2), ["Finished"] * 2)
        self.assertEqual([pmu["gpu_device"] for pmu in attached_pmus()], [gpu.name])

    def inside(self, *command):
        """systemctl talks only to a systemd in its own namespaces."""
        init = read(f"/proc/{self.systemd.pid}/task/{self.systemd.pid}/children")
        return run("nsenter", "--target", init, "--pid", "--mount", "--root", "--wd", *command)

    def test_late_nvidia_rocm_and_battlemage_gpus_are_fed_by_the_hardened_service(self):
        self.addCleanup(os.unlink, shutil.copy(nvidia.library(), "/usr/lib"))
        driver, rocm = nvidia.Nvidia(), Rocm()
        modprobe("model_sched")
        self.boot()
        self.outcomes(1)
        gpu = driver.plug()
        gpu.load(graphics=50)
        wait_until(self.keep(wait_for_pmu(gpu.name).open("render-group-busy")).read, "busy time")

        gpu = rocm.add(Gpu("amdgpu").name)
        rocm.start(1234, queues=[gpu])
        gpu.load(50)
        wait_until(self.keep(wait_for_pmu(gpu.name).open("render-group-busy")).read, "ROCm's time")

        card = Battlemage()
        card.unbind()
        card.bind()
        card.hold()
        card.set_rates(read=10**9)
        wait_until(self.keep(fed_pmu(card.name).open("memory-read-bytes")).read, "telemetry")

    def test_a_late_mali_is_fed_by_the_hardened_service(self):
        kbase = self.keep(Kbase())
        self.boot()
        self.outcomes(1)
        gpu = kbase.plug(**G610)
        read_bytes = self.keep(fed_pmu(gpu.name).open("memory-read-bytes"))
        gpu.wait_for_more("samples", 2)
        gpu.run()
        wait_until(lambda: read_bytes.read() == gpu.traffic()["memory-read-bytes"], "the bytes")
        self.assertEqual(self.outcomes(2), ["Finished"] * 2)

        self.inside("systemctl", "stop", "gpu-pmu-feed.service")
        self.assertEqual(attached_pmus(), [])
        self.assertRegex(self.inside("gpu-pmu", "load").stdout,
                         r"(?s)gpu-pmu-feed.service is running\n.*source +kbase-counters")
