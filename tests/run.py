# SPDX-License-Identifier: GPL-2.0
"""Runs each test on the kernels that it asks for, and adds up the results."""

import argparse
import collections
import concurrent.futures
import importlib
import os
import subprocess
import sys
import unittest

from harness.batch import Batch
from harness.case import TOP

TESTS = TOP / "tests"
KUNIT = "kunit"
# Tests mostly wait for simulated work, so it takes about two guests to fill a core.
GUESTS_AT_ONCE, GUESTS_AT_ONCE_FOR_ALL = 2, 4

results = []


def note(verdict, kernel, text):
    results.append((verdict, f"[{kernel}] {text}"))
    print(f"{verdict:7} [{kernel}] {text}", flush=True)


def find_tests():
    loader = unittest.TestLoader()
    for file in sorted(TESTS.rglob("test_*.py")):
        name = ".".join(file.relative_to(TESTS).with_suffix("").parts)
        for tests_of_a_class in loader.loadTestsFromModule(importlib.import_module(name)):
            yield from tests_of_a_class


def is_selected(name, patterns):
    return not patterns or any(pattern in name for pattern in patterns)


def plan(options):
    """Returns a batch for each kind of boot. The host's, which cannot be shared, comes first."""
    boots = collections.defaultdict(list)
    everywhere = options.all or options.kernel or options.patterns
    for test in find_tests():
        for kernel in test.kernels if everywhere else test.all_quick_kernels():
            if is_selected(test.id(), options.patterns) and kernel in (options.kernel or [kernel]):
                boots[kernel, test.options_on(kernel)].append(test)
    return [Batch(*boot, boots[boot], note, options.all)
            for boot in sorted(boots, key=lambda boot: (boot[0] != "host", -len(boots[boot])))]


def run_kunit(full):
    source = subprocess.check_output([TOP / "scripts/linux-source"], text=True).strip()
    sys.path.append(f"{source}/tools/testing/kunit")
    import kunit_parser

    seed = f"seed={os.environ['GPU_PMU_SEED']}" if "GPU_PMU_SEED" in os.environ else ""
    script = (f"dmesg -C; modprobe gpu_pmu_kunit {seed} full={int(full)} && rmmod gpu_pmu_kunit;"
              "dmesg -t")
    guest = subprocess.run([TOP / "scripts/vm", "--kernel", "debug", "--", "sh", "-c", script],
                           stdout=subprocess.PIPE, text=True, check=False)
    lines = guest.stdout.splitlines()
    print(*(line.strip() for line in lines if "seed=" in line), sep="\n")

    verdicts = {"SUCCESS": "passed", "SKIPPED": "skipped"}

    def walk(test, path):
        for subtest in test.subtests:
            walk(subtest, f"{path}.{subtest.name}")
        if not test.subtests or (test.counts.errors and path == KUNIT):
            note(verdicts.get(test.status.name, "failed") if not test.counts.errors else "failed",
                 "debug", path)

    walk(kunit_parser.parse_run_tests(lines), KUNIT)
    if guest.returncode:
        note("failed", "debug", f"the KUnit guest ended with status {guest.returncode}")


def prepare(kernel):
    """Fetches and builds first, so that set-up is in plain view and never runs twice at once."""
    print(f"==> preparing kernel {kernel}", flush=True)
    if subprocess.run([TOP / "scripts/build", kernel], check=False).returncode:
        note("failed", kernel, "the build")
        return False
    return True


def main():
    parser = argparse.ArgumentParser(prog="scripts/test", description=__doc__)
    parser.add_argument("--all", action="store_true",
                        help="every test on every kernel, with the long runs in full")
    parser.add_argument("--kernel", action="append", help="only this kernel, or 'host'")
    parser.add_argument("--jobs", type=int, metavar="N",
                        help=f"guests at once (default {GUESTS_AT_ONCE}, "
                        f"or {GUESTS_AT_ONCE_FOR_ALL} with --all)")
    parser.add_argument("patterns", nargs="*", metavar="PATTERN",
                        help=f"only tests whose name contains this, or '{KUNIT}'")
    options = parser.parse_args()
    if options.jobs is None:
        options.jobs = GUESTS_AT_ONCE_FOR_ALL if options.all else GUESTS_AT_ONCE
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")

    batches = plan(options)
    jobs = [(batch.kernel, batch.run) for batch in batches]
    if is_selected(KUNIT, options.patterns) and "debug" in (options.kernel or ["debug"]):
        jobs.append(("debug", lambda: run_kunit(options.all)))
    if not jobs:
        parser.error("no test matches")
    # A guest with the debug kernel fills a core by itself.
    jobs += [(batch.kernel, batch.join) for guests in range(2, options.jobs + 1)
             for batch in batches if batch.kernel != "debug" or guests <= os.cpu_count()]

    kernels = sorted({kernel for kernel, _ in jobs} - {"host"})
    ready = ["host", *filter(prepare, kernels)]
    with concurrent.futures.ThreadPoolExecutor(options.jobs) as pool:
        for future in [pool.submit(job) for kernel, job in jobs if kernel in ready]:
            future.result()
    for batch in batches:
        if batch.kernel in ready:
            batch.finish()

    print(*(f"FAILED {text}" for verdict, text in results if verdict == "failed"), sep="\n")
    count = collections.Counter(verdict for verdict, _ in results)
    others = (f"{count[name]} {name}" for name in ("skipped", "repeated") if count[name])
    print(f"{count['passed']} passed, {count['failed']} failed", *others, sep=", ")
    return 1 if count["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
