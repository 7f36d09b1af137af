# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu export, and the programs that read from it."""

import os
import shutil
import tempfile
from pathlib import Path

from .case import wait_until, write
from .task import CGROUPS, TaskCase
from .tool import NOBODY, ToolCase, parse_metrics
from .web import LOOPBACK, request, wait_for_server

PORT, NODE_EXPORTER = 9836, 9100
POD, CONTAINER = "0b5c4e1a-7d2f-4c3b-9a61-5e8f0d7c2b14", "c0ffee12" * 8
POD_CGROUP = (f"kubepods.slice/kubepods-pod{POD.replace('-', '_')}.slice/"
              f"cri-containerd-{CONTAINER}.scope")


def fresh_metrics(get_text):
    """Returns metrics that were gathered wholly after this call."""
    text = get_text()
    for _ in range(3):
        text = wait_until(lambda: (new := get_text()) != text and new, "an update")
    return parse_metrics(text)


class ExportCase(ToolCase, TaskCase):
    def sleeper_in(self, cgroup):
        # A cgroup can go only after its processes, so it is made first.
        members = CGROUPS / self.cgroup(cgroup) / "cgroup.procs"
        pid = self.sleeper()
        write(members, pid)
        return pid

    def listen(self, *arguments, port=PORT):
        """No interval ends, unless one is given, so only a scrape can bring new figures."""
        exporter = self.start("export", "--listen", port, "--interval", 86400, *arguments)
        wait_for_server(port)
        return exporter

    def export(self, *arguments):
        self.directory = Path(tempfile.mkdtemp())
        self.path = self.directory / "gpu.prom"
        exporter = self.start("export", "--output", self.path, "--interval", 0.05, *arguments,
                              umask=0o077)
        wait_until(self.path.exists, "the first file")
        return exporter

    def metrics(self):
        return fresh_metrics(self.path.read_text)


class PackagedCase(ExportCase):
    """A test on the host fetches Prometheus's programs, and runs this in its own guest."""

    kernels = ()

    @staticmethod
    def program(name):
        """Returns a copy that any user can run."""
        return shutil.copy(f"{os.environ['PROMETHEUS_ROOT']}/usr/bin/{name}", "/tmp")

    def node_exporter(self, directory):
        """Starts it, and returns a function that gives our part of a scrape."""
        def our_part():
            text = request(NODE_EXPORTER).text
            self.assertIn("\nnode_textfile_scrape_error 0\n", text)
            return "\n".join(line for line in text.splitlines() if line.startswith("gpu_pmu"))

        self.background(self.program("prometheus-node-exporter"), "--collector.disable-defaults",
                        "--collector.textfile", f"--collector.textfile.directory={directory}",
                        "--web.disable-exporter-metrics",
                        f"--web.listen-address={LOOPBACK}:{NODE_EXPORTER}", **NOBODY)
        wait_for_server(NODE_EXPORTER)
        return our_part
