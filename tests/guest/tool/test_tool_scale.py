# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu on as many partitions as there can be."""

import json
import resource

from harness.case import modprobe, run
from harness.tool import ToolCase, tool


def limits(soft, hard):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))}


class Descriptors(ToolCase):
    def test_256_partitions_under_the_kernels_default_limits(self):
        modprobe("gpu_pmu_sim", gpus=32, partitions=8)
        result = tool("stat", "--json", "--", "sh", "-c", "ulimit -Sn; ulimit -Hn",
                      **limits(1024, 4096))
        self.assertEqual([(row["error"], row["tile_write_bytes"])
                          for row in json.loads(result.stderr)["partitions"]], [(None, 0)] * 256)
        self.assertEqual(result.stdout.split(), ["1024", "4096"])

    def test_without_the_capability_the_soft_limit_is_still_raised(self):
        self.load_sim(partitions=12)
        result = run("setpriv", "--bounding-set=-sys_resource", "gpu-pmu", "stat", "--json", "true",
                     **limits(64, 4096))
        self.assertEqual([row["error"] for row in json.loads(result.stderr)["partitions"]],
                         [None] * 12)
