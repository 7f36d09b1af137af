# SPDX-License-Identifier: GPL-2.0
"""Installing from a clone, with make alone and through DKMS."""

from harness.case import TOP, run
from harness.installing import (MINIMAL_MODULES, MODULES, NEXT_VERSION, RootCase, ScratchCase,
                                build, files_under)

TOOL_FILES = {"bin/gpu-pmu", "bin/gpu-pmu-feed", "share/man/man1/gpu-pmu.1",
              "lib/udev/rules.d/90-gpu-pmu.rules", "lib/systemd/system/gpu-pmu-feed.service",
              "lib/systemd/system/gpu-pmu-export.service", "include/linux/gpu_pmu.h",
              "lib/systemd/system/gpu-pmu-load.service", "share/gpu-pmu/alerts.yml",
              "share/gpu-pmu/dashboard.json", "include/linux/gpu_pmu_task.h",
              "share/gpu-pmu/daemonset.yml",
              "lib/gpu-pmu/libgpu-pmu-frames.so",
              "share/vulkan/implicit_layer.d/gpu-pmu-frames.json"}
API_FILES = {"Module.symvers", "include/linux/gpu_pmu.h", "include/uapi/linux/gpu_pmu.h",
             "include/linux/gpu_pmu_job.h", "include/uapi/linux/gpu_pmu_task.h"}


class WithoutBuilding(ScratchCase):
    quick_kernels = ("host",)

    def make(self, *arguments, **options):
        return build("make", "-C", TOP, *arguments, **options)

    def stage_source(self):
        self.make("install-source", f"DESTDIR={self.scratch}")
        source, = self.scratch.glob("usr/src/gpu-pmu-*")
        return source

    def dkms_modules(self, source, *options):
        """Returns what dkms.conf lists for a kernel that has only these options."""
        config = self.scratch / "kernel/include/config/auto.conf"
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text("".join(f"CONFIG_{option}=y\n" for option in options))
        variables = (f"kernel_source_dir={self.scratch}/kernel", f"dkms_tree={self.scratch}/dkms",
                     "kernelver=1.0", "arch=any")
        return set(run("env", *variables, "bash", "-c", '. "$0"; echo "${BUILT_MODULE_NAME[@]}"',
                       source / "dkms.conf").stdout.split())

    def test_the_source_for_dkms_has_no_tests(self):
        files = files_under(self.stage_source())
        self.assertEqual({name.split("/")[0] for name in files},
                         {"dkms.conf", "Kbuild", "drivers", "include", "scripts"})

    def test_dkms_lists_only_what_the_kernel_allows(self):
        self.assertEqual(self.dkms_modules(self.stage_source(), "PERF_EVENTS"), MINIMAL_MODULES)

    def test_dkms_lists_what_it_built_whatever_becomes_of_the_headers(self):
        source = self.stage_source()
        built = self.scratch / f"dkms/gpu-pmu/{source.name.removeprefix('gpu-pmu-')}/1.0/any/module"
        built.mkdir(parents=True)
        for module in MODULES:
            (built / f"{module}.ko.xz").touch()
        self.assertEqual(self.dkms_modules(source), MODULES)

    def test_bad_requests_are_refused_and_write_nothing(self):
        destdir = f"DESTDIR={self.scratch}/a"
        for arguments, reason in (
                (("install", destdir, f"KDIR={self.scratch}"), "No kernel headers"),
                (("uninstall", destdir, f"KDIR={self.scratch}"), "No kernel headers"),
                (("install-source", f"{destdir} {self.scratch}/b"), "must not contain spaces"),
                (("dkms-uninstall", destdir), "DKMS knows no DESTDIR")):
            with self.subTest(arguments):
                self.assertRefused(self.make(*arguments, check=False), reason)
                self.assertEqual(list(self.scratch.iterdir()), [])


class FromAClone(RootCase):
    def check_destdir(self):
        stage, modlib = self.root / "home/stage", f"lib/modules/{self.release}"
        self.shell("make -C clone -j $(nproc) install DESTDIR=../stage PREFIX=/opt")
        self.assertEqual({name.removesuffix(".xz") for name in files_under(stage)},
                         {*(f"opt/{name}" for name in TOOL_FILES),
                          *(f"{modlib}/gpu_pmu/{name}" for name in API_FILES),
                          *(f"{modlib}/updates/gpu_pmu/drivers/perf/gpu_pmu/{module}.ko"
                            for module in MODULES)})
        self.assertNothingLeft()

        self.shell("make -C clone uninstall DESTDIR=../stage PREFIX=/opt")
        self.assertEqual(files_under(stage), set())

    def test_make_install_upgrade_and_uninstall(self):
        self.clone()
        self.check_destdir()
        self.shell("make -C clone install")
        self.assertWorks()

        self.origin.release_next_version()
        self.shell("cd clone; git pull; make install")
        self.assertWorks(NEXT_VERSION)

        self.shell("make -C clone uninstall")
        self.assertNothingLeft()

    def test_dkms_install_upgrade_and_uninstall(self):
        self.clone("dkms")
        self.shell("make -C clone dkms-install install-tool")
        self.assertWorks()
        self.assertRefused(self.shell("make -C clone install", check=False), "DKMS has installed")

        # The upgrade meets a kernel that allows no back end, and must leave no old one behind.
        self.shell(r"sed -i '/^CONFIG_\(PM\|TRACEPOINTS\)=/d' $KDIR/include/config/auto.conf")
        self.origin.release_next_version()
        self.shell("cd clone; git pull; make dkms-install install-tool")
        self.assertWorks(NEXT_VERSION, MINIMAL_MODULES)

        self.shell("make -C clone dkms-uninstall uninstall-tool")
        self.assertNothingLeft()
