# SPDX-License-Identifier: GPL-2.0
"""What the scheduler back end counts, against the test driver's own timestamps."""

import contextlib
import subprocess
import time

from harness import perf
from harness.case import KERNEL, MS, modprobe, quick, read, since, wait_until
from harness.pmu import attached_pmus
from harness.sched import (ANY, COMPUTE, COPY, GROUPS, LOST, MEDIA, RENDER, RINGS, Gpu, Meter,
                           Ring, SchedCase, attached_hooks, rings)
from harness.sleep import system_sleep

# The other drivers have render-group-busy.
OWN_EVENTS = {"amdgpu": {RENDER, COMPUTE, COPY, MEDIA}, "xe": {RENDER, COMPUTE, COPY, MEDIA},
              "v3d": {RENDER, COMPUTE, COPY}, "powervr": {RENDER, COMPUTE, COPY},
              "amdxdna": {COMPUTE}, "rocket": {COMPUTE}, "ethosu": {COMPUTE}}
COMMON_EVENTS = {ANY, LOST, "interrupts", "resets", "suspended-time"}
# Three drivers have no names of their own, only those of devices.
UNKNOWN_RINGS = {"etnaviv-gpu": [], "rocket": [], "ethosu": [],
                 "powervr": [Ring("pvr-queue", "other", "mystery")] * (KERNEL != "6.1")}
UNSEEN = {"amdgpu": "rocm-queues user-mode-queues direct-ring-submissions",
          "xe": "long-running-jobs security-engine", "nouveau": "pushbuf-submissions",
          "amdxdna": "user-mode-queues"}


class Groups(SchedCase):
    quick_kernels = ("6.12",)

    def test_each_ring_of_each_driver(self):
        self.load_sched()
        gpus = [Gpu(driver, rings=known + UNKNOWN_RINGS.get(driver, rings(other="mystery")))
                for driver, known in RINGS.items()]
        for gpu, meter in [(gpu, self.meter(gpu)) for gpu in gpus]:
            with self.subTest(driver=gpu.driver):
                self.assertEqual((meter.pmu["method"], meter.pmu["partition"]),
                                 ("outstanding", "0"))
                self.assertEqual(meter.pmu.events(),
                                 COMMON_EVENTS | OWN_EVENTS.get(gpu.driver, {RENDER}))
                self.assertEqual(meter.pmu["unseen"].splitlines(),
                                 UNSEEN.get(gpu.driver, "").split())
                self.assertFalse(any(meter.read().values()), "credited with another GPU's jobs")

            client = self.client(gpu)
            for index, ring in enumerate(gpu.rings):
                with self.subTest(driver=gpu.driver, ring=ring):
                    meter.restart()
                    client.run(index, MS)
                    counts = self.assertRight(meter, lost="mystery" in ring)
                    self.assertEqual(counts[ANY] >= MS, ring.engine != "none")

    def test_overlapping_jobs_count_once_and_while_they_run(self):
        client, meter = self.start("amdgpu")
        other = self.client(self.gpu)
        steps = [(client.hold, "gfx"), (other.hold, "gfx"), (other.hold, "comp_1.0.0"),
                 (client.hold, "sdma0"), (client.hold, "vce0"), (client.hold, "page0"),
                 (client.release, "gfx"), (client.release, "page0"), (client.release, "vce0"),
                 (client.release, "comp_1.0.0"), (client.release, "sdma0")]
        for step, ring in steps:
            step(ring)
            time.sleep(0.01)
            counts = self.assertRight(meter)
        self.assertTrue(all(counts[event] >= 10 * MS for event in GROUPS), counts)
        self.assertLess(counts[ANY], counts[RENDER] + counts[COPY])
        self.assertIdle(meter)

    def test_an_unknown_ring_is_flagged_while_it_works_and_logged_once(self):
        client, _ = self.start("amdgpu", rings=rings(render="gfx", other="new0 new1"))
        for ring in ("new0", "new1", "new0"):
            client.hold(ring)
            meter = self.meter(self.gpu)
            for _ in range(2):
                counts = self.assertIntervalRight(meter, lost=True)
                self.assertEqual((counts[RENDER], counts[ANY] > 0), (0, True))
            client.release()
            meter.read()
            self.assertRecovered(meter, client)
        logged = [line.split('"')[1] for line in self.log.lines() if "unknown ring" in line]
        self.assertEqual(logged, ["new0", "new1"])

    def test_hooks_are_attached_only_while_a_gpu_is(self):
        self.load_sched()
        self.assertEqual(attached_hooks(), set())
        gpus = Gpu("lima"), Gpu("lima")
        meter = self.meter(gpus[1])
        self.assertTrue(attached_hooks() & {"drm_run_job", "drm_sched_job_run"})

        gpus[0].unbind()
        self.assertRecovered(meter, self.client(gpus[1]))
        gpus[1].unbind()
        self.assertEqual(attached_hooks(), set())


