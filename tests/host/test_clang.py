# SPDX-License-Identifier: GPL-2.0
"""Builds as people do them: for a kernel that clang built, and in any folder."""

import os
import shutil
from pathlib import Path

from harness.case import TOP, run
from harness.installing import MODULES, Repository, ScratchCase, build, files_under

JOBS = f"-j{os.cpu_count()}"
# A tree that was only prepared lists no symbols, so none of the kernel's can be resolved.
PREPARED_ONLY = "KBUILD_MODPOST_WARN=1"


class Clang(ScratchCase):
    def assertBuiltByClang(self, directory):
        for compressed in list(directory.rglob("*.ko.xz")):
            run("xz", "--decompress", compressed)
        modules = list(directory.rglob("*.ko"))
        self.assertLessEqual(MODULES, {module.stem for module in modules})
        for module in modules:
            self.assertIn("clang", run("readelf", "-p.comment", module).stdout)

    def setUp(self):
        super().setUp()
        self.cache = Path(build(TOP / "scripts/clang-kernel").stdout.strip())

    def test_make_and_make_install_at_w1(self):
        clone = Repository(self.scratch / "clone").path
        build("make", "-C", clone, JOBS, f"KDIR={self.cache}/build", PREPARED_ONLY, "W=1",
              "KCFLAGS=-Werror", "install-modules", f"DESTDIR={self.scratch}/stage")
        self.assertBuiltByClang(self.scratch / "stage")

    def test_dkms(self):
        build("make", "-C", TOP, "install-source", f"DESTDIR={self.scratch}")
        source, = self.scratch.glob("usr/src/gpu-pmu-*")
        tree = self.scratch / "dkms"
        tree.mkdir()
        # No installed kernel has this release, so DKMS finds nothing to sign with.
        build(PREPARED_ONLY, self.cache / "dkms/usr/sbin/dkms", "build", "-k", "0.0.0-clang",
              "-m", "gpu-pmu", "-v", source.name.removeprefix("gpu-pmu-"), "--dkmstree", tree,
              "--sourcetree", source.parent, "--kernelsourcedir", self.cache / "build")
        self.assertBuiltByClang(tree)


class WithoutBuilding(ScratchCase):
    quick_kernels = ("host",)

    def test_the_toolchain_follows_the_kernel_unless_one_is_named(self):
        kernel = self.scratch / "kernel"
        (kernel / "include/config").mkdir(parents=True)
        (kernel / "Makefile").write_text(
            "modules:\n\t@echo $(foreach v,LLVM LLVM_IAS CC LD,"
            "$(if $(filter command,$(origin $v)),$v=$($v)))\n")
        for options, given, expected in (
                ("CC_IS_GCC AS_IS_GNU LD_IS_BFD", (), ""),
                ("CC_IS_GCC AS_IS_GNU LD_IS_LLD", (), "LD=ld.lld"),
                ("CC_IS_CLANG AS_IS_LLVM LD_IS_LLD", (), "LLVM=1"),
                ("CC_IS_CLANG AS_IS_GNU LD_IS_BFD", (), "LLVM_IAS=0 CC=clang"),
                ("CC_IS_CLANG AS_IS_LLVM LD_IS_LLD", ("LLVM=-19",), "LLVM=-19"),
                ("CC_IS_CLANG AS_IS_LLVM LD_IS_BFD", ("CC=clang-19",), "CC=clang-19")):
            (kernel / "include/config/auto.conf").write_text(
                "".join(f"CONFIG_{option}=y\n" for option in options.split()))
            output = build("make", "-s", "-C", TOP, f"KDIR={kernel}", *given).stdout
            self.assertEqual(output.strip(), expected)

    def test_a_space_in_a_path_is_named_and_harms_nothing(self):
        # Split at its space, each path begins with this directory.
        bystander = self.scratch / "my"
        bystander.mkdir()
        (bystander / "file").touch()
        spaced = self.scratch / "my files"
        shutil.copytree(TOP / "scripts", spaced / "scripts")
        for name in ("Makefile", "install.mk", "dkms.conf"):
            shutil.copy(TOP / name, spaced)
        before = files_under(self.scratch)

        for command in (("make", "-C", spaced),
                        ("make", "-C", spaced, "install", "DESTDIR=stage"),
                        ("make", "-C", spaced, "install-source", "DESTDIR=stage"),
                        ("make", "-C", spaced, "install-modules", f"DESTDIR={self.scratch}/stage"),
                        ("make", "-C", spaced, "deb"),
                        ("make", "-C", TOP, f"KDIR={spaced}"),
                        ("make", "-C", TOP, "install-tool", f"PREFIX={spaced}"),
                        (spaced / "scripts/build", "6.12"),
                        (spaced / "scripts/vm", "--", "true"),
                        (f"GPU_PMU_CACHE={spaced}", TOP / "scripts/build", "6.12"),
                        (f"GPU_PMU_CACHE={spaced}", TOP / "scripts/linux-source")):
            with self.subTest(command):
                self.assertRefused(build(*command, check=False), "must not contain spaces")
                self.assertEqual(files_under(self.scratch), before)
        build("make", "-C", spaced, "clean")
        self.assertEqual(files_under(self.scratch), before)


class SpacedCheckout(ScratchCase):
    def test_what_needs_no_kbuild_works(self):
        clone = Repository(self.scratch / "my files").path
        build("make", "-C", clone, JOBS, "install-tool", "install-source", "CFLAGS=-O0",
              f"DESTDIR={self.scratch}/stage")
        run(self.scratch / "stage/usr/local/bin/gpu-pmu", "--help")
        self.assertTrue(list(self.scratch.glob("stage/usr/src/gpu-pmu-*/Kbuild")))
