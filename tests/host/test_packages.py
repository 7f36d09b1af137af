# SPDX-License-Identifier: GPL-2.0
"""The Debian packages, from `make deb` to their removal."""

from harness.case import TOP
from harness.installing import NEXT_VERSION, RootCase, build


class Packages(RootCase):
    def make_packages(self):
        build("make", "-C", self.origin.path, "deb")
        return sorted(self.origin.path.glob("build/deb/*.deb"))

    def test_lint_install_upgrade_and_remove(self):
        packages = self.make_packages()
        self.assertEqual([path.name.split("_")[0] for path in packages],
                         ["gpu-pmu-dkms", "gpu-pmu"])
        build("bash", "-ec", '. "$0"; need lintian:lintian; lintian --fail-on error "$@"',
              TOP / "scripts/lib.sh", *packages)

        self.apt_install("./origin/build/deb/*.deb")
        self.assertWorks()
        self.assertIn("DKMS", self.shell("modinfo -k $RELEASE -F signer gpu_pmu").stdout)
        units = self.root / "etc/systemd/system"
        self.assertEqual({str(path.relative_to(units)) for path in units.rglob("gpu-pmu*")},
                         {"multi-user.target.wants/gpu-pmu-load.service",
                          "gpu-pmu-hotplug.service"})
        self.assertRegex((self.root / "var/lib/dpkg/info/gpu-pmu.prerm").read_text(),
                         "stop '?gpu-pmu-export.service")
        self.assertRefused(self.shell("make -C origin dkms-uninstall", check=False),
                           "the package gpu-pmu-dkms is installed")

        self.origin.release_next_version()
        self.make_packages()
        self.apt_install("./origin/build/deb/*.deb")
        self.assertWorks(NEXT_VERSION)
        self.assertRegex(self.shell("dkms status").stdout,
                         rf"\Agpu-pmu/{NEXT_VERSION}, [^\n]*: installed\n\Z")

        self.shell("apt-get -y purge gpu-pmu gpu-pmu-dkms")
        self.assertNothingLeft()