class AlreadyRunning(SchedCase):
    """Users start watching in the middle of work."""

    def intervals(self, gpu, shell):
        """Runs perf stat -I around a command, and returns its busy counts and its losses."""
        rows = perf.stat_rows([f"{gpu.pmu().name}/{event}/" for event in (RENDER, LOST)], shell,
                              "-I", 100)
        return ([int(row[1]) for row in rows if event in row[3] and row[1].isdigit()]
                for event in (RENDER, LOST))

    @quick("6.12")
    def test_a_long_job_on_each_driver(self):
        self.load_sched()
        for driver in RINGS:
            with self.subTest(driver=driver):
                self.assertCountsARunningJob(Gpu(driver))

    @quick("6.12")
    def test_perf_stat_amid_a_long_job(self):
        self.load_sched()
        gpu = Gpu("amdgpu")
        gpu.pmu()
        self.client(gpu).hold()
        before = gpu.truth()
        busy, lost = self.intervals(gpu, "sleep 0.5")
        self.assertBetween(500 * MS, sum(busy), since(gpu.truth(), before)["render-outer"])
        self.assertEqual((0 in busy, any(lost)), (False, False))

    def test_a_steady_program_raises_no_flag(self):
        self.load_sched()
        gpu = Gpu("amdgpu")
        gpu.pmu()
        program = subprocess.Popen(gpu.command(0, 3 * MS, jobs=1_000_000).split())
        self.addCleanup(program.wait)
        self.addCleanup(program.kill)
        for _ in range(20):
            with contextlib.closing(Meter(gpu)) as meter:
                finished = gpu.truth()["finished"]
                self.assertIntervalRight(meter)
                wait_until(lambda: gpu.truth()["finished"] > finished + 1, "jobs to end")
                self.assertEqual(meter.read()[LOST], 0)

    def test_every_interval_is_flagged_once_the_back_end_has_gone(self):
        self.load_sched()
        gpu = Gpu("amdgpu")
        meter = self.meter(gpu)
        self.client(gpu).hold()
        busy, lost = self.intervals(gpu, "rmmod gpu_pmu_sched; sleep 0.5")
        self.assertTrue(lost[-1] and all(map(any, zip(busy, lost))), (busy, lost))
        for _ in range(3):
            self.assertIdle(meter, lost=True)


