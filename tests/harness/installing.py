# SPDX-License-Identifier: GPL-2.0
"""A fresh Debian to install into and to boot, and a repository to install from."""

import os
import platform
import re
import shutil
import tempfile
from pathlib import Path

from .case import TOP, Case, run
from .host import script
from .manual import Page
from .sim import RENDER, TICK

# Only a hang takes this long, even for a kernel build on a busy machine.
BUILD_TIMEOUT = 3 * 3600

MODULES = {f"gpu_pmu{suffix}"
           for suffix in ("", "_sim", "_watch", "_sched", "_i915", "_intel", "_mali", "_powervr",
                          "_feed", "_kbase", "_task")}
# These need nothing of a kernel but perf events.
MINIMAL_MODULES = {"gpu_pmu", "gpu_pmu_sim", "gpu_pmu_feed", "gpu_pmu_task"}
NEXT_VERSION = "99.0"
README = Page("README.md")

_SUDO = ("sudo",) if os.geteuid() else ()

_MEASURE = f"""
section() {{ echo "== $1"; }}
section modules
modprobe -a "$@"
cut -d ' ' -f 1 /proc/modules
section version
modinfo -F version gpu_pmu_sim
insmod /home/external/external_source.ko
sim=/sys/kernel/debug/gpu_pmu_sim/gpu_pmu_0
section perf
perf stat -x, --log-fd 1 -e gpu_pmu/{RENDER}/ -e gpu_pmu_1/{RENDER}/ sh -ec "
    echo {RENDER} 642000000 1000 >$sim/run
    echo 123456789 >/sys/devices/external_gpu/work"
section truth
sed -n 's/^{RENDER} //p' $sim/truth
section tool
PATH=$PATH:/usr/local/bin gpu-pmu list
"""


def build(*command, **options):
    """Runs a long command, free of the make that may have started the tests."""
    return run("env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", *command, timeout=BUILD_TIMEOUT,
               **options)


def files_under(directory):
    return {str(path.relative_to(directory)) for path in Path(directory).rglob("*")
            if not path.is_dir()}


class ScratchCase(Case):
    time_limit = BUILD_TIMEOUT

    def setUp(self):
        self.scratch = Path(tempfile.mkdtemp(prefix="gpu_pmu-"))
        self.addCleanup(self.remove_scratch)

    def remove_scratch(self):
        shutil.rmtree(self.scratch)

    def assertRefused(self, result, reason):
        self.assertNotEqual(result.returncode, 0)
        self.assertIn(reason, result.stderr)


