# SPDX-License-Identifier: GPL-2.0
"""Builds and runs the C tests in this folder."""

import os
import random

from harness.case import TOP, Case, run
from harness.host import script

BUILD = TOP / "build/host/unit"


class Tool(Case):
    quick_kernels = ("host",)

    def passes(self, name):
        script("need make:make gcc:gcc pkg-config:pkgconf /usr/include/cmocka.h:libcmocka-dev "
               "/usr/include/csv.h:libcsv-dev /usr/include/expat.h:libexpat1-dev "
               "/usr/include/json-c/json.h:libjson-c-dev "
               "/usr/include/yajl/yajl_tree.h:libyajl-dev")
        run("make", "-C", TOP / "tests/unit/tool", f"O={BUILD}", BUILD / name)
        seed = os.environ.get("GPU_PMU_SEED", str(random.getrandbits(31)))
        print(f"# {name}: seed={seed}")
        run(BUILD / name, cwd=TOP, env={**os.environ, "GPU_PMU_SEED": seed}, errors="replace")

    def test_cgroups(self):
        self.passes("cgroups_test")

    def test_fdinfo(self):
        self.passes("fdinfo_test")

    def test_formats(self):
        self.passes("formats_test")

    def test_gpm(self):
        self.passes("gpm_test")

    def test_pacing(self):
        self.passes("pacing_test")

    def test_nvml_totals(self):
        self.passes("nvml_totals_test")

    def test_gpu_metrics(self):
        self.passes("gpu_metrics_test")

    def test_telemetry(self):
        self.passes("telemetry_test")

    def test_totals(self):
        self.passes("totals_test")