class Tool(SchedCase):
    """The real perf, around processes that have exited by the time it reads."""

    quick_kernels = ("6.12",)

    def test_stat_at_each_load(self):
        self.load_sched()
        loads = {Gpu("amdgpu"): 2, Gpu("xe"): 50, Gpu("panfrost"): 98}
        pmus = {gpu: gpu.pmu().name for gpu in loads}
        rows = perf.stat_rows(
            [f"{pmu}/{event}/" for pmu in pmus.values() for event in (RENDER, LOST)],
            ";".join(gpu.command(0, load * MS // 2, jobs=10, pause=(100 - load) * MS // 2)
                     for gpu, load in loads.items()))
        counts = {row[2]: int(row[0]) for row in rows}
        for gpu, load in loads.items():
            truth, busy = gpu.truth(), counts[f"{pmus[gpu]}/{RENDER}/"]
            print(f"# {load} % load: {truth['render-inner']} <= {busy} <= {truth['render-outer']}")
            self.assertGreaterEqual(truth["render-inner"], 5 * load * MS)
            self.assertBetween(truth["render-inner"], busy, truth["render-outer"])
            self.assertEqual(counts[f"{pmus[gpu]}/{LOST}/"], 0)


class Record(SchedCase):
    def test_periods_add_up(self):
        self.load_sched()
        gpu = Gpu("amdgpu")
        event = f"{gpu.pmu().name}/{RENDER}/"
        periods = perf.periods(perf.record(event, gpu.command("gfx", 20 * MS, 10, 20 * MS)
                                           + "; sleep 2", "-F", 100))
        truth = gpu.truth()
        self.assertGreater(len(periods), 1)
        self.assertBetween(truth["render-inner"], sum(periods), truth["render-outer"])


class Attribution(SchedCase):
    def devices(self):
        """Returns the GPUs that have a PMU, once the back end has seen all so far."""
        last = Gpu("lima")
        last.pmu()
        return {pmu["gpu_device"] for pmu in attached_pmus()} - {last.name}

    @quick("6.12")
    def test_two_gpus_of_one_driver(self):
        for driver in ("amdgpu", "etnaviv-gpu", "powervr"):
            with self.subTest(driver=driver):
                one, meter = self.start(driver)
                other, other_meter = self.start(driver)
                one.hold()
                self.assertEqual(self.assertRight(other_meter)[ANY], 0)
                other.hold()
                one.release()
                meter.gpu.wait_for("outstanding", 0)
                self.assertIdle(meter)
                other.run(0, 5 * MS)
                other.release()
                self.assertGreater(self.assertRight(meter)[ANY], 0)
                self.assertGreater(self.assertRight(other_meter)[ANY], 5 * MS)

    def test_jobs_of_no_known_gpu_count_nowhere(self):
        self.load_sched()
        known = Gpu("amdgpu"), Gpu("adreno")
        meters = [self.meter(gpu) for gpu in known]
        stranger = Gpu("stranger", rings=rings(render="gfx ring0"))
        self.assertEqual(self.devices(), {gpu.name for gpu in known})

        for gpu in (stranger, Gpu("nodev", "no-sched-dev", rings=stranger.rings)):
            for ring in gpu.rings:
                self.client(gpu).run(ring.name, MS)
        for meter in meters:
            self.assertFalse(any(meter.read().values()))

    def test_msm_jobs_go_to_the_adreno(self):
        _, meter = self.start("adreno")
        for driver in ("msm", "msm_dpu", "msm_mdp", "mdp4"):
            with self.subTest(driver=driver):
                display = Gpu(driver, rings=RINGS["adreno"])
                client = self.client(display)
                first = display.truth()
                meter.restart()
                client.run("ring0", MS)
                client.run("msm-vm-bind", 5 * MS)
                counts, truth = meter.read(), display.truth()
                for event in (RENDER, ANY):
                    self.assertInUnions(event, counts[event], first, truth, truth)
                self.assertEqual(counts[LOST], 0)
        self.assertEqual(self.devices(), {self.gpu.name})

    def test_two_adrenos_get_no_pmu(self):
        client, meter = self.start("adreno")
        second = Gpu("adreno")
        meter.pmu.wait_for_state("detached")
        self.assertEqual(self.devices(), set())
        self.client(Gpu("msm", rings=RINGS["adreno"])).run(0, MS)
        self.assertEqual(meter.read()[ANY], 0)

        second.unbind()
        self.assertEqual(self.gpu.pmu().name, meter.pmu.name)
        self.assertRecovered(meter, client)


class Power(SchedCase):
    def assertKeepsTime(self, event):
        """The event counts all the time that passes."""
        outer_start, first, inner_start = time.monotonic_ns(), event.read(), time.monotonic_ns()
        time.sleep(0.05)
        inner_end, last, outer_end = time.monotonic_ns(), event.read(), time.monotonic_ns()
        self.assertBetween(inner_end - inner_start, last - first, outer_end - outer_start)

    @quick("6.12")
    def test_state_and_suspended_time(self):
        client, meter = self.start("panfrost")
        asleep = self.keep(meter.pmu.open("suspended-time"))
        for _ in range(3):
            meter.pmu.wait_for_state("suspended")
            awake_ms = read(self.gpu.path / "power/runtime_active_time")
            self.assertKeepsTime(asleep)
            self.assertIdle(meter)
            self.assertEqual(read(self.gpu.path / "power/runtime_status"), "suspended")
            self.assertEqual(read(self.gpu.path / "power/runtime_active_time"), awake_ms)

            client.hold()
            self.assertEqual(meter.pmu["state"], "active")
            before = asleep.read()
            client.run(1, 20 * MS)
            self.assertEqual(asleep.read(), before)
            client.release()
            self.assertRight(meter)

    def test_a_gpu_that_is_asleep_when_the_back_end_comes(self):
        modprobe("model_sched")
        gpu = Gpu("v3d")
        wait_until(lambda: read(gpu.path / "power/runtime_status") == "suspended", "a suspend")
        modprobe("gpu_pmu_sched")
        self.assertEqual(gpu.pmu()["state"], "suspended")
        self.assertKeepsTime(self.keep(gpu.pmu().open("suspended-time")))
        self.assertRecovered(self.meter(gpu), self.client(gpu))

    def test_a_gpu_without_runtime_pm_or_an_interrupt(self):
        client, meter = self.start("lima", "no-pm", "no-irq")
        asleep = self.keep(meter.pmu.open("suspended-time"))
        self.assertRecovered(meter, client)
        self.assertEqual((meter.pmu["state"], asleep.read()), ("active", 0))
        self.assertNotIn("interrupts", meter.pmu.events())

    def test_interrupts(self):
        other, _ = self.start("panfrost")
        client, meter = self.start("panfrost")
        client.run(0, MS)
        interrupts = self.keep(meter.pmu.open("interrupts"))
        for jobs in (1, 50):
            meter.pmu.wait_for_state("suspended")
            other.run(0, MS)
            client.hold(0, jobs)
            client.release()
        self.assertEqual(self.gpu.truth()["interrupts"], 52)
        self.assertEqual(interrupts.read(), 51)


class SystemSleep(SchedCase):
    kernels = ("debug", "6.12")

    def test_counting_goes_on_afterwards(self):
        client, meter = self.start("panfrost")
        client.hold()
        system_sleep()
        self.assertEqual(meter.pmu["state"], "active")
        client.release()
        self.assertRight(meter)
        meter.pmu.wait_for_state("suspended")
        self.assertRecovered(meter, client)