class Repository:
    """The checkout as it is now, uncommitted work included, in a repository of its own."""

    def __init__(self, path):
        self.path = path
        names = run("git", "-C", TOP, "ls-files", "-z", "--cached", "--others",
                    "--exclude-standard").stdout.split("\0")
        for name in names:
            if (TOP / name).is_file():
                (path / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(TOP / name, path / name)
        self._git("init")
        self._commit()

    def _git(self, *arguments):
        run("git", "-C", self.path, "-c", "user.name=Test", "-c", "user.email=test@localhost",
            "-c", "commit.gpgsign=false", *arguments)

    def _commit(self):
        self._git("add", "--all")
        self._git("commit", "--message", "Release")

    def release_next_version(self):
        """Commits a version whose simulator can be told from this one's."""
        conf = self.path / "dkms.conf"
        conf.write_text(re.sub(r"(?m)^(PACKAGE_VERSION=).*", rf'\1"{NEXT_VERSION}"',
                               conf.read_text()))
        with open(self.path / "drivers/perf/gpu_pmu/sources/sim/module.c", "a") as source:
            print(f'MODULE_VERSION("{NEXT_VERSION}");', file=source)
        self._commit()


class RootCase(ScratchCase):
    """A test with a Debian of its own. What the test brings along stays under /home."""

    # The tool's package suits the host's release only, so this is that release's own kernel.
    kernel = ("6.12" if platform.freedesktop_os_release().get("VERSION_CODENAME") == "trixie"
              else "6.1")

    def setUp(self):
        super().setUp()
        self.root = self.scratch / "root"
        base = build(TOP / "scripts/debian-root", self.kernel).stdout.strip()
        build(*_SUDO, "cp", "-a", "--reflink=auto", base, self.root)
        run(*_SUDO, "chown", os.geteuid(), self.root / "home")
        self.release, = os.listdir(self.root / "lib/modules")
        self.modlib = self.root / "lib/modules" / self.release
        # The root has only the kernel's headers, and gpu_pmu_sched needs its drm.ko.
        stock = script(f'. scripts/kernels.sh; select_kernel {self.kernel}; echo "$kernel_dir"')
        build(*_SUDO, "cp", "-r", f"{stock}/modules", self.modlib / "kernel")
        self.origin = Repository(self.root / "home/origin")
        self.shell("apt-get update; depmod $RELEASE")

    def remove_scratch(self):
        build(*_SUDO, "rm", "-rf", "--one-file-system", self.scratch)

    def shell(self, script, **options):
        """Runs a script as the root's administrator."""
        variables = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "HOME": "/home",
                     "DEBIAN_FRONTEND": "noninteractive", "RELEASE": self.release,
                     # uname gives the host's kernel here.
                     "KDIR": f"/lib/modules/{self.release}/build"}
        return build(*_SUDO, "bwrap", "--bind", self.root, "/", "--dev", "/dev", "--proc", "/proc",
                     "--ro-bind", "/etc/resolv.conf", "/etc/resolv.conf",
                     "--ro-bind-try", "/etc/hosts", "/etc/hosts", "--unshare-pid",
                     "--die-with-parent", "--chdir", "/home", "env", "-i",
                     *(f"{name}={value}" for name, value in variables.items()),
                     "sh", "-ec", script, **options)

    def apt_install(self, packages):
        self.shell(f"apt-get -y --no-install-recommends install {packages}")

    def type(self, command):
        """Runs a command of the manual in /home/origin, as if the root's kernel were running."""
        self.shell('sudo() { "$@"; }; uname() { echo $RELEASE; }\n'
                   'apt() { apt-get -y --no-install-recommends "$@"; }\n'
                   f"export MAKEFLAGS=-j$(nproc); cd origin\n{command}")

    def boot(self, script, *arguments, vm_options=()):
        """Runs a script in a guest that has booted the root."""
        return build(TOP / "scripts/vm", "--kernel", self.kernel, "--root", self.root, *vm_options,
                     "--", "sh", "-ec", script, "sh", *arguments)

    def clone(self, *packages):
        """Clones the project to /home/clone, with what the README says that it needs."""
        self.type(README.command("apt install"))
        self.apt_install(" ".join(("git", *packages)))
        self.shell("git config --global safe.directory '*'; git clone file:///home/origin clone")

    def installed_modules(self):
        return sorted(path.name.split(".")[0] for path in self.modlib.glob("updates/**/*.ko*"))

    def assertWorks(self, version="", modules=MODULES):
        """Builds a module against the installed API, boots, and measures it and the simulator."""
        self.assertEqual(self.installed_modules(), sorted(modules))
        self.shell("rm -rf external; cp -r origin/tests/host/external .\n"
                   "make -C $KDIR M=$PWD/external")
        versions = self.shell("modprobe --dump-modversions external/*.ko").stdout
        self.assertIn("gpu_pmu_push", versions)

        order = ["gpu_pmu_sim", *sorted(modules)]
        output = self.boot(_MEASURE, *order).stdout
        parts = re.split(r"(?m)^== (\w+)\n", output)
        seen = {name: text.strip() for name, text in zip(parts[1::2], parts[2::2])}
        counts = {name: int(count)
                  for count, name in re.findall(r"(?m)^(\d+),ns,(\w+)/", seen["perf"])}

        self.assertLessEqual(modules, set(seen["modules"].split()))
        self.assertEqual(seen["version"], version)
        self.assertEqual(int(seen["truth"]), 642_000_000)
        self.assertEqual(counts["gpu_pmu_1"], 123_456_789)
        self.assertAlmostEqual(counts["gpu_pmu"] - counts["gpu_pmu_1"], int(seen["truth"]),
                               delta=2 * TICK)
        self.assertIn("gpu_pmu_sim.0", seen["tool"])
        self.assertIn("external_gpu", seen["tool"])

    def assertNothingLeft(self):
        left = self.shell("find / -xdev -path /home -prune -o -iname '*gpu[-_]pmu*' -print\n"
                          "grep -rl gpu_pmu /lib/modules || test $? = 1").stdout
        self.assertEqual(left, "")
