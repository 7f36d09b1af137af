# SPDX-License-Identifier: GPL-2.0
"""Builds the programs in examples/, and has a guest run them."""

import re

from harness.case import TOP, Case, run
from installing import build
from test_tool import script


class Examples(Case):
    def test_in_a_guest(self):
        script("need make:make gcc:gcc clang:clang bpftool:bpftool "
               "/usr/include/bpf/libbpf.h:libbpf-dev")
        build("make", "-C", TOP / "examples", "CFLAGS=-O2 -Wall -Wextra -Werror")
        result = run(TOP / "scripts/vm", "--kernel", "6.12", "--", "/usr/bin/python3", "-B",
                     TOP / "tests/vm/run_cases.py", "test_built_examples.Examples",
                     timeout=None)
        self.assertEqual(re.findall(r"^(?:not )?ok", result.stdout, re.M), ["ok"] * 5,
                         result.stdout)
