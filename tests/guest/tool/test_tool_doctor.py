# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu doctor, on machines with each thing wrong."""

import functools
import itertools
import os
import re
import shutil
import tempfile
import threading
import time
from pathlib import Path

from harness import i915, panfrost, perf
from harness.case import MS, modprobe, quick, read, rmmod, run, wait_until, write
from harness.feeder import Feeder
from harness.kbase import Kbase
from harness.pmu import Pmu, wait_for_pmu
from harness.sched import Gpu, rings
from harness.tool import HOSTILE_NAME, NOBODY, OUTSTANDING, PARANOID, ToolCase, tool


class FakeProc:
    """A /proc with one client of a GPU, whose fdinfo is describe(N) at the Nth read."""

    def __init__(self, gpu, describe):
        root = Path(tempfile.mkdtemp())
        self.prefix = ("unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /proc; "$@"', root)
        for directory in ("fd", "fdinfo"):
            (root / "1" / directory).mkdir(parents=True)
        (root / "2").mkdir()
        (root / "2/comm").write_text("kthreadd\n")
        self.reads = 0
        (root / "1/fd/3").symlink_to(gpu.node())
        self._fifo = root / "1/fdinfo/3"
        os.mkfifo(self._fifo)
        threading.Thread(target=self._serve, args=(describe,), daemon=True).start()

    def _serve(self, describe):
        for serial in itertools.count(1):
            with open(self._fifo, "w") as reader:
                # A new pipe for each read, or one reader could get two answers.
                self._fifo.unlink()
                os.mkfifo(self._fifo)
                self.reads = serial
                reader.write(describe(serial))


class Repeated:
    """Calls a function again and again, until close()."""

    def __init__(self, function):
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._repeat, args=(function,))
        self._thread.start()

    def _repeat(self, function):
        while not self._done.is_set():
            function()

    def close(self):
        self._done.set()
        self._thread.join()


def in_cycles(engine, busy):
    """Describes a client that has been busy for busy(N) of 1000 N cycles at the Nth read."""
    return lambda serial: (f"drm-client-id:\t7\ndrm-cycles-{engine}:\t{busy(serial)}\n"
                           f"drm-total-cycles-{engine}:\t{serial * 1000}\n")


class DoctorCase(ToolCase):
    def assertProblem(self, cause, advice, *arguments, **options):
        """The first problem is the one-line cause. Returns the report."""
        result = tool("doctor", *arguments, check=False, **options)
        self.assertFails(result, cause)
        self.assertRegex(result.stdout,
                         rf"problem: .*{cause}.*\n(  to do: .*\n)*  to do: .*{advice}")
        return result.stdout

    def awake_gpu(self, driver):
        modprobe("model_sched")
        gpu = Gpu(driver)
        write(gpu.path / "power/control", "on")
        return gpu

    def busy_gpu(self, driver="amdgpu"):
        """Returns a GPU that one client keeps busy, through two descriptors."""
        gpu = self.awake_gpu(driver)
        self.client = self.keep(gpu.open())
        self.addCleanup(self.client.release)
        self.addCleanup(os.close, os.dup(self.client.fd))
        return gpu

    def compare(self, *prefix, **options):
        """A stall between the two readings makes it decline a verdict, and ask for longer."""
        for seconds in (0.5, 1, 2, 4, 8, 16, 32):
            result = run(*prefix, "gpu-pmu", "doctor", "--duration", seconds, check=False,
                         **options)
            if "too far apart" not in result.stdout:
                break
        return result

    def assertVerdict(self, gpu, verdict, *prefix, pass_fds=(), **source):
        """Gives the GPU a source with these parameters, and returns the report on it."""
        modprobe("model_named", device=gpu.name, **source)
        result = self.compare(*prefix, pass_fds=pass_fds)
        rmmod("model_named")
        self.assertIn(f"verdict: {verdict}", result.stdout)
        if "DISAGREE" in verdict:
            self.assertFails(result, "disagree")
        else:
            self.assertNotIn("DISAGREE", result.stdout)
            self.assertEqual(result.returncode, 0)
            self.assertEqual("could not be checked" in result.stdout, verdict.startswith("none"))
        return result.stdout

    def assertQueuedTimeIsExcused(self):
        """Under a load that fdinfo counts twice. A stall can hide the difference."""
        def excused():
            result = self.compare()
            self.assertEqual(result.returncode, 0, result.stdout)
            return "verdict: ours is lower, as it may be" in result.stdout

        wait_until(excused, "fdinfo to be above our figure")


