# SPDX-License-Identifier: GPL-2.0
"""The exporter beside Debian's Prometheus and runc. They are unpacked, so no service starts."""

import json
import re
import shutil
import tempfile
from pathlib import Path

from harness.case import TOP, Case, read, run
from harness.host import in_guest, script

ALERTS = TOP / "tools/gpu-pmu/monitoring/alerts.yml"
IMAGE = TOP / "build/host/image"

# For each alert, what makes it fire, and then what comes close. A series has a value for each
# minute, so 0+60x60 is a time at full load.
XID, LAST_XID = 'errors_total{kind="xid"}', "last_xid{}"
HELD = {'cgroup_memory_bytes{cgroup="/a",pod_uid="a"}': "7e10+0x60"}
ITS_TIME = 'cgroup_busy_seconds_total{cgroup="/a",pod_uid="a"}'
UNKNOWN = 'cgroup_busy_seconds_total{cgroup="unknown"}'
UNKNOWN_ESTIMATE = 'cgroup_busy_seconds_total{cgroup="unknown",estimated="true"}'
STILL, FULL, ONCE = "5+0x60", "0+60x60", "0+0x54 1+0x5"
IDLE = {**HELD, ITS_TIME: STILL, UNKNOWN: STILL}
MEASURED = {"measured_seconds_total{}": FULL}
CASES = {
    "GpuPmuXid": ([{XID: ONCE, LAST_XID: "_x55 79+0x5"}],
                  [{XID: STILL, LAST_XID: "79+0x60"}, {XID: "5+0x54 0+0x5", LAST_XID: "79+0x60"}]),
    "GpuPmuUncorrectedErrors": ([{'errors_total{kind="ecc-uncorrected"}': ONCE},
                                 {'errors_total{kind="remapped-rows-uncorrected"}': ONCE}],
                                [{'errors_total{kind="ecc-corrected"}': ONCE},
                                 {'errors_total{kind="ecc-uncorrected"}': STILL}]),
    "GpuPmuRowRemapFailed": ([{"row_remap_failed{}": ONCE}], [{"row_remap_failed{}": "0+0x60"}]),
    "GpuPmuPcieReplays": ([{'errors_total{kind="pcie-replays"}': "0+12x60"}],
                          [{'errors_total{kind="pcie-replays"}': "0+8x60"},
                           {'errors_total{kind="pcie-replays"}': "0+0x57 900+0x2"}]),
    "GpuPmuHot": ([{'temperature_celsius{sensor="gpu"}': "91+0x60"},
                   {'temperature_celsius{sensor="memory"}': "96+0x60"}],
                  [{'temperature_celsius{sensor="gpu"}': "70+0x54 99+0x5"},
                   {'temperature_celsius{sensor="memory"}': "91+0x60"}]),
    "GpuPmuThrottled": ([{"throttled_seconds_total{}": "0+35x60"}],
                        [{"throttled_seconds_total{}": "0+25x60"}]),
    "GpuPmuIdlePod": ([IDLE, {**HELD, UNKNOWN: STILL},
                       {**IDLE, 'cgroup_busy_seconds_total{cgroup="/b",pod_uid="b"}': FULL}],
                      [{**IDLE, ITS_TIME: "0+3x60"}, {**IDLE, ITS_TIME: "0+60x40 2400+0x19"},
                       {**IDLE, 'cgroup_busy_seconds_total{cgroup="/a2",pod_uid="a"}': FULL},
                       {**IDLE, **dict.fromkeys(HELD, "1e8+0x60")}, HELD, {**HELD, UNKNOWN: FULL},
                       {**IDLE, "attached{}": "0+0x60"},
                       {**IDLE, 'doubtful_seconds_total{engine="render-group"}': FULL}]),
    "GpuPmuCgroupsIncomplete": ([{UNKNOWN: "0+1x60"}, {**IDLE, UNKNOWN: "0+1x60"},
                                 {UNKNOWN_ESTIMATE: FULL},
                                 {'cgroup_memory_bytes{cgroup="unknown"}': STILL}],
                                [{**HELD, UNKNOWN: FULL}, {UNKNOWN_ESTIMATE: "0+1x60"}]),
    "GpuPmuMissing": ([{'attached{partition="1"}': "1+0x30", 'attached{partition="2"}': "1+0x30"}],
                      [{'attached{partition="1"}': "1+0x30",
                        'attached{partition="255"}': "1+0x60"}]),
    "GpuPmuSaturated": ([{**MEASURED, 'busy_seconds_total{engine="render-group"}': FULL}],
                        [{**MEASURED, 'busy_seconds_total{engine="shader"}': FULL,
                          'busy_seconds_total{engine="tensor"}': FULL}]),
}


