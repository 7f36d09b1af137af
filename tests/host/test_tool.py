# SPDX-License-Identifier: GPL-2.0
"""What of gpu-pmu needs no PMU: its build, command line, manual page and service."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from harness.case import TOP, Case, read, run
from harness.host import in_guest, script
from harness.tool import Failures

CROSS_COMPILE = "CROSS_COMPILE=aarch64-linux-gnu-"
NEED_ARM64_GCC = ("need aarch64-linux-gnu-gcc:gcc-aarch64-linux-gnu "
                  "/usr/aarch64-linux-gnu/include/stdio.h:libc6-dev-arm64-cross")
SOURCE = TOP / "tools/gpu-pmu"
BUILD = TOP / "build/host/tool"
COMMANDS = ("feed", "load", "list", "stat", "top", "export", "timeline", "record", "doctor")
SERVICES = ("load", "export", "feed")


def make(*arguments):
    script("need make:make gcc:gcc pkg-config:pkgconf /usr/include/curses.h:libncurses-dev "
           "/usr/include/json-c/json.h:libjson-c-dev /usr/include/libkmod.h:libkmod-dev "
           "/usr/include/microhttpd.h:libmicrohttpd-dev /usr/include/gelf.h:libelf-dev "
           "/usr/include/$(uname -m)-linux-gnu/pci/pci.h:libpci-dev")
    run("make", "-C", SOURCE, f"O={BUILD}", "CFLAGS=-O0 -Werror", *arguments)


class CommandLine(Failures, Case):
    quick_kernels = ("host",)

    def setUp(self):
        make()

    def test_bad_usage(self):
        for words, cause in (
                ("", "no command"), ("frob\nnicate", "unknown command 'frob.nicate'"),
                ("list --csv", "list has no option --csv"), ("top -x", "no option -x"),
                ("stat --json", "needs a command"), ("stat --repeat 0 true", "whole number"),
                ("top --nonsense", "no option --nonsense"), ("top --json=1", "no option"),
                ("top -i", "-i needs a value"), ("top extra", "takes no argument"),
                ("top --json --csv", "exclude each other"), ("top -n 1.5", "whole number"),
                ("top -n 0", "whole number"), ("top -i 0", "from 0.001"), ("top -i nan", "nan"),
                ("top -i 1s", "not '1s'"), ("export --interval=", "not ''"),
                ("export -e interrupts,nope", "no event named 'nope'"),
                ("export --cgroups=", "not ''"), ("export --listen 65536", "not '65536'"),
                ("export --listen :80", "not ':80'"), ("export --listen ::1:80", "takes PORT"),
                ("export --listen name.invalid:80", "takes PORT"),
                ("timeline --rate 1001", "from 1 to 1000"), ("doctor -d -1", "--duration"),
                ("record", "needs a command, --pid or --all"), ("record -a -p 1", "either --pid"),
                ("record --svg --folded true", "either --svg"), ("record -p x", "whole number"),
                ("timeline -d 1 -- true", "either --duration or a command")):
            with self.subTest(words=words):
                result = run(BUILD / "gpu-pmu", *filter(None, words.split(" ")), check=False)
                self.assertFails(result, cause, 2)
                self.assertEqual(result.stdout, "")

    def test_the_events_in_beats_are_known_with_no_gpu(self):
        def refusal(event):
            return run(BUILD / "gpu-pmu", "stat", "-e", event, check=False)

        self.assertFails(refusal("tile-write-beats"), "needs a command", 2)
        # memory-bytes has no twin in beats.
        self.assertFails(refusal("memory-beats"), "no event named 'memory-beats'", 2)

    def test_help_and_manual_page_cover_every_option(self):
        text = run(BUILD / "gpu-pmu", "--help").stdout
        page = read(SOURCE / "gpu-pmu.1").replace("\\-", "-")
        options = {"version"}
        for command in COMMANDS:
            usage, own = run(BUILD / "gpu-pmu", command, "-h").stdout.split("\n\n")
            self.assertRegex(usage, f"^usage: gpu-pmu {command} ")
            self.assertIn("\n" + own.partition("  -h, ")[0], text)
            self.assertIn(f"\n.SS {command}\n", page)
            listed = set(re.findall(r"--(\w+)", own))
            for option in sorted(set(re.findall(r"--(\w+)", text))):
                # The last option ends the run at once, unless a bad value does.
                result = run(BUILD / "gpu-pmu", command, f"--{option}", "-h", "-h", check=False)
                self.assertEqual("has no option" not in result.stderr, option in listed,
                                 (command, option))
            options |= listed
        self.assertEqual(set(re.findall(r"--(\w+)", text)), options)
        self.assertEqual(set(re.findall(r"--(\w+)", page)), options)

    def test_the_feeder_and_the_layer_need_the_c_library_alone(self):
        for file in ("gpu-pmu-feed", "libgpu-pmu-frames.so"):
            needed = re.findall(r"NEEDED.*\[(lib\w+)", run("readelf", "-d", BUILD / file).stdout)
            self.assertEqual(set(needed) - {"libm"}, {"libc"})
        self.assertIn("--panfrost", run(BUILD / "gpu-pmu-feed", "--help").stdout)


class OtherMachines(Case):
    def test_a_cross_build_replaces_the_hosts_objects(self):
        script(NEED_ARM64_GCC)
        with tempfile.TemporaryDirectory() as out:
            for choice in ((), (CROSS_COMPILE,)):
                run("make", "-j2", "-C", SOURCE, f"O={out}", "CFLAGS=-O0 -Werror", *choice, "feed")
            self.assertIn("AArch64", run("readelf", "-h", f"{out}/gpu-pmu-feed").stdout)

    def test_a_static_feeder_and_the_whole_tool_on_arm64(self):
        """Debian's packages for arm64 are only unpacked, so the build is told where they lie."""
        root = script(f'{NEED_ARM64_GCC}; need pkg-config:pkgconf; root=$cache/arm64-libraries;'
                      'once "$root" debian_root "$(host_suite)" arm64 "$root" base-passwd musl-dev '
                      'libncurses-dev libjson-c-dev libkmod-dev libpci-dev libmicrohttpd-dev '
                      'libelf-dev; echo "$root"')
        out, libraries = TOP / "build/arm64/programs", f"{root}/usr/lib/aarch64-linux-gnu"
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(libraries, out / "libraries", symlinks=True)
        specs = out / "musl.specs"
        specs.write_text(Path(root, "usr/lib/aarch64-linux-musl/musl-gcc.specs").read_text()
                         .replace("/usr/", f"{root}/usr/"))

        def build(name, *arguments, **variables):
            run("make", "-sj2", "-C", SOURCE, f"O={out / name}", CROSS_COMPILE, *arguments,
                env={**os.environ, **variables}, timeout=None)

        # musl lacks the kernel's headers.
        build("static", f"CFLAGS=-O2 -Werror -specs={specs}", "LDFLAGS=-static",
              "CPPFLAGS=-idirafter /usr/aarch64-linux-gnu/include", "feed")
        build("whole", f"CFLAGS=-O2 -Werror --sysroot={root}", "PKG_CONFIG=pkg-config",
              PKG_CONFIG_LIBDIR=f"{libraries}/pkgconfig", PKG_CONFIG_SYSROOT_DIR=root)
        in_guest("drivers.test_kbase.CrossBuilt", tests=2, kernel="arm64", PROGRAMS=out)


