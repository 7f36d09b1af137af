# SPDX-License-Identifier: GPL-2.0
"""Runs the named tests where it is started, and prints their results as TAP."""

import argparse
import unittest
from pathlib import Path

from harness import memory
from harness.case import KERNEL


def report(test, result):
    problems = result.errors + result.failures
    for case, text in problems:
        print("".join(f"# {line}\n" for line in f"{case}\n{text}".splitlines()), end="")
    note = f" # SKIP {result.skipped[0][1]}" if result.skipped and not problems else ""
    print(f"{'not ok' if problems else 'ok'} - {test.id()}{note}", flush=True)


def claim(directory, name):
    """Says whether the test is ours to run. Of several guests, only one can make its directory."""
    try:
        (directory / name).mkdir()
    except FileExistsError:
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--claims", type=Path, metavar="DIRECTORY",
                        help="share the tests with other runs that are given this directory")
    parser.add_argument("names", nargs="*", metavar="NAME")
    options = parser.parse_args()

    for name in options.names:
        if options.claims and not claim(options.claims, name):
            continue
        print(f"started - {name}", flush=True)
        for test in unittest.defaultTestLoader.loadTestsFromName(name):
            result = unittest.TestResult()
            test.run(result)
            report(test, result)
    # Few tests scan for leaks themselves, since it takes seconds.
    if KERNEL == "debug":
        memory.assert_no_leaks()


if __name__ == "__main__":
    main()
