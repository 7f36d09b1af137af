# SPDX-License-Identifier: GPL-2.0
"""The Intel back end's table of PCI IDs, against the lists in the kernel's headers."""

import re
from pathlib import Path

from harness.case import TOP, Case, run

HOUR = 3600
# Our name for each platform, and the kernel's names for its lists.
PLATFORMS = {
    "Tiger Lake": "TGL", "Rocket Lake": "RKL", "Alder Lake": "ADLS ADLP ADLN",
    "Raptor Lake": "RPLS RPLU RPLP", "DG1": "DG1", "DG2": "DG2", "Arctic Sound-M": "ATS_M",
    "Ponte Vecchio": "PVC", "Meteor Lake": "MTL", "Arrow Lake": "ARL", "Lunar Lake": "LNL",
    "Battlemage": "BMG",
}


def ids_in(text):
    return set(re.findall(r"\b0x[0-9a-f]{4}\b", text.lower()))


def our_ids():
    source = (TOP / "drivers/perf/gpu_pmu/sources/intel.c").read_text()
    rows = re.findall(r"/\* (.*) \*/\s*\{[^{}]*IDS\(([^)]*)\)", source)
    return {name: ids_in(ids) for name, ids in rows}


def kernel_ids(kernel):
    """Returns each platform's IDs. Up to Linux 6.12, i915 and xe each have a list."""
    script = ('set -euo pipefail; . scripts/lib.sh; . scripts/kernels.sh; select_kernel "$1";'
              'fetch_kernel >&2; echo "$kernel_dir"')
    directory = Path(run("bash", "-c", script, "bash", kernel, cwd=TOP, timeout=HOUR).stdout[:-1])
    headers = directory.glob("headers/usr/src/*/include/drm/intel/*pciids.h")
    text = "".join(header.read_text() for header in headers).replace("\\\n", "")
    macros = dict(re.findall(r"^#define (\w+_IDS)\(.*?\)(.*)", text, re.MULTILINE))

    def expand(macro):
        body = macros.get(macro, "")
        return ids_in(body).union(*map(expand, re.findall(r"\w+_IDS", body)))

    ids = {platform: set().union(*(expand(f"{prefix}_{name}_IDS") for name in names.split()
                                   for prefix in ("INTEL", "XE")))
           for platform, names in PLATFORMS.items()}
    # Older lists count Arrow Lake as a kind of Meteor Lake.
    ids["Meteor Lake"] -= ids["Arrow Lake"]
    return ids


class IdsCase(Case):
    def assertIncluded(self, some, others):
        self.assertEqual(some.keys(), others.keys())
        for platform, ids in some.items():
            with self.subTest(platform):
                self.assertTrue(ids, "no list was found")
                self.assertEqual(sorted(ids - others[platform]), [])


class Stable(IdsCase):
    quick_kernels = ("host",)

    def test_we_have_every_id_of_linux_6_12(self):
        self.assertIncluded(kernel_ids("6.12"), our_ids())


class Newest(IdsCase):
    def test_we_have_every_id_of_the_newest_kernel(self):
        self.assertIncluded(kernel_ids("newest"), our_ids())

    def test_we_have_no_id_that_no_kernel_has(self):
        stable, newest = kernel_ids("6.12"), kernel_ids("newest")
        self.assertIncluded(our_ids(), {name: stable[name] | newest[name] for name in PLATFORMS})