class Installed(Case):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def files(self):
        return {str(path.relative_to(self.root)): path.stat().st_mode & 0o777
                for path in self.root.rglob("*") if path.is_file()}

    def test_install_and_uninstall(self):
        make("install", f"DESTDIR={self.root}", "PREFIX=/usr")
        load, export, feed = (f"usr/lib/systemd/system/gpu-pmu-{name}.service" for name in SERVICES)
        manifest = "usr/share/vulkan/implicit_layer.d/gpu-pmu-frames.json"
        self.assertEqual(self.files(), {"usr/bin/gpu-pmu": 0o755, load: 0o644, export: 0o644,
                                        feed: 0o644, "usr/bin/gpu-pmu-feed": 0o755,
                                        "usr/lib/gpu-pmu/libgpu-pmu-frames.so": 0o644,
                                        manifest: 0o644,
                                        "usr/lib/udev/rules.d/90-gpu-pmu.rules": 0o644,
                                        "usr/include/linux/gpu_pmu.h": 0o644,
                                        "usr/include/linux/gpu_pmu_task.h": 0o644,
                                        "usr/share/gpu-pmu/alerts.yml": 0o644,
                                        "usr/share/gpu-pmu/daemonset.yml": 0o644,
                                        "usr/share/gpu-pmu/dashboard.json": 0o644,
                                        "usr/share/man/man1/gpu-pmu.1": 0o644})
        self.assertIn('"/usr/lib/gpu-pmu/libgpu-pmu-frames.so"', read(self.root / manifest))
        self.assertIn("\nExecStart=/usr/bin/gpu-pmu load\n", read(self.root / load))
        self.assertIn("\nExecStart=/usr/bin/gpu-pmu-feed\n", read(self.root / feed))
        self.assertIn("\nExecStart=/usr/bin/gpu-pmu export ", read(self.root / export))
        self.assertRegex(read(self.root / export), r"\nAfter=.*gpu-pmu-load\.service")
        make("uninstall", f"DESTDIR={self.root}", "PREFIX=/usr")
        self.assertEqual(self.files(), {})

    def test_groff_and_systemd_find_no_fault(self):
        script("need groff:groff-base systemd-analyze:systemd")
        make("install", f"PREFIX={self.root}")
        self.assertEqual(run("groff", "-man", "-ww", "-z", "-Tutf8",
                             self.root / "share/man/man1/gpu-pmu.1").stderr, "")
        for name in SERVICES:
            unit = self.root / f"lib/systemd/system/gpu-pmu-{name}.service"
            self.assertEqual(run("systemd-analyze", "verify", "--man=no", unit).stderr, "")
            # The scale of exposure runs to 100.
            run("systemd-analyze", "security", "--offline=yes", "--threshold=15", unit)


class WithPrometheus(Case):
    def test_in_a_guest(self):
        """The packages are only unpacked, since installing them would start their services."""
        root = script('need ip:iproute2 pidof:sysvinit-utils /lib/systemd/systemd:systemd;'
                      'once "$cache/prometheus" debian_unpack bookworm amd64 "$cache/prometheus" '
                      'prometheus prometheus-node-exporter; echo "$cache/prometheus"')
        output = in_guest("tool.test_tool_export.Prometheus", tests=4, PROMETHEUS_ROOT=root)
        print(*(line for line in output.splitlines() if line.startswith("# two")))


class WithUdev(Case):
    def test_in_a_guest(self):
        """udev is only unpacked. It must be of the host's release, whose systemd it runs with."""
        root = script('need /lib/systemd/systemd:systemd; . /etc/os-release;'
                      'udev=$cache/udev-$VERSION_CODENAME;'
                      'once "$udev" debian_unpack "$VERSION_CODENAME" amd64 "$udev" udev;'
                      'echo "$udev"')
        in_guest("tool.test_tool_load.Service", tests=3, UDEV_ROOT=root)
