# SPDX-License-Identifier: GPL-2.0
"""How tests/gpu/check_nvidia.py judges. test_nvidia runs it beside the real feeder."""

import os
import subprocess
import sys
import types

from harness.case import TOP, Case, run

sys.path.append(str(TOP / "tests/gpu"))
import check_nvidia  # noqa: E402

WORK = check_nvidia.Work(elapsed=20, busy=10, bytes=1000e9)


def readings(busy=10, size=1000e9, **flags):
    """Two readings that share the seconds and bytes. The second has the flags."""
    counts = {"render-group-busy": busy * 1e9 / 2, "memory-bytes": size / 2}
    line = {"blind": False, "lost": False, "reset": False, "doubtful": [], "counts": counts}
    return [line, {**line, **flags}]


def verdicts(lines, work=WORK, has_bytes=True):
    return [row[-1] for row in check_nvidia.judge(work, lines, has_bytes)]


class Judging(Case):
    quick_kernels = ("host",)

    def test_busy_time_may_be_a_point_off(self):
        for busy, verdict in ((0, "WRONG"), (9.79, "WRONG"), (9.81, "ok"), (10.19, "ok"),
                              (10.21, "WRONG")):
            self.assertEqual(verdicts(readings(busy=busy)), [verdict, "ok"], busy)

    def test_bytes_may_be_two_percent_off(self):
        for size, verdict in ((979e9, "WRONG"), (981e9, "ok"), (1019e9, "ok"), (1021e9, "WRONG")):
            self.assertEqual(verdicts(readings(size=size)), ["ok", verdict], size)

    def test_a_flagged_figure_does_not_pass(self):
        for flags in ({"blind": True}, {"lost": True}, {"reset": True}):
            self.assertEqual(verdicts(readings(**flags)), ["FLAGGED"] * 2, flags)
        self.assertEqual(verdicts(readings(doubtful=["memory-bytes"])), ["ok", "FLAGGED"])

    def test_each_of_three_commands_may_be_a_percent_or_10_ms_off(self):
        for true, ours, verdict in ((0.3, 0.269, "WRONG"), (0.3, 0.271, "ok"), (0.3, 0.329, "ok"),
                                    (0.3, 0.331, "WRONG"), (6, 6.059, "ok"), (6, 6.061, "WRONG")):
            self.assertEqual(check_nvidia.judge_commands(true, readings(busy=ours))[-1], verdict)

    def test_power_may_be_five_percent_off(self):
        meter = types.SimpleNamespace(watts=lambda begin, end: 200)
        for watts, verdict in ((189, "WRONG"), (191, "ok"), (209, "ok"), (211, "WRONG")):
            lines = [{"until": 2 * n, "counts": {"energy": 2e6 * watts}} for n in range(3)]
            self.assertEqual(check_nvidia.judge_energy(meter, lines)[-1], verdict, watts)

    def test_a_limit_that_was_reached_must_show_as_throttled_time(self):
        for seconds, reached, verdict in ((0, True, "WRONG"), (15, True, "ok"), (40, True, "WRONG"),
                                          (0, False, "absent")):
            lines = readings(counts={"throttled-time": seconds * 1e9})
            self.assertEqual(check_nvidia.judge_throttling(WORK, lines, reached)[-1], verdict)

    def test_it_reads_the_cpu_time_of_another_process(self):
        script = "import time\nwhile time.process_time() < 0.2: pass\nprint(flush=True)\ninput()"
        with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as child:
            child.stdout.readline()
            seconds = check_nvidia.cpu_seconds(child.pid)
            child.communicate(b"\n")
        self.assertAlmostEqual(seconds, 0.22, delta=0.02)

    def test_bytes_are_judged_only_where_both_sides_have_them(self):
        self.assertEqual(verdicts(readings(), has_bytes=False), ["ok", "absent"])
        self.assertEqual(verdicts(readings(), WORK._replace(bytes=0)), ["ok"])

    def test_it_says_when_there_is_no_gpu(self):
        result = run(sys.executable, "-B", check_nvidia.__file__, check=False,
                     env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})
        self.assertEqual((result.returncode, result.stdout), (77, ""))
        self.assertIn("no usable NVIDIA GPU, so nothing was checked", result.stderr)