def unpack(name, packages):
    return script(f'once "$cache/{name}" debian_unpack bookworm amd64 '
                  f'"$cache/{name}" {packages}; echo "$cache/{name}"')


def prometheus_root():
    return unpack("prometheus", "prometheus prometheus-node-exporter")


def rule_test(alert, series, fires):
    return {"name": f"{alert} on {series}", "interval": "1m",
            "input_series": [{"series": f"gpu_pmu_{name}", "values": values}
                             for name, values in series.items()],
            "promql_expr_test": [{
                "expr": f'count(ALERTS{{alertname="{alert}",alertstate="firing"}})',
                "eval_time": "1h", "exp_samples": [{"labels": "{}", "value": 1}] * fires}]}


def build_image(storage):
    """Unpacks the Containerfile's image into IMAGE. Its base comes from Debian's packages."""
    base = script('need buildah:buildah mmdebstrap:mmdebstrap; base=$cache/image-base; '
                  'once "$base" mmdebstrap --variant=apt trixie "$base/root.tar" '
                  '"$(debian_mirror)"; echo "$base/root.tar"')

    def buildah(*arguments):
        return run("buildah", "--root", storage / "root", "--runroot", storage / "run",
                   "--storage-driver", "vfs", *arguments, timeout=None).stdout.strip()

    container = buildah("from", "scratch")
    buildah("add", container, base, "/")
    buildah("commit", "--rm", container, "base")
    shutil.rmtree(IMAGE, ignore_errors=True)
    buildah("build", "--isolation", "chroot", "--pull-never", "--build-arg", "BASE=base",
            "--output", f"type=local,dest={IMAGE}", TOP)
    buildah("rmi", "--all", "--force")


class Monitoring(Case):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_alerts_fire_and_stay_quiet(self):
        for_fleets = re.findall(r"- alert: (\w+)", read(ALERTS).split("name: gpu-pmu-fleet")[1])
        self.assertLessEqual(set(for_fleets), set(CASES))
        (self.directory / "tests.yml").write_text(json.dumps({
            "rule_files": [str(ALERTS)],
            "tests": [rule_test(alert, series, fires) for alert, (firing, quiet) in CASES.items()
                      for fires, cases in ((True, firing), (False, quiet)) for series in cases]}))
        run(f"{prometheus_root()}/usr/bin/promtool", "test", "rules", self.directory / "tests.yml")

    def test_queries(self):
        output = in_guest("tool.test_tool_monitoring.Queries", tests=1,
                          PROMETHEUS_ROOT=prometheus_root())
        print(*(line for line in output.splitlines() if line.startswith("# the")))

    def test_fleet(self):
        in_guest("tool.test_tool_monitoring.Fleet", tests=1, vm_options=["--icount"],
                 PROMETHEUS_ROOT=prometheus_root())

    def test_container(self):
        in_guest("tool.test_tool_monitoring.Container", tests=1, RUNC_ROOT=unpack("runc", "runc"))

    def test_the_image_in_the_daemonset(self):
        script("need /usr/lib/python3/dist-packages/yaml:python3-yaml "
               "/usr/share/containers/seccomp.json:golang-github-containers-common")
        build_image(self.directory)
        in_guest("tool.test_tool_monitoring.DaemonSet", tests=1, RUNC_ROOT=unpack("runc", "runc"),
                 IMAGE_ROOT=IMAGE)
