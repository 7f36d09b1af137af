# SPDX-License-Identifier: GPL-2.0
"""top's list of processes, against the test driver's record of each job."""

import csv
import json
import os
import re
import signal
import subprocess

from harness.case import MS, modprobe, quick, read, rmmod, run, wait_until, write
from harness.opens import Opens
from harness.screen import Screen
from harness.stalls import repeat_if_stalled
from harness.task import CGROUPS, FOREVER, GFX, SDMA, TaskCase, TaskGpu, jobs
from harness.tool import ToolCase, tool

ID, OTHER_ID = "0123456789abcdef" * 4, "fedcba9876543210" * 4
POD = "6f1c2a4e-0b7d-4c55-9e3a-12ab34cd56ef"
POD_SLICE = f"kubepods.slice/kubepods-burstable-pod{POD.replace('-', '_')}.slice"
# A cgroup, and the container and pod that its path names.
PATHS = {
    f"docker/{ID}": (ID, None),
    f"system.slice/docker-{ID}.scope": (ID, None),
    f"docker/{OTHER_ID}/docker/{ID}": (ID, None),
    f"kubepods/besteffort/pod{POD}/{ID}": (ID, POD),
    f"kubepods/pod{POD.replace('-', '')}/crio-{ID}": (ID, POD.replace("-", "")),
    f"{POD_SLICE}/cri-containerd-{ID}.scope": (ID, POD),
    f"{POD_SLICE}/crio-{ID}.scope/container": (ID, POD),
    f"{POD_SLICE}/crio-conmon-{ID}.scope": (None, POD),
    f"system.slice/kubepods-pod{POD.replace('-', '_')}.slice:cri-containerd:{ID}": (ID, POD),
    f"machine.slice/machine-libpod_pod_{OTHER_ID}.slice/libpod-{ID}.scope": (ID, OTHER_ID),
    f"libpod_parent/libpod-{ID}": (ID, None),
    f"user.slice/podcast-{ID}0.scope": (None, None),
}
HOSTILE, HOSTILE_SHOWN = b'=a",\x1b[2J\n\xff%s', r'=a",\x1b[2J\x0a\xff%s'
CPU1_ONLINE = "/sys/devices/system/cpu/cpu1/online"


def listed(records, pid=None):
    return [process for row in records.rows for process in row["processes"] or ()
            if pid in (None, process["pid"])]


def nanoseconds(processes):
    return round(1e9 * sum(process["gpu_seconds"] or 0 for process in processes))


def doubts(records):
    return sum(row["processes_doubtful"] for row in records.rows)


class ProcessCase(ToolCase, TaskCase):
    def assertListed(self, records, **selection):
        """The time of a process, or of all, comes to the truth once its last sample is in."""
        least = self.gpu.time(**selection).least
        records.until(lambda _: nanoseconds(listed(records, selection.get("pid"))) >= least)
        records.catch_up()
        self.assertTime(nanoseconds(listed(records, selection.get("pid"))), **selection)


class FromTaskPmu(ProcessCase):
    quick_kernels = ("6.12",)

    def test_names_users_containers_and_times_with_no_scan(self):
        self.start_gpu()
        game = self.process(jobs(10, 20 * MS), name="game", user=65534,
                            cgroup=self.cgroup(f"docker/{ID}"))
        rival = self.process(jobs(30, 3 * MS, SDMA), name=HOSTILE, user=54321)
        idle = self.process("")
        wait_until(lambda: "pipe_read" in read(f"/proc/{idle.pid}/stack"), "its sleep")
        records = self.records()
        opens = self.keep(Opens(f"/proc/{idle.pid}/fd"))
        game.go(), rival.go(), game.finish(), rival.finish()

        for process, expected in ((game, ("game", "nobody", f"/docker/{ID}", ID)),
                                  (rival, (HOSTILE_SHOWN, "54321", "/", None))):
            self.assertListed(records, pid=process.pid)
            self.assertEqual({(each["name"], each["user"], each["cgroup"], each["container"])
                              for each in listed(records, process.pid)}, {expected})
        self.assertEqual({each["pid"] for each in listed(records)}, {game.pid, rival.pid})
        self.assertEqual({row["processes_from"] for row in records.rows}, {"gpu_task"})
        self.assertEqual(doubts(records), 0)
        self.assertFalse(opens.any())

    def test_eight_gpus_and_their_processes_fit_a_terminal(self):
        gpus = [self.start_gpu()] + [TaskGpu() for _ in range(7)]
        for gpu in gpus:
            gpu.pmu()
        forever = jobs(FOREVER, 20 * MS)
        hostile = self.process(forever, name=HOSTILE, user=65534,
                               cgroup=self.cgroup(f"docker/{ID}")).go()
        wide = self.process(forever, gpus[7], name="游戏游戏游").go()
        screen = self.keep(Screen("--interval", 0.5))
        rows = (rf"(?m)^  0 +{hostile.pid} nobody +[\d.]+ %. {re.escape(HOSTILE_SHOWN)} +"
                rf"{ID[:12]}$",
                rf"(?m)^  7 +{wide.pid} root +[\d.]+ %. 游戏游戏游 {{15}}-$")
        text = screen.wait_for(lambda text: all(re.search(row, text) for row in rows), "both rows")
        for number, gpu in enumerate(gpus):
            self.assertRegex(text, rf"(?m)^{gpu.name}  amdgpu\n  gpu_pmu_{number} +any +<=[\d.]+ %")
        self.assertNotIn("scroll", text)
        screen.press("v")
        screen.wait_for(lambda text: "render-group" in text and "scroll" in text, "the full view")