class Quick(DoctorCase):
    quick_kernels = ("6.12",)

    def test_module_then_permission_then_health(self):
        report = self.assertProblem("the module gpu_pmu is not loaded", "modprobe gpu_pmu")
        self.assertNotIn("Secure Boot", report)
        modprobe("model_named")
        self.assertProblem("no permission", "run as root, or set kernel.perf_event_paranoid to 2",
                           **NOBODY)
        report = tool("doctor").stdout
        self.assertIn(f"PMU: gpu_pmu_0, {HOSTILE_NAME} partition 0", report)
        self.assertIn("No problem found", report)

    def test_agrees_with_fdinfo_on_the_drm_scheduler(self):
        gpu = self.busy_gpu()
        self.assertProblem("gpu_pmu is not loaded", "modprobe gpu_pmu")
        modprobe("gpu_pmu_sched")
        # The back end sees only jobs that start while an event is open.
        self.keep(gpu.pmu().open("render-group-busy"))
        self.client.hold("gfx")
        result = self.compare()
        self.assertEqual(result.returncode, 0, result.stdout)
        self.assertRegex(result.stdout, r"(?s)with 1 DRM client:.*verdict: agree.*send this report")
        for side in ("gpu_pmu_0 +render-group", "fdinfo +render"):
            self.assertAlmostEqual(float(re.search(rf"{side} +([\d.]+) %", result.stdout)[1]), 100,
                                   delta=10)


