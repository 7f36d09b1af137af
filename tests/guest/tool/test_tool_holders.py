# SPDX-License-Identifier: GPL-2.0
"""Who holds a DRM driver's memory, in top and export, and how they are found."""

import os
import signal
import stat
import subprocess
import tempfile
import time

from harness import panfrost
from harness.case import MS, PATIENCE, modprobe, quick, read, wait_until, write
from harness.export import POD, POD_CGROUP, PORT, ExportCase
from harness.opens import Opens
from harness.pmu import wait_for_pmu
from harness.screen import Screen
from harness.task import CGROUPS, GFX, TaskPmu, jobs
from harness.tool import NOBODY, metric, parse_metrics, tool
from harness.web import request, wait_for_server

CLIENT_KIB = "/sys/module/model_sched/parameters/client_kib"
GIB = 1 << 30


def scrape():
    return parse_metrics(request(PORT).text)


def holders(record):
    return {each["pid"]: each["memory_bytes"] for each in record["partitions"][0]["processes"]}


class StockDriver(ExportCase):
    """Panfrost's own fdinfo. Each client makes one buffer, of a page."""

    def test_an_idle_holder_of_a_suspended_gpu_with_and_without_samples(self):
        self.keep(panfrost.Panfrost())
        modprobe("gpu_pmu_sched")
        pmu = wait_for_pmu(panfrost.DEVICE)
        self.cgroup(POD_CGROUP)
        client = self.keep(panfrost.ClientProcess(panfrost.FRAGMENT_SLOT))
        write(CGROUPS / POD_CGROUP / "cgroup.procs", client.pid)
        pmu.wait_for_state("suspended")
        awake_ms = read(panfrost.SYSFS / "power/runtime_active_time")
        records = self.records()
        self.listen("--interval", 0.05)

        for origin in "fdinfo", "gpu_task":
            row, = records.until(lambda record, origin=origin:
                                 record["partitions"][0]["processes_from"] == origin)
            self.assertEqual([(each["pid"], each["pod"], each["memory_bytes"], each["percent"])
                              for each in row["processes"]], [(client.pid, POD, 4096, 0)])
            self.assertEqual(metric(scrape(), "cgroup_memory_bytes", pod_uid=POD), 4096)
            self.assertEqual(metric(scrape(), "cgroup_memory_doubtful"), 0)
            modprobe("gpu_pmu_task")
            TaskPmu(pmu)
        self.assertEqual(metric(scrape(), "cgroup_busy_seconds_total", pod_uid=POD), 0)
        self.assertEqual(read(panfrost.SYSFS / "power/runtime_active_time"), awake_ms)

        client.close()
        self.assertEqual(records.catch_up()[0]["processes"], [])
        wait_until(lambda: metric(scrape(), "cgroup_memory_bytes", pod_uid=POD) is None,
                   "the series to end")


