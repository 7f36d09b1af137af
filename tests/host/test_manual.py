# SPDX-License-Identifier: GPL-2.0
"""The README's commands and the board guide's, as they are typed."""

import os
import re

from harness.case import MS, TOP, Case, run
from harness.host import in_guest, script
from harness.installing import MODULES, README, Repository, RootCase, ScratchCase, build
from harness.manual import Page, perf_rows
from harness.sim import DEBUGFS, HOUR_MS, RENDER

BOARD = Page("Documentation/guides/board.rst")

# The user's GPU is an idle virtio_gpu, whose driver the root lacks. The simulator beside it is busy
# throughout, so that their sum is known. sudo has its own PATH.
_FIRST_RUN = f"""
sudo() {{ PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin "$@"; }}
truth() {{ sed -n 's/^{RENDER} //p' {DEBUGFS}/gpu_pmu_0/truth; }}
modprobe -d {TOP}/build/$GPU_PMU_KERNEL drm_kms_helper fbdev_emulation=0
modprobe -d {TOP}/build/$GPU_PMU_KERNEL virtio_gpu
modprobe gpu_pmu_sim
echo {RENDER} {HOUR_MS * MS} {HOUR_MS} >{DEBUGFS}/gpu_pmu_0/run &
until [ $(truth) != 0 ]; do sleep 0.1; done
eval "$1"
eval "$2"
echo truth $(truth)
"""


class Text(Case):
    quick_kernels = ("host",)

    def test_the_readme_links_to_every_page_and_to_nothing_missing(self):
        links = {TOP / link for link in re.findall(r"\]\(([^#)]+)\)", README.text)}
        self.assertEqual([link for link in links if not link.exists()], [])
        pages = {page for page in TOP.glob("Documentation/**/*.rst")
                 if page.stem not in ("index", "abi")}
        self.assertEqual(pages - links, set())

    def test_the_manual_names_the_readmes_packages(self):
        self.assertEqual(Page("Documentation/install.rst").command("linux-headers"),
                         README.command("apt install"))


class FreshDebian12(RootCase):
    kernel = "6.1"

    def test_the_readme_and_the_packages_for_a_board(self):
        # The root comes with these two, which must not stay unless the README names them.
        self.shell("apt-mark auto linux-perf linux-headers-$RELEASE")
        self.type(README.command("apt install"))
        self.shell("apt-get -y autoremove")
        self.type(README.command("make install"))

        result = self.boot(_FIRST_RUN, README.command("gpu-pmu load"), README.command("perf stat"),
                           vm_options=("--qemu", "-device", "--qemu", "virtio-gpu-pci"))
        (_, busy), = perf_rows(result.stderr)
        self.assertRegex(result.stdout, r"driver +virtio_gpu\n +PMU +gpu_pmu_1\n")
        self.assertBetween(1000 * MS, busy, int(re.search(r"truth (\d+)", result.stdout)[1]))

        self.type(BOARD.command("apt install"))
        self.type(BOARD.command("install-feed"))
        self.assertIn("AArch64", run("readelf", "-h",
                                     self.root / "home/board/root/usr/bin/gpu-pmu-feed").stdout)


class FreshDebian13(FreshDebian12):
    """Its kernel is the one of Debian 13 that every host's bench has, from the backports."""

    kernel = "newest"


class Board(ScratchCase):
    def test_the_guide_from_the_build_to_perf(self):
        kdir = script("need pahole:pahole; . scripts/kernels.sh; select_kernel arm64; fetch_kernel;"
                      'with_toolchain echo "$kernel_dir/build"')
        # The arm64 guest sees nothing of the host but the checkout.
        home = TOP / "build/arm64/home"
        run("rm", "-rf", home)
        (home / "board").mkdir(parents=True)
        (home / "board/linux").symlink_to(kdir)
        clone = Repository(self.scratch / "clone").path
        for part in "install-modules", "install-feed":
            build(f"HOME={home}", f"MAKEFLAGS=-j{os.cpu_count()}", "sh", "-ec", BOARD.command(part),
                  cwd=clone)

        root = home / "board/root"
        self.assertEqual({path.name.split(".")[0] for path in root.rglob("*.ko*")}, MODULES)
        in_guest("drivers.test_kbase.BoardGuide", tests=1, kernel="arm64", BOARD_ROOT=root)
