# SPDX-License-Identifier: GPL-2.0
"""A ROCm queue on a compute partition. It is known by a PCI address, which the models lack."""

import tempfile
from pathlib import Path

from harness.case import TOP, Case, run

TOOL = TOP / "tools/gpu-pmu"
PROGRAM = """
#include "drivers/amd/sysfs.h"
#undef KFD_DIRECTORY
#define KFD_DIRECTORY "."
#include "drivers/amd/sysfs.c"

int main(int count, char **paths)
{
    while (*++paths)
        printf("%d", rocm_uses(&(struct rocm){}, *paths));
}
"""


class Partitions(Case):
    def test_a_queue_belongs_to_the_gpu_at_its_nodes_address(self):
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        run("cc", "-D_GNU_SOURCE", "-iquote", TOOL, "-o", root / "uses", TOOL / "base/util.c",
            "-xc", "-", input=PROGRAM)
        for name, text in (("topology/nodes/5/gpu_id", "77\n"), ("proc/9/queues/0/gpuid", "77"),
                           ("topology/nodes/5/properties",
                            f"simd_count 152\nlocation_id {0xc5 << 8 | 1 << 3 | 3}\ndomain 2\n"
                            "drm_render_minor 131\n")):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        self.assertEqual(run("./uses", "0002:c5:01.0", "0000:c5:01.0", "0002:c6:01.0",
                             "0002:c5:00.0", cwd=root).stdout, "1000")