class Thorough(ProcessCase):
    def test_those_that_have_exited_and_whose_cgroups_have_gone(self):
        self.start_gpu()
        old = self.cgroup("old")
        (CGROUPS / old / "gone").mkdir()
        records = self.records()
        records.process.send_signal(signal.SIGSTOP)
        (CGROUPS / old / "brief").mkdir()
        pids = {}
        for name in ("old/gone", "old/brief"):
            pids[self.process(jobs(1, 2 * MS), cgroup=name).finish().pid] = f"/{name}"
            wait_until(lambda: not run("rmdir", CGROUPS / name, check=False).returncode, "rmdir")
        run(*self.gpu.program(f"repeat 200 {{ child {{ run {GFX} {MS} }} join }}"))
        records.process.send_signal(signal.SIGCONT)

        self.assertListed(records)
        self.assertEqual({each["pid"] for each in listed(records)},
                         {job.pid for job in self.gpu.jobs()})
        self.assertTrue(all(each["exited"] for each in listed(records)))
        self.assertEqual({pid: listed(records, pid)[0]["cgroup"] for pid in pids}, pids)

    def test_each_runtime_names_its_containers(self):
        self.start_gpu()
        paths = {self.cgroup(path): ids for path, ids in PATHS.items()}
        records = self.records()
        for path in paths:
            self.process(jobs(1, MS), cgroup=path).finish()
        self.assertListed(records)
        self.assertEqual({each["cgroup"][1:]: (each["container"], each["pod"])
                          for each in listed(records)}, paths)

    def test_shares_of_work_that_was_running_before(self):
        self.start_gpu()
        game = self.process(jobs(FOREVER, 5 * MS), name=HOSTILE).go()
        wait_until(self.gpu.jobs, "the first job")
        row, = csv.DictReader(tool("top", "--csv", "-n", 1).stdout.splitlines())
        process, = json.loads(row["processes"])
        self.assertEqual((process["pid"], process["name"], process["exited"]),
                         (game.pid, HOSTILE_SHOWN, False))
        self.assertGreater(process["percent"], 0)
        self.assertLessEqual(process["percent"], 100 * process["gpu_seconds"] / 1.0)
        self.assertRegex(tool("top", "--frame").stdout,
                         rf"\nGPU +PID .*\n  0 +{game.pid} root +[\d.]+ %. "
                         rf"{re.escape(HOSTILE_SHOWN)} +- +\n\Z")

    @repeat_if_stalled(100 * MS)
    def test_more_jobs_in_an_interval_than_the_buffer_holds(self):
        """A stall of the tool can let its buffer overflow."""
        self.start_gpu()
        many = ("taskset", 1,
                *self.gpu.program(f"repeat 50 {{ queue {GFX} 1000 99 run {GFX} 1000 }}"))
        top = self.start("top", "--frame", "--interval", 3600)
        wait_until(lambda: "poll" in read(f"/proc/{top.process.pid}/stack"), "top to wait")
        run(*many)
        text = top.stop().stdout
        self.assertIn("task-submit", text)
        self.assertNotIn("incomplete", text)

        records = self.records()
        records.process.send_signal(signal.SIGSTOP)
        run(*many)
        records.process.send_signal(signal.SIGCONT)
        self.assertFalse(records.catch_up()[0]["processes_doubtful"])
        self.assertEqual(doubts(records), 1)

    def test_a_cpu_that_comes_back_is_recorded_again(self):
        self.start_gpu()
        records = self.records()
        self.addCleanup(write, CPU1_ONLINE, 1)
        for watch_it_go in (False, True):
            before = doubts(records)
            records.process.send_signal(signal.SIGCONT if watch_it_go else signal.SIGSTOP)
            write(CPU1_ONLINE, 0)
            if watch_it_go:
                records.catch_up()
            write(CPU1_ONLINE, 1)
            records.process.send_signal(signal.SIGCONT)
            self.assertFalse(records.catch_up() and records.catch_up()[0]["processes_doubtful"])
            self.assertGreater(doubts(records), before)

            game = self.process(jobs(3, 5 * MS))
            os.sched_setaffinity(game.pid, {1})
            self.assertListed(records, pid=game.finish().pid)

    def test_the_task_pmu_comes_and_the_modules_go(self):
        self.add_gpu().pmu()
        records = self.records()
        self.assertEqual(records.rows[-1]["processes_from"], "fdinfo")
        modprobe("gpu_pmu_task")
        records.until(lambda record: record["partitions"][0]["processes_from"] == "gpu_task")
        self.assertTrue(records.rows[-1]["processes_doubtful"])
        self.assertListed(records, pid=self.process(jobs(3, 5 * MS)).finish().pid)

        self.gpu.unbind()
        self.assertIsNone(records.catch_up()[0]["processes"])
        wait_until(lambda: not run("rmmod", "gpu_pmu_task", check=False).returncode, "the unload")
        rmmod("gpu_pmu_sched")
        self.assertEqual(records.stop().stderr, "")

    def test_a_process_outside_the_pid_namespace_has_no_pid(self):
        self.start_gpu()
        self.process(jobs(FOREVER, 5 * MS), name="outside").go()
        output = subprocess.check_output(["unshare", "--pid", "--fork", "gpu-pmu", "top", "--json",
                                          "-n", "1"])
        process, = json.loads(output)["partitions"][0]["processes"]
        self.assertEqual((process["pid"], process["name"], process["exited"]),
                         (None, "outside", False))


