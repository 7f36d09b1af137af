# SPDX-License-Identifier: GPL-2.0
"""Builds the programs in examples/, and has a guest run them."""

from harness.case import TOP, Case
from harness.host import in_guest, script
from harness.installing import build


class Examples(Case):
    def test_in_a_guest(self):
        script("need make:make gcc:gcc clang:clang bpftool:bpftool "
               "/usr/include/bpf/libbpf.h:libbpf-dev")
        build("make", "-C", TOP / "examples", "CFLAGS=-O2 -Wall -Wextra -Werror")
        in_guest("core.test_built_examples.Examples", tests=5)
