# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu export under a real Prometheus, and in a container.

tests/host/test_monitoring.py fetches the programs, and runs these in a guest of their own.
"""

import json
import os
import re
import shutil
import tempfile
import time
import urllib.parse
from pathlib import Path

from harness import nvidia
from harness.amd_cards import GIB, Card
from harness.case import MS, TOP, modprobe, read, run, wait_until, write
from harness.export import NODE_EXPORTER, POD, POD_CGROUP, PORT, ExportCase, PackagedCase
from harness.manual import Page
from harness.nvidia_case import NvidiaCase
from harness.rocm import Rocm
from harness.sim import DRIVER, HOUR_MS, RENDER
from harness.task import CGROUPS, FOREVER, jobs
from harness.tool import HOSTILE_NAME, NOBODY, PARANOID, Running, metric, parse_metrics
from harness.web import LOOPBACK, request, wait_for_server

SHIPPED = TOP / "tools/gpu-pmu/monitoring"
PROMETHEUS, SECOND_PORT = 9090, PORT + 1
# What Grafana puts in for the dashboard's variables.
VARIABLES = {"$instance": ".*", "$device": ".*", "$__rate_interval": "20s"}
# The panels with these numbers, and the second group of alerts, need what the simulator lacks.
FLEET_PANELS = range(9, 21)
MIB = 1 << 20


def ask(what, **parameters):
    answer = json.loads(
        request(PROMETHEUS, f"/api/v1/{what}?{urllib.parse.urlencode(parameters)}").text)
    assert answer["status"] == "success", answer
    return answer["data"]


def fill_in(expression):
    return re.sub(r"\$\w+", lambda variable: VARIABLES[variable[0]], expression)


def query(expression):
    """Returns a list of (labels, value)."""
    return [(series["metric"], float(series["value"][1]))
            for series in ask("query", query=fill_in(expression))["result"]]


def values(expression, **labels):
    return [value for has, value in query(expression) if labels.items() <= has.items()]


def alerts(group="gpu-pmu"):
    """Returns the labels of each rule's pending and firing alerts."""
    rules, = (each["rules"] for each in ask("rules")["groups"] if each["name"] == group)
    assert not any(rule["health"] == "err" for rule in rules), rules
    return {rule["name"]: [{**alert["labels"], **alert["annotations"]} for alert in rule["alerts"]]
            for rule in rules}


def dashboard():
    return json.loads(read(SHIPPED / "dashboard.json"))


def panel_queries(for_fleets):
    return {panel["title"]: [target["expr"] for target in panel["targets"]]
            for panel in dashboard()["panels"] if (panel["id"] in FLEET_PANELS) == for_fleets}


def pod_uid(number):
    return f"{POD[:-2]}{number:02}"


def pod_cgroup(number):
    return POD_CGROUP.replace(POD[-12:], pod_uid(number)[-12:])


class PrometheusCase(PackagedCase):
    def prometheus(self, *ports, seconds=3):
        directory = Path(tempfile.mkdtemp())
        (directory / "settings.yml").write_text(json.dumps({
            "global": dict.fromkeys(("scrape_interval", "evaluation_interval"), f"{seconds}s"),
            "rule_files": [str(SHIPPED / "alerts.yml")],
            "scrape_configs": [{"job_name": "gpu", "static_configs": [
                {"targets": [f"{LOOPBACK}:{port}" for port in ports]}]}]}))
        self.background(self.program("prometheus"), f"--config.file={directory}/settings.yml",
                        f"--storage.tsdb.path={directory}/data",
                        f"--web.listen-address={LOOPBACK}:{PROMETHEUS}")
        wait_for_server(PROMETHEUS, "/-/ready")


