# SPDX-License-Identifier: GPL-2.0
"""The exporter beside Debian's Prometheus and runc. They are unpacked, so no service starts."""

import re

from harness.case import TOP, Case, run
from test_tool import script


def unpack(name, packages):
    return script(f'once "$cache/{name}" debian_unpack bookworm amd64 '
                  f'"$cache/{name}" {packages}; echo "$cache/{name}"')


class Monitoring(Case):
    def in_guest(self, case, setting):
        output = run(TOP / "scripts/vm", "--kernel", "6.12", "--", "env", setting,
                     "/usr/bin/python3", "-B", TOP / "tests/vm/run_cases.py",
                     f"test_tool_monitoring.{case}", timeout=None).stdout
        print(*(line for line in output.splitlines() if line.startswith("# the")))
        self.assertEqual(re.findall(r"^(?:not )?ok", output, re.M), ["ok"], output)

    def test_queries(self):
        root = unpack("prometheus", "prometheus prometheus-node-exporter")
        self.in_guest("Queries", f"PROMETHEUS_ROOT={root}")

    def test_container(self):
        self.in_guest("Container", f"RUNC_ROOT={unpack('runc', 'runc')}")