class Thorough(DoctorCase):
    def test_missing_back_ends(self):
        modprobe("gpu_pmu")
        self.assertProblem("no GPU is bound", "modprobe gpu_pmu_sim")
        modprobe("model_sched")
        for driver, cause, advice in (
                ("other", "no source for the driver other", "ask for one"),
                ("amdgpu", "source gpu_pmu_sched is not loaded", "gpu-pmu load.*gpu_pmu_sched"),
                ("i915", "(its|a) source", "on request, modprobe gpu_pmu_intel"),
                ("panthor", "source gpu_pmu_sched is not", "on request, modprobe gpu_pmu_mali"),
                ("pvrsrvkm", "source gpu_pmu_powervr is not", "modprobe gpu_pmu_powervr")):
            gpu = Gpu(driver, rings=rings(render="ring"))
            self.assertEqual(self.assertProblem(cause, advice).count("problem:"), 1)
            gpu.unbind()

    def test_back_ends_that_do_not_attach(self):
        modprobe("model_sched")
        modprobe("gpu_pmu_intel")
        gpu = Gpu("i915", rings=rings(render="ring"))
        self.assertProblem("gpu_pmu_intel is loaded, but has not attached", "awake once")
        gpu.unbind()
        for _ in range(2):
            Gpu("virtio_gpu", rings=rings(render="ring"))
        self.assertProblem("several virtio_gpu GPUs", "a single one")

    @quick("6.12")
    def test_a_node_on_another_device_is_no_second_gpu(self):
        modprobe("model_sched")
        for driver in ("adreno", "msm_dpu", "mdp4", "etnaviv-gpu", "etnaviv", "vc4-drm",
                       "vc4_v3d"):
            Gpu(driver, rings=rings(render="ring"))
        self.assertEqual(re.findall(r"GPU: .*, driver (.*)", tool("doctor", check=False).stdout),
                         ["adreno", "etnaviv-gpu", "vc4_v3d"])

    def test_the_device_tree_stays_text(self):
        classes = Path(tempfile.mkdtemp())
        device = classes / "drm/renderD128/device"
        for directory in ("subsystem", "of_node"):
            (device / directory).mkdir(parents=True)
        (device / "of_node/compatible").write_bytes(b"arm,\x1b[31m\nmali\0arm,other\0")
        report = run("unshare", "--mount", "sh", "-ec",
                     'mount --bind "$0" /sys/class; gpu-pmu doctor', classes, check=False).stdout
        self.assertIn("\nGPU: device, driver none, arm,\\x1b[31m\\x0amali\n", report)

    def test_the_advice_on_permissions_works(self):
        modprobe("model_named")
        self.addCleanup(write, PARANOID, read(PARANOID))
        with_perfmon = ("setpriv", "--reuid=65534", "--inh-caps=+perfmon",
                        "--ambient-caps=+perfmon", "gpu-pmu", "doctor")
        # Debian's default, and Ubuntu's.
        for level in (3, 4):
            write(PARANOID, level)
            self.assertFails(run(*with_perfmon, check=False), "no permission")
            self.assertProblem("no permission", "paranoid to 2 and hold CAP_PERFMON", **NOBODY)
        write(PARANOID, 2)
        run(*with_perfmon)
        self.assertProblem("no permission", "hold CAP_PERFMON, or set .* to 0", **NOBODY)
        write(PARANOID, 0)
        tool("doctor", **NOBODY)

    def test_the_advice_to_load_works_where_sudo_has_a_short_path(self):
        program = shutil.copy(shutil.which("gpu-pmu"), "/usr/local/bin")
        self.addCleanup(os.unlink, program)
        self.assertIn(f"'sudo {program} load'", run(program, "doctor", check=False).stdout)

    def test_sources_that_need_a_word(self):
        modprobe("model_named", backend="powervr", refuse=1)
        self.assertProblem("cannot count on gpu_pmu_0: Input/output error", "dmesg")
        write("/sys/module/model_named/parameters/refuse", 0)
        self.assertIn("EnableFTraceGPU", tool("doctor").stdout)

    def test_verdicts(self):
        gpu = self.busy_gpu("v3d")
        check = functools.partial(self.assertVerdict, gpu)
        check("none: the GPU was nearly idle")
        check("DISAGREE: ours is higher", percent=50)
        check("ours is higher, as an upper bound may be", percent=50, method=OUTSTANDING)
        self.client.hold("v3d_render")
        self.client.hold("v3d_tfu")
        check("agree", percent=100)
        check("DISAGREE: ours is lower", percent=50, method=OUTSTANDING)
        check("DISAGREE: ours is higher", percent=150)
        check("none: samples were lost", percent=50, lossy=1)

    def test_a_pmu_that_cannot_count_is_not_taken_for_idle(self):
        self.load_sim()
        modprobe("model_named", device=self.busy_gpu().name, refuse=1)
        self.client.hold("gfx")
        report = self.assertProblem("cannot count on gpu_pmu_1", "dmesg", "--duration", 0.5)
        self.assertIn("verdict: none: its PMU cannot count", report)
        self.assertEqual(report.count("problem:"), 1)

    def test_fdinfo_in_cycles_with_two_engines_of_a_class(self):
        gpu = self.awake_gpu("xe")
        modprobe("model_named", device=gpu.name, percent=65)

        def report(cycles, client=lambda serial: 7):
            return self.compare(*FakeProc(gpu, lambda serial: (
                f"drm-client-id:\t{client(serial)}\ndrm-cycles-vcs:\t{serial * cycles}\n"
                f"drm-total-cycles-vcs:\t{serial * 1000}\ndrm-engine-capacity-vcs:\t2\n"
            )).prefix).stdout

        self.assertRegex(report(1100), r"fdinfo +vcs +110.0 %\n  verdict: agree")
        self.assertRegex(report(1900), r"fdinfo +vcs +190.0 %\n  verdict: DISAGREE: ours is lower")
        self.assertIn("verdict: none: clients came or went", report(1100, lambda serial: serial))


