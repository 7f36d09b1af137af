# SPDX-License-Identifier: GPL-2.0
"""The exporter beside Debian's Prometheus and runc. They are unpacked, so no service starts."""

from harness.case import Case
from harness.host import in_guest, script


def unpack(name, packages):
    return script(f'once "$cache/{name}" debian_unpack bookworm amd64 '
                  f'"$cache/{name}" {packages}; echo "$cache/{name}"')


class Monitoring(Case):
    def test_queries(self):
        root = unpack("prometheus", "prometheus prometheus-node-exporter")
        output = in_guest("tool.test_tool_monitoring.Queries", tests=1, PROMETHEUS_ROOT=root)
        print(*(line for line in output.splitlines() if line.startswith("# the")))

    def test_container(self):
        in_guest("tool.test_tool_monitoring.Container", tests=1, RUNC_ROOT=unpack("runc", "runc"))