class Queries(PrometheusCase):
    def check_dashboard(self):
        panels = panel_queries(for_fleets=False)
        for expressions in panels.values():
            for expression in expressions:
                wait_until(lambda: query(expression), expression)
        for variable in dashboard()["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            self.assertTrue(ask(f"label/{label}/values", **{"match[]": fill_in(series)}))

        ours = {"instance": f"{LOOPBACK}:{PORT}", "device": "gpu_pmu_sim.0"}
        load, = values(*panels["Load"], **ours, engine="render-group")
        print(f"# the dashboard gave {100 * load:.3f} % for a load of 64.2 %")
        self.assertAlmostEqual(load, 0.642, delta=0.005)
        # A stall of the guest can cost a wrap of the bus's counter, until it leaves the window.
        wait_until(lambda: abs(sum(values(*panels["Bus traffic"], **ours, bus="memory-read"))
                               - 16e6) < 0.2e6, "the true traffic")
        self.assertTrue(values(*panels["Busiest pods"], pod_uid=POD))
        self.assertTrue(values(*panels["GPUs"], device=HOSTILE_NAME))

    def test_the_dashboard_and_every_alert(self):
        self.load_sim(gpus=2, slots=5)
        for event, amount in (RENDER, 642_000), ("memory-read-bytes", 16_000):
            self.background("sh", "-c", self.sim.command(event, HOUR_MS * amount, HOUR_MS))
        self.start_gpu()
        modprobe("model_named", percent=100)
        self.export().close()
        self.directory.chmod(0o755)
        self.node_exporter(self.directory)
        self.listen("--cgroups", 1)
        second = self.listen("--device", self.sim.name, port=SECOND_PORT)
        self.process(jobs(FOREVER, 50 * MS), cgroup=self.cgroup(POD_CGROUP)).go()
        self.prometheus(PORT, SECOND_PORT, NODE_EXPORTER)
        self.check_dashboard()

        raised = set()

        def expect(name, **labels):
            labels = {"instance": f"{LOOPBACK}:{PORT}", **labels}

            def found():
                return [alert for alert in alerts()[name] if labels.items() <= alert.items()]

            alert, = wait_until(found, name)
            self.assertIn(labels["instance"], alert["summary"])
            raised.add(name)

        quiet = {name for name, active in alerts().items() if not active}
        self.assertLessEqual({"GpuPmuDetached", "GpuPmuCountersReset"}, quiet)
        # Only the simulator has jobs that are older than the exporter, and so in no cgroup.
        expect("GpuPmuCgroupsIncomplete", device="gpu_pmu_sim.0")
        self.assertEqual({alert["device"] for alert in alerts()["GpuPmuCgroupsIncomplete"]},
                         {"gpu_pmu_sim.0"})
        self.sim.fault("reset")
        self.process(jobs(3, MS), cgroup=self.cgroup("one-too-many")).finish()
        write(DRIVER / "unbind", "gpu_pmu_sim.1")
        second.stop()
        expect("GpuPmuCountersReset", device="gpu_pmu_sim.0")
        expect("GpuPmuLostSamples", device="gpu_pmu_sim.0")
        expect("GpuPmuCgroupsIncomplete", cgroup="other")
        expect("GpuPmuDetached", device="gpu_pmu_sim.1")
        expect("GpuPmuMissing", instance=f"{LOOPBACK}:{SECOND_PORT}")
        expect("GpuPmuNoSlot", device="gpu_pmu_sim.0", event="tile-write-bytes")
        expect("GpuPmuSaturated", device=HOSTILE_NAME)
        expect("GpuPmuStale", instance=f"{LOOPBACK}:{NODE_EXPORTER}", device="gpu_pmu_sim.0")
        self.assertEqual({alert["instance"] for alert in alerts()["GpuPmuStale"]},
                         {f"{LOOPBACK}:{NODE_EXPORTER}"})
        self.assertNotIn("gpu_pmu_sim.0",
                         [alert["device"] for alert in alerts()["GpuPmuSaturated"]])
        self.assertEqual(raised, set(alerts()))


class PodsCase(NvidiaCase, ExportCase):
    kernels = ()

    def pod(self, number):
        """Returns the PID of a process in a new pod."""
        return self.sleeper_in(pod_cgroup(number))


class Fleet(PodsCase, PrometheusCase):
    """The guide to replacing dcgm-exporter, with no module and no root."""

    def populate(self):
        """Pods 1, 4 and 7 hold memory and do nothing. Pod 2 works most, and is not the largest."""
        self.h100 = self.nvidia.plug(
            milliwatts=400_000, celsius=93, used_bytes=78 * GIB, power_limited=75, encoders=1,
            rows_corrected=5, rows_uncorrected=6, pcie_replays=7, rows_failed=True)
        for number, size, percent in (1, 70, 0), (2, 3, 60), (3, 5, 20):
            self.h100.add_process(self.pod(number), size * GIB, percent)
        self.h100.load(graphics=80, shader=50, tensor=30, dram=40, pcie_rx=2000, pcie_tx=100,
                       link_rx=300, link_tx=500)
        self.video = self.nvidia.plug(**nvidia.TURING)
        self.video.load(encoder0=35, decoder0=15)

        self.split, (idle, busy, _) = self.split_gpu(milliwatts=250_000)
        idle.add_process(self.pod(4), 30 * GIB)
        busy.add_process(self.pod(5), 9 * GIB, 100)
        busy.load(graphics=100, shader=90)
        a100 = self.nvidia.plug(**nvidia.A100, mig=True).create(1, 3, 4)
        a100.add_process(self.pod(6), 8 * GIB, 100)
        a100.load(graphics=100)

        rocm = Rocm()
        self.mi300 = Card(rocm, mode="CPX")
        Card(rocm, "Strix Halo")
        for number, partition in (7, self.mi300.partitions[2]), (8, self.mi300.partitions[3]):
            process = self.keep(rocm.start(self.pod(number), queues=[partition]))
            process.use_memory(partition, 20 * GIB)
        self.mi300.load(100, partitions=[3])
        self.mi300.set_rates(watts=500)

    def check_pods(self, guide, panels):
        idle, busiest = guide.block("unless"), guide.block("topk")
        truth = {pod_uid(1): 70 * GIB, pod_uid(4): 30 * GIB, pod_uid(7): 20 * GIB}
        for expression in idle, *panels["Idle pods' memory"]:
            self.assertEqual({has["pod_uid"]: size for has, size in query(expression)}, truth)
        self.assertCountEqual([alert["pod_uid"]
                               for alert in alerts("gpu-pmu-fleet")["GpuPmuIdlePod"]], truth)
        (labels, share), = query(busiest)
        self.assertEqual(labels, {"pod_uid": pod_uid(2)})
        self.assertAlmostEqual(share, 0.6, delta=0.01)

    def check_dcgm_table(self, guide):
        rows = dict(re.findall(r"(?m)^``([A-Z_]+)`` +(?:``(.*?)``|None$)", guide.text))
        self.assertEqual(rows.pop("DEV_VGPU_LICENSE_STATUS"), "")
        self.assertEqual({has["driver_version"] for has, _ in query(rows.pop("DRIVER_VERSION"))},
                         {"580.0.1"})
        truth = {
            "DEV_SM_CLOCK": 1980, "DEV_MEM_CLOCK": 2619, "DEV_GPU_TEMP": 93, "DEV_MEMORY_TEMP": 48,
            "DEV_POWER_USAGE": 400,
            "DEV_TOTAL_ENERGY_CONSUMPTION": self.h100.truth()["microjoules"] / 1000,
            "DEV_FB_USED": 78 * 1024, "DEV_FB_RESERVED": 480, "DEV_FB_FREE": 2048 - 480,
            "DEV_GPU_UTIL": 80, "DEV_MEM_COPY_UTIL": 40, "DEV_ENC_UTIL": 35, "DEV_DEC_UTIL": 15,
            "PROF_GR_ENGINE_ACTIVE": 0.8, "PROF_PIPE_TENSOR_ACTIVE": 0.3,
            "PROF_DRAM_ACTIVE": 0.4 * 5120 / 8 * 2 * 2619e6, "PROF_PCIE_TX_BYTES": 100 * MIB,
            "PROF_PCIE_RX_BYTES": 2000 * MIB, "DEV_NVLINK_BANDWIDTH_TOTAL": 800 * MIB,
            "DEV_PCIE_REPLAY_COUNTER": 907, "DEV_XID_ERRORS": 48,
            "DEV_CORRECTABLE_REMAPPED_ROWS": 5, "DEV_UNCORRECTABLE_REMAPPED_ROWS": 6,
            "DEV_ROW_REMAP_FAILURE": 1}
        self.assertCountEqual(rows, truth)
        for name, expression in rows.items():
            gpu = self.video if name in ("DEV_ENC_UTIL", "DEV_DEC_UTIL") else self.h100
            self.assertNear(values(expression, device=gpu.name), truth[name], name)

    def assertNear(self, found, truth, what):
        """There is one series. An energy can be five seconds old, which is 2 % of the run."""
        self.assertEqual(len(found), 1, what)
        self.assertAlmostEqual(found[0], truth, delta=0.02 * truth, msg=what)

    def check_panels(self, panels):
        for expressions in panels.values():
            for expression in expressions:
                self.assertTrue(query(expression), expression)
        self.assertNear(values(*panels["Throttled"], device=self.h100.name), 0.75, "throttled")
        self.assertNear(values(*panels["Shader and tensor use"], device=self.h100.name,
                               engine="shader"), 0.5, "shader")
        engines = {has["engine"] for has, _ in query(*panel_queries(for_fleets=False)["Load"])}
        self.assertFalse(engines & {"shader", "tensor"})
        for gpu, watts in (self.split, 250), (self.mi300, 500):
            self.assertNear(values("rate(gpu_pmu_energy_joules_total[1m])", device=gpu.name),
                            watts, gpu.name)
        self.assertNear(values(panels["Power"][0], device=self.split.name), 250, "power")

    def check_alerts(self):
        raised = alerts("gpu-pmu-fleet")
        for alert in sum(raised.values(), []):
            self.assertIn(f"{alert['device']} on {LOOPBACK}:{PORT}", alert["summary"])
        self.assertIn("XID 48.", raised["GpuPmuXid"][0]["summary"])
        del raised["GpuPmuIdlePod"]
        for name, found in raised.items():
            self.assertEqual([alert["device"] for alert in found], [self.h100.name], name)
        for name, found in alerts().items():
            if name != "GpuPmuSaturated":
                self.assertEqual(found, [], name)

    def check_deployment(self, guide):
        """There is no cluster, so cat stands in for kubectl, and two fixed pods for discovery."""
        manifest = run("sh", "-ec", "kubectl() { cat; }\n" + guide.command("kubectl"), cwd=TOP)
        self.assertRegex(manifest.stdout, r"\n +image: IMAGE\n")
        ours = re.search(r"app.kubernetes.io/name: ([\w-]+)", manifest.stdout)[1]
        pods = [{"targets": [f"{LOOPBACK}:{PORT}"],
                 "labels": {"__meta_kubernetes_pod_label_app_kubernetes_io_name": name,
                            "__meta_kubernetes_pod_node_name": f"node-of-{name}"}}
                for name in (ours, "another")]
        settings = re.sub("kubernetes_sd_configs: .*", f"static_configs: {json.dumps(pods)}",
                          guide.block("scrape_configs"))
        targets = json.loads(run(self.program("promtool"), "check", "service-discovery",
                                 "--timeout=5s", "/dev/stdin", "gpu-pmu", input=settings).stdout)
        self.assertEqual([target["labels"]["instance"] for target in targets if target["labels"]],
                         [f"node-of-{ours}"])

    def test_the_manual_the_dashboard_and_the_alerts(self):
        guide = Page("Documentation/guides/dcgm-exporter.rst")
        panels = panel_queries(for_fleets=True)
        promtool = self.program("promtool")
        self.populate()
        self.start(*guide.command("gpu-pmu export").split()[1:], **NOBODY)
        wait_for_server(PORT)
        self.prometheus(PORT, seconds=5)
        time.sleep(5 * 60)
        self.h100.xid(48)
        self.h100.set(ecc_uncorrected=1, pcie_replays=907)
        time.sleep(30)

        result = run(promtool, "check", "metrics", input=request(PORT).text)
        self.assertEqual(result.stdout + result.stderr, "")
        self.check_pods(guide, panels)
        self.check_panels(panels)
        self.check_alerts()
        self.check_dcgm_table(guide)
        self.check_deployment(guide)


def runc_command(bundle):
    # The guest's root hangs from the initramfs, where pivot_root() does not work.
    return (f"{os.environ['RUNC_ROOT']}/usr/sbin/runc", "run", "--no-pivot", "--bundle", bundle,
            "exporter")


def bind(source, destination, mode="ro"):
    return {"source": str(source), "destination": destination, "options": ["bind", mode]}


def default_seccomp(capabilities):
    """Returns the default profile of CRI-O and podman, whose rules depend on the bounding set."""
    profile = json.loads(read("/usr/share/containers/seccomp.json"))

    def applies(rule):
        only, never = rule.get("includes", {}), rule.get("excludes", {})
        return ("amd64" in only.get("arches", ["amd64"])
                and set(only.get("caps", [])) <= set(capabilities)
                and not set(never.get("caps", [])) & set(capabilities))

    return {**profile, "syscalls": list(filter(applies, profile["syscalls"]))}


class Runc(Running):
    program = ()

    def close(self):
        """A container outlives a runc that is killed."""
        if self.process.poll() is None:
            self.stop()


class DaemonSet(PodsCase):
    """The Containerfile's image, given to runc as a kubelet and NVIDIA's runtime would give it."""

    def setUp(self):
        super().setUp()
        # Other tests import this file where there is no PyYAML.
        import yaml

        self.spec = yaml.safe_load(read(SHIPPED / "daemonset.yml"))["spec"]["template"]["spec"]
        self.container, = self.spec["containers"]
        self.port = self.container["ports"][0]["containerPort"]
        self.bundle = Path(tempfile.mkdtemp())
        for name in "root", "upper", "work":
            (self.bundle / name).mkdir()
        run("mount", "-t", "overlay", "-o", f"lowerdir={os.environ['IMAGE_ROOT']},"
            f"upperdir={self.bundle}/upper,workdir={self.bundle}/work", "image",
            self.bundle / "root")
        self.addCleanup(run, "umount", self.bundle / "root")

    def mounts(self):
        volumes = {volume["name"]: volume["hostPath"]["path"] for volume in self.spec["volumes"]}
        return [{"type": "proc", "destination": "/proc"}, {"type": "tmpfs", "destination": "/dev"},
                {"type": "sysfs", "destination": "/sys", "options": ["ro"]},
                bind(nvidia.library(), "/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1"),
                *(bind(volumes[mount["name"]], mount["mountPath"],
                       "ro" if mount["readOnly"] else "rw")
                  for mount in self.container["volumeMounts"])]

    def start_pod(self):
        """The guest's network stands in for the pod's."""
        security = self.container["securityContext"]
        self.assertEqual((security["capabilities"]["drop"], security["seccompProfile"]),
                         (["ALL"], {"type": "RuntimeDefault"}))
        capabilities = [f"CAP_{name}" for name in security["capabilities"]["add"]]
        number = os.stat("/dev/nvidiactl").st_rdev
        device = {"type": "c", "major": os.major(number), "minor": os.minor(number)}
        namespaces = ["ipc", "uts", "mount", "cgroup"] + ["pid"] * (not self.spec["hostPID"])
        limit = int(self.container["resources"]["limits"]["memory"].removesuffix("Mi")) * MIB
        (self.bundle / "config.json").write_text(json.dumps({
            "ociVersion": "1.0.2",
            "root": {"path": "root", "readonly": security["readOnlyRootFilesystem"]},
            "process": {
                "args": self.container["command"], "cwd": "/",
                "env": ["PATH=/usr/bin",
                        *(f"{each['name']}={each['value']}" for each in self.container["env"])],
                "user": {"uid": security["runAsUser"], "gid": security["runAsGroup"]},
                "noNewPrivileges": not security["allowPrivilegeEscalation"],
                "capabilities": dict.fromkeys(("bounding", "effective", "permitted"),
                                              capabilities)},
            "mounts": self.mounts(),
            "linux": {"namespaces": [{"type": kind} for kind in namespaces],
                      "cgroupsPath": f"/{pod_cgroup(0)}", "seccomp": default_seccomp(capabilities),
                      "devices": [{**device, "path": "/dev/nvidiactl", "fileMode": 0o666}],
                      "resources": {"memory": {"limit": limit},
                                    "devices": [{"allow": False, "access": "rwm"},
                                                {"allow": True, "access": "rw", **device}]}}}))
        runc = self.keep(Runc(*runc_command(self.bundle)))
        wait_until(lambda: runc.process.poll() is not None or request(self.port), "the exporter")
        if runc.process.returncode is not None:
            self.fail(runc.finish().stderr)
        return runc

    def scrape(self):
        return parse_metrics(request(self.port).text)

    def test_it_names_the_pods_and_holds_no_capability(self):
        whole = self.nvidia.plug()
        split, (instance, *_) = self.split_gpu()
        whole.add_process(self.pod(1), 70 * GIB)
        whole.add_process(self.pod(2), GIB, 60)
        instance.add_process(self.pod(3), 30 * GIB)
        whole.load(graphics=60)
        self.cgroup(os.path.dirname(pod_cgroup(0)))

        for for_mig in True, False:
            runc = self.start_pod()
            wait_until(lambda: metric(self.scrape(), "cgroup_busy_seconds_total",
                                      pod_uid=pod_uid(2)), "the working pod's time")
            # A driver that hangs for a while must not end the idle pod's series.
            whole.block("nvmlGpmSampleGet", 3000 * MS)
            time.sleep(5)
            metrics = self.scrape()
            self.assertEqual(metric(metrics, "cgroup_busy_seconds_total", pod_uid=pod_uid(1)), 0)
            self.assertEqual(metric(metrics, "cgroup_memory_bytes", pod_uid=pod_uid(1),
                                    cgroup=f"/{pod_cgroup(1)}"), 70 * GIB)
            self.assertEqual(metric(metrics, "power_watts", device=whole.name), 123.456)
            if for_mig:
                self.assertEqual(metric(metrics, "cgroup_memory_bytes", pod_uid=pod_uid(3),
                                        device=split.name, partition=str(instance.id)), 30 * GIB)
            status = read(f"/proc/{read(CGROUPS / pod_cgroup(0) / 'cgroup.procs')}/status")
            self.assertRegex(status, r"CapPrm:\s0+\nCapEff:\s0+\n")
            result = runc.stop()
            self.assertEqual(result.returncode, 0)
            self.assertRegex(result.stderr, r"\Agpu-pmu: no GPU has a PMU, .* directly\n\Z")
            self.container["securityContext"]["capabilities"]["add"] = []


class Container(ExportCase):
    """What Documentation/export.rst asks of a runtime, given straight to runc."""

    kernels = ()

    def bundle(self, capabilities, host_cgroups=True, **linux):
        """Returns the command that runs the exporter. Its file is self.path."""
        bundle = Path(tempfile.mkdtemp())
        for name in "root", "out":
            (bundle / name).mkdir()
        for name in "bin", "lib", "lib64":
            (bundle / "root" / name).symlink_to(f"usr/{name}")
        self.path = bundle / "out/gpu.prom"

        (bundle / "config.json").write_text(json.dumps({
            "ociVersion": "1.0.2",
            "root": {"path": "root", "readonly": True},
            "process": {
                "args": ["/gpu-pmu", "export", "-o", "/out/gpu.prom", "-i", "0.05"], "cwd": "/",
                "user": {"uid": 0, "gid": 0}, "noNewPrivileges": True,
                "rlimits": [{"type": "RLIMIT_MEMLOCK", "soft": 65536, "hard": 65536}],
                "capabilities": dict.fromkeys(("bounding", "effective", "permitted"),
                                              capabilities)},
            "mounts": [{"type": "proc", "destination": "/proc"},
                       {"type": "tmpfs", "destination": "/dev"},
                       {"type": "sysfs", "destination": "/sys", "options": ["ro"]},
                       bind("/usr", "/usr"), bind(shutil.which("gpu-pmu"), "/gpu-pmu"),
                       bind(bundle / "out", "/out", "rw"),
                       *[bind(CGROUPS, str(CGROUPS))] * host_cgroups],
            "linux": {"namespaces": [{"type": kind} for kind in
                                     ("pid", "network", "ipc", "uts", "mount", "cgroup")],
                      **linux}}))
        return runc_command(bundle)

    def run_container(self, *arguments, **options):
        """Returns the metrics after a job has run in a cgroup that was there before."""
        game = self.process(jobs(3, 5 * MS), cgroup=self.cgroup(POD_CGROUP))
        runc = self.background(*self.bundle(*arguments, **options))
        wait_until(self.path.exists, "the first file")
        game.finish()
        metrics = self.metrics()
        runc.terminate()
        self.assertEqual(runc.wait(), 0)
        return game, metrics

    def test_the_least_privilege(self):
        self.start_gpu()
        self.cgroup(POD_CGROUP)
        self.addCleanup(write, PARANOID, read(PARANOID))
        for level, enough, too_few in (2, "CAP_PERFMON", []), (3, "CAP_SYS_ADMIN", ["CAP_PERFMON"]):
            write(PARANOID, level)
            self.assertFails(run(*self.bundle(too_few), check=False), f"this root lacks {enough}")
            game, metrics = self.run_container([enough])
            self.assertTime(metric(metrics, "cgroup_busy_seconds_total", pod_uid=POD,
                                   cgroup=f"/{POD_CGROUP}") * 1e9, pid=game.pid)
            self.assertEqual(metric(metrics, "info", driver="amdgpu"), 1)

        forbidden = {"defaultAction": "SCMP_ACT_ALLOW",
                     "syscalls": [{"names": ["perf_event_open"], "action": "SCMP_ACT_ERRNO"}]}
        self.assertFails(run(*self.bundle(["CAP_SYS_ADMIN"], seccomp=forbidden), check=False),
                         "seccomp")
        game, metrics = self.run_container(["CAP_SYS_ADMIN"], host_cgroups=False)
        self.assertTime(metric(metrics, "cgroup_busy_seconds_total", cgroup="unknown") * 1e9,
                        pid=game.pid)