class FalseAccusations(DoctorCase):
    """Right figures that fdinfo does not bear out, each beside a wrong one that is still caught."""

    def test_overlapping_clients(self):
        gpu = self.busy_gpu()
        other = self.keep(gpu.open())
        modprobe("gpu_pmu_sched")
        gpu.pmu()

        def frame():
            other.submit("gfx_1", 30 * MS)
            self.client.run("gfx", 30 * MS)
            time.sleep(0.03)

        self.keep(Repeated(frame))
        self.assertQueuedTimeIsExcused()

    def test_how_much_queued_time_can_explain(self):
        for driver, engine, possible, impossible in (("panfrost", "fragment", 50, 30),
                                                     ("amdgpu", "gfx", 25, 10),
                                                     ("panthor", "panthor", 10, 0)):
            gpu = self.awake_gpu(driver)
            proc = FakeProc(gpu, in_cycles(engine, lambda serial: 1000 * serial)).prefix
            self.assertVerdict(gpu, "ours is lower, as it may be", *proc, percent=possible)
            self.assertVerdict(gpu, "DISAGREE: ours is lower", *proc, percent=impossible)
            gpu.unbind()

    def test_hidden_clients(self):
        gpu = self.busy_gpu("v3d")
        self.client.hold("v3d_render")
        with_idle_client = ("sh", "-c", f'exec 9<{gpu.node()}; "$@"', "sh")
        container = ("unshare", "--pid", "--fork", "--mount-proc")
        for prefix, verdict in (
                (container, "none: /proc hides processes"),
                (container + with_idle_client, "none: /proc hides processes"),
                (("setpriv", "--bounding-set=-sys_ptrace", *with_idle_client),
                 "none: clients may be hidden; root needs CAP_SYS_PTRACE")):
            self.assertVerdict(gpu, verdict, *prefix, percent=100)

        # More clients could only add to the time that our figure already falls short of.
        self.assertVerdict(gpu, "DISAGREE: ours is lower", *container, percent=50,
                           pass_fds=[self.client.fd])

    def test_time_that_steps_back(self):
        gpu = self.awake_gpu("v3d")
        back = FakeProc(gpu, in_cycles("render", lambda serial: 500 * serial * (serial % 2)))
        self.assertVerdict(gpu, "none: the driver's engine time stepped back", *back.prefix,
                           percent=50)
        # The second reading is too low, but not below the first.
        dip = FakeProc(gpu, in_cycles("render", lambda serial: 500 * serial - 400 * (serial == 2)))
        self.assertVerdict(gpu, "agree", *dip.prefix, percent=50)

    def test_a_job_that_fdinfo_does_not_show_yet(self):
        gpu = self.awake_gpu("adreno")
        proc = FakeProc(gpu, in_cycles("gpu", lambda serial: 0))
        self.assertVerdict(gpu, "none: fdinfo shows only jobs that have ended", *proc.prefix,
                           percent=100)


