# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu top in a real terminal, which tmux provides."""

import os
import shutil
import tempfile

from .case import run, wait_until


class Screen:
    def __init__(self, *arguments, rows=24, columns=80, locale="C.UTF-8"):
        self._directory = tempfile.mkdtemp()
        self._tmux("new-session", "-d", "-x", columns, "-y", rows, "env", "TERM=screen",
                   f"LC_ALL={locale}", "gpu-pmu", "top", *arguments)

    def _tmux(self, *words, **options):
        return run("tmux", "-u", "-f", "/dev/null", "-S", f"{self._directory}/socket", *words,
                   env={**os.environ, "LC_ALL": "C.UTF-8"}, **options).stdout

    def text(self, colours=False):
        return self._tmux("capture-pane", "-p", *["-e"] * colours)

    def wait_for(self, condition, what):
        """Returns the first text on the screen that meets the condition."""
        text = ""

        def shown():
            nonlocal text
            text = self.text()
            return condition(text)
        try:
            wait_until(shown, what)
        except AssertionError as error:
            raise AssertionError(f"{error}; the screen was\n{text}") from None
        return text

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def close(self):
        self._tmux("kill-server", check=False)
        shutil.rmtree(self._directory)