class Holders(ExportCase):
    def start_gpu(self, *arguments):
        super().start_gpu(*arguments)
        write(CLIENT_KIB, 35 * GIB >> 10)

    def crowd(self, count):
        """Returns processes that sleep, and hold no GPU."""
        crowd = [self.keep(Shell()) for _ in range(count)]
        for shell in crowd:
            wait_until(lambda pid=shell.pid: "pipe_read" in read(f"/proc/{pid}/stack"), "its sleep")
        return crowd

    @quick("6.12")
    def test_a_cgroup_has_its_processes_memory_and_a_shared_file_counts_once(self):
        self.start_gpu()
        pod = self.cgroup(POD_CGROUP)
        busy = self.process(f"{jobs(5, 5 * MS)} pause", cgroup=pod).advance()
        idle = self.keep(Shell())
        write(CGROUPS / pod / "cgroup.procs", idle.pid)
        idle.do(f"exec 7<>{self.gpu.node()} 8<&7")

        metrics = parse_metrics(tool("export", "-i", 0.05).stdout)
        self.assertEqual({labels["cgroup"]: value for name, labels, value in metrics
                          if name == "gpu_pmu_cgroup_memory_bytes"},
                         {f"/{pod}": 70 * GIB, "other": 0, "unknown": 0})
        text = tool("top", "--frame", "-i", 0.05).stdout
        for pid in busy.pid, idle.pid:
            self.assertRegex(text, rf"\n  0 +{pid} root +0\.0 %  35\.0 GiB \w+")

    def test_only_processes_that_have_run_are_looked_into_again(self):
        self.start_gpu()
        crowd = self.crowd(40)
        records = self.records()
        opens = self.keep(Opens(*(f"/proc/{shell.pid}/fd" for shell in crowd)))
        newcomer = self.process("")
        self.assertEqual(holders({"partitions": records.catch_up()}), {newcomer.pid: 35 * GIB})
        for _ in range(10):
            records.catch_up()
        self.assertFalse(opens.any())

    def test_an_old_process_that_opens_the_gpu_is_found(self):
        self.start_gpu()
        on_host, with_odd_node, *_ = self.crowd(170)
        node, device = self.gpu.node(), os.stat(self.gpu.node()).st_rdev
        odd_node = f"{tempfile.mkdtemp(dir='/dev')}/render"
        os.mknod(odd_node, stat.S_IFCHR | 0o600, device)
        # Two, since the look into a few processes at each update may come upon one by chance.
        enter = f"""mount -t tmpfs none /mnt; cd /mnt; mkdir -p dev/dri usr
            mount --rbind /usr usr; cp -P /bin /lib /lib64 .
            mknod .{node} c {os.major(device)} {os.minor(device)}; exec chroot . $0"""
        containers = [self.keep(Shell("unshare", "--mount", "sh", "-ec", enter)) for _ in range(2)]
        for shell in containers:
            self.assertFalse(os.path.samefile(node, f"/proc/{shell.pid}/root{node}"))
        records = self.records()
        expected = {}
        for shell in on_host, *containers:
            # A search in the middle of the open would leave the shell to its turn.
            records.process.send_signal(signal.SIGSTOP)
            os.waitpid(records.process.pid, os.WUNTRACED)
            shell.do(f"exec 7<>{node}")
            wait_until(lambda: "pipe_read" in read(f"/proc/{shell.pid}/stack"), "its sleep")
            records.process.send_signal(signal.SIGCONT)
            expected[shell.pid] = 35 * GIB
            self.assertEqual(holders({"partitions": records.catch_up()}), expected)
        with_odd_node.do(f"exec 7<>{odd_node}")
        records.until(lambda record: with_odd_node.pid in holders(record))

    def test_a_holder_is_followed_when_it_takes_a_new_name_or_is_moved_in_its_sleep(self):
        self.start_gpu()
        elsewhere = self.cgroup("elsewhere")
        holder, = self.crowd(1)
        holder.do(f"exec 7<>{self.gpu.node()}")
        records = self.records()

        def wait_for(**expected):
            records.until(lambda record: any(
                each["pid"] == holder.pid and expected.items() <= each.items()
                for each in record["partitions"][0]["processes"]))
        wait_for(name="sh")
        holder.do("printf renamed >/proc/$$/comm")
        wait_for(name="renamed")
        write(CGROUPS / elsewhere / "cgroup.procs", holder.pid)
        wait_for(name="renamed", cgroup="/elsewhere")

    def test_scrolling_reaches_the_last_holder(self):
        self.start_gpu()
        crowd = self.crowd(30)
        for shell in crowd:
            shell.do(f"exec 7<>{self.gpu.node()}")
        first, last = (f" {choose(shell.pid for shell in crowd)} root " for choose in (min, max))
        screen = self.keep(Screen("--interval", 0.5))
        self.assertNotIn(last, screen.wait_for(lambda text: first in text, "the first holder"))
        screen.press("NPage", "NPage")
        screen.wait_for(lambda text: last in text and text.count(" 35.0 GiB ") == 23,
                        "a screenful of the last holders")

    def test_memory_that_is_hidden_is_marked(self):
        self.start_gpu()
        self.process("", user=NOBODY["user"])
        text = subprocess.check_output(["setpriv", "--bounding-set=-sys_ptrace", "gpu-pmu",
                                        "export", "-i", "0.05"], text=True)
        self.assertEqual(metric(parse_metrics(text), "cgroup_memory_doubtful"), 1)

    def test_a_driver_that_wakes_to_answer_is_asked_only_while_that_costs_no_sleep(self):
        self.start_gpu("xe")
        client = self.keep(self.gpu.open())
        opens = self.keep(Opens(f"/proc/{os.getpid()}/fdinfo/{client.fd}"))
        write(self.gpu.path / "power/control", "on")
        self.start("export", "--listen", PORT, "--interval", 0.05)
        wait_for_server(PORT)

        def total():
            return sum(value for name, _, value in scrape()
                       if name == "gpu_pmu_cgroup_memory_bytes")

        wait_until(lambda: total() == 35 * GIB, "the idle GPU's holder")
        self.addCleanup(write, self.gpu.path / "power/autosuspend_delay_ms", 0)
        write(self.gpu.path / "power/autosuspend_delay_ms", 3600_000)
        write(self.gpu.path / "power/control", "auto")
        client.hold(GFX)
        wait_until(lambda: opens.any() and total(), "the busy GPU's holder")
        client.release()
        wait_until(lambda: not total(), "the GPU to be left alone")
        opens.any()
        time.sleep(0.3)
        self.assertEqual((total(), opens.any()), (0, False))
        self.assertEqual(read(self.gpu.path / "power/runtime_status"), "active")


class Shell:
    def __init__(self, *prefix):
        self._process = subprocess.Popen([*prefix, "sh"], stdin=subprocess.PIPE,
                                         stdout=subprocess.PIPE, bufsize=0)
        self.pid = self._process.pid
        self.do(":")

    def do(self, command):
        self._process.stdin.write(f"{command}; echo\n".encode())
        self._process.stdout.readline()

    def close(self):
        self._process.communicate(timeout=PATIENCE)