class Advice(DoctorCase):
    def test_a_suspended_gpu_has_no_fdinfo_read(self):
        gpu = self.awake_gpu("xe")
        proc = FakeProc(gpu, in_cycles("rcs", lambda serial: 0))
        write(gpu.path / "power/control", "auto")
        wait_until(lambda: read(gpu.path / "power/runtime_status") == "suspended", "a suspend")
        self.assertVerdict(gpu, "none: the GPU was suspended", *proc.prefix)
        self.assertEqual(proc.reads, 0)

        write(gpu.path / "power/control", "on")
        self.assertVerdict(gpu, "none: the GPU was nearly idle", *proc.prefix)
        self.assertGreater(proc.reads, 0)

    def test_another_gpus_fdinfo_is_not_read(self):
        proc = FakeProc(self.awake_gpu("xe"), in_cycles("rcs", lambda serial: 0))
        modprobe("model_named", device=self.awake_gpu("v3d").name)
        self.assertIn("verdict: none: no client has the GPU", self.compare(*proc.prefix).stdout)
        self.assertEqual(proc.reads, 0)

    def test_panthor_needs_its_second_bit(self):
        gpu = self.awake_gpu("panthor")
        modprobe("model_named", device=gpu.name)
        device, copy = gpu.path.resolve(), Path(tempfile.mkdtemp())
        for link in ("driver", "subsystem"):
            (copy / link).symlink_to((device / link).resolve())
        self.cover(device, copy)
        for setting, advice in (("0", ["2"]), ("1", ["3"]), ("2", []), ("3", [])):
            (copy / "profiling").write_text(f"{setting}\n")
            report = tool("doctor", "--duration", 0.05).stdout
            self.assertEqual(re.findall(rf"write (\d) to {device}/profiling", report), advice)

    def test_a_rockchip_board(self):
        modprobe("model_sched")
        Gpu("rockchip-drm", rings=rings(render="ring"))
        Gpu("RKNPU", rings=rings(render="ring"))
        modprobe("gpu_pmu_sched")
        self.assertProblem("no GPU is bound", "load the GPU's driver")
        Gpu("panthor").pmu()
        report = tool("doctor", "--duration", 0.05).stdout
        self.assertEqual(re.findall(r"(?m)^(.*): .*, driver (.*)", report),
                         [("GPU", "panthor"), ("NPU without a source", "RKNPU")])

    def test_root_without_capabilities_is_not_told_to_be_root(self):
        modprobe("model_named")
        result = run("setpriv", "--bounding-set=-all", "gpu-pmu", "doctor", check=False)
        self.assertFails(result, "no permission")
        self.assertRegex(result.stdout, "to do: .*CAP_")
        self.assertNotIn("run as root", result.stdout)

        self.awake_gpu("v3d")
        self.assertFails(run("setpriv", "--bounding-set=-all", "gpu-pmu", "load", check=False),
                         "lacks CAP_SYS_MODULE")


class StockPanfrost(DoctorCase):
    def test_the_advice_on_profiling_works_and_queued_time_is_excused(self):
        gpu = self.keep(panfrost.Panfrost())
        tool("load")
        write(panfrost.SYSFS / "power/control", "on")
        clients = [self.keep(panfrost.Client(gpu, panfrost.FRAGMENT_SLOT)) for _ in range(2)]

        def frame():
            for job in [client.submit(20 * MS) for client in clients]:
                job.wait()
            time.sleep(0.04)

        self.keep(Repeated(frame))
        report = self.compare().stdout
        self.assertRegex(report, r"(?s)verdict: none: .*profiling is off.*could not be checked")
        value, path = re.search(r"to do: write (\d) to (\S+),", report).groups()
        write(path, value)
        self.assertQueuedTimeIsExcused()


class Prefixes(DoctorCase):
    def test_an_event_that_perf_would_look_for_on_another_pmu(self):
        self.load_sim()
        modprobe("model_named")
        rmmod("gpu_pmu_sim")
        sims = self.load_sim(gpus=10)
        self.assertEqual(Pmu("gpu_pmu_1")["source"], "named")
        event, = re.findall(r"warning: gpu_pmu_1 lacks (\S+), .* gpu_pmu_10\n",
                            tool("doctor").stdout)
        tenth, = (sim for sim in sims if sim.name == "gpu_pmu_10")
        work = tenth.command(event, 7 * MS, 10)
        self.assertTicks(perf.stat([event], work, "gpu_pmu_1")[event], 7 * MS)

        rmmod("model_named")
        self.assertNotIn("warning", tool("doctor").stdout)


class MissingFeeder(DoctorCase):
    def test_it_is_named_although_the_gpu_has_a_pmu(self):
        gpu = self.keep(Kbase()).plug()
        modprobe("gpu_pmu_kbase")
        wait_for_pmu(gpu.name)
        cause = f"{gpu.name} is not fed: 'gpu-pmu feed' is not running"
        self.assertProblem(cause, "gpu-pmu load", "--duration", 0.05)
        modprobe("gpu_pmu_feed")
        self.assertProblem(cause, "keep 'gpu-pmu feed' running", "--duration", 0.05)
        self.keep(Feeder())
        self.assertIn("No problem found", tool("doctor", "--duration", 0.05).stdout)