class FromFdinfo(ProcessCase):
    @quick("6.12")
    def test_it_says_so_and_leaves_an_idle_gpu_alone(self):
        self.add_gpu("xe")
        write(self.gpu.path / "power/autosuspend_delay_ms", 3600_000)
        self.client(self.gpu).run(GFX, MS)
        self.gpu.pmu()
        game = self.process(f"{jobs(10, 20 * MS)} pause " * 2, name=HOSTILE, user=65534,
                            cgroup=self.cgroup(f"docker/{ID}"))
        self.process("")
        records = self.records()
        opens = self.keep(Opens(f"/proc/{game.pid}/fdinfo/3"))
        for _ in range(2):
            records.catch_up()
            self.assertFalse(opens.any())
            game.advance()
            records.catch_up()
            self.assertTrue(opens.any())

        self.assertEqual({(each["pid"], each["name"], each["user"], each["container"])
                          for each in listed(records)}, {(game.pid, HOSTILE_SHOWN, "nobody", ID)})
        truth = re.search(r"drm-engine-render:\s*(\d+)", read(f"/proc/{game.pid}/fdinfo/3"))
        self.assertAlmostEqual(nanoseconds(listed(records)), int(truth[1]), delta=1000)
        self.assertEqual({row["processes_from"] for row in records.rows}, {"fdinfo"})
        self.assertIn("\nGPU 0: from DRM fdinfo", tool("top", "--frame", "-i", 0.05).stdout)

    def test_a_suspended_gpu_is_not_even_asked_once(self):
        self.add_gpu("xe")
        game = self.process("")
        self.gpu.pmu().wait_for_state("suspended")
        opens = self.keep(Opens("/proc", f"/proc/{game.pid}/fdinfo/3"))
        self.assertEqual(self.records().catch_up()[0]["processes"], [])
        self.assertFalse(opens.any())