class BesideI915(DoctorCase):
    def plug(self, number, product):
        gpu = self.keep(i915.Gpu(number, **product))
        gpu.bind()
        gpu.resume()
        return gpu

    def second_opinion(self, gpu):
        """Returns doctor's result, and what it says of i915's PMU."""
        result = self.compare()
        self.assertEqual(gpu.truth()["open"], 0)
        return result, re.search(rf"(?s){gpu.name} over the same time, by i915.*?verdict: .*?\n",
                                 result.stdout)[0]

    def test_each_gpu_is_compared_with_its_own_engines(self):
        i915.load_driver()
        modprobe("trapped_intel")
        integrated, discrete = self.plug(0, i915.TIGER_LAKE), self.plug(1, i915.DG2)
        integrated.start("bcs0")
        # Half of the time each, and never together: the union is the sum.
        discrete.load("rcs0", 5 * MS, 10 * MS)
        discrete.load("ccs1", 5 * MS, 10 * MS, 5 * MS)
        discrete.start("vecs1")
        for gpu, ranges in ((integrated, {"render": (0, 0), "copy": (100, 100)}),
                            (discrete, {"render": (50, 100), "copy": (0, 0), "media": (100, 100)})):
            gpu.pmu("intel")
            result, text = self.second_opinion(gpu)
            self.assertIn("verdict: agree", text)
            self.assertEqual(result.returncode, 0, result.stdout)
            for group, bounds in ranges.items():
                found = re.search(rf"i915 +{group}-group +(\S+) to (\S+) %\n", text).groups()
                for figure, bound in zip(found, bounds):
                    self.assertAlmostEqual(float(figure), bound, delta=10)

    def test_registers_that_are_wrong_about_one_group(self):
        i915.load_driver()
        modprobe("trapped_intel")
        gpu = self.plug(0, {**i915.METEOR_LAKE, "any_omits_media": 1})
        gpu.load("rcs0", 2 * MS, 10 * MS)
        gpu.start("vcs1")
        gpu.pmu("intel")
        result, text = self.second_opinion(gpu)
        self.assertRegex(text, r"render-group .* %\n(?s:.*)any-engine-group .*, ours is lower\n"
                               r"  verdict: DISAGREE: ours is lower")
        self.assertFails(result, "i915's own PMU disagree")

        gpu.set(failing_open=2)
        result, text = self.second_opinion(gpu)
        self.assertIn("verdict: none: Cannot allocate memory", text)
        self.assertEqual(result.returncode, 0)


class OwnMachine(DoctorCase):
    """Lockdown cannot be undone, so this has a guest to itself."""

    vm_options = ("--qemu", "-device", "--qemu", "virtio-gpu-pci", "--qemu", "-name", "--qemu",
                  "locked-down")

    def test_a_stock_driver_and_a_kernel_that_refuses_our_modules(self):
        modprobe("virtio_gpu")
        self.assertIn("loaded gpu_pmu_sched\n", tool("load").stdout)
        report = tool("doctor", "--duration", 0.1).stdout
        self.assertRegex(report, r"\nGPU: (virtio\d+), driver virtio_gpu.*\nPMU: gpu_pmu_0, \1 ")
        self.assertEqual(report.count("\nGPU: "), 1)
        self.assertIn("verdict: none: this driver gives no engine time", report)
        rmmod("gpu_pmu_sched")

        run("mount", "-t", "securityfs", "security", "/sys/kernel/security")
        write("/sys/kernel/security/lockdown", "integrity")
        self.assertNotEqual(run("modprobe", "gpu_pmu_sched", check=False).returncode, 0)
        report = self.assertProblem("gpu_pmu_sched is not loaded", "modprobe gpu_pmu_sched")
        self.assertRegex(report, r"problem: .*Secure Boot\n.*\n.*mokutil --import /var/lib/dkms/")
        ubuntu_key = "/var/lib/shim-signed/mok/MOK.der"
        run("install", "-D", "/dev/null", ubuntu_key)
        self.assertIn(f"'mokutil --import {ubuntu_key}'", tool("doctor", check=False).stdout)
        self.assertFails(tool("load", check=False), "gpu_pmu_sched: its key was rejected")
